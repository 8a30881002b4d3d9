/* Converting a type's data to a new declaration. New blocks are built beside the old, so that it can be undone. */
#include "declarations/migrate.h"
#include "storage/blocks.h"
#include "storage/kept.h"
#include "types/type_registry.h"
#include "world/world_state.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/*
 * One type's migration. It has room for three records: `old_record` in the old layout, `borrowed` in the new layout
 * with strings and objects that it does not own, and `owned` in the new layout with its own copies of them.
 */
typedef struct migrator {
    kin_world *world;
    const kin_typedef *type;
    const kin_schema *from;
    const kin_schema *to;
    void *old_record;
    void *borrowed;
    void *owned;
} migrator;

static bool runs_callback(const kin_schema *schema, uint32_t old_version) {
    return schema->migrate && schema->info.version != old_version;
}

static kin_status report_misfit(kin_world *world, const kin_schema *schema, const kin_field_info *field,
                                const kin_migration *migration) {
    kin_entity entity = migration->entity;
    const kin_field_info *old = kin_record_find(migration->old_info, field->name);
    kin_text name = kin_value_name(old, (const char *)migration->old_record + old->offset);
    if (field->enumeration && name.bytes) {
        return kin_fail(world, KIN_ERR_MIGRATION,
                        "%s.%s of entity %" PRIu64
                        " is \"%.*s\", which is not one of its names now; declare that name, "
                        "or give %s a new version and a migrate function",
                        schema->info.name, field->name, entity,
                        (int)(name.length < KIN_MAX_NAME_LENGTH ? name.length : KIN_MAX_NAME_LENGTH), name.bytes,
                        schema->info.name);
    }
    char length[16] = "";
    if (field->length) (void)snprintf(length, sizeof length, "[%" PRIu32 "]", field->length);
    return kin_fail(world, KIN_ERR_MIGRATION,
                    "%s.%s of entity %" PRIu64 " does not fit %s%s; give %s a new version and a migrate function",
                    schema->info.name, field->name, entity,
                    field->enumeration ? "an enum" : kin_scalar_name(field->scalar), length, schema->info.name);
}

/*
 * Copies one field's value. An object that is the field's default is copied deeply, so that records do not share it.
 * Any other object keeps its identity.
 */
static kin_status own_value(kin_world *world, const kin_schema *schema, const kin_field_info *field, void *to,
                            const void *from) {
    const char *defaults = schema->info.record.defaults;
    bool is_default = field->scalar == KIN_ANY && memcmp(from, defaults + field->offset, field->size) == 0;
    return kin_value_copy(world, field, to, from, is_default);
}

static kin_status own_record(kin_world *world, const kin_schema *schema, char *to, const char *from) {
    const kin_record_info *info = &schema->info.record;
    if (info->size) memset(to, 0, info->size);
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        kin_status status = own_value(world, schema, field, to + field->offset, from + field->offset);
        if (status == KIN_OK) continue;
        memset(to + field->offset, 0, field->size);
        kin_record_release(world, info, to);
        return status;
    }
    return KIN_OK;
}

static kin_status call_migrate(kin_world *world, const kin_schema *schema, const kin_migration *migration) {
    bool was_migrating = world->types.migrating, hook_failed = world->hook_failed;
    world->types.migrating = true;
    world->hook_failed = false;
    world->error_status = KIN_OK;
    world->layout.hook_depth++;
    kin_status status = schema->migrate(schema->hooks.context, migration);
    world->layout.hook_depth--;
    world->hook_failed = hook_failed;
    world->types.migrating = was_migrating;
    if (status == KIN_OK || status == KIN_ERR_NOMEM) return status;
    char reason[KIN_ERROR_SIZE];
    (void)snprintf(reason, sizeof reason, "%s", kin_world_error(world, status));
    return kin_fail(world, KIN_ERR_MIGRATION, "migrating %s of entity %" PRIu64 " failed: %s", schema->info.name,
                    migration->entity, reason);
}

