/* Converts targets that are written with the fields of their links, and the fields alone, to kin_values. */
#ifndef KIN_LUA_PARSE_LINKS_H
#define KIN_LUA_PARSE_LINKS_H

#include "lua/parse.h"

/* Returns the record of the type's links as it is declared, also in an open transaction, or NULL for no fields. */
const kin_record_info *kin_lua_link_record(const kin_lua_handle *type);

/* Tells whether the value is a table with a [1] and a key that is a string, like `{ target, field = value }`. */
bool kin_lua_has_link_fields(lua_State *L, int index);

/*
 * Appends the fields in the table at `index`, which is written `{ target, field = value }`, for the target at
 * `target_index` of the type's value. It leaves [1] to the caller.
 */
void kin_lua_add_target_fields(kin_lua_scratch *scratch, kin_lua_values *values, const kin_lua_handle *type, int index,
                               uint32_t target_index);

/* Appends the `values` of world:relate at `index`: a table of fields, or an edge ref. The type must have fields. */
void kin_lua_add_link_fields(kin_lua_scratch *scratch, kin_lua_values *values, const kin_lua_handle *type, int index);

/* Warns if the `values` of a `relate` at `index` are a table, for a type with no fields. Call it outside frames. */
void kin_lua_warn_of_ignored_fields(lua_State *L, const kin_lua_handle *type, int index);

#endif
