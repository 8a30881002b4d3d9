/* Describes a plan in words. */
#include "query/join_run.h"
#include "query/scan.h"
#include "types/type_registry.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

typedef struct writer {
    const kin_query *query;
    char *text;
    size_t size, length;
} writer;

static void append(writer *self, const char *format, ...) KIN_PRINTF(2);

static void append(writer *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t room = self->length < self->size ? self->size - self->length : 0;
    const int length = vsnprintf(room ? self->text + self->length : NULL, room, format, arguments);
    va_end(arguments);
    if (length > 0) self->length += (size_t)length;
}

enum {
    NAME_SIZE = 64
};

static const char *name_of(const writer *self, kin_join_operand operand, char *name) {
    if (operand.number != KIN_GIVEN) return kin_query_register_name(self->query, operand.number, name, NAME_SIZE);
    (void)snprintf(name, NAME_SIZE, "entity %" PRIu64, self->query->terms[operand.term].target);
    return name;
}

static const char *type_name(const writer *self, kin_type type) {
    return kin_name_of((const kin_typedef *)self->query->world->layout.stores[type]);
}

static void describe_path(writer *self, const kin_term *term) {
    for (const kin_term *step = term; step != kin_term_after(term); step++)
        append(self, "%s%s", step == term ? " along " : ", then ", type_name(self, step->link));
}

/* Describes what the plain terms among these ask of an entity. Returns whether they ask anything. */
static bool describe_plain_terms(writer *self, const kin_term *first, const kin_term *end) {
    bool has_said = false;
    for (const kin_term *term = first, *last = NULL; term != end; last = term, term = kin_term_after(term)) {
        if (!kin_term_is_plain(term) || term->op == KIN_TERM_OPTIONAL) continue;
        if (term->op != KIN_TERM_CLUSTER && !term->type) continue;
        const bool is_alternative = last && (term->op == KIN_TERM_ANY || term->op == KIN_TERM_CHANGED) &&
                                    last->op == term->op && last->group == term->group;
        append(self, "%s", is_alternative ? " or " : has_said ? " and " : " ");
        has_said = true;
        switch (term->op) {
        case KIN_TERM_CLUSTER: append(self, "lies in cluster %" PRIu32, term->group); break;
        case KIN_TERM_WHERE:
        case KIN_TERM_CHANGED:
            append(self, term->op == KIN_TERM_WHERE ? "has the given %s" : "is new or differs in %s",
                   type_name(self, term->type));
            if (term->field) append(self, ".%s", kin_types_field_name(self->query->world, term->field));
            break;
        case KIN_TERM_NOT: append(self, "lacks %s", type_name(self, term->type)); break;
        case KIN_TERM_LINKED: append(self, "has a target of %s", type_name(self, term->type)); break;
        case KIN_TERM_TARGET:
            append(self, "links to entity %" PRIu64 " by %s", term->target, type_name(self, term->type));
            break;
        case KIN_TERM_VIA:
            append(self, "finds %s", type_name(self, term->type));
            describe_path(self, term);
            break;
        default: append(self, "%s%s", is_alternative ? "" : "has ", type_name(self, term->type));
        }
    }
    return has_said;
}

static void describe_own_terms(writer *self) {
    const kin_query *query = self->query;
    if (!query->term_count || !describe_plain_terms(self, query->terms, query->terms + query->term_count))
        append(self, " is alive");
}

static void describe_following(writer *self, const kin_join_step *step, const char *subject, const char *object) {
    const kin_typedef *link =
        (const kin_typedef *)self->query->world->layout.stores[self->query->terms[step->term].type];
    append(self, "follow %s %sfrom %s to %s%s", kin_name_of(link), step->is_backward ? "back " : "",
           step->is_backward ? object : subject, step->op == KIN_JOIN_FOLLOW ? "" : "each ",
           step->is_backward ? subject : object);
    if (step->op == KIN_JOIN_FOLLOW_PATHS) append(self, ", at any depth");
    if (step->is_backward)
        append(self, ", through %s", link->rules.inverse ? kin_name_of(link->rules.inverse) : "a reverse index");
}

