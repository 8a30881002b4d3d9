/* Opening the cursor of a query whose rows need a plan, or columns. */
#ifndef KIN_QUERY_LISTING_H
#define KIN_QUERY_LISTING_H

#include "kin/unstable/cursor.h"
#include "query/join_run.h"

/* Does the work of kin_cursor_open, on a cursor that is empty. A retry may use the rows that the last call found. */
uint32_t kin_listing_open(kin_cursor *cursor, uint32_t capacity, bool is_retry);

/* Does the same for a query with KIN_QUERY_POOLED (pooled_rows.c). */
uint32_t kin_pooled_rows_open(kin_cursor *cursor, uint32_t capacity);

/*
 * Places the cursor's columns, of `stride` rows each, after `span_count` spans. Returns the capacity that this takes,
 * and changes nothing if that is above `capacity`.
 */
uint32_t kin_cursor_lay_out(kin_cursor *cursor, uint32_t span_count, size_t stride, uint32_t capacity);

static inline kin_join_columns kin_cursor_columns(const kin_cursor *cursor, const kin_span *span) {
    kin_entity *first = cursor->columns + (size_t)span->page * KIN_CHUNK_SLOTS;
    if (!(cursor->query.traits & KIN_QUERY_LISTED)) return (kin_join_columns){NULL, first, cursor->stride};
    return (kin_join_columns){first, first + cursor->stride, cursor->stride};
}

/* Returns a span's part of one of the cursor's columns of holders. */
static inline const kin_entity *kin_cursor_holders(const kin_cursor *cursor, const kin_span *span, uint32_t column) {
    return cursor->columns + (cursor->first_holder + column) * cursor->stride + (size_t)span->page * KIN_CHUNK_SLOTS;
}

#endif
