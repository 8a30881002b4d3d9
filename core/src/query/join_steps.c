/* Each step is one loop over a batch, which keeps rows without branching on the outcome. */
#include "query/join_steps.h"

#include "kin/unstable/link_records.h"
#include "query/scan.h"

#include <assert.h>

/* Keeps the rows for which the expression is true. It may use `row`, `subject` and `object`. */
#define KEEP_IF(expression)                                                                                            \
    do {                                                                                                               \
        uint16_t *selection = self->batch->selection;                                                                  \
        const kin_join_values subjects = self->subjects, objects = self->objects;                                      \
        uint32_t kept = 0;                                                                                             \
        for (uint32_t i = 0, count = self->batch->count; i < count; i++) {                                             \
            const uint32_t row = selection[i];                                                                         \
            const kin_entity subject = subjects.items[row & subjects.wrap],                                            \
                             object = objects.items[row & objects.wrap];                                               \
            (void)subject, (void)object;                                                                               \
            selection[kept] = (uint16_t)row;                                                                           \
            kept += (expression) != 0;                                                                                 \
        }                                                                                                              \
        self->batch->count = kept;                                                                                     \
    } while (0)

typedef struct stepper {
    kin_paths *paths;
    const kin_query *query;
    const kin_join_step *step;
    kin_join_batch *batch;
    const kin_term *term;
    kin_join_values subjects, objects;
} stepper;

static const kin_typedef *type_at(const stepper *self, kin_type type) {
    return (const kin_typedef *)self->query->world->layout.stores[type];
}

static inline kin_entity target_of(const kin_store *link, kin_entity holder) {
    const kin_block *block = kin_store_find(link, kin_slot(holder));
    return block ? *kin_block_target(block, kin_slot(holder)) : 0;
}

static inline bool lists(const kin_store *link, kin_entity holder, kin_entity target) {
    const kin_block *block = kin_store_find(link, kin_slot(holder));
    if (!block || !target) return false;
    const kin_list *list = *kin_block_list(block, kin_slot(holder));
    if (list->index_bits > 0) return kin_list_find(list, target) != KIN_NONE;
    bool is_found = false;
    for (uint32_t i = 0; i < list->end; i++)
        is_found |= list->items[i] == target;
    return is_found;
}

static void test_links(const stepper *self) {
    const kin_store link = type_at(self, self->term->type)->store;
    if (link.kind == KIN_LINK)
        KEEP_IF(object && target_of(&link, subject) == object);
    else
        KEEP_IF(lists(&link, subject, object));
}

static void follow(const stepper *self) {
    const kin_layout layout = self->query->world->layout;
    const kin_typedef *type = type_at(self, self->term->type);
    const kin_join_step *step = self->step;
    const kin_store link = step->is_backward ? type->rules.inverse->store : type->store;
    kin_entity *out = self->batch->registers[step->is_backward ? step->subject.number : step->object.number];
    if (step->object.number == KIN_EDGES_REGISTER && !step->is_backward)
        KEEP_IF(out[row] = target_of(&link, subject));
    else
        KEEP_IF(kin_layout_alive(&layout, out[row] = target_of(&link, subject)));
}

static void copy(const stepper *self) {
    const kin_layout *layout = &self->query->world->layout;
    const kin_join_step *step = self->step;
    kin_entity *out = self->batch->registers[step->is_backward ? step->subject.number : step->object.number];
    KEEP_IF(kin_layout_alive(layout, out[row] = subject));
}

/* The result of the latest climb. Siblings tend to lie side by side, and then need no look-up. */
typedef struct climber {
    kin_paths *paths;
    kin_path_memo *memo;
    kin_entity parent, found;
} climber;

static inline kin_entity climb_from(climber *self, kin_entity parent) {
    if (parent != self->parent) self->found = kin_paths_climb(self->paths, self->memo, self->parent = parent);
    return self->found;
}

static bool reaches_variable(kin_paths *paths, const kin_typedef *link, kin_entity from, kin_entity to) {
    return kin_paths_reach(paths, kin_paths_memo(paths, (kin_path_question){link, .to = to}, true), from);
}

static void test_reaches(const stepper *self) {
    const kin_typedef *link = type_at(self, self->term->type);
    kin_paths *paths = self->paths;
    if (self->objects.wrap && self->subjects.wrap) {
        KEEP_IF(reaches_variable(paths, link, subject, object));
    } else if (self->objects.wrap) {
        kin_path_memo *memo = kin_paths_memo(paths, (kin_path_question){link, .from = *self->subjects.items}, false);
        KEEP_IF(kin_paths_are_reached(paths, memo, object));
    } else if (!kin_layout_alive(&self->query->world->layout, *self->objects.items)) {
        self->batch->count = 0;
    } else {
        climber up = {paths, kin_paths_memo(paths, (kin_path_question){link, .to = *self->objects.items}, false), 0, 0};
        const kin_store store = link->store;
        if (store.kind == KIN_LINK)
            KEEP_IF(climb_from(&up, target_of(&store, subject)));
        else
            KEEP_IF(kin_paths_reach(paths, up.memo, subject));
    }
}

