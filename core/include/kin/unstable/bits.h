/* Finding and counting the bits of masks. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_BITS_H
#define KIN_UNSTABLE_BITS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef _MSC_VER
#include <intrin.h>
#endif

static inline uint32_t kin_lowest_bit(uint64_t word) {
#ifdef _MSC_VER
    unsigned long index;
    _BitScanForward64(&index, word);
    return index;
#else
    return (uint32_t)__builtin_ctzll(word);
#endif
}

static inline uint32_t kin_count_bits(uint64_t word) {
    word -= (word >> 1) & UINT64_C(0x5555555555555555);
    word = (word & UINT64_C(0x3333333333333333)) + ((word >> 2) & UINT64_C(0x3333333333333333));
    return (uint32_t)((((word + (word >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f)) * UINT64_C(0x0101010101010101)) >> 56);
}

static inline bool kin_bit(const uint64_t *words, uint32_t bit) {
    return (words[bit / 64] >> (bit % 64)) & 1;
}

#endif
