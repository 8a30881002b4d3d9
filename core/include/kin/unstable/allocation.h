/* Allocating from a world's memory. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_ALLOCATION_H
#define KIN_UNSTABLE_ALLOCATION_H

#include "kin/world.h"

/* Memory from the world's allocator, counted against its limit. Safe on worker threads. `new_size` 0 frees. */
void *kin_resize(kin_world *world, void *block, size_t old_size, size_t new_size);

#endif
