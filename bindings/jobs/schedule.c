/*
 * Turns a Lua function and its options into a job of the core. Everything that can raise runs before the job is
 * allocated, so an error leaks nothing.
 */
#include "commands/command_methods.h"
#include "jobs/worker.h"
#include "kin/unstable/allocation.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/handles.h"
#include "lua/ref_methods.h"
#include "lua/scratch.h"
#include "lua/time_limit.h"
#include "lua/world_object.h"
#include "queries/query_object.h"

#include <string.h>

/* Waking a thread takes tens of microseconds, and handing a piece of a job to a thread takes about one. */
static const double SECONDS_WORTH_A_THREAD = 60e-6, SECONDS_WORTH_A_PIECE = 10e-6;

/* The assumed time per entity of a compiled function that has not been timed yet. */
static const double VECTOR_SECONDS = 2e-9;

/* A job that is being prepared for scheduling. */
typedef struct draft {
    lua_State *L;
    const kin_lua_query *query;
    const kin_lua_job_options *options;
    int function; /* the function's stack index; the options table and the extra arguments follow it */
    bool all_unsafe;
    kin_job_desc desc;
    kin_job_use *uses;
    kin_commands **commands;
    kin_lua_job job;
    kin_lua_compiled compiled;
    kin_lua_scratch scratch;
    kin_lua_packer packer;
} draft;

static size_t push_list(const draft *self, kin_lua_job_option which) {
    return kin_lua_push_job_list(self->L, self->function + 1, self->options, which);
}

static void add_use(draft *self, kin_job_use use) {
    use.unsafe |= self->all_unsafe;
    self->uses[self->desc.use_count++] = use;
}

static void read_use_list(draft *self, int list, size_t count, kin_access access, bool unsafe) {
    lua_State *L = self->L;
    for (size_t i = 1; i <= count; i++, lua_pop(L, 1)) {
        (void)lua_rawgeti(L, list, (int)i);
        if (kin_lua_test(L, -1, &kin_lua_shared_array_class)) {
            kin_lua_node *node = kin_lua_pack_array(&self->packer, -1);
            node->as.array.writable |= access == KIN_WRITE;
            node->as.array.unsafe |= unsafe;
        } else {
            kin_type type = kin_lua_check_type(L, self->query->world, lua_gettop(L), KIN_LUA_ANY_KIND)->type;
            add_use(self, (kin_job_use){type, NULL, access, unsafe});
        }
    }
}

static void read_uses(draft *self) {
    lua_State *L = self->L;
    int lists = lua_gettop(L) + 1;
    size_t reads = push_list(self, KIN_JOB_READS), writes = push_list(self, KIN_JOB_WRITES);
    size_t unsafe = push_list(self, KIN_JOB_UNSAFE_WRITES);
    self->all_unsafe = lua_isboolean(L, -1) && lua_toboolean(L, -1);
    size_t most = reads + writes + unsafe + self->query->argument_count;
    self->uses = kin_lua_scratch_take(&self->scratch, most, sizeof *self->uses);
    read_use_list(self, lists, reads, KIN_READ, false);
    read_use_list(self, lists + 1, writes, KIN_WRITE, false);
    read_use_list(self, lists + 2, unsafe, KIN_WRITE, true);
    for (uint32_t i = 0; self->all_unsafe && i < self->query->argument_count; i++) {
        const kin_lua_argument *argument = &self->query->arguments[i];
        if (argument->type && argument->has_holder)
            add_use(self, (kin_job_use){argument->type->type, NULL, KIN_READ, true});
    }
    lua_settop(L, lists - 1);
}

/* Adds the type's methods, if it has any, to the table on top under the type's name. Returns whether it has any. */
static bool list_methods(const draft *self, kin_type type) {
    lua_State *L = self->L;
    kin_lua_world *world = self->query->world;
    bool has_methods = kin_lua_push_methods(L, world, type);
    if (has_methods)
        lua_setfield(L, -2, kin_lua_type_handle(L, world, type)->name);
    else
        lua_pop(L, 1);
    return has_methods;
}

/* Packs the methods of the types that the job's query and options name, which are those that it can get refs to. */
static void pack_methods(draft *self) {
    const kin_query *query = &self->query->query;
    int top = lua_gettop(self->L);
    bool has_any = false;
    lua_newtable(self->L);
    for (uint32_t i = 0; i < query->term_count; i++)
        has_any |= list_methods(self, query->terms[i].type);
    for (uint32_t i = 0; i < self->desc.use_count; i++)
        has_any |= list_methods(self, self->uses[i].type);
    if (has_any) self->job.parcel.methods = kin_lua_pack_methods(&self->packer);
    lua_settop(self->L, top);
}

