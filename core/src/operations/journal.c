/* Delivering an operation's notes to the hooks, or undoing them. */
#include "operations/journal.h"
#include "links/sides.h"
#include "world/notes.h"

#include <string.h>

/* Up to this many notes, find_older searches the journal linearly, which is quicker than building a hash table. */
enum {
    FEW_NOTES = 16
};

/*
 * A note's `next_hook` is set to this once all its hooks have been called, and also those of all older notes with the
 * same subject. A note's subject is its type, holder and target.
 */
#define FINISHED UINT32_MAX

static bool is_same_subject(const kin_note *a, const kin_note *b) {
    return a->holder == b->holder && a->target == b->target && a->type == b->type;
}

static uint32_t *bucket_of(const kin_journal *journal, const kin_note *note) {
    uint64_t hash = kin_mix(kin_mix(note->holder + note->type->id) + note->target);
    return &journal->buckets[(hash >> 32) & (journal->bucket_count - 1)];
}

static void free_buckets(kin_world *world) {
    kin_journal *journal = &world->journal;
    kin_scratch_resize(world, journal->buckets, journal->bucket_count * sizeof *journal->buckets, 0);
    journal->buckets = NULL;
    journal->bucket_count = journal->hashed = 0;
}

static bool hash_notes(kin_world *world) {
    kin_journal *journal = &world->journal;
    if (journal->notes.count >= KIN_NONE) return false;
    if (journal->bucket_count < journal->notes.count) {
        size_t count = FEW_NOTES;
        while (count < journal->notes.count * 2)
            count *= 2;
        free_buckets(world);
        journal->buckets = kin_scratch_resize(world, NULL, 0, count * sizeof *journal->buckets);
        if (!journal->buckets) return false;
        memset(journal->buckets, 0xff, count * sizeof *journal->buckets);
        journal->bucket_count = count;
    }
    for (; journal->hashed < journal->notes.count; journal->hashed++) {
        kin_note *note = &journal->notes.items[journal->hashed];
        if (note->hook_count == 0) continue;
        uint32_t *bucket = bucket_of(journal, note);
        note->older = *bucket;
        *bucket = (uint32_t)journal->hashed;
    }
    return true;
}

/* Returns the position of the newest earlier note that has hooks and the same subject, or SIZE_MAX. */
static size_t find_older(kin_world *world, size_t position) {
    const kin_note *notes = world->journal.notes.items;
    const kin_note *note = &notes[position];
    if (position > FEW_NOTES && hash_notes(world)) {
        uint32_t at = note->older;
        while (at != KIN_NONE && !is_same_subject(&notes[at], note))
            at = notes[at].older;
        return at == KIN_NONE ? SIZE_MAX : at;
    }
    while (position-- > 0) {
        if (is_same_subject(&notes[position], note) && notes[position].hook_count > 0) return position;
    }
    return SIZE_MAX;
}

void kin_journal_note_hook_failure(kin_world *world, kin_status status) {
    if (world->hook_error_depth == 0) {
        const char *message = kin_world_error(world, status);
        memcpy(world->hook_error, message, strlen(message) + 1);
        world->hook_error_depth = world->operation_depth;
    }
    world->hook_failed = true;
}

void kin_journal_call_hook(kin_world *world, kin_hook hook, void *context, const kin_hook_call *call) {
    world->error_status = KIN_OK;
    uint32_t outer_caller = world->journal.hook_caller;
    world->journal.hook_caller = world->operation_depth;
    world->layout.hook_depth++;
    kin_status status = hook(context, call);
    world->layout.hook_depth--;
    world->journal.hook_caller = outer_caller;
    if (status != KIN_OK) kin_journal_note_hook_failure(world, status);
    /* The hook may have started a job, which must finish before the operation changes more structure. */
    if (world->layout.guard) kin_await(world, 0, KIN_WRITE);
}

static void call_next_hook(kin_world *world, kin_note *note) {
    const kin_typedef *type = note->type;
    bool removing = note->flags & KIN_NOTE_DELETE;
    uint32_t index = note->next_hook++;
    kin_hook_call call = {
        world, type->id, note->reason, note->holder, .target = note->target, .link_record = note->record};
    if (index == 0) {
        const kin_hooks *own = &type->schema->hooks;
        kin_hook hook = removing ? own->on_delete : own->on_add;
        if (hook) kin_journal_call_hook(world, hook, own->context, &call);
    } else {
        const kin_observer_entry *observer = &type->observers.items[index - 1];
        kin_hook hook = removing ? observer->on_delete : observer->on_add;
        if (hook) kin_journal_call_hook(world, hook, observer->context, &call);
    }
}

