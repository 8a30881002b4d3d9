/* world:time and world:random, on the main thread and in jobs. */
#ifndef KIN_TIME_TIME_METHODS_H
#define KIN_TIME_TIME_METHODS_H

#include "kin/clock.h"
#include "kin/unstable/world_layout.h"
#include "lua/world_object.h"

/* Returns what world:time gives. The world must be open, and a guest must be running a job. */
static inline double kin_lua_time(const kin_lua_world *world) {
    return world->guest ? kin_task_time(world->access.task) : kin_layout_of(world->core)->time;
}

extern const luaL_Reg kin_lua_time_methods[];

#endif
