/* A shadow's layout and memory. */
#include "changes/shadow.h"

#include "kin/unstable/link_records.h"
#include "types/type_registry.h"

#include <string.h>

static const kin_field_info target_field = {.name = "target", .scalar = KIN_ENTITY, .size = sizeof(kin_entity)};

/* Finds the declared fields that the shadow copies, apart from a link's target, and returns how many there are. */
static uint32_t find_fields(const kin_shadow *shadow, const kin_field_info **fields) {
    const kin_link_pool *pool = shadow->type->store.pool;
    if (kin_is_link(shadow->type) && !pool) return 0;
    const kin_record_info *record = pool ? pool->record : &shadow->type->schema->info.record;
    *fields = shadow->field_name ? kin_record_find(record, shadow->field_name) : record->fields;
    return shadow->field_name ? *fields != NULL : record->field_count;
}

bool kin_shadow_is_current(const kin_shadow *shadow) {
    const kin_field_info *fields = NULL;
    const uint32_t count = find_fields(shadow, &fields), first = kin_is_link(shadow->type);
    if (first + count != shadow->record.field_count) return false;
    for (uint32_t i = 0; i < count; i++)
        if (fields[i].handle != shadow->record.fields[first + i].handle) return false;
    return true;
}

static uint32_t round_up(uint32_t size, size_t scalar_size) {
    const uint32_t alignment = (uint32_t)(scalar_size < sizeof(uint64_t) ? scalar_size : sizeof(uint64_t));
    return (size + alignment - 1) / alignment * alignment;
}

kin_status kin_shadow_init(kin_world *world, kin_shadow *shadow, const kin_typedef *type, const char *field_name,
                           uint32_t group) {
    *shadow = (kin_shadow){.type = type,
                           .field_name = field_name,
                           .group = group,
                           .is_list = kin_kind_has(type->store.kind, KIN_HAS_LIST)};
    const kin_field_info *declared = NULL;
    const uint32_t first = kin_is_link(type), count = first + find_fields(shadow, &declared);
    kin_field_info *fields = count ? kin_alloc(world, count * sizeof *fields) : NULL;
    if (count && !fields) return KIN_ERR_NOMEM;
    uint32_t end = 0;
    size_t widest = 1;
    for (uint32_t i = 0; i < count; i++) {
        fields[i] = i < first ? target_field : declared[i - first];
        if (i >= first) fields[i].name = kin_types_field_name(world, fields[i].handle);
        const size_t scalar_size = kin_scalar_size(fields[i].scalar);
        fields[i].offset = round_up(end, scalar_size);
        end = fields[i].offset + fields[i].size;
        if (scalar_size > widest) widest = scalar_size;
    }
    shadow->record = (kin_record_info){.fields = fields, .field_count = count, .size = round_up(end, widest)};
    shadow->owns_values = kin_record_owns_values(&shadow->record);
    return KIN_OK;
}

void kin_shadow_free(kin_world *world, kin_shadow *shadow) {
    for (uint32_t chunk = 0; chunk < shadow->pages.count; chunk++)
        kin_shadow_forget_chunk(world, shadow, chunk);
    KIN_RELEASE(world, shadow->pages);
    kin_free(world, shadow->record.fields, shadow->record.field_count * sizeof *shadow->record.fields);
}

static size_t page_size(const kin_shadow *shadow) {
    return sizeof(kin_shadow_page) + KIN_CHUNK_SLOTS * (shadow->is_list ? sizeof(kin_buffer *) : shadow->record.size);
}

/* Returns SIZE_MAX if the size is more than that. */
static size_t list_size(const kin_shadow *shadow, uint32_t rows) {
    const uint64_t size = sizeof(kin_buffer) + (uint64_t)rows * shadow->record.size;
    return size < SIZE_MAX ? (size_t)size : SIZE_MAX;
}

size_t kin_shadow_bytes(const kin_shadow *shadow) {
    size_t bytes = 0;
    for (uint32_t chunk = 0; chunk < shadow->pages.count; chunk++)
        bytes += shadow->pages.items[chunk] ? page_size(shadow) : 0;
    return bytes;
}

kin_shadow_page *kin_shadow_reserve_page(kin_world *world, kin_shadow *shadow, uint32_t chunk) {
    if (chunk >= shadow->pages.count && !KIN_RESERVE(world, shadow->pages, chunk + 1 - shadow->pages.count))
        return NULL;
    while (shadow->pages.count <= chunk)
        shadow->pages.items[shadow->pages.count++] = NULL;
    if (!shadow->pages.items[chunk]) shadow->pages.items[chunk] = kin_alloc_zeroed(world, page_size(shadow));
    return shadow->pages.items[chunk];
}

kin_status kin_shadow_add(kin_world *world, kin_shadow *shadow, uint32_t slot, uint32_t rows) {
    kin_shadow_page *page = kin_shadow_reserve_page(world, shadow, kin_slot_chunk(slot));
    if (!page) return KIN_ERR_NOMEM;
    if (shadow->is_list && rows > 0) {
        kin_buffer *list = *kin_shadow_list(page, slot) = kin_alloc_zeroed(world, list_size(shadow, rows));
        if (!list) return KIN_ERR_NOMEM;
        list->count = list->capacity = rows;
    }
    kin_set_bit(page->present, kin_slot_index(slot));
    return KIN_OK;
}

static void release_slot(kin_world *world, const kin_shadow *shadow, kin_shadow_page *page, uint32_t slot) {
    const uint32_t rows = (uint32_t)kin_shadow_rows(shadow, slot);
    for (uint32_t i = 0; shadow->owns_values && i < shadow->record.field_count; i++) {
        const kin_field_info *field = &shadow->record.fields[i];
        for (uint32_t row = 0; kin_scalar_is_owned(field->scalar) && row < rows; row++)
            kin_value_release(world, field->scalar, kin_shadow_cell(shadow, field, slot, row));
    }
    if (!shadow->is_list) return;
    kin_free(world, *kin_shadow_list(page, slot), list_size(shadow, rows));
    *kin_shadow_list(page, slot) = NULL;
}

void kin_shadow_forget(kin_world *world, kin_shadow *shadow, uint32_t chunk, uint32_t word, uint64_t bits) {
    kin_shadow_page *page = kin_shadow_page_of(shadow, chunk);
    if (!page) return;
    for (uint64_t rest = shadow->is_list || shadow->owns_values ? bits & page->present[word] : 0; rest;
         rest &= rest - 1)
        release_slot(world, shadow, page, chunk * KIN_CHUNK_SLOTS + word * 64 + kin_lowest_bit(rest));
    page->present[word] &= ~bits;
    page->touched[word] &= ~bits;
}

void kin_shadow_forget_chunk(kin_world *world, kin_shadow *shadow, uint32_t chunk) {
    kin_shadow_page *page = kin_shadow_page_of(shadow, chunk);
    if (!page) return;
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++)
        kin_shadow_forget(world, shadow, chunk, word, UINT64_MAX);
    kin_free(world, page, page_size(shadow));
    shadow->pages.items[chunk] = NULL;
}

void kin_shadow_touch(kin_shadow *shadow, uint32_t slot) {
    if (kin_shadow_rows(shadow, slot) >= 0)
        kin_set_bit(shadow->pages.items[kin_slot_chunk(slot)]->touched, kin_slot_index(slot));
}
