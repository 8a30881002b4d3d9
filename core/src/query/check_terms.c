/* Checks a query's terms, and works out its traits. */
#include "kin/unstable/link_records.h"
#include "query/changed.h"
#include "query/scan.h"
#include "query/sort_rows.h"
#include "query/where.h"

static bool takes_variable(kin_term_op op) {
    return op == KIN_TERM_TARGET || op == KIN_TERM_EDGE || (op >= KIN_TERM_REACHES && op <= KIN_TERM_ON);
}

/* Returns what is wrong with a term's place in the tree or with its members, or NULL. */
static const char *find_fault(const kin_term *term, const kin_term *end, const kin_term *parent) {
    const kin_term_op op = term->op;
    if ((unsigned)op > KIN_LAST_TERM_OP || (unsigned)term->access > KIN_NO_ACCESS) return "has an unknown op or access";
    if (term->nested >= (size_t)(end - term)) return "has more nested terms than follow it";
    if (term->nested && op != KIN_TERM_VIA && !(op >= KIN_TERM_ON && op <= KIN_TERM_EITHER))
        return "takes no nested terms";
    if ((op == KIN_TERM_STEP) != (parent && parent->op == KIN_TERM_VIA)) return "is out of place: steps lie in a via";
    if (op == KIN_TERM_ORDER && parent) return "is an order, which lies inside no other term";
    if (term->variable && !takes_variable(op)) return "takes no variable";
    if (op == KIN_TERM_VARIABLE && !term->variable) return "names no variable";
    if (term->variable > KIN_MAX_VARIABLES && term->variable != KIN_THIS) return "has a variable past the limit";
    if (term->optional && op != KIN_TERM_VIA && op != KIN_TERM_UP) return "cannot be optional";
    return term->text.length && !term->text.bytes ? "has a text with no bytes" : NULL;
}

static kin_status check_types(kin_world *world, const kin_term *term, unsigned number) {
    const kin_term_op op = term->op;
    if (op == KIN_TERM_ORDER) return kin_sort_check_key(world, term);
    const kin_typedef *type = kin_typedef_of(world, term->type), *link = kin_typedef_of(world, term->link);
    if (kin_term_takes_type(term) && !type)
        return kin_fail(world, KIN_ERR_TYPE, "query term %u names no declared type", number);
    if ((op == KIN_TERM_LINKED || (kin_term_ties(term) && op != KIN_TERM_IS)) && !kin_is_link(type))
        return kin_fail(world, KIN_ERR_TYPE, "query term %u: %s is not a link type", number, kin_name_of(type));
    if (kin_term_is_edge(term) && !kin_link_fields_declarer(world, term->type))
        return kin_fail(world, KIN_ERR_TYPE, "%s has no fields, so its links have no edges to pass", kin_name_of(type));
    if ((op != KIN_TERM_VIA && op != KIN_TERM_UP && op != KIN_TERM_STEP) || (link && link->store.kind == KIN_LINK))
        return KIN_OK;
    return kin_fail(world, KIN_ERR_TYPE, "query term %u: %s can only be reached by a single link", number,
                    type ? kin_name_of(type) : "a type");
}

static kin_status check_tree(const kin_query *query, const kin_term *first, const kin_term *end, const kin_term *parent,
                             int depth) {
    kin_world *world = query->world;
    if (depth > KIN_MAX_TERM_DEPTH && first != end)
        return kin_fail(world, KIN_ERR_LIMIT, "terms are nested at most %d levels deep", KIN_MAX_TERM_DEPTH);
    for (const kin_term *term = first; term != end; term = kin_term_after(term)) {
        const unsigned number = (unsigned)(term - query->terms);
        const char *fault = find_fault(term, end, parent);
        if (fault) return kin_fail(world, KIN_ERR_ARGUMENT, "query term %u %s", number, fault);
        if (term->op == KIN_TERM_EDGES && (parent || term != kin_query_edges_term(query)))
            return kin_fail(world, KIN_ERR_ARGUMENT,
                            "an edge with no target stands once in a query, and in no other term");
        kin_status status = check_types(world, term, number);
        if (status == KIN_OK && term->op == KIN_TERM_WHERE) status = kin_where_check(world, term, number);
        if (status == KIN_OK && term->op == KIN_TERM_CHANGED) status = kin_changed_check(query, term, parent, number);
        if (status == KIN_OK && term->nested)
            status = check_tree(query, term + 1, kin_term_after(term), term, depth + 1);
        if (status != KIN_OK) return status;
    }
    return KIN_OK;
}

static kin_status check_scope(const kin_query *query, const kin_term *first, const kin_term *end, uint32_t subject,
                              uint32_t outer);

