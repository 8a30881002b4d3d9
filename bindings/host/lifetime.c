/* Making and freeing a host. */
#include "host/host_object.h"
#include "lua/new_state.h"
#include "lua/time_limit.h"
#include "lua/world_object.h"
#include "reload/reload.h"

#include <stdlib.h>

#define DEFAULT_WATCH_INTERVAL 0.1

/* The world calls on_error and read_file only while it is open, so the host in their upvalue is always valid. */

static int on_error(lua_State *L) {
    kin_host *host = lua_touserdata(L, lua_upvalueindex(1));
    lua_settop(L, 1);
    kin_host_report_value(host, L, KIN_ERR_SCRIPT, 1);
    return 0;
}

static int read_file(lua_State *L) {
    kin_host *host = lua_touserdata(L, lua_upvalueindex(1));
    const char *path = luaL_checkstring(L, 1);
    kin_text text = {0};
    if (!host->desc.read(host->desc.context, path, &text)) return 0;
    lua_pushlstring(L, text.length ? text.bytes : "", text.length);
    return 1;
}

static void set_callback(lua_State *L, kin_host *host, const char *option, lua_CFunction callback) {
    lua_pushlightuserdata(L, host);
    lua_pushcclosure(L, callback, 1);
    lua_setfield(L, -2, option);
}

static void open_world(lua_State *L, void *context) {
    kin_host *host = context;
    if (!host->desc.lua) kin_state_open_libraries(L);
    kin_state_preload(L);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "kin");
    lua_call(L, 1, 0);

    /*
     * The registry slot for the world is allocated first, so that storing the world there cannot fail after
     * kin_lua_adopt_world has made Lua the owner of `host->core`.
     */
    lua_pushboolean(L, true);
    host->anchor = luaL_ref(L, LUA_REGISTRYINDEX);

    lua_newtable(L);
    lua_pushboolean(L, !host->desc.interpret);
    lua_setfield(L, -2, "compile");
    lua_pushnumber(L, host->desc.time_limit);
    lua_setfield(L, -2, "time_limit");
    if (!host->desc.stop_on_error) set_callback(L, host, "on_error", on_error);
    if (host->desc.read) set_callback(L, host, "read", read_file);
    host->world = kin_lua_adopt_world(L, host->core, lua_gettop(L));
    host->world->hosted = true;
    kin_lua_set_reload_time_limit(host->world, host->desc.reload_time_limit);
    lua_rawseti(L, LUA_REGISTRYINDEX, host->anchor);
}

static void close_world(lua_State *L, void *context) {
    kin_lua_close(L, context);
}

static void drop_anchor(lua_State *L, void *context) {
    const kin_host *host = context;
    luaL_unref(L, LUA_REGISTRYINDEX, host->anchor);
    luaL_unref(L, LUA_REGISTRYINDEX, host->saved);
}

static void release(kin_host *host) {
    if (!host->world) kin_world_free(host->core);
    if (host->desc.lua)
        kin_host_call(host, drop_anchor, host);
    else if (host->L)
        lua_close(host->L);
    free(host->error);
    free(host);
}

static kin_status open_host(kin_host *host) {
    kin_status status = host->core ? KIN_OK : kin_world_new(&host->desc.world_desc, &host->core);
    if (status == KIN_OK && host->desc.on_warning)
        status = kin_on_warning(host->core, host->desc.on_warning, host->desc.context);
    if (status == KIN_OK && !host->L) host->L = kin_lua_new_state(host->core, &host->allocator);
    if (status == KIN_OK && !host->L) status = KIN_ERR_NOMEM;
    if (status == KIN_OK) return kin_host_call(host, open_world, host);
    kin_host_report(host, status, kin_status_text(status));
    return status;
}

kin_status kin_host_new(const kin_host_desc *desc, kin_host **host) {
    static const kin_host_desc defaults = {0};
    if (!desc) desc = &defaults;
    kin_host *made = host ? malloc(sizeof *made) : NULL;
    if (host) *host = NULL;
    if (!made) {
        kin_status status = host ? KIN_ERR_NOMEM : KIN_ERR_ARGUMENT;
        kin_world_free(desc->world);
        if (desc->on_error) desc->on_error(desc->context, kin_status_text(status));
        return status;
    }

    *made = (kin_host){.desc = *desc, .L = desc->lua, .core = desc->world, .anchor = LUA_NOREF, .saved = LUA_NOREF};
    if (!(desc->watch_interval > 0)) made->desc.watch_interval = DEFAULT_WATCH_INTERVAL;
    kin_status status = open_host(made);
    if (status == KIN_OK)
        *host = made;
    else
        release(made);
    return status;
}

kin_status kin_host_free(kin_host *host) {
    if (!host) return KIN_OK;
    if (host->depth > 0 || host->world->busy > 0) return KIN_ERR_BUSY;
    kin_status status = kin_host_call(host, close_world, host->world);
    /*
     * If closing failed, the world could still call on_error or read_file, which use the host, so the host is kept. The
     * exception is a lack of memory in a Lua state that the host owns: `release` closes that whole state.
     */
    if (host->world->core && (host->desc.lua || status != KIN_ERR_NOMEM))
        return status == KIN_ERR_NOMEM ? status : KIN_ERR_BUSY;
    release(host);
    return status;
}

kin_status kin_host_set_time_limit(kin_host *host, double seconds) {
    if (!kin_host_world(host) || !(seconds >= 0)) return KIN_ERR_ARGUMENT;
    kin_status status = kin_lua_time_limit_set(host->world, seconds);
    if (status == KIN_OK) kin_lua_set_reload_time_limit(host->world, 0);
    return status;
}

kin_world *kin_host_world(const kin_host *host) {
    return host ? host->world->core : NULL;
}

lua_State *kin_host_lua(const kin_host *host) {
    return host ? host->L : NULL;
}

void kin_host_push_world(const kin_host *host, lua_State *lua) {
    (void)lua_rawgeti(lua, LUA_REGISTRYINDEX, host->anchor);
}
