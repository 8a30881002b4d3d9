/* world:time and world:random, and the world's option `seed`. */
#include "time/time_methods.h"

#include "lua/access.h"
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/world_box.h"

static int world_time(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    if (world->guest) kin_lua_check_task(L, world);
    lua_pushnumber(L, kin_lua_time(world));
    return 1;
}

kin_status kin_lua_take_key(kin_lua_world *world, kin_lua_draws *draws) {
    kin_status status = world->guest ? kin_task_stream(world->access.task, 0, &draws->stream)
                                     : kin_random_peek_key(world->core, &draws->stream.key);
    if (status == KIN_OK && !world->guest) kin_random_take_key(world->core);
    draws->has_key = status == KIN_OK;
    return status;
}

void kin_lua_expose_batch(const kin_lua_walk *walk) {
    kin_lua_traced_draws *traced = &kin_lua_box_of(walk->query->world)->traced;
    const kin_lua_traced_batch *batch = walk->traced;
    traced->is_used = true;
    if (walk->draws != &traced->draws) return;
    traced->walk = walk;
    traced->frame = batch->frame;
    for (int32_t i = 0; i < *batch->count; i++) {
        traced->ids[i] = walk->rows.entities ? kin_rows_stream_id(&walk->rows, batch->indexes[i])
                                             : kin_slot((kin_entity)(int64_t)batch->entities[i]);
    }
}

static void check_drawn(lua_State *L, kin_lua_world *world, kin_status status) {
    if (status == KIN_OK) return;
    if (world->guest) kin_lua_error(L, "a job can draw only if it spells out the name 'random'");
    if (world->declaring) kin_lua_error(L, "a script's body only declares; draw in world:once(key, fn)");
    if (status == KIN_ERR_SEALED) kin_lua_error(L, "not allowed inside can_add, migrate, encode or decode");
    kin_lua_raise(L, world, status, 0, 0);
}

/* Returns the stream of the row that is being run, or NULL if the draw belongs to no row. */
static kin_stream *find_row_stream(lua_State *L, kin_lua_world *world) {
    kin_lua_walk *walk = kin_lua_innermost_walk(L, world);
    if (world->guest && !walk) kin_lua_error(L, "the job has ended");
    if (!walk || !kin_lua_draws_apply(world, walk->draws)) return NULL;
    if (!walk->draws->has_key) check_drawn(L, world, kin_lua_take_key(world, walk->draws));
    if (KIN_LUAJIT && walk->traced && kin_lua_box_of(world)->traced.walk != walk) kin_lua_expose_batch(walk);
    return kin_lua_stream_of(walk->draws, kin_lua_row_id(walk));
}

static int64_t check_limit(lua_State *L, int index) {
    int64_t limit;
    if (!kin_lua_to_integer(L, index, &limit)) kin_lua_expected(L, index, "a whole number");
    if (!kin_lua_is_random_range(limit, limit)) kin_lua_expected(L, index, "a whole number within 2^53 of 0");
    return limit;
}

static int world_random(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const int count = lua_gettop(L) - 1;
    if (count > 2) kin_lua_error(L, "expected at most 2 arguments, got %d", count);
    const int64_t low = count == 2 ? check_limit(L, 2) : 1, high = count > 0 ? check_limit(L, count + 1) : 1;
    if (low > high) kin_lua_error(L, "the range %" PRId64 "..%" PRId64 " is empty", low, high);

    kin_stream *stream = find_row_stream(L, world);
    if (count == 0) {
        double number = stream ? kin_stream_float(stream) : 0;
        if (!stream) check_drawn(L, world, kin_random_float(world->core, &number));
        lua_pushnumber(L, number);
    } else {
        int64_t number = stream ? kin_stream_integer(stream, low, high) : 0;
        if (!stream) check_drawn(L, world, kin_random_integer(world->core, low, high, &number));
        kin_lua_push_integer(L, number);
    }
    return 1;
}

const luaL_Reg kin_lua_time_methods[] = {{"time", world_time}, {"random", world_random}, {NULL, NULL}};

static void open_world(lua_State *L, kin_lua_world *world, int options) {
    if (!kin_lua_push_option(L, options, "seed", LUA_TNONE)) return;
    const int64_t seed = kin_lua_integer_option(L, options, "seed", KIN_LUA_LOWEST_I64, KIN_LUA_HIGHEST_I64, 0);
    kin_set_seed(kin_lua_core(L, world), seed);
}

static const char *const OPTIONS[] = {"seed", NULL};

const kin_lua_part kin_lua_part_time = {
    .world_methods = kin_lua_time_methods, .world_options = OPTIONS, .open_world = open_world};
