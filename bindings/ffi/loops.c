/* The ffi tier. Functions that shared a generated loop would share its traces, so each prototype gets its own loop. */
#include "ffi/ffi.h"
#include "kin/unstable/permits.h"
#include "lua/parts.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "queries/tier.h"
#include "queries/walk.h"
#include "time/time_methods.h"

#include <math.h>

enum {
    MAX_EXTRAS = 7
};

/*
 * A new ref for each row is free if LuaJIT optimises its allocation away, while reusing one ref always costs a few
 * stores and loads. So a loop switches to reusing refs only after it has made garbage in RUNS_WITH_GARBAGE consecutive
 * runs. Its first WARM_UP_ROWS rows are not measured, since LuaJIT may not have compiled it yet.
 */
enum {
    WARM_UP_ROWS = 2048,
    RUNS_BETWEEN_CHECKS = 8,
    RUNS_WITH_GARBAGE = 3,
    GARBAGE_OF_A_ROW = 8 /* in bytes, on average */
};

/* The state of one generated loop. It is a userdata, whose user value holds the generated function. */
typedef struct loop {
    double tags[KIN_FFI_MAX_ARGUMENTS];
    size_t rows;
    unsigned runs, runs_with_garbage;
    bool draws; /* its function has called world:random */
} loop;

/* Pushes the table of the function's loops, which all closures of its prototype share. */
static void push_loops_of(lua_State *L, kin_lua_world *world, int function) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_ffi);
    lua_pushvalue(L, function);
    if (lua_rawget(L, -2) != LUA_TTABLE) {
        lua_pop(L, 1);
        kin_ffi_push_callback(L, "loops_of");
        lua_pushvalue(L, -2);
        lua_pushvalue(L, function);
        lua_call(L, 2, 1);
    }
    lua_remove(L, -2);
}

/*
 * Empties the world's cache of loops after scripts have run. The cache has weak keys, but a loop's traces keep the
 * function that it calls alive, so the functions of replaced scripts would never be dropped from it.
 */
void kin_ffi_forget_loops(lua_State *L, kin_lua_world *world) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_ffi);
    for (lua_pushnil(L); lua_next(L, -2);) {
        lua_pop(L, 1);
        lua_pushvalue(L, -1);
        lua_pushnil(L);
        lua_rawset(L, -4);
    }
    lua_pop(L, 1);
}

static loop *push_new_loop(lua_State *L, const kin_lua_walk *walk) {
    const kin_lua_query *query = walk->query;
    loop *self = lua_newuserdatauv(L, sizeof *self, 1);
    *self = (loop){0};
    for (uint32_t i = 0; i < query->argument_count; i++)
        self->tags[i] = kin_ffi_argument_tag(&query->arguments[i]);
    lua_createtable(L, 1, 0);
    kin_ffi_push_callback(L, "new_loop");
    kin_ffi_push_arguments(L, query, walk->reusable);
    lua_pushinteger(L, walk->extra_count);
    lua_pushnumber(L, kin_ffi_epoch_address(query->world));
    lua_call(L, 3, 1);
    lua_rawseti(L, -2, 1);
    lua_setiuservalue(L, -2, 1);
    return self;
}

/*
 * Tests whether the running job, if any, may use a generated loop. The loop's refs do not check what a job may access,
 * so the job must be permitted in advance to access every argument that is passed as a ref or a view. An edge
 * needs no permit, since its term is one.
 */
static bool is_permitted(const kin_lua_query *query) {
    const kin_lua_world *world = query->world;
    if (!world->guest) return true;
    for (uint32_t i = 0; i < query->argument_count; i++) {
        const kin_lua_argument *argument = &query->arguments[i];
        const int own = argument->read_only ? KIN_MAY_READ_CURRENT : KIN_MAY_WRITE_CURRENT;
        const int needed = argument->has_holder ? KIN_MAY_READ_OTHERS : own;
        if (argument->form == KIN_LUA_PASSES_VALUE && kin_ffi_has_refs(argument->type->kind) &&
            !(world->access.permits[argument->type->type] & needed))
            return false;
    }
    return !kin_ffi_world_of(world)->anchor->guest_layout.guard;
}

