/* Tells the core whether an instance's Lua value still equals the one in its prefab. */
#ifndef KIN_LUA_OBJECT_EQUALITY_H
#define KIN_LUA_OBJECT_EQUALITY_H

#include "lua/world_object.h"

void kin_lua_set_object_equality(kin_lua_world *world);

#endif
