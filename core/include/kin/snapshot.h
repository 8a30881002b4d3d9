/* Saving, loading and unloading a world, or one cluster or chunk of it. docs/format.md describes the bytes. */
#ifndef KIN_SNAPSHOT_H
#define KIN_SNAPSHOT_H

#include "kin/link.h"

/* The format that this release writes. It reads every one up to it. */
#define KIN_SNAPSHOT_FORMAT 2

typedef enum kin_scope {
    KIN_SCOPE_WORLD,
    KIN_SCOPE_CLUSTER,
    KIN_SCOPE_CHUNK
} kin_scope;

/* Bytes that the world allocated, outside its limit. Start it zeroed; calls that fill it reuse its memory. */
typedef struct kin_snapshot {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
} kin_snapshot;

KIN_API void kin_snapshot_free(kin_world *world, kin_snapshot *snapshot);

/* Where an object is held: in a field of an entity's type, or, if `type` is 0, by something with a name. */
typedef struct kin_object_site {
    kin_entity entity; /* when loading, the id that it was saved with */
    kin_type type;
    uint32_t version; /* of the type, as it was saved */
    const char *field;
    const char *topic; /* such as "resource" */
    const char *name;
} kin_object_site;

/*
 * How objects become bytes and back. A world with kin_object_ops needs one; without both, objects are saved as the
 * numbers that they are. The functions may read the world, but not change it.
 *
 * Cells that hold the same handle share one object, which is decoded once. Without kin_object_ops, equal numbers may
 * mean different things in different places, so only those in one field of one type count as the same.
 */
typedef struct kin_object_codec {
    /* `bytes` need only last until the next call. */
    kin_status (*encode)(void *context, const kin_object_site *site, kin_object object, kin_text *bytes);
    /* `bytes` come from a file, so check them. kin gives `object` to `release` when it has made its copy. */
    kin_status (*decode)(void *context, const kin_object_site *site, kin_text bytes, kin_object *object);
    void *context;
} kin_object_codec;

typedef struct kin_save_desc {
    kin_scope scope;
    uint32_t number; /* of the cluster or chunk */
    kin_object_codec codec;
} kin_save_desc;

/*
 * These complete pending jobs first, and are KIN_ERR_BUSY inside a hook. `desc` may be NULL for the whole world. A file
 * is replaced at once or not at all. A cluster that has been unloaded is KIN_ERR_NOT_LOADED until it has returned, even
 * if entities have been spawned into it since.
 */
KIN_API kin_status kin_save(kin_world *world, const kin_save_desc *desc, kin_snapshot *snapshot);
KIN_API kin_status kin_save_file(kin_world *world, const kin_save_desc *desc, const char *path);

/*
 * Runs the on_unload hooks of a cluster or chunk, saves it, and frees its entities. Their ids stay reserved and links
 * to them stay. If it fails after hooks have run, KIN_ERR_HOOK included, the entities stay and on_load runs for them.
 */
KIN_API kin_status kin_unload(kin_world *world, const kin_save_desc *desc, kin_snapshot *snapshot);

typedef struct kin_load_desc {
    bool skip_unknown; /* leave out the types that the world has not declared */
    bool as_new;       /* add the entities under fresh ids */
    /*
     * With `as_new`, these receive each entity's saved and fresh id at the same index. Either may be NULL. They are
     * filled before on_load runs, and so also if the load returns KIN_ERR_HOOK.
     */
    kin_entities *old_ids;
    kin_entities *new_ids;
    kin_object_codec codec;
    /* The rest is for a load that replaces the whole world. Any other load refuses it with KIN_ERR_ARGUMENT. */
    bool enabled; /* enable and disable the systems as they were when saved */
    /* Entities that are alive before and after keep their values of these types, with no hooks. No link types. */
    const kin_type *keep;
    size_t keep_count;
} kin_load_desc;

/*
 * A whole world replaces all entities; a cluster or chunk returns to the ids that kin_unload reserved. The bytes need
 * not be trusted, but must not change during the call. `desc` may be NULL.
 */
KIN_API kin_status kin_load(kin_world *world, const void *bytes, size_t size, const kin_load_desc *desc);
KIN_API kin_status kin_load_file(kin_world *world, const char *path, const kin_load_desc *desc);

#endif
