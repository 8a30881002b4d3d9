/* Pools of the records of links. A pool's table of blocks is followed by a bit for each block that is full. */
#include "storage/link_pool.h"

#include "world/world_state.h"

#include <assert.h>

_Static_assert(offsetof(kin_link_block, held) == KIN_BLOCK_HEADER, "a block's header has room for the pool's members");

static size_t table_size(uint32_t block_count) {
    return block_count * sizeof(kin_block *) + block_count / 64 * sizeof(uint64_t);
}

static uint64_t *full_blocks(const kin_link_pool *pool) {
    return (uint64_t *)(void *)(pool->store.blocks + pool->store.block_count);
}

static kin_link_block *block_at(const kin_link_pool *pool, uint32_t number) {
    return (kin_link_block *)(void *)kin_store_block(&pool->store, number);
}

kin_link_pool kin_link_pool_empty(const kin_schema *schema) {
    return (kin_link_pool){.store.kind = KIN_COMPONENT, .record = &schema->info.record, .schema = schema};
}

static void release_values(kin_world *world, const kin_link_pool *pool, uint32_t record) {
    for (uint32_t i = 0; i < pool->record->field_count; i++) {
        kin_scalar scalar = pool->record->fields[i].scalar;
        if (kin_scalar_is_owned(scalar)) kin_value_release(world, scalar, kin_link_pool_cell(pool, i, record));
    }
}

uint32_t kin_link_pool_next(const kin_link_pool *pool, uint32_t from) {
    while (kin_slot_chunk(from) < pool->store.block_count) {
        const kin_block *block = pool->store.blocks[kin_slot_chunk(from)];
        uint64_t bits = block ? block->mask[kin_slot_index(from) / 64] >> (from % 64) : 0;
        if (bits) return from + kin_lowest_bit(bits);
        from = (from | (block ? 63 : KIN_CHUNK_SLOTS - 1)) + 1;
    }
    return KIN_NO_RECORD;
}

void kin_link_pool_trim(kin_world *world, kin_link_pool *pool) {
    if (pool->spare) kin_free(world, pool->spare, pool->schema->pool_block_size);
    pool->spare = NULL;
}

void kin_link_pool_clear(kin_world *world, kin_link_pool *pool) {
    kin_link_pool_trim(world, pool);
    if (pool->store.block_count == 0) return;
    uint32_t record = pool->schema->pool_owns_values ? kin_link_pool_next(pool, 0) : KIN_NO_RECORD;
    for (; record != KIN_NO_RECORD; record = kin_link_pool_next(pool, record + 1))
        release_values(world, pool, record);
    for (uint32_t number = 0; number < pool->store.block_count; number++)
        kin_free(world, pool->store.blocks[number], pool->schema->pool_block_size);
    kin_free(world, (void *)pool->store.blocks, table_size(pool->store.block_count));
    pool->store.blocks = NULL;
    pool->store.block_count = pool->store.population = pool->first_open = pool->first_retiring = 0;
    ++*world->layout.epoch;
}

static void move_records(kin_link_pool *to, const kin_link_pool *from) {
    to->store.blocks = from->store.blocks;
    to->store.block_count = from->store.block_count;
    to->store.population = from->store.population;
    to->first_open = from->first_open;
    to->first_retiring = from->first_retiring;
    to->spare = from->spare;
}

void kin_link_pool_swap(kin_world *world, kin_link_pool *a, kin_link_pool *b) {
    kin_link_pool held = *a;
    move_records(a, b);
    move_records(b, &held);
    ++*world->layout.epoch;
}

size_t kin_link_pool_bytes(const kin_link_pool *pool) {
    size_t bytes = table_size(pool->store.block_count) + (pool->spare ? pool->schema->pool_block_size : 0);
    for (uint32_t number = 0; number < pool->store.block_count; number++)
        bytes += pool->store.blocks[number] ? pool->schema->pool_block_size : 0;
    for (uint32_t i = 0; i < pool->record->field_count; i++) {
        uint32_t record = pool->record->fields[i].scalar == KIN_STRING ? kin_link_pool_next(pool, 0) : KIN_NO_RECORD;
        for (; record != KIN_NO_RECORD; record = kin_link_pool_next(pool, record + 1)) {
            size_t length = ((const kin_text *)kin_link_pool_cell(pool, i, record))->length;
            bytes += length ? length + 1 : 0;
        }
    }
    return bytes;
}

