/* Arithmetic and comparisons, as the runtime does them. */
#include "vector/translator.h"

kin_vt_number kin_vt_float(kin_node real) {
    return (kin_vt_number){.floats = KIN_NODE_TRUE, .real = real};
}

kin_vt_number kin_vt_from_integer(kin_vt_translator *t, kin_node integer) {
    kin_node real = kin_vt_apply(t, KIN_OP_TO_REAL, integer, 0);
    return KIN_LUAJIT ? kin_vt_float(real) : (kin_vt_number){KIN_NODE_FALSE, real, integer};
}

kin_vt_val kin_vt_number_value(kin_vt_translator *t, kin_vt_number number) {
    return kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_NUMBER, .number = number});
}

kin_vt_val kin_vt_integer_value(kin_vt_translator *t, int64_t value) {
    return kin_vt_number_value(t, kin_vt_from_integer(t, kin_vector_integer(t->builder, value)));
}

kin_vt_number kin_vt_select_number(kin_vt_translator *t, kin_node mask, kin_vt_number a, kin_vt_number b) {
    kin_vector_builder *builder = t->builder;
    bool has_both = a.floats != KIN_NODE_TRUE && b.floats != KIN_NODE_TRUE;
    kin_node either = a.floats != KIN_NODE_TRUE ? a.integer : b.integer;
    return (kin_vt_number){.floats = kin_vector_select(builder, mask, a.floats, b.floats),
                           .real = kin_vector_select(builder, mask, a.real, b.real),
                           .integer = has_both ? kin_vector_select(builder, mask, a.integer, b.integer) : either};
}

kin_vt_number kin_vt_to_number(kin_vt_translator *t, kin_vt_val value, const char *action) {
    kin_vt_number number = kin_vt_float(kin_vector_real(t->builder, 0));
    value = kin_vt_cases(t, value);
    for (const kin_vt_case *c = value->cases; c < value->cases + value->count; c++) {
        if (c->kind == KIN_VT_CASE_NUMBER)
            number = c->number;
        else
            kin_vt_reject(t, c, action);
    }
    number.floats = kin_vector_simplify(t->builder, number.floats, t->path);
    return number;
}

static kin_node integer(kin_vt_translator *t, int64_t value) {
    return kin_vector_integer(t->builder, value);
}

kin_node kin_vt_to_integer(kin_vt_translator *t, kin_vt_number number, int64_t min, int64_t max) {
    kin_node result = number.integer;
    if (number.floats) {
        kin_node truncated = kin_vt_apply(t, KIN_OP_TO_INTEGER, number.real, 0);
        kin_node is_whole = kin_vt_apply(t, KIN_OP_EQUAL, kin_vt_apply(t, KIN_OP_TO_REAL, truncated, 0), number.real);
        kin_vt_check(t, kin_vt_and(t, number.floats, kin_vt_not(t, is_whole)));
        result = number.floats == KIN_NODE_TRUE ? truncated
                                                : kin_vector_select(t->builder, number.floats, truncated, result);
    }
    if (min > INT64_MIN) kin_vt_check(t, kin_vt_apply(t, KIN_OP_INT_LESS, result, integer(t, min)));
    if (max < INT64_MAX) kin_vt_check(t, kin_vt_apply(t, KIN_OP_INT_LESS, integer(t, max), result));
    return result;
}

static kin_node power(kin_vt_translator *t, kin_node a, kin_node b) {
    kin_node is_square =
        t->dialect->squares ? kin_vt_apply(t, KIN_OP_EQUAL, b, kin_vector_real(t->builder, 2)) : KIN_NODE_FALSE;
    if (!t->dialect->plain_pow)
        kin_vt_exit_if(t, kin_vt_not(t, is_square), "raises to a power, which this runtime does in its own way");
    return kin_vector_select(t->builder, is_square, kin_vt_apply(t, KIN_OP_MULTIPLY, a, a),
                             kin_vt_apply(t, KIN_OP_POW, a, b));
}

static kin_node floor_divide(kin_vt_translator *t, kin_node a, kin_node b) {
    return kin_vt_apply(t, KIN_OP_FLOOR, kin_vt_apply(t, KIN_OP_DIVIDE, a, b), 0);
}

static kin_node is_small_whole(kin_vt_translator *t, kin_node a) {
    kin_node is_small =
        kin_vt_apply(t, KIN_OP_LESS, kin_vt_apply(t, KIN_OP_ABS, a, 0), kin_vector_real(t->builder, 0x1p52));
    return kin_vt_and(t, is_small, kin_vt_apply(t, KIN_OP_EQUAL, kin_vt_apply(t, KIN_OP_FLOOR, a, 0), a));
}

