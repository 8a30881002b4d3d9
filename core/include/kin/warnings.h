/* Warnings about what is allowed, but is probably a mistake. */
#ifndef KIN_WARNINGS_H
#define KIN_WARNINGS_H

#include "kin/world.h"

/* It runs on the world's thread, and may do what a hook may. `message` lasts until it returns. */
typedef void (*kin_warning_fn)(void *context, const char *message);

/*
 * Sets the function that receives the world's warnings, each one once. NULL turns them off. Those that arise in a batch
 * of declarations wait for its commit, and a batch that is undone gives none.
 */
KIN_API kin_status kin_on_warning(kin_world *world, kin_warning_fn listener, void *context);

#endif
