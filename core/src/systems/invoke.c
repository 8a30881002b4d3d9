/* Runs one system: calls its callbacks, schedules its job, plays back its commands, and reports its failure. */
#include "kin/unstable/draws.h"
#include "kin/unstable/monitor.h"
#include "kin/unstable/tasks.h"
#include "kin/unstable/zones.h"
#include "systems/scheduler.h"

#include <stdio.h>

static kin_invocation invocation_of(kin_world *world, kin_system *system, const kin_declaration *declaration) {
    const kin_system_desc *desc = &declaration->desc;
    return (kin_invocation){.call = {world, desc->name, desc->phase, declaration->query, 0, NULL},
                            .system = system,
                            .declaration = declaration};
}

kin_status kin_system_fail(const kin_system_call *call, const char *message) {
    if (!((const kin_invocation *)call)->system || !message) return KIN_ERR_HOOK;
    char copy[KIN_ERROR_SIZE]; /* `message` may point into the world's own error message */
    (void)snprintf(copy, sizeof copy, "%s", message);
    return kin_fail(call->world, KIN_ERR_HOOK, "%s", copy);
}

void kin_system_defer(const kin_system_call *call) {
    kin_invocation *invocation = (kin_invocation *)call;
    if (invocation->system) invocation->deferring = true;
}

kin_commands *kin_system_commands(const kin_system_call *call) {
    kin_system *system = ((const kin_invocation *)call)->system;
    if (!system || (!system->commands && kin_commands_new(call->world, &system->commands) != KIN_OK)) return NULL;
    return system->commands;
}

kin_status kin_system_stream(const kin_system_call *call, kin_entity entity, kin_stream *stream) {
    kin_invocation *invocation = (kin_invocation *)call;
    if (invocation->task) return kin_task_stream(invocation->task, entity, stream);
    if (!invocation->has_key) {
        kin_status status = kin_random_peek_key(call->world, &invocation->key);
        if (status != KIN_OK) return status;
        kin_random_take_key(call->world);
        invocation->has_key = true;
    }
    *stream = (kin_stream){.key = invocation->key, .id = kin_slot(entity)};
    return KIN_OK;
}

kin_status kin_on_system_error(kin_world *world, kin_system_error_fn handler, void *context) {
    kin_scheduler *scheduler = kin_scheduler_get_or_create(world);
    if (!scheduler) return KIN_ERR_NOMEM;
    scheduler->on_error = handler;
    scheduler->error_context = context;
    return KIN_OK;
}

static void report(kin_world *world, const char *name, kin_status status, kin_system_outcome *outcome) {
    const kin_scheduler *scheduler = kin_scheduler_of(world);
    char message[KIN_ERROR_SIZE];
    const char *cause = kin_world_error(world, status);
    if (name)
        (void)snprintf(message, sizeof message, "system '%s' failed: %s", name, cause);
    else
        (void)snprintf(message, sizeof message, "%s", cause);
    world->error_status = KIN_OK; /* so that a later failure with no message does not reuse this message */
    if (world->monitor) world->monitor->on_failure(world->monitor->context, message);
    if (scheduler->on_error && scheduler->on_error(scheduler->error_context, name, message) == KIN_OK) return;
    if (!outcome->failed) (void)snprintf(outcome->message, sizeof outcome->message, "%s", message);
    outcome->failed = true;
}

static void pause_and_report(const kin_invocation *invocation, kin_status status, kin_system_outcome *outcome) {
    kin_world *world = invocation->call.world;
    kin_system *system = invocation->system;
    /*
     * Pause before reporting, so that the error handler can resume the system. If the system has been declared again
     * since the failed call began, it is not paused.
     */
    if (kin_scheduler_of(world)->on_error && system->declaration == invocation->declaration) system->paused = true;
    report(world, invocation->call.name, status, outcome);
}

/* Reports `status` if it is a failure. Returns whether it is KIN_OK. */
static inline bool check(const kin_invocation *invocation, kin_status status, kin_system_outcome *outcome) {
    if (status != KIN_OK) pause_and_report(invocation, status, outcome);
    return status == KIN_OK;
}

