/* One thread's share of a Lua job. A compiled one enters Lua only if some entity leaves the vector code. */
#include "jobs/worker.h"

#include "kin/unstable/platform.h"
#include "lua/columns.h"
#include "lua/internals.h"

#include <stdlib.h>

/* An exit wastes up to a block of lanes, so where exits are frequent Lua alone is faster. */
enum {
    FREE_EXITS = 4,
    ENTITIES_PER_EXIT = 8
};

typedef struct runner {
    const kin_lua_job *job;
    kin_task *task;
    kin_lua_worker *worker;
    const kin_span *span;
    uint32_t index;
    bool vector;
    kin_vector_run program;
    size_t exits;
    size_t entities; /* in the spans taken so far */
    double overhead; /* the seconds that would not grow with more entities */
    kin_run run;
} runner;

static bool next_in_span(runner *self, kin_run *run) {
    const kin_query *query = kin_task_query(self->task);
    if (!self->vector) return kin_span_next_run(query, self->span, &self->index, run);
    uint32_t exit = kin_vector_span(&self->program, self->span, self->index, KIN_CHUNK_SLOTS);
    if (exit == KIN_CHUNK_SLOTS) return false;
    *run = (kin_run){query->world, self->span->chunk * KIN_CHUNK_SLOTS + exit, 1};
    self->index = exit + 1;
    self->vector = ++self->exits <= FREE_EXITS + self->entities / ENTITIES_PER_EXIT;
    return true;
}

/* Goes on to the next entities that Lua has to run. */
static bool next_run(runner *self) {
    while (!self->span || self->index == KIN_CHUNK_SLOTS || !next_in_span(self, &self->run)) {
        self->span = kin_task_next_span(self->task);
        self->index = 0;
        if (!self->span) return false;
        self->entities += self->span->count;
    }
    return true;
}

/* The stack of a task. The trailing arguments are followed by what the loop keeps. */
enum {
    SHAPE = 1,
    NODES,
    EXTRAS
};

static void push_range(lua_State *L, int first, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        lua_pushvalue(L, first + (int)i);
}

/* Gives the job's arguments the handles of the worker's state. */
static void bind_arguments(lua_State *L, const kin_lua_worker *worker, kin_lua_argument *arguments) {
    for (uint32_t i = 0; i < worker->job->argument_count; i++) {
        const kin_lua_job_argument *given = &worker->job->arguments[i];
        arguments[i] =
            (kin_lua_argument){.type = kin_lua_type_handle(L, worker->guest, given->type),
                               .link = given->link ? kin_lua_type_handle(L, worker->guest, given->link) : NULL,
                               .read_only = given->read_only};
    }
}

static void run_chunks(lua_State *L, runner *self, const kin_lua_argument *arguments) {
    const kin_lua_job *job = self->job;
    kin_lua_world *world = self->worker->guest;
    int ids = lua_gettop(L) + 2;
    kin_lua_pass *pass = kin_lua_push_columns(L, world, &self->worker->pass, arguments, job->argument_count);
    do {
        *pass = (kin_lua_pass){self->run.first_slot, self->run.count};
        kin_lua_set_current(world, pass->first_slot, pass->count);
        (void)lua_rawgeti(L, NODES, 1);
        lua_pushinteger(L, pass->count);
        lua_pushvalue(L, ids);
        for (uint32_t i = 0; i < job->argument_count; i++) {
            if (arguments[i].link || kin_store_find(arguments[i].type->store, pass->first_slot))
                lua_pushvalue(L, ids + 1 + (int)i);
            else
                lua_pushnil(L);
        }
        push_range(L, EXTRAS, job->parcel.argument_count);
        lua_call(L, (int)(2 + job->argument_count + job->parcel.argument_count), 0);
    } while (next_run(self));
}

