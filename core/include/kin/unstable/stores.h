/* How one type's data lies in memory. Nothing here waits for jobs. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_STORES_H
#define KIN_UNSTABLE_STORES_H

#include "kin/type.h"
#include "kin/unstable/bits.h"
#include "kin/unstable/ids.h"

/*
 * One type's data in one chunk. The columns start at offset KIN_BLOCK_HEADER, one of KIN_CHUNK_SLOTS cells for each
 * field. A single link has one column of kin_entity, and a list or buffer has one of pointers. The cell of a slot whose
 * bit is clear is initialised but means nothing.
 */
typedef struct kin_block {
    uint64_t mask[KIN_CHUNK_WORDS];
    uint32_t count;
    /* Set when a round of ageing finds the block empty. The next round frees the block if it has stayed empty. */
    bool idle;
    uint32_t *records; /* of a single link with fields: the number of each slot's record (link_records.h) */
} kin_block;

enum {
    KIN_BLOCK_HEADER = 192
};

/* A link list. While `count` equals `end`, `items` is a plain array; otherwise it has holes, which are 0. */
typedef struct kin_list {
    uint32_t count;
    uint32_t end;
    uint32_t capacity;
    uint16_t index_bits; /* log2 of the size of the hash index behind `items`; 0 for a short list */
    bool sized;          /* the program chose the capacity, so it is never shrunk */
    bool has_records;    /* the numbers of the links' records follow `items` (link_records.h) */
    kin_entity items[];
} kin_list;

typedef struct kin_buffer {
    uint32_t count;
    uint32_t capacity;
    uint64_t records[]; /* really records of the type; 8-byte aligned */
} kin_buffer;

enum {
    KIN_HOOKED_ADD = 1,
    KIN_HOOKED_DELETE = 2,
    KIN_HOOKED_CAN_ADD = 4,
    KIN_HOOKED_PREFAB = 8 /* adding the tag adds other types, which may have hooks */
};

/* Where one type's data is. Its address never changes. */
typedef struct kin_store {
    kin_block **blocks; /* by chunk; NULL where unused */
    uint32_t block_count;
    uint32_t population;
    uint32_t kind;
    uint32_t revision;          /* changes whenever the type is declared again, or that is undone */
    uint32_t hooked;            /* KIN_HOOKED_*: the hooks that the type or its inverse has, counting observers */
    uint32_t pool_side;         /* 0 if this type declares the fields of `pool`, and 1 if its inverse does */
    struct kin_link_pool *pool; /* the records of a link type's links; NULL if they have no fields */
} kin_store;

/* What a kin_field stands for. Only `column`, `index` and `live` ever change. */
typedef struct kin_column {
    kin_store *store;
    kin_type type;
    uint32_t column; /* the byte offset of its column from the start of a block */
    uint32_t size;
    uint32_t length;
    uint16_t index; /* among the type's fields */
    uint8_t scalar;
    /*
     * KIN_COLUMN_STORED for a field of a component or object, KIN_COLUMN_BUFFERED for a field of a buffer,
     * KIN_COLUMN_POOLED for a field of a link, and KIN_COLUMN_GONE if the field is no longer declared.
     */
    uint8_t live;
    const kin_enum *enumeration; /* NULL unless the field is an enum; it lasts as long as the world */
} kin_column;

enum {
    KIN_COLUMN_GONE,
    KIN_COLUMN_STORED,
    KIN_COLUMN_BUFFERED,
    KIN_COLUMN_POOLED
};

static inline kin_block *kin_store_block(const kin_store *store, uint32_t chunk) {
    return chunk < store->block_count ? store->blocks[chunk] : NULL;
}

/* Returns the slot's block if the slot has the type, and otherwise NULL. */
static inline kin_block *kin_store_find(const kin_store *store, uint32_t slot) {
    kin_block *block = kin_store_block(store, kin_slot_chunk(slot));
    return block && kin_bit(block->mask, kin_slot_index(slot)) ? block : NULL;
}

static inline void *kin_block_cell(const kin_block *block, const kin_column *column, uint32_t slot) {
    return (char *)block + column->column + (size_t)kin_slot_index(slot) * column->size;
}

static inline kin_entity *kin_block_target(const kin_block *block, uint32_t slot) {
    return (kin_entity *)(void *)((char *)block + KIN_BLOCK_HEADER) + kin_slot_index(slot);
}

/*
 * Returns the cell that points to a slot's list. The list is never NULL where the slot's bit is set. Where the bit is
 * clear, the cell may point to an empty list that is kept for reuse.
 */
static inline kin_list **kin_block_list(const kin_block *block, uint32_t slot) {
    return (kin_list **)(void *)((char *)block + KIN_BLOCK_HEADER) + kin_slot_index(slot);
}

static inline kin_buffer **kin_block_buffer(const kin_block *block, uint32_t slot) {
    return (kin_buffer **)(void *)((char *)block + KIN_BLOCK_HEADER) + kin_slot_index(slot);
}

#endif
