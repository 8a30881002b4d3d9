/* The public calls that change links. */
#include "entities/link_change.h"
#include "entities/link_fields.h"
#include "kin/link.h"
#include "kin/unstable/inlining.h"
#include "links/cycles.h"
#include "links/sides.h"
#include "operations/edges.h"
#include "operations/operation.h"
#include "operations/refusal.h"
#include "storage/blocks.h"
#include "types/type_registry.h"
#include "world/notes.h"

#include <inttypes.h>

/* Checks that the holder may gain the link, and does not have it yet. */
static kin_status check_new(const kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target) {
    kin_status status = kin_status_of(world, holder);
    if (status != KIN_OK) return status;
    if (kin_status_of(world, target) == KIN_ERR_DYING) return KIN_ERR_DYING;
    return kin_side_exists(type, holder, target) ? KIN_EXISTS : KIN_OK;
}

/*
 * Unlinks the old target before the new one is stored. Its on_delete may link yet another target, hence the loop. The
 * new link must be allowed before that hook runs, and `*how` then gains KIN_EDGE_ASKED.
 */
static kin_status unlink_old_target(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target,
                                    unsigned *how) {
    for (int round = 0; round < KIN_MAX_HOOK_DEPTH; round++) {
        kin_targets old = kin_targets_of(type, holder);
        if (old.count == 0 || old.items[0] == target) return KIN_OK;
        kin_status status = kin_edge_check_target(world, type, target);
        if (status == KIN_OK && type->rules.acyclic) status = kin_cycle_check_edge(world, type, holder, target);
        if (status == KIN_OK && type->rules.may_refuse)
            status = kin_refusal_check_edge(world, type, holder, target, *how);
        if (status != KIN_OK) return status;
        *how |= KIN_EDGE_ASKED;
        if (!kin_journal_reserve(world, 4)) return KIN_ERR_NOMEM;
        kin_edge_unlink_now(world, type, holder, old.items[0], 0, KIN_REPLACED);
        if (kin_status_of(world, holder) != KIN_OK) return KIN_ERR_DYING;
    }
    return kin_fail(world, KIN_ERR_TOO_DEEP, "the on_delete of %s keeps linking entity %" PRIu64 " to another target",
                    kin_name_of(type), holder);
}

static KIN_ALWAYS_INLINE kin_status add_link(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target,
                                             unsigned flags, const kin_plan *fields) {
    kin_operation operation;
    kin_status status = check_new(world, type, holder, target);
    if (status == KIN_OK) status = kin_operation_begin(world, &operation);
    if (status != KIN_OK) return status;
    flags &= KIN_LINK_QUIET;
    if (type->store.kind == KIN_LINK && !type->rules.inverse && kin_has_hooks(type, true)) {
        status = unlink_old_target(world, type, holder, target, &flags);
    }
    if (status == KIN_OK) status = kin_edge_add(world, type, holder, target, flags);
    if (status == KIN_EXISTS) status = KIN_OK;
    if (status == KIN_OK && fields) status = kin_link_fields_store_last(world, fields, holder);
    return kin_operation_end(world, &operation, status);
}

kin_status kin_link_add_with(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned flags,
                             const kin_plan *fields) {
    kin_status status;
    bool may_reclaim = true;
    while ((status = add_link(world, type, holder, target, flags, fields)) == KIN_ERR_NOMEM && may_reclaim &&
           kin_storage_reclaim(world))
        may_reclaim = false;
    return status;
}

kin_status kin_link_add(kin_world *world, kin_entity entity, kin_type type, kin_entity target, unsigned flags) {
    kin_typedef *link = kin_link_type(world, type);
    if (!link) return kin_fail_type(world, type, "a link type");
    return kin_link_add_with(world, link, entity, target, flags, NULL);
}

kin_status kin_link_begin_list_change(kin_world *world, kin_entity entity, kin_type type, kin_typedef **list) {
    *list = kin_typedef_of(world, type);
    if (!*list || (*list)->store.kind != KIN_LINKS) return kin_fail_type(world, type, "a list of links");
    kin_status status = kin_check_alive(world, entity);
    return status == KIN_OK ? kin_begin_change(world) : status;
}

static kin_status add_each(kin_world *world, kin_typedef *type, kin_entity holder, const kin_entity *targets,
                           size_t count, unsigned flags) {
    kin_status result = KIN_EXISTS;
    for (size_t i = 0; i < count; i++) {
        kin_status status = kin_edge_add(world, type, holder, targets[i], flags & KIN_EDGE_PUBLIC_FLAGS);
        if (status == KIN_ERR_REFUSED && (flags & KIN_LINK_SKIP_REFUSED)) continue;
        if (status == KIN_EXISTS && (flags & KIN_LINK_STRICT)) {
            return kin_fail(world, KIN_ERR_DUPLICATE,
                            "the %s of entity %" PRIu64 " would hold entity %" PRIu64 " twice", kin_name_of(type),
                            holder, targets[i]);
        }
        if (status == KIN_OK) result = KIN_OK;
        if (kin_is_error(status) && status != KIN_ERR_DYING) return status;
    }
    return result;
}

