/*
 * Writes and loads stubs and proxies. Each has the chunk name and the line of the instruction that it stands for, and
 * refers to its operands as the source does, so that Lua words its errors as it would have.
 */
#include "scalar/vm_ops.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#if KIN_LUAJIT
#include <luajit.h>
#endif

enum {
    PIECE_SIZE = 2560,
    MAX_NAME = 64,
    MAX_NAMED_OPERANDS = 6,
    MAX_LISTED_ARGUMENTS = 32, /* more are passed as `...` */
    EXPRESSION_SIZE = MAX_NAME + 32
};

typedef struct piece {
    size_t length;
    char text[PIECE_SIZE];
} piece;

/* The source is `start`, `function(parameters)` and `body`, with line breaks between them. */
typedef struct stub {
    const kin_bytecode *code;
    int32_t pc;
    piece start, parameters, body;
    piece clearing;                        /* statements that release the operands */
    kin_vm_name names[MAX_NAMED_OPERANDS]; /* by position */
} stub;

#if defined(__GNUC__) && !defined(_WIN32)
__attribute__((format(printf, 2, 3)))
#endif
static void
add(piece *to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    to->length += (size_t)vsnprintf(to->text + to->length, PIECE_SIZE - to->length, format, arguments);
    va_end(arguments);
    assert(to->length < PIECE_SIZE);
}

static void start_stub(stub *self, const kin_vm_frame *frame, const kin_vm_op *op) {
    self->code = frame->program->code;
    self->pc = op->pc;
    self->start.length = self->parameters.length = self->body.length = self->clearing.length = 0;
    *self->parameters.text = *self->clearing.text = '\0';
    add(&self->start, "local function kin_all(...) return ... end ");
}

/* ---- Loading ---- */

typedef struct source_reader {
    const char *parts[5];
    int32_t breaks[5]; /* before each part */
    int next;
} source_reader;

static const char *read_source(lua_State *L, void *context, size_t *size) {
    static const char breaks[] = "\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n";
    source_reader *reader = context;
    (void)L;
    for (; reader->next < 5; reader->next++) {
        int32_t *left = &reader->breaks[reader->next];
        if (*left > 0) {
            *size = *left < (int32_t)sizeof breaks ? (size_t)*left : sizeof breaks - 1;
            *left -= (int32_t)*size;
            return breaks;
        }
        *size = strlen(reader->parts[reader->next]);
        if (*size) return reader->parts[reader->next++];
    }
    return NULL;
}

static void push_loaded(kin_vm *vm, const kin_vm_frame *frame, stub *self) {
    lua_State *L = vm->L;
    const int32_t first_line = self->code->line > 1 ? self->code->line : 1;
    lua_Debug function;
    kin_vm_push(vm, &frame->base[-1]);
    lua_getinfo(L, ">S", &function);
    add(&self->body, " end");
    source_reader reader = {{self->start.text, "return function(", self->parameters.text, ") ", self->body.text},
                            {first_line - 1, 0, 0, 0, self->code->instructions[self->pc].line - first_line},
                            0};
#if KIN_LUAJIT
    if (lua_load(L, read_source, &reader, function.source) != LUA_OK) lua_error(L);
    lua_newtable(L);
    lua_setfenv(L, -2);
#else
    if (lua_load(L, read_source, &reader, function.source, "t") != LUA_OK) lua_error(L);
    lua_newtable(L);
    lua_setupvalue(L, -2, 1);
#endif
    lua_call(L, 0, 1);
    kin_vm_expire_memos(vm);
}

/* ---- Operands ---- */

/* Whether the text can be a variable's name in a stub, whose own names start with kin_. */
static bool is_usable_name(kin_text name) {
    static const char reserved[] =
        " and break do else elseif end false for function goto if in local nil not or repeat "
#if KIN_LUA55 && !defined(LUA_COMPAT_GLOBAL)
        "global "
#endif
        "return then true until while _ENV ";
    char spaced[MAX_NAME + 3];
    if (!name.length || name.length > MAX_NAME || isdigit((uint8_t)name.bytes[0])) return false;
    for (size_t i = 0; i < name.length; i++)
        if (name.bytes[i] != '_' && ((uint8_t)name.bytes[i] > 127 || !isalnum((uint8_t)name.bytes[i]))) return false;
    (void)snprintf(spaced, sizeof spaced, " %.*s ", (int)name.length, name.bytes);
    return !strstr(reserved, spaced) && strncmp(spaced, " kin_", 5) != 0;
}

