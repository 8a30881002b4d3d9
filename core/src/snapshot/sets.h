/* The SETS section: the set of types that each entity in a common chunk was spawned with. */
#ifndef KIN_SNAPSHOT_SETS_H
#define KIN_SNAPSHOT_SETS_H

#include "snapshot/writer.h"

void kin_snapshot_sets_save(const kin_world *world, kin_writer *out);

/* Restores the sets, once a whole world's chunks are placed. Returns KIN_ERR_DAMAGED if a run names wrong slots. */
kin_status kin_snapshot_sets_restore(kin_world *world, const kin_image *image);

#endif
