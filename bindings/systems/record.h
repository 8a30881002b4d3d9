/*
 * How the binding keeps a system. The core has its name, order and timer; the part's table has a record for it:
 *
 *     self       the user's state table
 *     options    a copy of the latest declaration
 *     job        the last job that it completed
 *     1, 2, ...  what world:run last passed it, for world:stats to explain; `argument_count` says how many
 *     restored   true if a load has set `self.saved`
 */
#ifndef KIN_SYSTEMS_RECORD_H
#define KIN_SYSTEMS_RECORD_H

#include "kin/unstable/systems.h"
#include "systems/systems.h"

/* The part's table. C functions are kept there because pushing one allocates on LuaJIT. */
enum {
    KIN_SLOT_RECORDS = 1,
    KIN_SLOT_ON_ERROR,
    KIN_SLOT_FAILURE,
    KIN_SLOT_TRACER,
    KIN_SLOT_FIRST_STEP
};

/* What the copy also holds if `each` runs as a job: a kin_lua_job_options, and the table that goes with it. */
enum {
    KIN_OPTION_JOB = 1,
    KIN_OPTION_JOB_TABLE
};

/* One call into the scheduler. */
typedef struct kin_lua_session {
    kin_lua_frame frame;
    struct kin_lua_session *outer;
    const char *phase; /* of world:run, whose systems get the values on the stack from `first` on */
    int first;
    int count;
    bool handler_failed;
} kin_lua_session;

typedef struct kin_lua_systems {
    kin_lua_session *session;
    const char *failed; /* the core's name of the system whose message is in KIN_SLOT_FAILURE */
    bool all_done;      /* the run that has just ended has left nothing for its `finish` */
    bool has_handler;
    bool has_stale_records;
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

/* Pushes table[key], raw, and returns its type. */
int kin_lua_raw_field(lua_State *L, int table, const char *key);

/* Pops a value into table[key], raw. */
void kin_lua_set_raw_field(lua_State *L, int table, const char *key);

/* Copies the pairs of one table into another. */
void kin_lua_merge(lua_State *L, int from, int to);

/* As kin_lua_enter and kin_lua_finish, with the world pinned. */
kin_world *kin_lua_session_enter(lua_State *L, kin_lua_world *world, kin_lua_session *session);
kin_status kin_lua_session_finish(kin_lua_session *session, kin_status status);

/* Fills the part's table for the callbacks, and gives the core the handler if there is one (callbacks.c). */
void kin_lua_open_system_callbacks(lua_State *L, kin_lua_world *world, int options);

/* Sets the callbacks for the options at this index. */
void kin_lua_set_system_callbacks(lua_State *L, kin_lua_world *world, int options, kin_system_desc *desc);

int kin_lua_world_system(lua_State *L);
int kin_lua_world_stats(lua_State *L);

#endif
