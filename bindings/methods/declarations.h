/* Declaring types from Lua, one at a time or in a batch that can be undone. */
#ifndef KIN_METHODS_DECLARATIONS_H
#define KIN_METHODS_DECLARATIONS_H

#include "lua/world_object.h"

/* Pushes an option as Lua last declared the type ("migrate", "encode", "decode", a hook), or nil. True unless nil. */
bool kin_lua_push_type_option(lua_State *L, kin_lua_world *world, kin_type type, const char *key);

/*
 * kin_declare_begin, kin_declare_commit and kin_declare_abort, together with the types' Lua options. The first may
 * raise. The others never do; the commit may run hooks, so call it inside a frame.
 */
void kin_lua_declare_begin(lua_State *L, kin_lua_world *world);
kin_status kin_lua_declare_commit(kin_lua_world *world);
void kin_lua_declare_abort(kin_lua_world *world);

#endif
