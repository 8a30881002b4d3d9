/* Where the errors of systems go: to the caller of world:update, or to the world's on_error. */
#include "kin/unstable/tasks.h"
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/parts.h"
#include "lua/traceback.h"
#include "lua/world_object.h"
#include "systems/system_steps.h"

/* The message handler for systems. It returns { the error value, its text with a traceback }. */
static int capture_error(lua_State *L) {
    lua_createtable(L, 2, 0);
    lua_pushvalue(L, 1);
    lua_rawseti(L, 2, 1);
    if (lua_isstring(L, 1))
        lua_pushvalue(L, 1);
    else if (!luaL_callmeta(L, 1, "__tostring") || !lua_isstring(L, -1))
        lua_pushfstring(L, "it raised %s", kin_lua_describe(L, 1));
    kin_lua_add_traceback(L);
    lua_rawseti(L, 2, 2);
    lua_settop(L, 2);
    return 1;
}

void kin_lua_fail_system(lua_State *L, kin_lua_world *world, const kin_system_call *call, int error, bool raising) {
    int value = error, text = error;
    if (lua_istable(L, error)) {
        (void)lua_rawgeti(L, error, 1);
        (void)lua_rawgeti(L, error, 2);
        value = lua_gettop(L) - 1;
        text = value + 1;
    }
    const char *cause = lua_isstring(L, text) ? lua_tostring(L, text) : "error in error handling";
    kin_lua_push_part_table(L, world, KIN_LUA_PART_systems);
    lua_pushfstring(L, "system '%s' failed: %s", call->name, cause);
    kin_system_fail(call, cause);
    if (raising) {
        if (lua_type(L, value) != LUA_TSTRING) lua_pushvalue(L, value);
        lua_error(L);
    }
    lua_rawseti(L, -2, KIN_SLOT_FAILURE);
    kin_lua_systems_of(world)->failed = call->name;
}

typedef struct report {
    kin_lua_world *world;
    const char *message; /* NULL if the message is in KIN_SLOT_FAILURE */
} report;

/* Calls on_error. Stack index 1 may hold the error of a Lua hook that failed while C code was running. */
static void run_handler(lua_State *L, void *context) {
    const report *failure = context;
    bool has_cause = lua_isstring(L, 1);
    kin_lua_push_on_error(L, failure->world);
    if (!failure->message)
        kin_lua_push_systems_slot(L, failure->world, KIN_SLOT_FAILURE);
    else if (has_cause)
        lua_pushfstring(L, "%s: %s", failure->message, lua_tostring(L, 1));
    else
        lua_pushstring(L, failure->message);
    lua_call(L, 1, 0);
}

static kin_status on_failure(void *context, const char *system, const char *message) {
    kin_lua_world *world = context;
    kin_lua_systems *systems = kin_lua_systems_of(world);
    const char *whole = system ? NULL : kin_job_failure(world->core);
    report failure = {world, system && system == systems->failed ? NULL : whole ? whole : message};
    systems->failed = NULL;

    kin_lua_session *session = systems->session;
    int cause = 0;
    if (session && world->frame == &session->frame && !session->handler_failed) {
        cause = session->frame.error;
        session->frame.error = 0;
    }
    kin_status status = kin_lua_protect(world, run_handler, &failure, cause, cause ? 1 : 0);
    if (session && status != KIN_OK) session->handler_failed = true;
    return status;
}

void kin_lua_open_system_errors(lua_State *L, kin_lua_world *world, int options) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_systems);
    lua_pushcfunction(L, capture_error);
    lua_rawseti(L, -2, KIN_SLOT_MESSAGE_HANDLER);
    if (!kin_lua_push_option(L, options, "on_error", LUA_TFUNCTION)) return;
    lua_rawseti(L, -2, KIN_SLOT_ON_ERROR);
    kin_status status = kin_on_system_error(kin_lua_core(L, world), on_failure, world);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    kin_lua_systems_of(world)->has_handler = true;
}
