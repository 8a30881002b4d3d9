/* Ending an operation. */
#include "operations/operation.h"
#include "operations/journal.h"
#include "storage/ageing.h"
#include "storage/link_pool.h"
#include "types/type_registry.h"
#include "world/world_state.h"

/* Working memory for up to this many items is kept from one operation to the next. */
enum {
    KEPT_ITEMS = 4096
};

static void finish_outermost(kin_world *world) {
    if (world->dying.queue.count > 0) kin_dying_free_all(world);
    if (world->types.retiring) kin_link_pools_sweep(world);
    if (world->types.observers_removed) kin_observers_sweep(world);
    /*
     * kin_dying_mark reserves a note for each type. The limit allows for those notes, so that a world with many types
     * does not free its journal after every destroy.
     */
    if (world->journal.notes.capacity > KEPT_ITEMS + (size_t)world->layout.type_count * 2) kin_journal_free(world);
    if (world->edits.capacity > KEPT_ITEMS) KIN_SCRATCH_RELEASE(world, world->edits);
    if (world->dying.queue.capacity > KEPT_ITEMS) KIN_SCRATCH_RELEASE(world, world->dying.queue);
    if (world->dying.stack.capacity > KEPT_ITEMS) KIN_SCRATCH_RELEASE(world, world->dying.stack);
    if (world->dying.undecided.capacity > KEPT_ITEMS) KIN_SCRATCH_RELEASE(world, world->dying.undecided);
    if (world->dying.followed_links.capacity > 0) kin_map_free(world, &world->dying.followed_links);
    kin_ageing_catch_up(world);
}

static kin_status report_hook_failure(kin_world *world) {
    if (world->hook_error_depth != world->operation_depth) return KIN_ERR_HOOK;
    world->hook_error_depth = 0;
    return kin_hook_error(world, world->hook_error);
}

kin_status kin_operation_end(kin_world *world, const kin_operation *operation, kin_status status) {
    if (world->journal.notes.count > operation->mark) {
        (kin_is_error(status) ? kin_journal_undo : kin_journal_deliver)(world, operation->mark);
    }
    if (world->operation_depth == 1) finish_outermost(world);
    if (world->hook_failed) status = report_hook_failure(world);
    world->hook_failed = operation->outer_hook_failed;
    world->operation_depth--;
    return status;
}
