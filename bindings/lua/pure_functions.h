/* The Lua functions that stand for a host's pure C functions. Each lasts as long as its Lua state. */
#ifndef KIN_LUA_PURE_FUNCTIONS_H
#define KIN_LUA_PURE_FUNCTIONS_H

#include "kin/unstable/pure.h"
#include "lua/compat.h"

/*
 * Pushes this state's Lua function for `pure`, which must outlast the state's use of it. `wrap` pushes a function that
 * turns the plain one into one that traces can inline, and returns whether there is such a function.
 */
void kin_lua_push_pure(lua_State *L, const kin_pure_function *pure, bool (*wrap)(lua_State *L));

/* Returns the pure function that the function at `index` stands for, or NULL. It needs 3 free stack slots. */
const kin_pure_function *kin_lua_to_pure(lua_State *L, int index);

/* Does the same, more quickly, for a C function. It needs 1 free stack slot. */
const kin_pure_function *kin_lua_c_function_to_pure(lua_State *L, int index);

#endif
