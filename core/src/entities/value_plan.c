/* Checking the values of one call, and putting them in declaration order. */
#include "entities/value_plan.h"

#include "kin/buffer.h"
#include "storage/link_list.h"
#include "types/type_registry.h"

#include <stdlib.h>
#include <string.h>

void kin_plan_free(kin_world *world, kin_plan *plan) {
    if (plan->entries != plan->room) kin_scratch_resize(world, plan->entries, plan->capacity * sizeof(kin_entry), 0);
}

static bool grow(kin_world *world, kin_plan *plan) {
    kin_entry *entries = kin_scratch_resize(world, NULL, 0, plan->capacity * 2 * sizeof *entries);
    if (!entries) return false;
    memcpy(entries, plan->entries, plan->count * sizeof *entries);
    kin_plan_free(world, plan);
    plan->entries = entries;
    plan->capacity *= 2;
    return true;
}

static inline kin_entry *push(kin_world *world, kin_plan *plan, kin_typedef *type) {
    if (plan->count == plan->capacity && !grow(world, plan)) return NULL;
    kin_entry *entry = &plan->entries[plan->count];
    *entry = (kin_entry){.type = type, .order = (uint32_t)plan->count++};
    return entry;
}

kin_entry *kin_plan_push(kin_world *world, kin_plan *plan, kin_typedef *type) {
    return push(world, plan, type);
}

static kin_status refuse_size(kin_world *world, const kin_entry *entry, size_t given, size_t expected) {
    return kin_fail(world, KIN_ERR_ARGUMENT, "a value of %s%s%s has %lu bytes, but %lu were given",
                    kin_name_of(entry->type), entry->field ? "." : "", entry->field ? entry->field->name : "",
                    (unsigned long)expected, (unsigned long)given);
}

static kin_status count_items(kin_world *world, kin_entry *entry, size_t size, size_t item_size, size_t limit) {
    entry->count = item_size ? size / item_size : 0;
    if (entry->count * item_size != size) return refuse_size(world, entry, size, item_size);
    if (entry->count <= limit) return KIN_OK;
    return kin_fail(world, KIN_ERR_LIMIT, "%s can hold at most %lu items", kin_name_of(entry->type),
                    (unsigned long)limit);
}

static kin_status check_whole(kin_world *world, kin_entry *entry, size_t size) {
    size_t record_size = entry->type->schema->info.record.size;
    switch (entry->type->store.kind) {
    case KIN_LINK:
        if (!entry->data) return kin_fail(world, KIN_ERR_ARGUMENT, "%s needs a target", kin_name_of(entry->type));
        entry->count = 1;
        return size == sizeof(kin_entity) ? KIN_OK : refuse_size(world, entry, size, sizeof(kin_entity));
    case KIN_LINKS:
        return entry->data ? count_items(world, entry, size, sizeof(kin_entity), KIN_MAX_LIST_LENGTH) : KIN_OK;
    case KIN_BUFFER: return entry->data ? count_items(world, entry, size, record_size, KIN_MAX_BUFFER_LENGTH) : KIN_OK;
    default: return !entry->data || size == record_size ? KIN_OK : refuse_size(world, entry, size, record_size);
    }
}

static kin_status check_per_entity(kin_world *world, const kin_entry *entry, bool bulk) {
    bool can_vary = entry->field ? !kin_scalar_is_owned(entry->field->scalar) : entry->type->store.kind == KIN_LINK;
    if (bulk && can_vary && entry->data) return KIN_OK;
    return kin_fail(world, KIN_ERR_ARGUMENT,
                    "%s: only kin_spawn_many takes a value for each entity, and only of numbers and single links",
                    kin_name_of(entry->type));
}

