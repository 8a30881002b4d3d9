/* Unloading a cluster or a chunk. */
#include "snapshot/host_calls.h"
#include "snapshot/neighbours.h"
#include "snapshot/save.h"
#include "storage/link_pool.h"

static kin_status save_and_free(kin_world *world, const kin_save_desc *desc, const kin_snapshot_host *host,
                                kin_snapshot *snapshot) {
    kin_selection leaving;
    kin_status status = kin_snapshot_select_scope(world, &leaving, desc->scope, desc->number);
    if (status == KIN_OK) status = kin_save_now(world, desc, host, snapshot);
    if (status == KIN_OK) {
        kin_selection_unindex(world, &leaving);
        kin_neighbours_record(world, &leaving);
        for (size_t i = 0; i < leaving.count; i++) {
            kin_chunk_unload(world, leaving.items[i].chunk);
            world->slots.chunks.items[leaving.items[i].chunk]->unloaded_by = (uint8_t)desc->scope;
        }
        kin_link_pools_sweep(world);
    }
    kin_selection_free(world, &leaving);
    return status;
}

/*
 * Saves twice. The first save only checks that saving works, before any on_unload hook runs. The second comes after the
 * hooks, so that the snapshot includes what they wrote.
 */
static kin_status run_hooks_and_unload(kin_world *world, const kin_save_desc *desc, const kin_snapshot_host *host,
                                       kin_snapshot *snapshot, const kin_notices *notices) {
    kin_status status = kin_save_now(world, desc, host, snapshot);
    if (status != KIN_OK) return status;
    status = kin_notices_run(world, notices, KIN_ON_UNLOAD);
    if (status == KIN_OK) status = kin_save_begin(world, desc);
    if (status == KIN_OK) status = save_and_free(world, desc, host, snapshot);
    if (status == KIN_OK) return KIN_OK;
    snapshot->size = 0;
    return kin_notices_undo_unload(world, notices, status);
}

kin_status kin_unload_with(kin_world *world, const kin_save_desc *desc, const kin_snapshot_host *host,
                           kin_snapshot *snapshot) {
    if (desc->scope == KIN_SCOPE_WORLD) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "only a cluster or a chunk can be unloaded");
    }
    kin_status status = world->layout.frozen ? KIN_ERR_FROZEN : kin_save_begin(world, desc);
    kin_notices notices = {0};
    if (status == KIN_OK) status = kin_notices_collect_leaving(world, &notices, desc->scope, desc->number);
    if (status == KIN_OK && notices.calls.count) {
        status = run_hooks_and_unload(world, desc, host, snapshot, &notices);
    } else if (status == KIN_OK) {
        status = save_and_free(world, desc, host, snapshot);
    }
    kin_notices_free(world, &notices);
    return status;
}
