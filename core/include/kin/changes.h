/*
 * Finding what has changed. A query with KIN_TERM_CHANGED terms compares the world with its baseline, which is what it
 * saw at the start of its last walk. The walks are kin_query_each, kin_query_each_row, kin_query_each_run,
 * kin_query_gather, the bulk changes and jobs. The other calls leave the baseline as it is.
 */
#ifndef KIN_CHANGES_H
#define KIN_CHANGES_H

#include "kin/query.h"

/*
 * Start a baseline zeroed, and put its address in the `baseline` of one query, or of jobs that all have the same terms.
 * A system has its own. Without a baseline, every match counts as a newcomer.
 */
struct kin_baseline {
    struct kin_seen *seen; /* private */
};

/*
 * Frees the baseline's memory, which makes every match new again. Freeing the world frees that memory too, and the
 * baseline must not be used afterwards.
 */
KIN_API void kin_baseline_free(kin_baseline *baseline);

/*
 * Finds the entities that the query has visited and that do not match its other terms now, dead ones too, and sets
 * `*count` to their number. If that is at most `capacity`, it writes them to `entities` in slot order, and each is then
 * a newcomer again. Otherwise it changes nothing. An entity is forgotten at the second walk after it left.
 */
KIN_API kin_status kin_query_left(const kin_query *query, kin_entity *entities, size_t capacity, size_t *count);

/*
 * Reports a change inside the entity's object, or inside one in a field of the type, to the queries that name the type
 * or such a field. Returns KIN_MISSING if the entity lacks the type.
 */
KIN_API kin_status kin_touch(kin_world *world, kin_entity entity, kin_type type);

/*
 * Sets the function that tells whether two different objects stand for the same value. It receives the `context` of the
 * kin_object_ops, and may not call kin. A baseline holds shallow copies of objects, so a host needs this only if such a
 * copy is another kin_object.
 */
KIN_API void kin_world_set_object_identity(kin_world *world, bool (*same)(void *context, kin_object a, kin_object b));

#endif
