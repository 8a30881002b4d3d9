/* Translates a function's instructions and control flow. Loops are unrolled, and calls are inlined. */
#include "lua/pure_functions.h"
#include "vector/translator.h"

#include <string.h>

enum {
    REGISTERS_PER_WORK = 8,
    MAX_ITERATIONS = 8, /* the most iterations of a loop that lanes leave at different times */
    SPARE_REGISTERS = KIN_VT_MAX_RESULTS + 4
};

/* A set of lanes that wait at one instruction, with their registers. */
typedef struct pending_branch {
    struct pending_branch *next;
    int32_t pc;
    int32_t rank; /* the branch with the lowest rank runs first */
    kin_node mask;
    kin_vt_val *registers;
} pending_branch;

/* The state of a loop. It is stored at the index of the instruction that the loop jumps back to. */
typedef struct loop {
    int32_t end; /* the last instruction that jumps back */
    int32_t iterations;
    kin_node entered; /* the lanes of the first iteration */
    kin_node mask;    /* the lanes of the latest iteration */
    bool is_counted;
    uint32_t work; /* the work done when the latest iteration of a `for` ended, or 0 */
} loop;

typedef struct frame {
    kin_vt_translator *t;
    const kin_bytecode *code;
    uint32_t function;
    const kin_vt_val *varargs;
    int32_t vararg_count;
    kin_vt_results *results;
    kin_vt_val *registers; /* the registers of the lanes that are being translated (`t->path`) */
    int32_t register_count;
    int32_t top; /* the register after the last value that the latest call or `...` produced */
    pending_branch *waiting, *spare;
    loop *loops;
} frame;

/* ---- Registers and operands ---- */

/* Returns a range of registers. If the frame lacks them, all lanes exit and the result is NULL. */
static kin_vt_val *registers_at(frame *f, int32_t first, int32_t count) {
    if (first >= 0 && count >= 0 && first + count <= f->register_count) return f->registers + first;
    kin_vt_exit_if(f->t, KIN_NODE_TRUE, "passes too many values");
    return NULL;
}

static void set_register(frame *f, int32_t index, kin_vt_val value) {
    kin_vt_val *slot = registers_at(f, index, 1);
    if (slot) *slot = value;
}

static kin_vt_val real_value(kin_vt_translator *t, double real) {
    return kin_vt_number_value(t, kin_vt_float(kin_vector_real(t->builder, real)));
}

static kin_vt_val constant_value(kin_vt_translator *t, const kin_code_constant *constant) {
    switch (constant->kind) {
    case KIN_CONSTANT_NIL: return t->nil;
    case KIN_CONSTANT_BOOLEAN: return constant->value.integer ? t->yes : t->no;
    case KIN_CONSTANT_INTEGER: return kin_vt_integer_value(t, constant->value.integer);
    case KIN_CONSTANT_REAL: return real_value(t, constant->value.real);
    case KIN_CONSTANT_STRING:
        return kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_STRING, .text = constant->text});
    default: return kin_vt_unknown(t, "a cdata");
    }
}

static uint32_t upvalue_input(frame *f, kin_code_operand operand) {
    return kin_vt_find_input(f->t, KIN_VT_SOURCE_UPVALUE, f->function, operand.index, (kin_text){0});
}

static kin_vt_val read_operand(frame *f, kin_code_operand operand) {
    kin_vt_translator *t = f->t;
    switch (operand.kind) {
    case KIN_OPERAND_REGISTER: return registers_at(f, operand.index, 1) ? f->registers[operand.index] : t->nil;
    case KIN_OPERAND_UPVALUE: return kin_vt_input_value(t, upvalue_input(f, operand));
    case KIN_OPERAND_GLOBALS:
        return kin_vt_input_value(t, kin_vt_find_input(t, KIN_VT_SOURCE_GLOBALS, f->function, 0, (kin_text){0}));
    case KIN_OPERAND_INTEGER: return kin_vt_integer_value(t, operand.index);
    case KIN_OPERAND_REAL: return real_value(t, operand.index);
    case KIN_OPERAND_BOOLEAN: return operand.index ? t->yes : t->no;
    case KIN_OPERAND_CONSTANT:
        if (operand.index < 0 || operand.index >= f->code->constant_count)
            return kin_vt_unknown(t, "a constant that it lacks");
        return constant_value(t, &f->code->constants[operand.index]);
    default: return t->nil;
    }
}

