/* The values that a table inherits through __index count as its own. */
#ifndef KIN_LUA_INHERIT_H
#define KIN_LUA_INHERIT_H

#include "lua/scratch.h"

/* Tells whether the value is a table with a metatable. Looking in that for __index could run a finalizer. */
static inline bool kin_lua_inherits(lua_State *L, int index) {
    if (!lua_getmetatable(L, index)) return false;
    lua_pop(L, 1);
    return lua_istable(L, index);
}

/*
 * Each pushes a plain table with the own keys of such a table and those that it inherits, and returns its index. Other
 * inherited keys than those named here, such as a class's methods, are left out. An __index function is called.
 */
int kin_lua_flatten_record(kin_lua_scratch *scratch, int index, const kin_record_info *info); /* its fields */
int kin_lua_flatten_values(kin_lua_scratch *scratch, int index);                              /* types and fields */
int kin_lua_flatten_array(lua_State *L, int index);                                           /* positions */

/* The same for a declaration such as { x = "f32" }, which inherits strings, and only from tables. */
int kin_lua_flatten_declaration(lua_State *L, int index);

/* Replaces the key on top by its value in the table or in a table that it inherits from, and returns its type. */
int kin_lua_get_inherited(lua_State *L, int index);

#endif
