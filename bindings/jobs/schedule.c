/* From q:schedule's arguments to a job in the core. All that can raise comes before anything is owned. */
#include "jobs/worker.h"

#include "commands/commands.h"

#include <stdio.h>

enum {
    QUERY = 1,
    FUNCTION,
    OPTIONS,
    FIRST_ARGUMENT
};

/* Waking a thread takes tens of microseconds, and handing out a piece about one. */
static const double SECONDS_WORTH_A_THREAD = 60e-6, SECONDS_WORTH_A_PIECE = 10e-6;

/* How many jobs run in Lua alone after one whose entities kept leaving its vector code. */
enum {
    JOBS_OF_REST = 64
};

/* Until a compiled function has been timed. */
static const double VECTOR_SECONDS = 2e-9;

/* Those that a system's job has come first. */
typedef enum option {
    ARGS,
    NAME,
    PARALLEL,
    READS,
    WRITES,
    UNSAFE_WRITES,
    AFTER,
    CHUNKS,
    MIN_PER_THREAD,
    STRICT
} option;

static const char *const KEYS[] = {"args",  "name",   "parallel",       "reads",  "writes", "unsafe_writes",
                                   "after", "chunks", "min_per_thread", "strict", NULL};

typedef struct draft {
    lua_State *L;
    const kin_lua_query *query;
    unsigned given; /* a bit for each option */
    bool all_unsafe;
    kin_job_desc desc;
    kin_job_use *uses;
    kin_commands **commands;
    kin_lua_job job;
    char name[KIN_MAX_NAME_LENGTH + 1];
    kin_lua_scratch scratch;
    kin_lua_packer packer;
} draft;

/* One pass over the few options that are there costs less than looking each one up. */
static unsigned find_options(lua_State *L) {
    unsigned given = 0;
    if (!lua_istable(L, OPTIONS)) return kin_lua_check_options(L, OPTIONS, KEYS);
    for (lua_pushnil(L); lua_next(L, OPTIONS); lua_pop(L, 1)) {
        size_t length = 0, i = 0;
        const char *key = lua_type(L, -2) == LUA_TSTRING ? lua_tolstring(L, -2, &length) : "";
        while (KEYS[i] && strcmp(KEYS[i], key) != 0)
            i++;
        if (!KEYS[i] || strlen(key) != length) kin_lua_check_options(L, OPTIONS, KEYS);
        given |= 1U << i;
    }
    return given;
}

static bool has_option(const draft *self, option which) {
    return self->given >> which & 1;
}

static bool boolean_option(const draft *self, option which, bool fallback) {
    return has_option(self, which) ? kin_lua_boolean_option(self->L, OPTIONS, KEYS[which], fallback) : fallback;
}

/* Pushes the values of `args`, which may have holes, or an `n` as table.pack gives it. */
static void push_arguments(lua_State *L) {
    kin_lua_push_option(L, OPTIONS, KEYS[ARGS], LUA_TTABLE);
    int args = lua_gettop(L), count = 0;
    for (lua_pushnil(L); lua_next(L, args); lua_pop(L, 1)) {
        bool is_count = lua_type(L, -2) == LUA_TSTRING && strcmp(lua_tostring(L, -2), "n") == 0;
        int last = (int)kin_lua_check_integer(L, args + 1 + is_count, is_count ? "`args.n`" : "an index of `args`",
                                              is_count ? 0 : 1, KIN_LUA_MAX_JOB_ARGUMENTS);
        if (last > count) count = last;
    }
    luaL_checkstack(L, count, NULL);
    for (int i = 1; i <= count; i++)
        (void)lua_rawgeti(L, args, i);
    lua_remove(L, args);
}

static void read_name(draft *self) {
    lua_State *L = self->L;
    self->desc.name = self->name;
    if (has_option(self, NAME)) {
        kin_lua_push_option(L, OPTIONS, KEYS[NAME], LUA_TSTRING);
        const char *name = kin_lua_check_name(L, -1, "a job's name");
        memcpy(self->name, name, strlen(name) + 1);
        lua_pop(L, 1);
    } else {
        lua_Debug where;
        lua_pushvalue(L, FUNCTION);
        lua_getinfo(L, ">S", &where);
        (void)snprintf(self->name, sizeof self->name, "%s:%d", where.short_src, where.linedefined);
    }
}