/*
 * Handles an on_delete hook that removes the very value whose removal it was called for. `older` is the note of the
 * first removal, which has not been stored yet, and `note` is that of the hook's removal. `note` takes over the hooks
 * that `older` has not called yet, so that each hook is called only once.
 */
static void continue_older_removal(kin_note *note, kin_note *older) {
    if (!(older->flags & KIN_NOTE_BEFORE_REMOVAL) || !(note->flags & KIN_NOTE_DELETE)) return;
    older->flags &= (uint8_t)~KIN_NOTE_BEFORE_REMOVAL;
    note->next_hook = older->next_hook == FINISHED ? older->hook_count : older->next_hook;
    note->hook_count = older->hook_count;
    note->reason = older->reason;
    if (older->next_hook != FINISHED) older->next_hook = older->hook_count;
}

/*
 * This recurses into the older notes with the same type, holder and target. The recursion is shallow, since each
 * running operation leaves only a few such notes unfinished.
 */
void kin_journal_deliver_one(kin_world *world, size_t position) {
    kin_journal *journal = &world->journal;
    if (journal->notes.items[position].hook_count == 0 || journal->notes.items[position].next_hook == FINISHED) return;
    size_t older = position > 0 ? find_older(world, position) : SIZE_MAX;
    if (older != SIZE_MAX) {
        continue_older_removal(&journal->notes.items[position], &journal->notes.items[older]);
        kin_journal_deliver_one(world, older);
    }
    kin_note *note;
    while (note = &journal->notes.items[position], note->next_hook < note->hook_count)
        call_next_hook(world, note);
    note->next_hook = FINISHED;
}

static const kin_note *pop_note(kin_journal *journal) {
    const kin_note *note = &journal->notes.items[--journal->notes.count];
    if (journal->hashed > journal->notes.count) {
        journal->hashed = journal->notes.count;
        if (note->hook_count > 0) *bucket_of(journal, note) = note->older;
    }
    return note;
}

bool kin_journal_run_delete_hooks(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target,
                                  unsigned flags, kin_reason reason) {
    size_t position = world->journal.notes.count;
    kin_note *note =
        kin_journal_add(world, type, holder, target, flags | KIN_NOTE_DELETE | KIN_NOTE_BEFORE_REMOVAL, reason);
    /*
     * A note with no hooks is not delivered. Give it a count of 1 even if there is no on_delete, so that delivering it
     * first runs any on_add that an older note still owes for this value, while the value is still there.
     */
    if (note->hook_count == 0) note->hook_count = 1;
    if (type->store.pool) note->record = kin_link_record_of(&type->store, holder, target) + 1;
    kin_journal_deliver_one(world, position);
    return pop_note(&world->journal)->flags & KIN_NOTE_BEFORE_REMOVAL;
}

void kin_journal_drop(kin_world *world, size_t mark) {
    while (world->journal.notes.count > mark) {
        const kin_note *note = pop_note(&world->journal);
        if (note->flags & KIN_NOTE_HOLDS_MEMORY) kin_side_free_undo_memory(world, note);
    }
}

void kin_journal_deliver(kin_world *world, size_t mark) {
    const kin_journal *journal = &world->journal;
    for (size_t position = mark; position < journal->notes.count; position++) {
        if (journal->notes.items[position].hook_count > 0) kin_journal_deliver_one(world, position);
    }
    kin_journal_drop(world, mark);
}

void kin_journal_undo(kin_world *world, size_t mark) {
    for (size_t position = world->journal.notes.count; position-- > mark;) {
        kin_note *note = &world->journal.notes.items[position];
        if (!(note->flags & KIN_NOTE_STORED)) continue;
        kin_side_undo(world, note);
        note->flags |= KIN_NOTE_HOLDS_MEMORY;
    }
    kin_journal_drop(world, mark);
}

void kin_journal_free(kin_world *world) {
    KIN_SCRATCH_RELEASE(world, world->journal.notes);
    free_buckets(world);
}
