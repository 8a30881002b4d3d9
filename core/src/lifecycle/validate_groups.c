/* Checks that each group's counts and lists agree with the chunks. */
#include "lifecycle/validate_groups.h"

#include "world/world_state.h"

static bool report(kin_world *world, const kin_group *group, const char *fault) {
    kin_fail(world, KIN_ERR_INVALID, "a group of cluster %u %s", group->cluster, fault);
    return false;
}

static bool is_open(const kin_chunk *chunk) {
    return !chunk->unloaded && chunk->taken_count < KIN_CHUNK_SLOTS;
}

static bool check_origins(kin_world *world, uint32_t number) {
    const kin_chunk *chunk = world->slots.chunks.items[number];
    for (uint32_t index = 0; index < chunk->origins.count; index++) {
        const kin_group *origin = chunk->origins.items[index];
        bool is_free = world->layout.states[number * KIN_CHUNK_SLOTS + index] & KIN_STATE_FREE;
        if (origin && (is_free || origin->signature == 0 || origin->common != chunk->group))
            return report(world, origin, "is an impossible origin for a slot");
    }
    return true;
}

/*
 * Subtracts the chunks' contents from the groups' counts if `sign` is UINT32_MAX (-1), and adds them back if it is 1.
 */
static void count_chunks(kin_world *world, uint32_t sign) {
    for (size_t number = 0; number < world->slots.chunks.count; number++) {
        const kin_chunk *chunk = world->slots.chunks.items[number];
        if (!chunk->group) continue;
        chunk->group->population += sign * (chunk->alive_count + chunk->unloaded_count);
        chunk->group->chunk_count += sign;
        for (size_t index = 0; index < chunk->origins.count; index++) {
            if (chunk->origins.items[index]) chunk->origins.items[index]->population += sign;
        }
    }
}

/*
 * Checks each group's counts by subtracting what the chunks hold, which must leave 0, and then adding it back. This
 * needs no memory, so it also works in a world that is at its memory limit.
 */
static bool check_counts(kin_world *world) {
    const kin_groups *groups = &world->slots.groups;
    bool sound = true;
    count_chunks(world, UINT32_MAX);
    for (size_t i = 0; i < groups->all.count && sound; i++) {
        const kin_group *group = groups->all.items[i];
        if (group->population != 0) sound = report(world, group, "miscounts its entities");
        if (group->chunk_count != 0) sound = report(world, group, "miscounts its chunks");
    }
    count_chunks(world, 1);
    return sound;
}

static bool check_lists(kin_world *world, const kin_group *group) {
    const kin_slots *slots = &world->slots;
    const kin_chunk_numbers *open = &group->open, *all = &group->cluster_chunks;
    for (size_t i = 0; i < open->count; i++) {
        const kin_chunk *chunk = open->items[i] < slots->chunks.count ? slots->chunks.items[open->items[i]] : NULL;
        if (!chunk || chunk->group != group || !is_open(chunk) || (i > 0 && open->items[i] >= open->items[i - 1]))
            return report(world, group, "has a wrong list of chunks with room");
    }
    for (size_t i = 0; i < all->count; i++) {
        const kin_group *owner = all->items[i] < slots->chunks.count ? slots->chunks.items[all->items[i]]->group : NULL;
        if (!owner || owner->common != group || (i > 0 && all->items[i] <= all->items[i - 1]))
            return report(world, group, "has a wrong list of its chunks");
    }
    if (open->capacity < group->chunk_count) return report(world, group, "could not list all its chunks with room");
    if (open->count > 0 && group->first_open != open->items[open->count - 1])
        return report(world, group, "is wrong about its first open chunk");
    return open->count > 0 || group->first_open == KIN_NONE || report(world, group, "lists no chunks with room");
}

bool kin_groups_check(kin_world *world) {
    const kin_slots *slots = &world->slots;
    size_t open = 0, used = 0;
    for (uint32_t number = 0; number < slots->chunks.count; number++) {
        const kin_chunk *chunk = slots->chunks.items[number];
        if (!check_origins(world, number)) return false;
        used += chunk->group != NULL;
        open += chunk->group && is_open(chunk);
    }
    if (!check_counts(world)) return false;
    for (size_t i = 0; i < slots->groups.all.count; i++) {
        const kin_group *group = slots->groups.all.items[i];
        if (!check_lists(world, group)) return false;
        open -= group->open.count;
        used -= group->cluster_chunks.count;
    }
    if (open == 0 && used == 0) return true;
    kin_fail(world, KIN_ERR_INVALID, "a group's list of %s is incomplete", open ? "chunks with room" : "its chunks");
    return false;
}
