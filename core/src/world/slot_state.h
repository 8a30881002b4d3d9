/* A world's slots, chunks and groups. The functions in storage/ work on them. */
#ifndef KIN_WORLD_SLOT_STATE_H
#define KIN_WORLD_SLOT_STATE_H

#include "world/type_state.h"

typedef KIN_ARRAY(uint32_t) kin_chunk_numbers;

typedef struct kin_group {
    uint64_t signature; /* the sum of `identity` (see kin_schema) over the group's set of types */
    uint32_t cluster;
    uint32_t population; /* the number of its entities, loaded or not, in its own chunks and in the common ones */
    uint32_t first_open; /* the lowest of `open`, or KIN_NONE */
    uint32_t chunk_count;
    kin_chunk_numbers open;   /* its loaded chunks with a free slot, descending; it has room for all its chunks */
    struct kin_group *common; /* the common group of its cluster, which may be this group */
    struct kin_group *next;   /* another group with the same key in the map */
    kin_chunk_numbers cluster_chunks; /* in a common group: the chunks of all the cluster's groups, ascending */
} kin_group;

typedef struct kin_groups {
    KIN_ARRAY(kin_group *) all; /* a common group comes before the others of its cluster */
    kin_map by_key;
    kin_group *recent;
    size_t kept; /* the number of groups after the last sweep */
} kin_groups;

typedef struct kin_ageing {
    uint64_t epoch;      /* the epoch at the last step; 0 before the first */
    uint32_t next_chunk; /* where the current round continues */
    uint32_t rest;       /* how many steps will pass before the next round begins */
} kin_ageing;

/*
 * How many emptied chunks keep their blocks for reuse. It is two because destroying all the entities of a large group
 * empties one of the common group's chunks as well as a chunk of the group's own.
 */
enum {
    KIN_SPARE_CHUNKS = 2
};

typedef struct kin_chunk {
    uint64_t alive[KIN_CHUNK_WORDS];
    uint64_t taken[KIN_CHUNK_WORDS]; /* the slots that are alive or unloaded, or that have used up their versions */
    /*
     * The unloaded entities that a link rule would have destroyed when another entity died. When one is loaded again,
     * it is destroyed if it still links to the dead entity.
     */
    uint64_t orphaned_while_unloaded[KIN_CHUNK_WORDS];
    uint64_t targeted[KIN_CHUNK_WORDS];      /* the slots whose entity may be a target in some reverse index */
    uint64_t latest_births[KIN_CHUNK_WORDS]; /* for each 64 slots: an upper bound on their `births` */
    uint32_t alive_count;
    uint32_t unloaded_count;
    uint32_t taken_count;
    uint32_t first_free_word; /* the words of `taken` before this one have no free slot */
    kin_group *group;         /* NULL while it has no entity, loaded or not */
    bool unloaded;            /* its entities are not loaded; it takes no new ones */
    uint8_t unloaded_by;      /* the kin_scope of the unload; 0 if a snapshot of format 1 did not record it */
    kin_type_array types;     /* the types that have a block in this chunk */
    /* NULL unless `types` is very long; see storage/hints.h. */
    struct kin_type_hints *hints;
    uint64_t *births; /* by index: the epoch of each spawn; NULL until a slot is reused */
    /*
     * In a common group's chunk, for each slot: the group of the set of types that the slot's entity was spawned with.
     * A slot whose item is NULL or past the end of the array counts towards no group but the chunk's own.
     */
    KIN_ARRAY(kin_group *) origins;
    kin_chunk_numbers neighbours; /* only while unloaded; snapshot/neighbours.h describes this and the next member */
    uint64_t neighbours_revision;
} kin_chunk;

typedef struct kin_slots {
    KIN_ARRAY(kin_chunk *) chunks;
    size_t state_capacity; /* the capacity of layout.states */
    kin_groups groups;
    kin_bitset vacant; /* the chunks that have no group and have at least one slot that is not retired */
    uint32_t spares[KIN_SPARE_CHUNKS]; /* the chunks vacated last, oldest first, which keep their blocks */
    uint32_t spare_count;
    /*
     * Whether a reverse index has ever held a target id that no entity had been given yet. A chunk's `targeted` mask
     * cannot record such a target, so once this is set, any entity may be a target.
     */
    bool has_future_targets;
    size_t alive_count;
    uint64_t restored_at; /* the epoch at which a chunk was last loaded or unloaded */
    kin_ageing ageing;
} kin_slots;

#endif
