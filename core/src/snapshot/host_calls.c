/* Seals the world for codecs and migrations, and runs the on_load and on_unload hooks. */
#include "snapshot/host_calls.h"

#include "links/sides.h"
#include "operations/journal.h"
#include "operations/operation.h"

kin_status kin_snapshot_check_idle(kin_world *world) {
    if (world->operation_depth || world->layout.hook_depth || world->types.migrating)
        return kin_refuse(world, KIN_ERR_BUSY);
    return world->layout.guard & KIN_GUARD_SEALED ? KIN_ERR_SEALED : KIN_OK;
}

void kin_snapshot_seal_world(kin_world *world) {
    world->layout.guard |= KIN_GUARD_SEALED;
    world->layout.hook_depth++;
    world->types.migrating = true;
    ++*world->layout.epoch;
}

void kin_snapshot_unseal_world(kin_world *world) {
    world->layout.guard &= ~(uint32_t)KIN_GUARD_SEALED;
    world->layout.hook_depth--;
    world->types.migrating = false;
}

/* Returns the type's own hook for index 0, and otherwise the hook of observer `index - 1`. */
static kin_hook hook_at(const kin_typedef *type, kin_notice_kind kind, size_t index, void **context) {
    const kin_hooks *own = &type->schema->hooks;
    const kin_observer_entry *observer = index > 0 ? &type->observers.items[index - 1] : NULL;
    *context = observer ? observer->context : own->context;
    if (kind == KIN_ON_LOAD) return observer ? observer->on_load : own->on_load;
    return observer ? observer->on_unload : own->on_unload;
}

static bool has_hook(const kin_typedef *type, kin_notice_kind kind) {
    void *context;
    for (size_t index = 0; index <= type->observers.count; index++)
        if (hook_at(type, kind, index, &context)) return true;
    return false;
}

static bool collect_holder(kin_world *world, kin_notices *notices, kin_typedef *type, kin_entity holder) {
    if (!kin_is_link(type)) return KIN_SCRATCH_PUSH(world, notices->calls, ((kin_notice){type, holder, 0}));
    kin_targets targets = kin_targets_of(type, holder);
    if (!KIN_SCRATCH_RESERVE(world, notices->calls, targets.count)) return false;
    for (uint32_t i = 0; i < targets.end; i++) {
        if (targets.items[i])
            notices->calls.items[notices->calls.count++] = (kin_notice){type, holder, targets.items[i]};
    }
    return true;
}

kin_status kin_notices_collect(kin_world *world, kin_notices *notices, const kin_selection *selection,
                               kin_notice_kind kind) {
    for (kin_type id = 1; id <= world->layout.type_count; id++) {
        kin_typedef *type = kin_typedef_of(world, id);
        if (!type || !has_hook(type, kind)) continue;
        for (kin_holders holders = kin_holders_in(world, type, selection); kin_holders_next(&holders);) {
            if (!collect_holder(world, notices, type, holders.entity)) return KIN_ERR_NOMEM;
        }
    }
    return KIN_OK;
}

kin_status kin_notices_collect_leaving(kin_world *world, kin_notices *notices, kin_scope scope, uint32_t number) {
    kin_selection leaving;
    kin_status status = kin_snapshot_select_scope(world, &leaving, scope, number);
    if (status == KIN_OK) status = kin_notices_collect(world, notices, &leaving, KIN_ON_UNLOAD);
    kin_selection_free(world, &leaving);
    return status;
}

/* An observer that a hook removes keeps its index until the operation ends, so this loop stays valid. */
static void deliver_notice(kin_world *world, const kin_notice *notice, kin_notice_kind kind) {
    const kin_typedef *type = notice->type;
    for (size_t index = 0, last = type->observers.count; index <= last; index++) {
        void *context;
        kin_hook hook = hook_at(type, kind, index, &context);
        if (!hook || !kin_has(world, notice->entity, type->id)) continue;
        if (notice->target && !kin_side_exists(type, notice->entity, notice->target)) continue;
        kin_hook_call call = {.world = world, .type = type->id, .entity = notice->entity, .target = notice->target};
        kin_journal_call_hook(world, hook, context, &call);
    }
}

void kin_notices_deliver(kin_world *world, const kin_notices *notices, kin_notice_kind kind) {
    for (size_t i = 0; i < notices->calls.count; i++)
        deliver_notice(world, &notices->calls.items[i], kind);
}

kin_status kin_notices_run(kin_world *world, const kin_notices *notices, kin_notice_kind kind) {
    kin_operation operation;
    kin_operation_open(world, &operation);
    kin_notices_deliver(world, notices, kind);
    kin_status status = kin_operation_end(world, &operation, KIN_OK);
    kin_await(world, 0, KIN_WRITE);
    return status;
}

kin_status kin_notices_undo_unload(kin_world *world, const kin_notices *notices, kin_status status) {
    char message[KIN_ERROR_SIZE];
    strncpy(message, kin_world_error(world, status), sizeof message - 1);
    message[sizeof message - 1] = 0;
    kin_notices_run(world, notices, KIN_ON_LOAD);
    return kin_fail(world, status, "%s", message);
}

void kin_notices_free(kin_world *world, kin_notices *notices) {
    KIN_SCRATCH_RELEASE(world, notices->calls);
}
