/*
 * How the binding stores a system. The core has its name, order and timer. The Lua table of the systems part ("the
 * part's table") has a record for it:
 *
 *     self       the user's state table
 *     options    a copy of the latest declaration
 *     job        the last job that it completed
 *     1, 2, ...  the arguments that world:run last passed, for world:stats; `argument_count` says how many
 *     restored   true if a load has set `self.saved`
 *
 * Each declaration that the core holds also has a kin_lua_system, and two slots of the part's table.
 */
#ifndef KIN_SYSTEMS_SYSTEM_RECORD_H
#define KIN_SYSTEMS_SYSTEM_RECORD_H

#include "commands/command_methods.h"
#include "jobs/options.h"
#include "kin/unstable/system_changes.h"
#include "lua/gateway.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "systems/system_state.h"

/*
 * The indices ("slots") of the systems part's Lua table. The message handler and the step_* functions of callbacks.c
 * are kept there, because pushing a C function allocates on LuaJIT.
 */
enum {
    KIN_SLOT_RECORDS = 1,
    KIN_SLOT_ON_ERROR,
    KIN_SLOT_FAILURE,
    KIN_SLOT_MESSAGE_HANDLER,
    KIN_SLOT_FIRST_STEP,
    KIN_STEP_COUNT = 5,
    KIN_SLOT_FIRST_DECLARATION = KIN_SLOT_FIRST_STEP + KIN_STEP_COUNT
};

/* The integer keys that the binding adds to its copy of a system's options. */
enum {
    KIN_OPTION_JOB = 1,   /* if `each` runs as a job: a kin_lua_job_options */
    KIN_OPTION_JOB_TABLE, /* if `each` runs as a job: the table of the job's options */
    KIN_OPTION_SYSTEM,    /* the userdata of the kin_lua_system */
    KIN_OPTION_RECORD,
    KIN_OPTION_NAME
};

/* How far the last run got, which tells the system's `finish` callback what is left to do. */
typedef enum kin_lua_run_state {
    KIN_RUN_UNFINISHED, /* the run failed, and may have left a job or commands */
    KIN_RUN_JOB_PENDING,
    KIN_RUN_DONE
} kin_lua_run_state;

/* The `context` of one declaration's kin_system_desc. */
typedef struct kin_lua_system {
    kin_lua_world *world;
    int slot; /* the runner's slot in the part's table; the next slot has the copy of the options */
    kin_lua_run_state state;
    bool has_update, has_each, timed;
    bool forwarding;    /* this run has the arguments of world:run */
    int kept_arguments; /* the record's `argument_count`, or -1 if this declaration has not set it */
    const kin_lua_job_options *job;
    const kin_lua_query *query;       /* `self.query` at the last run */
    const kin_lua_commands *commands; /* `self.commands` at the last run */
    struct kin_lua_system *next_released;
} kin_lua_system;

/* A session is one call from Lua into the scheduler. */
typedef struct kin_lua_session {
    kin_lua_frame frame;
    struct kin_lua_session *outer;
    const char *phase; /* the phase of world:run, whose systems get `count` stack values from `first` on */
    int first;
    int count;
    int table; /* the stack index of the part's table; the message handler lies above it */
    bool handler_failed;
} kin_lua_session;

/* The per-world state of the systems part. */
typedef struct kin_lua_systems {
    kin_lua_session *session;
    const char *failed;       /* the core's name of the system whose message is in KIN_SLOT_FAILURE */
    kin_lua_system *released; /* declarations that the core has released, whose slots are not yet freed */
    int slot_count;           /* how many slots have been allocated for declarations */
    int free_slot;            /* the head of the list of free slots in the part's table, or 0 */
    bool has_handler;
} kin_lua_systems;

static inline kin_lua_systems *kin_lua_systems_of(const kin_lua_world *world) {
    return KIN_LUA_STATE(world, systems);
}

/*
 * Moves one count from `world->busy` to `world->pinned` while a system runs. Either count keeps the world from being
 * closed, but only `busy` refuses world:load and world:unload, which a system may call.
 */
