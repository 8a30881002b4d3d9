/* Finding groups, keeping their lists of chunks, and freeing those that have no entities. */
#include "storage/groups.h"

#include "world/world_state.h"

#include <assert.h>
#include <string.h>

/*
 * Groups without entities are not swept until the world has at least this many groups. So destroying the last entity
 * with some set of types and spawning another does not usually free and allocate a group.
 */
enum {
    IDLE_GROUPS = 64
};

/* The key is odd, because a map cannot hold the key 0. */
static uint64_t key_of(uint32_t cluster, uint64_t signature) {
    return (signature + kin_mix(cluster)) | 1;
}

static bool is_group(const kin_group *group, uint32_t cluster, uint64_t signature) {
    return group->signature == signature && group->cluster == cluster;
}

static kin_group *find_group(const kin_groups *groups, uint32_t cluster, uint64_t signature) {
    const kin_map_entry *entry = kin_map_find(&groups->by_key, key_of(cluster, signature));
    kin_group *group = entry ? entry->pointer : NULL;
    while (group && !is_group(group, cluster, signature))
        group = group->next;
    return group;
}

static kin_group *add_group(kin_world *world, uint32_t cluster, uint64_t signature, kin_group *common) {
    kin_groups *groups = &world->slots.groups;
    kin_group *group = KIN_RESERVE(world, groups->all, 1) ? kin_alloc(world, sizeof *group) : NULL;
    kin_map_entry *entry = group ? kin_map_put(world, &groups->by_key, key_of(cluster, signature)) : NULL;
    if (!entry) {
        kin_free(world, group, sizeof *group);
        return NULL;
    }
    *group = (kin_group){.signature = signature,
                         .cluster = cluster,
                         .first_open = KIN_NONE,
                         .common = common ? common : group,
                         .next = entry->pointer};
    entry->pointer = groups->all.items[groups->all.count++] = group;
    return group;
}

kin_group *kin_group_for(kin_world *world, uint32_t cluster, uint64_t signature) {
    kin_groups *groups = &world->slots.groups;
    kin_group *group = find_group(groups, cluster, signature);
    if (!group) {
        if (groups->all.count >= groups->kept * 2 + IDLE_GROUPS) kin_groups_sweep(world);
        group = find_group(groups, cluster, 0);
        if (!group) group = add_group(world, cluster, 0, NULL);
        if (group && signature) group = add_group(world, cluster, signature, group);
    }
    return groups->recent = group;
}

const kin_chunk_numbers *kin_cluster_chunks(const kin_world *world, uint32_t cluster) {
    static const kin_chunk_numbers none = {0};
    const kin_group *common = find_group(&world->slots.groups, cluster, 0);
    return common ? &common->cluster_chunks : &none;
}

/* Returns where the chunk is in a sorted list, or would be. `flip` is 0 if the list ascends and all ones otherwise. */
static size_t position_in(const kin_chunk_numbers *list, uint32_t chunk, uint32_t flip) {
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = (low + high) / 2;
        if ((list->items[middle] ^ flip) < (chunk ^ flip)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void insert_number(kin_chunk_numbers *list, uint32_t chunk, uint32_t flip) {
    assert(list->count < list->capacity);
    size_t at = position_in(list, chunk, flip);
    memmove(list->items + at + 1, list->items + at, (list->count++ - at) * sizeof *list->items);
    list->items[at] = chunk;
}

static void remove_number(kin_chunk_numbers *list, uint32_t chunk, uint32_t flip) {
    size_t at = position_in(list, chunk, flip);
    if (at == list->count || list->items[at] != chunk) return;
    memmove(list->items + at, list->items + at + 1, (--list->count - at) * sizeof *list->items);
}

size_t kin_chunk_numbers_seek(const kin_chunk_numbers *list, uint32_t chunk) {
    return position_in(list, chunk, 0);
}

bool kin_chunk_numbers_include(kin_world *world, kin_chunk_numbers *list, uint32_t chunk) {
    size_t at = position_in(list, chunk, 0);
    if (at < list->count && list->items[at] == chunk) return true;
    if (!KIN_RESERVE(world, *list, 1)) return false;
    insert_number(list, chunk, 0);
    return true;
}

bool kin_group_reserve(kin_world *world, kin_group *group) {
    return KIN_RESERVE(world, group->open, group->chunk_count + 1 - group->open.count) &&
           KIN_RESERVE(world, group->common->cluster_chunks, 1);
}

void kin_group_add_chunk(kin_group *group, uint32_t chunk) {
    insert_number(&group->common->cluster_chunks, chunk, 0);
    group->chunk_count++;
}

void kin_group_remove_chunk(kin_group *group, uint32_t chunk) {
    remove_number(&group->common->cluster_chunks, chunk, 0);
    group->chunk_count--;
}

void kin_group_open_chunk(kin_group *group, uint32_t chunk) {
    insert_number(&group->open, chunk, UINT32_MAX);
    if (chunk < group->first_open) group->first_open = chunk;
}

void kin_group_close_chunk(kin_group *group, uint32_t chunk) {
    remove_number(&group->open, chunk, UINT32_MAX);
    group->first_open = group->open.count > 0 ? group->open.items[group->open.count - 1] : KIN_NONE;
}

static void free_group(kin_world *world, kin_group *group) {
    KIN_RELEASE(world, group->open);
    KIN_RELEASE(world, group->cluster_chunks);
    kin_free(world, group, sizeof *group);
}

static void forget_group(kin_groups *groups, const kin_group *group) {
    kin_map_entry *entry = kin_map_find(&groups->by_key, key_of(group->cluster, group->signature));
    kin_group *first = entry->pointer;
    kin_group **link = &first;
    while (*link != group)
        link = &(*link)->next;
    *link = group->next;
    entry->pointer = first;
    if (!first) kin_map_erase(&groups->by_key, entry);
}

/*
 * The other groups of a cluster point to its common group. That is freed only if the cluster has no chunks, in which
 * case the other groups have no entities and are freed in the same sweep.
 */
void kin_groups_sweep(kin_world *world) {
    kin_groups *groups = &world->slots.groups;
    size_t kept = 0;
    for (size_t i = 0; i < groups->all.count; i++) {
        kin_group *group = groups->all.items[i];
        if (group->population > 0 || group->chunk_count > 0 || group->cluster_chunks.count > 0) {
            groups->all.items[kept++] = group;
        } else {
            forget_group(groups, group);
            free_group(world, group);
        }
    }
    groups->all.count = groups->kept = kept;
    groups->recent = NULL;
    kin_map_shrink(world, &groups->by_key);
    KIN_SHRINK(world, groups->all);
}

size_t kin_groups_bytes(const kin_groups *groups) {
    size_t bytes = groups->all.capacity * sizeof(void *) + groups->by_key.capacity * sizeof(kin_map_entry);
    for (size_t i = 0; i < groups->all.count; i++) {
        const kin_group *group = groups->all.items[i];
        bytes += sizeof *group + (group->open.capacity + group->cluster_chunks.capacity) * sizeof(uint32_t);
    }
    return bytes;
}

void kin_groups_free(kin_world *world) {
    kin_groups *groups = &world->slots.groups;
    for (size_t i = 0; i < groups->all.count; i++)
        free_group(world, groups->all.items[i]);
    KIN_RELEASE(world, groups->all);
    kin_map_free(world, &groups->by_key);
    *groups = (kin_groups){0};
}
