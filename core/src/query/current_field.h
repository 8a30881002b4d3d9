/* Finding the column of a field that a query or a call names. */
#ifndef KIN_QUERY_CURRENT_FIELD_H
#define KIN_QUERY_CURRENT_FIELD_H

#include "world/world_state.h"

/*
 * Finds the column of a component's field. If a later declaration has changed the field's type, it finds the new field
 * of the same name. Fails with a message if there is none.
 */
kin_status kin_current_column(kin_world *world, kin_field field, const kin_column **column);

/* Returns KIN_ERR_FIELD with the message "TYPE.FIELD PROBLEM", for a column that is declared. */
kin_status kin_fail_column(kin_world *world, const kin_column *column, const char *problem);

#endif
