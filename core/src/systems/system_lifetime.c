/* Creates, lists and frees the scheduler and its systems, and runs their `destroy` and `reload` callbacks. */
#include "storage/ageing.h"
#include "systems/frame_plan.h"

#include <stdlib.h>
#include <string.h>

kin_system *kin_system_new(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    /* Capacity is reserved here, so that removing a system and saving the world need no memory. */
    size_t count = scheduler->system_count + 1;
    scheduler->by_name.count = 0;
    scheduler->by_name_sorted = false;
    if (!KIN_RESERVE(world, scheduler->by_name, count)) return NULL;
    if (!KIN_RESERVE(world, scheduler->to_notify, count - scheduler->to_notify.count)) return NULL;
    kin_system *system = kin_alloc(world, sizeof *system), *older = scheduler->newest;
    if (!system) return NULL;
    *system = (kin_system){.enabled = true, .older = older, .age = older ? older->age + 1 : 0};
    *(older ? &older->newer : &scheduler->oldest) = system;
    scheduler->newest = system;
    scheduler->system_count = count;
    return system;
}

void kin_system_set_removed(kin_scheduler *scheduler, kin_system *system, bool removed) {
    if (system->removed == removed) return;
    system->removed = removed;
    system->declaration->phase->sorted = false;
    scheduler->by_name_sorted = false;
    if (!scheduler->cursor || system->age >= scheduler->cursor->age) return;
    if (removed)
        scheduler->cursor_index--;
    else
        scheduler->cursor_index++;
}

static void queue_for_freeing(kin_scheduler *scheduler, kin_system *system) {
    system->next_finished = scheduler->finished;
    scheduler->finished = system;
}

void kin_system_end(kin_scheduler *scheduler, kin_system *system, bool notifies) {
    kin_system_set_removed(scheduler, system, true);
    system->was_removed = true;
    system->declaration->name->system = NULL;
    if (notifies)
        kin_system_queue_callback(scheduler, system);
    else
        queue_for_freeing(scheduler, system);
}

void kin_declaration_retire(kin_scheduler *scheduler, kin_declaration *declaration) {
    declaration->phase->sorted = false;
    declaration->next_retired = scheduler->retired;
    scheduler->retired = declaration;
}

static void free_system(kin_world *world, kin_system *system) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    if (system->committed && system->committed != system->declaration)
        kin_declaration_retire(scheduler, system->committed);
    kin_declaration_retire(scheduler, system->declaration);
    if (scheduler->cursor == system) {
        scheduler->cursor = system->older;
        if (system->older && !system->older->removed) scheduler->cursor_index--;
    }
    *(system->older ? &system->older->newer : &scheduler->oldest) = system->newer;
    *(system->newer ? &system->newer->older : &scheduler->newest) = system->older;
    scheduler->system_count--;
    kin_commands_free(system->commands);
    kin_free(world, system, sizeof *system);
}

void kin_scheduler_free_garbage(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    for (kin_system *system; (system = scheduler->finished) != NULL;) {
        scheduler->finished = system->next_finished;
        free_system(world, system);
    }
    for (kin_declaration *declaration; (declaration = scheduler->retired) != NULL;) {
        scheduler->retired = declaration->next_retired;
        if (declaration->desc.release) declaration->desc.release(declaration->desc.context);
        kin_declaration_free(world, declaration);
    }
}

void kin_system_queue_callback(kin_scheduler *scheduler, kin_system *system) {
    if (!system->callback_queued) scheduler->to_notify.items[scheduler->to_notify.count++] = system;
    system->callback_queued = true;
    scheduler->to_notify_sorted = false;
}

/*
 * Sorts `to_notify`, which is consumed from its end. Callbacks thus run first for the removed systems, newest first,
 * and then for the others, oldest first.
 */
static int compare_notify_order(const void *left, const void *right) {
    const kin_system *a = *(kin_system *const *)left, *b = *(kin_system *const *)right;
    if (a->was_removed != b->was_removed) return a->was_removed ? 1 : -1;
    int by_age = (a->age > b->age) - (a->age < b->age);
    return a->was_removed ? by_age : -by_age;
}

static bool awaits_init(const kin_system *system) {
    return system->declaration->desc.init && !system->initialised && system->calls == 0;
}

