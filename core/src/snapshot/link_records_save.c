/*
 * Saves the records of links. A whole world is saved in the pool's own blocks. The records of a cluster or chunk are
 * scattered over the pool, so they are packed into full blocks, with a column of their numbers.
 */
#include <stdlib.h>

#include "links/side_records.h"
#include "snapshot/save.h"

typedef KIN_ARRAY(uint32_t) record_numbers;

/* Returns the pool if this type declares it, and otherwise NULL. */
static const kin_link_pool *declared_pool(const kin_typedef *type) {
    return type->store.pool && type->store.pool->type == type->id ? type->store.pool : NULL;
}

static bool saves_side(const kin_link_pool *pool, uint32_t side) {
    return pool->sides[side] && !kin_side_type(pool, side)->schema->info.transient;
}

static bool list_held(const kin_saver *saver, const kin_link_pool *pool, record_numbers *records) {
    if (!KIN_SCRATCH_RESERVE(saver->world, *records, pool->store.population)) return false;
    bool has_inverse = saves_side(pool, 1);
    for (uint32_t number = 0; number < pool->store.block_count; number++) {
        if (!pool->store.blocks[number]) continue;
        const kin_link_block *block = kin_link_block_of(pool, number << KIN_CHUNK_BITS);
        for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
            for (uint64_t bits = block->held[0][word] | (has_inverse ? block->held[1][word] : 0); bits;
                 bits &= bits - 1)
                records->items[records->count++] = (number << KIN_CHUNK_BITS) + word * 64 + kin_lowest_bit(bits);
        }
    }
    return true;
}

