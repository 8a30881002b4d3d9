/* The id allocator. */
#include "storage/slots.h"
#include "storage/blocks.h"
#include "world/world_state.h"

#include <string.h>

#define FIRST_STATE (UINT32_C(1) << KIN_STATE_SHIFT | KIN_STATE_FREE)

static bool resize_states(kin_world *world, size_t capacity) {
    size_t size = sizeof *world->layout.states;
    uint32_t *states = kin_resize(world, world->layout.states, world->slots.state_capacity * size, capacity * size);
    if (!states && capacity > 0) return false;
    world->layout.states = states;
    world->slots.state_capacity = capacity;
    ++*world->layout.epoch;
    return true;
}

static bool reserve_states(kin_world *world) {
    size_t needed = (size_t)world->layout.slot_count + KIN_CHUNK_SLOTS;
    if (needed <= world->slots.state_capacity) return true;
    size_t ample = needed + needed / 2 < KIN_MAX_SLOTS ? needed + needed / 2 : KIN_MAX_SLOTS;
    return resize_states(world, ample - ample % KIN_CHUNK_SLOTS) || resize_states(world, needed);
}

kin_status kin_chunks_reserve(kin_world *world, uint32_t count) {
    return resize_states(world, (size_t)count * KIN_CHUNK_SLOTS) ? KIN_OK : KIN_ERR_NOMEM;
}

kin_status kin_chunk_append(kin_world *world) {
    kin_slots *slots = &world->slots;
    uint32_t number = (uint32_t)slots->chunks.count;
    if (number == KIN_MAX_CHUNKS) {
        return kin_fail(world, KIN_ERR_LIMIT,
                        "all %d chunks of %d slots are in use, and each cluster takes whole chunks", KIN_MAX_CHUNKS,
                        KIN_CHUNK_SLOTS);
    }
    bool has_room = KIN_RESERVE(world, slots->chunks, 1) && kin_bitset_reserve(world, &slots->vacant, number) &&
                    kin_reach_reserve_chunks(world, number + 1) && reserve_states(world);
    kin_chunk *chunk = has_room ? kin_alloc_zeroed(world, sizeof *chunk) : NULL;
    if (!chunk) return KIN_ERR_NOMEM;
    uint32_t *states = world->layout.states + world->layout.slot_count;
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++)
        states[index] = FIRST_STATE;
    world->layout.slot_count += KIN_CHUNK_SLOTS;
    slots->chunks.items[slots->chunks.count++] = chunk;
    kin_set_bit(slots->vacant.words, number);
    return KIN_OK;
}

static void empty_chunk(kin_world *world, uint32_t number) {
    kin_chunk *chunk = world->slots.chunks.items[number];
    kin_chunk_drop_blocks(world, number);
    KIN_RELEASE(world, chunk->types);
    KIN_RELEASE(world, chunk->origins);
    KIN_RELEASE(world, chunk->neighbours);
    kin_free(world, chunk->births, KIN_CHUNK_SLOTS * sizeof *chunk->births);
    chunk->births = NULL;
}

static void forget_spare(kin_slots *slots, uint32_t number) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < slots->spare_count; i++) {
        if (slots->spares[i] != number) slots->spares[kept++] = slots->spares[i];
    }
    slots->spare_count = kept;
}

/*
 * Assigns the chunk to `group`, or to none. If the group is new to the chunk, kin_group_reserve must have been called.
 */
static void assign_chunk(kin_world *world, uint32_t number, kin_group *group) {
    kin_slots *slots = &world->slots;
    kin_chunk *chunk = slots->chunks.items[number];
    bool has_room = chunk->taken_count < KIN_CHUNK_SLOTS && !chunk->unloaded;
    if (chunk->group) kin_group_close_chunk(chunk->group, number);
    if (chunk->group && chunk->group != group) kin_group_remove_chunk(chunk->group, number);
    if (group && chunk->group != group) kin_group_add_chunk(group, number);
    chunk->group = group;
    kin_clear_bit(slots->vacant.words, number);
    if (group) forget_spare(slots, number);
    if (group && has_room) kin_group_open_chunk(group, number);
    if (!group && has_room) kin_set_bit(slots->vacant.words, number);
}

