/* Keeping Lua 5.4's table library from half-changing a view. LuaJIT's takes nothing but tables. */
#ifndef KIN_LUA_TABLE_LIBRARY_H
#define KIN_LUA_TABLE_LIBRARY_H

#include "lua/compat.h"

enum {
    KIN_LUA_TABLE_INSERT = 1,
    KIN_LUA_TABLE_REMOVE = 2,
    KIN_LUA_TABLE_SORT = 4
};

/* For a metamethod: raises "table.NAME cannot change WHAT" if one of these functions has called it. */
void kin_lua_refuse_table_functions(lua_State *L, unsigned functions, const char *what);

/* For the __len of a view whose length is fixed. table.remove asks for it before it shifts the items over one. */
static inline void kin_lua_refuse_resizing(lua_State *L, const char *what) {
    kin_lua_refuse_table_functions(L, KIN_LUA_TABLE_INSERT | KIN_LUA_TABLE_REMOVE, what);
}

/* For a metamethod: tells whether a C function, such as the one behind ipairs, has called it. */
bool kin_lua_is_called_from_c(lua_State *L);

#endif
