/*
 * Turns bytecode into a program, in time linear in its size. A test and its jump become one op, and constants become
 * kin_vm_values.
 */
#include "scalar/vm_program.h"

enum {
    MAX_REGISTERS = 256,
    MAX_OPS = 1 << 16,
    MAX_NIL_ITEMS = 8,           /* the most consecutive nil items in a constructor; a later key counts as `[k] = v` */
    MAX_CONSTRUCTOR_LENGTH = 256 /* the instructions that are searched for the rest of a table constructor */
};

/* Lowering has two passes. The first has no `program` and only counts; the second writes the ops and their jumps. */
typedef struct lowering {
    lua_State *L;
    kin_vm_cache *cache;
    int pool;
    const kin_bytecode *code;
    kin_vm_program *program;
    int32_t *first_op; /* by pc; -1 for an instruction that is left out */
    int32_t pc, op_count, constant_count;
    bool is_captured[MAX_REGISTERS];
    bool has_scopes; /* some variable is captured or may be closed */
    kin_vm_op spare; /* the first pass writes each op here, and discards it */
} lowering;

static kin_vm_op *emit(lowering *self, kin_vm_code code) {
    kin_vm_op *op = self->program ? &self->program->ops[self->op_count] : &self->spare;
    self->op_count++;
    *op = (kin_vm_op){.code = (uint8_t)code, .pc = self->pc};
    return op;
}

static int32_t register_offset(int32_t index) {
    return index * (int32_t)sizeof(kin_vm_value);
}

/* Adds a copy of the constant to the program for this op, and returns its offset in bytes from the op. */
static int32_t add_constant(lowering *self, const kin_vm_op *op, const kin_code_constant *constant) {
    const int32_t index = self->constant_count++;
    if (!self->program) return -1;
    kin_vm_value *value = (kin_vm_value *)(void *)(self->program + 1) + index;
    switch (constant->kind) {
    case KIN_CONSTANT_BOOLEAN: kin_vm_set_boolean(value, constant->value.integer); break;
    case KIN_CONSTANT_INTEGER: kin_vm_set_integer(value, constant->value.integer); break;
    case KIN_CONSTANT_REAL: kin_vm_set_real(value, constant->value.real); break;
    case KIN_CONSTANT_STRING: *value = kin_vm_string_constant(self->L, self->cache, self->pool, constant->text); break;
    default: kin_vm_set_nil(value); break;
    }
    return (int32_t)((char *)value - (const char *)op);
}

static int32_t operand_offset(lowering *self, const kin_vm_op *op, kin_code_operand operand) {
    kin_code_constant constant = {.kind = KIN_CONSTANT_NIL, .value.integer = operand.index};
    switch (operand.kind) {
    case KIN_OPERAND_NONE: return 0;
    case KIN_OPERAND_REGISTER: return register_offset(operand.index);
    case KIN_OPERAND_CONSTANT: constant = self->code->constants[operand.index]; break;
    case KIN_OPERAND_INTEGER: constant.kind = KIN_CONSTANT_INTEGER; break;
    case KIN_OPERAND_BOOLEAN: constant.kind = KIN_CONSTANT_BOOLEAN; break;
    case KIN_OPERAND_REAL:
        constant = (kin_code_constant){.kind = KIN_CONSTANT_REAL, .value.real = operand.index};
        break;
    default: break;
    }
    return add_constant(self, op, &constant);
}

static kin_vm_op *emit_operation(lowering *self, kin_vm_code code, kin_code_operand a, kin_code_operand b,
                                 kin_code_operand c) {
    kin_vm_op *op = emit(self, code);
    op->a = operand_offset(self, op, a);
    op->b = operand_offset(self, op, b);
    op->c = operand_offset(self, op, c);
    return op;
}

static kin_vm_op *emit_like(lowering *self, kin_vm_code code, const kin_code_instruction *instruction) {
    kin_vm_op *op = emit_operation(self, code, instruction->a, instruction->b, instruction->c);
    op->count = instruction->count;
    op->results = instruction->results;
    op->sense = instruction->sense;
    return op;
}

/* Follows forward jumps to the first instruction that does something. */
static int32_t destination(const kin_bytecode *code, int32_t pc) {
    while (code->instructions[pc].opcode == KIN_CODE_JUMP && code->instructions[pc].next > pc)
        pc = code->instructions[pc].next;
    return pc;
}

/* Makes the op that was emitted last jump to the instruction at `pc`. */
static void set_jump(lowering *self, kin_vm_op *op, int32_t pc) {
    op->jump = (self->first_op[destination(self->code, pc)] - (self->op_count - 1)) * (int32_t)sizeof *op;
}

