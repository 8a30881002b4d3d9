/* Declares, removes and enables systems. A declaration made outside a transaction gets a transaction of its own. */
#include "storage/ageing.h"
#include "systems/frame_plan.h"

kin_system *kin_scheduler_find(const kin_world *world, const char *name) {
    const kin_schedule_name *found = kin_schedule_name_find(world, name);
    return found && found->system && !found->system->removed ? found->system : NULL;
}

kin_status kin_systems_begin(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_get_or_create(world);
    if (!scheduler) return KIN_ERR_NOMEM;
    if (scheduler->in_transaction) return kin_refuse(world, KIN_ERR_BUSY);
    if (scheduler->depth >= KIN_MAX_HOOK_DEPTH)
        return kin_fail(world, KIN_ERR_TOO_DEEP, "systems are nested more than %d levels deep", KIN_MAX_HOOK_DEPTH);
    scheduler->was_quitting = scheduler->quitting;
    scheduler->in_transaction = true;
    return KIN_OK;
}

/* In a transaction, saves the state that an abort restores. Call this before changing a system. */
static void touch(kin_scheduler *scheduler, kin_system *system) {
    if (!scheduler->in_transaction || system->touched) return;
    system->touched = true;
    system->was_enabled = system->enabled;
    system->was_paused = system->paused;
    system->next_touched = scheduler->touched;
    scheduler->touched = system;
}

static kin_system *take_touched(kin_scheduler *scheduler) {
    kin_system *system = scheduler->touched;
    if (!system) return NULL;
    scheduler->touched = system->next_touched;
    system->touched = false;
    return system;
}

uint64_t kin_systems_new_group(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_get_or_create(world);
    return scheduler ? ++scheduler->last_group : 0;
}

void kin_system_place(kin_world *world, const char *name, uint64_t group, uint64_t serial) {
    kin_system *system = kin_scheduler_find(world, name);
    if (!system) return;
    system->declaration->group = group;
    system->declaration->serial = serial;
    system->declaration->phase->sorted = false;
}

void kin_systems_commit(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    for (kin_system *system; (system = take_touched(scheduler)) != NULL;) {
        if (system->committed && system->committed != system->declaration) {
            kin_declaration_retire(scheduler, system->committed);
            kin_system_queue_callback(scheduler, system);
        }
        system->committed = system->declaration;
        if (system->removed) kin_system_end(scheduler, system, true);
    }
    kin_frame_plan_end_transaction(world, true);
    scheduler->in_transaction = false;
}

void kin_systems_abort(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    for (kin_system *system; (system = take_touched(scheduler)) != NULL;) {
        if (!system->committed) {
            kin_system_end(scheduler, system, false);
            continue;
        }
        if (system->committed != system->declaration) kin_declaration_retire(scheduler, system->declaration);
        system->declaration = system->committed;
        kin_system_set_removed(scheduler, system, false);
        system->enabled = system->was_enabled;
        system->paused = system->was_paused;
    }
    kin_frame_plan_end_transaction(world, false);
    scheduler->quitting = scheduler->was_quitting;
    scheduler->in_transaction = false;
    kin_scheduler_sweep(world);
}

static kin_status stage(kin_world *world, const kin_system_desc *desc, bool scripted, kin_declaration **staged) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    kin_declaration *declaration = NULL;
    kin_status status = kin_declaration_new(world, desc, &declaration);
    if (status != KIN_OK) return status;
    /* `name->system` may be a system that the open transaction has removed. Declaring it again cancels the removal. */
    kin_system *system = declaration->name->system ? declaration->name->system : kin_system_new(world);
    if (!system) {
        kin_declaration_free(world, declaration);
        return KIN_ERR_NOMEM;
    }
    touch(scheduler, system);
    kin_declaration *old = system->declaration;
    declaration->system = declaration->name->system = system;
    declaration->scripted = scripted;
    system->drawer.name = declaration->name->text;
    declaration->group = old ? old->group : ++scheduler->last_group;
    declaration->serial = old ? old->serial : 0;
    if (old && old != system->committed) kin_declaration_retire(scheduler, old);
    system->declaration = *staged = declaration;
    system->paused = false;
    kin_system_set_removed(scheduler, system, false);
    return KIN_OK;
}

