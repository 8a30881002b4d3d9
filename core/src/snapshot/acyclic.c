/*
 * Finds the cycles of acyclic link types that a load would create. Links made while some entities were unloaded can
 * lead back to those entities. In that case the entities that stayed loaded keep their links, and the arrival's link is
 * removed. A cycle within the snapshot fails the load.
 */
#include <inttypes.h>

#include "links/sides.h"
#include "snapshot/load.h"

enum {
    UNSEEN,
    ON_PATH,
    FINISHED
};

typedef struct step {
    kin_entity entity;
    uint32_t next; /* the position of the next target to follow */
} step;

typedef struct search {
    kin_loader *loader;
    kin_typedef *type;
    uint8_t *marks;  /* UNSEEN, ON_PATH or FINISHED by slot; NULL if the arrivals are a small part of the world */
    kin_map visited; /* slot + 1 -> mark, used if `marks` is NULL */
    KIN_ARRAY(step) path;
} search;

/*
 * A load of less than 1 / SMALL_SHARE of the world's chunks records the slots that the search visits in the map
 * `visited`, and not in an array with an item for every slot of the world.
 */
enum {
    SMALL_SHARE = 64
};

static unsigned mark_of(const search *self, uint32_t slot) {
    if (self->marks) return self->marks[slot];
    const kin_map_entry *entry = kin_map_find(&self->visited, slot + 1);
    return entry ? (unsigned)entry->value : UNSEEN;
}

/* Returns false if there is no memory, which can happen only when a slot is first marked. */
static bool set_mark(search *self, uint32_t slot, uint8_t mark) {
    if (self->marks) {
        self->marks[slot] = mark;
        return true;
    }
    kin_map_entry *entry = kin_map_put(self->loader->world, &self->visited, slot + 1);
    if (entry) entry->value = mark;
    return entry != NULL;
}

static kin_status enter(search *self, kin_entity entity) {
    if (!set_mark(self, kin_slot(entity), ON_PATH)) return KIN_ERR_NOMEM;
    return KIN_SCRATCH_PUSH(self->loader->world, self->path, ((step){entity, 0})) ? KIN_OK : KIN_ERR_NOMEM;
}

/* Breaks the cycle from `start` to the end of the path, by removing its last link from an arrival to a non-arrival. */
static kin_status cut_cycle(search *self, kin_entity start) {
    const kin_selection *arrived = &self->loader->arrived;
    for (kin_entity target = start;;) {
        step *last = &self->path.items[self->path.count - 1];
        if (kin_selection_has(arrived, kin_slot(last->entity)) && !kin_selection_has(arrived, kin_slot(target))) {
            last->next = 0;
            return kin_load_unlink(self->loader, self->type, last->entity, target);
        }
        if (last->entity == start) break;
        target = last->entity;
        set_mark(self, kin_slot(target), UNSEEN);
        self->path.count--;
    }
    return kin_fail(self->loader->world, KIN_ERR_CYCLE,
                    "%s is acyclic, but the snapshot has a cycle of it through entity %" PRIu64,
                    kin_name_of(self->type), start);
}

static kin_status search_from(search *self, kin_entity root) {
    const kin_layout *layout = &self->loader->world->layout;
    kin_status status = enter(self, root);
    while (status == KIN_OK && self->path.count > 0) {
        step *last = &self->path.items[self->path.count - 1];
        kin_targets targets = kin_targets_of(self->type, last->entity);
        kin_entity target = 0;
        while (!target && last->next < targets.end) {
            target = targets.items[last->next++];
            if (!kin_layout_alive(layout, target) || mark_of(self, kin_slot(target)) == FINISHED) target = 0;
        }
        if (target) {
            status = mark_of(self, kin_slot(target)) == ON_PATH ? cut_cycle(self, target) : enter(self, target);
        } else {
            set_mark(self, kin_slot(last->entity), FINISHED);
            self->path.count--;
        }
    }
    return status;
}

/* A shortcut for the usual case: the holder's single target has been searched already, or does not exist. */
static bool leads_to_finished(const search *self, const kin_holders *holders) {
    if (self->type->store.kind != KIN_LINK) return false;
    uint32_t slot = kin_slot(*kin_block_target(holders->block, holders->slot));
    return slot >= holders->layout->slot_count || mark_of(self, slot) == FINISHED;
}

kin_status kin_load_break_cycles(kin_loader *loader, kin_typedef *type) {
    kin_world *world = loader->world;
    search self = {.loader = loader, .type = type, .visited.scratch = true};
    bool is_small = loader->arrived.count < world->slots.chunks.count / SMALL_SHARE;
    if (!is_small && !KIN_SCRATCH_NEW(world, self.marks, world->layout.slot_count)) return KIN_ERR_NOMEM;
    kin_status status = KIN_OK;
    /*
     * Breaking a cycle may remove the link type from a holder that this loop has yet to visit. That is safe, because
     * the holder's cell can still be read, and holds no target.
     */
    for (kin_holders holders = kin_holders_in(world, type, &loader->arrived);
         status == KIN_OK && kin_holders_next(&holders);) {
        if (leads_to_finished(&self, &holders)) {
            if (!set_mark(&self, holders.slot, FINISHED)) status = KIN_ERR_NOMEM;
        } else if (mark_of(&self, holders.slot) == UNSEEN) {
            status = search_from(&self, holders.entity);
        }
    }
    KIN_SCRATCH_RELEASE(world, self.path);
    kin_map_free(world, &self.visited);
    KIN_SCRATCH_FREE(world, self.marks, world->layout.slot_count);
    return status;
}
