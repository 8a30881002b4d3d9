/* Translates calls to the standard library, matching the behaviour of each runtime. */
#include "vector/translator.h"

#include <math.h>
#include <string.h>

#define PI 3.141592653589793238462643383279502884

typedef struct arguments {
    kin_vt_translator *t;
    const kin_vt_val *values;
    int32_t count;
} arguments;

static kin_vt_val value_at(const arguments *given, int32_t index) {
    return index < given->count ? given->values[index] : given->t->nil;
}

static kin_vt_number number_at(const arguments *given, int32_t index) {
    return kin_vt_to_number(given->t, value_at(given, index), "does arithmetic on");
}

static kin_node real_at(const arguments *given, int32_t index) {
    return number_at(given, index).real;
}

static kin_node real(kin_vt_translator *t, double value) {
    return kin_vector_real(t->builder, value);
}

/* Lua 5.4 takes an optional argument that is nil as absent. LuaJIT does not. */
static bool has_second(const arguments *given) {
    if (given->count < 2 || KIN_LUAJIT) return given->count >= 2;
    kin_vt_val second = kin_vt_cases(given->t, given->values[1]);
    return second->count != 1 || second->cases->kind != KIN_VT_CASE_NIL;
}

static kin_node logarithm(const arguments *given) {
    kin_vt_translator *t = given->t;
    kin_node x = real_at(given, 0);
    if (!has_second(given)) return kin_vt_apply(t, KIN_OP_LOG, x, 0);
    kin_node base = real_at(given, 1), binary = kin_vt_apply(t, KIN_OP_LOG2, x, 0);
    if (!t->dialect->plain_log)
        kin_vt_exit_if(t, KIN_NODE_TRUE, "takes a logarithm to a base, which this runtime does in its own way");
    if (KIN_LUAJIT)
        return kin_vt_apply(t, KIN_OP_MULTIPLY, binary,
                            kin_vt_apply(t, KIN_OP_DIVIDE, real(t, 1), kin_vt_apply(t, KIN_OP_LOG2, base, 0)));
    kin_node result =
        kin_vt_apply(t, KIN_OP_DIVIDE, kin_vt_apply(t, KIN_OP_LOG, x, 0), kin_vt_apply(t, KIN_OP_LOG, base, 0));
    result = kin_vector_select(t->builder, kin_vt_apply(t, KIN_OP_EQUAL, base, real(t, 10)),
                               kin_vt_apply(t, KIN_OP_LOG10, x, 0), result);
    return kin_vector_select(t->builder, kin_vt_apply(t, KIN_OP_EQUAL, base, real(t, 2)), binary, result);
}

static kin_node float_function(const arguments *given, kin_builtin builtin) {
    static const kin_vector_op plain[] = {
        [KIN_BUILTIN_SQRT] = KIN_OP_SQRT, [KIN_BUILTIN_SIN] = KIN_OP_SIN,    [KIN_BUILTIN_COS] = KIN_OP_COS,
        [KIN_BUILTIN_TAN] = KIN_OP_TAN,   [KIN_BUILTIN_ASIN] = KIN_OP_ASIN,  [KIN_BUILTIN_ACOS] = KIN_OP_ACOS,
        [KIN_BUILTIN_SINH] = KIN_OP_SINH, [KIN_BUILTIN_COSH] = KIN_OP_COSH,  [KIN_BUILTIN_TANH] = KIN_OP_TANH,
        [KIN_BUILTIN_EXP] = KIN_OP_EXP,   [KIN_BUILTIN_LOG10] = KIN_OP_LOG10};
    kin_vt_translator *t = given->t;
    kin_node x = real_at(given, 0);
    switch (builtin) {
    case KIN_BUILTIN_ATAN:
        if (KIN_LUAJIT) return kin_vt_apply(t, KIN_OP_ATAN, x, 0);
        return kin_vt_apply(t, KIN_OP_ATAN2, x, has_second(given) ? real_at(given, 1) : real(t, 1));
    case KIN_BUILTIN_ATAN2: return kin_vt_apply(t, KIN_OP_ATAN2, x, real_at(given, 1));
    case KIN_BUILTIN_LOG: return logarithm(given);
    case KIN_BUILTIN_POW: return kin_vt_apply(t, KIN_OP_POW, x, real_at(given, 1));
    case KIN_BUILTIN_DEG: return kin_vt_apply(t, KIN_OP_MULTIPLY, x, real(t, 180 / PI));
    case KIN_BUILTIN_RAD: return kin_vt_apply(t, KIN_OP_MULTIPLY, x, real(t, PI / 180));
    default: return kin_vt_apply(t, plain[builtin], x, 0);
    }
}

