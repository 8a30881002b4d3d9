/* Runs the steps of a load in order, and undoes them all if one fails. */
#include "snapshot/load.h"

#include "commands/delays.h"
#include "entities/destroy.h"
#include "operations/journal.h"
#include "operations/operation.h"
#include "snapshot/seen_entries.h"
#include "storage/ageing.h"

static const struct {
    kin_status (*place)(kin_loader *loader);
    void (*unplace)(kin_loader *loader);
} place_functions[] = {
    [KIN_LOAD_REPLACE] = {kin_load_place_world, kin_load_unplace_world},
    [KIN_LOAD_RETURN] = {kin_load_place_returning, kin_load_unplace_returning},
    [KIN_LOAD_ADD] = {kin_load_place_new, kin_load_unplace_new},
};

/* The state of the on_unload hooks, which a load keeps from one attempt to the next. */
typedef struct unload_hooks {
    kin_notices notices; /* the on_unload calls for the entities that are being replaced */
    bool have_run;
    bool hook_failed;
    bool types_changed;
} unload_hooks;

/* Runs the steps that may call codecs and migrations. */
static kin_status stage_all(kin_loader *loader) {
    kin_snapshot_seal_world(loader->world);
    kin_status status = kin_load_stage(loader);
    kin_snapshot_unseal_world(loader->world);
    return status == KIN_OK && loader->mode == KIN_LOAD_REPLACE ? kin_extras_prepare(loader) : status;
}

/*
 * Swaps the old entities back in to run their on_unload hooks, once the snapshot is known to be valid. The hooks may
 * change anything, so the snapshot's entries (resources, timers and so on) are unstaged first and staged again
 * afterwards. If a hook declares a type, this fails and load_image starts the load over.
 */
static kin_status run_unload_hooks(kin_loader *loader, kin_operation *operation, unload_hooks *leaving) {
    kin_world *world = loader->world;
    uint32_t type_count = world->layout.type_count;
    kin_journal_drop(world, operation->mark);
    kin_operation_end(world, operation, KIN_OK);
    kin_extras_finish(loader, false);
    kin_aside_swap(world, loader->aside);

    leaving->have_run = true;
    leaving->hook_failed = kin_notices_run(world, &leaving->notices, KIN_ON_UNLOAD) != KIN_OK;
    leaving->types_changed = world->layout.type_count != type_count;
    kin_status status = leaving->types_changed ? KIN_ERR_CONFLICT : kin_extras_prepare(loader);

    kin_aside_swap(world, loader->aside);
    kin_operation_open(world, operation);
    return status;
}

/* Marks the entities in `to_destroy` as dying. After a failure none of them is marked. */
static kin_status mark_dying(kin_loader *loader) {
    kin_world *world = loader->world;
    kin_status status = KIN_OK;
    for (size_t i = 0; i < loader->to_destroy.count && status == KIN_OK; i++) {
        kin_death death = loader->to_destroy.items[i];
        if (kin_status_of(world, death.entity) == KIN_OK)
            status = kin_dying_mark_by_rule(world, death.entity, death.link);
    }
    if (status != KIN_OK) kin_dying_unmark(world, 0);
    return status;
}

static void hand_over_ids(kin_world *world, kin_entity_array *ids, kin_entities *to) {
    if (!to) return;
    kin_entities_free(world, to);
    *to = (kin_entities){ids->items, ids->count, ids->capacity};
    *ids = (kin_entity_array){0};
}

/* Forgets which link types owned the entities that are no longer unloaded. */
static void forget_unloaded_links(const kin_loader *loader) {
    kin_map *links = &loader->world->dying.unloaded_links;
    for (size_t i = 0; i < loader->to_destroy.count; i++) {
        kin_map_entry *entry = kin_map_find(links, loader->to_destroy.items[i].entity);
        if (entry) kin_map_erase(links, entry);
    }
    if (links->count == 0 || loader->mode == KIN_LOAD_REPLACE) kin_map_free(loader->world, links);
}

static void commit(kin_loader *loader) {
    kin_world *world = loader->world;
    const kin_snapshot_host *host = loader->host;
    ++*world->layout.epoch;
    forget_unloaded_links(loader);
    if (loader->mode == KIN_LOAD_ADD) {
        hand_over_ids(world, &loader->old_ids, loader->desc->old_ids);
        hand_over_ids(world, &loader->new_ids, loader->desc->new_ids);
        if (host->added && host->added(host->context) != KIN_OK) world->hook_failed = true;
    }
    for (uint32_t i = 0; loader->mode == KIN_LOAD_RETURN && i < loader->image.chunk_count; i++) {
        memset(world->slots.chunks.items[loader->image.chunks[i].number]->orphaned_while_unloaded, 0, KIN_MASK_SIZE);
    }
    if (loader->mode != KIN_LOAD_REPLACE) return;
    kin_load_keep_commit(loader);
    kin_aside_free(world, loader->aside);
    loader->aside = NULL;
    world->memory.limit = loader->memory_limit;
    world->layout.era++;
    kin_extras_finish(loader, true);
    kin_datum state = kin_image_host_state(&loader->image);
    if (host->replaced && host->replaced(host->context, &state) != KIN_OK) world->hook_failed = true;
}

