/* Tells a script's load what the script declares, so that a reload can replace or undo it. These may raise. */
#ifndef KIN_CLAIMS_CLAIMS_H
#define KIN_CLAIMS_CLAIMS_H

#include "lua/world_object.h"

/* While a script's body runs: notes that it declares this name, and raises if the world's scripts already do. */
void kin_lua_script_claim(lua_State *L, kin_lua_world *world, const char *kind, const char *name);

/* While a script's body runs: makes a failed load put back the pairs that the table has now. */
void kin_lua_script_remember(lua_State *L, kin_lua_world *world, int table);

/* While a script's body runs: notes an observer by the function that removes it. */
void kin_lua_script_observe(lua_State *L, kin_lua_world *world, int remover);

/* Pushes a function of lua/kin/reload, and its first two arguments: the world, and the reload part's table. */
void kin_lua_push_reload_driver(lua_State *L, kin_lua_world *world, const char *name);

#endif
