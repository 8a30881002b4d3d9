/* A scheduled Lua function, and the workers that run it. Each thread of a world has a lua_State of its own. */
#ifndef KIN_JOBS_WORKER_H
#define KIN_JOBS_WORKER_H

#include "jobs/options.h"
#include "jobs/parcel.h"
#include "kin/unstable/tasks.h"

/* A value that the query passes. */
typedef struct kin_lua_job_argument {
    kin_type type;
    kin_type link; /* of kin.via */
    bool read_only;
} kin_lua_job_argument;

typedef struct kin_lua_effort {
    double seconds;
    size_t entities;
    bool left_vector; /* for good, since too many entities exited */
} kin_lua_effort;

/* What earlier jobs with the same function have shown. */
typedef struct kin_lua_history {
    uint64_t shape;
    double seconds; /* for each entity */
    uint32_t rest;  /* how many more jobs are to go without their vector code */
} kin_lua_history;

typedef struct kin_lua_workers kin_lua_workers;

/* All that a job's threads need. Its arrays lie behind it, and only `efforts` changes. */
typedef struct kin_lua_job {
    kin_lua_workers *workers;
    size_t size;
    kin_lua_parcel parcel;
    const kin_lua_compiled *compiled; /* or NULL */
    const kin_lua_job_argument *arguments;
    uint32_t argument_count;
    kin_lua_effort *efforts; /* by thread */
    bool chunks;
    bool resting; /* it is compiled, but that has not paid */
    bool jit;     /* the main state's JIT compiler is on */
    bool traced;  /* it runs in the loop of traced.c */
} kin_lua_job;

/* What a worker keeps in its state. */
typedef enum kin_lua_worker_slot {
    KIN_WORKER_GLOBALS = 1,
    KIN_WORKER_STANDARD, /* name -> value */
    KIN_WORKER_PROXIES,  /* the read-only tables in an array, and each one -> its name */
    KIN_WORKER_TRACED,   /* what kin.jobs.traced returns */
    KIN_WORKER_GUEST,
    KIN_WORKER_WORLD,
    KIN_WORKER_TRACED_WORLD,
    KIN_WORKER_STAND_INS, /* name -> function */
    KIN_WORKER_EVENTS,    /* event -> its handle */
    KIN_WORKER_SHAPES     /* a parcel's shape -> its functions in order, and its traced loops */
} kin_lua_worker_slot;

typedef struct kin_lua_worker {
    lua_State *L; /* NULL until a job needs it */
    kin_lua_world *guest;
    kin_task *task; /* NULL between jobs */
    const kin_lua_job *job;
    uint64_t clock; /* grows when a job starts or ends, which ends what was made for it */
    kin_run run;
    int32_t index;   /* of the current entity in the run */
    uint32_t cached; /* shapes and loops */
    bool jit;
    void *scratch; /* for compiled jobs */
    size_t scratch_size;
    uint64_t nowhere[KIN_CHUNK_SLOTS]; /* what a traced loop's columns point to between jobs */
} kin_lua_worker;

/* The state of the part in a world. */
struct kin_lua_workers {
    kin_world *core;
    uint32_t count;
    kin_lua_worker **workers; /* by thread, each made by its own */
    kin_lua_code *modules[KIN_MODULE_COUNT];
    kin_lua_history histories[128];
};

/* ---- Workers (worker.c) ---- */

/* NULL if there is no memory. */
kin_lua_worker *kin_lua_worker_for(kin_lua_workers *workers, uint32_t thread);
void kin_lua_worker_free(kin_lua_worker *worker);

/* Runs `body` protected in the worker's state, which it makes if need be, and fails the task with its error. */
kin_status kin_lua_worker_call(kin_lua_worker *worker, kin_task *task, const kin_lua_job *job, kin_lua_body body,
                               void *context);

void kin_lua_push_worker_slot(lua_State *L, kin_lua_worker_slot slot);
void kin_lua_pop_into_worker_slot(lua_State *L, kin_lua_worker_slot slot);

static inline kin_lua_worker *kin_lua_worker_of(const kin_lua_world *guest) {
    return KIN_LUA_STATE(guest, jobs);
}

bool kin_lua_is_worker_state(lua_State *L);

/* The running task, told what is current. The second raises between jobs, where only a finalizer can be calling. */
kin_task *kin_lua_aim_task(kin_lua_worker *worker);
kin_task *kin_lua_worker_task(lua_State *L, kin_lua_worker *worker);

/* Raises kin_task_error for any status but KIN_OK and KIN_MISSING. */
kin_status kin_lua_check_task_status(lua_State *L, const kin_task *task, kin_status status);

/* A job's kin_task_fn (run.c). */
kin_status kin_lua_run_task(void *context, kin_task *task);

/* ---- Parcels (unpack.c) ---- */

/* Pushes the table of the parcel's shape, a table of its nodes' values, and its arguments. */
void kin_lua_unpack(lua_State *L, kin_lua_worker *worker);

/* Undoes what `rawset` did to the standard library, and returns the name of a table that it had changed, or NULL. */
const char *kin_lua_empty_proxies(lua_State *L);

/* Raises if the job changed what was unpacked, or the standard library. */
void kin_lua_check_unchanged(lua_State *L, kin_lua_worker *worker, int nodes);

