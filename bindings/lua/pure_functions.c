/* A table in the registry maps each kin_pure_function to its Lua function, and back. */
#include "lua/pure_functions.h"

static const char table_key = 0;

static int call_pure(lua_State *L) {
    const kin_pure_function *pure = lua_touserdata(L, lua_upvalueindex(1));
    double arguments[KIN_PURE_MAX_ARITY] = {0};
    for (int i = 1; i <= (int)pure->arity; i++) {
        if (lua_type(L, i) != LUA_TNUMBER)
            return luaL_error(L, "%s: argument %d must be a number, not %s", pure->name, i,
                              lua_isnone(L, i) ? "nil" : luaL_typename(L, i));
        arguments[i - 1] = lua_tonumber(L, i);
    }
    lua_pushnumber(L, kin_pure_call(pure, arguments));
    return 1;
}

/* The overlay's wrapper calls this through the FFI. */
static double call_with_doubles(uintptr_t pure, double a, double b, double c, double d, double e, double f) {
    return kin_pure_call((const kin_pure_function *)pure, (const double[KIN_PURE_MAX_ARITY]){a, b, c, d, e, f});
}

void kin_lua_push_pure(lua_State *L, const kin_pure_function *pure, bool (*wrap)(lua_State *L)) {
    luaL_checkstack(L, 8, NULL);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &table_key) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &table_key);
    }
    const int table = lua_gettop(L);
    if (lua_rawgetp(L, table, pure) == LUA_TNIL) {
        const bool wraps = wrap(L);
        lua_pushlightuserdata(L, (void *)pure);
        lua_pushcclosure(L, call_pure, 1);
        if (wraps) {
            lua_pushnumber(L, (lua_Number)(uintptr_t)call_with_doubles);
            lua_pushnumber(L, (lua_Number)(uintptr_t)pure);
            lua_pushinteger(L, pure->arity);
            lua_call(L, 4, 1);
        }
        lua_pushvalue(L, -1);
        lua_pushlightuserdata(L, (void *)pure);
        lua_rawset(L, table);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, table, pure);
    }
    lua_replace(L, table);
    lua_settop(L, table);
}

const kin_pure_function *kin_lua_to_pure(lua_State *L, int index) {
    const int top = lua_gettop(L);
    lua_pushvalue(L, index);
    const kin_pure_function *pure = NULL;
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &table_key) == LUA_TTABLE) {
        lua_insert(L, -2);
        (void)lua_rawget(L, -2);
        pure = lua_touserdata(L, -1);
    }
    lua_settop(L, top);
    return pure;
}

const kin_pure_function *kin_lua_c_function_to_pure(lua_State *L, int index) {
    if (lua_tocfunction(L, index) != call_pure || !lua_getupvalue(L, index, 1)) return NULL;
    const kin_pure_function *pure = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return pure;
}
