/* How a tool such as the inspector follows a running world. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_MONITOR_H
#define KIN_UNSTABLE_MONITOR_H

#include "kin/world.h"

/* Callbacks on the world's thread. They are called besides the program's own handlers, and cannot fail. */
typedef struct kin_monitor {
    /* Optional. Runs before each run of a system that no other system has started, and may do what a system may. */
    void (*before_system)(void *context, const char *name);
    void (*on_failure)(void *context, const char *message); /* of a system or a job */
    void (*on_warning)(void *context, const char *message);
    void *context;
    /* Unless it is 0, a query that follows links fails with KIN_ERR_LIMIT once kin_clock_seconds has passed this. */
    double join_deadline;
} kin_monitor;

/* Sets the monitor, which the world borrows and the caller may go on changing, or removes it for NULL. */
kin_status kin_monitor_set(kin_world *world, const kin_monitor *monitor);

/* Returns a system's position in its phase, from 1, or 0 if the phase has not run since its systems changed. */
size_t kin_system_position(const kin_world *world, const char *name);

/* Returns a phase's position in a frame, from 1, or 0 if kin_update has not run it. */
size_t kin_phase_position(const kin_world *world, const char *name);

#endif
