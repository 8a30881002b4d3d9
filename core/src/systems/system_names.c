/* The names that declarations use, each stored once, and the phases that they name. */
#include "systems/frame_plan.h"

#include <string.h>

static const char *const BUILT_IN[KIN_BUILT_IN_PHASES] = {KIN_PRE_UPDATE, KIN_UPDATE, KIN_POST_UPDATE};

/* A map's key may not be 0. */
static uint64_t key_of(const char *text) {
    return kin_hash_string(text) | 1;
}

static size_t size_of(const char *text) {
    return sizeof(kin_schedule_name) + strlen(text) + 1;
}

kin_schedule_name *kin_schedule_name_find(const kin_world *world, const char *text) {
    const kin_scheduler *scheduler = kin_scheduler_of(world);
    const kin_map_entry *entry = scheduler && text ? kin_map_find(&scheduler->names, key_of(text)) : NULL;
    kin_schedule_name *name = entry ? entry->pointer : NULL;
    while (name && strcmp(name->text, text) != 0)
        name = name->next;
    return name;
}

kin_schedule_name *kin_schedule_name_use(kin_world *world, const char *text) {
    kin_schedule_name *name = kin_schedule_name_find(world, text);
    if (!name) {
        name = kin_alloc_zeroed(world, size_of(text));
        kin_map_entry *entry = name ? kin_map_put(world, &kin_scheduler_of(world)->names, key_of(text)) : NULL;
        if (!entry) {
            kin_free(world, name, size_of(text));
            return NULL;
        }
        memcpy(name->text, text, strlen(text) + 1);
        name->next = entry->pointer;
        entry->pointer = name;
    }
    name->uses++;
    return name;
}

void kin_schedule_name_drop(kin_world *world, kin_schedule_name *name) {
    if (--name->uses > 0) return;
    kin_map *names = &kin_scheduler_of(world)->names;
    kin_map_entry *entry = kin_map_find(names, key_of(name->text));
    kin_schedule_name *first = entry->pointer, **link = &first;
    while (*link != name)
        link = &(*link)->next;
    *link = name->next;
    entry->pointer = first;
    if (!first) kin_map_erase(names, entry);
    kin_free(world, name, size_of(name->text));
}

static void set_phase(kin_scheduler *scheduler, kin_schedule_name *name, kin_phase *phase) {
    name->phase = phase;
    for (size_t i = 0; i < KIN_BUILT_IN_PHASES; i++)
        if (strcmp(name->text, BUILT_IN[i]) == 0) scheduler->built_in[i] = phase;
}

static kin_phase *get_or_create_phase(kin_world *world, const char *text) {
    kin_schedule_name *name = kin_schedule_name_find(world, text);
    if (name && name->phase) return name->phase;
    kin_phase *phase = kin_alloc(world, sizeof *phase);
    name = phase ? kin_schedule_name_use(world, text) : NULL;
    if (!name) {
        kin_free(world, phase, sizeof *phase);
        return NULL;
    }
    kin_scheduler *scheduler = kin_scheduler_of(world);
    *phase = (kin_phase){.name = name, .next = scheduler->phases};
    if (phase->next) phase->next->previous = phase;
    scheduler->phases = phase;
    set_phase(scheduler, name, phase);
    return phase;
}

static void free_if_empty(kin_world *world, kin_phase *phase) {
    if (phase->declaration_count > 0) return;
    kin_scheduler *scheduler = kin_scheduler_of(world);
    *(phase->previous ? &phase->previous->next : &scheduler->phases) = phase->next;
    if (phase->next) phase->next->previous = phase->previous;
    set_phase(scheduler, phase->name, NULL);
    kin_schedule_name_drop(world, phase->name);
    KIN_RELEASE(world, phase->order);
    kin_free(world, phase, sizeof *phase);
}

bool kin_phase_join(kin_world *world, kin_declaration *declaration, const char *phase) {
    kin_phase *joined = get_or_create_phase(world, phase);
    if (!joined) return false;
    size_t needed = joined->declaration_count + 1;
    if (needed > joined->order.count && !KIN_RESERVE(world, joined->order, needed - joined->order.count)) {
        free_if_empty(world, joined);
        return false;
    }
    declaration->phase = joined;
    declaration->previous = joined->last;
    *(joined->last ? &joined->last->next : &joined->first) = declaration;
    joined->last = declaration;
    joined->declaration_count++;
    joined->sorted = false;
    return true;
}

void kin_phase_leave(kin_world *world, kin_declaration *declaration) {
    kin_phase *phase = declaration->phase;
    *(declaration->previous ? &declaration->previous->next : &phase->first) = declaration->next;
    *(declaration->next ? &declaration->next->previous : &phase->last) = declaration->previous;
    phase->declaration_count--;
    phase->sorted = false;
    free_if_empty(world, phase);
}

bool kin_phase_is_known(const kin_world *world, const char *phase) {
    for (size_t i = 0; i < KIN_BUILT_IN_PHASES; i++)
        if (strcmp(phase, BUILT_IN[i]) == 0) return true;
    const kin_schedule_name *name = kin_schedule_name_find(world, phase);
    return name && (name->phase || kin_frame_plan_find(world, phase));
}

void kin_phases_visit(const kin_world *world, void (*visit)(void *context, const char *phase), void *context) {
    const kin_scheduler *scheduler = kin_scheduler_of(world);
    for (size_t i = 0; i < KIN_BUILT_IN_PHASES; i++)
        if (!scheduler || !scheduler->built_in[i]) visit(context, BUILT_IN[i]);
    for (const kin_phase *phase = scheduler ? scheduler->phases : NULL; phase; phase = phase->next) {
        const kin_declaration *declaration = phase->first;
        while (declaration && !kin_declaration_in_force(declaration))
            declaration = declaration->next;
        if (declaration && !kin_frame_plan_find(world, phase->name->text)) visit(context, phase->name->text);
    }
    for (size_t i = 0; scheduler && scheduler->plan && i < scheduler->plan->phases.count; i++)
        if (scheduler->plan->phases.items[i]->options) visit(context, scheduler->plan->phases.items[i]->name->text);
}
