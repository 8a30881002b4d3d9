/*
 * Callable tables as job functions. A metatable cannot be sent to a worker, so the job gets the __call function and a
 * copy of the table's own keys.
 */
#include "jobs/callable.h"

#include <string.h>

#include "lua/errors.h"

static const char BINDER[] = "local call, self = ... return function(...) return call(self, ...) end";

static bool is_lua_function(lua_State *L, int index) {
    return lua_isfunction(L, index) && !lua_iscfunction(L, index);
}

/* Raises if the metatable has a metamethod other than __call, because the job's copy would lack it. */
static void check_only_call(lua_State *L, int metatable) {
    for (lua_pushnil(L); lua_next(L, metatable); lua_pop(L, 1)) {
        const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "";
        if (strncmp(key, "__", 2) == 0 && strcmp(key, "__call") != 0)
            kin_lua_error(L, "a job gets a callable table without its metatable, so that may not have %s", key);
    }
}

void kin_lua_check_job_function(lua_State *L, int index) {
    if (is_lua_function(L, index)) return;
    index = lua_absindex(L, index);
    int top = lua_gettop(L);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (!lua_istable(L, index) || !luaL_getmetafield(L, index, "__call") || !is_lua_function(L, -1))
        kin_lua_expected(L, index, "a Lua function");
    lua_getmetatable(L, index);
    check_only_call(L, top + 2);

    if (luaL_loadbuffer(L, BINDER, sizeof BINDER - 1, "=(a callable table)") != LUA_OK) lua_error(L);
    lua_pushvalue(L, top + 1);
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, index);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -4);
    }
    lua_call(L, 2, 1);
    lua_replace(L, index);
    lua_settop(L, top);
}
