/* The handles of types and fields, and finding them from what a script passes. */
#include "lua/handles.h"

#include <stdlib.h>
#include <string.h>

#include "kin/link_fields.h"
#include "lua/cached_access.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/handle_cache.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

enum {
    FIRST_CACHE_SIZE = 64
};

void kin_lua_cache_clear(kin_lua_world *world) {
    kin_lua_cache *cache = &kin_lua_box_of(world)->cache;
    if (cache->mask) free(cache->entries);
    *cache = (kin_lua_cache){.entries = &cache->none};
}

static bool grow_cache(kin_lua_cache *cache) {
    uint32_t size = cache->mask ? 2 * (cache->mask + 1) : FIRST_CACHE_SIZE;
    kin_lua_cache grown = {.entries = calloc(size, sizeof(kin_lua_cached)), .mask = size - 1, .count = cache->count};
    if (!grown.entries) return false;
    for (uint32_t i = 0; i <= cache->mask; i++) {
        const kin_lua_cached *entry = &cache->entries[i];
        if (entry->key) *kin_lua_cache_probe(&grown, entry->key, entry->owner) = *entry;
    }
    if (cache->mask) free(cache->entries);
    *cache = grown;
    return true;
}

bool kin_lua_cache_refresh(kin_lua_cached *entry) {
    const kin_column *column = kin_lua_column(entry->handle);
    bool is_refused = column->scalar == KIN_ANY && entry->handle->world->guest;
    bool is_scalar = column->live != KIN_COLUMN_GONE && !column->length && !is_refused;
    entry->store = entry->handle->store;
    entry->revision = entry->store->revision - !is_scalar;
    entry->offset = column->column;
    entry->stride = column->size;
    entry->scalar = (uint8_t)kin_lua_scalar_of(column);
    entry->buffered = column->live == KIN_COLUMN_BUFFERED;
    if (entry->buffered) {
        const kin_record_info *record = &kin_type_describe(entry->handle->world->core, column->type)->record;
        entry->offset = record->fields[column->index].offset;
        entry->stride = record->size;
    }
    return is_scalar;
}

/* Adds the handle to the cache, and returns it. If memory runs out the handle stays uncached, which is only slower. */
static kin_lua_handle *add_to_cache(kin_lua_handle *handle, const void *key, kin_type owner) {
    kin_lua_cache *cache = &kin_lua_box_of(handle->world)->cache;
    if (!key || (4 * cache->count >= cache->mask && !grow_cache(cache))) return handle;
    kin_lua_cached *entry = kin_lua_cache_probe(cache, key, owner);
    if (!entry->key) cache->count++;
    *entry = (kin_lua_cached){.key = key, .owner = owner, .handle = handle};
    if (handle->field) kin_lua_cache_refresh(entry);
    return handle;
}

static int key_of(kin_type type, kin_field field) {
    return field ? -(int)field : (int)type;
}

static kin_lua_handle *find_handle(const kin_lua_world *world, int key) {
    (void)lua_rawgeti(world->vault, KIN_VAULT_HANDLES, key);
    kin_lua_handle *handle = lua_touserdata(world->vault, -1);
    lua_pop(world->vault, 1);
    return handle;
}

static kin_lua_handle *make_handle(lua_State *L, kin_lua_handle model) {
    kin_lua_world *world = model.world;
    int key = key_of(model.type, model.field);
    char name[KIN_MAX_NAME_LENGTH + 1];
    memcpy(name, model.name, strlen(model.name) + 1);

    luaL_checkstack(L, 8, NULL);
    kin_lua_push_slot(L, world, KIN_VAULT_HANDLES);
    kin_lua_handle *handle = kin_lua_new(L, &kin_lua_handle_class, sizeof *handle, world);
    lua_pushvalue(L, -1);
    lua_pushstring(L, name);
    *handle = model;
    handle->name = lua_tostring(L, -1);
    handle->key = lua_topointer(L, -1);
    if (!handle->owner) handle->owner = handle;
    lua_rawset(L, -4);
    /* A finalizer may have made the same handle during the allocations above. */
    if (!find_handle(world, key))
        lua_rawseti(L, -2, key);
    else
        lua_pop(L, 1);
    lua_pop(L, 1);
    kin_lua_core(L, world);
    return find_handle(world, key);
}

kin_lua_handle *kin_lua_type_handle(lua_State *L, kin_lua_world *world, kin_type type) {
    kin_world *core = kin_lua_core(L, world);
    kin_lua_handle *handle = find_handle(world, key_of(type, 0));
    if (handle) return handle;
    const kin_type_info *info = kin_type_describe(core, type);
    if (!info) kin_lua_raise(L, world, KIN_ERR_TYPE, 0, 0);
    return make_handle(L, (kin_lua_handle){.world = world,
                                           .store = kin_layout_of(core)->stores[type],
                                           .type = type,
                                           .kind = info->kind,
                                           .name = info->name});
}

