/* The watchdog behind `time_limit`, and the debug hook that stops a run which is overdue. */
#include "lua/time_limit.h"

#include <stdlib.h>

#include "kin/unstable/platform.h"
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/world_object.h"

/*
 * The watchdog thread wakes this many times in one time limit, and counts each such tick against the running code. So
 * that code need not read a clock, and the time for which the process is suspended does not count.
 */
enum {
    TICKS_PER_LIMIT = 16
};
#define MIN_TICK_SECONDS 0.001

struct kin_lua_watchdog {
    kin_mutex *lock; /* guards the rest, and the runs' `ticks`, `next` and `has_inner` */
    kin_condition *changed;
    kin_thread *thread; /* NULL in a forked child, until a run needs it */
    kin_fork_guard fork_guard;
    kin_lua_timed_run *runs;
    double seconds; /* only the world's thread changes it */
    bool stopping;
};

/* The innermost timed run of this thread, in any world. */
static _Thread_local kin_lua_timed_run *innermost;

const char *kin_lua_time_limit_text(void) {
    return "the time limit was reached; is this an endless loop?";
}

/* The debug hook. It raises at every instruction of the user's code until the run ends, so pcall cannot evade it. */
static void stop_overdue_run(lua_State *L, lua_Debug *frame) {
    const kin_lua_timed_run *run = innermost;
    while (run && !kin_lua_is_overdue(run->world))
        run = run->previous_on_thread;
    if (!run) {
        /*
         * No run is overdue, so the hook is left over: this coroutine inherited it from an overdue run, or a nested run
         * with its own time limit has begun since it was set.
         */
        lua_sethook(L, NULL, 0, 0);
        return;
    }
    /* kin's own Lua code is not interrupted, so that it never leaves a change half done. */
    if (!lua_getinfo(L, "Sl", frame) || kin_lua_is_hidden(L, frame->source)) return;
    lua_pushfstring(L, "%s:%d: %s", frame->short_src, frame->currentline, kin_lua_time_limit_text());
    lua_error(L);
}

bool kin_lua_user_hook_is_set(lua_State *L) {
    lua_Hook hook = lua_gethook(L);
    return hook && hook != stop_overdue_run;
}

/* Sets the debug hook. Lua allows that in a signal handler, but not from another thread while `L` is running. */
static void set_hook(void *L) {
    if (!lua_gethook(L)) lua_sethook(L, stop_overdue_run, LUA_MASKCOUNT, 1);
}

/* A run may begin just before a tick, so its first tick does not count. */
static bool is_late(const kin_lua_timed_run *run) {
    return run->ticks > TICKS_PER_LIMIT;
}

static void tick(kin_lua_watchdog *self) {
    for (kin_lua_timed_run *run = self->runs; run; run = run->next) {
        if (!is_late(run)) run->ticks++;
        if (!is_late(run) || run->has_inner) continue;
        atomic_store(&run->world->overdue, true);
        kin_thread_interrupt(run->thread, set_hook, run->L);
    }
}

/* Waits for the next tick. Returns false if the limit changes or the watchdog is stopped first. */
static bool wait_for_tick(kin_lua_watchdog *self) {
    double limit = self->seconds, length = limit / TICKS_PER_LIMIT;
    if (limit == 0) {
        kin_condition_wait(self->changed, self->lock);
        return false;
    }
    double due = kin_clock_seconds() + (length > MIN_TICK_SECONDS ? length : MIN_TICK_SECONDS);
    for (double left; !self->stopping && self->seconds == limit;) {
        left = due - kin_clock_seconds();
        if (left <= 0) return true;
        kin_condition_wait_for(self->changed, self->lock, left);
    }
    return false;
}

static void watch(void *context) {
    kin_lua_watchdog *self = context;
    kin_mutex_lock(self->lock);
    while (!self->stopping)
        if (wait_for_tick(self)) tick(self);
    kin_mutex_unlock(self->lock);
}

kin_lua_watchdog *kin_lua_active_watchdog(lua_State *L, const kin_lua_world *world) {
    kin_lua_watchdog *self = world->watchdog;
    if (self && !self->thread) self->thread = kin_thread_start(watch, self);
    return self && self->seconds > 0 && !kin_lua_user_hook_is_set(L) ? self : NULL;
}