static bool grow_table(kin_world *world, kin_link_pool *pool, uint32_t number) {
    uint32_t old_count = pool->store.block_count, count = ((number + number / 2) | 63) + 1;
    if (count > KIN_MAX_POOL_BLOCKS) count = KIN_MAX_POOL_BLOCKS;
    kin_block **blocks = (kin_block **)kin_alloc_zeroed(world, table_size(count));
    if (!blocks) return false;
    if (old_count > 0) {
        memcpy((void *)blocks, (void *)pool->store.blocks, old_count * sizeof(kin_block *));
        memcpy((void *)(blocks + count), full_blocks(pool), old_count / 8);
        kin_free(world, (void *)pool->store.blocks, table_size(old_count));
    }
    pool->store.blocks = blocks;
    pool->store.block_count = count;
    ++*world->layout.epoch;
    return true;
}

static kin_status add_block(kin_world *world, kin_link_pool *pool, uint32_t number) {
    if (number >= KIN_MAX_POOL_BLOCKS) {
        return kin_fail(world, KIN_ERR_LIMIT, "%s has fields, so it can have at most %d links", pool->schema->info.name,
                        KIN_MAX_POOL_BLOCKS * KIN_CHUNK_SLOTS);
    }
    if (number >= pool->store.block_count && !grow_table(world, pool, number)) return KIN_ERR_NOMEM;
    kin_link_block *block = pool->spare ? pool->spare : kin_alloc_zeroed(world, pool->schema->pool_block_size);
    if (!block) return KIN_ERR_NOMEM;
    pool->spare = NULL;
    pool->store.blocks[number] = &block->block;
    return KIN_OK;
}

static inline kin_status take_at(kin_world *world, kin_link_pool *pool, uint32_t record) {
    uint32_t number = kin_slot_chunk(record);
    kin_status status = block_at(pool, number) ? KIN_OK : add_block(world, pool, number);
    if (status != KIN_OK) return status;
    kin_block *block = pool->store.blocks[number];
    assert(!kin_bit(block->mask, kin_slot_index(record)));
    kin_set_bit(block->mask, kin_slot_index(record));
    if (++block->count == KIN_CHUNK_SLOTS) kin_set_bit(full_blocks(pool), number);
    pool->store.population++;
    ++*world->layout.epoch;
    return KIN_OK;
}

kin_status kin_link_pool_take_at(kin_world *world, kin_link_pool *pool, uint32_t record) {
    return take_at(world, pool, record);
}

static uint32_t lowest_open_block(const kin_link_pool *pool, uint32_t from) {
    for (; from < pool->store.block_count; from = (from | 63) + 1) {
        uint64_t open = ~full_blocks(pool)[from / 64] >> (from % 64);
        if (open) return from + kin_lowest_bit(open);
    }
    return from;
}

/* Returns the lowest free number. No number below `first_open` is free. */
static uint32_t lowest_free(const kin_link_pool *pool) {
    uint32_t number = kin_slot_chunk(pool->first_open), word = kin_slot_index(pool->first_open) / 64;
    const kin_block *block = kin_store_block(&pool->store, number);
    if (block && block->count == KIN_CHUNK_SLOTS) {
        number = lowest_open_block(pool, number);
        block = kin_store_block(&pool->store, number);
        word = 0;
    }
    if (!block) return number << KIN_CHUNK_BITS;
    while (block->mask[word] == UINT64_MAX)
        word++;
    return (number << KIN_CHUNK_BITS) + word * 64 + kin_lowest_bit(~block->mask[word]);
}

