/* Reads tables that inherit through __index. Inherited values count as the table's own. */
#ifndef KIN_LUA_INHERIT_H
#define KIN_LUA_INHERIT_H

#include "lua/scratch.h"

/* Tells whether the value is a table with a metatable. It does not look up __index, which could run a finalizer. */
static inline bool kin_lua_inherits(lua_State *L, int index) {
    if (!lua_getmetatable(L, index)) return false;
    lua_pop(L, 1);
    return lua_istable(L, index);
}

/*
 * Each function pushes a plain copy of the table at `index`, and returns the copy's index. The copy has all of the
 * table's own keys, and the inherited keys named at the right, so a class's methods are left out. If __index is a
 * function, it is called.
 */
int kin_lua_flatten_record(kin_lua_scratch *scratch, int index, const kin_record_info *info); /* field names */
int kin_lua_flatten_values(kin_lua_scratch *scratch, int index);                              /* types and fields */
int kin_lua_flatten_array(lua_State *L, int index);                                           /* positions */

/*
 * Pushes a plain copy of a declaration of fields such as { x = "f32" }, and returns the copy's index. Of the inherited
 * values it copies only strings, and it does not call an __index function.
 */
int kin_lua_flatten_declaration(lua_State *L, int index);

/*
 * Replaces the key on top by its value in the table at `index`, or in a table that this one inherits from. Returns the
 * value's Lua type. It does not call an __index function.
 */
int kin_lua_get_inherited(lua_State *L, int index);

#endif