static bool is_in_transaction(const kin_world *world) {
    return kin_scheduler_of(world) && kin_scheduler_of(world)->in_transaction;
}

static kin_status declare_alone(kin_world *world, const kin_system_desc *desc, bool scripted) {
    kin_declaration *staged = NULL;
    kin_status status = kin_systems_begin(world);
    if (status != KIN_OK) return status;
    status = stage(world, desc, scripted, &staged);
    if (status == KIN_OK) status = kin_systems_check(world);
    if (status != KIN_OK) {
        if (staged) staged->desc.release = NULL; /* after a failure the caller still owns the context */
        kin_systems_abort(world);
        return status;
    }
    kin_systems_commit(world);
    return KIN_OK;
}

static kin_status declare(kin_world *world, const kin_system_desc *desc, bool scripted) {
    kin_declaration *staged = NULL;
    if (is_in_transaction(world)) return stage(world, desc, scripted, &staged);
    kin_status status = declare_alone(world, desc, scripted);
    if (status == KIN_ERR_NOMEM && kin_storage_reclaim(world)) status = declare_alone(world, desc, scripted);
    return status == KIN_OK ? kin_systems_notify(world) : status;
}

kin_status kin_system_declare(kin_world *world, const kin_system_desc *desc) {
    return declare(world, desc, false);
}

bool kin_system_is_native(const kin_world *world, const char *name) {
    const kin_system *system = kin_scheduler_find(world, name);
    return system && !system->declaration->scripted;
}

kin_status kin_system_declare_scripted(kin_world *world, const kin_system_desc *desc) {
    if (!kin_system_is_native(world, desc->name)) return declare(world, desc, true);
    return kin_fail(world, KIN_ERR_ARGUMENT, "system '%s' is declared in C, so a script cannot declare it", desc->name);
}

kin_status kin_system_remove(kin_world *world, const char *name) {
    kin_system *system = kin_scheduler_find(world, name);
    if (!system) return KIN_MISSING;
    kin_scheduler *scheduler = kin_scheduler_of(world);
    if (scheduler->in_transaction) {
        touch(scheduler, system);
        kin_system_set_removed(scheduler, system, true);
        return KIN_OK;
    }
    if (scheduler->depth >= KIN_MAX_HOOK_DEPTH) return kin_refuse(world, KIN_ERR_TOO_DEEP);
    kin_system_end(scheduler, system, true);
    return kin_systems_notify(world);
}

kin_status kin_system_enable(kin_world *world, const char *name, bool enabled) {
    kin_system *system = kin_scheduler_find(world, name);
    if (!system) return KIN_MISSING;
    touch(kin_scheduler_of(world), system);
    system->enabled = enabled;
    if (enabled) system->paused = false;
    return KIN_OK;
}

static bool describe(const kin_system *system, kin_system_info *info) {
    if (system && info) {
        const kin_system_desc *desc = &system->declaration->desc;
        *info = (kin_system_info){desc->name,      desc->phase,    system->calls,  system->seconds,
                                  system->enabled, system->paused, desc->transient};
    }
    return system != NULL;
}

bool kin_system_find(const kin_world *world, const char *name, kin_system_info *info) {
    return describe(kin_scheduler_find(world, name), info);
}

bool kin_system_at(const kin_world *world, size_t index, kin_system_info *info) {
    return describe(kin_scheduler_at(world, index), info);
}

void *kin_system_context(const kin_world *world, const char *name) {
    const kin_system *system = kin_scheduler_find(world, name);
    return system ? system->declaration->desc.context : NULL;
}
