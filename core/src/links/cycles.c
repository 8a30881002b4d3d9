/* Keeping `acyclic` types free of cycles. */
#include "links/cycles.h"
#include "links/sides.h"
#include "links/sources.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

/* The message for a long cycle shows only this many entities from each end. */
enum {
    SHOWN_AT_EACH_END = 8
};

/*
 * The number of steps that a probe takes in one turn if it follows a single link. Other probes take one step, because
 * they must record the entities that they have seen, which makes a step about this many times as slow.
 */
enum {
    CHAIN_STRIDE = 32
};

enum {
    UNSEEN,
    ON_PATH,
    DONE
};

typedef struct step {
    kin_entity entity;
    uint32_t position; /* the position of its next target to follow */
} step;

typedef struct search {
    kin_world *world;
    const kin_typedef *type;
    KIN_ARRAY(step) path;
    kin_map marks;
} search;

static kin_status report(const search *self, kin_entity repeated) {
    size_t first = 0;
    while (self->path.items[first].entity != repeated)
        first++;
    char text[KIN_ERROR_SIZE / 2] = "";
    size_t length = 0;
    for (size_t i = first; i < self->path.count; i++) {
        bool shown = i - first < SHOWN_AT_EACH_END || self->path.count - i <= SHOWN_AT_EACH_END;
        if (shown) {
            length +=
                (size_t)snprintf(text + length, sizeof text - length, "%" PRIu64 " -> ", self->path.items[i].entity);
        } else if (i - first == SHOWN_AT_EACH_END) {
            length += (size_t)snprintf(text + length, sizeof text - length, "... -> ");
        }
    }
    return kin_fail(self->world, KIN_ERR_CYCLE, "%s is acyclic, and this would be a cycle: %s%" PRIu64,
                    kin_name_of(self->type), text, repeated);
}

static kin_status enter(search *self, kin_entity entity, uint32_t position) {
    if (!kin_layout_alive(&self->world->layout, entity)) return KIN_OK;
    kin_map_entry *mark = kin_map_put(self->world, &self->marks, entity);
    if (!mark) return KIN_ERR_NOMEM;
    if (mark->value != UNSEEN) return mark->value == ON_PATH ? report(self, entity) : KIN_OK;
    mark->value = ON_PATH;
    return KIN_SCRATCH_PUSH(self->world, self->path, ((step){entity, position})) ? KIN_OK : KIN_ERR_NOMEM;
}

static kin_status search_from(search *self, kin_entity start) {
    kin_status status = enter(self, start, 0);
    while (status == KIN_OK && self->path.count > 0) {
        step *last = &self->path.items[self->path.count - 1];
        kin_targets targets = kin_targets_of(self->type, last->entity);
        if (last->position < targets.end) {
            status = enter(self, targets.items[last->position++], 0);
        } else {
            kin_map_find(&self->marks, last->entity)->value = DONE;
            self->path.count--;
        }
    }
    return status;
}

static kin_status end_search(search *self, kin_status status) {
    KIN_SCRATCH_RELEASE(self->world, self->path);
    kin_map_free(self->world, &self->marks);
    return status;
}

/*
 * A new edge closes a cycle if there is a path from its target to its holder. Two searches, called probes, look for
 * that path in turns: one goes forwards from the target, and the other backwards from the holder. The first probe to
 * finish gives the answer, so the cost depends only on the probe that has fewer entities to visit.
 */
typedef enum answer {
    UNDECIDED,
    NO_PATH,
    MAYBE_A_PATH /* also if there was no memory to decide */
} answer;

typedef struct probe {
    const kin_typedef *type;
    bool by_sources; /* backwards through the reverse index */
    kin_entity goal;
    step at;
    KIN_ARRAY(step) behind; /* the entities on the current path that have targets left to follow */
    kin_map seen;
} probe;

static bool is_chain(const probe *self) {
    return !self->by_sources && self->type->store.kind == KIN_LINK;
}

static kin_targets neighbours_of(const kin_world *world, const probe *self, kin_entity entity) {
    if (!kin_layout_alive(&world->layout, entity)) return kin_list_targets(NULL);
    return self->by_sources ? kin_list_targets(kin_sources_of(self->type, entity)) : kin_targets_of(self->type, entity);
}

static answer take_step(kin_world *world, probe *self) {
    /*
     * A dying entity's links may have lost their inverse side, so the forward and backward probes might disagree.
     * MAYBE_A_PATH leaves the decision to the full search in kin_cycle_check_edge.
     */
    if (kin_status_of(world, self->at.entity) == KIN_ERR_DYING) return MAYBE_A_PATH;
    kin_targets neighbours = neighbours_of(world, self, self->at.entity);
    if (self->at.position == neighbours.end) {
        if (self->behind.count == 0) return NO_PATH;
        self->at = self->behind.items[--self->behind.count];
        return UNDECIDED;
    }
    assert(neighbours.items);
    kin_entity next = neighbours.items[self->at.position++];
    if (next == self->goal) return MAYBE_A_PATH;
    if (neighbours_of(world, self, next).count == 0 && kin_status_of(world, next) != KIN_ERR_DYING) return UNDECIDED;
    if (!is_chain(self)) {
        kin_map_entry *seen = kin_map_put(world, &self->seen, next);
        if (!seen) return MAYBE_A_PATH;
        if (seen->value++ > 0) return UNDECIDED;
    }
    if (self->at.position < neighbours.end && !KIN_SCRATCH_PUSH(world, self->behind, self->at)) return MAYBE_A_PATH;
    self->at = (step){next, 0};
    return UNDECIDED;
}

static answer take_turn(kin_world *world, probe *self) {
    answer found = UNDECIDED;
    for (int left = is_chain(self) ? CHAIN_STRIDE : 1; left > 0 && found == UNDECIDED; left--)
        found = take_step(world, self);
    return found;
}

static void free_probe(kin_world *world, probe *self) {
    KIN_SCRATCH_RELEASE(world, self->behind);
    kin_map_free(world, &self->seen);
}

static bool may_close_cycle(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target) {
    if (holder == target) return true;
    const kin_typedef *inverse = type->rules.inverse;
    uint32_t source_count =
        inverse ? kin_targets_of(inverse, holder).count : kin_list_count(kin_sources_of(type, holder));
    if (source_count == 0) return false;
    probe ends[2] = {{type, .goal = holder, .at = {target, 0}, .seen.scratch = true},
                     {inverse ? inverse : type, !inverse, target, .at = {holder, 0}, .seen.scratch = true}};
    answer found = UNDECIDED;
    for (int turn = is_chain(&ends[1]); found == UNDECIDED; turn = !turn)
        found = take_turn(world, &ends[turn]);
    free_probe(world, &ends[0]);
    free_probe(world, &ends[1]);
    return found == MAYBE_A_PATH;
}

kin_status kin_cycle_check_edge(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target) {
    if (!may_close_cycle(world, type, holder, target)) return KIN_OK;
    search self = {world, type, .marks.scratch = true};
    /* The position UINT32_MAX keeps the search from following the holder's existing targets. */
    kin_status status = enter(&self, holder, UINT32_MAX);
    return end_search(&self, status == KIN_OK ? search_from(&self, target) : status);
}

kin_status kin_cycle_check_all(kin_world *world, const kin_typedef *type) {
    search self = {world, type, .marks.scratch = true};
    kin_status status = KIN_OK;
    uint32_t slot = 0;
    for (kin_entity holder; status == KIN_OK && (holder = kin_link_next_holder(world, type, &slot));) {
        status = search_from(&self, holder);
    }
    return end_search(&self, status);
}
