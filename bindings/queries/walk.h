/* A walk is one run of a function over a query's matches. */
#ifndef KIN_QUERIES_WALK_H
#define KIN_QUERIES_WALK_H

#include "lua/draw_state.h"
#include "lua/refs.h"
#include "queries/query_object.h"

enum {
    KIN_LUA_WALK_SPANS = 12,
    KIN_LUA_WALK_ADDRESS = 2 /* the stack slot, counted from a walk's `base`, that holds the walk's address */
};

/* The batch that LuaJIT's generated loop is running, as kin_rows_peek_list has listed it. */
typedef struct kin_lua_traced_batch {
    const double *entities;
    const uint16_t *indexes;
    const int32_t *count;
    uintptr_t frame; /* the address of the C frame that has called the loop */
} kin_lua_traced_batch;

/*
 * The state of one `each`, on the C stack. It holds no lock, so an error may abandon it at any point. While a walk is
 * open the world is busy and cannot be closed or loaded, but jobs may start and types may be declared again.
 */
typedef struct kin_lua_walk {
    lua_State *L;
    const kin_lua_query *query;
    kin_rows rows;
    /*
     * Bit i is set if the function cannot keep argument i beyond a call, so that one ref can serve all calls. Argument
     * 0 is the first after the entity.
     */
    uint64_t reusable;
    int function;
    int extra_count;
    int base; /* the stack index of the walk's first slot */
    uint32_t outer_depth;
    kin_lua_open_walk outer;
    uint64_t serial; /* a walk that is opened later has a higher one */

    kin_lua_draws *draws; /* `own_draws`, or the world's if this is the outermost walk */
    kin_lua_draws own_draws;
    const kin_lua_traced_batch *traced; /* NULL unless the ffi tier is running rows */

    /* The policy in bindings/tiers sets these members before it opens any tier but the interpreted one. */
    struct kin_vt_site *site;
    int prototype; /* the stack index of the function's prototype */

    const struct kin_vector_run *program; /* of a job that was compiled when it was scheduled; otherwise NULL */
    bool has_exited;                      /* whether the vector tier's last rows ended at an exit */
    const struct kin_vt_exit *exit;       /* the exit just taken, until Lua next runs; NULL in a job */

    kin_lua_ref *refs[KIN_LUA_MAX_ARGUMENTS]; /* used by the interpreted tier */
    kin_block *blocks[KIN_LUA_MAX_ARGUMENTS];
    const kin_entity *holders[KIN_LUA_MAX_ARGUMENTS + 2]; /* the last is for the ids of the rows' random streams */
    kin_span spans[KIN_LUA_WALK_SPANS];
} kin_lua_walk;

/*
 * Opens a walk over the query's rows. The function is at stack index `function`, and all values above it are its
 * trailing arguments. The walk pushes values of its own, which must stay until it is closed. `reusable` starts as 0.
 */
void kin_lua_walk_open(lua_State *L, kin_lua_walk *walk, const kin_lua_query *query, int function);

/*
 * Does the work of kin_lua_walk_open for a job's walk, whose `rows` and `program` the caller has already set. It pushes
 * nothing, and such a walk needs no closing.
 */
void kin_lua_walk_attach(lua_State *L, kin_lua_walk *walk, const kin_lua_query *query, int function);

/* Closes the walk, and pops its stack slots and all values above them. */
void kin_lua_walk_close(kin_lua_walk *walk);

/* Returns the walk whose function is running, or NULL. It needs 3 free stack slots (innermost.c). */
kin_lua_walk *kin_lua_innermost_walk(lua_State *L, kin_lua_world *world);

#endif
