/* Queries: finding, visiting and changing the entities that match a list of terms. */
#ifndef KIN_QUERY_H
#define KIN_QUERY_H

#include "kin/entity.h"

#define KIN_MAX_TERMS 256

typedef enum kin_term_op {
    KIN_TERM_HAS,
    KIN_TERM_NOT,
    KIN_TERM_OPTIONAL, /* matches anything */
    KIN_TERM_ANY,      /* adjacent terms with the same `group` match if the entity has any of their types */
    KIN_TERM_VIA,      /* the target of the single link `link` is alive and has `type` */
    KIN_TERM_TARGET,   /* links to `target` by `type` */
    KIN_TERM_LINKED,   /* has at least one target of `type` */
    KIN_TERM_CLUSTER   /* lies in the cluster `group` */
} kin_term_op;

/* How the code that visits the matches uses a term's data. kin uses this to order jobs and to wait for them. */
typedef enum kin_access {
    KIN_WRITE,
    KIN_READ,
    KIN_NO_ACCESS
} kin_access;

typedef struct kin_term {
    kin_type type;
    kin_term_op op;
    kin_access access;
    kin_type link;
    uint32_t group;
    kin_entity target;
} kin_term;

/* A query is a plain value that borrows its terms; there is nothing to free. With no terms it matches every entity. */
typedef struct kin_query {
    kin_world *world;
    const kin_term *terms;
    uint32_t term_count;
} kin_query;

/* Checks the terms and fills `query`. The other calls accept only queries that passed this check. */
KIN_API kin_status kin_query_init(kin_query *query, kin_world *world, const kin_term *terms, size_t term_count);

/* Returns whether the entity matches the query. */
KIN_API bool kin_query_matches(const kin_query *query, kin_entity entity);

/* Returns the number of entities that match. */
KIN_API size_t kin_query_count(const kin_query *query);

/* Returns the first match, or 0 if nothing matches. */
KIN_API kin_entity kin_query_first(const kin_query *query);

/* Receives one match. Any status but KIN_OK ends the walk, which then returns that status. */
typedef kin_status (*kin_entity_fn)(void *context, kin_entity entity);

/*
 * Calls `visit`, in slot order, for each entity that matched at the start and still matches when it is reached. `visit`
 * may change anything.
 */
KIN_API kin_status kin_query_each(const kin_query *query, kin_entity_fn visit, void *context);

/* A run is a series of matches in adjacent slots of one chunk, which all have the same optional types. */
typedef struct kin_run {
    kin_world *world;
    uint32_t first_slot;
    uint32_t count;
} kin_run;

typedef kin_status (*kin_run_fn)(void *context, const kin_run *run);

/* Calls `visit` for each run. Structural changes fail with KIN_ERR_FROZEN meanwhile. */
KIN_API kin_status kin_query_each_run(const kin_query *query, kin_run_fn visit, void *context);

/* Returns the entity at `index` of the run. */
KIN_API kin_entity kin_run_entity(const kin_run *run, uint32_t index);

/*
 * Returns the run's `count` values of a field, in place, or NULL if its entities lack the type or the field is no
 * longer declared.
 */
KIN_API void *kin_run_column(const kin_run *run, kin_field field);

/* Returns the run's `count` targets of a single link, or NULL if its entities lack the link. */
KIN_API const kin_entity *kin_run_targets(const kin_run *run, kin_type link);

/*
 * These apply kin_destroy, kin_set and kin_remove to every match. `count` receives the number of entities changed, and
 * may be NULL. A failing hook does not stop them. kin_query_set checks for cycles before it changes anything, but stops
 * partway if it runs out of memory.
 */
KIN_API kin_status kin_query_destroy(const kin_query *query, size_t *count);
KIN_API kin_status kin_query_set(const kin_query *query, const kin_value *values, size_t value_count, size_t *count);
KIN_API kin_status kin_query_remove(const kin_query *query, kin_type type, size_t *count);

#endif
