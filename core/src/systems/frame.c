/* Frames and phases: which systems are due, and how often. */
#include "commands/delays.h"
#include "kin/clock.h"
#include "storage/ageing.h"
#include "storage/reach.h"
#include "systems/frame_plan.h"

#include <float.h>
#include <math.h>

/* Advances a timer by `dt`, and returns how many periods are due, up to `limit`. Periods over the limit are lost. */
static uint32_t take_due_periods(kin_timer *timer, double dt, double period, uint32_t limit) {
    timer->owed += dt;
    timer->elapsed += dt;
    double due = floor(timer->owed / period + KIN_TIMER_TOLERANCE);
    if (due < 1) return 0;
    timer->owed -= due * period;
    if (!(fabs(timer->owed) < period)) timer->owed = 0; /* the time was too large for an accurate remainder */
    return due < limit ? (uint32_t)due : limit;
}

/* Advances the system's timer, and sets how many runs are due and their `dt`. */
static void advance_timer(kin_system *system, double dt) {
    const kin_system_desc *desc = &system->declaration->desc;
    kin_timer *timer = &system->timer;
    if (desc->fixed > 0) {
        system->steps_left = take_due_periods(timer, dt, desc->fixed, desc->max_steps);
        system->step_dt = desc->fixed;
    } else if (desc->every > 0) {
        system->steps_left = take_due_periods(timer, dt, desc->every, 1);
        system->step_dt = timer->elapsed;
    } else {
        system->steps_left = 1;
        system->step_dt = dt;
    }
    if (system->steps_left > 0) timer->elapsed = 0;
    system->timer_advanced = true;
}

/* Returns whether the system can run now. An earlier system may have removed it, or moved it to another phase. */
static inline bool is_ready(const kin_phase_run *run, const kin_system *system) {
    const kin_declaration *declaration = system->declaration;
    if (system->removed || !system->enabled || system->paused || system->running) return false;
    if (declaration->phase != run->phase) return false;
    for (size_t i = 0; i < declaration->desc.required_count; i++)
        if (kin_type_population(run->world, declaration->desc.required[i]) == 0) return false;
    return true;
}

/*
 * Runs a system that has a timer once, if a run is due, and returns whether more runs are due. `dt` is the part of the
 * frame's time that earlier steps have not used. The timer advances by it the first time that the system is ready.
 */
static bool take_step(kin_phase_run *run, kin_system *system, double dt) {
    bool ready = is_ready(run, system) && !system->deferred;
    if (ready && !system->timer_advanced) advance_timer(system, dt);
    bool due = system->steps_left > 0;
    if (due) system->steps_left--;
    if (due && ready)
        kin_system_run(run, system, system->step_dt);
    else
        run->now = 0;
    return system->steps_left > 0;
}

/*
 * Runs the system at `first`, which has a timer, and the systems directly after it that have the same `fixed`, one step
 * of each in turn. Returns the position after them. A system that becomes ready meanwhile runs for the remaining time.
 */
static size_t run_timed_group(kin_phase_run *run, size_t first, double dt) {
    const kin_system_array *order = &run->phase->order;
    double period = order->items[first]->declaration->desc.fixed;
    size_t end = first + 1;
    while (period > 0 && end < order->count && order->items[end]->declaration->desc.fixed == period)
        end++;
    for (size_t i = first; i < end; i++) {
        order->items[i]->steps_left = 0;
        order->items[i]->timer_advanced = false;
    }
    for (uint64_t step = 0;; step++) {
        double taken = (double)step * period, left = dt > taken ? dt - taken : 0;
        bool more = false, deferred = false;
        for (size_t i = first; i < end && !run->outcome->failed; i++) {
            more |= take_step(run, order->items[i], left);
            deferred |= order->items[i]->deferred != NULL;
        }
        if (!more || run->outcome->failed) return end;
        if (deferred) kin_phase_finish_deferred(run);
    }
}

/* Runs the systems of a sorted phase once. Then it finishes those that deferred their `finish` to the phase's end. */
static inline void run_systems(kin_phase_run *run, double dt) {
    kin_phase *phase = run->phase;
    phase->running = true;
    for (size_t i = 0; i < phase->order.count && !run->outcome->failed;) {
        kin_system *system = phase->order.items[i];
        if (kin_has_timer(&system->declaration->desc)) {
            i = run_timed_group(run, i, dt);
            continue;
        }
        if (is_ready(run, system) && !system->deferred)
            kin_system_run(run, system, dt);
        else
            run->now = 0;
        i++;
    }
    if (phase->first_deferred) kin_phase_finish_deferred(run);
    phase->running = false;
}

static inline kin_status prepare_phase(kin_world *world, kin_phase *phase, double dt) {
    if (phase->running) return kin_fail(world, KIN_ERR_BUSY, "the phase '%s' is running already", phase->name->text);
    kin_status status = phase->sorted ? KIN_OK : kin_phase_sort(world, phase);
    if (status != KIN_OK || !phase->timed || (isfinite(dt) && dt >= 0)) return status;
    return kin_fail(world, KIN_ERR_ARGUMENT, "system '%s' has a timer, so the phase '%s' needs the time passed",
                    phase->timed->declaration->desc.name, phase->name->text);
}