static kin_status install(kin_loader *loader, unload_hooks *leaving) {
    kin_world *world = loader->world;
    kin_notices arriving = {0};
    kin_operation operation;
    kin_operation_open(world, &operation);
    kin_status status = place_functions[loader->mode].place(loader);
    if (status == KIN_OK) status = kin_load_attach_link_records(loader);
    if (status == KIN_OK) status = kin_selection_index(world, &loader->arrived);
    if (status == KIN_OK) status = kin_load_reconcile(loader);
    if (status == KIN_OK) status = kin_notices_collect(world, &arriving, &loader->arrived, KIN_ON_LOAD);
    if (status == KIN_OK && leaving->notices.calls.count && !leaving->have_run) {
        status = run_unload_hooks(loader, &operation, leaving);
    }
    if (status == KIN_OK && loader->desc->keep_count) status = kin_load_keep_prepare(loader, &arriving);
    if (status == KIN_OK) status = mark_dying(loader);
    if (status == KIN_OK) {
        kin_journal_drop(world, operation.mark);
        commit(loader);
        kin_notices_deliver(world, &arriving, KIN_ON_LOAD);
    } else {
        kin_journal_undo(world, operation.mark);
        place_functions[loader->mode].unplace(loader);
    }
    kin_notices_free(world, &arriving);
    return kin_operation_end(world, &operation, status);
}

/*
 * Makes one attempt at the load. A whole-world load raises the memory limit meanwhile by the size of the entities that
 * it replaces. Otherwise a world near its limit could not load its own snapshot.
 */
static kin_status attempt(kin_loader *loader, unload_hooks *leaving) {
    kin_world *world = loader->world;
    size_t limit = loader->memory_limit = world->memory.limit;
    if (loader->mode == KIN_LOAD_REPLACE && limit && limit < SIZE_MAX / 2) {
        world->memory.limit += kin_aside_bytes(world) + kin_delays_bytes(world) + kin_seen_entries_bytes(world);
    }
    kin_status status = loader->mode == KIN_LOAD_RETURN ? kin_load_check_reserved(loader) : KIN_OK;
    if (status == KIN_OK) status = kin_load_match(loader);
    if (status == KIN_OK) status = stage_all(loader);
    if (status == KIN_OK) status = install(loader, leaving);
    world->memory.limit = limit;

    kin_extras_finish(loader, false);
    kin_aside_free(world, loader->aside);
    kin_load_free_staged(loader);
    kin_selection_free(world, &loader->arrived);
    KIN_SCRATCH_RELEASE(world, loader->to_destroy);
    KIN_SCRATCH_RELEASE(world, loader->old_ids);
    KIN_SCRATCH_RELEASE(world, loader->new_ids);
    return status;
}

static kin_status load_image(const kin_loader *fresh) {
    kin_world *world = fresh->world;
    unload_hooks leaving = {.have_run = false};
    kin_status status = KIN_OK;
    if (fresh->mode == KIN_LOAD_REPLACE)
        status = kin_notices_collect_leaving(world, &leaving.notices, KIN_SCOPE_WORLD, 0);
    if (status == KIN_OK && fresh->desc->keep_count) kin_load_keep_filter_leaving(fresh, &leaving.notices);
    kin_loader loader = *fresh;
    if (status == KIN_OK) status = attempt(&loader, &leaving);
    bool has_reclaimed = status == KIN_ERR_NOMEM && fresh->mode != KIN_LOAD_REPLACE && kin_storage_reclaim(world);
    if (leaving.types_changed || has_reclaimed) {
        loader = *fresh;
        status = attempt(&loader, &leaving);
    }
    if (status == KIN_OK && leaving.hook_failed) status = KIN_ERR_HOOK;
    if (status != KIN_OK && status != KIN_ERR_HOOK && leaving.have_run) {
        status = kin_notices_undo_unload(world, &leaving.notices, status);
    }
    kin_notices_free(world, &leaving.notices);
    return status;
}

kin_status kin_load_with(kin_world *world, const void *bytes, size_t size, const kin_load_desc *desc,
                         const kin_snapshot_host *host) {
    kin_status status = kin_snapshot_check_idle(world);
    if (status == KIN_OK) status = kin_begin_change(world);
    if (status != KIN_OK) return status;
    kin_loader loader = {.world = world, .desc = desc, .host = host};
    status = kin_image_open(world, bytes, size, &loader.image);
    loader.mode = loader.image.scope == KIN_SCOPE_WORLD ? KIN_LOAD_REPLACE : KIN_LOAD_RETURN;
    if (desc->as_new) loader.mode = KIN_LOAD_ADD;
    if (status == KIN_OK) status = kin_load_keep_check(&loader);
    if (status == KIN_OK) status = load_image(&loader);
    kin_image_close(world, &loader.image);
    if (status != KIN_OK && status != KIN_ERR_HOOK) kin_make_printable(world->error);
    return status;
}
