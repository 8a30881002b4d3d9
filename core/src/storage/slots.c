/* The id allocator. */
#include "storage/blocks.h"
#include "world/world.h"

#include <string.h>

#define FIRST_STATE (UINT32_C(1) << KIN_STATE_SHIFT | KIN_STATE_FREE)

static bool is_group(const kin_group *group, uint32_t cluster, uint64_t signature) {
    return group->signature == signature && group->cluster == cluster;
}

static kin_group *add_group(kin_world *world, uint64_t key, uint32_t cluster, uint64_t signature) {
    kin_slots *slots = &world->slots;
    kin_group *group = KIN_RESERVE(world, slots->groups, 1) ? kin_alloc(world, sizeof *group) : NULL;
    kin_map_entry *entry = group ? kin_map_put(world, &slots->groups_by_key, key) : NULL;
    if (!entry) {
        kin_free(world, group, sizeof *group);
        return NULL;
    }
    *group = (kin_group){.signature = signature, .cluster = cluster, .first_open = KIN_NONE};
    entry->pointer = slots->groups.items[slots->groups.count++] = group;
    return group;
}

kin_group *kin_group_for(kin_world *world, uint32_t cluster, uint64_t signature) {
    kin_slots *slots = &world->slots;
    if (slots->recent && is_group(slots->recent, cluster, signature)) return slots->recent;
    /* Keys are odd, and so never 0. A group whose key is taken has the next one. */
    for (uint64_t key = (signature + kin_mix(cluster)) | 1;; key += 2) {
        const kin_map_entry *entry = kin_map_find(&slots->groups_by_key, key);
        kin_group *group = entry ? entry->pointer : add_group(world, key, cluster, signature);
        if (!group || is_group(group, cluster, signature)) return slots->recent = group;
    }
}

kin_status kin_placement_init(kin_world *world, kin_placement *placement, uint32_t cluster, uint64_t signature,
                              size_t count) {
    kin_group *own = kin_group_for(world, cluster, signature);
    if (!own) return KIN_ERR_NOMEM;
    bool populous = count >= KIN_POPULOUS - own->spawned;
    *placement = (kin_placement){own, populous ? own : kin_group_for(world, cluster, 0), count};
    return placement->group ? KIN_OK : KIN_ERR_NOMEM;
}

void kin_placement_commit(const kin_placement *placement) {
    uint32_t lacking = KIN_POPULOUS - placement->own->spawned;
    placement->own->spawned += placement->count < lacking ? (uint32_t)placement->count : lacking;
}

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

kin_status kin_chunk_append(kin_world *world) {
    kin_slots *slots = &world->slots;
    uint32_t number = (uint32_t)slots->chunks.count;
    if (number == KIN_MAX_CHUNKS) {
        return kin_fail(world, KIN_ERR_LIMIT,
                        "all %d chunks of %d slots are in use, and each cluster takes whole chunks", KIN_MAX_CHUNKS,
                        KIN_CHUNK_SLOTS);
    }
    bool has_room = KIN_RESERVE(world, slots->chunks, 1) && kin_bitset_reserve(world, &slots->vacant, number) &&
                    reserve_states(world);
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

static void open_chunk(kin_group *group, uint32_t number) {
    kin_set_bit(group->open.words, number);
    if (number < group->first_open) group->first_open = number;
}

static void close_chunk(kin_group *group, uint32_t number) {
    kin_clear_bit(group->open.words, number);
    if (number == group->first_open) group->first_open = kin_bitset_next(&group->open, number);
}

static void empty_chunk(kin_world *world, uint32_t number) {
    kin_chunk *chunk = world->slots.chunks.items[number];
    kin_chunk_drop_blocks(world, number);
    KIN_RELEASE(world, chunk->types);
    kin_free(world, chunk->births, KIN_CHUNK_SLOTS * sizeof *chunk->births);
    chunk->births = NULL;
}

/* The group's `open` must have room for the chunk. */
static void assign_chunk(kin_world *world, uint32_t number, kin_group *group) {
    kin_slots *slots = &world->slots;
    kin_chunk *chunk = slots->chunks.items[number];
    bool has_room = chunk->taken_count < KIN_CHUNK_SLOTS && !chunk->unloaded;
    if (chunk->group) close_chunk(chunk->group, number);
    chunk->group = group;
    kin_clear_bit(slots->vacant.words, number);
    if (group && slots->spare == number) slots->spare = KIN_NONE;
    if (group && has_room) open_chunk(group, number);
    if (!group && has_room) kin_set_bit(slots->vacant.words, number);
}

kin_status kin_chunk_restore(kin_world *world, uint32_t chunk, kin_group *group) {
    if (group && !kin_bitset_reserve(world, &group->open, chunk)) return KIN_ERR_NOMEM;
    kin_chunk *restored = world->slots.chunks.items[chunk];
    const uint32_t *states = world->layout.states + (size_t)chunk * KIN_CHUNK_SLOTS;
    world->slots.alive_count -= restored->alive_count;
    restored->alive_count = restored->taken_count = restored->first_free_word = 0;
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
        }
        restored->alive[word] = alive;
        restored->taken[word] = taken;
        restored->alive_count += kin_count_bits(alive);
        restored->taken_count += kin_count_bits(taken);
    }
    world->slots.alive_count += restored->alive_count;
    assign_chunk(world, chunk, group);
    ++*world->layout.epoch;
    return KIN_OK;
}

