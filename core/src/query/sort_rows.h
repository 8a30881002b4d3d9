/* Sorting the rows of a walk by the values of fields, or by depth in a hierarchy. */
#ifndef KIN_QUERY_SORT_ROWS_H
#define KIN_QUERY_SORT_ROWS_H

#include "world/world_state.h"

/* Checks a KIN_TERM_ORDER against the types as they are declared now. */
kin_status kin_sort_check_key(kin_world *world, const kin_term *key);

/*
 * Sorts the `count` numbers of rows in `order` by the query's KIN_TERM_ORDER terms, and keeps the order of ties. Row i
 * is of the entity in `slots[i]`, which matches the query. It waits for the jobs that write the keys.
 */
kin_status kin_sort_rows(const kin_query *query, const uint32_t *slots, uint32_t count, uint32_t *order);

#endif
