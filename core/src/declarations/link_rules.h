/* Putting the rules of link types in force. */
#ifndef KIN_DECLARATIONS_LINK_RULES_H
#define KIN_DECLARATIONS_LINK_RULES_H

#include "kin/world.h"

/*
 * Resolves the rules of the link types that the transaction affects, and applies them to the existing links. It also
 * updates `types.watchers` and `hooked`. Call it inside an operation, whose end runs the hooks. A failure changes
 * nothing.
 */
kin_status kin_rules_apply(kin_world *world);

#endif
