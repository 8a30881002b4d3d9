/* world:time and world:random, and the world's option `seed`. */
#include "time/time_methods.h"

#include "kin/random.h"
#include "lua/access.h"
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/values.h"
#include "lua/world_box.h"

static int world_time(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    if (world->guest) kin_lua_check_task(L, world);
    lua_pushnumber(L, kin_lua_time(world));
    return 1;
}

const luaL_Reg kin_lua_time_methods[] = {{"time", world_time}, {NULL, NULL}};

static void open_world(lua_State *L, kin_lua_world *world, int options) {
    if (!kin_lua_push_option(L, options, "seed", LUA_TNONE)) return;
    const int64_t seed = kin_lua_integer_option(L, options, "seed", KIN_LUA_LOWEST_I64, KIN_LUA_HIGHEST_I64, 0);
    kin_set_seed(kin_lua_core(L, world), seed);
}

static const char *const OPTIONS[] = {"seed", NULL};

const kin_lua_part kin_lua_part_time = {
    .world_methods = kin_lua_time_methods, .world_options = OPTIONS, .open_world = open_world};
