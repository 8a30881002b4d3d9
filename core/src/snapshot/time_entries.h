/* The entries that hold a world's time, its seed, its random sequences and the timers of its phases. */
#ifndef KIN_SNAPSHOT_TIME_ENTRIES_H
#define KIN_SNAPSHOT_TIME_ENTRIES_H

#include "random/sequences.h"
#include "snapshot/load.h"
#include "snapshot/save.h"
#include "systems/progress.h"

/* Each appends the entries of one topic. Nothing is written for a value that is still as in a new world. */
void kin_save_phase_timers(kin_saver *saver);
void kin_save_sequences(kin_saver *saver);
void kin_save_seed(kin_saver *saver);
void kin_save_time(kin_saver *saver);

typedef struct kin_phase_timer {
    const char *name; /* points into the image */
    double owed;
} kin_phase_timer;

/* What a load has read of these entries, but not yet applied. Initialise it to zero. */
typedef struct kin_time_entries {
    double time;
    kin_staged_random random;
    KIN_ARRAY(kin_phase_timer) timers;
} kin_time_entries;

/* Reads an entry into `staged`, or skips it if it has another topic. */
kin_status kin_time_entries_read(kin_loader *loader, kin_time_entries *staged, const kin_image_entry *entry);

/* Stages the present positions of the transient systems' sequences, over any that have been read for them. */
kin_status kin_time_entries_keep_transient(kin_world *world, kin_time_entries *staged);

/* Frees `staged`, after applying it if `commit` is set. It cannot fail. */
void kin_time_entries_finish(kin_world *world, kin_time_entries *staged, bool commit);

#endif
