/* Inline fast paths that find handles and cells through the world's cache of handles. */
#ifndef KIN_LUA_CACHED_ACCESS_H
#define KIN_LUA_CACHED_ACCESS_H

#include "kin/unstable/inlining.h"
#include "lua/access.h"
#include "lua/handle_cache.h"
#include "lua/handles.h"
#include "lua/refs.h"
#include "lua/values.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

/*
 * Returns the cache entry for the value at `index`. `owner` is the field's type if the value is a field's name, and
 * otherwise 0. The entry is empty if the value is not cached or the world is closed. Caching another handle may move
 * the entry.
 */
static inline kin_lua_cached *kin_lua_cache_entry(lua_State *L, const kin_lua_world *world, int index, kin_type owner) {
    return kin_lua_cache_probe(&kin_lua_box_of(world)->cache, lua_topointer(L, index), owner);
}

/* Returns the cached handle for the value at `index`, or NULL. A field's handle may be that of a removed field. */
static inline kin_lua_handle *kin_lua_cached_handle(lua_State *L, const kin_lua_world *world, int index,
                                                    kin_type owner) {
    return kin_lua_cache_entry(L, world, index, owner)->handle;
}

/*
 * Returns the entity's cell for the entry's field. Returns NULL unless that is a non-array field of a component that
 * the entity has, and `access` is allowed without waiting.
 */
static inline void *kin_lua_cached_cell(kin_lua_cached *entry, kin_entity entity, kin_access access) {
    if (!kin_lua_is_scalar_entry(entry) || entry->buffered) return NULL;
    char *block = (char *)kin_lua_find_block(entry->handle, entity, access);
    return block ? block + entry->offset + (size_t)kin_slot_index(kin_slot(entity)) * entry->stride : NULL;
}

/*
 * Returns the ref's cell for the entry's field. Returns NULL if the field is an array, the ref is no longer valid, or
 * `access` is not allowed without waiting.
 */
static KIN_ALWAYS_INLINE void *kin_lua_find_ref_cell(const kin_lua_ref *ref, kin_lua_cached *entry, kin_access access) {
    if (!kin_lua_is_scalar_entry(entry)) return NULL;
    char *block = (char *)kin_lua_find_block(ref->type, ref->entity, access);
    if (!block || !kin_lua_ref_is_current(ref)) return NULL;
    uint32_t slot = kin_slot(ref->entity);
    if (!entry->buffered) return block + entry->offset + (size_t)kin_slot_index(slot) * entry->stride;
    kin_buffer *buffer = *kin_block_buffer((kin_block *)(void *)block, slot);
    if (ref->position >= buffer->count) return NULL;
    return (char *)buffer->records + entry->offset + (size_t)ref->position * entry->stride;
}

/*
 * Stores the value at `index` in a cell of the field `handle`, which was found with KIN_WRITE. Returns false if the
 * caller must take the slow path.
 */
static inline bool kin_lua_store_scalar(lua_State *L, const kin_lua_handle *handle, kin_scalar scalar, void *cell,
                                        int index) {
    if (scalar <= KIN_ENTITY) return kin_lua_to_plain(L, index, scalar, cell);
    if (scalar == KIN_STRING) return kin_lua_store_text(L, handle, cell, index);
    if (scalar == KIN_ANY) return kin_lua_store_object(L, handle->world, cell, index);
    return kin_lua_to_enum(L, index, handle->enumeration, cell);
}

static inline bool kin_lua_store_cached(lua_State *L, kin_lua_cached *entry, kin_entity entity, int index) {
    void *cell = kin_lua_cached_cell(entry, entity, KIN_WRITE);
    return cell && kin_lua_store_scalar(L, entry->handle, entry->scalar, cell, index);
}

/* The next functions are kin_lua_check_handle and kin_lua_check_type with the cached case inlined. */
static inline kin_lua_handle *kin_lua_handle_of(lua_State *L, kin_lua_world *world, int index,
                                                const kin_lua_cached *entry) {
    kin_lua_handle *handle = entry->handle;
    if (handle && (!handle->field || kin_lua_column(handle)->live)) return handle;
    return kin_lua_check_handle(L, world, index);
}

static inline kin_lua_handle *kin_lua_handle_at(lua_State *L, kin_lua_world *world, int index) {
    return kin_lua_handle_of(L, world, index, kin_lua_cache_entry(L, world, index, 0));
}

static inline kin_lua_handle *kin_lua_type_at(lua_State *L, kin_lua_world *world, int index, unsigned kinds) {
    kin_lua_handle *handle = kin_lua_cached_handle(L, world, index, 0);
    if (handle && !handle->field && (kinds >> handle->kind & 1)) return handle;
    return kin_lua_check_type(L, world, index, kinds);
}

#endif
