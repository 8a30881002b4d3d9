/* What a world records while an operation runs: notes, edits and dying entities. */
#ifndef KIN_WORLD_CHANGE_STATE_H
#define KIN_WORLD_CHANGE_STATE_H

#include "world/type_state.h"

enum {
    KIN_NOTE_DELETE = 1,
    /*
     * The note's on_delete hooks run while the value is still there. The flag is cleared if one of those hooks removes
     * the value itself.
     */
    KIN_NOTE_BEFORE_REMOVAL = 2,
    KIN_NOTE_QUIET = 4,
    KIN_NOTE_SWAPPED = 8,
    KIN_NOTE_TOGGLED = 16,      /* the holder gained or lost the type, and not only one of its targets */
    KIN_NOTE_SILENT = 32,       /* no hook runs; the note exists only for undoing */
    KIN_NOTE_STORED = 64,       /* a link has changed, and kin_side_undo can change it back */
    KIN_NOTE_HOLDS_MEMORY = 128 /* memory is kept for undoing, and is freed when the note is dropped */
};

typedef struct kin_note {
    kin_typedef *type;
    kin_entity holder;
    kin_entity target;  /* 0 if the note is about the type as a whole */
    uint32_t index;     /* the index that a removed target had in its list */
    uint32_t older;     /* the next note in its hash bucket */
    uint32_t next_hook; /* the next hook to run: 0 is the type's own, and higher numbers are observers */
    uint32_t hook_count;
    uint32_t record; /* the number of the link's record plus one, or 0 */
    uint8_t flags;
    uint8_t reason;
} kin_note;

typedef struct kin_journal {
    KIN_ARRAY(kin_note) notes;
    uint32_t *buckets;
    size_t bucket_count;
    size_t hashed;        /* how many of the notes are in the buckets */
    uint32_t hook_caller; /* the depth of the operation whose hook is running; 0 for none */
    bool overfull;        /* the changes being stored have put a list over its `max`; see kin_refusal_check_lists */
} kin_journal;

typedef enum kin_edit_kind {
    KIN_EDIT_SLOTS,
    KIN_EDIT_TYPE,
    KIN_EDIT_VALUE,
    KIN_EDIT_BUFFER
} kin_edit_kind;

typedef struct kin_edit {
    kin_edit_kind kind;
    kin_scalar scalar;
    uint32_t slot;
    uint32_t count;
    kin_typedef *type;
    void *cell;
    union {
        kin_text text;
        kin_object object;
        kin_buffer *buffer;
    } old;
} kin_edit;

typedef KIN_ARRAY(kin_edit) kin_edits;

/* Why an entity dies: `cause` and `link` are as in kin_hook_call. */
typedef struct kin_death {
    kin_entity entity;
    kin_entity cause;
    kin_type link;
} kin_death;

typedef KIN_ARRAY(kin_death) kin_deaths;

/* The entities that are dying. `queue` has them in the order in which they will be freed. */
typedef struct kin_dying_entities {
    kin_entity_array queue;
    kin_entity_array stack; /* working space of kin_dying_mark */
    kin_map followed_links; /* the pairs of a dying entity and a link type that kin_deep_destroy has followed */
    kin_deaths undecided;   /* the queued entities whose dependants wait to be chosen until before_destroy has run */
    kin_map unloaded_links; /* maps an entity whose owner died while it was unloaded to the link type that owned it */
    bool closing;
} kin_dying_entities;

#endif
