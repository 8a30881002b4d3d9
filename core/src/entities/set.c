/* Storing values on an existing entity, and removing its types. */
#include "entities/link_change.h"
#include "entities/link_fields.h"
#include "entities/tree.h"
#include "entities/value_plan.h"
#include "kin/link.h"
#include "links/sides.h"
#include "operations/edges.h"
#include "operations/journal.h"
#include "operations/refusal.h"
#include "storage/blocks.h"
#include "storage/edits.h"
#include "types/type_registry.h"
#include "world/notes.h"

static kin_status add_type(kin_world *world, kin_typedef *type, kin_entity entity) {
    bool has_hooks = kin_has_hooks(type, false);
    if (has_hooks && !kin_journal_reserve(world, 1)) return KIN_ERR_NOMEM;
    kin_status status = kin_edit_add_type(world, type, kin_slot(entity));
    if (status == KIN_OK && has_hooks) kin_journal_add(world, type, entity, 0, KIN_NOTE_TOGGLED, KIN_REMOVED);
    return status;
}

/*
 * If `owned` is set, writes the entry's string and object fields, as edits that can fail and be undone. Otherwise it
 * writes the entry's other fields, which cannot fail and cannot be undone.
 */
static kin_status write_fields(kin_world *world, const kin_entry *entry, uint32_t slot, bool owned) {
    const kin_schema *schema = entry->type->schema;
    const kin_block *block = entry->type->store.blocks[kin_slot_chunk(slot)];
    uint32_t index = entry->field ? kin_field_index(entry) : 0;
    uint32_t end = entry->field ? index + 1 : schema->info.record.field_count;
    kin_status status = KIN_OK;
    for (; index < end && status == KIN_OK; index++) {
        const kin_field_info *field = &schema->info.record.fields[index];
        if (kin_scalar_is_owned(field->scalar) != owned) continue;
        const char *value = (const char *)entry->data + (entry->field ? 0 : field->offset);
        void *cell = kin_schema_cell(schema, block, index, slot);
        if (owned) {
            status = kin_edit_value(world, field, cell, value, entry->deep);
        } else {
            kin_copy_cell(cell, value, field->size);
        }
    }
    return status;
}

static kin_status store_undoable(kin_world *world, const kin_entry *entry, const kin_entry *end, kin_entity entity) {
    kin_typedef *type = entry->type;
    uint32_t slot = kin_slot(entity);
    bool absent = !kin_store_find(&type->store, slot);
    if (entry->field && kin_is_link(type)) return KIN_OK;
    if (absent && kin_status_of(world, entity) != KIN_OK) return KIN_ERR_DYING;
    if (kin_is_link(type)) {
        kin_status status = kin_edges_assign(world, type, entity, entry->data, entry->count, kin_entry_how(entry));
        if (status != KIN_OK || !type->store.pool) return status;
        return kin_link_fields_store(world, entry, end, entity, 0, KIN_WRITE_OWNED);
    }
    kin_status status = absent ? add_type(world, type, entity) : KIN_OK;
    if (status != KIN_OK || !entry->data) return status;
    if (type->store.kind != KIN_BUFFER)
        return type->schema->owns_values ? write_fields(world, entry, slot, true) : KIN_OK;
    kin_buffer **buffer = kin_block_buffer(type->store.blocks[kin_slot_chunk(slot)], slot);
    return kin_edit_buffer(world, type, buffer, entry->data, entry->count, entry->deep);
}

kin_status kin_plan_store_undoable(kin_world *world, const kin_plan *plan, kin_entity entity) {
    for (size_t i = 0; i < plan->count; i++) {
        kin_status status = store_undoable(world, &plan->entries[i], plan->entries + plan->count, entity);
        if (status != KIN_OK) return status;
    }
    return KIN_OK;
}