static kin_vt_number read_number(frame *f, kin_code_operand operand, const char *action) {
    return kin_vt_to_number(f->t, read_operand(f, operand), action);
}

static void set_registers(frame *f, int32_t first, const kin_vt_val *values, int32_t count, int32_t wanted) {
    if (wanted == KIN_ALL_VALUES) wanted = count;
    kin_vt_val *slots = registers_at(f, first, wanted);
    for (int32_t i = 0; slots && i < wanted; i++)
        slots[i] = i < count ? values[i] : f->t->nil;
    f->top = first + wanted;
}

/* ---- Pending branches ---- */

/*
 * Returns the rank of a jump from the instruction `from` to `to`. Pending branches with lower ranks are translated
 * first. A backward jump ranks just after the loop's last instruction, so all lanes start the next iteration together.
 */
static int32_t rank_of(const frame *f, int32_t from, int32_t to) {
    return to > from ? 2 * to : 2 * f->loops[to].end + 1;
}

/*
 * Queues the lanes that are in both `t->path` and `mask` to continue at the instruction `to`, with a copy of the
 * registers. They are merged with any lanes that already wait there with the same rank.
 */
static void queue_branch(frame *f, kin_node mask, int32_t from, int32_t to) {
    kin_vt_translator *t = f->t;
    if (to < 0 || to >= f->code->instruction_count) kin_vt_exit_if(t, mask, "has bytecode that is not recognised");
    mask = kin_vt_and(t, t->path, mask);
    if (!mask) return;
    t->work += (uint32_t)f->register_count / REGISTERS_PER_WORK;
    int32_t rank = rank_of(f, from, to);
    pending_branch **place = &f->waiting;
    while (*place && (*place)->rank < rank)
        place = &(*place)->next;

    pending_branch *p = *place;
    if (p && p->rank == rank) {
        for (int32_t i = 0; i < f->register_count; i++)
            p->registers[i] = kin_vt_merge(t, p->registers[i], p->mask, f->registers[i], mask);
        p->mask = kin_vector_or(t->builder, p->mask, mask);
        return;
    }
    size_t size = (size_t)f->register_count * sizeof(kin_vt_val);
    p = f->spare;
    if (p) {
        f->spare = p->next;
    } else {
        p = kin_vt_allocate(t, sizeof *p);
        p->registers = kin_vt_allocate(t, size);
    }
    *p = (pending_branch){*place, to, rank, mask, memcpy(p->registers, f->registers, size)};
    *place = p;
}

/*
 * Handles a loop that has passed MAX_ITERATIONS. Unrolling goes on only if the decision to continue is the same for all
 * the lanes that entered the loop, and the inputs that decide it are then pinned. Otherwise the remaining lanes exit.
 */
static void limit_loop(kin_vt_translator *t, const loop *l) {
    kin_node goes_on = kin_vector_simplify(t->builder, t->path, l->entered);
    goes_on = kin_vt_pin_node(t, goes_on);
    if (goes_on > KIN_NODE_TRUE) {
        kin_vt_exit_if(t, KIN_NODE_TRUE, "has a loop that runs a varying number of times, and more than %d",
                       MAX_ITERATIONS);
    } else if (!goes_on) {
        t->unreachable = kin_vector_or(t->builder, t->unreachable, t->path);
        kin_vt_set_path(t, KIN_NODE_FALSE);
    }
}

/* Dequeues the first pending branch, sets `t->path` and the registers from it, and returns its instruction's index. */
static int32_t resume(frame *f) {
    pending_branch *p = f->waiting;
    f->waiting = p->next;
    p->next = f->spare;
    f->spare = p;
    memcpy(f->registers, p->registers, (size_t)f->register_count * sizeof(kin_vt_val));
    kin_vt_set_path(f->t, p->mask);

    loop *l = &f->loops[p->pc];
    if (p->rank == 2 * p->pc) return p->pc;
    f->t->lines[f->t->depth] = f->code->instructions[l->end].line;
    l->iterations += !l->is_counted && l->mask != p->mask;
    if (l->iterations > MAX_ITERATIONS) limit_loop(f->t, l);
    l->mask = p->mask;
    l->is_counted = false;
    return p->pc;
}

