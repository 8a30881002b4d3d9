/*
 * Ageing frees storage that has gone unused. A round visits every chunk. It frees the blocks that have stayed empty
 * since the round before, and shrinks the link lists that are mostly unused. It never affects which ids are issued.
 */
#ifndef KIN_STORAGE_AGEING_H
#define KIN_STORAGE_AGEING_H

#include "kin/world.h"

/*
 * Does a small, fixed share of a round. Call it once a frame. It does nothing during an operation, a hook or a job, or
 * while the world is frozen or sealed.
 */
void kin_ageing_step(kin_world *world);

/*
 * Does a whole round if very many structural changes were made since the last kin_ageing_step, as happens in a world
 * that runs no frames.
 */
void kin_ageing_catch_up(kin_world *world);

/*
 * Frees all memory that is only kept for reuse. It moves no stored value, so a call that ran out of memory can be
 * retried even if its arguments point into the world's storage.
 */
void kin_storage_trim(kin_world *world);

/*
 * Calls kin_storage_trim if that is safe now. Returns whether it freed any memory, in which case a call that ran out of
 * memory is worth retrying.
 */
bool kin_storage_reclaim(kin_world *world);

#endif
