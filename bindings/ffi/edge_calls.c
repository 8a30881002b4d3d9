/* world:edge and world:edges for LuaJIT's traces (lua/kin/ffi/edges.lua). */
#include "ffi/ffi.h"
#include "kin/link.h"
#include "lua/access.h"
#include "lua/edge_refs.h"
#include "lua/errors.h"
#include "methods/world_methods.h"

/* Converts `number` to `*holder`, and returns whether the caller may read its links of the key's type. */
static inline bool to_holder(const kin_ffi_key *key, double number, kin_entity *holder) {
    const kin_lua_world *world = key->world;
    const kin_store *store = kin_ffi_store_of(key);
    if (!world->core || store->revision != (uint32_t)key->revision || !kin_kind_has(store->kind, KIN_HAS_TARGETS) ||
        !kin_ffi_to_entity(number, holder) || !*holder)
        return false;
    return world->guest ? kin_lua_can_access(world, (kin_type)key->type, kin_slot(*holder), KIN_READ)
                        : !*world->access.guard;
}

double kin_ffi_find_edge(kin_ffi_key *key, double entity, double target) {
    kin_entity from, to;
    if (!to_holder(key, entity, &from) || !kin_ffi_to_entity(target, &to) || !to) return -2;
    if (!kin_layout_alive(kin_layout_of(key->world->core), from)) return -1;
    const uint32_t record = kin_link_record_of(kin_ffi_store_of(key), from, to);
    return record == KIN_NO_RECORD ? -1.0 : record;
}

int kin_ffi_list_edges(kin_ffi_key *key, double entity, int edge, void *state) {
    kin_ffi_loop *loop = state;
    kin_entity holder;
    if (!to_holder(key, entity, &holder)) return -1;
    const kin_store *store = kin_ffi_store_of(key);
    const bool is_alive = kin_layout_alive(kin_layout_of(key->world->core), holder);
    const kin_links links =
        kin_links_of(store, is_alive ? kin_store_find(store, kin_slot(holder)) : NULL, kin_slot(holder));
    if (links.end > loop->capacity) return (int)links.end;
    size_t count = 0;
    for (uint32_t i = 0; i < links.end; i++) {
        loop->items[2 * count] = (double)(int64_t)links.targets[i];
        loop->items[2 * count + 1] = links.records ? links.records[i] : 0;
        count += links.targets[i] != 0;
    }
    kin_ffi_start_loop(loop, key->world, count);
    loop->pool = key->pool;
    loop->holder = entity;
    loop->tag = key->tag;
    loop->edge = edge;
    return (int)links.end;
}

static kin_ffi_ref holder_of(const kin_ffi_loop *loop) {
    return (kin_ffi_ref){
        .anchor = (void *)loop->anchor, .stamp = loop->stamp, .entity = loop->holder, .tag = loop->tag};
}

static kin_entity target_at(const kin_ffi_loop *loop, size_t at) {
    return (kin_entity)(int64_t)loop->items[2 * at];
}

double kin_ffi_skip_unlinked(void *state) {
    kin_ffi_loop *loop = state;
    const kin_ffi_ref ref = holder_of(loop);
    if (!kin_ffi_is_usable(&ref)) return -1;
    const kin_world *core = ref.anchor->world->core;
    const kin_store *store = kin_layout_of(core)->stores[kin_ffi_type_of(&ref)];
    const kin_entity holder = (kin_entity)(int64_t)ref.entity;
    size_t at = (size_t)loop->next;
    while ((double)at < loop->count && !kin_link_find(core, holder, kin_ffi_type_of(&ref), target_at(loop, at), NULL))
        at++;
    if ((double)at < loop->count && store->pool)
        loop->items[2 * at + 1] = kin_link_record_of(store, holder, target_at(loop, at));
    return (double)at;
}

/* step_edges(loop): does a step that the overlay has declined, with an ordinary ref. */
static int step_edges(lua_State *L) {
    kin_ffi_loop *loop = (kin_ffi_loop *)lua_topointer(L, 1);
    const kin_ffi_ref from = holder_of(loop);
    kin_lua_ref holder;
    if (!kin_ffi_to_holder(L, &from, &holder)) kin_lua_error(L, "the world is closed");
    kin_lua_check_edge_loop(L, &holder);
    while (loop->next < loop->count) {
        const int count = kin_lua_push_loop_edge(L, &holder, target_at(loop, (size_t)loop->next++));
        if (count) return count;
    }
    lua_pushnil(L);
    return 1;
}

const luaL_Reg kin_ffi_edge_functions[] = {{"step_edges", step_edges}, {"next_edge", kin_lua_next_edge}, {NULL, NULL}};