/* Queues the lanes of `mask` at the instruction's `target`, and leaves only the other lanes in `t->path`. */
static void branch(frame *f, const kin_code_instruction *instruction, int32_t pc, kin_node mask) {
    queue_branch(f, mask, pc, instruction->target);
    kin_vt_set_path(f->t, kin_vt_and(f->t, f->t->path, kin_vt_not(f->t, mask)));
}

/* ---- Instructions ---- */

/*
 * Translates the operator's metamethod for the lanes in which `b` or `c` is a table or a ref with methods, and records
 * its result in `results`. Leaves only the other lanes in `t->path`. Returns false if there are no such lanes.
 */
static bool try_metamethod(frame *f, const kin_code_source_operation *source, kin_vt_val b, kin_vt_val c,
                           kin_vt_results *results) {
    kin_vt_translator *t = f->t;
    kin_node tables = kin_vector_or(t->builder, kin_vt_table_lanes(t, b), kin_vt_table_lanes(t, c));
    if (kin_code_is_arithmetic(source->opcode)) {
        tables = kin_vector_or(t->builder, tables, kin_vt_lanes_with_methods(t, b));
        tables = kin_vector_or(t->builder, tables, kin_vt_lanes_with_methods(t, c));
    }
    const kin_node path = t->path;
    if (!tables) return false;
    kin_vt_set_path(t, kin_vt_and(t, path, tables));
    *results = (kin_vt_results){.wanted = 1};
    kin_vt_val left = read_operand(f, source->b), right = source->c.kind ? read_operand(f, source->c) : left;
    kin_vt_deliver_one(t, results, kin_vt_apply_metamethod(t, source->opcode, left, right));
    kin_vt_set_path(t, kin_vt_and(t, path, kin_vt_not(t, tables)));
    return true;
}

static kin_vt_val calculate(frame *f, const kin_code_instruction *instruction) {
    kin_vt_translator *t = f->t;
    const kin_opcode opcode = instruction->opcode;
    kin_vt_val b = read_operand(f, instruction->b), c = opcode >= KIN_CODE_NEGATE ? b : read_operand(f, instruction->c);
    kin_vt_results results;
    if (!try_metamethod(f, &instruction->source, b, c, &results)) return kin_vt_arithmetic(t, opcode, b, c);
    if (t->path) kin_vt_deliver_one(t, &results, kin_vt_arithmetic(t, opcode, b, c));
    return kin_vt_collect(t, &results);
}

static kin_node compare(frame *f, const kin_code_instruction *instruction, kin_vt_val b) {
    kin_vt_translator *t = f->t;
    kin_vt_val c = read_operand(f, instruction->c);
    kin_vt_results results;
    if (instruction->opcode == KIN_CODE_EQUAL) return kin_vt_equal(t, b, c);
    if (!try_metamethod(f, &instruction->source, b, c, &results)) return kin_vt_order(t, instruction->opcode, b, c);
    if (t->path)
        kin_vt_deliver_one(t, &results, kin_vt_either(t, kin_vt_order(t, instruction->opcode, b, c), t->yes, t->no));
    return kin_vt_truth(t, kin_vt_collect(t, &results));
}

static void test(frame *f, const kin_code_instruction *instruction, int32_t pc) {
    kin_vt_translator *t = f->t;
    kin_vt_val b = read_operand(f, instruction->b);
    const kin_node holds = instruction->opcode == KIN_CODE_TEST ? kin_vt_truth(t, b) : compare(f, instruction, b);
    branch(f, instruction, pc, instruction->sense ? kin_vt_not(t, holds) : holds);
    if (instruction->a.kind == KIN_OPERAND_REGISTER) set_register(f, instruction->a.index, b);
}

static kin_vt_val new_table(frame *f, const kin_code_instruction *instruction) {
    kin_vt_translator *t = f->t;
    kin_vt_val table = kin_vt_temporary_new(t);
    const int32_t index = instruction->b.index;
    if (instruction->b.kind != KIN_OPERAND_CONSTANT) return table;
    if (index < 0 || index >= f->code->constant_count || f->code->constants[index].kind != KIN_CONSTANT_TEMPLATE)
        return kin_vt_unknown(t, "a constant that it lacks");
    kin_code_template_reader reader = kin_code_template_open(f->code->constants[index].text);
    for (kin_code_constant key, value; t->path && kin_code_template_next(&reader, &key, &value);)
        if (value.kind != KIN_CONSTANT_NIL)
            kin_vt_raw_set(t, table, constant_value(t, &key), constant_value(t, &value));
    return table;
}

