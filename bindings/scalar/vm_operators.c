/* Arithmetic, comparisons, concatenation and the start of numeric loops, beyond their usual cases. */
#include "scalar/vm_ops.h"

#include <math.h>

/* ---- Arithmetic ---- */

static uint64_t shift_left(uint64_t value, int64_t count) {
    if (count <= -64 || count >= 64) return 0;
    return count >= 0 ? value << count : value >> -count;
}

/* Returns false for a division by zero. */
static bool calculate_integers(kin_opcode opcode, int64_t b, int64_t c, int64_t *result) {
    const uint64_t x = (uint64_t)b, y = (uint64_t)c;
    switch (opcode) {
    case KIN_CODE_MODULO:
    case KIN_CODE_FLOOR_DIVIDE: {
        if (c == 0) return false;
        /* C's division overflows for the least integer by -1. */
        const int64_t quotient = c == -1 ? (int64_t)(0 - x) : b / c, rest = c == -1 ? 0 : b % c;
        const bool rounded_up = rest != 0 && (rest ^ c) < 0;
        *result = opcode == KIN_CODE_MODULO ? rest + (rounded_up ? c : 0) : quotient - rounded_up;
        return true;
    }
    case KIN_CODE_BIT_AND: *result = (int64_t)(x & y); return true;
    case KIN_CODE_BIT_OR: *result = (int64_t)(x | y); return true;
    case KIN_CODE_BIT_XOR: *result = (int64_t)(x ^ y); return true;
    case KIN_CODE_SHIFT_LEFT: *result = (int64_t)shift_left(x, c); return true;
    case KIN_CODE_SHIFT_RIGHT: *result = (int64_t)shift_left(x, (int64_t)(0 - y)); return true;
    case KIN_CODE_NEGATE: *result = (int64_t)(0 - x); return true;
    case KIN_CODE_BIT_NOT: *result = (int64_t)~x; return true;
    default: return false;
    }
}

/* Computes a power, a floor division or a modulo. Returns false if this runtime's result may differ from C's. */
static bool calculate_floats(const kin_dialect *dialect, kin_opcode opcode, double b, double c, double *result) {
    if (opcode == KIN_CODE_POWER) {
        const bool is_square = dialect->squares && c == 2;
        *result = is_square ? b * b : pow(b, c);
        return is_square || dialect->plain_pow;
    }
    if (opcode == KIN_CODE_FLOOR_DIVIDE) {
        *result = floor(b / c);
    } else if (KIN_LUAJIT) {
        *result = b - floor(b / c) * c;
        return dialect->plain_modulo;
    } else {
        const double rest = fmod(b, c);
        *result = (rest > 0 && c < 0) || (rest < 0 && c > 0) ? rest + c : rest;
    }
    return true;
}

bool kin_vm_calculate(const kin_vm *vm, kin_opcode opcode, const kin_vm_value *b, const kin_vm_value *c,
                      kin_vm_value *to) {
    const bool is_bitwise = opcode >= KIN_CODE_BIT_AND && opcode != KIN_CODE_NEGATE;
    int64_t x, y;
    double real;
    if (!kin_vm_is_number(b) || !kin_vm_is_number(c)) return false;
    if (opcode == KIN_CODE_NEGATE && kin_vm_is_real(b)) {
        kin_vm_set_real(to, -b->real);
        return true;
    }
    if (is_bitwise || (opcode != KIN_CODE_POWER && kin_vm_is_integer(b) && kin_vm_is_integer(c))) {
        if (KIN_LUAJIT || !kin_vm_to_integer(b, &x) || !kin_vm_to_integer(c, &y) ||
            !calculate_integers(opcode, x, y, &x))
            return false;
        kin_vm_set_integer(to, x);
        return true;
    }
    if (!calculate_floats(vm->cache->dialect, opcode, kin_vm_to_real(b), kin_vm_to_real(c), &real)) return false;
    kin_vm_set_real(to, real);
    return true;
}

static bool is_table_or_number(const kin_vm_value *value) {
    return kin_vm_is_table(value) || kin_vm_is_number(value);
}

