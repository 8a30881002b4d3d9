/* Destroying one entity, directly if no hook or rule is involved, or all the entities of a world that closes. */
#include "entities/destroy.h"
#include "entities/value_plan.h"
#include "kin/unstable/unhooked.h"
#include "links/sides.h"
#include "links/sources.h"
#include "storage/link_pool.h"
#include "world/notes.h"

static bool has_only_plain_types(const kin_chunk *chunk) {
    for (size_t i = 0; i < chunk->types.count; i++) {
        if (!kin_is_plain(chunk->types.items[i])) return false;
    }
    return true;
}

/* Returns whether destroying the entity involves no hook, rule or index. */
static bool can_free_directly(const kin_world *world, kin_entity entity) {
    kin_candidates candidates = kin_candidates_of(kin_chunk_of(world, kin_slot(entity)), kin_slot(entity));
    for (kin_typedef *type; kin_candidates_next(&candidates, &type);) {
        if (kin_type_reacts_to_death(type) && kin_store_find(&type->store, kin_slot(entity))) return false;
    }
    if (!kin_may_be_watched(world, entity)) return true;
    for (size_t i = 0; i < world->types.watchers.count; i++) {
        if (kin_sources_of(world->types.watchers.items[i], entity)) return false;
    }
    return true;
}

/* Returns what can_free_directly would, with shortcuts for a world or a chunk that has no links or hooks. */
static inline bool needs_no_operation(const kin_world *world, kin_entity entity) {
    if (world->types.links.count == 0 && !world->layout.hooked) return true;
    const kin_chunk *chunk = kin_chunk_of(world, kin_slot(entity));
    if (!chunk->hints && has_only_plain_types(chunk) && !kin_may_be_watched(world, entity)) return true;
    return can_free_directly(world, entity);
}

/* Returns whether destroying the entity would run an on_delete hook or observer. */
static bool death_runs_hooks(const kin_world *world, kin_entity entity) {
    kin_candidates candidates = kin_candidates_of(kin_chunk_of(world, kin_slot(entity)), kin_slot(entity));
    for (kin_typedef *type; kin_candidates_next(&candidates, &type);) {
        if ((type->store.hooked & KIN_HOOKED_DELETE) && kin_store_find(&type->store, kin_slot(entity))) return true;
    }
    if (!kin_may_be_watched(world, entity)) return false;
    for (size_t i = 0; i < world->types.watchers.count; i++) {
        const kin_typedef *type = world->types.watchers.items[i];
        if ((type->store.hooked & KIN_HOOKED_DELETE) && kin_sources_of(type, entity)) return true;
    }
    return false;
}

/* Queues the entity and its dependants, unless one of their deaths would run a hook when this operation ends. */
static kin_status mark_unless_hooked(kin_world *world, kin_entity entity) {
    kin_status status = kin_dying_mark(world, entity);
    if (status != KIN_OK || world->operation_depth > 1) return status;
    bool runs_hooks = world->dying.undecided.count > 0;
    size_t count = world->layout.hooked & KIN_HOOKED_DELETE ? world->dying.queue.count : 0;
    for (size_t i = 0; i < count && !runs_hooks; i++)
        runs_hooks = death_runs_hooks(world, world->dying.queue.items[i]);
    if (!runs_hooks) return KIN_OK;
    kin_dying_unmark(world, 0);
    return KIN_ERR_HOOK;
}

static inline kin_status destroy(kin_world *world, kin_entity entity,
                                 kin_status (*mark_dying)(kin_world *, kin_entity)) {
    kin_status status = kin_status_of(world, entity);
    if (status == KIN_OK) status = kin_begin_change(world);
    if (status != KIN_OK) return status;
    if (world->operation_depth == 0 && needs_no_operation(world, entity) && !kin_dying_has_hook(world, entity)) {
        kin_slot_strip(world, kin_slot(entity));
        kin_slot_release(world, kin_slot(entity), true);
        return KIN_OK;
    }
    /* Destroying inside a hook only queues the entity, so the limit on the depth of hooks does not apply. */
    kin_operation operation;
    kin_operation_open(world, &operation);
    return kin_operation_end(world, &operation, mark_dying(world, entity));
}

kin_status kin_destroy(kin_world *world, kin_entity entity) {
    return destroy(world, entity, kin_dying_mark);
}

kin_status kin_destroy_unless_hooked(kin_world *world, kin_entity entity) {
    return destroy(world, entity, mark_unless_hooked);
}

static kin_status mark_all_dying(kin_world *world) {
    for (uint32_t slot = 0; slot < world->layout.slot_count; slot++) {
        if (!kin_bit(kin_chunk_of(world, slot)->alive, kin_slot_index(slot))) continue;
        kin_status status = kin_dying_mark(world, kin_layout_entity(&world->layout, slot));
        if (status != KIN_OK) return status;
    }
    return KIN_OK;
}

/* Frees every entity without running hooks. This includes the entities that hooks spawned while the world closed. */
static void erase_all(kin_world *world) {
    for (size_t i = 0; i < world->types.links.count; i++) {
        kin_typedef *type = world->types.links.items[i];
        bool indexed = type->indexed;
        kin_sources_free(world, type);
        type->indexed = indexed;
        if (type->own_pool) kin_link_pool_clear(world, type->own_pool);
    }
    for (uint32_t slot = 0; slot < world->layout.slot_count; slot++) {
        if (kin_slot_index(slot) == 0) kin_chunk_drop_blocks(world, kin_slot_chunk(slot));
        if (kin_bit(kin_chunk_of(world, slot)->alive, kin_slot_index(slot))) kin_slot_release(world, slot, true);
    }
}

kin_status kin_destroy_all(kin_world *world) {
    kin_operation operation;
    kin_status status = kin_operation_begin(world, &operation);
    if (status != KIN_OK) return status;
    world->dying.closing = true;
    if (world->layout.hooked & KIN_HOOKED_DELETE) status = mark_all_dying(world);
    if (status == KIN_OK) {
        kin_dying_free_all(world);
        erase_all(world);
    } else {
        kin_dying_unmark(world, 0);
    }
    world->dying.closing = false;
    return kin_operation_end(world, &operation, status);
}