kin_status kin_link_pool_take(kin_world *world, kin_link_pool *pool, uint32_t *record) {
    *record = pool->first_open = lowest_free(pool);
    kin_status status = take_at(world, pool, *record);
    const kin_record_info *info = pool->record;
    for (uint32_t i = 0; i < info->field_count && status == KIN_OK; i++) {
        const kin_field_info *field = &info->fields[i];
        const char *value = (const char *)info->defaults + field->offset;
        void *cell = kin_link_pool_cell(pool, i, *record);
        if (!kin_scalar_is_owned(field->scalar)) {
            kin_copy_cell(cell, value, field->size);
        } else if ((status = kin_value_copy(world, field, cell, value, true)) != KIN_OK && pool->type) {
            kin_link_pool_retire(world, pool, *record);
        }
    }
    return status;
}

kin_status kin_link_pool_copy(kin_world *world, kin_link_pool *pool, uint32_t record, const kin_link_pool *source,
                              uint32_t from) {
    release_values(world, pool, record);
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < pool->record->field_count && status == KIN_OK; i++) {
        status = kin_value_copy(world, &pool->record->fields[i], kin_link_pool_cell(pool, i, record),
                                kin_link_pool_cell(source, i, from), false);
    }
    return status;
}

void kin_link_pool_retire(kin_world *world, kin_link_pool *pool, uint32_t record) {
    kin_link_block *block = kin_link_block_of(pool, record);
    if (!block->retiring) {
        block->retiring = true;
        block->next_retiring = pool->first_retiring;
        pool->first_retiring = kin_slot_chunk(record) + 1;
    }
    if (pool->is_listed) return;
    pool->is_listed = true;
    pool->next_retiring = world->types.retiring;
    world->types.retiring = pool;
}

void kin_link_pool_retire_all(kin_world *world, kin_link_pool *pool) {
    for (uint32_t number = 0; number < pool->store.block_count; number++) {
        if (pool->store.blocks[number]) kin_link_pool_retire(world, pool, number << KIN_CHUNK_BITS);
    }
}

static void sweep_block(kin_world *world, kin_link_pool *pool, uint32_t number) {
    kin_link_block *block = block_at(pool, number);
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        uint64_t unheld = block->block.mask[word] & ~(block->held[0][word] | block->held[1][word]);
        if (!unheld) continue;
        uint32_t first = (number << KIN_CHUNK_BITS) + word * 64, count = kin_count_bits(unheld);
        for (uint64_t rest = unheld; rest && pool->schema->pool_owns_values; rest &= rest - 1)
            release_values(world, pool, first + kin_lowest_bit(rest));
        block->block.mask[word] &= ~unheld;
        block->block.count -= count;
        pool->store.population -= count;
        kin_clear_bit(full_blocks(pool), number);
        if (first < pool->first_open) pool->first_open = first;
    }
    if (block->block.count > 0) return;
    /* One empty block is kept, so that linking and unlinking at the end of the pool does not allocate each time. */
    kin_link_pool_trim(world, pool);
    pool->spare = block;
    pool->store.blocks[number] = NULL;
}

void kin_link_pools_sweep(kin_world *world) {
    for (kin_link_pool *pool; (pool = world->types.retiring) != NULL;) {
        world->types.retiring = pool->next_retiring;
        pool->is_listed = false;
        while (pool->first_retiring) {
            uint32_t number = pool->first_retiring - 1;
            kin_link_block *block = block_at(pool, number);
            pool->first_retiring = block->next_retiring;
            block->retiring = false;
            sweep_block(world, pool, number);
        }
        ++*world->layout.epoch;
    }
}

bool kin_link_pool_is_valid(const kin_link_pool *pool) {
    size_t population = 0;
    for (uint32_t number = 0; number < pool->store.block_count; number++) {
        const kin_link_block *block = block_at(pool, number);
        uint32_t count = 0;
        for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
            uint64_t taken = block ? block->block.mask[word] : 0;
            if (block && ((block->held[0][word] | block->held[1][word]) & ~taken)) return false;
            if (~taken && (number << KIN_CHUNK_BITS) + word * 64 + kin_lowest_bit(~taken) < pool->first_open)
                return false;
            count += kin_count_bits(taken);
        }
        if (block && (count == 0 || count != block->block.count)) return false;
        if (kin_bit(full_blocks(pool), number) != (count == KIN_CHUNK_SLOTS)) return false;
        population += count;
    }
    return population == pool->store.population;
}