/* Implements kin_migrate_record. `keeper` is the record's old block if that has kept values, and otherwise NULL. */
static kin_status migrate_record(kin_world *world, const kin_schema *schema, kin_migration *migration,
                                 const kin_block *keeper, void *borrowed, void *owned) {
    uint32_t slot = kin_slot(migration->entity);
    migration->world = world;
    migration->info = &schema->info.record;
    migration->record = borrowed;
    const kin_field_info *unfit =
        keeper ? kin_kept_convert(keeper, slot, migration->info, borrowed, migration->old_info, migration->old_record)
               : kin_record_convert(migration->info, borrowed, migration->old_info, migration->old_record);
    if (runs_callback(schema, migration->old_version)) {
        kin_status status = call_migrate(world, schema, migration);
        if (status != KIN_OK) return status;
    } else if (unfit) {
        return report_misfit(world, schema, kin_record_find(migration->info, unfit->name), migration);
    }
    if (keeper) kin_kept_restore(keeper, slot, migration->info, borrowed);
    return own_record(world, schema, owned, borrowed);
}

kin_status kin_migrate_record(kin_world *world, const kin_schema *schema, kin_migration *migration, void *borrowed,
                              void *owned) {
    return migrate_record(world, schema, migration, NULL, borrowed, owned);
}

static kin_status migrate_one(const migrator *self, uint32_t slot, const void *old_record, void *owned) {
    kin_migration migration = {.type = self->type->id,
                               .old_version = self->from->info.version,
                               .entity = kin_layout_entity(&self->world->layout, slot),
                               .old_info = &self->from->info.record,
                               .old_record = old_record};
    const kin_block *old = kin_store_block(&self->type->store, kin_slot_chunk(slot));
    return migrate_record(self->world, self->to, &migration, *kin_block_kept(old) ? old : NULL, self->borrowed, owned);
}

static kin_status migrate_buffer(const migrator *self, uint32_t slot, const kin_buffer *old, kin_buffer **buffer) {
    kin_status status = kin_buffer_resize(self->world, self->to, buffer, old->count);
    for (uint32_t i = 0; i < old->count && status == KIN_OK; i++) {
        status =
            migrate_one(self, slot, kin_buffer_record(self->from, old, i), kin_buffer_record(self->to, *buffer, i));
        if (status == KIN_OK) (*buffer)->count++;
    }
    return status;
}

static kin_status migrate_slot(const migrator *self, const kin_block *old, kin_block *block, uint32_t slot) {
    if (self->to->info.kind == KIN_BUFFER) {
        return migrate_buffer(self, slot, *kin_block_buffer(old, slot), kin_block_buffer(block, slot));
    }
    kin_block_gather(self->from, old, slot, self->old_record);
    kin_status status = migrate_one(self, slot, self->old_record, self->owned);
    if (status == KIN_OK) kin_block_scatter(self->to, block, slot, self->owned);
    return status;
}

/*
 * Returns whether whole columns can be copied or filled: the type is not a buffer, has no strings or objects and needs
 * no `migrate` callback, and each field is either unchanged or new.
 */
static bool moves_by_column(const migrator *self) {
    const kin_schema *to = self->to;
    if (to->info.kind == KIN_BUFFER || to->owns_values || runs_callback(to, self->from->info.version)) return false;
    for (uint32_t i = 0; i < to->info.record.field_count; i++) {
        const kin_field_info *field = &to->info.record.fields[i];
        const kin_field_info *old = kin_record_find(&self->from->info.record, field->name);
        if (old && !kin_field_same_type(old, field)) return false;
    }
    return true;
}

static void move_columns(const migrator *self, const kin_block *old, kin_block *block) {
    const kin_record_info *from = &self->from->info.record, *to = &self->to->info.record;
    for (uint32_t i = 0; i < to->field_count; i++) {
        const kin_field_info *field = &to->fields[i], *old_field = kin_record_find(from, field->name);
        char *column = kin_schema_cell(self->to, block, i, 0);
        size_t size = (size_t)KIN_CHUNK_SLOTS * field->size;
        if (old_field) {
            memcpy(column, kin_schema_cell(self->from, old, (uint32_t)(old_field - from->fields), 0), size);
            continue;
        }
        memcpy(column, (const char *)to->defaults + field->offset, field->size);
        for (size_t filled = field->size; filled < size; filled *= 2)
            memcpy(column + filled, column, filled);
    }
}

