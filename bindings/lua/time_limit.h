/*
 * A world's `time_limit`. A watchdog thread times each run of a script's body, a once block, a system or a job. When
 * one is overdue, it sets a flag for compiled loops and a debug hook for interpreted code. Until then no hook is set,
 * so Lua runs at its full speed.
 */
#ifndef KIN_LUA_TIME_LIMIT_H
#define KIN_LUA_TIME_LIMIT_H

#include "lua/world_object.h"

/* Tells whether a debug hook other than the time limit's is set. If so, fast paths must not be used. */
bool kin_lua_user_hook_is_set(lua_State *L);

/*
 * Tells whether the running code has passed the time limit. It costs one load, so a loop can call it at each backward
 * jump. In a job, `world` is the worker's guest. Once it returns true, the caller must raise kin_lua_time_limit_text at
 * the line that was reached, or hand over to the interpreter, which raises that error.
 */
static inline bool kin_lua_is_overdue(const kin_lua_world *world) {
    return atomic_load_explicit(&world->overdue, memory_order_relaxed);
}

/* Returns the error message for an overdue run, without a file and line. */
const char *kin_lua_time_limit_text(void);

/* One timed run. It lies on the C stack of the thread that does the work. */
typedef struct kin_lua_timed_run {
    kin_lua_world *world;       /* NULL if the run is not timed */
    kin_lua_watchdog *watchdog; /* NULL if the run has closed its world */
    lua_State *L;
    uint64_t thread;
    struct kin_lua_timed_run *previous_on_thread;
    struct kin_lua_timed_run *outer; /* the enclosing run of the same world */
    struct kin_lua_timed_run *next;  /* in the watchdog's list */
    uint32_t ticks;                  /* the watchdog's ticks since the run began */
    bool has_inner;
    bool restarted;
} kin_lua_timed_run;

/* Returns the watchdog for code that `L` runs or schedules, or NULL if there is no limit or a debug hook is set. */
kin_lua_watchdog *kin_lua_active_watchdog(lua_State *L, const kin_lua_world *world);

/*
 * Starts timing what `L` runs, unless `watchdog` is NULL. A job passes its worker's guest as `world`, and the watchdog
 * that was active when the job was scheduled. No error may jump past kin_lua_timed_run_end, so the timed code must run
 * under lua_pcall.
 */
void kin_lua_timed_run_begin(kin_lua_timed_run *run, kin_lua_watchdog *watchdog, lua_State *L, kin_lua_world *world);
void kin_lua_timed_run_end(kin_lua_timed_run *run);

/* Sets the limit, or removes it for 0. Returns KIN_ERR_NOMEM if the watchdog's thread cannot be started. */
kin_status kin_lua_time_limit_set(kin_lua_world *world, double seconds);

/* Returns the limit, or 0 if there is none. */
double kin_lua_time_limit_of(const kin_lua_world *world);

/* Sets the limit from the option `time_limit`. */
void kin_lua_time_limit_open(lua_State *L, kin_lua_world *world, int options);

/* Stops the watchdog. No job may be running. */
void kin_lua_time_limit_free(kin_lua_world *world);

#endif
