/* Finds out which function of the table library has called a metamethod. */
#include "lua/table_library.h"

#include <lualib.h>

#include "lua/errors.h"

static lua_CFunction find_caller(lua_State *L) {
    lua_Debug frame;
    if (KIN_LUAJIT || !lua_getstack(L, 1, &frame)) return NULL;
    lua_getinfo(L, "f", &frame);
    lua_CFunction caller = lua_tocfunction(L, -1);
    lua_pop(L, 1);
    return caller;
}

bool kin_lua_is_called_from_c(lua_State *L) {
    return find_caller(L) != NULL;
}

/* Pushes a copy of the library that no script can have changed. */
static void push_library(lua_State *L) {
    static const char key = 0;
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &key) == LUA_TTABLE) return;
    lua_pop(L, 1);
    lua_pushcfunction(L, luaopen_table);
    lua_call(L, 0, 1);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &key);
}

void kin_lua_refuse_table_functions(lua_State *L, unsigned functions, const char *what) {
    static const char *const names[] = {"insert", "remove", "sort"};
    lua_CFunction caller = find_caller(L);
    if (!caller) return;
    push_library(L);
    for (unsigned i = 0; i < sizeof names / sizeof names[0]; i++, lua_pop(L, 1)) {
        (void)lua_getfield(L, -1, names[i]);
        if ((functions >> i & 1) && lua_tocfunction(L, -1) == caller)
            kin_lua_error(L, "table.%s cannot change %s", names[i], what);
    }
    lua_pop(L, 1);
}
