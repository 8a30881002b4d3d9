/* Accesses refs, views, handles and the world's look-ups directly in memory. What could raise is left to Lua. */
#include "lua/access.h"
#include "lua/cached_access.h"
#include "lua/handle_cache.h"
#include "lua/handles.h"
#include "lua/objects.h"
#include "lua/push.h"
#include "lua/refs.h"
#include "lua/values.h"
#include "lua/world_box.h"
#include "scalar/vm_ops.h"

#include <string.h>

/* ---- Cells ---- */

static void read_text(kin_vm *vm, kin_text text, kin_vm_value *to) {
    const uint32_t at = kin_vm_hash_text(text);
    const kin_text known = vm->cache->texts[at].text;
    if (known.bytes && known.length == text.length &&
        (!text.length || memcmp(known.bytes, text.bytes, text.length) == 0)) {
        kin_vm_copy(to, &vm->cache->texts[at].string);
        return;
    }
    kin_lua_push_text(vm->L, text);
    kin_vm_take_new(vm, KIN_VM_STRING, to);
}

bool kin_vm_read_cell(kin_vm *vm, const kin_lua_handle *field, kin_scalar scalar, const void *cell, kin_vm_value *to) {
    vm->gain += KIN_VM_GAIN_FIELD;
    if (kin_vm_read_plain(scalar, cell, to)) return true;
    if (field->enumeration) {
        const char *name = kin_enum_name(field->enumeration, *(const uint8_t *)cell);
        if (name) read_text(vm, (kin_text){name, strlen(name)}, to);
        return name != NULL;
    }
    switch (scalar) {
    case KIN_I8: kin_vm_set_integer(to, *(const int8_t *)cell); break;
    case KIN_I16: kin_vm_set_integer(to, *(const int16_t *)cell); break;
    case KIN_U8: kin_vm_set_integer(to, *(const uint8_t *)cell); break;
    case KIN_U16: kin_vm_set_integer(to, *(const uint16_t *)cell); break;
    case KIN_U32: kin_vm_set_integer(to, *(const uint32_t *)cell); break;
    case KIN_ENTITY: kin_vm_set_entity(to, *(const kin_entity *)cell); break;
    case KIN_STRING: read_text(vm, *(const kin_text *)cell, to); break;
    case KIN_ANY: kin_vm_read_object(vm, *(const kin_object *)cell, to); break;
    default: {
        const int64_t wide = *(const int64_t *)cell;
        if (KIN_LUAJIT && (wide > KIN_LUA_MAX_I64 || wide < -KIN_LUA_MAX_I64)) return false;
        kin_vm_set_integer(to, wide);
    }
    }
    return true;
}

bool kin_vm_write_cell(kin_vm *vm, const kin_lua_handle *field, kin_scalar scalar, void *cell,
                       const kin_vm_value *value) {
    vm->gain += KIN_VM_GAIN_FIELD;
    if (kin_vm_write_plain(scalar, cell, value)) return true;
    return kin_lua_store_scalar(vm->L, field, scalar, cell, kin_vm_stack_index(vm, value));
}

/*
 * Looks up `key` in the world's handle cache. With `owner` 0, the key is a handle or a type's name; otherwise it is the
 * name of a field of the type `owner`. The entry's `handle` is NULL if the cache lacks the key.
 */
static inline kin_lua_cached *find_entry(const kin_vm *vm, kin_vm_value *key, kin_type owner) {
    const kin_vm_tag tag = kin_vm_tag_of(key);
    const void *address = tag == KIN_VM_STRING || tag == KIN_VM_USERDATA ? kin_vm_address(vm, key) : NULL;
    return kin_lua_cache_probe(&kin_lua_box_of(vm->world)->cache, address, owner);
}

/* ---- Virtual refs and views ---- */

static const kin_block *find_view_block(kin_vm *vm, const kin_vm_value *view, const kin_lua_handle **type) {
    /* The handle exists, so this does not allocate. */
    *type = kin_lua_type_handle(vm->L, vm->world, kin_vm_detail(view));
    return kin_kind_has((*type)->kind, KIN_HAS_LIST) ? kin_lua_find_block(*type, view->entity, KIN_READ) : NULL;
}

