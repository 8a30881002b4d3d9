/* Keeps a Lua state's table of parts, and passes events on to a world's parts. */
#include "lua/parts.h"

#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

static const char parts_key = 0, native_key = 0;

void kin_lua_set_parts(lua_State *L, const kin_lua_part *const *parts) {
    lua_pushlightuserdata(L, (void *)parts);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &parts_key);
}

const kin_lua_part *const *kin_lua_parts_of(lua_State *L) {
    (void)lua_rawgetp(L, LUA_REGISTRYINDEX, &parts_key);
    const kin_lua_part *const *parts = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return parts;
}

void kin_lua_set_native(lua_State *L) {
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &native_key);
}

bool kin_lua_push_native(lua_State *L) {
    return lua_rawgetp(L, LUA_REGISTRYINDEX, &native_key) == LUA_TTABLE;
}

void kin_lua_order_parts(const kin_lua_part *const *by_id, const kin_lua_part **parts) {
    size_t count = 0;
    for (const kin_lua_part *const *part = by_id; *part; part++) {
        size_t at = count++;
        for (; at > 0 && parts[at - 1]->order > (*part)->order; at--)
            parts[at] = parts[at - 1];
        parts[at] = *part;
    }
    parts[count] = NULL;
}

void kin_lua_push_part_table(lua_State *L, kin_lua_world *world, kin_lua_part_id part) {
    kin_lua_push_item(L, world, KIN_VAULT_ANCHOR, (int)part + 1);
}

void kin_lua_loaded(lua_State *L, kin_lua_world *world) {
    int top = lua_gettop(L);
    KIN_LUA_EACH_PART(world, part) {
        if (part->loaded) part->loaded(L, world);
        lua_settop(L, top);
    }
}

void kin_lua_scripts_ran(lua_State *L, kin_lua_world *world) {
    KIN_LUA_EACH_PART(world, part) {
        if (part->scripts_ran) part->scripts_ran(L, world);
    }
}