/* Works like kin_field_describe, but also knows the fields of links. */
static const kin_field_info *describe_field(const kin_world *core, kin_field field, kin_type *type) {
    const kin_layout *layout = kin_layout_of(core);
    const kin_column *column = &layout->columns[field <= layout->column_count ? field : 0];
    if (column->live != KIN_COLUMN_POOLED) return kin_field_describe(core, field, type);
    if (type) *type = column->type;
    return &kin_link_record_info(core, column->type)->fields[column->index];
}

kin_lua_handle *kin_lua_field_handle(lua_State *L, kin_lua_world *world, kin_field field) {
    kin_world *core = kin_lua_core(L, world);
    kin_lua_handle *handle = find_handle(world, key_of(0, field));
    if (handle) return handle;
    kin_type type;
    if (!describe_field(core, field, &type)) kin_lua_raise(L, world, KIN_ERR_FIELD, 0, 0);
    kin_lua_handle model = *kin_lua_type_handle(L, world, type);
    const kin_field_info *info = describe_field(core, field, NULL);
    if (!info) kin_lua_raise(L, world, KIN_ERR_FIELD, type, 0);
    model.field = field;
    model.name = info->name;
    model.enumeration = info->enumeration;
    return make_handle(L, model);
}

void kin_lua_push_handle(lua_State *L, const kin_lua_handle *handle) {
    kin_lua_push_item(L, handle->world, KIN_VAULT_HANDLES, key_of(handle->type, handle->field));
}

kin_lua_handle *kin_lua_test_handle(lua_State *L, int index) {
    return kin_lua_test(L, index, &kin_lua_handle_class);
}

const kin_type_info *kin_lua_type_info(lua_State *L, const kin_lua_handle *type) {
    const kin_type_info *info = kin_type_describe(kin_lua_core(L, type->world), type->type);
    if (!info) kin_lua_error(L, "the type %s was declared by a script that failed to load", type->owner->name);
    return info;
}

static _Noreturn void raise_removed_field(lua_State *L, const kin_lua_handle *field) {
    kin_lua_error(L, "%s no longer has the field '%s'", field->owner->name, field->name);
}

const kin_field_info *kin_lua_field_info(lua_State *L, const kin_lua_handle *field) {
    const kin_field_info *info = describe_field(kin_lua_core(L, field->world), field->field, NULL);
    if (!info) raise_removed_field(L, field);
    return info;
}

kin_lua_handle *kin_lua_current_field(lua_State *L, const kin_lua_handle *field) {
    kin_world *core = kin_lua_core(L, field->world);
    if (kin_lua_column(field)->live) return (kin_lua_handle *)field;
    kin_field successor = kin_field_find(core, field->type, field->name);
    if (!successor) raise_removed_field(L, field);
    return kin_lua_field_handle(L, field->world, successor);
}

/* Returns the string at `index`, or NULL if the value is not a string or contains a 0 byte. */
static const char *to_name(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TSTRING) return NULL;
    size_t length;
    const char *name = lua_tolstring(L, index, &length);
    return strlen(name) == length ? name : NULL;
}

static kin_lua_handle *find_by_name(lua_State *L, kin_lua_world *world, const char *name) {
    kin_type type = kin_type_find(world->core, name);
    if (type) {
        kin_lua_handle *handle = kin_lua_type_handle(L, world, type);
        return add_to_cache(handle, handle->key, 0);
    }
    kin_lua_guess guess = {.name = name};
    for (type = 1; type <= kin_type_count(world->core); type++) {
        const kin_type_info *info = kin_type_describe(world->core, type);
        if (info) kin_lua_guess_offer(&guess, info->name);
    }
    kin_lua_error(L, "there is no type '%s'%s", name, guess.hint);
}

kin_lua_handle *kin_lua_check_handle(lua_State *L, kin_lua_world *world, int index) {
    kin_lua_handle *handle = kin_lua_cached_handle(L, world, index, 0);
    if (!handle) {
        kin_lua_core(L, world);
        const char *name = to_name(L, index);
        if (name) return find_by_name(L, world, name);
        handle = kin_lua_test_handle(L, index);
        if (!handle) kin_lua_expected(L, index, "a type or its name");
        if (handle->world != world) kin_lua_error(L, "%s belongs to another world", kin_lua_describe(L, index));
        kin_lua_type_info(L, handle);
        add_to_cache(handle, handle, 0);
    }
    return handle->field ? kin_lua_current_field(L, handle) : handle;
}

static const char *describe_kinds(unsigned kinds) {
    switch (kinds) {
    case 1 << KIN_COMPONENT: return "a component";
    case 1 << KIN_BUFFER: return "a buffer";
    case 1 << KIN_LINK: return "a single link";
    case 1 << KIN_LINKS: return "a list of links";
    case KIN_LUA_LINK_KINDS: return "a link type";
    default: return "another kind of type";
    }
}

kin_lua_handle *kin_lua_check_type(lua_State *L, kin_lua_world *world, int index, unsigned kinds) {
    kin_lua_handle *handle = kin_lua_check_handle(L, world, index);
    if (handle->field) kin_lua_expected(L, index, "a type");
    if (!(kinds >> handle->kind & 1))
        kin_lua_error(L, "expected %s, got %s, which was declared with world:%s", describe_kinds(kinds), handle->name,
                      kin_kind_name(handle->kind));
    return handle;
}

