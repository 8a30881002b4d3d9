/* Declares and removes the phases that kin_update runs. These changes join the scheduler's transactions. */
#include "systems/frame_plan.h"

#include "storage/ageing.h"

#include <assert.h>
#include <math.h>
#include <string.h>

static kin_frame_plan *plan_of(const kin_world *world) {
    return kin_scheduler_of(world) ? kin_scheduler_of(world)->plan : NULL;
}

kin_planned_phase *kin_frame_plan_find(const kin_world *world, const char *name) {
    const kin_schedule_name *found = kin_schedule_name_find(world, name);
    return found && found->planned && found->planned->options ? found->planned : NULL;
}

/* ---- Options ---- */

static size_t options_size(size_t rule_count) {
    return sizeof(kin_phase_options) + rule_count * sizeof(kin_schedule_name *);
}

static void free_options(kin_world *world, kin_phase_options *options) {
    if (!options) return;
    size_t count = options->rule_count[KIN_BEFORE] + options->rule_count[KIN_AFTER];
    for (size_t i = 0; i < count && options->rules[i]; i++)
        kin_schedule_name_drop(world, options->rules[i]);
    kin_free(world, options, options_size(count));
}

static kin_phase_options *new_options(kin_world *world, const kin_phase_desc *desc, bool scripted) {
    size_t count = desc->before_count + desc->after_count;
    kin_phase_options *options = kin_alloc_zeroed(world, options_size(count));
    if (!options) return NULL;
    options->fixed = desc->fixed;
    options->max_steps = desc->max_steps ? desc->max_steps : KIN_DEFAULT_MAX_STEPS;
    options->scripted = scripted;
    options->rule_count[KIN_BEFORE] = desc->before_count;
    options->rule_count[KIN_AFTER] = desc->after_count;
    for (size_t i = 0; i < count; i++) {
        const char *name = i < desc->before_count ? desc->before[i] : desc->after[i - desc->before_count];
        options->rules[i] = kin_schedule_name_use(world, name);
        if (options->rules[i]) continue;
        free_options(world, options);
        return NULL;
    }
    return options;
}

/* Replaces a phase's options in the open transaction. NULL removes the phase. */
static void set_options(kin_world *world, kin_planned_phase *phase, kin_phase_options *options) {
    if (phase->options != phase->committed) free_options(world, phase->options);
    phase->options = options;
    plan_of(world)->touched = true;
}

/* ---- The plan's phases ---- */

/* Appends a phase that has no options yet. Returns NULL if there is no memory. */
static kin_planned_phase *add_phase(kin_world *world, kin_frame_plan *plan, const char *name) {
    if (!KIN_RESERVE(world, plan->phases, 1) ||
        !KIN_RESERVE(world, plan->order, plan->phases.count + 1 - plan->order.count))
        return NULL;
    kin_planned_phase *phase = kin_alloc_zeroed(world, sizeof *phase);
    if (phase) phase->name = kin_schedule_name_use(world, name);
    if (!phase || !phase->name) {
        kin_free(world, phase, sizeof *phase);
        return NULL;
    }
    phase->index = (uint32_t)plan->phases.count;
    plan->touched = true;
    return phase->name->planned = plan->phases.items[plan->phases.count++] = phase;
}

static void free_phase(kin_world *world, kin_planned_phase *phase) {
    if (phase->options != phase->committed) free_options(world, phase->options);
    free_options(world, phase->committed);
    phase->name->planned = NULL;
    kin_schedule_name_drop(world, phase->name);
    kin_free(world, phase, sizeof *phase);
}

void kin_frame_plan_free(kin_world *world) {
    kin_frame_plan *plan = plan_of(world);
    if (!plan) return;
    for (size_t i = 0; i < plan->phases.count; i++)
        free_phase(world, plan->phases.items[i]);
    KIN_RELEASE(world, plan->phases);
    KIN_RELEASE(world, plan->order);
    kin_free(world, plan, sizeof *plan);
    kin_scheduler_of(world)->plan = NULL;
}

static kin_frame_plan *get_or_create_plan(kin_world *world) {
    static const char *const built_in[KIN_BUILT_IN_PHASES] = {KIN_PRE_UPDATE, KIN_UPDATE, KIN_POST_UPDATE};
    if (plan_of(world)) return plan_of(world);
    kin_frame_plan *plan = kin_scheduler_of(world)->plan = kin_alloc_zeroed(world, sizeof *plan);
    for (size_t i = 0; plan && i < KIN_BUILT_IN_PHASES; i++) {
        if (add_phase(world, plan, built_in[i])) continue;
        kin_frame_plan_free(world);
        return NULL;
    }
    return plan;
}

static void drop_removed(kin_world *world, kin_frame_plan *plan) {
    uint32_t kept = 0;
    for (size_t i = 0; i < plan->phases.count; i++) {
        kin_planned_phase *phase = plan->phases.items[i];
        if (kin_phase_is_planned(phase)) {
            phase->index = kept;
            plan->phases.items[kept++] = phase;
        } else {
            free_phase(world, phase);
        }
    }
    plan->phases.count = kept;
    plan->order.count = 0;
}

void kin_frame_plan_prepare(kin_world *world) {
    kin_frame_plan *plan = plan_of(world);
    if (plan->sorted) return;
    drop_removed(world, plan);
    plan->sorted = kin_frame_plan_sort(world, plan, &plan->order) == KIN_OK;
    assert(plan->sorted); /* no transaction with a cycle is committed */
}

