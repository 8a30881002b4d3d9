/* The Lua userdata of queries and of their cursors. */
#ifndef KIN_QUERIES_QUERY_OBJECT_H
#define KIN_QUERIES_QUERY_OBJECT_H

#include "kin/unstable/rows.h"
#include "lua/class.h"
#include "lua/handles.h"
#include "lua/world_object.h"

enum {
    KIN_LUA_MAX_ARGUMENTS = 64
};

/* A value that the query passes after the entity. */
typedef struct kin_lua_argument {
    const kin_lua_handle *type;
    uint32_t term; /* its index among the terms */
    bool optional;
    bool read_only;
    bool has_holder; /* the value may be on an entity other than the match */
} kin_lua_argument;

/*
 * The userdata of a query. It also holds `*kept`, the terms and the arguments, in that order after this struct. Only
 * `*kept`, which caches a small query's matches from one walk to the next, ever changes.
 */
typedef struct kin_lua_query {
    kin_lua_world *world;
    kin_query query;
    const kin_lua_argument *arguments;
    uint32_t argument_count;
    uint32_t shape; /* the same for a world's queries with the same arguments; it counts from 1 */
    kin_kept_spans *kept;
} kin_lua_query;

extern const kin_lua_class kin_lua_query_class;

/* Returns the query at `index`, or raises unless the value is a query of an open world. */
kin_lua_query *kin_lua_check_query(lua_State *L, int index);

/* Pushes the query for the `count` terms on the stack from `first` on. */
kin_lua_query *kin_lua_push_query(lua_State *L, kin_lua_world *world, int first, int count);

/* Fills in the arguments of a query that the core holds, with this world's handles, and returns how many it has. */
uint32_t kin_lua_find_arguments(lua_State *L, kin_lua_world *world, const kin_query *query,
                                kin_lua_argument *arguments);

/* Pushes an argument's value, which is on the entity `holder`, or pushes nil if `holder` is 0. */
void kin_lua_push_argument(lua_State *L, const kin_lua_argument *argument, kin_entity holder);

/* The class of the cursor that q:iter() returns after its closure. Only the closure keeps the query alive. */
extern const kin_lua_class kin_lua_cursor_class; /* a kin_rows, followed by its arrays */

/* Pushes a userdata that holds an open cursor. The query's terms must outlast it. */
kin_cursor *kin_lua_push_cursor(lua_State *L, kin_lua_world *world, const kin_query *query);

static inline kin_entity kin_lua_next_match(lua_State *L, const kin_lua_world *world, kin_cursor *cursor) {
    kin_lua_core(L, world);
    return kin_cursor_next(cursor);
}

extern const luaL_Reg kin_lua_term_functions[], kin_lua_world_query_methods[], kin_lua_query_methods[];

#endif
