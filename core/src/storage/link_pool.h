/* Pools of the records of links (kin/unstable/link_records.h): taking, holding and freeing records. */
#ifndef KIN_STORAGE_LINK_POOL_H
#define KIN_STORAGE_LINK_POOL_H

#include "kin/unstable/link_records.h"
#include "storage/blocks.h"

/* Returns an empty pool for the records that `schema` declares. No type refers to it yet. */
kin_link_pool kin_link_pool_empty(const kin_schema *schema);

/* Frees all of the pool's records and blocks, which leaves it empty. */
void kin_link_pool_clear(kin_world *world, kin_link_pool *pool);

/* Exchanges the records of two pools. Their schemas and types stay. */
void kin_link_pool_swap(kin_world *world, kin_link_pool *a, kin_link_pool *b);

/* Frees the empty block that the pool keeps for reuse. */
void kin_link_pool_trim(kin_world *world, kin_link_pool *pool);

/* Returns the pool's memory, with the text in its records. */
size_t kin_link_pool_bytes(const kin_link_pool *pool);

/* Takes the record with this number, which must be free. The caller fills the ends and the cells. */
kin_status kin_link_pool_take_at(kin_world *world, kin_link_pool *pool, uint32_t record);

/* Takes the lowest free record, and fills it with the defaults. The caller fills the ends, and holds or retires it. */
kin_status kin_link_pool_take(kin_world *world, kin_link_pool *pool, uint32_t *record);

/* Overwrites a record with a copy of one from a pool of the same schema. Objects keep their identity. */
kin_status kin_link_pool_copy(kin_world *world, kin_link_pool *pool, uint32_t record, const kin_link_pool *source,
                              uint32_t from);

/* Returns the lowest taken number that is at least `from`, or KIN_NO_RECORD. */
uint32_t kin_link_pool_next(const kin_link_pool *pool, uint32_t from);

static inline bool kin_link_pool_has(const kin_link_pool *pool, uint32_t record) {
    return kin_store_find(&pool->store, record) != NULL;
}

static inline void *kin_link_pool_cell(const kin_link_pool *pool, uint32_t field, uint32_t record) {
    return kin_schema_cell(pool->schema, &kin_link_block_of(pool, record)->block, field, record);
}

static inline void kin_link_pool_set_end(kin_link_pool *pool, uint32_t record, uint32_t side, kin_entity id) {
    kin_link_block *block = kin_link_block_of(pool, record);
    block->low[side][kin_slot_index(record)] = (uint32_t)id;
    block->high[side][kin_slot_index(record)] = (uint16_t)(id >> 32);
}

static inline bool kin_link_pool_is_held(const kin_link_pool *pool, uint32_t record, uint32_t side) {
    return kin_bit(kin_link_block_of(pool, record)->held[side], kin_slot_index(record));
}

static inline void kin_link_pool_hold(kin_link_pool *pool, uint32_t record, uint32_t side) {
    kin_set_bit(kin_link_block_of(pool, record)->held[side], kin_slot_index(record));
}

/*
 * Marks the record's block for the next sweep, which frees the records that no side holds by then. Until the sweep they
 * keep their values, for undoing and for on_delete hooks.
 */
void kin_link_pool_retire(kin_world *world, kin_link_pool *pool, uint32_t record);

/* Retires the records of every block. */
void kin_link_pool_retire_all(kin_world *world, kin_link_pool *pool);

/* Frees the retired records of all pools. Call it only when the journal is empty. */
void kin_link_pools_sweep(kin_world *world);

/* Returns whether the pool's counts and its set of full blocks agree with its masks. */
bool kin_link_pool_is_valid(const kin_link_pool *pool);

#endif
