/* Copies terms, lists a query's arguments, and works out which variables its terms use and tie. */
#include "query/term_tree.h"

#include "kin/unstable/world_layout.h"

#include <stdio.h>
#include <string.h>

size_t kin_terms_size(const kin_term *terms, size_t count) {
    size_t size = count * sizeof *terms;
    for (size_t i = 0; i < count; i++)
        size += terms[i].text.length;
    return (size + 7) / 8 * 8;
}

const kin_term *kin_terms_copy(void *memory, const kin_term *terms, size_t count) {
    kin_term *copies = memory;
    char *bytes = (char *)(copies + count);
    for (size_t i = 0; i < count; i++) {
        copies[i] = terms[i];
        if (!terms[i].text.length) continue;
        copies[i].text.bytes = memcpy(bytes, terms[i].text.bytes, terms[i].text.length);
        bytes += terms[i].text.length;
    }
    return copies;
}

bool kin_query_next_argument(const kin_query *query, kin_argument *argument) {
    if (query->term_count == 0) return false;
    const kin_term *term = argument->term ? argument->term + 1 : query->terms, *end = query->terms + query->term_count;
    for (; term != end; term = kin_term_has_subqueries(term) ? kin_term_after(term) : term + 1) {
        const bool is_outermost = !argument->nesting_end || term >= argument->nesting_end;
        if (is_outermost) argument->nesting_end = kin_term_after(term);
        if (!kin_term_passes_value(term)) continue;
        argument->term = term;
        argument->is_outermost = is_outermost;
        argument->is_own = is_outermost && (term->op == KIN_TERM_HAS || term->op == KIN_TERM_OPTIONAL);
        argument->has_column =
            !argument->is_own || (term->op == KIN_TERM_OPTIONAL && (query->traits & KIN_QUERY_LISTED));
        argument->column = argument->column_count;
        argument->column_count += kin_term_is_edge(term) ? KIN_EDGE_COLUMNS : argument->has_column;
        return true;
    }
    return false;
}

uint32_t kin_query_holder_columns(const kin_query *query) {
    kin_argument argument = {0};
    while (kin_query_next_argument(query, &argument))
        continue;
    return argument.column_count;
}

static uint32_t bit_of(uint32_t number) {
    return number == KIN_GIVEN ? 0 : 1U << number;
}

uint32_t kin_terms_registers(const kin_term *first, const kin_term *end, bool at_any_depth) {
    uint32_t registers = 0;
    for (const kin_term *term = first; term != end; term++) {
        registers |= bit_of(kin_term_register(term));
        if (!at_any_depth && kin_term_has_subqueries(term)) term += term->nested;
    }
    return registers;
}

static uint32_t tie_once(const kin_term *first, const kin_term *end, uint32_t subject, uint32_t tied,
                         const kin_world *world) {
    for (const kin_term *term = first; term != end; term = kin_term_after(term)) {
        const uint32_t object = kin_term_register(term);
        if (term->op == KIN_TERM_ON || term->op == KIN_TERM_GROUP)
            tied = tie_once(term + 1, kin_term_after(term), term->op == KIN_TERM_ON ? object : subject, tied, world);
        if (!kin_term_ties(term)) continue;
        const bool goes_back = !world || term->op == KIN_TERM_IS;
        const bool goes_forward =
            goes_back || (term->op != KIN_TERM_REACHES && kin_layout_of(world)->stores[term->type]->kind == KIN_LINK);
        if (goes_forward && !(bit_of(subject) & ~tied)) tied |= bit_of(object);
        if (goes_back && !(bit_of(object) & ~tied)) tied |= bit_of(subject);
    }
    return tied;
}

uint32_t kin_terms_tied(const kin_term *first, const kin_term *end, uint32_t subject, uint32_t registers,
                        const kin_world *world) {
    for (uint32_t more; (more = tie_once(first, end, subject, registers, world)) != registers;)
        registers = more;
    return registers;
}

const kin_term *kin_query_edges_term(const kin_query *query) {
    for (uint32_t i = 0; i < query->term_count; i++)
        if (query->terms[i].op == KIN_TERM_EDGES) return &query->terms[i];
    return NULL;
}

const char *kin_query_register_name(const kin_query *query, uint32_t number, char *name, size_t size) {
    if (number == KIN_THIS_REGISTER || number == KIN_EDGES_REGISTER) {
        (void)snprintf(name, size, "%s", number == KIN_THIS_REGISTER ? "this" : "its target");
        return name;
    }
    (void)snprintf(name, size, "variable %u", (unsigned)number);
    for (uint32_t i = 0; i < query->term_count; i++) {
        const kin_text text = query->terms[i].text;
        if (query->terms[i].variable == number && text.length)
            (void)snprintf(name, size, "'%.*s'", (int)(text.length < size ? text.length : size), text.bytes);
    }
    return name;
}
