/* The module `kin.native`: gathers the functions of the binding and of its parts. */
#include "module/module.h"

#include "lua/class.h"
#include "lua/errors.h"
#include "lua/parts.h"
#include "lua/refs.h"
#include "lua/world_object.h"
#include "methods/visibility_methods.h"
#include "methods/world_methods.h"
#include "queries/columns.h"
#include "queries/order_terms.h"
#include "queries/query_object.h"
#include "queries/term_object.h"
#include "queries/value_terms.h"

#define PART_ADDRESS(name) &kin_lua_part_##name,
static const kin_lua_part *const parts_by_id[KIN_LUA_PART_COUNT + 1] = {KIN_LUA_PARTS(PART_ADDRESS) NULL};

/* Sets native[key] to a table of all the functions in `lists`, a NULL-terminated array of function lists. */
static void gather(lua_State *L, int native, const char *key, const char *prefix, const luaL_Reg *const *lists) {
    lua_newtable(L);
    for (; *lists; lists++)
        kin_lua_set_functions(L, prefix, *lists);
    lua_setfield(L, native, key);
}

static void extend(lua_State *L, int native, const char *key, const char *prefix, const luaL_Reg *functions) {
    if (!functions) return;
    (void)lua_getfield(L, native, key);
    kin_lua_set_functions(L, prefix, functions);
    lua_pop(L, 1);
}

static void add_part(lua_State *L, int native, const kin_lua_part *part) {
    extend(L, native, "kin", "kin.", part->functions);
    extend(L, native, "world", "world:", part->world_methods);
    extend(L, native, "query", "query:", part->query_methods);
    if (!part->extension) return;
    (void)lua_getfield(L, native, "extensions");
    lua_pushstring(L, part->extension);
    lua_rawseti(L, -2, (int)lua_rawlen(L, -2) + 1);
    lua_pop(L, 1);
}

/*
 * Copies the functions in native[key] into the `__index` table of the class `of`. Then stores that `__index` table
 * under `key` in the table on top of the stack, which becomes native.methods.
 */
static void publish_methods(lua_State *L, int native, const char *key, const kin_lua_class *of) {
    kin_lua_push_metatable(L, of);
    (void)lua_getfield(L, -1, "__index");
    (void)lua_getfield(L, native, key);
    for (lua_pushnil(L); lua_next(L, -2);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -5);
    }
    lua_pop(L, 1);
    lua_setfield(L, -3, key);
    lua_pop(L, 1);
}

static void push_new_native(lua_State *L) {
    static const luaL_Reg *const functions[] = {kin_lua_world_functions,
                                                kin_lua_term_functions,
                                                kin_lua_order_functions,
                                                kin_lua_value_term_functions,
                                                kin_lua_ref_functions,
                                                kin_lua_entity_functions,
                                                NULL};
    static const luaL_Reg *const world_methods[] = {
        kin_lua_world_methods,          kin_lua_update_methods,       kin_lua_declare_methods,
        kin_lua_observe_methods,        kin_lua_entity_methods,       kin_lua_spawn_methods,
        kin_lua_link_methods,           kin_lua_inspect_methods,      kin_lua_world_query_methods,
        kin_lua_entity_reading_methods, kin_lua_link_reading_methods, kin_lua_find_methods,
        kin_lua_touch_methods,          kin_lua_visibility_methods,   NULL};
    static const luaL_Reg *const query_methods[] = {kin_lua_query_methods, kin_lua_left_methods, kin_lua_chunk_methods,
                                                    NULL};
    kin_lua_open_world_list(L);
    lua_newtable(L);
    int native = lua_gettop(L);
    gather(L, native, "kin", "kin.", functions);
    (void)lua_getfield(L, native, "kin");
    kin_lua_push_this(L);
    lua_setfield(L, -2, "this");
    lua_pop(L, 1);
    gather(L, native, "world", "world:", world_methods);
    gather(L, native, "query", "query:", query_methods);
    lua_newtable(L);
    lua_setfield(L, native, "extensions");
    lua_pushliteral(L, KIN_VERSION);
    lua_setfield(L, native, "version");
    lua_pushcfunction(L, kin_lua_hide_frames);
    lua_setfield(L, native, "hide_frames");

    const kin_lua_part *parts[KIN_LUA_PART_COUNT + 1];
    kin_lua_order_parts(parts_by_id, parts);
    for (const kin_lua_part **part = parts; *part; part++)
        add_part(L, native, *part);

    lua_newtable(L);
    publish_methods(L, native, "world", &kin_lua_world_class);
    publish_methods(L, native, "query", &kin_lua_query_class);
    lua_setfield(L, native, "methods");

    for (const kin_lua_part **part = parts; *part; part++) {
        if ((*part)->open_module) (*part)->open_module(L, native);
        lua_settop(L, native);
    }
}

int luaopen_kin_native(lua_State *L) {
#if !KIN_LUAJIT
    luaL_checkversion(L);
#endif
    kin_lua_stay_resident();
    if (kin_lua_push_native(L)) return 1;
    lua_pop(L, 1);
    kin_lua_set_parts(L, parts_by_id);
    push_new_native(L);
    kin_lua_set_native(L);
    return 1;
}
