/* Changes for callers that cannot let a hook run, such as LuaJIT's traces. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_UNHOOKED_H
#define KIN_UNSTABLE_UNHOOKED_H

#include "kin/type.h"

/* Destroys the entity as kin_destroy does. If that would run a hook, it changes nothing and returns KIN_ERR_HOOK. */
kin_status kin_destroy_unless_hooked(kin_world *world, kin_entity entity);

#endif
