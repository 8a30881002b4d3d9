/* What world:update and a host need of hot reload. */
#ifndef KIN_RELOAD_RELOAD_H
#define KIN_RELOAD_RELOAD_H

#include "lua/world_object.h"

/* Carries out a world:reload that was called at a time when it had to wait, if that time is over. */
void kin_lua_reload_if_asked(lua_State *L, kin_lua_world *world);

/* Has the time limit set when a reload next finds a change; 0 cancels that. It does not raise. */
void kin_lua_set_reload_time_limit(kin_lua_world *world, double seconds);

#endif
