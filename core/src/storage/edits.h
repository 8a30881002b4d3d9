/*
 * Edits are changes to slots and cells that can be undone until an operation has stored everything. No hook runs before
 * that, so edits of different operations never nest. The journal undoes changes to links.
 */
#ifndef KIN_STORAGE_EDITS_H
#define KIN_STORAGE_EDITS_H

#include "storage/slots.h"

/* Calls kin_slots_take as an edit. Undoing it releases all that the slots hold, so their cells need no edits. */
kin_status kin_edit_take_slots(kin_world *world, const kin_placement *placement, size_t wanted, uint32_t *first,
                               uint32_t *count);

/* Adds a type, with its defaults, to a slot that lacks it. The type must not be a link type. */
kin_status kin_edit_add_type(kin_world *world, kin_typedef *type, uint32_t slot);

/* Replaces a string or an object with a copy of the borrowed one. */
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
