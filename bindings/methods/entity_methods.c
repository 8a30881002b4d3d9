/* A world's methods on one entity: reading, writing, removing and destroying. */
#include "lua/access.h"
#include "lua/arguments.h"
#include "lua/cached_access.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handle_cache.h"
#include "lua/handles.h"
#include "lua/objects.h"
#include "lua/on_warning.h"
#include "lua/parse.h"
#include "lua/push.h"
#include "lua/refs.h"
#include "lua/scratch.h"
#include "lua/values.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "methods/world_methods.h"

/* Pushes a component's ref or an object and returns true, if the entity has it and it can be read without waiting. */
static inline bool get_whole(lua_State *L, const kin_lua_handle *handle, kin_entity entity) {
    if (handle->field || (handle->kind != KIN_COMPONENT && handle->kind != KIN_OBJECT)) return false;
    const kin_block *block = kin_lua_find_block(handle, entity, KIN_READ);
    if (!block) return false;
    if (handle->kind == KIN_OBJECT) {
        kin_lua_push_object(L, handle->world, *kin_lua_object_cell(block, kin_slot(entity)));
    } else {
        kin_lua_ref ref = kin_lua_ref_to(handle, entity, false);
        kin_lua_push_shared_ref(L, &ref, false);
    }
    return true;
}

static int world_get(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    kin_lua_cached *entry = kin_lua_cache_entry(L, world, 3, 0);
    const void *cell = kin_lua_cached_cell(entry, entity, KIN_READ);
    if (cell) {
        kin_lua_push_scalar(L, entry->handle, entry->scalar, cell);
        return 1;
    }
    if (entry->handle && get_whole(L, entry->handle, entity)) return 1;
    const kin_lua_handle *handle = kin_lua_handle_of(L, world, 3, entry);
    kin_lua_check_reachable(L, handle);
    kin_lua_check_permit(L, handle, entity, KIN_READ);
    kin_lua_push_value(L, handle, entity, false);
    return 1;
}

static void store_values(lua_State *L, const kin_lua_handle *handle, kin_entity entity, int index, bool optional) {
    if (lua_gettop(L) < index) lua_settop(L, index);
    kin_lua_scratch scratch;
    kin_lua_scratch_open(L, handle->world, &scratch);
    scratch.entity = entity;
    kin_lua_values values = {0};
    kin_lua_add_value(&scratch, &values, handle, index, optional);
    kin_lua_write_values(L, handle, entity, values.items, values.count);
}

/*
 * store_plain, replace_array, replace_object and store_whole are the fast paths of world:set. Each stores the value at
 * `index` and returns true, or returns false if that kind of value needs the general path.
 */
static inline bool store_plain(lua_State *L, const kin_lua_handle *field, kin_entity entity, int index) {
    const kin_column *column = kin_lua_column(field);
    kin_lua_plain value;
    if (!kin_lua_is_plain(column) || field->kind == KIN_BUFFER || !kin_lua_to_plain(L, index, column->scalar, &value))
        return false;
    kin_lua_ref ref = kin_lua_ref_to(field->owner, entity, false);
    kin_lua_write_field(L, &ref, field->field, &value, column->size);
    return true;
}

/* Assigns an array field as a ref does, so that an earlier view of it can still be copied (see overwritten.h). */
static bool replace_array(lua_State *L, const kin_lua_handle *field, kin_entity entity, int index) {
    if (field->kind == KIN_BUFFER || !kin_lua_column(field)->length || !kin_lua_peek_block(field, entity)) return false;
    if (lua_gettop(L) < index) lua_settop(L, index);
    kin_lua_ref ref = kin_lua_ref_to(field->owner, entity, false);
    kin_lua_set_field(L, &ref, field, index);
    return true;
}

static inline bool replace_object(lua_State *L, const kin_lua_handle *type, kin_entity entity, int index) {
    const kin_block *block = kin_lua_find_block(type, entity, KIN_WRITE);
    return block && kin_lua_store_object(L, type->world, kin_lua_object_cell(block, kin_slot(entity)), index);
}

static inline bool store_whole(lua_State *L, const kin_lua_handle *type, kin_entity entity, int index) {
    kin_entity target = 0;
    if (type->kind == KIN_LINK  ? !kin_lua_to_entity(L, index, &target)
        : type->kind == KIN_TAG ? !lua_isboolean(L, index) || !lua_toboolean(L, index)
                                : type->kind != KIN_OBJECT || lua_isnoneornil(L, index))
        return false;
    if (type->kind == KIN_OBJECT && replace_object(L, type, entity, index)) return true;
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, type->world, &frame);
    kin_status status;
    if (target) {
        status = kin_link_add(core, entity, type->type, target, 0);
    } else if (type->kind == KIN_TAG) {
        status = kin_add(core, entity, type->type);
    } else {
        kin_object object = kin_lua_lend_argument(index);
        status = kin_set(core, entity, &(kin_value){.type = type->type, .data = &object, .size = sizeof object}, 1);
    }
    kin_lua_finish(&frame, status, type->type, entity);
    return true;
}

