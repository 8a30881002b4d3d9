/* Edge refs, which read and write the record of a link in place. */
#include "lua/edge_refs.h"

#include "kin/link_fields.h"
#include "lua/access.h"
#include "lua/cached_access.h"
#include "lua/gateway.h"
#include "lua/push.h"
#include "lua/vault.h"

#include <stdio.h>
#include <string.h>

kin_link_pool *kin_lua_check_pool(lua_State *L, const kin_lua_handle *type) {
    kin_world *core = kin_lua_core(L, type->world);
    if (type->store->pool) return type->store->pool;
    if (kin_link_fields_declarer(core, type->type))
        kin_lua_error(L, "the links of %s get their fields when the script has loaded", type->name);
    kin_lua_error(L, "%s has no fields; declare it with the option `fields`", type->name);
}

kin_lua_handle *kin_lua_check_edge_field(lua_State *L, const kin_lua_handle *type, int key, kin_entity entity) {
    const kin_link_pool *pool = kin_lua_check_pool(L, type);
    kin_lua_handle *handle = kin_lua_cached_handle(L, type->world, key, pool->type);
    if (handle && kin_lua_column(handle)->live) return handle;
    size_t length = 0;
    const char *name = lua_type(L, key) == LUA_TSTRING ? lua_tolstring(L, key, &length) : NULL;
    kin_field field = name && strlen(name) == length ? kin_link_field_find(type->world->core, type->type, name) : 0;
    if (!field) kin_lua_no_field(L, key, type->name, pool->record, entity);
    return kin_lua_cache_field(L, type->world, field);
}

static _Noreturn void raise_for_edge(lua_State *L, const kin_lua_ref *ref, const char *why) {
    kin_lua_error(L, "the %s link from entity " KIN_LUA_ID " to entity " KIN_LUA_ID " %s", ref->type->name, ref->entity,
                  kin_lua_edge_target(ref), why);
}

static uint32_t check_edge(lua_State *L, const kin_lua_ref *ref, kin_access access, bool is_number) {
    kin_lua_world *world = ref->type->world;
    const char *fault = kin_lua_holder_fault(ref);
    if (fault) raise_for_edge(L, ref, fault);
    kin_lua_check_pool(L, ref->type);
    if (access == KIN_WRITE && ref->read_only) raise_for_edge(L, ref, "is read-only here");
    if (!world->guest) {
        kin_lua_check_access(L, world, ref->type->type, ref->entity, access);
    } else if (!ref->from_term) {
        kin_task *task = kin_lua_check_task(L, world);
        kin_lua_check_task_status(L, task, kin_task_check_link_records(task, ref->type->type, access, is_number));
    }
    uint32_t record = kin_link_record_of(ref->type->store, ref->entity, kin_lua_edge_target(ref));
    if (record == KIN_NO_RECORD) raise_for_edge(L, ref, "is gone: they are not linked");
    return record;
}

uint32_t kin_lua_check_edge(lua_State *L, const kin_lua_ref *ref, kin_access access) {
    return check_edge(L, ref, access, true);
}

void *kin_lua_edge_cell(lua_State *L, const kin_lua_ref *ref, kin_field field, kin_access access) {
    const kin_lua_world *world = ref->type->world;
    const kin_column *column = world->core ? &kin_layout_of(world->core)->columns[field] : NULL;
    uint32_t record = check_edge(L, ref, access, column && column->scalar < KIN_BOOL);
    const kin_link_pool *pool = ref->type->store->pool;
    if (!column || column->live != KIN_COLUMN_POOLED || column->store != &pool->store)
        raise_for_edge(L, ref, "has no such field");
    if (world->guest && column->scalar == KIN_ANY) {
        kin_lua_error(L, "%s.%s is an object or `any` value, and those stay on the main thread", ref->type->name,
                      pool->record->fields[column->index].name);
    }
    return kin_link_cell(pool, column, record);
}

void kin_lua_edge_write(lua_State *L, const kin_lua_ref *ref, kin_field field, const void *data, size_t size) {
    kin_lua_world *world = ref->type->world;
    kin_type type = ref->type->type;
    if (world->guest) {
        kin_text *cell = kin_lua_edge_cell(L, ref, field, KIN_WRITE);
        kin_task *task = kin_lua_check_task(L, world);
        kin_lua_check_task_status(L, task, kin_task_assign_link_text(task, type, cell, *(const kin_text *)data));
        return;
    }
    kin_value value = {.type = type, .field = field, .data = data, .size = size};
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    kin_status status = kin_link_relate(core, ref->entity, type, kin_lua_edge_target(ref), &value, 1, NULL);
    kin_lua_finish(&frame, status, type, ref->entity);
}

/*
 * Returns the cell of the field that the key at index 2 names, and sets `*entry`. Returns NULL if that is no cached
 * scalar field, if the link does not exist, or if `access` needs more checks.
 */
