/*
 * The state of a load in progress. A load has four steps, and only the last cannot be undone:
 *
 *   stage      builds the types' blocks outside the world, which codecs and migrations may read meanwhile
 *   place      gives the entities their slots, and attaches the blocks to the world
 *   reconcile  applies the link rules, and records its changes in the journal
 *   commit     frees what was replaced, runs on_load, and destroys the entities that the link rules require
 *
 * "Arrivals" are the entities that the load brings into the world.
 */
#ifndef KIN_SNAPSHOT_LOAD_H
#define KIN_SNAPSHOT_LOAD_H

#include "snapshot/host_calls.h"

typedef enum kin_load_mode {
    KIN_LOAD_REPLACE, /* replaces the whole world */
    KIN_LOAD_RETURN,  /* returns an unloaded cluster or chunk to its reserved ids */
    KIN_LOAD_ADD      /* adds copies under fresh ids */
} kin_load_mode;

/* A saved type, the world's type that matches it, and the blocks staged for it. */
typedef struct kin_staged_type {
    const kin_image_type *saved;
    kin_typedef *type;      /* NULL if the load skips the type */
    kin_block **blocks;     /* one for each saved block; an item is NULL once the world owns the block */
    kin_link_pool *records; /* the saved records of its links, or NULL */
} kin_staged_type;

typedef struct kin_loader {
    kin_world *world;
    const kin_load_desc *desc;
    const kin_snapshot_host *host;
    kin_image image;
    kin_load_mode mode;
    size_t memory_limit; /* the world's own limit; a whole-world load raises it until the old entities are freed */
    kin_staged_type *staged_types;
    struct kin_row_space *row;
    kin_selection arrived;
    kin_deaths to_destroy; /* the first `dying_count` were marked as dying while they were unloaded */
    size_t dying_count;
    kin_entity_array old_ids; /* KIN_LOAD_ADD: the saved ids, parallel to `new_ids` */
    kin_entity_array new_ids;
    struct kin_aside *aside; /* KIN_LOAD_REPLACE: the old or the new entities, whichever are swapped out */
    struct kin_extras *extras;
} kin_loader;

/* ---- stage.c ---- */

/* Matches each saved type with one of the world's, and checks the memory limit. It allocates only scratch memory. */
kin_status kin_load_match(kin_loader *loader);
kin_status kin_load_stage(kin_loader *loader);
void kin_load_free_staged(kin_loader *loader);

/* Receives one decoded record. The record's strings and objects are valid only during the call. */
typedef kin_status (*kin_row_fn)(kin_loader *loader, void *context, const kin_record_info *info, const void *record);

kin_image_rows kin_load_rows(kin_loader *loader, const kin_record_info *info, const uint8_t *data, size_t count);

/* Reads the next record, decodes its objects, and passes it to `take`. */
kin_status kin_load_row(kin_loader *loader, const kin_image_rows *rows, kin_object_site *site, kin_row_fn take,
                        void *context);

/* Returns whether saved records have the schema's fields, in its order, and need no `migrate`. */
bool kin_load_has_same_fields(const kin_schema *schema, const kin_record_info *saved, uint32_t version);

/* Calls the host's `begin_load`, with the source of each instance (find_instances.c). */
kin_status kin_load_begin_host(kin_loader *loader);

/* ---- place.c, and as_new.c for KIN_LOAD_ADD ---- */

kin_status kin_load_check_reserved(kin_loader *loader);

/*
 * Each `place` function gives the arrivals their slots and blocks. After a failed load, undo the journal and then call
 * the matching `unplace` function, even if it was `place` itself that failed.
 */
kin_status kin_load_place_world(kin_loader *loader);
void kin_load_unplace_world(kin_loader *loader);
kin_status kin_load_place_returning(kin_loader *loader);
void kin_load_unplace_returning(kin_loader *loader);
kin_status kin_load_place_new(kin_loader *loader);
void kin_load_unplace_new(kin_loader *loader);

