/* The general path for spawning, for all that spawn_plain.c cannot do. It fills adjacent slots one column at a time. */
#include "entities/link_change.h"
#include "entities/link_fields.h"
#include "entities/tree.h"
#include "entities/value_plan.h"
#include "kin/unstable/unhooked.h"
#include "operations/refusal.h"
#include "storage/blocks.h"
#include "storage/edits.h"
#include "world/notes.h"

typedef struct new_run {
    uint32_t first;
    uint32_t count;
    size_t done; /* how many of the call's entities come before this run */
} new_run;

static void repeat_cell(char *cells, const void *value, size_t size, size_t count) {
    kin_copy_cell(cells, value, size);
    for (size_t filled = 1; filled < count; filled *= 2) {
        memcpy(cells + filled * size, cells, (filled < count - filled ? filled : count - filled) * size);
    }
}

kin_status kin_column_fill(kin_world *world, const kin_field_info *field, char *cells, const void *value,
                           uint32_t count, bool deep) {
    if (!kin_scalar_is_owned(field->scalar)) {
        repeat_cell(cells, value, field->size, count);
        return KIN_OK;
    }
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < count && status == KIN_OK; i++, cells += field->size) {
        kin_value_release(world, field->scalar, cells);
        status = kin_value_copy(world, field, cells, value, deep);
    }
    return status;
}

/*
 * Fills one type's columns for the run, from the plan's entries from `entry` to before `end`. A field with no entry of
 * its own comes from the last entry that gives a whole record, or else from the type's defaults.
 */
static kin_status fill_columns(kin_world *world, const kin_entry *entry, const kin_entry *end, const kin_block *block,
                               const new_run *run) {
    const kin_schema *schema = entry->type->schema;
    const kin_record_info *info = &schema->info.record;
    const char *record = info->defaults;
    bool deep = true;
    uint64_t given = 0; /* a bit for each of the first 64 fields that has an entry; later fields are written twice */
    for (const kin_entry *next = entry; next < end; next++) {
        if (next->field) {
            given |= kin_field_index(next) < 64 ? UINT64_C(1) << kin_field_index(next) : 0;
        } else if (next->data) {
            record = next->data;
            deep = next->deep;
            given = 0;
            entry = next + 1;
        }
    }
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < info->field_count && status == KIN_OK; i++) {
        if (i < 64 && (given >> i & 1)) continue;
        char *cells = kin_schema_cell(schema, block, i, run->first);
        status = kin_column_fill(world, &info->fields[i], cells, record + info->fields[i].offset, run->count, deep);
    }
    for (; entry < end && status == KIN_OK; entry++) {
        if (!entry->field) continue;
        size_t size = entry->field->size;
        char *cells = kin_schema_cell(schema, block, kin_field_index(entry), run->first);
        if (entry->per_entity) {
            memcpy(cells, (const char *)entry->data + run->done * size, run->count * size);
        } else {
            status = kin_column_fill(world, entry->field, cells, entry->data, run->count, entry->deep);
        }
    }
    return status;
}

static kin_status fill_buffers(kin_world *world, const kin_entry *entry, const kin_entry *end, const kin_block *block,
                               const new_run *run) {
    const kin_entry *last = end - 1;
    while (last > entry && !last->data)
        last--;
    kin_status status = KIN_OK;
    for (uint32_t slot = run->first; slot < run->first + run->count && status == KIN_OK; slot++) {
        status = kin_buffer_copy(world, last->type->schema, kin_block_buffer(block, slot), last->data, last->count,
                                 last->deep);
    }
    return status;
}

static const kin_entry *end_of_type(const kin_entry *entry, const kin_entry *end) {
    const kin_typedef *type = entry->type;
    while (entry < end && entry->type == type)
        entry++;
    return entry;
}

kin_status kin_plan_link_new(kin_world *world, const kin_plan *plan, kin_entity entity, size_t number) {
    for (size_t i = 0; i < plan->count; i++) {
        const kin_entry *entry = &plan->entries[i];
        if (kin_is_link(entry->type)) {
            if (entry->field) continue;
            const kin_entity *targets = entry->per_entity ? (const kin_entity *)entry->data + number : entry->data;
            kin_status status =
                kin_edges_assign(world, entry->type, entity, targets, entry->count, kin_entry_how(entry));
            if (status == KIN_OK && entry->type->store.pool)
                status =
                    kin_link_fields_store(world, entry, plan->entries + plan->count, entity, number, KIN_WRITE_NEW);
            if (status != KIN_OK) return status;
            /* This reorders only the new entity's own list, so it never needs undoing. */
            if (entry->count > 1 || entry->how) kin_edges_order(world, entry->type, entity, targets, entry->count);
        } else if (kin_has_hooks(entry->type, false) && (i == 0 || entry[-1].type != entry->type)) {
            if (!kin_journal_reserve(world, 1)) return KIN_ERR_NOMEM;
            kin_journal_add(world, entry->type, entity, 0, KIN_NOTE_TOGGLED, KIN_REMOVED);
        }
    }
    return KIN_OK;
}

