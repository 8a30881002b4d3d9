/* Which systems a world has. Every change is part of a batch, if only one of its own. */
#include "systems/scheduler.h"

#include <string.h>

static void retire(kin_scheduler *scheduler, kin_declaration *declaration) {
    declaration->next_retired = scheduler->retired;
    scheduler->retired = declaration;
    scheduler->changed = true;
}

static void free_system(kin_world *world, kin_system *system) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    if (system->committed && system->committed != system->declaration) retire(scheduler, system->committed);
    retire(scheduler, system->declaration);
    kin_commands_free(system->commands);
    kin_free(world, system, sizeof *system);
}

static void free_retired(kin_world *world, kin_scheduler *scheduler) {
    while (scheduler->retired) {
        kin_declaration *declaration = scheduler->retired;
        scheduler->retired = declaration->next_retired;
        if (declaration->desc.release) declaration->desc.release(declaration->desc.context);
        kin_free(world, declaration, declaration->size);
    }
}

static bool is_finished(const kin_system *system) {
    return system->removed && !system->owes_destroy;
}

void kin_scheduler_sweep(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    if (!scheduler->changed || scheduler->depth || scheduler->batching) return;
    scheduler->order.count = 0;
    scheduler->sorted = false;
    size_t kept = 0;
    for (size_t i = 0; i < scheduler->systems.count; i++) {
        kin_system *system = scheduler->systems.items[i];
        if (is_finished(system))
            free_system(world, system);
        else
            scheduler->systems.items[kept++] = system;
    }
    scheduler->systems.count = kept;
    free_retired(world, scheduler);
    scheduler->changed = false;
}

static bool awaits_init(const kin_system *system) {
    return system->declaration->desc.init && !system->initialised && system->calls == 0;
}

static void mark_removed(kin_system *system) {
    system->removed = system->was_removed = true;
    system->owes_destroy = true;
    system->owes_reload = false;
}

static void notify(kin_world *world, kin_system *system, bool *owed, kin_system_fn callback, kin_outcome *outcome) {
    if (!*owed) return;
    *owed = false;
    if (callback && !awaits_init(system)) kin_system_notify(world, system, callback, outcome);
}

kin_status kin_systems_notify(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    kin_outcome outcome = {0};
    scheduler->depth++;
    for (size_t i = scheduler->systems.count; i-- > 0;) {
        kin_system *system = scheduler->systems.items[i];
        notify(world, system, &system->owes_destroy, system->declaration->desc.destroy, &outcome);
    }
    for (size_t i = 0; i < scheduler->systems.count; i++) {
        kin_system *system = scheduler->systems.items[i];
        notify(world, system, &system->owes_reload, system->declaration->desc.reload, &outcome);
    }
    scheduler->depth--;
    scheduler->changed = true;
    kin_scheduler_sweep(world);
    return kin_outcome_status(world, &outcome);
}

static kin_status close_scheduler(kin_world *world, void *state) {
    kin_scheduler *scheduler = state;
    if (scheduler->depth || scheduler->batching)
        return kin_fail(world, KIN_ERR_BUSY, "a world cannot be closed by one of its systems");
    for (size_t i = 0; i < scheduler->systems.count; i++)
        if (!scheduler->systems.items[i]->removed) mark_removed(scheduler->systems.items[i]);
    return kin_systems_notify(world);
}

static void free_scheduler(kin_world *world, void *state) {
    kin_scheduler *scheduler = state;
    for (size_t i = 0; i < scheduler->systems.count; i++)
        free_system(world, scheduler->systems.items[i]);
    free_retired(world, scheduler);
    for (size_t i = 0; i < scheduler->once_keys.count; i++)
        kin_string_free(world, scheduler->once_keys.items[i]);
    KIN_RELEASE(world, scheduler->once_keys);
    KIN_RELEASE(world, scheduler->systems);
    KIN_RELEASE(world, scheduler->order);
    kin_free(world, scheduler, sizeof *scheduler);
}

kin_scheduler *kin_scheduler_need(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    if (scheduler) return scheduler;
    scheduler = kin_alloc_zeroed(world, sizeof *scheduler);
    if (scheduler)
        world->parts[KIN_PART_SYSTEMS] =
            (kin_part){.state = scheduler, .close = close_scheduler, .free = free_scheduler};
    return scheduler;
}

/* Also finds a system whose removal is not committed yet. */
static kin_system *find_entry(const kin_world *world, const char *name) {
    const kin_scheduler *scheduler = kin_scheduler_of(world);
    if (!scheduler || !name) return NULL;
    uint64_t hash = kin_hash_string(name);
    for (size_t i = 0; i < scheduler->systems.count; i++) {
        kin_system *system = scheduler->systems.items[i];
        if (system->name_hash == hash && !system->was_removed && strcmp(system->declaration->desc.name, name) == 0)
            return system;
    }
    return NULL;
}

kin_system *kin_scheduler_find(const kin_world *world, const char *name) {
    kin_system *system = find_entry(world, name);
    return system && !system->removed ? system : NULL;
}

kin_status kin_systems_begin(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_need(world);
    if (!scheduler) return KIN_ERR_NOMEM;
    if (scheduler->batching) return kin_refuse(world, KIN_ERR_BUSY);
    if (scheduler->depth >= KIN_MAX_HOOK_DEPTH)
        return kin_fail(world, KIN_ERR_TOO_DEEP, "systems are nested more than %d levels deep", KIN_MAX_HOOK_DEPTH);
    for (size_t i = 0; i < scheduler->systems.count; i++) {
        kin_system *system = scheduler->systems.items[i];
        system->was_enabled = system->enabled;
        system->was_paused = system->paused;
    }
    scheduler->was_quitting = scheduler->quitting;
    scheduler->batching = true;
    return KIN_OK;
}