/* The lowest vacant chunk, with room for it in the group. */
static kin_status find_vacant(kin_world *world, kin_group *group, uint32_t *number) {
    *number = kin_bitset_next(&world->slots.vacant, 0);
    if (*number == KIN_NONE) {
        *number = (uint32_t)world->slots.chunks.count;
        kin_status status = kin_chunk_append(world);
        if (status != KIN_OK) return status;
    }
    return kin_bitset_reserve(world, &group->open, *number) ? KIN_OK : KIN_ERR_NOMEM;
}

static uint32_t first_free_index(kin_chunk *chunk) {
    while (chunk->taken[chunk->first_free_word] == UINT64_MAX)
        chunk->first_free_word++;
    return chunk->first_free_word * 64 + kin_lowest_bit(~chunk->taken[chunk->first_free_word]);
}

/* How many slots from `index` on are free, up to `wanted`. */
static uint32_t free_run_length(const kin_chunk *chunk, uint32_t index, size_t wanted) {
    uint32_t end = index;
    while (end < KIN_CHUNK_SLOTS && end - index < wanted) {
        uint64_t taken = chunk->taken[end / 64] >> (end % 64);
        end = taken ? end + kin_lowest_bit(taken) : (end | 63) + 1;
        if (taken) break;
    }
    return end - index < wanted ? end - index : (uint32_t)wanted;
}

/* A cursor may remember a slot's former entity, so from a chunk's first reuse on its births are stamped. */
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
        chunk->births[index + i] = epoch;
    return true;
}

kin_status kin_slots_take(kin_world *world, kin_group *group, size_t wanted, uint32_t *first, uint32_t *count) {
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

    if (!chunk->group) assign_chunk(world, number, group);
    for (uint32_t i = 0; i < length; i++)
        states[i] &= ~(uint32_t)KIN_STATE_FREE;
    kin_set_bits(chunk->alive, index, length);
    kin_set_bits(chunk->taken, index, length);
    chunk->alive_count += length;
    chunk->taken_count += length;
    world->slots.alive_count += length;
    if (chunk->taken_count == KIN_CHUNK_SLOTS) close_chunk(group, number);
    return KIN_OK;
}

/* The chunk keeps its blocks until another is vacated, for a type whose last entity comes and goes. */
static void vacate(kin_world *world, uint32_t number) {
    assign_chunk(world, number, NULL);
    if (world->slots.spare != KIN_NONE) empty_chunk(world, world->slots.spare);
    world->slots.spare = number;
}

void kin_slot_release(kin_world *world, uint32_t slot, bool issued) {
    kin_chunk *chunk = kin_chunk_of(world, slot);
    uint32_t index = kin_slot_index(slot);
    uint32_t version = (world->layout.states[slot] >> KIN_STATE_SHIFT) + issued;
    world->layout.states[slot] = version << KIN_STATE_SHIFT | KIN_STATE_FREE;
    kin_clear_bit(chunk->alive, index);
    world->slots.alive_count--;
    ++*world->layout.epoch;
    if (version <= KIN_LAST_VERSION) {
        kin_clear_bit(chunk->taken, index);
        if (index / 64 < chunk->first_free_word) chunk->first_free_word = index / 64;
        if (chunk->taken_count-- == KIN_CHUNK_SLOTS) open_chunk(chunk->group, kin_slot_chunk(slot));
    }
    if (--chunk->alive_count == 0) vacate(world, kin_slot_chunk(slot));
}

void kin_chunks_take_back(kin_world *world, uint32_t first) {
    kin_slots *slots = &world->slots;
    if (slots->chunks.count == first) return;
    while (slots->chunks.count > first) {
        uint32_t number = (uint32_t)slots->chunks.count - 1;
        empty_chunk(world, number);
        kin_clear_bit(slots->vacant.words, number);
        if (slots->spare == number) slots->spare = KIN_NONE;
        kin_free(world, slots->chunks.items[--slots->chunks.count], sizeof(kin_chunk));
    }
    world->layout.slot_count = first * KIN_CHUNK_SLOTS;
    resize_states(world, world->layout.slot_count);
}

void kin_slots_free(kin_world *world) {
    kin_slots *slots = &world->slots;
    kin_chunks_take_back(world, 0);
    resize_states(world, 0);
    for (size_t i = 0; i < slots->groups.count; i++) {
        kin_bitset_free(world, &slots->groups.items[i]->open);
        kin_free(world, slots->groups.items[i], sizeof(kin_group));
    }
    KIN_RELEASE(world, slots->chunks);
    KIN_RELEASE(world, slots->groups);
    kin_map_free(world, &slots->groups_by_key);
    kin_bitset_free(world, &slots->vacant);
    *slots = (kin_slots){.spare = KIN_NONE};
}
