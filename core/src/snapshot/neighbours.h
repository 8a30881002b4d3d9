/*
 * Each unloaded chunk lists its neighbours: the chunks that may link into it through a type that has an inverse. When
 * the chunk is loaded again, only its neighbours are searched for links that lack their inverse side. A list may name
 * too many chunks, which costs time but does not change the result.
 */
#ifndef KIN_SNAPSHOT_NEIGHBOURS_H
#define KIN_SNAPSHOT_NEIGHBOURS_H

#include "snapshot/selection.h"

/* Builds the neighbour lists of the chunks that are about to be unloaded. */
void kin_neighbours_record(kin_world *world, const kin_selection *leaving);

/* Marks every chunk's empty neighbour list as valid, at the start of a whole-world load. */
void kin_neighbours_start_all(kin_world *world);

/* Records that `holder` links to `unloaded`. If there is no memory, loading `unloaded` will search every chunk. */
void kin_neighbours_add(kin_world *world, kin_entity unloaded, kin_entity holder);

/* Selects the entities outside `returned` that may link to an entity in `returned`. */
kin_status kin_neighbours_select(kin_world *world, const kin_selection *returned, kin_selection *neighbours);

#endif
