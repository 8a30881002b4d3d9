/* Comparing a shadow with the world, and copying the world into it. */
#include "changes/shadow.h"

#include "changes/same_value.h"
#include "kin/unstable/link_records.h"
#include "storage/blocks.h"

#include <string.h>

/* With fewer slots than this in a word, taking them one by one is faster than taking all 64 cells at once. */
enum {
    DENSE_WORD = 4
};

/* ---- The world's rows. The slot has the type. ---- */

static uint32_t live_rows(const kin_shadow *shadow, const kin_block *block, uint32_t slot) {
    switch (shadow->type->store.kind) {
    case KIN_BUFFER: return (*kin_block_buffer(block, slot))->count;
    case KIN_LINKS: return (*kin_block_list(block, slot))->count;
    default: return shadow->type->store.kind != KIN_TAG;
    }
}

/* Returns the position of the first row from `position` on. Only a list of links has holes. */
static uint32_t skip_holes(const kin_shadow *shadow, const kin_block *block, uint32_t slot, uint32_t position) {
    while (shadow->type->store.kind == KIN_LINKS && !(*kin_block_list(block, slot))->items[position])
        position++;
    return position;
}

static const void *live_cell(const kin_world *world, const kin_shadow *shadow, const kin_field_info *field,
                             const kin_block *block, uint32_t slot, uint32_t position) {
    const kin_column *column = &world->layout.columns[field->handle];
    const kin_schema *schema = shadow->type->schema;
    const kin_link_pool *pool = shadow->type->store.pool;
    switch (shadow->type->store.kind) {
    case KIN_BUFFER:
        return (const char *)kin_buffer_record(schema, *kin_block_buffer(block, slot), position) +
               schema->info.record.fields[column->index].offset;
    case KIN_LINK:
        return field->handle ? kin_link_cell(pool, column, *kin_block_record(block, slot))
                             : kin_block_target(block, slot);
    case KIN_LINKS: {
        const kin_list *list = *kin_block_list(block, slot);
        return field->handle ? kin_link_cell(pool, column, kin_list_records(list)[position]) : &list->items[position];
    }
    default: return kin_block_cell(block, column, slot);
    }
}

/* Returns whether the field's cells lie side by side both in the world and in the shadow, and own nothing. */
static bool is_plain_column(const kin_shadow *shadow, const kin_field_info *field) {
    return !shadow->is_list && kin_is_word_comparable(field) && !(kin_is_link(shadow->type) && field->handle);
}

static bool is_dense(uint64_t bits) {
    return bits == UINT64_MAX || kin_count_bits(bits) >= DENSE_WORD;
}

/* ---- Comparing ---- */

/* The slot has as many rows in the world as in the shadow. */
static bool has_same_field(const kin_world *world, const kin_shadow *shadow, const kin_field_info *field,
                           const kin_block *block, uint32_t slot) {
    for (uint32_t row = 0, position = 0, rows = live_rows(shadow, block, slot); row < rows; row++, position++) {
        position = skip_holes(shadow, block, slot, position);
        const void *live = live_cell(world, shadow, field, block, slot, position);
        if (!kin_same_value(world, field, kin_shadow_cell(shadow, field, slot, row), live)) return false;
    }
    return true;
}

static uint64_t different_lengths(const kin_shadow *shadow, const kin_block *block, uint32_t first, uint64_t bits) {
    uint64_t different = 0;
    for (; bits; bits &= bits - 1) {
        const uint32_t bit = kin_lowest_bit(bits);
        different |= (uint64_t)(kin_shadow_rows(shadow, first + bit) != (int32_t)live_rows(shadow, block, first + bit))
                     << bit;
    }
    return different;
}

