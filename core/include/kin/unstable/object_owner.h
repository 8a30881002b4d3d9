/* A world whose objects all belong to one binding, although C code uses the world too. Not installed. */
#ifndef KIN_UNSTABLE_OBJECT_OWNER_H
#define KIN_UNSTABLE_OBJECT_OWNER_H

#include "kin/world.h"

/*
 * Sets the world's kin_object_ops, after which kin_world_set_object_ops has no effect. `owns` receives `ops->context`,
 * and returns whether the binding made this kin_object. `ops->copy` must fail for any other kin_object, and storing
 * such an object then returns KIN_ERR_ARGUMENT. No kin_object_codec is called in such a world.
 */
void kin_world_set_object_owner(kin_world *world, const kin_object_ops *ops,
                                bool (*owns)(void *context, kin_object object));

#endif
