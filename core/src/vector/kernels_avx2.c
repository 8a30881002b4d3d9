/* The kernels for AVX2, where a group of doubles is two registers. */
#include "vector/program.h"

#ifdef __AVX2__

#include <immintrin.h>
#include <math.h>
#include <string.h>

typedef struct reals {
    __m256d low, high;
} reals;

static inline reals broadcast(double value) {
    return (reals){_mm256_set1_pd(value), _mm256_set1_pd(value)};
}

static inline reals load_f32(const float *in) {
    return (reals){_mm256_cvtps_pd(_mm_loadu_ps(in)), _mm256_cvtps_pd(_mm_loadu_ps(in + 4))};
}

static inline reals load_f64(const double *in) {
    return (reals){_mm256_loadu_pd(in), _mm256_loadu_pd(in + 4)};
}

static inline void store_f32(float *out, reals a) {
    _mm_storeu_ps(out, _mm256_cvtpd_ps(a.low));
    _mm_storeu_ps(out + 4, _mm256_cvtpd_ps(a.high));
}

static inline void store_f64(double *out, reals a) {
    _mm256_storeu_pd(out, a.low);
    _mm256_storeu_pd(out + 4, a.high);
}

static inline __m256i load_integers(const int64_t *in) {
    return _mm256_loadu_si256((const __m256i *)(const void *)in);
}

static inline uint8_t sign_bits(__m256d low, __m256d high) {
    return (uint8_t)(_mm256_movemask_pd(low) | _mm256_movemask_pd(high) << 4);
}

/* In `expression`, `X` and `Y` are corresponding halves of the two operands. */
#define HALVES(name, parameters, second, expression)                                                                   \
    static inline __m256d name##_half(__m256d X, __m256d Y) {                                                          \
        (void)Y;                                                                                                       \
        return expression;                                                                                             \
    }                                                                                                                  \
    static inline reals name parameters {                                                                              \
        return (reals){name##_half(a.low, second.low), name##_half(a.high, second.high)};                              \
    }
#define ONE(name, expression) HALVES(name, (reals a), a, expression)
#define TWO(name, expression) HALVES(name, (reals a, reals b), b, expression)

TWO(add, _mm256_add_pd(X, Y))
TWO(subtract, _mm256_sub_pd(X, Y))
TWO(multiply, _mm256_mul_pd(X, Y))
TWO(divide, _mm256_div_pd(X, Y))
TWO(smaller, _mm256_min_pd(X, Y))
TWO(larger, _mm256_max_pd(X, Y))
ONE(negate, _mm256_xor_pd(X, _mm256_set1_pd(-0.0)))
ONE(magnitude, _mm256_andnot_pd(_mm256_set1_pd(-0.0), X))
ONE(square_root, _mm256_sqrt_pd(X))
ONE(round_down, _mm256_floor_pd(X))
ONE(round_up, _mm256_ceil_pd(X))
ONE(canonical, _mm256_blendv_pd(X, _mm256_set1_pd(NAN), _mm256_cmp_pd(X, X, _CMP_UNORD_Q)))

#define FLOAT_TEST(name, predicate)                                                                                    \
    static inline uint8_t name(reals a, reals b) {                                                                     \
        return sign_bits(_mm256_cmp_pd(a.low, b.low, predicate), _mm256_cmp_pd(a.high, b.high, predicate));            \
    }                                                                                                                  \
    static inline uint8_t name##_f32(const float *a, const float *b) {                                                 \
        return (uint8_t)_mm256_movemask_ps(_mm256_cmp_ps(_mm256_loadu_ps(a), _mm256_loadu_ps(b), predicate));          \
    }

FLOAT_TEST(less, _CMP_LT_OQ)
FLOAT_TEST(less_equal, _CMP_LE_OQ)
FLOAT_TEST(equal, _CMP_EQ_OQ)

#define INTEGER_TEST(name, swapped)                                                                                    \
    static inline uint8_t name(const int64_t *a, const int64_t *b) {                                                   \
        return sign_bits(_mm256_castsi256_pd(swapped(load_integers(b), load_integers(a))),                             \
                         _mm256_castsi256_pd(swapped(load_integers(b + 4), load_integers(a + 4))));                    \
    }

INTEGER_TEST(less_i64, _mm256_cmpgt_epi64)
INTEGER_TEST(equal_i64, _mm256_cmpeq_epi64)

/*
 * AVX2 has no instruction that converts 64-bit integers to doubles. So each 32-bit half is placed in the mantissa of a
 * large power of two, and those powers are subtracted exactly. Only the final addition of the two halves rounds.
 */
static inline __m256d to_doubles(__m256i integers) {
    __m256i low = _mm256_blend_epi32(integers, _mm256_castpd_si256(_mm256_set1_pd(0x1p52)), 0xaa);
    __m256i high =
        _mm256_xor_si256(_mm256_srli_epi64(integers, 32), _mm256_castpd_si256(_mm256_set1_pd(0x1p84 + 0x1p63)));
    __m256d upper = _mm256_sub_pd(_mm256_castsi256_pd(high), _mm256_set1_pd(0x1p84 + 0x1p63 + 0x1p52));
    return _mm256_add_pd(upper, _mm256_castsi256_pd(low));
}

static inline reals load_i64(const int64_t *in) {
    return (reals){to_doubles(load_integers(in)), to_doubles(load_integers(in + 4))};
}

/* Adding the bias to a whole number below 2^51 in size leaves that number in the low bits of the mantissa. */
static inline void store_small_integers(int64_t *out, __m256d values) {
    const __m256d bias = _mm256_set1_pd(0x1.8p52);
    __m256d biased = _mm256_add_pd(_mm256_round_pd(values, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC), bias);
    _mm256_storeu_si256((__m256i *)(void *)out,
                        _mm256_sub_epi64(_mm256_castpd_si256(biased), _mm256_castpd_si256(bias)));
}

