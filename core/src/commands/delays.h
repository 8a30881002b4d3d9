/* The command buffers of kin_after, which wait for their time. */
#ifndef KIN_COMMANDS_DELAYS_H
#define KIN_COMMANDS_DELAYS_H

#include "commands/command_buffer.h"

/*
 * A timer is due when it is within this fraction of a full period. Without the tolerance, rounding would make ten
 * frames of 0.1 s fall just short of one second.
 */
#define KIN_TIMER_TOLERANCE 1e-6

/* Returns NULL unless some buffer is waiting, due or staged. */
static inline kin_delays *kin_delays_of(const kin_world *world) {
    kin_command_buffers *all = kin_command_buffers_of(world);
    return all && all->delays.count ? &all->delays : NULL;
}

/* Makes the buffers whose time has come due. A buffer that is made after this call waits for the next one. */
void kin_delays_advance(kin_world *world);

/* Returns the first of the buffers that are due, or NULL. */
kin_command_buffer *kin_delays_first_due(const kin_world *world);

/* Takes a buffer that is waiting or due out of its heap, and gives it the state KIN_DELAY_PLAYED. */
void kin_delays_remove(kin_command_buffer *buffer);

/* Compares two pointers to buffers by their order of playback, for qsort. */
int kin_delays_compare(const void *left, const void *right);

/* Returns a lower bound on the counted bytes that a whole-world load frees by replacing the buffers. */
size_t kin_delays_bytes(const kin_world *world);

/* Makes a buffer for a load, which starts to wait if kin_delays_finish_load commits, and is freed otherwise. */
kin_status kin_delays_stage(kin_world *world, kin_delay_times times, kin_commands **commands);

/* With `commit`, the staged buffers replace the world's. The world's buffers must have been emptied by then. */
void kin_delays_finish_load(kin_world *world, bool commit);

/* Returns whether the heaps are in order and agree with their buffers. */
bool kin_delays_are_valid(const kin_world *world);

#endif
