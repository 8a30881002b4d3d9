/*
 * Loads the records of links. They are staged in a pool of their own. Once the arrivals are in place, and before their
 * links are reconciled, each of their sides gets a record: that of an inverse side which stayed loaded, or else the
 * saved one, or else the defaults.
 */
#include "declarations/migrate.h"
#include "links/side_records.h"
#include "snapshot/load.h"
#include "types/enums.h"

kin_link_pool *kin_load_pool_for(const kin_loader *loader, const kin_staged_type *staged_type) {
    kin_link_pool *pool = staged_type->type && staged_type->saved->links.count ? staged_type->type->store.pool : NULL;
    if (!pool || pool->schema->info.transient) return NULL;
    if (pool->type == staged_type->type->id) return pool;
    /* The fields have moved to the inverse since the save. If that had records too, then its own are loaded. */
    for (uint32_t i = 0; i < loader->image.type_count; i++) {
        const kin_staged_type *other = &loader->staged_types[i];
        if (other->type == kin_side_type(pool, 0) && other->saved->links.count) return NULL;
    }
    return pool;
}

/* ---- Staging ---- */

typedef struct staging {
    kin_link_pool *pool;
    kin_object_site site;
    uint32_t record;
    void *borrowed;
    void *owned;
} staging;

static kin_status out_of_range(kin_loader *loader, const kin_link_pool *pool) {
    return kin_fail(loader->world, KIN_ERR_DAMAGED, "the snapshot is damaged: %s has a value that is out of range",
                    pool->schema->info.name);
}

static kin_status stage_ends(kin_loader *loader, kin_staged_type *staged_type, const kin_image_link_block *saved) {
    kin_link_pool *pool = staged_type->records;
    uint32_t row = 0;
    KIN_EACH_BIT(index, saved->mask) {
        uint32_t record = saved->number << KIN_CHUNK_BITS | index;
        kin_status status = kin_link_pool_take_at(loader->world, pool, record);
        if (status != KIN_OK) return status;
        for (uint32_t side = 0; side < 2; side++) {
            kin_entity end = kin_image_link_end(saved, side, row);
            if (end == 0 || end >= KIN_ENTITY_LIMIT) return out_of_range(loader, pool);
            kin_link_pool_set_end(pool, record, side ^ staged_type->type->store.pool_side, end);
        }
        row++;
    }
    return KIN_OK;
}

static kin_status stage_columns(kin_loader *loader, kin_link_pool *pool, const kin_image_link_block *saved) {
    const uint8_t *from = saved->data;
    for (uint32_t i = 0; i < pool->record->field_count; i++) {
        const kin_field_info *field = &pool->record->fields[i];
        if (field->enumeration && !kin_enum_holds(field->enumeration, from, saved->count))
            return out_of_range(loader, pool);
        for (kin_bit_run run = {0}; kin_snapshot_mask_next_run(saved->mask, &run);) {
            size_t size = (size_t)(run.end - run.first) * field->size;
            void *cells = kin_link_pool_cell(pool, i, saved->number << KIN_CHUNK_BITS | run.first);
            if (!kin_snapshot_cells_decode(cells, from, size, field->scalar)) return out_of_range(loader, pool);
            from += size;
        }
    }
    return KIN_OK;
}

static kin_status migrate_row(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    const staging *stage = context;
    const kin_schema *schema = stage->pool->schema;
    kin_migration migration = {.type = stage->site.type,
                               .old_version = stage->site.version,
                               .entity = stage->site.entity,
                               .old_info = info,
                               .old_record = record};
    kin_status status = kin_migrate_record(loader->world, schema, &migration, stage->borrowed, stage->owned);
    if (status == KIN_OK)
        kin_block_scatter(schema, &kin_link_block_of(stage->pool, stage->record)->block, stage->record, stage->owned);
    return status;
}

static kin_status stage_rows(kin_loader *loader, staging *stage, const kin_record_info *info,
                             const kin_image_link_block *saved) {
    kin_image_rows rows = kin_load_rows(loader, info, saved->data, saved->count);
    KIN_EACH_BIT(index, saved->mask) {
        stage->record = saved->number << KIN_CHUNK_BITS | index;
        stage->site.entity = kin_link_end(kin_link_block_of(stage->pool, stage->record), 0, stage->record);
        kin_status status = kin_load_row(loader, &rows, &stage->site, migrate_row, stage);
        if (status != KIN_OK) return status;
    }
    return KIN_OK;
}

