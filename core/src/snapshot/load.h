/*
 * One load in progress. It has four steps, of which only the last cannot be undone:
 *
 *     stage       builds the types' blocks outside the world, which codecs and migrations may meanwhile read
 *     place       gives the entities their slots and hands the blocks over
 *     reconcile   applies the link rules, through the journal
 *     commit      frees what was replaced, runs on_load, and destroys those whom the rules condemn
 */
#ifndef KIN_SNAPSHOT_LOAD_H
#define KIN_SNAPSHOT_LOAD_H

#include "snapshot/host_calls.h"

typedef enum kin_load_mode {
    KIN_LOAD_REPLACE, /* a whole world */
    KIN_LOAD_RETURN,  /* a cluster or chunk, to its reserved ids */
    KIN_LOAD_ADD      /* under fresh ids */
} kin_load_mode;

/* One of the image's types. */
typedef struct kin_arrival {
    const kin_image_type *saved;
    kin_typedef *type;  /* NULL if it is left out */
    kin_block **blocks; /* one for each of the saved ones; NULL once the world has it */
} kin_arrival;

typedef struct kin_loader {
    kin_world *world;
    const kin_load_desc *desc;
    const kin_snapshot_host *host;
    kin_image image;
    kin_load_mode mode;
    size_t memory_limit; /* the world's own, which is raised until the entities that are being replaced have gone */
    kin_arrival *arrivals;
    struct kin_row_space *row;
    kin_selection arrived;
    kin_entity_array condemned; /* the first `orphan_count` lost their owner while they were unloaded */
    size_t orphan_count;
    kin_entity_array old_ids; /* KIN_LOAD_ADD */
    kin_entity_array new_ids;
    struct kin_aside *aside; /* KIN_LOAD_REPLACE: the entities that are not in the world at the moment */
    struct kin_extras *extras;
} kin_loader;

/* ---- stage.c ---- */

/* Finds each saved type among the world's, and checks that the world has room. It takes no counted memory. */
kin_status kin_load_match(kin_loader *loader);
kin_status kin_load_stage(kin_loader *loader);
void kin_load_free_staged(kin_loader *loader);

/* Takes one record, whose text and objects are only borrowed. */
typedef kin_status (*kin_row_fn)(kin_loader *loader, void *context, const kin_record_info *info, const void *record);

kin_image_rows kin_load_rows(kin_loader *loader, const kin_record_info *info, const uint8_t *data, size_t count);

/* Reads the next record, decodes its objects and passes it on. */
kin_status kin_load_row(kin_loader *loader, const kin_image_rows *rows, kin_object_site *site, kin_row_fn take,
                        void *context);

/* Calls the host's `begin_load`, with the source of each instance (find_instances.c). */
kin_status kin_load_begin_host(kin_loader *loader);

/* ---- place.c, and as_new.c for KIN_LOAD_ADD ---- */

kin_status kin_load_check_reserved(kin_loader *loader);

/* Each `unplace` follows its `place`, even one that failed, once the journal has been undone. */
kin_status kin_load_place_world(kin_loader *loader);
void kin_load_unplace_world(kin_loader *loader);
kin_status kin_load_place_returning(kin_loader *loader);
void kin_load_unplace_returning(kin_loader *loader);
kin_status kin_load_place_new(kin_loader *loader);
void kin_load_unplace_new(kin_loader *loader);

/* Moves one entity's value between blocks. `from` is left with whatever memory the cells of `to` owned. */
void kin_load_move_cells(const kin_schema *schema, kin_block *to, uint32_t slot, kin_block *from, uint32_t index);

/* ---- keep.c ---- */

/* Refuses the options that this load cannot obey. */
kin_status kin_load_keep_check(const kin_loader *loader);

/* Takes the values that will be kept out of the on_unload calls. */
void kin_load_keep_filter_leaving(const kin_loader *loader, kin_notices *leaving);

/* With the old entities aside: makes room for the kept values, and takes them out of the on_load calls. */
kin_status kin_load_keep_prepare(kin_loader *loader, kin_notices *arriving);

/* Moves the kept values to the loaded entities. It cannot fail. */
void kin_load_keep_commit(kin_loader *loader);

/* ---- aside.c ---- */

/* All of a world's entities. */
typedef struct kin_aside kin_aside;

/* An empty one for the types that the world has now; NULL if there is no memory. */
kin_aside *kin_aside_new(kin_world *world);
void kin_aside_swap(kin_world *world, kin_aside *storage);
void kin_aside_free(kin_world *world, kin_aside *storage);

/* The type's block in a chunk of the storage, or NULL. */
kin_block *kin_aside_block(const kin_aside *storage, kin_type type, uint32_t chunk);

/* The id of the entity in a slot of the storage that is not free. */
kin_entity kin_aside_entity(const kin_aside *storage, uint32_t slot);

/* At least so many counted bytes go with the world's entities. */
size_t kin_aside_bytes(const kin_world *world);

/* ---- reconcile.c and acyclic.c ---- */

kin_status kin_load_reconcile(kin_loader *loader);
kin_status kin_load_break_cycles(kin_loader *loader, kin_typedef *type);

/* Takes away one side, and its inverse if that is there. No hook hears of it. */
kin_status kin_load_unlink(kin_loader *loader, kin_typedef *type, kin_entity holder, kin_entity target);

/* ---- extras_load.c ---- */

/* Does all that can fail of loading the entries, and changes nothing. `finish` follows it even after a failure. */
kin_status kin_extras_prepare(kin_loader *loader);
void kin_extras_finish(kin_loader *loader, bool commit);
kin_datum kin_extras_host_state(const kin_loader *loader);

#endif
