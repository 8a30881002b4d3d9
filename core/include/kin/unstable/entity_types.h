/* Going through the types of one entity. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_ENTITY_TYPES_H
#define KIN_UNSTABLE_ENTITY_TYPES_H

#include "kin/world.h"

/*
 * Returns the lowest id above `after` of a type that the entity has. Pass 0 to start. Returns 0 if there is no such
 * type, or if the entity is not alive.
 */
kin_type kin_entity_next_type(const kin_world *world, kin_entity entity, kin_type after);

#endif