static inline bool invoke(kin_invocation *invocation, kin_system_fn callback, kin_system_outcome *outcome) {
    return !callback || check(invocation, callback(invocation->declaration->desc.context, &invocation->call), outcome);
}

static inline void play_back(const kin_invocation *invocation, kin_system_outcome *outcome) {
    kin_commands *commands = invocation->system->commands;
    if (commands) check(invocation, kin_commands_playback(commands, NULL), outcome);
}

static inline void finish(kin_invocation *invocation, kin_system_outcome *outcome) {
    invocation->call.dt = 0;
    invocation->call.argument = NULL;
    invoke(invocation, invocation->declaration->desc.finish, outcome);
    play_back(invocation, outcome);
}

typedef struct timing {
    double seconds;
    bool is_profiled;
    uint64_t zone;
} timing;

static inline timing start_timing(const kin_phase_run *run, const kin_system *system) {
    timing start = {.is_profiled = run->world->zones.profiler.begin != NULL};
    if (start.is_profiled) start.zone = kin_zone_begin(run->world, KIN_ZONE_SYSTEM, system->drawer.name, 0);
    start.seconds = run->now != 0 ? run->now : kin_stopwatch_read(&kin_scheduler_of(run->world)->stopwatch);
    return start;
}

static inline void stop_timing(kin_phase_run *run, kin_system *system, timing start) {
    run->now = kin_stopwatch_read(&kin_scheduler_of(run->world)->stopwatch);
    if (run->now > start.seconds) system->seconds += run->now - start.seconds;
    if (start.is_profiled) kin_zone_end(run->world, start.zone, 0);
}

static void defer(kin_phase_run *run, kin_system *system, const kin_declaration *declaration) {
    system->deferred = declaration;
    system->last_job = kin_jobs_last(run->world);
    /*
     * Hold back the failures of the jobs that this system scheduled, until finish_deferred. A later system may complete
     * all jobs, by saving the world or running a phase, and would otherwise receive those failures as its own.
     */
    kin_jobs_hold_failures(run->world, system->earlier_job + 1, system->last_job, true);
    kin_phase *phase = run->phase;
    *(phase->first_deferred ? &phase->last_deferred->next_deferred : &phase->first_deferred) = system;
    phase->last_deferred = system;
    system->next_deferred = NULL;
}

static void finish_deferred(kin_phase_run *run, kin_system *system) {
    kin_world *world = run->world;
    kin_invocation invocation = invocation_of(world, system, system->deferred);
    system->deferred = NULL;
    system->running = true;
    /*
     * Jobs scheduled before this system ran are delivered first and separately, so that a failure to apply their
     * changes is not blamed on this system.
     */
    kin_status status = kin_jobs_complete_quietly(world, system->earlier_job);
    if (status != KIN_OK) report(world, NULL, status, run->outcome);
    run->now = 0;
    const timing start = start_timing(run, system);
    kin_jobs_hold_failures(world, system->earlier_job + 1, system->last_job, false);
    kin_job job = system->job;
    system->job = 0;
    kin_drawer *outer = kin_drawer_enter(world, &system->drawer);
    if (job) check(&invocation, kin_job_complete(world, job), run->outcome);
    finish(&invocation, run->outcome);
    world->layout.drawer = outer;
    stop_timing(run, system, start);
    system->running = false;
}

void kin_phase_finish_deferred(kin_phase_run *run) {
    for (kin_system *system; (system = run->phase->first_deferred) != NULL;) {
        run->phase->first_deferred = system->next_deferred;
        finish_deferred(run, system);
    }
}

static kin_status visit_run(void *context, const kin_run *run) {
    const kin_invocation *invocation = context;
    const kin_system_desc *desc = &invocation->declaration->desc;
    return desc->each_run(desc->context, &invocation->call, run);
}

static kin_status run_task(void *context, kin_task *task) {
    kin_invocation invocation = *(const kin_invocation *)context;
    invocation.task = task;
    kin_status status = KIN_OK;
    for (kin_run run; status == KIN_OK && kin_task_next_run(task, &run);)
        status = visit_run(&invocation, &run);
    return status;
}

