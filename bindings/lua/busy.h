/* Finds out whether a world is in use. */
#ifndef KIN_LUA_BUSY_H
#define KIN_LUA_BUSY_H

#include "lua/world_box.h"
#include "lua/world_object.h"

/* Tells whether a hook, an `each` or another callback of this world is running, on any coroutine. */
bool kin_lua_is_busy(lua_State *L, kin_lua_world *world);

/* Raises if the world is busy. */
void kin_lua_check_idle(lua_State *L, kin_lua_world *world);

/*
 * Counts the world's open walks by searching the Lua stacks, and returns the count. It also corrects `box->walk_depth`,
 * which stays too high when an error abandons a walk.
 */
uint32_t kin_lua_count_walks(lua_State *L, kin_lua_box *box);

#endif
