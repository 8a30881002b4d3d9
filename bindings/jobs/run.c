/* One thread's share of a Lua job. A compiled one enters Lua only if some entity leaves the vector code. */
#include "jobs/worker.h"

#include "kin/unstable/platform.h"

#include <stdlib.h>

/* An exit wastes up to a block of lanes, so where exits are frequent Lua alone is faster. */
enum {
    FREE_EXITS = 4,
    ENTITIES_PER_EXIT = 8,
    TRACED_ENTITIES_PER_EXIT = 64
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
    kin_lua_traced *traced;
} runner;

static bool next_in_span(runner *self, kin_run *run) {
    const kin_query *query = kin_task_query(self->task);
    if (!self->vector) return kin_span_next_run(query, self->span, &self->index, run);
    uint32_t exit = kin_vector_span(&self->program, self->span, self->index, KIN_CHUNK_SLOTS);
    if (exit == KIN_CHUNK_SLOTS) return false;
    *run = (kin_run){query->world, self->span->chunk * KIN_CHUNK_SLOTS + exit, 1};
    self->index = exit + 1;
    size_t rarity = self->job->traced ? TRACED_ENTITIES_PER_EXIT : ENTITIES_PER_EXIT;
    self->vector = ++self->exits <= FREE_EXITS + self->entities / rarity;
    return true;
}

/* Goes on to the next entities that Lua has to run. */
static bool next_run(runner *self) {
    kin_lua_worker *worker = self->worker;
    worker->index = 0;
    while (!self->span || self->index == KIN_CHUNK_SLOTS || !next_in_span(self, &worker->run)) {
        self->span = kin_task_next_span(self->task);
        self->index = 0;
        if (!self->span) {
            worker->run.count = 0;
            return false;
        }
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

/* Pushes what is kept for each argument, or nil where the run lacks its type. */
static void push_present(lua_State *L, const kin_lua_worker *worker, int first) {
    const kin_layout *layout = kin_layout_of(worker->run.world);
    for (uint32_t i = 0; i < worker->job->argument_count; i++) {
        const kin_lua_job_argument *argument = &worker->job->arguments[i];
        if (argument->link || kin_store_find(layout->stores[argument->type], worker->run.first_slot)) {
            lua_pushvalue(L, first + (int)i);
        } else {
            lua_pushnil(L);
        }
    }
}

static void run_chunks(lua_State *L, runner *self) {
    const kin_lua_job *job = self->job;
    int ids = lua_gettop(L) + 1;
    kin_lua_push_job_columns(L, self->worker);
    do {
        (void)lua_rawgeti(L, NODES, 1);
        lua_pushinteger(L, self->worker->run.count);
        lua_pushvalue(L, ids);
        push_present(L, self->worker, ids + 1);
        push_range(L, EXTRAS, job->parcel.argument_count);
        lua_call(L, (int)(2 + job->argument_count + job->parcel.argument_count), 0);
    } while (next_run(self));
}

static void run_traced(lua_State *L, runner *self) {
    const kin_lua_job *job = self->job;
    int loop = lua_gettop(L) + 1;
    double start = kin_clock_seconds();
    self->traced = kin_lua_push_traced(L, self->worker, SHAPE);
    self->overhead += kin_clock_seconds() - start;
    do {
        kin_lua_aim_traced(self->traced, self->worker);
        lua_pushvalue(L, loop);
        (void)lua_rawgeti(L, NODES, 1);
        lua_pushinteger(L, self->worker->run.first_slot);
        lua_pushinteger(L, self->worker->run.count);
        push_present(L, self->worker, loop + 1);
        push_range(L, EXTRAS, job->parcel.argument_count);
        lua_call(L, (int)(3 + job->argument_count + job->parcel.argument_count), 0);
    } while (next_run(self));
}

/* One ref serves all entities: keeping it past its call would change an upvalue, which is an error anyway. */
static void run_entities(lua_State *L, runner *self) {
    const kin_lua_job *job = self->job;
    kin_lua_worker *worker = self->worker;
    const kin_layout *layout = kin_layout_of(worker->run.world);
    (void)lua_rawgeti(L, NODES, 1);
    int function = lua_gettop(L), refs = function + 1;
    const kin_store *followed[KIN_LUA_MAX_ARGUMENTS];
    for (uint32_t i = 0; i < job->argument_count; i++) {
        const kin_lua_handle *type = kin_lua_type_handle(L, worker->guest, job->arguments[i].type);
        kin_lua_job_ref ref = {{.type = type, .read_only = job->arguments[i].read_only}, .follows = worker->clock};
        followed[i] = type->kind == KIN_COMPONENT && !job->arguments[i].link ? type->store : NULL;
        kin_lua_push_job_ref(L, &kin_lua_job_ref_class, ref);
    }
    do {
        for (; (uint32_t)worker->index < worker->run.count; worker->index++) {
            uint32_t slot = worker->run.first_slot + (uint32_t)worker->index;
            kin_entity entity = kin_layout_entity(layout, slot);
            lua_pushvalue(L, function);
            kin_lua_push_entity(L, entity);
            for (uint32_t i = 0; i < job->argument_count; i++) {
                if (followed[i] && kin_store_find(followed[i], slot)) {
                    lua_pushvalue(L, refs + (int)i);
                } else {
                    kin_lua_push_job_argument(L, worker, &job->arguments[i], entity);
                }
            }
            push_range(L, EXTRAS, job->parcel.argument_count);
            lua_call(L, (int)(1 + job->argument_count + job->parcel.argument_count), 0);
        }
    } while (next_run(self));
}

static void match_jit(lua_State *L, kin_lua_worker *worker) {
    if (!KIN_LUAJIT || worker->jit == worker->job->jit) return;
    kin_lua_push_worker_slot(L, KIN_WORKER_TRACED);
    (void)lua_getfield(L, -1, "set_jit");
    lua_pushboolean(L, worker->job->jit);
    lua_call(L, 1, 0);
    lua_pop(L, 1);
    worker->jit = worker->job->jit;
}

static void run_in_lua(lua_State *L, void *context) {
    runner *self = context;
    const kin_lua_job *job = self->job;
    luaL_checkstack(L, 2 * (int)(job->argument_count + job->parcel.argument_count + LUA_MINSTACK), NULL);
    match_jit(L, self->worker);
    kin_lua_unpack(L, self->worker);
    self->overhead += kin_clock_seconds();
    (job->chunks ? run_chunks : job->traced ? run_traced : run_entities)(L, self);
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
        if (self.traced) kin_lua_aim_traced(self.traced, self.worker);
    }
    if (status == KIN_OK)
        job->efforts[thread] = (kin_lua_effort){kin_clock_seconds() - start - self.overhead, self.entities,
                                                started_vector && !self.vector};
    return status;
}
