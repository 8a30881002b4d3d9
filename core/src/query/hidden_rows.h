/* Leaving hidden entities out of a query's matches. Nothing here allocates or fails. */
#ifndef KIN_QUERY_HIDDEN_ROWS_H
#define KIN_QUERY_HIDDEN_ROWS_H

#include "world/world_state.h"

/* Returns false if it is certain that no entity is hidden. Test this before the other functions. */
static inline bool kin_hiding_is_in_use(const kin_world *world) {
    return world->types.hiding.count > 0;
}

/* Returns whether some entity is hidden from the query. */
bool kin_hiding_affects(const kin_query *query);

/* Clears the bits of the entities that are hidden from the query, in `count` mask words of a chunk from `first` on. */
void kin_hiding_clear(const kin_query *query, uint32_t chunk, uint32_t first, uint32_t count, uint64_t *words);

#endif
