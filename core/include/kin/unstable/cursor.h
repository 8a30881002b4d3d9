/* The matches of a query, taken at one moment and kept by the caller. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_CURSOR_H
#define KIN_UNSTABLE_CURSOR_H

#include "kin/query.h"
#include "kin/unstable/ids.h"

/* Calls kin_await for each of the query's terms. */
void kin_query_await(const kin_query *query);

/* The matches in one chunk. */
typedef struct kin_span {
    uint64_t mask[KIN_CHUNK_WORDS];
    uint32_t chunk;
    uint32_t count;
} kin_span;

/*
 * The matches of a query at one moment, in slot order. It lives in the caller's memory and holds no lock, so it can be
 * dropped at any point. While `*layout->epoch` equals `epoch`, the spans hold exactly the entities that match.
 */
typedef struct kin_cursor {
    kin_query query;
    kin_span *spans;
    size_t count; /* of entities */
    uint64_t epoch;
    uint32_t era;
    uint32_t span_count;
    uint32_t span;  /* the span at which kin_cursor_next continues; callers may set this and `index` */
    uint32_t index; /* within that span, up to KIN_CHUNK_SLOTS */
} kin_cursor;

/*
 * Collects the query's matches in `spans`, and returns the number of spans. If `capacity` spans are too few, it leaves
 * the cursor empty and returns a capacity that is large enough for a retry.
 */
uint32_t kin_cursor_open(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity);

/* Returns the next entity that still matches, or 0 at the end. */
kin_entity kin_cursor_next(kin_cursor *cursor);

/*
 * Finds the span's next run from `*index` on, and advances `*index`. Returns false at the end. The world must not have
 * changed since the span was made.
 */
bool kin_span_next_run(const kin_query *query, const kin_span *span, uint32_t *index, kin_run *run);

#endif
