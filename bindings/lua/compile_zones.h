/* Tells the world's profiler while a tier compiles a function. An error in between may skip the second call. */
#ifndef KIN_LUA_COMPILE_ZONES_H
#define KIN_LUA_COMPILE_ZONES_H

#include "kin/unstable/zones.h"
#include "lua/world_object.h"

#include <stdio.h>

static inline void kin_lua_begin_compiling(lua_State *L, const kin_lua_world *world, int function) {
    if (world->guest || !world->core || !kin_zones_wanted(world->core)) return;
    lua_Debug place;
    char name[LUA_IDSIZE + 16];
    lua_pushvalue(L, function);
    lua_getinfo(L, ">S", &place);
    (void)snprintf(name, sizeof name, "%s:%d", place.short_src, place.linedefined);
    kin_zone_begin_leaf(world->core, KIN_ZONE_COMPILE, name);
}

static inline void kin_lua_end_compiling(const kin_lua_world *world) {
    if (!world->guest && world->core) kin_zone_end_leaf(world->core);
}

#endif
