/*
 * The internal state of jobs. A job is pending from its scheduling until its delivery, whether or not it has run.
 * Delivery applies the commands and events that the job recorded, on the world's thread.
 */
#ifndef KIN_JOBS_JOB_STATE_H
#define KIN_JOBS_JOB_STATE_H

#include "commands/command_buffer.h"
#include "jobs/pool.h"
#include "kin/unstable/tasks.h"
#include "query/row.h"
#include "random/sequences.h"

#include <stdatomic.h>

/* How a job accesses one type, or one block of shared memory. */
typedef struct kin_use {
    uint64_t key;  /* the type, or the address */
    kin_type type; /* 0 for shared memory */
    bool reads;    /* if this is false, the job only tests which entities have the type */
    bool writes;
    bool looks_up; /* the job declared that it accesses the type by entity id */
    bool writes_others;
    bool unsafe;

    /* Pending jobs' uses of one key form a chain. A pointer to a use is valid while the use's job is pending. */
    bool drained; /* the jobs of this use and of all earlier uses in the chain have been waited for */
    kin_job job;
    kin_job writer; /* the last job in the chain, up to this use, that writes */
    kin_job previous_job;
    struct kin_use *previous;
} kin_use;

/* The matches that a thread takes at one time: from the previous piece's `end_slot` up to this piece's. */
typedef struct kin_piece {
    uint32_t first_span;
    uint32_t end_slot;
    kin_log log;
    kin_status status;
    uint32_t reached;   /* if it has failed: as in kin_cursor */
    bool failed_at_end; /* the task failed after its last match, so no piece of the job is delivered */
    char *message;      /* in scratch memory; NULL if it could not be allocated */
} kin_piece;

/* A pending job. Its arrays follow it in the same allocation. */
typedef struct kin_pending {
    kin_work work;
    kin_job id;
    size_t size;
    const char *name;
    kin_query query;
    kin_cursor cursor;     /* describes the columns that follow `spans` */
    struct kin_seen *seen; /* of the query's baseline, or NULL */
    kin_task_fn run;
    void (*release)(void *context);
    void *context;
    bool parallel;
    bool failure_held;
    bool covered; /* while a `strict` job is being scheduled: its `after` list makes it wait for this job */
    atomic_bool has_drawn;
    double time;
    kin_drawer drawer;               /* of the code that scheduled it, for the hooks that its delivery runs */
    kin_key_reservation reservation; /* its `sequence` is NULL unless the job may draw */
    struct kin_pending *next_marked;
    kin_use *uses;
    kin_job *after; /* every job that this one waits for */
    kin_span *spans;
    kin_piece *pieces;
    kin_command_buffer **buffers;
    /* For each thread and each of `buffers`, the kin_commands that kin_task_commands returns in place of the buffer. */
    kin_commands *stand_ins;
    size_t after_count;
    uint32_t use_count;
    uint32_t span_count;
    uint32_t piece_count;
    uint32_t buffer_count;
    uint32_t delivered_pieces; /* how many pieces to deliver; set by `settle` in complete.c */
} kin_pending;

typedef struct kin_failure {
    kin_job job;
    kin_status status;
    bool held;
    char *message;
} kin_failure;

typedef struct kin_jobs {
    kin_pool *pool;
    KIN_ARRAY(kin_pending *) pending; /* the items from `head` on are the pending jobs, in order of id */
    size_t head;
    kin_job delivered; /* every job up to this id has been delivered */
    kin_job settled;   /* every job up to this id has finished, and any failure is in `failures` */
    kin_job due;       /* the delivery in progress must go on up to this id */
    size_t unawaited;
    bool delivering;
    bool running_now; /* the world's thread is inside kin_job_run_now */
    kin_map last_use; /* key -> the last kin_use in its chain */
    /* The failures that no caller has received yet. The array has spare capacity for one from each pending job. */
    KIN_ARRAY(kin_failure) failures;
    char *reported;
    KIN_ARRAY(kin_span) spans; /* this array and the next two are working space of kin_job_schedule */
    KIN_ARRAY(kin_use) uses;
    KIN_ARRAY(kin_job) after;
} kin_jobs;

struct kin_task {
    kin_pending *job;
    kin_piece *piece;
    uint32_t thread;
    bool exhausted;
    uint32_t next_span;
    kin_span span;    /* the current span, clipped to the piece */
    uint32_t index;   /* the position in `span` */
    uint32_t reached; /* as in kin_cursor */
    kin_run rest;     /* the part of the current run that kin_task_next has not returned yet */
    kin_row row;      /* what kin_task_row returns */
    char *message;    /* from kin_task_fail */
    kin_commands changes;
    kin_recorder recorder;
};

static inline kin_jobs *kin_jobs_of(const kin_world *world) {
    return world->parts[KIN_PART_JOBS].state;
}

/* Returns the pending job with this id, or NULL. */
static inline kin_pending *kin_pending_of(const kin_jobs *jobs, kin_job id) {
    if (id <= jobs->delivered || id - jobs->delivered > jobs->pending.count - jobs->head) return NULL;
    return jobs->pending.items[jobs->head + (id - jobs->delivered - 1)];
}

/* Returns the world's job state, and creates it on first use. Returns NULL if there is no memory (complete.c). */
kin_jobs *kin_jobs_get_or_create(kin_world *world);

/*
 * Delivers the jobs up to `last`, and leaves their failures in `failures`. Returns false if they cannot all be
 * delivered now: inside kin_job_run_now or another delivery, or while the world refuses the changes that they recorded.
 */
bool kin_jobs_deliver(kin_world *world, kin_job last, kin_outcome *outcome);

/* Fills `jobs->uses` from the description, and checks them against the rules for parallel jobs (job_order.c). */
kin_status kin_job_uses_gather(kin_world *world, const kin_job_desc *desc, const char *name);

/* Fills `jobs->after` with the pending jobs that a new job with `jobs->uses` must wait for. */
kin_status kin_job_order_gather(kin_world *world, const kin_job_desc *desc, const char *name);

/*
 * Links each use of a new job to the end of the chain of pending uses of the same type or shared memory. Returns false,
 * and links none, if there is no memory.
 */
bool kin_job_uses_chain(kin_world *world, kin_pending *job);
/* Undoes kin_job_uses_chain for `job`, which must be the oldest pending job. */
void kin_job_uses_unchain(kin_jobs *jobs, const kin_pending *job);

/* Waits for the pending jobs from `first` to `last`, and for the jobs that they depend on (wait.c). */
void kin_jobs_wait(kin_world *world, kin_job first, kin_job last);
void kin_jobs_await(kin_world *world, kin_type type, kin_access access);

/* Runs one thread's share of a job, starting with `piece`. The pool calls this (task.c). */
void kin_task_run(kin_work *work, uint32_t thread, uint32_t piece);
void kin_job_message_free(kin_world *world, char *message);

/* Checks that a task may store the record: it must have the right size, and hold no object. */
kin_status kin_task_check_record(kin_task *task, const char *owner, const kin_record_info *info, const void *record,
                                 size_t size);
/* Records the error for a task that uses an object field, and returns KIN_ERR_ACCESS. */
kin_status kin_task_refuse_object(kin_task *task, const char *owner, const char *field);

#endif