static inline void kin_lua_pin(kin_lua_world *world) {
    world->busy--;
    world->pinned++;
}

static inline void kin_lua_unpin(kin_lua_world *world) {
    world->pinned--;
    world->busy++;
}

/* Pushes a slot of the part's table, and returns its stack index. */
int kin_lua_push_systems_slot(lua_State *L, kin_lua_world *world, int slot);
/* Pushes the record of the named system, or nil, and returns its stack index. */
int kin_lua_push_system_record(lua_State *L, kin_lua_world *world, const char *name);

/* Pushes the part's table and the message handler for systems, and returns the index of the first. */
int kin_lua_push_systems_table_and_handler(lua_State *L, kin_lua_world *world);

/*
 * Creates the kin_lua_system for one declaration, and stores it in the systems part's table. `name`, `options` and
 * `record` are stack indices. The caller calls kin_lua_release_system unless the core accepts the declaration.
 */
kin_lua_system *kin_lua_new_system(lua_State *L, kin_lua_world *world, int name, int options, int record);

/*
 * The `release` callback of a Lua system. It cannot use Lua, so it only adds the kin_lua_system to the `released` list,
 * whose entries in the systems part's table are freed later.
 */
void kin_lua_release_system(void *context);

/* Warns if a phase's name is nearly that of another (phase_warning.c). It may raise. */
void kin_lua_warn_of_similar_phase(lua_State *L, kin_lua_world *world, const char *phase);

/* Pushes table[key], raw, and returns its type. */
int kin_lua_raw_field(lua_State *L, int table, const char *key);

/* Pops a value into table[key], raw. */
void kin_lua_set_raw_field(lua_State *L, int table, const char *key);

/* Copies the pairs of one table into another. */
void kin_lua_merge(lua_State *L, int from, int to);

/* Starts a session, like kin_lua_enter, and pins the world, which must be at stack index 1. It pushes 3 values. */
kin_world *kin_lua_session_enter(lua_State *L, kin_lua_world *world, kin_lua_session *session);
/* Unpins the world and ends the session, raising any error as kin_lua_finish does. Returns `status`. */
kin_status kin_lua_session_finish(kin_lua_session *session, kin_status status);

/* Fills the part's table, and registers the world's on_error with the core if there is one (callbacks.c). */
void kin_lua_open_system_callbacks(lua_State *L, kin_lua_world *world, int options);

/* Sets the callbacks of `desc` to match the system's options, which are at stack index `options`. */
void kin_lua_set_system_callbacks(lua_State *L, int options, kin_system_desc *desc);

/* Copies a table's own keys, and those among `keys` that it inherits (declare_system.c). */
void kin_lua_copy_options(lua_State *L, int from, int to, const char *const *keys);

/* Pushes and returns the query that the option "query" holds or lists the terms of, or pushes nil and returns NULL. */
const kin_lua_query *kin_lua_push_query_option(lua_State *L, kin_lua_world *world, int options);

/* These return the names in an option such as "before". The array and its strings stay on the stack. */
const char *const *kin_lua_read_system_names(lua_State *L, int options, const char *key, size_t *count);
const char *const *kin_lua_read_phase_names(lua_State *L, int options, const char *key, size_t *count);

/* These return an option such as "fixed", and the option "max_steps", or 0 if it is not set. */
double kin_lua_read_period(lua_State *L, int options, const char *key);
uint32_t kin_lua_read_max_steps(lua_State *L, int options);

/* The methods world:phase and world:alpha (phase_methods.c). */
int kin_lua_world_phase(lua_State *L);
int kin_lua_world_alpha(lua_State *L);

/* The methods world:grid, world:system and world:stats. */
int kin_lua_world_grid(lua_State *L);
int kin_lua_world_system(lua_State *L);
int kin_lua_world_stats(lua_State *L);

/* Sets a system's `path`, `line`, `reason` and `share`, as world:stats gives them, in the table on top. */
void kin_lua_set_explanation(lua_State *L, kin_lua_world *world, const char *name);

#endif