static inline void store_i64(int64_t *out, reals a) {
    if (less(magnitude(a), broadcast(0x1p51)) == UINT8_MAX) {
        store_small_integers(out, a.low);
        store_small_integers(out + 4, a.high);
        return;
    }
    double lanes[KIN_GROUP_LANES];
    store_f64(lanes, a);
    for (int i = 0; i < KIN_GROUP_LANES; i++)
        out[i] = kin_vector_truncate(lanes[i]);
}

/*
 * Returns `a` in the lanes whose bit is set in `bits`, and `b` in the others. The blend instruction selects by sign
 * bits, so each lane shifts its own bit of `bits` into the sign position.
 */
static inline reals blend(uint8_t bits, reals a, reals b) {
    __m256i all = _mm256_set1_epi8((char)bits);
    __m256d low = _mm256_castsi256_pd(_mm256_sllv_epi64(all, _mm256_setr_epi64x(63, 62, 61, 60)));
    __m256d high = _mm256_castsi256_pd(_mm256_sllv_epi64(all, _mm256_setr_epi64x(59, 58, 57, 56)));
    return (reals){_mm256_blendv_pd(b.low, a.low, low), _mm256_blendv_pd(b.high, a.high, high)};
}

static inline __m256 blend_floats(uint8_t bits, __m256 a, __m256 b) {
    __m256i signs = _mm256_sllv_epi32(_mm256_set1_epi8((char)bits), _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24));
    return _mm256_blendv_ps(b, a, _mm256_castsi256_ps(signs));
}

static inline void blend_f32(float *out, uint8_t bits, const float *a, const float *b) {
    _mm256_storeu_ps(out, blend_floats(bits, _mm256_loadu_ps(a), _mm256_loadu_ps(b)));
}

static inline void blend_i64(int64_t *out, uint8_t bits, const int64_t *a, const int64_t *b) {
    store_f64((double *)(void *)out,
              blend(bits, load_f64((const double *)(const void *)a), load_f64((const double *)(const void *)b)));
}

static inline void write_f32(float *out, uint8_t bits, const float *in) {
    __m256 values = _mm256_loadu_ps(in);
    values = _mm256_blendv_ps(values, _mm256_set1_ps(NAN), _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
    _mm256_storeu_ps(out, blend_floats(bits, values, _mm256_loadu_ps(out)));
}

static inline void write_f64(double *out, uint8_t bits, reals a) {
    store_f64(out, blend(bits, canonical(a), load_f64(out)));
}

#define WIDEN(name, type, convert)                                                                                     \
    static inline void name(int64_t *out, const type *in) {                                                            \
        for (int half = 0; half < KIN_GROUP_LANES; half += 4) {                                                        \
            int64_t bytes[2] = {0, 0};                                                                                 \
            memcpy(bytes, in + half, 4 * sizeof *in);                                                                  \
            _mm256_storeu_si256((void *)(out + half), convert(_mm_set_epi64x(bytes[1], bytes[0])));                    \
        }                                                                                                              \
    }

WIDEN(widen_i8, int8_t, _mm256_cvtepi8_epi64)
WIDEN(widen_i16, int16_t, _mm256_cvtepi16_epi64)
WIDEN(widen_i32, int32_t, _mm256_cvtepi32_epi64)
WIDEN(widen_u8, uint8_t, _mm256_cvtepu8_epi64)
WIDEN(widen_u16, uint16_t, _mm256_cvtepu16_epi64)
WIDEN(widen_u32, uint32_t, _mm256_cvtepu32_epi64)

/* Returns the low 32 bits of the integers whose bit is set, and `old` for the others. */
static inline __m256i narrow(uint8_t bits, const int64_t *in, __m256i old) {
    __m256 pairs = _mm256_shuffle_ps(_mm256_castsi256_ps(load_integers(in)), _mm256_castsi256_ps(load_integers(in + 4)),
                                     _MM_SHUFFLE(2, 0, 2, 0));
    __m256i in_order = _mm256_permute4x64_epi64(_mm256_castps_si256(pairs), _MM_SHUFFLE(3, 1, 2, 0));
    return _mm256_castps_si256(blend_floats(bits, _mm256_castsi256_ps(in_order), _mm256_castsi256_ps(old)));
}

/* Packs 32-bit values into 16 bits. The instruction saturates, so the values are first masked with `kept`. */
static inline __m128i pack(__m256i values, int kept) {
    values = _mm256_and_si256(values, _mm256_set1_epi32(kept));
    return _mm_packus_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
}

static inline void write_8(void *out, uint8_t bits, const int64_t *in) {
    __m128i values = pack(narrow(bits, in, _mm256_cvtepu8_epi32(_mm_loadl_epi64(out))), UINT8_MAX);
    _mm_storel_epi64(out, _mm_packus_epi16(values, values));
}

static inline void write_16(void *out, uint8_t bits, const int64_t *in) {
    _mm_storeu_si128(out, pack(narrow(bits, in, _mm256_cvtepu16_epi32(_mm_loadu_si128(out))), UINT16_MAX));
}

static inline void write_32(void *out, uint8_t bits, const int64_t *in) {
    _mm256_storeu_si256(out, narrow(bits, in, _mm256_loadu_si256(out)));
}

#include "vector/kernels.h"

const kin_kernels *const kin_vector_kernels_avx2 = &kernels;

#else

const kin_kernels *const kin_vector_kernels_avx2 = NULL;

#endif
