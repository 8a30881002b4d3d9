/* Finding an entity by the value of a field. */
#ifndef KIN_FIND_H
#define KIN_FIND_H

#include "kin/jobs.h"

/*
 * Finds the first entity, in slot order, whose field has the value in the `size` bytes of `data`. The field must be a
 * single integer, boolean, entity or string of a component. Returns KIN_MISSING, and sets `*entity` to 0, if there is
 * none. The first search of a string field makes an index, after which a search takes constant time. Other fields are
 * scanned, and so is a string field while there is no memory for its index.
 */
KIN_API kin_status kin_find(kin_world *world, kin_field field, const void *data, size_t size, kin_entity *entity);

/* Does what kin_find does, in a job that may look up the field's type. */
KIN_API kin_status kin_task_find(kin_task *task, kin_field field, const void *data, size_t size, kin_entity *entity);

#endif
