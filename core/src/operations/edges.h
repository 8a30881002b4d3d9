/*
 * Changing edges. An edge is a link's side together with its inverse. These write notes, which the operation undoes
 * if one of them fails and delivers otherwise. Holders are alive.
 */
#ifndef KIN_OPERATIONS_EDGES_H
#define KIN_OPERATIONS_EDGES_H

#include "world/type_state.h"

/* Whether the type can link to `target`: KIN_OK, KIN_ERR_DYING, or an error. */
kin_status kin_edge_check_target(kin_world *world, const kin_typedef *type, kin_entity target);

/*
 * The first error that kin_edge_check_target has for those that are new to the holder. It comes before a long list is
 * stored, because putting targets back into the middle of the ordered lists that they were taken from is slow.
 */
kin_status kin_edges_check_targets(kin_world *world, const kin_typedef *type, kin_entity holder,
                                   const kin_entity *targets, size_t count);

/* Links both sides, unlinking former partners of single ones. KIN_EXISTS if it is there. `how` is kin_link_flag. */
kin_status kin_edge_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how);

/* Unlinks both sides, or one if the other is not loaded. There must be room for two notes. */
kin_status kin_edge_remove(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how,
                           kin_reason reason);

/* Unlinks every target, first to last, and with `drop` takes the type away too. */
kin_status kin_edges_remove_all(kin_world *world, kin_typedef *type, kin_entity holder, kin_reason reason, bool drop);

/* Unlinks one side as an operation of its own would, hooks included. There must be room for two notes. */
kin_status kin_edge_unlink_now(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how,
                               kin_reason reason);

#endif
