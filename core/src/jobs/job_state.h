/* Jobs as the core sees them. A job is pending from its scheduling until its delivery, whether or not it has run. */
#ifndef KIN_JOBS_JOB_STATE_H
#define KIN_JOBS_JOB_STATE_H

#include "commands/command_buffer.h"
#include "jobs/pool.h"
#include "kin/unstable/tasks.h"

/* All that a job does with one type, or with one block of shared memory. */
typedef struct kin_use {
    uint64_t key;  /* the type, or the address */
    kin_type type; /* 0 for shared memory */
    bool reads;    /* with none of these set, it only asks who has the type */
    bool writes;
    bool looks_up; /* it was declared for reading by id */
    bool writes_others;
    bool unsafe;

    /* The uses of one key by pending jobs form a chain. Pointers are valid while their job is pending. */
    bool drained; /* it and all before it have been waited for */
    kin_job job;
    kin_job writer; /* the last one up to here */
    kin_job previous_job;
    struct kin_use *previous;
} kin_use;

/* The matches that a thread takes at a time: those below `end_slot`, from where the piece before it ends. */
typedef struct kin_piece {
    uint32_t first_span;
    uint32_t end_slot;
    kin_log log;
    kin_status status;
    bool spoils;   /* it failed after its last match, so the fault has no place in the order */
    char *message; /* scratch; NULL if there was no memory for it */
} kin_piece;

/* The arrays lie in the same block of memory. */
typedef struct kin_pending {
    kin_work work;
    kin_job id;
    size_t size;
    const char *name;
    kin_query query;
    kin_task_fn run;
    void (*release)(void *context);
    void *context;
    bool parallel;
    bool failure_held;
    bool covered; /* working space of the check for `strict` */
    struct kin_pending *next_marked;
    kin_use *uses;
    kin_job *after; /* every job that it waits for */
    kin_span *spans;
    kin_piece *pieces;
    kin_command_buffer **buffers;
    kin_commands *stand_ins; /* for each thread, one for each buffer */
    size_t after_count;
    uint32_t use_count;
    uint32_t span_count;
    uint32_t piece_count;
    uint32_t buffer_count;
    uint32_t delivered_pieces; /* how many are to be, once it has settled */
} kin_pending;

typedef struct kin_failure {
    kin_job job;
    kin_status status;
    bool held;
    char *message;
} kin_failure;

typedef struct kin_jobs {
    kin_pool *pool;
    KIN_ARRAY(kin_pending *) pending; /* from `head` on, by id */
    size_t head;
    kin_job delivered; /* each of these is the last such job; all before it are so too */
    kin_job settled;   /* waited for, with its failure taken out */
    kin_job due;       /* to be delivered */
    size_t unawaited;
    bool delivering;
    bool running_now;                /* the world's thread is inside kin_job_run_now */
    kin_map last_use;                /* by key */
    KIN_ARRAY(kin_failure) failures; /* not returned yet; there is room for each pending job's */
    char *reported;
    KIN_ARRAY(kin_span) spans; /* these three are working space of kin_job_schedule */
    KIN_ARRAY(kin_use) uses;
    KIN_ARRAY(kin_job) after;
} kin_jobs;

struct kin_task {
    kin_pending *job;
    kin_piece *piece;
    uint32_t thread;
    bool exhausted;
    uint32_t next_span;
    kin_span span;  /* the piece's part of the span that it is in */
    uint32_t index; /* in that span */
    kin_run rest;   /* what kin_task_next has left of a run */
    char *message;  /* from kin_task_fail */
    kin_commands changes;
    kin_recorder recorder;
};

static inline kin_jobs *kin_jobs_of(const kin_world *world) {
    return world->parts[KIN_PART_JOBS].state;
}

/* NULL unless it is pending. */
static inline kin_pending *kin_pending_of(const kin_jobs *jobs, kin_job id) {
    if (id <= jobs->delivered || id - jobs->delivered > jobs->pending.count - jobs->head) return NULL;
    return jobs->pending.items[jobs->head + (id - jobs->delivered - 1)];
}

/* Makes the part if need be; NULL if there is no memory (complete.c). */
kin_jobs *kin_jobs_made(kin_world *world);

/* Delivers the jobs up to `last`, which keep their own failures. False if that cannot be done now. */
bool kin_jobs_deliver(kin_world *world, kin_job last, kin_outcome *outcome);

/* Fills `jobs->uses` from the description, and checks them against the rules for parallel jobs (job_order.c). */
kin_status kin_job_uses_gather(kin_world *world, const kin_job_desc *desc, const char *name);

/* Fills `jobs->after` with the pending jobs that a new one with those uses must wait for. */
kin_status kin_job_order_gather(kin_world *world, const kin_job_desc *desc, const char *name);

/* Puts a new job's uses at the end of their chains, all or none; takes those of the oldest job off. */
bool kin_job_uses_chain(kin_world *world, kin_pending *job);
void kin_job_uses_unchain(kin_jobs *jobs, const kin_pending *job);

/* Waits for the pending jobs from `first` to `last`, and for those that they come after (wait.c). */
void kin_jobs_wait(kin_world *world, kin_job first, kin_job last);
void kin_jobs_await(kin_world *world, kin_type type, kin_access access);

/* What the pool calls (task.c). */
void kin_task_run(kin_work *work, uint32_t thread, uint32_t piece);
void kin_job_message_free(kin_world *world, char *message);

/* Whether a task may store this record, and the failure if it holds an object. */
kin_status kin_task_check_record(kin_task *task, const char *owner, const kin_record_info *info, const void *record,
                                 size_t size);
kin_status kin_task_refuse_object(kin_task *task, const char *owner, const char *field);

#endif
