/* When a save or a load may call the host: codecs and migrations on a sealed world, and on_load and on_unload hooks. */
#ifndef KIN_SNAPSHOT_HOST_CALLS_H
#define KIN_SNAPSHOT_HOST_CALLS_H

#include "snapshot/selection.h"

/* KIN_OK unless a hook, a migration, a batch of declarations or another save or load is under way. */
kin_status kin_snapshot_check_idle(kin_world *world);

/* Between these the world can be read, but neither its entities nor its types can change. */
void kin_snapshot_seal_world(kin_world *world);
void kin_snapshot_unseal_world(kin_world *world);

typedef struct kin_notice {
    kin_typedef *type;
    kin_entity entity;
    kin_entity target;
} kin_notice;

/* The hook calls that are due, listed before the first of them can change anything. Start it zeroed. */
typedef struct kin_notices {
    KIN_ARRAY(kin_notice) calls;
} kin_notices;

typedef enum kin_notice_kind {
    KIN_ON_LOAD,
    KIN_ON_UNLOAD
} kin_notice_kind;

/* Lists what the selected entities hold of the types that have this hook, by type and then by slot. */
kin_status kin_notices_collect(kin_world *world, kin_notices *notices, const kin_selection *selection,
                               kin_notice_kind kind);
kin_status kin_notices_collect_leaving(kin_world *world, kin_notices *notices, kin_scope scope, uint32_t number);

/* Runs one kind of hook for each value that is still there, inside an operation. */
void kin_notices_deliver(kin_world *world, const kin_notices *notices, kin_notice_kind kind);

/* The same as an operation of its own. */
kin_status kin_notices_run(kin_world *world, const kin_notices *notices, kin_notice_kind kind);

/* Runs on_load for entities that stay although on_unload has run, and returns `status` with its message. */
kin_status kin_notices_take_back(kin_world *world, const kin_notices *notices, kin_status status);

void kin_notices_free(kin_world *world, kin_notices *notices);

#endif
