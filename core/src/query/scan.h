/* Finding a query's matches, chunk by chunk. Nothing here allocates or writes to the world, but kin_query_index. */
#ifndef KIN_QUERY_SCAN_H
#define KIN_QUERY_SCAN_H

#include "kin/unstable/cursor.h"
#include "world/world_state.h"

enum {
    KIN_SCAN_WINDOW = 16
};

/* The world's structure must not change while a scan lasts. */
typedef struct kin_scan {
    const kin_query *query;
    const kin_term *cluster;   /* if set, only that cluster's chunks are looked at */
    const kin_term *target;    /* the term whose known holders are the only candidates, or NULL */
    const kin_typedef *rarest; /* of the types that every match has, or NULL */
    uint32_t next;             /* the first chunk that has not been looked at, or KIN_NONE */
    uint32_t base;             /* the chunk that bit 0 of `pending` stands for */
    uint64_t pending;          /* chunks that may hold a match */
    uint64_t holders[KIN_SCAN_WINDOW][KIN_CHUNK_WORDS]; /* with `target`: the candidates in each pending chunk */
} kin_scan;

void kin_scan_start(kin_scan *scan, const kin_query *query);

/* The next chunk that has matches. At the end it is false, and leaves junk in `span`. */
bool kin_scan_next(kin_scan *scan, kin_span *span);

/* Ends the scan, and returns at least the number of spans that it had left. */
uint32_t kin_scan_skip_rest(kin_scan *scan);

/* Whether the entity in a slot that is alive matches. */
bool kin_query_slot_matches(const kin_query *query, uint32_t slot);

/* Clears the bits of one word of a chunk whose entities, all alive, do not match. */
uint64_t kin_query_word_matches(const kin_query *query, uint32_t chunk, uint32_t word, uint64_t bits);

/* Returns those of these bits of a chunk's word that are still the cursor's entities, and still match. */
uint64_t kin_cursor_recheck(const kin_cursor *cursor, uint32_t chunk_index, uint32_t word, uint64_t bits);

/* Builds the reverse indexes that make its target terms fast, if it can; they work without. */
void kin_query_index(const kin_query *query);

/* The first index from `from` on whose bit is `value`, or KIN_CHUNK_SLOTS. */
static inline uint32_t kin_mask_find(const uint64_t *mask, uint32_t from, bool value) {
    if (from >= KIN_CHUNK_SLOTS) return KIN_CHUNK_SLOTS;
    const uint64_t flip = value ? 0 : UINT64_MAX, *word = mask + from / 64;
    uint64_t bits = (*word ^ flip) & UINT64_MAX << (from % 64);
    while (!bits) {
        if (++word == mask + KIN_CHUNK_WORDS) return KIN_CHUNK_SLOTS;
        bits = *word ^ flip;
    }
    return (uint32_t)(word - mask) * 64 + kin_lowest_bit(bits);
}

#endif
