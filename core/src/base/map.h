/* A hash map from non-zero 64-bit keys to 64-bit values. Start it zeroed. */
#ifndef KIN_BASE_MAP_H
#define KIN_BASE_MAP_H

#include "base/memory.h"

typedef struct kin_map_entry {
    uint64_t key; /* 0 where the entry is empty */
    union {
        uint64_t value;
        void *pointer;
    };
} kin_map_entry;

typedef struct kin_map {
    kin_map_entry *entries;
    size_t count;
    size_t capacity;
    bool scratch;
} kin_map;

static inline uint64_t kin_mix(uint64_t key) {
    key *= UINT64_C(0x9e3779b97f4a7c15);
    key ^= key >> 32;
    return key * UINT64_C(0xd6e8feb86659fd93);
}

/*
 * Hashes a string. The sum of the hashes of an entity's type names decides which chunk it is spawned in, and so its id.
 * The hash is therefore well mixed, and is the same on every platform.
 */
uint64_t kin_hash_string(const char *string);

/* Returns the key's entry, or NULL. Entries move when the map changes. */
kin_map_entry *kin_map_find(const kin_map *map, uint64_t key);

/* Starts to bring the key's entry into the processor's cache. */
void kin_map_prefetch(const kin_map *map, uint64_t key);

/* Returns the key's entry, adding it with the value 0 if necessary. Returns NULL if there is no memory. */
kin_map_entry *kin_map_put(kin_world *world, kin_map *map, uint64_t key);

void kin_map_erase(kin_map *map, kin_map_entry *entry);

/* Shrinks a large map that is mostly empty. It does nothing if there is no memory for the smaller table. */
void kin_map_shrink(kin_world *world, kin_map *map);

void kin_map_free(kin_world *world, kin_map *map);

#endif
