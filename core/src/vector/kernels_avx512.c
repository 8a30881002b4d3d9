/* The kernels for AVX-512, where a group of 8 doubles fits one register, and its 8 mask bits one mask register. */
#include "vector/program.h"

#if defined(__AVX512F__) && defined(__AVX512DQ__) && defined(__AVX512VL__)

#include <immintrin.h>
#include <math.h>

typedef __m512d reals;

#define broadcast(value) _mm512_set1_pd(value)
#define load_f32(in) _mm512_cvtps_pd(_mm256_loadu_ps(in))
#define load_f64(in) _mm512_loadu_pd(in)
#define load_i64(in) _mm512_cvtepi64_pd(_mm512_loadu_si512(in))
#define store_f32(out, a) _mm256_storeu_ps(out, _mm512_cvtpd_ps(a))
#define store_f64(out, a) _mm512_storeu_pd(out, a)
#define store_i64(out, a) _mm512_storeu_si512(out, _mm512_cvttpd_epi64(a))

#define widen_i8(out, in) _mm512_storeu_si512(out, _mm512_cvtepi8_epi64(_mm_loadl_epi64((const void *)(in))))
#define widen_i16(out, in) _mm512_storeu_si512(out, _mm512_cvtepi16_epi64(_mm_loadu_si128((const void *)(in))))
#define widen_i32(out, in) _mm512_storeu_si512(out, _mm512_cvtepi32_epi64(_mm256_loadu_si256((const void *)(in))))
#define widen_u8(out, in) _mm512_storeu_si512(out, _mm512_cvtepu8_epi64(_mm_loadl_epi64((const void *)(in))))
#define widen_u16(out, in) _mm512_storeu_si512(out, _mm512_cvtepu16_epi64(_mm_loadu_si128((const void *)(in))))
#define widen_u32(out, in) _mm512_storeu_si512(out, _mm512_cvtepu32_epi64(_mm256_loadu_si256((const void *)(in))))

#define add(a, b) _mm512_add_pd(a, b)
#define subtract(a, b) _mm512_sub_pd(a, b)
#define multiply(a, b) _mm512_mul_pd(a, b)
#define divide(a, b) _mm512_div_pd(a, b)
#define smaller(a, b) _mm512_min_pd(a, b)
#define larger(a, b) _mm512_max_pd(a, b)
#define negate(a) _mm512_xor_pd(a, _mm512_set1_pd(-0.0))
#define magnitude(a) _mm512_andnot_pd(_mm512_set1_pd(-0.0), a)
#define square_root(a) _mm512_sqrt_pd(a)
#define round_down(a) _mm512_floor_pd(a)
#define round_up(a) _mm512_ceil_pd(a)

#define less(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ)
#define less_equal(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ)
#define equal(a, b) _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ)
#define less_f32(a, b) _mm256_cmp_ps_mask(_mm256_loadu_ps(a), _mm256_loadu_ps(b), _CMP_LT_OQ)
#define less_equal_f32(a, b) _mm256_cmp_ps_mask(_mm256_loadu_ps(a), _mm256_loadu_ps(b), _CMP_LE_OQ)
#define equal_f32(a, b) _mm256_cmp_ps_mask(_mm256_loadu_ps(a), _mm256_loadu_ps(b), _CMP_EQ_OQ)
#define less_i64(a, b) _mm512_cmpgt_epi64_mask(_mm512_loadu_si512(b), _mm512_loadu_si512(a))
#define equal_i64(a, b) _mm512_cmpeq_epi64_mask(_mm512_loadu_si512(a), _mm512_loadu_si512(b))

#define blend(bits, a, b) _mm512_mask_blend_pd(bits, b, a)

static inline void blend_f32(float *out, uint8_t bits, const float *a, const float *b) {
    _mm256_storeu_ps(out, _mm256_mask_blend_ps(bits, _mm256_loadu_ps(b), _mm256_loadu_ps(a)));
}

static inline void blend_i64(int64_t *out, uint8_t bits, const int64_t *a, const int64_t *b) {
    _mm512_storeu_si512(out, _mm512_mask_blend_epi64(bits, _mm512_loadu_si512(b), _mm512_loadu_si512(a)));
}

static inline void write_f32(float *out, uint8_t bits, const float *in) {
    __m256 values = _mm256_loadu_ps(in);
    values = _mm256_mask_blend_ps(_mm256_cmp_ps_mask(values, values, _CMP_UNORD_Q), values, _mm256_set1_ps(NAN));
    _mm256_mask_storeu_ps(out, bits, values);
}

static inline void write_f64(double *out, uint8_t bits, reals a) {
    a = blend(_mm512_cmp_pd_mask(a, a, _CMP_UNORD_Q), _mm512_set1_pd(NAN), a);
    store_f64(out, blend(bits, a, load_f64(out)));
}

static inline void write_8(void *out, uint8_t bits, const int64_t *in) {
    _mm_storel_epi64(out, _mm512_mask_cvtepi64_epi8(_mm_loadl_epi64(out), bits, _mm512_loadu_si512(in)));
}

static inline void write_16(void *out, uint8_t bits, const int64_t *in) {
    _mm_storeu_si128(out, _mm512_mask_cvtepi64_epi16(_mm_loadu_si128(out), bits, _mm512_loadu_si512(in)));
}

static inline void write_32(void *out, uint8_t bits, const int64_t *in) {
    _mm256_storeu_si256(out, _mm512_mask_cvtepi64_epi32(_mm256_loadu_si256(out), bits, _mm512_loadu_si512(in)));
}

#include "vector/kernels.h"

const kin_kernels *const kin_vector_kernels_avx512 = &kernels;

#else

const kin_kernels *const kin_vector_kernels_avx512 = NULL;

#endif
