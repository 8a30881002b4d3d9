/* What the files that call a system's Lua functions share. A step is one protected call on a system's behalf. */
#ifndef KIN_SYSTEMS_SYSTEM_STEPS_H
#define KIN_SYSTEMS_SYSTEM_STEPS_H

#include "commands/command_methods.h"
#include "kin/unstable/tasks.h"
#include "lua/time_limit.h"
#include "lua/world_object.h"
#include "systems/system_record.h"

/* Calls the function below `count` arguments, within the time limit. If it fails, it leaves what the tracer gave. */
static inline bool kin_lua_call_step(lua_State *L, kin_lua_world *world, int count, int tracer) {
    if (!world->watchdog) return lua_pcall(L, count, 0, tracer) == LUA_OK;
    kin_lua_timed_run run;
    kin_lua_timed_run_begin(&run, kin_lua_active_watchdog(L, world), L, world);
    int result = lua_pcall(L, count, 0, tracer);
    kin_lua_timed_run_end(&run);
    return result == LUA_OK;
}

/* Whether a buffer, which may be NULL, has something to play back, or an error to raise if that is tried. */
static inline bool kin_lua_needs_playback(const kin_lua_commands *buffer) {
    return buffer && !(buffer->world->core && buffer->commands && kin_commands_idle(buffer->commands));
}

/* Plays back the command buffer on top (callbacks.c). */
void kin_lua_play_back_top(lua_State *L);

/* Pushes the function that makes one run of a declaration, for its options and its record (system_run.c). */
void kin_lua_push_system_runner(lua_State *L, kin_lua_system *system, int options, int record);

/* The `update` of every Lua system's descriptor. */
kin_status kin_lua_run_system(void *context, const kin_system_call *call);

/* Puts the tracer in the part's table, and gives the core the `on_error` of the options (system_errors.c). */
void kin_lua_open_system_errors(lua_State *L, kin_lua_world *world, int options);

/*
 * Makes what a failed step left at `error` the system's failure. If `raising`, it is raised; otherwise its message is
 * kept for the handler. Call it inside kin_lua_protect.
 */
void kin_lua_fail_system(lua_State *L, kin_lua_world *world, const kin_system_call *call, int error, bool raising);

/* Whether a system's error is to be raised by the Lua call under way. Ask before entering kin_lua_protect. */
static inline bool kin_lua_raises_system_errors(const kin_lua_world *world) {
    return world->frame && !kin_lua_systems_of(world)->has_handler;
}

#endif