static kin_node modulo(kin_vt_translator *t, kin_node a, kin_node b) {
    if (KIN_LUAJIT && !t->dialect->plain_modulo) {
        kin_node multiple = floor_divide(t, a, b);
        kin_node is_exact = kin_vector_or(
            t->builder, kin_vt_apply(t, KIN_OP_EQUAL, multiple, kin_vector_real(t->builder, 0)),
            kin_vt_and(t, is_small_whole(t, kin_vt_apply(t, KIN_OP_MULTIPLY, multiple, b)), is_small_whole(t, b)));
        kin_vt_exit_if(t, kin_vt_not(t, is_exact),
                       "takes a remainder by a fraction, which this runtime does in its own way");
    }
    if (KIN_LUAJIT)
        return kin_vt_apply(t, KIN_OP_SUBTRACT, a, kin_vt_apply(t, KIN_OP_MULTIPLY, floor_divide(t, a, b), b));
    kin_node zero = kin_vector_real(t->builder, 0), rest = kin_vt_apply(t, KIN_OP_FMOD, a, b);
    kin_node above = kin_vt_and(t, kin_vt_apply(t, KIN_OP_LESS, b, zero), kin_vt_apply(t, KIN_OP_LESS, zero, rest));
    kin_node below = kin_vt_and(t, kin_vt_apply(t, KIN_OP_LESS, zero, b), kin_vt_apply(t, KIN_OP_LESS, rest, zero));
    return kin_vector_select(t->builder, kin_vector_or(t->builder, above, below), kin_vt_apply(t, KIN_OP_ADD, rest, b),
                             rest);
}

static kin_node calculate_floats(kin_vt_translator *t, kin_opcode opcode, kin_node a, kin_node b) {
    switch (opcode) {
    case KIN_CODE_ADD: return kin_vt_apply(t, KIN_OP_ADD, a, b);
    case KIN_CODE_SUBTRACT: return kin_vt_apply(t, KIN_OP_SUBTRACT, a, b);
    case KIN_CODE_MULTIPLY: return kin_vt_apply(t, KIN_OP_MULTIPLY, a, b);
    case KIN_CODE_MODULO: return modulo(t, a, b);
    case KIN_CODE_POWER: return power(t, a, b);
    case KIN_CODE_DIVIDE: return kin_vt_apply(t, KIN_OP_DIVIDE, a, b);
    case KIN_CODE_FLOOR_DIVIDE: return floor_divide(t, a, b);
    default: return kin_vt_apply(t, KIN_OP_NEGATE, a, 0);
    }
}

static kin_node calculate_integers(kin_vt_translator *t, kin_opcode opcode, kin_node a, kin_node b) {
    switch (opcode) {
    case KIN_CODE_ADD: return kin_vt_apply(t, KIN_OP_INT_ADD, a, b);
    case KIN_CODE_SUBTRACT: return kin_vt_apply(t, KIN_OP_INT_SUBTRACT, a, b);
    case KIN_CODE_MULTIPLY: return kin_vt_apply(t, KIN_OP_INT_MULTIPLY, a, b);
    case KIN_CODE_MODULO: return kin_vt_apply(t, KIN_OP_INT_MODULO, a, b);
    case KIN_CODE_FLOOR_DIVIDE: return kin_vt_apply(t, KIN_OP_INT_DIVIDE, a, b);
    case KIN_CODE_BIT_AND: return kin_vt_apply(t, KIN_OP_INT_AND, a, b);
    case KIN_CODE_BIT_OR: return kin_vt_apply(t, KIN_OP_INT_OR, a, b);
    case KIN_CODE_BIT_XOR: return kin_vt_apply(t, KIN_OP_INT_XOR, a, b);
    case KIN_CODE_SHIFT_LEFT: return kin_vt_apply(t, KIN_OP_INT_SHIFT, a, b);
    case KIN_CODE_SHIFT_RIGHT:
        return kin_vt_apply(t, KIN_OP_INT_SHIFT, a, kin_vt_apply(t, KIN_OP_INT_SUBTRACT, integer(t, 0), b));
    case KIN_CODE_SHIFT_SIGNED:
        return kin_vt_apply(t, KIN_OP_INT_DIVIDE, a, kin_vt_apply(t, KIN_OP_INT_SHIFT, integer(t, 1), b));
    case KIN_CODE_BIT_NOT: return kin_vt_apply(t, KIN_OP_INT_XOR, a, integer(t, -1));
    default: return kin_vt_apply(t, KIN_OP_INT_SUBTRACT, integer(t, 0), a);
    }
}

