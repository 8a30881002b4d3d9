/*
 * Finishing the destruction of dying entities: running their hooks, removing their links and freeing their slots.
 * Nothing here can fail.
 */
#include "kin/link.h"
#include "links/side_records.h"
#include "links/sources.h"
#include "operations/dying.h"
#include "operations/edges.h"
#include "operations/journal.h"
#include "operations/operation.h"
#include "storage/blocks.h"
#include "world/notes.h"

/*
 * Runs on_delete for the entity's types other than links. The notes stay in the journal until the values are gone, so
 * that a hook which removes a value does not cause a second on_delete.
 */
static void run_delete_hooks(kin_world *world, kin_entity entity, kin_reason reason) {
    uint32_t slot = kin_slot(entity);
    for (kin_typedef *type = NULL; (type = kin_slot_next_type(world, slot, type));) {
        if (kin_is_link(type) || !kin_has_hooks(type, true)) continue;
        kin_journal_add(world, type, entity, 0, KIN_NOTE_DELETE | KIN_NOTE_BEFORE_REMOVAL, reason);
        kin_journal_deliver_one(world, world->journal.notes.count - 1);
    }
}

/* Only before_destroy is told the type, so the death goes ahead even if there is no memory to note it. */
static void note_owning_link(kin_world *world, kin_entity unloaded, const kin_typedef *type) {
    if (world->types.before_destroy_count == 0) return;
    kin_map_entry *entry = kin_map_put(world, &world->dying.unloaded_links, unloaded);
    if (entry && !entry->value) entry->value = type->id;
}

/*
 * Marks those of a dying holder's dependants that are not loaded, so that they can be destroyed when they are loaded.
 * If snapshots include both sides of the link, a dependant is only marked as orphaned, and loading it destroys it only
 * if it still links back to the holder. That is because it may have removed its link while the holder was unloaded.
 */
static void mark_unloaded_dependants(kin_world *world, const kin_typedef *type, kin_targets dependants) {
    bool paired = kin_is_saved_pair(type);
    if (!paired && !type->rules.owns) return;
    for (uint32_t i = 0; i < dependants.end; i++) {
        if (kin_status_of(world, dependants.items[i]) != KIN_ERR_NOT_LOADED) continue;
        uint32_t slot = kin_slot(dependants.items[i]);
        if (paired) {
            kin_set_bit(kin_chunk_of(world, slot)->orphaned_while_unloaded, kin_slot_index(slot));
        } else {
            world->layout.states[slot] |= KIN_STATE_DYING;
            note_owning_link(world, dependants.items[i], type);
        }
    }
}

static void unlink_type(kin_world *world, kin_typedef *type, kin_entity entity, kin_reason reason) {
    size_t mark = world->journal.notes.count;
    kin_targets targets = kin_targets_of(type, entity);
    if (kin_link_destroys_targets(type)) mark_unloaded_dependants(world, type, targets);
    if ((type->store.hooked & KIN_HOOKED_DELETE) && kin_edges_remove_all(world, type, entity, reason, true) == KIN_OK) {
        kin_journal_deliver(world, mark);
        return;
    }
    /*
     * The type has no on_delete hook, or there was no memory for the notes of all its links. Removing one link at a
     * time needs no new memory. Removing the last target first is cheapest, and this type's hooks see that reversed
     * order only if memory has run out.
     */
    for (; targets.count > 0; targets = kin_targets_of(type, entity)) {
        kin_edge_remove(world, type, entity, targets.items[targets.end - 1], 0, reason);
        kin_journal_deliver(world, mark);
    }
    if (type->store.kind == KIN_LINK) return;
    kin_list_side_drop(world, type, entity);
    kin_journal_drop(world, mark);
}

/* Removes every link of `type` that points at the entity. `type` is a watcher, so its reverse index has the holders. */
static void unlink_holders(kin_world *world, kin_typedef *type, kin_entity entity, kin_reason reason) {
    kin_list *holders = kin_sources_of(type, entity);
    if (holders && kin_has_hooks(type, true)) kin_sources_put_lowest_last(holders);
    for (; kin_list_count(holders) > 0; holders = kin_sources_of(type, entity)) {
        kin_edge_unlink_now(world, type, holders->items[holders->end - 1], entity, KIN_LINK_TIDY, reason);
    }
}

static void unlink_all_holders(kin_world *world, kin_entity entity, kin_reason reason) {
    if (!kin_may_be_watched(world, entity)) return;
    const kin_type_array *watchers = &world->types.watchers;
    for (size_t i = 0; i < watchers->count;) {
        kin_typedef *type = watchers->items[i];
        unlink_holders(world, type, entity, reason);
        /* A hook that declares an inverse removes a type from `watchers`, which shifts the other types. */
        bool has_moved = i >= watchers->count || watchers->items[i] != type;
        i = has_moved ? 0 : i + 1;
    }
}

