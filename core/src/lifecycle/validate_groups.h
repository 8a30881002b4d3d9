/* The invariants of groups. */
#ifndef KIN_LIFECYCLE_VALIDATE_GROUPS_H
#define KIN_LIFECYCLE_VALIDATE_GROUPS_H

#include "kin/world.h"

/* Checks the groups against the chunks, which must be valid. Sets the error message and returns false on a fault. */
bool kin_groups_check(kin_world *world);

#endif
