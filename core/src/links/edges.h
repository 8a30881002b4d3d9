/*
 * Storing links. A side is one holder's link to one target; an edge is a side with its inverse. These run no hooks:
 * they write notes, which the operation undoes if one of them fails and delivers otherwise. Holders are alive.
 */
#ifndef KIN_LINKS_EDGES_H
#define KIN_LINKS_EDGES_H

#include "links/list.h"
#include "world/world.h"

/* A holder's targets in place, until they change. There may be holes, which are 0; the last is never one. */
typedef struct kin_targets {
    const kin_entity *items;
    uint32_t end;
    uint32_t count;
} kin_targets;

static inline kin_targets kin_list_targets(const kin_list *list) {
    return list ? (kin_targets){list->items, list->end, list->count} : (kin_targets){NULL, 0, 0};
}

static inline kin_targets kin_targets_of(const kin_typedef *type, kin_entity holder) {
    kin_block *block = kin_store_find(&type->store, kin_slot(holder));
    if (!block) return kin_list_targets(NULL);
    if (type->store.kind == KIN_LINK) return (kin_targets){kin_block_target(block, kin_slot(holder)), 1, 1};
    return kin_list_targets(*kin_block_list(block, kin_slot(holder)));
}

static inline bool kin_side_exists(const kin_typedef *type, kin_entity holder, kin_entity target) {
    const kin_block *block = kin_store_find(&type->store, kin_slot(holder));
    if (!block || !target) return false;
    if (type->store.kind == KIN_LINK) return *kin_block_target(block, kin_slot(holder)) == target;
    return kin_list_find(*kin_block_list(block, kin_slot(holder)), target) != KIN_NONE;
}

/* NULL unless it is a declared link type. */
static inline kin_typedef *kin_link_type(const kin_world *world, kin_type type) {
    kin_typedef *found = kin_typedef_of(world, type);
    return found && kin_is_link(found) ? found : NULL;
}

/* Whether a hook, a rule or an index must hear that a holder of the type dies. */
static inline bool kin_notices_death(const kin_typedef *type) {
    return (type->store.hooked & KIN_HOOKED_DELETE) || type->rules.inverse || type->rules.owns || type->indexed;
}

static inline bool kin_takes_targets_along(const kin_typedef *type) {
    const kin_typedef *inverse = type->rules.inverse;
    return type->rules.owns || (inverse && inverse->rules.on_target_destroyed == KIN_TARGET_DESTROY);
}

/* Whether it has an inverse, and both sides go into snapshots. */
static inline bool kin_is_saved_pair(const kin_typedef *type) {
    const kin_typedef *inverse = type->rules.inverse;
    return inverse && !type->schema->info.transient && !inverse->schema->info.transient;
}

/* Appends the targets to a scratch array, in order; false if there is no memory. */
bool kin_targets_append(kin_world *world, kin_targets targets, kin_entity_array *ids);

/* Turns the end of a stack round, so that what was appended first comes off first. */
static inline void kin_reverse_from(kin_entity_array *ids, size_t first) {
    for (size_t last = ids->count; first + 1 < last; first++) {
        kin_entity swapped = ids->items[--last];
        ids->items[last] = ids->items[first];
        ids->items[first] = swapped;
    }
}

/* The first holder in a slot from `*slot` on, which then is the slot behind it; 0 at the end. */
kin_entity kin_next_holder(const kin_world *world, const kin_typedef *type, uint32_t *slot);

/* The side must be new, and a single link free. `flags` are the note's. */
kin_status kin_side_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned flags);

/* KIN_MISSING if it is not there. `how` is kin_link_flag. There must be room for one note. */
kin_status kin_side_remove(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how,
                           kin_reason reason);

/* Adds an absent list, empty; takes away an empty one. */
kin_status kin_list_side_add(kin_world *world, kin_typedef *type, kin_entity holder);
void kin_list_side_drop(kin_world *world, kin_typedef *type, kin_entity holder);

void kin_side_undo(kin_world *world, const kin_note *note);