kin_status kin_load_stage_link_records(kin_loader *loader, kin_staged_type *staged_type, void *borrowed, void *owned) {
    const kin_link_pool *pool = kin_load_pool_for(loader, staged_type);
    if (!pool) return KIN_OK;
    if (!KIN_SCRATCH_NEW(loader->world, staged_type->records, 1)) return KIN_ERR_NOMEM;
    *staged_type->records = kin_link_pool_empty(pool->schema);
    const kin_image_links *saved = &staged_type->saved->links;
    uint32_t version = staged_type->saved->version;
    staging stage = {staged_type->records, {.type = pool->type, .version = version}, 0, borrowed, owned};
    bool bulk = !pool->schema->pool_owns_values && kin_load_has_same_fields(pool->schema, &saved->record, version);
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < saved->block_count && status == KIN_OK; i++) {
        status = stage_ends(loader, staged_type, &saved->blocks[i]);
        if (status != KIN_OK) break;
        status = bulk ? stage_columns(loader, stage.pool, &saved->blocks[i])
                      : stage_rows(loader, &stage, &saved->record, &saved->blocks[i]);
    }
    return status;
}

void kin_load_free_link_records(kin_world *world, const kin_staged_type *staged_type) {
    if (staged_type->records) kin_link_pool_clear(world, staged_type->records);
    KIN_SCRATCH_FREE(world, staged_type->records, 1);
}

/* ---- Attaching ---- */

typedef struct attaching {
    kin_loader *loader;
    kin_link_pool *pool;
    size_t lacking;  /* how many sides have no record yet */
    uint32_t wanted; /* the number for the next new record, if that is free; or KIN_NO_RECORD */
} attaching;

static kin_status clear_numbers(attaching *self, const kin_typedef *type) {
    kin_world *world = self->loader->world;
    for (kin_holders holders = kin_holders_in(world, type, &self->loader->arrived); kin_holders_next(&holders);) {
        kin_status status = kin_side_reserve_records(world, type, (kin_block *)holders.block, holders.slot);
        if (status != KIN_OK) return status;
        uint32_t count = kin_holders_targets(&holders).count;
        memset(kin_side_records_of(type, holders.entity), 0xff, count * sizeof(uint32_t));
        self->lacking += count;
    }
    return KIN_OK;
}

static kin_status find_record(attaching *self, const kin_typedef *type, kin_entity holder, kin_entity target,
                              uint32_t *record) {
    kin_world *world = self->loader->world;
    if (kin_slot_chunk(self->wanted) >= KIN_MAX_POOL_BLOCKS || kin_link_pool_has(self->pool, self->wanted) ||
        kin_side_inverse_record(world, type, holder, target) != KIN_NO_RECORD)
        return kin_side_find_record(world, type, holder, target, record);
    kin_status status = kin_link_pool_take_at(world, self->pool, *record = self->wanted);
    if (status == KIN_OK) kin_side_set_ends(type, *record, holder, target);
    return status;
}

/* Gives a side its record if it lacks one. A new record is a copy of `from` in `source`, unless `source` is NULL. */
static kin_status attach_side(attaching *self, const kin_typedef *type, kin_entity holder, kin_entity target,
                              const kin_link_pool *source, uint32_t from) {
    kin_world *world = self->loader->world;
    bool is_alive = type && kin_layout_alive(&world->layout, holder);
    uint32_t record, *cell = is_alive ? kin_side_record_cell(type, holder, target) : NULL;
    if (!cell || *cell != KIN_NO_RECORD) return KIN_OK;
    kin_status status = find_record(self, type, holder, target, &record);
    if (status != KIN_OK) return status;
    bool is_new = !kin_link_pool_is_held(self->pool, record, 0) && !kin_link_pool_is_held(self->pool, record, 1);
    *cell = record;
    kin_link_pool_hold(self->pool, record, kin_side_of_holder(type, holder, record));
    self->lacking--;
    return is_new && source ? kin_link_pool_copy(world, self->pool, record, source, from) : KIN_OK;
}

/*
 * Copies the staged records, which are in `source`, to the links between their ends, or with `reversed` to the opposite
 * links. A returning record takes its former number if that is still free, so that streaming keeps the pool's order.
 */