/* ---- Upvalues and captured registers ---- */

static void emit_upvalue(lowering *self, kin_vm_code code, kin_code_operand upvalue, kin_code_operand value) {
    const kin_code_operand none = {0};
    kin_vm_op *op = emit_operation(self, code, value, none, none);
    op->count = upvalue.kind == KIN_OPERAND_GLOBALS ? KIN_VM_GLOBALS : upvalue.index;
    /*
     * Functions that share a variable have the same name for it, and so the same bucket. Stripped functions have no
     * names, so all their upvalues share one bucket.
     */
    if (op->count < self->code->upvalue_count)
        op->bucket = (uint8_t)(kin_vm_hash_text(self->code->upvalue_names[op->count]) % KIN_VM_BUCKETS);
}

/*
 * If the table that is being indexed is an upvalue or the globals, emits a load of it into a scratch register and
 * returns that register. Returns any other operand unchanged.
 */
static kin_code_operand in_register(lowering *self, kin_code_operand operand) {
    if (operand.kind != KIN_OPERAND_UPVALUE && operand.kind != KIN_OPERAND_GLOBALS) return operand;
    const kin_code_operand scratch = kin_code_register(self->code->register_count);
    emit_upvalue(self, KIN_VM_GET_UPVALUE, operand, scratch);
    return scratch;
}

static void emit_if_captured(lowering *self, kin_vm_code code, kin_code_operand first, int32_t count) {
    for (int32_t i = first.index; first.kind == KIN_OPERAND_REGISTER && i < first.index + count; i++)
        if (i < MAX_REGISTERS && self->is_captured[i]) emit(self, code)->a = register_offset(i);
}

static void emit_close(lowering *self, int32_t first) {
    if (self->has_scopes) emit(self, KIN_VM_CLOSE)->a = register_offset(first);
}

/* ---- Tables ---- */

/* Changes a GET or a SET op to `code` if its key, the operand at the offset `key`, is an interned string constant. */
static void specialise_key(const lowering *self, kin_vm_op *op, int32_t key, kin_vm_code code) {
    if (!self->program || key >= 0) return;
    const kin_vm_value *constant = (const kin_vm_value *)(const void *)((const char *)op + key);
    if (!kin_vm_is_interned(constant)) return;
    op->code = (uint8_t)code;
    op->bucket = kin_vm_bucket(constant->address);
}

static void emit_get(lowering *self, kin_code_operand a, kin_code_operand object, kin_code_operand key) {
    kin_vm_op *op = emit_operation(self, KIN_VM_GET, a, in_register(self, object), key);
    specialise_key(self, op, op->c, KIN_VM_GET_FIELD);
}

static void emit_method(lowering *self, const kin_code_instruction *instruction) {
    enum {
        SURELY_INTERNED = 32 /* the length up to which every Lua interns strings */
    };
    const kin_code_operand none = {0}, object = kin_code_register(instruction->a.index + 1), key = instruction->c;
    const bool is_one_op =
        key.kind == KIN_OPERAND_CONSTANT && self->code->constants[key.index].text.length <= SURELY_INTERNED;
    if (!is_one_op) emit_operation(self, KIN_VM_MOVE, object, instruction->b, none);
    kin_vm_op *op = emit_operation(self, KIN_VM_GET, instruction->a, object, key);
    op->count = register_offset(instruction->b.index);
    specialise_key(self, op, op->c, is_one_op ? KIN_VM_GET_METHOD : KIN_VM_GET_FIELD);
}

/*
 * Returns the number of a table constructor's items, given the `count` in its template, which is LuaJIT's constant part
 * of the table. A dump omits the template's last items if they are nil or not constants, so this looks for the
 * instructions that set them. The search stops where another variable comes into scope, since the constructor has ended
 * by then.
 */
static int32_t count_constructor_items(const lowering *self, const kin_code_instruction *constructor, int32_t count) {
    const kin_bytecode *code = self->code;
    int32_t end = self->pc + MAX_CONSTRUCTOR_LENGTH < code->instruction_count ? self->pc + MAX_CONSTRUCTOR_LENGTH
                                                                              : code->instruction_count;
    for (const kin_code_variable *at = code->variables; at < code->variables + code->variable_count && at->start < end;
         at++)
        if (at->start > self->pc) end = at->start;
    for (const kin_code_instruction *at = constructor + 1; at < code->instructions + end; at++) {
        if (at->a.kind != KIN_OPERAND_REGISTER || at->a.index > constructor->a.index) continue;
        if (at->opcode != KIN_CODE_SET || at->a.index < constructor->a.index) break;
        if (at->b.kind == KIN_OPERAND_INTEGER && at->b.index > count && at->b.index <= count + MAX_NIL_ITEMS + 1)
            count = at->b.index;
    }
    return count;
}

