/*
 * An operation first stores its changes, noting each here; then it undoes them all, or delivers them to the hooks.
 * Operations inside hooks stack their notes on top. The hooks of one link or component hear of its changes in order,
 * because a note first finishes any older one about the same thing.
 */
#ifndef KIN_WORLD_JOURNAL_H
#define KIN_WORLD_JOURNAL_H

#include "types/types.h"

enum {
    KIN_NOTE_DELETE = 1,
    KIN_NOTE_LEAVING = 2, /* on_delete runs first; a newer removal that takes the value out clears this flag */
    KIN_NOTE_QUIET = 4,
    KIN_NOTE_SWAPPED = 8,
    KIN_NOTE_TOGGLED = 16,   /* the holder gained or lost the type itself */
    KIN_NOTE_SILENT = 32,    /* only for undoing */
    KIN_NOTE_STORED = 64,    /* a link has changed, and kin_side_undo can change it back */
    KIN_NOTE_UNSETTLED = 128 /* memory is being kept for that */
};

typedef struct kin_note {
    kin_typedef *type;
    kin_entity holder;
    kin_entity target;  /* 0 if the note is about the type as a whole */
    uint32_t index;     /* in the list that it left */
    uint32_t older;     /* the next note in its hash bucket */
    uint32_t next_hook; /* 0 is the type's own, the rest are observers */
    uint32_t hook_count;
    uint8_t flags;
    uint8_t reason;
} kin_note;

typedef struct kin_journal {
    KIN_ARRAY(kin_note) notes;
    uint32_t *buckets;
    size_t bucket_count;
    size_t hashed;        /* how many of the notes are in the buckets */
    uint32_t hook_caller; /* the depth of the operation whose hook is running; 0 for none */
} kin_journal;

/* Calls a hook inside an operation, and notes its failure there. */
void kin_call_hook(kin_world *world, kin_hook hook, void *context, const kin_hook_call *call);
void kin_note_hook_failure(kin_world *world, kin_status status);

/* Whether adding or removing a value of this very type calls anything. */
static inline bool kin_is_heard(const kin_typedef *type, bool removing) {
    if (!(type->store.hooked & (removing ? KIN_HOOKED_DELETE : KIN_HOOKED_ADD))) return false;
    return type->observers.count > 0 || (removing ? type->schema->hooks.on_delete : type->schema->hooks.on_add);
}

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
