/* Changes for callers that cannot let a hook run, such as LuaJIT's traces. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_UNHOOKED_H
#define KIN_UNSTABLE_UNHOOKED_H

#include "kin/entity.h"

/* Destroys the entity as kin_destroy does. If that would run a hook, it changes nothing and returns KIN_ERR_HOOK. */
kin_status kin_destroy_unless_hooked(kin_world *world, kin_entity entity);

/*
 * Spawns as kin_spawn does, in the default cluster. If a prefab is among the values, and that would run a hook or copy
 * an object deeply, it changes nothing and returns KIN_ERR_HOOK. Without a prefab, the caller must rule those out.
 */
kin_status kin_spawn_unless_hooked(kin_world *world, const kin_value *values, size_t value_count, kin_entity *entity);

#endif