/*
 * Moves one entity's value from `index` in `from` to `slot` in `to`. Strings, objects, lists and buffers are swapped
 * and not copied, so freeing `from` frees those that `to` held before.
 */
void kin_load_move_cells(const kin_schema *schema, kin_block *to, uint32_t slot, kin_block *from, uint32_t index);

/* Replaces the saved ids in a type's staged records of links, and at their ends, as for the other values of copies. */
void kin_load_redirect_link_records(const kin_loader *loader, const kin_staged_type *staged_type);

/* ---- link_records_load.c ---- */

/* Returns the pool that is to receive the records which were saved with this type, or NULL. */
kin_link_pool *kin_load_pool_for(const kin_loader *loader, const kin_staged_type *staged_type);

/* Stages those records. `borrowed` and `owned` each have room for one record of the pool. */
kin_status kin_load_stage_link_records(kin_loader *loader, kin_staged_type *staged_type, void *borrowed, void *owned);
void kin_load_free_link_records(kin_world *world, const kin_staged_type *staged_type);

/* Gives the arrivals' links their records. The `unplace` functions undo it. */
kin_status kin_load_attach_link_records(kin_loader *loader);

/* ---- keep.c ---- */

/* Checks that the `keep` and `enabled` options are valid for this load. */
kin_status kin_load_keep_check(const kin_loader *loader);

/* Removes from `leaving` the on_unload calls for the values that the load's `keep` option preserves. */
void kin_load_keep_filter_leaving(const kin_loader *loader, kin_notices *leaving);

/*
 * Reserves blocks for the values that `keep` preserves, and removes their on_load calls from `arriving`. The entities
 * from before the load must be in `loader->aside`.
 */
kin_status kin_load_keep_prepare(kin_loader *loader, kin_notices *arriving);

/* Moves the values that `keep` preserves from the old entities to the loaded ones. It cannot fail. */
void kin_load_keep_commit(kin_loader *loader);

/* ---- aside.c ---- */

/* Storage for all of a world's entities, which can be swapped with the world's own. */
typedef struct kin_aside kin_aside;

/* Allocates empty storage for the world's current types. Returns NULL if there is no memory. */
kin_aside *kin_aside_new(kin_world *world);
void kin_aside_swap(kin_world *world, kin_aside *storage);
void kin_aside_free(kin_world *world, kin_aside *storage);

/* Returns the type's block in a chunk of the storage, or NULL. */
kin_block *kin_aside_block(const kin_aside *storage, kin_type type, uint32_t chunk);

/* Returns the id of the entity in a slot of the storage. The slot must be in use. */
kin_entity kin_aside_entity(const kin_aside *storage, uint32_t slot);

/* Returns a lower bound on the counted bytes that freeing all of the world's entities would release. */
size_t kin_aside_bytes(const kin_world *world);

/* ---- reconcile.c and acyclic.c ---- */

kin_status kin_load_reconcile(kin_loader *loader);
kin_status kin_load_break_cycles(kin_loader *loader, kin_typedef *type);

/* Adds to `to_destroy` an arrival whose owner died while it was unloaded. Returns false if there is no memory. */
bool kin_load_list_orphan(kin_loader *loader, kin_entity entity);

/* Removes a link, and its inverse side if the target is alive. No hook runs. */
kin_status kin_load_unlink(kin_loader *loader, kin_typedef *type, kin_entity holder, kin_entity target);

/* ---- extras_load.c ---- */

/*
 * Reads the snapshot's entries, such as resources and timers, in a way that can be undone. Call kin_extras_finish
 * afterwards to commit or undo them, even if this fails.
 */
kin_status kin_extras_prepare(kin_loader *loader);
void kin_extras_finish(kin_loader *loader, bool commit);

/* Passes each row of an entry to `take`, until that fails. */
kin_status kin_load_entry_rows(kin_loader *loader, const kin_image_entry *entry, kin_row_fn take, void *context);

#endif
