/* world:update and world:run, which run the systems, then any deferred reload, and then step the collector. */
#include "collector/collector.h"
#include "kin/unstable/give_warning.h"
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "module/module.h"
#include "monitor/frame_monitor.h"
#include "reload/reload.h"
#include "systems/system_record.h"

#include <math.h>

/* A deferred reload runs before a system's error is raised, since the reload may fix that error. */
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
    if (!kin_lua_is_monitored(world) || kin_lua_monitor_allows_frame(L, world)) {
        kin_lua_session session = {0};
        kin_status status = kin_update(kin_lua_session_enter(L, world, &session), dt);
        finish_and_reload(L, &session, status);
    }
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

const luaL_Reg kin_lua_update_methods[] = {{"update", world_update}, {"run", world_run}, {NULL, NULL}};
