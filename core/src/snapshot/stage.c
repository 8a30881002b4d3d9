/* The first step of a load: matching the saved types with the world's, and building their blocks outside it. */
#include <inttypes.h>

#include "declarations/migrate.h"
#include "snapshot/load.h"
#include "storage/blocks.h"
#include "storage/link_list.h"
#include "types/enums.h"

/* Scratch space for one record as it was saved, and for its converted forms. */
struct kin_row_space {
    const uint8_t **columns;
    uint64_t *saved;
    uint64_t *borrowed;
    uint64_t *owned;
    size_t column_count;
    size_t words; /* the size of each of the three records, in 64-bit words */
};

static bool has_guid(const char *guid) {
    return guid && *guid;
}

static kin_typedef *find_by_guid(const kin_world *world, const char *guid) {
    for (kin_type id = 1; has_guid(guid) && id <= world->layout.type_count; id++) {
        kin_typedef *type = kin_typedef_of(world, id);
        if (type && type->schema->info.guid && strcmp(type->schema->info.guid, guid) == 0) return type;
    }
    return NULL;
}

/*
 * Finds the world's type with the saved type's name. Returns NULL if both have a guid: find_by_guid has already matched
 * equal guids, and different guids mean different types.
 */
static kin_typedef *find_by_name(const kin_world *world, const kin_image_type *saved) {
    kin_typedef *type = kin_typedef_of(world, kin_type_find(world, saved->name));
    return type && has_guid(saved->guid) && has_guid(type->schema->info.guid) ? NULL : type;
}

static kin_status check_match(kin_loader *loader, kin_staged_type *staged_type) {
    const kin_image_type *saved = staged_type->saved;
    const kin_typedef *type = staged_type->type;
    if (!type) {
        if (loader->desc->skip_unknown || saved->block_count == 0) return KIN_OK;
        return kin_fail(loader->world, KIN_ERR_TYPE,
                        "the snapshot has the unknown type '%s'%s%s; declare it first, or load with skip_unknown",
                        saved->name, *saved->guid ? " with the guid " : "", saved->guid);
    }
    if (type->schema->info.transient || (type->store.kind != saved->kind && saved->block_count == 0)) {
        staged_type->type = NULL;
    } else if (type->store.kind != saved->kind) {
        return kin_fail(loader->world, KIN_ERR_MIGRATION, "%s is of the kind '%s', but was saved as '%s'",
                        kin_name_of(type), kin_kind_name((kin_kind)type->store.kind), kin_kind_name(saved->kind));
    } else if (type->rules.waiting && saved->rows) {
        return kin_fail(loader->world, KIN_ERR_RULE, "%s cannot be loaded until its inverse %s is declared",
                        kin_name_of(type), type->schema->info.rules.inverse);
    }
    return KIN_OK;
}

static kin_status match_types(kin_loader *loader) {
    kin_world *world = loader->world;
    size_t id_count = (size_t)world->layout.type_count + 1;
    bool *claimed;
    if (!KIN_SCRATCH_NEW(world, claimed, id_count)) return KIN_ERR_NOMEM;
    for (int by_name = 0; by_name <= 1; by_name++) {
        for (uint32_t i = 0; i < loader->image.type_count; i++) {
            kin_staged_type *staged_type = &loader->staged_types[i];
            if (staged_type->type) continue;
            kin_typedef *type =
                by_name ? find_by_name(world, staged_type->saved) : find_by_guid(world, staged_type->saved->guid);
            if (!type || claimed[type->id]) continue;
            claimed[type->id] = true;
            staged_type->type = type;
        }
    }
    KIN_SCRATCH_FREE(world, claimed, id_count);
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < loader->image.type_count && status == KIN_OK; i++) {
        status = check_match(loader, &loader->staged_types[i]);
    }
    return status;
}