static void set_list(frame *f, const kin_code_instruction *instruction) {
    const int32_t first = instruction->b.index,
                  count = instruction->count == KIN_ALL_VALUES ? f->top - first : instruction->count;
    const kin_vt_val *items = registers_at(f, first, count);
    kin_vt_val table = read_operand(f, instruction->a);
    for (int32_t i = 0; items && i < count; i++)
        kin_vt_raw_set(f->t, table, kin_vt_integer_value(f->t, (int64_t)instruction->results + i), items[i]);
}

static kin_builtin find_builtin(kin_vt_translator *t, uint32_t input) {
    uintptr_t identity = kin_dialect_identity(t->dialect, t->L, kin_vt_input_slot(t, input));
    t->inputs[input].pin = KIN_VT_PIN_VALUE;
    t->inputs[input].value.integer = (int64_t)identity;
    kin_builtin builtin = 0;
    while (builtin < KIN_BUILTIN_COUNT && (!identity || t->dialect->identities[builtin] != identity))
        builtin++;
    return builtin <= KIN_BUILTIN_UNPACK ? builtin : KIN_BUILTIN_COUNT;
}

/* Translates a call of a host's pure function, and returns true, if the input is one. The caller pins the input. */
static bool call_if_pure(kin_vt_translator *t, uint32_t input, const kin_vt_val *arguments, int32_t count,
                         kin_vt_results *results) {
    const kin_pure_function *pure = kin_lua_to_pure(t->L, kin_vt_input_slot(t, input));
    if (!pure) return false;
    kin_node numbers[KIN_VECTOR_MAX_ARITY] = {0};
    if (pure->arity > KIN_VECTOR_MAX_ARITY)
        kin_vt_exit_if(t, KIN_NODE_TRUE, "calls a pure function of more than %d arguments", KIN_VECTOR_MAX_ARITY);
    for (int32_t i = 0; t->path && i < (int32_t)pure->arity && i < KIN_VECTOR_MAX_ARITY; i++)
        numbers[i] = kin_vt_to_number(t, i < count ? arguments[i] : t->nil, "passes a pure function").real;
    if (t->path && pure->arity <= KIN_VECTOR_MAX_ARITY)
        kin_vt_deliver_one(t, results,
                           kin_vt_number_value(t, kin_vt_float(kin_vector_call(t->builder, pure, numbers))));
    return true;
}

void kin_vt_call_value(kin_vt_translator *t, kin_vt_val function, const kin_vt_val *arguments, int32_t count,
                       kin_vt_results *results) {
    const kin_vt_case *c;
    KIN_VT_FOR_CASES(t, c, function) {
        kin_vt_class class = kin_vt_class_of(t, c);
        kin_builtin builtin = c->kind == KIN_VT_CASE_BUILTIN     ? c->builtin
                              : class == KIN_VT_CLASS_C_FUNCTION ? find_builtin(t, c->input)
                                                                 : KIN_BUILTIN_COUNT;
        if (class == KIN_VT_CLASS_FUNCTION)
            kin_vt_inline(t, c->input, arguments, count, results);
        else if (builtin != KIN_BUILTIN_COUNT)
            kin_vt_call_builtin(t, builtin, arguments, count, results);
        else if (kin_vt_is_table(t, c))
            kin_vt_call_table(t, c, arguments, count, results);
        else if (class != KIN_VT_CLASS_C_FUNCTION || !call_if_pure(t, c->input, arguments, count, results))
            kin_vt_reject(t, c, "calls");
    }
}

static void call(frame *f, const kin_code_instruction *instruction) {
    bool iterates = instruction->opcode == KIN_CODE_ITERATE, is_tail = instruction->opcode == KIN_CODE_TAIL_CALL;
    int32_t first = instruction->b.index + iterates;
    int32_t count = iterates ? 2 : instruction->count == KIN_ALL_VALUES ? f->top - first : instruction->count;
    const kin_vt_val *arguments = registers_at(f, first, count);
    if (!arguments) return;
    kin_vt_results results = {.wanted = instruction->results};
    kin_vt_call_value(f->t, read_operand(f, iterates ? instruction->b : instruction->a), arguments, count,
                      is_tail ? f->results : &results);
    kin_vt_collect(f->t, &results);
    if (f->t->path) set_registers(f, instruction->a.index, results.values, results.count, results.count);
}

