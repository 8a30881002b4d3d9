/* Destroying an entity and all that it reaches through one link type. */
#include "entities/destroy.h"
#include "kin/link.h"
#include "links/sides.h"
#include "operations/operation.h"
#include "types/type_registry.h"

/*
 * Records that the entity's links of this type have been followed, or returns KIN_EXISTS if they were already. This is
 * needed inside a hook, where a destroyed entity stays alive until the outermost operation ends, so that a cycle of
 * links or a later deep destroy could reach it again.
 */
static kin_status follow_once(kin_world *world, kin_entity entity, const kin_typedef *type) {
    uint64_t key = entity | (uint64_t)type->id << (KIN_SLOT_BITS + KIN_VERSION_BITS);
    kin_map_entry *entry = kin_map_put(world, &world->dying.followed_links, key);
    if (!entry) return KIN_ERR_NOMEM;
    return entry->value++ == 0 ? KIN_OK : KIN_EXISTS;
}

/*
 * Marks the entities on the stack, and all that they reach through `type`, as dying. `outermost` means that no other
 * operation is running. In that case each entity is freed before the next is marked.
 */
static kin_status mark_from_stack(kin_world *world, const kin_typedef *type, kin_entity_array *stack, bool outermost) {
    while (stack->count > 0) {
        kin_entity entity = stack->items[--stack->count];
        if (!kin_layout_alive(&world->layout, entity)) continue;
        kin_status status = outermost ? KIN_OK : follow_once(world, entity, type);
        if (status == KIN_EXISTS) continue;
        if (status != KIN_OK || !kin_targets_append(world, kin_targets_of(type, entity), stack)) return KIN_ERR_NOMEM;
        if (kin_dying_mark(world, entity) != KIN_OK) return KIN_ERR_NOMEM;
        if (outermost) kin_dying_free_all(world);
    }
    return KIN_OK;
}

/* Marks everything reachable as dying, inside a hook. No entity is freed yet, so a failure can undo all the marks. */
static kin_status mark_reachable(kin_world *world, kin_entity start, const kin_typedef *type, kin_entity_array *stack) {
    size_t mark = world->dying.queue.count;
    if (!KIN_SCRATCH_PUSH(world, *stack, start)) return KIN_ERR_NOMEM;
    kin_status status = mark_from_stack(world, type, stack, false);
    if (status == KIN_OK) return KIN_OK;
    kin_dying_unmark(world, mark);
    kin_map_free(world, &world->dying.followed_links);
    return status;
}

/*
 * Destroys `start` and all that it reaches, when no other operation is running. A link rule or a hook may destroy an
 * entity before its links have been followed, which cuts the path to the entities beyond it. So every entity that is
 * reachable now is first put on the stack, below `start`.
 */
static kin_status destroy_reachable(kin_world *world, kin_entity start, const kin_typedef *type,
                                    kin_entity_array *stack) {
    kin_entities reached = {0};
    kin_status status = kin_link_walk(world, start, type->id, &reached);
    *stack = (kin_entity_array){reached.ids, reached.count, reached.capacity};
    if (status != KIN_OK) return status;
    kin_reverse_from(stack, 0);
    return KIN_SCRATCH_PUSH(world, *stack, start) ? mark_from_stack(world, type, stack, true) : KIN_ERR_NOMEM;
}

kin_status kin_deep_destroy(kin_world *world, kin_entity entity, kin_type type) {
    const kin_typedef *followed = kin_link_type(world, type);
    if (!followed) return kin_fail_type(world, type, "a link type");
    kin_status status = kin_check_alive(world, entity);
    if (status == KIN_OK) status = kin_begin_change(world);
    if (status != KIN_OK) return status;
    bool outermost = world->operation_depth == 0;
    kin_operation operation;
    kin_operation_open(world, &operation);
    kin_entity_array stack = {0};
    status = (outermost ? destroy_reachable : mark_reachable)(world, entity, followed, &stack);
    KIN_SCRATCH_RELEASE(world, stack);
    return kin_operation_end(world, &operation, status);
}