void kin_lua_store(lua_State *L, const kin_lua_handle *handle, kin_entity entity, int index) {
    kin_lua_core(L, handle->world);
    if (index < 0) index = lua_absindex(L, index);
    bool done = handle->field ? store_plain(L, handle, entity, index) || replace_array(L, handle, entity, index)
                              : store_whole(L, handle, entity, index);
    if (!done) store_values(L, handle, entity, index, false);
}

static int world_set(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    kin_lua_cached *entry = kin_lua_cache_entry(L, world, 3, 0);
    if (!kin_lua_store_cached(L, entry, entity, 4)) kin_lua_store(L, kin_lua_handle_of(L, world, 3, entry), entity, 4);
    return 0;
}

static int world_add(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    const kin_lua_handle *handle = kin_lua_handle_at(L, world, 3);
    if (lua_isnoneornil(L, 4)) {
        if (handle->field || (handle->kind == KIN_OBJECT && !kin_has(world->core, entity, handle->type)))
            kin_lua_check_has_default(L, handle, entity);
        kin_lua_frame frame;
        kin_world *core = kin_lua_enter(L, world, &frame);
        kin_lua_finish(&frame, kin_add(core, entity, handle->type), handle->type, entity);
    } else {
        store_values(L, handle, entity, 4, true);
    }
    kin_lua_push_value(L, handle, entity, false);
    return 1;
}

static int world_has(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    int top = lua_gettop(L), index = 3;
    bool has = true;
    do {
        const kin_lua_handle *type = kin_lua_type_at(L, world, index, KIN_LUA_ANY_KIND);
        kin_lua_check_permit(L, type, entity, KIN_NO_ACCESS);
        has = has && kin_lua_peek_block(type, entity);
    } while (++index <= top);
    lua_pushboolean(L, has);
    return 1;
}

static int world_remove(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    kin_type type = kin_lua_type_at(L, world, 3, KIN_LUA_ANY_KIND)->type;
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    lua_pushboolean(L, kin_lua_finish_lenient(&frame, kin_remove(core, entity, type), type, entity) == KIN_OK);
    return 1;
}

static int world_destroy(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_entity entity = kin_lua_check_entity(L, 2);
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    lua_pushboolean(L, kin_lua_finish_lenient(&frame, kin_destroy(core, entity), 0, entity) == KIN_OK);
    return 1;
}

static int world_alive(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    lua_pushboolean(L, kin_layout_alive(kin_layout_of(world->core), kin_lua_check_entity(L, 2)));
    return 1;
}

static int world_status(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    kin_status status = kin_entity_status(world->core, kin_lua_check_entity(L, 2));
    kin_lua_push_status(L, status == KIN_ERR_DYING ? KIN_OK : status);
    return 1;
}

static int world_count(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const bool has_argument = !lua_isnoneornil(L, 2);
    kin_lua_push_integer(L, (int64_t)kin_world_count(world->core));
    if (has_argument) kin_lua_warn(L, world, "world:count counts all entities; for a type, use world:query(T):count()");
    return 1;
}

int kin_lua_push_location(lua_State *L, const kin_world *core, kin_entity entity) {
    kin_location location;
    if (!kin_locate(core, entity, &location)) {
        lua_pushnil(L);
        return 1;
    }
    kin_lua_push_integer(L, (int64_t)location.chunk + 1);
    kin_lua_push_integer(L, (int64_t)location.index + 1);
    kin_lua_push_integer(L, location.cluster);
    return 3;
}

static int world_location(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    return kin_lua_push_location(L, world->core, kin_lua_check_entity(L, 2));
}

static int world_singleton(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_lua_handle *type = kin_lua_type_at(L, world, 2, KIN_LUA_ANY_KIND);
    size_t count = kin_type_population(world->core, type->type);
    if (count != 1) kin_lua_error(L, "expected one entity with %s, found %" PRIu64, type->name, (uint64_t)count);
    kin_term term = {.type = type->type, .access = KIN_NO_ACCESS};
    kin_query query;
    kin_status status = kin_query_init(&query, world->core, &term, 1);
    if (status != KIN_OK) kin_lua_raise(L, world, status, type->type, 0);
    query.sees_hidden = true;
    kin_entity entity = kin_query_first(&query);
    kin_lua_push_entity(L, entity);
    kin_lua_push_value(L, type, entity, false);
    return 2;
}

static int world_expand(lua_State *L) {
    const kin_lua_world *world = kin_lua_self(L);
    kin_lua_push_entity(L,
                        kin_expand(world->core, (uint32_t)kin_lua_check_integer(L, 2, "a compact id", 0, UINT32_MAX)));
    return 1;
}

static int compact(lua_State *L) {
    kin_lua_push_integer(L, kin_compact(kin_lua_check_entity(L, 1)));
    return 1;
}

const luaL_Reg kin_lua_entity_functions[] = {{"compact", compact}, {NULL, NULL}};

const luaL_Reg kin_lua_entity_reading_methods[] = {{"get", world_get},           {"has", world_has},
                                                   {"alive", world_alive},       {"status", world_status},
                                                   {"location", world_location}, {NULL, NULL}};

const luaL_Reg kin_lua_entity_methods[] = {
    {"set", world_set},     {"add", world_add},       {"remove", world_remove},       {"destroy", world_destroy},
    {"count", world_count}, {"expand", world_expand}, {"singleton", world_singleton}, {NULL, NULL}};
