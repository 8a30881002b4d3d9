/* Destroying entities. */
#ifndef KIN_ENTITIES_DESTROY_H
#define KIN_ENTITIES_DESTROY_H

#include "operations/dying.h"

/* Destroys every entity, as kin_world_close does. */
kin_status kin_destroy_all(kin_world *world);

#endif
