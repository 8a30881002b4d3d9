/*
 * How the binding keeps a system. The core has its name, order and timer; the part's table has a record for it:
 *
 *     self       the user's state table
 *     options    a copy of the latest declaration
 *     job        the last job that it completed
 *     1, 2, ...  what world:run last passed it, for world:stats to explain; `argument_count` says how many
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

/* The part's table. C functions are kept there because pushing one allocates on LuaJIT. */
enum {
    KIN_SLOT_RECORDS = 1,
    KIN_SLOT_ON_ERROR,
    KIN_SLOT_FAILURE,
    KIN_SLOT_TRACER,
    KIN_SLOT_FIRST_STEP,
    KIN_STEP_COUNT = 5,
    KIN_SLOT_FIRST_DECLARATION = KIN_SLOT_FIRST_STEP + KIN_STEP_COUNT
};

/* What the copy of the options also holds. */
enum {
    KIN_OPTION_JOB = 1,   /* if `each` runs as a job: a kin_lua_job_options */
    KIN_OPTION_JOB_TABLE, /* and the table that goes with it */
    KIN_OPTION_SYSTEM,    /* the userdata of the kin_lua_system */
    KIN_OPTION_RECORD,
    KIN_OPTION_NAME
};

/* What a run has left for the system's `finish`. */
typedef enum kin_lua_run_state {
    KIN_RUN_UNFINISHED, /* it failed, and may have left a job or commands */
    KIN_RUN_JOB_PENDING,
    KIN_RUN_DONE
} kin_lua_run_state;

/* The `context` of one declaration. */
typedef struct kin_lua_system {
    kin_lua_world *world;
    int slot; /* of its runner in the part's table; the next one has the copy of its options */
    kin_lua_run_state state;
    bool has_update, has_each, timed;
    bool forwarding;    /* this run has the arguments of world:run */
    int kept_arguments; /* the record's `argument_count`, or -1 if this declaration has not set it */
    const kin_lua_job_options *job;
    const kin_lua_query *query;       /* `self.query` at the last run */
    const kin_lua_commands *commands; /* `self.commands` likewise */
    struct kin_lua_system *next_released;
} kin_lua_system;

/* One call into the scheduler. */
typedef struct kin_lua_session {
    kin_lua_frame frame;
    struct kin_lua_session *outer;
    const char *phase; /* of world:run, whose systems get the values on the stack from `first` on */
    int first;
    int count;
    int table; /* the stack index of the part's table, with the tracer above it */
    bool handler_failed;
} kin_lua_session;

typedef struct kin_lua_systems {
    kin_lua_session *session;
    const char *failed;       /* the core's name of the system whose message is in KIN_SLOT_FAILURE */
    kin_lua_system *released; /* those that the core is done with, and that still have their slots */
    int slot_count;           /* how many slots declarations have had */
    int free_slot;            /* 0, or the first of a chain through the part's table */
    bool has_handler;
} kin_lua_systems;

static inline kin_lua_systems *kin_lua_systems_of(const kin_lua_world *world) {
    return KIN_LUA_STATE(world, systems);
}

/* A system may load and unload, which a busy world refuses, but it may not close the world. */
static inline void kin_lua_pin(kin_lua_world *world) {
    world->busy--;
    world->pinned++;
}

static inline void kin_lua_unpin(kin_lua_world *world) {
    world->pinned--;
    world->busy++;
}

/* These return the index of what they push. A record that does not exist is nil. */
int kin_lua_push_systems_slot(lua_State *L, kin_lua_world *world, int slot);
int kin_lua_push_system_record(lua_State *L, kin_lua_world *world, const char *name);

/* Pushes the part's table and the message handler for systems, and returns the index of the first. */
int kin_lua_push_table_and_tracer(lua_State *L, kin_lua_world *world);

/* Makes a declaration's context, and gives it its slots. The core must then accept it, or the caller release it. */
kin_lua_system *kin_lua_new_system(lua_State *L, kin_lua_world *world, int name, int options, int record);

/* The `release` of a declaration. It calls no Lua, so the slots are freed later. */
void kin_lua_release_system(void *context);

/* Warns if a phase's name is nearly that of another (phase_warning.c). It may raise. */
void kin_lua_warn_of_similar_phase(lua_State *L, kin_lua_world *world, const char *phase);

/* Pushes table[key], raw, and returns its type. */
int kin_lua_raw_field(lua_State *L, int table, const char *key);

/* Pops a value into table[key], raw. */
void kin_lua_set_raw_field(lua_State *L, int table, const char *key);

/* Copies the pairs of one table into another. */
void kin_lua_merge(lua_State *L, int from, int to);

/* As kin_lua_enter and kin_lua_finish, with the world pinned. It must be at index 1. The first pushes 3 values. */
kin_world *kin_lua_session_enter(lua_State *L, kin_lua_world *world, kin_lua_session *session);
kin_status kin_lua_session_finish(kin_lua_session *session, kin_status status);

/* Fills the part's table for the callbacks, and gives the core the handler if there is one (callbacks.c). */
void kin_lua_open_system_callbacks(lua_State *L, kin_lua_world *world, int options);

/* Sets the callbacks for the options at this index. */
void kin_lua_set_system_callbacks(lua_State *L, int options, kin_system_desc *desc);

int kin_lua_world_system(lua_State *L);
int kin_lua_world_stats(lua_State *L);

#endif
