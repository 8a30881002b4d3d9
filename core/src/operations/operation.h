/* Beginning and ending an operation. */
#ifndef KIN_OPERATIONS_OPERATION_H
#define KIN_OPERATIONS_OPERATION_H

#include "world/world_state.h"

/* An operation is a structural change that may run hooks. Destroyed entities die when the outermost operation ends. */
typedef struct kin_operation {
    size_t mark; /* where its notes start */
    bool outer_hook_failed;
} kin_operation;

static inline void kin_operation_open(kin_world *world, kin_operation *operation) {
    *operation = (kin_operation){world->journal.notes.count, world->hook_failed};
    world->hook_failed = false;
    world->operation_depth++;
}

/* Checks that an operation may begin, and opens it. Call kin_operation_end only if this returns KIN_OK. */
static inline kin_status kin_operation_begin(kin_world *world, kin_operation *operation) {
    if (world->layout.hook_depth >= KIN_MAX_HOOK_DEPTH) return kin_refuse(world, KIN_ERR_TOO_DEEP);
    kin_status status = kin_begin_change(world);
    if (status == KIN_OK) kin_operation_open(world, operation);
    return status;
}

/* Undoes the operation's notes if `status` is an error and delivers them otherwise. Returns its final status. */
kin_status kin_operation_end(kin_world *world, const kin_operation *operation, kin_status status);

/* Runs the hooks of all dying entities, unlinks them and frees their slots. It is defined in death.c. */
void kin_dying_free_all(kin_world *world);

#endif
