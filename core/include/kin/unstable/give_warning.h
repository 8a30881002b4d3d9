/* How the parts of kin give warnings. These are for the world's own thread. */
#ifndef KIN_UNSTABLE_GIVE_WARNING_H
#define KIN_UNSTABLE_GIVE_WARNING_H

#include "kin/warnings.h"

/* Whether the world has a listener. Test this before any work that only a warning needs. */
bool kin_warnings_wanted(const kin_world *world);

/* Whether kin_warn would pass this text on: the world has a listener, which has not been given it. */
bool kin_warning_is_new(const kin_world *world, const char *text);

/*
 * Gives a warning, unless the world has given one with the same text. `place`, such as "game.lua:3", goes before the
 * text and may be NULL. Outside a batch of declarations the listener runs at once, so call this where a hook could run.
 * If there is no memory, the warning is left out.
 */
void kin_warn(kin_world *world, const char *place, const char *text);

/* Ends a batch of declarations: gives the warnings that have waited for it, or forgets them if it was undone. */
void kin_warnings_end_batch(kin_world *world, bool undone);

#endif
