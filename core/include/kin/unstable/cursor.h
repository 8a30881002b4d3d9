/* The matches of a query, taken at one moment and kept by the caller. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_CURSOR_H
#define KIN_UNSTABLE_CURSOR_H

#include "kin/unstable/ids.h"
#include "kin/unstable/terms.h"

/* Calls kin_await for each of the query's terms. */
void kin_query_await(const kin_query *query);

/* Does the same for the terms that read values in order to match. */
void kin_query_await_values(const kin_query *query);

/*
 * The matches in one chunk. With KIN_QUERY_LISTED it is instead up to KIN_CHUNK_SLOTS rows of the list, and `chunk`
 * only ascends. With KIN_QUERY_POOLED that is the number of a block of link records.
 */
typedef struct kin_span {
    uint64_t mask[KIN_CHUNK_WORDS];
    uint32_t chunk;
    uint32_t count;
    uint32_t page; /* its rows start at `page` * KIN_CHUNK_SLOTS in the cursor's columns */
} kin_span;

/*
 * The rows of a query at one moment, in the order of its walks. It lives in the caller's memory and holds no lock, so
 * it can be dropped at any point. While `*layout->epoch` equals `epoch`, the spans hold exactly the entities that
 * match.
 */
typedef struct kin_cursor {
    kin_query query;
    kin_span *spans;
    size_t count; /* of rows */
    uint64_t epoch;
    uint32_t era;
    uint32_t span_count;
    uint32_t span;  /* the span at which kin_cursor_next continues; callers may set this and `index` */
    uint32_t index; /* within that span, up to KIN_CHUNK_SLOTS */

    /*
     * With KIN_QUERY_COLUMNS, the memory after the spans holds columns of `stride` ids: the entities if the rows are
     * listed, then the variables, and from the column `first_holder` on the arguments' holders. Otherwise it is NULL.
     */
    kin_entity *columns;
    size_t stride;
    uint32_t first_holder;
    bool lacks_columns; /* they are not filled until kin_cursor_fill_columns is called */
    kin_entity last;    /* what kin_cursor_next returned last */

    bool values_may_differ; /* with KIN_QUERY_VALUES: code has run that may have written what later rows match by */
    bool is_in_task;
    /* With KIN_QUERY_CHANGES, in a task: receives the place after the last row taken, as `chunk` * 1024 + index. */
    uint32_t *reached;
} kin_cursor;

/*
 * Collects the query's rows in the memory at `spans`, and returns how much of it that takes, counted in spans. If
 * `capacity` is too small, it leaves the cursor empty and returns a capacity that is large enough for a retry. If the
 * query has any traits, the caller must ask kin_query_failure after this call, and again after the walk. For a query
 * with a baseline this starts a walk, unless the query comes from kin_query_looking.
 */
uint32_t kin_cursor_open(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity);

/* Does the same straight after a call that lacked capacity, and may use the rows that were found then. */
uint32_t kin_cursor_retry(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity);

/*
 * Fills the columns of the rows that are left, if the cursor lacks them. Call it before the world can change. Only the
 * vector engine can run rows without them, and the other ways of taking rows call this themselves.
 */
void kin_cursor_fill_columns(kin_cursor *cursor);

/* Returns the query that kin_cursor_next needs, in which the rows of one entity are adjacent. */
static inline kin_query kin_query_by_entity(const kin_query *query) {
    kin_query result = *query;
    result.traits &= ~(uint32_t)KIN_QUERY_POOLED;
    return result;
}

/* Returns a query that has the same rows and does not sort them, for counting. */
static inline kin_query kin_query_unsorted(const kin_query *query) {
    kin_query result = *query;
    result.traits &= ~(uint32_t)KIN_QUERY_ORDERED;
    return result;
}

/* Returns the next entity that still matches, or 0 at the end. An entity with several rows is returned once. */
kin_entity kin_cursor_next(kin_cursor *cursor);

/*
 * Finds the span's next run from `*index` on, and advances `*index`. Returns false at the end. The world must not have
 * changed since the span was made.
 */
bool kin_span_next_run(const kin_query *query, const kin_span *span, uint32_t *index, kin_run *run);

/* Does the same for a span of a cursor, and leaves out the rows that no longer have the values that they must. */
bool kin_cursor_next_run(const kin_cursor *cursor, const kin_span *span, uint32_t *index, kin_run *run);

#endif
