/* Holds all of a world's entities outside the world while a load tries to replace them. */
#include "links/sources.h"
#include "snapshot/load.h"
#include "storage/link_pool.h"

typedef struct type_storage {
    kin_block **blocks;
    uint32_t block_count;
    uint32_t population;
    kin_bitset occupied;
    kin_map sources;
    kin_link_pool *records; /* NULL unless the type declares the fields of a pool */
    bool indexed;
} type_storage;

struct kin_aside {
    uint32_t *states;
    uint32_t slot_count;
    uint32_t type_count;
    kin_slots slots;
    type_storage types[];
};

static size_t storage_size(uint32_t type_count) {
    return sizeof(kin_aside) + type_count * sizeof(type_storage);
}

static kin_typedef *type_at(const kin_world *world, uint32_t index) {
    return (kin_typedef *)world->layout.stores[index + 1];
}

static void free_storage(kin_world *world, kin_aside *storage) {
    for (uint32_t i = 0; i < storage->type_count; i++) {
        if (storage->types[i].records) kin_link_pool_clear(world, storage->types[i].records);
        KIN_SCRATCH_FREE(world, storage->types[i].records, 1);
    }
    kin_snapshot_scratch_array_free(world, storage, 1, storage_size(storage->type_count));
}

kin_aside *kin_aside_new(kin_world *world) {
    kin_aside *storage = kin_snapshot_scratch_array(world, 1, storage_size(world->layout.type_count));
    if (!storage) return NULL;
    storage->type_count = world->layout.type_count;
    for (uint32_t i = 0; i < storage->type_count; i++) {
        const kin_typedef *type = type_at(world, i);
        storage->types[i].indexed = type->indexed;
        if (!type->store.pool || type->store.pool != type->own_pool) continue;
        if (!KIN_SCRATCH_NEW(world, storage->types[i].records, 1)) {
            free_storage(world, storage);
            return NULL;
        }
        *storage->types[i].records = kin_link_pool_empty(type->schema);
    }
    return storage;
}

#define SWAP(T, a, b)                                                                                                  \
    do {                                                                                                               \
        T swapped = (a);                                                                                               \
        (a) = (b);                                                                                                     \
        (b) = swapped;                                                                                                 \
    } while (0)

void kin_aside_swap(kin_world *world, kin_aside *storage) {
    kin_text_indexes_free(world);
    SWAP(uint32_t *, world->layout.states, storage->states);
    SWAP(uint32_t, world->layout.slot_count, storage->slot_count);
    SWAP(kin_slots, world->slots, storage->slots);
    world->types.reach_state = KIN_REACH_STALE;
    for (uint32_t i = 0; i < storage->type_count; i++) {
        kin_typedef *type = type_at(world, i);
        type_storage *other = &storage->types[i];
        SWAP(kin_block **, type->store.blocks, other->blocks);
        SWAP(uint32_t, type->store.block_count, other->block_count);
        SWAP(uint32_t, type->store.population, other->population);
        SWAP(kin_bitset, type->occupied, other->occupied);
        SWAP(kin_map, type->sources, other->sources);
        SWAP(bool, type->indexed, other->indexed);
        if (other->records) kin_link_pool_swap(world, type->own_pool, other->records);
    }
    ++*world->layout.epoch;
}

/* The functions that free storage work only on a world, so the storage is swapped in while they run. */
void kin_aside_free(kin_world *world, kin_aside *storage) {
    if (!storage) return;
    kin_aside_swap(world, storage);
    for (uint32_t chunk = 0; chunk < world->slots.chunks.count; chunk++)
        kin_chunk_drop_blocks(world, chunk);
    for (uint32_t i = 0; i < storage->type_count; i++) {
        kin_typedef *type = type_at(world, i);
        kin_sources_free(world, type);
        kin_bitset_free(world, &type->occupied);
        kin_free(world, type->store.blocks, type->store.block_count * sizeof *type->store.blocks);
    }
    kin_slots_free(world);
    kin_aside_swap(world, storage);
    free_storage(world, storage);
}

kin_block *kin_aside_block(const kin_aside *storage, kin_type type, uint32_t chunk) {
    const type_storage *held = &storage->types[type - 1];
    return chunk < held->block_count ? held->blocks[chunk] : NULL;
}

kin_entity kin_aside_entity(const kin_aside *storage, uint32_t slot) {
    return kin_layout_entity(&(kin_layout){.states = storage->states}, slot);
}

static size_t text_bytes(const kin_field_info *field, const void *cell) {
    size_t length = field->scalar == KIN_STRING ? ((const kin_text *)cell)->length : 0;
    return length ? length + 1 : 0;
}

static size_t buffer_bytes(const kin_schema *schema, const kin_buffer *buffer) {
    const kin_record_info *info = &schema->info.record;
    size_t bytes = sizeof *buffer + (size_t)buffer->capacity * info->size;
    for (uint32_t row = 0; schema->owns_values && row < buffer->count; row++) {
        const char *record = kin_buffer_record(schema, buffer, row);
        for (uint32_t i = 0; i < info->field_count; i++) {
            bytes += text_bytes(&info->fields[i], record + info->fields[i].offset);
        }
    }
    return bytes;
}

static size_t block_bytes(const kin_schema *schema, const kin_block *block) {
    const kin_record_info *info = &schema->info.record;
    size_t bytes = schema->block_size + kin_kept_bytes(block) + (block->records ? KIN_BLOCK_RECORDS_SIZE : 0);
    KIN_EACH_BIT(index, block->mask) {
        if (schema->info.kind == KIN_LINKS) {
            bytes += kin_list_bytes(*kin_block_list(block, index));
        } else if (schema->info.kind == KIN_BUFFER) {
            bytes += buffer_bytes(schema, *kin_block_buffer(block, index));
        } else if (schema->owns_values) {
            for (uint32_t i = 0; i < info->field_count; i++) {
                bytes += text_bytes(&info->fields[i], kin_schema_cell(schema, block, i, index));
            }
        } else {
            break;
        }
    }
    return bytes;
}

static size_t type_bytes(const kin_typedef *type) {
    size_t bytes = type->store.block_count * sizeof(kin_block *) + type->occupied.word_count * sizeof(uint64_t);
    for (uint32_t chunk = 0; chunk < type->store.block_count; chunk++) {
        if (type->store.blocks[chunk]) bytes += block_bytes(type->schema, type->store.blocks[chunk]);
    }
    if (type->store.pool && type->store.pool == type->own_pool) bytes += kin_link_pool_bytes(type->own_pool);
    for (size_t i = 0; i < type->sources.capacity; i++) {
        const kin_map_entry *entry = &type->sources.entries[i];
        bytes += sizeof *entry + (entry->key ? kin_list_bytes(entry->pointer) : 0);
    }
    return bytes;
}

size_t kin_aside_bytes(const kin_world *world) {
    size_t bytes = kin_slots_bytes(&world->slots);
    for (uint32_t i = 0; i < world->layout.type_count; i++)
        bytes += type_bytes(type_at(world, i));
    return bytes;
}