static kin_status add_all(kin_world *world, kin_typedef *type, kin_entity holder, const kin_entity *targets,
                          size_t count, unsigned flags) {
    kin_operation operation;
    kin_status status = kin_operation_begin(world, &operation);
    if (status != KIN_OK) return status;
    status = kin_edges_check_targets(world, type, holder, targets, count);
    if (status == KIN_OK) status = add_each(world, type, holder, targets, count, flags);
    return kin_operation_end(world, &operation, status);
}

kin_status kin_link_add_all(kin_world *world, kin_entity entity, kin_type type, const kin_entity *targets, size_t count,
                            unsigned flags) {
    kin_typedef *list;
    kin_status status = kin_link_begin_list_change(world, entity, type, &list);
    if (status == KIN_OK) status = kin_status_of(world, entity);
    if (status != KIN_OK) return status;
    status = add_all(world, list, entity, targets, count, flags);
    return status == KIN_ERR_NOMEM && kin_storage_reclaim(world) ? add_all(world, list, entity, targets, count, flags)
                                                                 : status;
}

kin_status kin_link_remove(kin_world *world, kin_entity entity, kin_type type, kin_entity target, unsigned flags) {
    kin_typedef *link = kin_link_type(world, type);
    if (!link) return kin_fail_type(world, type, "a link type");
    kin_operation operation;
    kin_status status = kin_check_alive(world, entity);
    if (status == KIN_OK && !kin_store_find(&link->store, kin_slot(entity))) status = KIN_MISSING;
    if (status == KIN_OK) status = kin_operation_begin(world, &operation);
    if (status != KIN_OK) return status;
    if (!kin_journal_reserve(world, 2)) return kin_operation_end(world, &operation, KIN_ERR_NOMEM);
    status = kin_edge_unlink_now(world, link, entity, target, flags, KIN_REMOVED);
    if (status == KIN_MISSING && (flags & KIN_LINK_TIDY)) kin_list_side_drop(world, link, entity);
    return kin_operation_end(world, &operation, status);
}

/* Unlinks the list's targets one at a time, running hooks for each. Targets that the hooks add stay in the list. */
static kin_status unlink_one_by_one(kin_world *world, kin_typedef *type, kin_entity holder) {
    kin_entity_array targets = {0};
    bool has_room = kin_targets_append(world, kin_targets_of(type, holder), &targets) && kin_journal_reserve(world, 2);
    for (size_t i = 0; has_room && i < targets.count; i++) {
        kin_edge_unlink_now(world, type, holder, targets.items[i], 0, KIN_REMOVED);
    }
    KIN_SCRATCH_RELEASE(world, targets);
    return has_room ? KIN_OK : KIN_ERR_NOMEM;
}

/* Returns whether the caller is the on_delete hook of a target that is still in this list. */
static bool is_inside_its_hook(const kin_world *world, const kin_typedef *type, kin_entity holder) {
    if (world->journal.notes.count == 0) return false;
    const kin_note *newest = &world->journal.notes.items[world->journal.notes.count - 1];
    return (newest->flags & KIN_NOTE_BEFORE_REMOVAL) && newest->type == type && newest->holder == holder;
}

kin_status kin_link_clear(kin_world *world, kin_entity entity, kin_type type) {
    kin_typedef *list;
    kin_operation operation;
    kin_status status = kin_link_begin_list_change(world, entity, type, &list);
    if (status == KIN_OK) status = kin_operation_begin(world, &operation);
    if (status != KIN_OK) return status;
    /*
     * Hooks normally run as each target is removed. But if this list's own on_delete is clearing it, all the targets
     * are removed before any more hooks run. Otherwise each hook would clear the list again from inside the previous
     * hook, and the calls would nest once for each target.
     */
    bool one_by_one = !list->rules.inverse && kin_has_hooks(list, true) && !is_inside_its_hook(world, list, entity);
    status = one_by_one ? unlink_one_by_one(world, list, entity)
                        : kin_edges_remove_all(world, list, entity, KIN_REMOVED, false);
    return kin_operation_end(world, &operation, status);
}

static kin_status resize_list(kin_world *world, kin_typedef *type, uint32_t slot, size_t capacity) {
    kin_block *block = kin_block_reserve(world, type, kin_slot_chunk(slot));
    ++*world->layout.epoch;
    kin_status status = block ? kin_list_resize(world, kin_block_list(block, slot), capacity) : KIN_ERR_NOMEM;
    if (status != KIN_OK) return status;
    (*kin_block_list(block, slot))->sized = true;
    kin_hints_note(world, type, slot, 1);
    return KIN_OK;
}

kin_status kin_link_resize(kin_world *world, kin_entity entity, kin_type type, size_t capacity) {
    kin_typedef *list;
    kin_status status = kin_link_begin_list_change(world, entity, type, &list);
    if (status != KIN_OK) return status;
    if (capacity > KIN_MAX_LIST_LENGTH) return kin_refuse(world, KIN_ERR_LIMIT);
    status = resize_list(world, list, kin_slot(entity), capacity);
    return status == KIN_ERR_NOMEM && kin_storage_reclaim(world) ? resize_list(world, list, kin_slot(entity), capacity)
                                                                 : status;
}
