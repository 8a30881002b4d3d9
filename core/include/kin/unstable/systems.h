/* Changing systems all or nothing, as a script's load does. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_SYSTEMS_H
#define KIN_UNSTABLE_SYSTEMS_H

#include "kin/system.h"

/* Until the commit or abort, declaring, removing and enabling run no callbacks, and no phase can run. */
kin_status kin_systems_begin(kin_world *world);

/* Reserves a place in declaration order, after all systems so far. It is 0 if there is no memory. */
uint64_t kin_systems_new_group(kin_world *world);

/* Moves a system, if there is one, to a group, within which `serial` orders. An abort does not undo this. */
void kin_system_place(kin_world *world, const char *name, uint64_t group, uint64_t serial);

/* Whether the systems can be put in order. After it has passed, the commit cannot fail. */
kin_status kin_systems_check(kin_world *world);
void kin_systems_commit(kin_world *world);
void kin_systems_abort(kin_world *world);

/* Runs the `destroy` and `reload` callbacks that a commit has left. */
kin_status kin_systems_notify(kin_world *world);

/* Whether a frame, a phase or a system's callback is under way. */
bool kin_systems_running(const kin_world *world);

#endif
