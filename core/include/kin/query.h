/* Queries: finding, visiting and changing the entities that match a list of terms. */
#ifndef KIN_QUERY_H
#define KIN_QUERY_H

#include "kin/entity.h"

#define KIN_MAX_TERMS 256
#define KIN_MAX_VARIABLES 16
#define KIN_MAX_TERM_DEPTH 16 /* how many terms a term may lie inside */
#define KIN_MAX_ROWS (UINT32_C(1) << 26)

/* The `variable` that stands for the row's entity. */
#define KIN_THIS UINT32_MAX

/*
 * A term is about its subject, which is the row's entity unless the term lies inside a KIN_TERM_ON. Below, "x" is the
 * term's `variable` if that is not 0, and otherwise its `target`.
 */
typedef enum kin_term_op {
    KIN_TERM_HAS,
    KIN_TERM_NOT,
    KIN_TERM_OPTIONAL, /* matches anything */
    KIN_TERM_ANY,      /* adjacent terms with the same `group` match if the entity has any of their types */
    KIN_TERM_VIA,      /* the single link `link`, and then the nested steps, lead to a live entity with `type` */
    KIN_TERM_TARGET,   /* links to x by `type` */
    KIN_TERM_LINKED,   /* has at least one target of `type` */
    KIN_TERM_CLUSTER,  /* lies in the cluster `group` */
    KIN_TERM_STEP,     /* a further single link `link` of the KIN_TERM_VIA that it lies inside */
    KIN_TERM_UP,       /* has an ancestor with `type`, by the single link `link` */
    KIN_TERM_EDGE,     /* links to x by `type`, and uses the link's record */
    KIN_TERM_EDGES,    /* makes a row for each record of `type`; it stands once, inside no other term */
    KIN_TERM_REACHES,  /* reaches x by one or more links of `type`, over live entities */
    KIN_TERM_IS,       /* is x */
    KIN_TERM_VARIABLE, /* matches anything, and passes the entity that `variable` stands for */
    KIN_TERM_ON,       /* x is alive and matches the nested terms */
    KIN_TERM_GROUP,    /* matches all the nested terms */
    KIN_TERM_UNLESS,   /* no choice of the variables that only the nested terms use makes them all match */
    KIN_TERM_EITHER,   /* some choice of its own variables makes one of the nested terms match */
    KIN_TERM_WHERE,    /* `field`, of the component `type`, has `value`, or `text` if it is a string */
    /*
     * Adjacent terms with the same `group` match if the entity is a newcomer, or differs from the query's baseline in
     * any of their types (kin/changes.h). A `field` narrows the type to that field, and a `type` of 0 names nothing.
     */
    KIN_TERM_CHANGED,
    /*
     * A key by which the rows are sorted, after any earlier keys: the `field` of the component `type`, which a match
     * must have, or else the depth along the acyclic single link `link`. It lies inside no other term.
     */
    KIN_TERM_ORDER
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
    uint32_t variable; /* from 1 to KIN_MAX_VARIABLES, or KIN_THIS */
    uint32_t nested;   /* how many of the following terms lie inside this one, at any depth */
    bool optional;     /* a KIN_TERM_VIA or KIN_TERM_UP also matches if it finds nothing */
    kin_text text;     /* the name of `variable` in messages and plans; it may be empty */
    kin_field field;
    int64_t value;   /* an integer, a boolean, an entity or an enum's position */
    bool descending; /* of a KIN_TERM_ORDER */
} kin_term;

typedef struct kin_baseline kin_baseline;

/* A query is a plain value that borrows its terms; there is nothing to free. With no terms it matches every entity. */
typedef struct kin_query {
    kin_world *world;
    const kin_term *terms;
    uint32_t term_count;
    uint32_t traits; /* this member and the next are private */
    uint64_t serial;
    kin_baseline *baseline; /* for KIN_TERM_CHANGED; set it after kin_query_init */
    bool sees_hidden;       /* set it after kin_query_init to match hidden entities too (kin/hiding.h) */
} kin_query;

/*
 * Checks the terms and fills `query`. The other calls accept only queries that passed this check. Every variable must
 * be tied to the row's entity, or to a given one, through link terms.
 */
KIN_API kin_status kin_query_init(kin_query *query, kin_world *world, const kin_term *terms, size_t term_count);

/* Returns whether the entity matches the query. */
KIN_API bool kin_query_matches(const kin_query *query, kin_entity entity);

/* Returns the number of entities that match. */
KIN_API size_t kin_query_count(const kin_query *query);

/*
 * Terms that follow links need working memory. If there is none, the calls here that return no status find no match.
 * This returns KIN_ERR_NOMEM if that has happened since it was last called.
 */
KIN_API kin_status kin_query_failure(kin_world *world);

/* Returns the first match, or 0 if nothing matches. */
KIN_API kin_entity kin_query_first(const kin_query *query);

/* Receives one match. Any status but KIN_OK ends the walk, which then returns that status. */
typedef kin_status (*kin_entity_fn)(void *context, kin_entity entity);

/*
 * Calls `visit`, in slot order or the query's own, for each entity that matched at the start and still matches when it
 * is reached. `visit` may change anything.
 */
KIN_API kin_status kin_query_each(const kin_query *query, kin_entity_fn visit, void *context);

/* A row is a match together with one choice of the query's variables. It is valid during the visit that receives it. */
typedef struct kin_row kin_row;

typedef kin_status (*kin_visit_row_fn)(void *context, const kin_row *row);

/*
 * Calls `visit` for each row that matched at the start and still matches when it is reached. `visit` may change
 * anything. More than KIN_MAX_ROWS rows are KIN_ERR_LIMIT.
 */
KIN_API kin_status kin_query_each_row(const kin_query *query, kin_visit_row_fn visit, void *context);

/* Sets `*count` to the number of rows. */
KIN_API kin_status kin_query_count_rows(const kin_query *query, size_t *count);

/* Returns the row's entity. */
KIN_API kin_entity kin_row_entity(const kin_row *row);

/* Returns the entity that a variable stands for, or 0 if the variable makes no rows. */
KIN_API kin_entity kin_row_variable(const kin_row *row, uint32_t variable);

/*
 * Returns the entity that has the value which the term number `term` uses, or for an edge the link's target. Returns 0
 * if there is none, or if the term has KIN_NO_ACCESS.
 */
KIN_API kin_entity kin_row_holder(const kin_row *row, uint32_t term);

/*
 * Describes in lines of text how the rows would be found now. Like snprintf, it writes at most `size` bytes, and
 * returns the length of the whole text. Returns 0 if there is no memory.
 */
KIN_API size_t kin_query_plan(const kin_query *query, char *text, size_t size);

/* A run is a series of matches in adjacent slots of one chunk, which all have the same optional types. */
typedef struct kin_run {
    kin_world *world;
    uint32_t first_slot;
    uint32_t count;
} kin_run;

typedef kin_status (*kin_run_fn)(void *context, const kin_run *run);

/*
 * Calls `visit` for each run. Structural changes fail with KIN_ERR_FROZEN meanwhile. A query with an order, an edge or
 * a variable that makes rows is KIN_ERR_ARGUMENT.
 */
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
