/* The tables of a world's methods, and the helpers that other folders share with them. */
#ifndef KIN_METHODS_WORLD_METHODS_H
#define KIN_METHODS_WORLD_METHODS_H

#include "lua/handles.h"

/*
 * Does world:set(entity, handle, value) with the value at `index`. In a job the entity must already have the type. It
 * may leave values on the stack.
 */
void kin_lua_store(lua_State *L, const kin_lua_handle *handle, kin_entity entity, int index);

/* Pushes a status as scripts see it: "ok", "already_exists", "not_exists", "not_loaded" or "not_actual". */
void kin_lua_push_status(lua_State *L, kin_status status);

/* These implement world:edge and world:edges. */
int kin_lua_world_edge(lua_State *L);
int kin_lua_world_edges(lua_State *L);
int kin_lua_next_edge(lua_State *L); /* the iterator function of world:edges */

extern const luaL_Reg kin_lua_entity_functions[], kin_lua_declare_methods[], kin_lua_observe_methods[],
    kin_lua_entity_methods[], kin_lua_spawn_methods[], kin_lua_link_methods[], kin_lua_inspect_methods[];

/* These methods are available in jobs too. */
extern const luaL_Reg kin_lua_entity_reading_methods[], kin_lua_link_reading_methods[], kin_lua_find_methods[];

#endif
