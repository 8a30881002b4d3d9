/* kin.order, and its keys kin.depth and kin.descending. */
#ifndef KIN_QUERIES_ORDER_TERMS_H
#define KIN_QUERIES_ORDER_TERMS_H

#include "kin/query.h"
#include "lua/forward.h"

/* Returns the core's term for the key at position `n` of the array on top, which holds the items of a kin.order. */
kin_term kin_lua_order_key(lua_State *L, kin_lua_world *world, int n);

extern const luaL_Reg kin_lua_order_functions[];

#endif
