/* Running a script's body or a once block under the world's time limit. */
#include "lua/time_limit.h"
#include "lua/world_object.h"
#include "reload/support.h"

#if KIN_LUAJIT
#include <luajit.h>

/* Turns the JIT compiler off, because the time limit's debug hook cannot stop a trace. Returns whether it was on. */
static bool stop_tracing(lua_State *L, bool flush) {
    int top = lua_gettop(L);
    luaL_checkstack(L, 4, NULL);
    bool was_on = lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED") == LUA_TTABLE &&
                  lua_getfield(L, -1, "jit") == LUA_TTABLE && lua_getfield(L, -1, "status") == LUA_TFUNCTION;
    if (was_on) lua_call(L, 0, 1);
    was_on = was_on && lua_toboolean(L, -1);
    lua_settop(L, top);
    if (was_on && flush) luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_FLUSH);
    if (was_on) luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
    return was_on;
}

static void resume_tracing(lua_State *L) {
    luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_ON);
}
#else
static bool stop_tracing(lua_State *L, bool flush) {
    (void)L;
    (void)flush;
    return false;
}

static void resume_tracing(lua_State *L) {
    (void)L;
}
#endif

void kin_lua_call_timed(lua_State *L, kin_lua_world *world, int argument_count, bool flush) {
    if (!kin_lua_active_watchdog(L, world)) {
        lua_call(L, argument_count, LUA_MULTRET);
        return;
    }
    bool was_tracing = stop_tracing(L, flush);
    kin_lua_timed_run run;
    kin_lua_timed_run_begin(&run, kin_lua_active_watchdog(L, world), L, world);
    int outcome = lua_pcall(L, argument_count, LUA_MULTRET, 0);
    kin_lua_timed_run_end(&run);
    if (was_tracing) resume_tracing(L);
    if (outcome != LUA_OK) lua_error(L);
}

int kin_lua_timed(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    luaL_checkany(L, 2);
    kin_lua_call_timed(L, world, lua_gettop(L) - 2, world->declaring);
    return lua_gettop(L) - 1;
}
