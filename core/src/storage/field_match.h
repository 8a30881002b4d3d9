/* Comparing a field's cells with one value. */
#ifndef KIN_STORAGE_FIELD_MATCH_H
#define KIN_STORAGE_FIELD_MATCH_H

#include "kin/unstable/field_search.h"
#include "kin/unstable/text.h"

/*
 * Packs 64 bytes that are each 0 or 1 into the bits of a word. Compilers vectorise a loop that fills such bytes, but
 * not one that sets bits.
 */
static inline uint64_t kin_pack_flags(const uint8_t *flags) {
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 8) {
        const uint8_t *at = flags + i;
        const uint64_t eight = at[0] | (uint64_t)at[1] << 8 | (uint64_t)at[2] << 16 | (uint64_t)at[3] << 24 |
                               (uint64_t)at[4] << 32 | (uint64_t)at[5] << 40 | (uint64_t)at[6] << 48 |
                               (uint64_t)at[7] << 56;
        bits |= (eight * UINT64_C(0x0102040810204080) >> 56) << i;
    }
    return bits;
}

/* Returns the subset of `bits`, in one mask word of a chunk, whose slots have this value in a searchable column. */
uint64_t kin_field_word_matches(const kin_column *column, uint32_t chunk, uint32_t word, uint64_t bits,
                                const void *value);

/* Returns the first entity from the slot `from` on that has this value in a searchable column, or 0. */
kin_entity kin_field_scan(const kin_world *world, const kin_column *column, const void *value, uint32_t from);

/* Returns what is wrong with searching the field for the `size` bytes of `data`, or NULL if nothing is. */
const char *kin_field_search_fault(const kin_column *column, const void *data, size_t size, kin_status *status);

#endif
