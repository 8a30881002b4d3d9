/* Queries: which entities match a list of terms, and walking them. */
#ifndef KIN_QUERY_H
#define KIN_QUERY_H

#include "kin/entity.h"

#define KIN_MAX_TERMS 256

typedef enum kin_term_op {
    KIN_TERM_HAS,
    KIN_TERM_NOT,
    KIN_TERM_OPTIONAL, /* matches anything */
    KIN_TERM_ANY,      /* adjacent terms with the same `group` match if one of their types is there */
    KIN_TERM_VIA,      /* the target of the single link `link` is alive and has `type` */
    KIN_TERM_TARGET,   /* links to `target` by `type` */
    KIN_TERM_LINKED,   /* has at least one target of `type` */
    KIN_TERM_CLUSTER   /* lies in the cluster `group` */
} kin_term_op;

/* What the code that walks the matches does with a term's data. Jobs are ordered and awaited by it. */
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

/* Checks the terms. The other calls take only queries that passed. */
KIN_API kin_status kin_query_init(kin_query *query, kin_world *world, const kin_term *terms, size_t term_count);

KIN_API bool kin_query_matches(const kin_query *query, kin_entity entity);
KIN_API size_t kin_query_count(const kin_query *query);

/* 0 if nothing matches. */
KIN_API kin_entity kin_query_first(const kin_query *query);

/* Anything but KIN_OK ends the walk, and is what the walk returns. */
typedef kin_status (*kin_entity_fn)(void *context, kin_entity entity);

/* Visits, in slot order, each entity that matched at the start and still does at its turn. Any change is allowed. */
KIN_API kin_status kin_query_each(const kin_query *query, kin_entity_fn visit, void *context);

/* Matches in adjacent slots of one chunk. The same optional types are on all of them. */
typedef struct kin_run {
    kin_world *world;
    uint32_t first_slot;
    uint32_t count;
} kin_run;

typedef kin_status (*kin_run_fn)(void *context, const kin_run *run);

/* Visits each run. Structural changes meanwhile are KIN_ERR_FROZEN. */
KIN_API kin_status kin_query_each_run(const kin_query *query, kin_run_fn visit, void *context);

KIN_API kin_entity kin_run_entity(const kin_run *run, uint32_t index);

/* The run's `count` values of a field, in place; NULL if its entities lack the type or the field is gone. */
KIN_API void *kin_run_column(const kin_run *run, kin_field field);

/* The run's `count` targets of a single link, or NULL. */
KIN_API const kin_entity *kin_run_targets(const kin_run *run, kin_type link);

/*
 * For all matches; `count` receives how many were changed, and may be NULL. A failing hook does not stop them.
 * kin_query_set looks for cycles before it changes any; if it runs out of memory, it stops there.
 */
KIN_API kin_status kin_query_destroy(const kin_query *query, size_t *count);
KIN_API kin_status kin_query_set(const kin_query *query, const kin_value *values, size_t value_count, size_t *count);
KIN_API kin_status kin_query_remove(const kin_query *query, kin_type type, size_t *count);

#endif
