/* Saving, loading and unloading a world, or one cluster or chunk of it. docs/format.md describes the bytes. */
#ifndef KIN_SNAPSHOT_H
#define KIN_SNAPSHOT_H

#include "kin/link.h"

/* The format that this release writes. It also reads all earlier formats. */
#define KIN_SNAPSHOT_FORMAT 2

typedef enum kin_scope {
    KIN_SCOPE_WORLD,
    KIN_SCOPE_CLUSTER,
    KIN_SCOPE_CHUNK
} kin_scope;

/* Bytes that the world allocates, outside `memory_limit`. Start it zeroed; calls that fill it reuse its memory. */
typedef struct kin_snapshot {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
} kin_snapshot;

/* Frees the snapshot's bytes. */
KIN_API void kin_snapshot_free(kin_world *world, kin_snapshot *snapshot);

/*
 * Where an object is held: in the `field` of an entity's `type` or, if `type` is 0, in something that belongs to no
 * entity. In that case `topic` says what kind of thing it is, and `name` is its name.
 */
typedef struct kin_object_site {
    kin_entity entity; /* when loading, the id that it was saved with */
    kin_type type;
    uint32_t version; /* of the type, as it was saved */
    const char *field;
    const char *topic; /* such as "resource" */
    const char *name;
} kin_object_site;

/*
 * Converts objects to bytes and back. A world with kin_object_ops needs a codec. With neither kin_object_ops nor a
 * codec, objects are saved as plain numbers. The functions may read the world, but not change it.
 *
 * Cells that hold the same handle share one object, which is decoded once. Without kin_object_ops, equal numbers may
 * mean different things in different places, so only equal numbers in one field of one type count as one object.
 */
typedef struct kin_object_codec {
    /* Converts an object to `bytes`, which need to stay valid only until the next call. */
    kin_status (*encode)(void *context, const kin_object_site *site, kin_object object, kin_text *bytes);
    /*
     * Makes an object from `bytes`, which come from a file and must be checked. kin copies `object` and then passes the
     * original to the `release` function of kin_object_ops.
     */
    kin_status (*decode)(void *context, const kin_object_site *site, kin_text bytes, kin_object *object);
    void *context;
} kin_object_codec;

typedef struct kin_save_desc {
    kin_scope scope;
    uint32_t number; /* of the cluster or chunk */
    kin_object_codec codec;
} kin_save_desc;

/*
 * These save a world, cluster or chunk to memory or to a file. `desc` may be NULL for the whole world. They complete
 * pending jobs first, and return KIN_ERR_BUSY inside a hook. A file is replaced atomically. Saving an unloaded cluster
 * returns KIN_ERR_NOT_LOADED until it has been loaded again, even if entities have been spawned into it since.
 */
KIN_API kin_status kin_save(kin_world *world, const kin_save_desc *desc, kin_snapshot *snapshot);
KIN_API kin_status kin_save_file(kin_world *world, const kin_save_desc *desc, const char *path);

/*
 * Runs the on_unload hooks of a cluster or chunk, saves it, and frees its entities. Their ids stay reserved, and links
 * to them remain. If the call fails after hooks have run, even with KIN_ERR_HOOK, the entities stay loaded and on_load
 * runs for them.
 */
KIN_API kin_status kin_unload(kin_world *world, const kin_save_desc *desc, kin_snapshot *snapshot);

typedef struct kin_load_desc {
    bool skip_unknown; /* leave out the types that the world has not declared */
    bool as_new;       /* add the entities under fresh ids */
    /*
     * With `as_new`, these arrays receive each entity's saved id and new id at the same index. Either may be NULL. They
     * are filled before on_load runs, and so are filled even if the load returns KIN_ERR_HOOK.
     */
    kin_entities *old_ids;
    kin_entities *new_ids;
    kin_object_codec codec;
    /* The members below are for a load that replaces the whole world. Other loads reject them with KIN_ERR_ARGUMENT. */
    bool enabled; /* enable and disable the systems as they were when saved */
    /*
     * Entities that are alive both before and after the load keep their values of these types, and no hooks run for
     * those values. Link types are not allowed.
     */
    const kin_type *keep;
    size_t keep_count;
} kin_load_desc;

/*
 * These load a snapshot from memory or from a file. A snapshot of a whole world replaces all entities. A cluster or
 * chunk is restored to the ids that kin_unload reserved. The bytes may be untrusted, but must not change during the
 * call. `desc` may be NULL.
 */
KIN_API kin_status kin_load(kin_world *world, const void *bytes, size_t size, const kin_load_desc *desc);
KIN_API kin_status kin_load_file(kin_world *world, const char *path, const kin_load_desc *desc);

#endif
