/*
 * Changing edges. An edge is a link's side together with its inverse side. These functions write notes, which the
 * operation undoes after a failure and delivers otherwise. Holders must be alive.
 */
#ifndef KIN_OPERATIONS_EDGES_H
#define KIN_OPERATIONS_EDGES_H

#include "kin/link.h"
#include "world/type_state.h"

/* Flags for adding edges, which may be combined with those of kin_link_flag. */
enum {
    KIN_EDGE_PUBLIC_FLAGS = 31,
    KIN_EDGE_ASKED = 32,       /* can_add has allowed this link already */
    KIN_EDGE_MAX_LATER = 64,   /* a list may go over its `max`; the caller must call kin_refusal_check_lists */
    KIN_EDGE_KEEP_OTHERS = 128 /* kin_edges_assign: the holder also keeps its other targets */
};

/* Returns whether the link has a second side. A symmetric link from an entity to itself has only one. */
static inline bool kin_edge_has_mirror(const kin_typedef *type, kin_entity holder, kin_entity target) {
    return type->rules.inverse && (type->rules.inverse != type || holder != target);
}

/* Checks that the type can link to `target`. Returns KIN_OK, KIN_ERR_DYING, or another error with a message. */
kin_status kin_edge_check_target(kin_world *world, const kin_typedef *type, kin_entity target);

/*
 * Checks the targets that are new to the holder, and returns the first error of kin_edge_check_target. Call it before
 * storing a long list, because undoing is slow when it must put targets back into the middle of ordered lists.
 */
kin_status kin_edges_check_targets(kin_world *world, const kin_typedef *type, kin_entity holder,
                                   const kin_entity *targets, size_t count);

/*
 * Links the holder to the target, and the target back to the holder if the type has an inverse. If either side is a
 * single link, its old target is unlinked first. Returns KIN_EXISTS if the edge exists. `how` holds kin_link_flag and
 * KIN_EDGE_* bits. After KIN_ERR_REFUSED nothing has changed.
 */
kin_status kin_edge_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how);

/* Unlinks both sides, or only one if the target is not loaded. The journal must have room for two notes. */
kin_status kin_edge_remove(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how,
                           kin_reason reason);

/* Unlinks every target, first to last. With `drop` it also removes the emptied list. */
kin_status kin_edges_remove_all(kin_world *world, kin_typedef *type, kin_entity holder, kin_reason reason, bool drop);

/* Unlinks an edge and runs its hooks at once. The journal must have room for two notes. */
kin_status kin_edge_unlink_now(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how,
                               kin_reason reason);

#endif
