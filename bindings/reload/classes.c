/* world:class, which makes the tables with a metatable count as plain data. KIN_VAULT_CLASSES holds the classes. */
#include "claims/claims.h"
#include "lua/arguments.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "reload/support.h"

/* The stack layout of kin_lua_declare_class. */
enum {
    WORLD = 1,
    NAME,
    METATABLE,
    CLASSES,
    SUCCESSORS,
    INSTANCES
};

/* Pushes a table that maps each other metatable that the class has had to the new one. Returns whether there is any. */
static bool push_successors(lua_State *L) {
    bool has_any = false;
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, CLASSES); lua_pop(L, 1)) {
        if (!lua_rawequal(L, -1, NAME) || lua_rawequal(L, -2, METATABLE)) continue;
        lua_pushvalue(L, -2);
        lua_pushvalue(L, METATABLE);
        lua_rawset(L, SUCCESSORS);
        has_any = true;
    }
    return has_any;
}

static void set_entry(lua_State *L, int key, int value) {
    lua_pushvalue(L, key);
    lua_pushvalue(L, value);
    lua_rawset(L, CLASSES);
}

/* Gives the new metatable to each name whose metatable it replaces, since a class may have had several names. */
static void redirect_names(lua_State *L) {
    for (lua_pushnil(L); lua_next(L, CLASSES); lua_pop(L, 1))
        if (lua_rawget(L, SUCCESSORS) != LUA_TNIL) set_entry(L, lua_gettop(L) - 1, METATABLE);
}

int kin_lua_declare_class(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const char *name = kin_lua_check_name(L, NAME, "a class's name");
    if (!lua_istable(L, METATABLE)) kin_lua_expected(L, METATABLE, "the metatable of the class's instances");
    if (kin_layout_of(world->core)->guard & KIN_GUARD_SEALED &&
        (!world->declaring || kin_layout_of(world->core)->hook_depth))
        kin_lua_error(L, "not allowed inside migrate, encode or decode, or during a save or load");
    lua_settop(L, METATABLE);
    kin_lua_script_claim(L, world, "class", name);
    kin_lua_push_slot(L, world, KIN_VAULT_CLASSES);
    kin_lua_script_remember(L, world, CLASSES);
    /* A script's instances move only when its whole load succeeds (lua/kin/reload/instances.lua). */
    bool moves = push_successors(L) && !world->declaring;
    if (moves) {
        lua_pushcfunction(L, kin_lua_find_instances);
        lua_pushvalue(L, WORLD);
        lua_pushvalue(L, SUCCESSORS);
        lua_call(L, 2, 1);
    }
    set_entry(L, METATABLE, NAME);
    set_entry(L, NAME, METATABLE);
    redirect_names(L);
    for (int i = 1; moves && lua_rawgeti(L, INSTANCES, i) == LUA_TTABLE; i++, lua_pop(L, 1)) {
        lua_pushvalue(L, METATABLE);
        lua_setmetatable(L, -2);
    }
    return 0;
}

int kin_lua_classes(lua_State *L) {
    kin_lua_push_slot(L, kin_lua_check_world(L, 1), KIN_VAULT_CLASSES);
    return 1;
}
