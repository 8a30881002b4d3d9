/* Finding the instances, which are the objects that codecs make: in a world before a save, and in an image. */
#include "snapshot/command_entries.h"
#include "snapshot/load.h"
#include "snapshot/save.h"
#include "storage/blocks.h"

static kin_status survey_cell(kin_saver *saver, const void *cell) {
    kin_object object = *(const kin_object *)cell;
    return object ? saver->host->survey(saver->host->context, &saver->site, object) : KIN_OK;
}

static kin_status survey_column(kin_saver *saver, const kin_typedef *type, uint32_t field, uint32_t chunk) {
    const kin_schema *schema = type->schema;
    kin_block *block = type->store.blocks[chunk];
    KIN_EACH_BIT(index, block->mask) {
        const kin_buffer *buffer = type->store.kind == KIN_BUFFER ? *kin_block_buffer(block, index) : NULL;
        kin_status status = buffer ? KIN_OK : survey_cell(saver, kin_schema_cell(schema, block, field, index));
        for (uint32_t row = 0; buffer && row < buffer->count && status == KIN_OK; row++) {
            const char *record = kin_buffer_record(schema, buffer, row);
            status = survey_cell(saver, record + schema->info.record.fields[field].offset);
        }
        if (status != KIN_OK) return status;
    }
    return KIN_OK;
}

void kin_save_survey(kin_saver *saver, const kin_typedef *type) {
    const kin_record_info *info = &type->schema->info.record;
    kin_status status = KIN_OK;
    for (uint32_t field = 0; field < info->field_count; field++) {
        if (info->fields[field].scalar != KIN_ANY) continue;
        saver->site = (kin_object_site){.type = type->id, .field = info->fields[field].name};
        for (uint32_t chunk = kin_save_next_chunk(saver, type, 0); chunk != KIN_NONE && status == KIN_OK;
             chunk = kin_save_next_chunk(saver, type, chunk + 1)) {
            status = survey_column(saver, type, field, chunk);
        }
    }
    if (status != KIN_MISSING) saver->out.status = status;
}

/* Reads the datum at `*column`, and notes it as its instance's source if it is the first encoding of that instance. */
static void find_in_cell(const uint8_t **column, const kin_object_site *site, kin_instance_source *sources) {
    kin_datum datum = kin_datum_read(column);
    if (!datum.instance || datum.kind == KIN_DATUM_REFERENCE || sources[datum.instance - 1].site.type) return;
    sources[datum.instance - 1] = (kin_instance_source){*site, datum};
}

static void find_in_column(const kin_image_block *block, const uint8_t *column, kin_object_site site,
                           kin_instance_source *sources) {
    uint32_t states[KIN_CHUNK_SLOTS], holder = 0;
    kin_image_states(block->chunk, states);
    KIN_EACH_BIT(index, block->mask) {
        site.entity = kin_image_entity(block->chunk, states, index);
        for (uint32_t rows = kin_image_row_count(block, holder++); rows > 0; rows--)
            find_in_cell(&column, &site, sources);
    }
}

static void find_in_links(kin_loader *loader, const kin_image_type *saved, kin_type type,
                          kin_instance_source *sources) {
    const kin_image_links *links = &saved->links;
    for (const kin_image_link_block *block = links->blocks; block != links->blocks + links->block_count; block++) {
        kin_image_rows rows = kin_load_rows(loader, &links->record, block->data, block->count);
        for (uint32_t i = 0; i < links->record.field_count; i++) {
            const kin_field_info *field = &links->record.fields[i];
            kin_object_site site = {.type = type, .version = saved->version, .field = field->name};
            for (uint32_t row = 0; field->scalar == KIN_ANY && row < block->count; row++) {
                site.entity = kin_image_link_end(block, 0, row);
                find_in_cell(&rows.columns[i], &site, sources);
            }
        }
    }
}

static void find_in_type(kin_loader *loader, const kin_staged_type *staged_type, kin_instance_source *sources) {
    const kin_image_type *saved = staged_type->saved;
    const kin_link_pool *pool = kin_load_pool_for(loader, staged_type);
    if (pool) find_in_links(loader, saved, pool->type, sources);
    if (!kin_record_owns_values(&saved->record)) return;
    for (const kin_image_block *block = saved->blocks; block != saved->blocks + saved->block_count; block++) {
        kin_image_rows rows = kin_load_rows(loader, &saved->record, block->data, block->rows);
        for (uint32_t i = 0; i < saved->record.field_count; i++) {
            const kin_field_info *field = &saved->record.fields[i];
            kin_object_site site = {.type = staged_type->type->id, .version = saved->version, .field = field->name};
            if (field->scalar == KIN_ANY) find_in_column(block, rows.columns[i], site, sources);
        }
    }
}

kin_status kin_load_begin_host(kin_loader *loader) {
    const kin_image *image = &loader->image;
    kin_instance_source *sources;
    if (!KIN_SCRATCH_NEW(loader->world, sources, image->instance_count)) return KIN_ERR_NOMEM;
    for (uint32_t i = 0; i < image->instance_count; i++)
        sources[i].encoding = image->instances[i].encoding;
    for (uint32_t i = 0; image->instance_count && i < image->type_count; i++) {
        if (loader->staged_types[i].type) find_in_type(loader, &loader->staged_types[i], sources);
    }
    if (image->instance_count && loader->mode == KIN_LOAD_REPLACE) kin_load_find_command_instances(loader, sources);
    kin_status status = loader->host->begin_load(loader->host->context, image, sources);
    KIN_SCRATCH_FREE(loader->world, sources, image->instance_count);
    return status;
}
