/* The kernels in plain C, for any processor. The versions for other instruction sets must give the same results. */
#include <math.h>

#include "vector/program.h"

typedef struct reals {
    double lanes[KIN_GROUP_LANES];
} reals;

#define EACH_LANE for (int i = 0; i < KIN_GROUP_LANES; i++)

#define TO_REALS(name, parameters, expression)                                                                         \
    static inline reals name parameters {                                                                              \
        reals result;                                                                                                  \
        EACH_LANE result.lanes[i] = expression;                                                                        \
        return result;                                                                                                 \
    }

#define TO_MEMORY(name, parameters, expression)                                                                        \
    static inline void name parameters {                                                                               \
        EACH_LANE out[i] = expression;                                                                                 \
    }

/* Defines a function that returns a byte in which bit i is the truth of `expression` for lane i. */
#define TO_BITS(name, parameters, expression)                                                                          \
    static inline uint8_t name parameters {                                                                            \
        unsigned bits = 0;                                                                                             \
        EACH_LANE bits |= (unsigned)(expression) << i;                                                                 \
        return (uint8_t)bits;                                                                                          \
    }

#define A a.lanes[i]
#define B b.lanes[i]
#define IS_SET (bits >> i & 1)

TO_REALS(broadcast, (double value), value)
TO_REALS(load_f32, (const float *in), in[i])
TO_REALS(load_f64, (const double *in), in[i])
TO_REALS(load_i64, (const int64_t *in), (double)in[i])
TO_MEMORY(store_f32, (float *out, reals a), (float)A)
TO_MEMORY(store_f64, (double *out, reals a), A)
TO_MEMORY(store_i64, (int64_t * out, reals a), kin_vector_truncate(A))

#define WIDEN(name, type) TO_MEMORY(name, (int64_t *restrict out, const type *restrict in), (int64_t)in[i])
WIDEN(widen_i8, int8_t)
WIDEN(widen_i16, int16_t)
WIDEN(widen_i32, int32_t)
WIDEN(widen_u8, uint8_t)
WIDEN(widen_u16, uint16_t)
WIDEN(widen_u32, uint32_t)

TO_REALS(add, (reals a, reals b), A + B)
TO_REALS(subtract, (reals a, reals b), A - B)
TO_REALS(multiply, (reals a, reals b), (A) * (B))
TO_REALS(divide, (reals a, reals b), A / B)
TO_REALS(smaller, (reals a, reals b), A < B ? A : B)
TO_REALS(larger, (reals a, reals b), A > B ? A : B)
TO_REALS(negate, (reals a), -A)
TO_REALS(magnitude, (reals a), fabs(A))
TO_REALS(square_root, (reals a), sqrt(A))
TO_REALS(round_down, (reals a), floor(A))
TO_REALS(round_up, (reals a), ceil(A))

TO_BITS(less, (reals a, reals b), A < B)
TO_BITS(less_equal, (reals a, reals b), A <= B)
TO_BITS(equal, (reals a, reals b), A == B)
TO_BITS(less_f32, (const float *a, const float *b), a[i] < b[i])
TO_BITS(less_equal_f32, (const float *a, const float *b), a[i] <= b[i])
TO_BITS(equal_f32, (const float *a, const float *b), a[i] == b[i])
TO_BITS(less_i64, (const int64_t *a, const int64_t *b), a[i] < b[i])
TO_BITS(equal_i64, (const int64_t *a, const int64_t *b), a[i] == b[i])

/*
 * A blend takes `a` in the lanes whose bit is set, and `b` in the others. The float versions use the bit as an array
 * index, because a branch on game data is hard to predict.
 */
TO_REALS(blend, (uint8_t bits, reals a, reals b), ((const double[]){B, A})[IS_SET])
TO_MEMORY(blend_f32, (float *out, uint8_t bits, const float *a, const float *b), ((const float *[]){b, a})[IS_SET][i])
TO_MEMORY(blend_i64, (int64_t * out, uint8_t bits, const int64_t *a, const int64_t *b), IS_SET ? a[i] : b[i])

/* The write functions store to cells. They change only the lanes whose bit is set, and store any NaN as NAN. */
static inline void write_f32(float *restrict out, uint8_t bits, const float *restrict in) {
    if (bits == UINT8_MAX) {
        EACH_LANE out[i] = in[i] == in[i] ? in[i] : NAN;
        return;
    }
    for (; bits; bits &= bits - 1) {
        uint32_t i = kin_lowest_bit(bits);
        out[i] = in[i] == in[i] ? in[i] : NAN;
    }
}

static inline void write_f64(double *out, uint8_t bits, reals a) {
    for (; bits; bits &= bits - 1) {
        uint32_t i = kin_lowest_bit(bits);
        out[i] = isnan(A) ? (double)NAN : A;
    }
}

#define WRITE(name, type)                                                                                              \
    TO_MEMORY(name, (type * out, uint8_t bits, const int64_t *in), (type)(((const int64_t[]){out[i], in[i]})[IS_SET]))
WRITE(write_8, uint8_t)
WRITE(write_16, uint16_t)
WRITE(write_32, uint32_t)

#include "vector/kernels.h"

const kin_kernels *const kin_vector_kernels_portable = &kernels;