static kin_vt_number absolute(kin_vt_translator *t, kin_vt_number x) {
    kin_vt_number of_float = kin_vt_float(kin_vt_apply(t, KIN_OP_ABS, x.real, 0));
    if (x.floats == KIN_NODE_TRUE) return of_float;
    kin_node zero = kin_vector_integer(t->builder, 0), is_negative = kin_vt_apply(t, KIN_OP_INT_LESS, x.integer, zero);
    kin_node size =
        kin_vector_select(t->builder, is_negative, kin_vt_apply(t, KIN_OP_INT_SUBTRACT, zero, x.integer), x.integer);
    return kin_vt_select_number(t, x.floats, of_float, kin_vt_from_integer(t, size));
}

/*
 * Returns `result`, which is `x` rounded to a whole float, as the Lua number that math.floor or math.ceil would return.
 * On Lua 5.4 that is an integer, and lanes in which it does not fit in one exit.
 */
static kin_vt_number rounded(kin_vt_translator *t, kin_vt_number x, kin_node result) {
    if (KIN_LUAJIT) return kin_vt_float(result);
    return x.floats ? kin_vt_from_integer(
                          t, kin_vt_to_integer(t, (kin_vt_number){x.floats, result, x.integer}, INT64_MIN, INT64_MAX))
                    : x;
}

/* Older LuaJIT releases round to the nearest and add 1 if that was too low, so they give +0 for -0.75. */
static kin_node ceiling(kin_vt_translator *t, kin_node x) {
    kin_node result = kin_vt_apply(t, KIN_OP_CEIL, x, 0);
    if (!KIN_LUAJIT || t->dialect->plain_ceil) return result;
    return kin_vector_select(t->builder, kin_vt_apply(t, KIN_OP_LESS, x, real(t, -0.5)),
                             kin_vt_apply(t, KIN_OP_ADD, result, real(t, 0)), result);
}

static kin_vt_number truncated_remainder(kin_vt_translator *t, kin_vt_number a, kin_vt_number b) {
    kin_vt_number of_floats = kin_vt_float(kin_vt_apply(t, KIN_OP_FMOD, a.real, b.real));
    kin_node floats = kin_vector_or(t->builder, a.floats, b.floats);
    if (floats == KIN_NODE_TRUE) return of_floats;
    kin_node by_zero = kin_vt_apply(t, KIN_OP_INT_EQUAL, b.integer, kin_vector_integer(t->builder, 0));
    kin_vt_check(t, kin_vt_and(t, kin_vt_not(t, floats), by_zero));
    return kin_vt_select_number(t, floats, of_floats,
                                kin_vt_from_integer(t, kin_vt_apply(t, KIN_OP_INT_REMAINDER, a.integer, b.integer)));
}

static void split_fraction(kin_vt_translator *t, kin_vt_number x, kin_vt_val *parts) {
    kin_node zero = real(t, 0), is_negative = kin_vt_apply(t, KIN_OP_LESS, x.real, zero);
    kin_node whole = kin_vector_select(t->builder, is_negative, kin_vt_apply(t, KIN_OP_CEIL, x.real, 0),
                                       kin_vt_apply(t, KIN_OP_FLOOR, x.real, 0));
    /*
     * The fractional part of a whole number. C's modf, which LuaJIT uses, gives a zero with the sign of x, which is
     * computed here as 0 / (1 / x).
     */
    kin_node none =
        KIN_LUAJIT ? kin_vt_apply(t, KIN_OP_DIVIDE, zero, kin_vt_apply(t, KIN_OP_DIVIDE, real(t, 1), x.real)) : zero;
    if (KIN_LUAJIT)
        kin_vt_check(t,
                     kin_vt_apply(t, KIN_OP_EQUAL, kin_vt_apply(t, KIN_OP_ABS, x.real, 0), real(t, (double)INFINITY)));
    kin_node rest = kin_vector_select(t->builder, kin_vt_apply(t, KIN_OP_EQUAL, x.real, whole), none,
                                      kin_vt_apply(t, KIN_OP_SUBTRACT, x.real, whole));
    parts[0] = kin_vt_number_value(t, rounded(t, x, whole));
    parts[1] = kin_vt_number_value(t, kin_vt_float(rest));
}

