/* Blocks: which slots have a type, and their cells. Nothing here runs hooks or enforces link rules. */
#ifndef KIN_STORAGE_BLOCKS_H
#define KIN_STORAGE_BLOCKS_H

#include "kin/unstable/world_layout.h"
#include "storage/hints.h"
#include "storage/kept.h"
#include "storage/reach.h"
#include "storage/text_index.h"
#include "types/record_values.h"

#include <string.h>

enum {
    KIN_BLOCK_RECORDS_SIZE = KIN_CHUNK_SLOTS * sizeof(uint32_t) /* the size of a block's `records` */
};

kin_block *kin_block_add(kin_world *world, kin_typedef *type, uint32_t chunk);

/* Attaches a filled block to the type, in a chunk where the type has none. It takes ownership only on success. */
kin_status kin_block_attach(kin_world *world, kin_typedef *type, uint32_t chunk, kin_block *block);

/* Returns the type's block in a chunk, adding a zeroed one if necessary. Returns NULL if there is no memory. */
static inline kin_block *kin_block_reserve(kin_world *world, kin_typedef *type, uint32_t chunk) {
    kin_block *block = kin_store_block(&type->store, chunk);
    return block ? block : kin_block_add(world, type, chunk);
}

/* Adds the type to a slot. The caller must fill the cells. */
static inline void kin_block_mark(kin_world *world, kin_typedef *type, kin_block *block, uint32_t slot) {
    kin_set_bit(block->mask, kin_slot_index(slot));
    if (block->count++ == 0) kin_set_bit(type->occupied.words, kin_slot_chunk(slot));
    type->store.population++;
    type->changed_at = ++*kin_layout_of(world)->epoch;
    if (type->hinted) kin_hints_note(world, type, slot, 1);
    if (type->affects_reach) kin_reach_marked(world, type, slot, 1);
    if (type->has_text_index) kin_text_index_note_slots(world, type, slot, 1);
}

static inline void kin_block_unmark(kin_world *world, kin_typedef *type, kin_block *block, uint32_t slot) {
    if (*kin_block_kept(block)) kin_kept_drop_slot(world, block, slot);
    kin_clear_bit(block->mask, kin_slot_index(slot));
    if (--block->count == 0) {
        kin_clear_bit(type->occupied.words, kin_slot_chunk(slot));
        block->idle = false;
    }
    type->store.population--;
    if (type->affects_reach) kin_reach_unmarked(world, type, slot);
    type->changed_at = ++*kin_layout_of(world)->epoch;
}

/* Adds the type to `count` adjacent slots that lack it. */
void kin_block_mark_run(kin_world *world, kin_typedef *type, kin_block *block, uint32_t first, uint32_t count);

static inline void *kin_schema_cell(const kin_schema *schema, const kin_block *block, uint32_t field, uint32_t slot) {
    size_t size = schema->info.record.fields[field].size;
    return (char *)block + schema->columns[field] + kin_slot_index(slot) * size;
}

/* Copies a cell, with a single move for the common sizes. `to` and `from` may be the same cell. */
static inline void kin_copy_cell(void *to, const void *from, size_t size) {
    if (size == sizeof(uint32_t)) {
        memmove(to, from, sizeof(uint32_t));
    } else if (size == sizeof(uint64_t)) {
        memmove(to, from, sizeof(uint64_t));
    } else {
        memmove(to, from, size);
    }
}

/* These copy a component's or object's cells to and from a record, bit for bit. */
void kin_block_gather(const kin_schema *schema, const kin_block *block, uint32_t slot, void *record);
void kin_block_scatter(const kin_schema *schema, kin_block *block, uint32_t slot, const void *record);

/* Releases the text, objects, list or buffer in a slot's cells, and zeroes the cells that held them. */
void kin_cells_release(kin_world *world, const kin_schema *schema, kin_block *block, uint32_t slot);

/* Removes a type from a slot that has it, and releases what its cells own. */
void kin_slot_drop_type(kin_world *world, kin_typedef *type, uint32_t slot);

/* Removes every type from a slot, and releases what its cells own. */
void kin_slot_strip(kin_world *world, uint32_t slot);

/*
 * Returns the slot's first type with an id above that of `after`, or NULL if there is none. Pass NULL to start. Unlike
 * a kin_candidates iterator, it stays correct if hooks add blocks to the chunk between calls.
 */
kin_typedef *kin_slot_next_type(const kin_world *world, uint32_t slot, const kin_typedef *after);

/* Frees a block that no store refers to, with all that its cells own. */
void kin_block_free(kin_world *world, const kin_schema *schema, kin_block *block);

/* Frees all of a chunk's blocks, whatever is in them. */
void kin_chunk_drop_blocks(kin_world *world, uint32_t chunk);

/* Frees the block of the type at `position` in the chunk's `types`. */
void kin_chunk_drop_block(kin_world *world, uint32_t chunk, size_t position);

/* Sets a buffer's capacity, never below its count. It creates the buffer if `*buffer` is NULL. */
kin_status kin_buffer_resize(kin_world *world, const kin_schema *schema, kin_buffer **buffer, size_t capacity);

void kin_buffer_swap_records(const kin_schema *schema, kin_buffer *buffer, size_t a, size_t b);

void kin_buffer_free(kin_world *world, const kin_schema *schema, kin_buffer *buffer);

static inline void *kin_buffer_record(const kin_schema *schema, const kin_buffer *buffer, size_t index) {
    return (char *)buffer->records + index * schema->info.record.size;
}

/* Releases what the records own, and leaves the buffer empty. */
static inline void kin_buffer_release_records(kin_world *world, const kin_schema *schema, kin_buffer *buffer) {
    for (size_t i = 0; schema->owns_values && i < buffer->count; i++) {
        kin_record_release(world, &schema->info.record, kin_buffer_record(schema, buffer, i));
    }
    buffer->count = 0;
}

enum {
    KIN_BUFFER_KEPT_CAPACITY = 64
};

/* Shrinks a large buffer if less than a quarter of it is in use. Call it after removing records. */
static inline void kin_buffer_shrink(kin_world *world, const kin_schema *schema, kin_buffer **buffer) {
    size_t count = (*buffer)->count;
    if ((*buffer)->capacity <= KIN_BUFFER_KEPT_CAPACITY * 2 || count >= (*buffer)->capacity / 4) return;
    (void)kin_buffer_resize(world, schema, buffer,
                            count * 2 > KIN_BUFFER_KEPT_CAPACITY ? count * 2 : KIN_BUFFER_KEPT_CAPACITY);
}

#endif
