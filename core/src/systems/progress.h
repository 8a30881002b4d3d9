/* What a whole-world snapshot keeps of the scheduler: the frame count, the `once` keys and the timers. */
#ifndef KIN_SYSTEMS_PROGRESS_H
#define KIN_SYSTEMS_PROGRESS_H

#include "base/map.h"
#include "kin/system.h"

typedef struct kin_timer {
    double owed;    /* the time that counts towards the next run */
    double elapsed; /* since the last run */
} kin_timer;

/* The keys in strcmp order; NULL past the last. */
const char *kin_progress_once_key(const kin_world *world, size_t index);

/* The name of the system with a timer that follows `previous` (NULL for the first) in strcmp order, or NULL. */
const char *kin_progress_next_timer(const kin_world *world, const char *previous, kin_timer *timer);

typedef struct kin_named_timer {
    char *name;
    kin_timer timer;
} kin_named_timer;

/* The keys of kin_once. Start it zeroed. */
typedef struct kin_key_set {
    KIN_ARRAY(char *) list;
    kin_map index; /* a key's hash, or the next free number, -> the key */
    bool unsorted;
} kin_key_set;

void kin_progress_key_set_free(kin_world *world, kin_key_set *keys);

/* What a load has read and not yet applied. Start it zeroed, and always free it. */
typedef struct kin_progress {
    uint64_t frame;
    kin_key_set keys;
    KIN_ARRAY(kin_named_timer) timers;
} kin_progress;

/* These copy the text. They return KIN_ERR_DAMAGED for what no world could have saved, such as keys out of order. */
kin_status kin_progress_add_key(kin_world *world, kin_progress *progress, const char *key, size_t length);
kin_status kin_progress_add_timer(kin_world *world, kin_progress *progress, const char *name, size_t length,
                                  kin_timer timer);

/* After this has succeeded, kin_progress_apply cannot fail. */
kin_status kin_progress_prepare(kin_world *world);

/* Replaces the frame count and the keys. Timers go to the systems of their names, and all others start afresh. */
void kin_progress_apply(kin_world *world, kin_progress *progress);
void kin_progress_free(kin_world *world, kin_progress *progress);

#endif
