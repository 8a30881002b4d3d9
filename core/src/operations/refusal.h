/* The rules by which a link type refuses a link: `max`, `no_replace` and can_add. */
#ifndef KIN_OPERATIONS_REFUSAL_H
#define KIN_OPERATIONS_REFUSAL_H

#include "world/world_state.h"

/*
 * Checks both sides of a link that does not exist yet, and changes nothing. Returns KIN_OK, KIN_ERR_REFUSED, or
 * KIN_ERR_RULE if can_add has failed. `how` is as for kin_edge_add. Call it only if `rules.may_refuse` is set.
 */
kin_status kin_refusal_check_edge(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target,
                                  unsigned how);

kin_status kin_refusal_find_overfull(kin_world *world, size_t mark);

/*
 * Finishes the check that KIN_EDGE_MAX_LATER has put off, for the notes from `mark` on. `status` is that of storing
 * them, and is returned unless a list has ended up over its `max`.
 */
static inline kin_status kin_refusal_check_lists(kin_world *world, size_t mark, kin_status status) {
    if (!world->journal.overfull) return status;
    world->journal.overfull = false;
    return status == KIN_OK ? kin_refusal_find_overfull(world, mark) : status;
}

/* Returns whether the holder's list has no room for another target. */
bool kin_refusal_is_full(const kin_typedef *type, kin_entity holder);

/* Returns KIN_ERR_RULE if an existing list is over its `max`, as it may be after a load or a declaration. */
kin_status kin_refusal_check_length(kin_world *world, const kin_typedef *type, kin_entity holder);

#endif
