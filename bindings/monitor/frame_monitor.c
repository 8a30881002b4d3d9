/*
 * The functions in `native.monitor`. A world's monitor is a table of these Lua functions:
 *
 *     before_frame()         returns whether the frame is to run
 *     before_system(name)    is called only while hold_systems is on
 *     note(level, text)      hears of failures ("error") and warnings ("warning")
 *     close()                is called when the world closes
 */
#include "monitor/frame_monitor.h"

#include "kin/unstable/platform.h"
#include "lua/arguments.h"
#include "lua/busy.h"
#include "lua/time_limit.h"
#include "lua/world_box.h"
#include "reload/support.h"
#include "systems/system_record.h"

#include <stdio.h>

typedef struct monitor_state {
    kin_monitor monitor;         /* first, for kin_lua_is_monitored */
    const atomic_uint *requests; /* if set, `before_frame` is not called while this is 0 */
} monitor_state;

/* The indices of the part's table. */
enum {
    MONITOR = 1,
    LISTENER
};

static void push_monitor(lua_State *L, kin_lua_world *world) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_monitor);
    (void)lua_rawgeti(L, -1, MONITOR);
    lua_remove(L, -2);
}

typedef struct event {
    kin_lua_world *world;
    const char *function, *first, *second; /* the arguments may be NULL */
} event;

static void call_monitor(lua_State *L, void *context) {
    const event *call = context;
    push_monitor(L, call->world);
    if (lua_isnil(L, -1)) return;
    (void)lua_getfield(L, -1, call->function);
    lua_pushstring(L, call->first);
    lua_pushstring(L, call->second);
    lua_call(L, 2, 1);
}

static void before_system(void *world, const char *name) {
    (void)kin_lua_protect(world, call_monitor, &(event){world, "before_system", name, NULL}, 0, 0);
}

static void on_failure(void *world, const char *message) {
    (void)kin_lua_protect(world, call_monitor, &(event){world, "note", "error", message}, 0, 0);
}

static void on_warning(void *world, const char *message) {
    (void)kin_lua_protect(world, call_monitor, &(event){world, "note", "warning", message}, 0, 0);
}

static bool is_idle(lua_State *L, kin_lua_world *world) {
    return world->core && !world->declaring && !kin_systems_running(world->core) && !kin_lua_is_busy(L, world);
}

bool kin_lua_monitor_allows_frame(lua_State *L, kin_lua_world *world) {
    const monitor_state *state = KIN_LUA_STATE(world, monitor);
    if ((state->requests && *state->requests == 0) || !is_idle(L, world)) return true;
    const int top = lua_gettop(L);
    call_monitor(L, &(event){world, "before_frame", NULL, NULL});
    const bool allows = lua_toboolean(L, -1);
    lua_settop(L, top);
    return allows && world->core;
}

/* set(world, monitor) sets the monitor, or removes it for nil. The world may be closed. */
static int set(lua_State *L) {
    kin_lua_world *world = kin_lua_test_world(L, 1);
    luaL_argcheck(L, world && !world->guest, 1, "not a world");
    kin_monitor *monitor = KIN_LUA_STATE(world, monitor);
    const bool on = lua_istable(L, 2);
    if (on) kin_lua_core(L, world);
    if (!world->core) return 0;
    kin_lua_push_part_table(L, world, KIN_LUA_PART_monitor);
    lua_pushvalue(L, 2);
    lua_rawseti(L, -2, MONITOR);
    ((monitor_state *)KIN_LUA_STATE(world, monitor))->requests = NULL;
    kin_status status = kin_monitor_set(world->core, on ? monitor : NULL);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    *monitor = (kin_monitor){.on_failure = on_failure, .on_warning = on_warning, .context = on ? world : NULL};
    return 0;
}

/* get(value) returns a world's monitor or nil, and whether the value is an open world. */
static int get(lua_State *L) {
    kin_lua_world *world = kin_lua_test_world(L, 1);
    const bool is_open = world && world->core && !world->guest;
    if (is_open)
        push_monitor(L, world);
    else
        lua_pushnil(L);
    lua_pushboolean(L, is_open);
    return 2;
}

/*
 * wait_for(world, listener) leaves out the calls of `before_frame` until a listener of kin.server has a request, or
 * makes them all again for nil. Such a userdata starts with the count of its requests.
 */
static int wait_for(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    lua_settop(L, 2);
    const atomic_uint *requests = lua_isnil(L, 2) ? NULL : luaL_checkudata(L, 2, "kin.server");
    kin_lua_push_part_table(L, world, KIN_LUA_PART_monitor);
    lua_pushvalue(L, 2);
    lua_rawseti(L, -2, LISTENER);
    ((monitor_state *)KIN_LUA_STATE(world, monitor))->requests = requests;
    return 0;
}

/* hold_systems(world, on) turns the calls of `before_system` on or off. */
static int hold_systems(lua_State *L) {
    kin_monitor *monitor = KIN_LUA_STATE(kin_lua_self(L), monitor);
    monitor->before_system = lua_toboolean(L, 2) ? before_system : NULL;
    return 0;
}

/* stop_joins(world, time) makes queries that follow links fail after a time of `clock`, or never for 0. */
static int stop_joins(lua_State *L) {
    const kin_lua_world *world = kin_lua_test_world(L, 1);
    luaL_argcheck(L, world && !world->guest, 1, "not a world");
    ((kin_monitor *)KIN_LUA_STATE(world, monitor))->join_deadline = luaL_checknumber(L, 2);
    return 0;
}

