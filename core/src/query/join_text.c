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

static void say(writer *self, const char *format, ...) KIN_PRINTF(2);

static void say(writer *self, const char *format, ...) {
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

static void say_path(writer *self, const kin_term *term) {
    for (const kin_term *step = term; step != kin_term_after(term); step++)
        say(self, "%s%s", step == term ? " along " : ", then ", type_name(self, step->link));
}

/* Says what the plain terms among these ask of an entity. Returns whether they ask anything. */
static bool say_plain_terms(writer *self, const kin_term *first, const kin_term *end) {
    bool has_said = false;
    for (const kin_term *term = first, *last = NULL; term != end; last = term, term = kin_term_after(term)) {
        if (!kin_term_is_plain(term) || term->op == KIN_TERM_OPTIONAL) continue;
        if (term->op != KIN_TERM_CLUSTER && !term->type) continue;
        const bool is_alternative = last && (term->op == KIN_TERM_ANY || term->op == KIN_TERM_CHANGED) &&
                                    last->op == term->op && last->group == term->group;
        say(self, "%s", is_alternative ? " or " : has_said ? " and " : " ");
        has_said = true;
        switch (term->op) {
        case KIN_TERM_CLUSTER: say(self, "lies in cluster %" PRIu32, term->group); break;
        case KIN_TERM_WHERE:
        case KIN_TERM_CHANGED:
            say(self, term->op == KIN_TERM_WHERE ? "has the given %s" : "is new or differs in %s",
                type_name(self, term->type));
            if (term->field) say(self, ".%s", kin_types_field_name(self->query->world, term->field));
            break;
        case KIN_TERM_NOT: say(self, "lacks %s", type_name(self, term->type)); break;
        case KIN_TERM_LINKED: say(self, "has a target of %s", type_name(self, term->type)); break;
        case KIN_TERM_TARGET:
            say(self, "links to entity %" PRIu64 " by %s", term->target, type_name(self, term->type));
            break;
        case KIN_TERM_VIA:
            say(self, "finds %s", type_name(self, term->type));
            say_path(self, term);
            break;
        default: say(self, "%s%s", is_alternative ? "" : "has ", type_name(self, term->type));
        }
    }
    return has_said;
}

static void say_own_terms(writer *self) {
    const kin_query *query = self->query;
    if (!query->term_count || !say_plain_terms(self, query->terms, query->terms + query->term_count))
        say(self, " is alive");
}

static void say_following(writer *self, const kin_join_step *step, const char *subject, const char *object) {
    const kin_typedef *link =
        (const kin_typedef *)self->query->world->layout.stores[self->query->terms[step->term].type];
    say(self, "follow %s %sfrom %s to %s%s", kin_name_of(link), step->is_backward ? "back " : "",
        step->is_backward ? object : subject, step->op == KIN_JOIN_FOLLOW ? "" : "each ",
        step->is_backward ? subject : object);
    if (step->op == KIN_JOIN_FOLLOW_PATHS) say(self, ", at any depth");
    if (step->is_backward)
        say(self, ", through %s", link->rules.inverse ? kin_name_of(link->rules.inverse) : "a reverse index");
}

static void say_step(writer *self, const kin_join_step *step) {
    if (step->op == KIN_JOIN_SCAN || step->op == KIN_JOIN_OWN) {
        say(self, step->op == KIN_JOIN_SCAN ? "scan for each entity that" : "test that this");
        say_own_terms(self);
        if (step->op == KIN_JOIN_SCAN) say(self, " (at most %" PRIu64 ")", (uint64_t)kin_scan_estimate(self->query));
        return;
    }
    const kin_term *term = &self->query->terms[step->term];
    char subject[NAME_SIZE], object[NAME_SIZE];
    name_of(self, step->subject, subject);
    name_of(self, step->object, object);
    switch (step->op) {
    case KIN_JOIN_ALIVE: say(self, "test that %s is alive", subject); break;
    case KIN_JOIN_HAS:
    case KIN_JOIN_PLAIN:
        say(self, "test that %s", subject);
        say_plain_terms(self, term, term + step->term_count);
        break;
    case KIN_JOIN_LINKS:
        say(self, "test that %s links to %s by %s", subject, object, type_name(self, term->type));
        break;
    case KIN_JOIN_REACHES:
        say(self, "test that %s reaches %s by %s", subject, object, type_name(self, term->type));
        break;
    case KIN_JOIN_IS: say(self, "test that %s is %s", subject, object); break;
    case KIN_JOIN_UNLESS: say(self, "test that this finds nothing:"); break;
    case KIN_JOIN_EITHER: say(self, "test that one of these finds something:"); break;
    case KIN_JOIN_COPY:
        say(self, "let %s be %s", step->is_backward ? subject : object, step->is_backward ? object : subject);
        break;
    case KIN_JOIN_HOLDERS:
        say(self, "scan for each %s that has %s (%" PRIu32 ")", subject, type_name(self, kin_term_required_type(term)),
            self->query->world->layout.stores[kin_term_required_type(term)]->population);
        break;
    case KIN_JOIN_VIA:
    case KIN_JOIN_UP:
        say(self, "find %s%s from %s", step->op == KIN_JOIN_UP ? "the nearest " : "", type_name(self, term->type),
            subject);
        say_path(self, term);
        if (term->optional) say(self, ", if there is one");
        break;
    case KIN_JOIN_EDGE:
        say(self, "find the record of %s from %s to %s", type_name(self, term->type), subject, object);
        break;
    default: say_following(self, step, subject, object);
    }
}

static void say_order(writer *self) {
    const char *start = "sort the rows by ";
    for (uint32_t i = 0; i < self->query->term_count; i++) {
        const kin_term *key = &self->query->terms[i];
        if (key->op != KIN_TERM_ORDER) continue;
        say(self, "%s%s", start, key->descending ? "descending " : "");
        if (key->field)
            say(self, "%s.%s", type_name(self, key->type), kin_types_field_name(self->query->world, key->field));
        else
            say(self, "depth along %s", type_name(self, key->link));
        start = ", then ";
    }
    if (self->query->traits & KIN_QUERY_ORDERED) say(self, "\n");
}

/* Writes the steps up to the next KIN_JOIN_END, and returns that step. */
static const kin_join_step *say_steps(writer *self, const kin_join_plan *plan, const kin_join_step *step, int depth) {
    for (; step->op != KIN_JOIN_END; step = &plan->steps[step->next]) {
        if (step->op == KIN_JOIN_HOLDER) continue;
        say(self, "%*s", 2 * depth, "");
        say_step(self, step);
        say(self, "\n");
        for (const kin_join_step *inner = step + 1; inner != &plan->steps[step->next]; inner++) {
            if (inner != step + 1) say(self, "%*sor:\n", 2 * depth, "");
            inner = say_steps(self, plan, inner, depth + 1);
        }
    }
    return step;
}

size_t kin_query_plan(const kin_query *query, char *text, size_t size) {
    writer self = {query, text, size, 0};
    if (size) *text = '\0';
    if (query->traits & KIN_QUERY_POOLED) {
        say(&self, "scan the records of %s for each whose holder", type_name(&self, kin_query_edges_term(query)->type));
        say_own_terms(&self);
        say(&self, "\n");
        return self.length;
    }
    kin_joins *joins = kin_joins_of(query->world);
    if (!joins) return 0;
    kin_join_plan_make(&joins->plan, &joins->paths, query, KIN_PLAN_ROWS, false);
    joins->paths.has_failed = false;
    say_steps(&self, &joins->plan, joins->plan.steps, 0);
    if (!joins->plan.scans_only) say(&self, "sort the rows by entity\n");
    say_order(&self);
    return self.length;
}
