/* The module `kin.native`. */
#ifndef KIN_MODULE_MODULE_H
#define KIN_MODULE_MODULE_H

#include "lua/compat.h"

#if defined(_WIN32)
#define KIN_LUA_EXPORT __declspec(dllexport)
#else
#define KIN_LUA_EXPORT __attribute__((visibility("default")))
#endif

/*
 * Returns the module's table, which is made once in each lua_State. Its main members are:
 *
 *     kin, world, query   the C functions, by name; never changed
 *     methods             { world = , query = }: the classes' __index tables, whose entries the overlay may replace
 *     extensions          the names of the Lua modules that `require "kin"` runs for the parts, in order
 *     hide_frames(fn)     makes errors skip the chunk of `fn` when they look for the caller's line
 */
KIN_LUA_EXPORT int luaopen_kin_native(lua_State *L);

/* Prevents the module's shared library from being unloaded. resident.c says why. */
void kin_lua_stay_resident(void);

extern const luaL_Reg kin_lua_update_methods[];

#endif
