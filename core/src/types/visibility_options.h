/* The options `label` and `hides` of a declaration. */
#ifndef KIN_TYPES_VISIBILITY_OPTIONS_H
#define KIN_TYPES_VISIBILITY_OPTIONS_H

#include "world/type_state.h"

/* Checks the options and copies them to a schema that has its fields. Free them afterwards even if this fails. */
kin_status kin_visibility_options_copy(kin_world *world, kin_schema *schema, const kin_type_desc *desc);
void kin_visibility_options_free(kin_world *world, kin_type_info *info);

/* Lists the type in `types.labelled` or `types.hiding`, as `schema` requires. Returns false if there is no memory. */
bool kin_visibility_options_index(kin_world *world, kin_typedef *type, const kin_schema *schema);

/* Returns whether `desc` either leaves `hides` out or gives the same as `info`. */
bool kin_visibility_options_repeat_hides(const kin_type_info *info, const kin_type_desc *desc);

#endif
