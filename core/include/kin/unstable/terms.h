/* What follows from a query's terms alone: its traits and its arguments. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_TERMS_H
#define KIN_UNSTABLE_TERMS_H

#include "kin/query.h"

/* The bits of a query's `traits`. A query with none needs only the masks of its types. */
enum {
    KIN_QUERY_JOINS = 1,              /* some term needs a plan (core/src/query/join_plan.h) */
    KIN_QUERY_COLUMNS = 2,            /* a cursor keeps columns, with each row's variables and holders */
    KIN_QUERY_LISTED = 4,             /* the rows are a list of their own, and do not lie at their entities' slots */
    KIN_QUERY_POOLED = 8,             /* the rows are listed in the order of a link type's records */
    KIN_QUERY_ORDERED = 128,          /* the list is sorted by KIN_TERM_ORDER terms */
    KIN_QUERY_NO_RUNS = 16,           /* each_chunk refuses it */
    KIN_QUERY_VALUES = 1 << 8,        /* it has a KIN_TERM_WHERE */
    KIN_QUERY_JOINED_VALUES = 1 << 9, /* one of those lies in a subquery that needs a plan */
    KIN_QUERY_CHANGES = 1 << 10,      /* it has a KIN_TERM_CHANGED */
    KIN_QUERY_LOOKS = 1 << 11,        /* a cursor leaves the baseline as it is; see kin_query_looking */
    KIN_QUERY_ONLY_DUE = 1 << 12      /* while a cursor opens: a scan leaves out the matches that are not due */
};

#define KIN_LAST_TERM_OP KIN_TERM_ORDER

/* Returns a copy of the query whose cursors only look, and so leave its changes due. */
static inline kin_query kin_query_looking(const kin_query *query) {
    kin_query looking = *query;
    if (looking.traits & KIN_QUERY_CHANGES) looking.traits |= KIN_QUERY_LOOKS;
    return looking;
}

/*
 * Returns whether a row that writes this field of its own entity may change whether another row matches, as it may
 * through a KIN_TERM_WHERE inside a KIN_TERM_ON.
 */
bool kin_query_rows_may_share(const kin_query *query, kin_field field);

/*
 * Returns the query's KIN_TERM_WHERE if it is the only term that a row may stop matching without a structural change,
 * and its field takes one byte, as an enum or a boolean does. Otherwise returns NULL.
 */
const kin_term *kin_query_byte_test(const kin_query *query);

/* Returns whether matching the term reads the values of its `type`, whatever its `access`. */
static inline bool kin_term_reads_values(const kin_term *term) {
    return term->op == KIN_TERM_WHERE || (term->op == KIN_TERM_CHANGED && term->type) ||
           (term->op == KIN_TERM_ORDER && term->field);
}

/* Returns the term after this one and all that lie inside it. */
static inline const kin_term *kin_term_after(const kin_term *term) {
    return term + 1 + term->nested;
}

static inline bool kin_term_is_edge(const kin_term *term) {
    return term->op == KIN_TERM_EDGE || term->op == KIN_TERM_EDGES;
}

/* Returns whether the term's `type` means anything. */
static inline bool kin_term_takes_type(const kin_term *term) {
    const kin_term_op op = term->op;
    if (op == KIN_TERM_CHANGED) return term->type != 0;
    if (op == KIN_TERM_ORDER) return term->field != 0;
    return op != KIN_TERM_CLUSTER && op != KIN_TERM_STEP && !(op >= KIN_TERM_IS && op <= KIN_TERM_EITHER);
}

/* Returns the size of a copy of the terms, with their texts. It is a multiple of 8. */
size_t kin_terms_size(const kin_term *terms, size_t count);

/* Copies the terms and their texts into `memory`, which has the size that kin_terms_size gives, and returns it. */
const kin_term *kin_terms_copy(void *memory, const kin_term *terms, size_t count);

/*
 * An argument is a value that the query passes after the entity. Its holder is the entity that has the value. For a
 * variable that is the entity itself, and for an edge it is the link's target. Start the struct zeroed.
 */
typedef struct kin_argument {
    const kin_term *term;
    bool is_outermost; /* it lies inside no other term */
    bool is_own;       /* its holder is the row's entity, or none */
    /*
     * In a query with KIN_QUERY_COLUMNS: whether the cursor keeps a column of its holders, and which of the columns of
     * holders that is. An edge has three: the targets, the entities that link to them, and the records' numbers.
     */
    bool has_column;
    uint32_t column;
    uint32_t column_count;       /* of this argument and the earlier ones */
    const kin_term *nesting_end; /* the end of the outermost term that `term` lies inside, or else of `term` */
} kin_argument;

enum {
    KIN_EDGE_COLUMNS = 3
};

/* Moves to the query's next argument. Returns false after the last. */
bool kin_query_next_argument(const kin_query *query, kin_argument *argument);

#endif
