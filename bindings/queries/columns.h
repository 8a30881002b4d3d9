/* The columns that each_chunk, and a job with `chunks = true`, pass to their function. */
#ifndef KIN_QUERIES_COLUMNS_H
#define KIN_QUERIES_COLUMNS_H

#include "lua/class.h"
#include "lua/handles.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "queries/walk.h"

/* The run of rows that one each_chunk is visiting. `count` is 0 once each_chunk has returned. */
typedef struct kin_lua_pass {
    uint32_t first_slot;
    uint32_t count;
    const kin_entity *const *holders; /* those of the walk's rows */
} kin_lua_pass;

/*
 * The userdata of a column such as `ids`, `pos` or `pos.x`. One userdata serves all the runs of an each_chunk, since it
 * reads the current run from `pass`, which it keeps alive.
 */
typedef struct kin_lua_run_column {
    const kin_lua_pass *pass;
    kin_lua_world *world;
    const kin_lua_handle *handle; /* a type or a field; NULL for the ids */
    kin_lua_argument argument;
} kin_lua_run_column;

/* A column is indexed by position. A component's set of columns is indexed by the names of its fields. */
extern const kin_lua_class kin_lua_column_class, kin_lua_columns_class;

extern const luaL_Reg kin_lua_chunk_methods[];

/*
 * Pushes a table that keeps the world alive for the columns, then the column `ids`, and then a column for each
 * argument, or true for a tag. Returns the kin_lua_pass from which the columns read the current run: `pass`, which must
 * outlast the lua_State, or a new one if `pass` is NULL. The caller must set its `count` to 0 after the last run.
 */
kin_lua_pass *kin_lua_push_columns(lua_State *L, const kin_lua_query *query, kin_lua_pass *pass);

/*
 * Calls the walk's function for each run of its rows, and returns the number of rows. The walk must have been opened
 * with the values from kin_lua_push_columns on top of the stack, so that its `extra_count` includes them.
 */
size_t kin_lua_call_for_runs(kin_lua_walk *walk, kin_lua_pass *pass);

#endif
