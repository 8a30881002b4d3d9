/* Upvalues, the closures that a program makes, and variables that are to be closed. */
#include "scalar/vm_ops.h"

/* ---- Upvalues ---- */

kin_vm_op *kin_vm_set_upvalue(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    kin_vm_value *value = kin_vm_operand(vm, op, op->a);
    kin_vm_materialise(vm, value);
    const int function = kin_vm_slot(&vm->frame->base[-1]);
    kin_vm_push(vm, value);
    lua_setupvalue(vm->L, function, op->count + 1);
    vm->versions[op->bucket]++;
    vm->gain -= KIN_VM_COST_SLOT;
    return op + 1;
}

/* ---- Closures ---- */

static kin_vm_captured *capture_of(kin_vm *vm, const kin_vm_value *variable) {
    return &vm->captures[variable - vm->registers];
}

static void load_captured(kin_vm *vm, kin_vm_value *variable) {
    const kin_vm_captured *capture = capture_of(vm, variable);
    kin_vm_reserve(vm, 1);
    lua_getupvalue(vm->L, kin_vm_slot(&capture->closure), capture->upvalue);
    kin_vm_take(vm, lua_type(vm->L, -1), variable);
}

kin_vm_op *kin_vm_load_captured(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    load_captured(vm, kin_vm_register(vm, op->a));
    return op + 1;
}

kin_vm_op *kin_vm_store_captured(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    kin_vm_value *variable = kin_vm_register(vm, op->a);
    const kin_vm_captured *capture = capture_of(vm, variable);
    kin_vm_materialise(vm, variable);
    kin_vm_push(vm, variable);
    lua_setupvalue(vm->L, kin_vm_slot(&capture->closure), capture->upvalue);
    kin_vm_expire_memos(vm);
    return op + 1;
}

/* Returns the register that gives a new closure's upvalue its first value, or NULL if that upvalue exists already. */
static kin_vm_value *fresh_variable(kin_vm *vm, const kin_vm_op *op, kin_code_operand captured) {
    assert(vm->frame->base);
    kin_vm_value *variable = vm->frame->base + captured.index;
    if (captured.kind != KIN_OPERAND_REGISTER || capture_of(vm, variable)->upvalue) return NULL;
    /* A local function captures its own register, which holds nothing yet and is stored next. */
    if (variable == kin_vm_register(vm, op->a)) kin_vm_set_nil(variable);
    return variable;
}

/*
 * Joins each upvalue of a new closure to the variable that it captures: an upvalue of the function at the stack index
 * `parent`, or a register that an earlier closure has captured. A register that is captured for the first time is noted
 * in `vm->captures`, and from then on lives in this closure's upvalue.
 */
static void share_upvalues(kin_vm *vm, const kin_code_child *child, const kin_vm_value *closure, int parent) {
    for (int32_t i = 0; i < child->capture_count; i++) {
        const kin_code_operand captured = kin_vm_capture(child, i);
        const int32_t index = (int32_t)(vm->frame->base - vm->registers) + captured.index;
        if (captured.kind == KIN_OPERAND_UPVALUE) {
            lua_upvaluejoin(vm->L, kin_vm_slot(closure), i + 1, parent, captured.index + 1);
        } else if (vm->captures[index].upvalue) {
            lua_upvaluejoin(vm->L, kin_vm_slot(closure), i + 1, kin_vm_slot(&vm->captures[index].closure),
                            vm->captures[index].upvalue);
        } else {
            vm->captures[index] = (kin_vm_captured){*closure, i + 1};
            if (index >= vm->captured_end) vm->captured_end = index + 1;
        }
    }
}

kin_vm_op *kin_vm_new_function(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    lua_State *L = vm->L;
    const kin_bytecode *code = vm->frame->program->code;
    const kin_code_child *child = &code->children[op->count];
    for (int32_t i = 0; i < child->capture_count; i++) {
        kin_vm_value *variable = fresh_variable(vm, op, kin_vm_capture(child, i));
        if (variable) kin_vm_materialise(vm, variable);
    }
    if (!op->closure.factory) {
        kin_vm_push_factory(L, code, child, code->instructions[op->pc].line);
        op->closure.factory = kin_vm_add_to_pool(L, vm->cache, vm->pool);
    }
    const int parent = kin_vm_slot(&vm->frame->base[-1]);
    kin_vm_reserve(vm, child->capture_count);
    (lua_rawgeti)(L, vm->pool, op->closure.factory);
    for (int32_t i = 0; i < child->capture_count; i++) {
        const kin_vm_value *variable = fresh_variable(vm, op, kin_vm_capture(child, i));
        kin_vm_push(vm, variable ? variable : &(kin_vm_value){.info = KIN_VM_NIL});
    }
    lua_call(L, child->capture_count, 1);
    const int slot = ++vm->top;
#if KIN_LUAJIT
    lua_getfenv(L, parent);
    lua_setfenv(L, slot);
#endif
    if (!op->closure.callee) op->closure.callee = kin_vm_learn_callee(L, vm->cache, vm->pool, slot);
    const kin_vm_value closure = {.address = lua_topointer(L, slot),
                                  .info = kin_vm_info(KIN_VM_FUNCTION, op->closure.callee, slot)};
    share_upvalues(vm, child, &closure, parent);
    kin_vm_expire_memos(vm);
    kin_vm_copy(kin_vm_register(vm, op->a), &closure);
    return op + 1;
}

