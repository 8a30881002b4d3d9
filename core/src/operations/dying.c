/* Finding the dependants of dying entities, and queueing them all in the order in which they will die. */
#include "operations/dying.h"
#include "kin/unstable/inlining.h"
#include "links/sides.h"
#include "links/sources.h"
#include "operations/journal.h"
#include "storage/blocks.h"
#include "world/notes.h"

#include <inttypes.h>

/*
 * A bit that is set in an id on `dying.stack` once that entity is marked, and its dependants have been pushed or must
 * wait for its hook. When the id is next on top of the stack, the entity is moved to `dying.queue`.
 */
#define EXPANDED (UINT64_C(1) << 63)

static void mark_dying(kin_world *world, kin_entity entity) {
    world->layout.states[kin_slot(entity)] |= KIN_STATE_DYING;
}

static void unmark_dying(kin_world *world, kin_entity entity) {
    world->layout.states[kin_slot(entity)] &= ~(uint32_t)KIN_STATE_DYING;
}

bool kin_dying_find_hook(const kin_world *world, kin_entity entity) {
    kin_candidates candidates = kin_candidates_of(kin_chunk_of(world, kin_slot(entity)), kin_slot(entity));
    for (kin_typedef *type; kin_candidates_next(&candidates, &type);) {
        if (type->has_before_destroy && kin_store_find(&type->store, kin_slot(entity))) return true;
    }
    return false;
}

/* Returns whether marking must look for entities with a before_destroy hook. */
static bool must_look_for_hooks(const kin_world *world) {
    return world->types.before_destroy_count > 0 && !world->dying.closing;
}

/* Marks the entities on the stack from `first` on that have a before_destroy hook, and lists them as undecided. */
static bool hold_back_hooked(kin_world *world, size_t first, kin_entity cause, kin_type link) {
    kin_dying_entities *dying = &world->dying;
    for (size_t i = first; i < dying->stack.count; i++) {
        kin_entity entity = dying->stack.items[i];
        if (kin_status_of(world, entity) != KIN_OK || !kin_dying_find_hook(world, entity)) continue;
        if (!KIN_SCRATCH_PUSH(world, dying->undecided, ((kin_death){entity, cause, link}))) return false;
        mark_dying(world, entity);
        dying->stack.items[i] |= EXPANDED;
    }
    return true;
}

/* Pushes the entity's dependants onto the stack, with the first on top. */
static KIN_ALWAYS_INLINE bool push_dependants(kin_world *world, kin_entity entity, bool heed_hooks) {
    kin_entity_array *stack = &world->dying.stack;
    size_t first = stack->count;
    kin_candidates candidates = kin_candidates_of(kin_chunk_of(world, kin_slot(entity)), kin_slot(entity));
    for (kin_typedef *type; kin_candidates_next(&candidates, &type);) {
        if (!kin_link_destroys_targets(type)) continue;
        kin_targets targets = kin_targets_of(type, entity);
        if (targets.count == 0) continue;
        if (!kin_targets_append(world, targets, stack)) return false;
        if (heed_hooks &&
            !hold_back_hooked(world, stack->count - targets.count, entity, kin_link_destroying_type(type)))
            return false;
    }
    size_t watcher_count = kin_may_be_watched(world, entity) ? world->types.watchers.count : 0;
    for (size_t i = 0; i < watcher_count; i++) {
        const kin_typedef *type = world->types.watchers.items[i];
        if (type->rules.on_target_destroyed != KIN_TARGET_DESTROY) continue;
        size_t first_holder = stack->count;
        if (!kin_targets_append(world, kin_list_targets(kin_sources_of(type, entity)), stack)) return false;
        if (stack->count > first_holder)
            kin_link_sort_by_slot(stack->items + first_holder, stack->count - first_holder);
        if (heed_hooks && !hold_back_hooked(world, first_holder, entity, type->id)) return false;
    }
    kin_reverse_from(stack, first);
    return true;
}

void kin_dying_unmark(kin_world *world, size_t mark) {
    kin_dying_entities *dying = &world->dying;
    while (dying->queue.count > mark)
        unmark_dying(world, dying->queue.items[--dying->queue.count]);
    kin_deaths *undecided = &dying->undecided;
    while (undecided->count > 0 && kin_status_of(world, undecided->items[undecided->count - 1].entity) == KIN_OK)
        undecided->count--;
}

