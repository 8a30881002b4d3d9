/* Runs one thread's share of a Lua job. A compiled job enters Lua only if some entity exits the vector tier. */
#include "jobs/worker.h"
#include "kin/unstable/draws.h"
#include "kin/unstable/platform.h"
#include "queries/columns.h"
#include "queries/query_object.h"
#include "queries/walk.h"

#include <stdlib.h>

typedef struct runner {
    const kin_lua_job *job;
    kin_lua_worker *worker;
    kin_lua_thread_work *work;
    kin_vector_run program;
    bool has_drawn; /* on the vector tier */
    kin_lua_walk walk;
} runner;

/* The stack layout of run_in_lua. */
enum {
    SHAPE = 1,
    NODES,
    FUNCTION
};

static void sync_jit_mode(lua_State *L, kin_lua_worker *worker) {
    if (!KIN_LUAJIT || worker->jit == worker->job->jit) return;
    worker->jit = worker->job->jit;
    kin_lua_call_jit(L, worker->jit ? "on" : "off");
}

static void run_in_lua(lua_State *L, void *context) {
    runner *self = context;
    const kin_lua_job *job = self->job;
    kin_lua_worker *worker = self->worker;
    luaL_checkstack(L, (int)job->parcel.argument_count + 2 * LUA_MINSTACK, NULL);
    sync_jit_mode(L, worker);
    kin_lua_unpack(L, worker);
    (void)lua_rawgeti(L, NODES, 1);
    lua_insert(L, FUNCTION);

    kin_lua_argument arguments[KIN_LUA_MAX_ARGUMENTS];
    kin_lua_query query = {
        .world = worker->guest, .query = self->walk.rows.cursor.query, .arguments = arguments, .shape = job->shape};
    query.argument_count = kin_lua_find_arguments(L, worker->guest, &query.query, arguments);
    if (job->chunks) kin_lua_push_columns(L, &query, &worker->pass);
    kin_lua_walk_attach(L, &self->walk, &query, FUNCTION);

    const double start = kin_clock_seconds();
    if (job->chunks)
        self->work->share.tiers.rows[KIN_TIER_INTERPRETED] = kin_lua_call_for_runs(&self->walk, &worker->pass);
    else
        kin_tiers_run_share(&self->walk, &self->work->share);
    self->work->seconds += kin_clock_seconds() - start;
    worker->pass.count = 0;
    lua_settop(L, NODES);
    kin_lua_check_unchanged(L, worker, NODES);
}

static bool start_vector(runner *self, const kin_task *task) {
    kin_lua_worker *worker = self->worker;
    const kin_lua_compiled *compiled = self->job->compiled;
    if (worker->scratch_size < compiled->scratch_size) {
        free(worker->scratch);
        worker->scratch = calloc(1, compiled->scratch_size);
        worker->scratch_size = worker->scratch ? compiled->scratch_size : 0;
        if (!worker->scratch) return false;
    }
    self->program = kin_lua_compiled_run(compiled, self->walk.rows.cursor.query.world, worker->scratch);
    self->program.holders = self->walk.holders;
    self->program.stride = self->walk.rows.cursor.stride;
    if (compiled->draws && kin_task_peek_key(task, &self->program.key)) self->program.has_drawn = &self->has_drawn;
    kin_vector_start(&self->program);
    return true;
}

kin_status kin_lua_run_task(void *context, kin_task *task) {
    const kin_lua_job *job = context;
    uint32_t thread = kin_task_thread(task);
    runner self;
    self.job = job;
    self.has_drawn = false;
    self.work = &job->thread_work[thread];
    self.worker = job->borrower ? job->borrower : kin_lua_worker_for(job->workers, thread);
    if (!self.worker) return KIN_ERR_NOMEM;
    kin_task_start_rows(task, &self.walk.rows, self.walk.blocks, self.walk.holders);
    self.walk.program = job->compiled && start_vector(&self, task) ? &self.program : NULL;

    const double start = kin_clock_seconds();
    const bool is_done = kin_tiers_run_without_lua(&self.walk, &self.work->share);
    self.work->seconds = kin_clock_seconds() - start;
    const kin_status status = is_done ? KIN_OK : kin_lua_worker_call(self.worker, task, job, run_in_lua, &self);
    if (self.has_drawn) kin_task_take_key(task);
    return status;
}
