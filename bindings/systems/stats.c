/* world:stats. */
#include "jobs/options.h"
#include "systems/record.h"

static void set_integer(lua_State *L, const char *key, uint64_t value) {
    kin_lua_push_integer(L, (int64_t)value);
    lua_setfield(L, -2, key);
}

static void set_boolean(lua_State *L, const char *key, bool value) {
    lua_pushboolean(L, value);
    lua_setfield(L, -2, key);
}

/* The path may depend on the types of the trailing arguments. */
static int push_arguments(lua_State *L, int record) {
    bool kept = lua_getfield(L, record, "argument_count") != LUA_TNIL;
    int count = kept ? (int)lua_tointeger(L, -1) : 1;
    lua_pop(L, 1);
    luaL_checkstack(L, count, NULL);
    if (!kept) lua_pushnumber(L, 1.0 / 60);
    for (int i = 1; kept && i <= count; i++)
        (void)lua_rawgeti(L, record, i);
    return count;
}

/* Given a record, asks its last job or its query which way `each` goes. */
static int explain(lua_State *L) {
    enum {
        RECORD = 1,
        OPTIONS,
        EACH
    };
    (void)lua_getfield(L, RECORD, "options");
    if (lua_getfield(L, OPTIONS, "each") == LUA_TNIL) return 0;
    (void)lua_rawgeti(L, OPTIONS, KIN_OPTION_JOB);
    const kin_lua_job_options *job = lua_touserdata(L, -1);
    if (job && job->chunks) return 0;
    if (job && lua_getfield(L, RECORD, "job") != LUA_TNIL) {
        (void)lua_getfield(L, -1, "path");
        lua_insert(L, -2);
        lua_call(L, 1, 1);
        return 1;
    }
    (void)lua_getfield(L, RECORD, "self");
    kin_lua_raw_field(L, -1, "query");
    (void)lua_getfield(L, -1, "explain");
    lua_insert(L, -2);
    lua_pushvalue(L, EACH);
    lua_call(L, 2 + push_arguments(L, RECORD), 1);
    return 1;
}

static void push_path(lua_State *L, kin_lua_world *world, const char *name) {
    lua_pushcfunction(L, explain);
    if (lua_isnil(L, kin_lua_push_system_record(L, world, name))) {
        lua_pop(L, 2);
        lua_pushliteral(L, "native");
    } else if (lua_pcall(L, 1, 1, 0) != LUA_OK || lua_isnil(L, -1)) {
        lua_pop(L, 1);
        lua_pushliteral(L, "interpreted");
    }
}

/* Copies the core's strings before a finalizer can free them. */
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
        lua_createtable(L, 0, 6);
        set_integer(L, "calls", info.calls);
        set_boolean(L, "enabled", info.enabled);
        set_boolean(L, "paused", info.paused);
        lua_pushnumber(L, info.seconds);
        lua_setfield(L, -2, "seconds");
        lua_pushstring(L, name.phase);
        lua_setfield(L, -2, "phase");
        push_path(L, world, name.system);
        lua_setfield(L, -2, "path");
        lua_setfield(L, -2, name.system);
    }
    lua_setfield(L, -2, "systems");
    return 1;
}