/* Makes room for a use or a command buffer for each of the parcel's nodes, which bind_nodes may add. */
static void reserve_for_nodes(draft *self) {
    size_t count = self->desc.use_count, nodes = kin_lua_node_count(&self->packer);
    kin_job_use *uses = kin_lua_scratch_take(&self->scratch, count + nodes, sizeof *uses);
    self->desc.uses = self->uses = memcpy(uses, self->uses, count * sizeof *uses);
    self->desc.commands = self->commands = kin_lua_scratch_take(&self->scratch, nodes, sizeof(kin_commands *));
}

static void read_after(draft *self) {
    lua_State *L = self->L;
    size_t count = push_list(self, KIN_JOB_AFTER);
    kin_job *after = kin_lua_scratch_take(&self->scratch, count, sizeof *after);
    for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
        (void)lua_rawgeti(L, -1, (int)i + 1);
        const kin_lua_job_handle *job = kin_lua_check(L, lua_gettop(L), &kin_lua_job_class);
        if (job->world != self->query->world) kin_lua_error(L, "a job in `after` belongs to another world");
        after[i] = job->id;
    }
    lua_pop(L, 1);
    self->desc.after = after;
    self->desc.after_count = (uint32_t)count;
}

static void check_arguments(const draft *self) {
    if (self->job.chunks) kin_lua_check_has_runs(self->L, self->query);
    for (uint32_t i = 0; i < self->query->argument_count; i++) {
        const kin_lua_handle *type = self->query->arguments[i].type;
        if (!type || type->kind != KIN_OBJECT) continue;
        kin_lua_error(self->L,
                      "job '%s': %s is an object, and those stay on the main thread: match it with kin.all, or "
                      "use each",
                      self->desc.name, type->name);
    }
}

static bool jit_is_on(lua_State *L) {
    kin_lua_push_shared(L, KIN_SHARED_JIT_STATUS);
    if (lua_isfunction(L, -1)) lua_call(L, 0, 1);
    bool on = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return on;
}

/*
 * Returns whether the job's vector code may look up `type` on an entity. Vector code does not check access and caches
 * what it reads. So it may look up only a type that the job declares, and no component that the job writes.
 */
static bool may_look_up(const void *context, kin_type type) {
    const draft *self = context;
    const kin_query *query = &self->query->query;
    kin_kind kind = (kin_kind)kin_layout_of(query->world)->stores[type]->kind;
    bool declared = false, written = false;
    for (const kin_job_use *use = self->uses; use != self->uses + self->desc.use_count; use++) {
        declared |= use->type == type;
        written |= use->type == type && use->access == KIN_WRITE;
    }
    for (uint32_t i = 0; i < self->query->argument_count; i++) {
        const kin_lua_argument *argument = &self->query->arguments[i];
        if (!argument->type) continue;
        declared |= argument->type->type == type;
        written |= argument->type->type == type && !argument->read_only;
    }
    return declared && (kind == KIN_TAG || kind == KIN_LINK || (kind == KIN_COMPONENT && !written));
}

static bool may_read(const void *context, const kin_lua_table_read *read) {
    return kin_lua_workers_read_same_value(&((const draft *)context)->packer, read);
}

/*
 * Returns whether the job has `unsafe_writes` access to any type, which rules out vector code. Vector code stores
 * unchanged values back into neighbouring cells, which would undo another thread's write to one of those cells.
 */
static bool writes_types_unsafely(const draft *self) {
    for (uint32_t i = 0; i < self->desc.use_count; i++)
        if (self->uses[i].unsafe) return true;
    return false;
}

/* Compiles and binds vector code on the world's thread, so that a worker needs no Lua state to run it. */
static void compile(draft *self, int count) {
    kin_lua_job *job = &self->job;
    job->watchdog = kin_lua_active_watchdog(self->L, self->query->world);
    job->jit = KIN_LUAJIT && jit_is_on(self->L);
    const kin_lua_compile_rules rules = {may_look_up, may_read, self};
    if (!job->borrower && !job->chunks && !writes_types_unsafely(self) &&
        kin_lua_compile(self->L, self->query, self->function, self->function + 2, count, &rules, &self->compiled))
        job->compiled = &self->compiled;
    job->shape = self->query->shape;
    job->key = kin_lua_hash_combine(self->packer.shape, 2 * (uint64_t)job->shape + (job->compiled != NULL));
}