/* idle(world) returns whether no script, system, hook or walk of the world is running. */
static int idle(lua_State *L) {
    lua_pushboolean(L, is_idle(L, kin_lua_self(L)));
    return 1;
}

/* counts(world) returns what world:stats gives as `frame`, `entities` and `bytes`, and a count of declarations. */
static int counts(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    kin_lua_push_integer(L, (int64_t)kin_frame(world->core));
    kin_lua_push_integer(L, (int64_t)kin_world_count(world->core));
    kin_lua_push_integer(L, (int64_t)kin_world_bytes(world->core));
    kin_lua_push_integer(L, (int64_t)world->revision + kin_type_count(world->core));
    return 4;
}

/* system_at(world, i) returns a system's name, seconds, calls, `enabled`, `paused` and phase, or nothing. */
static int system_at(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    kin_system_info info;
    if (!kin_system_at(world->core, (size_t)kin_lua_check_integer(L, 2, "a position", 1, INT32_MAX) - 1, &info))
        return 0;
    char name[KIN_MAX_NAME_LENGTH + 1], phase[KIN_MAX_NAME_LENGTH + 1]; /* a finalizer may free the core's own */
    (void)snprintf(phase, sizeof phase, "%s", info.phase);
    (void)snprintf(name, sizeof name, "%s", info.name);
    lua_pushstring(L, name);
    lua_pushnumber(L, info.seconds);
    kin_lua_push_integer(L, (int64_t)info.calls);
    lua_pushboolean(L, info.enabled);
    lua_pushboolean(L, info.paused);
    lua_pushstring(L, phase);
    return 6;
}

/* system(world, name) returns a system's position in its phase, and its record if it is written in Lua. */
static int system_record(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const char *name = kin_lua_check_name(L, 2, "a system's name");
    const int record = kin_lua_push_system_record(L, world, name);
    kin_lua_push_integer(L, (int64_t)kin_system_position(kin_lua_core(L, world), name));
    lua_pushvalue(L, record);
    return 2;
}

/* explain(world, name) returns a table of the `path`, `line`, `reason` and `share` that world:stats gives a system. */
static int explain(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const char *name = kin_lua_check_name(L, 2, "a system's name");
    lua_newtable(L);
    kin_lua_set_explanation(L, world, name);
    return 1;
}

/* phase_position(world, name) returns a phase's position in a frame. */
static int phase_position(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    const char *name = kin_lua_check_name(L, 2, "a phase");
    kin_lua_push_integer(L, (int64_t)kin_phase_position(world->core, name));
    return 1;
}

/* scripts(world) returns the world's kin.reload.State. */
static int scripts(lua_State *L) {
    kin_lua_push_part_table(L, kin_lua_self(L), KIN_LUA_PART_reload);
    return 1;
}

static int call_timed(lua_State *L) {
    kin_lua_call_timed(L, kin_lua_self(L), 0, lua_toboolean(L, 2));
    return lua_gettop(L) - 2;
}

/*
 * limited(world, seconds, flush, fn) works like pcall(fn) with a time limit in place of the world's. With `flush`,
 * LuaJIT first drops its traces, since they could not be stopped.
 */
static int limited(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const double seconds = luaL_checknumber(L, 2), usual = kin_lua_time_limit_of(world);
    lua_settop(L, 4);
    lua_pushcfunction(L, call_timed);
    lua_pushvalue(L, 1);
    lua_pushvalue(L, 3);
    lua_pushvalue(L, 4);
    kin_status status = kin_lua_time_limit_set(world, seconds);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    const bool succeeded = lua_pcall(L, 3, LUA_MULTRET, 0) == LUA_OK;
    if (world->core && kin_lua_time_limit_of(world) == seconds) (void)kin_lua_time_limit_set(world, usual);
    luaL_checkstack(L, 1, NULL);
    lua_pushboolean(L, succeeded);
    lua_replace(L, 4);
    return lua_gettop(L) - 3;
}

static int read_clock(lua_State *L) {
    lua_pushnumber(L, kin_clock_seconds());
    return 1;
}

static void open_module(lua_State *L, int native) {
    static const luaL_Reg functions[] = {{"set", set},
                                         {"get", get},
                                         {"wait_for", wait_for},
                                         {"hold_systems", hold_systems},
                                         {"stop_joins", stop_joins},
                                         {"idle", idle},
                                         {"counts", counts},
                                         {"system_at", system_at},
                                         {"system", system_record},
                                         {"explain", explain},
                                         {"phase_position", phase_position},
                                         {"scripts", scripts},
                                         {"limited", limited},
                                         {"clock", read_clock},
                                         {NULL, NULL}};
    lua_newtable(L);
    luaL_setfuncs(L, functions, 0);
    lua_setfield(L, native, "monitor");
}

static void close_world(lua_State *L, kin_lua_world *world) {
    if (kin_lua_is_monitored(world)) call_monitor(L, &(event){world, "close", NULL, NULL});
}

/* A world that is collected while it is open must not call its monitor as the core is freed. */
static void free_world(kin_lua_world *world) {
    if (kin_lua_is_monitored(world)) (void)kin_monitor_set(world->core, NULL);
}

const kin_lua_part kin_lua_part_monitor = {.state_size = sizeof(monitor_state),
                                           .open_module = open_module,
                                           .close_world = close_world,
                                           .free_world = free_world};
