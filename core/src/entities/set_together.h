/* Storing the same values on many entities in one operation. */
#ifndef KIN_ENTITIES_SET_TOGETHER_H
#define KIN_ENTITIES_SET_TOGETHER_H

#include "kin/entity.h"

/* Returns whether a link rule could refuse one of the values, or one that a prefab among them brings. */
bool kin_values_may_be_refused(const kin_world *world, const kin_value *values, size_t value_count);

/*
 * Stores the values on all the entities, or on none if that fails, and then runs hooks. The entities must be alive, and
 * not dying.
 */
kin_status kin_set_together(kin_world *world, const kin_entity *entities, size_t count, const kin_value *values,
                            size_t value_count);

#endif