static void compare_field(const kin_world *world, const kin_shadow *shadow, const kin_field_info *field,
                          const kin_block *block, uint32_t chunk, const uint64_t *mask, uint64_t *different) {
    const bool is_plain = is_plain_column(shadow, field);
    const uint32_t base = chunk * KIN_CHUNK_SLOTS;
    const char *old = is_plain ? kin_shadow_cell(shadow, field, base, 0) : NULL;
    const char *live = is_plain ? live_cell(world, shadow, field, block, base, 0) : NULL;
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        uint64_t bits = mask[word] & block->mask[word] & ~different[word];
        if (is_plain && is_dense(bits)) {
            const size_t offset = (size_t)word * 64 * field->size;
            different[word] |= bits & kin_word_differences(field, old + offset, live + offset);
            continue;
        }
        for (; bits; bits &= bits - 1) {
            const uint32_t index = word * 64 + kin_lowest_bit(bits);
            if (!has_same_field(world, shadow, field, block, base + index)) kin_set_bit(different, index);
        }
    }
}

/* Compares a list of links with its rows in the shadow, which are NULL if there are none. */
static bool has_same_links(const kin_world *world, const kin_shadow *shadow, const kin_buffer *rows,
                           const kin_list *list) {
    if ((rows ? rows->count : 0) != list->count) return false;
    const kin_field_info *fields = shadow->record.fields, *end = fields + shadow->record.field_count;
    for (uint32_t row = 0, position = 0; row < list->count; row++, position++) {
        while (!list->items[position])
            position++;
        const char *old = (const char *)rows->records + (size_t)row * shadow->record.size;
        if (memcmp(old + fields->offset, &list->items[position], sizeof(kin_entity)) != 0) return false;
        for (const kin_field_info *field = fields + 1; field < end; field++) {
            const void *live = kin_link_cell(shadow->type->store.pool, &world->layout.columns[field->handle],
                                             kin_list_records(list)[position]);
            if (!kin_same_value(world, field, old + field->offset, live)) return false;
        }
    }
    return true;
}

/* Each list lies in memory of its own, so it is read only once, for its length and all its fields. */
static void compare_link_lists(const kin_world *world, const kin_shadow *shadow, const kin_shadow_page *page,
                               const kin_block *block, const uint64_t *mask, uint64_t *different) {
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        for (uint64_t bits = mask[word] & block->mask[word] & ~different[word]; bits; bits &= bits - 1) {
            const uint32_t index = word * 64 + kin_lowest_bit(bits);
            if (!has_same_links(world, shadow, *kin_shadow_list(page, index), *kin_block_list(block, index)))
                kin_set_bit(different, index);
        }
    }
}

void kin_shadow_compare(kin_world *world, const kin_shadow *shadow, uint32_t chunk, const uint64_t *mask,
                        uint64_t *different) {
    const kin_shadow_page *page = kin_shadow_page_of(shadow, chunk);
    const kin_block *block = kin_store_block(&shadow->type->store, chunk);
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        const uint64_t had = page ? page->present[word] : 0, has = block ? block->mask[word] : 0;
        different[word] |= mask[word] & ((had ^ has) | (page ? page->touched[word] : 0));
        if (shadow->type->store.kind == KIN_BUFFER)
            different[word] |= different_lengths(shadow, block, chunk * KIN_CHUNK_SLOTS + word * 64, mask[word] & has);
    }
    if (!page || !block) return;
    if (shadow->type->store.kind == KIN_LINKS) {
        compare_link_lists(world, shadow, page, block, mask, different);
        return;
    }
    for (uint32_t i = 0; i < shadow->record.field_count; i++)
        compare_field(world, shadow, &shadow->record.fields[i], block, chunk, mask, different);
}

static bool has_same_length(const kin_shadow *shadow, const kin_block *block, uint32_t slot) {
    return block && kin_shadow_rows(shadow, slot) == (int32_t)live_rows(shadow, block, slot);
}

