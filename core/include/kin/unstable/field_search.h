/* Searching a field for a value, without the checks of kin_find. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_FIELD_SEARCH_H
#define KIN_UNSTABLE_FIELD_SEARCH_H

#include "kin/unstable/stores.h"

/* Returns whether the column is a single integer, boolean, entity or string of a component. */
static inline bool kin_column_is_searchable(const kin_column *column) {
    return column->live == KIN_COLUMN_STORED && column->length == 0 && column->scalar != KIN_F32 &&
           column->scalar != KIN_F64 && column->scalar != KIN_ANY;
}

/*
 * Returns the first entity from the slot `from` on whose searchable field has the value, or 0. No job may be writing
 * the field's type. Set `among_jobs` on a worker thread, and on the world's own while any job may be running.
 */
kin_entity kin_field_search(kin_world *world, kin_field field, const void *value, uint32_t from, bool among_jobs);

#endif