static kin_vm_name name_of(const stub *self, kin_code_operand operand) {
    const kin_vm_name name = kin_vm_name_operand(self->code, self->pc, operand);
    return name.kind >= KIN_VM_NAMED_ITEM || is_usable_name(name.text) ? name : (kin_vm_name){0};
}

/*
 * Whether an earlier operand of the stub is a variable of the same name. The stub cannot use one variable for both,
 * since the two may have different values, as in `n .. f() .. n` where `f` assigns `n`.
 */
static bool is_taken(const stub *self, int position, kin_vm_name name) {
    for (const kin_vm_name *other = self->names; other < self->names + position; other++)
        if (name.kind < KIN_VM_NAMED_FIELD && other->kind < KIN_VM_NAMED_FIELD && name.text.length &&
            other->text.length == name.text.length && memcmp(other->text.bytes, name.text.bytes, name.text.length) == 0)
            return true;
    return false;
}

/*
 * Adds a parameter to the stub, and writes to `expression` Lua code that gives the parameter's value. The code is
 * chosen so that Lua's errors describe the value by `name`, such as "local 'x'" or "field 'x'".
 */
static void add_operand(stub *self, int position, kin_vm_name name, char *expression) {
    if (is_taken(self, position, name)) name = (kin_vm_name){0};
    self->names[position] = name;
    const int length = (int)name.text.length;
    const char *text = name.text.bytes;
    add(&self->parameters, "%skin_%d", position ? ", " : "", position);
    switch (name.kind) {
    case KIN_VM_UNNAMED: (void)snprintf(expression, EXPRESSION_SIZE, "kin_all(kin_%d)", position); return;
    case KIN_VM_NAMED_LOCAL:
        add(&self->body, "local %.*s = kin_%d; ", length, text, position);
        (void)snprintf(expression, EXPRESSION_SIZE, "%.*s", length, text);
        return;
    case KIN_VM_NAMED_UPVALUE: add(&self->start, "local %.*s; ", length, text); /* fall through */
    case KIN_VM_NAMED_GLOBAL: (void)snprintf(expression, EXPRESSION_SIZE, "%.*s", length, text); break;
    default:
        add(&self->start, "local kin_t%d = {}; ", position);
        if (name.kind >= KIN_VM_NAMED_ITEM)
            (void)snprintf(expression, EXPRESSION_SIZE, "kin_t%d[%s]", position,
                           name.kind == KIN_VM_NAMED_ITEM ? "1" : "kin_all");
        else
            (void)snprintf(expression, EXPRESSION_SIZE, "kin_t%d.%.*s", position, length, text);
    }
    add(&self->body, "%s = kin_%d; ", expression, position);
    add(&self->clearing, "%s = nil; ", expression);
}

/* Adds `count` parameters for operands whose names never appear in Lua's error messages. */
static void add_plain_operands(stub *self, int first, int count) {
    for (int i = first; i < first + count; i++)
        add(&self->parameters, "%skin_%d", i ? ", " : "", i);
}

/* ---- Operations ---- */

static void write_operator(stub *self, const kin_code_source_operation *source) {
    static const char *const signs[] = {"+", "-",  "*",  "%",   "^", "/", "//", "&", "|",
                                        "~", "<<", ">>", "~>>", "-", "~", "==", "<", "<="};
    const char *sign = signs[source->opcode - KIN_CODE_ADD];
    char b[EXPRESSION_SIZE], c[EXPRESSION_SIZE];
    if (source->opcode >= KIN_CODE_EQUAL) {
        add_plain_operands(self, 0, 2);
        add(&self->body, "local kin_r = kin_0 %s kin_1; ", sign);
        return;
    }
    add_operand(self, 0, name_of(self, source->b), b);
    if (source->opcode >= KIN_CODE_NEGATE) {
        add(&self->body, "local kin_r = %s%s; ", sign, b);
        return;
    }
    add_operand(self, 1, name_of(self, source->c), c);
    /* Before 5.4.5, Lua reports a division by zero at the line of the last call, so make a call on this line first. */
    if (source->opcode == KIN_CODE_MODULO || source->opcode == KIN_CODE_FLOOR_DIVIDE) add(&self->body, "kin_all(); ");
    add(&self->body, "local kin_r = %s %s %s; ", b, sign, c);
}