bool kin_shadow_has_same_objects(kin_world *world, const kin_shadow *shadow, uint32_t slot) {
    const kin_block *block = kin_store_find(&shadow->type->store, slot);
    for (uint32_t i = 0; i < shadow->record.field_count; i++) {
        const kin_field_info *field = &shadow->record.fields[i];
        if (field->scalar != KIN_ANY) continue;
        if (!has_same_length(shadow, block, slot) || !has_same_field(world, shadow, field, block, slot)) return false;
    }
    return true;
}

/* ---- Copying ---- */

/* The slot has as many rows in the world as in the shadow, and the field's cells in them own nothing. */
static kin_status copy_field(kin_world *world, const kin_shadow *shadow, const kin_field_info *field,
                             const kin_block *block, uint32_t slot) {
    kin_status status = KIN_OK;
    const uint32_t rows = live_rows(shadow, block, slot);
    for (uint32_t row = 0, position = 0; status == KIN_OK && row < rows; row++, position++) {
        position = skip_holes(shadow, block, slot, position);
        const void *live = live_cell(world, shadow, field, block, slot, position);
        status = kin_value_copy(world, field, kin_shadow_cell(shadow, field, slot, row), live, false);
    }
    return status;
}

static kin_status copy_word(kin_world *world, kin_shadow *shadow, const kin_block *block, uint32_t first,
                            uint64_t bits) {
    kin_shadow_page *page = shadow->pages.items[kin_slot_chunk(first)];
    const uint32_t word = kin_slot_index(first) / 64;
    kin_status status = KIN_OK;
    if (!shadow->is_list) page->present[word] |= bits;
    for (uint64_t rest = shadow->is_list ? bits : 0; rest && status == KIN_OK; rest &= rest - 1) {
        const uint32_t slot = first + kin_lowest_bit(rest);
        status = kin_shadow_add(world, shadow, slot, live_rows(shadow, block, slot));
    }
    for (uint32_t i = 0; i < shadow->record.field_count && status == KIN_OK; i++) {
        const kin_field_info *field = &shadow->record.fields[i];
        if (is_plain_column(shadow, field)) {
            char *to = kin_shadow_cell(shadow, field, first, 0);
            const char *from = live_cell(world, shadow, field, block, first, 0);
            const size_t size = field->size, offset = kin_lowest_bit(bits) * size;
            if (bits & (bits - 1))
                memcpy(to, from, 64 * size);
            else
                kin_copy_cell(to + offset, from + offset, size);
            continue;
        }
        for (uint64_t rest = bits; rest && status == KIN_OK; rest &= rest - 1)
            status = copy_field(world, shadow, field, block, first + kin_lowest_bit(rest));
    }
    if (status != KIN_OK) page->touched[word] |= bits & page->present[word];
    return status;
}

kin_status kin_shadow_copy(kin_world *world, kin_shadow *shadow, uint32_t chunk, const uint64_t *mask) {
    const kin_block *block = kin_store_block(&shadow->type->store, chunk);
    kin_status status = KIN_OK;
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS && status == KIN_OK; word++) {
        if (!mask[word]) continue;
        kin_shadow_forget(world, shadow, chunk, word, mask[word]);
        const uint64_t bits = block ? mask[word] & block->mask[word] : 0;
        if (!bits) continue;
        if (!kin_shadow_page_of(shadow, chunk) && !kin_shadow_reserve_page(world, shadow, chunk)) return KIN_ERR_NOMEM;
        status = copy_word(world, shadow, block, chunk * KIN_CHUNK_SLOTS + word * 64, bits);
    }
    return status;
}

void kin_shadow_take_objects(kin_world *world, kin_shadow *shadow, uint32_t slot) {
    const kin_block *block = kin_store_find(&shadow->type->store, slot);
    for (uint32_t i = 0; i < shadow->record.field_count; i++) {
        const kin_field_info *field = &shadow->record.fields[i];
        if (field->scalar != KIN_ANY) continue;
        if (!has_same_length(shadow, block, slot) || copy_field(world, shadow, field, block, slot) != KIN_OK)
            kin_shadow_touch(shadow, slot);
    }
}
