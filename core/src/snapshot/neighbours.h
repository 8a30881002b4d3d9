/*
 * Which chunks may link into an unloaded one through an inverse pair. On its return only those are searched for links
 * that the arrivals do not answer. The lists may name too many chunks, so they never change what a load does.
 */
#ifndef KIN_SNAPSHOT_NEIGHBOURS_H
#define KIN_SNAPSHOT_NEIGHBOURS_H

#include "snapshot/selection.h"

/* Starts the lists of the chunks that are about to be unloaded. */
void kin_neighbours_record(kin_world *world, const kin_selection *leaving);

/* Starts an empty list for each unloaded chunk of a whole world that is being loaded. */
void kin_neighbours_start_all(kin_world *world);

/* Records that `holder` links to `unloaded`. If there is no memory, that one's return searches the whole world. */
void kin_neighbours_add(kin_world *world, kin_entity unloaded, kin_entity holder);

/* Selects the loaded entities that may link to those that have returned. */
kin_status kin_neighbours_select(kin_world *world, const kin_selection *returned, kin_selection *neighbours);

#endif
