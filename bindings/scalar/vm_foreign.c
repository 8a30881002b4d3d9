/*
 * Makes the calls that Lua runs. Lua knows nothing of the machine's frames, so a proxy stands in for each: a Lua
 * function with that frame's file and line, which calls the next. Errors, their levels and tracebacks then match the
 * interpreter's. Calls of plain C functions, such as an engine's, are frequent, so they are made without proxies; if
 * one fails, its error is raised again from within the proxies.
 */
#include "lua/time_limit.h"
#include "scalar/vm_ops.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Pushes a proxy (see above) for each of the machine's frames from frames[1] to before `end`. Returns their number. */
static int push_proxies(kin_vm *vm, const kin_vm_frame *end, bool returns_all) {
    for (const kin_vm_frame *frame = &vm->frames[1]; frame < end; frame++)
        kin_vm_push_proxy(vm, frame, returns_all);
    return (int)(end - &vm->frames[1]);
}

/* Calls the first of the `count` values above the machine's top, with the others as its arguments. */
static void call_pushed(kin_vm *vm, int count, kin_vm_value *to, int32_t wanted) {
    vm->gain -= KIN_VM_COST_CALL * (1 + (vm->frame - vm->frames));
    lua_call(vm->L, count - 1, wanted == KIN_ALL_VALUES ? LUA_MULTRET : wanted);
    kin_vm_expire_memos(vm);
    vm->has_called = true;
    if (wanted) kin_vm_take_results(vm, vm->top + 1, wanted > 0 ? wanted : lua_gettop(vm->L) - vm->top, to, wanted);
}

void kin_vm_run_stub(kin_vm *vm, kin_vm_op *op, kin_vm_value *const *operands, int count, kin_vm_value *to,
                     int32_t wanted) {
    for (int i = 0; i < count; i++)
        kin_vm_materialise(vm, operands[i]);
    kin_vm_reserve(vm, count);
    const int proxies = push_proxies(vm, vm->frame, false);
    kin_vm_push_stub(vm, op);
    for (int i = 0; i < count; i++)
        kin_vm_push(vm, operands[i]);
    call_pushed(vm, proxies + 1 + count, to, wanted);
}

kin_vm_op *kin_vm_run_binary_stub(kin_vm *vm, kin_vm_op *op, kin_vm_value *b, kin_vm_value *c) {
    kin_vm_run_stub(vm, op, (kin_vm_value *[]){b, c}, 2, kin_vm_register(vm, op->a), 1);
    return op + 1;
}

void kin_vm_call_foreign(kin_vm *vm, kin_vm_op *op, kin_vm_value *arguments, int32_t count) {
    const int total = kin_vm_prepare_values(vm, arguments - 1, count + 1);
    kin_vm_reserve(vm, total + (op->results > 0 ? op->results : 0));
    const int proxies = push_proxies(vm, vm->frame, op->results != 0 && op->results != 1);
    const kin_vm_tag callee = kin_vm_tag_of(&arguments[-1]);
    /*
     * Calling an object through __call adds an argument. A tail call's stub takes any number of arguments, but another
     * stub may take only the op's count. A call with a different count then goes through a proxy, which takes any.
     */
    if (callee != KIN_VM_FUNCTION && callee != KIN_VM_OTHER)
        kin_vm_push_failing_call(vm, op, callee <= KIN_VM_STRING);
    else if (op->count == KIN_ALL_VALUES || op->code == KIN_VM_TAIL_CALL ||
             count == (op->code == KIN_VM_ITERATE ? 2 : op->count))
        kin_vm_push_stub(vm, op);
    else
        kin_vm_push_proxy(vm, vm->frame, true);
    kin_vm_push_values(vm, arguments - 1, count + 1);
    call_pushed(vm, proxies + 1 + total, kin_vm_register(vm, op->a), op->results);
}

/* ---- Errors ---- */

/* raise(error, level) does what `error` does. */
static int raise(lua_State *L) {
    const int level = (int)lua_tointeger(L, 2);
    lua_settop(L, 1);
    if (level) {
        luaL_where(L, level);
        lua_insert(L, 1);
        lua_concat(L, 2);
    }
    return lua_error(L);
}

/*
 * Raises the value on top of the stack as an error, from inside a proxy call for each frame before `end`, so that the
 * traceback shows those frames. `adds_place` prefixes the innermost proxy's file and line.
 */
static _Noreturn void raise_within(kin_vm *vm, const kin_vm_frame *end, bool adds_place) {
    lua_State *L = vm->L;
    const int error = lua_gettop(L), proxies = push_proxies(vm, end, false);
    lua_pushcfunction(L, raise);
    lua_pushvalue(L, error);
    lua_pushinteger(L, adds_place);
    lua_call(L, proxies + 2, 0);
    abort();
}

