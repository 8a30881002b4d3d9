/*
 * Storing links. A side is one holder's link to one target. These functions run no hooks. They write notes, which the
 * operation undoes after a failure and delivers otherwise. Holders must be alive.
 */
#ifndef KIN_LINKS_SIDES_H
#define KIN_LINKS_SIDES_H

#include "storage/link_list.h"
#include "world/world_state.h"

/*
 * A view of a holder's targets, valid until they change. items[0] to items[end - 1] hold the `count` targets, and a 0
 * (a hole) wherever a target has been removed. The last of those items is never a hole.
 */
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

/* Returns the type with this id, or NULL if it is not a declared link type. */
static inline kin_typedef *kin_link_type(const kin_world *world, kin_type type) {
    kin_typedef *found = kin_typedef_of(world, type);
    return found && kin_is_link(found) ? found : NULL;
}

/* Returns whether destroying a holder of the type must run a hook, apply a rule or update an index. */
static inline bool kin_type_reacts_to_death(const kin_typedef *type) {
    return (type->store.hooked & KIN_HOOKED_DELETE) || type->rules.inverse || type->rules.owns || type->indexed ||
           type->store.pool;
}

/* Returns whether destroying a holder of the type also destroys its targets. */
static inline bool kin_link_destroys_targets(const kin_typedef *type) {
    const kin_typedef *inverse = type->rules.inverse;
    return type->rules.owns || (inverse && inverse->rules.on_target_destroyed == KIN_TARGET_DESTROY);
}

/* For a type that destroys its targets, returns which of it and its inverse has that rule. */
static inline kin_type kin_link_destroying_type(const kin_typedef *type) {
    return type->rules.owns ? type->id : type->rules.inverse->id;
}

/* Returns whether the type has an inverse, and snapshots include both sides. */
static inline bool kin_is_saved_pair(const kin_typedef *type) {
    const kin_typedef *inverse = type->rules.inverse;
    return inverse && !type->schema->info.transient && !inverse->schema->info.transient;
}

/* Appends the targets to a scratch array, in order. Returns false if there is no memory. */
bool kin_targets_append(kin_world *world, kin_targets targets, kin_entity_array *ids);

/* Reverses the ids from index `first` to the end, so that popping them yields them in the order of their appending. */
static inline void kin_reverse_from(kin_entity_array *ids, size_t first) {
    for (size_t last = ids->count; first + 1 < last; first++) {
        kin_entity swapped = ids->items[--last];
        ids->items[last] = ids->items[first];
        ids->items[first] = swapped;
    }
}

/* Returns the type's first holder from `*slot` on, and sets `*slot` to the slot after it. Returns 0 at the end. */
kin_entity kin_link_next_holder(const kin_world *world, const kin_typedef *type, uint32_t *slot);

/* A flag for kin_side_add while types are changing their inverses: the side gets its record later. */
enum {
    KIN_SIDE_UNRECORDED = 1 << 8
};

/*
 * Adds a side that does not exist yet. A single link must have no target. `flags` are KIN_NOTE_* flags. If the type has
 * fields, the side shares the record of its inverse side, or else gets a new one.
 */
kin_status kin_side_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned flags);

/* Removes a side, or returns KIN_MISSING. `how` holds kin_link_flag bits. The journal must have room for one note. */
kin_status kin_side_remove(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how,
                           kin_reason reason);

/* Gives the holder an empty list, unless it has the list already. */
kin_status kin_list_side_add(kin_world *world, kin_typedef *type, kin_entity holder);

/* Removes the holder's list if it is empty. The journal must have room for one note. */
void kin_list_side_drop(kin_world *world, kin_typedef *type, kin_entity holder);

void kin_side_undo(kin_world *world, const kin_note *note);

/* Frees the memory that was kept for undoing a note, once the note can no longer be undone. */
void kin_side_free_undo_memory(kin_world *world, const kin_note *note);

#endif
