/* Reading the field and the value that world:find and kin.where compare. */
#ifndef KIN_LUA_SEARCHED_VALUE_H
#define KIN_LUA_SEARCHED_VALUE_H

#include "kin/unstable/field_search.h"
#include "lua/handles.h"
#include "lua/values.h"

typedef union kin_lua_searched {
    kin_lua_plain plain;
    kin_text text; /* points into the Lua string */
} kin_lua_searched;

/* Returns the field at `index`. Raises unless it is a field of this world that can be searched. */
const kin_lua_handle *kin_lua_check_searchable(lua_State *L, kin_lua_world *world, int index);

/* Converts the value at `index` for a field that can be searched. Raises if the field could not hold it. */
void kin_lua_check_searched(lua_State *L, const kin_lua_handle *field, int index, kin_lua_searched *value);

/* Waits for the jobs that write the field. In a job, raises unless the job may read the field of any entity. */
void kin_lua_check_lookup(lua_State *L, const kin_lua_handle *field);

#endif