kin_status kin_systems_notify(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    kin_system_array *to_notify = &scheduler->to_notify;
    kin_system_outcome outcome;
    outcome.failed = false;
    scheduler->depth++;
    while (to_notify->count > 0) {
        if (!scheduler->to_notify_sorted)
            qsort(to_notify->items, to_notify->count, sizeof(kin_system *), compare_notify_order);
        scheduler->to_notify_sorted = true;
        kin_system *system = to_notify->items[--to_notify->count];
        system->callback_queued = false;
        if (system->was_removed) queue_for_freeing(scheduler, system);
        const kin_system_desc *desc = &system->declaration->desc;
        kin_system_fn callback = system->was_removed ? desc->destroy : desc->reload;
        if (callback && !awaits_init(system)) kin_system_notify(world, system, callback, &outcome);
    }
    scheduler->depth--;
    kin_scheduler_sweep(world);
    return kin_outcome_status(world, &outcome);
}

static kin_status close_scheduler(kin_world *world, void *state) {
    kin_scheduler *scheduler = state;
    if (scheduler->depth || scheduler->in_transaction)
        return kin_fail(world, KIN_ERR_BUSY, "a world cannot be closed by one of its systems");
    for (kin_system *system = scheduler->oldest; system; system = system->newer)
        if (!system->removed) kin_system_end(scheduler, system, true);
    return kin_systems_notify(world);
}

static void free_scheduler(kin_world *world, void *state) {
    kin_scheduler *scheduler = state;
    scheduler->finished = NULL;
    for (kin_system *system = scheduler->oldest; system; system = system->newer)
        queue_for_freeing(scheduler, system);
    kin_scheduler_free_garbage(world);
    kin_frame_plan_free(world);
    kin_progress_key_set_free(world, &scheduler->once_keys);
    kin_map_free(world, &scheduler->names);
    KIN_RELEASE(world, scheduler->to_notify);
    KIN_RELEASE(world, scheduler->by_name);
    kin_free(world, scheduler, sizeof *scheduler);
}

kin_scheduler *kin_scheduler_get_or_create(kin_world *world) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    if (scheduler) return scheduler;
    scheduler = kin_alloc_zeroed(world, sizeof *scheduler);
    if (!scheduler && kin_storage_reclaim(world)) scheduler = kin_alloc_zeroed(world, sizeof *scheduler);
    if (scheduler)
        world->parts[KIN_PART_SYSTEMS] =
            (kin_part){.state = scheduler, .close = close_scheduler, .free = free_scheduler};
    return scheduler;
}

/* Starts from the previous result, so that visiting all systems in either direction takes linear time. */
kin_system *kin_scheduler_at(const kin_world *world, size_t index) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    if (!scheduler || !scheduler->oldest) return NULL;
    bool restarts = !scheduler->cursor || index < scheduler->cursor_index / 2;
    kin_system *system = restarts ? scheduler->oldest : scheduler->cursor;
    size_t at = restarts ? 0 : scheduler->cursor_index;
    while (at > index) {
        system = system->older;
        at -= !system->removed;
    }
    for (; system && (at < index || system->removed); system = system->newer)
        at += !system->removed;
    if (!system) return NULL;
    scheduler->cursor = system;
    scheduler->cursor_index = index;
    return system;
}

static int compare_names(const void *left, const void *right) {
    const kin_system *a = *(kin_system *const *)left, *b = *(kin_system *const *)right;
    return strcmp(a->declaration->desc.name, b->declaration->desc.name);
}

kin_system *kin_scheduler_next_by_name(const kin_world *world, const char *previous) {
    kin_scheduler *scheduler = kin_scheduler_of(world);
    if (!scheduler || !scheduler->oldest) return NULL;
    kin_system_array *sorted = &scheduler->by_name;
    if (!scheduler->by_name_sorted) {
        sorted->count = 0;
        for (kin_system *system = scheduler->oldest; system; system = system->newer)
            if (!system->removed) sorted->items[sorted->count++] = system;
        qsort(sorted->items, sorted->count, sizeof(kin_system *), compare_names);
        scheduler->by_name_sorted = true;
    }
    size_t low = 0, high = previous ? sorted->count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(sorted->items[middle]->declaration->desc.name, previous) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sorted->count ? sorted->items[low] : NULL;
}
