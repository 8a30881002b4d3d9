/* Adding and removing a link together with its inverse. */
#include "operations/edges.h"
#include "kin/link.h"
#include "links/cycles.h"
#include "links/sides.h"
#include "operations/journal.h"
#include "operations/refusal.h"
#include "world/notes.h"

#include <inttypes.h>

kin_status kin_edge_check_target(kin_world *world, const kin_typedef *type, kin_entity target) {
    if (type->rules.waiting) {
        return kin_fail(world, KIN_ERR_RULE, "%s cannot be linked until its inverse %s is declared", kin_name_of(type),
                        type->schema->info.rules.inverse);
    }
    kin_status status = kin_status_of(world, target);
    if (status == KIN_OK || status == KIN_ERR_DYING) return status;
    if (target == 0 || target >= KIN_ENTITY_LIMIT) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "%s cannot link to %" PRIu64 ", which is no entity id",
                        kin_name_of(type), target);
    }
    if (status == KIN_ERR_NOT_LOADED && type->rules.inverse) {
        return kin_fail(world, KIN_ERR_TARGET_NOT_LOADED, "%s cannot link to entity %" PRIu64 ", which is not loaded",
                        kin_name_of(type), target);
    }
    if (status == KIN_ERR_DEAD && (type->rules.inverse || type->rules.on_target_destroyed != KIN_TARGET_KEEP)) {
        return kin_fail(world, KIN_ERR_TARGET_DEAD, "%s cannot link to entity %" PRIu64 ", which is not alive",
                        kin_name_of(type), target);
    }
    return KIN_OK;
}

kin_status kin_edges_check_targets(kin_world *world, const kin_typedef *type, kin_entity holder,
                                   const kin_entity *targets, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (kin_layout_alive(&world->layout, targets[i]) || kin_side_exists(type, holder, targets[i])) continue;
        kin_status status = kin_edge_check_target(world, type, targets[i]);
        if (status != KIN_OK) return status;
    }
    return KIN_OK;
}

kin_status kin_edge_remove(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how,
                           kin_reason reason) {
    kin_status status = kin_side_remove(world, type, holder, target, how, reason);
    if (status != KIN_OK || !kin_edge_has_mirror(type, holder, target) || !kin_layout_alive(&world->layout, target))
        return status;
    kin_typedef *inverse = type->rules.inverse;
    if (reason == KIN_DESTROYED && inverse->rules.on_target_destroyed == KIN_TARGET_KEEP) return KIN_OK;
    if (reason != KIN_CLOSED) reason = reason == KIN_DESTROYED ? KIN_TARGET_DESTROYED : KIN_REMOVED;
    kin_side_remove(world, inverse, target, holder, KIN_LINK_TIDY, reason);
    return KIN_OK;
}

static void free_single_side(kin_world *world, kin_typedef *type, kin_entity holder) {
    const kin_block *block = type->store.kind == KIN_LINK ? kin_store_find(&type->store, kin_slot(holder)) : NULL;
    if (block) kin_edge_remove(world, type, holder, *kin_block_target(block, kin_slot(holder)), 0, KIN_REPLACED);
}

kin_status kin_edge_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how) {
    if (kin_side_exists(type, holder, target)) return KIN_EXISTS;
    kin_status status = kin_edge_check_target(world, type, target);
    if (status == KIN_OK && type->rules.acyclic) status = kin_cycle_check_edge(world, type, holder, target);
    if (status == KIN_OK && type->rules.may_refuse) status = kin_refusal_check_edge(world, type, holder, target, how);
    if (status != KIN_OK) return status;
    if (!kin_journal_reserve(world, 4)) return KIN_ERR_NOMEM;
    bool mirrored = kin_edge_has_mirror(type, holder, target);
    free_single_side(world, type, holder);
    if (mirrored) free_single_side(world, type->rules.inverse, target);
    status = kin_side_add(world, type, holder, target, how & KIN_LINK_QUIET ? KIN_NOTE_QUIET : 0);
    return status == KIN_OK && mirrored ? kin_side_add(world, type->rules.inverse, target, holder, 0) : status;
}

kin_status kin_edges_remove_all(kin_world *world, kin_typedef *type, kin_entity holder, kin_reason reason, bool drop) {
    uint32_t count = kin_targets_of(type, holder).count;
    if (!kin_journal_reserve(world, (size_t)count * (type->rules.inverse ? 2 : 1) + 1)) return KIN_ERR_NOMEM;
    while (count-- > 0)
        kin_edge_remove(world, type, holder, kin_link_at(world, holder, type->id, 0), 0, reason);
    if (drop) kin_list_side_drop(world, type, holder);
    return KIN_OK;
}

/* Without an inverse, a list item and a link that is being replaced are still in place while on_delete runs. */
static bool runs_hook_before_removal(const kin_typedef *type, kin_reason reason) {
    return !type->rules.inverse && (type->store.kind == KIN_LINKS || reason == KIN_REPLACED) &&
           kin_has_hooks(type, true);
}

kin_status kin_edge_unlink_now(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how,
                               kin_reason reason) {
    size_t mark = world->journal.notes.count;
    if (!runs_hook_before_removal(type, reason) || ((how & KIN_LINK_QUIET) && type->observers.count == 0)) {
        kin_status status = kin_edge_remove(world, type, holder, target, how, reason);
        kin_journal_deliver(world, mark);
        return status;
    }
    if (!kin_side_exists(type, holder, target)) return KIN_MISSING;
    if (kin_journal_run_delete_hooks(world, type, holder, target, how & KIN_LINK_QUIET ? KIN_NOTE_QUIET : 0, reason)) {
        kin_side_remove(world, type, holder, target, how, reason);
        kin_journal_drop(world, mark);
    }
    return KIN_OK;
}