/* Pushes the walk's loop, and then its generated function. */
static bool open_traced(kin_lua_walk *walk, kin_tier_reason *reason) {
    (void)reason;
    lua_State *L = walk->L;
    const kin_lua_query *query = walk->query;
    if (!kin_ffi_can_feed(query) || walk->extra_count > MAX_EXTRAS || !is_permitted(query)) return false;
    luaL_checkstack(L, LUA_MINSTACK + MAX_EXTRAS, NULL);
    push_loops_of(L, query->world, walk->function);
    const int loops = lua_gettop(L), key = (int)query->shape * (MAX_EXTRAS + 1) + walk->extra_count;
    (lua_rawgeti)(L, loops, key);
    const loop *self = lua_touserdata(L, -1);
    if (!self || !kin_ffi_tags_match(query, self->tags)) {
        lua_pop(L, 1);
        push_new_loop(L, walk);
        lua_pushvalue(L, -1);
        lua_rawseti(L, loops, key);
    }
    lua_getiuservalue(L, -1, 1);
    (lua_rawgeti)(L, -1, 1);
    return true;
}

/* The offsets of the values that open_traced leaves on the stack. */
enum {
    LOOP = 1,
    GENERATED = 3
};

static double count_heap(lua_State *L) {
    return lua_gc(L, LUA_GCCOUNT, 0) * 1024.0 + lua_gc(L, LUA_GCCOUNTB, 0);
}

/*
 * Counts the consecutive runs that made garbage, given the heap's growth in bytes over a run. A heap that has shrunk
 * also shows garbage, since the collector runs only when something is allocated.
 */
static void note_garbage(loop *self, double growth, size_t rows) {
    const bool has_garbage = fabs(growth) >= (double)rows * GARBAGE_OF_A_ROW;
    if (rows > 0 && self->runs_with_garbage < RUNS_WITH_GARBAGE)
        self->runs_with_garbage = has_garbage ? self->runs_with_garbage + 1 : 0;
}

static kin_tier_stop run_traced(kin_lua_walk *walk, int kept) {
    lua_State *L = walk->L;
    loop *self = lua_touserdata(L, kept + LOOP);
    /* A type may have been declared again since the loop was made. */
    if (!kin_ffi_tags_match(walk->query, self->tags)) return KIN_TIER_REFUSED;
    luaL_checkstack(L, 3 + MAX_EXTRAS, NULL);
    kin_ffi_feed feed;
    kin_ffi_feed_open(&feed, walk->query, &walk->rows, KIN_FFI_BATCH_SIZE);
    const kin_lua_traced_batch batch = {feed.batch.entities, feed.indexes, &feed.batch.count, KIN_FFI_FRAME_ADDRESS()};
    kin_lua_traced_draws *traced = &kin_lua_box_of(walk->query->world)->traced;
    feed.walk = walk;
    feed.batch.position = &walk->draws->position;
    walk->traced = &batch;
    if (self->draws) kin_lua_expose_batch(walk);
    feed.batch.reuses = self->runs_with_garbage == RUNS_WITH_GARBAGE;
    const bool is_checked = !feed.batch.reuses && self->rows >= WARM_UP_ROWS &&
                            (self->runs_with_garbage > 0 || self->runs++ % RUNS_BETWEEN_CHECKS == 0);
    const double heap = is_checked ? count_heap(L) : 0;
    const size_t budget = walk->rows.budget;
    int outcome = KIN_FFI_PAUSED;
    while (outcome == KIN_FFI_PAUSED) {
        if (kin_ffi_guard_of(walk->query->world)) kin_ffi_feed_await(&feed);
        lua_pushvalue(L, kept + GENERATED);
        lua_pushlightuserdata(L, &feed.batch);
        for (int i = 0; i <= walk->extra_count; i++)
            lua_pushvalue(L, walk->function + i);
        lua_call(L, 2 + walk->extra_count, 1);
        outcome = (int)lua_tointeger(L, -1);
        lua_pop(L, 1);
    }
    walk->traced = NULL;
    if (traced->walk == walk) {
        self->draws = true;
        traced->walk = NULL;
    }
    if (self->rows < WARM_UP_ROWS) self->rows += budget - walk->rows.budget;
    if (is_checked) note_garbage(self, count_heap(L) - heap, budget - walk->rows.budget);
    return outcome == KIN_FFI_END ? KIN_TIER_DONE : KIN_TIER_REFUSED;
}

const kin_tier kin_ffi_tier = {open_traced, run_traced};