/* Adds a field of a link. The entries of one type keep their order, so it will follow the entry with its target. */
static kin_status add_link_field(kin_world *world, kin_plan *plan, const kin_value *value, bool bulk) {
    const kin_column *column = &world->layout.columns[value->field];
    kin_typedef *type = kin_typedef_of(world, value->type ? value->type : column->type);
    if (!type || !type->store.pool || &type->store.pool->store != column->store)
        return kin_fail(world, KIN_ERR_FIELD, "field %u is not one of that link type", (unsigned)value->field);
    kin_entry *entry = push(world, plan, type);
    if (!entry) return KIN_ERR_NOMEM;
    entry->field = &type->store.pool->record->fields[column->index];
    entry->data = value->data;
    entry->count = value->target_index;
    entry->per_entity = value->per_entity;
    entry->deep = bulk;
    if (!value->data || value->size != column->size)
        return refuse_size(world, entry, value->data ? value->size : 0, column->size);
    return value->per_entity ? check_per_entity(world, entry, bulk) : KIN_OK;
}

static kin_status check_link_fields(kin_world *world, const kin_plan *plan) {
    const kin_entry *link = NULL;
    for (const kin_entry *entry = plan->entries; entry < plan->entries + plan->count; entry++) {
        if (!kin_is_link(entry->type)) continue;
        if (!entry->field) {
            link = entry;
        } else if (!link || link->type != entry->type || entry->count >= link->count) {
            return kin_fail(world, KIN_ERR_ARGUMENT, "%s.%s is given for a target that no earlier value has",
                            kin_name_of(entry->type), entry->field->name);
        }
    }
    return KIN_OK;
}

static kin_status add_value(kin_world *world, kin_plan *plan, const kin_value *value, bool bulk,
                            bool *has_link_fields) {
    if (value->nested) return kin_fail(world, KIN_ERR_ARGUMENT, "only a spawn or a prefab takes nested entities");
    const kin_column *column = kin_field_column(world, value->field);
    if (column->live == KIN_COLUMN_POOLED) {
        *has_link_fields = true;
        return add_link_field(world, plan, value, bulk);
    }
    if (value->field && (column->live != KIN_COLUMN_STORED || (value->type && value->type != column->type))) {
        return kin_fail(world, KIN_ERR_FIELD, "field %u is gone, or is not one of that component",
                        (unsigned)value->field);
    }
    kin_typedef *type = value->field ? (kin_typedef *)column->store : kin_typedef_of(world, value->type);
    if (!type) return kin_fail_type(world, value->type, "a type");
    kin_entry *entry = push(world, plan, type);
    if (!entry) return KIN_ERR_NOMEM;
    entry->data = value->data;
    entry->per_entity = value->per_entity;
    entry->deep = bulk;
    kin_status status = KIN_OK;
    if (!value->field) {
        status = check_whole(world, entry, value->size);
    } else if (value->data) {
        entry->field = &type->schema->info.record.fields[column->index];
        if (value->size != column->size) status = refuse_size(world, entry, value->size, column->size);
    }
    return status == KIN_OK && value->per_entity ? check_per_entity(world, entry, bulk) : status;
}

static int compare_entries(const void *a, const void *b) {
    const kin_entry *first = a;
    const kin_entry *second = b;
    if (first->type != second->type) return first->type->id < second->type->id ? -1 : 1;
    return first->order < second->order ? -1 : 1;
}

static void sort(kin_plan *plan) {
    if (plan->count > KIN_PLAN_ROOM) qsort(plan->entries, plan->count, sizeof *plan->entries, compare_entries);
    for (kin_entry *next = plan->entries + 1; next < plan->entries + plan->count; next++) {
        if (next[-1].type->id <= next->type->id) continue;
        kin_entry moved = *next;
        kin_entry *at = next;
        for (; at > plan->entries && at[-1].type->id > moved.type->id; at--)
            *at = at[-1];
        *at = moved;
    }
}

kin_status kin_plan_add(kin_world *world, kin_plan *plan, const kin_value *values, size_t count, bool bulk) {
    bool has_link_fields = false;
    for (size_t i = 0; i < count; i++) {
        kin_status status = add_value(world, plan, &values[i], bulk, &has_link_fields);
        if (status != KIN_OK) return status;
    }
    sort(plan);
    return has_link_fields ? check_link_fields(world, plan) : KIN_OK;
}

uint64_t kin_plan_signature(const kin_plan *plan) {
    uint64_t signature = 0;
    const kin_typedef *last = NULL;
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->entries[i].type == last) continue;
        last = plan->entries[i].type;
        signature += last->schema->identity;
    }
    return signature;
}
