/*
 * Tells the script loader what a script declares, so that a reload can replace or undo it. These functions may raise.
 * The first three do nothing unless a script's body is running.
 */
#ifndef KIN_CLAIMS_CLAIMS_H
#define KIN_CLAIMS_CLAIMS_H

#include "lua/world_object.h"

/* Records that the running script declares `name`. Raises if the world's scripts have already declared that name. */
void kin_lua_script_claim(lua_State *L, kin_lua_world *world, const char *kind, const char *name);

/*
 * Saves the keys and values of the table at stack index `table`, so that they can be restored if the script fails to
 * load.
 */
void kin_lua_script_remember(lua_State *L, kin_lua_world *world, int table);

/* Records an observer that the script has added. `remover` is the stack index of the function that removes it. */
void kin_lua_script_observe(lua_State *L, kin_lua_world *world, int remover);

/*
 * Pushes three values, ready for a call: the function `native.reload.driver[name]`, which lua/kin/reload defines, the
 * world, and the world's private table for the reload part (kin_lua_push_part_table).
 */
void kin_lua_push_reload_driver(lua_State *L, kin_lua_world *world, const char *name);

#endif
