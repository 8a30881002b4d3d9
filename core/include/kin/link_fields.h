/*
 * The fields of links. If a link type declares fields, each of its links holds one record, which the inverse side
 * shares. These calls take either type of such a pair. For a single link, `target` may be 0 in the calls that do not
 * link.
 */
#ifndef KIN_LINK_FIELDS_H
#define KIN_LINK_FIELDS_H

#include "kin/commands.h"
#include "kin/entity.h"
#include "kin/jobs.h"

/* Returns the layout of the links' records, or NULL if they have none. It lasts until either side is declared again. */
KIN_API const kin_record_info *kin_link_record_info(const kin_world *world, kin_type type);

/*
 * Returns the field of the type's links with this name, or 0. The handle is only for the calls here and for a
 * kin_value.
 */
KIN_API kin_field kin_link_field_find(const kin_world *world, kin_type type, const char *name);

/*
 * Links as kin_link_add does unless the link exists, and writes the values to its record before any hook runs. Each
 * value is one `field`, or else a whole record. It sets `*is_new`, unless `is_new` is NULL.
 */
KIN_API kin_status kin_link_relate(kin_world *world, kin_entity entity, kin_type type, kin_entity target,
                                   const kin_value *values, size_t value_count, bool *is_new);

/*
 * Copies a link's record into `record`. The world still owns the text and objects in it. Returns KIN_MISSING if there
 * is no such link.
 */
KIN_API kin_status kin_link_get(kin_world *world, kin_entity entity, kin_type type, kin_entity target, void *record,
                                size_t size);

/*
 * Returns a pointer to a field of a link, or NULL if there is no such link or field. The pointer is valid until the
 * link is removed, either type is declared again, or a job that uses the type starts.
 */
KIN_API const void *kin_link_field_read(kin_world *world, kin_entity entity, kin_type type, kin_entity target,
                                        kin_field field);

/* Works like kin_link_field_read, for writing. Returns NULL for strings and objects, which need kin_link_relate. */
KIN_API void *kin_link_field_write(kin_world *world, kin_entity entity, kin_type type, kin_entity target,
                                   kin_field field);

/*
 * Copies the record of the link for which on_add or on_delete is running, as kin_link_get does. If the link has been
 * removed, those are its last values.
 */
KIN_API kin_status kin_hook_link_get(const kin_hook_call *call, void *record, size_t size);

/* Records a call of kin_link_relate. Each value must be one `field`. */
KIN_API kin_status kin_commands_relate_with(kin_commands *commands, kin_entity entity, kin_type type, kin_entity target,
                                            const kin_value *values, size_t value_count);

/*
 * These find a field of a link from inside a job, as kin_task_read and kin_task_write do for a component. A job may
 * read the records of a link type that it uses on either side, and may write them here only if its `uses` write them.
 */
KIN_API kin_status kin_task_link_read(kin_task *task, kin_entity entity, kin_type type, kin_entity target,
                                      kin_field field, const void **cell);
KIN_API kin_status kin_task_link_write(kin_task *task, kin_entity entity, kin_type type, kin_entity target,
                                       kin_field field, void **cell);

#endif
