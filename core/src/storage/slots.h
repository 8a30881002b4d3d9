/*
 * The id allocator. A group fills its lowest chunk from the lowest slot, so the next id depends only on each slot's
 * state, on the group that each entity belongs to (`origins` in kin_chunk), and on each chunk's group and `unloaded`
 * flag.
 */
#ifndef KIN_STORAGE_SLOTS_H
#define KIN_STORAGE_SLOTS_H

#include "storage/ageing.h"
#include "storage/groups.h"
#include "world/world_state.h"

/*
 * Allocates `layout.states` for exactly `count` chunks, in a world that has no chunks yet. A load calls this so that
 * the array has no unused capacity.
 */
kin_status kin_chunks_reserve(kin_world *world, uint32_t count);

/* Appends a vacant chunk whose slots are all free at version 1. */
kin_status kin_chunk_append(kin_world *world);

/*
 * Recomputes a chunk's masks and counts after its states or `unloaded` were set directly, and assigns the chunk to
 * `group`, which may be NULL.
 */
kin_status kin_chunk_restore(kin_world *world, uint32_t chunk, kin_group *group);

/*
 * Records that the entities in `count` adjacent slots of a common group's chunk belong to the group `origin`, and adds
 * them to its population. Returns false if there is no memory.
 */
bool kin_chunk_set_origin(kin_world *world, kin_chunk *chunk, uint32_t index, uint32_t count, kin_group *origin);

/* Where new entities go. It is valid until the next call of kin_group_for. */
typedef struct kin_placement {
    kin_group *own;   /* the group of their set of types */
    kin_group *group; /* the group whose chunks they go to: `own`, or the common group */
} kin_placement;

/* Chooses the place for `count` new entities with one set of types. */
static inline kin_status kin_placement_init(kin_world *world, const kin_slots *slots, kin_placement *placement,
                                            uint32_t cluster, uint64_t signature, size_t count) {
    kin_group *own = slots->groups.recent;
    if (!own || own->signature != signature || own->cluster != cluster) own = kin_group_for(world, cluster, signature);
    if (!own) return KIN_ERR_NOMEM;
    *placement = (kin_placement){own, own->population + count >= KIN_OWN_CHUNKS_POPULATION ? own : own->common};
    return KIN_OK;
}

/* Returns whether a dead id is one that a later spawn may be given. */
static inline bool kin_is_future_id(const kin_world *world, kin_entity id) {
    if (kin_slot(id) >= world->layout.slot_count) return true;
    return id >> KIN_SLOT_BITS >= world->layout.states[kin_slot(id)] >> KIN_STATE_SHIFT;
}

/* Makes up to `wanted` adjacent slots of one chunk alive, with no types yet. */
kin_status kin_slots_take(kin_world *world, const kin_placement *placement, size_t wanted, uint32_t *first,
                          uint32_t *count);

/*
 * Frees a live slot that has no types left. `issued` is false when a spawn is being undone: then the slot keeps its
 * version, so that the same id can be used again.
 */
void kin_slot_release(kin_world *world, uint32_t slot, bool issued);

/* Frees the chunks from `first` on, which must never have issued an id. */
void kin_chunks_truncate(kin_world *world, uint32_t first);

/* Frees the blocks and arrays that the most recently emptied chunks keep for reuse (`spares` in kin_slots). */
void kin_slots_drop_spares(kin_world *world);

/* Returns the counted bytes of the slots, chunks and groups, without the blocks. */
size_t kin_slots_bytes(const kin_slots *slots);

void kin_slots_free(kin_world *world);

#endif