/* One ref serves all entities: keeping it past its call would change an upvalue, which is an error anyway. */
static void run_entities(lua_State *L, runner *self, const kin_lua_argument *arguments) {
    const kin_lua_job *job = self->job;
    kin_lua_world *world = self->worker->guest;
    (void)lua_rawgeti(L, NODES, 1);
    int function = lua_gettop(L), first_ref = function + 1;
    kin_lua_ref *refs[KIN_LUA_MAX_ARGUMENTS];
    for (uint32_t i = 0; i < job->argument_count; i++) {
        bool reuses = arguments[i].type->kind == KIN_COMPONENT && !arguments[i].link;
        refs[i] = reuses ? kin_lua_push_ref(L, arguments[i].type, 0, arguments[i].read_only) : NULL;
        if (!reuses) lua_pushnil(L);
    }
    do {
        for (uint32_t slot = self->run.first_slot; slot < self->run.first_slot + self->run.count; slot++) {
            kin_entity entity = kin_layout_entity(kin_layout_of(world->core), slot);
            kin_lua_set_current(world, slot, 1);
            lua_pushvalue(L, function);
            kin_lua_push_entity(L, entity);
            for (uint32_t i = 0; i < job->argument_count; i++) {
                const kin_lua_argument *argument = &arguments[i];
                if (refs[i] && kin_store_find(argument->type->store, slot)) {
                    refs[i]->entity = entity;
                    lua_pushvalue(L, first_ref + (int)i);
                } else {
                    kin_lua_push_value(L, argument->type, kin_lua_argument_holder(argument, entity),
                                       argument->read_only);
                }
            }
            push_range(L, EXTRAS, job->parcel.argument_count);
            lua_call(L, (int)(1 + job->argument_count + job->parcel.argument_count), 0);
        }
    } while (next_run(self));
}

static void match_jit(lua_State *L, kin_lua_worker *worker) {
    if (!KIN_LUAJIT || worker->jit == worker->job->jit) return;
    worker->jit = worker->job->jit;
    kin_lua_call_jit(L, worker->jit ? "on" : "off");
}

static void run_in_lua(lua_State *L, void *context) {
    runner *self = context;
    const kin_lua_job *job = self->job;
    luaL_checkstack(L, 2 * (int)(job->argument_count + job->parcel.argument_count + LUA_MINSTACK), NULL);
    match_jit(L, self->worker);
    kin_lua_unpack(L, self->worker);
    kin_lua_argument arguments[KIN_LUA_MAX_ARGUMENTS];
    bind_arguments(L, self->worker, arguments);
    self->overhead += kin_clock_seconds();
    (job->chunks ? run_chunks : run_entities)(L, self, arguments);
    self->overhead -= kin_clock_seconds();
    kin_lua_check_unchanged(L, self->worker, NODES);
}

static bool start_vector(runner *self) {
    kin_lua_worker *worker = self->worker;
    const kin_lua_compiled *compiled = self->job->compiled;
    if (worker->scratch_size < compiled->scratch_size) {
        free(worker->scratch);
        worker->scratch = calloc(1, compiled->scratch_size);
        worker->scratch_size = worker->scratch ? compiled->scratch_size : 0;
        if (!worker->scratch) return false;
    }
    self->program = kin_lua_compiled_run(compiled, kin_task_world(self->task), worker->scratch);
    kin_vector_start(&self->program);
    return true;
}

kin_status kin_lua_run_task(void *context, kin_task *task) {
    const kin_lua_job *job = context;
    uint32_t thread = kin_task_thread(task);
    runner self = {.job = job, .task = task, .worker = kin_lua_worker_for(job->workers, thread)};
    if (!self.worker) return KIN_ERR_NOMEM;
    bool started_vector = self.vector = job->compiled && !job->resting && start_vector(&self);

    double start = kin_clock_seconds();
    kin_status status = KIN_OK;
    if (next_run(&self)) {
        self.overhead = -kin_clock_seconds();
        status = kin_lua_worker_call(self.worker, task, job, run_in_lua, &self);
        self.overhead += kin_clock_seconds();
    }
    if (status == KIN_OK)
        job->efforts[thread] = (kin_lua_effort){kin_clock_seconds() - start - self.overhead, self.entities,
                                                started_vector && !self.vector};
    return status;
}
