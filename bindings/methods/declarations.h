/* Declaring types from Lua, one at a time or in a transaction that can be undone. */
#ifndef KIN_METHODS_DECLARATIONS_H
#define KIN_METHODS_DECLARATIONS_H

#include "lua/world_object.h"

/*
 * Pushes the function that the type's last Lua declaration gave for `key` ("migrate", "encode", "decode" or a hook's
 * name), or nil. Returns whether there is one.
 */
bool kin_lua_push_type_option(lua_State *L, kin_lua_world *world, kin_type type, const char *key);

/*
 * These functions wrap kin_declare_begin, kin_declare_commit and kin_declare_abort, and include the types' Lua options
 * in the transaction. Only kin_lua_declare_begin may raise. Committing may run hooks, so do it inside a frame.
 */
void kin_lua_declare_begin(lua_State *L, kin_lua_world *world);
kin_status kin_lua_declare_commit(kin_lua_world *world);
void kin_lua_declare_abort(kin_lua_world *world);

#endif