kin_status kin_chunk_restore(kin_world *world, uint32_t chunk, kin_group *group) {
    kin_chunk *restored = world->slots.chunks.items[chunk];
    if (group && group != restored->group && !kin_group_reserve(world, group)) return KIN_ERR_NOMEM;
    const uint32_t *states = world->layout.states + (size_t)chunk * KIN_CHUNK_SLOTS;
    if (restored->group) restored->group->population -= restored->alive_count + restored->unloaded_count;
    world->slots.alive_count -= restored->alive_count;
    restored->alive_count = restored->unloaded_count = restored->taken_count = restored->first_free_word = 0;
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++, states += 64) {
        uint32_t flags = 0;
        for (uint32_t bit = 0; bit < 64; bit++)
            flags |= states[bit] & (KIN_STATE_FREE | KIN_STATE_UNLOADED);
        uint64_t alive = flags ? 0 : UINT64_MAX;
        uint64_t taken = alive;
        for (uint32_t bit = 0; flags && bit < 64; bit++) {
            bool retired = states[bit] >> KIN_STATE_SHIFT > KIN_LAST_VERSION;
            alive |= (uint64_t) !(states[bit] & (KIN_STATE_FREE | KIN_STATE_UNLOADED)) << bit;
            taken |= (uint64_t)(retired || !(states[bit] & KIN_STATE_FREE)) << bit;
            restored->unloaded_count += (states[bit] & KIN_STATE_UNLOADED) != 0;
        }
        restored->alive[word] = alive;
        restored->taken[word] = taken;
        restored->alive_count += kin_count_bits(alive);
        restored->taken_count += kin_count_bits(taken);
    }
    world->slots.alive_count += restored->alive_count;
    if (group) group->population += restored->alive_count + restored->unloaded_count;
    assign_chunk(world, chunk, group);
    world->types.reach_state = KIN_REACH_STALE;
    world->slots.restored_at = ++*world->layout.epoch;
    return KIN_OK;
}

/* Finds the lowest vacant chunk, appending one if necessary, and reserves room for it in the group. */
static kin_status find_vacant(kin_world *world, kin_group *group, uint32_t *number) {
    *number = kin_bitset_next(&world->slots.vacant, 0);
    if (*number == KIN_NONE) {
        *number = (uint32_t)world->slots.chunks.count;
        kin_status status = kin_chunk_append(world);
        if (status != KIN_OK) return status;
    }
    return kin_group_reserve(world, group) ? KIN_OK : KIN_ERR_NOMEM;
}

static uint32_t first_free_index(kin_chunk *chunk) {
    while (chunk->taken[chunk->first_free_word] == UINT64_MAX)
        chunk->first_free_word++;
    return chunk->first_free_word * 64 + kin_lowest_bit(~chunk->taken[chunk->first_free_word]);
}

/* Returns how many adjacent slots from `index` on are free, up to `wanted`. */
static uint32_t free_run_length(const kin_chunk *chunk, uint32_t index, size_t wanted) {
    uint32_t end = index;
    while (end < KIN_CHUNK_SLOTS && end - index < wanted) {
        uint64_t taken = chunk->taken[end / 64] >> (end % 64);
        end = taken ? end + kin_lowest_bit(taken) : (end | 63) + 1;
        if (taken) break;
    }
    return end - index < wanted ? end - index : (uint32_t)wanted;
}

/*
 * Records the current epoch in `births` for `count` slots from `index` on, so that a cursor can tell a slot's new
 * entity from its former one. A chunk needs no `births` until it first reuses a slot. Returns false if there is no
 * memory.
 */
static bool stamp_births(kin_world *world, kin_chunk *chunk, const uint32_t *states, uint32_t index, uint32_t count) {
    if (!chunk->births) {
        uint32_t reused = 0;
        for (uint32_t i = 0; i < count; i++)
            reused |= states[i] ^ FIRST_STATE;
        if (!reused) return true;
        chunk->births = kin_alloc_zeroed(world, KIN_CHUNK_SLOTS * sizeof *chunk->births);
        if (!chunk->births) return false;
    }
    uint64_t epoch = *world->layout.epoch;
    for (uint32_t i = 0; i < count; i++)
        chunk->births[index + i] = chunk->latest_births[(index + i) / 64] = epoch;
    return true;
}

bool kin_chunk_set_origin(kin_world *world, kin_chunk *chunk, uint32_t index, uint32_t count, kin_group *origin) {
    if (index + count > chunk->origins.count) {
        if (!KIN_RESERVE(world, chunk->origins, index + count - chunk->origins.count)) return false;
        while (chunk->origins.count < index + count)
            chunk->origins.items[chunk->origins.count++] = NULL;
    }
    for (uint32_t i = 0; i < count; i++)
        chunk->origins.items[index + i] = origin;
    origin->population += count;
    return true;
}

