/* A scheduled Lua function, and the workers that run it. Each thread of a world has a lua_State of its own. */
#ifndef KIN_JOBS_WORKER_H
#define KIN_JOBS_WORKER_H

#include "jobs/callable.h"
#include "jobs/options.h"
#include "jobs/parcel.h"
#include "kin/unstable/tasks.h"
#include "lua/class.h"
#include "lua/gateway.h"
#include "lua/parts.h"
#include "lua/world_object.h"
#include "queries/columns.h"
#include "queries/query_object.h"
#include "tiers/tiers.h"

/* The time that one thread has spent on a job, and its share of the rows. */
typedef struct kin_lua_thread_work {
    double seconds;
    kin_tier_share share;
} kin_lua_thread_work;

/* Measurements of earlier jobs with the same function and the same shape of query. */
typedef struct kin_lua_history {
    uint64_t key;
    double seconds; /* per entity */
    kin_choice choice;
} kin_lua_history;

typedef struct kin_lua_workers kin_lua_workers;

/*
 * Everything that a job's threads need. The arrays follow the struct in one allocation. The threads write only to
 * `thread_work`.
 */
typedef struct kin_lua_job {
    kin_lua_workers *workers;
    size_t size;
    kin_lua_parcel parcel;
    const kin_lua_compiled *compiled; /* or NULL */
    uint64_t key;                     /* the key of the job's history */
    uint32_t shape;                   /* the shape of the job's query */
    kin_lua_thread_work *thread_work; /* indexed by thread */
    kin_lua_watchdog *watchdog;       /* or NULL */
    struct kin_lua_worker *borrower;  /* or NULL; runs the whole job on the main state during scheduling */
    bool chunks;
    bool jit; /* the main state's JIT compiler is on */
} kin_lua_job;

/* The indices of the table that a worker keeps in its state's registry. */
typedef enum kin_lua_worker_slot {
    KIN_WORKER_GLOBALS = 1,
    KIN_WORKER_STANDARD, /* name -> value */
    KIN_WORKER_PROXIES,  /* an array of the read-only library tables; also table -> its name */
    KIN_WORKER_WORLD,
    KIN_WORKER_STUBS,  /* name -> function */
    KIN_WORKER_EVENTS, /* event -> its handle */
    KIN_WORKER_SHAPES  /* a parcel's shape -> its functions in order */
} kin_lua_worker_slot;

typedef struct kin_lua_worker {
    lua_State *L;            /* NULL until a job needs it */
    kin_allocator allocator; /* that of `L` */
    kin_lua_world *guest;
    const kin_lua_job *job;
    kin_lua_pass pass; /* the rows that the columns of a `chunks` job refer to */
    uint32_t cached;   /* the number of entries in KIN_WORKER_SHAPES */
    bool jit;
    int borrowed;  /* 0 if the worker owns `L`; otherwise the stack index of the first value that it pushed */
    void *scratch; /* for compiled jobs */
    size_t scratch_size;
} kin_lua_worker;

/* The per-world state of the jobs part. */
struct kin_lua_workers {
    kin_lua_world *world;
    kin_world *core;
    const kin_lua_part *const *parts; /* the parts of the main state */
    bool compile;                     /* the world's `compile` option */
    uint32_t count;
    kin_lua_worker **workers; /* indexed by thread; each thread creates its own */
    kin_lua_code *modules[KIN_MODULE_COUNT];
    char *overlay; /* the text of the FFI overlay's modules, or NULL */
    size_t overlay_size;
    char *survey; /* kin.jobs' list of the standard names, from which every worker's globals were built */
    kin_lua_history histories[128];
};

/* ---- Workers (worker.c) ---- */

/* Returns the thread's worker, which is created on first use, or NULL if there is no memory. */
kin_lua_worker *kin_lua_worker_for(kin_lua_workers *workers, uint32_t thread);
void kin_lua_worker_free(kin_lua_worker *worker);

/* Runs `body` protected in the worker's state, which is created on first use. An error in `body` fails the task. */
kin_status kin_lua_worker_call(kin_lua_worker *worker, kin_task *task, const kin_lua_job *job, kin_lua_body body,
                               void *context);

/*
 * Sets up `worker` to run a single job on `L` itself, so that a debug hook sees the job. It pushes values that must
 * stay on the stack until the job has run. The caller then closes `worker->guest`.
 */
void kin_lua_borrow_state(lua_State *L, kin_lua_worker *worker, const kin_lua_job *job);

void kin_lua_push_worker_slot(lua_State *L, kin_lua_worker_slot slot);
void kin_lua_pop_into_worker_slot(lua_State *L, kin_lua_worker_slot slot);

/* On LuaJIT, calls jit.on, jit.off or jit.flush in a worker's state. */
void kin_lua_call_jit(lua_State *L, const char *name);

/* Runs one thread's share of a Lua job. It is the job's kin_task_fn (job_run.c). */
kin_status kin_lua_run_task(void *context, kin_task *task);

/* ---- Parcels (unpack.c) ---- */

/* Unpacks the worker's job. Pushes an array of its functions, an array of its nodes' values, and its arguments. */
void kin_lua_unpack(lua_State *L, kin_lua_worker *worker);

/*
 * A job sees the standard library through empty read-only tables, to which only `rawset` can add keys. Empties those
 * tables again. Returns the name of one that had keys, or NULL.
 */
const char *kin_lua_clear_proxies(lua_State *L);

/* Raises if the job has changed an unpacked upvalue or table, or the standard library. */
void kin_lua_check_unchanged(lua_State *L, kin_lua_worker *worker, int nodes);

/* ---- The world inside a job (job_world.c) ---- */

/* Pushes a table of the world methods that a job may call. Indexing it with any other key raises. */
void kin_lua_push_job_methods(lua_State *L);

/* ---- Scheduling (schedule.c) ---- */

typedef struct kin_lua_job_handle {
    kin_lua_world *world;
    kin_job id;
    uint64_t key; /* the key of the job's history */
    bool is_interpreted, is_compiled, is_whole, has_jit;
} kin_lua_job_handle;

/* Returns the result of job:path(): the name of the tier that runs the job, or "mixed". */
const char *kin_lua_job_path(const kin_lua_job_handle *job);

extern const kin_lua_class kin_lua_job_class;

/*
 * Schedules a job, and pushes and returns its handle. `function` is the stack index of the Lua function. Above it lie
 * the options table or nil, and then the extra arguments.
 */
const kin_lua_job_handle *kin_lua_schedule(lua_State *L, const kin_lua_query *query, int function,
                                           const kin_lua_job_options *options);

/* ---- Completing jobs and setting up workers (job_methods.c) ---- */

/* Completes one job, or all if `job` is NULL. Raises a failed job's error with the worker's traceback. */
void kin_lua_complete(lua_State *L, kin_lua_world *world, const kin_lua_job_handle *job);

/*
 * Checks which names of the standard library the program still has. If that has changed, it waits for the jobs and
 * frees the workers, so that new ones are built to match.
 */
void kin_lua_survey_libraries(lua_State *L, kin_lua_workers *workers);

/* Returns the world's workers, which are set up on first use. It may raise. */
kin_lua_workers *kin_lua_workers_of(lua_State *L, kin_lua_world *world);

#endif
