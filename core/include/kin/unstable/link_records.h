/*
 * How the records of links lie in memory. Nothing here waits for jobs. Not installed, and free to change.
 *
 * A link type with fields has a pool, which its inverse shares. A record's number addresses the pool as a slot
 * addresses a component, and both sides of the link hold that number. A record never moves, and a new one takes the
 * lowest free number. Side 0 is the type that declares the fields, and side 1 is its inverse.
 */
#ifndef KIN_UNSTABLE_LINK_RECORDS_H
#define KIN_UNSTABLE_LINK_RECORDS_H

#include "kin/unstable/stores.h"

#define KIN_NO_RECORD UINT32_MAX

enum {
    KIN_MAX_POOL_BLOCKS = 1 << 20
};

/*
 * KIN_CHUNK_SLOTS records. The columns of the fields follow this struct. `block.mask` has the numbers that are taken,
 * which includes those of removed links until the outermost operation ends, so a walk must go by `held`.
 */
typedef struct kin_link_block {
    union {
        struct {
            kin_block block;
            uint32_t next_retiring; /* the next block with records to free, plus one */
            bool retiring;
        };
        char header[KIN_BLOCK_HEADER];
    };
    /*
     * For each side, the records whose end on that side is alive and has the link. Both sides of a symmetric link are
     * of one type, and its link from an entity to itself is held only on side 0.
     */
    uint64_t held[2][KIN_CHUNK_WORDS];
    /* The low and high bits of the id at each end. End 0 links to end 1 by the type that declares the fields. */
    uint32_t low[2][KIN_CHUNK_SLOTS];
    uint16_t high[2][KIN_CHUNK_SLOTS];
} kin_link_block;

/* Its address never changes. Which pool a type has changes only when a transaction of declarations is committed. */
typedef struct kin_link_pool {
    kin_store store;               /* its blocks are kin_link_blocks, and the fields' kin_columns point to it */
    kin_store *sides[2];           /* sides[1] is NULL without an inverse, and sides[0] for a symmetric link */
    const kin_record_info *record; /* each field's `handle` leads to its kin_column */
    kin_type type;                 /* the type that declares the fields; jobs conflict over this one */

    /* The rest is private to storage/link_pool.c. */
    uint32_t first_open;
    uint32_t first_retiring;
    bool is_listed;
    const struct kin_schema *schema;
    kin_link_block *spare;
    struct kin_link_pool *next_retiring;
} kin_link_pool;

/* Returns the block of a record that exists. */
static inline kin_link_block *kin_link_block_of(const kin_link_pool *pool, uint32_t record) {
    return (kin_link_block *)(void *)pool->store.blocks[kin_slot_chunk(record)];
}

/* Returns the id at one end of a record. It is alive if that side holds the record. */
static inline kin_entity kin_link_end(const kin_link_block *block, uint32_t side, uint32_t record) {
    return (kin_entity)block->high[side][kin_slot_index(record)] << 32 | block->low[side][kin_slot_index(record)];
}

static inline uint32_t kin_link_end_slot(const kin_link_block *block, uint32_t side, uint32_t record) {
    return kin_slot(block->low[side][kin_slot_index(record)]);
}

static inline void *kin_link_cell(const kin_link_pool *pool, const kin_column *column, uint32_t record) {
    return kin_block_cell(pool->store.blocks[kin_slot_chunk(record)], column, record);
}

/* Returns the record numbers that run parallel to a list's `items`, holes included. Its type must have a pool. */
static inline uint32_t *kin_list_records(const kin_list *list) {
    return (uint32_t *)(void *)(list->items + list->capacity);
}

/* Returns the record number of the single link in a slot that has one. Its type must have a pool. */
static inline uint32_t *kin_block_record(const kin_block *block, uint32_t slot) {
    return block->records + kin_slot_index(slot);
}

/* One holder's links of a type. `targets` has `end` items, which are 0 at holes. `records` is NULL without a pool. */
typedef struct kin_links {
    const kin_entity *targets;
    const uint32_t *records;
    uint32_t end;
} kin_links;

/* Returns the links of a slot, given its block of the type, or NULL if it lacks the type. */
static inline kin_links kin_links_of(const kin_store *store, const kin_block *block, uint32_t slot) {
    if (!block) return (kin_links){NULL, NULL, 0};
    if (store->kind == KIN_LINK)
        return (kin_links){kin_block_target(block, slot), store->pool ? kin_block_record(block, slot) : NULL, 1};
    const kin_list *list = *kin_block_list(block, slot);
    return (kin_links){list->items, store->pool ? kin_list_records(list) : NULL, list->end};
}

/* Returns the position of an id in `items`, or UINT32_MAX. The id is not 0, and the list may be NULL. */
uint32_t kin_list_find(const kin_list *list, kin_entity id);

/*
 * Returns the number of the record of a link, or KIN_NO_RECORD if there is no such link. `store` must have a pool, and
 * `holder` must be alive. Target 0 stands for whichever target a single link has.
 */
static inline uint32_t kin_link_record_of(const kin_store *store, kin_entity holder, kin_entity target) {
    uint32_t slot = kin_slot(holder);
    const kin_block *block = kin_store_find(store, slot);
    if (!block) return KIN_NO_RECORD;
    if (store->kind == KIN_LINK)
        return !target || *kin_block_target(block, slot) == target ? *kin_block_record(block, slot) : KIN_NO_RECORD;
    const kin_list *list = *kin_block_list(block, slot);
    if (list->index_bits > 0) {
        uint32_t position = target ? kin_list_find(list, target) : UINT32_MAX;
        return position == UINT32_MAX ? KIN_NO_RECORD : kin_list_records(list)[position];
    }
    for (uint32_t position = 0; position < list->end; position++) {
        if (list->items[position] == target) return kin_list_records(list)[position];
    }
    return KIN_NO_RECORD;
}

/*
 * Starts to fetch what a new link of this type will read at its target, which may be any id. Targets are scattered in
 * memory, so a caller with other work to do before kin_link_relate gains by calling this first.
 */
void kin_link_prefetch(const kin_world *world, const kin_store *store, kin_entity target);

/*
 * Returns the type that declares the fields of this link type: itself or its inverse, or 0 for none. Unlike
 * `store->pool`, it takes account of the declarations of an open transaction.
 */
kin_type kin_link_fields_declarer(const kin_world *world, kin_type type);

#endif