/* Marks and queues the entities on the stack depth first, each after all its dependants. */
static KIN_ALWAYS_INLINE bool queue_from_stack(kin_world *world, bool heed_hooks) {
    kin_dying_entities *dying = &world->dying;
    while (dying->stack.count > 0) {
        kin_entity *top = &dying->stack.items[dying->stack.count - 1];
        kin_entity entity = *top & ~EXPANDED;
        if (*top & EXPANDED) {
            if (!KIN_SCRATCH_PUSH(world, dying->queue, entity)) return false;
            dying->stack.count--;
        } else if (kin_status_of(world, entity) != KIN_OK) {
            dying->stack.count--;
        } else {
            *top |= EXPANDED;
            mark_dying(world, entity);
            if (!push_dependants(world, entity, heed_hooks)) return false;
        }
    }
    return true;
}

/* Undoes a marking that has run out of memory. The queue had `mark` entities before it. */
static void abandon_marking(kin_world *world, size_t mark) {
    kin_entity_array *stack = &world->dying.stack;
    while (stack->count > 0) {
        kin_entity entry = stack->items[--stack->count];
        if (entry & EXPANDED) unmark_dying(world, entry);
    }
    kin_dying_unmark(world, mark);
}

kin_status kin_dying_mark_by_rule(kin_world *world, kin_entity entity, kin_type link) {
    kin_dying_entities *dying = &world->dying;
    size_t mark = dying->queue.count;
    /* Freeing an entity must not fail, so its notes are reserved now: one for each type, and two for an edge. */
    if (!kin_journal_reserve(world, (size_t)world->layout.type_count + 2)) return KIN_ERR_NOMEM;
    bool heed_hooks = must_look_for_hooks(world);
    bool pushed = KIN_SCRATCH_PUSH(world, dying->stack, entity) && (!heed_hooks || hold_back_hooked(world, 0, 0, link));
    if (pushed && queue_from_stack(world, heed_hooks)) return KIN_OK;
    abandon_marking(world, mark);
    return KIN_ERR_NOMEM;
}

kin_status kin_dying_mark(kin_world *world, kin_entity entity) {
    return kin_dying_mark_by_rule(world, entity, 0);
}

/* An observer that a hook removes keeps its index until the operation ends, so the inner loop stays valid. */
static void run_hooks(kin_world *world, kin_death death) {
    uint32_t slot = kin_slot(death.entity);
    kin_hook_call call = {.world = world, .entity = death.entity, .cause = death.cause, .link = death.link};
    for (kin_typedef *type = NULL; (type = kin_slot_next_type(world, slot, type));) {
        if (!type->has_before_destroy) continue;
        call.type = type->id;
        size_t observer_count = type->observers.count;
        const kin_hooks *own = &type->schema->hooks;
        if (own->before_destroy) kin_journal_call_hook(world, own->before_destroy, own->context, &call);
        for (size_t i = 0; i < observer_count; i++) {
            kin_observer_entry observer = type->observers.items[i];
            if (observer.before_destroy) kin_journal_call_hook(world, observer.before_destroy, observer.context, &call);
        }
    }
}

/* The hooks have run, so the death cannot be undone. Without memory the dependants survive, and that is reported. */
static bool mark_dependants(kin_world *world, kin_entity entity) {
    size_t mark = world->dying.queue.count;
    if (push_dependants(world, entity, true) && queue_from_stack(world, true)) return true;
    abandon_marking(world, mark);
    kin_fail(world, KIN_ERR_HOOK, "out of memory: the dependants of entity %" PRIu64 " were not destroyed", entity);
    kin_journal_note_hook_failure(world, KIN_ERR_HOOK);
    return false;
}

/*
 * Puts each entity in the queue from `first` on after its dependants, by marking them all again. It finds no others,
 * since nothing can be linked with a dying entity. Without memory the order stays as it is.
 */
static void restore_order(kin_world *world, size_t first) {
    kin_dying_entities *dying = &world->dying;
    size_t end = dying->queue.count;
    for (size_t i = first; i < end; i++)
        unmark_dying(world, dying->queue.items[i]);
    bool has_memory = true;
    for (size_t i = first; i < end && has_memory; i++)
        has_memory = KIN_SCRATCH_PUSH(world, dying->stack, dying->queue.items[i]) && queue_from_stack(world, false);
    if (has_memory) {
        assert(dying->queue.count == end + (end - first));
        memcpy(dying->queue.items + first, dying->queue.items + end, (end - first) * sizeof(kin_entity));
        dying->queue.count = end;
        return;
    }
    abandon_marking(world, end);
    for (size_t i = first; i < end; i++)
        mark_dying(world, dying->queue.items[i]);
}

void kin_dying_decide(kin_world *world, size_t first) {
    kin_deaths *undecided = &world->dying.undecided;
    bool marked_all = true;
    for (size_t next = 0; next < undecided->count; next++) {
        run_hooks(world, undecided->items[next]);
        if (!mark_dependants(world, undecided->items[next].entity)) marked_all = false;
    }
    undecided->count = 0;
    if (marked_all && world->dying.queue.count - first > 1) restore_order(world, first);
}