static inline void *find_cell(lua_State *L, const kin_lua_ref *ref, kin_access access, kin_lua_cached **entry) {
    const kin_lua_handle *type = ref->type;
    const kin_lua_world *world = type->world;
    if (!kin_lua_can_access_records(world, type->type, access) && !(ref->from_term && world->access.task)) return NULL;
    const kin_link_pool *pool = type->store->pool;
    if (!pool || !kin_lua_ref_is_current(ref) || !kin_layout_alive(kin_layout_of(world->core), ref->entity))
        return NULL;
    *entry = kin_lua_cache_entry(L, world, 2, pool->type);
    if (!kin_lua_is_scalar_entry(*entry)) return NULL;
    uint32_t record = kin_link_record_of(type->store, ref->entity, kin_lua_edge_target(ref));
    if (record == KIN_NO_RECORD) return NULL;
    return (char *)kin_link_block_of(pool, record) + (*entry)->offset +
           (size_t)kin_slot_index(record) * (*entry)->stride;
}

const kin_lua_handle *kin_lua_field_of_edge(lua_State *L, const kin_lua_ref *ref) {
    if (!ref->type->world->core) kin_lua_check_edge(L, ref, KIN_READ);
    return kin_lua_check_edge_field(L, ref->type, 2, ref->entity);
}

static int edge_index(lua_State *L) {
    const kin_lua_ref *ref = lua_touserdata(L, 1);
    kin_lua_cached *entry;
    const void *cell = find_cell(L, ref, KIN_READ, &entry);
    if (cell)
        kin_lua_push_scalar(L, entry->handle, entry->scalar, cell);
    else
        kin_lua_get_field(L, ref, kin_lua_field_of_edge(L, ref));
    return 1;
}

static int edge_new_index(lua_State *L) {
    const kin_lua_ref *ref = lua_touserdata(L, 1);
    kin_lua_cached *entry;
    void *cell = ref->read_only ? NULL : find_cell(L, ref, KIN_WRITE, &entry);
    if (!cell || !kin_lua_store_scalar(L, entry->handle, entry->scalar, cell, 3))
        kin_lua_set_field(L, ref, kin_lua_field_of_edge(L, ref), 3);
    return 0;
}

static int edge_to_string(lua_State *L) {
    const kin_lua_ref *ref = lua_touserdata(L, 1);
    char text[KIN_LUA_SUBJECT_SIZE];
    (void)snprintf(text, sizeof text, "%s from entity " KIN_LUA_ID " to entity " KIN_LUA_ID, ref->type->name,
                   ref->entity, kin_lua_edge_target(ref));
    lua_pushstring(L, text);
    return 1;
}

/* Pushes the world's metatable for edge refs, which is made on first use. It keeps the world alive. */
static void push_metatable(lua_State *L, kin_lua_world *world) {
    static const luaL_Reg metamethods[] = {
        {"__index", edge_index}, {"__newindex", edge_new_index}, {"__tostring", edge_to_string}, {NULL, NULL}};
    kin_lua_push_slot(L, world, KIN_VAULT_EDGE_METATABLE);
    if (lua_istable(L, -1)) return;
    lua_pop(L, 1);
    luaL_checkstack(L, 8, NULL);
    kin_lua_push_new_metatable(L, &kin_lua_ref_class);
    for (const luaL_Reg *metamethod = metamethods; metamethod->name; metamethod++) {
        lua_pushcfunction(L, metamethod->func);
        lua_setfield(L, -2, metamethod->name);
    }
    kin_lua_push_world(L, world);
    lua_rawseti(L, -2, 1);
    lua_pushvalue(L, -1);
    kin_lua_pop_into_slot(L, world, KIN_VAULT_EDGE_METATABLE);
}

kin_lua_ref *kin_lua_push_edge(lua_State *L, const kin_lua_handle *type, kin_entity entity, kin_entity target,
                               bool read_only) {
    kin_lua_core(L, type->world);
    kin_lua_ref model = kin_lua_ref_to(type, entity, read_only);
    kin_lua_edge_bind(&model, entity, target);
    kin_lua_ref *ref = lua_newuserdatauv(L, sizeof *ref, 0);
    *ref = model;
    push_metatable(L, type->world);
    lua_setmetatable(L, -2);
    return ref;
}

int kin_lua_push_loop_edge(lua_State *L, const kin_lua_ref *holder, kin_entity target) {
    const kin_lua_handle *type = holder->type;
    if (!kin_link_find(type->world->core, holder->entity, type->type, target, NULL)) return 0;
    kin_lua_push_entity(L, target);
    if (!type->store->pool) return 1;
    kin_lua_push_edge(L, type, holder->entity, target, false);
    return 2;
}

static void push_edge_copy(lua_State *L, const kin_lua_handle *type, kin_entity entity, kin_entity target) {
    kin_lua_core(L, type->world);
    kin_lua_ref ref = kin_lua_ref_to(type, entity, true);
    kin_lua_edge_bind(&ref, entity, target);
    kin_lua_push_ref_copy(L, &ref);
    kin_lua_push_entity(L, target);
    lua_rawseti(L, -2, 1);
}

void kin_lua_push_edges_copy(lua_State *L, const kin_lua_handle *type, kin_entity entity) {
    kin_lua_push_targets(L, type, entity);
    int list = lua_gettop(L);
    for (int i = 1; lua_rawgeti(L, list, i) != LUA_TNIL; i++) {
        push_edge_copy(L, type, entity, kin_lua_check_entity(L, -1));
        lua_rawseti(L, list, i);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    if (type->kind != KIN_LINK) return;
    (void)lua_rawgeti(L, list, 1);
    lua_replace(L, list);
}