kin_status kin_frame_plan_check(kin_world *world) {
    const kin_frame_plan *plan = plan_of(world);
    return plan && plan->touched ? kin_frame_plan_sort(world, plan, NULL) : KIN_OK;
}

void kin_frame_plan_end_transaction(kin_world *world, bool commit) {
    kin_frame_plan *plan = plan_of(world);
    if (!plan || !plan->touched) return;
    for (size_t i = 0; i < plan->phases.count; i++) {
        kin_planned_phase *phase = plan->phases.items[i];
        if (phase->options != phase->committed) free_options(world, commit ? phase->committed : phase->options);
        phase->options = phase->committed = commit ? phase->options : phase->committed;
        if (!phase->options) phase->timer = (kin_timer){0};
    }
    plan->touched = plan->sorted = false;
    if (!plan->in_frame) drop_removed(world, plan);
}

/* ---- Declaring ---- */

static const char *find_fault(const kin_phase_desc *desc) {
    if (!kin_schedule_are_names(desc->before, desc->before_count)) return "`before` must hold names of phases";
    if (!kin_schedule_are_names(desc->after, desc->after_count)) return "`after` must hold names of phases";
    if (!isfinite(desc->fixed) || desc->fixed < 0) return "`fixed` must be a positive number of seconds";
    return desc->max_steps && desc->fixed == 0 ? "`max_steps` needs `fixed`" : NULL;
}

static kin_status stage(kin_world *world, const kin_phase_desc *desc, bool scripted) {
    kin_frame_plan *plan = get_or_create_plan(world);
    if (!plan) return KIN_ERR_NOMEM;
    const kin_schedule_name *name = kin_schedule_name_find(world, desc->name);
    kin_planned_phase *phase = name ? name->planned : NULL;
    if (!phase && plan->phases.count == KIN_MAX_PHASES)
        return kin_fail(world, KIN_ERR_LIMIT, "a frame has at most %d phases", KIN_MAX_PHASES);
    if (!phase) phase = add_phase(world, plan, desc->name);
    kin_phase_options *options = phase ? new_options(world, desc, scripted) : NULL;
    if (!options) return KIN_ERR_NOMEM;
    if (!phase->options && !phase->committed) {
        phase->group = ++kin_scheduler_of(world)->last_group;
        phase->serial = 0;
    }
    set_options(world, phase, options);
    return KIN_OK;
}

static kin_status declare_alone(kin_world *world, const kin_phase_desc *desc, bool scripted) {
    kin_status status = kin_systems_begin(world);
    if (status != KIN_OK) return status;
    status = stage(world, desc, scripted);
    if (status == KIN_OK) status = kin_systems_check(world);
    (status == KIN_OK ? kin_systems_commit : kin_systems_abort)(world);
    return status;
}

static kin_status declare(kin_world *world, const kin_phase_desc *desc, bool scripted) {
    if (!desc || !kin_schedule_are_names(&desc->name, 1))
        return kin_fail(world, KIN_ERR_ARGUMENT, "the name of a phase must have 1 to 255 bytes");
    const char *fault = find_fault(desc);
    if (fault) return kin_fail(world, KIN_ERR_ARGUMENT, "phase '%s': %s", desc->name, fault);
    if (kin_check_not_migrating(world) != KIN_OK) return KIN_ERR_BUSY;
    if (kin_scheduler_of(world) && kin_scheduler_of(world)->in_transaction) return stage(world, desc, scripted);
    kin_status status = declare_alone(world, desc, scripted);
    return status == KIN_ERR_NOMEM && kin_storage_reclaim(world) ? declare_alone(world, desc, scripted) : status;
}

kin_status kin_phase_declare(kin_world *world, const kin_phase_desc *desc) {
    return declare(world, desc, false);
}

static bool is_native(const kin_world *world, const char *name) {
    const kin_planned_phase *phase = kin_frame_plan_find(world, name);
    return phase && !phase->options->scripted;
}

kin_status kin_phase_declare_scripted(kin_world *world, const kin_phase_desc *desc) {
    if (!is_native(world, desc->name)) return declare(world, desc, true);
    return kin_fail(world, KIN_ERR_ARGUMENT, "phase '%s' is declared in C, so a script cannot declare it", desc->name);
}

kin_status kin_phase_remove(kin_world *world, const char *name) {
    kin_planned_phase *phase = kin_frame_plan_find(world, name);
    if (!phase) return KIN_MISSING;
    set_options(world, phase, NULL);
    if (!kin_scheduler_of(world)->in_transaction) kin_frame_plan_end_transaction(world, true);
    return KIN_OK;
}

void kin_phase_remove_scripted(kin_world *world, const char *name) {
    if (!is_native(world, name)) (void)kin_phase_remove(world, name);
}

void kin_phase_place(kin_world *world, const char *name, uint64_t group, uint64_t serial) {
    kin_planned_phase *phase = kin_frame_plan_find(world, name);
    if (!phase) return;
    phase->group = group;
    phase->serial = serial;
    plan_of(world)->sorted = false;
}

kin_status kin_phase_alpha(const kin_world *world, const char *name, double *alpha) {
    const kin_planned_phase *phase = kin_frame_plan_find(world, name);
    if (!phase || phase->options->fixed == 0) return KIN_MISSING;
    /* The timer may owe slightly less than 0 through rounding, and over a step if the step has just been shortened. */
    *alpha = phase->timer.owed > 0 ? fmod(phase->timer.owed, phase->options->fixed) / phase->options->fixed : 0;
    return KIN_OK;
}
