/* Allocating from a world's memory. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_ALLOCATION_H
#define KIN_UNSTABLE_ALLOCATION_H

#include "kin/world.h"

/*
 * Allocates or resizes memory that counts against the world's limit. A `new_size` of 0 frees. Safe on worker threads.
 */
void *kin_resize(kin_world *world, void *block, size_t old_size, size_t new_size);

#endif