/* In a tie, or with a NaN, Lua 5.4 keeps the earlier argument and LuaJIT takes the later. */
static kin_vt_val min_or_max(const arguments *given, bool is_min) {
    kin_vt_translator *t = given->t;
    for (int side = 0; side < 2 && given->count == 2; side++) {
        bool keeps_total = (side == 0) != KIN_LUAJIT;
        kin_fold fold = keeps_total ? (is_min ? KIN_FOLD_TAKE_LESS : KIN_FOLD_TAKE_GREATER)
                                    : (is_min ? KIN_FOLD_KEEP_LESS : KIN_FOLD_KEEP_GREATER);
        kin_vt_val total = kin_vt_step_total(t, given->values[side], fold, given->values[1 - side]);
        if (total) return total;
    }
    kin_vt_number result = number_at(given, 0);
    for (int32_t i = 1; i < given->count; i++) {
        kin_vt_number next = number_at(given, i);
        kin_vt_number candidate = KIN_LUAJIT ? result : next, fallback = KIN_LUAJIT ? next : result;
        kin_node takes_candidate =
            kin_vt_compare(t, KIN_CODE_LESS, is_min ? candidate : fallback, is_min ? fallback : candidate);
        result = kin_vt_select_number(t, takes_candidate, candidate, fallback);
    }
    return kin_vt_number_value(t, result);
}

static kin_vt_val to_integer(kin_vt_translator *t, kin_vt_number x) {
    kin_node integer = kin_vt_apply(t, KIN_OP_TO_INTEGER, x.real, 0);
    kin_node is_whole = kin_vt_apply(t, KIN_OP_EQUAL, kin_vt_apply(t, KIN_OP_TO_REAL, integer, 0), x.real);
    kin_vt_val converted = kin_vt_number_value(
        t, kin_vt_select_number(t, x.floats, kin_vt_from_integer(t, integer),
                                (kin_vt_number){0, x.real, x.floats == KIN_NODE_TRUE ? integer : x.integer}));
    return kin_vt_either(t, kin_vt_and(t, x.floats, kin_vt_not(t, is_whole)), t->nil, converted);
}

static kin_vt_val string(kin_vt_translator *t, const char *text) {
    return kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_STRING, .text = {text, strlen(text)}});
}

/* Returns the name of the case's Lua type, or NULL if it is not known. */
static const char *type_name(const kin_vt_translator *t, const kin_vt_case *c) {
    static const char *const by_kind[] = {
        [KIN_VT_CASE_NIL] = "nil",       [KIN_VT_CASE_FALSE] = "boolean",    [KIN_VT_CASE_TRUE] = "boolean",
        [KIN_VT_CASE_NUMBER] = "number", [KIN_VT_CASE_STRING] = "string",    [KIN_VT_CASE_TEXT] = "string",
        [KIN_VT_CASE_REF] = "userdata",  [KIN_VT_CASE_ARRAY] = "userdata",   [KIN_VT_CASE_HANDLE] = "userdata",
        [KIN_VT_CASE_TOTAL] = "number",  [KIN_VT_CASE_BUILTIN] = "function", [KIN_VT_CASE_TEMPORARY] = "table",
        [KIN_VT_CASE_UNKNOWN] = NULL};
    if (c->kind != KIN_VT_CASE_INPUT) return by_kind[c->kind];
    if (t->inputs[c->input].class >= KIN_VT_CLASS_OTHER) return NULL;
    return lua_typename(t->L, lua_type(t->L, kin_vt_input_slot(t, c->input)));
}

