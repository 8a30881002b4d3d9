/* Putting the rules of link types in force. */
#ifndef KIN_DECLARATIONS_LINK_RULES_H
#define KIN_DECLARATIONS_LINK_RULES_H

#include "kin/world.h"

/*
 * Works out anew the rules of the link types that the batch affects, and applies them to the links that exist,
 * inside an open operation, whose end then runs the hooks. It keeps `types.watchers` and `hooked`. A failure
 * changes nothing.
 */
kin_status kin_rules_apply(kin_world *world);

#endif
