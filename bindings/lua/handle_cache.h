/* A world's cache of handles, which also records where each field is stored. */
#ifndef KIN_LUA_HANDLE_CACHE_H
#define KIN_LUA_HANDLE_CACHE_H

#include "lua/handles.h"
#include "lua/world_object.h"

/* A cache entry. Its key is the address of a handle's userdata or interned name, which lua_topointer gives. */
typedef struct kin_lua_cached {
    const void *key;
    kin_type owner;    /* the field's type if the key is a field's name; otherwise 0 */
    uint32_t revision; /* equals the store's revision while the entry is up to date and the field is no array */
    kin_lua_handle *handle;
    const kin_store *store; /* NULL for a type */
    uint32_t offset;        /* of the first cell, from the start of a block or of a buffer's records */
    uint32_t stride;        /* from one cell to the next */
    uint8_t scalar;         /* as kin_lua_scalar_of gives it */
    bool buffered;
} kin_lua_cached;

typedef struct kin_lua_cache {
    kin_lua_cached *entries;
    uint32_t mask;
    uint32_t count;
    kin_lua_cached none; /* what `entries` points to while the cache is empty */
} kin_lua_cache;

/* Returns the entry for `key` and `owner`, or the empty entry where it would be inserted. */
static inline kin_lua_cached *kin_lua_cache_probe(const kin_lua_cache *cache, const void *key, kin_type owner) {
    uint32_t at = (uint32_t)((((uint64_t)(uintptr_t)key + owner) * UINT64_C(0x9e3779b97f4a7c15)) >> 40);
    for (;; at++) {
        kin_lua_cached *entry = &cache->entries[at & cache->mask];
        if ((entry->key == key && entry->owner == owner) || !entry->key) return entry;
    }
}

/*
 * Reads the field's current offset, stride and scalar type into its entry. Returns false if the inline fast paths
 * cannot use the field: it has been removed, is an array, or is an `any` field in a job.
 */
bool kin_lua_cache_refresh(kin_lua_cached *entry);

static inline bool kin_lua_is_scalar_entry(kin_lua_cached *entry) {
    return entry->store && (entry->revision == entry->store->revision || kin_lua_cache_refresh(entry));
}

/* Tells whether the entry is a component's field that holds a number, boolean or entity. */
static inline bool kin_lua_is_plain_entry(kin_lua_cached *entry) {
    return kin_lua_is_scalar_entry(entry) && entry->scalar <= KIN_ENTITY && !entry->buffered;
}

void kin_lua_cache_clear(kin_lua_world *world);

#endif
