/* Worlds, and the ids that name what is in them. A world is used by one thread at a time; its jobs see to the rest. */
#ifndef KIN_WORLD_H
#define KIN_WORLD_H

#include "kin/status.h"

typedef struct kin_world kin_world;

/* A 20-bit version above a 26-bit slot. 0 is no entity. */
typedef uint64_t kin_entity;

/* Types count from 1 in the order of their declaration. 0 is no type. */
typedef uint32_t kin_type;

/* One field of one type. It outlasts redeclarations that keep its name, scalar and length. 0 is no field. */
typedef uint32_t kin_field;

/* The host's name for a value that it keeps itself: what an object type or an `any` field holds. 0 is no value. */
typedef uint64_t kin_object;

/* What a string field holds. Stored text is followed by a 0 byte, but `bytes` is NULL when `length` is 0. */
typedef struct kin_text {
    const char *bytes;
    size_t length;
} kin_text;

/* Works like realloc; a `new_size` of 0 frees. kin never calls it from two threads at once. */
typedef struct kin_allocator {
    void *(*resize)(void *context, void *block, size_t old_size, size_t new_size);
    void *context;
} kin_allocator;

/*
 * How a world holds objects. What a caller passes in is only borrowed: each cell stores the result of `copy`, and
 * gives that to `release` when it is done. `deep` is set for defaults, clones and bulk spawns, which should not share
 * state. Neither function may call kin. Without them, objects are plain numbers.
 */
typedef struct kin_object_ops {
    bool (*copy)(void *context, kin_object source, bool deep, kin_object *copy);
    void (*release)(void *context, kin_object object);
    void *context;
} kin_object_ops;

typedef struct kin_world_desc {
    kin_allocator allocator; /* default: the C library's */
    size_t memory_limit;     /* in bytes; default: none */
    uint32_t threads;        /* counting the caller's; default: the number of cores */
} kin_world_desc;

/* `desc` may be NULL. */
KIN_API kin_status kin_world_new(const kin_world_desc *desc, kin_world **world);

/* Destroys every entity, running on_delete hooks with KIN_CLOSED. The world must still be freed. */
KIN_API kin_status kin_world_close(kin_world *world);

/* Frees the world and runs no hooks. Not to be called from one of its callbacks. NULL is fine. */
KIN_API void kin_world_free(kin_world *world);

/* Set this before the world holds any object. NULL turns it off. */
KIN_API void kin_world_set_object_ops(kin_world *world, const kin_object_ops *ops);

/* Describes the failure that a call just returned as `status`, with names and ids where there are any. */
KIN_API const char *kin_world_error(kin_world *world, kin_status status);

/* The number of live entities. */
KIN_API size_t kin_world_count(const kin_world *world);

/* The bytes that count against `memory_limit`. */
KIN_API size_t kin_world_bytes(const kin_world *world);

/* Frees storage that is kept for reuse. A world does this by itself before it runs out of memory. */
KIN_API void kin_world_trim(kin_world *world);

/* KIN_OK, or KIN_ERR_INVALID with the first broken invariant in kin_world_error. */
KIN_API kin_status kin_world_validate(kin_world *world);

#endif
