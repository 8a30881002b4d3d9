/* Deciding whether `max`, `no_replace` or can_add refuses a link. */
#include "operations/refusal.h"
#include "links/sides.h"
#include "operations/edges.h"
#include "operations/journal.h"

#include <inttypes.h>

bool kin_refusal_is_full(const kin_typedef *type, kin_entity holder) {
    return type->rules.max && kin_targets_of(type, holder).count >= type->rules.max;
}

static bool is_overfull(const kin_typedef *type, kin_entity holder) {
    return type->rules.max && kin_targets_of(type, holder).count > type->rules.max;
}

static kin_status refuse_as_full(kin_world *world, const kin_typedef *type, kin_entity holder) {
    return kin_fail(world, KIN_ERR_REFUSED, "the %s of entity %" PRIu64 " would exceed its max of %" PRIu32,
                    kin_name_of(type), holder, type->rules.max);
}

static kin_status check_room(kin_world *world, const kin_typedef *type, kin_entity holder, unsigned how) {
    if (kin_refusal_is_full(type, holder)) {
        if (!(how & KIN_EDGE_MAX_LATER)) return refuse_as_full(world, type, holder);
        world->journal.overfull = true;
    }
    if (!type->rules.no_replace) return KIN_OK;
    kin_targets held = kin_targets_of(type, holder);
    if (held.count == 0 || kin_status_of(world, held.items[0]) == KIN_ERR_DEAD) return KIN_OK;
    return kin_fail(world, KIN_ERR_REFUSED,
                    "the %s of entity %" PRIu64 " is entity %" PRIu64 " already, and it has replace = false",
                    kin_name_of(type), holder, held.items[0]);
}

/*
 * Calls can_add in a sealed world. The operation may have stored some of its changes, which it can undo only if nothing
 * else changes meanwhile. The new epoch makes the code that has cached writable cells check the guard again.
 */
static kin_status call_sealed(kin_world *world, const kin_hooks *hooks, const kin_hook_call *call) {
    const uint32_t guard = KIN_GUARD_SEALED | KIN_GUARD_ASKING;
    world->error_status = KIN_OK;
    world->layout.guard |= guard;
    world->layout.hook_depth++;
    world->types.migrating = true;
    ++*world->layout.epoch;
    kin_status status = hooks->can_add(hooks->context, call);
    world->types.migrating = false;
    world->layout.hook_depth--;
    world->layout.guard &= ~guard;
    return status;
}

static kin_status ask(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target, unsigned how) {
    const kin_hooks *hooks = &type->schema->hooks;
    if (!hooks->can_add) return KIN_OK;
    kin_hook_call call = {.world = world, .type = type->id, .entity = holder, .target = target};
    kin_status status = call_sealed(world, hooks, &call);
    if (status == KIN_OK) return KIN_OK;
    if (status != KIN_ERR_REFUSED) {
        if (!(how & KIN_LINK_SKIP_REFUSED)) return kin_fail(world, KIN_ERR_RULE, "%s", kin_world_error(world, status));
        kin_journal_note_hook_failure(world, status);
    }
    return kin_fail(world, KIN_ERR_REFUSED, "the can_add of %s refuses to link entity %" PRIu64 " to entity %" PRIu64,
                    kin_name_of(type), holder, target);
}

kin_status kin_refusal_check_edge(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target,
                                  unsigned how) {
    const kin_typedef *mirror = kin_edge_has_mirror(type, holder, target) ? type->rules.inverse : NULL;
    kin_status status = check_room(world, type, holder, how);
    if (status == KIN_OK && mirror) status = check_room(world, mirror, target, how);
    if (status != KIN_OK || (how & KIN_EDGE_ASKED)) return status;
    status = ask(world, type, holder, target, how);
    return status == KIN_OK && mirror ? ask(world, mirror, target, holder, how) : status;
}

kin_status kin_refusal_find_overfull(kin_world *world, size_t mark) {
    for (size_t i = mark; i < world->journal.notes.count; i++) {
        const kin_note *note = &world->journal.notes.items[i];
        if (is_overfull(note->type, note->holder)) return refuse_as_full(world, note->type, note->holder);
    }
    return KIN_OK;
}

kin_status kin_refusal_check_length(kin_world *world, const kin_typedef *type, kin_entity holder) {
    if (!is_overfull(type, holder)) return KIN_OK;
    return kin_fail(world, KIN_ERR_RULE,
                    "the %s of entity %" PRIu64 " has %" PRIu32 " targets, but its max is %" PRIu32, kin_name_of(type),
                    holder, kin_targets_of(type, holder).count, type->rules.max);
}
