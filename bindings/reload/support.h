/* What lua/kin/reload/ needs from C. It finds these functions in `native.reload`. */
#ifndef KIN_RELOAD_SUPPORT_H
#define KIN_RELOAD_SUPPORT_H

#include "lua/world_object.h"

/*
 * disk_file(path) gives an object whose `poll()` returns the text, or false and a message, or nothing if the file is
 * sure to be as it was at the last poll.
 */
int kin_lua_disk_file(lua_State *L);

/* same_file(a, b) says whether two paths lead to one file. */
int kin_lua_same_file(lua_State *L);

/*
 * find_instances(world, successors) gives an array of the tables that the world holds, at any depth, whose metatable is
 * a key of `successors`. move_instances(array, successors, owners) gives each its metatable's successor, and allocates
 * nothing. If `owners` maps that metatable to a table, the instance's fields that hold this get its successor too.
 */
int kin_lua_find_instances(lua_State *L);
int kin_lua_move_instances(lua_State *L);

/*
 * transact(world, undo, declare) calls `declare`, and then makes all that it declared take effect, or none of it. The
 * function that `declare` returns is called as soon as nothing can fail. After a failure it goes backwards through the
 * array `undo`, whose items are functions to call, or a table and the pairs that it gets back. It returns whether it
 * took effect, and any error.
 */
int kin_lua_transact(lua_State *L);

/*
 * lua_call with all results, under the time limit if the world has one. LuaJIT then records no traces, and with `flush`
 * it drops those that it has. timed(world, fn, ...) is the same for Lua, and flushes for a script's body.
 */
void kin_lua_call_timed(lua_State *L, kin_lua_world *world, int argument_count, bool flush);
int kin_lua_timed(lua_State *L);

#endif