kin_vm_op *kin_vm_arithmetic(kin_vm *vm, kin_vm_op *op) {
    kin_vm_value *b = kin_vm_operand(vm, op, op->b), *c = kin_vm_operand(vm, op, op->c);
    if (kin_vm_calculate(vm, (kin_opcode)op->count, b, c, kin_vm_register(vm, op->a))) return op + 1;
    kin_vm_begin_op(vm);
    b = kin_vm_operand(vm, op, op->source.b);
    c = kin_vm_operand(vm, op, op->source.c);
    const kin_vm_word event = (kin_vm_word)(KIN_VM_WORD_ADD + (op->source.opcode - KIN_CODE_ADD));
    kin_vm_value *handler = is_table_or_number(b) ? kin_vm_metafield(vm, b, event) : NULL;
    if (!handler && is_table_or_number(b) && kin_vm_is_table(c)) handler = kin_vm_metafield(vm, c, event);
    kin_vm_value *ref = is_table_or_number(b) ? c : b, method;
    if (!handler && kin_vm_tag_of(ref) == KIN_VM_REF && kin_code_is_arithmetic(op->source.opcode) &&
        kin_vm_ref_method(vm, ref, &vm->cache->words[event], &method))
        handler = &method;
    kin_vm_op *first = handler ? kin_vm_enter_metamethod(vm, op, handler, 1, (const kin_vm_value *[3]){b, c}) : NULL;
    if (first) return first;
    return kin_vm_run_binary_stub(vm, op, b, c);
}

/* ---- Comparisons ---- */

static bool are_same_tables(const kin_vm *vm, kin_vm_value *b, kin_vm_value *c) {
    const kin_vm_table *first = kin_vm_virtual(b), *second = kin_vm_virtual(c);
    return first || second ? first == second : kin_vm_address(vm, b) == kin_vm_address(vm, c);
}

/*
 * Returns the metamethod `event` if `b` and `c` have the same metatable, and otherwise NULL. The runtimes have
 * different rules for comparing operands whose metatables differ, so that case is left to Lua.
 */
static kin_vm_value *shared_metafield(kin_vm *vm, kin_vm_value *b, kin_vm_value *c, kin_vm_word event) {
    const kin_vm_value *found = kin_vm_metatable(vm, b);
    if (!found) return NULL;
    kin_vm_value first = *found, *second = kin_vm_metatable(vm, c);
    return second && are_same_tables(vm, &first, second) ? kin_vm_field_of_metatable(vm, second, event) : NULL;
}

static kin_vm_op *compare_by_metamethod(kin_vm *vm, kin_vm_op *op, kin_vm_word event) {
    kin_vm_value *b = kin_vm_operand(vm, op, op->source.b), *c = kin_vm_operand(vm, op, op->source.c);
    kin_vm_value *handler = kin_vm_is_table(b) && kin_vm_is_table(c) ? shared_metafield(vm, b, c, event) : NULL, result;
    kin_vm_op *first =
        handler ? kin_vm_enter_metamethod(vm, op, handler, KIN_VM_BRANCH, (const kin_vm_value *[3]){b, c}) : NULL;
    if (first) return first;
    kin_vm_run_stub(vm, op, (kin_vm_value *[]){b, c}, 2, &result, 1);
    return kin_vm_branch(op, kin_vm_is_true(&result));
}

kin_vm_op *kin_vm_order(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    return compare_by_metamethod(vm, op, op->source.opcode == KIN_CODE_LESS ? KIN_VM_WORD_LT : KIN_VM_WORD_LE);
}

static bool are_same_strings(kin_vm *vm, kin_vm_value *b, kin_vm_value *c) {
    if (kin_vm_is_interned(b) || kin_vm_is_interned(c)) return kin_vm_address(vm, b) == kin_vm_address(vm, c);
    const int first = kin_vm_stack_index(vm, b);
    return lua_rawequal(vm->L, first, kin_vm_stack_index(vm, c));
}

static bool is_userdata(const kin_vm_value *value) {
    return kin_vm_tag_of(value) == KIN_VM_USERDATA || kin_vm_tag_of(value) >= KIN_VM_REF;
}

kin_vm_op *kin_vm_equal(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    kin_vm_value *b = kin_vm_operand(vm, op, op->b), *c = kin_vm_operand(vm, op, op->c);
    const kin_vm_tag tag = kin_vm_tag_of(b), other = kin_vm_tag_of(c);
    if (kin_vm_is_table(b) && kin_vm_is_table(c)) {
        if (are_same_tables(vm, b, c)) return kin_vm_branch(op, true);
        if (!kin_vm_metafield(vm, b, KIN_VM_WORD_EQ) && !kin_vm_metafield(vm, c, KIN_VM_WORD_EQ))
            return kin_vm_branch(op, false);
    } else if (tag == KIN_VM_REF && other == KIN_VM_REF) {
        return kin_vm_branch(op, b->entity == c->entity && kin_vm_detail(b) == kin_vm_detail(c));
    } else if (is_userdata(b) && is_userdata(c)) {
        if (tag == KIN_VM_USERDATA && tag == other && kin_vm_address(vm, b) == kin_vm_address(vm, c))
            return kin_vm_branch(op, true);
    } else if (tag != KIN_VM_OTHER && other != KIN_VM_OTHER && !(kin_vm_is_number(b) && kin_vm_is_number(c))) {
        if (tag != other) return kin_vm_branch(op, false);
        if (tag == KIN_VM_STRING) return kin_vm_branch(op, are_same_strings(vm, b, c));
        return kin_vm_branch(op, tag != KIN_VM_FUNCTION || kin_vm_address(vm, b) == kin_vm_address(vm, c));
    }
    return compare_by_metamethod(vm, op, KIN_VM_WORD_EQ);
}

