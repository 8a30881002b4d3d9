/* The C side of the LuaJIT overlay, whose Lua side is lua/kin/ffi/. */
#ifndef KIN_FFI_FFI_H
#define KIN_FFI_FFI_H

#include "ffi/shared.h"
#include "lua/tier.h"

/* ---- Anchors and refs (refs.c) ---- */

/*
 * What a cdata ref knows of its world. Nothing tells C when such a ref is gone, so an anchor lasts as long as the
 * lua_State and serves one world after another. Its epoch only grows, and so a stamp shows which world it is from.
 */
typedef struct kin_ffi_anchor {
    /* The count starts with the bits of 2^52. Lua can then read it as a double, which allocates nothing. */
    union {
        uint64_t count;
        double stamp;
    } epoch;
    kin_lua_world *world; /* NULL while it serves none */
    double world_start;
    double era_start;
    uint32_t era;
    struct kin_ffi_anchor *next_free;
    struct kin_ffi_anchor **free_list;
} kin_ffi_anchor;

/* The part's state in a world. */
typedef struct kin_ffi_world {
    kin_ffi_anchor *anchor; /* NULL if the world does not use the overlay */
} kin_ffi_world;

static inline kin_ffi_world *kin_ffi_world_of(const kin_lua_world *world) {
    return KIN_LUA_STATE(world, ffi);
}

void kin_ffi_anchor_world(lua_State *L, kin_lua_world *world);
void kin_ffi_release_world(kin_lua_world *world);

/* LuaJIT's objects lie below 2^47, so a double holds it exactly. */
static inline double kin_ffi_epoch_address(const kin_lua_world *world) {
    return (double)(uintptr_t)&kin_ffi_world_of(world)->anchor->epoch;
}

/* The stamp for a ref that is made now, in an open world. */
static inline double kin_ffi_stamp(const kin_lua_world *world) {
    kin_ffi_anchor *anchor = kin_ffi_world_of(world)->anchor;
    uint32_t era = kin_layout_of(world->core)->era;
    if (anchor->era != era) {
        anchor->era = era;
        anchor->era_start = anchor->epoch.stamp;
    }
    return anchor->epoch.stamp;
}

static inline double kin_ffi_tag(const kin_lua_handle *type) {
    return (double)((int64_t)type->store->revision * (KIN_MAX_TYPES + 1) + type->type);
}

/* False unless it is an id, which may be 0 or dead. */
static inline bool kin_ffi_to_entity(double number, kin_entity *entity) {
    if (!(number >= 0 && number < (double)KIN_ENTITY_LIMIT)) return false;
    *entity = (kin_entity)(int64_t)number;
    return (double)(int64_t)*entity == number;
}

int kin_ffi_still_valid(const double *epoch, double stamp, intptr_t block, double entity, double tag);
bool kin_ffi_to_ref(lua_State *L, int index, kin_lua_ref *ref);

/* Pushes a component's kin.ffi.Layout, which lua/kin/ffi/accessors.lua describes. */
void kin_ffi_push_layout(lua_State *L, const kin_lua_handle *type);

extern const luaL_Reg kin_ffi_ref_functions[];

/* ---- Calls (calls.c) ---- */

int kin_ffi_alive(void *world, double entity);
int kin_ffi_destroy(void *world, double entity);
int kin_ffi_has(kin_ffi_key *key, double entity);
double kin_ffi_get_number(kin_ffi_key *key, double entity);
int kin_ffi_get_boolean(kin_ffi_key *key, double entity);
intptr_t kin_ffi_get_block(kin_ffi_key *key, double entity);
int kin_ffi_set_number(kin_ffi_key *key, double entity, double value);
int kin_ffi_set_boolean(kin_ffi_key *key, double entity, int value);
int kin_ffi_add(kin_ffi_key *key, double entity);
int kin_ffi_remove(kin_ffi_key *key, double entity);
int kin_ffi_link(kin_ffi_key *key, double entity, double target, int how);
int kin_ffi_related(kin_ffi_key *key, double entity, double target);
int kin_ffi_targets(kin_ffi_key *key, double entity, kin_ffi_ids *targets);
double kin_ffi_spawn(kin_ffi_plan *plan, const double *arguments);

extern const luaL_Reg kin_ffi_call_functions[];

/* ---- Command buffers (commands.c) ---- */

int kin_ffi_record(void *buffer, int command, double entity, uint32_t type, double target);
int kin_ffi_record_number(void *buffer, double entity, uint32_t field, double value);

extern const luaL_Reg kin_ffi_command_functions[];

/* ---- Batches (batches.c) ---- */

/*
 * Hands out a walk's rows in batches. It pauses when jobs must be awaited, and gives up when the world or a type is no
 * longer what the loop was made for.
 */
typedef struct kin_ffi_feed {
    const kin_lua_query *query;
    kin_rows *rows;
    double awaited; /* the stamp at which no job was in the way */
    int limit;      /* of the next batch, which is small while the world keeps changing */
    int capacity;   /* `batch.entities` may be cut short to this */
    kin_ffi_batch batch;
} kin_ffi_feed;

static inline kin_ffi_feed *kin_ffi_feed_of(kin_ffi_batch *batch) {
    return (kin_ffi_feed *)(void *)((char *)batch - offsetof(kin_ffi_feed, batch));
}

/* Whether the query's world uses the overlay, and a batch has room for its arguments. */
static inline bool kin_ffi_can_feed(const kin_lua_query *query) {
    return kin_ffi_world_of(query->world)->anchor && query->argument_count <= KIN_FFI_MAX_ARGUMENTS;
}

void kin_ffi_feed_open(kin_ffi_feed *feed, const kin_lua_query *query, kin_rows *rows, int capacity);

/* Waits for the jobs that conflict with the query. Not for the FFI. */
void kin_ffi_feed_await(kin_ffi_feed *feed);

int kin_ffi_refill(kin_ffi_batch *batch, int visited);
int kin_ffi_fetch(kin_ffi_batch *batch, int argument, double entity);

/* Pushes an array that describes the query's arguments to lua/kin/ffi/loops.lua. */
void kin_ffi_push_arguments(lua_State *L, const kin_lua_query *query);

/* Whether the query's arguments still have these tags. */
bool kin_ffi_tags_match(const kin_lua_query *query, const double *tags);

extern const luaL_Reg kin_ffi_batch_functions[];

/* ---- each (loops.c) and iter (iterators.c) ---- */

extern const kin_tier kin_ffi_tier;
void kin_ffi_forget_loops(lua_State *L, kin_lua_world *world);

/* Puts its own `iter` in the table of methods on top. */
void kin_ffi_replace_iter(lua_State *L);

/* ---- Columns, handles and list views (views.c) ---- */

int kin_ffi_aim_column(void *column, kin_ffi_aim *aim);
double kin_ffi_column_id(void *column, double position);
int kin_ffi_field_is_live(void *handle);
double kin_ffi_list_length(void *view);
double kin_ffi_list_at(void *view, double position);

extern const luaL_Reg kin_ffi_view_functions[];

/* ---- spawn_many (arrays.c) ---- */

bool kin_ffi_read_array(lua_State *L, kin_lua_world *world, int table, kin_scalar scalar, void *cells, size_t count);
bool kin_ffi_fill_entities(lua_State *L, kin_lua_world *world, const kin_entity *ids, size_t count);

/* ---- The part (part.c) ---- */

/* Pushes a function that the Lua side has put in native.ffi, or returns false and pushes nothing. */
bool kin_ffi_push_callback(lua_State *L, const char *name);

#endif
