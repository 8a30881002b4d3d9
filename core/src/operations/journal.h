/*
 * The journal. An operation first stores its changes and writes a note for each. Then it either undoes them all, or
 * delivers the notes, which means running their hooks. Operations inside hooks stack their notes on top. The hooks of
 * one link or component run in the order of its changes, because delivering a note first finishes any older note about
 * the same link or component.
 */
#ifndef KIN_OPERATIONS_JOURNAL_H
#define KIN_OPERATIONS_JOURNAL_H

#include "world/type_state.h"

/* Calls a hook inside an operation, and records any failure for that operation. */
void kin_journal_call_hook(kin_world *world, kin_hook hook, void *context, const kin_hook_call *call);
void kin_journal_note_hook_failure(kin_world *world, kin_status status);

/* Runs the hooks of one note that have not run yet. */
void kin_journal_deliver_one(kin_world *world, size_t position);

/*
 * Runs on_delete for a value (a component, a link or any other type of the holder) that has not been removed yet.
 * Returns true if the caller must now remove the value, and false if a hook has already removed it. The journal must
 * have room for one note.
 */
bool kin_journal_run_delete_hooks(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target,
                                  unsigned flags, kin_reason reason);

/* These deliver, undo or discard the notes from `mark` on, and remove them. Only changes to links are undone. */
void kin_journal_deliver(kin_world *world, size_t mark);
void kin_journal_undo(kin_world *world, size_t mark);
void kin_journal_drop(kin_world *world, size_t mark);

void kin_journal_free(kin_world *world);

#endif
