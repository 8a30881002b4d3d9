/*
 * Giving back storage that has gone unused. A round visits every chunk. It frees the blocks that have stayed empty
 * since the round before, and shrinks the link lists that use little of their room. None of this decides an id.
 */
#ifndef KIN_STORAGE_AGEING_H
#define KIN_STORAGE_AGEING_H

#include "kin/world.h"

/* Does a small, fixed share of a round. Call it once a frame. It does nothing unless structure may change at once. */
void kin_ageing_step(kin_world *world);

/* Does a whole round if very many structural changes have passed since the last step, as in a world with no frames. */
void kin_ageing_catch_up(kin_world *world);

/* Frees all that is only kept for reuse. It moves nothing, so a failed call can be tried again with its arguments. */
void kin_storage_trim(kin_world *world);

/* After KIN_ERR_NOMEM: frees what is kept for reuse, and says whether a second try is worth it. */
bool kin_storage_reclaim(kin_world *world);

#endif
