/* The invariants of groups. */
#ifndef KIN_LIFECYCLE_VALIDATE_GROUPS_H
#define KIN_LIFECYCLE_VALIDATE_GROUPS_H

#include "kin/world.h"

/* Checks the groups against the chunks, which must be sound. Returns false once it has left a message. */
bool kin_groups_check(kin_world *world);

#endif
