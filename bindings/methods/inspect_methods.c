/* A world's methods for inspection: its types, an entity as a table, the links as a graph, and the validator. */
#include "kin/unstable/entity_types.h"
#include "kin/unstable/graphviz.h"
#include "lua/arguments.h"
#include "lua/edge_refs.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/parse_links.h"
#include "lua/push.h"
#include "lua/refs.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "methods/visibility_methods.h"
#include "methods/world_methods.h"

#include <string.h>

/* Returns the first existing type after `type` whose kind is in `kinds`, or NULL. A NULL `type` starts the search. */
static const kin_lua_handle *next_type(lua_State *L, kin_lua_world *world, const kin_lua_handle *type, unsigned kinds) {
    kin_world *core = kin_lua_core(L, world);
    for (kin_type id = type ? type->type + 1 : 1; id <= kin_type_count(core); id++) {
        const kin_type_info *info = kin_type_describe(core, id);
        if (info && (kinds >> info->kind & 1)) return kin_lua_type_handle(L, world, id);
    }
    return NULL;
}

static void push_types(lua_State *L, kin_lua_world *world, unsigned kinds) {
    lua_newtable(L);
    int count = 0;
    for (const kin_lua_handle *type = next_type(L, world, NULL, kinds); type; type = next_type(L, world, type, kinds)) {
        kin_lua_push_handle(L, type);
        lua_rawseti(L, -2, ++count);
    }
}

static int world_types(lua_State *L) {
    push_types(L, kin_lua_self(L), KIN_LUA_ANY_KIND);
    return 1;
}

static int world_type(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_type type;
    if (lua_type(L, 2) == LUA_TSTRING)
        type = strlen(lua_tostring(L, 2)) == lua_rawlen(L, 2) ? kin_type_find(world->core, lua_tostring(L, 2)) : 0;
    else
        type = kin_lua_check_type(L, world, 2, KIN_LUA_ANY_KIND)->type;
    if (type)
        kin_lua_push_handle(L, kin_lua_type_handle(L, world, type));
    else
        lua_pushnil(L);
    return 1;
}

static void set_text(lua_State *L, const char *key, const char *text) {
    if (!text) return;
    kin_lua_push_text(L, (kin_text){text, strlen(text)});
    lua_setfield(L, -2, key);
}

/* Adds the rules that can refuse a link to the table on top, where they are not the default. */
static void describe_refusals(lua_State *L, kin_link_rules rules) {
    if (rules.max) {
        kin_lua_push_integer(L, rules.max);
        lua_setfield(L, -2, "max");
    }
    if (rules.no_replace) {
        lua_pushboolean(L, false);
        lua_setfield(L, -2, "replace");
    }
}

static void describe_prefab(lua_State *L, const kin_lua_handle *type) {
    if (!kin_lua_type_info(L, type)->is_prefab) return;
    kin_type base = kin_lua_type_info(L, type)->extends;
    lua_pushboolean(L, true);
    lua_setfield(L, -2, "prefab");
    if (base) set_text(L, "extends", kin_lua_type_handle(L, type->world, base)->name);
}

static int world_describe(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_lua_handle *type = kin_lua_check_type(L, world, 2, KIN_LUA_ANY_KIND);
    lua_newtable(L);
    set_text(L, "name", type->name);
    set_text(L, "kind", kin_kind_name(type->kind));
    if (type->kind == KIN_OBJECT)
        lua_newtable(L);
    else if (kin_lua_core(L, world) && kin_lua_link_record(type))
        kin_lua_push_fields(L, world, kin_lua_link_record(type));
    else
        kin_lua_push_fields(L, world, &kin_lua_type_info(L, type)->record);
    lua_setfield(L, -2, "fields");
    kin_type inverse = kin_lua_type_info(L, type)->inverse;
    if (inverse) set_text(L, "inverse", kin_lua_type_handle(L, world, inverse)->name);
    describe_refusals(L, kin_lua_type_info(L, type)->rules);
    describe_prefab(L, type);
    kin_lua_describe_visibility(L, type);
    return 1;
}

static int world_dump(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    if (!kin_alive(world->core, entity)) {
        lua_pushnil(L);
        return 1;
    }
    lua_newtable(L);
    int dump = lua_gettop(L);
    for (kin_type id = 0; (id = kin_entity_next_type(kin_lua_core(L, world), entity, id)) != 0;) {
        const kin_lua_handle *type = kin_lua_type_handle(L, world, id);
        if (type->store->pool)
            kin_lua_push_edges_copy(L, type, entity);
        else
            kin_lua_push_value(L, type, entity, true);
        if (type->kind != KIN_OBJECT) kin_lua_push_copy(L, dump + 1);
        lua_setfield(L, dump, type->name);
        lua_settop(L, dump);
    }
    return 1;
}

/* Pushes a userdata with the link types from argument 2 on, or all if there are none, and returns how many they are. */
static size_t push_link_types(lua_State *L, kin_lua_world *world) {
    const int last = lua_gettop(L);
    const size_t capacity = last > 1 ? (size_t)last - 1 : kin_type_count(world->core);
    kin_type *types = lua_newuserdatauv(L, capacity * sizeof *types, 0);
    size_t count = 0;
    for (int index = 2; index <= last; index++)
        types[count++] = kin_lua_check_type(L, world, index, KIN_LUA_LINK_KINDS)->type;
    for (kin_type type = 1; last == 1 && type <= capacity; type++) {
        const kin_type_info *info = kin_type_describe(kin_lua_core(L, world), type);
        if (info && kin_kind_has(info->kind, KIN_HAS_TARGETS)) types[count++] = type;
    }
    return count;
}

static int world_graph(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const size_t count = push_link_types(L, world);
    const kin_type *types = lua_touserdata(L, -1);
    kin_text_sink sink = {0};
    kin_printer printer = {.syntax = KIN_SYNTAX_GRAPHVIZ, .write = kin_text_sink_write, .context = &sink};
    /* The first pass measures the text. Making room may run a finalizer that adds links, so two may not be enough. */
    for (lua_pushnil(L);; lua_replace(L, -2)) {
        const kin_status status = kin_graphviz_world(&printer, kin_lua_core(L, world), types, count);
        if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
        if (sink.length <= sink.capacity) break;
        sink = (kin_text_sink){lua_newuserdatauv(L, sink.length, 0), sink.length, 0};
    }
    lua_pushlstring(L, sink.bytes, sink.length);
    return 1;
}

static int world_validate(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_status status = kin_world_validate(world->core);
    if (status == KIN_OK) {
        lua_pushboolean(L, true);
        return 1;
    }
    if (status != KIN_ERR_INVALID) kin_lua_raise(L, world, status, 0, 0);
    const char *text = kin_world_error(world->core, status);
    lua_pushnil(L);
    kin_lua_push_text(L, (kin_text){text, strlen(text)});
    return 2;
}

const luaL_Reg kin_lua_inspect_methods[] = {{"type", world_type}, {"types", world_types}, {"describe", world_describe},
                                            {"dump", world_dump}, {"graph", world_graph}, {"validate", world_validate},
                                            {NULL, NULL}};
