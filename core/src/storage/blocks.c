/* Making and freeing blocks, and what their cells own. */
#include "storage/blocks.h"

#include "storage/link_list.h"
#include "world/world_state.h"

#include <string.h>

static bool reserve_block_pointer(kin_world *world, kin_store *store, uint32_t chunk) {
    if (chunk < store->block_count) return true;
    uint32_t count = chunk + 1 + chunk / 2;
    size_t old_size = store->block_count * sizeof(kin_block *);
    kin_block **blocks = kin_resize(world, (void *)store->blocks, old_size, count * sizeof(kin_block *));
    if (!blocks) return false;
    for (uint32_t i = store->block_count; i < count; i++)
        blocks[i] = NULL;
    store->blocks = blocks;
    store->block_count = count;
    ++*world->layout.epoch;
    return true;
}

kin_status kin_block_attach(kin_world *world, kin_typedef *type, uint32_t chunk, kin_block *block) {
    kin_type_array *types = &world->slots.chunks.items[chunk]->types;
    if (!reserve_block_pointer(world, &type->store, chunk) || !kin_bitset_reserve(world, &type->occupied, chunk) ||
        !KIN_RESERVE(world, *types, 1)) {
        return KIN_ERR_NOMEM;
    }
    size_t at = types->count++;
    for (; at > 0 && types->items[at - 1]->id > type->id; at--)
        types->items[at] = types->items[at - 1];
    types->items[at] = type;
    type->store.blocks[chunk] = block;
    type->store.population += block->count;
    if (block->count > 0) world->types.reach_state = KIN_REACH_STALE;
    if (block->count > 0) kin_set_bit(type->occupied.words, chunk);
    kin_hints_attach(world, type, chunk);
    if (type->has_text_index) kin_text_index_note_slots(world, type, chunk * KIN_CHUNK_SLOTS, KIN_CHUNK_SLOTS);
    type->changed_at = ++*world->layout.epoch;
    return KIN_OK;
}

kin_block *kin_block_add(kin_world *world, kin_typedef *type, uint32_t chunk) {
    kin_block *block = kin_alloc_zeroed(world, type->schema->block_size);
    if (!block || kin_block_attach(world, type, chunk, block) == KIN_OK) return block;
    kin_free(world, block, type->schema->block_size);
    return NULL;
}

void kin_block_mark_run(kin_world *world, kin_typedef *type, kin_block *block, uint32_t first, uint32_t count) {
    kin_set_bits(block->mask, kin_slot_index(first), count);
    kin_set_bit(type->occupied.words, kin_slot_chunk(first));
    block->count += count;
    type->store.population += count;
    if (type->hinted) kin_hints_note(world, type, first, count);
    if (type->affects_reach) kin_reach_marked(world, type, first, count);
    if (type->has_text_index) kin_text_index_note_slots(world, type, first, count);
    type->changed_at = ++*world->layout.epoch;
}

void kin_block_gather(const kin_schema *schema, const kin_block *block, uint32_t slot, void *record) {
    const kin_record_info *info = &schema->info.record;
    for (uint32_t i = 0; i < info->field_count; i++) {
        memcpy((char *)record + info->fields[i].offset, kin_schema_cell(schema, block, i, slot), info->fields[i].size);
    }
}

void kin_block_scatter(const kin_schema *schema, kin_block *block, uint32_t slot, const void *record) {
    const kin_record_info *info = &schema->info.record;
    for (uint32_t i = 0; i < info->field_count; i++) {
        const kin_field_info *field = &info->fields[i];
        kin_copy_cell(kin_schema_cell(schema, block, i, slot), (const char *)record + field->offset, field->size);
    }
}

