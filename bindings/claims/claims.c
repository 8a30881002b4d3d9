/* Passes a script's declarations to the script loader, lua/kin/reload/init.lua. */
#include "claims/claims.h"

#include "lua/errors.h"
#include "lua/parts.h"
#include "lua/world_object.h"

void kin_lua_push_reload_driver(lua_State *L, kin_lua_world *world, const char *name) {
    luaL_checkstack(L, 8, NULL);
    kin_lua_push_native(L);
    (void)lua_getfield(L, -1, "reload");
    if (lua_getfield(L, -1, "driver") != LUA_TTABLE) kin_lua_error(L, "scripts need `require \"kin\"`");
    (void)lua_getfield(L, -1, name);
    lua_replace(L, -4);
    lua_pop(L, 2);
    kin_lua_push_world(L, world);
    kin_lua_push_part_table(L, world, KIN_LUA_PART_reload);
}

void kin_lua_script_claim(lua_State *L, kin_lua_world *world, const char *kind, const char *name) {
    if (!world->declaring) return;
    kin_lua_push_reload_driver(L, world, "claim");
    lua_pushstring(L, kind);
    lua_pushstring(L, name);
    lua_call(L, 4, 1);
    if (lua_isstring(L, -1)) kin_lua_error(L, "%s", lua_tostring(L, -1));
    lua_pop(L, 1);
}

static void record_value(lua_State *L, kin_lua_world *world, const char *how, int index) {
    if (!world->declaring) return;
    index = lua_absindex(L, index);
    kin_lua_push_reload_driver(L, world, how);
    lua_pushvalue(L, index);
    lua_call(L, 3, 0);
}

void kin_lua_script_remember(lua_State *L, kin_lua_world *world, int table) {
    record_value(L, world, "remember", table);
}

void kin_lua_script_observe(lua_State *L, kin_lua_world *world, int remover) {
    record_value(L, world, "observe", remover);
}
