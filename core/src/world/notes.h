/* Writing notes in the journal. operations/journal.h delivers and undoes them. */
#ifndef KIN_WORLD_NOTES_H
#define KIN_WORLD_NOTES_H

#include "world/world_state.h"

#include <assert.h>

/* Returns whether this type, ignoring its inverse, has a hook or an observer to call for adding or removing a value. */
static inline bool kin_has_hooks(const kin_typedef *type, bool removing) {
    if (!(type->store.hooked & (removing ? KIN_HOOKED_DELETE : KIN_HOOKED_ADD))) return false;
    return type->observers.count > 0 || (removing ? type->schema->hooks.on_delete : type->schema->hooks.on_add);
}

static inline bool kin_journal_reserve(kin_world *world, size_t extra) {
    return KIN_SCRATCH_RESERVE(world, world->journal.notes, extra);
}

/* Appends a note, for which the caller has reserved room. The returned pointer is valid until the journal grows. */
static inline kin_note *kin_journal_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target,
                                        unsigned flags, kin_reason reason) {
    assert(world->journal.notes.count < world->journal.notes.capacity);
    kin_note *note = &world->journal.notes.items[world->journal.notes.count++];
    bool has_hooks = !(flags & KIN_NOTE_SILENT) && kin_has_hooks(type, flags & KIN_NOTE_DELETE);
    *note = (kin_note){.type = type,
                       .holder = holder,
                       .target = target,
                       .next_hook = flags & KIN_NOTE_QUIET ? 1 : 0,
                       .hook_count = has_hooks ? 1 + (uint32_t)type->observers.count : 0,
                       .flags = (uint8_t)flags,
                       .reason = (uint8_t)reason};
    return note;
}

#endif
