/*
 * The kernels for all instruction sets. Each kernels_*.c includes this file after defining `reals`, a group of doubles,
 * and the functions on groups that kernels_portable.c describes.
 */
#ifndef KIN_VECTOR_KERNELS_H
#define KIN_VECTOR_KERNELS_H

#include <math.h>
#include <string.h>

#include "base/philox.h"
#include "vector/program.h"

/* Unrolling a kernel's loop is faster only with SIMD, where a group of 8 lanes takes an instruction or two. */
#if defined(__AVX2__) && defined(__GNUC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define UNROLLED _Pragma("GCC unroll 4")
#else
#define UNROLLED
#endif

/*
 * Defines a kernel that runs `body` for each needed group of lanes. The fields of `call` are copied to locals, since
 * the compiler would otherwise have to reload them after every store.
 */
#define KERNEL(name, body)                                                                                             \
    static void name(const kin_kernel_call *call) {                                                                    \
        void *out = call->out;                                                                                         \
        const void *const in[3] = {call->operands[0], call->operands[1], call->operands[2]};                           \
        const size_t stride[3] = {call->wrap[0] & KIN_GROUP_LANES, call->wrap[1] & KIN_GROUP_LANES,                    \
                                  call->wrap[2] & KIN_GROUP_LANES};                                                    \
        (void)stride;                                                                                                  \
        if (call->groups == KIN_ALL_GROUPS) {                                                                          \
            UNROLLED for (size_t group = 0; group < KIN_VECTOR_LANES / KIN_GROUP_LANES; group++) body;                 \
            return;                                                                                                    \
        }                                                                                                              \
        for (uint32_t groups = call->groups; groups; groups &= groups - 1) {                                           \
            const size_t group = kin_lowest_bit(groups);                                                               \
            body;                                                                                                      \
        }                                                                                                              \
    }

#define AT(type, n) ((const type *)in[n] + group * stride[n])
#define CELLS(type) ((const type *)in[0] + group * KIN_GROUP_LANES)
#define OUT(type) ((type *)out + group * KIN_GROUP_LANES)
#define OUT_BITS ((kin_mask *)out)->groups[KIN_GROUP(group)]
#define CHOSEN ((const kin_mask *)in[2])->groups[KIN_GROUP(group)]
#define NEEDED call->needed.groups[KIN_GROUP(group)]

/* `form` is a constant, so the compiler keeps only one branch of each of these conditions. */
#define REALS(form, n) ((form) / (KIN_FORM_A << (n)) % 2 ? load_f32(AT(float, n)) : load_f64(AT(double, n)))
#define RESULT(form, value) ((form) >= KIN_FORM_OUT ? store_f32(OUT(float), value) : store_f64(OUT(double), value))

/*
 * These list the forms for which kernels are generated. A form is a sum of KIN_FORM_ bits, which say which operands and
 * results are F32. The forms that are omitted use only F32, and have their own kernels below.
 */
#define FORMS_SIGN(X, op, f) X(op, f, 0) X(op, f, 8)
#define FORMS_UNARY(X, op, f) FORMS_SIGN(X, op, f) X(op, f, 1) X(op, f, 9)
#define FORMS_COMPARE(X, op, f) X(op, f, 0) X(op, f, 1) X(op, f, 2)
#define FORMS_BINARY(X, op, f) FORMS_COMPARE(X, op, f) X(op, f, 3) X(op, f, 8) X(op, f, 9) X(op, f, 10)
#define FORMS_MIXED FORMS_BINARY
#define FORMS_WITH_F32_C(X, op, f)                                                                                     \
    X(op, f, 4) X(op, f, 5) X(op, f, 6) X(op, f, 7) X(op, f, 12) X(op, f, 13) X(op, f, 14) X(op, f, 15)
#define FORMS_TERNARY(X, op, f) FORMS_BINARY(X, op, f) X(op, f, 11) FORMS_WITH_F32_C(X, op, f)

