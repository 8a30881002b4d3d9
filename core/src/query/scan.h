/* Finds a query's matches, chunk by chunk. Only kin_query_index allocates or writes to the world. */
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
    const kin_term *cluster;   /* if set, only the chunks of this term's cluster are scanned */
    const kin_term *target;    /* if set, the only candidates are the entities that link to this term's target */
    const kin_typedef *rarest; /* the required type with the fewest entities, or NULL */
    uint32_t next;             /* the first chunk that has not been considered, or KIN_NONE */
    uint32_t base;             /* the chunk that bit 0 of `pending` stands for */
    uint64_t pending;          /* a bit for each chunk that may hold a match */
    uint64_t holders[KIN_SCAN_WINDOW][KIN_CHUNK_WORDS]; /* with `target`: the candidates in each pending chunk */
} kin_scan;

void kin_scan_start(kin_scan *scan, const kin_query *query);

/* Fills `span` with the matches of the next chunk that has any. Returns false at the end, with `span` undefined. */
bool kin_scan_next(kin_scan *scan, kin_span *span);

/* Ends the scan. Returns an upper bound on the number of spans that were left. */
uint32_t kin_scan_skip_rest(kin_scan *scan);

/* Returns whether the entity in a slot matches. The entity must be alive. */
bool kin_query_slot_matches(const kin_query *query, uint32_t slot);

/* Returns the subset of `bits`, in one mask word of a chunk, whose entities match. All of them must be alive. */
uint64_t kin_query_word_matches(const kin_query *query, uint32_t chunk, uint32_t word, uint64_t bits);

/* Returns the subset of `bits` whose entities have been alive since the cursor was opened, and still match. */
uint64_t kin_cursor_recheck(const kin_cursor *cursor, uint32_t chunk_index, uint32_t word, uint64_t bits);

/* Builds the reverse indexes that speed up the query's target terms, if possible. The terms also work without them. */
void kin_query_index(const kin_query *query);

/* Returns the first index at or after `from` whose bit equals `value`, or KIN_CHUNK_SLOTS. */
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
