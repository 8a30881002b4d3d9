/* KIN_TERM_CHANGED: how a query's looks and walks use its baseline. */
#ifndef KIN_QUERY_CHANGED_H
#define KIN_QUERY_CHANGED_H

#include "changes/seen.h"

/* Checks a term, which lies in `parent` unless that is NULL. `number` is for messages. */
kin_status kin_changed_check(const kin_query *query, const kin_term *term, const kin_term *parent, unsigned number);

/* Returns a hash of the terms, which is the same in every process and after the types have been declared again. */
uint64_t kin_query_signature(const kin_query *query);

/* Gives the query's baseline a kin_seen if it has none. That is `former`, if it was made for the same terms. */
kin_status kin_changed_attach(const kin_query *query, kin_seen *former);

/*
 * Finds which matches of a query with KIN_QUERY_CHANGES are due, and starts a walk unless it has KIN_QUERY_LOOKS. Until
 * its next look or walk, a copy with KIN_QUERY_ONLY_DUE matches only those.
 */
kin_status kin_changed_prepare(const kin_query *query);

static inline kin_seen *kin_query_seen(const kin_query *query) {
    return query->baseline ? query->baseline->seen : NULL;
}

/* Returns the subset of `bits`, in one mask word of a chunk, that kin_changed_prepare has found to be due. */
static inline uint64_t kin_changed_keep_due(const kin_query *query, uint32_t chunk, uint32_t word, uint64_t bits) {
    const kin_seen_page *page = kin_seen_page_of(kin_query_seen(query), chunk);
    return page ? bits & ~page->unchanged[word] : bits;
}

/* Returns whether an entity that matches the other terms is due. */
bool kin_changed_is_due(const kin_query *query, uint32_t slot);

/* Notes that a walk of the query has reached an entity. It does nothing for a look. */
void kin_changed_reach_entity(const kin_query *query, kin_entity entity);

/* Notes that a cursor with KIN_QUERY_CHANGES has reached a span's rows from the index `from` to before `to`. */
void kin_changed_reach_rows(const kin_cursor *cursor, const kin_span *span, uint32_t from, uint32_t to);

/* Notes that those rows go to code that may write anything. */
static inline void kin_cursor_note_taken(kin_cursor *cursor, const kin_span *span, uint32_t from, uint32_t to) {
    if (cursor->query.traits & KIN_QUERY_CHANGES) kin_changed_reach_rows(cursor, span, from, to);
    cursor->values_may_differ = cursor->query.traits & KIN_QUERY_VALUES;
}

/* Makes the entities of a span's rows due again from the index `from` on, since a job failed at an earlier row. */
void kin_changed_unreach_rows(kin_seen *seen, const kin_cursor *cursor, const kin_span *span, uint32_t from);

#endif
