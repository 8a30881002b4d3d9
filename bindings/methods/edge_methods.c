/* A world's methods on the records of links: edge and edges. */
#include "lua/access.h"
#include "lua/arguments.h"
#include "lua/cached_access.h"
#include "lua/edge_refs.h"
#include "lua/world_box.h"
#include "methods/world_methods.h"

static kin_entity single_target(const kin_lua_handle *type, kin_entity entity) {
    const kin_block *block = kin_lua_peek_block(type, entity);
    return block ? *kin_block_target(block, kin_slot(entity)) : 0;
}

int kin_lua_world_edge(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2), target;
    const kin_lua_handle *type = kin_lua_type_at(L, world, 3, KIN_LUA_LINK_KINDS);
    kin_lua_check_pool(L, type);
    kin_lua_check_permit(L, type, entity, KIN_READ);
    if (type->kind == KIN_LINK && lua_isnoneornil(L, 4)) {
        target = single_target(type, entity);
    } else if (!kin_lua_to_entity(L, 4, &target)) {
        kin_lua_bad_value(L, 4, type->name, NULL, KIN_ENTITY, entity);
    }
    if (target && kin_layout_alive(kin_layout_of(world->core), entity) &&
        kin_link_record_of(type->store, entity, target) != KIN_NO_RECORD)
        kin_lua_push_edge(L, type, entity, target, false);
    else
        lua_pushnil(L);
    return 1;
}

/* The state of one loop over world:edges. */
typedef struct edge_walk {
    kin_lua_ref holder;
    size_t next;
    size_t count;
    kin_entity targets[];
} edge_walk;

static const kin_lua_class walk_class = {.name = "walk over edges"};

int kin_lua_next_edge(lua_State *L) {
    edge_walk *walk = kin_lua_check(L, 1, &walk_class);
    kin_lua_check_edge_loop(L, &walk->holder);
    while (walk->next < walk->count) {
        int count = kin_lua_push_loop_edge(L, &walk->holder, walk->targets[walk->next++]);
        if (count) return count;
    }
    lua_pushnil(L);
    return 1;
}

int kin_lua_world_edges(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    const kin_lua_handle *type = kin_lua_type_at(L, world, 3, KIN_LUA_LINK_KINDS);
    kin_lua_check_permit(L, type, entity, KIN_READ);
    size_t room = kin_link_count(kin_lua_core(L, world), entity, type->type);
    edge_walk *walk = kin_lua_new(L, &walk_class, sizeof *walk + room * sizeof *walk->targets, world);
    /* A finalizer may have changed the links during that allocation. */
    size_t count = kin_link_targets(kin_lua_core(L, world), entity, type->type, walk->targets, room);
    walk->holder = kin_lua_ref_to(type, entity, true);
    walk->count = count < room ? count : room;
    lua_pushcfunction(L, kin_lua_next_edge);
    lua_insert(L, -2);
    return 2;
}
