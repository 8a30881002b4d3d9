/* Warnings about what is allowed, but is probably a mistake. */
#ifndef KIN_WARNINGS_H
#define KIN_WARNINGS_H

#include "kin/world.h"

/* Receives a warning on the world's thread, and may do whatever a hook may. `message` is valid during the call. */
typedef void (*kin_warning_fn)(void *context, const char *message);

/*
 * Sets the function that receives the world's warnings, each of them once. NULL turns warnings off. Warnings that arise
 * in a transaction of declarations are given when it commits, and are discarded if it is undone.
 */
KIN_API kin_status kin_on_warning(kin_world *world, kin_warning_fn listener, void *context);

#endif
