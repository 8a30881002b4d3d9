/* The Lua userdata of queries and of their cursors. */
#ifndef KIN_QUERIES_QUERY_OBJECT_H
#define KIN_QUERIES_QUERY_OBJECT_H

#include "kin/changes.h"
#include "kin/unstable/rows.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/world_object.h"

enum {
    KIN_LUA_MAX_ARGUMENTS = 64
};

typedef enum kin_lua_argument_form {
    KIN_LUA_PASSES_VALUE,  /* the value of `type` on its holder */
    KIN_LUA_PASSES_ENTITY, /* its holder, which a variable stands for */
    KIN_LUA_PASSES_EDGE    /* the record of a link of `type`, whose target is the holder */
} kin_lua_argument_form;

/* A value that the query passes after the entity. */
typedef struct kin_lua_argument {
    const kin_lua_handle *type; /* NULL for a variable */
    kin_lua_argument_form form;
    uint32_t index; /* among the arguments */
    uint32_t term;  /* its index among the terms */
    bool optional;
    bool read_only;
    bool has_holder; /* the value may be on an entity other than the match */
} kin_lua_argument;

/*
 * The userdata of a query. It also holds `*kept`, the terms and the arguments, in that order after this struct. Only
 * `baseline` and `*kept`, which caches a small query's matches from one walk to the next, ever change.
 */
typedef struct kin_lua_query {
    kin_lua_world *world;
    kin_query query;
    const kin_lua_argument *arguments;
    uint32_t argument_count;
    uint32_t shape; /* the same for a world's queries with the same arguments; it counts from 1 */
    kin_kept_spans *kept;
    kin_baseline baseline; /* in use if the query has a changed term */
} kin_lua_query;

extern const kin_lua_class kin_lua_query_class;

/* Returns the query at `index`, or raises unless the value is a query of an open world. */
kin_lua_query *kin_lua_check_query(lua_State *L, int index);

/* Pushes the query for the `count` terms on the stack from `first` on. */
kin_lua_query *kin_lua_push_query(lua_State *L, kin_lua_world *world, int first, int count);

/* Fills in the arguments of a query that the core holds, with this world's handles, and returns how many it has. */
uint32_t kin_lua_find_arguments(lua_State *L, kin_lua_world *world, const kin_query *query,
                                kin_lua_argument *arguments);

/* Returns whether the argument is passed as a value of this kind of type. */
static inline bool kin_lua_argument_is(const kin_lua_argument *argument, kin_kind kind) {
    return argument->form == KIN_LUA_PASSES_VALUE && argument->type->kind == kind;
}

/* Where the value of an argument lies, for one row. */
typedef struct kin_lua_place {
    kin_entity holder; /* 0 if there is no value */
    kin_entity source; /* for an edge: the entity that links to `holder` */
} kin_lua_place;

/*
 * Reads the places of the arguments for the row that kin_rows_next gave last. Read them all before pushing any, since
 * that may run a finalizer that changes the world.
 */
static inline void kin_lua_read_places(const kin_lua_query *query, const kin_rows *rows, kin_entity entity,
                                       kin_lua_place *places) {
    const uint32_t index = kin_rows_index(rows);
    for (uint32_t i = 0; i < query->argument_count; i++) {
        places[i].holder = kin_rows_holder(rows, i, index, entity);
        places[i].source = query->arguments[i].form == KIN_LUA_PASSES_EDGE ? kin_rows_edge_sources(rows, i)[index] : 0;
    }
}

/* Pushes an argument's value, or nil if it has none. */
void kin_lua_push_argument(lua_State *L, const kin_lua_argument *argument, kin_lua_place place);

/* Raises if finding the query's rows has failed. Call it after opening a cursor, and after the last row. */
static inline void kin_lua_check_rows(lua_State *L, kin_lua_world *world, const kin_query *query) {
    const kin_status status = query->traits && world->core && !world->guest ? kin_query_failure(world->core) : KIN_OK;
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
}

/* Raises unless the query's matches can be split into runs, as each_chunk needs. */
void kin_lua_check_has_runs(lua_State *L, const kin_lua_query *query);

/* The class of the cursor that q:iter() returns after its closure. Only the closure keeps the query alive. */
extern const kin_lua_class kin_lua_cursor_class; /* a kin_rows, followed by its arrays */

/* Pushes a userdata that holds an open cursor, for kin_lua_next_match. The query's terms must outlast it. */
kin_cursor *kin_lua_push_cursor(lua_State *L, kin_lua_world *world, const kin_query *query);

static inline kin_entity kin_lua_next_match(lua_State *L, const kin_lua_world *world, kin_cursor *cursor) {
    kin_lua_core(L, world);
    const kin_entity entity = kin_cursor_next(cursor);
    if (!entity) kin_lua_check_rows(L, (kin_lua_world *)world, &cursor->query);
    return entity;
}

extern const luaL_Reg kin_lua_term_functions[], kin_lua_world_query_methods[], kin_lua_query_methods[];

#endif
