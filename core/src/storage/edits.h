/*
 * Edits are changes to slots and cells that can be undone until an operation has stored everything. No hook runs before
 * that, so no other operation can start, and the pending edits all belong to one operation. Changes to links are not
 * edits: they are undone through the journal's notes.
 */
#ifndef KIN_STORAGE_EDITS_H
#define KIN_STORAGE_EDITS_H

#include "storage/slots.h"

/*
 * Calls kin_slots_take, and records that as an edit. Undoing the edit frees the slots with all that they hold, so later
 * writes to their cells need not be recorded as edits.
 */
kin_status kin_edit_take_slots(kin_world *world, const kin_placement *placement, size_t wanted, uint32_t *first,
                               uint32_t *count);

/* Adds a type, with its defaults, to a slot that lacks it. The type must not be a link type. */
kin_status kin_edit_add_type(kin_world *world, kin_typedef *type, uint32_t slot);

/* These replace the string, object or buffer in `cell` with a copy of `value` or `records`, as an edit. */
kin_status kin_edit_value(kin_world *world, const kin_field_info *field, void *cell, const void *value, bool deep);
kin_status kin_edit_buffer(kin_world *world, kin_typedef *type, kin_buffer **cell, const void *records, size_t count,
                           bool deep);

/* Creates a buffer with copies of the records. */
kin_status kin_buffer_copy(kin_world *world, const kin_schema *schema, kin_buffer **buffer, const void *records,
                           size_t count, bool deep);

/* These make all pending edits permanent, or undo them all. */
void kin_edits_keep(kin_world *world);
void kin_edits_undo(kin_world *world);

#endif