/* Pushes an option as a list, of which one thing alone is short, and returns its length. */
static size_t push_list(const draft *self, option which) {
    lua_State *L = self->L;
    if (!has_option(self, which)) {
        lua_pushnil(L);
        return 0;
    }
    kin_lua_push_option(L, OPTIONS, KEYS[which], LUA_TNONE);
    if (which == UNSAFE_WRITES && lua_isboolean(L, -1)) return 0;
    if (!lua_istable(L, -1)) {
        lua_createtable(L, 1, 0);
        lua_insert(L, -2);
        lua_rawseti(L, -2, 1);
    }
    size_t length = lua_rawlen(L, -1), count = 0;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        count++;
    if (count != length) kin_lua_error(L, "job '%s': `%s` takes an array with no holes", self->name, KEYS[which]);
    return length;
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
    size_t reads = push_list(self, READS), writes = push_list(self, WRITES), unsafe = push_list(self, UNSAFE_WRITES);
    self->all_unsafe = lua_isboolean(L, -1) && lua_toboolean(L, -1);
    size_t most_nodes = kin_lua_node_count(&self->packer);
    size_t most = reads + writes + unsafe + most_nodes + self->query->argument_count;
    self->desc.uses = self->uses = kin_lua_scratch_take(&self->scratch, most, sizeof *self->uses);
    self->desc.commands = self->commands = kin_lua_scratch_take(&self->scratch, most_nodes, sizeof(kin_commands *));
    read_use_list(self, lists, reads, KIN_READ, false);
    read_use_list(self, lists + 1, writes, KIN_WRITE, false);
    read_use_list(self, lists + 2, unsafe, KIN_WRITE, true);
    for (uint32_t i = 0; self->all_unsafe && i < self->query->argument_count; i++) {
        const kin_lua_argument *argument = &self->query->arguments[i];
        if (argument->link) add_use(self, (kin_job_use){argument->type->type, NULL, KIN_READ, true});
    }
    lua_settop(L, lists - 1);
}

static void read_after(draft *self) {
    lua_State *L = self->L;
    size_t count = push_list(self, AFTER);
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
    for (uint32_t i = 0; i < self->query->argument_count; i++) {
        const kin_lua_handle *type = self->query->arguments[i].type;
        if (type->kind != KIN_OBJECT) continue;
        kin_lua_error(self->L,
                      "job '%s': %s is an object, and those stay on the main thread: match it with kin.all, or "
                      "use each",
                      self->name, type->name);
    }
}

static bool jit_is_on(lua_State *L) {
    kin_lua_push_shared(L, KIN_SHARED_JIT_STATUS);
    if (lua_isfunction(L, -1)) lua_call(L, 0, 1);
    bool on = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return on;
}

/* Vector code checks no access and keeps what it has read, so the type must be declared, and not written by the job. */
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
        declared |= argument->type->type == type;
        written |= argument->type->type == type && !argument->read_only && !argument->link;
    }
    return declared && (kind == KIN_TAG || kind == KIN_LINK || (kind == KIN_COMPONENT && !written));
}

/* Vector code rewrites its neighbours' cells with what they held, which would undo another thread's write to one. */
static bool writes_types_unsafely(const draft *self) {
    for (uint32_t i = 0; i < self->desc.use_count; i++)
        if (self->uses[i].unsafe) return true;
    return false;
}

static const char *choose_path(draft *self, int count) {
    kin_lua_job *job = &self->job;
    job->jit = KIN_LUAJIT && jit_is_on(self->L);
    if (job->chunks || !self->query->world->compile) return "interpreted";
    job->traced = job->jit && kin_lua_can_trace(self->query, count);
    if (!writes_types_unsafely(self))
        job->compiled = kin_lua_compile(self->L, self->query, FUNCTION, FIRST_ARGUMENT, count, may_look_up, self);
    if (job->compiled) return job->compiled->whole ? "vector" : "mixed";
    return job->traced ? "ffi" : "interpreted";
}

