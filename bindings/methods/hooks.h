/* Lua functions in the core's hook tables. */
#ifndef KIN_METHODS_HOOKS_H
#define KIN_METHODS_HOOKS_H

#include "lua/world_object.h"

/* The options that are functions. Each value is the function's index in a type's or an observer's table of them. */
typedef enum kin_lua_hook {
    KIN_LUA_ON_ADD = 1,
    KIN_LUA_ON_DELETE,
    KIN_LUA_COPY_TO,
    KIN_LUA_ON_LOAD,
    KIN_LUA_ON_UNLOAD,
    KIN_LUA_BEFORE_DESTROY,
    KIN_LUA_CAN_ADD,
    KIN_LUA_MIGRATE,
    KIN_LUA_ENCODE,
    KIN_LUA_DECODE
} kin_lua_hook;

/* Pushes a table of the functions among the options, and sets a callback in `desc` for each hook and `migrate`. */
void kin_lua_read_hooks(lua_State *L, kin_lua_world *world, int options, kin_type_desc *desc);

#endif
