/* Finds a query's matches, chunk by chunk. Only joins and kin_query_index allocate or write to the world. */
#ifndef KIN_QUERY_SCAN_H
#define KIN_QUERY_SCAN_H

#include "kin/unstable/cursor.h"
#include "query/term_tree.h"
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

/* Does the same, but goes only by the query's outermost plain terms and the types that the others require. */
bool kin_scan_next_plain(kin_scan *scan, kin_span *span);

/* Returns an upper bound on the number of entities that a scan would test. */
size_t kin_scan_estimate(const kin_query *query);

/* Ends the scan. Returns an upper bound on the number of spans that were left. */
uint32_t kin_scan_skip_rest(kin_scan *scan);

/* Returns whether the entity in a slot matches. The entity must be alive. */
bool kin_query_slot_matches(const kin_query *query, uint32_t slot);

/* Returns the subset of `bits`, in one mask word of a chunk, whose entities match. All of them must be alive. */
uint64_t kin_query_word_matches(const kin_query *query, uint32_t chunk, uint32_t word, uint64_t bits);

/* Does the same, but goes only by the query's outermost plain terms. */
uint64_t kin_query_plain_matches(const kin_query *query, uint32_t chunk, uint32_t word, uint64_t bits);

/* Does the same for the plain ones among some terms, whose subjects need not be the entities of rows. */
uint64_t kin_terms_word_matches(const kin_world *world, const kin_term *first, const kin_term *end, uint32_t chunk,
                                uint32_t word, uint64_t bits);

/*
 * Returns the subset of `bits` whose rows' entities have been alive since the cursor was opened, and which still match.
 * It brings the holders of those rows up to date.
 */
uint64_t kin_cursor_recheck(const kin_cursor *cursor, const kin_span *span, uint32_t word, uint64_t bits);

/* Does the work of kin_query_each_run with a cursor, as a query needs whose matches depend on values (cursor.c). */
kin_status kin_cursor_each_run(const kin_query *query, kin_run_fn visit, void *context);

typedef kin_status (*kin_cursor_fn)(void *context, kin_cursor *cursor);

/* Opens a cursor in scratch memory, and calls `visit` once with it. */
kin_status kin_query_with_cursor(const kin_query *query, kin_cursor_fn visit, void *context);

/* Builds the reverse indexes that speed up the query's target terms, if possible. The terms also work without them. */
void kin_query_index(const kin_query *query);

/* Returns whether a link type has no way back from its targets, and may be given a reverse index now. */
bool kin_query_may_index(const kin_world *world, const kin_typedef *type);

static inline uint32_t kin_mask_count(const uint64_t *mask) {
    uint32_t count = 0;
    for (int word = 0; word < KIN_CHUNK_WORDS; word++)
        count += mask[word] == UINT64_MAX ? 64 : kin_count_bits(mask[word]);
    return count;
}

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
