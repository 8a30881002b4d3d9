/* How the parts of kin give warnings. These are for the world's own thread. */
#ifndef KIN_UNSTABLE_GIVE_WARNING_H
#define KIN_UNSTABLE_GIVE_WARNING_H

#include "kin/warnings.h"

/* Makes the world ready to give warnings to its monitor. Returns false if there is no memory. */
bool kin_warnings_prepare(kin_world *world);

/* Returns whether the world has a warning listener. Test this before any work that only a warning needs. */
bool kin_warnings_wanted(const kin_world *world);

/* Returns whether kin_warn would give this warning: the world has a listener, which has not received this text yet. */
bool kin_warning_is_new(const kin_world *world, const char *text);

/*
 * Gives a warning, unless the world has given one with the same text. `place`, such as "game.lua:3", goes before the
 * text and may be NULL. Outside a transaction of declarations the listener runs at once, so call this only where a hook
 * could run. If there is no memory, the warning is left out.
 */
void kin_warn(kin_world *world, const char *place, const char *text);

/* Gives the warnings that were held back during a transaction of declarations, or discards them if it was undone. */
void kin_warnings_end_transaction(kin_world *world, bool undone);

#endif
