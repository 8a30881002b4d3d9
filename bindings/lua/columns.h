/* The columns that each_chunk, and a job with `chunks = true`, pass to their function. */
#ifndef KIN_LUA_COLUMNS_H
#define KIN_LUA_COLUMNS_H

#include "lua/query.h"

/*
 * Pushes a table that the columns keep alive, then `ids`, and then a column for each argument, or true for a tag. They
 * stand for whatever run the returned pass names, and its `count` must be 0 once the runs are over. That is `pass`,
 * which must outlast the lua_State, or a new one if `pass` is NULL.
 */
kin_lua_pass *kin_lua_push_columns(lua_State *L, kin_lua_world *world, kin_lua_pass *pass,
                                   const kin_lua_argument *arguments, uint32_t count);

#endif