/* ---- The world inside a job (world.c, refs.c, buffers.c, chunks.c) ---- */

/* Pushes a table of the world's methods, which raises for any other key. */
void kin_lua_push_job_methods(lua_State *L);

/* Replaces such a table, on top, by a world that has those methods. */
void kin_lua_swap_for_job_world(lua_State *L, kin_lua_worker *worker);

/* A record, a fixed array in one, or a buffer. Each use is checked against what the running job has declared. */
typedef struct kin_lua_job_ref {
    kin_lua_ref at;
    kin_field array;
    uint64_t follows; /* the worker's clock if it is an argument, which stands for whatever entity is current */
} kin_lua_job_ref;

extern const kin_lua_class kin_lua_job_ref_class, kin_lua_job_array_class, kin_lua_job_buffer_class;

kin_lua_job_ref *kin_lua_push_job_ref(lua_State *L, const kin_lua_class *of, kin_lua_job_ref ref);

/* The ref with its entity filled in, and the task to use it with. It raises if the ref is read-only and may not be. */
kin_task *kin_lua_aim_job_ref(lua_State *L, kin_lua_job_ref *ref, kin_access access);

void kin_lua_get_job_field(lua_State *L, kin_lua_job_ref ref, kin_field field);
void kin_lua_set_job_field(lua_State *L, kin_lua_job_ref ref, kin_field field, int value);
kin_status kin_lua_write_record(kin_task *task, kin_entity entity, size_t position, const kin_record_info *info,
                                const char *record);
void kin_lua_push_job_record_copy(lua_State *L, kin_lua_job_ref ref);
void kin_lua_push_job_buffer_copy(lua_State *L, kin_lua_job_ref ref);

/* False, with nothing pushed, unless the value is a view of an array or a buffer. */
bool kin_lua_push_job_view_copy(lua_State *L, int index);

/* __eq and __tostring of refs and views. */
int kin_lua_job_refs_equal(lua_State *L);
int kin_lua_job_ref_to_string(lua_State *L);

/* The end of a view's __index: returns the method that the key names, or raises. */
int kin_lua_job_method(lua_State *L);

/* kin.copy, and the part's `to_ref`. */
int kin_lua_job_copy(lua_State *L);
bool kin_lua_job_to_ref(lua_State *L, int index, kin_lua_ref *ref);

/* Pushes what world:get returns. */
void kin_lua_push_job_value(lua_State *L, const kin_lua_handle *handle, kin_entity entity, bool read_only);

/* Pushes an argument's value for one entity. */
void kin_lua_push_job_argument(lua_State *L, kin_lua_worker *worker, const kin_lua_job_argument *argument,
                               kin_entity entity);

/* Pushes the ids of the current run and then a view for each argument. They serve every run of the job. */
void kin_lua_push_job_columns(lua_State *L, kin_lua_worker *worker);

/* ---- LuaJIT's loop (traced.c) ---- */

bool kin_lua_can_trace(const kin_lua_query *query, int extra_count);

typedef struct kin_lua_traced kin_lua_traced;

/* Pushes the loop and then a value for each argument. `shape` is the stack index of the shape's table. */
kin_lua_traced *kin_lua_push_traced(lua_State *L, kin_lua_worker *worker, int shape);

/* Points the loop at the worker's run, or at nothing if there is no task. */
void kin_lua_aim_traced(kin_lua_traced *traced, kin_lua_worker *worker);

/*
 * Pops a table of metamethods, and gives them to the userdata below it, which stays of its class. The table becomes
 * its metatable, and can serve others of that class.
 */
void kin_lua_override_metamethods(lua_State *L);

/* ---- LuaJIT's lookups (lookups.c) ---- */

/* Pushes what kin.jobs.lookups needs of C. `world` is the stack index of the world whose methods it will replace. */
void kin_lua_push_lookup_glue(lua_State *L, kin_lua_worker *worker, int world);

/* If the cdata at `index` is a ref, replaces it by one of the usual class; otherwise NULL. */
const kin_lua_job_ref *kin_lua_unwrap_job_ref(lua_State *L, int index);

/* Makes the shared array on top one that traces can index. */
void kin_lua_trace_array(lua_State *L);

/* ---- Scheduling (schedule.c) ---- */

typedef struct kin_lua_job_handle {
    kin_lua_world *world;
    kin_job id;
    const char *path;
} kin_lua_job_handle;

extern const kin_lua_class kin_lua_job_class;

/* Schedules a job and pushes it. Above the Lua function lie the table of its options, or nil, and its arguments. */
const kin_lua_job_handle *kin_lua_schedule(lua_State *L, const kin_lua_query *query, int function,
                                           const kin_lua_job_options *options);

/* ---- The part (part.c) ---- */

/* Completes one job, or all if `job` is NULL. A job's own error comes with the worker's traceback. */
void kin_lua_complete(lua_State *L, kin_lua_world *world, const kin_lua_job_handle *job);

/* Raises unless the value is a function that a job can run. */
void kin_lua_check_job_function(lua_State *L, int index);

/* The world's workers, made ready. */
kin_lua_workers *kin_lua_workers_of(lua_State *L, kin_lua_world *world);

#endif
