/* Marking entities as dying. */
#ifndef KIN_ENTITIES_DESTROY_H
#define KIN_ENTITIES_DESTROY_H

#include "kin/world.h"

/*
 * Marks a live entity and its dependants as dying, and queues them. Call it inside an operation. A failure changes
 * nothing.
 */
kin_status kin_dying_mark(kin_world *world, kin_entity entity);

/* Unmarks the dying entities that were queued from `mark` on. No hook may have run since they were marked. */
void kin_dying_unmark(kin_world *world, size_t mark);

/* Destroys every entity, as kin_world_close does. */
kin_status kin_destroy_all(kin_world *world);

#endif