static uint32_t view_length(const kin_lua_handle *type, const kin_block *block, kin_entity entity) {
    const uint32_t slot = kin_slot(entity);
    return type->kind == KIN_BUFFER ? (*kin_block_buffer(block, slot))->count : (*kin_block_list(block, slot))->count;
}

bool kin_vm_ref_length(kin_vm *vm, const kin_vm_value *ref, kin_vm_value *to) {
    const kin_lua_handle *type;
    const kin_block *block = find_view_block(vm, ref, &type);
    if (block) kin_vm_set_integer(to, view_length(type, block, ref->entity));
    return block != NULL;
}

bool kin_vm_ref_item(kin_vm *vm, const kin_vm_value *view, const kin_vm_value *key, kin_vm_value *to) {
    const kin_lua_handle *type;
    int64_t position;
    if (kin_vm_tag_of(view) != KIN_VM_REF || !kin_vm_to_integer(key, &position) || position < 1) return false;
    const kin_block *block = find_view_block(vm, view, &type);
    if (!block) return false;
    if (position > view_length(type, block, view->entity)) {
        kin_vm_set_nil(to);
    } else if (type->kind == KIN_BUFFER) {
        kin_lua_ref record = kin_lua_ref_to(type, view->entity, view->info & KIN_VM_READ_ONLY);
        record.position = (uint32_t)position - 1;
        kin_lua_push_shared_ref(vm->L, &record, false);
        kin_vm_take_new(vm, KIN_VM_USERDATA, to);
    } else {
        kin_vm_set_entity(to, kin_link_at(vm->world->core, view->entity, type->type, (size_t)position - 1));
    }
    return true;
}

static void *find_ref_cell(const kin_vm *vm, kin_lua_cached *found, const kin_vm_value *ref, kin_vm_value *key,
                           kin_access access) {
    const bool is_known = kin_vm_is_interned(key) && found->key == key->address && found->owner == kin_vm_detail(ref);
    void *cell = is_known ? kin_lua_cached_cell(found, ref->entity, access) : NULL;
    if (cell) return cell;
    const kin_lua_cached *entry = find_entry(vm, key, kin_vm_detail(ref));
    /* The fields of links are cached under a link type too, but the view of its list has none. */
    if (!entry->handle || entry->handle->kind != KIN_COMPONENT) return NULL;
    *found = *entry;
    return kin_lua_cached_cell(found, ref->entity, access);
}

bool kin_vm_ref_get(kin_vm *vm, kin_lua_cached *found, const kin_vm_value *ref, kin_vm_value *key, kin_vm_value *to) {
    if (kin_vm_is_number(key)) return kin_vm_ref_item(vm, ref, key, to);
    const void *cell = find_ref_cell(vm, found, ref, key, KIN_READ);
    return cell && kin_vm_read_cell(vm, found->handle, found->scalar, cell, to);
}

bool kin_vm_ref_set(kin_vm *vm, kin_lua_cached *found, const kin_vm_value *ref, kin_vm_value *key,
                    kin_vm_value *value) {
    if (ref->info & KIN_VM_READ_ONLY) return false;
    kin_vm_materialise(vm, value);
    void *cell = find_ref_cell(vm, found, ref, key, KIN_WRITE);
    return cell && kin_vm_write_cell(vm, found->handle, found->scalar, cell, value);
}

/* ---- Userdata ---- */

/* Returns the userdata's memory if it is a ref of this world. */
static const kin_lua_ref *to_ref(kin_vm *vm, kin_vm_value *object) {
    const kin_vm_value *indexer = kin_vm_metafield(vm, object, KIN_VM_WORD_INDEX);
    if (!indexer || kin_vm_tag_of(indexer) != KIN_VM_FUNCTION ||
        lua_tocfunction(vm->L, kin_vm_slot(indexer)) != vm->cache->ref_indexer)
        return NULL;
    const kin_lua_ref *ref = kin_vm_address(vm, object);
    return ref->type->world == vm->world ? ref : NULL;
}

