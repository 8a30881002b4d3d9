/*
 * Jobs run a function over a query's matches on worker threads. kin orders jobs by what they read and write, and makes
 * the world's own thread wait before an access that conflicts with a job. Results do not depend on the number of
 * threads.
 */
#ifndef KIN_JOBS_H
#define KIN_JOBS_H

#include "kin/commands.h"
#include "kin/events.h"
#include "kin/query.h"

#define KIN_MAX_THREADS 256

/* A job's id. Ids count from 1 in scheduling order. 0 is no job, and is always complete. */
typedef uint64_t kin_job;

/* One thread's share of a job. */
typedef struct kin_task kin_task;

/*
 * A job's function. It takes matches from the task until none are left, or until it fails. It is called at most once on
 * each thread, and not at all if nothing matches. Of the world's functions it may call only kin_run_* and those that
 * take a const kin_world.
 */
typedef kin_status (*kin_task_fn)(void *context, kin_task *task);

/*
 * Data that a job uses outside its query: either a `type` that the job looks up by entity, or memory that the host
 * shares with the job, which is identified by the address `shared`.
 */
typedef struct kin_job_use {
    kin_type type;
    const void *shared;
    kin_access access;
    bool unsafe; /* lets a parallel job write the type's numbers on any entity; the caller must prevent races */
} kin_job_use;

typedef struct kin_job_desc {
    const char *name; /* for messages */
    const kin_term *terms;
    uint32_t term_count;
    kin_task_fn run;
    void (*release)(void *context); /* optional; called on the world's thread when kin is done with a scheduled job */
    void *context;
    const kin_job_use *uses;
    uint32_t use_count;
    kin_commands *const *commands; /* the buffers that the job records into */
    uint32_t commands_count;
    const kin_job *after;
    uint32_t after_count;
    uint32_t min_per_thread; /* the fewest matches that a thread takes at a time; default: 1 */
    uint32_t min_to_wake;    /* a job with fewer matches wakes no thread, and may not run until it is needed */
    bool parallel;           /* split the matches over the threads */
    bool whole_runs;         /* never split a run, so that the runs are the same as in kin_query_each_run */
    bool whole_chunks;       /* never split a chunk */
    bool strict;             /* a conflict with a pending job is KIN_ERR_CONFLICT unless `after` covers it */
    bool draws;              /* the function may call kin_task_stream */
    kin_baseline *baseline;  /* for KIN_TERM_CHANGED */
} kin_job_desc;

/* Starts a job on the entities that match now. It copies everything that `desc` points to, except `context`. */
KIN_API kin_status kin_job_schedule(kin_world *world, const kin_job_desc *desc, kin_job *job);

/*
 * Returns whether the job has finished running. Unlike kin_job_complete, it does not apply what the job has recorded.
 * In a world with one thread, this call runs the job.
 */
KIN_API bool kin_job_done(kin_world *world, kin_job job);

/*
 * Waits for the job and those scheduled before it, and delivers their recorded changes, events and commands, in
 * scheduling order and then query order. A job that failed delivers what it recorded before the failure. Returns this
 * job's failure (only once), or else the first failure of a recorded change. The failures of other jobs are kept for
 * later calls.
 */
KIN_API kin_status kin_job_complete(kin_world *world, kin_job job);

/* Completes every job. Returns the first failure that has not been returned yet, and discards the others. */
KIN_API kin_status kin_world_complete(kin_world *world);

/*
 * Waits for the jobs whose `uses` conflict with this access to the host's memory `shared`. Unlike kin_job_complete, it
 * does not apply what the jobs have recorded.
 */
KIN_API void kin_await_shared(kin_world *world, const void *shared, kin_access access);

/* Returns how many threads may run jobs, counting the world's own thread. */
KIN_API uint32_t kin_world_threads(const kin_world *world);

/* ---- Calls for a job's function. The "current" entities are the match or run that the task returned last. ---- */

/* Returns the task's next match, or 0 at the end. */
KIN_API kin_entity kin_task_next(kin_task *task);

/* Returns the row of the match that kin_task_next returned last. A match is returned once for each of its rows. */
KIN_API const kin_row *kin_task_row(kin_task *task);

/*
 * Fills `run` with the task's next run of matches. Returns false at the end. If a match can have several rows, each row
 * is a run of one.
 */
KIN_API bool kin_task_next_run(kin_task *task, kin_run *run);

/* Returns the world that the task's job belongs to. */
KIN_API const kin_world *kin_task_world(const kin_task *task);

/*
 * Returns the number of the task's thread, which is below kin_world_threads. The world's own thread is 0. No two tasks
 * run with the same number at once.
 */
KIN_API uint32_t kin_task_thread(const kin_task *task);

/* Records a message for the task's failure. Returns `status`, which the job's function should return in turn. */
KIN_API kin_status kin_task_fail(kin_task *task, kin_status status, const char *message);

/* Returns the message for a failure that a kin_task_* call, or a call on a task's command buffer, just returned. */
KIN_API const char *kin_task_error(const kin_task *task, kin_status status);

/*
 * These read or write a field of a component, or of the record at `index` of a buffer. The first two set `*cell` to the
 * field's address. They return KIN_MISSING if there is no such value. A job cannot access objects, and writes strings
 * only with kin_task_set_field.
 */
KIN_API kin_status kin_task_read(kin_task *task, kin_entity entity, kin_field field, size_t index, const void **cell);
KIN_API kin_status kin_task_write(kin_task *task, kin_entity entity, kin_field field, size_t index, void **cell);
KIN_API kin_status kin_task_set_field(kin_task *task, kin_entity entity, kin_field field, size_t index,
                                      const void *data, size_t size);

/* These do what the kin_buffer_* calls do, but only on a buffer that the entity already has. */
KIN_API kin_status kin_task_buffer_length(kin_task *task, kin_entity entity, kin_type type, size_t *length);
KIN_API kin_status kin_task_buffer_insert(kin_task *task, kin_entity entity, kin_type type, size_t index,
                                          const void *record, size_t size);
KIN_API kin_status kin_task_buffer_remove(kin_task *task, kin_entity entity, kin_type type, size_t index, bool swap);
KIN_API kin_status kin_task_buffer_swap(kin_task *task, kin_entity entity, kin_type type, size_t a, size_t b);
KIN_API kin_status kin_task_buffer_clear(kin_task *task, kin_entity entity, kin_type type);

/*
 * Returns a command buffer that records changes to the task's current entities, which are the match or run that the
 * task returned last. The buffer accepts no spawns. Completing the job applies the changes.
 */
KIN_API kin_commands *kin_task_changes(kin_task *task);

/*
 * Returns the command buffer that this task must record into in place of the job's `commands[index]`, or NULL past the
 * end.
 */
KIN_API kin_commands *kin_task_commands(kin_task *task, uint32_t index);

/* Records an event, which is sent when the job is completed. */
KIN_API kin_status kin_task_send(kin_task *task, kin_event event, const void *record, size_t size);

#endif
