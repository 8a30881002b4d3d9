/* The tables of a world's methods, and the work of those that other folders do too. */
#ifndef KIN_METHODS_WORLD_METHODS_H
#define KIN_METHODS_WORLD_METHODS_H

#include "lua/handles.h"

/* Does world:set(entity, handle, value); in a job, only for data that the entity has. It may push values. */
void kin_lua_store(lua_State *L, const kin_lua_handle *handle, kin_entity entity, int index);

/* Such a status as scripts know it: "ok", "already_exists", "not_exists", "not_loaded" or "not_actual". */
void kin_lua_push_status(lua_State *L, kin_status status);

extern const luaL_Reg kin_lua_entity_functions[], kin_lua_declare_methods[], kin_lua_observe_methods[],
    kin_lua_entity_methods[], kin_lua_spawn_methods[], kin_lua_link_methods[], kin_lua_inspect_methods[];

/* Jobs have these too. */
extern const luaL_Reg kin_lua_entity_reading_methods[], kin_lua_link_reading_methods[];

#endif
