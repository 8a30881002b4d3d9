/* A world's time, and commands that wait for it. */
#ifndef KIN_CLOCK_H
#define KIN_CLOCK_H

#include "kin/jobs.h"

/* Returns the world's time in seconds, which grows by `dt` as each kin_update begins. A job calls kin_task_time. */
KIN_API double kin_time(const kin_world *world);

/* Returns the world's time at the moment when the task's job was scheduled. */
KIN_API double kin_task_time(const kin_task *task);

/*
 * Creates a command buffer that is played back before the phases of the first later kin_update at which the time has
 * grown by `seconds`, rounded as for a system's `every`. Buffers that are due together play in the order of their
 * times, and then of their creation. A failure there is reported as a job's is, and stops no other command.
 *
 * Pass the buffer to kin_commands_free when you no longer need the pointer; that does not cancel it, but
 * kin_commands_clear does. Snapshots of the whole world include these buffers, and loading one replaces them. Recording
 * into a buffer that has been played back or replaced returns KIN_ERR_ARGUMENT.
 */
KIN_API kin_status kin_after(kin_world *world, double seconds, kin_commands **commands);

#endif
