/*
 * Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw ("Parallel random numbers: as easy as 1,
 * 2, 3", 2011). It maps a 64-bit key and a 128-bit counter to 128 random bits, and has no other state.
 */
#ifndef KIN_BASE_PHILOX_H
#define KIN_BASE_PHILOX_H

#include <stdint.h>

/* The paper's four 32-bit words. `low` has words 0 and 1, and `high` words 2 and 3, each with the first word lowest. */
typedef struct kin_philox_block {
    uint64_t low, high;
} kin_philox_block;

enum {
    KIN_PHILOX_ROUNDS = 10
};

static inline kin_philox_block kin_philox(uint64_t key, kin_philox_block counter) {
    uint32_t a = (uint32_t)counter.low, b = (uint32_t)(counter.low >> 32);
    uint32_t c = (uint32_t)counter.high, d = (uint32_t)(counter.high >> 32);
    uint32_t key_low = (uint32_t)key, key_high = (uint32_t)(key >> 32);
#pragma GCC unroll 10
    for (int round = 0; round < KIN_PHILOX_ROUNDS; round++) {
        const uint64_t first = (uint64_t)a * UINT32_C(0xd2511f53), second = (uint64_t)c * UINT32_C(0xcd9e8d57);
        a = (uint32_t)(second >> 32) ^ b ^ key_low;
        b = (uint32_t)second;
        c = (uint32_t)(first >> 32) ^ d ^ key_high;
        d = (uint32_t)first;
        key_low += UINT32_C(0x9e3779b9);
        key_high += UINT32_C(0xbb67ae85);
    }
    return (kin_philox_block){(uint64_t)b << 32 | a, (uint64_t)d << 32 | c};
}

/* Returns the upper half of the 128-bit product. */
static inline uint64_t kin_multiply_high(uint64_t x, uint64_t y) {
    const uint64_t x0 = (uint32_t)x, x1 = x >> 32, y0 = (uint32_t)y, y1 = y >> 32;
    const uint64_t middle = x1 * y0 + (x0 * y0 >> 32);
    return x1 * y1 + (middle >> 32) + ((x0 * y1 + (uint32_t)middle) >> 32);
}

/* Turns a block into a float in [0, 1), from its highest 53 bits. */
static inline double kin_philox_to_float(kin_philox_block bits) {
    return (double)(int64_t)(bits.high >> 11) * 0x1p-53;
}

/*
 * Turns a block into an integer from 0 to `last`, by taking it for a fraction and multiplying. With 128 bits the bias
 * is below 2^-64, so no block has to be rejected, and each draw takes exactly one.
 */
static inline uint64_t kin_philox_to_integer(kin_philox_block bits, uint64_t last) {
    if (last == UINT64_MAX) return bits.high;
    const uint64_t span = last + 1, fraction = bits.high * span;
    /* The low half adds less than `span` to the fraction, so it matters only if that much could carry. */
    const uint64_t carry = fraction + last < fraction && fraction + kin_multiply_high(bits.low, span) < fraction;
    return kin_multiply_high(bits.high, span) + carry;
}

#endif
