/* Preparing a Lua state for kin, and entering it from C. */
#include "host/state.h"

#include <lualib.h>

#include "host/embedded.h"
#include "kin/host.h"
#include "lua/gateway.h"
#include "module/module.h"

typedef struct protected_call {
    kin_lua_body body;
    void *context;
} protected_call;

static int run_body(lua_State *L) {
    const protected_call *call = lua_touserdata(L, 1);
    lua_pop(L, 1);
    call->body(L, call->context);
    return 0;
}

int kin_state_protect(lua_State *L, kin_lua_body body, void *context) {
    protected_call call = {body, context};
#if KIN_LUAJIT
    /* On LuaJIT even pushing a C function allocates, and so may raise. */
    return lua_cpcall(L, run_body, &call);
#else
    if (!lua_checkstack(L, 2)) return KIN_STATE_STACK_FULL;
    lua_pushcfunction(L, run_body);
    lua_pushlightuserdata(L, &call);
    return lua_pcall(L, 1, 0, 0);
#endif
}

int kin_state_protect_with(lua_State *L, lua_CFunction handler, kin_lua_body body, void *context) {
    protected_call call = {body, context};
    lua_pushcfunction(L, handler);
    lua_pushcfunction(L, run_body);
    lua_pushlightuserdata(L, &call);
    return lua_pcall(L, 1, 0, -3);
}

void kin_state_open_libraries(lua_State *L) {
    luaL_openlibs(L);
#if KIN_LUAJIT
    /* At its default limits LuaJIT keeps flushing the traces of a game with a few hundred systems. */
    static const char raise_limits[] = "if jit.opt then jit.opt.start('maxtrace=16000', 'maxmcode=32768') end";
    if (luaL_dostring(L, raise_limits)) lua_error(L);
#endif
}

static int load_embedded(lua_State *L) {
    const kin_embedded_module *module = &kin_embedded_modules[lua_tointeger(L, lua_upvalueindex(1))];
    if (luaL_loadbuffer(L, module->text, module->size, module->chunk_name) != LUA_OK) return lua_error(L);
    lua_pushstring(L, module->name);
    lua_call(L, 1, 1);
    return 1;
}

void kin_state_push_package_table(lua_State *L, const char *name) {
    lua_getglobal(L, "package");
    if (!lua_istable(L, -1) || lua_getfield(L, -1, name) != LUA_TTABLE)
        luaL_error(L, "kin needs Lua's standard libraries: call luaL_openlibs on the state");
    lua_remove(L, -2);
}

void kin_state_preload(lua_State *L) {
    kin_state_push_package_table(L, "loaded");
    bool loaded = lua_getfield(L, -1, "kin.native") != LUA_TNIL;
    lua_pop(L, 2);
    kin_state_push_package_table(L, "preload");
    lua_getfield(L, -1, "kin.native");
    /* Two copies of the binding would not recognize each other's worlds. */
    if (loaded && lua_tocfunction(L, -1) != luaopen_kin_native)
        luaL_error(L, "this state has loaded another copy of kin: call kin_host_preload before any `require \"kin\"`");
    lua_pop(L, 1);

    lua_pushcfunction(L, luaopen_kin_native);
    lua_setfield(L, -2, "kin.native");
    for (int i = 0; kin_embedded_modules[i].name; i++) {
        lua_pushinteger(L, i);
        lua_pushcclosure(L, load_embedded, 1);
        lua_setfield(L, -2, kin_embedded_modules[i].name);
    }
    lua_pop(L, 1);
}

static void preload(lua_State *L, void *context) {
    (void)context;
    kin_state_preload(L);
}

kin_status kin_host_preload(lua_State *lua) {
    if (!lua) return KIN_ERR_ARGUMENT;
    int top = lua_gettop(lua);
    int result = kin_state_protect(lua, preload, NULL);
    lua_settop(lua, top);
    return result == LUA_OK ? KIN_OK : result == LUA_ERRRUN ? KIN_ERR_ARGUMENT : KIN_ERR_NOMEM;
}