void kin_lua_no_field(lua_State *L, int key, const char *owner, const kin_record_info *info, kin_entity entity) {
    if (lua_type(L, key) != LUA_TSTRING)
        kin_lua_raise_takes(L, key, owner, NULL, entity, "the names of its fields as keys");
    kin_lua_guess guess = {.name = lua_tostring(L, key)};
    for (uint32_t i = 0; i < info->field_count; i++)
        kin_lua_guess_offer(&guess, info->fields[i].name);
    char subject[KIN_LUA_SUBJECT_SIZE];
    kin_lua_name_subject(subject, owner, NULL, entity);
    kin_lua_error(L, "%s has no field '%s'%s", subject, guess.name, guess.hint);
}

kin_lua_handle *kin_lua_cache_field(lua_State *L, kin_lua_world *world, kin_field field) {
    kin_lua_handle *handle = kin_lua_field_handle(L, world, field);
    return add_to_cache(handle, handle->key, handle->type);
}

kin_lua_handle *kin_lua_check_field_of(lua_State *L, const kin_lua_handle *type, int key, kin_entity entity) {
    static const kin_record_info no_fields;
    kin_lua_world *world = type->world;
    kin_lua_handle *handle = kin_lua_cached_handle(L, world, key, type->type);
    if (handle && kin_lua_column(handle)->live && !kin_kind_has(type->kind, KIN_HAS_TARGETS)) return handle;

    const kin_type_info *info = kin_lua_type_info(L, type);
    if (type->kind == KIN_OBJECT) kin_lua_no_field(L, key, type->name, &no_fields, entity);
    if (kin_link_fields_declarer(world->core, type->type))
        kin_lua_error(L, "%s is a link type, and those have no field handles; use world:edge or kin.edge", type->name);
    const char *name = to_name(L, key);
    kin_field field = name ? kin_field_find(world->core, type->type, name) : 0;
    if (!field) kin_lua_no_field(L, key, type->name, &info->record, entity);
    return kin_lua_cache_field(L, world, field);
}

kin_lua_handle *kin_lua_check_field(lua_State *L, const kin_lua_handle *type, int key) {
    return kin_lua_check_field_of(L, type, key, 0);
}

/* Pushes the field that the key at index 2 names in the type at `index`, and caches it in the table at `fields`. */
static int push_and_cache_field(lua_State *L, int index, int fields) {
    kin_lua_push_handle(L, kin_lua_check_field(L, lua_touserdata(L, index), 2));
    lua_pushvalue(L, 2);
    lua_pushvalue(L, -2);
    lua_rawset(L, fields);
    return 1;
}

static int fields_index(lua_State *L) {
    return push_and_cache_field(L, lua_upvalueindex(1), 1);
}

/* On the first `Type.field`, gives the type a metatable of its own, so that later lookups need no call into C. */
static int handle_index(lua_State *L) {
    const kin_lua_handle *handle = lua_touserdata(L, 1);
    if (handle->field) kin_lua_error(L, "%s cannot be indexed; read it with world:get", kin_lua_describe(L, 1));
    lua_settop(L, 2);
    kin_lua_check_field(L, handle, 2);
    lua_newtable(L);
    int fields = lua_gettop(L);
    lua_createtable(L, 0, 1);
    lua_pushvalue(L, 1);
    lua_pushcclosure(L, fields_index, 1);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, fields);

    kin_lua_push_new_metatable(L, &kin_lua_handle_class);
    lua_pushvalue(L, fields);
    lua_setfield(L, -2, "__index");
    lua_pushvalue(L, fields);
    kin_lua_pop_into_item(L, handle->world, KIN_VAULT_FIELDS, (int)handle->type);
    lua_setmetatable(L, 1);
    return push_and_cache_field(L, 1, fields);
}

void kin_lua_forget_fields(const kin_lua_world *world, kin_type type) {
    lua_State *vault = world->vault;
    if (type) {
        if (lua_rawgeti(vault, KIN_VAULT_FIELDS, type) == LUA_TTABLE) kin_lua_empty_slot(world, KIN_VAULT_TOP + 1);
        lua_pop(vault, 1);
        return;
    }
    for (lua_pushnil(vault); lua_next(vault, KIN_VAULT_FIELDS); lua_pop(vault, 1))
        kin_lua_empty_slot(world, KIN_VAULT_TOP + 2);
}

static int handle_new_index(lua_State *L) {
    kin_lua_error(L, "%s cannot be assigned to; write to an entity with world:set", kin_lua_describe(L, 1));
}

static int handle_to_string(lua_State *L) {
    const kin_lua_handle *handle = lua_touserdata(L, 1);
    lua_pushfstring(L, handle->field ? "%s.%s" : "%s", handle->owner->name, handle->name);
    return 1;
}

static const luaL_Reg handle_metamethods[] = {
    {"__index", handle_index}, {"__newindex", handle_new_index}, {"__tostring", handle_to_string}, {NULL, NULL}};

const kin_lua_class kin_lua_handle_class = {.name = "handle", .metamethods = handle_metamethods};
