/* The world's methods that run, enable and remove systems. */
#include "collector/collector.h"
#include "kin/unstable/give_warning.h"
#include "lua/internals.h"
#include "scripts/scripts.h"
#include "systems/record.h"

#include <math.h>

/* A reload that had to wait comes before the error of a system, which it may mend. */
static void finish_and_reload(lua_State *L, kin_lua_session *session, kin_status status) {
    int error = session->frame.error;
    session->frame.error = 0;
    kin_lua_session_finish(session, error ? KIN_OK : status);
    if (error) {
        session->frame.error = error;
        kin_lua_push_frame_error(&session->frame);
    }
    kin_lua_reload_if_asked(L, session->frame.world);
    if (error) lua_error(L);
    kin_collector_between_frames(L, session->frame.world);
}

static int world_update(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    if (lua_type(L, 2) != LUA_TNUMBER) kin_lua_expected(L, 2, "dt, a number of seconds");
    double dt = lua_tonumber(L, 2);
    kin_lua_session session = {0};
    kin_status status = kin_update(kin_lua_session_enter(L, world, &session), dt);
    finish_and_reload(L, &session, status);
    lua_pushboolean(L, world->core && !kin_quitting(world->core));
    return 1;
}

static int world_run(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_lua_session session = {.phase = kin_lua_check_name(L, 2, "a phase"), .first = 3, .count = lua_gettop(L) - 2};
    double dt = lua_type(L, 3) == LUA_TNUMBER ? lua_tonumber(L, 3) : NAN;
    if (kin_warnings_wanted(world->core) && !kin_phase_is_known(world->core, session.phase))
        kin_lua_warn_of_similar_phase(L, world, session.phase);
    luaL_checkstack(L, session.count + LUA_MINSTACK, "too many arguments");
    kin_world *core = kin_lua_session_enter(L, world, &session);
    finish_and_reload(L, &session, kin_run_phase(core, session.phase, dt, NULL));
    return 0;
}

static int world_quit(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    kin_status status = kin_quit(world->core);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    return 0;
}

static const char *check_system(lua_State *L, kin_lua_world *world, int index) {
    const char *name = kin_lua_check_name(L, index, "a system's name");
    if (kin_system_find(world->core, name, NULL)) return name;
    kin_lua_guess guess = {.name = name};
    kin_system_info info;
    for (size_t i = 0; kin_system_at(world->core, i, &info); i++)
        kin_lua_guess_offer(&guess, info.name);
    kin_lua_error(L, "there is no system '%s'%s", name, guess.hint);
}

static int world_enable(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    const char *name = check_system(L, world, 2);
    if (!lua_isnone(L, 3) && !lua_isboolean(L, 3)) kin_lua_expected(L, 3, "true or false");
    kin_system_enable(world->core, name, lua_isnone(L, 3) || lua_toboolean(L, 3));
    return 0;
}

static int world_remove_system(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    const char *name = check_system(L, world, 2);
    if (kin_system_is_native(world->core, name))
        kin_lua_error(L, "system '%s' is declared in C, so a script cannot remove it", name);
    kin_lua_session session = {0};
    kin_status status = kin_system_remove(kin_lua_session_enter(L, world, &session), name);
    kin_lua_session_finish(&session, status);
    return 0;
}

static const luaL_Reg METHODS[] = {{"system", kin_lua_world_system},
                                   {"remove_system", world_remove_system},
                                   {"enable", world_enable},
                                   {"update", world_update},
                                   {"run", world_run},
                                   {"quit", world_quit},
                                   {"stats", kin_lua_world_stats},
                                   {NULL, NULL}};

static const char *const OPTIONS[] = {"on_error", NULL};

const kin_lua_part kin_lua_part_systems = {.world_methods = METHODS,
                                           .world_options = OPTIONS,
                                           .state_size = sizeof(kin_lua_systems),
                                           .open_world = kin_lua_open_system_callbacks};
