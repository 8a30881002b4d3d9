/* A growing set of small numbers. Start it zeroed. */
#ifndef KIN_BASE_BITSET_H
#define KIN_BASE_BITSET_H

#include "base/memory.h"

#define KIN_NONE UINT32_MAX

typedef struct kin_bitset {
    uint64_t *words;
    size_t word_count;
} kin_bitset;

/* Makes room for the numbers up to `last`. */
bool kin_bitset_reserve(kin_world *world, kin_bitset *set, uint32_t last);
void kin_bitset_free(kin_world *world, kin_bitset *set);

/* Returns the lowest member that is at least `from`, or KIN_NONE. */
uint32_t kin_bitset_next(const kin_bitset *set, uint32_t from);

static inline uint64_t kin_bitset_word(const kin_bitset *set, size_t word) {
    return word < set->word_count ? set->words[word] : 0;
}

static inline void kin_set_bit(uint64_t *words, uint32_t bit) {
    words[bit / 64] |= UINT64_C(1) << (bit % 64);
}
static inline void kin_clear_bit(uint64_t *words, uint32_t bit) {
    words[bit / 64] &= ~(UINT64_C(1) << (bit % 64));
}

/* Sets `count` adjacent bits. */
static inline void kin_set_bits(uint64_t *words, uint32_t first, uint32_t count) {
    for (uint32_t bit = first, end = first + count; bit < end; bit = (bit | 63) + 1) {
        uint32_t in_word = end - bit < 64 ? end - bit : 64;
        words[bit / 64] |= (UINT64_MAX >> (64 - in_word)) << (bit % 64);
    }
}

#endif
