/* Building the pools of link types anew when their fields or their inverses change. Records keep their numbers. */
#include "declarations/link_pools.h"

#include "declarations/migrate.h"
#include "links/side_records.h"

/* Returns the pool that either type of the pair has declared so far, so that fields can move to the other side. */
static const kin_link_pool *source_of(const kin_typedef *type) {
    const kin_typedef *inverse = type->rules.inverse;
    if (type->store.pool && type->store.pool == type->own_pool) return type->own_pool;
    return inverse && inverse->store.pool == inverse->own_pool ? inverse->own_pool : NULL;
}

static kin_store *inverse_store(const kin_typedef *type) {
    return type->rules.inverse ? &type->rules.inverse->store : NULL;
}

static kin_status migrate_records(kin_world *world, kin_pool_change *change, char *records, size_t stride) {
    const kin_link_pool *source = change->source;
    uint32_t holder_side = source->type != change->type->id;
    kin_status status = KIN_OK;
    for (uint32_t record = kin_link_pool_next(source, 0); record != KIN_NO_RECORD && status == KIN_OK;
         record = kin_link_pool_next(source, record + 1)) {
        const kin_link_block *old = kin_link_block_of(source, record);
        kin_block_gather(source->schema, &old->block, record, records);
        kin_migration migration = {.type = change->type->id,
                                   .old_version = source->schema->info.version,
                                   .entity = kin_link_end(old, holder_side, record),
                                   .old_info = source->record,
                                   .old_record = records};
        status = kin_link_pool_take_at(world, &change->built, record);
        if (status == KIN_OK)
            status =
                kin_migrate_record(world, change->built.schema, &migration, records + stride, records + 2 * stride);
        if (status == KIN_OK) {
            kin_block_scatter(change->built.schema, &kin_link_block_of(&change->built, record)->block, record,
                              records + 2 * stride);
        }
    }
    return status;
}

static kin_status migrate_pool(kin_world *world, kin_pool_change *change) {
    size_t old_size = change->source->record->size, new_size = change->built.record->size;
    size_t stride = ((old_size > new_size ? old_size : new_size) / sizeof(uint64_t) + 1) * sizeof(uint64_t);
    char *records = kin_scratch_resize(world, NULL, 0, 3 * stride);
    if (!records) return KIN_ERR_NOMEM;
    world->layout.guard |= KIN_GUARD_SEALED;
    ++*world->layout.epoch;
    kin_status status = migrate_records(world, change, records, stride);
    world->layout.guard &= ~(uint32_t)KIN_GUARD_SEALED;
    kin_scratch_resize(world, records, 3 * stride, 0);
    return status;
}

static kin_status add_change(kin_world *world, kin_typedef *type, kin_pool_changes *changes) {
    const kin_typedef *inverse = type->rules.inverse;
    if (inverse && inverse != type && inverse->schema->info.record.field_count > 0) {
        return kin_fail(world, KIN_ERR_RULE, "%s and its inverse %s share one record, so only one may declare fields",
                        kin_name_of(type), kin_name_of(inverse));
    }
    kin_pool_change change = {type, source_of(type), kin_link_pool_empty(type->schema), false};
    change.stays = change.source && change.source == type->own_pool && change.source->sides[1] == inverse_store(type) &&
                   kin_migrate_changes_nothing(change.source->schema, type->schema);
    if (!type->own_pool && (type->own_pool = kin_alloc_zeroed(world, sizeof *type->own_pool)) == NULL)
        return KIN_ERR_NOMEM;
    if (!KIN_SCRATCH_PUSH(world, *changes, change)) return KIN_ERR_NOMEM;
    return change.source && !change.stays ? migrate_pool(world, &changes->items[changes->count - 1]) : KIN_OK;
}

kin_status kin_pool_changes_migrate(kin_world *world, const kin_type_array *links, kin_pool_changes *changes) {
    kin_status status = KIN_OK;
    for (size_t i = 0; i < links->count && status == KIN_OK; i++) {
        kin_typedef *type = links->items[i];
        if (!type->withdrawn && type->schema->info.record.field_count > 0) status = add_change(world, type, changes);
    }
    return status;
}

static uint32_t former_record(const kin_pool_change *change, const kin_typedef *type, kin_entity holder,
                              kin_entity target) {
    if (!change->source || type->store.pool != change->source) return KIN_NO_RECORD;
    const uint32_t *cell = kin_side_record_cell(type, holder, target);
    return cell ? *cell : KIN_NO_RECORD;
}

/* Gives a link the record `former`, or a copy if another link has it, as when a symmetric link stops being one. */
static kin_status claim(kin_world *world, kin_link_pool *pool, uint32_t former, uint32_t *record) {
    *record = former;
    if (former != KIN_NO_RECORD && !kin_link_pool_is_held(pool, former, 0) && !kin_link_pool_is_held(pool, former, 1))
        return KIN_OK;
    kin_status status = kin_link_pool_take(world, pool, record);
    return status == KIN_OK && former != KIN_NO_RECORD ? kin_link_pool_copy(world, pool, *record, pool, former)
                                                       : status;
}