static void describe_step(writer *self, const kin_join_step *step) {
    if (step->op == KIN_JOIN_SCAN || step->op == KIN_JOIN_OWN) {
        append(self, step->op == KIN_JOIN_SCAN ? "scan for each entity that" : "test that this");
        describe_own_terms(self);
        if (step->op == KIN_JOIN_SCAN) append(self, " (at most %" PRIu64 ")", (uint64_t)kin_scan_estimate(self->query));
        return;
    }
    const kin_term *term = &self->query->terms[step->term];
    char subject[NAME_SIZE], object[NAME_SIZE];
    name_of(self, step->subject, subject);
    name_of(self, step->object, object);
    switch (step->op) {
    case KIN_JOIN_ALIVE: append(self, "test that %s is alive", subject); break;
    case KIN_JOIN_HAS:
    case KIN_JOIN_PLAIN:
        append(self, "test that %s", subject);
        describe_plain_terms(self, term, term + step->term_count);
        break;
    case KIN_JOIN_LINKS:
        append(self, "test that %s links to %s by %s", subject, object, type_name(self, term->type));
        break;
    case KIN_JOIN_REACHES:
        append(self, "test that %s reaches %s by %s", subject, object, type_name(self, term->type));
        break;
    case KIN_JOIN_IS: append(self, "test that %s is %s", subject, object); break;
    case KIN_JOIN_UNLESS: append(self, "test that this finds nothing:"); break;
    case KIN_JOIN_EITHER: append(self, "test that one of these finds something:"); break;
    case KIN_JOIN_COPY:
        append(self, "let %s be %s", step->is_backward ? subject : object, step->is_backward ? object : subject);
        break;
    case KIN_JOIN_HOLDERS:
        append(self, "scan for each %s that has %s (%" PRIu32 ")", subject,
               type_name(self, kin_term_required_type(term)),
               self->query->world->layout.stores[kin_term_required_type(term)]->population);
        break;
    case KIN_JOIN_VIA:
    case KIN_JOIN_UP:
        append(self, "find %s%s from %s", step->op == KIN_JOIN_UP ? "the nearest " : "", type_name(self, term->type),
               subject);
        describe_path(self, term);
        if (term->optional) append(self, ", if there is one");
        break;
    case KIN_JOIN_EDGE:
        append(self, "find the record of %s from %s to %s", type_name(self, term->type), subject, object);
        break;
    default: describe_following(self, step, subject, object);
    }
}

static void describe_order(writer *self) {
    const char *start = "sort the rows by ";
    for (uint32_t i = 0; i < self->query->term_count; i++) {
        const kin_term *key = &self->query->terms[i];
        if (key->op != KIN_TERM_ORDER) continue;
        append(self, "%s%s", start, key->descending ? "descending " : "");
        if (key->field)
            append(self, "%s.%s", type_name(self, key->type), kin_types_field_name(self->query->world, key->field));
        else
            append(self, "depth along %s", type_name(self, key->link));
        start = ", then ";
    }
    if (self->query->traits & KIN_QUERY_ORDERED) append(self, "\n");
}

/* Writes the steps up to the next KIN_JOIN_END, and returns that step. */
static const kin_join_step *describe_steps(writer *self, const kin_join_plan *plan, const kin_join_step *step,
                                           int depth) {
    for (; step->op != KIN_JOIN_END; step = &plan->steps[step->next]) {
        if (step->op == KIN_JOIN_HOLDER) continue;
        append(self, "%*s", 2 * depth, "");
        describe_step(self, step);
        append(self, "\n");
        for (const kin_join_step *inner = step + 1; inner != &plan->steps[step->next]; inner++) {
            if (inner != step + 1) append(self, "%*sor:\n", 2 * depth, "");
            inner = describe_steps(self, plan, inner, depth + 1);
        }
    }
    return step;
}

size_t kin_query_plan(const kin_query *query, char *text, size_t size) {
    writer self = {query, text, size, 0};
    if (size) *text = '\0';
    if (query->traits & KIN_QUERY_POOLED) {
        append(&self, "scan the records of %s for each whose holder",
               type_name(&self, kin_query_edges_term(query)->type));
        describe_own_terms(&self);
        append(&self, "\n");
        return self.length;
    }
    kin_joins *joins = kin_joins_of(query->world);
    if (!joins) return 0;
    kin_join_plan_make(&joins->plan, &joins->paths, query, KIN_PLAN_ROWS, false);
    joins->paths.has_failed = false;
    describe_steps(&self, &joins->plan, joins->plan.steps, 0);
    if (!joins->plan.scans_only) append(&self, "sort the rows by entity\n");
    describe_order(&self);
    return self.length;
}
