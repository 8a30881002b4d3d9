/* world:script, world:reload and world:once. They check their arguments here; lua/kin/reload/ does the rest. */
#include "claims/claims.h"
#include "kin/unstable/declaring.h"
#include "kin/unstable/give_warning.h"
#include "kin/unstable/platform.h"
#include "kin/unstable/scripted.h"
#include "kin/unstable/system_changes.h"
#include "kin/unstable/zones.h"
#include "lua/arguments.h"
#include "lua/busy.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/parts.h"
#include "lua/time_limit.h"
#include "lua/traceback.h"
#include "lua/world_object.h"
#include "reload/reload.h"
#include "reload/support.h"
#include "systems/system_state.h"

#include <string.h>

typedef struct poll_state {
    double last_poll;
    double time_limit; /* the limit to set when the next reload starts; 0 for none */
    bool has_polled;
    bool postponed; /* a reload has been postponed */
} poll_state;

/* Calls the function from kin_lua_push_reload_driver with `count` more arguments. Returns the number of results. */
static int call_driver(lua_State *L, int count) {
    int base = lua_gettop(L) - count - 3;
    lua_call(L, count + 2, LUA_MULTRET);
    return lua_gettop(L) - base;
}

static void on_declaring(lua_State *L, kin_lua_world *world, const char *name) {
    kin_lua_script_claim(L, world, "type", name);
}

static const char *check_text(lua_State *L, int index, const char *what) {
    size_t length = 0;
    const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : NULL;
    if (!text || length == 0 || strlen(text) != length) kin_lua_expected(L, index, what);
    return text;
}

static int world_script(lua_State *L) {
    static const char *const keys[] = {"before_once", NULL};
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_settop(L, 3);
    check_text(L, 2, "a path");
    kin_lua_check_options(L, 3, keys);
    if (!world->declaring) kin_lua_check_idle(L, world);
    kin_lua_push_reload_driver(L, world, "script");
    lua_pushvalue(L, 2);
    kin_lua_push_option(L, 3, "before_once", LUA_TFUNCTION);
    return call_driver(L, 2);
}

static bool can_reload(lua_State *L, kin_lua_world *world) {
    return !world->declaring && !kin_systems_running(world->core) && !kin_lua_is_busy(L, world);
}

static bool is_poll_due(lua_State *L, poll_state *state, int options) {
    static const char *const keys[] = {"min_interval", NULL};
    kin_lua_check_options(L, options, keys);
    double interval = kin_lua_push_option(L, options, "min_interval", LUA_TNUMBER) ? lua_tonumber(L, -1) : 0;
    if (!(interval >= 0)) kin_lua_error(L, "'min_interval' must be 0 or more seconds, not %s", kin_lua_describe(L, -1));
    double now = kin_clock_seconds();
    if (state->has_polled && now - state->last_poll < interval) return false;
    state->has_polled = true;
    state->last_poll = now;
    return true;
}

static int world_reload(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_settop(L, 2);
    poll_state *state = KIN_LUA_STATE(world, reload);
    bool due = is_poll_due(L, state, 2) || state->postponed;
    kin_lua_core(L, world);
    bool possible = can_reload(L, world);
    state->postponed = due && !possible;
    kin_lua_push_reload_driver(L, world, "reload");
    lua_pushboolean(L, due && possible);
    return call_driver(L, 1);
}

void kin_lua_reload_if_asked(lua_State *L, kin_lua_world *world) {
    poll_state *state = KIN_LUA_STATE(world, reload);
    if (!state->postponed || !world->core || !can_reload(L, world)) return;
    state->postponed = false;
    kin_lua_push_reload_driver(L, world, "reload_late");
    kin_lua_push_on_error(L, world);
    lua_call(L, 3, 0);
}

void kin_lua_set_reload_time_limit(kin_lua_world *world, double seconds) {
    poll_state *state = KIN_LUA_STATE(world, reload);
    state->time_limit = seconds;
}

/* in_zone(world, path, fn, ...): calls `fn(...)`, and tells the world's profiler that `path` is being loaded. */
static int in_zone(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    luaL_checkany(L, 3);
    if (!kin_zones_wanted(world->core)) {
        lua_call(L, lua_gettop(L) - 3, LUA_MULTRET);
        return lua_gettop(L) - 2;
    }
    const uint64_t zone = kin_zone_begin(world->core, KIN_ZONE_RELOAD, luaL_checkstring(L, 2), 0);
    const int outcome = lua_pcall(L, lua_gettop(L) - 3, LUA_MULTRET, 0);
    if (world->core) kin_zone_end(world->core, zone, 0);
    return outcome == LUA_OK ? lua_gettop(L) - 2 : lua_error(L);
}

/* start_reload(world) applies the time limit from kin_lua_set_reload_time_limit. */
static int start_reload(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    poll_state *state = KIN_LUA_STATE(world, reload);
    /* If the watchdog cannot start, the reload goes ahead and the next one tries again. */
    if (state->time_limit > 0 && kin_lua_time_limit_set(world, state->time_limit) == KIN_OK) state->time_limit = 0;
    return 0;
}

/* first_time(world, key) marks a `once` key as used, and returns whether it was unused before. */
static int first_time(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    const char *key = check_text(L, 2, "a key, which is a string");
    kin_status status = kin_once(world->core, key);
    if (status > KIN_EXISTS) kin_lua_raise(L, world, status, 0, 0);
    lua_pushboolean(L, status == KIN_OK);
    return 1;
}

static int world_once(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_settop(L, 3);
    check_text(L, 2, "a key, which is a string");
    kin_lua_check_function(L, 3);
    if (world->declaring) {
        kin_lua_push_reload_driver(L, world, "once");
        lua_pushvalue(L, 2);
        lua_pushvalue(L, 3);
        lua_call(L, 4, 0);
        return 0;
    }
    first_time(L);
    if (!lua_toboolean(L, -1)) return 0;
    lua_settop(L, 3);
    kin_lua_call_timed(L, world, 0, false);
    return 0;
}

