/* What world:update needs of the monitor, through which lua/kin/inspector/ follows and holds a world's frames. */
#ifndef KIN_MONITOR_FRAME_MONITOR_H
#define KIN_MONITOR_FRAME_MONITOR_H

#include "kin/unstable/monitor.h"
#include "lua/world_object.h"

static inline bool kin_lua_is_monitored(const kin_lua_world *world) {
    return ((const kin_monitor *)KIN_LUA_STATE(world, monitor))->context != NULL;
}

/* Calls the monitor before a frame, and returns whether the frame is to run. The monitor may close the world. */
bool kin_lua_monitor_allows_frame(lua_State *L, kin_lua_world *world);

#endif
