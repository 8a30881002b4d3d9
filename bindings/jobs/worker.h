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

/* What one thread has done for a job. */
typedef struct kin_lua_effort {
    double seconds;
    kin_tier_share share;
} kin_lua_effort;

/* What earlier jobs with the same function and the same shape of query have shown. */
typedef struct kin_lua_history {
    uint64_t key;
    double seconds; /* for each entity */
    kin_choice choice;
} kin_lua_history;

typedef struct kin_lua_workers kin_lua_workers;

/* All that a job's threads need. Its arrays lie behind it, and only `efforts` changes. */
typedef struct kin_lua_job {
    kin_lua_workers *workers;
    size_t size;
    kin_lua_parcel parcel;
    const kin_lua_compiled *compiled; /* or NULL */
    uint64_t key;                     /* of its history */
    uint32_t shape;                   /* of its query */
    kin_lua_effort *efforts;          /* by thread */
    kin_lua_watchdog *watchdog;       /* or NULL */
    struct kin_lua_worker *borrower;  /* or NULL; it runs the whole job while that is being scheduled */
    bool chunks;
    bool jit; /* the main state's JIT compiler is on */
} kin_lua_job;

/* What a worker keeps in its state. */
typedef enum kin_lua_worker_slot {
    KIN_WORKER_GLOBALS = 1,
    KIN_WORKER_STANDARD, /* name -> value */
    KIN_WORKER_PROXIES,  /* the read-only tables in an array, and each one -> its name */
    KIN_WORKER_WORLD,
    KIN_WORKER_STAND_INS, /* name -> function */
    KIN_WORKER_EVENTS,    /* event -> its handle */
    KIN_WORKER_SHAPES     /* a parcel's shape -> its functions in order */
} kin_lua_worker_slot;

typedef struct kin_lua_worker {
    lua_State *L; /* NULL until a job needs it */
    kin_lua_world *guest;
    const kin_lua_job *job;
    kin_lua_pass pass; /* the run that a chunk job's columns stand for */
    uint32_t cached;   /* shapes */
    bool jit;
    int borrowed;  /* 0 if `L` is its own; otherwise the stack index there of the first value that it has pushed */
    void *scratch; /* for compiled jobs */
    size_t scratch_size;
} kin_lua_worker;

/* The state of the part in a world. */
struct kin_lua_workers {
    kin_lua_world *world;
    kin_world *core;
    const kin_lua_part *const *parts; /* the main state's */
    bool compile;                     /* the world's option */
    uint32_t count;
    kin_lua_worker **workers; /* by thread, each made by its own */
    kin_lua_code *modules[KIN_MODULE_COUNT];
    char *overlay; /* the text of the FFI overlay's modules, or NULL */
    size_t overlay_size;
    char *survey; /* of the standard library, as kin.jobs lists it; every worker's state was made for this one */
    kin_lua_history histories[128];
};

/* ---- Workers (worker.c) ---- */

/* NULL if there is no memory. */
kin_lua_worker *kin_lua_worker_for(kin_lua_workers *workers, uint32_t thread);
void kin_lua_worker_free(kin_lua_worker *worker);

/* Runs `body` protected in the worker's state, which it makes if need be, and fails the task with its error. */
kin_status kin_lua_worker_call(kin_lua_worker *worker, kin_task *task, const kin_lua_job *job, kin_lua_body body,
                               void *context);

/*
 * Makes `worker` one for a single job that runs on `L` itself, where a debug hook sees it. It pushes values that must
 * stay until the job has run. Close its guest then.
 */
void kin_lua_borrow_state(lua_State *L, kin_lua_worker *worker, const kin_lua_job *job);

void kin_lua_push_worker_slot(lua_State *L, kin_lua_worker_slot slot);
void kin_lua_pop_into_worker_slot(lua_State *L, kin_lua_worker_slot slot);

/* On LuaJIT, calls jit.on, jit.off or jit.flush in a worker's state. */
void kin_lua_call_jit(lua_State *L, const char *name);

/* A job's kin_task_fn (job_run.c). */
kin_status kin_lua_run_task(void *context, kin_task *task);

/* ---- Parcels (unpack.c) ---- */

/* Pushes the table of the parcel's shape, a table of its nodes' values, and its arguments. */
void kin_lua_unpack(lua_State *L, kin_lua_worker *worker);

/* Undoes what `rawset` did to the standard library, and returns the name of a table that it had changed, or NULL. */
const char *kin_lua_empty_proxies(lua_State *L);

/* Raises if the job changed what was unpacked, or the standard library. */
void kin_lua_check_unchanged(lua_State *L, kin_lua_worker *worker, int nodes);

/* ---- The world inside a job (job_world.c) ---- */

/* Pushes a table of the world's methods, which raises for any other key. */
void kin_lua_push_job_methods(lua_State *L);

/* ---- Scheduling (schedule.c) ---- */

typedef struct kin_lua_job_handle {
    kin_lua_world *world;
    kin_job id;
    uint64_t key; /* of its history */
    bool is_interpreted, is_compiled, is_whole, has_jit;
} kin_lua_job_handle;

/* Returns what job:path() does. */
const char *kin_lua_job_path(const kin_lua_job_handle *job);

extern const kin_lua_class kin_lua_job_class;

/* Schedules a job and pushes it. Above the Lua function lie the table of its options, or nil, and its arguments. */
const kin_lua_job_handle *kin_lua_schedule(lua_State *L, const kin_lua_query *query, int function,
                                           const kin_lua_job_options *options);

/* ---- The part (job_methods.c) ---- */

/* Completes one job, or all if `job` is NULL. A job's own error comes with the worker's traceback. */
void kin_lua_complete(lua_State *L, kin_lua_world *world, const kin_lua_job_handle *job);

/* Looks at what the program has left of the standard library. If that has changed, the workers are made anew. */
void kin_lua_survey_libraries(lua_State *L, kin_lua_workers *workers);

/* The world's workers, made ready. */
kin_lua_workers *kin_lua_workers_of(lua_State *L, kin_lua_world *world);

#endif
