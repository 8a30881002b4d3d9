/*
 * Implements q:iter with a step function that traces can inline. The binding's own step function is the fallback, and
 * the two share one cursor.
 */
#include "ffi/ffi.h"
#include "lua/class.h"
#include "lua/parts.h"
#include "lua/world_object.h"
#include "queries/query_object.h"

#include <string.h>

enum {
    QUERY = 1,
    STEP,
    CURSOR,
    FEED
};

/*
 * Pushes the Lua function that makes step functions for the query, or false if the overlay cannot handle its arguments.
 * The result is cached by query shape, and is made again if an argument's type has been declared again.
 */
static void push_maker(lua_State *L, const kin_ffi_feed *feed) {
    const kin_lua_query *query = feed->query;
    int maker_key = 2 * (int)query->shape - 1, tags_key = maker_key + 1;
    kin_lua_push_part_table(L, query->world, KIN_LUA_PART_ffi);
    int cache = lua_gettop(L);
    if (lua_rawgeti(L, cache, tags_key) == LUA_TSTRING &&
        memcmp(lua_tostring(L, -1), feed->batch.tags, lua_rawlen(L, -1)) == 0) {
        (void)lua_rawgeti(L, cache, maker_key);
        return;
    }
    lua_pushlstring(L, (const char *)feed->batch.tags, query->argument_count * sizeof(double));
    kin_ffi_push_callback(L, "new_step_maker");
    kin_ffi_push_arguments(L, query, 0);
    lua_call(L, 1, 1);
    lua_pushvalue(L, -1);
    lua_rawseti(L, cache, maker_key);
    lua_insert(L, -2);
    lua_rawseti(L, cache, tags_key);
}

/*
 * Calls the binding's `iter`, which is the upvalue, and replaces the step function that it returns by the overlay's.
 * This is a C function because creating the step closure directly from the caller's Lua code would abort its trace.
 */
static int query_iter(lua_State *L) {
    lua_tocfunction(L, lua_upvalueindex(1))(L);
    lua_insert(L, STEP);
    lua_insert(L, STEP);
    lua_settop(L, CURSOR);
    const kin_lua_query *query = lua_touserdata(L, QUERY);
    kin_rows *rows = lua_touserdata(L, CURSOR);
    const size_t count = rows->cursor.count;
    if (count == 0 || !kin_ffi_can_feed(query)) return 2;

    int capacity = count < KIN_FFI_BATCH_SIZE ? (int)count : KIN_FFI_BATCH_SIZE;
    kin_ffi_feed *feed =
        lua_newuserdatauv(L, sizeof *feed - (size_t)(KIN_FFI_BATCH_SIZE - capacity) * sizeof(double), 0);
    kin_lua_core(L, query->world);
    kin_ffi_feed_open(feed, query, rows, capacity);
    push_maker(L, feed);
    if (lua_isfunction(L, -1)) {
        lua_pushlightuserdata(L, &feed->batch);
        lua_pushvalue(L, FEED);
        lua_pushvalue(L, STEP);
        lua_call(L, 3, 1);
        lua_replace(L, STEP);
    }
    lua_settop(L, CURSOR);
    return 2;
}

void kin_ffi_replace_iter(lua_State *L) {
    (void)lua_getfield(L, -1, "iter");
    lua_pushcclosure(L, query_iter, 1);
    kin_lua_name_function(L, "query:iter");
    lua_setfield(L, -2, "iter");
}
