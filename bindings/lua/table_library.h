/* Stops Lua 5.4's table library from leaving a view partly changed. LuaJIT's library accepts only tables. */
#ifndef KIN_LUA_TABLE_LIBRARY_H
#define KIN_LUA_TABLE_LIBRARY_H

#include "lua/compat.h"

enum {
    KIN_LUA_TABLE_INSERT = 1,
    KIN_LUA_TABLE_REMOVE = 2,
    KIN_LUA_TABLE_SORT = 4
};

/* Raises "table.NAME cannot change WHAT" if one of `functions` has called the running metamethod. */
void kin_lua_refuse_table_functions(lua_State *L, unsigned functions, const char *what);

/* Refuses table.insert and table.remove in the __len of a fixed-length view. They call __len before moving items. */
static inline void kin_lua_refuse_resizing(lua_State *L, const char *what) {
    kin_lua_refuse_table_functions(L, KIN_LUA_TABLE_INSERT | KIN_LUA_TABLE_REMOVE, what);
}

/* Tells whether a C function, such as the iterator of ipairs, has called the running metamethod. */
bool kin_lua_is_called_from_c(lua_State *L);

#endif
