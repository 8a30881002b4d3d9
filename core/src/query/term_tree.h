/* Questions about the tree that a query's terms form. */
#ifndef KIN_QUERY_TERM_TREE_H
#define KIN_QUERY_TERM_TREE_H

#include "kin/unstable/terms.h"

/* A register holds the entity that a variable stands for. A set of registers has a bit for each. */
enum {
    KIN_THIS_REGISTER = 0,                      /* the registers from 1 on are the variables of that number */
    KIN_EDGES_REGISTER = KIN_MAX_VARIABLES + 1, /* the target of a KIN_TERM_EDGES, which need not be alive */
    KIN_REGISTER_COUNT,
    KIN_GIVEN = KIN_REGISTER_COUNT /* stands in place of a register, for the `target` of a term */
};

/* Returns the register of the term's x, or KIN_GIVEN. */
static inline uint32_t kin_term_register(const kin_term *term) {
    if (term->op == KIN_TERM_EDGES) return KIN_EDGES_REGISTER;
    return term->variable == KIN_THIS ? KIN_THIS_REGISTER : term->variable ? term->variable : KIN_GIVEN;
}

/* Returns whether the term's nested terms are queries of their own. */
static inline bool kin_term_has_subqueries(const kin_term *term) {
    return term->op == KIN_TERM_UNLESS || term->op == KIN_TERM_EITHER;
}

/* Returns whether the term joins its subject to its x by a link, a path of links, or identity. */
static inline bool kin_term_ties(const kin_term *term) {
    return term->op == KIN_TERM_TARGET || term->op == KIN_TERM_REACHES || term->op == KIN_TERM_IS ||
           kin_term_is_edge(term);
}

/* Returns whether scan.c matches the term by itself, a word of slots at a time. The other terms need a plan. */
static inline bool kin_term_is_plain(const kin_term *term) {
    switch (term->op) {
    case KIN_TERM_TARGET: return !term->variable;
    case KIN_TERM_VIA: return !term->nested && !term->optional;
    default: return term->op <= KIN_TERM_CLUSTER || term->op > KIN_TERM_EITHER;
    }
}

/* Returns whether the term is an argument, unless it lies in a subquery. */
static inline bool kin_term_passes_value(const kin_term *term) {
    switch (term->op) {
    case KIN_TERM_HAS:
    case KIN_TERM_OPTIONAL:
    case KIN_TERM_VIA:
    case KIN_TERM_UP:
    case KIN_TERM_EDGE:
    case KIN_TERM_EDGES:
    case KIN_TERM_VARIABLE: return term->access != KIN_NO_ACCESS;
    default: return false;
    }
}

/* Returns the type that the term's subject must have, or 0. */
static inline kin_type kin_term_required_type(const kin_term *term) {
    switch (term->op) {
    case KIN_TERM_HAS:
    case KIN_TERM_TARGET:
    case KIN_TERM_LINKED:
    case KIN_TERM_EDGE:
    case KIN_TERM_EDGES:
    case KIN_TERM_WHERE:
    case KIN_TERM_REACHES: return term->type;
    case KIN_TERM_ORDER: return term->field ? term->type : 0;
    case KIN_TERM_VIA:
    case KIN_TERM_UP: return term->optional ? 0 : term->link;
    default: return 0;
    }
}

/* Returns the registers that the terms use. Those that only subqueries use are left out, unless `at_any_depth`. */
uint32_t kin_terms_registers(const kin_term *first, const kin_term *end, bool at_any_depth);

/* Returns the registers, other than that of the row's entity, whose values tell a query's rows apart. */
static inline uint32_t kin_query_row_registers(const kin_query *query) {
    return kin_terms_registers(query->terms, query->terms + query->term_count, false) & ~(1U << KIN_THIS_REGISTER);
}

/*
 * Adds to `registers` those that the terms tie to them or to a given entity. `subject` is the terms' register, or
 * KIN_GIVEN. If `world` is given, it adds only those that can have just one value.
 */
uint32_t kin_terms_tied(const kin_term *first, const kin_term *end, uint32_t subject, uint32_t registers,
                        const kin_world *world);

/* Returns how many columns of holders a cursor keeps for the query. */
uint32_t kin_query_holder_columns(const kin_query *query);

/* Returns the query's KIN_TERM_EDGES, or NULL. */
const kin_term *kin_query_edges_term(const kin_query *query);

/* Writes the name of a register. Returns `name`. */
const char *kin_query_register_name(const kin_query *query, uint32_t number, char *name, size_t size);

#endif