/* Returns a lower bound on the memory that the load needs. Strings are left out; the file's size limits them. */
static uint64_t needed_bytes(const kin_loader *loader) {
    const kin_image *image = &loader->image;
    uint64_t bytes = 0;
    if (loader->mode == KIN_LOAD_ADD) bytes = (uint64_t)image->entity_count * 2 * sizeof(kin_entity);
    if (loader->mode == KIN_LOAD_REPLACE) {
        bytes = (uint64_t)image->chunk_count * (sizeof(kin_chunk) + KIN_CHUNK_SLOTS * sizeof(uint32_t));
    }
    for (const kin_staged_type *staged_type = loader->staged_types;
         staged_type != loader->staged_types + image->type_count; staged_type++) {
        if (!staged_type->type) continue;
        const kin_schema *schema = staged_type->type->schema;
        uint64_t rows = staged_type->saved->rows;
        bytes += (uint64_t)staged_type->saved->block_count * schema->block_size;
        if (schema->info.kind == KIN_BUFFER) bytes += rows * schema->info.record.size;
        if (schema->info.kind == KIN_LINKS) bytes += rows * sizeof(kin_entity);
        const kin_link_pool *pool = kin_load_pool_for(loader, staged_type);
        if (pool) bytes += (uint64_t)staged_type->saved->links.block_count * pool->schema->pool_block_size;
    }
    return bytes;
}

kin_status kin_load_match(kin_loader *loader) {
    kin_world *world = loader->world;
    if (!KIN_SCRATCH_NEW(world, loader->staged_types, loader->image.type_count)) return KIN_ERR_NOMEM;
    for (uint32_t i = 0; i < loader->image.type_count; i++)
        loader->staged_types[i].saved = &loader->image.types[i];
    kin_status status = match_types(loader);
    if (status != KIN_OK) return status;
    uint64_t needed = needed_bytes(loader);
    if (needed < SIZE_MAX && kin_memory_has_room(world, (size_t)needed)) return KIN_OK;
    /*
     * Free unused storage and check again. That would not help a whole-world load, whose memory limit has already been
     * raised by the size of the current entities' storage, including the unused part.
     */
    if (loader->mode != KIN_LOAD_REPLACE) kin_world_trim(world);
    if (needed < SIZE_MAX && kin_memory_has_room(world, (size_t)needed)) return KIN_OK;
    return kin_fail(world, KIN_ERR_NOMEM,
                    "out of memory: the snapshot needs at least %" PRIu64 " bytes, which memory_limit does not allow",
                    needed);
}

static void fit_row_space(struct kin_row_space *row, const kin_record_info *info) {
    if (info->field_count > row->column_count) row->column_count = info->field_count;
    if (info->size / 8 + 1 > row->words) row->words = info->size / 8 + 1;
}

static kin_status make_row_space(kin_loader *loader) {
    kin_world *world = loader->world;
    if (!KIN_SCRATCH_NEW(world, loader->row, 1)) return KIN_ERR_NOMEM;
    struct kin_row_space *row = loader->row;
    for (uint32_t i = 0; i < loader->image.entry_count; i++)
        fit_row_space(row, &loader->image.entries[i].record);
    for (uint32_t i = 0; i < loader->image.type_count; i++) {
        if (!loader->staged_types[i].type) continue;
        fit_row_space(row, &loader->image.types[i].record);
        fit_row_space(row, &loader->staged_types[i].type->schema->info.record);
        fit_row_space(row, &loader->image.types[i].links.record);
        if (loader->staged_types[i].type->store.pool)
            fit_row_space(row, loader->staged_types[i].type->store.pool->record);
    }
    if (!KIN_SCRATCH_NEW(world, row->columns, row->column_count)) return KIN_ERR_NOMEM;
    if (!KIN_SCRATCH_NEW(world, row->saved, 3 * row->words)) return KIN_ERR_NOMEM;
    row->borrowed = row->saved + row->words;
    row->owned = row->borrowed + row->words;
    return KIN_OK;
}

static kin_status damaged(kin_loader *loader, const char *owner, const char *problem) {
    return kin_fail(loader->world, KIN_ERR_DAMAGED, "the snapshot is damaged: %s %s", owner, problem);
}