kin_status kin_slots_take(kin_world *world, const kin_placement *placement, size_t wanted, uint32_t *first,
                          uint32_t *count) {
    kin_group *group = placement->group;
    uint32_t number = group->first_open;
    kin_status status = number == KIN_NONE ? find_vacant(world, group, &number) : KIN_OK;
    if (status != KIN_OK) return status;
    kin_chunk *chunk = world->slots.chunks.items[number];
    uint32_t index = first_free_index(chunk);
    uint32_t length = wanted == 1 ? 1 : free_run_length(chunk, index, wanted);
    *first = number * KIN_CHUNK_SLOTS + index;
    *count = length;
    uint32_t *states = world->layout.states + *first;
    ++*world->layout.epoch;
    if (!stamp_births(world, chunk, states, index, length)) return KIN_ERR_NOMEM;
    if (placement->own != group && !kin_chunk_set_origin(world, chunk, index, length, placement->own))
        return KIN_ERR_NOMEM;

    if (!chunk->group) assign_chunk(world, number, group);
    for (uint32_t i = 0; i < length; i++)
        states[i] &= ~(uint32_t)KIN_STATE_FREE;
    kin_set_bits(chunk->alive, index, length);
    kin_set_bits(chunk->taken, index, length);
    chunk->alive_count += length;
    chunk->taken_count += length;
    group->population += length;
    world->slots.alive_count += length;
    if (world->types.reach) kin_reach_spawned(world, *first, length);
    if (chunk->taken_count == KIN_CHUNK_SLOTS) kin_group_close_chunk(group, number);
    return KIN_OK;
}

static void drop_oldest_spare(kin_world *world) {
    empty_chunk(world, world->slots.spares[0]);
    forget_spare(&world->slots, world->slots.spares[0]);
}

void kin_slots_drop_spares(kin_world *world) {
    while (world->slots.spare_count > 0)
        drop_oldest_spare(world);
}

/*
 * Makes an empty chunk vacant. It keeps its blocks until later chunks are vacated, so that destroying a chunk's last
 * entity and spawning another with the same types allocates nothing.
 */
static void vacate(kin_world *world, uint32_t number) {
    kin_slots *slots = &world->slots;
    assign_chunk(world, number, NULL);
    if (slots->spare_count == KIN_SPARE_CHUNKS) drop_oldest_spare(world);
    slots->spares[slots->spare_count++] = number;
}

void kin_slot_release(kin_world *world, uint32_t slot, bool issued) {
    kin_chunk *chunk = kin_chunk_of(world, slot);
    uint32_t index = kin_slot_index(slot);
    uint32_t version = (world->layout.states[slot] >> KIN_STATE_SHIFT) + issued;
    world->layout.states[slot] = version << KIN_STATE_SHIFT | KIN_STATE_FREE;
    kin_clear_bit(chunk->alive, index);
    kin_clear_bit(chunk->targeted, index);
    chunk->group->population--;
    if (index < chunk->origins.count && chunk->origins.items[index]) {
        chunk->origins.items[index]->population--;
        chunk->origins.items[index] = NULL;
    }
    world->slots.alive_count--;
    ++*world->layout.epoch;
    if (version <= KIN_LAST_VERSION) {
        kin_clear_bit(chunk->taken, index);
        if (index / 64 < chunk->first_free_word) chunk->first_free_word = index / 64;
        if (chunk->taken_count-- == KIN_CHUNK_SLOTS) kin_group_open_chunk(chunk->group, kin_slot_chunk(slot));
    }
    if (--chunk->alive_count == 0) vacate(world, kin_slot_chunk(slot));
}

void kin_chunks_truncate(kin_world *world, uint32_t first) {
    kin_slots *slots = &world->slots;
    if (slots->chunks.count == first) return;
    while (slots->chunks.count > first) {
        uint32_t number = (uint32_t)slots->chunks.count - 1;
        empty_chunk(world, number);
        kin_clear_bit(slots->vacant.words, number);
        forget_spare(slots, number);
        kin_free(world, slots->chunks.items[--slots->chunks.count], sizeof(kin_chunk));
    }
    world->layout.slot_count = first * KIN_CHUNK_SLOTS;
    resize_states(world, world->layout.slot_count);
}

size_t kin_slots_bytes(const kin_slots *slots) {
    size_t bytes = slots->state_capacity * sizeof(uint32_t) + slots->vacant.word_count * sizeof(uint64_t) +
                   slots->chunks.capacity * sizeof(void *) + kin_groups_bytes(&slots->groups);
    for (size_t i = 0; i < slots->chunks.count; i++) {
        const kin_chunk *chunk = slots->chunks.items[i];
        bytes += sizeof *chunk + (chunk->types.capacity + chunk->origins.capacity) * sizeof(void *);
        bytes += chunk->neighbours.capacity * sizeof(uint32_t);
        if (chunk->hints) bytes += sizeof *chunk->hints;
        if (chunk->births) bytes += KIN_CHUNK_SLOTS * sizeof *chunk->births;
    }
    return bytes;
}

void kin_slots_free(kin_world *world) {
    kin_slots *slots = &world->slots;
    kin_chunks_truncate(world, 0);
    resize_states(world, 0);
    kin_groups_free(world);
    KIN_RELEASE(world, slots->chunks);
    kin_bitset_free(world, &slots->vacant);
    *slots = (kin_slots){0};
}
