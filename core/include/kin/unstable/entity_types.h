/* Going through the types of one entity. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_ENTITY_TYPES_H
#define KIN_UNSTABLE_ENTITY_TYPES_H

#include "kin/world.h"

/* Finds the entity's first type above `after`, which is 0 or a type. Returns 0 if it has none, or is not alive. */
kin_type kin_entity_next_type(const kin_world *world, kin_entity entity, kin_type after);

#endif