/*
 * new_group(world) returns the id of a new group of systems, which comes after all existing systems in declaration
 * order. Each script has a group, into which `place` moves its systems.
 */
static int new_group(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    uint64_t group = kin_systems_new_group(world->core);
    if (!group) kin_lua_raise(L, world, KIN_ERR_NOMEM, 0, 0);
    kin_lua_push_integer(L, (int64_t)group);
    return 1;
}

/* place(world, name, group, serial) moves a system to position `serial` in a group. */
static int place(lua_State *L) {
    kin_world *core = kin_lua_check_world(L, 1)->core;
    kin_system_place(core, lua_tostring(L, 2), (uint64_t)lua_tointeger(L, 3), (uint64_t)lua_tointeger(L, 4));
    return 0;
}

/* place_phase(world, name, group, serial) does the same for a phase. */
static int place_phase(lua_State *L) {
    kin_world *core = kin_lua_check_world(L, 1)->core;
    kin_phase_place(core, lua_tostring(L, 2), (uint64_t)lua_tointeger(L, 3), (uint64_t)lua_tointeger(L, 4));
    return 0;
}

/* remove_phase(world, name) removes a phase that a script has declared. */
static int remove_phase(lua_State *L) {
    kin_phase_remove_scripted(kin_lua_check_world(L, 1)->core, lua_tostring(L, 2));
    return 0;
}

/* notify(world) runs the systems' pending `destroy` and `reload` functions. */
static int notify(lua_State *L) {
    kin_lua_notify_systems(L, kin_lua_check_world(L, 1));
    return 0;
}

/* receivers(world) returns a table from the id of each named receiver to how often it has been opened. */
static int receivers(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_newtable(L);
    for (kin_receiver id = 0; (id = kin_receiver_next(kin_lua_core(L, world), id)) != 0;) {
        kin_receiver_info info;
        if (!kin_receiver_describe(world->core, id, &info) || !info.name) continue;
        kin_lua_push_integer(L, (int64_t)id);
        kin_lua_push_integer(L, (int64_t)info.opened);
        lua_rawset(L, -3);
    }
    return 1;
}

/* close_receiver(world, id) closes a receiver, unless C code has opened it too. */
static int close_receiver(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    kin_scripted_receiver_close(world->core, (kin_receiver)kin_lua_check_integer(L, 2, "a receiver", 1, INT64_MAX));
    return 0;
}

/* drop_hooks(world, name) removes the hooks of the named type, and keeps the rest of its declaration. */
static int drop_hooks(lua_State *L) {
    kin_world *core = kin_lua_check_world(L, 1)->core;
    kin_type_drop_hooks(core, kin_type_find(core, lua_tostring(L, 2)));
    return 0;
}

/* origin(fn) returns whether `fn` is a Lua function and, if it is the main chunk of a file, that file's path. */
static int origin(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, 1);
    lua_Debug info;
    lua_getinfo(L, ">S", &info);
    lua_pushboolean(L, info.what[0] != 'C');
    if (info.what[0] != 'm' || info.source[0] != '@') return 1;
    lua_pushstring(L, info.source + 1);
    return 2;
}

/* warn(world, place, text) */
static int warn(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    const char *place = luaL_checkstring(L, 2), *text = luaL_checkstring(L, 3);
    kin_lua_frame frame;
    kin_warn(kin_lua_enter(L, world, &frame), place, text);
    kin_lua_leave(&frame);
    return 0;
}

static void open_module(lua_State *L, int native) {
    static const luaL_Reg functions[] = {{"disk_file", kin_lua_disk_file},
                                         {"transact", kin_lua_transact},
                                         {"timed", kin_lua_timed},
                                         {"same_file", kin_lua_same_file},
                                         {"origin", origin},
                                         {"warn", warn},
                                         {"find_instances", kin_lua_find_instances},
                                         {"move_instances", kin_lua_move_instances},
                                         {"classes", kin_lua_classes},
                                         {"start_reload", start_reload},
                                         {"in_zone", in_zone},
                                         {"caller", kin_lua_caller},
                                         {"traceback", kin_lua_with_traceback},
                                         {"drop_hooks", drop_hooks},
                                         {"first_time", first_time},
                                         {"new_group", new_group},
                                         {"place", place},
                                         {"place_phase", place_phase},
                                         {"remove_phase", remove_phase},
                                         {"notify", notify},
                                         {"receivers", receivers},
                                         {"close_receiver", close_receiver},
                                         {NULL, NULL}};
    lua_newtable(L);
    luaL_setfuncs(L, functions, 0);
    lua_newtable(L);
    lua_setfield(L, -2, "shared");
    lua_setfield(L, native, "reload");
}

static void open_world(lua_State *L, kin_lua_world *world, int options) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_reload);
    kin_lua_push_option(L, options, "read", LUA_TFUNCTION);
    lua_setfield(L, -2, "read");
}

static const luaL_Reg METHODS[] = {{"script", world_script},
                                   {"reload", world_reload},
                                   {"once", world_once},
                                   {"class", kin_lua_declare_class},
                                   {NULL, NULL}};

static const char *const OPTIONS[] = {"read", NULL};

const kin_lua_part kin_lua_part_reload = {.world_methods = METHODS,
                                          .world_options = OPTIONS,
                                          .extension = "kin.reload",
                                          .state_size = sizeof(poll_state),
                                          .open_module = open_module,
                                          .open_world = open_world,
                                          .declaring = on_declaring,
                                          .observing = kin_lua_script_observe};
