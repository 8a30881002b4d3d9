/*
 * A group is the entities of one cluster that were spawned with one set of types. The group with the signature 0 is the
 * cluster's common group, whose chunks hold the entities of all the small groups in the cluster. A group without
 * entities holds no state, so it may be freed at any time without changing which ids later spawns get.
 */
#ifndef KIN_STORAGE_GROUPS_H
#define KIN_STORAGE_GROUPS_H

#include "base/bitset.h"
#include "base/map.h"
#include "world/slot_state.h"

/* A group's new entities go to its cluster's common chunks until they would bring its population to this number. */
enum {
    KIN_OWN_CHUNKS_POPULATION = 128
};

/* Returns the position in an ascending list of the first number that is at least `chunk`. */
size_t kin_chunk_numbers_seek(const kin_chunk_numbers *list, uint32_t chunk);

/* Adds a number to an ascending list unless it is there. Returns false if there is no memory. */
bool kin_chunk_numbers_include(kin_world *world, kin_chunk_numbers *list, uint32_t chunk);

/* Finds or adds a group. Adding may free any other group that has no entities. Returns NULL if there is no memory. */
kin_group *kin_group_for(kin_world *world, uint32_t cluster, uint64_t signature);

/* Returns the chunks that hold a cluster's entities, loaded or not. The list is valid until a structural change. */
const kin_chunk_numbers *kin_cluster_chunks(const kin_world *world, uint32_t cluster);

/* Makes room for one more chunk in the group, so that the four functions below cannot fail. */
bool kin_group_reserve(kin_world *world, kin_group *group);

/* These add a chunk to the group, or remove one. The chunk must not be in the group's `open` list. */
void kin_group_add_chunk(kin_group *group, uint32_t chunk);
void kin_group_remove_chunk(kin_group *group, uint32_t chunk);

/* These record that one of the group's chunks can take new entities, or cannot. Closing twice does nothing. */
void kin_group_open_chunk(kin_group *group, uint32_t chunk);
void kin_group_close_chunk(kin_group *group, uint32_t chunk);

/* Frees the groups that have no entities. */
void kin_groups_sweep(kin_world *world);

size_t kin_groups_bytes(const kin_groups *groups);
void kin_groups_free(kin_world *world);

#endif
