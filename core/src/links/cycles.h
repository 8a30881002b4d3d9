/* Checking that an acyclic link type has no cycle. */
#ifndef KIN_LINKS_CYCLES_H
#define KIN_LINKS_CYCLES_H

#include "world/type_state.h"

/*
 * Checks whether a new edge of an acyclic type would close a cycle. If so, it returns KIN_ERR_CYCLE, with the path as
 * its message.
 */
kin_status kin_cycle_check_edge(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target);

/* Checks all the links of a type for a cycle, in linear time, and reports one as kin_cycle_check_edge does. */
kin_status kin_cycle_check_all(kin_world *world, const kin_typedef *type);

#endif