static kin_status assign_side(kin_world *world, kin_pool_change *change, const kin_typedef *type, kin_entity holder,
                              kin_entity target) {
    const kin_typedef *inverse = type->rules.inverse;
    uint32_t side = type != change->type;
    bool mirrored = inverse && (inverse != type || holder != target) && kin_layout_alive(&world->layout, target) &&
                    kin_side_exists(inverse, target, holder);
    if (mirrored && (inverse == type ? holder > target : side == 1)) return KIN_OK;
    uint32_t former = former_record(change, type, holder, target);
    uint32_t mirrors = mirrored ? former_record(change, inverse, target, holder) : KIN_NO_RECORD;
    if (mirrors < former) former = mirrors;
    if (inverse == type && former != KIN_NO_RECORD)
        side = kin_link_end(kin_link_block_of(change->source, former), 0, former) != holder;
    uint32_t record;
    kin_status status = claim(world, &change->built, former, &record);
    if (status != KIN_OK) return status;
    kin_link_pool_set_end(&change->built, record, side, holder);
    kin_link_pool_set_end(&change->built, record, !side, target);
    kin_link_pool_hold(&change->built, record, side);
    if (mirrored) kin_link_pool_hold(&change->built, record, !side);
    return KIN_OK;
}

static kin_status assign_type(kin_world *world, kin_pool_change *change, const kin_typedef *type) {
    kin_status status = KIN_OK;
    uint32_t slot = 0;
    for (kin_entity holder; status == KIN_OK && (holder = kin_link_next_holder(world, type, &slot));) {
        status = kin_side_reserve_records(world, type, kin_store_find(&type->store, slot - 1), slot - 1);
        kin_targets targets = kin_targets_of(type, holder);
        for (uint32_t i = 0; i < targets.end && status == KIN_OK; i++) {
            if (targets.items[i]) status = assign_side(world, change, type, holder, targets.items[i]);
        }
    }
    ++*world->layout.epoch;
    return status;
}

kin_status kin_pool_changes_assign(kin_world *world, kin_pool_changes *changes) {
    kin_status status = KIN_OK;
    for (size_t i = 0; i < changes->count && status == KIN_OK; i++) {
        kin_pool_change *change = &changes->items[i];
        const kin_typedef *inverse = change->type->rules.inverse;
        if (change->stays) continue;
        status = assign_type(world, change, change->type);
        if (status == KIN_OK && inverse && inverse != change->type) status = assign_type(world, change, inverse);
    }
    return status;
}

static const kin_pool_change *change_of(const kin_pool_changes *changes, const kin_typedef *type) {
    for (size_t i = 0; i < changes->count; i++) {
        if (changes->items[i].type == type || changes->items[i].type == type->rules.inverse) return &changes->items[i];
    }
    return NULL;
}

static void detach(kin_world *world, kin_typedef *type, bool keeps_records) {
    if (!type->store.pool) return;
    for (size_t i = 0; i < type->fields.count; i++)
        world->layout.columns[type->fields.items[i]].live = KIN_COLUMN_GONE;
    if (type->store.pool == type->own_pool && !keeps_records) kin_link_pool_clear(world, type->own_pool);
    type->store.pool = NULL;
    type->store.pool_side = 0;
    type->store.revision++;
}

static void number_sides(kin_link_pool *pool) {
    for (uint32_t record = kin_link_pool_next(pool, 0); record != KIN_NO_RECORD;
         record = kin_link_pool_next(pool, record + 1)) {
        const kin_link_block *block = kin_link_block_of(pool, record);
        for (uint32_t side = 0; side < 2; side++) {
            if (!kin_link_pool_is_held(pool, record, side)) continue;
            *kin_side_record_cell(kin_side_type(pool, side), kin_link_end(block, side, record),
                                  kin_link_end(block, !side, record)) = record;
        }
    }
}

static void attach(kin_world *world, kin_pool_change *change) {
    kin_typedef *type = change->type;
    kin_link_pool *pool = type->own_pool;
    pool->store.kind = change->built.store.kind;
    pool->store.revision++;
    pool->schema = type->schema;
    pool->record = &type->schema->info.record;
    pool->type = type->id;
    pool->sides[0] = &type->store;
    pool->sides[1] = inverse_store(type);
    for (uint32_t side = 2; side-- > 0;) {
        if (!pool->sides[side]) continue;
        pool->sides[side]->pool = pool;
        pool->sides[side]->pool_side = side;
        pool->sides[side]->revision++;
    }
    for (uint32_t i = 0; i < pool->record->field_count; i++) {
        kin_column *column = &world->layout.columns[pool->record->fields[i].handle];
        column->store = &pool->store;
        column->column = type->schema->columns[i];
        column->index = (uint16_t)i;
        column->live = KIN_COLUMN_POOLED;
    }
    if (change->stays) return;
    kin_link_pool_swap(world, pool, &change->built);
    number_sides(pool);
    kin_link_pool_retire_all(world, pool);
}

void kin_pool_changes_install(kin_world *world, const kin_type_array *links, kin_pool_changes *changes,
                              size_t note_mark) {
    /* A removed link's note keeps its record only if the type's new pool has taken that record over. */
    for (size_t i = note_mark; i < world->journal.notes.count; i++) {
        kin_note *note = &world->journal.notes.items[i];
        const kin_pool_change *change = note->record ? change_of(changes, note->type) : NULL;
        if (!change || change->source != note->type->store.pool) note->record = 0;
    }
    for (size_t i = 0; i < links->count; i++) {
        const kin_pool_change *change = links->items[i]->store.pool ? change_of(changes, links->items[i]) : NULL;
        detach(world, links->items[i], change && change->stays);
    }
    for (size_t i = 0; i < changes->count; i++)
        attach(world, &changes->items[i]);
    ++*world->layout.epoch;
}

void kin_pool_changes_free(kin_world *world, kin_pool_changes *changes) {
    for (size_t i = 0; i < changes->count; i++)
        kin_link_pool_clear(world, &changes->items[i].built);
    KIN_SCRATCH_RELEASE(world, *changes);
}