#define SIGN UNARY
#define UNARY(op, f, form) KERNEL(op##_##form, RESULT(form, f(REALS(form, 0))))
#define BINARY(op, f, form) KERNEL(op##_##form, RESULT(form, f(REALS(form, 0), REALS(form, 1))))
#define TERNARY(op, f, form)                                                                                           \
    KERNEL(op##_##form, RESULT(form, f(REALS(form, 0), multiply(REALS(form, 1), REALS(form, 2)))))
#define COMPARE(op, f, form) KERNEL(op##_##form, OUT_BITS = f(REALS(form, 0), REALS(form, 1)))
#define MIXED(op, f, form) KERNEL(op##_##form, RESULT(form, f(CHOSEN, REALS(form, 0), REALS(form, 1))))

static inline reals same(reals a) {
    return a;
}

#define EACH_BYTE UINT64_C(0x0101010101010101)

/*
 * Returns a word in which byte i has only bit i set, whatever the byte order. It serves to convert between 8 bool
 * cells, read as one word, and 8 bits of a mask.
 */
static inline uint64_t lane_bits(void) {
    uint64_t word;
    memcpy(&word, (const uint8_t[]){1, 2, 4, 8, 16, 32, 64, 128}, sizeof word);
    return word;
}

static inline uint8_t read_bools(const uint8_t *in) {
    uint64_t word;
    memcpy(&word, in, sizeof word);
    return (uint8_t)((((word & EACH_BYTE) * UINT8_MAX & lane_bits()) * EACH_BYTE) >> 56);
}

static inline void write_bools(uint8_t *out, uint8_t bits, uint8_t values) {
    uint64_t chosen = (uint8_t)((values & bits) | (read_bools(out) & ~bits)) * EACH_BYTE & lane_bits();
    uint64_t word = (chosen + 0x7f * EACH_BYTE) >> 7 & EACH_BYTE;
    memcpy(out, &word, sizeof word);
}

#define FLOAT_KERNELS(X)                                                                                               \
    X(BINARY, ADD, add)                                                                                                \
    X(BINARY, SUBTRACT, subtract)                                                                                      \
    X(BINARY, MULTIPLY, multiply)                                                                                      \
    X(BINARY, DIVIDE, divide)                                                                                          \
    X(BINARY, MIN, smaller)                                                                                            \
    X(BINARY, MAX, larger)                                                                                             \
    X(SIGN, NEGATE, negate)                                                                                            \
    X(SIGN, ABS, magnitude)                                                                                            \
    X(UNARY, SQRT, square_root)                                                                                        \
    X(UNARY, FLOOR, round_down)                                                                                        \
    X(UNARY, CEIL, round_up)                                                                                           \
    X(UNARY, WIDEN, same)                                                                                              \
    X(TERNARY, MULTIPLY_ADD, add)                                                                                      \
    X(TERNARY, MULTIPLY_SUBTRACT, subtract)                                                                            \
    X(COMPARE, LESS, less)                                                                                             \
    X(COMPARE, LESS_EQUAL, less_equal)                                                                                 \
    X(COMPARE, EQUAL, equal)                                                                                           \
    X(MIXED, SELECT, blend)

#define DEFINE(shape, op, f) FORMS_##shape(shape, op, f)
FLOAT_KERNELS(DEFINE)

KERNEL(select_f32, blend_f32(OUT(float), CHOSEN, AT(float, 0), AT(float, 1)))
KERNEL(select_i64, blend_i64(OUT(int64_t), CHOSEN, AT(int64_t, 0), AT(int64_t, 1)))
KERNEL(put_some_f32, write_f32(OUT(float), NEEDED, AT(float, 0)))
KERNEL(put_f64, write_f64(OUT(double), NEEDED, load_f64(AT(double, 0))))
KERNEL(put_i64, blend_i64(OUT(int64_t), NEEDED, AT(int64_t, 0), OUT(int64_t)))
KERNEL(put_32, write_32(OUT(uint32_t), NEEDED, AT(int64_t, 0)))
KERNEL(put_16, write_16(OUT(uint16_t), NEEDED, AT(int64_t, 0)))
KERNEL(put_8, write_8(OUT(uint8_t), NEEDED, AT(int64_t, 0)))
KERNEL(put_bool, write_bools(OUT(uint8_t), NEEDED, ((const kin_mask *)in[0])->groups[KIN_GROUP(group)]))
KERNEL(get_i8, widen_i8(OUT(int64_t), CELLS(int8_t)))
KERNEL(get_i16, widen_i16(OUT(int64_t), CELLS(int16_t)))
KERNEL(get_i32, widen_i32(OUT(int64_t), CELLS(int32_t)))
KERNEL(get_u8, widen_u8(OUT(int64_t), CELLS(uint8_t)))
KERNEL(get_u16, widen_u16(OUT(int64_t), CELLS(uint16_t)))
KERNEL(get_u32, widen_u32(OUT(int64_t), CELLS(uint32_t)))
KERNEL(get_bool, OUT_BITS = read_bools(CELLS(uint8_t)))
KERNEL(to_integer, store_i64(OUT(int64_t), load_f64(AT(double, 0))))
KERNEL(to_real, store_f64(OUT(double), load_i64(AT(int64_t, 0))))
KERNEL(int_less, OUT_BITS = less_i64(AT(int64_t, 0), AT(int64_t, 1)))
KERNEL(int_equal, OUT_BITS = equal_i64(AT(int64_t, 0), AT(int64_t, 1)))

/* Stores floats, with a fast path for the commonest case, in which every lane is written. */
static void put_f32(const kin_kernel_call *call) {
    if (!call->wrap[0] || !kin_mask_is_full(&call->needed)) {
        put_some_f32(call);
        return;
    }
    float *restrict out = call->out;
    const float *restrict in = call->operands[0];
    UNROLLED for (int lane = 0; lane < KIN_VECTOR_LANES; lane++) out[lane] = in[lane] == in[lane] ? in[lane] : NAN;
}

/*
 * Defines a kernel as a plain loop, which the compiler vectorises. `restrict` is valid because a step's result never
 * overlaps its operands.
 */
#define LOOP_KERNEL(name, type, expression)                                                                            \
    static inline void name##_group(type *restrict result, const type *restrict a, const type *restrict b) {           \
        (void)b;                                                                                                       \
        for (int i = 0; i < KIN_GROUP_LANES; i++)                                                                      \
            result[i] = expression;                                                                                    \
    }                                                                                                                  \
    KERNEL(name, name##_group(OUT(type), AT(type, 0), AT(type, 1)))
#define INTEGER_KERNEL(name, expression) LOOP_KERNEL(name, uint64_t, expression)

/*
 * These compute in float, though Lua computes in double. A double has over twice a float's digits, so one operation on
 * floats, rounded to float, gives the same result either way.
 */
LOOP_KERNEL(add_f32, float, a[i] + b[i])
LOOP_KERNEL(subtract_f32, float, a[i] - b[i])
LOOP_KERNEL(multiply_f32, float, a[i] * b[i])
LOOP_KERNEL(divide_f32, float, a[i] / b[i])
LOOP_KERNEL(negate_f32, float, -a[i])
LOOP_KERNEL(abs_f32, float, fabsf(a[i]))
KERNEL(min_f32, blend_f32(OUT(float), less_f32(AT(float, 0), AT(float, 1)), AT(float, 0), AT(float, 1)))
KERNEL(max_f32, blend_f32(OUT(float), less_f32(AT(float, 1), AT(float, 0)), AT(float, 0), AT(float, 1)))
KERNEL(test_less_f32, OUT_BITS = less_f32(AT(float, 0), AT(float, 1)))
KERNEL(test_less_equal_f32, OUT_BITS = less_equal_f32(AT(float, 0), AT(float, 1)))
KERNEL(test_equal_f32, OUT_BITS = equal_f32(AT(float, 0), AT(float, 1)))

INTEGER_KERNEL(int_add, a[i] + b[i])
INTEGER_KERNEL(int_subtract, a[i] - b[i])
INTEGER_KERNEL(int_multiply, a[i] * b[i])
INTEGER_KERNEL(int_and, a[i] & b[i])
INTEGER_KERNEL(int_or, a[i] | b[i])
INTEGER_KERNEL(int_xor, a[i] ^ b[i])
INTEGER_KERNEL(int_wrap32, ((a[i] & UINT32_MAX) ^ 0x80000000U) - 0x80000000U)
INTEGER_KERNEL(int_shift, b[i] < 64 ? a[i] << b[i] : 0 - b[i] < 64 ? a[i] >> (0 - b[i]) : 0)

/* Computes `op` one lane at a time for the lanes `bits` of one group, which a kernel's fast path could not handle. */
static void finish_group(uint32_t op, const kin_kernel_call *call, size_t group, uint8_t bits) {
    if (!bits) return;
    kin_kernel_call rest = *call;
    rest.needed = (kin_mask){{0}};
    rest.needed.groups[KIN_GROUP(group)] = bits;
    kin_vector_lane_by_lane(op, &rest);
}

/*
 * Divides integers as doubles, which is much faster, and exact below 2^51. Returns the lanes that must be done again
 * because an operand is larger or the divisor is 0.
 */
static inline uint8_t divide_integers(int64_t *out, const int64_t *a, const int64_t *b, bool wants_remainder) {
    const reals x = load_i64(a), y = load_i64(b), quotient = round_down(divide(x, y));
    store_i64(out, wants_remainder ? subtract(x, multiply(quotient, y)) : quotient);
    return (uint8_t)(less(broadcast(0x1p51), larger(magnitude(x), magnitude(y))) | equal(y, broadcast(0)));
}

#define DIVISION(op)                                                                                                   \
    finish_group(op, call, group,                                                                                      \
                 NEEDED &divide_integers(OUT(int64_t), AT(int64_t, 0), AT(int64_t, 1), (op) == KIN_OP_INT_MODULO))

KERNEL(int_divide, DIVISION(KIN_OP_INT_DIVIDE))
KERNEL(int_modulo, DIVISION(KIN_OP_INT_MODULO))

/*
 * The fast path of fmod(a, b), which equals `a` in the usual case that abs(a) < abs(b). Copies `a` to `out`, and
 * returns the lanes in which that case does not hold.
 */
static inline uint8_t keep_in_range(double *out, reals a, reals b) {
    store_f64(out, a);
    return (uint8_t)~less(magnitude(a), magnitude(b));
}

KERNEL(float_remainder,
       finish_group(KIN_OP_FMOD, call, group, NEEDED &keep_in_range(OUT(double), REALS(0, 0), REALS(0, 1))))

/* This is plain C, in the form that compilers turn into each instruction set's widening multiplications. */
static void draw_group(uint64_t *restrict out, uint64_t key, const uint64_t *restrict counts,
                       const uint64_t *restrict ids) {
    for (int lane = 0; lane < KIN_GROUP_LANES; lane++)
        out[lane] = kin_philox(key, (kin_philox_block){counts[lane], ids[lane]}).high;
}

KERNEL(random_bits, draw_group(OUT(uint64_t), call->key, AT(uint64_t, 0), AT(uint64_t, 1)))

#define ENTRY(op, f, form) [KIN_OP_##op][form] = op##_##form,
#define ENTRIES(shape, op, f) FORMS_##shape(ENTRY, op, f)

enum {
    F32_OPERANDS = KIN_FORM_A | KIN_FORM_B,
    ALL_F32 = F32_OPERANDS | KIN_FORM_OUT
};

// clang-format off
static const kin_kernels kernels = {{
    FLOAT_KERNELS(ENTRIES)
    [KIN_OP_ADD][ALL_F32] = add_f32, [KIN_OP_SUBTRACT][ALL_F32] = subtract_f32,
    [KIN_OP_MULTIPLY][ALL_F32] = multiply_f32, [KIN_OP_DIVIDE][ALL_F32] = divide_f32,
    [KIN_OP_MIN][ALL_F32] = min_f32, [KIN_OP_MAX][ALL_F32] = max_f32, [KIN_OP_SELECT][ALL_F32] = select_f32,
    [KIN_OP_NEGATE][KIN_FORM_A | KIN_FORM_OUT] = negate_f32, [KIN_OP_ABS][KIN_FORM_A | KIN_FORM_OUT] = abs_f32,
    [KIN_OP_LESS][F32_OPERANDS] = test_less_f32, [KIN_OP_LESS_EQUAL][F32_OPERANDS] = test_less_equal_f32,
    [KIN_OP_EQUAL][F32_OPERANDS] = test_equal_f32, [KIN_OP_NARROW][KIN_FORM_OUT] = WIDEN_8,
    [KIN_OP_FMOD] = {float_remainder}, [KIN_OP_TO_INTEGER] = {to_integer}, [KIN_OP_TO_REAL] = {to_real},
    [KIN_OP_INT_ADD] = {int_add}, [KIN_OP_INT_SUBTRACT] = {int_subtract}, [KIN_OP_INT_MULTIPLY] = {int_multiply},
    [KIN_OP_INT_DIVIDE] = {int_divide}, [KIN_OP_INT_MODULO] = {int_modulo}, [KIN_OP_INT_AND] = {int_and},
    [KIN_OP_INT_OR] = {int_or}, [KIN_OP_INT_XOR] = {int_xor}, [KIN_OP_INT_SHIFT] = {int_shift},
    [KIN_OP_INT_WRAP32] = {int_wrap32}, [KIN_OP_INT_LESS] = {int_less}, [KIN_OP_INT_EQUAL] = {int_equal},
    [KIN_OP_INT_SELECT] = {select_i64}, [KIN_OP_RANDOM] = {random_bits},
    [KIN_OP_GET] = {[KIN_I8] = get_i8, [KIN_I16] = get_i16, [KIN_I32] = get_i32, [KIN_U8] = get_u8, [KIN_U16] = get_u16,
                    [KIN_U32] = get_u32, [KIN_BOOL] = get_bool},
    [KIN_OP_PUT] = {[KIN_F32] = put_f32, [KIN_F64] = put_f64, [KIN_I8] = put_8, [KIN_I16] = put_16, [KIN_I32] = put_32,
                    [KIN_I64] = put_i64, [KIN_U8] = put_8, [KIN_U16] = put_16, [KIN_U32] = put_32,
                    [KIN_BOOL] = put_bool, [KIN_ENTITY] = put_i64}}};
// clang-format on

#endif
