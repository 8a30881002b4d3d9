/*
 * KIN_TERM_WHERE. It reads values, which change while the epoch stays the same, so its rows are tested again at their
 * turn even in a world whose structure has not changed.
 */
#ifndef KIN_QUERY_WHERE_H
#define KIN_QUERY_WHERE_H

#include "kin/unstable/cursor.h"
#include "world/world_state.h"

/* Checks a term's field and value. `number` is for messages. */
kin_status kin_where_check(kin_world *world, const kin_term *term, unsigned number);

/* Returns KIN_QUERY_VALUES and KIN_QUERY_JOINED_VALUES, as they apply to the query. */
uint32_t kin_where_traits(const kin_query *query);

/* Returns the subset of `bits`, in one mask word of a chunk, whose entities have the term's value. */
uint64_t kin_where_word_matches(const kin_world *world, const kin_term *term, uint32_t chunk, uint32_t word,
                                uint64_t bits);

/*
 * Returns the subset of a span's rows in `bits` that still match, given that only values can have changed since the
 * cursor was opened. It leaves out the terms that make KIN_QUERY_JOINED_VALUES, and is safe on worker threads.
 */
uint64_t kin_where_recheck(const kin_cursor *cursor, const kin_span *span, uint32_t word, uint64_t bits);

/* Returns the term's value as text if the field is a string or an enum, and otherwise a text without bytes. */
kin_text kin_where_text(const kin_world *world, const kin_term *term);

#endif