static void free_with_hooks(kin_world *world, kin_entity entity) {
    uint32_t slot = kin_slot(entity);
    bool closing = world->dying.closing;
    size_t mark = world->journal.notes.count;
    if (world->layout.hooked & KIN_HOOKED_DELETE) run_delete_hooks(world, entity, closing ? KIN_CLOSED : KIN_DESTROYED);
    for (kin_typedef *type = NULL; (type = kin_slot_next_type(world, slot, type));) {
        if (!kin_is_link(type)) continue;
        if (kin_type_reacts_to_death(type)) {
            unlink_type(world, type, entity, closing ? KIN_CLOSED : KIN_DESTROYED);
        } else {
            /* Remove it now, so that a later hook neither finds the link nor puts it into a new reverse index. */
            kin_slot_drop_type(world, type, slot);
        }
    }
    unlink_all_holders(world, entity, closing ? KIN_CLOSED : KIN_TARGET_DESTROYED);
    kin_journal_drop(world, mark);
    kin_slot_strip(world, slot);
    kin_slot_release(world, slot, true);
}

static bool any_has_on_delete(const kin_type_array *types) {
    for (size_t i = 0; i < types->count; i++) {
        if (types->items[i]->store.hooked & KIN_HOOKED_DELETE) return true;
    }
    return false;
}

static bool may_have_on_delete(const kin_chunk *chunk, uint32_t slot) {
    kin_candidates candidates = kin_candidates_of(chunk, slot);
    for (kin_typedef *type; kin_candidates_next(&candidates, &type);) {
        if (type->store.hooked & KIN_HOOKED_DELETE) return true;
    }
    return false;
}

/* Returns whether freeing any queued entity could run a hook, judging by the types in its chunk. */
static bool may_run_hooks(const kin_world *world) {
    if (!(world->layout.hooked & KIN_HOOKED_DELETE)) return false;
    const kin_chunk *checked = NULL;
    bool is_watched = false;
    for (size_t i = 0; i < world->dying.queue.count; i++) {
        kin_entity entity = world->dying.queue.items[i];
        const kin_chunk *chunk = kin_chunk_of(world, kin_slot(entity));
        if ((chunk->hints || chunk != checked) && may_have_on_delete(chunk, kin_slot(entity))) return true;
        checked = chunk;
        is_watched = is_watched || kin_may_be_watched(world, entity);
    }
    return is_watched && any_has_on_delete(&world->types.watchers);
}

static void unlink_from_survivors(kin_world *world, kin_typedef *type, kin_entity entity, kin_targets targets) {
    kin_typedef *inverse = type->rules.inverse;
    bool has_mirrors = inverse && inverse->rules.on_target_destroyed != KIN_TARGET_KEEP;
    if (kin_link_destroys_targets(type)) mark_unloaded_dependants(world, type, targets);
    for (uint32_t i = 0; i < targets.end; i++) {
        kin_entity target = targets.items[i];
        if (target && type->indexed) {
            kin_sources_remove(type, entity, target);
            kin_sources_prune(world, type, target);
        } else if (has_mirrors && kin_status_of(world, target) == KIN_OK) {
            size_t mark = world->journal.notes.count;
            kin_side_remove(world, inverse, target, entity, KIN_LINK_TIDY, KIN_TARGET_DESTROYED);
            kin_journal_drop(world, mark);
        }
    }
}

/* Frees an entity when no hook can run, so that links between dying entities need not be removed one by one. */
static void free_without_hooks(kin_world *world, kin_entity entity) {
    uint32_t slot = kin_slot(entity);
    kin_candidates candidates = kin_candidates_of(kin_chunk_of(world, slot), slot);
    for (kin_typedef *type; kin_candidates_next(&candidates, &type);) {
        if (!kin_is_link(type)) continue;
        kin_targets targets = kin_targets_of(type, entity);
        if (targets.count == 0) continue;
        unlink_from_survivors(world, type, entity, targets);
        if (type->store.pool) kin_sides_release_records(world, type, entity);
    }
    kin_slot_strip(world, slot);
    unlink_all_holders(world, entity, KIN_TARGET_DESTROYED);
    kin_slot_release(world, slot, true);
}

void kin_dying_free_all(kin_world *world) {
    kin_entity_array *queue = &world->dying.queue;
    if (world->dying.undecided.count > 0) kin_dying_decide(world, 0);
    bool runs_hooks = may_run_hooks(world);
    for (size_t next = 0; next < queue->count; next++) {
        if (runs_hooks) {
            size_t queued = queue->count;
            free_with_hooks(world, queue->items[next]);
            if (world->dying.undecided.count > 0) kin_dying_decide(world, queued);
        } else {
            free_without_hooks(world, queue->items[next]);
        }
    }
    queue->count = 0;
}