static kin_status fill_run(kin_world *world, const kin_plan *plan, const new_run *run) {
    const kin_entry *plan_end = plan->entries + plan->count;
    bool has_more = false;
    kin_status status = KIN_OK;
    for (const kin_entry *entry = plan->entries, *end; entry < plan_end && status == KIN_OK; entry = end) {
        kin_typedef *type = entry->type;
        end = end_of_type(entry, plan_end);
        has_more |= kin_is_link(type) || type->store.hooked;
        if (kin_is_link(type)) continue;
        kin_block *block = kin_block_reserve(world, type, kin_slot_chunk(run->first));
        if (!block) return KIN_ERR_NOMEM;
        kin_block_mark_run(world, type, block, run->first, run->count);
        status = type->store.kind == KIN_BUFFER ? fill_buffers(world, entry, end, block, run)
                                                : fill_columns(world, entry, end, block, run);
    }
    for (uint32_t i = 0; has_more && i < run->count && status == KIN_OK; i++) {
        status = kin_plan_link_new(world, plan, kin_layout_entity(&world->layout, run->first + i), run->done + i);
    }
    return status;
}

static kin_status store_all(kin_world *world, const kin_plan *plan, size_t count, uint32_t cluster,
                            kin_entity *entities) {
    size_t mark = world->journal.notes.count;
    kin_placement placement;
    kin_status status = kin_placement_init(world, &world->slots, &placement, cluster, kin_plan_signature(plan), count);
    for (new_run run = {0}; run.done < count && status == KIN_OK; run.done += run.count) {
        status = kin_edit_take_slots(world, &placement, count - run.done, &run.first, &run.count);
        if (status == KIN_OK) status = fill_run(world, plan, &run);
    }
    status = kin_refusal_check_lists(world, mark, status);
    if (status != KIN_OK) return status;
    /*
     * The new ids are written to `entities` last, since the caller may have passed that same array as the targets of a
     * `per_entity` link.
     */
    for (size_t i = 0; entities && i < world->edits.count; i++) {
        const kin_edit *taken = &world->edits.items[i];
        for (uint32_t at = 0; at < taken->count; at++)
            *entities++ = kin_layout_entity(&world->layout, taken->slot + at);
    }
    return KIN_OK;
}

static kin_status attempt(kin_world *world, const kin_plan *plan, size_t count, uint32_t cluster,
                          kin_entity *entities) {
    kin_operation operation;
    kin_status status = kin_operation_begin(world, &operation);
    if (status != KIN_OK) return status;
    size_t chunk_count = world->slots.chunks.count;
    status = count > 0 ? store_all(world, plan, count, cluster, entities) : KIN_OK;
    kin_plan_keep_or_undo(world, &operation, chunk_count, status);
    return kin_operation_end(world, &operation, status);
}

static kin_status spawn(kin_world *world, size_t count, const kin_value *values, size_t value_count, uint32_t cluster,
                        kin_entity *entities, bool bulk, bool may_call_host) {
    if (kin_values_need_tree(world, values, value_count)) {
        kin_tree_use use = bulk ? KIN_TREE_SPAWN_MANY : KIN_TREE_SPAWN;
        return kin_tree_spawn(world, values, value_count, use, count, cluster, entities, may_call_host);
    }
    kin_plan plan;
    kin_plan_init(&plan);
    kin_status status = kin_plan_add(world, &plan, values, value_count, bulk);
    if (status == KIN_OK) status = attempt(world, &plan, count, cluster, entities);
    if (status == KIN_ERR_NOMEM && kin_storage_reclaim(world)) status = attempt(world, &plan, count, cluster, entities);
    kin_plan_free(world, &plan);
    return status;
}

kin_status kin_spawn(kin_world *world, const kin_value *values, size_t value_count, uint32_t cluster,
                     kin_entity *entity) {
    kin_entity spawned = kin_spawn_plain(world, values, value_count, cluster);
    kin_status status = spawned ? KIN_OK : spawn(world, 1, values, value_count, cluster, &spawned, false, true);
    if (entity) *entity = spawned;
    return status;
}

kin_status kin_spawn_unless_hooked(kin_world *world, const kin_value *values, size_t value_count, kin_entity *entity) {
    *entity = kin_spawn_plain(world, values, value_count, 0);
    return *entity ? KIN_OK : spawn(world, 1, values, value_count, 0, entity, false, false);
}

kin_status kin_spawn_many(kin_world *world, size_t count, const kin_value *values, size_t value_count, uint32_t cluster,
                          kin_entity *entities) {
    if (count > KIN_MAX_SLOTS - world->slots.alive_count) {
        return kin_fail(world, KIN_ERR_LIMIT, "a world holds at most %d entities", KIN_MAX_SLOTS);
    }
    return spawn(world, count, values, value_count, cluster, entities, true, true);
}
