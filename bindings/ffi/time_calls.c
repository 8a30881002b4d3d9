/* Versions of world:time and world:random that a LuaJIT trace can call. Each returns NaN to decline. */
#include "ffi/ffi.h"
#include "lua/world_box.h"
#include "time/time_methods.h"

#include <math.h>

_Static_assert(!KIN_LUAJIT || (int)KIN_LUA_TRACED_ROWS == (int)KIN_FFI_BATCH_SIZE, "each row of a batch has an id");

/* The most C stack that LuaJIT takes between a call of a generated loop and an FFI call from that loop. */
enum {
    LOOP_STACK = 2048
};

static bool is_usable(const kin_lua_world *world) {
    return world->core && (!world->guest || world->access.task);
}

double kin_ffi_time(kin_ffi_key *key) {
    return is_usable(key->world) ? kin_lua_time(key->world) : (double)NAN;
}

/*
 * Returns the stream of the row that the outermost walk's generated loop is running, or NULL if that is not the caller.
 * Lua code that has caught an error from the loop runs higher on the C stack, which shows that the walk is over.
 */
static inline kin_stream *find_row_stream(kin_lua_world *world) {
    kin_lua_traced_draws *traced = &kin_lua_box_of(world)->traced;
    if (traced->walk != world->access.latest.walk || !kin_lua_draws_apply(world, &traced->draws)) return NULL;
    if (!world->guest && traced->frame - KIN_FFI_FRAME_ADDRESS() - sizeof(kin_ffi_feed) > LOOP_STACK) return NULL;
    if (!traced->draws.has_key && kin_lua_take_key(world, &traced->draws) != KIN_OK) return NULL;
    return kin_lua_stream_of(&traced->draws, traced->ids[traced->draws.position % KIN_LUA_TRACED_ROWS]);
}

double kin_ffi_random_float(kin_ffi_key *key) {
    kin_lua_world *world = key->world;
    double number = (double)NAN;
    if (!is_usable(world)) return number;
    kin_stream *stream = world->access.latest.walk ? find_row_stream(world) : NULL;
    if (stream) return kin_stream_float(stream);
    if (!world->access.latest.walk && !world->guest) (void)kin_random_float(world->core, &number);
    return number;
}

double kin_ffi_random_integer(kin_ffi_key *key, double low, double high) {
    kin_lua_world *world = key->world;
    if (!is_usable(world) || !(low >= -0x1p53 && low <= high && high <= 0x1p53)) return (double)NAN;
    const int64_t first = (int64_t)low, last = (int64_t)high;
    if ((double)first != low || (double)last != high) return (double)NAN;
    kin_stream *stream = world->access.latest.walk ? find_row_stream(world) : NULL;
    if (stream) return (double)kin_stream_integer(stream, first, last);
    int64_t number;
    if (world->access.latest.walk || world->guest || kin_random_integer(world->core, first, last, &number) != KIN_OK)
        return (double)NAN;
    return (double)number;
}
