/*
 * Tells the script loader what a script declares, so that a reload can replace or undo it. These functions may raise.
 * The first three do nothing unless a script's body is running.
 */
#ifndef KIN_CLAIMS_CLAIMS_H
#define KIN_CLAIMS_CLAIMS_H

#include "lua/world_object.h"

/* Records that the script declares `name`. Raises if the world's scripts have already declared it. */
void kin_lua_script_claim(lua_State *L, kin_lua_world *world, const char *kind, const char *name);

/* Saves the table's keys and values, so that a failed load can restore them. */
void kin_lua_script_remember(lua_State *L, kin_lua_world *world, int table);

/* Records an observer that the script has added. `remover` is the stack index of the function that removes it. */
void kin_lua_script_observe(lua_State *L, kin_lua_world *world, int remover);

/* Pushes a function of lua/kin/reload, and its first two arguments: the world, and the reload part's table. */
void kin_lua_push_reload_driver(lua_State *L, kin_lua_world *world, const char *name);

#endif
