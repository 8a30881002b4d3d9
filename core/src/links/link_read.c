/* The public calls that read links. */
#include "kin/link.h"
#include "links/sides.h"
#include "links/sources.h"
#include "types/type_registry.h"

#include <string.h>

static kin_targets targets_if_any(const kin_world *world, kin_entity entity, kin_type type) {
    const kin_typedef *link = kin_link_type(world, type);
    return link && kin_layout_alive(&world->layout, entity) ? kin_targets_of(link, entity) : kin_list_targets(NULL);
}

/* Returns the list in the entity's cell, or NULL. An entity that lacks the type may still have an empty list there. */
static const kin_list *list_in_cell(const kin_world *world, kin_entity entity, kin_type type) {
    const kin_typedef *link = kin_link_type(world, type);
    if (!link || link->store.kind != KIN_LINKS || !kin_layout_alive(&world->layout, entity)) return NULL;
    const kin_block *block = kin_store_block(&link->store, kin_slot_chunk(kin_slot(entity)));
    return block ? *kin_block_list(block, kin_slot(entity)) : NULL;
}

size_t kin_link_capacity(const kin_world *world, kin_entity entity, kin_type type) {
    const kin_list *list = list_in_cell(world, entity, type);
    return list ? list->capacity : 0;
}

size_t kin_link_count(const kin_world *world, kin_entity entity, kin_type type) {
    return targets_if_any(world, entity, type).count;
}

kin_entity kin_link_at(const kin_world *world, kin_entity entity, kin_type type, size_t index) {
    kin_targets targets = targets_if_any(world, entity, type);
    if (index >= targets.count) return 0;
    if (targets.count == targets.end) return targets.items[index];
    return targets.items[kin_list_position_of(list_in_cell(world, entity, type), (uint32_t)index)];
}

bool kin_link_find(const kin_world *world, kin_entity entity, kin_type type, kin_entity target, size_t *index) {
    const kin_list *list = list_in_cell(world, entity, type);
    uint32_t position = list && target ? kin_list_find(list, target) : KIN_NONE;
    bool found = list ? position != KIN_NONE : target && kin_link_at(world, entity, type, 0) == target;
    if (found && index) *index = list ? kin_list_index_at(list, position) : 0;
    return found;
}

size_t kin_link_targets(const kin_world *world, kin_entity entity, kin_type type, kin_entity *targets,
                        size_t capacity) {
    kin_targets held = targets_if_any(world, entity, type);
    size_t copied = 0;
    for (uint32_t i = 0; i < held.end && copied < capacity; i++) {
        if (held.items[i]) targets[copied++] = held.items[i];
    }
    return held.count;
}

/* The ids in a kin_entities are scratch memory, so that links can be read even in a world at its memory limit. */
void kin_entities_free(kin_world *world, kin_entities *entities) {
    kin_array_release(world, (void *)&entities->ids, &entities->capacity, sizeof(kin_entity), true);
    entities->count = 0;
}

static bool append(kin_world *world, kin_entities *entities, kin_targets ids) {
    size_t needed = entities->count + ids.count;
    if (needed > entities->capacity &&
        !kin_array_grow(world, (void *)&entities->ids, &entities->capacity, needed, sizeof(kin_entity), true)) {
        return false;
    }
    for (uint32_t i = 0; i < ids.end; i++) {
        if (ids.items[i]) entities->ids[entities->count++] = ids.items[i];
    }
    return true;
}

static bool append_one(kin_world *world, kin_entities *entities, kin_entity id) {
    return append(world, entities, (kin_targets){&id, 1, 1});
}

static bool search_sources(kin_world *world, const kin_typedef *type, kin_entity target, kin_entities *sources) {
    uint32_t slot = 0;
    for (kin_entity holder; (holder = kin_link_next_holder(world, type, &slot));) {
        if (kin_side_exists(type, holder, target) && !append_one(world, sources, holder)) return false;
    }
    return true;
}

static bool find_sources(kin_world *world, kin_typedef *type, kin_entity target, kin_entities *sources) {
    if (type->rules.inverse) {
        kin_status status = kin_check_alive(world, target);
        if (status == KIN_OK) return append(world, sources, kin_targets_of(type->rules.inverse, target));
        if (status == KIN_ERR_DEAD && type->rules.on_target_destroyed != KIN_TARGET_KEEP) return true;
        return search_sources(world, type, target, sources);
    }
    if (!type->indexed) kin_await(world, 0, KIN_WRITE);
    if (kin_sources_build(world, type) != KIN_OK) return search_sources(world, type, target, sources);
    if (!append(world, sources, kin_list_targets(kin_sources_of(type, target)))) return false;
    kin_link_sort_by_slot(sources->ids, sources->count);
    return true;
}

kin_status kin_link_sources(kin_world *world, kin_entity entity, kin_type type, kin_entities *sources) {
    kin_typedef *link = kin_link_type(world, type);
    sources->count = 0;
    if (!link) return kin_fail_type(world, type, "a link type");
    if (find_sources(world, link, entity, sources)) return KIN_OK;
    sources->count = 0;
    return KIN_ERR_NOMEM;
}

typedef struct walk {
    kin_entity_array stack;
    kin_map seen;
} walk;

static bool push_last_first(kin_world *world, kin_entity_array *stack, kin_targets targets) {
    size_t first = stack->count;
    if (!kin_targets_append(world, targets, stack)) return false;
    kin_reverse_from(stack, first);
    return true;
}

/* Returns whether there is at most one path to each entity, apart from a path back to the start. */
static bool is_forest(const kin_typedef *type) {
    const kin_typedef *inverse = type->rules.inverse;
    return (inverse && inverse->store.kind == KIN_LINK) || (type->store.kind == KIN_LINK && type->rules.acyclic);
}

static bool walk_from(kin_world *world, const kin_typedef *type, kin_entity start, walk *self, kin_entities *reached) {
    /*
     * While entities are dying, their links may have lost the inverse side that limits each entity to one holder. The
     * walk could then reach an entity twice even in a forest.
     */
    bool may_repeat = !is_forest(type) || world->dying.queue.count > 0;
    if (!push_last_first(world, &self->stack, kin_targets_of(type, start))) return false;
    while (self->stack.count > 0) {
        kin_entity entity = self->stack.items[--self->stack.count];
        if (entity == start || !kin_layout_alive(&world->layout, entity)) continue;
        if (may_repeat) {
            kin_map_entry *seen = kin_map_put(world, &self->seen, entity);
            if (!seen) return false;
            if (seen->value++ > 0) continue;
        }
        if (!append_one(world, reached, entity)) return false;
        if (!push_last_first(world, &self->stack, kin_targets_of(type, entity))) return false;
    }
    return true;
}

kin_status kin_link_walk(kin_world *world, kin_entity entity, kin_type type, kin_entities *reached) {
    const kin_typedef *link = kin_link_type(world, type);
    reached->count = 0;
    if (!link) return kin_fail_type(world, type, "a link type");
    walk self = {.seen.scratch = true};
    bool done = !kin_layout_alive(&world->layout, entity) || walk_from(world, link, entity, &self, reached);
    KIN_SCRATCH_RELEASE(world, self.stack);
    kin_map_free(world, &self.seen);
    if (!done) reached->count = 0;
    return done ? KIN_OK : KIN_ERR_NOMEM;
}
