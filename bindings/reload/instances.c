/* Finds the tables in a world that have certain metatables, and replaces those metatables. No metamethod is called. */
#include "lua/parts.h"
#include "lua/vault.h"
#include "lua/world_object.h"
#include "reload/support.h"
#include "systems/system_record.h"

/* The stack layout of kin_lua_find_instances. */
enum {
    SUCCESSORS = 2,
    SEEN,
    PENDING,
    FOUND,
    CURRENT
};

/* Queues the value at `index` for the search, if it is a table that has not been seen. */
static void add_pending(lua_State *L, int index, int *count) {
    if (!lua_istable(L, index)) return;
    lua_pushvalue(L, index);
    bool seen = lua_rawget(L, SEEN) != LUA_TNIL;
    lua_pop(L, 1);
    if (seen) return;
    lua_pushvalue(L, index);
    lua_pushboolean(L, true);
    lua_rawset(L, SEEN);
    lua_pushvalue(L, index);
    lua_rawseti(L, PENDING, ++*count);
}

/* Queues the world's objects (the values of object types, `any` fields and resources) and each system's `self`. */
static void add_roots(lua_State *L, kin_lua_world *world, int *count) {
    kin_lua_push_slot(L, world, KIN_VAULT_OBJECTS);
    add_pending(L, lua_gettop(L), count);
    kin_lua_push_part_table(L, world, KIN_LUA_PART_systems);
    (void)lua_rawgeti(L, -1, KIN_SLOT_RECORDS);
    int records = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, records); lua_settop(L, records + 1)) {
        if (lua_istable(L, -1)) (void)lua_getfield(L, -1, "self");
        add_pending(L, lua_gettop(L), count);
    }
}

int kin_lua_find_instances(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    luaL_checktype(L, SUCCESSORS, LUA_TTABLE);
    lua_settop(L, SUCCESSORS);
    for (int slot = SEEN; slot <= FOUND; slot++)
        lua_newtable(L);
    int pending = 0, found = 0;
    add_roots(L, world, &pending);
    for (lua_settop(L, FOUND); pending > 0; lua_settop(L, FOUND)) {
        (void)lua_rawgeti(L, PENDING, pending--);
        if (lua_getmetatable(L, CURRENT) && lua_rawget(L, SUCCESSORS) != LUA_TNIL) {
            lua_pushvalue(L, CURRENT);
            lua_rawseti(L, FOUND, ++found);
        }
        lua_settop(L, CURRENT);
        for (lua_pushnil(L); lua_next(L, CURRENT); lua_pop(L, 1)) {
            add_pending(L, CURRENT + 1, &pending);
            add_pending(L, CURRENT + 2, &pending);
        }
    }
    return 1;
}

/* The stack layout of kin_lua_move_instances. */
enum {
    INSTANCES = 1,
    OWNERS = SUCCESSORS + 1,
    INSTANCE,
    METATABLE,
    OWNER
};

static void push_entry(lua_State *L, int table, int key) {
    lua_pushvalue(L, key);
    (void)lua_rawget(L, table);
}

/*
 * Sets each field of the table at INSTANCE that holds its old class, at OWNER, to the reloaded class. Some class
 * libraries make the metatable a member of the class, and give each instance a field that holds the class itself.
 */
static void replace_owner(lua_State *L) {
    for (lua_pushnil(L); lua_next(L, INSTANCE); lua_pop(L, 1)) {
        if (!lua_rawequal(L, -1, OWNER)) continue;
        lua_pushvalue(L, -2);
        push_entry(L, SUCCESSORS, OWNER);
        lua_rawset(L, INSTANCE);
    }
}

int kin_lua_move_instances(lua_State *L) {
    for (int index = INSTANCES; index <= OWNERS; index++)
        luaL_checktype(L, index, LUA_TTABLE);
    lua_settop(L, OWNERS);
    for (int i = 1; lua_rawgeti(L, INSTANCES, i) == LUA_TTABLE; i++, lua_settop(L, OWNERS)) {
        if (!lua_getmetatable(L, INSTANCE)) continue;
        push_entry(L, OWNERS, METATABLE);
        if (!lua_isnil(L, OWNER)) replace_owner(L);
        push_entry(L, SUCCESSORS, METATABLE);
        if (lua_istable(L, -1)) lua_setmetatable(L, INSTANCE);
    }
    return 0;
}