static kin_status attach_copies(attaching *self, const kin_image_links *saved, const kin_link_pool *source,
                                bool reversed) {
    bool is_returning = self->loader->mode == KIN_LOAD_RETURN && !reversed;
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < saved->block_count && self->lacking > 0 && status == KIN_OK; i++) {
        const kin_link_block *block = kin_link_block_of(source, saved->blocks[i].number << KIN_CHUNK_BITS);
        size_t row = 0;
        KIN_EACH_BIT(index, saved->blocks[i].mask) {
            uint32_t from = saved->blocks[i].number << KIN_CHUNK_BITS | index;
            kin_entity holder = kin_link_end(block, reversed, from), target = kin_link_end(block, !reversed, from);
            if (is_returning) self->wanted = kin_load32(saved->blocks[i].former_numbers + row++ * sizeof(uint32_t));
            status = attach_side(self, kin_side_type(self->pool, 0), holder, target, source, from);
            if (status == KIN_OK)
                status = attach_side(self, kin_side_type(self->pool, 1), target, holder, source, from);
            if (status != KIN_OK) break;
        }
    }
    self->wanted = KIN_NO_RECORD;
    return status;
}

/* Puts the staged records in the place of the emptied pool's, so that they keep their numbers. */
static void attach_in_place(attaching *self, kin_link_pool *staged) {
    kin_world *world = self->loader->world;
    kin_link_pool_swap(world, self->pool, staged);
    for (uint32_t record = kin_link_pool_next(self->pool, 0); record != KIN_NO_RECORD;
         record = kin_link_pool_next(self->pool, record + 1))
        self->lacking -= kin_sides_attach_record(world, self->pool, record);
    kin_link_pool_retire_all(world, self->pool);
}

static kin_status attach_saved(attaching *self, const kin_staged_type *staged_type) {
    const kin_link_pool *source = staged_type->records;
    kin_status status = KIN_OK;
    if (self->loader->mode == KIN_LOAD_REPLACE) {
        attach_in_place(self, staged_type->records);
        source = self->pool;
    } else {
        if (self->loader->mode == KIN_LOAD_ADD) kin_load_redirect_link_records(self->loader, staged_type);
        status = attach_copies(self, &staged_type->saved->links, source, false);
    }
    /* If the type has stopped being symmetric, each direction of a saved link becomes a link of its own. */
    bool was_symmetric = strcmp(staged_type->saved->inverse, staged_type->saved->name) == 0;
    return status == KIN_OK && was_symmetric ? attach_copies(self, &staged_type->saved->links, source, true) : status;
}

static kin_status attach_defaults(attaching *self, const kin_typedef *type) {
    kin_status status = KIN_OK;
    kin_holders holders = kin_holders_in(self->loader->world, type, &self->loader->arrived);
    while (self->lacking > 0 && status == KIN_OK && kin_holders_next(&holders)) {
        kin_targets targets = kin_holders_targets(&holders);
        for (uint32_t i = 0; i < targets.end && status == KIN_OK; i++)
            status = attach_side(self, type, holders.entity, targets.items[i], NULL, 0);
    }
    return status;
}

static kin_status attach_pool(kin_loader *loader, kin_link_pool *pool) {
    attaching self = {loader, pool, 0, KIN_NO_RECORD};
    uint32_t type_count = pool->sides[1] && pool->sides[1] != pool->sides[0] ? 2 : 1;
    kin_status status = KIN_OK;
    for (uint32_t side = 0; side < type_count && status == KIN_OK; side++)
        status = clear_numbers(&self, kin_side_type(pool, side));
    for (uint32_t i = 0; i < loader->image.type_count && self.lacking > 0 && status == KIN_OK; i++) {
        const kin_staged_type *staged_type = &loader->staged_types[i];
        if (staged_type->records && staged_type->type->store.pool == pool) status = attach_saved(&self, staged_type);
    }
    for (uint32_t side = 0; side < type_count && status == KIN_OK; side++)
        status = attach_defaults(&self, kin_side_type(pool, side));
    return status;
}

kin_status kin_load_attach_link_records(kin_loader *loader) {
    const kin_type_array *links = &loader->world->types.links;
    kin_status status = KIN_OK;
    for (size_t i = 0; i < links->count && status == KIN_OK; i++) {
        kin_link_pool *pool = links->items[i]->store.pool;
        if (pool && pool == links->items[i]->own_pool) status = attach_pool(loader, pool);
    }
    return status;
}
