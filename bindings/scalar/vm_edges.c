/* Reads, writes and makes the records of links without calling the world's methods. What could raise is left to Lua. */
#include "scalar/vm_edges.h"

#include "kin/link_fields.h"
#include "lua/access.h"
#include "lua/world_box.h"
#include "scalar/vm_loops.h"

/* ---- Refs ---- */

uint32_t kin_vm_look_up_edge(kin_vm *vm, const kin_store *store, const kin_vm_value *edge) {
    const kin_entity holder = kin_vm_edge_holder(edge);
    if (!kin_layout_alive(kin_layout_of(vm->world->core), holder)) return KIN_NO_RECORD;
    const uint32_t record = kin_link_record_of(store, holder, kin_vm_edge_target(edge));
    *kin_vm_hint_of(vm, edge) = (kin_vm_edge_hint){*edge, vm->memo_clock, record};
    return record;
}

static const kin_store *store_of(const kin_vm *vm, const kin_vm_value *edge) {
    return kin_layout_of(vm->world->core)->stores[kin_vm_detail(edge)];
}

static kin_lua_cached *find_field(const kin_vm *vm, const kin_link_pool *pool, const void *name) {
    kin_lua_cached *field = pool ? kin_lua_cache_probe(&kin_lua_box_of(vm->world)->cache, name, pool->type) : NULL;
    return field && kin_lua_is_scalar_entry(field) ? field : NULL;
}

kin_lua_cached *kin_vm_edge_field(kin_vm *vm, const kin_vm_value *edge, kin_vm_value *key) {
    if (kin_vm_tag_of(key) != KIN_VM_STRING) return NULL;
    return find_field(vm, store_of(vm, edge)->pool, kin_vm_address(vm, key));
}

static void *find_cell(kin_vm *vm, const kin_vm_value *edge, const kin_lua_cached *field, kin_access access) {
    const kin_store *store = store_of(vm, edge);
    const uint32_t record = field ? kin_vm_edge_record(vm, store, edge, access) : KIN_NO_RECORD;
    if (record == KIN_NO_RECORD) return NULL;
    return (char *)kin_link_block_of(store->pool, record) + field->offset +
           (size_t)kin_slot_index(record) * field->stride;
}

bool kin_vm_edge_get(kin_vm *vm, const kin_vm_value *edge, kin_vm_value *key, kin_vm_value *to) {
    const kin_lua_cached *field = kin_vm_edge_field(vm, edge, key);
    const void *cell = find_cell(vm, edge, field, KIN_READ);
    return cell && kin_vm_read_cell(vm, field->handle, field->scalar, cell, to);
}

bool kin_vm_edge_set(kin_vm *vm, const kin_vm_value *edge, kin_vm_value *key, kin_vm_value *value) {
    /* The value may hold the edge, which is then materialised too. */
    kin_vm_materialise(vm, value);
    if (kin_vm_tag_of(edge) != KIN_VM_EDGE || edge->info & KIN_VM_READ_ONLY) return false;
    const kin_lua_cached *field = kin_vm_edge_field(vm, edge, key);
    void *cell = find_cell(vm, edge, field, KIN_WRITE);
    return cell && kin_vm_write_cell(vm, field->handle, field->scalar, cell, value);
}

/* ---- The world's methods ---- */

static inline bool to_id(const kin_vm_value *value, kin_entity *entity) {
    int64_t id = 0;
    const bool is_integer = kin_vm_to_integer(value, &id);
    *entity = (kin_entity)id;
    return is_integer && *entity - 1 < KIN_ENTITY_LIMIT - 1;
}

/* Reads a call's world, entity and link type. Returns the type, or NULL unless the caller may read those links. */
static inline const kin_lua_handle *to_holder(kin_vm *vm, kin_vm_value *world, const kin_vm_value *id,
                                              kin_vm_value *name, kin_entity *holder) {
    const kin_vm_tag tag = kin_vm_tag_of(name);
    if (kin_vm_tag_of(world) != KIN_VM_USERDATA || kin_vm_address(vm, world) != vm->world || !to_id(id, holder) ||
        (tag != KIN_VM_USERDATA && tag != KIN_VM_STRING))
        return NULL;
    const kin_lua_handle *type =
        kin_lua_cache_probe(&kin_lua_box_of(vm->world)->cache, kin_vm_address(vm, name), 0)->handle;
    if (!type || type->field || !(KIN_LUA_LINK_KINDS >> type->kind & 1)) return NULL;
    return !vm->world->guest || kin_lua_can_access(vm->world, type->type, kin_slot(*holder), KIN_READ) ? type : NULL;
}

