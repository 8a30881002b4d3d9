/* The scalar tier: runs almost any function for one entity at a time, in C. vm_machine.h says how. */
#ifndef KIN_SCALAR_SCALAR_TIER_H
#define KIN_SCALAR_SCALAR_TIER_H

#include "queries/tier.h"

extern const kin_tier kin_scalar_tier;

#endif
