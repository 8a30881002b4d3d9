/* Changing systems all or nothing, as a script's load does. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_SYSTEMS_H
#define KIN_UNSTABLE_SYSTEMS_H

#include "kin/system.h"

/* Until the commit or abort, declaring, removing and enabling run no callbacks, and no phase can run. */
kin_status kin_systems_begin(kin_world *world);

/*
 * The systems declared next form one group, in the order of their declaration. If `*group` is 0 it receives a new one,
 * whose place is after all systems so far.
 */
void kin_systems_group(kin_world *world, uint64_t *group);

/* Whether the systems can be put in order. After it has passed, the commit cannot fail. */
kin_status kin_systems_check(kin_world *world);
void kin_systems_commit(kin_world *world);
void kin_systems_abort(kin_world *world);

/* Runs the `destroy` and `reload` callbacks that a commit has left. */
kin_status kin_systems_notify(kin_world *world);

/* Whether a frame, a phase or a system's callback is under way. */
bool kin_systems_running(const kin_world *world);

#endif