int32_t kin_vm_world_edge(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_entity holder, target;
    const kin_lua_handle *type = count >= 3 ? to_holder(vm, arguments, &arguments[1], &arguments[2], &holder) : NULL;
    if (!type || !type->store->pool) return KIN_VM_DECLINED;
    const kin_block *block = kin_lua_peek_block(type, holder);
    if (type->kind == KIN_LINK && (count == 3 || kin_vm_is_nil(&arguments[3])))
        target = block ? *kin_block_target(block, kin_slot(holder)) : 0;
    else if (count == 3 || !to_id(&arguments[3], &target))
        return KIN_VM_DECLINED;
    const uint32_t record = block && target ? kin_link_record_of(type->store, holder, target) : KIN_NO_RECORD;
    if (record == KIN_NO_RECORD)
        kin_vm_set_nil(&arguments[-1]);
    else
        kin_vm_new_edge(vm, type, holder, target, record, 0, &arguments[-1]);
    return 1;
}

size_t kin_vm_fill_edges(kin_vm *vm, kin_vm_value *const *arguments, int32_t count, kin_vm_loop *loop, size_t room) {
    kin_entity holder;
    const kin_lua_handle *type = count >= 3 ? to_holder(vm, arguments[0], arguments[1], arguments[2], &holder) : NULL;
    if (!type) return 0;
    const kin_links links = kin_links_of(type->store, kin_lua_peek_block(type, holder), kin_slot(holder));
    const size_t size = sizeof *loop + links.end * sizeof *loop->items;
    if (size > room) return size;
    uint32_t found = 0;
    for (uint32_t i = 0; i < links.end; i++) {
        loop->items[found].link = (kin_vm_link){links.targets[i], links.records ? links.records[i] : KIN_NO_RECORD};
        found += links.targets[i] != 0;
    }
    *loop = (kin_vm_loop){KIN_VM_LOOP_EDGES, 0, found, vm->memo_clock, type, holder};
    return size;
}

bool kin_vm_renew_link(const kin_vm *vm, const kin_vm_loop *loop, kin_vm_link *link) {
    const kin_store *store = loop->type->store;
    if (!kin_link_find(vm->world->core, loop->holder, loop->type->type, link->target, NULL)) return false;
    link->record = store->pool ? kin_link_record_of(store, loop->holder, link->target) : KIN_NO_RECORD;
    return true;
}

/* Converts a virtual table of numbers and booleans to values for kin_link_relate. Returns false for anything else. */
static bool read_fields(const kin_vm *vm, const kin_link_pool *pool, kin_vm_value *given, kin_value *values,
                        kin_lua_plain *cells, size_t *count) {
    const kin_vm_table *table = kin_vm_virtual(given);
    if (!table || !pool || table->item_count || !kin_vm_is_nil(&table->metatable)) return false;
    for (int32_t i = 0; i < table->field_count; i++) {
        const kin_lua_cached *field = find_field(vm, pool, table->fields[i].address);
        if (!field || !kin_vm_write_plain(field->scalar, &cells[i], &table->fields[i].value)) return false;
        values[i] = (kin_value){.field = field->handle->field, .data = &cells[i], .size = field->stride};
    }
    *count = (size_t)table->field_count;
    return true;
}

/* A call that would run Lua, for a hook or to copy an object among the defaults, is declined. So is one that fails. */
int32_t kin_vm_world_relate(kin_vm *vm, kin_vm_value *arguments, int32_t count) {
    kin_entity holder, target;
    kin_value values[KIN_VM_TABLE_SIZE];
    kin_lua_plain cells[KIN_VM_TABLE_SIZE];
    size_t value_count = 0;
    const kin_lua_handle *type = count >= 4 ? to_holder(vm, arguments, &arguments[1], &arguments[2], &holder) : NULL;
    if (!type || *vm->world->access.guard || type->store->hooked || !to_id(&arguments[3], &target))
        return KIN_VM_DECLINED;
    const kin_link_pool *pool = type->store->pool;
    if ((pool && kin_lua_defaults_hold_objects(pool->record)) ||
        !kin_layout_alive(kin_layout_of(vm->world->core), target) ||
        (count > 4 && !kin_vm_is_nil(&arguments[4]) &&
         !read_fields(vm, pool, &arguments[4], values, cells, &value_count)))
        return KIN_VM_DECLINED;
    bool is_new;
    const kin_status status =
        kin_link_relate(vm->world->core, holder, type->type, target, values, value_count, &is_new);
    kin_vm_expire_memos(vm);
    if (status != KIN_OK && status != KIN_EXISTS) return KIN_VM_DECLINED;
    kin_vm_set_boolean(&arguments[-1], is_new);
    return 1;
}