static kin_status walk(kin_invocation *invocation) {
    const kin_system_call *call = &invocation->call;
    if (!invocation->declaration->desc.parallel) return kin_query_each_run(&call->query, visit_run, invocation);
    kin_system *system = invocation->system;
    system->job_invocation = *invocation;
    system->job_invocation.system = NULL;
    invocation->deferring = true;
    kin_job_desc job = {.name = call->name,
                        .terms = call->query.terms,
                        .term_count = call->query.term_count,
                        .run = run_task,
                        .context = &system->job_invocation,
                        .parallel = true,
                        .whole_runs = true,
                        .draws = true,
                        .baseline = call->query.baseline};
    return kin_job_schedule(call->world, &job, &system->job);
}

/* Runs the system's `init`. Returns whether the rest of the run should follow. */
static bool initialise(kin_invocation *invocation, kin_system_outcome *outcome) {
    kin_system *system = invocation->system;
    system->initialised = true; /* set early, so that `destroy` runs if `init` removes its own system */
    system->initialised = invoke(invocation, invocation->declaration->desc.init, outcome);
    /*
     * If a script's `init` has declared its own system again, `self.query` in Lua is now the new declaration's query.
     * The rest of this run must therefore use the new declaration's callbacks and query too.
     */
    if (invocation->declaration->scripted && system->declaration->scripted) {
        invocation->declaration = system->declaration;
        invocation->call.query = system->declaration->query;
    }
    return system->initialised && !system->removed;
}

/* Lets the monitor hold the frame before a system. Returns whether the system is still to run. */
static bool ask_monitor(kin_phase_run *run, const kin_system *system) {
    const kin_monitor *monitor = run->world->monitor;
    if (kin_scheduler_of(run->world)->depth > 1) return true;
    monitor->before_system(monitor->context, system->declaration->desc.name);
    run->now = 0;
    return !system->removed && system->enabled && system->declaration->phase == run->phase;
}

void kin_system_run(kin_phase_run *run, kin_system *system, double dt) {
    kin_world *world = run->world;
    if (world->monitor && world->monitor->before_system && !ask_monitor(run, system)) return;
    kin_system_outcome *outcome = run->outcome;
    kin_invocation invocation = invocation_of(world, system, system->declaration);
    invocation.call.dt = dt;
    invocation.call.argument = run->argument;
    system->earlier_job = kin_scheduler_has_jobs(world) ? kin_jobs_last(world) : 0;
    system->running = true;
    kin_drawer *outer = kin_drawer_enter(world, &system->drawer);
    const timing start = start_timing(run, system);

    if (!system->declaration->desc.init || system->initialised || initialise(&invocation, outcome)) {
        const kin_system_desc *desc = &invocation.declaration->desc;
        system->calls++;
        if (invoke(&invocation, desc->update, outcome) && desc->each_run && !system->removed)
            check(&invocation, walk(&invocation), outcome);
    }
    if (invocation.deferring)
        defer(run, system, invocation.declaration);
    else
        finish(&invocation, outcome);
    world->layout.drawer = outer;
    stop_timing(run, system, start);
    system->running = false;
}

void kin_system_notify(kin_world *world, kin_system *system, kin_system_fn callback, kin_system_outcome *outcome) {
    kin_invocation invocation = invocation_of(world, system, system->declaration);
    kin_drawer *outer = kin_drawer_enter(world, &system->drawer);
    invoke(&invocation, callback, outcome);
    play_back(&invocation, outcome);
    world->layout.drawer = outer;
}

void kin_scheduler_report_delayed(kin_world *world, kin_status status, kin_system_outcome *outcome) {
    char cause[KIN_ERROR_SIZE];
    (void)snprintf(cause, sizeof cause, "%s", kin_world_error(world, status));
    (void)kin_job_complete(world, 0); /* so that kin_job_failure does not give an earlier job's message for this */
    report(world, NULL, kin_fail(world, status, "a delayed command failed: %s", cause), outcome);
}

void kin_scheduler_complete(kin_world *world, kin_system_outcome *outcome) {
    kin_status status = kin_world_complete(world);
    if (status != KIN_OK) report(world, NULL, status, outcome);
}
