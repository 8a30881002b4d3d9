/* Plain copies of tables that inherit through __index, so that the rest of the binding can read every table raw. */
#include "lua/inherit.h"

#include <string.h>

#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/push.h"
#include "lua/scratch.h"
#include "lua/world_object.h"

enum {
    MAX_ANCESTORS = 100
};

/*
 * Replaces the table on top by its __index, or by nil, and returns that value's type. `depth` counts the steps, so that
 * a cycle of inheritance ends.
 */
static int replace_by_parent(lua_State *L, int *depth) {
    if (++*depth > MAX_ANCESTORS || !luaL_getmetafield(L, -1, "__index")) lua_pushnil(L);
    lua_remove(L, -2);
    return lua_type(L, -1);
}

int kin_lua_get_inherited(lua_State *L, int index) {
    int key = lua_gettop(L), depth = 0;
    luaL_checkstack(L, 4, NULL);
    lua_pushvalue(L, index);
    do {
        lua_pushvalue(L, key);
        if (lua_rawget(L, -2) != LUA_TNIL) {
            lua_replace(L, key);
            lua_settop(L, key);
            return lua_type(L, key);
        }
        lua_pop(L, 1);
    } while (replace_by_parent(L, &depth) == LUA_TTABLE);
    lua_settop(L, key - 1);
    lua_pushnil(L);
    return LUA_TNIL;
}

static int push_own_keys(lua_State *L, int index) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_newtable(L);
    int flat = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, index);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, flat);
    }
    return flat;
}

static bool has_key(lua_State *L, int table, int key) {
    lua_pushvalue(L, key);
    bool found = lua_rawget(L, table) != LUA_TNIL;
    lua_pop(L, 1);
    return found;
}

static void set_pair(lua_State *L, int table, int key) {
    lua_pushvalue(L, key);
    lua_pushvalue(L, key + 1);
    lua_rawset(L, table);
}

int kin_lua_flatten_record(kin_lua_scratch *scratch, int index, const kin_record_info *info) {
    lua_State *L = scratch->L;
    index = lua_absindex(L, index);
    uint32_t count = info->field_count;
    int flat = push_own_keys(L, index), key = flat + 1;
    for (uint32_t i = 0; i < count; i++, lua_settop(L, flat)) {
        kin_lua_check_revision(L, scratch->world, scratch->revision);
        bool takes_functions = info->fields[i].scalar == KIN_ANY;
        kin_lua_push_text(L, (kin_text){info->fields[i].name, strlen(info->fields[i].name)});
        if (has_key(L, flat, key)) continue;
        lua_pushvalue(L, key);
        lua_gettable(L, index);
        /* An inherited function is taken to be a method with the field's name, unless the field is of type `any`. */
        if (takes_functions || !lua_isfunction(L, -1)) set_pair(L, flat, key);
    }
    kin_lua_check_revision(L, scratch->world, scratch->revision);
    return flat;
}

/* Returns the handle of the type or field that the key is or names, or NULL. */
static const kin_lua_handle *to_handle(lua_State *L, kin_lua_world *world, int key) {
    if (lua_type(L, key) != LUA_TSTRING)
        return kin_lua_test_handle(L, key) ? kin_lua_check_handle(L, world, key) : NULL;
    const char *name = lua_tostring(L, key);
    bool is_type = strlen(name) == lua_rawlen(L, key) && kin_type_find(kin_lua_core(L, world), name);
    return is_type ? kin_lua_check_handle(L, world, key) : NULL;
}

/* Tells whether the table at index `flat` has the handle as a key or, if the handle is a type's, the type's name. */
static bool is_given(lua_State *L, int flat, const kin_lua_handle *handle) {
    int key = lua_gettop(L) + 1;
    kin_lua_push_handle(L, handle);
    lua_pushstring(L, handle->name);
    bool given = has_key(L, flat, key) || (!handle->field && has_key(L, flat, key + 1));
    lua_settop(L, key - 1);
    return given;
}

/*
 * Copies to the table at `flat` the values that the table at `index` gets from an __index function. The keys that such
 * a function knows cannot be listed, so this looks up each of the world's types, by name and then by handle.
 */
