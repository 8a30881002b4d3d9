/* The parts of Lua 5.4's C API that kin uses, for LuaJIT too. */
#ifndef KIN_LUA_COMPAT_H
#define KIN_LUA_COMPAT_H

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdint.h>

#if LUA_VERSION_NUM == 504 || LUA_VERSION_NUM == 505
#define KIN_LUAJIT 0
#elif LUA_VERSION_NUM == 501
#define KIN_LUAJIT 1
#else
#error "kin needs Lua 5.4, Lua 5.5 or LuaJIT"
#endif

/* What the binding's comments say of Lua 5.4 holds for Lua 5.5 too, except where the code tests this. */
#define KIN_LUA55 (LUA_VERSION_NUM == 505)

#if !KIN_LUAJIT && (LUA_MAXINTEGER != INT64_MAX || LUA_FLOAT_TYPE != LUA_FLOAT_DOUBLE)
#error "kin needs a Lua with 64-bit integers and doubles; one built with LUA_32BITS would truncate entity ids"
#endif

#if KIN_LUAJIT

#ifndef LUA_OK
#define LUA_OK 0
#endif

static inline int lua_absindex(lua_State *L, int index) {
    return index > 0 || index <= LUA_REGISTRYINDEX ? index : lua_gettop(L) + index + 1;
}

static inline size_t lua_rawlen(lua_State *L, int index) {
    return lua_objlen(L, index);
}

static inline int lua_rawgetp(lua_State *L, int table, const void *key) {
    table = lua_absindex(L, table);
    lua_pushlightuserdata(L, (void *)key);
    lua_rawget(L, table);
    return lua_type(L, -1);
}

static inline void lua_rawsetp(lua_State *L, int table, const void *key) {
    table = lua_absindex(L, table);
    lua_pushlightuserdata(L, (void *)key);
    lua_insert(L, -2);
    lua_rawset(L, table);
}

/* In LuaJIT a userdata has one user value, which must be a table. */
#define lua_newuserdatauv(L, size, count) lua_newuserdata(L, size)
#define lua_getiuservalue(L, index, n) lua_getfenv(L, index)
#define lua_setiuservalue(L, index, n) lua_setfenv(L, index)

/* These macros return the type of the value that they push, as in Lua 5.4. */
#define lua_getfield(L, index, key) ((lua_getfield)(L, index, key), lua_type(L, -1))
#define lua_rawget(L, index) ((lua_rawget)(L, index), lua_type(L, -1))
#define lua_rawgeti(L, index, n) ((lua_rawgeti)(L, index, (int)(n)), lua_type(L, -1))

#endif

/* Pushes an integer on Lua 5.4, and a double on LuaJIT, whose lua_Integer may have only 32 bits. */
static inline void kin_lua_push_integer(lua_State *L, int64_t value) {
#if KIN_LUAJIT
    lua_pushnumber(L, (lua_Number)value);
#else
    lua_pushinteger(L, value);
#endif
}

/* Reads the value at `index`. Returns false unless it is a number (not a string) that is exactly a 64-bit integer. */
static inline bool kin_lua_to_integer(lua_State *L, int index, int64_t *value) {
    if (lua_type(L, index) != LUA_TNUMBER) return false;
#if KIN_LUAJIT
    lua_Number number = lua_tonumber(L, index);
    if (!(number >= -0x1p63 && number < 0x1p63)) return false;
    *value = (int64_t)number;
    return (lua_Number)*value == number;
#else
    int exact;
    *value = lua_tointegerx(L, index, &exact);
    return exact;
#endif
}

#endif