static kin_status out_of_range(kin_loader *loader, const char *owner) {
    return damaged(loader, owner, "has a value that is out of range");
}

kin_image_rows kin_load_rows(kin_loader *loader, const kin_record_info *info, const uint8_t *data, size_t count) {
    return kin_image_rows_open(info, data, count, loader->row->columns);
}

/* Replaces a cell that kin_image_rows_next filled with the decoded object, which the cell then owns. */
static kin_status decode_cell(kin_loader *loader, const kin_object_site *site, const kin_field_info *field,
                              kin_object *cell) {
    const kin_snapshot_host *host = loader->host;
    kin_datum datum = kin_image_rows_datum(cell);
    kin_object object = 0;
    /* Loading entries changes resources and receivers, so the world is sealed only around each call of the codec. */
    if (loader->extras) kin_snapshot_seal_world(loader->world);
    kin_status status = datum.kind == KIN_DATUM_NIL ? KIN_OK : host->decode(host->context, site, &datum, &object);
    if (loader->extras) kin_snapshot_unseal_world(loader->world);
    *cell = status == KIN_OK ? object : 0;
    return status == KIN_OK && host->lends ? kin_value_copy(loader->world, field, cell, &object, false) : status;
}

kin_status kin_load_row(kin_loader *loader, const kin_image_rows *rows, kin_object_site *site, kin_row_fn take,
                        void *context) {
    const kin_record_info *info = rows->info;
    char *record = (char *)loader->row->saved;
    if (!kin_image_rows_next(rows, record)) {
        return out_of_range(loader, site->type ? kin_type_describe(loader->world, site->type)->name : site->topic);
    }
    kin_status status = KIN_OK;
    uint32_t decoded = 0;
    for (; decoded < info->field_count && status == KIN_OK; decoded++) {
        const kin_field_info *field = &info->fields[decoded];
        site->field = field->name;
        if (field->scalar == KIN_ANY) status = decode_cell(loader, site, field, (void *)(record + field->offset));
    }
    if (status == KIN_OK) status = take(loader, context, info, record);
    while (decoded--) {
        const kin_field_info *field = &info->fields[decoded];
        if (field->scalar == KIN_ANY) kin_value_release(loader->world, KIN_ANY, record + field->offset);
    }
    return status;
}

/* The state of one block while it is being staged. */
typedef struct staging {
    const kin_staged_type *staged_type;
    const kin_schema *schema;
    const kin_image_block *saved;
    kin_block *block;
    kin_object_site site;
    void *owned; /* where the next record goes */
} staging;

static kin_status migrate_row(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    const staging *stage = context;
    kin_migration migration = {.world = loader->world,
                               .type = stage->site.type,
                               .old_version = stage->site.version,
                               .entity = stage->site.entity,
                               .old_info = info,
                               .old_record = record};
    return kin_migrate_record(loader->world, stage->schema, &migration, loader->row->borrowed, stage->owned);
}

static kin_status stage_buffer(kin_loader *loader, staging *stage, const kin_image_rows *rows, uint32_t index,
                               uint32_t count) {
    kin_buffer **buffer = kin_block_buffer(stage->block, index);
    kin_status status = kin_buffer_resize(loader->world, stage->schema, buffer, count);
    while (status == KIN_OK && (*buffer)->count < count) {
        stage->owned = kin_buffer_record(stage->schema, *buffer, (*buffer)->count);
        status = kin_load_row(loader, rows, &stage->site, migrate_row, stage);
        if (status == KIN_OK) (*buffer)->count++;
    }
    return status;
}

static kin_status stage_records(kin_loader *loader, staging *stage) {
    const kin_image_block *saved = stage->saved;
    kin_image_rows rows = kin_load_rows(loader, &stage->staged_type->saved->record, saved->data, saved->rows);
    uint32_t states[KIN_CHUNK_SLOTS], holder = 0;
    kin_image_states(saved->chunk, states);
    KIN_EACH_BIT(index, saved->mask) {
        kin_status status;
        stage->site.entity = kin_image_entity(saved->chunk, states, index);
        stage->owned = loader->row->owned;
        if (saved->lengths) {
            status = stage_buffer(loader, stage, &rows, index, kin_image_row_count(saved, holder++));
        } else {
            status = kin_load_row(loader, &rows, &stage->site, migrate_row, stage);
            if (status == KIN_OK) kin_block_scatter(stage->schema, stage->block, index, stage->owned);
        }
        if (status != KIN_OK) return status;
    }
    return KIN_OK;
}

