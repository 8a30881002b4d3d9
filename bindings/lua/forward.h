/* Forward declarations of the binding's structs. */
#ifndef KIN_LUA_FORWARD_H
#define KIN_LUA_FORWARD_H

#include "lua/compat.h"

typedef struct kin_lua_world kin_lua_world;
typedef struct kin_lua_frame kin_lua_frame;
typedef struct kin_lua_ref kin_lua_ref;
typedef struct kin_lua_watchdog kin_lua_watchdog;

#endif
