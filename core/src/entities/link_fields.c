/* Reading and writing the records of links. */
#include "entities/link_fields.h"

#include "entities/link_change.h"
#include "kin/link_fields.h"
#include "links/side_records.h"
#include "links/sources.h"
#include "storage/edits.h"
#include "types/type_registry.h"

#include <inttypes.h>

enum {
    CACHE_LINE = 64
};

static kin_status replace_value(kin_world *world, const kin_entry *entry, void *cell) {
    kin_text copy; /* also large enough for an object */
    kin_status status = kin_value_copy(world, entry->field, &copy, entry->data, entry->deep);
    if (status != KIN_OK) return status;
    kin_value_release(world, entry->field->scalar, cell);
    memcpy(cell, &copy, entry->field->size);
    return KIN_OK;
}

kin_status kin_link_fields_store(kin_world *world, const kin_entry *link, const kin_entry *end, kin_entity holder,
                                 size_t number, kin_field_writes writes) {
    const kin_link_pool *pool = link->type->store.pool;
    const kin_entity *targets = (const kin_entity *)link->data + (link->per_entity ? number : 0);
    kin_status status = KIN_OK;
    for (const kin_entry *entry = link + 1; entry < end && entry->type == link->type && entry->field; entry++) {
        bool owned = kin_scalar_is_owned(entry->field->scalar);
        if (writes == (owned ? KIN_WRITE_PLAIN : KIN_WRITE_OWNED) || !targets[entry->count]) continue;
        uint32_t record = kin_link_record_of(&link->type->store, holder, targets[entry->count]);
        if (record == KIN_NO_RECORD) continue;
        void *cell = kin_link_pool_cell(pool, (uint32_t)(entry->field - pool->record->fields), record);
        if (!owned) {
            size_t size = entry->field->size;
            kin_copy_cell(cell, (const char *)entry->data + (entry->per_entity ? number * size : 0), size);
        } else if (writes == KIN_WRITE_NEW) {
            status = replace_value(world, entry, cell);
        } else {
            status = kin_edit_value(world, entry->field, cell, entry->data, entry->deep);
        }
        if (status != KIN_OK) break;
    }
    return status;
}

kin_status kin_link_fields_store_last(kin_world *world, const kin_plan *plan, kin_entity holder) {
    const kin_entry *link = plan->entries, *end = link + plan->count;
    if (link->type->store.pool->schema->pool_owns_values) {
        kin_status status = kin_link_fields_store(world, link, end, holder, 0, KIN_WRITE_OWNED);
        (status == KIN_OK ? kin_edits_keep : kin_edits_undo)(world);
        if (status != KIN_OK) return status;
    }
    return kin_link_fields_store(world, link, end, holder, 0, KIN_WRITE_PLAIN);
}

const kin_record_info *kin_link_record_info(const kin_world *world, kin_type type) {
    const kin_typedef *link = kin_link_type(world, type);
    return link && link->store.pool ? link->store.pool->record : NULL;
}

kin_field kin_link_field_find(const kin_world *world, kin_type type, const char *name) {
    const kin_record_info *info = kin_link_record_info(world, type);
    const kin_field_info *field = info && name ? kin_record_find(info, name) : NULL;
    return field ? field->handle : 0;
}

static kin_status plan_value(kin_world *world, kin_plan *plan, kin_typedef *type, const kin_value *value) {
    const kin_record_info *info = type->store.pool->record;
    const kin_column *column = kin_field_column(world, value->field);
    if (value->field && (column->live != KIN_COLUMN_POOLED || column->store != &type->store.pool->store))
        return kin_fail(world, KIN_ERR_FIELD, "field %u is gone, or is not one of %s", value->field, kin_name_of(type));
    if (!value->data || value->size != (value->field ? column->size : info->size)) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "a value for %s has no data, or not the size of its field or record",
                        kin_name_of(type));
    }
    uint32_t index = value->field ? column->index : 0, end = value->field ? index + 1 : info->field_count;
    for (; index < end; index++) {
        kin_entry *entry = kin_plan_push(world, plan, type);
        if (!entry) return KIN_ERR_NOMEM;
        entry->field = &info->fields[index];
        entry->data = (const char *)value->data + (value->field ? 0 : entry->field->offset);
    }
    return KIN_OK;
}

kin_status kin_link_fields_overwrite(kin_world *world, const kin_plan *plan, kin_entity holder) {
    kin_status status = plan->count > 1 ? kin_begin_write(world, plan->entries->type->id) : KIN_OK;
    return status == KIN_OK && plan->count > 1 ? kin_link_fields_store_last(world, plan, holder) : status;
}

/* Returns the cell that points to the target's list in the inverse type, or NULL. */
static kin_list *const *inverse_list_cell(const kin_typedef *type, kin_entity target) {
    const kin_typedef *inverse = type->rules.inverse;
    if (!inverse || inverse->store.kind != KIN_LINKS) return NULL;
    const kin_block *block = kin_store_block(&inverse->store, kin_slot_chunk(kin_slot(target)));
    return block ? kin_block_list(block, kin_slot(target)) : NULL;
}