/*
 * Copies the C pointers out of the userdata of the job's command buffers and kin.arrays. This must be the last step
 * before `submit`, because any step that allocates in Lua may run a finalizer that clears those pointers.
 */
static void bind_nodes(draft *self) {
    lua_State *L = self->L;
    kin_world *core = self->query->world->core;
    for (uint32_t id = 1; id <= kin_lua_node_count(&self->packer); id++) {
        kin_lua_node *node = kin_lua_node_at(&self->packer, id);
        if (node->kind == KIN_NODE_GRID) add_use(self, (kin_job_use){0, node->as.grid, KIN_READ, false});
        if (node->kind != KIN_NODE_COMMANDS && node->kind != KIN_NODE_ARRAY) continue;
        (void)lua_rawgeti(L, self->packer.seen, id);
        const void *userdata = lua_touserdata(L, -1);
        lua_pop(L, 1);
        if (node->kind == KIN_NODE_COMMANDS) {
            node->as.commands = self->desc.commands_count++;
            self->commands[node->as.commands] = ((const kin_lua_commands *)userdata)->commands;
            continue;
        }
        kin_lua_numbers *numbers = node->as.array.numbers = ((const kin_lua_shared_array *)userdata)->numbers;
        if (!numbers) kin_lua_error(L, "job '%s': a kin.array is gone", self->desc.name);
        if (numbers->jobs && numbers->world != core) {
            kin_lua_error(L, "job '%s': a job of another world is using the kin.array: complete that first",
                          self->desc.name);
        }
        add_use(self, (kin_job_use){0, numbers, node->as.array.writable ? KIN_WRITE : KIN_READ, node->as.array.unsafe});
    }
}

/*
 * Returns whether "random" is a constant in the job's code, or one of its strings. Only such a job reserves a key for
 * its random numbers, so that no other job can change which keys the later ones get.
 */
static bool may_draw(const draft *self) {
    /* This is how a dump has it, after its length. */
    const char *constant = KIN_LUAJIT ? "\013random" : KIN_LUA55 ? "\007random" : "\207random";
    const size_t size = strlen(constant);
    const kin_lua_packer *packer = &self->packer;
    const char *bytes = packer->bytes.bytes, *end = bytes + packer->bytes.size;
    for (const char *at = bytes; (at = memchr(at, *constant, (size_t)(end - at))) != NULL; at++)
        if ((size_t)(end - at) >= size && memcmp(at, constant, size) == 0) return true;
    const kin_lua_item *items = (const kin_lua_item *)(const void *)packer->items.bytes;
    for (const kin_lua_item *item = items; item != items + packer->items.size / sizeof *items; item++) {
        if (item->tag == KIN_ITEM_STRING && item->id == size - 1 &&
            memcmp(bytes + item->as.offset, constant + 1, size - 1) == 0)
            return true;
    }
    return self->job.compiled && self->job.compiled->draws;
}

/* Returns the cache entry for `key`. The entry may hold another key's history, so the caller compares the keys. */
static kin_lua_history *history_entry(kin_lua_workers *workers, uint64_t key) {
    return &workers->histories[key % (sizeof workers->histories / sizeof *workers->histories)];
}

static kin_lua_history *history_of(const kin_lua_job *job) {
    kin_lua_history *history = history_entry(job->workers, job->key);
    if (history->key != job->key)
        *history = (kin_lua_history){.key = job->key, .seconds = job->compiled ? VECTOR_SECONDS : 0};
    return history;
}

const char *kin_lua_job_path(const kin_lua_job_handle *job) {
    if (job->is_interpreted) return kin_tier_names[KIN_TIER_INTERPRETED];
    const kin_lua_history *history = history_entry(KIN_LUA_STATE(job->world, jobs), job->key);
    const kin_tier_share share =
        kin_tiers_new_share(job->world, history->key == job->key ? &history->choice : &(kin_choice){0});
    const kin_tier_id id = kin_tiers_for_job(&share, job->is_compiled, job->has_jit);
    return id == KIN_TIER_VECTOR && !job->is_whole ? "mixed" : kin_tier_names[id];
}

static uint32_t entities_in(double seconds, double cost) {
    return seconds < cost * INT32_MAX ? (uint32_t)(seconds / cost) : INT32_MAX;
}

