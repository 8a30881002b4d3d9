/*
 * Jobs: a query's matches, walked on worker threads. kin orders jobs by what they read and write, and makes the
 * world's own thread wait where it would get in their way. Results do not depend on the number of threads.
 */
#ifndef KIN_JOBS_H
#define KIN_JOBS_H

#include "kin/commands.h"
#include "kin/events.h"
#include "kin/query.h"

#define KIN_MAX_THREADS 256

/* Jobs count from 1 in the order of their scheduling. 0 is no job, and is always complete. */
typedef uint64_t kin_job;

/* One thread's share of a job. */
typedef struct kin_task kin_task;

/*
 * Called at most once on each thread, and not at all if nothing matches. It takes matches from the task until there are
 * none left, or fails. Of the world's own functions it may call only those that take a const kin_world, and kin_run_*.
 */
typedef kin_status (*kin_task_fn)(void *context, kin_task *task);

/* A type that a job looks up by id, or else memory of the host's that it shares with others. */
typedef struct kin_job_use {
    kin_type type;
    const void *shared;
    kin_access access;
    bool unsafe; /* lets a parallel job write its numbers anyway; the caller answers for races */
} kin_job_use;

typedef struct kin_job_desc {
    const char *name; /* for messages */
    const kin_term *terms;
    uint32_t term_count;
    kin_task_fn run;
    void (*release)(void *context); /* optional; on the world's thread, once a scheduled job is done with */
    void *context;
    const kin_job_use *uses;
    uint32_t use_count;
    kin_commands *const *commands; /* the buffers that it records into */
    uint32_t commands_count;
    const kin_job *after;
    uint32_t after_count;
    uint32_t min_per_thread; /* the fewest matches that a thread takes at a time; default: 1 */
    uint32_t min_to_wake;    /* with fewer matches it is not worth waking a thread, and may wait until it is needed */
    bool parallel;           /* split the matches over the threads */
    bool whole_runs;         /* never split a run, so that they are those of kin_query_each_run */
    bool whole_chunks;       /* never split a chunk */
    bool strict;             /* a conflict with a pending job is KIN_ERR_CONFLICT unless `after` covers it */
} kin_job_desc;

/* Starts a job on the entities that match now, copying all that `desc` points to but `context`. */
KIN_API kin_status kin_job_schedule(kin_world *world, const kin_job_desc *desc, kin_job *job);

/* Whether it has finished running. It delivers nothing. In a world of one thread, it runs the job. */
KIN_API bool kin_job_done(kin_world *world, kin_job job);

/*
 * Waits for the job and those scheduled before it, and delivers their recorded changes, events and commands in
 * scheduling order and then query order; a job that failed delivers what came before the failure. Returns this job's
 * failure, once; or else the first failure of a recorded change. Other jobs keep their own failures.
 */
KIN_API kin_status kin_job_complete(kin_world *world, kin_job job);

/* Completes every job, and returns the first failure that has not been returned yet. The others are forgotten. */
KIN_API kin_status kin_world_complete(kin_world *world);

/* Waits for the jobs that conflict with this access to shared memory. It delivers nothing. */
KIN_API void kin_await_shared(kin_world *world, const void *shared, kin_access access);

/* How many threads may run jobs, counting the world's own. */
KIN_API uint32_t kin_world_threads(const kin_world *world);

/* Inside a job. */

/* The next match, or 0; or the next run of matches, or false. What they gave last is "current". */
KIN_API kin_entity kin_task_next(kin_task *task);
KIN_API bool kin_task_next_run(kin_task *task, kin_run *run);

KIN_API const kin_world *kin_task_world(const kin_task *task);

/* Below kin_world_threads; 0 is the world's own. No two tasks run with the same number at once. */
KIN_API uint32_t kin_task_thread(const kin_task *task);

/* Gives `status` a message and returns it, for the task to return in turn. */
KIN_API kin_status kin_task_fail(kin_task *task, kin_status status, const char *message);

/* Describes the failure that a kin_task_* call, or one on a task's command buffer, just returned. */
KIN_API const char *kin_task_error(const kin_task *task, kin_status status);

/*
 * A field in place, of a component or else of the record at `index` of a buffer; KIN_MISSING if there is none. Objects
 * are out of a job's reach, and strings are written with kin_task_set_field.
 */
KIN_API kin_status kin_task_read(kin_task *task, kin_entity entity, kin_field field, size_t index, const void **cell);
KIN_API kin_status kin_task_write(kin_task *task, kin_entity entity, kin_field field, size_t index, void **cell);
KIN_API kin_status kin_task_set_field(kin_task *task, kin_entity entity, kin_field field, size_t index,
                                      const void *data, size_t size);

/* As kin_buffer_*, on a buffer that the entity has. */
KIN_API kin_status kin_task_buffer_length(kin_task *task, kin_entity entity, kin_type type, size_t *length);
KIN_API kin_status kin_task_buffer_insert(kin_task *task, kin_entity entity, kin_type type, size_t index,
                                          const void *record, size_t size);
KIN_API kin_status kin_task_buffer_remove(kin_task *task, kin_entity entity, kin_type type, size_t index, bool swap);
KIN_API kin_status kin_task_buffer_clear(kin_task *task, kin_entity entity, kin_type type);

/* Takes changes to current entities alone, and no spawns. They are made when the job is completed. */
KIN_API kin_commands *kin_task_changes(kin_task *task);

/* Stands in for the job's `commands[index]` in the calls that record; NULL past the end. */
KIN_API kin_commands *kin_task_commands(kin_task *task, uint32_t index);

/* The event is sent when the job is completed. */
KIN_API kin_status kin_task_send(kin_task *task, kin_event event, const void *record, size_t size);

#endif
