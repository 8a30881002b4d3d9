/*
 * Storing links. A side is one holder's link to one target. These run no hooks: they write notes, which the operation
 * undoes if one of them fails and delivers otherwise. Holders are alive.
 */
#ifndef KIN_LINKS_SIDES_H
#define KIN_LINKS_SIDES_H

#include "storage/link_list.h"
#include "world/world_state.h"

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
kin_entity kin_link_next_holder(const kin_world *world, const kin_typedef *type, uint32_t *slot);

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

#endif
