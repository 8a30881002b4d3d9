/* How other parts of the binding take part in the loading of scripts. All of these may raise. */
#ifndef KIN_SCRIPTS_SCRIPTS_H
#define KIN_SCRIPTS_SCRIPTS_H

#include "lua/binding.h"

/* While a script's body runs: notes that it declares this name, and raises if the world's scripts already do. */
void kin_lua_script_claim(lua_State *L, kin_lua_world *world, const char *kind, const char *name);

/* While a script's body runs: makes a failed load put back the pairs that the table has now. */
void kin_lua_script_remember(lua_State *L, kin_lua_world *world, int table);

/* Carries out a world:reload that was called at a time when it had to wait, if that time is over. */
void kin_lua_reload_if_asked(lua_State *L, kin_lua_world *world);

/* Has the time limit set when a reload next finds a change; 0 cancels that. It does not raise. */
void kin_lua_set_reload_time_limit(kin_lua_world *world, double seconds);

/* Adds a traceback without kin's own frames to the text on top, unless it has one. */
void kin_lua_add_traceback(lua_State *L);

#endif
