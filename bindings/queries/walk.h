/* A walk over a query's matches. */
#ifndef KIN_QUERIES_WALK_H
#define KIN_QUERIES_WALK_H

#include "lua/refs.h"
#include "queries/query_object.h"

enum {
    KIN_LUA_WALK_SPANS = 12
};

/*
 * One `each`, on the C stack. An error may leave it at any point, since it holds no lock. While it is open the world
 * is busy, so it is neither closed nor loaded; but jobs may start, and types may be declared again.
 */
typedef struct kin_lua_walk {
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
    struct kin_vt_site *site;
    int prototype; /* its stack index */

    const struct kin_vector_run *program; /* of a job that was compiled when it was scheduled; otherwise NULL */
    bool has_exited;                      /* the vector tier's */
    const struct kin_vt_exit *exit;       /* where it has just stopped, until Lua next runs; NULL in a job */

    kin_lua_ref *refs[KIN_LUA_MAX_ARGUMENTS]; /* the interpreted tier's */
    kin_block *blocks[KIN_LUA_MAX_ARGUMENTS];
    const kin_entity *holders[KIN_LUA_MAX_ARGUMENTS];
    kin_span spans[KIN_LUA_WALK_SPANS];
} kin_lua_walk;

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
