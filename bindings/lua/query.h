/* Queries as Lua holds them, and the interpreted walk over their matches. */
#ifndef KIN_LUA_QUERY_H
#define KIN_LUA_QUERY_H

#include "kin/unstable/rows.h"
#include "lua/types.h"

enum {
    KIN_LUA_MAX_ARGUMENTS = 64
};

/* A value that the query passes after the entity. */
typedef struct kin_lua_argument {
    const kin_lua_handle *type;
    uint32_t term; /* its index among the terms */
    bool optional;
    bool read_only;
    bool has_holder; /* another entity than the row's may hold it */
} kin_lua_argument;

/* The userdata of a query. It never changes, but for what `kept` points to. That and its arrays lie behind it. */
typedef struct kin_lua_query {
    kin_lua_world *world;
    kin_query query;
    const kin_lua_argument *arguments;
    uint32_t argument_count;
    uint32_t shape; /* the same for a world's queries with the same arguments; it counts from 1 */
    kin_kept_spans *kept;
} kin_lua_query;

extern const kin_lua_class kin_lua_query_class;

/* Raises unless it is a query of an open world. */
kin_lua_query *kin_lua_check_query(lua_State *L, int index);

/* Pushes the query for the `count` terms on the stack from `first` on. */
kin_lua_query *kin_lua_push_query(lua_State *L, kin_lua_world *world, int first, int count);

/* Fills in the arguments of a query that the core holds, with this world's handles, and returns how many it has. */
uint32_t kin_lua_find_arguments(lua_State *L, kin_lua_world *world, const kin_query *query,
                                kin_lua_argument *arguments);

/* Pushes an argument's value, given the holder that the core has found for it. */
void kin_lua_push_argument(lua_State *L, const kin_lua_argument *argument, kin_entity holder);

/* q:iter() returns a closure that needs no arguments, and this. Only the closure keeps the query alive. */
extern const kin_lua_class kin_lua_cursor_class; /* a kin_rows, with its arrays behind it */

/* ---- Columns (chunks.c) ---- */

/* Where one each_chunk is. `count` is 0 once it has returned. */
typedef struct kin_lua_pass {
    uint32_t first_slot;
    uint32_t count;
    const kin_query *query;
} kin_lua_pass;

/* `ids`, `pos` or `pos.x`. One object serves all runs, and it keeps its pass alive. */
typedef struct kin_lua_run_column {
    const kin_lua_pass *pass;
    kin_lua_world *world;
    const kin_lua_handle *handle; /* a type or a field; NULL for the ids */
    kin_lua_argument argument;
} kin_lua_run_column;

/* The first is indexed by position, and the second, a component's, by the names of its fields. */
extern const kin_lua_class kin_lua_column_class, kin_lua_columns_class;

/* ---- Walks (walk.c) ---- */

enum {
    KIN_LUA_WALK_SPANS = 12
};

/*
 * One `each`, on the C stack. An error may leave it at any point, since it holds no lock. While it is open the world
 * is busy, so it is neither closed nor loaded; but jobs may start, and types may be declared again.
 */
struct kin_lua_walk {
    lua_State *L;
    const kin_lua_query *query;
    kin_rows rows;
    /* Bit i: the function cannot keep argument i (0 is the first after the entity), so one ref serves all calls. */
    uint64_t reusable;
    int function;
    int extra_count;
    int base; /* of its own stack slots */
    uint32_t outer_depth;

    /* The policy sets these before it opens any tier but the interpreted one. */
    struct kin_site *site;
    int prototype; /* its stack index */

    const struct kin_vector_run *program; /* of a job that was compiled when it was scheduled; otherwise NULL */
    bool has_exited;                      /* the vector tier's */
    const struct kin_exit *exit;          /* where it has just stopped, until Lua next runs; NULL in a job */

    kin_lua_ref *refs[KIN_LUA_MAX_ARGUMENTS]; /* the interpreted tier's */
    kin_block *blocks[KIN_LUA_MAX_ARGUMENTS];
    const kin_entity *holders[KIN_LUA_MAX_ARGUMENTS];
    kin_span spans[KIN_LUA_WALK_SPANS];
};

/*
 * Starts the rows. The function is at stack index `function`, and its trailing arguments are all that is above it.
 * The walk pushes values of its own: leave them until it is closed. `reusable` starts as 0.
 */
void kin_lua_walk_open(lua_State *L, kin_lua_walk *walk, const kin_lua_query *query, int function);

/* Gives its function to a job's walk, whose rows and `program` are set. It needs no closing. */
void kin_lua_walk_attach(lua_State *L, kin_lua_walk *walk, const kin_lua_query *query, int function);

/* Pops all from its own slots on. */
void kin_lua_walk_close(kin_lua_walk *walk);

#endif