void kin_cells_release(kin_world *world, const kin_schema *schema, kin_block *block, uint32_t slot) {
    if (schema->info.kind == KIN_LINKS) {
        kin_list **list = kin_block_list(block, slot);
        if (*list) kin_list_free(world, *list);
        *list = NULL;
    } else if (schema->info.kind == KIN_BUFFER) {
        kin_buffer **buffer = kin_block_buffer(block, slot);
        if (*buffer) kin_buffer_free(world, schema, *buffer);
        *buffer = NULL;
    } else if (schema->owns_values) {
        const kin_record_info *info = &schema->info.record;
        for (uint32_t i = 0; i < info->field_count; i++) {
            kin_scalar scalar = info->fields[i].scalar;
            if (kin_scalar_is_owned(scalar)) kin_value_release(world, scalar, kin_schema_cell(schema, block, i, slot));
        }
    }
}

void kin_slot_drop_type(kin_world *world, kin_typedef *type, uint32_t slot) {
    if (type->affects_reach) kin_reach_dropping_links(world, slot);
    kin_block *block = type->store.blocks[kin_slot_chunk(slot)];
    kin_cells_release(world, type->schema, block, slot);
    kin_block_unmark(world, type, block, slot);
}

static inline void strip_type(kin_world *world, kin_typedef *type, uint32_t slot) {
    kin_block *block = type->store.blocks[kin_slot_chunk(slot)];
    bool present = kin_bit(block->mask, kin_slot_index(slot));
    if (present) kin_block_unmark(world, type, block, slot);
    /* A slot that lacks a list type may still hold an empty list for reuse. */
    if (present ? type->schema->owns_memory : type->store.kind == KIN_LINKS)
        kin_cells_release(world, type->schema, block, slot);
}

void kin_slot_strip(kin_world *world, uint32_t slot) {
    if (world->types.reach) kin_reach_dropping_links(world, slot);
    const kin_chunk *chunk = kin_chunk_of(world, slot);
    if (!chunk->hints) {
        for (size_t i = 0; i < chunk->types.count; i++)
            strip_type(world, chunk->types.items[i], slot);
        return;
    }
    kin_candidates candidates = kin_candidates_of(chunk, slot);
    chunk->hints->ranges[kin_slot_index(slot)] = 0;
    for (kin_typedef *type; kin_candidates_next(&candidates, &type);)
        strip_type(world, type, slot);
}

kin_typedef *kin_slot_next_type(const kin_world *world, uint32_t slot, const kin_typedef *after) {
    const kin_chunk *chunk = kin_chunk_of(world, slot);
    kin_candidates candidates = after ? kin_candidates_after(chunk, slot, after->id) : kin_candidates_of(chunk, slot);
    for (kin_typedef *type; kin_candidates_next(&candidates, &type);) {
        if (kin_bit(type->store.blocks[kin_slot_chunk(slot)]->mask, kin_slot_index(slot))) return type;
    }
    return NULL;
}

void kin_block_free(kin_world *world, const kin_schema *schema, kin_block *block) {
    if (!block) return;
    kin_kept_drop_all(world, block);
    kin_free(world, block->records, KIN_BLOCK_RECORDS_SIZE);
    if (schema->owns_memory) {
        for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++)
            kin_cells_release(world, schema, block, index);
    }
    kin_free(world, block, schema->block_size);
}

void kin_chunk_drop_block(kin_world *world, uint32_t chunk, size_t position) {
    kin_type_array *types = &world->slots.chunks.items[chunk]->types;
    kin_typedef *type = types->items[position];
    for (types->count--; position < types->count; position++)
        types->items[position] = types->items[position + 1];
    if (types->count == 0) kin_hints_free(world, world->slots.chunks.items[chunk]);
    kin_block *block = type->store.blocks[chunk];
    type->store.blocks[chunk] = NULL;
    type->store.population -= block->count;
    if (block->count > 0) world->types.reach_state = KIN_REACH_STALE;
    kin_clear_bit(type->occupied.words, chunk);
    kin_block_free(world, type->schema, block);
    type->changed_at = ++*world->layout.epoch;
}

void kin_chunk_drop_blocks(kin_world *world, uint32_t chunk) {
    const kin_type_array *types = &world->slots.chunks.items[chunk]->types;
    while (types->count > 0)
        kin_chunk_drop_block(world, chunk, types->count - 1);
}
