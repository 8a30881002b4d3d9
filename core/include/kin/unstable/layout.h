/*
 * How a world lies in memory, for the binding's hot paths and for worker threads. Nothing here waits for jobs or
 * checks type ids. Not installed, and free to change.
 */
#ifndef KIN_UNSTABLE_LAYOUT_H
#define KIN_UNSTABLE_LAYOUT_H

#include "kin/link.h"
#include "kin/query.h"

#ifdef _MSC_VER
#include <intrin.h>
#endif

enum {
    KIN_SLOT_BITS = 26,
    KIN_VERSION_BITS = 20,
    KIN_CHUNK_BITS = 10,
    KIN_CHUNK_SLOTS = 1 << KIN_CHUNK_BITS,
    KIN_CHUNK_WORDS = KIN_CHUNK_SLOTS / 64,
    KIN_MAX_SLOTS = 1 << KIN_SLOT_BITS,
    KIN_MAX_CHUNKS = KIN_MAX_SLOTS / KIN_CHUNK_SLOTS,
    KIN_LAST_VERSION = (1 << KIN_VERSION_BITS) - 1
};

#define KIN_ENTITY_LIMIT (UINT64_C(1) << (KIN_SLOT_BITS + KIN_VERSION_BITS))

/*
 * A slot's state is its version above these flags. Versions start at 1. A free slot holds the version that it will
 * issue next; a retired one holds KIN_LAST_VERSION + 1. An unloaded slot that is also dying lost its owner meanwhile.
 */
enum {
    KIN_STATE_DYING = 1,
    KIN_STATE_FREE = 2,
    KIN_STATE_UNLOADED = 4,
    KIN_STATE_SHIFT = 3
};

/*
 * One type's share of one chunk. KIN_BLOCK_HEADER bytes from its start lies a column of KIN_CHUNK_SLOTS cells for each
 * field. A single link has one column of kin_entity; lists and buffers have one of pointers. The cell of a slot whose
 * bit is clear is initialised but means nothing.
 */
typedef struct kin_block {
    uint64_t mask[KIN_CHUNK_WORDS];
    uint32_t count;
    bool idle; /* while `count` is 0: it has been empty since the last round of ageing */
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
    kin_entity items[];
} kin_list;

typedef struct kin_buffer {
    uint32_t count;
    uint32_t capacity;
    uint64_t records[]; /* really records of the type; 8-byte aligned */
} kin_buffer;

enum {
    KIN_HOOKED_ADD = 1,
    KIN_HOOKED_DELETE = 2
};

/* Where one type's data is. Its address never changes. */
typedef struct kin_store {
    kin_block **blocks; /* by chunk; NULL where unused */
    uint32_t block_count;
    uint32_t population;
    uint32_t kind;
    uint32_t revision; /* changes whenever the type is declared again, or that is undone */
    uint32_t hooked;   /* KIN_HOOKED_*: what adding or removing this type may call, on either side of an inverse */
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
    uint8_t live; /* 1 for a component's or object's field, 2 for a buffer's, 0 once it is gone */
} kin_column;

enum {
    KIN_COLUMN_GONE,
    KIN_COLUMN_STORED,
    KIN_COLUMN_BUFFERED
};

/* While `guard` is 0, cells can be read and written with no further ado. */
enum {
    KIN_GUARD_JOBS = 1,  /* jobs may be running: call kin_await first */
    KIN_GUARD_SEALED = 2 /* types are being declared: nothing may be written */
};

/* The first member of every kin_world. The arrays move when they grow. */
typedef struct kin_layout {
    uint32_t *states;
    kin_store **stores;  /* by kin_type; [0] is unused */
    kin_column *columns; /* by kin_field; [0] is gone */
    /* Grows with every structural change, declaration and load, and whenever `guard` gains a bit. */
    uint64_t *epoch;
    uint32_t slot_count; /* a multiple of KIN_CHUNK_SLOTS */
    uint32_t type_count;
    uint32_t column_count;
    uint32_t guard;
    uint32_t era;        /* grows when a load replaces all entities, which ends refs, views and cursors */
    uint32_t frozen;     /* while above 0, structural changes are KIN_ERR_FROZEN */
    uint32_t hook_depth; /* how many hooks are running */
    uint32_t hooked;     /* the union of all types' `hooked` */
} kin_layout;

static inline kin_layout *kin_layout_of(const kin_world *world) {
    return (kin_layout *)world;
}

static inline uint32_t kin_lowest_bit(uint64_t word) {
#ifdef _MSC_VER
    unsigned long index;
    _BitScanForward64(&index, word);
    return index;
#else
    return (uint32_t)__builtin_ctzll(word);
#endif
}

static inline uint32_t kin_count_bits(uint64_t word) {
    word -= (word >> 1) & UINT64_C(0x5555555555555555);
    word = (word & UINT64_C(0x3333333333333333)) + ((word >> 2) & UINT64_C(0x3333333333333333));
    return (uint32_t)((((word + (word >> 4)) & UINT64_C(0x0f0f0f0f0f0f0f0f)) * UINT64_C(0x0101010101010101)) >> 56);
}