static void return_values(frame *f, const kin_code_instruction *instruction) {
    int32_t first = instruction->b.index,
            count = instruction->count == KIN_ALL_VALUES ? f->top - first : instruction->count;
    const kin_vt_val *values = registers_at(f, first, count);
    if (values) kin_vt_deliver(f->t, f->results, values, count);
    kin_vt_set_path(f->t, KIN_NODE_FALSE);
}

/* Sets the loop's index and variable, and returns the lanes in which it is within the limit. */
static kin_node enter_iteration(frame *f, int32_t base, kin_vt_number index) {
    kin_vt_translator *t = f->t;
    kin_vt_number limit = read_number(f, kin_code_register(base + 1), "loops up to");
    kin_vt_number step = read_number(f, kin_code_register(base + 2), "loops in steps of");
    bool ascends = kin_vector_describe(t->builder, step.real).sample.real > 0;
    kin_vt_val value = kin_vt_number_value(t, index);
    set_register(f, base, value);
    set_register(f, base + 3, value);
    return kin_vt_compare(t, KIN_CODE_LESS_EQUAL, ascends ? index : limit, ascends ? limit : index);
}

static kin_node is_below(kin_vt_translator *t, kin_vt_number number, double size) {
    return kin_vt_apply(t, KIN_OP_LESS, kin_vt_apply(t, KIN_OP_ABS, number.real, 0), kin_vector_real(t->builder, size));
}

static void start_loop(frame *f, const kin_code_instruction *instruction, int32_t pc) {
    kin_vt_translator *t = f->t;
    const int32_t base = instruction->a.index;
    kin_vt_number first = kin_vt_pin_number(t, read_number(f, kin_code_register(base), "loops from"));
    kin_vt_number limit = kin_vt_pin_number(t, read_number(f, kin_code_register(base + 1), "loops up to"));
    kin_vt_number step = kin_vt_pin_number(t, read_number(f, kin_code_register(base + 2), "loops in steps of"));
    kin_node_info stride = kin_vector_describe(t->builder, step.real);
    if (!stride.constant || stride.sample.real == 0)
        kin_vt_exit_if(t, KIN_NODE_TRUE, "has a loop whose step varies, or is 0");
    /* The runtimes have rules of their own for NaN, and for an index that would wrap. */
    kin_node is_in_range = kin_vt_and(t, is_below(t, first, 0x1p32), is_below(t, step, 0x1p32));
    kin_vt_check(t, kin_vt_not(t, kin_vt_and(t, is_in_range, kin_vt_apply(t, KIN_OP_EQUAL, limit.real, limit.real))));

    /* Lua 5.4 counts in integers only if the start and the step are both integers. */
    first.floats = kin_vector_or(t->builder, first.floats, step.floats);
    set_register(f, base + 1, kin_vt_number_value(t, kin_vt_float(limit.real)));
    set_register(f, base + 2, kin_vt_number_value(t, step));
    branch(f, instruction, pc, kin_vt_not(t, enter_iteration(f, base, first)));
}

/*
 * Sends the lanes of `goes_on` back for another iteration. If that is all lanes, the iteration does not count towards
 * MAX_ITERATIONS.
 */
static void repeat_loop(frame *f, const kin_code_instruction *instruction, int32_t pc, kin_node goes_on) {
    bool is_known = instruction->target >= 0 && instruction->target < f->code->instruction_count;
    if (is_known) f->loops[instruction->target].is_counted = goes_on == KIN_NODE_TRUE;
    branch(f, instruction, pc, goes_on);
}

static bool can_break_out(const kin_bytecode *code, int32_t first, int32_t last) {
    for (const kin_code_instruction *at = code->instructions + first; at < code->instructions + last; at++) {
        if (at->opcode == KIN_CODE_RETURN || at->opcode == KIN_CODE_TAIL_CALL) return true;
        if (at->next < first || at->next > last || at->target < first || at->target > last) return true;
    }
    return false;
}

/*
 * Estimates the work of translating a `for` loop's remaining iterations, assuming that each takes half as much as the
 * latest one did. Stops the translation early if the total would be over the work limit.
 */
