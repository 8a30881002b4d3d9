/* Writing the entries of a plan to the records of links. */
#ifndef KIN_ENTITIES_LINK_FIELDS_H
#define KIN_ENTITIES_LINK_FIELDS_H

#include "entities/value_plan.h"

typedef enum kin_field_writes {
    KIN_WRITE_OWNED, /* strings and objects, as edits that can fail and be undone */
    KIN_WRITE_PLAIN, /* the other fields, which cannot fail and cannot be undone */
    KIN_WRITE_NEW    /* all fields, without edits, of a link that undoing would remove */
} kin_field_writes;

/*
 * Writes the field entries that follow `link`, an entry with a link type's targets, and come before `end`. It skips the
 * targets that are not linked. `number` selects among `per_entity` values.
 */
kin_status kin_link_fields_store(kin_world *world, const kin_entry *link, const kin_entry *end, kin_entity holder,
                                 size_t number, kin_field_writes writes);

/*
 * Writes all the fields in a plan of one link and its fields, or none if it fails. Call it after every other step that
 * can fail.
 */
kin_status kin_link_fields_store_last(kin_world *world, const kin_plan *plan, kin_entity holder);

/* Does the same for a link that exists, outside any operation of its own, since no structure changes. */
kin_status kin_link_fields_overwrite(kin_world *world, const kin_plan *plan, kin_entity holder);

#endif
