/*
 * q:each as a traced loop. Functions that share a loop would share its traces, so each prototype gets its own.
 *
 * Where LuaJIT cannot trace a function, or the JIT has been turned off, cdata refs are ten times slower than ordinary
 * ones, and nothing says so. A loop therefore times itself now and then, and leaves the work to the interpreted loop
 * while that is faster. Both give the same results.
 */
#include "ffi/ffi.h"
#include "kin/unstable/platform.h"

enum {
    MAX_EXTRAS = 7
};

/* In entities. A verdict lasts twice as long each time that it is confirmed. */
enum {
    COLD_VISITS = 64,
    WARM_UP = 2048,
    SAMPLE = 512,
    FIRST_PERIOD = 1 << 13,
    LAST_PERIOD = 1 << 22
};

/* No interpreted visit is faster than this, in seconds. */
#define UNBEATABLE 60e-9

typedef enum stage {
    COLD, /* too few visits so far to be worth generating a loop */
    WARMING,
    TIMING_TRACED,
    TIMING_INTERPRETED,
    SETTLED
} stage;

/* A userdata. Its user value holds the generated function, unless it is cold. */
typedef struct loop {
    stage stage;
    size_t left; /* entities until the next stage */
    size_t period;
    double seconds; /* of this stage */
    double traced_seconds;
    bool traced_lost;
    double tags[KIN_FFI_MAX_ARGUMENTS];
} loop;

static void enter_stage(loop *self, stage next, size_t length) {
    self->stage = next;
    self->left = length;
    self->seconds = 0;
}

static void settle(loop *self, bool traced_lost) {
    bool confirmed = traced_lost == self->traced_lost;
    self->period = !confirmed ? FIRST_PERIOD : self->period < LAST_PERIOD ? self->period * 2 : LAST_PERIOD;
    self->traced_lost = traced_lost;
    enter_stage(self, SETTLED, self->period);
}

static void advance(loop *self, size_t visited, double seconds) {
    self->seconds += seconds;
    self->left -= visited < self->left ? visited : self->left;
    if (self->left > 0) return;
    if (self->stage == SETTLED) {
        enter_stage(self, WARMING, self->traced_lost ? SAMPLE : 1);
    } else if (self->stage == WARMING) {
        enter_stage(self, TIMING_TRACED, SAMPLE);
    } else if (self->stage == TIMING_INTERPRETED) {
        settle(self, self->seconds < self->traced_seconds);
    } else if (self->seconds < SAMPLE * UNBEATABLE) {
        settle(self, false);
    } else {
        self->traced_seconds = self->seconds;
        enter_stage(self, TIMING_INTERPRETED, SAMPLE);
    }
}

bool kin_lua_ffi_is_on(kin_lua_walk *walk) {
    return kin_ffi_can_feed(walk->query) && walk->extra_count <= MAX_EXTRAS &&
           !lua_iscfunction(walk->L, walk->function) && !lua_gethook(walk->L);
}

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

/* A loop's traces hold its function, so the weak table alone would keep every version of a script's closures. */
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
    *self = (loop){.stage = COLD, .left = COLD_VISITS, .period = FIRST_PERIOD};
    for (uint32_t i = 0; i < query->argument_count; i++)
        self->tags[i] = kin_ffi_tag(query->arguments[i].type);
    return self;
}

/* Leaves the walk's loop on top of the stack. */
static loop *push_loop(kin_lua_walk *walk) {
    lua_State *L = walk->L;
    const kin_lua_query *query = walk->query;
    luaL_checkstack(L, LUA_MINSTACK + MAX_EXTRAS, NULL);
    push_loops_of(L, query->world, walk->function);
    int key = (int)query->shape * (MAX_EXTRAS + 1) + walk->extra_count;
    (void)lua_rawgeti(L, -1, key);
    loop *self = lua_touserdata(L, -1);
    if (self && kin_ffi_tags_match(query, self->tags)) return self;
    lua_pop(L, 1);
    self = push_new_loop(L, walk);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -3, key);
    return self;
}