static void emit_template(lowering *self, const kin_code_instruction *instruction) {
    kin_code_template_reader entries = kin_code_template_open(self->code->constants[instruction->b.index].text);
    kin_vm_op *op = emit(self, KIN_VM_NEW_TABLE);
    op->a = register_offset(instruction->a.index);
    op->count = count_constructor_items(self, instruction, entries.item_count ? entries.item_count - 1 : 0);
    op->results = entries.field_count;
    for (kin_code_constant key, value; kin_code_template_next(&entries, &key, &value);) {
        if (value.kind == KIN_CONSTANT_NIL) continue;
        op = emit(self, KIN_VM_SET);
        op->a = register_offset(instruction->a.index);
        op->b = add_constant(self, op, &key);
        op->c = add_constant(self, op, &value);
        specialise_key(self, op, op->b, KIN_VM_SET_FIELD);
    }
}

/* ---- Instructions ---- */

static void specialise_operands(kin_vm_op *op) {
    const kin_vm_value *constant = (const kin_vm_value *)(const void *)((const char *)op + op->c);
    if (op->c >= 0) {
        op->code += KIN_VM_ADD_REGISTERS - KIN_VM_ADD;
    } else if (kin_vm_is_exact_real(constant)) {
        op->code += KIN_VM_ADD_NUMBER - KIN_VM_ADD;
        op->source.real = kin_vm_to_real(constant);
    }
}

static kin_vm_op *emit_operator(lowering *self, const kin_code_instruction *instruction) {
    static const uint8_t codes[KIN_CODE_UNKNOWN] = {
        [KIN_CODE_ADD] = KIN_VM_ADD,           [KIN_CODE_SUBTRACT] = KIN_VM_SUBTRACT,
        [KIN_CODE_MULTIPLY] = KIN_VM_MULTIPLY, [KIN_CODE_DIVIDE] = KIN_VM_DIVIDE,
        [KIN_CODE_NEGATE] = KIN_VM_NEGATE,     [KIN_CODE_EQUAL] = KIN_VM_EQUAL,
        [KIN_CODE_LESS] = KIN_VM_LESS,         [KIN_CODE_LESS_EQUAL] = KIN_VM_LESS_EQUAL};
    const bool is_unary = instruction->c.kind == KIN_OPERAND_NONE;
    kin_vm_op *op =
        emit_like(self, codes[instruction->opcode] ? codes[instruction->opcode] : KIN_VM_ARITHMETIC, instruction);
    op->count = (int32_t)instruction->opcode;
    op->source.opcode = instruction->source.opcode;
    op->source.b = operand_offset(self, op, instruction->source.b);
    op->source.c = is_unary ? op->source.b : operand_offset(self, op, instruction->source.c);
    if (is_unary) op->c = op->b;
    if (self->program && op->code >= KIN_VM_ADD && op->code <= KIN_VM_LESS_EQUAL && op->b >= 0) specialise_operands(op);
    return op;
}

/* Emits a conditional jump. Returns the index of the instruction that is to run if the jump is not taken. */
static int32_t emit_test(lowering *self, const kin_code_instruction *instruction) {
    const kin_code_operand none = {0};
    if (instruction->opcode != KIN_CODE_TEST) {
        set_jump(self, emit_operator(self, instruction), instruction->next);
        return instruction->target;
    }
    const bool assigns = instruction->a.kind != KIN_OPERAND_NONE;
    if (assigns && !self->is_captured[instruction->a.index]) {
        set_jump(self, emit_like(self, KIN_VM_TEST_MOVE, instruction), instruction->next);
        return instruction->target;
    }
    kin_vm_op *op = emit_operation(self, KIN_VM_TEST, none, instruction->b, none);
    op->sense = instruction->sense != assigns;
    set_jump(self, op, assigns ? instruction->target : instruction->next);
    if (assigns) emit_operation(self, KIN_VM_MOVE, instruction->a, instruction->b, none);
    return assigns ? instruction->next : instruction->target;
}

static void emit_move(lowering *self, const kin_code_instruction *instruction) {
    if (instruction->a.kind == KIN_OPERAND_UPVALUE)
        emit_upvalue(self, KIN_VM_SET_UPVALUE, instruction->a, instruction->b);
    else if (instruction->b.kind == KIN_OPERAND_UPVALUE)
        emit_upvalue(self, KIN_VM_GET_UPVALUE, instruction->b, instruction->a);
    else
        emit_like(self, instruction->b.kind == KIN_OPERAND_REGISTER ? KIN_VM_MOVE : KIN_VM_LOAD, instruction);
}

