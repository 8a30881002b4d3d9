/* The columns that each_chunk, and a job with `chunks = true`, pass to their function. */
#ifndef KIN_LUA_COLUMNS_H
#define KIN_LUA_COLUMNS_H

#include "lua/query.h"

/*
 * Pushes a table that the columns keep alive, then `ids`, and then a column for each argument, or true for a tag. They
 * stand for whatever run the returned pass names, and its `count` must be 0 once the runs are over. That is `pass`,
 * which must outlast the lua_State, or a new one if `pass` is NULL.
 */
kin_lua_pass *kin_lua_push_columns(lua_State *L, const kin_lua_query *query, kin_lua_pass *pass);

/*
 * Calls the walk's function for each run of its rows, and returns the number of rows. The walk was opened with the
 * columns on top, so it counts them among its trailing arguments.
 */
size_t kin_lua_call_for_runs(kin_lua_walk *walk, kin_lua_pass *pass);

#endif