static void type_of(const arguments *given, kin_vt_results *results) {
    kin_vt_translator *t = given->t;
    const kin_vt_case *c;
    kin_vt_check(t, given->count == 0);
    KIN_VT_FOR_CASES(t, c, value_at(given, 0)) {
        const char *name = type_name(t, c);
        kin_vt_val result = name ? string(t, name) : t->nil;
        if (!name) kin_vt_reject(t, c, "asks for the type of");
        kin_vt_deliver(t, results, &result, 1);
    }
}

static kin_node unsigned_less(const arguments *given) {
    kin_vt_translator *t = given->t;
    kin_node flipped[2];
    for (int i = 0; i < 2; i++) {
        kin_node integer = kin_vt_to_integer(t, number_at(given, i), INT64_MIN, INT64_MAX);
        flipped[i] = kin_vt_apply(t, KIN_OP_INT_XOR, integer, kin_vector_integer(t->builder, INT64_MIN));
    }
    return kin_vt_apply(t, KIN_OP_INT_LESS, flipped[0], flipped[1]);
}

static kin_vt_number bit_function(const arguments *given, kin_builtin builtin) {
    kin_vt_translator *t = given->t;
    kin_vt_number x = number_at(given, 0);
    if (builtin == KIN_BUILTIN_BNOT) return kin_vt_calculate(t, KIN_CODE_BIT_NOT, x, x);
    if (builtin == KIN_BUILTIN_ROL || builtin == KIN_BUILTIN_ROR) {
        kin_vt_number count = number_at(given, 1), back = kin_vt_calculate(t, KIN_CODE_NEGATE, count, count);
        kin_vt_number left = kin_vt_calculate(t, KIN_CODE_SHIFT_LEFT, x, builtin == KIN_BUILTIN_ROL ? count : back);
        kin_vt_number right = kin_vt_calculate(t, KIN_CODE_SHIFT_RIGHT, x, builtin == KIN_BUILTIN_ROL ? back : count);
        return kin_vt_calculate(t, KIN_CODE_BIT_OR, left, right);
    }
    if (builtin == KIN_BUILTIN_TOBIT || (builtin <= KIN_BUILTIN_BXOR && given->count == 1))
        return kin_vt_calculate(t, KIN_CODE_BIT_OR, x, x);
    /* The KIN_BUILTIN_ values of the `bit` functions are in the same order as the opcodes of the bit operators. */
    kin_opcode opcode = (kin_opcode)(KIN_CODE_BIT_AND + (builtin - KIN_BUILTIN_BAND));
    for (int32_t i = 1; i < (builtin <= KIN_BUILTIN_BXOR ? given->count : 2); i++)
        x = kin_vt_calculate(t, opcode, x, number_at(given, i));
    return x;
}

static kin_vt_number number_function(const arguments *given, kin_builtin builtin) {
    kin_vt_translator *t = given->t;
    if (builtin <= KIN_BUILTIN_RAD) return kin_vt_float(float_function(given, builtin));
    if (builtin >= KIN_BUILTIN_BAND) return bit_function(given, builtin);
    kin_vt_number x = number_at(given, 0);
    switch (builtin) {
    case KIN_BUILTIN_ABS: return absolute(t, x);
    case KIN_BUILTIN_FLOOR: return rounded(t, x, kin_vt_apply(t, KIN_OP_FLOOR, x.real, 0));
    case KIN_BUILTIN_CEIL: return rounded(t, x, ceiling(t, x.real));
    case KIN_BUILTIN_FMOD: return truncated_remainder(t, x, number_at(given, 1));
    default: {
        kin_node exponent = kin_vt_to_integer(t, number_at(given, 1), INT32_MIN, INT32_MAX);
        return kin_vt_float(kin_vt_apply(t, KIN_OP_LDEXP, x.real, kin_vt_apply(t, KIN_OP_TO_REAL, exponent, 0)));
    }
    }
}

static void check_table(kin_vt_translator *t, kin_vt_val value, const char *action) {
    value = kin_vt_cases(t, value);
    for (const kin_vt_case *c = value->cases; c < value->cases + value->count; c++)
        if (!kin_vt_is_table(t, c)) kin_vt_reject(t, c, action);
}

