/* A world whose objects all belong to one binding, although C code uses the world too. Not installed. */
#ifndef KIN_UNSTABLE_OBJECT_OWNER_H
#define KIN_UNSTABLE_OBJECT_OWNER_H

#include "kin/world.h"

/*
 * Sets the object ops for good. `owns` gets their context, and tells the binding's handles from all others, for which
 * `copy` must fail. Storing another handle is then KIN_ERR_ARGUMENT, and no kin_object_codec is ever called.
 */
void kin_world_set_object_owner(kin_world *world, const kin_object_ops *ops,
                                bool (*owns)(void *context, kin_object object));

#endif