static void write_concatenation(stub *self, const kin_code_instruction *instruction) {
    char named[MAX_NAMED_OPERANDS][EXPRESSION_SIZE];
    const int count = instruction->count, named_count = count < MAX_NAMED_OPERANDS ? count : MAX_NAMED_OPERANDS;
    for (int i = 0; i < named_count; i++)
        add_operand(self, i, name_of(self, kin_code_register(instruction->b.index + i)), named[i]);
    if (count > named_count) {
        add(&self->parameters, ", ...");
        add(&self->body, "local kin_t = {...}; local kin_r = kin_t[%d]; ", count - named_count);
        add(&self->body, "for kin_i = %d, 1, -1 do kin_r = kin_all(kin_t[kin_i]) .. kin_all(kin_r) end ",
            count - named_count - 1);
    }
    add(&self->body, "local kin_r = %s", named[0]);
    for (int i = 1; i < named_count; i++)
        add(&self->body, " .. %s", named[i]);
    add(&self->body, count > named_count ? " .. kin_all(kin_r); " : "; ");
}

/*
 * Writes a stub that calls its first parameter with the others. That parameter gets the name that the callee has in the
 * source, since tracebacks and "bad argument" errors show it.
 */
static void write_call(stub *self, int32_t count, int32_t results, bool is_tail_call) {
    const kin_code_instruction *instruction = &self->code->instructions[self->pc];
    const bool calls = instruction->opcode == KIN_CODE_CALL || instruction->opcode == KIN_CODE_TAIL_CALL;
    const kin_text known = calls ? name_of(self, instruction->a).text : (kin_text){0};
    const kin_text name = known.length ? known : (kin_text){"_", 1};
    const bool lists_results = results >= 0 && results <= MAX_LISTED_ARGUMENTS;
    add(&self->parameters, "%.*s", (int)name.length, name.bytes);
    if (count >= 0 && count <= MAX_LISTED_ARGUMENTS)
        add_plain_operands(self, 1, count);
    else
        add(&self->parameters, ", ...");
    const char *arguments = self->parameters.text + name.length + (count ? 2 : 0);
    piece *names = &self->clearing;
    for (int32_t i = 0; lists_results && i < results; i++)
        add(names, "%skin_r%d", i ? ", " : "", (int)i);
    if (!lists_results)
        add(&self->body, "return %s%.*s(%s)%s", is_tail_call ? "" : "kin_all(", (int)name.length, name.bytes, arguments,
            is_tail_call ? "" : ")");
    else if (results)
        add(&self->body, "local %s = %.*s(%s); return %s", names->text, (int)name.length, name.bytes, arguments,
            names->text);
    else
        add(&self->body, "%.*s(%s)", (int)name.length, name.bytes, arguments);
}

/* Writes a generic `for` that returns in its first iteration, so that Lua's errors name the callee as an iterator. */
static void write_iteration(stub *self, int32_t results) {
    piece *names = &self->clearing;
    for (int32_t i = 0; i < results; i++)
        add(names, "%skin_r%d", i ? ", " : "", (int)i);
    add_plain_operands(self, 0, 3);
    add(&self->body, "for %s in kin_0, kin_1, kin_2 do return %s end", names->text, names->text);
}

static void write_closing(stub *self, const kin_vm_op *op, const kin_code_instruction *instruction) {
    /* A to-be-closed variable's scope starts after the instruction that marks it, so its name is found at pc + 1. */
    const kin_vm_name name =
        op->code == KIN_VM_CLOSING ? kin_vm_name_operand(self->code, self->pc + 1, instruction->b) : (kin_vm_name){0};
    add_plain_operands(self, 0, 1);
    if (is_usable_name(name.text))
        add(&self->body, "local %.*s <close> = kin_0", (int)name.text.length, name.text.bytes);
    else
        add(&self->body, "for _ in kin_all, nil, nil, kin_0 do end");
}

