/* A hash map with open addressing and linear probing. Erasing moves later entries back, so it needs no tombstones. */
#include "base/map.h"

#include <string.h>

#define XXH_INLINE_ALL
#ifndef __clang_analyzer__
#include <xxhash.h>
#else
uint64_t XXH64(const void *bytes, size_t size, uint64_t seed); /* The analyser would report on xxHash's own code. */
#endif

enum {
    FIRST_CAPACITY = 8,
    KEPT_CAPACITY = 256
};

uint64_t kin_hash_string(const char *string) {
    return XXH64(string, strlen(string), 0);
}

static size_t home_of(const kin_map *map, uint64_t key) {
    return (size_t)(kin_mix(key) >> 32) & (map->capacity - 1);
}

/* Returns the key's entry, or the empty one where it would go. */
static kin_map_entry *probe(const kin_map *map, uint64_t key) {
    size_t at = home_of(map, key);
    while (map->entries[at].key != key && map->entries[at].key != 0)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static kin_map_entry *resize_entries(kin_world *world, const kin_map *map, kin_map_entry *entries, size_t old_count,
                                     size_t count) {
    size_t size = sizeof *entries;
    return (map->scratch ? kin_scratch_resize : kin_resize)(world, entries, old_count * size, count * size);
}

static bool rehash(kin_world *world, kin_map *map, size_t capacity) {
    kin_map moved = *map;
    moved.capacity = capacity;
    moved.entries = resize_entries(world, map, NULL, 0, capacity);
    if (!moved.entries) return false;
    memset(moved.entries, 0, capacity * sizeof *moved.entries);
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].key != 0) *probe(&moved, map->entries[i].key) = map->entries[i];
    }
    resize_entries(world, map, map->entries, map->capacity, 0);
    *map = moved;
    return true;
}

void kin_map_shrink(kin_world *world, kin_map *map) {
    size_t capacity = map->capacity;
    while (capacity > KEPT_CAPACITY && map->count < capacity / 8)
        capacity /= 2;
    if (capacity < map->capacity) rehash(world, map, capacity);
}

kin_map_entry *kin_map_find(const kin_map *map, uint64_t key) {
    if (map->count == 0) return NULL;
    kin_map_entry *entry = probe(map, key);
    return entry->key != 0 ? entry : NULL;
}

void kin_map_prefetch(const kin_map *map, uint64_t key) {
    if (map->count > 0) KIN_PREFETCH(&map->entries[home_of(map, key)]);
}

kin_map_entry *kin_map_put(kin_world *world, kin_map *map, uint64_t key) {
    kin_map_entry *entry = map->capacity > 0 ? probe(map, key) : NULL;
    if (entry && entry->key != 0) return entry;
    if (!entry || map->count >= map->capacity / 4 * 3) {
        if (!rehash(world, map, map->capacity > 0 ? map->capacity * 2 : FIRST_CAPACITY)) return NULL;
        entry = probe(map, key);
    }
    *entry = (kin_map_entry){.key = key};
    map->count++;
    return entry;
}

void kin_map_erase(kin_map *map, kin_map_entry *entry) {
    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(entry - map->entries);
    for (size_t at = (gap + 1) & mask; map->entries[at].key != 0; at = (at + 1) & mask) {
        bool probes_past_gap = ((at - home_of(map, map->entries[at].key)) & mask) >= ((at - gap) & mask);
        if (!probes_past_gap) continue;
        map->entries[gap] = map->entries[at];
        gap = at;
    }
    map->entries[gap] = (kin_map_entry){.key = 0};
    map->count--;
}

void kin_map_free(kin_world *world, kin_map *map) {
    resize_entries(world, map, map->entries, map->capacity, 0);
    *map = (kin_map){.scratch = map->scratch};
}
