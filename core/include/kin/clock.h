/* A world's time. */
#ifndef KIN_CLOCK_H
#define KIN_CLOCK_H

#include "kin/jobs.h"

/* Returns the world's time in seconds, which grows by `dt` as each kin_update begins. A job calls kin_task_time. */
KIN_API double kin_time(const kin_world *world);

/* Returns the world's time at the moment when the task's job was scheduled. */
KIN_API double kin_task_time(const kin_task *task);

#endif