/*
 * The error is raised without proxies, since the time limit's hook would stop the first proxy and report that proxy's
 * line instead of the op's.
 */
void kin_vm_raise_overdue(kin_vm *vm, const kin_vm_op *op) {
    lua_Debug function;
    kin_vm_push(vm, &vm->frame->base[-1]);
    lua_getinfo(vm->L, ">S", &function);
    lua_pushfstring(vm->L, "%s:%d: %s", function.short_src, (int)vm->frame->program->code->instructions[op->pc].line,
                    kin_lua_time_limit_text());
    lua_error(vm->L);
    abort();
}

/* Whether a message starts with "FILE:LINE: ", as one does that has come from Lua code. */
static bool has_place(const char *message) {
    const size_t length = strcspn(message, "\n");
    for (size_t i = 1; i < length && i <= LUA_IDSIZE; i++) {
        const size_t digits = message[i] == ':' ? strspn(message + i + 1, "0123456789") : 0;
        if (digits && strncmp(message + i + 1 + digits, ": ", 2) == 0) return true;
    }
    return false;
}

/*
 * Corrects the function's name in a "bad argument" message on top of the stack. Lua takes that name from the calling
 * Lua function, and a direct call has none.
 */
static void name_bad_argument(kin_vm *vm, const kin_vm_op *op) {
    static const char start[] = "bad argument #";
    lua_State *L = vm->L;
    const kin_bytecode *code = vm->frame->program->code;
    const char *iterator = KIN_LUAJIT ? "(for generator)" : "for iterator";
    const kin_vm_name name = op->code == KIN_VM_ITERATE
                                 ? (kin_vm_name){KIN_VM_NAMED_LOCAL, {iterator, strlen(iterator)}}
                                 : kin_vm_name_operand(code, op->pc, code->instructions[op->pc].a);
    const char *message = lua_tostring(L, -1), *cause = strstr(message, "' (");
    if (strncmp(message, start, sizeof start - 1) != 0 || !cause || !name.text.length) return;
    const long position = strtol(message + sizeof start - 1, NULL, 10) - (name.kind == KIN_VM_NAMED_METHOD);
    lua_pushlstring(L, name.text.bytes, name.text.length);
    if (position)
        lua_pushfstring(L, "%s%d to '%s%s", start, (int)position, lua_tostring(L, -1), cause);
    else
        lua_pushfstring(L, "calling '%s' on bad self%s", lua_tostring(L, -1), cause + 1);
}

/*
 * luaL_error prefixes the calling Lua function's file and line. A C function that the machine calls directly has no
 * such caller, so its message lacks them, and they are added here.
 */
void kin_vm_raise_again(kin_vm *vm, const kin_vm_op *op, int status) {
    lua_State *L = vm->L;
    if (status != LUA_ERRRUN) lua_error(L);
    const bool lacks_place = lua_type(L, -1) == LUA_TSTRING && !has_place(lua_tostring(L, -1));
    /* LuaJIT drops the caller's frame for a tail call of a C function too. */
    const bool has_frame = !KIN_LUAJIT || op->code != KIN_VM_TAIL_CALL;
    if (lacks_place && has_frame) name_bad_argument(vm, op);
    raise_within(vm, vm->frame + has_frame, lacks_place);
}

void kin_vm_call_c(kin_vm *vm, kin_vm_op *op, kin_vm_value *arguments, int32_t count) {
    lua_State *L = vm->L;
    for (int32_t i = 0; i < count; i++) {
        /*
         * The C function may call this argument. Use proxies, since catching the argument's error with the lua_pcall
         * below would lose its traceback.
         */
        if (kin_vm_tag_of(&arguments[i]) == KIN_VM_FUNCTION) {
            kin_vm_call_foreign(vm, op, arguments, count);
            return;
        }
        kin_vm_materialise(vm, &arguments[i]);
    }
    const int32_t wanted = op->results;
    kin_vm_reserve(vm, count + (wanted > 0 ? wanted : 0));
    for (int32_t i = -1; i < count; i++)
        kin_vm_push(vm, &arguments[i]);
    vm->gain -= KIN_VM_COST_CALL;
    const int status = lua_pcall(L, count, wanted == KIN_ALL_VALUES ? LUA_MULTRET : wanted, 0);
    if (status != LUA_OK) kin_vm_raise_again(vm, op, status);
    kin_vm_expire_memos(vm);
    vm->has_called = true;
    if (wanted)
        kin_vm_take_results(vm, vm->top + 1, wanted > 0 ? wanted : lua_gettop(L) - vm->top, kin_vm_register(vm, op->a),
                            wanted);
}