/*
 * Fills `block` with the migrated data of `old`. Each slot's mask bit is set before the slot is migrated, so that
 * freeing the block after a failure releases all that it owns.
 */
static kin_status fill_block(const migrator *self, uint32_t chunk, const kin_block *old, kin_block *block) {
    if (!*kin_block_kept(old) && moves_by_column(self)) {
        *block = *old;
        move_columns(self, old, block);
        return KIN_OK;
    }
    for (uint32_t index = 0, count = old->count; block->count < count; index++) {
        if (!kin_bit(old->mask, index)) continue;
        kin_set_bit(block->mask, index);
        block->count++;
        kin_status status = migrate_slot(self, old, block, chunk << KIN_CHUNK_BITS | index);
        if (status != KIN_OK) return status;
    }
    return KIN_OK;
}

static kin_status build_blocks(const migrator *self, kin_replaced *change) {
    change->blocks = (kin_block **)kin_alloc_zeroed(self->world, self->type->store.block_count * sizeof(kin_block *));
    if (!change->blocks) return KIN_ERR_NOMEM;
    change->block_count = self->type->store.block_count;
    for (uint32_t chunk = 0; chunk < change->block_count; chunk++) {
        const kin_block *old = kin_store_block(&self->type->store, chunk);
        if (!old) continue;
        change->blocks[chunk] = kin_alloc_zeroed(self->world, self->to->block_size);
        kin_status status = change->blocks[chunk] ? fill_block(self, chunk, old, change->blocks[chunk]) : KIN_ERR_NOMEM;
        if (status == KIN_OK)
            status = kin_kept_carry_over(self->world, self->type, self->to, old, change->blocks[chunk]);
        if (status != KIN_OK) return status;
    }
    return KIN_OK;
}

bool kin_migrate_changes_nothing(const kin_schema *from, const kin_schema *to) {
    const kin_record_info *old = &from->info.record, *record = &to->info.record;
    if (runs_callback(to, from->info.version) || old->field_count != record->field_count) return false;
    for (uint32_t i = 0; i < old->field_count; i++)
        if (old->fields[i].handle != record->fields[i].handle) return false;
    return true;
}

kin_status kin_migrate_blocks(kin_world *world, kin_replaced *change) {
    migrator self = {.world = world, .type = change->type, .from = change->type->schema, .to = change->schema};
    if (!kin_kind_has(self.to->info.kind, KIN_HAS_RECORDS) || self.type->store.block_count == 0) return KIN_OK;
    if (kin_migrate_changes_nothing(self.from, self.to)) return KIN_OK;
    size_t old_size = self.from->info.record.size, new_size = self.to->info.record.size;
    size_t stride = ((old_size > new_size ? old_size : new_size) / sizeof(uint64_t) + 1) * sizeof(uint64_t);
    char *records = kin_scratch_resize(world, NULL, 0, 3 * stride);
    if (!records) return KIN_ERR_NOMEM;
    self.old_record = records;
    self.borrowed = records + stride;
    self.owned = records + 2 * stride;
    kin_status status = build_blocks(&self, change);
    kin_scratch_resize(world, records, 3 * stride, 0);
    return status;
}

void kin_replaced_swap(kin_world *world, kin_replaced *change) {
    kin_typedef *type = change->type;
    for (uint32_t chunk = 0; chunk < change->block_count; chunk++) {
        kin_block *incoming = change->blocks[chunk], *outgoing = kin_store_block(&type->store, chunk);
        if (!incoming) continue;
        change->blocks[chunk] = outgoing;
        if (outgoing) {
            type->store.blocks[chunk] = incoming;
        } else {
            /* The type's block was empty and has been trimmed meanwhile, so its replacement is not needed. */
            kin_block_free(world, change->schema, incoming);
        }
    }
    kin_schema *former = type->schema;
    kin_types_install(world, type, change->schema);
    change->schema = former;
}

void kin_replaced_free(kin_world *world, kin_replaced *change) {
    for (uint32_t chunk = 0; chunk < change->block_count; chunk++)
        if (change->blocks[chunk]) kin_block_free(world, change->schema, change->blocks[chunk]);
    kin_free(world, (void *)change->blocks, change->block_count * sizeof(kin_block *));
    kin_schema_free(world, change->schema);
    *change = (kin_replaced){0};
}
