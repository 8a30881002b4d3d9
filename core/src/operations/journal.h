/*
 * An operation first stores its changes, noting each here; then it undoes them all, or delivers them to the hooks.
 * Operations inside hooks stack their notes on top. The hooks of one link or component hear of its changes in order,
 * because a note first finishes any older one about the same thing.
 */
#ifndef KIN_OPERATIONS_JOURNAL_H
#define KIN_OPERATIONS_JOURNAL_H

#include "world/type_state.h"

/* Calls a hook inside an operation, and notes its failure there. */
void kin_journal_call_hook(kin_world *world, kin_hook hook, void *context, const kin_hook_call *call);
void kin_journal_note_hook_failure(kin_world *world, kin_status status);

/* Runs the hooks that one note has left. */
void kin_journal_deliver_one(kin_world *world, size_t position);

/*
 * Runs on_delete for a value that is still in place, and says whether it is the caller's to take out afterwards, or a
 * hook has done so. There must be room for one note.
 */
bool kin_journal_see_off(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned flags,
                         kin_reason reason);

/* Each of these ends the notes from `mark` on. Only link changes are undone. */
void kin_journal_deliver(kin_world *world, size_t mark);
void kin_journal_undo(kin_world *world, size_t mark);
void kin_journal_drop(kin_world *world, size_t mark);

void kin_journal_free(kin_world *world);

#endif