/*
 * Uses `cost`, the seconds per entity of the last run, to choose the size of the pieces and when to wake other threads.
 * These choices affect only the job's speed, and never its results.
 */
static void choose_piece_sizes(kin_job_desc *desc, double cost) {
    if (cost <= 0) return;
    desc->min_to_wake = entities_in(SECONDS_WORTH_A_THREAD, cost);
    if (!desc->min_per_thread) {
        desc->min_per_thread = entities_in(SECONDS_WORTH_A_PIECE, cost);
    } else if (desc->min_per_thread < desc->min_to_wake / 2) {
        /* Two pieces of the user's `min_per_thread` are fewer matches than our estimate, so wake a thread for those. */
        desc->min_to_wake = 2 * desc->min_per_thread;
    }
}

static void hold_arrays(const kin_lua_job *job, bool hold) {
    for (const kin_lua_node *node = job->parcel.nodes; node != job->parcel.nodes + job->parcel.node_count; node++) {
        kin_lua_numbers *numbers = node->kind == KIN_NODE_ARRAY ? node->as.array.numbers : NULL;
        if (numbers && hold) {
            numbers->owners++;
            numbers->jobs++;
            numbers->world = job->workers->core;
        } else if (numbers) {
            numbers->jobs--;
            kin_lua_numbers_release(numbers);
        }
    }
}

static void release_job(void *context) {
    kin_lua_job *job = context;
    double seconds = 0;
    size_t total = 0, most = 0;
    for (const kin_lua_thread_work *work = job->thread_work; work != job->thread_work + job->workers->count; work++) {
        const size_t rows = kin_tiers_count_share(job->workers->world, &work->share);
        seconds += work->seconds;
        total += rows;
        if (rows <= most) continue;
        most = rows;
        history_of(job)->choice = work->share.choice;
    }
    if (total && seconds > 0) history_of(job)->seconds = seconds / (double)total;
    hold_arrays(job, false);
    kin_resize(job->workers->core, job, job->size, 0);
}

static size_t padded(size_t size) {
    return (size + 7) & ~(size_t)7;
}

/* Takes `size` bytes from `*next`, and fills them from `source`, or with zeroes if `source` is NULL. */
static void *place(char **next, const void *source, size_t size) {
    void *block = source ? memcpy(*next, source, size) : memset(*next, 0, size);
    *next += padded(size);
    return block;
}

static size_t compiled_size(const kin_lua_compiled *compiled) {
    return compiled ? padded(sizeof *compiled) + padded(compiled->program_size) + padded(compiled->inputs_size) : 0;
}

static const kin_lua_compiled *place_compiled(char **next, const kin_lua_compiled *compiled) {
    kin_lua_compiled *copy = place(next, compiled, sizeof *compiled);
    copy->program = place(next, compiled->program, compiled->program_size);
    copy->inputs = place(next, compiled->inputs, compiled->inputs_size);
    return copy;
}

/* Copies the draft into a single allocation. Returns NULL if there is no memory. */
static kin_lua_job *new_job(const draft *self) {
    const kin_lua_packer *packer = &self->packer;
    size_t work_size = self->job.workers->count * sizeof(kin_lua_thread_work);
    size_t compiled = compiled_size(self->job.compiled);
    size_t size = padded(sizeof(kin_lua_job)) + padded(work_size) + compiled + padded(packer->nodes.size) +
                  padded(packer->items.size) + padded(packer->bytes.size);
    char *next = kin_resize(self->job.workers->core, NULL, 0, size);
    if (!next) {
        kin_world_trim(self->job.workers->core);
        next = kin_resize(self->job.workers->core, NULL, 0, size);
    }
    if (!next) return NULL;

    kin_lua_job *job = place(&next, &self->job, sizeof *job);
    job->size = size;
    job->thread_work = place(&next, NULL, work_size);
    if (compiled) job->compiled = place_compiled(&next, job->compiled);
    job->parcel.nodes = place(&next, packer->nodes.bytes, packer->nodes.size);
    job->parcel.items = place(&next, packer->items.bytes, packer->items.size);
    job->parcel.bytes = place(&next, packer->bytes.bytes, packer->bytes.size);
    job->parcel.node_count = kin_lua_node_count(packer);
    job->parcel.shape = packer->shape;
    hold_arrays(job, true);
    return job;
}

/*
 * Runs the job at once on the main Lua state, where a debug hook is set. The open kin_lua_frame keeps the hook from
 * closing the world. The job's measured time is discarded, because the hook distorts it.
 */