static void write_stub(stub *self, const kin_vm_op *op) {
    const kin_code_instruction *instruction = &self->code->instructions[self->pc];
    char object[EXPRESSION_SIZE];
    switch ((kin_vm_code)op->code) {
    case KIN_VM_CALL: write_call(self, op->count, op->results, false); return;
    case KIN_VM_TAIL_CALL: write_call(self, KIN_ALL_VALUES, op->results, true); return;
    case KIN_VM_ITERATE:
        if (op->results <= MAX_LISTED_ARGUMENTS)
            write_iteration(self, op->results);
        else
            write_call(self, 2, op->results, false);
        return;
    case KIN_VM_CLOSING:
    case KIN_VM_CLOSE: write_closing(self, op, instruction); return;
    case KIN_VM_FOR_START:
        add_plain_operands(self, 0, 3);
        add(&self->body, "for _ = kin_0, kin_1, kin_2 do break end");
        return;
    case KIN_VM_SET:
    case KIN_VM_SET_FIELD:
        add_operand(self, 0, name_of(self, instruction->a), object);
        add_plain_operands(self, 1, 2);
        add(&self->body, "%s[kin_1] = kin_2; %s", object, self->clearing.text);
        return;
    case KIN_VM_GET:
    case KIN_VM_GET_FIELD:
    case KIN_VM_GET_METHOD:
        add_operand(self, 0, name_of(self, instruction->b), object);
        add_plain_operands(self, 1, 1);
        add(&self->body, "local kin_r = %s[kin_1]; ", object);
        break;
    case KIN_VM_LENGTH:
        add_operand(self, 0, name_of(self, instruction->b), object);
        add(&self->body, "local kin_r = #%s; ", object);
        break;
    case KIN_VM_CONCATENATE: write_concatenation(self, instruction); break;
    default: write_operator(self, &instruction->source); break;
    }
    add(&self->body, "%sreturn kin_r", self->clearing.text);
}

/* ---- Pushing ---- */

#if KIN_LUAJIT
static int turn_compiler_off(lua_State *L) {
    luaJIT_setmode(L, 1, LUAJIT_MODE_FUNC | LUAJIT_MODE_OFF);
    return 0;
}

/* Keeps the function on top of the stack out of traces, except in a finalizer, where LuaJIT's refusal is ignored. */
static void keep_from_traces(lua_State *L) {
    lua_pushcfunction(L, turn_compiler_off);
    lua_pushvalue(L, -2);
    if (lua_pcall(L, 1, 0, 0) != LUA_OK) lua_pop(L, 1);
}
#endif

static void make_stub(kin_vm *vm, kin_vm_op *op) {
    stub self;
    start_stub(&self, vm->frame, op);
    write_stub(&self, op);
    push_loaded(vm, vm->frame, &self);
#if KIN_LUAJIT
    /* Older releases of LuaJIT can crash when they trace a call of __concat; see docs/limits.md. */
    if (op->code == KIN_VM_CONCATENATE) keep_from_traces(vm->L);
#endif
    op->stub = kin_vm_add_to_pool(vm->L, vm->cache, vm->pool);
}

void kin_vm_push_stub(kin_vm *vm, kin_vm_op *op) {
    if (!op->stub) make_stub(vm, op);
    (lua_rawgeti)(vm->L, vm->pool, op->stub);
}

static void make_proxy(kin_vm *vm, const kin_vm_frame *frame, bool returns_all) {
    stub self;
    start_stub(&self, frame, frame->op);
    write_call(&self, KIN_ALL_VALUES, returns_all ? KIN_ALL_VALUES : 1, false);
    push_loaded(vm, frame, &self);
    frame->op->proxies[returns_all] = kin_vm_add_to_pool(vm->L, vm->cache, vm->pool);
}

void kin_vm_push_proxy(kin_vm *vm, const kin_vm_frame *frame, bool returns_all) {
    if (!frame->op->proxies[returns_all]) make_proxy(vm, frame, returns_all);
    (lua_rawgeti)(vm->L, vm->pool, frame->op->proxies[returns_all]);
}

void kin_vm_push_failing_call(kin_vm *vm, const kin_vm_op *op, bool may_be_method) {
    stub self;
    char callee[EXPRESSION_SIZE];
    start_stub(&self, vm->frame, op);
    const kin_vm_name name =
        op->code == KIN_VM_ITERATE ? (kin_vm_name){0} : name_of(&self, self.code->instructions[op->pc].a);
    add_operand(&self, 0, name, callee);
    add(&self.parameters, ", ...");
    if (may_be_method && name.kind == KIN_VM_NAMED_METHOD) *strchr(callee, '.') = ':';
    if (may_be_method && op->code == KIN_VM_ITERATE)
        add(&self.body, "for _ in %s do end", callee);
    else
        add(&self.body, "return kin_all(%s(...))", callee);
    push_loaded(vm, vm->frame, &self);
}
