/* Finds the best build of the kernels that this processor and its operating system can run. */
#include "vector/program.h"

#if defined(_MSC_VER) && defined(_M_X64)

#include <immintrin.h>

static kin_vector_level supported_level(void) {
    const int os_saves_registers = 1 << 27;
    const unsigned avx2 = 1U << 5;
    const unsigned avx512 = 1U << 16 | 1U << 17 | 1U << 30 | 1U << 31;
    int registers[4];
    __cpuid(registers, 0);
    if (registers[0] < 7) return KIN_VECTOR_PORTABLE;
    __cpuid(registers, 1);
    if (!(registers[2] & os_saves_registers)) return KIN_VECTOR_PORTABLE;
    uint64_t saved = _xgetbv(0);
    __cpuidex(registers, 7, 0);
    unsigned features = (unsigned)registers[1];
    if (!(features & avx2) || (saved & 0x06) != 0x06) return KIN_VECTOR_PORTABLE;
    return (features & avx512) == avx512 && (saved & 0xe6) == 0xe6 ? KIN_VECTOR_AVX512 : KIN_VECTOR_AVX2;
}

#elif defined(__GNUC__) && defined(__x86_64__)

static kin_vector_level supported_level(void) {
    if (!__builtin_cpu_supports("avx2")) return KIN_VECTOR_PORTABLE;
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    return avx512 ? KIN_VECTOR_AVX512 : KIN_VECTOR_AVX2;
}

#else

static kin_vector_level supported_level(void) {
    return KIN_VECTOR_PORTABLE;
}

#endif

kin_vector_level kin_vector_best_level(void) {
    kin_vector_level built = !kin_vector_kernels_avx2     ? KIN_VECTOR_PORTABLE
                             : !kin_vector_kernels_avx512 ? KIN_VECTOR_AVX2
                                                          : KIN_VECTOR_AVX512;
    kin_vector_level supported = supported_level();
    return supported < built ? supported : built;
}