/*
 * Emits the ops that do an instruction's work, apart from those that load and store captured registers. Returns the
 * index of the instruction that runs next, or -1 after a return or a tail call.
 */
static int32_t emit_work(lowering *self, const kin_code_instruction *instruction) {
    const kin_code_operand none = {0}, a = instruction->a;
    kin_vm_op *op;
    switch (instruction->opcode) {
    case KIN_CODE_JUMP: break;
    case KIN_CODE_MOVE: emit_move(self, instruction); break;
    case KIN_CODE_CLEAR: emit_like(self, KIN_VM_CLEAR, instruction); break;
    case KIN_CODE_GET: emit_get(self, a, instruction->b, instruction->c); break;
    case KIN_CODE_METHOD: emit_method(self, instruction); break;
    case KIN_CODE_SET:
        op = emit_operation(self, KIN_VM_SET, in_register(self, a), instruction->b, instruction->c);
        specialise_key(self, op, op->b, KIN_VM_SET_FIELD);
        break;
    case KIN_CODE_NOT: emit_like(self, KIN_VM_NOT, instruction); break;
    case KIN_CODE_LENGTH: emit_like(self, KIN_VM_LENGTH, instruction); break;
    case KIN_CODE_EQUAL:
    case KIN_CODE_LESS:
    case KIN_CODE_LESS_EQUAL:
    case KIN_CODE_TEST: return emit_test(self, instruction);
    case KIN_CODE_CALL: emit_like(self, KIN_VM_CALL, instruction); break;
    case KIN_CODE_TAIL_CALL:
        emit_close(self, 0);
        emit_like(self, KIN_VM_TAIL_CALL, instruction)->results = KIN_ALL_VALUES;
        emit_operation(self, KIN_VM_RETURN, none, a, none)->count = KIN_ALL_VALUES;
        return -1;
    case KIN_CODE_RETURN:
        emit_close(self, 0);
        emit_like(self, KIN_VM_RETURN, instruction);
        return -1;
    case KIN_CODE_VARARG: emit_like(self, KIN_VM_VARARG, instruction); break;
    case KIN_CODE_FOR_START: set_jump(self, emit_like(self, KIN_VM_FOR_START, instruction), instruction->target); break;
    case KIN_CODE_FOR_NEXT: set_jump(self, emit_like(self, KIN_VM_FOR_NEXT, instruction), instruction->target); break;
    case KIN_CODE_ITERATED: set_jump(self, emit_like(self, KIN_VM_ITERATED, instruction), instruction->target); break;
    case KIN_CODE_ITERATE: emit_like(self, KIN_VM_ITERATE, instruction); break;
    case KIN_CODE_CLOSING: emit_like(self, KIN_VM_CLOSING, instruction); break;
    case KIN_CODE_CLOSE: emit_close(self, a.index); break;
    case KIN_CODE_NEW_TABLE:
        if (instruction->b.kind == KIN_OPERAND_CONSTANT)
            emit_template(self, instruction);
        else
            emit_like(self, KIN_VM_NEW_TABLE, instruction);
        break;
    case KIN_CODE_SET_LIST: emit_like(self, KIN_VM_SET_LIST, instruction); break;
    case KIN_CODE_NEW_FUNCTION: emit_like(self, KIN_VM_NEW_FUNCTION, instruction); break;
    case KIN_CODE_CONCATENATE: emit_like(self, KIN_VM_CONCATENATE, instruction); break;
    default: emit_operator(self, instruction); break;
    }
    return instruction->next;
}

/*
 * Whether an instruction's result, in its register `a`, may go to a local variable that is in scope. Calls and loops do
 * not count, since they write only to registers above those variables.
 */
static bool assigns_a(kin_opcode opcode) {
    return (opcode >= KIN_CODE_MOVE && opcode <= KIN_CODE_TEST && opcode != KIN_CODE_SET) ||
           opcode == KIN_CODE_VARARG || opcode == KIN_CODE_NEW_TABLE || opcode == KIN_CODE_NEW_FUNCTION ||
           opcode == KIN_CODE_CONCATENATE;
}

