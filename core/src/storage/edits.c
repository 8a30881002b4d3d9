/* Changes to slots and cells that can be undone. */
#include "storage/edits.h"
#include "storage/blocks.h"
#include "world/world_state.h"

/* Reserves the next edit and returns it. The caller completes it by incrementing `edits.count`. */
static kin_edit *next_edit(kin_world *world, kin_edit_kind kind) {
    if (!KIN_SCRATCH_RESERVE(world, world->edits, 1)) return NULL;
    kin_edit *edit = &world->edits.items[world->edits.count];
    edit->kind = kind;
    return edit;
}

kin_status kin_edit_take_slots(kin_world *world, const kin_placement *placement, size_t wanted, uint32_t *first,
                               uint32_t *count) {
    kin_edit *edit = next_edit(world, KIN_EDIT_SLOTS);
    kin_status status = edit ? kin_slots_take(world, placement, wanted, first, count) : KIN_ERR_NOMEM;
    if (status != KIN_OK) return status;
    edit->slot = *first;
    edit->count = *count;
    world->edits.count++;
    return KIN_OK;
}

kin_status kin_buffer_copy(kin_world *world, const kin_schema *schema, kin_buffer **buffer, const void *records,
                           size_t count, bool deep) {
    const kin_record_info *info = &schema->info.record;
    kin_buffer *copy = NULL;
    kin_status status = kin_buffer_resize(world, schema, &copy, count);
    if (status != KIN_OK) return status;
    if (!schema->owns_values && count > 0) {
        memcpy(copy->records, records, count * info->size);
        copy->count = (uint32_t)count;
    }
    for (; copy->count < count; copy->count++) {
        const char *record = (const char *)records + (size_t)copy->count * info->size;
        status = kin_record_copy(world, info, kin_buffer_record(schema, copy, copy->count), record, deep);
        if (status == KIN_OK) continue;
        kin_buffer_free(world, schema, copy);
        return status;
    }
    *buffer = copy;
    return KIN_OK;
}

static kin_status fill_with_defaults(kin_world *world, const kin_schema *schema, kin_block *block, uint32_t slot) {
    const kin_record_info *info = &schema->info.record;
    if (schema->info.kind == KIN_BUFFER) return kin_buffer_resize(world, schema, kin_block_buffer(block, slot), 0);
    if (!schema->owns_values) {
        kin_block_scatter(schema, block, slot, info->defaults);
        return KIN_OK;
    }
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < info->field_count && status == KIN_OK; i++) {
        const char *value = (const char *)info->defaults + info->fields[i].offset;
        status = kin_value_copy(world, &info->fields[i], kin_schema_cell(schema, block, i, slot), value, true);
    }
    if (status != KIN_OK) kin_cells_release(world, schema, block, slot);
    return status;
}

kin_status kin_edit_add_type(kin_world *world, kin_typedef *type, uint32_t slot) {
    kin_edit *edit = next_edit(world, KIN_EDIT_TYPE);
    kin_block *block = edit ? kin_block_reserve(world, type, kin_slot_chunk(slot)) : NULL;
    kin_status status = block ? fill_with_defaults(world, type->schema, block, slot) : KIN_ERR_NOMEM;
    if (status != KIN_OK) return status;
    kin_block_mark(world, type, block, slot);
    edit->type = type;
    edit->slot = slot;
    world->edits.count++;
    return KIN_OK;
}

kin_status kin_edit_value(kin_world *world, const kin_field_info *field, void *cell, const void *value, bool deep) {
    kin_text copy; /* also large enough for an object */
    kin_edit *edit = next_edit(world, KIN_EDIT_VALUE);
    kin_status status = edit ? kin_value_copy(world, field, &copy, value, deep) : KIN_ERR_NOMEM;
    if (status != KIN_OK) return status;
    edit->scalar = field->scalar;
    edit->cell = cell;
    memcpy(&edit->old, cell, field->size);
    memcpy(cell, &copy, field->size);
    if (field->scalar == KIN_STRING) kin_text_index_note_cell(world, cell);
    world->edits.count++;
    return KIN_OK;
}

kin_status kin_edit_buffer(kin_world *world, kin_typedef *type, kin_buffer **cell, const void *records, size_t count,
                           bool deep) {
    kin_edit *edit = next_edit(world, KIN_EDIT_BUFFER);
    if (!edit) return KIN_ERR_NOMEM;
    edit->type = type;
    edit->cell = (void *)cell;
    edit->old.buffer = *cell;
    kin_status status = kin_buffer_copy(world, type->schema, cell, records, count, deep);
    if (status == KIN_OK) world->edits.count++;
    return status;
}

void kin_edits_keep(kin_world *world) {
    for (size_t i = 0; i < world->edits.count; i++) {
        kin_edit *edit = &world->edits.items[i];
        if (edit->kind == KIN_EDIT_VALUE) kin_value_release(world, edit->scalar, &edit->old);
        if (edit->kind == KIN_EDIT_BUFFER) kin_buffer_free(world, edit->type->schema, edit->old.buffer);
    }
    world->edits.count = 0;
}

static void undo(kin_world *world, const kin_edit *edit) {
    switch (edit->kind) {
    case KIN_EDIT_SLOTS:
        for (uint32_t slot = edit->slot; slot < edit->slot + edit->count; slot++) {
            kin_slot_strip(world, slot);
            kin_slot_release(world, slot, false);
        }
        break;
    case KIN_EDIT_TYPE: kin_slot_drop_type(world, edit->type, edit->slot); break;
    case KIN_EDIT_VALUE:
        kin_value_release(world, edit->scalar, edit->cell);
        memcpy(edit->cell, &edit->old, kin_scalar_size(edit->scalar));
        if (edit->scalar == KIN_STRING) kin_text_index_note_cell(world, edit->cell);
        break;
    case KIN_EDIT_BUFFER:
        kin_buffer_free(world, edit->type->schema, *(kin_buffer **)edit->cell);
        *(kin_buffer **)edit->cell = edit->old.buffer;
        break;
    }
}

void kin_edits_undo(kin_world *world) {
    while (world->edits.count > 0)
        undo(world, &world->edits.items[--world->edits.count]);
}
