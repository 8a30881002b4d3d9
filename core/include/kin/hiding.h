/* Hidden entities. A tag that is declared with `hides` leaves them out of the queries that do not name it. */
#ifndef KIN_HIDING_H
#define KIN_HIDING_H

#include "kin/type.h"

/*
 * Returns whether the entity is alive and hidden: it has a hiding tag, or a holder of one reaches it by that tag's link
 * types. Jobs may call it too.
 */
KIN_API bool kin_hidden(kin_world *world, kin_entity entity);

#endif