/* Reads a table's item as the standard library does: LuaJIT's ignores __index, and Lua 5.4's does not. */
static kin_vt_val get_item(kin_vt_translator *t, kin_vt_val table, kin_vt_val index) {
    return KIN_LUAJIT ? kin_vt_raw_get(t, table, index) : kin_vt_get_index(t, table, index);
}

/* Reads an integer that is the same in all lanes. If it is not, all lanes exit and the result is false. */
static bool to_constant(kin_vt_translator *t, kin_vt_val value, int64_t *integer) {
    const kin_vt_number number = kin_vt_pin_number(t, kin_vt_to_number(t, value, "counts with"));
    const kin_node_info info = kin_vector_describe(t->builder, kin_vt_to_integer(t, number, INT32_MIN, INT32_MAX));
    if (!info.constant) kin_vt_exit_if(t, KIN_NODE_TRUE, "takes a varying number of values");
    *integer = info.sample.integer;
    return t->path;
}

static void select_values(const arguments *given, kin_vt_results *results) {
    kin_vt_translator *t = given->t;
    kin_vt_val first = kin_vt_cases(t, value_at(given, 0));
    int64_t index;
    if (first->count == 1 && first->cases->kind == KIN_VT_CASE_STRING &&
        kin_vt_is_named(kin_vt_pin_string(t, first->cases), "#")) {
        kin_vt_deliver_one(t, results, kin_vt_integer_value(t, given->count - 1));
    } else if (to_constant(t, first, &index)) {
        index = index < 0 ? given->count + index : index < given->count ? index : given->count;
        kin_vt_check(t, index < 1);
        if (t->path) kin_vt_deliver(t, results, given->values + index, given->count - (int32_t)index);
    }
}

static void unpack_table(const arguments *given, kin_vt_results *results) {
    kin_vt_translator *t = given->t;
    kin_vt_val table = value_at(given, 0), items[KIN_VT_MAX_RESULTS];
    int64_t first = 1, last;
    check_table(t, table, "unpacks");
    if (KIN_LUAJIT && given->count < 3)
        kin_vt_exit_if(t, kin_vt_has_metamethod(t, table, "__len"), "unpacks a table with __len");
    if (given->count > 1 && !to_constant(t, given->values[1], &first)) return;
    if (!to_constant(t, given->count > 2 ? given->values[2] : kin_vt_length(t, table), &last)) return;
    if (last - first >= KIN_VT_MAX_RESULTS) {
        kin_vt_exit_if(t, KIN_NODE_TRUE, "takes more than %d results from a call", KIN_VT_MAX_RESULTS);
        return;
    }
    int32_t count = 0;
    for (int64_t index = first; index <= last; index++)
        items[count++] = get_item(t, table, kin_vt_integer_value(t, index));
    kin_vt_deliver(t, results, items, count);
}

static void step_ipairs(const arguments *given, kin_vt_results *results) {
    kin_vt_translator *t = given->t;
    check_table(t, value_at(given, 0), "calls ipairs on");
    kin_vt_number last = kin_vt_from_integer(t, kin_vt_to_integer(t, number_at(given, 1), 0, INT32_MAX));
    kin_vt_val pair[2] = {kin_vt_number_value(
        t, kin_vt_calculate(t, KIN_CODE_ADD, last, kin_vt_from_integer(t, kin_vector_integer(t->builder, 1))))};
    pair[1] = get_item(t, value_at(given, 0), pair[0]);
    const kin_node is_end = kin_vt_equal(t, pair[1], t->nil), path = t->path;
    kin_vt_set_path(t, kin_vt_and(t, path, is_end));
    kin_vt_deliver(t, results, &t->nil, !KIN_LUAJIT);
    kin_vt_set_path(t, kin_vt_and(t, path, kin_vt_not(t, is_end)));
    kin_vt_deliver(t, results, pair, 2);
}