void kin_lua_timed_run_begin(kin_lua_timed_run *run, kin_lua_watchdog *watchdog, lua_State *L, kin_lua_world *world) {
    run->world = NULL;
    if (!watchdog) return;
    kin_lua_timed_run *outer = innermost;
    while (outer && outer->world != world)
        outer = outer->previous_on_thread;
    *run = (kin_lua_timed_run){.watchdog = watchdog,
                               .world = world,
                               .L = L,
                               .thread = kin_thread_current(),
                               .previous_on_thread = innermost,
                               .outer = outer};
    innermost = run;
    kin_mutex_lock(watchdog->lock);
    if (outer) outer->has_inner = true;
    atomic_store_explicit(&world->overdue, false, memory_order_relaxed);
    run->next = watchdog->runs;
    watchdog->runs = run;
    kin_mutex_unlock(watchdog->lock);
}

/*
 * Resumes timing the outer run, and returns whether it is overdue. The first time that an inner run is overdue, the
 * outer run's time starts again from 0.
 */
static bool resume_outer(const kin_lua_timed_run *inner) {
    kin_lua_timed_run *outer = inner->outer;
    outer->has_inner = false;
    if (is_late(inner) && !outer->restarted) {
        outer->restarted = true;
        outer->ticks = 0;
    }
    return is_late(outer);
}

void kin_lua_timed_run_end(kin_lua_timed_run *run) {
    if (!run->world) return;
    innermost = run->previous_on_thread;
    kin_lua_watchdog *watchdog = run->watchdog;
    if (!watchdog) return;
    kin_mutex_lock(watchdog->lock);
    kin_lua_timed_run **link = &watchdog->runs;
    while (*link != run)
        link = &(*link)->next;
    *link = run->next;
    if (lua_gethook(run->L) == stop_overdue_run) lua_sethook(run->L, NULL, 0, 0);
    bool overdue = run->outer && resume_outer(run);
    atomic_store_explicit(&run->world->overdue, overdue, memory_order_relaxed);
    if (overdue) set_hook(run->outer->L);
    kin_mutex_unlock(watchdog->lock);
}

static void free_watchdog(kin_lua_watchdog *self) {
    kin_condition_free(self->changed);
    kin_mutex_free(self->lock);
    free(self);
}

static void follow_fork(void *context, kin_fork_stage stage) {
    kin_lua_watchdog *self = context;
    if (stage != KIN_FORK_CHILD) return;
    kin_mutex_renew(self->lock);
    kin_condition_renew(self->changed);
    kin_thread_forget(self->thread);
    self->thread = NULL;
}

static kin_lua_watchdog *start_watchdog(void) {
    kin_lua_watchdog *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->lock = kin_mutex_new();
    self->changed = kin_condition_new();
    if (self->lock && self->changed) self->thread = kin_thread_start(watch, self);
    if (!self->thread) {
        free_watchdog(self);
        return NULL;
    }
    self->fork_guard = (kin_fork_guard){.notify = follow_fork, .context = self};
    kin_fork_guard_add(&self->fork_guard);
    return self;
}

kin_status kin_lua_time_limit_set(kin_lua_world *world, double seconds) {
    if (!world->watchdog && seconds == 0) return KIN_OK;
    if (!world->watchdog) world->watchdog = start_watchdog();
    kin_lua_watchdog *self = world->watchdog;
    if (!self) return KIN_ERR_NOMEM;
    kin_mutex_lock(self->lock);
    self->seconds = seconds;
    kin_condition_signal(self->changed);
    kin_mutex_unlock(self->lock);
    return KIN_OK;
}

double kin_lua_time_limit_of(const kin_lua_world *world) {
    return world->watchdog ? world->watchdog->seconds : 0;
}

void kin_lua_time_limit_open(lua_State *L, kin_lua_world *world, int options) {
    double seconds = kin_lua_push_option(L, options, "time_limit", LUA_TNUMBER) ? lua_tonumber(L, -1) : 0;
    if (!(seconds >= 0)) kin_lua_error(L, "'time_limit' must be 0 or more seconds, not %s", kin_lua_describe(L, -1));
    lua_pop(L, 1);
    if (kin_lua_time_limit_set(world, seconds) != KIN_OK)
        kin_lua_error(L, "'time_limit' needs a thread, and the system has no threads or no memory for one");
}

void kin_lua_time_limit_free(kin_lua_world *world) {
    kin_lua_watchdog *self = world->watchdog;
    if (!self) return;
    kin_fork_guard_remove(&self->fork_guard);
    kin_mutex_lock(self->lock);
    self->stopping = true;
    kin_condition_signal(self->changed);
    kin_mutex_unlock(self->lock);
    if (self->thread) kin_thread_join(self->thread);
    for (kin_lua_timed_run *run = self->runs; run; run = run->next)
        run->watchdog = NULL;
    free_watchdog(self);
    world->watchdog = NULL;
    atomic_store(&world->overdue, false);
}
