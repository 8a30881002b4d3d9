/* Labels: the names of entities, which are held in the string field that a component's `label` names. */
#ifndef KIN_LABEL_H
#define KIN_LABEL_H

#include "kin/jobs.h"

/*
 * Finds the entity's label: the first one that is not empty, in the order in which the components were declared.
 * Returns an empty text if it has none or is not alive. The text is valid as long as a pointer from kin_field_read.
 */
KIN_API kin_text kin_label(kin_world *world, kin_entity entity);

/* Returns the first entity, in slot order, whose label is `text`, or 0. It uses the indexes that kin_find makes. */
KIN_API kin_entity kin_label_find(kin_world *world, kin_text text);

/*
 * These do the same in a job. kin_task_label must be allowed to read the entity's components that have a label, and
 * kin_task_label_find to look up all components that have one.
 */
KIN_API kin_status kin_task_label(kin_task *task, kin_entity entity, kin_text *label);
KIN_API kin_status kin_task_label_find(kin_task *task, kin_text text, kin_entity *entity);

#endif