void kin_plan_store_rest(kin_world *world, const kin_plan *plan, kin_entity entity) {
    for (size_t i = 0; i < plan->count; i++) {
        const kin_entry *entry = &plan->entries[i];
        if (!entry->data || entry->type->store.kind == KIN_BUFFER) continue;
        if (!kin_is_link(entry->type)) {
            write_fields(world, entry, kin_slot(entity), false);
        } else if (!entry->field) {
            kin_edges_order(world, entry->type, entity, entry->data, entry->count);
            if (entry->type->store.pool)
                kin_link_fields_store(world, entry, plan->entries + plan->count, entity, 0, KIN_WRITE_PLAIN);
        }
    }
}

kin_status kin_plan_store(kin_world *world, const kin_plan *plan, kin_entity entity) {
    size_t mark = world->journal.notes.count;
    kin_status status = kin_refusal_check_lists(world, mark, kin_plan_store_undoable(world, plan, entity));
    if (status == KIN_OK) kin_plan_store_rest(world, plan, entity);
    return status;
}

void kin_plan_keep_or_undo(kin_world *world, const kin_operation *operation, size_t chunk_count, kin_status status) {
    if (status == KIN_OK) {
        kin_edits_keep(world);
        return;
    }
    kin_journal_undo(world, operation->mark);
    kin_edits_undo(world);
    kin_chunks_truncate(world, (uint32_t)chunk_count);
}

/*
 * Begins the operation that stores the plan. A plan that has no links and only overwrites types that the entity has is
 * not a structural change. It is allowed in a frozen world, and waits only for the jobs that use those types.
 */
static kin_status begin_storing(kin_world *world, const kin_plan *plan, kin_entity entity, kin_operation *operation) {
    for (size_t i = 0; i < plan->count; i++) {
        const kin_typedef *type = plan->entries[i].type;
        if (kin_is_link(type) || !kin_store_find(&type->store, kin_slot(entity)))
            return kin_operation_begin(world, operation);
        kin_status status = kin_begin_write(world, type->id);
        if (status != KIN_OK) return status;
    }
    kin_operation_open(world, operation);
    return KIN_OK;
}

static kin_status store(kin_world *world, const kin_plan *plan, kin_entity entity) {
    kin_operation operation;
    kin_status status = begin_storing(world, plan, entity, &operation);
    if (status != KIN_OK) return status;
    size_t chunk_count = world->slots.chunks.count;
    if (world->layout.hooked & KIN_HOOKED_PREFAB) status = kin_tree_apply_prefabs(world, plan, entity);
    if (status == KIN_OK) status = kin_plan_store_undoable(world, plan, entity);
    status = kin_refusal_check_lists(world, operation.mark, status);
    if (status == KIN_OK) kin_plan_store_rest(world, plan, entity);
    kin_plan_keep_or_undo(world, &operation, chunk_count, status);
    return kin_operation_end(world, &operation, status);
}

/* Sets a single link that is the call's only value. As in kin_link_add, the old target's on_delete runs first. */
static kin_status set_single_link(kin_world *world, kin_entity entity, const kin_plan *plan, kin_entity target) {
    kin_typedef *type = plan->entries->type;
    if (kin_side_exists(type, entity, target)) return kin_link_fields_overwrite(world, plan, entity);
    if (kin_status_of(world, entity) != KIN_OK) return KIN_ERR_DYING;
    kin_status status = kin_link_add_with(world, type, entity, target, 0, plan->count > 1 ? plan : NULL);
    return status == KIN_ERR_DYING ? KIN_OK : status;
}

/* Returns whether the plan has only one single link, and perhaps its fields. */
static bool is_single_link(const kin_plan *plan) {
    if (plan->count == 0 || plan->entries->type->store.kind != KIN_LINK) return false;
    for (size_t i = 1; i < plan->count; i++) {
        if (plan->entries[i].type != plan->entries->type || !plan->entries[i].field) return false;
    }
    return true;
}

