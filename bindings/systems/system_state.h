/* What other parts of the binding need of systems. */
#ifndef KIN_SYSTEMS_SYSTEM_STATE_H
#define KIN_SYSTEMS_SYSTEM_STATE_H

#include "lua/world_object.h"

/* Pushes a new table from each system's name to its `self.saved`, leaving out the empty ones. */
void kin_lua_push_saved_states(lua_State *L, kin_lua_world *world);

/*
 * Sets each system's `self.saved` after a successful load, from the table at `index`, which has the form that
 * kin_lua_push_saved_states gives. A system with no entry gets an empty table.
 */
void kin_lua_restore_saved_states(lua_State *L, kin_lua_world *world, int index);

/*
 * Runs the `destroy` and `reload` functions that are pending after a script's load. The world must be at stack index 1.
 * It raises any error that on_error does not handle.
 */
void kin_lua_notify_systems(lua_State *L, kin_lua_world *world);

/* Pushes the world's on_error, or nil. */
void kin_lua_push_on_error(lua_State *L, kin_lua_world *world);

#endif
