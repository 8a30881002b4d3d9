/* A world's memory: every allocation passes through here, and takes a lock once the world has worker threads. */
#include "base/memory.h"

#include "kin/unstable/platform.h"
#include "kin/unstable/world_layout.h"

#include <stdlib.h>
#include <string.h>

/* Larger requests never reach the allocator, so that neither it nor a sum of sizes can overflow. */
#define LARGEST_BLOCK (SIZE_MAX / 4)

enum {
    FIRST_ARRAY_CAPACITY = 4,
    KEPT_ARRAY_CAPACITY = 128
};

static void *resize_with_libc(void *context, void *block, size_t old_size, size_t new_size) {
    (void)context;
    (void)old_size;
    if (new_size > 0) return block ? realloc(block, new_size) : malloc(new_size);
    free(block);
    return NULL;
}

kin_allocator kin_default_allocator(void) {
    return (kin_allocator){resize_with_libc, NULL};
}

/*
 * In struct kin_world, the kin_memory directly follows the kin_layout, which is the first member. This file relies on
 * that, so that it need not include the definition of the struct.
 */
static kin_memory *memory_of(const kin_world *world) {
    return (kin_memory *)(void *)(kin_layout_of(world) + 1);
}

static void lock(const kin_memory *memory) {
    if (memory->lock) kin_mutex_lock(memory->lock);
}

static void unlock(const kin_memory *memory) {
    if (memory->lock) kin_mutex_unlock(memory->lock);
}

static bool fits(const kin_memory *memory, size_t size) {
    if (size > LARGEST_BLOCK) return false;
    return memory->limit == 0 || (memory->bytes <= memory->limit && size <= memory->limit - memory->bytes);
}

static bool is_valid_request(const void *block, size_t new_size) {
    return new_size <= LARGEST_BLOCK && (block || new_size > 0);
}

void *kin_resize(kin_world *world, void *block, size_t old_size, size_t new_size) {
    if (!is_valid_request(block, new_size)) return NULL;
    if (!block) old_size = 0;
    kin_memory *memory = memory_of(world);
    void *resized = NULL;
    lock(memory);
    if (new_size <= old_size || fits(memory, new_size - old_size)) {
        resized = memory->allocator.resize(memory->allocator.context, block, old_size, new_size);
        if (resized || new_size == 0) memory->bytes = memory->bytes - old_size + new_size;
    }
    unlock(memory);
    return new_size > 0 ? resized : NULL;
}

void *kin_scratch_resize(kin_world *world, void *block, size_t old_size, size_t new_size) {
    if (!is_valid_request(block, new_size)) return NULL;
    kin_memory *memory = memory_of(world);
    lock(memory);
    void *resized = memory->allocator.resize(memory->allocator.context, block, block ? old_size : 0, new_size);
    unlock(memory);
    return new_size > 0 ? resized : NULL;
}

void *kin_alloc_zeroed(kin_world *world, size_t size) {
    void *block = kin_alloc(world, size);
    return block ? memset(block, 0, size) : NULL;
}

size_t kin_memory_bytes(const kin_world *world) {
    lock(memory_of(world));
    size_t bytes = memory_of(world)->bytes;
    unlock(memory_of(world));
    return bytes;
}

bool kin_memory_has_room(const kin_world *world, size_t size) {
    lock(memory_of(world));
    bool has_room = fits(memory_of(world), size);
    unlock(memory_of(world));
    return has_room;
}

char *kin_string_copy(kin_world *world, const char *string) {
    size_t size = strlen(string) + 1;
    char *copy = kin_alloc(world, size);
    return copy ? memcpy(copy, string, size) : NULL;
}

void kin_string_free(kin_world *world, const char *string) {
    if (string) kin_free(world, string, strlen(string) + 1);
}

/* `items` is the address of a pointer of any type, so the pointer is read and written with memcpy. */
static bool resize_array(kin_world *world, void *items, size_t *capacity, size_t wanted, size_t item_size,
                         bool scratch) {
    void *block;
    memcpy(&block, items, sizeof block);
    block = (scratch ? kin_scratch_resize : kin_resize)(world, block, *capacity * item_size, wanted * item_size);
    if (!block && wanted > 0) return false;
    memcpy(items, &block, sizeof block);
    *capacity = wanted;
    return true;
}

bool kin_array_grow(kin_world *world, void *items, size_t *capacity, size_t needed, size_t item_size, bool scratch) {
    if (needed <= *capacity) return true;
    if (item_size == 0 || needed > LARGEST_BLOCK / item_size) return false;
    size_t doubled = *capacity > 0 ? *capacity * 2 : FIRST_ARRAY_CAPACITY;
    return resize_array(world, items, capacity, needed > doubled ? needed : doubled, item_size, scratch);
}

void kin_array_shrink(kin_world *world, void *items, size_t *capacity, size_t count, size_t item_size) {
    if (*capacity <= KEPT_ARRAY_CAPACITY || count >= *capacity / 4) return;
    resize_array(world, items, capacity, count * 2 > KEPT_ARRAY_CAPACITY ? count * 2 : KEPT_ARRAY_CAPACITY, item_size,
                 false);
}

void kin_array_release(kin_world *world, void *items, size_t *capacity, size_t item_size, bool scratch) {
    resize_array(world, items, capacity, 0, item_size, scratch);
}
