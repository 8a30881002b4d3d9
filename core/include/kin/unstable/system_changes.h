/* What scripts need of the scheduler, such as changing systems all or nothing. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_SYSTEM_CHANGES_H
#define KIN_UNSTABLE_SYSTEM_CHANGES_H

#include "kin/phase.h"

/* Begins a transaction. Until it ends, declaring, removing and enabling run no callbacks, and no phase can run. */
kin_status kin_systems_begin(kin_world *world);

/*
 * Returns the number of a new group of systems for kin_system_place, or 0 if there is no memory. In declaration order,
 * the group's systems come after all existing systems.
 */
uint64_t kin_systems_new_group(kin_world *world);

/*
 * Sets a system's place in declaration order, which sorts by `group` and then by `serial`. It does nothing if there is
 * no such system. kin_systems_abort does not undo it.
 */
void kin_system_place(kin_world *world, const char *name, uint64_t group, uint64_t serial);

/* Checks that the systems can be put in order. After this has passed, the commit cannot fail. */
kin_status kin_systems_check(kin_world *world);
void kin_systems_commit(kin_world *world);
void kin_systems_abort(kin_world *world);

/* Runs the `destroy` and `reload` callbacks that are pending after a commit. */
kin_status kin_systems_notify(kin_world *world);

/* Declares a system on behalf of a script. It refuses the name of a system that C has declared. */
kin_status kin_system_declare_scripted(kin_world *world, const kin_system_desc *desc);

/* Returns whether C has declared a system of this name. Scripts may neither replace nor remove such a system. */
bool kin_system_is_native(const kin_world *world, const char *name);

/* Returns the `context` of a system's declaration, or NULL if there is no such system. */
void *kin_system_context(const kin_world *world, const char *name);

/* These do for a phase what the calls above do for a system. Removing leaves alone a phase that C has declared. */
kin_status kin_phase_declare_scripted(kin_world *world, const kin_phase_desc *desc);
void kin_phase_remove_scripted(kin_world *world, const char *name);
void kin_phase_place(kin_world *world, const char *name, uint64_t group, uint64_t serial);

/* Returns whether the phase is built in or declared, or is named by some system. */
bool kin_phase_is_known(const kin_world *world, const char *phase);

/* Calls `visit`, which may not call kin, with each phase that is built in, is declared or has a system. */
void kin_phases_visit(const kin_world *world, void (*visit)(void *context, const char *phase), void *context);

/* Returns whether a frame, a phase or a system's callback is running. */
bool kin_systems_running(const kin_world *world);

#endif