/*
 * Sets `to` to the world's method named `key`, or returns false to leave the look-up to Lua. No script can reach the
 * world's table of methods to change it, so a method stays cached once it is found.
 */
static bool find_world_method(kin_vm *vm, kin_vm_value *world, kin_vm_value *key, kin_vm_value *to) {
    kin_vm_cache *cache = vm->cache;
    const uint32_t at = kin_vm_bucket(key->address);
    if (cache->world_methods[at].name != key->address) {
        if (cache->world_methods[at].name) return false;
        kin_vm_value *methods = kin_vm_metafield(vm, world, KIN_VM_WORD_INDEX), method;
        if (!methods || !kin_vm_is_table(methods)) return false;
        kin_vm_raw_get(vm, methods, key, &method);
        if (kin_vm_tag_of(&method) != KIN_VM_FUNCTION) return false;
        kin_vm_address(vm, &method);
        const uint32_t callee = kin_vm_learn_callee(vm->L, cache, vm->pool, kin_vm_slot(&method));
        kin_vm_push(vm, &method);
        method.info = kin_vm_info(KIN_VM_FUNCTION, callee, -kin_vm_add_to_pool(vm->L, cache, vm->pool));
        kin_vm_expire_memos(vm);
        cache->world_methods[at].function = method;
        cache->world_methods[at].name = key->address;
    }
    kin_vm_copy(to, &cache->world_methods[at].function);
    return true;
}

bool kin_vm_index_userdata(kin_vm *vm, kin_vm_value *object, kin_vm_value *key, kin_vm_value *to) {
    if (kin_vm_address(vm, object) == vm->world)
        return kin_vm_is_interned(key) && find_world_method(vm, object, key, to);
    const kin_lua_handle *type = find_entry(vm, object, 0)->handle;
    if (type) {
        const kin_lua_handle *field = type->field ? NULL : find_entry(vm, key, type->type)->handle;
        if (!field || !kin_lua_column(field)->live || kin_kind_has(type->kind, KIN_HAS_TARGETS)) return false;
        *to = (kin_vm_value){.address = field, .info = KIN_VM_USERDATA};
        return true;
    }
    const kin_lua_ref *ref = to_ref(vm, object);
    kin_lua_cached *field = ref ? find_entry(vm, key, ref->type->type) : NULL;
    const void *cell = ref ? kin_lua_find_ref_cell(ref, field, KIN_READ) : NULL;
    return cell && kin_vm_read_cell(vm, field->handle, field->scalar, cell, to);
}

bool kin_vm_assign_userdata(kin_vm *vm, kin_vm_value *object, kin_vm_value *key, kin_vm_value *value) {
    kin_vm_materialise(vm, value);
    const kin_lua_ref *ref = to_ref(vm, object);
    if (!ref || ref->read_only) return false;
    kin_lua_cached *field = find_entry(vm, key, ref->type->type);
    void *cell = kin_lua_find_ref_cell(ref, field, KIN_WRITE);
    return cell && kin_vm_write_cell(vm, field->handle, field->scalar, cell, value);
}

/* ---- The world's methods. `arguments` starts with the world and an entity. ---- */

/* Returns false unless the first argument is the walk's world, and the second an id. */
static inline bool to_entity(const kin_vm *vm, kin_vm_value *arguments, kin_entity *entity) {
    int64_t id;
    if (kin_vm_tag_of(arguments) != KIN_VM_USERDATA || kin_vm_address(vm, arguments) != vm->world ||
        !kin_vm_to_integer(&arguments[1], &id))
        return false;
    *entity = (kin_entity)id;
    return *entity < KIN_ENTITY_LIMIT;
}

/* Returns the entry's handle if it is a type's, and this access to the entity is permitted. Otherwise returns NULL. */
static inline const kin_lua_handle *usable_type(const kin_vm *vm, const kin_lua_cached *entry, kin_entity entity,
                                                kin_access access) {
    const kin_lua_handle *type = entry->handle;
    if (!type || type->field || (type->kind == KIN_OBJECT && vm->world->guest)) return NULL;
    return kin_lua_can_access(vm->world, type->type, kin_slot(entity), access) ? type : NULL;
}

