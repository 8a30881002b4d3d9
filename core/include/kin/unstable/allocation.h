/* Allocating from a world's memory. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_ALLOCATION_H
#define KIN_UNSTABLE_ALLOCATION_H

#include "kin/world.h"

/*
 * Allocates or resizes memory that counts against the world's limit. A `new_size` of 0 frees. Safe on worker threads.
 */
void *kin_resize(kin_world *world, void *block, size_t old_size, size_t new_size);

/* Gives the allocator that the host has declared thread-safe, or returns false if it has not. */
bool kin_thread_safe_allocator(const kin_world *world, kin_allocator *allocator);

#endif