uint64_t kin_systems_new_group(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_need(world);
    return scheduler ? ++scheduler->last_group : 0;
}

void kin_system_place(kin_world *world, const char *name, uint64_t group, uint64_t serial) {
    kin_system *system = kin_scheduler_find(world, name);
    if (!system) return;
    system->declaration->group = group;
    system->declaration->serial = serial;
    kin_scheduler_of(world)->changed = true;
}

void kin_systems_commit(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    for (size_t i = 0; i < scheduler->systems.count; i++) {
        kin_system *system = scheduler->systems.items[i];
        if (system->committed && system->committed != system->declaration) {
            retire(scheduler, system->committed);
            system->owes_reload = true;
        }
        system->committed = system->declaration;
        if (system->removed && !system->was_removed) mark_removed(system);
    }
    scheduler->changed = true;
    scheduler->batching = false;
}

void kin_systems_abort(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    for (size_t i = 0; i < scheduler->systems.count; i++) {
        kin_system *system = scheduler->systems.items[i];
        if (!system->committed) {
            system->was_removed = true;
        } else if (system->committed != system->declaration) {
            retire(scheduler, system->declaration);
            system->declaration = system->committed;
        }
        system->removed = system->was_removed;
        system->enabled = system->was_enabled;
        system->paused = system->was_paused;
    }
    scheduler->quitting = scheduler->was_quitting;
    scheduler->changed = true;
    scheduler->batching = false;
    kin_scheduler_sweep(world);
}

static kin_system *add_system(kin_world *world, kin_scheduler *scheduler, const char *name) {
    /* With room in `order` too, a world at its memory limit can still run. */
    size_t unordered = scheduler->systems.count + 1 - scheduler->order.count;
    if (!KIN_RESERVE(world, scheduler->systems, 1) || !KIN_RESERVE(world, scheduler->order, unordered)) return NULL;
    kin_system *system = kin_alloc(world, sizeof *system);
    if (!system) return NULL;
    *system = (kin_system){.name_hash = kin_hash_string(name), .enabled = true};
    scheduler->systems.items[scheduler->systems.count++] = system;
    return system;
}

static kin_status stage(kin_world *world, const kin_system_desc *desc, kin_declaration **staged) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    kin_declaration *declaration = NULL;
    kin_status status = kin_declaration_new(world, desc, &declaration);
    if (status != KIN_OK) return status;
    kin_system *system = find_entry(world, desc->name);
    if (!system) system = add_system(world, scheduler, desc->name);
    if (!system) {
        kin_free(world, declaration, declaration->size);
        return KIN_ERR_NOMEM;
    }
    kin_declaration *old = system->declaration;
    declaration->group = old ? old->group : ++scheduler->last_group;
    declaration->serial = old ? old->serial : 0;
    if (old && old != system->committed) retire(scheduler, old);
    system->declaration = *staged = declaration;
    system->removed = system->paused = false;
    return KIN_OK;
}

static bool is_batching(const kin_world *world) {
    return kin_scheduler_of(world) && kin_scheduler_of(world)->batching;
}

kin_status kin_system_declare(kin_world *world, const kin_system_desc *desc) {
    kin_declaration *staged = NULL;
    if (is_batching(world)) return stage(world, desc, &staged);
    kin_status status = kin_systems_begin(world);
    if (status != KIN_OK) return status;
    status = stage(world, desc, &staged);
    if (status == KIN_OK) status = kin_systems_check(world);
    if (status != KIN_OK) {
        if (staged) staged->desc.release = NULL; /* the context stays the caller's */
        kin_systems_abort(world);
        return status;
    }
    kin_systems_commit(world);
    return kin_systems_notify(world);
}

kin_status kin_system_remove(kin_world *world, const char *name) {
    kin_system *system = kin_scheduler_find(world, name);
    if (!system) return KIN_MISSING;
    if (is_batching(world)) {
        system->removed = true;
        return KIN_OK;
    }
    if (kin_scheduler_of(world)->depth >= KIN_MAX_HOOK_DEPTH) return kin_refuse(world, KIN_ERR_TOO_DEEP);
    mark_removed(system);
    return kin_systems_notify(world);
}

kin_status kin_system_enable(kin_world *world, const char *name, bool enabled) {
    kin_system *system = kin_scheduler_find(world, name);
    if (!system) return KIN_MISSING;
    system->enabled = enabled;
    if (enabled) system->paused = false;
    return KIN_OK;
}

static bool describe(const kin_system *system, kin_system_info *info) {
    if (system && info) {
        const kin_system_desc *desc = &system->declaration->desc;
        *info =
            (kin_system_info){desc->name, desc->phase, system->calls, system->seconds, system->enabled, system->paused};
    }
    return system != NULL;
}

bool kin_system_find(const kin_world *world, const char *name, kin_system_info *info) {
    return describe(kin_scheduler_find(world, name), info);
}

bool kin_system_at(const kin_world *world, size_t index, kin_system_info *info) {
    const kin_scheduler *scheduler = kin_scheduler_of(world);
    for (size_t i = 0; scheduler && i < scheduler->systems.count; i++)
        if (!scheduler->systems.items[i]->removed && index-- == 0) return describe(scheduler->systems.items[i], info);
    return false;
}
