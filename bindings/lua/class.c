/* Classes of userdata. A metatable holds its class's name under the class's address, which no script can forge. */
#include "lua/class.h"

#include <stdio.h>
#include <string.h>

#include "lua/errors.h"
#include "lua/vault.h"
#include "lua/world_object.h"

/* Every class's metatable holds the class's name under this key. */
static const char name_key = 0;

void kin_lua_push_weak_table(lua_State *L, const char *mode) {
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushstring(L, mode);
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
}

void kin_lua_set_functions(lua_State *L, const char *prefix, const luaL_Reg *functions) {
    for (; functions && functions->name; functions++) {
        char name[128];
        (void)snprintf(name, sizeof name, "%s%s", prefix ? prefix : "", functions->name);
        lua_pushcfunction(L, functions->func);
        kin_lua_name_function(L, name);
        lua_setfield(L, -2, functions->name);
    }
}

void kin_lua_push_new_metatable(lua_State *L, const kin_lua_class *of) {
    luaL_checkstack(L, 8, NULL);
    lua_createtable(L, 0, 8);
    lua_pushstring(L, of->name);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, -3, of);
    lua_rawsetp(L, -2, &name_key);
    lua_pushfstring(L, "kin %s", of->name);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, "__name");
    lua_setfield(L, -2, "__metatable");

    lua_newtable(L);
    kin_lua_set_functions(L, of->prefix, of->methods);
    lua_pushvalue(L, -1);
    lua_setfield(L, -3, "__index");
    for (const luaL_Reg *entry = of->metamethods; entry && entry->name; entry++) {
        /* Lua 5.4 calls a function without upvalues a little faster. */
        if (of->methods) lua_pushvalue(L, -1);
        lua_pushcclosure(L, entry->func, of->methods ? 1 : 0);
        lua_setfield(L, -3, entry->name);
    }
    lua_pop(L, 1);
}

void kin_lua_push_metatable(lua_State *L, const kin_lua_class *of) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, of) == LUA_TTABLE) return;
    lua_pop(L, 1);
    kin_lua_push_new_metatable(L, of);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, of);
}

void *kin_lua_new(lua_State *L, const kin_lua_class *of, size_t size, kin_lua_world *world) {
    void *block = lua_newuserdatauv(L, size, 1);
    memset(block, 0, size);
    if (world) {
        kin_lua_push_slot(L, world, KIN_VAULT_ANCHOR);
        lua_setiuservalue(L, -2, 1);
    }
    kin_lua_push_metatable(L, of);
    lua_setmetatable(L, -2);
    return block;
}

void *kin_lua_test(lua_State *L, int index, const kin_lua_class *of) {
    void *block = lua_touserdata(L, index);
    if (!block || !lua_getmetatable(L, index)) return NULL;
    bool matches = lua_rawgetp(L, -1, of) == LUA_TSTRING;
    lua_pop(L, 2);
    return matches ? block : NULL;
}

void *kin_lua_check(lua_State *L, int index, const kin_lua_class *of) {
    void *block = kin_lua_test(L, index, of);
    if (block) return block;
    char what[128];
    (void)snprintf(what, sizeof what, "%s %s%s", strchr("aeiou", of->name[0]) ? "an" : "a", of->name,
                   index == 1 ? " (call its methods with ':')" : "");
    kin_lua_expected(L, index, what);
}

const char *kin_lua_class_name(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
    const char *name = lua_rawgetp(L, -1, &name_key) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
    lua_pop(L, 2);
    return name;
}

int kin_lua_index_method(lua_State *L, const kin_lua_class *of) {
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL) return 1;
    if (lua_type(L, 2) != LUA_TSTRING) kin_lua_expected(L, 2, "an index or the name of a method");
    kin_lua_guess guess = {.name = lua_tostring(L, 2)};
    for (const luaL_Reg *method = of->methods; method->name; method++)
        kin_lua_guess_offer(&guess, method->name);
    kin_lua_error(L, "a %s has no method '%s'%s", of->name, guess.name, guess.hint);
}
