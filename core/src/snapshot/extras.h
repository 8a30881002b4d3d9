/* Record layouts of the snapshot entries that kin writes for systems, frames, timers, resources and host state. */
#ifndef KIN_SNAPSHOT_EXTRAS_H
#define KIN_SNAPSHOT_EXTRAS_H

#include "systems/progress.h"

typedef struct kin_saved_system {
    kin_text name;
    bool enabled;
} kin_saved_system;

extern const kin_record_info kin_snapshot_system_record; /* a kin_saved_system */
extern const kin_record_info kin_snapshot_frame_record;  /* a uint64_t */
extern const kin_record_info kin_snapshot_timer_record;  /* a kin_timer */
extern const kin_record_info kin_snapshot_object_record; /* a kin_object */
extern const kin_record_info kin_snapshot_bytes_record;  /* a kin_text */

#endif