static bool list_selected(const kin_saver *saver, const kin_typedef *type, record_numbers *records) {
    for (kin_holders holders = kin_holders_in(saver->world, type, &saver->part); kin_holders_next(&holders);) {
        kin_targets targets = kin_holders_targets(&holders);
        for (uint32_t i = 0; i < targets.end; i++) {
            if (!targets.items[i]) continue;
            uint32_t record = kin_side_records_of(type, holders.entity)[i];
            if (!KIN_SCRATCH_PUSH(saver->world, *records, record)) return false;
        }
    }
    return true;
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* Lists the records that a saved side holds, in ascending order. */
static void list_records(kin_saver *saver, const kin_link_pool *pool, record_numbers *records) {
    records->count = 0;
    if (saver->desc->scope == KIN_SCOPE_WORLD) {
        if (!list_held(saver, pool, records)) saver->out.status = KIN_ERR_NOMEM;
        return;
    }
    for (uint32_t side = 0; side < 2; side++) {
        if (!saves_side(pool, side) || (side == 1 && pool->sides[1] == pool->sides[0])) continue;
        if (!list_selected(saver, kin_side_type(pool, side), records)) saver->out.status = KIN_ERR_NOMEM;
    }
    if (records->count == 0) return;
    qsort(records->items, records->count, sizeof *records->items, compare_numbers);
    size_t kept = 1;
    for (size_t i = 1; i < records->count; i++)
        if (records->items[i] != records->items[kept - 1]) records->items[kept++] = records->items[i];
    records->count = kept;
}

static kin_status survey_field(kin_saver *saver, const kin_link_pool *pool, uint32_t field,
                               const record_numbers *records) {
    kin_object_site site = {.type = pool->type, .field = pool->record->fields[field].name};
    kin_status status = KIN_OK;
    for (size_t i = 0; i < records->count && status == KIN_OK; i++) {
        kin_object object = *(const kin_object *)kin_link_pool_cell(pool, field, records->items[i]);
        if (object) status = saver->host->survey(saver->host->context, &site, object);
    }
    return status;
}

void kin_save_survey_link_records(kin_saver *saver, const kin_typedef *type) {
    const kin_link_pool *pool = declared_pool(type);
    if (!pool || !pool->schema->pool_owns_values) return;
    record_numbers records = {0};
    list_records(saver, pool, &records);
    kin_status status = saver->out.status;
    for (uint32_t field = 0; field < pool->record->field_count && status == KIN_OK; field++) {
        if (pool->record->fields[field].scalar == KIN_ANY) status = survey_field(saver, pool, field, &records);
    }
    if (status != KIN_MISSING) saver->out.status = status;
    KIN_SCRATCH_RELEASE(saver->world, records);
}

static void save_ends(kin_saver *saver, const kin_link_pool *pool, uint32_t side, const uint32_t *records,
                      size_t count) {
    uint8_t *to = kin_writer_append(&saver->out, count * sizeof(kin_entity));
    for (size_t i = 0; to && i < count; i++, to += sizeof(kin_entity))
        kin_store64(to, kin_link_end(kin_link_block_of(pool, records[i]), side, records[i]));
}

static void save_field(kin_saver *saver, const kin_link_pool *pool, uint32_t index, const uint32_t *records,
                       size_t count) {
    const kin_field_info *field = &pool->record->fields[index];
    for (size_t first = 0, end; first < count; first = end) {
        /* Adjacent cells are written together, except objects, whose errors name their entity. */
        for (end = first + 1; end < count && field->scalar != KIN_ANY; end++) {
            if (records[end] != records[end - 1] + 1 || kin_slot_index(records[end]) == 0) break;
        }
        saver->site.entity = kin_link_end(kin_link_block_of(pool, records[first]), 0, records[first]);
        kin_save_cells(saver, field, kin_link_pool_cell(pool, index, records[first]), field->size, end - first);
    }
}

/* Returns the number under which the record at `position` of the list is saved. */
static uint32_t saved_number(const kin_saver *saver, const record_numbers *records, size_t position) {
    return saver->desc->scope == KIN_SCOPE_WORLD ? records->items[position] : (uint32_t)position;
}

/* Saves the block that starts with the record at `first`, and returns where the next block starts. */
static size_t save_block(kin_saver *saver, const kin_link_pool *pool, const record_numbers *records, size_t first) {
    uint32_t number = kin_slot_chunk(saved_number(saver, records, first));
    uint64_t mask[KIN_CHUNK_WORDS] = {0};
    size_t end = first;
    for (; end < records->count && kin_slot_chunk(saved_number(saver, records, end)) == number; end++)
        kin_set_bit(mask, kin_slot_index(saved_number(saver, records, end)));
    kin_writer_put32(&saver->out, number);
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++)
        kin_writer_put64(&saver->out, mask[word]);
    for (uint32_t side = 0; side < 2; side++)
        save_ends(saver, pool, side, records->items + first, end - first);
    for (size_t i = first; i < end && saver->desc->scope != KIN_SCOPE_WORLD; i++)
        kin_writer_put32(&saver->out, records->items[i]);
    for (uint32_t index = 0; index < pool->record->field_count; index++)
        save_field(saver, pool, index, records->items + first, end - first);
    return end;
}

static void save_pool(kin_saver *saver, const kin_link_pool *pool, const record_numbers *records) {
    kin_writer *out = &saver->out;
    saver->site = (kin_object_site){.type = pool->type, .version = pool->schema->info.version};
    kin_save_fields(saver, pool->record);
    size_t count_at = out->bytes.size;
    uint32_t count = 0;
    kin_writer_put32(out, 0);
    for (size_t first = 0; first < records->count && out->status == KIN_OK; count++)
        first = save_block(saver, pool, records, first);
    if (out->status == KIN_OK) kin_store32(out->bytes.bytes + count_at, count);
}

void kin_save_link_records(kin_saver *saver, const kin_type_array *types) {
    kin_writer *out = &saver->out;
    record_numbers records = {0};
    size_t section = 0;
    uint32_t count = 0;
    for (size_t i = 0; i < types->count && out->status == KIN_OK; i++) {
        const kin_link_pool *pool = declared_pool(types->items[i]);
        if (pool) list_records(saver, pool, &records);
        if (!pool || records.count == 0) continue;
        if (count++ == 0) {
            section = kin_section_open(out, KIN_SECTION_LINK_RECORDS);
            kin_writer_put32(out, 0);
        }
        kin_writer_put32(out, (uint32_t)i);
        save_pool(saver, pool, &records);
    }
    if (count > 0 && out->status == KIN_OK) {
        kin_store32(out->bytes.bytes + section, count);
        kin_section_close(out, section);
    }
    KIN_SCRATCH_RELEASE(saver->world, records);
}
