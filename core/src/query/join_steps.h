/* The steps of a plan that work on one batch in place. */
#ifndef KIN_QUERY_JOIN_STEPS_H
#define KIN_QUERY_JOIN_STEPS_H

#include "query/join_plan.h"

/* Up to KIN_CHUNK_SLOTS partial rows. A row is an index into the columns. */
typedef struct kin_join_batch {
    kin_entity *registers[KIN_REGISTER_COUNT];
    uint16_t *selection; /* the `count` rows that have passed every test so far */
    uint16_t *origins;   /* by row: the row of the enclosing batch that it stems from; NULL if there is none */
    uint32_t count;
    kin_entity *holders;
    size_t stride; /* from one column of `holders` to the next */
} kin_join_batch;

/* The value of an operand in a row is `items[row & wrap]`. */
typedef struct kin_join_values {
    const kin_entity *items;
    uint32_t wrap;
} kin_join_values;

static inline kin_join_values kin_join_values_of(const kin_query *query, const kin_join_batch *batch,
                                                 kin_join_operand operand) {
    if (operand.number == KIN_GIVEN) return (kin_join_values){&query->terms[operand.term].target, 0};
    return (kin_join_values){batch->registers[operand.number], UINT32_MAX};
}

/* Runs a step that neither expands nor has subqueries. */
void kin_join_step_run(kin_paths *paths, const kin_query *query, const kin_join_step *step, kin_join_batch *batch);

#endif
