/* Checking that an acyclic link type has no cycle. */
#ifndef KIN_LINKS_CYCLES_H
#define KIN_LINKS_CYCLES_H

#include "world/type_state.h"

/* KIN_ERR_CYCLE, with the path as its message, if this new edge of an acyclic type would close one. */
kin_status kin_cycle_check_edge(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target);

/* The same for all the links of a type, in linear time. */
kin_status kin_cycle_check_all(kin_world *world, const kin_typedef *type);

#endif
