/* Gives scripts a host's pure functions, as members of modules. */
#include "ffi/ffi.h"
#include "host/host_object.h"
#include "lua/pure_functions.h"

#include <string.h>

_Static_assert(KIN_PURE_MAX_ARITY == KIN_MAX_PURE_ARGUMENTS, "the two limits are one");

static int return_upvalue(lua_State *L) {
    lua_pushvalue(L, lua_upvalueindex(1));
    return 1;
}

/* A module in package.preload is one that hot reload does not look for in files. */
static void push_module(lua_State *L, const char *name) {
    kin_state_push_package_table(L, "loaded");
    const int type = lua_getfield(L, -1, name);
    if (type == LUA_TTABLE) return;
    kin_state_push_package_table(L, "preload");
    if (type != LUA_TNIL) luaL_error(L, "the module '%s' is not a table", name);
    if (lua_getfield(L, -1, name) != LUA_TNIL) {
        lua_getglobal(L, "require");
        lua_pushstring(L, name);
        lua_call(L, 1, 1);
        if (!lua_istable(L, -1)) luaL_error(L, "the module '%s' is not a table", name);
        return;
    }
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_pushcclosure(L, return_upvalue, 1);
    lua_setfield(L, -3, name);
    lua_pushvalue(L, -1);
    lua_setfield(L, -5, name);
}

static void declare(lua_State *L, void *context) {
    const kin_pure_desc *desc = context;
    push_module(L, desc->module);
    const size_t name_size = strlen(desc->name) + 1;
    kin_pure_function *pure = lua_newuserdatauv(L, sizeof *pure + name_size, 0);
    *pure = (kin_pure_function){desc->function, desc->context, desc->argument_count};
    memcpy(pure->name, desc->name, name_size);
    /* Compiled code and workers hold its address, so it stays until the state is closed. */
    (void)luaL_ref(L, LUA_REGISTRYINDEX);
    kin_lua_push_pure(L, pure, kin_ffi_push_pure_wrapper);
    lua_setfield(L, -2, desc->name);
}

kin_status kin_host_declare_pure(kin_host *host, const kin_pure_desc *desc) {
    if (!host || !desc || !desc->module || !desc->name || !desc->function ||
        desc->argument_count > KIN_MAX_PURE_ARGUMENTS)
        return KIN_ERR_ARGUMENT;
    return kin_host_call(host, declare, (void *)desc);
}