/* ---- Strings and loops ---- */

kin_vm_op *kin_vm_concatenate(kin_vm *vm, kin_vm_op *op) {
    kin_vm_begin_op(vm);
    kin_vm_value *parts = kin_vm_register(vm, op->b), *to = kin_vm_register(vm, op->a), *operands[UINT8_MAX + 1];
    bool is_plain = true;
    for (int32_t i = 0; i < op->count; i++) {
        operands[i] = &parts[i];
        is_plain &= kin_vm_tag_of(&parts[i]) == KIN_VM_STRING || kin_vm_is_number(&parts[i]);
    }
    if (!is_plain) {
        kin_vm_run_stub(vm, op, operands, op->count, to, 1);
        return op + 1;
    }
    kin_vm_reserve(vm, op->count);
    kin_vm_push_values(vm, parts, op->count);
    lua_concat(vm->L, op->count);
    kin_vm_take_new(vm, KIN_VM_STRING, to);
    return op + 1;
}

/* Lets Lua raise its error for an operand that is not a number, or a step of 0. Converts numeric strings to floats. */
static void check_loop(kin_vm *vm, kin_vm_op *op, kin_vm_value *loop) {
    kin_vm_begin_op(vm);
    kin_vm_run_stub(vm, op, (kin_vm_value *[]){&loop[0], &loop[1], &loop[2]}, 3, NULL, 0);
    for (int i = 0; i < 3; i++)
        if (!kin_vm_is_number(&loop[i]))
            kin_vm_set_real(&loop[i], lua_tonumber(vm->L, kin_vm_stack_index(vm, &loop[i])));
}

/*
 * Replaces the limit by the number of further iterations, so that the index cannot wrap. Returns false if the loop does
 * not run at all.
 */
static bool start_integer_loop(kin_vm_value *loop) {
    const int64_t first = loop[0].integer, step = loop[2].integer;
    int64_t limit = loop[1].integer;
    assert(step != 0);
    if (kin_vm_is_real(&loop[1])) {
        const double whole = step < 0 ? ceil(loop[1].real) : floor(loop[1].real);
        const bool fits = whole >= -0x1p63 && whole < 0x1p63;
        if (!fits && (whole > 0) != (step > 0)) return false;
        limit = fits ? (int64_t)whole : whole > 0 ? INT64_MAX : INT64_MIN;
    }
    if (step > 0 ? first > limit : first < limit) return false;
    const uint64_t distance = step > 0 ? (uint64_t)limit - (uint64_t)first : (uint64_t)first - (uint64_t)limit;
    const uint64_t stride = step > 0 ? (uint64_t)step : 0 - (uint64_t)step;
    kin_vm_set_integer(&loop[1], (int64_t)(stride == 1 ? distance : distance / stride));
    kin_vm_set_integer(&loop[3], first);
    return true;
}

static bool start_float_loop(kin_vm_value *loop) {
    for (int i = 0; i < 3; i++)
        kin_vm_set_real(&loop[i], kin_vm_to_real(&loop[i]));
    const double first = loop[0].real, limit = loop[1].real, step = loop[2].real;
    kin_vm_set_real(&loop[3], first);
    /* If the start or the limit is NaN, Lua 5.4 runs the loop's body once, and LuaJIT not at all. */
    if (KIN_LUAJIT) return signbit(step) ? limit <= first : first <= limit;
    return !(step > 0 ? limit < first : first < limit);
}

kin_vm_op *kin_vm_start_for(kin_vm *vm, kin_vm_op *op) {
    kin_vm_value *loop = kin_vm_register(vm, op->a);
    if (!kin_vm_is_number(&loop[0]) || !kin_vm_is_number(&loop[1]) || !kin_vm_is_number(&loop[2]) ||
        kin_vm_to_real(&loop[2]) == 0)
        check_loop(vm, op, loop);
    const bool counts_integers = kin_vm_is_integer(&loop[0]) && kin_vm_is_integer(&loop[2]);
    return (counts_integers ? start_integer_loop(loop) : start_float_loop(loop)) ? op + 1 : kin_vm_jump(op);
}
