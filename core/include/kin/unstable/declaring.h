/* What a reload needs of the declarations of types. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_DECLARING_H
#define KIN_UNSTABLE_DECLARING_H

#include "kin/type.h"

/*
 * Makes the next kin_declare_commit call `on_commit` as soon as the commit can no longer fail, before any hook runs. An
 * abort or a failed commit cancels the request.
 */
void kin_declare_on_commit(kin_world *world, void (*on_commit)(void *context), void *context);

/* Removes the hooks of a type that a script declared, and keeps the rest of its declaration. */
void kin_type_drop_hooks(kin_world *world, kin_type type);

#endif
