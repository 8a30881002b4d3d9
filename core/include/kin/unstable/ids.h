/* The parts of an id, and the state of its slot. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_IDS_H
#define KIN_UNSTABLE_IDS_H

#include "kin/world.h"

#include <stdint.h>

enum {
    KIN_SLOT_BITS = 26,
    KIN_VERSION_BITS = 20,
    KIN_CHUNK_BITS = 10,
    KIN_CHUNK_SLOTS = 1 << KIN_CHUNK_BITS,
    KIN_CHUNK_WORDS = KIN_CHUNK_SLOTS / 64,
    KIN_MAX_SLOTS = 1 << KIN_SLOT_BITS,
    KIN_MAX_CHUNKS = KIN_MAX_SLOTS / KIN_CHUNK_SLOTS,
    KIN_LAST_VERSION = (1 << KIN_VERSION_BITS) - 1
};

#define KIN_ENTITY_LIMIT (UINT64_C(1) << (KIN_SLOT_BITS + KIN_VERSION_BITS))

/*
 * A slot's state is its version, shifted above these flags. Versions start at 1. A free slot holds the version that it
 * will issue next, and a retired slot, which has used up its versions and is never reused, holds KIN_LAST_VERSION + 1.
 * A slot is both unloaded and dying if its entity's owner was destroyed while it was unloaded.
 */
enum {
    KIN_STATE_DYING = 1,
    KIN_STATE_FREE = 2,
    KIN_STATE_UNLOADED = 4,
    KIN_STATE_SHIFT = 3
};

static inline uint32_t kin_slot(kin_entity entity) {
    return (uint32_t)entity & (KIN_MAX_SLOTS - 1);
}
static inline uint32_t kin_slot_chunk(uint32_t slot) {
    return slot >> KIN_CHUNK_BITS;
}
static inline uint32_t kin_slot_index(uint32_t slot) {
    return slot & (KIN_CHUNK_SLOTS - 1);
}

/* Compares two kin_entity as numbers, for qsort and bsearch. */
static inline int kin_compare_ids(const void *left, const void *right) {
    const kin_entity a = *(const kin_entity *)left, b = *(const kin_entity *)right;
    return (a > b) - (a < b);
}

#endif
