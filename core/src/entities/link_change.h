/* Changing a holder's links, for the calls that set, spawn and link. */
#ifndef KIN_ENTITIES_LINK_CHANGE_H
#define KIN_ENTITIES_LINK_CHANGE_H

#include "entities/value_plan.h"

/* Works like kin_link_add. If it links, it also stores `fields`: NULL, or a plan of that link and its fields. */
kin_status kin_link_add_with(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned flags,
                             const kin_plan *fields);

/* Makes these the holder's targets. `how` holds KIN_LINK_SKIP_REFUSED and KIN_EDGE_* flags. */
kin_status kin_edges_assign(kin_world *world, kin_typedef *type, kin_entity holder, const kin_entity *targets,
                            size_t count, unsigned how);

/* Moves these targets to the front of a list. This cannot be undone, so call it after every step that can fail. */
void kin_edges_order(kin_world *world, kin_typedef *type, kin_entity holder, const kin_entity *targets, size_t count);

/* Checks that `type` is a list type, that the entity is alive and that structure may change, and sets `*list`. */
kin_status kin_link_begin_list_change(kin_world *world, kin_entity entity, kin_type type, kin_typedef **list);

#endif