/* ---- Variables to be closed ---- */

#if KIN_LUAJIT
kin_vm_op *kin_vm_mark_closing(kin_vm *vm, kin_vm_op *op) {
    (void)vm;
    return op + 1;
}
#else
/*
 * The __close metamethod of the table in the slot `vm->closer`. That table lists the to-be-closed variables that are in
 * scope, as pairs of a register's index and a value. Lua closes the table when an error unwinds the stack, and this
 * function then closes each variable, the latest first.
 */
static int close_pending(lua_State *L) {
    bool has_failed = false;
    for (lua_Integer at = (lua_Integer)lua_rawlen(L, 1); at > 0; at -= 2) {
        lua_settop(L, 2);
        lua_rawgeti(L, 1, at);
        if (luaL_getmetafield(L, 3, "__close") == LUA_TNIL) continue;
        lua_insert(L, 3);
        lua_pushvalue(L, 2);
        if (lua_pcall(L, 2, 0, 0) == LUA_OK) continue;
        lua_replace(L, 2);
        has_failed = true;
    }
    lua_settop(L, 2);
    return has_failed ? lua_error(L) : 0;
}

kin_vm_op *kin_vm_mark_closing(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    lua_State *L = vm->L;
    kin_vm_value *variable = kin_vm_register(vm, op->b);
    kin_vm_materialise(vm, variable);
    const int index = kin_vm_stack_index(vm, variable);
    if (luaL_getmetafield(L, index, "__close") == LUA_TNIL) kin_vm_run_stub(vm, op, &variable, 1, NULL, 0);
    if (lua_isnil(L, vm->closer)) {
        lua_newtable(L);
        lua_createtable(L, 0, 1);
        lua_pushcfunction(L, close_pending);
        lua_setfield(L, -2, "__close");
        lua_setmetatable(L, -2);
        lua_replace(L, vm->closer);
        lua_toclose(L, vm->closer);
    }
    lua_pushinteger(L, variable - vm->registers);
    lua_rawseti(L, vm->closer, 2 * vm->closing_count + 1);
    lua_pushvalue(L, index);
    lua_rawseti(L, vm->closer, 2 * ++vm->closing_count);
    lua_settop(L, vm->top);
    kin_vm_expire_memos(vm);
    return op + 1;
}
#endif

/* Closes the latest to-be-closed variable if its register is at least `first`. Returns whether it closed one. */
static bool close_last(kin_vm *vm, kin_vm_op *op, int32_t first) {
    lua_State *L = vm->L;
    kin_vm_value value;
    kin_vm_begin_op(vm);
    (lua_rawgeti)(L, vm->closer, 2 * vm->closing_count - 1);
    if (lua_tointeger(L, ++vm->top) < first) return false;
    kin_vm_take(vm, lua_rawgeti(L, vm->closer, 2 * vm->closing_count), &value);
    for (int i = 0; i < 2; i++) {
        lua_pushnil(L);
        lua_rawseti(L, vm->closer, 2 * vm->closing_count - i);
    }
    vm->closing_count--;
    kin_vm_run_stub(vm, op, (kin_vm_value *[]){&value}, 1, NULL, 0);
    return true;
}

kin_vm_op *kin_vm_close(kin_vm *vm, kin_vm_op *op) {
    const int32_t first = (int32_t)(kin_vm_register(vm, op->a) - vm->registers);
    while (vm->closing_count && close_last(vm, op, first))
        continue;
    kin_vm_begin_op(vm);
    /* Copy each captured variable from its upvalue back to its register, which a return that follows may read. */
    for (int32_t i = first; i < vm->captured_end; i++) {
        if (vm->captures[i].upvalue) load_captured(vm, &vm->registers[i]);
        vm->captures[i].upvalue = 0;
    }
    while (vm->captured_end && !vm->captures[vm->captured_end - 1].upvalue)
        vm->captured_end--;
    return op + 1;
}
