/*
 * The id allocator. A set of types is a group, which fills its lowest chunk from the lowest slot, so all that decides
 * the next id is each slot's state, each chunk's group and `unloaded` flag, and each group's `spawned`.
 */
#ifndef KIN_STORAGE_SLOTS_H
#define KIN_STORAGE_SLOTS_H

#include "types/types.h"

/* A set of types shares its cluster's common chunks until this many entities have been spawned with it. */
enum {
    KIN_POPULOUS = 128
};

typedef struct kin_group {
    uint64_t signature; /* the sum of its types' identities; 0 for a cluster's common chunks */
    uint32_t cluster;
    uint32_t spawned;    /* stops counting at KIN_POPULOUS */
    kin_bitset open;     /* its loaded chunks that have a free slot */
    uint32_t first_open; /* the lowest of those, or KIN_NONE */
} kin_group;

typedef struct kin_chunk {
    uint64_t alive[KIN_CHUNK_WORDS];
    uint64_t taken[KIN_CHUNK_WORDS];  /* alive, unloaded or retired */
    uint64_t bereft[KIN_CHUNK_WORDS]; /* unloaded, and to die on its return if it still links to the one that died */
    uint32_t alive_count;
    uint32_t taken_count;
    uint32_t first_free_word; /* no free slot lies below it */
    kin_group *group;         /* NULL while it has no entity, loaded or not */
    bool unloaded;            /* its entities are not loaded; it takes no new ones */
    kin_type_array types;     /* those with a block here */
    uint64_t *births;         /* by index: the epoch of each spawn; NULL until a slot is reused */
} kin_chunk;

typedef struct kin_slots {
    KIN_ARRAY(kin_chunk *) chunks;
    size_t state_capacity;         /* of layout.states */
    KIN_ARRAY(kin_group *) groups; /* in the order of their first use */
    kin_map groups_by_key;
    kin_group *recent;
    kin_bitset vacant; /* the chunks that have no group, and a slot that is not retired */
    uint32_t spare;    /* the chunk vacated last, which keeps its blocks; or KIN_NONE */
    size_t alive_count;
} kin_slots;

/* Finds or adds the group; NULL if there is no memory. */
kin_group *kin_group_for(kin_world *world, uint32_t cluster, uint64_t signature);

/* Appends a vacant chunk whose slots are all free at version 1. */
kin_status kin_chunk_append(kin_world *world);

/* After its states or `unloaded` were set directly: works out its masks and counts, and gives it to `group` or none. */
kin_status kin_chunk_restore(kin_world *world, uint32_t chunk, kin_group *group);

/* Where `count` new entities with these types go. Nothing counts until kin_placement_commit. */
typedef struct kin_placement {
    kin_group *own;
    kin_group *group; /* `own`, or the common one */
    size_t count;
} kin_placement;

kin_status kin_placement_init(kin_world *world, kin_placement *placement, uint32_t cluster, uint64_t signature,
                              size_t count);
void kin_placement_commit(const kin_placement *placement);

/* Makes up to `wanted` adjacent slots of one chunk alive, with no types yet. */
kin_status kin_slots_take(kin_world *world, kin_group *group, size_t wanted, uint32_t *first, uint32_t *count);

/* Frees a live slot that has no types left. Unless its id was `issued`, the version stays. */
void kin_slot_release(kin_world *world, uint32_t slot, bool issued);

/* Takes back the chunks from `first` on, which have never issued an id. */
void kin_chunks_take_back(kin_world *world, uint32_t first);

void kin_slots_free(kin_world *world);

#endif