static void emit_instruction(lowering *self) {
    const kin_code_instruction *instruction = &self->code->instructions[self->pc];
    if (instruction->opcode == KIN_CODE_SET) emit_if_captured(self, KIN_VM_LOAD_CAPTURED, instruction->a, 1);
    emit_if_captured(self, KIN_VM_LOAD_CAPTURED, instruction->b, 1);
    emit_if_captured(self, KIN_VM_LOAD_CAPTURED, instruction->c, 1);
    int32_t next = emit_work(self, instruction), following = self->pc + 1;
    if (assigns_a(instruction->opcode))
        emit_if_captured(self, KIN_VM_STORE_CAPTURED, instruction->a,
                         instruction->opcode == KIN_CODE_CLEAR ? instruction->count : 1);
    if (next < 0) return;
    while (following < self->code->instruction_count && self->first_op[following] < 0)
        following++;
    if (next <= self->pc)
        set_jump(self, emit(self, KIN_VM_LOOP), next);
    else if (destination(self->code, next) != following)
        set_jump(self, emit(self, KIN_VM_JUMP), next);
}

static void emit_all(lowering *self) {
    self->op_count = self->constant_count = 0;
    for (self->pc = 0; self->pc < self->code->instruction_count && self->op_count < MAX_OPS; self->pc++) {
        if (self->first_op[self->pc] < 0) continue;
        self->first_op[self->pc] = self->op_count;
        emit_instruction(self);
    }
}

/* ---- Before the passes ---- */

static bool is_supported_operand(const kin_bytecode *code, kin_code_operand operand) {
    if (operand.kind != KIN_OPERAND_CONSTANT) return true;
    return operand.index >= 0 && operand.index < code->constant_count &&
           code->constants[operand.index].kind != KIN_CONSTANT_OTHER;
}

static bool is_supported(const kin_bytecode *code, const kin_code_instruction *instruction) {
    const uint32_t count = (uint32_t)code->instruction_count;
    if (instruction->opcode == KIN_CODE_UNKNOWN || !is_supported_operand(code, instruction->b) ||
        !is_supported_operand(code, instruction->c))
        return false;
    if (instruction->opcode == KIN_CODE_RETURN || instruction->opcode == KIN_CODE_TAIL_CALL) return true;
    return (uint32_t)instruction->next < count && (uint32_t)instruction->target < count;
}

/* Finds the instructions to leave out and the captured registers. Returns false if an instruction is not supported. */
static bool survey(lowering *self) {
    const kin_bytecode *code = self->code;
    for (int32_t pc = 0; pc < code->instruction_count; pc++) {
        const kin_code_instruction *instruction = &code->instructions[pc];
        if (!is_supported(code, instruction)) return false;
        self->first_op[pc] = pc > 0 && instruction->opcode == KIN_CODE_JUMP && instruction->next > pc ? -1 : 0;
        self->has_scopes |= instruction->opcode == KIN_CODE_CLOSING || instruction->opcode == KIN_CODE_NEW_FUNCTION;
    }
    for (const kin_code_child *child = code->children; child < code->children + code->child_count; child++) {
        for (int32_t i = 0; i < child->capture_count; i++) {
            const kin_code_operand captured = kin_vm_capture(child, i);
            if (captured.kind == KIN_OPERAND_REGISTER) self->is_captured[captured.index] = true;
        }
    }
    return code->instruction_count > 0;
}

const kin_vm_program *kin_vm_lower(lua_State *L, kin_vm_cache *cache, int pool, const kin_bytecode *code) {
    lowering self = {.L = L, .cache = cache, .pool = pool, .code = code};
    self.first_op = lua_newuserdatauv(L, (size_t)code->instruction_count * sizeof *self.first_op, 0);
    const bool supported = survey(&self);
    if (supported) emit_all(&self);
    if (!supported || self.op_count >= MAX_OPS) {
        lua_pop(L, 1);
        return NULL;
    }
    const size_t ops_at = sizeof(kin_vm_program) + (size_t)self.constant_count * sizeof(kin_vm_value);
    self.program = lua_newuserdatauv(L, ops_at + (size_t)self.op_count * sizeof(kin_vm_op), 0);
    *self.program = (kin_vm_program){.code = code,
                                     .ops = (kin_vm_op *)(void *)((char *)self.program + ops_at),
                                     .parameter_count = code->parameter_count,
                                     .register_count = code->register_count + KIN_VM_SCRATCH_REGISTERS,
                                     .is_vararg = code->is_vararg};
    emit_all(&self);
    for (int32_t i = 0; i < self.op_count; i++)
        self.program->ops[i].dispatch = self.program->ops[i].code;
    self.program->ops->dispatch = KIN_VM_COUNT_VISIT;
    lua_remove(L, -2);
    return self.program;
}