/* Reads the buffers and arrays out of their userdata. This comes last, since a finalizer can empty those. */
static void bind_nodes(draft *self) {
    lua_State *L = self->L;
    kin_world *core = self->query->world->core;
    for (uint32_t id = 1; id <= kin_lua_node_count(&self->packer); id++) {
        kin_lua_node *node = kin_lua_node_at(&self->packer, id);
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
        if (!numbers) kin_lua_error(L, "job '%s': a kin.array is gone", self->name);
        if (numbers->jobs && numbers->world != core) {
            kin_lua_error(L, "job '%s': a job of another world is using the kin.array: complete that first",
                          self->name);
        }
        add_use(self, (kin_job_use){0, numbers, node->as.array.writable ? KIN_WRITE : KIN_READ, node->as.array.unsafe});
    }
}

static kin_lua_history *history_of(const kin_lua_job *job) {
    kin_lua_workers *workers = job->workers;
    uint64_t shape = job->parcel.shape + (job->compiled != NULL);
    kin_lua_history *history = &workers->histories[shape % (sizeof workers->histories / sizeof *history)];
    if (history->shape != shape) *history = (kin_lua_history){shape, job->compiled ? VECTOR_SECONDS : 0, 0};
    return history;
}

static uint32_t entities_in(double seconds, double cost) {
    return seconds < cost * INT32_MAX ? (uint32_t)(seconds / cost) : INT32_MAX;
}

