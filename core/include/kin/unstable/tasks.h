/* What the binding needs of a job beyond kin/jobs.h. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_TASKS_H
#define KIN_UNSTABLE_TASKS_H

#include "kin/jobs.h"
#include "kin/unstable/rows.h"

/* Starts `rows` on the task's matches, as kin_rows_start does. The cursor's `count` is that of the whole job. */
void kin_task_start_rows(kin_task *task, kin_rows *rows, kin_block **blocks, const kin_entity **holders);

/* Makes the rows in `count` adjacent slots of the latest batch the task's current entities (see kin/jobs.h). */
void kin_task_set_current(kin_task *task, uint32_t first_slot, uint32_t count);

/*
 * Checks that the job may access this type of this entity, and returns KIN_ERR_ACCESS if not. KIN_NO_ACCESS checks only
 * that the job has declared the type.
 */
kin_status kin_task_check(kin_task *task, kin_entity entity, kin_type type, kin_access access);

/*
 * If the last call that completed jobs returned the failure of a job's function, this returns the untruncated message
 * of that failure. Otherwise it returns NULL.
 */
const char *kin_job_failure(const kin_world *world);

/* Returns whether a playback would do nothing: the buffer is empty, and no pending job records into it. */
bool kin_commands_idle(const kin_commands *commands);

/*
 * Schedules a job, waits for all other jobs, and then runs this one on the calling thread. Its function may call the
 * world, which is frozen meanwhile and neither schedules nor delivers jobs.
 */
kin_status kin_job_run_now(kin_world *world, const kin_job_desc *desc, kin_job *job);

/* Returns the job that was scheduled last, or 0. */
kin_job kin_jobs_last(const kin_world *world);

/* Completes jobs as kin_job_complete does, but keeps the failure of each job for a later call. */
kin_status kin_jobs_complete_quietly(kin_world *world, kin_job last);

/*
 * Marks the failures of the jobs from `first` to `last` as held, or clears the mark. kin_world_complete neither returns
 * nor discards a held failure.
 */
void kin_jobs_hold_failures(kin_world *world, kin_job first, kin_job last, bool held);

/* Stops every pending job as soon as possible and frees it, without applying anything that it has recorded. */
void kin_jobs_abandon(kin_world *world);

#endif
