/* What a whole-world snapshot keeps of the scheduler: the frame count, the `once` keys and the timers. */
#ifndef KIN_SYSTEMS_PROGRESS_H
#define KIN_SYSTEMS_PROGRESS_H

#include "base/map.h"
#include "kin/system.h"

typedef struct kin_timer {
    double owed;    /* the accumulated time that counts towards the next run */
    double elapsed; /* the time since the last run */
} kin_timer;

/* Returns the `once` key at an index in strcmp order, or NULL past the last. */
const char *kin_progress_once_key(const kin_world *world, size_t index);

/*
 * Finds the next system with a timer after the name `previous` (NULL for the first), in strcmp order, and copies its
 * timer. Returns the system's name, or NULL if there is none.
 */
const char *kin_progress_next_timer(const kin_world *world, const char *previous, kin_timer *timer);

typedef struct kin_named_timer {
    char *name;
    kin_timer timer;
} kin_named_timer;

/* The keys that have been passed to kin_once. Initialise the set to zero. */
typedef struct kin_key_set {
    KIN_ARRAY(char *) list;
    kin_map index; /* a string's hash, made odd -> the string; on a collision the next free odd number is used */
    bool unsorted;
} kin_key_set;

void kin_progress_key_set_free(kin_world *world, kin_key_set *keys);

/* Scheduler state that a load has read but not yet applied. Initialise it to zero, and always free it. */
typedef struct kin_progress {
    uint64_t frame;
    kin_key_set keys;
    KIN_ARRAY(kin_named_timer) timers;
} kin_progress;

/* These add a copy of a key or a timer. They return KIN_ERR_DAMAGED for invalid input, such as keys out of order. */
kin_status kin_progress_add_key(kin_world *world, kin_progress *progress, const char *key, size_t length);
kin_status kin_progress_add_timer(kin_world *world, kin_progress *progress, const char *name, size_t length,
                                  kin_timer timer);

/* Creates the scheduler if needed, so that kin_progress_apply cannot fail. */
kin_status kin_progress_prepare(kin_world *world);

/*
 * Replaces the scheduler's frame count and `once` keys with those in `progress`. Each timer in `progress` goes to the
 * system of its name, and the timers of all other systems are reset. Transient systems keep theirs.
 */
void kin_progress_apply(kin_world *world, kin_progress *progress);
void kin_progress_free(kin_world *world, kin_progress *progress);

#endif
