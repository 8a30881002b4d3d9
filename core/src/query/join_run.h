/* Runs plans. Only the world's own thread may, since the working memory belongs to the world. */
#ifndef KIN_QUERY_JOIN_RUN_H
#define KIN_QUERY_JOIN_RUN_H

#include "query/join_plan.h"

/* A world's working memory for joins. All of it is scratch, and is kept from one walk to the next. */
typedef struct kin_joins {
    kin_paths paths;
    KIN_ARRAY(kin_entity *) pages; /* of KIN_CHUNK_SLOTS ids each */
    size_t pages_in_use;
    kin_entity_array holders; /* the columns of holders of one batch */
    /* The result of kin_join_list_rows: for each row its entity, its variables and its holders. */
    kin_entity_array rows;
    KIN_ARRAY(uint32_t) order; /* the numbers of those rows, in the order of the walk (listing.c) */
    KIN_ARRAY(uint32_t) spare_order;
    uint64_t listed_serial, listed_epoch; /* of the query that `rows` and `order` hold, and of the world then */
    uint64_t narrowed_epoch;              /* of the world when the plan last narrowed rows */
    kin_join_plan plan;                   /* the latest */
} kin_joins;

/* Each function here that fails records why, for kin_query_failure. */

/* Returns the world's working memory, which is made on first use, or NULL. */
kin_joins *kin_joins_of(kin_world *world);

/* Where the variables and holders of one span's rows lie. */
typedef struct kin_join_columns {
    kin_entity *entities;  /* NULL unless the rows are listed */
    kin_entity *variables; /* a column for each register of kin_query_row_registers, and then those of the holders */
    size_t stride;         /* from one column to the next */
} kin_join_columns;

/*
 * Narrows `mask` to the rows for which a plan of this kind succeeds. The rows are the slots of `chunk`, unless
 * `columns` lists their entities. `columns` is NULL for KIN_PLAN_ENTITIES.
 */
void kin_join_narrow(const kin_query *query, kin_plan_kind kind, uint32_t chunk, const kin_join_columns *columns,
                     uint64_t *mask);

/* Narrows `mask` to the rows that still match. They all did at the epoch `matched_at`, and their entities are alive. */
void kin_join_recheck(const kin_query *query, uint64_t matched_at, uint32_t chunk, const kin_join_columns *columns,
                      uint64_t *mask);

/* Runs `joins->plan`, which is of KIN_PLAN_ROWS, and leaves the rows in `joins->rows`. Returns false if it fails. */
bool kin_join_list_rows(kin_joins *joins, const kin_query *query);

/* Returns how many ids a row has in `joins->rows`. */
static inline uint32_t kin_join_row_width(const kin_query *query) {
    return 1 + kin_count_bits(kin_query_row_registers(query)) + kin_query_holder_columns(query);
}

#endif
