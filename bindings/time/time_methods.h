/* world:time and world:random, for the plain binding and the tiers, on the main thread and in jobs. */
#ifndef KIN_TIME_TIME_METHODS_H
#define KIN_TIME_TIME_METHODS_H

#include "kin/clock.h"
#include "kin/unstable/draws.h"
#include "lua/values.h"
#include "lua/world_object.h"
#include "queries/walk.h"

/* Returns what world:time gives. The world must be open, and a guest must be running a job. */
static inline double kin_lua_time(const kin_lua_world *world) {
    return world->guest ? kin_task_time(world->access.task) : kin_layout_of(world->core)->time;
}

/* Returns whether world:random takes this range of integers. */
static inline bool kin_lua_is_random_range(int64_t low, int64_t high) {
    return low <= high && low >= KIN_LUA_LOWEST_I64 && high <= KIN_LUA_HIGHEST_I64;
}

/* Returns whether the running code draws from the rows of the walk that has these `draws`. */
static inline bool kin_lua_draws_apply(const kin_lua_world *world, const kin_lua_draws *draws) {
    if (world->guest) return true;
    const kin_layout *layout = kin_layout_of(world->core);
    return draws->drawer == layout->drawer && draws->hook_depth == layout->hook_depth &&
           !(layout->guard & KIN_GUARD_SEALED);
}

/* Gives a walk that is about to draw for the first time its key. It neither raises nor runs Lua. */
kin_status kin_lua_take_key(kin_lua_world *world, kin_lua_draws *draws);

/* Returns the stream of the row with this id. The walk must have its key. */
static inline kin_stream *kin_lua_stream_of(kin_lua_draws *draws, uint64_t id) {
    if (draws->stream.id != id) draws->stream = (kin_stream){draws->stream.key, id, 0};
    return &draws->stream;
}

/* Returns the id of the stream of the row that the walk is running. */
static inline uint64_t kin_lua_row_id(const kin_lua_walk *walk) {
    const kin_rows *rows = &walk->rows;
    const kin_lua_traced_batch *batch = walk->traced;
    if (!batch) return rows->entities ? kin_rows_stream_id(rows, kin_rows_index(rows)) : rows->slot;
    if (walk->draws->position >= *batch->count) return 0;
    return kin_rows_stream_id(rows, kin_rows_index_at(rows, batch->entities, batch->indexes, walk->draws->position));
}

/*
 * Lets LuaJIT's traces draw for the rows of the walk's present batch, if it is the outermost walk. Call it again for
 * each new batch.
 */
void kin_lua_expose_batch(const kin_lua_walk *walk);

extern const luaL_Reg kin_lua_time_methods[];

#endif