/* Once a removal can no longer be undone: frees what was kept for that. */
void kin_side_settle(kin_world *world, const kin_note *note);

/* Whether the type can link to `target`: KIN_OK, KIN_ERR_DYING, or an error. */
kin_status kin_edge_check_target(kin_world *world, const kin_typedef *type, kin_entity target);

/*
 * The first error that kin_edge_check_target has for those that are new to the holder. It comes before a long list is
 * stored, because putting targets back into the middle of the ordered lists that they were taken from is slow.
 */
kin_status kin_edges_check_targets(kin_world *world, const kin_typedef *type, kin_entity holder,
                                   const kin_entity *targets, size_t count);

/* Links both sides, unlinking former partners of single ones. KIN_EXISTS if it is there. `how` is kin_link_flag. */
kin_status kin_edge_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how);

/* Unlinks both sides, or one if the other is not loaded. There must be room for two notes. */
kin_status kin_edge_remove(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how,
                           kin_reason reason);

/* Unlinks every target, first to last, and with `drop` takes the type away too. */
kin_status kin_edges_remove_all(kin_world *world, kin_typedef *type, kin_entity holder, kin_reason reason, bool drop);

/* Makes these the holder's targets (assign.c). With `keep_others`, those that it has besides stay. */
kin_status kin_edges_assign(kin_world *world, kin_typedef *type, kin_entity holder, const kin_entity *targets,
                            size_t count, bool keep_others);

/* Moves these targets to the front of a list. It cannot be undone, so it comes after all that can fail. */
void kin_edges_order(kin_world *world, kin_typedef *type, kin_entity holder, const kin_entity *targets, size_t count);

/* Unlinks one side as an operation of its own would, hooks included. There must be room for two notes. */
kin_status kin_unlink_now(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how,
                          kin_reason reason);

/* The checks that the public calls on lists begin with (change.c). */
kin_status kin_begin_list_change(kin_world *world, kin_entity entity, kin_type type, kin_typedef **list);

/* The reverse index (sources.c). It is rebuilt from the loaded holders, and may then be ordered in any way. */
kin_status kin_sources_build(kin_world *world, kin_typedef *type);
/* Whether a dead id is one that a later spawn may be given. */
static inline bool kin_is_yet_to_come(const kin_world *world, kin_entity id) {
    if (kin_slot(id) >= world->layout.slot_count) return true;
    return id >> KIN_SLOT_BITS >= world->layout.states[kin_slot(id)] >> KIN_STATE_SHIFT;
}

/* False if no type among the `watchers` links to the entity, which must exist. */
static inline bool kin_may_be_watched(const kin_world *world, kin_entity entity) {
    uint32_t slot = kin_slot(entity);
    return world->types.watchers.count > 0 &&
           (world->slots.has_future_targets || kin_bit(kin_chunk_of(world, slot)->targeted, kin_slot_index(slot)));
}

kin_status kin_sources_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target);
void kin_sources_remove(kin_typedef *type, kin_entity holder, kin_entity target);
void kin_sources_prune(kin_world *world, kin_typedef *type, kin_entity target);
void kin_sources_free(kin_world *world, kin_typedef *type);

/* The index's list for a target, or NULL. */
kin_list *kin_sources_of(const kin_typedef *type, kin_entity target);
void kin_sources_put_lowest_last(kin_list *holders);
void kin_sort_by_slot(kin_entity *ids, size_t count);

/* KIN_ERR_CYCLE, with the path as its message, if this new edge of an acyclic type would close one (cycles.c). */
kin_status kin_cycle_check_edge(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target);

/* The same for all the links of a type, in linear time. */
kin_status kin_cycle_check_all(kin_world *world, const kin_typedef *type);

/*
 * Works out anew the rules of the link types that the batch affects, and applies them to the links that exist
 * (rules.c), inside an open operation, whose end then runs the hooks. It keeps `types.watchers` and `hooked`. A failure
 * changes nothing.
 */
kin_status kin_rules_apply(kin_world *world);

#endif
