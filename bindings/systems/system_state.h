/* What other parts of the binding need of systems. */
#ifndef KIN_SYSTEMS_SYSTEM_STATE_H
#define KIN_SYSTEMS_SYSTEM_STATE_H

#include "lua/world_object.h"

/* Pushes a new table from each system's name to its `self.saved`, leaving out the empty ones. */
void kin_lua_push_saved_states(lua_State *L, kin_lua_world *world);

/* Takes such a table after a load has succeeded. A system that has no table in it gets an empty one. */
void kin_lua_restore_saved_states(lua_State *L, kin_lua_world *world, int index);

/*
 * Runs the `destroy` and `reload` functions that a script's load has left, for the world at stack index 1. It raises
 * what on_error does not take.
 */
void kin_lua_notify_systems(lua_State *L, kin_lua_world *world);

/* Pushes the world's on_error, or nil. */
void kin_lua_push_on_error(lua_State *L, kin_lua_world *world);

#endif