static kin_status check_subqueries(const kin_query *query, const kin_term *first, const kin_term *end, uint32_t subject,
                                   uint32_t registers) {
    kin_status status = KIN_OK;
    for (const kin_term *term = first; status == KIN_OK && term != end; term = kin_term_after(term)) {
        const kin_term *after = kin_term_after(term);
        if (term->op == KIN_TERM_UNLESS) {
            status = check_scope(query, term + 1, after, subject, registers);
        } else if (term->op == KIN_TERM_EITHER) {
            for (const kin_term *inner = term + 1; status == KIN_OK && inner != after; inner = kin_term_after(inner))
                status = check_scope(query, inner, kin_term_after(inner), subject, registers);
        } else if (term->nested) {
            const uint32_t inner_subject = term->op == KIN_TERM_ON ? kin_term_register(term) : subject;
            status = check_subqueries(query, term + 1, after, inner_subject, registers);
        }
    }
    return status;
}

/* Checks that a query or subquery ties each variable that it brings in. `outer` has the registers that it is given. */
static kin_status check_scope(const kin_query *query, const kin_term *first, const kin_term *end, uint32_t subject,
                              uint32_t outer) {
    const uint32_t registers = outer | kin_terms_registers(first, end, false);
    const uint32_t untied = registers & ~kin_terms_tied(first, end, subject, outer, NULL);
    if (!untied) return check_subqueries(query, first, end, subject, registers);
    char name[KIN_ERROR_SIZE / 2];
    return kin_fail(query->world, KIN_ERR_ARGUMENT,
                    "the variable %s is not tied to the row's entity, or to a given one, by link terms%s",
                    kin_query_register_name(query, kin_lowest_bit(untied), name, sizeof name),
                    first == query->terms ? " outside none and any" : " in its none or any");
}

static uint32_t traits_of(const kin_query *query) {
    const kin_term *end = query->terms + query->term_count;
    uint32_t joining = 0, argument_count = 0, traits = 0;
    for (const kin_term *term = query->terms; term != end; term = kin_term_after(term)) {
        joining += !kin_term_is_plain(term) || term->op == KIN_TERM_ORDER;
        if (term->op == KIN_TERM_ORDER)
            traits |= KIN_QUERY_ORDERED | KIN_QUERY_LISTED | KIN_QUERY_COLUMNS | KIN_QUERY_NO_RUNS;
        if (term->op == KIN_TERM_CHANGED) traits |= KIN_QUERY_CHANGES;
        if (term->op == KIN_TERM_WHERE) traits |= KIN_QUERY_VALUES;
    }
    if (!joining) return traits;
    traits |= KIN_QUERY_JOINS | kin_where_traits(query);
    for (kin_argument argument = {0}; kin_query_next_argument(query, &argument); argument_count++) {
        if (!argument.is_outermost || !kin_term_is_plain(argument.term)) traits |= KIN_QUERY_COLUMNS;
        if (kin_term_is_edge(argument.term) || argument.term->op == KIN_TERM_VARIABLE) traits |= KIN_QUERY_NO_RUNS;
    }
    const uint32_t registers = kin_query_row_registers(query), own = 1U << KIN_THIS_REGISTER;
    const kin_term *edges = kin_query_edges_term(query);
    if (registers) traits |= KIN_QUERY_COLUMNS | KIN_QUERY_NO_RUNS;
    if (edges || (registers & ~kin_terms_tied(query->terms, end, KIN_THIS_REGISTER, own, query->world)))
        traits |= KIN_QUERY_LISTED;
    /* A baseline needs the rows of an entity side by side, which they are not in a pool. */
    if (traits & KIN_QUERY_CHANGES) return traits;
    if (edges && edges->access != KIN_NO_ACCESS && joining == 1 && argument_count == 1) traits |= KIN_QUERY_POOLED;
    return traits;
}

kin_status kin_query_init(kin_query *query, kin_world *world, const kin_term *terms, size_t term_count) {
    if (term_count > KIN_MAX_TERMS)
        return kin_fail(world, KIN_ERR_LIMIT, "a query has at most %d terms", KIN_MAX_TERMS);
    if (term_count && !terms) return kin_fail(world, KIN_ERR_ARGUMENT, "the query's terms are NULL");
    kin_query checked = {.world = world, .terms = terms, .term_count = (uint32_t)term_count};
    if (term_count) {
        kin_status status = check_tree(&checked, terms, terms + term_count, NULL, 0);
        if (status == KIN_OK) checked.traits = traits_of(&checked);
        if (status == KIN_OK && checked.traits)
            status = check_scope(&checked, terms, terms + term_count, KIN_THIS_REGISTER, 1U << KIN_THIS_REGISTER);
        if (status != KIN_OK) return status;
    }
    if (checked.traits) checked.serial = ++world->query_count;
    *query = checked;
    kin_query_index(query);
    return KIN_OK;
}