static void look_up_each_type(lua_State *L, kin_lua_world *world, int index, int flat) {
    int key = lua_gettop(L) + 1;
    for (kin_type type = 1; type <= kin_type_count(kin_lua_core(L, world)); type++, lua_settop(L, key - 1)) {
        if (!kin_type_describe(world->core, type)) continue;
        const kin_lua_handle *handle = kin_lua_type_handle(L, world, type);
        if (is_given(L, flat, handle)) continue;
        kin_lua_push_handle(L, handle);
        if (lua_getfield(L, index, handle->name) == LUA_TNIL) {
            lua_copy(L, key, key + 1);
            lua_gettable(L, index);
        }
        set_pair(L, flat, key);
    }
}

int kin_lua_flatten_values(kin_lua_scratch *scratch, int index) {
    lua_State *L = scratch->L;
    index = lua_absindex(L, index);
    int flat = push_own_keys(L, index), ancestor = flat + 1, key = flat + 2, depth = 0;
    lua_pushvalue(L, index);
    while (replace_by_parent(L, &depth) == LUA_TTABLE) {
        for (lua_pushnil(L); lua_next(L, ancestor); lua_pop(L, 1)) {
            const kin_lua_handle *handle = to_handle(L, scratch->world, key);
            if (handle && !is_given(L, flat, handle)) set_pair(L, flat, key);
        }
    }
    if (!lua_isnil(L, ancestor)) look_up_each_type(L, scratch->world, index, flat);
    lua_settop(L, flat);
    kin_lua_check_revision(L, scratch->world, scratch->revision);
    return flat;
}

/* Returns the result of __len, or else the greatest length among the table and its ancestors. */
static size_t inherited_length(lua_State *L, int index) {
    size_t length = 0;
    if (luaL_callmeta(L, index, "__len")) {
        length = (size_t)kin_lua_check_integer(L, -1, "the result of __len", 0, KIN_MAX_SLOTS);
    } else {
        int depth = 0;
        lua_pushvalue(L, index);
        do {
            if (lua_rawlen(L, -1) > length) length = lua_rawlen(L, -1);
        } while (replace_by_parent(L, &depth) == LUA_TTABLE);
    }
    lua_pop(L, 1);
    return length;
}

int kin_lua_flatten_array(lua_State *L, int index) {
    index = lua_absindex(L, index);
    int flat = push_own_keys(L, index);
    if (!luaL_getmetafield(L, index, "__index")) return flat;
    lua_pop(L, 1);
    size_t length = inherited_length(L, index);
    for (size_t i = 1; i <= length; i++) {
        lua_pushinteger(L, (lua_Integer)i);
        lua_gettable(L, index);
        if (lua_isnil(L, -1))
            kin_lua_error(L, "an array of length %" PRIu64 " has no item %" PRIu64, (uint64_t)length, (uint64_t)i);
        lua_rawseti(L, flat, (int)i);
    }
    return flat;
}

/* Tells whether the value is a string, or a table that starts with one, as the names of an enum do. */
static bool is_field_type(lua_State *L, int index) {
    if (!lua_istable(L, index)) return lua_type(L, index) == LUA_TSTRING;
    bool starts_with_name = lua_rawgeti(L, index, 1) == LUA_TSTRING;
    lua_pop(L, 1);
    return starts_with_name;
}

int kin_lua_flatten_declaration(lua_State *L, int index) {
    index = lua_absindex(L, index);
    int flat = push_own_keys(L, index), ancestor = flat + 1, key = flat + 2, depth = 0;
    lua_pushvalue(L, index);
    while (replace_by_parent(L, &depth) == LUA_TTABLE) {
        for (lua_pushnil(L); lua_next(L, ancestor); lua_pop(L, 1)) {
            bool is_field = lua_type(L, key) == LUA_TSTRING && is_field_type(L, key + 1) &&
                            strncmp(lua_tostring(L, key), "__", 2) != 0;
            if (is_field && !has_key(L, flat, key)) set_pair(L, flat, key);
        }
    }
    lua_settop(L, flat);
    return flat;
}
