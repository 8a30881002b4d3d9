/* The terms that look at values, kin.where and kin.changed, and what else a query with a baseline needs. */
#ifndef KIN_QUERIES_VALUE_TERMS_H
#define KIN_QUERIES_VALUE_TERMS_H

#include "queries/query_object.h"

/* Returns the core's term for kin.where. Its array of items is on top of the stack, and keeps its text alive. */
kin_term kin_lua_where_term(lua_State *L, kin_lua_world *world);

/* Returns the core's term for the type or field at position `n` of the array of items on top of the stack. */
kin_term kin_lua_changed_term(lua_State *L, kin_lua_world *world, int n);

/* Gives a baseline to the query on top of the stack, which has a changed term. It is freed with the query. */
void kin_lua_give_baseline(lua_State *L, kin_lua_query *query);

extern const luaL_Reg kin_lua_value_term_functions[], kin_lua_left_methods[], kin_lua_touch_methods[];

#endif
