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
    KIN_NOTE_LEAVING = 2, /* on_delete runs first; whoever clears this flag takes the value out */
    KIN_NOTE_QUIET = 4,
    KIN_NOTE_SWAPPED = 8,
    KIN_NOTE_TOGGLED = 16, /* the holder gained or lost the type itself */
    KIN_NOTE_SILENT = 32,  /* only for undoing */
    KIN_NOTE_HASHED = 64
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
} kin_journal;

bool kin_journal_reserve(kin_world *world, size_t extra);

/* There must be room. Returns the note's position. */
size_t kin_journal_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned flags,
                       kin_reason reason);

/* The position of the note that is leaving with this value, or SIZE_MAX. */
size_t kin_journal_find_leaving(const kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target);

/* Runs the hooks that one note has left. */
void kin_journal_deliver_one(kin_world *world, size_t position);

/* Each of these ends the notes from `mark` on. Only link changes are undone. */
void kin_journal_deliver(kin_world *world, size_t mark);
void kin_journal_undo(kin_world *world, size_t mark);
void kin_journal_drop(kin_world *world, size_t mark);

/* Calls a hook inside an operation, and notes its failure there. */
void kin_call_hook(kin_world *world, kin_hook hook, void *context, const kin_hook_call *call);

/* Gives back what a large operation took. */
void kin_journal_shrink(kin_world *world);
void kin_journal_free(kin_world *world);

#endif
