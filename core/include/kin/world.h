/* Worlds, and the ids of the things in them. Use a world from one thread at a time; only its jobs run in parallel. */
#ifndef KIN_WORLD_H
#define KIN_WORLD_H

#include "kin/status.h"

typedef struct kin_world kin_world;

/* An entity's id: a 20-bit version above a 26-bit slot. 0 is no entity. */
typedef uint64_t kin_entity;

/* A type's id. Ids count from 1 in declaration order. 0 is no type. */
typedef uint32_t kin_type;

/*
 * A handle to a type's field. It stays valid over redeclarations that keep the field's name, scalar and length. 0 is no
 * field.
 */
typedef uint32_t kin_field;

/* A handle to a value that the host stores itself. Object types and `any` fields hold these. 0 is no value. */
typedef uint64_t kin_object;

/* What a string field holds. Stored text is followed by a 0 byte, but `bytes` is NULL when `length` is 0. */
typedef struct kin_text {
    const char *bytes;
    size_t length;
} kin_text;

/*
 * `resize` works like realloc, and frees if `new_size` is 0. kin never calls it from two threads at once, unless
 * kin_world_desc declares it thread-safe.
 */
typedef struct kin_allocator {
    void *(*resize)(void *context, void *block, size_t old_size, size_t new_size);
    void *context;
} kin_allocator;

/*
 * How a world copies and releases objects. An object that a caller passes in is only borrowed: each cell stores the
 * result of `copy`, and later passes that to `release`. `deep` is set for defaults, clones and bulk spawns, which
 * should not share state. Neither function may call kin. Without these functions, objects are plain numbers.
 */
typedef struct kin_object_ops {
    bool (*copy)(void *context, kin_object source, bool deep, kin_object *copy);
    void (*release)(void *context, kin_object object);
    void *context;
} kin_object_ops;

typedef struct kin_world_desc {
    kin_allocator allocator; /* default: the C library's */
    size_t memory_limit;     /* in bytes; default: none */
    uint32_t threads;        /* counting the caller's; default: the cores that the process may use */

    /* If this is set, the Lua states that kin makes, for workers and for a host, also allocate from `allocator`. */
    bool allocator_is_thread_safe;

    /*
     * Each is called on a worker thread itself, as it starts and as it ends, so that it can be named or pinned.
     * `thread` counts from 1. Neither may call kin.
     */
    void (*on_worker_start)(void *context, uint32_t thread);
    void (*on_worker_end)(void *context, uint32_t thread);
    void *worker_context;
} kin_world_desc;

/* Creates a world. `desc` may be NULL for the defaults. */
KIN_API kin_status kin_world_new(const kin_world_desc *desc, kin_world **world);

/* Destroys every entity, running on_delete hooks with KIN_CLOSED. The world must still be freed. */
KIN_API kin_status kin_world_close(kin_world *world);

/* Frees the world without running hooks. It accepts NULL, and must not be called from one of the world's callbacks. */
KIN_API void kin_world_free(kin_world *world);

/*
 * Sets the functions that copy and release objects, or clears them if `ops` is NULL. Call it before the world holds any
 * object.
 */
KIN_API void kin_world_set_object_ops(kin_world *world, const kin_object_ops *ops);

/* Returns the message for the failure that a call just returned as `status`, with names and ids where it has any. */
KIN_API const char *kin_world_error(kin_world *world, kin_status status);

/* Returns the number of live entities. */
KIN_API size_t kin_world_count(const kin_world *world);

/* Returns the number of bytes that count against `memory_limit`. */
KIN_API size_t kin_world_bytes(const kin_world *world);

/* Frees storage that is kept for reuse. A world does this by itself before it runs out of memory. */
KIN_API void kin_world_trim(kin_world *world);

/* Checks the world's invariants. Returns KIN_ERR_INVALID if one is broken, and kin_world_error then names the first. */
KIN_API kin_status kin_world_validate(kin_world *world);

#endif