/* Translates setmetatable, getmetatable, rawget and rawset. */
static kin_vt_val table_function(const arguments *given, kin_builtin builtin) {
    static const int32_t counts[] = {2, 1, 2, 3};
    kin_vt_translator *t = given->t;
    kin_vt_check(t, given->count < counts[builtin - KIN_BUILTIN_SETMETATABLE]);
    if (!t->path) return t->nil;
    const kin_vt_val *values = given->values;
    switch (builtin) {
    case KIN_BUILTIN_GETMETATABLE: return kin_vt_get_metatable(t, values[0]);
    case KIN_BUILTIN_RAWGET: return kin_vt_raw_get(t, values[0], values[1]);
    case KIN_BUILTIN_RAWSET: kin_vt_raw_set(t, values[0], values[1], values[2]); return values[0];
    default: kin_vt_set_metatable(t, values[0], values[1]); return values[0];
    }
}

void kin_vt_call_builtin(kin_vt_translator *t, kin_builtin builtin, const kin_vt_val *values, int32_t count,
                         kin_vt_results *results) {
    const arguments given = {t, values, count};
    kin_vt_val out[3];
    int32_t out_count = 1;
    switch (builtin) {
    case KIN_BUILTIN_MODF:
        split_fraction(t, number_at(&given, 0), out);
        out_count = 2;
        break;
    case KIN_BUILTIN_FREXP: {
        kin_node x = real_at(&given, 0), exponent = kin_vt_apply(t, KIN_OP_EXPONENT, x, 0);
        out[0] = kin_vt_number_value(t, kin_vt_float(kin_vt_apply(t, KIN_OP_MANTISSA, x, 0)));
        out[1] = kin_vt_number_value(t, kin_vt_from_integer(t, kin_vt_apply(t, KIN_OP_TO_INTEGER, exponent, 0)));
        out_count = 2;
        break;
    }
    case KIN_BUILTIN_MIN:
    case KIN_BUILTIN_MAX: out[0] = min_or_max(&given, builtin == KIN_BUILTIN_MIN); break;
    case KIN_BUILTIN_TOINTEGER: out[0] = to_integer(t, number_at(&given, 0)); break;
    case KIN_BUILTIN_NUMBER_TYPE:
        out[0] = kin_vt_either(t, number_at(&given, 0).floats, string(t, "float"), string(t, "integer"));
        break;
    case KIN_BUILTIN_ULT: out[0] = kin_vt_either(t, unsigned_less(&given), t->yes, t->no); break;
    case KIN_BUILTIN_TYPE: type_of(&given, results); return;
    case KIN_BUILTIN_ASSERT:
        kin_vt_check(t, kin_vt_not(t, kin_vt_truth(t, value_at(&given, 0))));
        kin_vt_deliver(t, results, values, count);
        return;
    case KIN_BUILTIN_IPAIRS:
        check_table(t, value_at(&given, 0), "calls ipairs on");
        if (KIN_LUAJIT)
            kin_vt_exit_if(t, kin_vt_has_metamethod(t, value_at(&given, 0), "__ipairs"),
                           "calls ipairs on a table with __ipairs");
        out[0] = kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_BUILTIN, .builtin = KIN_BUILTIN_IPAIRS_STEP});
        out[1] = value_at(&given, 0);
        out[2] = kin_vt_integer_value(t, 0);
        out_count = 3;
        break;
    case KIN_BUILTIN_IPAIRS_STEP: step_ipairs(&given, results); return;
    case KIN_BUILTIN_SETMETATABLE:
    case KIN_BUILTIN_GETMETATABLE:
    case KIN_BUILTIN_RAWGET:
    case KIN_BUILTIN_RAWSET: out[0] = table_function(&given, builtin); break;
    case KIN_BUILTIN_SELECT: select_values(&given, results); return;
    case KIN_BUILTIN_UNPACK: unpack_table(&given, results); return;
    case KIN_BUILTIN_WORLD_GET:
    case KIN_BUILTIN_WORLD_SET:
    case KIN_BUILTIN_WORLD_HAS:
    case KIN_BUILTIN_WORLD_TIME:
    case KIN_BUILTIN_WORLD_RANDOM:
    case KIN_BUILTIN_WORLD_ALIVE:
    case KIN_BUILTIN_WORLD_EDGE:
        out[0] = kin_vt_call_world(t, builtin, values, count);
        out_count = builtin != KIN_BUILTIN_WORLD_SET;
        break;
    default: out[0] = kin_vt_number_value(t, number_function(&given, builtin)); break;
    }
    kin_vt_deliver(t, results, out, out_count);
}
