/* Converts a table of values in which a link's target may be the values of a new entity. */
#ifndef KIN_LUA_PARSE_NESTED_H
#define KIN_LUA_PARSE_NESTED_H

#include "lua/parse.h"

/*
 * Works like kin_lua_add_values, and also appends the values of the nested entities. `prefab` is the name of the prefab
 * that is being declared with them, or NULL.
 */
void kin_lua_add_nested_values(kin_lua_scratch *scratch, kin_lua_values *values, int index, const char *prefab);

#endif
