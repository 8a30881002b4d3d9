/* Reads rows, holders, links and sizes for tools. */
#include "kin/unstable/reflect.h"

#include "kin/buffer.h"
#include "kin/link.h"
#include "kin/link_fields.h"
#include "links/sides.h"
#include "storage/link_pool.h"

size_t kin_reflect_row_count(kin_world *world, kin_entity entity, kin_type type) {
    if (!kin_has(world, entity, type)) return 0;
    const kin_typedef *found = kin_typedef_of(world, type);
    if (kin_is_link(found)) return kin_link_count(world, entity, type);
    return found->store.kind == KIN_BUFFER ? kin_buffer_length(world, entity, type) : 1;
}

const kin_record_info *kin_reflect_record(const kin_world *world, kin_type type) {
    static const kin_record_info none = {0};
    const kin_typedef *found = kin_typedef_of(world, type);
    if (found && found->store.pool) return kin_link_record_info(world, type);
    return found && kin_kind_has(found->store.kind, KIN_HAS_RECORDS) ? &found->schema->info.record : &none;
}

const void *kin_reflect_cell(kin_world *world, kin_entity entity, kin_type type, size_t row, uint32_t field) {
    const kin_record_info *record = kin_reflect_record(world, type);
    if (field >= record->field_count || row >= kin_reflect_row_count(world, entity, type)) return NULL;
    if (kin_link_type(world, type))
        return kin_link_field_read(world, entity, type, kin_link_at(world, entity, type, row),
                                   record->fields[field].handle);
    if (kin_typedef_of(world, type)->store.kind == KIN_BUFFER)
        return (const char *)kin_buffer_read(world, entity, type, row) + record->fields[field].offset;
    return kin_field_read(world, entity, record->fields[field].handle);
}

uint32_t kin_reflect_chunk_count(const kin_world *world) {
    return world->layout.slot_count / KIN_CHUNK_SLOTS;
}

/* Returns the mask of the chunk's slots that have the type, or that are alive for type 0. Returns NULL for none. */
static const uint64_t *mask_of(const kin_world *world, uint32_t chunk, kin_type type) {
    if (chunk >= kin_reflect_chunk_count(world)) return NULL;
    if (type == 0) return world->slots.chunks.items[chunk]->alive;
    const kin_typedef *found = kin_typedef_of(world, type);
    const kin_block *block = found ? kin_store_block(&found->store, chunk) : NULL;
    return block ? block->mask : NULL;
}

uint32_t kin_reflect_entities(const kin_world *world, uint32_t chunk, kin_type type, kin_entity *entities) {
    const uint64_t *mask = mask_of(world, chunk, type);
    uint32_t count = 0;
    for (uint32_t word = 0; mask && word < KIN_CHUNK_WORDS; word++) {
        const uint32_t first = chunk * KIN_CHUNK_SLOTS + word * 64;
        for (uint64_t bits = mask[word]; bits; bits &= bits - 1)
            entities[count++] = kin_layout_entity(&world->layout, first + kin_lowest_bit(bits));
    }
    return count;
}

size_t kin_reflect_links(const kin_world *world, uint32_t chunk, kin_type type, kin_link_visitor visitor) {
    const kin_typedef *link = kin_link_type(world, type);
    const kin_block *block = link ? kin_store_block(&link->store, chunk) : NULL;
    if (!block) return 0;
    const bool is_single = link->store.kind == KIN_LINK;
    size_t total = 0;
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        for (uint64_t bits = block->mask[word]; bits; bits &= bits - 1) {
            const uint32_t slot = chunk * KIN_CHUNK_SLOTS + word * 64 + kin_lowest_bit(bits);
            const kin_targets targets = is_single ? (kin_targets){kin_block_target(block, slot), 1, 1}
                                                  : kin_list_targets(*kin_block_list(block, slot));
            for (uint32_t i = 0; i < targets.end; i++) {
                if (targets.items[i] - visitor.lowest <= visitor.highest - visitor.lowest)
                    visitor.visit(visitor.context, kin_layout_entity(&world->layout, slot), targets.items[i]);
            }
            total += targets.count;
        }
    }
    return total;
}

/* `buffer` is NULL unless the type is a buffer. */
static size_t string_bytes(const kin_schema *schema, const kin_block *block, uint32_t slot, const kin_buffer *buffer) {
    const kin_record_info *record = &schema->info.record;
    size_t bytes = 0;
    for (uint32_t field = 0; field < record->field_count; field++) {
        if (record->fields[field].scalar != KIN_STRING) continue;
        for (size_t row = 0; row < (buffer ? buffer->count : schema->info.kind != KIN_BUFFER); row++) {
            const kin_text *text =
                buffer ? (void *)((char *)kin_buffer_record(schema, buffer, row) + record->fields[field].offset)
                       : kin_schema_cell(schema, block, field, slot);
            bytes += text->length ? text->length + 1 : 0;
        }
    }
    return bytes;
}

size_t kin_reflect_bytes(kin_world *world, uint32_t chunk, kin_type type) {
    const kin_typedef *found = kin_typedef_of(world, type);
    const kin_block *block = found ? kin_store_block(&found->store, chunk) : NULL;
    const kin_link_pool *pool = found && chunk == 0 ? found->store.pool : NULL;
    size_t bytes = pool && pool->schema == found->schema ? kin_link_pool_bytes(pool) : 0;
    if (!block) return bytes;
    const kin_schema *schema = found->schema;
    bytes += schema->block_size;
    if (!schema->owns_memory) return bytes;
    kin_await(world, type, KIN_READ);
    kin_entity holders[KIN_CHUNK_SLOTS];
    for (uint32_t i = 0, count = kin_reflect_entities(world, chunk, type, holders); i < count; i++) {
        const uint32_t slot = kin_slot(holders[i]);
        const kin_buffer *buffer = found->store.kind == KIN_BUFFER ? *kin_block_buffer(block, slot) : NULL;
        if (buffer) bytes += sizeof *buffer + (size_t)buffer->capacity * schema->info.record.size;
        if (found->store.kind == KIN_LINKS) bytes += kin_list_bytes(*kin_block_list(block, slot));
        if (schema->owns_values && !kin_is_link(found)) bytes += string_bytes(schema, block, slot, buffer);
    }
    return bytes;
}