/* Copies a saved column, which is packed, to the slots that have the type. Returns false for an invalid value. */
static bool spread_column(const staging *stage, const kin_field_info *field, const uint8_t *from, size_t column) {
    char *cells = (char *)stage->block + column;
    if (field->enumeration && !kin_enum_holds(field->enumeration, from, stage->saved->rows)) return false;
    for (kin_bit_run run = {0}; kin_snapshot_mask_next_run(stage->saved->mask, &run);) {
        size_t size = (size_t)(run.end - run.first) * field->size;
        if (!kin_snapshot_cells_decode(cells + (size_t)run.first * field->size, from, size, field->scalar))
            return false;
        from += size;
    }
    return true;
}

static kin_status stage_columns(kin_loader *loader, const staging *stage) {
    const kin_record_info *info = &stage->schema->info.record;
    const uint8_t *from = stage->saved->data;
    for (uint32_t i = 0; i < info->field_count; i++) {
        if (!spread_column(stage, &info->fields[i], from, stage->schema->columns[i])) {
            return out_of_range(loader, stage->schema->info.name);
        }
        from += stage->saved->rows * info->fields[i].size;
    }
    return KIN_OK;
}

static bool is_id(kin_entity target) {
    return target - 1 < KIN_ENTITY_LIMIT - 1;
}

static kin_status stage_targets(kin_loader *loader, const staging *stage) {
    const uint8_t *from = stage->saved->data;
    for (kin_bit_run run = {0}; kin_snapshot_mask_next_run(stage->saved->mask, &run);) {
        for (uint32_t index = run.first; index < run.end; index++, from += sizeof(kin_entity)) {
            kin_entity target = kin_load64(from);
            if (!is_id(target)) return out_of_range(loader, stage->schema->info.name);
            *kin_block_target(stage->block, index) = target;
        }
    }
    return KIN_OK;
}

/* Fills an empty list that has capacity for `count`. A target above all earlier ones needs no check for duplicates. */
static kin_status fill_list(kin_loader *loader, const staging *stage, kin_list *list, const uint8_t *from,
                            uint32_t count) {
    for (kin_entity highest = 0; count > 0; count--, from += sizeof(kin_entity)) {
        kin_entity target = kin_load64(from);
        if (!is_id(target)) return out_of_range(loader, stage->schema->info.name);
        if (target > highest) {
            highest = target;
        } else if (kin_list_find(list, target) != KIN_NONE) {
            return damaged(loader, stage->schema->info.name, "has a list with one target twice");
        }
        if (list->index_bits) {
            kin_list_push(list, target);
        } else {
            list->items[list->count] = target;
            list->end = ++list->count;
        }
    }
    return KIN_OK;
}

static kin_status stage_lists(kin_loader *loader, const staging *stage) {
    const uint8_t *from = stage->saved->data, *length = stage->saved->lengths;
    for (kin_bit_run run = {0}; kin_snapshot_mask_next_run(stage->saved->mask, &run);) {
        for (uint32_t index = run.first; index < run.end; index++, length += 4) {
            kin_list **list = kin_block_list(stage->block, index);
            uint32_t count = kin_load32(length);
            kin_status status = stage->staged_type->type->store.pool
                                    ? kin_list_new_with_records(loader->world, list, count)
                                    : kin_list_resize(loader->world, list, count);
            if (status == KIN_OK) status = fill_list(loader, stage, *list, from, count);
            if (status != KIN_OK) return status;
            from += count * sizeof(kin_entity);
        }
    }
    return KIN_OK;
}