int32_t kin_vm_world_get(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_entity entity;
    if (count < 3 || !to_entity(vm, arguments, &entity)) return KIN_VM_DECLINED;
    kin_lua_cached *entry = find_entry(vm, &arguments[2], 0);
    const kin_lua_handle *type = usable_type(vm, entry, entity, KIN_READ);
    if (!type) {
        const void *cell = kin_lua_cached_cell(entry, entity, KIN_READ);
        return cell && kin_vm_read_cell(vm, entry->handle, entry->scalar, cell, &arguments[-1]) ? 1 : KIN_VM_DECLINED;
    }
    const kin_block *block = kin_lua_peek_block(type, entity);
    if (block)
        kin_vm_type_value(vm, type, block, entity, false, &arguments[-1]);
    else
        kin_vm_set_nil(&arguments[-1]);
    return 1;
}

int32_t kin_vm_world_set(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_entity entity;
    if (count < 4 || !to_entity(vm, arguments, &entity)) return KIN_VM_DECLINED;
    kin_vm_value *value = &arguments[3];
    kin_vm_materialise(vm, value);
    kin_lua_cached *entry = find_entry(vm, &arguments[2], 0);
    const kin_lua_handle *type = usable_type(vm, entry, entity, KIN_WRITE);
    if (!type) {
        void *cell = kin_lua_cached_cell(entry, entity, KIN_WRITE);
        return cell && kin_vm_write_cell(vm, entry->handle, entry->scalar, cell, value) ? 0 : KIN_VM_DECLINED;
    }
    const kin_block *block =
        type->kind == KIN_OBJECT && !kin_vm_is_nil(value) ? kin_lua_peek_block(type, entity) : NULL;
    if (!block) return KIN_VM_DECLINED;
    const int index = kin_vm_stack_index(vm, value);
    return kin_lua_store_object(vm->L, vm->world, kin_lua_object_cell(block, kin_slot(entity)), index)
               ? 0
               : KIN_VM_DECLINED;
}

int32_t kin_vm_world_has(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_entity entity;
    if (count < 3 || !to_entity(vm, arguments, &entity)) return KIN_VM_DECLINED;
    bool has = true;
    for (int32_t i = 2; i < count; i++) {
        const kin_lua_handle *type = usable_type(vm, find_entry(vm, &arguments[i], 0), entity, KIN_NO_ACCESS);
        if (!type) return KIN_VM_DECLINED;
        has = has && kin_lua_peek_block(type, entity);
    }
    kin_vm_set_boolean(&arguments[-1], has);
    return 1;
}

/* Returns the targets as a virtual table, and declines if there are more than KIN_VM_TABLE_SIZE. */
int32_t kin_vm_world_targets(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_entity entity;
    if (count < 3 || !to_entity(vm, arguments, &entity)) return KIN_VM_DECLINED;
    if (vm->used_tables == UINT32_MAX) kin_vm_free_tables(vm);
    const kin_lua_handle *type = usable_type(vm, find_entry(vm, &arguments[2], 0), entity, KIN_READ);
    if (!type || !kin_kind_has(type->kind, KIN_HAS_TARGETS)) return KIN_VM_DECLINED;
    kin_entity targets[KIN_VM_TABLE_SIZE];
    if (kin_link_count(vm->world->core, entity, type->type) > KIN_VM_TABLE_SIZE) return KIN_VM_DECLINED;
    const int32_t length = (int32_t)kin_link_targets(vm->world->core, entity, type->type, targets, KIN_VM_TABLE_SIZE);
    kin_vm_table *table = kin_vm_new_table(vm, length, 0, &arguments[-1]);
    for (; table->item_count < length; table->item_count++)
        kin_vm_set_entity(&table->items[table->item_count], targets[table->item_count]);
    return 1;
}

int32_t kin_vm_world_alive(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_entity entity;
    if (count < 2 || !to_entity(vm, arguments, &entity)) return KIN_VM_DECLINED;
    kin_vm_set_boolean(&arguments[-1], kin_layout_alive(kin_layout_of(vm->world->core), entity));
    return 1;
}
