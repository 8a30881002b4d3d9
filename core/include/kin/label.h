/* Labels: the names of entities, which are held in the string field that a component's `label` names. */
#ifndef KIN_LABEL_H
#define KIN_LABEL_H

#include "kin/type.h"

/*
 * Finds the entity's label: the first one that is not empty, in the order in which the components were declared.
 * Returns an empty text if it has none or is not alive. The text is valid as long as a pointer from kin_field_read.
 */
KIN_API kin_text kin_label(kin_world *world, kin_entity entity);

#endif
