/* Checking the records of links. */
#ifndef KIN_LIFECYCLE_VALIDATE_POOLS_H
#define KIN_LIFECYCLE_VALIDATE_POOLS_H

#include "kin/world.h"

/* Returns whether every link of a type with fields has its own record. If not, it sets the error message. */
bool kin_link_pools_check(kin_world *world);

#endif