/* `phase` is NULL if no declaration names it. Such a phase still completes the jobs. */
static kin_status run_phase(kin_world *world, kin_phase *phase, double dt, void *argument) {
    kin_status status = phase ? prepare_phase(world, phase, dt) : KIN_OK;
    if (status != KIN_OK) return status;

    kin_scheduler *scheduler = kin_scheduler_of(world);
    kin_system_outcome outcome;
    outcome.failed = false;
    scheduler->depth++;
    if (phase) run_systems(&(kin_phase_run){world, phase, argument, &outcome, 0}, dt);
    if (kin_scheduler_has_jobs(world)) kin_scheduler_complete(world, &outcome);
    scheduler->depth--;
    kin_scheduler_sweep(world);
    return kin_outcome_status(world, &outcome);
}

static inline kin_status check_can_run(kin_world *world) {
    const kin_scheduler *scheduler =
        kin_scheduler_of(world) ? kin_scheduler_of(world) : kin_scheduler_get_or_create(world);
    if (!scheduler) return KIN_ERR_NOMEM;
    if (scheduler->in_transaction || (world->layout.guard & KIN_GUARD_SEALED)) return kin_refuse(world, KIN_ERR_SEALED);
    if (world->layout.hook_depth) return kin_refuse(world, KIN_ERR_BUSY);
    return scheduler->depth < KIN_MAX_HOOK_DEPTH ? KIN_OK : kin_refuse(world, KIN_ERR_TOO_DEEP);
}

kin_status kin_run_phase(kin_world *world, const char *phase, double dt, void *argument) {
    if (!phase) return kin_refuse(world, KIN_ERR_ARGUMENT);
    kin_status status = check_can_run(world);
    if (status != KIN_OK) return status;
    const kin_schedule_name *name = kin_schedule_name_find(world, phase);
    status = run_phase(world, name ? name->phase : NULL, dt, argument);
    kin_ageing_step(world);
    return status;
}

/* Runs a phase of the frame's plan: once, or once for each of its fixed steps that is due. */
static kin_status run_planned(kin_world *world, kin_planned_phase *planned, double dt) {
    uint32_t steps = 1;
    if (planned->options && planned->options->fixed > 0) {
        steps = take_due_periods(&planned->timer, dt, planned->options->fixed, planned->options->max_steps);
        dt = planned->options->fixed;
    }
    kin_status status = KIN_OK;
    for (; steps > 0 && status == KIN_OK && kin_phase_is_planned(planned); steps--)
        status = run_phase(world, planned->name->phase, dt, NULL);
    return status;
}

static kin_status run_plan(kin_world *world, kin_frame_plan *plan, double dt) {
    kin_frame_plan_prepare(world);
    kin_status status = KIN_OK;
    plan->in_frame = true;
    for (size_t i = 0; i < plan->order.count && status == KIN_OK; i++)
        status = run_planned(world, plan->order.items[i], dt);
    plan->in_frame = false;
    return status;
}

static kin_status run_built_in(kin_world *world, const kin_scheduler *scheduler, double dt) {
    kin_status status = KIN_OK;
    for (size_t i = 0; i < KIN_BUILT_IN_PHASES && status == KIN_OK; i++)
        if (scheduler->built_in[i] || kin_scheduler_has_jobs(world))
            status = run_phase(world, scheduler->built_in[i], dt, NULL);
    return status;
}

/*
 * Plays back one of the buffers that are due. It counts as played from the start, so that hooks cannot record commands
 * that would never be played. Returns false if it has to stay due, because the world refuses all changes now.
 */
static bool play_due(kin_world *world, kin_command_buffer *buffer, kin_system_outcome *outcome) {
    if (buffer->users) {
        kin_scheduler_complete(world, outcome);
        return kin_delays_first_due(world) != buffer || !buffer->users;
    }
    kin_status status = kin_commands_allowed(world);
    if (status == KIN_OK) status = kin_commands_prepare_playback(buffer);
    const bool is_played = status == KIN_OK;
    if (is_played) {
        kin_delays_remove(buffer);
        status = kin_commands_playback(&buffer->commands, NULL);
    }
    if (status != KIN_OK) kin_scheduler_report_delayed(world, status, outcome);
    return is_played;
}

static kin_status play_delayed(kin_world *world, kin_scheduler *scheduler) {
    kin_system_outcome outcome;
    outcome.failed = false;
    kin_delays_advance(world);
    scheduler->depth++;
    for (kin_command_buffer *buffer; (buffer = kin_delays_first_due(world)) && play_due(world, buffer, &outcome);) {
    }
    scheduler->depth--;
    kin_scheduler_sweep(world);
    return kin_outcome_status(world, &outcome);
}

double kin_time(const kin_world *world) {
    return world->layout.time;
}

kin_status kin_update(kin_world *world, double dt) {
    if (!isfinite(dt) || dt < 0)
        return kin_fail(world, KIN_ERR_ARGUMENT, "dt must be a finite number of seconds, 0 or more; got %g", dt);
    kin_status status = check_can_run(world);
    if (status != KIN_OK) return status;
    kin_scheduler *scheduler = kin_scheduler_of(world);
    if (scheduler->depth > 0) return kin_fail(world, KIN_ERR_BUSY, "a system cannot start another frame");
    if (world->types.reach) kin_reach_warn(world);
    scheduler->frame++;
    const double time = world->layout.time + dt;
    world->layout.time = time < DBL_MAX ? time : DBL_MAX;
    if (kin_delays_of(world)) status = play_delayed(world, scheduler);
    if (status == KIN_OK)
        status = scheduler->plan ? run_plan(world, scheduler->plan, dt) : run_built_in(world, scheduler, dt);
    kin_ageing_step(world);
    return status;
}

bool kin_systems_running(const kin_world *world) {
    return kin_scheduler_of(world) && kin_scheduler_of(world)->depth > 0;
}
