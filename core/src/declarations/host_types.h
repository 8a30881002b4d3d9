/* Scripts that repeat a declaration made in C. */
#ifndef KIN_DECLARATIONS_HOST_TYPES_H
#define KIN_DECLARATIONS_HOST_TYPES_H

#include "world/type_state.h"

/* Checks that a script's `desc`, which has the type's kind, only repeats what C has declared. */
kin_status kin_types_check_repeats_host(kin_world *world, const kin_typedef *type, const kin_type_desc *desc);

#endif