/* LuaJIT's bit operations use 32 bits. For a fraction or a huge number they depend on the platform, so those exit. */
static kin_vt_number calculate_bits(kin_vt_translator *t, kin_opcode opcode, kin_vt_number a, kin_vt_number b) {
    const int64_t max = KIN_LUAJIT ? (INT64_C(1) << 51) - 1 : INT64_MAX;
    kin_node x = kin_vt_to_integer(t, a, -max - 1, max), y = kin_vt_to_integer(t, b, -max - 1, max);
    if (!KIN_LUAJIT) return kin_vt_from_integer(t, calculate_integers(t, opcode, x, y));
    if (opcode >= KIN_CODE_SHIFT_LEFT && opcode <= KIN_CODE_SHIFT_SIGNED)
        y = kin_vt_apply(t, KIN_OP_INT_AND, y, integer(t, 31));
    if (opcode == KIN_CODE_SHIFT_RIGHT) x = kin_vt_apply(t, KIN_OP_INT_AND, x, integer(t, UINT32_MAX));
    if (opcode == KIN_CODE_SHIFT_SIGNED) x = kin_vt_apply(t, KIN_OP_INT_WRAP32, x, 0);
    return kin_vt_from_integer(t, kin_vt_apply(t, KIN_OP_INT_WRAP32, calculate_integers(t, opcode, x, y), 0));
}

kin_vt_number kin_vt_calculate(kin_vt_translator *t, kin_opcode opcode, kin_vt_number a, kin_vt_number b) {
    if (opcode >= KIN_CODE_BIT_AND && opcode != KIN_CODE_NEGATE) return calculate_bits(t, opcode, a, b);
    bool gives_float = opcode == KIN_CODE_POWER || opcode == KIN_CODE_DIVIDE;
    kin_node floats = gives_float ? KIN_NODE_TRUE : kin_vector_or(t->builder, a.floats, b.floats);
    if (floats == KIN_NODE_TRUE) return kin_vt_float(calculate_floats(t, opcode, a.real, b.real));

    if (opcode == KIN_CODE_MODULO || opcode == KIN_CODE_FLOOR_DIVIDE)
        kin_vt_check(t,
                     kin_vt_and(t, kin_vt_not(t, floats), kin_vt_apply(t, KIN_OP_INT_EQUAL, b.integer, integer(t, 0))));
    kin_vt_number whole = kin_vt_from_integer(t, calculate_integers(t, opcode, a.integer, b.integer));
    return floats ? kin_vt_select_number(t, floats, kin_vt_float(calculate_floats(t, opcode, a.real, b.real)), whole)
                  : whole;
}

/* Returns the lanes in which the number may be an integer that no float holds exactly. */
static kin_node inexact_lanes(kin_vt_translator *t, kin_vt_number number) {
    bool is_exact = number.floats == KIN_NODE_TRUE || kin_vector_describe(t->builder, number.integer).exact;
    return is_exact ? KIN_NODE_FALSE : kin_vt_not(t, number.floats);
}

kin_node kin_vt_compare(kin_vt_translator *t, kin_opcode opcode, kin_vt_number a, kin_vt_number b) {
    if (!a.floats && !b.floats) {
        if (opcode == KIN_CODE_LESS_EQUAL) return kin_vt_not(t, kin_vt_apply(t, KIN_OP_INT_LESS, b.integer, a.integer));
        return kin_vt_apply(t, opcode == KIN_CODE_LESS ? KIN_OP_INT_LESS : KIN_OP_INT_EQUAL, a.integer, b.integer);
    }
    /*
     * The numbers are compared as floats. Converting an integer to a float keeps the order, so the answer can be wrong
     * only where the two floats are equal and at least 2^53 in magnitude. Those lanes exit.
     */
    kin_node inexact = kin_vector_or(t->builder, inexact_lanes(t, a), inexact_lanes(t, b));
    if (inexact) {
        kin_node huge = kin_vt_apply(t, KIN_OP_LESS_EQUAL, kin_vector_real(t->builder, 0x1p53),
                                     kin_vt_apply(t, KIN_OP_ABS, a.real, 0));
        kin_vt_check(t, kin_vt_and(t, inexact, kin_vt_and(t, huge, kin_vt_apply(t, KIN_OP_EQUAL, a.real, b.real))));
    }
    kin_vector_op op = opcode == KIN_CODE_LESS    ? KIN_OP_LESS
                       : opcode == KIN_CODE_EQUAL ? KIN_OP_EQUAL
                                                  : KIN_OP_LESS_EQUAL;
    return kin_vt_apply(t, op, a.real, b.real);
}
