/* What a reload needs of the declarations of types. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_DECLARING_H
#define KIN_UNSTABLE_DECLARING_H

#include "kin/type.h"

/* The next commit calls `settled` once it cannot fail, before any hook. An abort or a failed commit forgets it. */
void kin_declare_on_settled(kin_world *world, void (*settled)(void *context), void *context);

/* Takes away a type's own hooks, and keeps the rest of its declaration. */
void kin_type_drop_hooks(kin_world *world, kin_type type);

#endif
