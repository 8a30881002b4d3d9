/* Maintaining the hints of chunks that have many types. */
#include "storage/hints.h"

#include "world/world_state.h"

enum {
    RANGE_COUNT = 64,
    CROWDED = 64 /* a chunk gets hints once it has blocks of this many types */
};

/* Returns the first of the chunk's types whose id is at least `id`. The chunk must have at least one type. */
static kin_typedef *const *seek_type(const kin_chunk *chunk, kin_type id) {
    size_t low = 0;
    for (size_t high = chunk->types.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (chunk->types.items[middle]->id < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return chunk->types.items + low;
}

kin_candidates kin_candidates_refill(const kin_chunk *chunk, uint64_t ranges) {
    kin_candidates found = {chunk, NULL, NULL, ranges};
    for (; found.at == found.end && found.ranges; found.ranges &= found.ranges - 1) {
        uint32_t range = kin_lowest_bit(found.ranges);
        found.at = seek_type(chunk, range << chunk->hints->shift);
        found.end = seek_type(chunk, (range + 1) << chunk->hints->shift);
    }
    return found;
}

kin_candidates kin_candidates_after(const kin_chunk *chunk, uint32_t slot, kin_type id) {
    kin_candidates found = kin_candidates_of(chunk, slot);
    if (chunk->types.count == 0) return found;
    found.at = seek_type(chunk, id + 1);
    if (!chunk->hints) return found;
    uint32_t range = id >> chunk->hints->shift;
    found.end = seek_type(chunk, (range + 1) << chunk->hints->shift);
    found.ranges = range + 1 < RANGE_COUNT ? found.ranges & UINT64_MAX << (range + 1) : 0;
    return found;
}

void kin_hints_note(kin_world *world, const kin_typedef *type, uint32_t first, uint32_t count) {
    kin_type_hints *hints = kin_chunk_of(world, first)->hints;
    for (uint32_t i = 0; hints && i < count; i++)
        hints->ranges[kin_slot_index(first) + i] |= UINT64_C(1) << (type->id >> hints->shift);
}

static void note_block(kin_world *world, kin_typedef *type, uint32_t chunk) {
    const kin_block *block = type->store.blocks[chunk];
    bool has_lists = type->store.kind == KIN_LINKS;
    type->hinted = true;
    for (uint32_t index = 0; (has_lists || block->count > 0) && index < KIN_CHUNK_SLOTS; index++) {
        if (has_lists ? *kin_block_list(block, index) != NULL : kin_bit(block->mask, index))
            kin_hints_note(world, type, chunk * KIN_CHUNK_SLOTS + index, 1);
    }
}

void kin_hints_attach(kin_world *world, kin_typedef *type, uint32_t chunk) {
    kin_chunk *crowded = world->slots.chunks.items[chunk];
    if (crowded->hints && type->id >> crowded->hints->shift < RANGE_COUNT) {
        note_block(world, type, chunk);
        return;
    }
    kin_hints_free(world, crowded);
    if (crowded->types.count < CROWDED) return;
    crowded->hints = kin_alloc_zeroed(world, sizeof *crowded->hints);
    if (!crowded->hints) return;
    while (crowded->types.items[crowded->types.count - 1]->id >> crowded->hints->shift >= RANGE_COUNT)
        crowded->hints->shift++;
    for (size_t i = 0; i < crowded->types.count; i++)
        note_block(world, crowded->types.items[i], chunk);
}

void kin_hints_free(kin_world *world, kin_chunk *chunk) {
    kin_free(world, chunk->hints, sizeof *chunk->hints);
    chunk->hints = NULL;
}
