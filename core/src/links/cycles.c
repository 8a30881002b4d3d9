/* Keeping `acyclic` types free of cycles. */
#include "links/edges.h"

#include <inttypes.h>
#include <stdio.h>

/* A longer cycle is shown by this many entities from each of its ends. */
enum {
    SHOWN_AT_EACH_END = 8
};

enum {
    UNSEEN,
    ON_PATH,
    DONE
};

typedef struct step {
    kin_entity entity;
    uint32_t position; /* of its next target */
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

/* Along a single link, which needs no memory. */
static bool leads_to(const kin_world *world, const kin_typedef *single, kin_entity from, kin_entity to) {
    while (from != to && kin_layout_alive(&world->layout, from)) {
        const kin_block *block = kin_store_find(&single->store, kin_slot(from));
        from = block ? *kin_block_target(block, kin_slot(from)) : 0;
    }
    return from == to;
}

static bool may_close_cycle(const kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target) {
    const kin_typedef *inverse = type->rules.inverse;
    if (holder == target) return true;
    if (!kin_layout_alive(&world->layout, target) || kin_targets_of(type, target).count == 0) return false;
    if ((inverse ? kin_targets_of(inverse, holder).count : kin_list_count(kin_sources_of(type, holder))) == 0)
        return false;
    if (type->store.kind == KIN_LINK) return leads_to(world, type, target, holder);
    return !inverse || inverse->store.kind != KIN_LINK || leads_to(world, inverse, holder, target);
}

kin_status kin_cycle_check_edge(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target) {
    if (!may_close_cycle(world, type, holder, target)) return KIN_OK;
    search self = {world, type, .marks.scratch = true};
    /* The holder's present targets are not followed. */
    kin_status status = enter(&self, holder, UINT32_MAX);
    return end_search(&self, status == KIN_OK ? search_from(&self, target) : status);
}

kin_status kin_cycle_check_all(kin_world *world, const kin_typedef *type) {
    search self = {world, type, .marks.scratch = true};
    kin_status status = KIN_OK;
    uint32_t slot = 0;
    for (kin_entity holder; status == KIN_OK && (holder = kin_next_holder(world, type, &slot));) {
        status = search_from(&self, holder);
    }
    return end_search(&self, status);
}
