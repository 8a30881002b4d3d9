/* Copies spawn_many's long arrays with a Lua loop that LuaJIT compiles, to avoid an API call for each item. */
#include "ffi/ffi.h"
#include "lua/world_object.h"

enum {
    MIN_TRACED_COUNT = 2048
};

/*
 * Calls the callback name(table, memory, count, scalar), and returns whether it succeeded. If it did not, the caller
 * copies the whole array through the C API.
 */
static bool try_trace(lua_State *L, const kin_lua_world *world, const char *name, int table, const void *memory,
                      size_t count, kin_scalar scalar) {
    if (count < MIN_TRACED_COUNT || !kin_ffi_world_of(world)->anchor || !lua_checkstack(L, LUA_MINSTACK)) return false;
    if (!kin_ffi_push_callback(L, name)) return false;
    lua_pushvalue(L, table);
    lua_pushlightuserdata(L, (void *)memory);
    lua_pushnumber(L, (double)count);
    lua_pushinteger(L, scalar);
    bool done = lua_pcall(L, 4, 1, 0) == LUA_OK && lua_toboolean(L, -1);
    lua_pop(L, 1);
    return done;
}

bool kin_ffi_read_array(lua_State *L, kin_lua_world *world, int table, kin_scalar scalar, void *cells, size_t count) {
    return try_trace(L, world, "read_array", table, cells, count, scalar);
}

bool kin_ffi_fill_entities(lua_State *L, kin_lua_world *world, const kin_entity *ids, size_t count) {
    return try_trace(L, world, "fill_entities", lua_gettop(L), ids, count, KIN_ENTITY);
}
