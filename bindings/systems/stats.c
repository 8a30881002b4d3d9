/* world:stats. */
#include "jobs/worker.h"
#include "lua/class.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "queries/tier.h"
#include "systems/system_record.h"
#include "tiers/tiers.h"

static void set_integer(lua_State *L, const char *key, uint64_t value) {
    kin_lua_push_integer(L, (int64_t)value);
    lua_setfield(L, -2, key);
}

static void set_boolean(lua_State *L, const char *key, bool value) {
    lua_pushboolean(L, value);
    lua_setfield(L, -2, key);
}

/*
 * Pushes the arguments that world:run last passed to the system, or else a typical `dt`. They are needed because the
 * tier that runs the system's `each` may depend on their Lua types.
 */
static void push_arguments(lua_State *L, int record) {
    bool kept = lua_getfield(L, record, "argument_count") != LUA_TNIL;
    int count = kept ? (int)lua_tointeger(L, -1) : 1;
    lua_pop(L, 1);
    luaL_checkstack(L, count, NULL);
    if (!kept) lua_pushnumber(L, 1.0 / 60);
    for (int i = 1; kept && i <= count; i++)
        (void)lua_rawgeti(L, record, i);
}

static void set_interpreted(kin_tier_explanation *result, const char *text) {
    *result = (kin_tier_explanation){.path = kin_tier_names[KIN_TIER_INTERPRETED], .reason.share = 1};
    (void)snprintf(result->reason.text, sizeof result->reason.text, "%s", text);
}

/* Adjusts the explanation for a job, which chooses its own tier and has stricter rules for vector code than `each`. */
static void explain_job(kin_tier_explanation *result, const kin_lua_job_handle *job) {
    if (result->is_compiled && !job->is_compiled)
        set_interpreted(result, "does what vector code cannot in a job, such as look up a type that it writes");
    else if (job->is_whole)
        result->reason = (kin_tier_reason){0};
    result->path = kin_lua_job_path(job);
}

/* A lua_CFunction that takes a system's record and a pointer to a kin_tier_explanation, and fills in the latter. */
static int explain(lua_State *L) {
    enum {
        RECORD = 1,
        RESULT,
        OPTIONS,
        EACH,
        JOB_OPTIONS,
        JOB
    };
    kin_tier_explanation *result = lua_touserdata(L, RESULT);
    (void)lua_getfield(L, RECORD, "options");
    const bool has_each = lua_getfield(L, OPTIONS, "each") != LUA_TNIL;
    (void)lua_rawgeti(L, OPTIONS, KIN_OPTION_JOB);
    const kin_lua_job_options *options = lua_touserdata(L, JOB_OPTIONS);
    if (!has_each || (options && options->chunks)) {
        set_interpreted(result, has_each ? "is called for chunks" : "has no `each`");
        return 0;
    }
    (void)lua_getfield(L, RECORD, "job");
    (void)lua_getfield(L, RECORD, "self");
    kin_lua_raw_field(L, -1, "query");
    const kin_lua_query *query = kin_lua_check_query(L, lua_gettop(L));
    lua_pushvalue(L, EACH);
    const int function = lua_gettop(L);
    push_arguments(L, RECORD);
    *result = kin_tiers_explain(L, query, function, true);
    const kin_lua_job_handle *job = options ? kin_lua_test(L, JOB, &kin_lua_job_class) : NULL;
    if (job) explain_job(result, job);
    return 0;
}

void kin_lua_set_explanation(lua_State *L, kin_lua_world *world, const char *name) {
    const int top = lua_gettop(L);
    kin_tier_explanation result = {.path = "native"};
    lua_pushcfunction(L, explain);
    const bool is_native = lua_isnil(L, kin_lua_push_system_record(L, world, name));
    lua_pushlightuserdata(L, &result);
    if (!is_native && lua_pcall(L, 2, 0, 0) != LUA_OK) set_interpreted(&result, "could not be explained");
    lua_settop(L, top);

    lua_pushstring(L, result.path);
    lua_setfield(L, top, "path");
    if (is_native) return;
    lua_pushnumber(L, result.reason.share);
    lua_setfield(L, top, "share");
    if (result.reason.line) set_integer(L, "line", (uint64_t)result.reason.line);
    if (!*result.reason.text) return;
    lua_pushstring(L, result.reason.text);
    lua_setfield(L, top, "reason");
}

/* Copies of a system's name and phase. Any Lua allocation may run a finalizer that frees the core's own strings. */
typedef struct names {
    char system[KIN_MAX_NAME_LENGTH + 1];
    char phase[KIN_MAX_NAME_LENGTH + 1];
} names;

int kin_lua_world_stats(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    lua_createtable(L, 0, 4);
    set_integer(L, "entities", kin_world_count(kin_lua_core(L, world)));
    set_integer(L, "bytes", kin_world_bytes(kin_lua_core(L, world)));
    set_integer(L, "frame", kin_frame(kin_lua_core(L, world)));
    lua_newtable(L);
    kin_system_info info;
    for (size_t i = 0; kin_system_at(kin_lua_core(L, world), i, &info); i++) {
        names name;
        (void)snprintf(name.system, sizeof name.system, "%s", info.name);
        (void)snprintf(name.phase, sizeof name.phase, "%s", info.phase);
        lua_createtable(L, 0, 9);
        set_integer(L, "calls", info.calls);
        set_boolean(L, "enabled", info.enabled);
        set_boolean(L, "paused", info.paused);
        lua_pushnumber(L, info.seconds);
        lua_setfield(L, -2, "seconds");
        lua_pushstring(L, name.phase);
        lua_setfield(L, -2, "phase");
        kin_lua_set_explanation(L, world, name.system);
        lua_setfield(L, -2, name.system);
    }
    lua_setfield(L, -2, "systems");
    return 1;
}