static void estimate_loop_work(frame *f, const kin_code_instruction *instruction, int32_t pc, kin_vt_number index,
                               kin_vt_number step) {
    kin_vt_translator *t = f->t;
    if (instruction->target < 0 || instruction->target > pc) return;
    loop *l = &f->loops[instruction->target];
    const uint32_t before = l->work, now = l->work = kin_vt_work_done(t);
    const kin_node_info limit = kin_vector_describe(
                            t->builder,
                            read_number(f, kin_code_register(instruction->a.index + 1), "loops up to").real),
                        at = kin_vector_describe(t->builder, index.real);
    if (!before || !limit.constant || !at.constant) return;
    const double iterations =
        (limit.sample.real - at.sample.real) / kin_vector_describe(t->builder, step.real).sample.real;
    const double work = now + iterations * (now - before) / 2;
    if (work <= t->options->work_limit) return;
    t->work += (uint32_t)(pc - instruction->target) / REGISTERS_PER_WORK;
    if (!can_break_out(f->code, instruction->target, pc)) kin_vt_expect_work(t, work);
}

static void execute(frame *f, const kin_code_instruction *instruction, int32_t pc) {
    kin_vt_translator *t = f->t;
    const kin_opcode opcode = instruction->opcode;
    const int32_t a = instruction->a.index;
    if (opcode >= KIN_CODE_ADD && opcode <= KIN_CODE_BIT_NOT) {
        set_register(f, a, calculate(f, instruction));
        return;
    }
    switch (opcode) {
    case KIN_CODE_JUMP:
    case KIN_CODE_CLOSE: break;
    case KIN_CODE_MOVE:
        if (instruction->a.kind == KIN_OPERAND_UPVALUE)
            kin_vt_write_input(t, upvalue_input(f, instruction->a), read_operand(f, instruction->b));
        else
            set_register(f, a, read_operand(f, instruction->b));
        break;
    case KIN_CODE_CLEAR: set_registers(f, a, NULL, 0, instruction->count); break;
    case KIN_CODE_GET:
    case KIN_CODE_METHOD: {
        kin_vt_val object = read_operand(f, instruction->b), key = read_operand(f, instruction->c);
        if (opcode == KIN_CODE_METHOD) set_register(f, a + 1, object);
        set_register(f, a, kin_vt_get_index(t, object, key));
        break;
    }
    case KIN_CODE_SET:
        kin_vt_set_index(t, read_operand(f, instruction->a), read_operand(f, instruction->b),
                         read_operand(f, instruction->c));
        break;
    case KIN_CODE_NOT:
        set_register(f, a, kin_vt_either(t, kin_vt_truth(t, read_operand(f, instruction->b)), t->no, t->yes));
        break;
    case KIN_CODE_LENGTH: set_register(f, a, kin_vt_length(t, read_operand(f, instruction->b))); break;
    case KIN_CODE_EQUAL:
    case KIN_CODE_LESS:
    case KIN_CODE_LESS_EQUAL:
    case KIN_CODE_TEST: test(f, instruction, pc); break;
    case KIN_CODE_CALL:
    case KIN_CODE_TAIL_CALL:
    case KIN_CODE_ITERATE: call(f, instruction); break;
    case KIN_CODE_RETURN: return_values(f, instruction); break;
    case KIN_CODE_VARARG: set_registers(f, a, f->varargs, f->vararg_count, instruction->results); break;
    case KIN_CODE_FOR_START: start_loop(f, instruction, pc); break;
    case KIN_CODE_FOR_NEXT: {
        kin_vt_number index = read_number(f, instruction->a, "loops from"),
                      step = read_number(f, kin_code_register(a + 2), "loops in steps of");
        estimate_loop_work(f, instruction, pc, index, step);
        repeat_loop(f, instruction, pc, enter_iteration(f, a, kin_vt_calculate(t, KIN_CODE_ADD, index, step)));
        break;
    }
    case KIN_CODE_ITERATED:
        set_register(f, a, read_operand(f, instruction->b));
        repeat_loop(f, instruction, pc, kin_vt_not(t, kin_vt_equal(t, read_operand(f, instruction->b), t->nil)));
        break;
    case KIN_CODE_CLOSING:
        kin_vt_exit_if(t, kin_vt_truth(t, read_operand(f, instruction->b)), "has a variable to be closed");
        break;
    case KIN_CODE_NEW_TABLE: set_register(f, a, new_table(f, instruction)); break;
    case KIN_CODE_SET_LIST: set_list(f, instruction); break;
    case KIN_CODE_NEW_FUNCTION: kin_vt_exit_if(t, KIN_NODE_TRUE, "makes a function"); break;
    case KIN_CODE_CONCATENATE: {
        const kin_vt_val *parts = registers_at(f, instruction->b.index, instruction->count);
        if (parts) set_register(f, a, kin_vt_concatenate(t, parts, instruction->count));
        break;
    }
    default: kin_vt_exit_if(t, KIN_NODE_TRUE, "has bytecode that is not recognised"); break;
    }
}

