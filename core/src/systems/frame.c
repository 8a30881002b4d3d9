/* Frames and phases: which systems are due, and how often. */
#include "systems/scheduler.h"

#include <math.h>
#include <string.h>

/* As a share of a period. Without it, ten frames of 0.1 s would fall just short of one second. */
static const double TIMER_TOLERANCE = 1e-6;

static bool is_ready(const kin_world *world, const kin_system *system) {
    if (system->removed || !system->enabled || system->paused) return false;
    const kin_system_desc *desc = &system->declaration->desc;
    for (size_t i = 0; i < desc->required_count; i++)
        if (kin_type_population(world, desc->required[i]) == 0) return false;
    return true;
}

/* Advances the timer, and returns how many runs are due; `*dt` becomes theirs. Whole periods never carry over. */
static uint32_t take_due_runs(kin_system *system, double *dt) {
    const kin_system_desc *desc = &system->declaration->desc;
    if (!kin_has_timer(desc)) return 1;
    kin_timer *timer = &system->timer;
    double period = desc->every > 0 ? desc->every : desc->fixed;
    timer->owed += *dt;
    timer->elapsed += *dt;
    double due = floor(timer->owed / period + TIMER_TOLERANCE);
    if (due < 1) return 0;
    timer->owed -= due * period;
    if (!(fabs(timer->owed) < period)) timer->owed = 0; /* the time was too long to count in such periods */
    *dt = desc->every > 0 ? timer->elapsed : period;
    timer->elapsed = 0;
    if (desc->every > 0) return 1;
    return due < desc->max_steps ? (uint32_t)due : desc->max_steps;
}

/* Ends the deferred runs of one phase, among the first `count` systems. */
static void settle(kin_world *world, const char *phase, size_t count, kin_outcome *outcome) {
    for (size_t i = 0; i < count; i++) {
        kin_system *system = kin_scheduler_of(world)->order.items[i];
        if (!system->deferred || strcmp(system->deferred->desc.phase, phase) != 0) continue;
        bool was_running = system->running;
        system->running = true;
        kin_system_settle(world, system, outcome);
        system->running = was_running;
    }
}

static void run_when_due(kin_world *world, size_t position, double dt, void *argument, kin_outcome *outcome) {
    kin_system *system = kin_scheduler_of(world)->order.items[position];
    if (!is_ready(world, system)) return;
    system->running = true;
    for (uint32_t runs = take_due_runs(system, &dt); runs > 0; runs--) {
        kin_system_run(world, system, dt, argument, outcome);
        if (runs > 1 && system->deferred) settle(world, system->deferred->desc.phase, position + 1, outcome);
        if (outcome->failed || !is_ready(world, system)) break;
    }
    system->running = false;
}

static bool is_in_phase(const kin_system *system, const char *phase) {
    return strcmp(system->declaration->desc.phase, phase) == 0;
}

static kin_status check_phase(kin_world *world, const char *phase, double dt) {
    const kin_system_array *order = &kin_scheduler_of(world)->order;
    for (size_t i = 0; i < order->count; i++) {
        const kin_system *system = order->items[i];
        const kin_system_desc *desc = &system->declaration->desc;
        bool lacks_time = kin_has_timer(desc) && !system->removed && !(isfinite(dt) && dt >= 0);
        if ((!lacks_time && !system->running && !system->deferred) || !is_in_phase(system, phase)) continue;
        if (!lacks_time) return kin_fail(world, KIN_ERR_BUSY, "the phase '%s' is running already", phase);
        return kin_fail(world, KIN_ERR_ARGUMENT, "system '%s' has a timer, so the phase '%s' needs the time passed",
                        desc->name, phase);
    }
    return KIN_OK;
}

static kin_status run_phase(kin_world *world, const char *phase, double dt, void *argument) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    kin_scheduler_sweep(world);
    kin_status status = scheduler->sorted ? KIN_OK : kin_scheduler_sort(world);
    if (status == KIN_OK) status = check_phase(world, phase, dt);
    if (status != KIN_OK) return status;

    kin_outcome outcome;
    outcome.failed = false;
    scheduler->depth++;
    for (size_t i = 0; i < scheduler->order.count && !outcome.failed; i++) {
        kin_system *system = scheduler->order.items[i];
        if (!system->running && !system->deferred && is_in_phase(system, phase))
            run_when_due(world, i, dt, argument, &outcome);
    }
    settle(world, phase, scheduler->order.count, &outcome);
    kin_scheduler_complete(world, &outcome);
    scheduler->depth--;
    kin_scheduler_sweep(world);
    return kin_outcome_status(world, &outcome);
}

static kin_status check_can_run(kin_world *world) {
    const kin_scheduler *scheduler = kin_scheduler_need(world);
    if (!scheduler) return KIN_ERR_NOMEM;
    if (scheduler->batching || (world->layout.guard & KIN_GUARD_SEALED)) return kin_refuse(world, KIN_ERR_SEALED);
    if (world->layout.hook_depth) return kin_refuse(world, KIN_ERR_BUSY);
    return scheduler->depth < KIN_MAX_HOOK_DEPTH ? KIN_OK : kin_refuse(world, KIN_ERR_TOO_DEEP);
}

kin_status kin_run_phase(kin_world *world, const char *phase, double dt, void *argument) {
    if (!phase) return kin_refuse(world, KIN_ERR_ARGUMENT);
    kin_status status = check_can_run(world);
    return status == KIN_OK ? run_phase(world, phase, dt, argument) : status;
}

kin_status kin_update(kin_world *world, double dt) {
    if (!isfinite(dt) || dt < 0)
        return kin_fail(world, KIN_ERR_ARGUMENT, "dt must be a finite number of seconds, 0 or more; got %g", dt);
    kin_status status = check_can_run(world);
    if (status != KIN_OK) return status;
    if (kin_systems_running(world)) return kin_fail(world, KIN_ERR_BUSY, "a system cannot start another frame");
    kin_scheduler_of(world)->frame++;
    static const char *const phases[] = {KIN_PRE_UPDATE, KIN_UPDATE, KIN_POST_UPDATE};
    for (size_t i = 0; i < sizeof phases / sizeof *phases && status == KIN_OK; i++)
        status = run_phase(world, phases[i], dt, NULL);
    return status;
}

bool kin_systems_running(const kin_world *world) {
    return kin_scheduler_of(world) && kin_scheduler_of(world)->depth > 0;
}