/* What the function took last time decides where it runs and in how many pieces, which no result depends on. */
static void set_grain(kin_job_desc *desc, double cost) {
    if (cost <= 0) return;
    desc->min_to_wake = entities_in(SECONDS_WORTH_A_THREAD, cost);
    if (!desc->min_per_thread) {
        desc->min_per_thread = entities_in(SECONDS_WORTH_A_PIECE, cost);
    } else if (desc->min_per_thread < desc->min_to_wake / 2) {
        /* The user has said what is worth a thread. */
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
    kin_lua_effort total = {0};
    for (uint32_t i = 0; i < job->workers->count; i++) {
        total.seconds += job->efforts[i].seconds;
        total.entities += job->efforts[i].entities;
        total.left_vector |= job->efforts[i].left_vector;
    }
    if (total.entities) history_of(job)->seconds = total.seconds / (double)total.entities;
    if (total.left_vector) history_of(job)->rest = JOBS_OF_REST;
    hold_arrays(job, false);
    kin_resize(job->workers->core, job, job->size, 0);
}

static size_t padded(size_t size) {
    return (size + 7) & ~(size_t)7;
}

/* Takes `size` bytes from `*next`, which are a copy of `source` or else zeroes. */
static void *place(char **next, const void *source, size_t size) {
    void *block = source ? memcpy(*next, source, size) : memset(*next, 0, size);
    *next += padded(size);
    return block;
}

/* NULL if there is no memory. */
static kin_lua_job *new_job(const draft *self) {
    const kin_lua_packer *packer = &self->packer;
    size_t efforts = self->job.workers->count * sizeof(kin_lua_effort);
    size_t arguments = self->query->argument_count * sizeof(kin_lua_job_argument);
    size_t compiled = self->job.compiled ? self->job.compiled->size : 0;
    size_t size = padded(sizeof(kin_lua_job)) + padded(efforts) + padded(arguments) + padded(compiled) +
                  padded(packer->nodes.size) + padded(packer->items.size) + padded(packer->bytes.size);
    char *next = kin_resize(self->job.workers->core, NULL, 0, size);
    if (!next) return NULL;

    kin_lua_job *job = place(&next, &self->job, sizeof *job);
    job->size = size;
    job->efforts = place(&next, NULL, efforts);
    if (compiled) job->compiled = place(&next, job->compiled, compiled);
    job->parcel.nodes = place(&next, packer->nodes.bytes, packer->nodes.size);
    job->parcel.items = place(&next, packer->items.bytes, packer->items.size);
    job->parcel.bytes = place(&next, packer->bytes.bytes, packer->bytes.size);
    job->parcel.node_count = kin_lua_node_count(packer);
    job->parcel.shape = packer->shape;
    kin_lua_job_argument *copies = place(&next, NULL, arguments);
    for (uint32_t i = 0; i < self->query->argument_count; i++) {
        const kin_lua_argument *argument = &self->query->arguments[i];
        copies[i] = (kin_lua_job_argument){argument->type->type, argument->link ? argument->link->type : 0,
                                           argument->read_only || argument->link};
    }
    job->arguments = copies;
    job->argument_count = self->query->argument_count;
    hold_arrays(job, true);
    return job;
}

static kin_status submit(draft *self, kin_job *id) {
    kin_lua_job *job = new_job(self);
    if (!job) return KIN_ERR_NOMEM;
    kin_job_desc *desc = &self->desc;
    desc->terms = self->query->query.terms;
    desc->term_count = self->query->query.term_count;
    desc->run = kin_lua_run_task;
    desc->release = release_job;
    desc->context = job;
    desc->whole_runs = job->chunks;
    kin_lua_history *history = history_of(job);
    job->resting = history->rest > 0;
    history->rest -= job->resting;
    desc->whole_chunks = job->compiled && !job->resting;
    set_grain(desc, history->seconds);
    kin_status status = kin_job_schedule(job->workers->core, desc, id);
    if (status != KIN_OK) release_job(job);
    return status;
}

const kin_lua_job_handle *kin_lua_schedule(lua_State *L, bool parallel) {
    draft self;
    self.L = L;
    self.query = kin_lua_check_query(L, QUERY);
    kin_lua_world *world = self.query->world;
    if (!lua_isfunction(L, FUNCTION) || lua_iscfunction(L, FUNCTION)) kin_lua_expected(L, FUNCTION, "a Lua function");
    self.given = find_options(L);
    if (has_option(&self, ARGS)) push_arguments(L);
    int count = lua_gettop(L) - OPTIONS;
    if (count > KIN_LUA_MAX_JOB_ARGUMENTS)
        kin_lua_error(L, "a job takes at most %d arguments", KIN_LUA_MAX_JOB_ARGUMENTS);
    luaL_checkstack(L, LUA_MINSTACK, NULL);

    self.desc = (kin_job_desc){.parallel = boolean_option(&self, PARALLEL, parallel),
                               .strict = boolean_option(&self, STRICT, false)};
    if (has_option(&self, MIN_PER_THREAD))
        self.desc.min_per_thread = (uint32_t)kin_lua_integer_option(L, OPTIONS, KEYS[MIN_PER_THREAD], 1, UINT32_MAX, 0);
    self.job = (kin_lua_job){.workers = kin_lua_workers_of(L, world),
                             .parcel.argument_count = (uint32_t)count,
                             .chunks = boolean_option(&self, CHUNKS, false)};
    read_name(&self);
    check_arguments(&self);
    kin_lua_job_handle *handle = kin_lua_new(L, &kin_lua_job_class, sizeof *handle, world);
    int result = lua_gettop(L);
    handle->world = world;

    kin_lua_scratch_open(L, world, &self.scratch);
    uint32_t revision = world->revision;
    self.packer.L = L;
    self.packer.world = world;
    self.packer.job = self.name;
    kin_lua_pack(&self.packer, FUNCTION, FIRST_ARGUMENT, count);
    read_uses(&self);
    read_after(&self);
    handle->path = choose_path(&self, count);
    kin_lua_core(L, world);
    if (world->revision != revision) kin_lua_error(L, "a finalizer declared a type again during this call");
    bind_nodes(&self);

    kin_status status = submit(&self, &handle->id);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    lua_settop(L, result);
    return handle;
}