static inline bool kin_bit(const uint64_t *words, uint32_t bit) {
    return (words[bit / 64] >> (bit % 64)) & 1;
}

static inline uint32_t kin_slot(kin_entity entity) {
    return (uint32_t)entity & (KIN_MAX_SLOTS - 1);
}
static inline uint32_t kin_slot_chunk(uint32_t slot) {
    return slot >> KIN_CHUNK_BITS;
}
static inline uint32_t kin_slot_index(uint32_t slot) {
    return slot & (KIN_CHUNK_SLOTS - 1);
}

/* The id of the entity in a slot that is not free. */
static inline kin_entity kin_layout_entity(const kin_layout *layout, uint32_t slot) {
    return (kin_entity)(layout->states[slot] >> KIN_STATE_SHIFT) << KIN_SLOT_BITS | slot;
}

/* Takes any 64 bits. */
static inline bool kin_layout_alive(const kin_layout *layout, kin_entity entity) {
    uint32_t slot = kin_slot(entity);
    return slot < layout->slot_count && (layout->states[slot] & ~(uint32_t)KIN_STATE_DYING) == (entity >> KIN_SLOT_BITS)
                                                                                                   << KIN_STATE_SHIFT;
}

static inline kin_block *kin_store_block(const kin_store *store, uint32_t chunk) {
    return chunk < store->block_count ? store->blocks[chunk] : NULL;
}

/* The slot's block if it has the type, and otherwise NULL. */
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

/* The pointer is never NULL where the slot's bit is set. Where it is clear, it may be an empty one kept for reuse. */
static inline kin_list **kin_block_list(const kin_block *block, uint32_t slot) {
    return (kin_list **)(void *)((char *)block + KIN_BLOCK_HEADER) + kin_slot_index(slot);
}

static inline kin_buffer **kin_block_buffer(const kin_block *block, uint32_t slot) {
    return (kin_buffer **)(void *)((char *)block + KIN_BLOCK_HEADER) + kin_slot_index(slot);
}

/* A component's or object's field in place; NULL if the entity is not alive, lacks it, or the field is gone. */
static inline void *kin_layout_cell(const kin_layout *layout, kin_entity entity, const kin_column *column) {
    if (column->live != KIN_COLUMN_STORED || !kin_layout_alive(layout, entity)) return NULL;
    kin_block *block = kin_store_find(column->store, kin_slot(entity));
    return block ? kin_block_cell(block, column, kin_slot(entity)) : NULL;
}

/* Makes the world count its epoch in `cell`, for readers that may outlive it. Freeing the world bumps it once more. */
void kin_world_move_epoch(kin_world *world, uint64_t *cell);

/* The next commit calls `settled` once it cannot fail, before any hook. An abort or a failed commit forgets it. */
void kin_declare_on_settled(kin_world *world, void (*settled)(void *context), void *context);

/* Takes away a type's own hooks, and keeps the rest of its declaration. */
void kin_type_drop_hooks(kin_world *world, kin_type type);

/* Waits for the running jobs that this access conflicts with. Type 0 stands for a structural change. */
void kin_await(kin_world *world, kin_type type, kin_access access);

/* kin_await for each of the query's terms. */
void kin_query_await(const kin_query *query);

/* Memory from the world's allocator, counted against its limit. Safe on worker threads. `new_size` 0 frees. */
void *kin_resize(kin_world *world, void *block, size_t old_size, size_t new_size);

/* The matches in one chunk. */
typedef struct kin_span {
    uint64_t mask[KIN_CHUNK_WORDS];
    uint32_t chunk;
    uint32_t count;
} kin_span;

/*
 * The matches of a query at one moment, in slot order. It lives in the caller's memory and holds no lock, so it can be
 * dropped at any point. While `*layout->epoch` equals `epoch`, the spans are exact.
 */
typedef struct kin_cursor {
    kin_query query;
    kin_span *spans;
    size_t count; /* of entities */
    uint64_t epoch;
    uint32_t era;
    uint32_t span_count;
    uint32_t span;  /* where kin_cursor_next goes on; callers may set both */
    uint32_t index; /* within that span, up to KIN_CHUNK_SLOTS */
} kin_cursor;

/* Returns its number of spans. If they do not fit, the cursor is empty, and the result is a capacity that will do. */
uint32_t kin_cursor_open(kin_cursor *cursor, const kin_query *query, kin_span *spans, uint32_t capacity);

/* The next entity that still matches, or 0. */
kin_entity kin_cursor_next(kin_cursor *cursor);

/* The next run of a span from `*index` on, which it advances; false at the end. The world must not have changed. */
bool kin_span_next_run(const kin_query *query, const kin_span *span, uint32_t *index, kin_run *run);

#endif
