/* The matches of a query, taken at one moment and kept by the caller. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_CURSOR_H
#define KIN_UNSTABLE_CURSOR_H

#include "kin/query.h"
#include "kin/unstable/ids.h"

/* kin_await for each of the query's terms. */
void kin_query_await(const kin_query *query);

/* The matches in one chunk. */
typedef struct kin_span {
    uint64_t mask[KIN_CHUNK_WORDS];
    uint32_t chunk;
    uint32_t count;
} kin_span;

/*
 * The matches of a query at one moment, in slot order. It lives in the caller's memory and holds no lock, so it can be
 * dropped at any point. While `*layout->epoch` equals `epoch`, the spans are exact.
 */
typedef struct kin_cursor {
    kin_query query;
    kin_span *spans;
    size_t count; /* of entities */
    uint64_t epoch;
    uint32_t era;
    uint32_t span_count;
    uint32_t span;  /* where kin_cursor_next goes on; callers may set both */
    uint32_t index; /* within that span, up to KIN_CHUNK_SLOTS */
} kin_cursor;

/* Returns its number of spans. If they do not fit, the cursor is empty, and the result is a capacity that will do. */
uint32_t kin_cursor_open(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity);

/* The next entity that still matches, or 0. */
kin_entity kin_cursor_next(kin_cursor *cursor);

/* The next run of a span from `*index` on, which it advances; false at the end. The world must not have changed. */
bool kin_span_next_run(const kin_query *query, const kin_span *span, uint32_t *index, kin_run *run);

#endif
