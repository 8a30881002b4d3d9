/* What world:update and a host need of hot reload. */
#ifndef KIN_RELOAD_RELOAD_H
#define KIN_RELOAD_RELOAD_H

#include "lua/world_object.h"

/* Performs a world:reload that had to be postponed, if there is one and reloading is possible now. */
void kin_lua_reload_if_asked(lua_State *L, kin_lua_world *world);

/* Sets a time limit that takes effect when a reload next finds a change; 0 cancels it. It does not raise. */
void kin_lua_set_reload_time_limit(kin_lua_world *world, double seconds);

#endif
