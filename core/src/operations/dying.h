/* Marking entities as dying, and running their before_destroy hooks. */
#ifndef KIN_OPERATIONS_DYING_H
#define KIN_OPERATIONS_DYING_H

#include "world/world_state.h"

/*
 * Marks a live entity and its dependants as dying, and queues them. Call it inside an operation. A failure changes
 * nothing. The dependants of an entity that has a before_destroy hook are left to kin_dying_decide.
 */
kin_status kin_dying_mark(kin_world *world, kin_entity entity);

/* Acts as kin_dying_mark, for an entity that the rule of `link` destroys after a load or a declaration. */
kin_status kin_dying_mark_by_rule(kin_world *world, kin_entity entity, kin_type link);

/* Unmarks the dying entities that were queued from `mark` on. No hook may have run since they were marked. */
void kin_dying_unmark(kin_world *world, size_t mark);

/*
 * Runs before_destroy for the entities in `dying.undecided` and marks their dependants, until none is left. They must
 * all have been queued from position `first` on, and the queue from there is put back in the order of dying.
 */
void kin_dying_decide(kin_world *world, size_t first);

bool kin_dying_find_hook(const kin_world *world, kin_entity entity);

/* Returns whether destroying a live entity would run a before_destroy hook for it. */
static inline bool kin_dying_has_hook(const kin_world *world, kin_entity entity) {
    return world->types.before_destroy_count > 0 && kin_dying_find_hook(world, entity);
}

#endif