static kin_status run_on_borrowed_state(lua_State *L, kin_lua_job *job, const kin_job_desc *desc, kin_job *id) {
    kin_lua_frame frame;
    kin_status status = kin_job_run_now(kin_lua_enter(L, job->workers->world, &frame), desc, id);
    kin_lua_leave_quietly(&frame);
    kin_lua_close_guest(job->borrower->guest);
    job->borrower = NULL;
    job->thread_work[0].seconds = 0;
    return status;
}

static kin_status submit(draft *self, kin_job *id) {
    kin_lua_job *job = new_job(self);
    if (!job) return KIN_ERR_NOMEM;
    kin_job_desc *desc = &self->desc;
    desc->terms = self->query->query.terms;
    desc->term_count = self->query->query.term_count;
    desc->baseline = self->query->query.baseline;
    desc->run = kin_lua_run_task;
    desc->release = release_job;
    desc->context = job;
    desc->draws = may_draw(self);
    desc->whole_runs = job->chunks;
    const kin_lua_history *history = history_of(job);
    for (uint32_t i = 0; i < job->workers->count; i++)
        job->thread_work[i].share = kin_tiers_new_share(job->workers->world, &history->choice);
    /* Threads that run vector code must not share a chunk. Other jobs split chunks, which spreads the work better. */
    if (job->compiled && !kin_tiers_may_use_vector(&job->thread_work[0].share)) job->compiled = NULL;
    desc->whole_chunks = job->compiled != NULL;
    choose_piece_sizes(desc, history->seconds);
    kin_status status =
        job->borrower ? run_on_borrowed_state(self->L, job, desc, id) : kin_job_schedule(job->workers->core, desc, id);
    if (status != KIN_OK) release_job(job);
    return status;
}

const kin_lua_job_handle *kin_lua_schedule(lua_State *L, const kin_lua_query *query, int function,
                                           const kin_lua_job_options *options) {
    kin_lua_world *world = query->world;
    int count = lua_gettop(L) - function - 1;
    if (count > KIN_LUA_MAX_JOB_ARGUMENTS)
        kin_lua_error(L, "a job takes at most %d arguments", KIN_LUA_MAX_JOB_ARGUMENTS);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    kin_lua_check_job_function(L, function);

    draft self;
    self.L = L;
    self.query = query;
    self.options = options;
    self.function = function;
    self.desc = (kin_job_desc){.name = options->name,
                               .min_per_thread = options->min_per_thread,
                               .parallel = options->parallel,
                               .strict = options->strict};
    self.job = (kin_lua_job){
        .workers = kin_lua_workers_of(L, world), .parcel.argument_count = (uint32_t)count, .chunks = options->chunks};
    check_arguments(&self);
    kin_lua_job_handle *handle = kin_lua_new(L, &kin_lua_job_class, sizeof *handle, world);
    int result = lua_gettop(L);

    kin_lua_scratch_open(L, world, &self.scratch);
    uint32_t revision = world->revision;
    self.packer.L = L;
    self.packer.world = world;
    self.packer.job = options->name;
    kin_lua_pack(&self.packer, function, function + 2, count);
    read_uses(&self);
    if (world->has_methods) pack_methods(&self);
    reserve_for_nodes(&self);
    if (kin_lua_has_job_option(options, KIN_JOB_AFTER)) read_after(&self);
    kin_lua_worker borrower;
    if (kin_lua_user_hook_is_set(L)) self.job.borrower = &borrower;
    compile(&self, count);
    /*
     * Checking which standard names the program still has takes as long as many small jobs. So it is done only the
     * first time, and for a function that has no entry in the workers' `histories` of earlier jobs.
     */
    if (history_entry(self.job.workers, self.job.key)->key != self.job.key || !self.job.workers->survey)
        kin_lua_survey_libraries(L, self.job.workers);
    if (self.job.borrower) kin_lua_borrow_state(L, &borrower, &self.job);
    *handle = (kin_lua_job_handle){.world = world,
                                   .key = self.job.key,
                                   .is_interpreted = options->chunks || !world->compile || self.job.borrower,
                                   .is_compiled = self.job.compiled != NULL,
                                   .is_whole = self.job.compiled && self.compiled.whole,
                                   .has_jit = self.job.jit};
    kin_lua_core(L, world);
    if (world->revision != revision) kin_lua_error(L, "a finalizer declared a type again during this call");
    bind_nodes(&self);

    kin_status status = submit(&self, &handle->id);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    lua_settop(L, result);
    return handle;
}
