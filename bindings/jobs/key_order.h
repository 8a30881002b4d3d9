/* The `next` and `pairs` of a job. Lua's own order depends on the state, and so would differ between workers. */
#ifndef KIN_JOBS_KEY_ORDER_H
#define KIN_JOBS_KEY_ORDER_H

#include "lua/compat.h"

/* Pushes a `next` that gives numbers, strings and then booleans in ascending order, and any other keys last. */
void kin_lua_push_ordered_next(lua_State *L);

#endif
