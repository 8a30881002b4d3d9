/* Calling the host during a save or load: sealing the world for codecs, and running on_load and on_unload hooks. */
#ifndef KIN_SNAPSHOT_HOST_CALLS_H
#define KIN_SNAPSHOT_HOST_CALLS_H

#include "snapshot/selection.h"

/* Checks that no hook, migration, declaration transaction, save or load is in progress. */
kin_status kin_snapshot_check_idle(kin_world *world);

/* While a world is sealed it can be read, but neither its entities nor its types can change. */
void kin_snapshot_seal_world(kin_world *world);
void kin_snapshot_unseal_world(kin_world *world);

typedef struct kin_notice {
    kin_typedef *type;
    kin_entity entity;
    kin_entity target;
} kin_notice;

/* Pending on_load or on_unload calls, listed before any hook can change the world. Initialise it to zero. */
typedef struct kin_notices {
    KIN_ARRAY(kin_notice) calls;
} kin_notices;

typedef enum kin_notice_kind {
    KIN_ON_LOAD,
    KIN_ON_UNLOAD
} kin_notice_kind;

/* Lists a call for each value or link of the selected entities whose type has the hook, by type and then by slot. */
kin_status kin_notices_collect(kin_world *world, kin_notices *notices, const kin_selection *selection,
                               kin_notice_kind kind);
/* Lists the on_unload calls for all live entities in a scope. */
kin_status kin_notices_collect_leaving(kin_world *world, kin_notices *notices, kin_scope scope, uint32_t number);

/* Runs the `kind` hooks for each listed value that still exists. The caller must have opened an operation. */
void kin_notices_deliver(kin_world *world, const kin_notices *notices, kin_notice_kind kind);

/* Calls kin_notices_deliver inside a new operation, and waits for any jobs that the hooks schedule. */
kin_status kin_notices_run(kin_world *world, const kin_notices *notices, kin_notice_kind kind);

/* Runs on_load to reverse on_unload after a failed load or unload. Returns `status`, and keeps its error message. */
kin_status kin_notices_undo_unload(kin_world *world, const kin_notices *notices, kin_status status);

void kin_notices_free(kin_world *world, kin_notices *notices);

#endif
