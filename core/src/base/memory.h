/* A world's memory: counted allocations, scratch, and growing arrays. Every function here is safe on worker threads. */
#ifndef KIN_BASE_MEMORY_H
#define KIN_BASE_MEMORY_H

#include "kin/unstable/allocation.h"

typedef struct kin_memory {
    kin_allocator allocator;
    size_t limit;
    size_t bytes;
    struct kin_mutex *lock; /* set by the job pool before it starts a thread */
} kin_memory;

#ifdef __GNUC__
#define KIN_PREFETCH(address) __builtin_prefetch(address)
#else
#define KIN_PREFETCH(address) ((void)(address))
#endif

kin_allocator kin_default_allocator(void);

void *kin_alloc_zeroed(kin_world *world, size_t size);

static inline void *kin_alloc(kin_world *world, size_t size) {
    return kin_resize(world, NULL, 0, size);
}

static inline void kin_free(kin_world *world, const void *block, size_t size) {
    if (block) kin_resize(world, (void *)block, size, 0);
}

size_t kin_memory_bytes(const kin_world *world);

/* Returns whether `size` more bytes would stay within the limit. */
bool kin_memory_has_room(const kin_world *world, size_t size);

/*
 * Resizes scratch memory, which is for temporary use. It does not count against the limit, so that entities can still
 * be destroyed in a world that has reached its `memory_limit`.
 */
void *kin_scratch_resize(kin_world *world, void *block, size_t old_size, size_t new_size);

char *kin_string_copy(kin_world *world, const char *string);
void kin_string_free(kin_world *world, const char *string);

/*
 * A growing array of T; start it zeroed. Use either the KIN_SCRATCH_ macros or the plain ones on one array, never both:
 * only the plain ones count its memory against the world's limit.
 */
#define KIN_ARRAY(T)                                                                                                   \
    struct {                                                                                                           \
        T *items;                                                                                                      \
        size_t count;                                                                                                  \
        size_t capacity;                                                                                               \
    }

static inline size_t kin_capped_sum(size_t a, size_t b) {
    return b > SIZE_MAX - a ? SIZE_MAX : a + b;
}

bool kin_array_grow(kin_world *world, void *items, size_t *capacity, size_t needed, size_t item_size, bool scratch);
void kin_array_shrink(kin_world *world, void *items, size_t *capacity, size_t count, size_t item_size);
void kin_array_release(kin_world *world, void *items, size_t *capacity, size_t item_size, bool scratch);

/* NOLINTBEGIN(bugprone-sizeof-expression): the items may be pointers. */
#define KIN_RESERVE_IN(world, array, extra, scratch)                                                                   \
    ((array).capacity - (array).count >= (size_t)(extra) ||                                                            \
     kin_array_grow(world, &(array).items, &(array).capacity, kin_capped_sum((array).count, extra),                    \
                    sizeof *(array).items, scratch))
#define KIN_RELEASE_IN(world, array, scratch)                                                                          \
    ((array).count = 0, kin_array_release(world, &(array).items, &(array).capacity, sizeof *(array).items, scratch))
/* Shrinks a large array if less than a quarter of it is in use. It is not for scratch arrays. */
#define KIN_SHRINK(world, array)                                                                                       \
    kin_array_shrink(world, &(array).items, &(array).capacity, (array).count, sizeof *(array).items)
/* NOLINTEND(bugprone-sizeof-expression) */

/* Makes room for `extra` more items. The result is false if there is no memory. */
#define KIN_RESERVE(world, array, extra) KIN_RESERVE_IN(world, array, extra, false)
#define KIN_RELEASE(world, array) KIN_RELEASE_IN(world, array, false)
#define KIN_SCRATCH_RESERVE(world, array, extra) KIN_RESERVE_IN(world, array, extra, true)
#define KIN_SCRATCH_RELEASE(world, array) KIN_RELEASE_IN(world, array, true)
#define KIN_SCRATCH_PUSH(world, array, item)                                                                           \
    (KIN_SCRATCH_RESERVE(world, array, 1) && ((array).items[(array).count++] = (item), true))

typedef KIN_ARRAY(kin_entity) kin_entity_array;

#endif
