/* What the files that call a system's Lua functions share. A step is one protected call on a system's behalf. */
#ifndef KIN_SYSTEMS_SYSTEM_STEPS_H
#define KIN_SYSTEMS_SYSTEM_STEPS_H

#include "commands/command_methods.h"
#include "kin/unstable/tasks.h"
#include "lua/time_limit.h"
#include "lua/world_object.h"
#include "systems/system_record.h"

/*
 * Calls the function below `count` arguments, protected and under the time limit. On failure it returns false, and
 * leaves the message handler's result on the stack.
 */
static inline bool kin_lua_call_step(lua_State *L, kin_lua_world *world, int count, int message_handler) {
    if (!world->watchdog) return lua_pcall(L, count, 0, message_handler) == LUA_OK;
    kin_lua_timed_run run;
    kin_lua_timed_run_begin(&run, kin_lua_active_watchdog(L, world), L, world);
    int result = lua_pcall(L, count, 0, message_handler);
    kin_lua_timed_run_end(&run);
    return result == LUA_OK;
}

/* Returns whether playing back the buffer, which may be NULL, would apply a command or raise an error. */
static inline bool kin_lua_needs_playback(const kin_lua_commands *buffer) {
    return buffer && !(buffer->world->core && buffer->commands && kin_commands_idle(buffer->commands));
}

/* Plays back the command buffer on top (callbacks.c). */
void kin_lua_play_back_top(lua_State *L);

/* Pushes a declaration's runner: the closure that runs the system once (system_run.c). */
void kin_lua_push_system_runner(lua_State *L, kin_lua_system *system, int options, int record);

/* Runs a Lua system once. It is the `update` callback of every Lua system's descriptor. */
kin_status kin_lua_run_system(void *context, const kin_system_call *call);

/* Puts the message handler in the part's table, and registers the option `on_error` with the core (system_errors.c). */
void kin_lua_open_system_errors(lua_State *L, kin_lua_world *world, int options);

/*
 * Marks the system as failed, with the message handler's result at stack index `error`. If `raising`, it raises the
 * error; otherwise it keeps the message for on_error. Call it inside kin_lua_protect.
 */
void kin_lua_fail_system(lua_State *L, kin_lua_world *world, const kin_system_call *call, int error, bool raising);

/*
 * Returns whether a system's error is to be raised in the Lua code that called the scheduler, which it is if there is
 * such a caller and the world has no on_error. Call this before kin_lua_protect, which clears `world->frame`.
 */
static inline bool kin_lua_raises_system_errors(const kin_lua_world *world) {
    return world->frame && !kin_lua_systems_of(world)->has_handler;
}

#endif
