/*
 * The entities that each hiding tag hides through links: its holders, and all that they reach.
 *
 * Changes of links and tags only adjust counts and note entities. kin_reach_settle brings the masks up to date before
 * they are read, in time proportional to what the noted entities reach. It needs no memory, so reading cannot fail.
 */
#ifndef KIN_STORAGE_REACH_H
#define KIN_STORAGE_REACH_H

#include "world/world_state.h"

/* Entities that wait to be examined. */
typedef enum kin_reach_list {
    KIN_REACH_DOUBTED, /* hidden ones that have lost the tag, or a link from a hidden entity */
    KIN_REACH_OFFERED, /* visible ones that may have the tag, or a link from a hidden entity */
    KIN_REACH_LIST_COUNT
} kin_reach_list;

typedef struct kin_reach_chunk {
    uint64_t hidden[KIN_CHUNK_WORDS];
    struct {
        uint64_t slots[KIN_CHUNK_WORDS];
        uint32_t words; /* a bit for each word of `slots` that is not 0; the chunk is in the list while any is set */
        uint32_t next;  /* the next chunk in the list, or KIN_NONE */
    } lists[KIN_REACH_LIST_COUNT];
    uint32_t link_counts[KIN_CHUNK_SLOTS]; /* for each live entity: how many links lead to it from hidden ones */
} kin_reach_chunk;

/* What one tag hides. A world's are chained from `types.reach`. */
typedef struct kin_reach {
    struct kin_reach *next;
    kin_typedef *tag;
    KIN_ARRAY(kin_reach_chunk *) chunks;  /* at least one for each chunk of the world */
    uint32_t first[KIN_REACH_LIST_COUNT]; /* the first chunk of each list, or KIN_NONE */
    bool has_future_targets;              /* a hidden entity may link to an id that a later spawn is given */
    uint32_t link_count;                  /* 0 if the tag does not hide through any declared type at present */
    kin_typedef *links[KIN_MAX_HIDING_LINKS];
} kin_reach;

/* Makes room for what the tag hides, if `schema` hides through links. */
kin_status kin_reach_reserve_tag(kin_world *world, kin_typedef *tag, const kin_schema *schema);

/* Makes room for `count` chunks. Returns false if there is no memory. */
bool kin_reach_reserve_chunks(kin_world *world, size_t count);

void kin_reach_free(kin_world *world);

/* ---- Reports of changes, only for a type with `affects_reach` or a world with `types.reach` ---- */

/* Reports that `count` adjacent slots have gained the type, or that one has lost it. Link types are ignored. */
void kin_reach_marked(kin_world *world, const kin_typedef *type, uint32_t first, uint32_t count);
void kin_reach_unmarked(kin_world *world, const kin_typedef *type, uint32_t slot);

/* Reports that one side of a link has been stored or removed. */
void kin_reach_side_changed(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target,
                            bool added);

/* Reports that a slot is about to lose links that will not be reported one by one. */
void kin_reach_dropping_links(kin_world *world, uint32_t slot);

/* Reports that `count` adjacent slots of one chunk have new entities. */
void kin_reach_spawned(kin_world *world, uint32_t first, uint32_t count);

/* ---- Reading ---- */

void kin_reach_update(kin_world *world);

/* Brings all masks up to date. It writes nothing while jobs run, since scheduling a job calls it. */
static inline void kin_reach_settle(kin_world *world) {
    if (world->types.reach && world->types.reach_state != KIN_REACH_SETTLED) kin_reach_update(world);
}

/* Returns the mask of the entities that a tag hides in a chunk, or NULL for none. The world must be settled. */
static inline const uint64_t *kin_reach_mask(const kin_typedef *tag, uint32_t chunk) {
    if (tag->reach && tag->reach->link_count) return tag->reach->chunks.items[chunk]->hidden;
    const kin_block *block = kin_store_block(&tag->store, chunk);
    return block ? block->mask : NULL;
}

/* Warns of each name in a tag's `hides_through` that is not a link type's. Call it only where a hook could run. */
void kin_reach_warn(kin_world *world);

/* Checks the masks against the links. Returns KIN_ERR_INVALID with a message if they differ. */
kin_status kin_reach_validate(kin_world *world);

#endif