/* Runs the first pending branch until its lanes exit, return, or must wait for others. */
static void run_pending_branch(frame *f) {
    kin_vt_translator *t = f->t;
    bool is_back_jump = f->waiting->rank != 2 * f->waiting->pc;
    for (int32_t pc = resume(f); t->path && !kin_vt_has_stopped(t); is_back_jump = false) {
        const kin_code_instruction *instruction = &f->code->instructions[pc];
        if (!is_back_jump) f->loops[pc] = (loop){.end = f->loops[pc].end, .entered = t->path, .mask = t->path};
        t->lines[t->depth] = instruction->line;
        t->variant.effort++;
        t->work++;
        execute(f, instruction, pc);
        int32_t next = instruction->next;
        if (next <= pc || next >= f->code->instruction_count || (f->waiting && f->waiting->rank <= 2 * next)) {
            queue_branch(f, KIN_NODE_TRUE, pc, next);
            return;
        }
        pc = next;
    }
}

static loop *find_loops(kin_vt_translator *t, const kin_bytecode *code) {
    loop *loops = kin_vt_allocate(t, (size_t)code->instruction_count * sizeof *loops);
    for (int32_t pc = 0; pc < code->instruction_count; pc++) {
        const int32_t successors[] = {code->instructions[pc].next, code->instructions[pc].target};
        for (int i = 0; i < 2; i++)
            if (successors[i] >= 0 && successors[i] <= pc) loops[successors[i]].end = pc;
    }
    return loops;
}

/* Pins and returns a function's prototype. Input 0 needs no pin, since the site was found by its prototype. */
static const kin_prototype *pin_prototype(kin_vt_translator *t, uint32_t function) {
    kin_vt_input *input = &t->inputs[function];
    if (input->pinned) return input->pinned;
    input->pinned = kin_prototype_push(t->L, t->call->query->world, kin_vt_input_slot(t, function));
    input->pin = function ? KIN_VT_PIN_VALUE : KIN_VT_PIN_NONE;
    lua_rawseti(t->L, t->kept, (int)KIN_VT_KEPT_PIN(function));
    return input->pinned;
}

void kin_vt_inline(kin_vt_translator *t, uint32_t function, const kin_vt_val *arguments, int32_t count,
                   kin_vt_results *results) {
    const kin_prototype *prototype = pin_prototype(t, function);
    if (call_if_pure(t, function, arguments, count, results)) return;
    const kin_bytecode *code = &prototype->code;
    if (!prototype->is_readable)
        kin_vt_exit_if(t, KIN_NODE_TRUE, "has bytecode that is not recognised, or is too long");
    if (t->depth == KIN_VT_MAX_CALL_DEPTH)
        kin_vt_exit_if(t, KIN_NODE_TRUE, "nests calls more than %d deep", KIN_VT_MAX_CALL_DEPTH);
    if (!t->path || kin_vt_has_stopped(t)) return;

    int32_t named = count < code->parameter_count ? count : code->parameter_count;
    frame f = {.t = t,
               .code = code,
               .function = function,
               .varargs = arguments + named,
               .vararg_count = count - named,
               .results = results,
               .register_count = code->register_count + SPARE_REGISTERS,
               .loops = find_loops(t, code)};
    f.registers = kin_vt_allocate(t, (size_t)f.register_count * sizeof(kin_vt_val));
    set_registers(&f, 0, arguments, named, f.register_count);
    t->callees[++t->depth] = function;
    queue_branch(&f, KIN_NODE_TRUE, -1, 0);
    while (f.waiting && !kin_vt_has_stopped(t))
        run_pending_branch(&f);
    t->depth--;
}