bool kin_load_has_same_fields(const kin_schema *schema, const kin_record_info *saved, uint32_t version) {
    const kin_record_info *now = &schema->info.record;
    if (now->field_count != saved->field_count) return false;
    if (schema->migrate && schema->info.version != version && now->field_count) return false;
    for (uint32_t i = 0; i < now->field_count; i++) {
        const kin_field_info *a = &now->fields[i], *b = &saved->fields[i];
        if (!kin_field_same_type(a, b) || strcmp(a->name, b->name) != 0) return false;
    }
    return true;
}

/* Returns whether the saved columns can be copied directly: same fields, no migration, no strings or objects. */
static bool copies_in_bulk(const kin_staged_type *staged_type) {
    const kin_schema *schema = staged_type->type->schema;
    if (kin_kind_has(schema->info.kind, KIN_HAS_LIST | KIN_HAS_TARGETS) || schema->owns_values) return false;
    return kin_load_has_same_fields(schema, &staged_type->saved->record, staged_type->saved->version);
}

static kin_status stage_type(kin_loader *loader, kin_staged_type *staged_type) {
    const kin_image_type *saved = staged_type->saved;
    staging stage = {staged_type, staged_type->type->schema,
                     .site = {.type = staged_type->type->id, .version = saved->version}};
    bool bulk = copies_in_bulk(staged_type);
    if (!KIN_SCRATCH_NEW(loader->world, staged_type->blocks, saved->block_count)) return KIN_ERR_NOMEM;
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < saved->block_count && status == KIN_OK; i++) {
        stage.saved = &saved->blocks[i];
        stage.block = staged_type->blocks[i] = kin_alloc(loader->world, stage.schema->block_size);
        if (!stage.block) return KIN_ERR_NOMEM;
        bool overwritten = (bulk || saved->kind == KIN_LINK) && stage.saved->count == KIN_CHUNK_SLOTS;
        memset(stage.block, 0, overwritten ? KIN_BLOCK_HEADER : stage.schema->block_size);
        if (saved->kind == KIN_LINK) {
            status = stage_targets(loader, &stage);
        } else if (saved->kind == KIN_LINKS) {
            status = stage_lists(loader, &stage);
        } else {
            status = bulk ? stage_columns(loader, &stage) : stage_records(loader, &stage);
        }
        memcpy(stage.block->mask, stage.saved->mask, sizeof stage.block->mask);
        stage.block->count = stage.saved->count;
    }
    if (status != KIN_OK) return status;
    return kin_load_stage_link_records(loader, staged_type, loader->row->borrowed, loader->row->owned);
}

kin_status kin_load_stage(kin_loader *loader) {
    kin_status status = make_row_space(loader);
    if (status == KIN_OK && loader->host->begin_load) status = kin_load_begin_host(loader);
    for (uint32_t i = 0; i < loader->image.type_count && status == KIN_OK; i++) {
        if (loader->staged_types[i].type) status = stage_type(loader, &loader->staged_types[i]);
    }
    return status;
}

void kin_load_free_staged(kin_loader *loader) {
    kin_world *world = loader->world;
    for (uint32_t i = 0; loader->staged_types && i < loader->image.type_count; i++) {
        const kin_staged_type *staged_type = &loader->staged_types[i];
        for (uint32_t block = 0; staged_type->blocks && block < staged_type->saved->block_count; block++) {
            if (staged_type->blocks[block])
                kin_block_free(world, staged_type->type->schema, staged_type->blocks[block]);
        }
        KIN_SCRATCH_FREE(world, staged_type->blocks, staged_type->saved->block_count);
        kin_load_free_link_records(world, staged_type);
    }
    KIN_SCRATCH_FREE(world, loader->staged_types, loader->image.type_count);
    if (!loader->row) return;
    KIN_SCRATCH_FREE(world, loader->row->columns, loader->row->column_count);
    KIN_SCRATCH_FREE(world, loader->row->saved, 3 * loader->row->words);
    KIN_SCRATCH_FREE(world, loader->row, 1);
}