static kin_status store_or_link(kin_world *world, const kin_plan *plan, kin_entity entity) {
    const kin_entry *first = plan->entries;
    if (is_single_link(plan) && *(const kin_entity *)first->data) {
        return set_single_link(world, entity, plan, *(const kin_entity *)first->data);
    }
    kin_status status = store(world, plan, entity);
    return status == KIN_ERR_NOMEM && kin_storage_reclaim(world) ? store(world, plan, entity) : status;
}

kin_status kin_set(kin_world *world, kin_entity entity, const kin_value *values, size_t value_count) {
    kin_plan plan;
    kin_plan_init(&plan);
    kin_status status = kin_plan_add(world, &plan, values, value_count, false);
    if (status == KIN_OK) status = kin_check_alive(world, entity);
    if (status == KIN_OK) status = store_or_link(world, &plan, entity);
    kin_plan_free(world, &plan);
    return status;
}

/* Adds the type, if the entity lacks it, without an operation. Returns its block, or NULL if an operation is needed. */
static inline kin_block *add_without_operation(kin_world *world, kin_typedef *type, kin_entity entity) {
    if (!kin_is_plain(type) || !kin_can_change_now(world) || kin_status_of(world, entity) != KIN_OK) return NULL;
    uint32_t slot = kin_slot(entity);
    kin_block *block = kin_store_block(&type->store, kin_slot_chunk(slot));
    if (!block || kin_bit(block->mask, kin_slot_index(slot))) return block;
    if (type->store.kind != KIN_TAG) kin_block_scatter(type->schema, block, slot, type->schema->info.record.defaults);
    kin_block_mark(world, type, block, slot);
    return block;
}

kin_status kin_set_field(kin_world *world, kin_entity entity, kin_field field, const void *data, size_t size) {
    if (!field) return kin_fail(world, KIN_ERR_FIELD, "0 is no field");
    const kin_column *column = kin_field_column(world, field);
    if (data && column->live == KIN_COLUMN_STORED && size == column->size) {
        const kin_block *block = add_without_operation(world, (kin_typedef *)column->store, entity);
        void *cell = block ? kin_block_cell(block, column, kin_slot(entity)) : kin_field_write(world, entity, field);
        if (cell) {
            kin_copy_cell(cell, data, size);
            return KIN_OK;
        }
    }
    return kin_set(world, entity, &(kin_value){.field = field, .data = data, .size = size}, 1);
}

kin_status kin_add(kin_world *world, kin_entity entity, kin_type type) {
    kin_typedef *added = kin_typedef_of(world, type);
    if (added && add_without_operation(world, added, entity)) return KIN_OK;
    return kin_set(world, entity, &(kin_value){.type = type}, 1);
}

static kin_status remove_value(kin_world *world, kin_typedef *type, kin_entity entity) {
    if (type->store.hooked) {
        if (!kin_journal_reserve(world, 1)) return KIN_ERR_NOMEM;
        if (!kin_journal_run_delete_hooks(world, type, entity, 0, 0, KIN_REMOVED)) return KIN_OK;
    }
    kin_slot_drop_type(world, type, kin_slot(entity));
    return KIN_OK;
}

kin_status kin_remove(kin_world *world, kin_entity entity, kin_type type) {
    kin_typedef *removed = kin_typedef_of(world, type);
    if (!removed) return kin_fail_type(world, type, "a type");
    kin_status status = kin_check_alive(world, entity);
    if (status != KIN_OK) return status;
    kin_block *block = kin_store_find(&removed->store, kin_slot(entity));
    if (!block) return KIN_MISSING;
    if (kin_is_plain(removed) && kin_can_change_now(world)) {
        kin_block_unmark(world, removed, block, kin_slot(entity));
        return KIN_OK;
    }
    kin_operation operation;
    status = kin_operation_begin(world, &operation);
    if (status != KIN_OK) return status;
    status = kin_is_link(removed) ? kin_edges_remove_all(world, removed, entity, KIN_REMOVED, true)
                                  : remove_value(world, removed, entity);
    return kin_operation_end(world, &operation, status);
}
