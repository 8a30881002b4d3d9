/* A world's slots, chunks and groups. The functions in storage/ work on them. */
#ifndef KIN_WORLD_SLOT_STATE_H
#define KIN_WORLD_SLOT_STATE_H

#include "world/type_state.h"

typedef KIN_ARRAY(uint32_t) kin_chunk_numbers;

typedef struct kin_group {
    uint64_t signature; /* the sum of its types' identities */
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

/* Two chunks are kept, because a large set of entities that is destroyed vacates a common chunk and one of its own. */
enum {
    KIN_SPARE_CHUNKS = 2
};

typedef struct kin_chunk {
    uint64_t alive[KIN_CHUNK_WORDS];
    uint64_t taken[KIN_CHUNK_WORDS]; /* alive, unloaded or retired */
    /* Unloaded entities whose target has died. Loading one destroys it if it still links to that target. */
    uint64_t orphaned_while_unloaded[KIN_CHUNK_WORDS];
    uint64_t targeted[KIN_CHUNK_WORDS];      /* its entity may be a target in some reverse index */
    uint64_t latest_births[KIN_CHUNK_WORDS]; /* by word of the masks: an upper bound on the `births` of its slots */
    uint32_t alive_count;
    uint32_t unloaded_count;
    uint32_t taken_count;
    uint32_t first_free_word;     /* no free slot lies below it */
    kin_group *group;             /* NULL while it has no entity, loaded or not */
    bool unloaded;                /* its entities are not loaded; it takes no new ones */
    uint8_t unloaded_by;          /* the kin_scope of the unload; 0 if a snapshot of format 1 did not record it */
    kin_type_array types;         /* the types that have a block in this chunk */
    struct kin_type_hints *hints; /* NULL unless `types` is very long */
    uint64_t *births;             /* by index: the epoch of each spawn; NULL until a slot is reused */
    /* In a common chunk, by index: the group of the entity's set of types. NULL, or past the end, stands for none. */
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
    /* Whether a reverse index has held an id that was not issued yet, which `targeted` cannot record. */
    bool has_future_targets;
    size_t alive_count;
    kin_ageing ageing;
} kin_slots;

#endif
