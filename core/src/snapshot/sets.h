/* The SETS section: the set of types that each entity in a common chunk was spawned with. */
#ifndef KIN_SNAPSHOT_SETS_H
#define KIN_SNAPSHOT_SETS_H

#include "snapshot/writer.h"

void kin_snapshot_sets_save(const kin_world *world, kin_writer *out);

/* Call it once the chunks of a whole world are in place. Returns KIN_ERR_DAMAGED if a run does not fit them. */
kin_status kin_snapshot_sets_restore(kin_world *world, const kin_image *image);

#endif