void kin_link_prefetch(const kin_world *world, const kin_store *store, kin_entity target) {
    const kin_typedef *type = (const kin_typedef *)store;
    if (kin_slot(target) < world->layout.slot_count) KIN_PREFETCH(&world->layout.states[kin_slot(target)]);
    if (type->indexed) kin_map_prefetch(&type->sources, target);
    KIN_PREFETCH(inverse_list_cell(type, target));
}

/* Starts to fetch the list that will hold the new link at its target, whose address kin_link_prefetch has fetched. */
static void prefetch_target_list(const kin_typedef *type, kin_entity target) {
    kin_list *const *cell = inverse_list_cell(type, target);
    const char *list = (const char *)(cell ? *cell : type->indexed ? kin_sources_of(type, target) : NULL);
    if (!list) return;
    KIN_PREFETCH(list);
    KIN_PREFETCH(list + CACHE_LINE);
}

static kin_status relate(kin_world *world, kin_entity entity, const kin_plan *plan, bool *is_new) {
    kin_typedef *type = plan->entries->type;
    kin_entity target = *(const kin_entity *)plan->entries->data;
    kin_status status = kin_link_add_with(world, type, entity, target, 0, plan->count > 1 ? plan : NULL);
    if (is_new) *is_new = status == KIN_OK || status == KIN_ERR_HOOK;
    bool exists = status == KIN_EXISTS || (status == KIN_ERR_DYING && kin_side_exists(type, entity, target));
    return exists ? kin_link_fields_overwrite(world, plan, entity) : status;
}

kin_status kin_link_relate(kin_world *world, kin_entity entity, kin_type type, kin_entity target,
                           const kin_value *values, size_t value_count, bool *is_new) {
    kin_typedef *link = kin_link_type(world, type);
    if (is_new) *is_new = false;
    if (!link) return kin_fail_type(world, type, "a link type");
    if (value_count > 0 && !link->store.pool)
        return kin_fail(world, KIN_ERR_FIELD, "%s has no fields", kin_name_of(link));
    prefetch_target_list(link, target);
    kin_plan plan;
    kin_plan_init(&plan);
    plan.entries[plan.count++] = (kin_entry){.type = link, .data = &target, .count = 1};
    kin_status status = KIN_OK;
    for (size_t i = 0; i < value_count && status == KIN_OK; i++)
        status = plan_value(world, &plan, link, &values[i]);
    if (status == KIN_OK) status = relate(world, entity, &plan, is_new);
    kin_plan_free(world, &plan);
    return status;
}

static kin_status check_record(kin_world *world, kin_type type, size_t size) {
    const kin_record_info *info = kin_link_record_info(world, type);
    if (!info) return kin_fail_type(world, type, "a link type with fields");
    if (size == info->size) return KIN_OK;
    return kin_fail(world, KIN_ERR_ARGUMENT, "a record of %s has %" PRIu32 " bytes, not %lu",
                    kin_name_of(kin_typedef_of(world, type)), info->size, (unsigned long)size);
}

static kin_status gather(kin_world *world, kin_type type, uint32_t number, void *record) {
    const kin_link_pool *pool = world->layout.stores[type]->pool;
    if (number == KIN_NO_RECORD) return KIN_MISSING;
    kin_await(world, type, KIN_READ);
    kin_block_gather(pool->schema, &kin_link_block_of(pool, number)->block, number, record);
    return KIN_OK;
}

kin_status kin_link_get(kin_world *world, kin_entity entity, kin_type type, kin_entity target, void *record,
                        size_t size) {
    kin_status status = check_record(world, type, size);
    if (status == KIN_OK) status = kin_check_alive(world, entity);
    if (status != KIN_OK) return status;
    return gather(world, type, kin_link_record_of(world->layout.stores[type], entity, target), record);
}

kin_status kin_hook_link_get(const kin_hook_call *call, void *record, size_t size) {
    if (!call->link_record) return kin_link_get(call->world, call->entity, call->type, call->target, record, size);
    kin_status status = check_record(call->world, call->type, size);
    return status == KIN_OK ? gather(call->world, call->type, call->link_record - 1, record) : status;
}

static void *find_cell(const kin_world *world, kin_entity entity, kin_type type, kin_entity target,
                       const kin_column *column) {
    const kin_typedef *link = kin_link_type(world, type);
    const kin_link_pool *pool = link ? link->store.pool : NULL;
    if (!pool || column->live != KIN_COLUMN_POOLED || column->store != &pool->store) return NULL;
    if (!kin_layout_alive(&world->layout, entity)) return NULL;
    uint32_t record = kin_link_record_of(&link->store, entity, target);
    return record == KIN_NO_RECORD ? NULL : kin_link_cell(pool, column, record);
}

const void *kin_link_field_read(kin_world *world, kin_entity entity, kin_type type, kin_entity target,
                                kin_field field) {
    const void *cell = find_cell(world, entity, type, target, kin_field_column(world, field));
    if (cell && world->layout.guard) kin_await(world, type, KIN_READ);
    return cell;
}

void *kin_link_field_write(kin_world *world, kin_entity entity, kin_type type, kin_entity target, kin_field field) {
    const kin_column *column = kin_field_column(world, field);
    void *cell = kin_scalar_is_owned(column->scalar) ? NULL : find_cell(world, entity, type, target, column);
    return cell && kin_begin_write(world, type) == KIN_OK ? cell : NULL;
}