/* ---- Holders ---- */

/* Returns the step's column. A step that only tests gets one that nothing reads. */
static kin_entity *column_of(const stepper *self, kin_entity *unused) {
    return self->step->column == KIN_NO_COLUMN ? unused
                                               : self->batch->holders + self->step->column * self->batch->stride;
}

static inline kin_entity end_of_path(const kin_layout *layout, const kin_term *via, kin_entity entity) {
    for (const kin_term *term = via; term <= via + via->nested; term++) {
        entity = target_of(layout->stores[term->link], entity);
        if (!kin_layout_alive(layout, entity)) return 0;
    }
    return kin_store_find(layout->stores[via->type], kin_slot(entity)) ? entity : 0;
}

static inline kin_entity ancestor_of(climber *up, const kin_store *link, kin_entity entity) {
    const kin_entity found = climb_from(up, target_of(link, entity));
    return found == entity ? 0 : found;
}

static void find_along_links(const stepper *self) {
    const kin_term *term = self->term;
    const bool is_optional = term->optional;
    kin_entity unused[KIN_CHUNK_SLOTS];
    kin_entity *out = column_of(self, unused);
    if (term->op == KIN_TERM_VIA) {
        const kin_layout *layout = &self->query->world->layout;
        KEEP_IF((out[row] = end_of_path(layout, term, subject)) || is_optional);
        return;
    }
    const kin_path_question question = {type_at(self, term->link), .having = type_at(self, term->type)};
    const kin_store link = question.link->store;
    climber up = {self->paths, kin_paths_memo(self->paths, question, false), 0, 0};
    KEEP_IF((out[row] = ancestor_of(&up, &link, subject)) || is_optional);
}

static inline bool find_record(const kin_store *link, kin_entity holder, kin_entity target, kin_entity *cell,
                               size_t stride) {
    cell[0] = target;
    cell[stride] = holder;
    cell[2 * stride] = link->pool && target ? kin_link_record_of(link, holder, target) : KIN_NO_RECORD;
    return cell[2 * stride] != KIN_NO_RECORD;
}

static void find_holder(const stepper *self) {
    kin_entity *out = column_of(self, NULL);
    if (self->term->op == KIN_TERM_VARIABLE) {
        KEEP_IF(out[row] = object);
        return;
    }
    const kin_store *store = &type_at(self, self->term->type)->store;
    if (kin_term_is_edge(self->term))
        KEEP_IF(find_record(store, subject, object, out + row, self->batch->stride));
    else
        KEEP_IF((out[row] = kin_store_find(store, kin_slot(subject)) ? subject : 0, true));
}

/* ---- Any step ---- */

static bool matches_own(const kin_query *query, uint32_t slot) {
    return kin_query_plain_matches(query, kin_slot_chunk(slot), kin_slot_index(slot) / 64, UINT64_C(1) << slot % 64);
}

static bool matches_plain(const stepper *self, uint32_t slot) {
    return kin_terms_word_matches(self->query->world, self->term, self->term + self->step->term_count,
                                  kin_slot_chunk(slot), kin_slot_index(slot) / 64, UINT64_C(1) << slot % 64);
}

void kin_join_step_run(kin_paths *paths, const kin_query *query, const kin_join_step *step, kin_join_batch *batch) {
    /* A step that fills a register reads only the other operand, which it gets as its subject. */
    const bool fills = step->op == KIN_JOIN_FOLLOW || step->op == KIN_JOIN_COPY;
    const kin_join_values first = kin_join_values_of(query, batch, step->is_backward ? step->object : step->subject);
    const kin_join_values second =
        fills || step->op == KIN_JOIN_OWN ? first : kin_join_values_of(query, batch, step->object);
    const stepper *self =
        &(stepper){paths, query, step, batch, query->term_count ? &query->terms[step->term] : NULL, first, second};
    assert(self->term || step->op == KIN_JOIN_ALIVE || step->op == KIN_JOIN_OWN);
    switch (step->op) {
    case KIN_JOIN_ALIVE: KEEP_IF(kin_layout_alive(&query->world->layout, subject)); break;
    case KIN_JOIN_OWN: KEEP_IF(matches_own(query, kin_slot(subject))); break;
    case KIN_JOIN_HAS: KEEP_IF(kin_store_find(&type_at(self, self->term->type)->store, kin_slot(subject))); break;
    case KIN_JOIN_PLAIN: KEEP_IF(matches_plain(self, kin_slot(subject))); break;
    case KIN_JOIN_LINKS: test_links(self); break;
    case KIN_JOIN_REACHES: test_reaches(self); break;
    case KIN_JOIN_IS: KEEP_IF(subject == object); break;
    case KIN_JOIN_COPY: copy(self); break;
    case KIN_JOIN_FOLLOW: follow(self); break;
    case KIN_JOIN_VIA:
    case KIN_JOIN_UP: find_along_links(self); break;
    default: assert(step->op == KIN_JOIN_EDGE || step->op == KIN_JOIN_HOLDER); find_holder(self);
    }
}