/* Pushes the function of the loop on top, generating it if it is time. False while the walk is to be interpreted. */
static bool push_generated(kin_lua_walk *walk, loop *self) {
    lua_State *L = walk->L;
    if (self->stage == COLD && walk->cursor.count < self->left) {
        self->left -= walk->cursor.count;
        return false;
    }
    if (self->stage == COLD) {
        lua_createtable(L, 1, 0);
        kin_ffi_push_callback(L, "new_loop");
        kin_ffi_push_arguments(L, walk->query);
        lua_pushinteger(L, walk->extra_count);
        lua_pushnumber(L, kin_ffi_epoch_address(walk->query->world));
        lua_call(L, 3, 1);
        lua_rawseti(L, -2, 1);
        lua_setiuservalue(L, -2, 1);
        enter_stage(self, WARMING, WARM_UP);
    }
    lua_getiuservalue(L, -1, 1);
    (void)lua_rawgeti(L, -1, 1);
    /* A finalizer may have declared a type again meanwhile. */
    return kin_ffi_tags_match(walk->query, self->tags);
}

/* These visit what the feed's budget allows, and return as kin_ffi_refill does when it has no batch. */
static int run_traced(kin_lua_walk *walk, kin_ffi_feed *feed, int generated) {
    lua_State *L = walk->L;
    luaL_checkstack(L, 3 + MAX_EXTRAS, NULL);
    if (kin_layout_of(walk->query->world->core)->guard) kin_ffi_feed_await(feed);
    lua_pushvalue(L, generated);
    lua_pushlightuserdata(L, &feed->batch);
    for (int i = 0; i <= walk->extra_count; i++)
        lua_pushvalue(L, walk->function + i);
    lua_call(L, 2 + walk->extra_count, 1);
    int outcome = (int)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return outcome;
}

static int run_interpreted(kin_lua_walk *walk, kin_ffi_feed *feed) {
    for (; feed->budget > 0; feed->budget--) {
        kin_entity entity = kin_cursor_next(&walk->cursor);
        if (!entity) return KIN_FFI_END;
        kin_lua_walk_visit(walk, entity);
    }
    return KIN_FFI_PAUSED;
}

bool kin_ffi_walk(kin_lua_walk *walk) {
    if (!kin_lua_ffi_is_on(walk)) return false;
    loop *self = push_loop(walk);
    if (!push_generated(walk, self)) return false;
    int generated = lua_gettop(walk->L);
    kin_ffi_feed feed;
    kin_ffi_feed_open(&feed, walk->query, &walk->cursor, KIN_FFI_BATCH_SIZE);
    int outcome = KIN_FFI_PAUSED;
    while (outcome == KIN_FFI_PAUSED) {
        bool timed = self->stage == TIMING_TRACED || self->stage == TIMING_INTERPRETED;
        bool interpreted = self->stage == TIMING_INTERPRETED || (self->stage == SETTLED && self->traced_lost);
        size_t budget = feed.budget = self->left;
        double start = timed ? kin_clock_seconds() : 0;
        outcome = interpreted ? run_interpreted(walk, &feed) : run_traced(walk, &feed, generated);
        advance(self, budget - feed.budget, timed ? kin_clock_seconds() - start : 0);
    }
    return outcome == KIN_FFI_END;
}

int kin_ffi_explain(kin_lua_walk *walk) {
    lua_State *L = walk->L;
    if (!kin_lua_ffi_is_on(walk)) return 0;
    if (!push_loop(walk)->traced_lost) {
        lua_pushliteral(L, "ffi");
        return 1;
    }
    lua_pushliteral(L, "interpreted");
    lua_pushnil(L);
    lua_pushliteral(L, "LuaJIT's traces of this function were slower than its interpreter");
    return 3;
}
