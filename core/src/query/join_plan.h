/*
 * A plan is the steps that find a query's rows. Each step takes a batch of partial rows, and tests them, fills in one
 * register, or expands each into several. Plans differ only in speed, since the rows are sorted afterwards.
 */
#ifndef KIN_QUERY_JOIN_PLAN_H
#define KIN_QUERY_JOIN_PLAN_H

#include "query/path_memo.h"
#include "query/term_tree.h"

typedef enum kin_join_op {
    /* These test a row. */
    KIN_JOIN_ALIVE,   /* the given subject is alive */
    KIN_JOIN_OWN,     /* the row's entity matches the query's outermost plain terms */
    KIN_JOIN_HAS,     /* the subject has the term's type */
    KIN_JOIN_PLAIN,   /* the subject matches `term_count` plain terms */
    KIN_JOIN_LINKS,   /* the subject links to the object */
    KIN_JOIN_REACHES, /* the subject reaches the object */
    KIN_JOIN_IS,
    KIN_JOIN_UNLESS, /* the subquery that follows has no row */
    KIN_JOIN_EITHER, /* one of the subqueries that follow has a row */
    /* These fill the register `target` with at most one entity. */
    KIN_JOIN_COPY,
    KIN_JOIN_FOLLOW,
    /* These expand a row, with a row for each entity that the register `target` can have. */
    KIN_JOIN_SCAN,
    KIN_JOIN_HOLDERS,
    KIN_JOIN_FOLLOW_ALL,
    KIN_JOIN_FOLLOW_PATHS,
    /* These find an argument's holder and, if they have a `column`, write it there. The first three also test. */
    KIN_JOIN_VIA,
    KIN_JOIN_UP,
    KIN_JOIN_EDGE,
    KIN_JOIN_HOLDER,
    KIN_JOIN_END
} kin_join_op;

enum {
    KIN_NO_COLUMN = UINT16_MAX
};

/* A register or, if `number` is KIN_GIVEN, the `target` of the term numbered `term`. */
typedef struct kin_join_operand {
    uint16_t number;
    uint16_t term;
} kin_join_operand;

typedef struct kin_join_step {
    uint8_t op;
    bool is_backward; /* it starts from the object, and fills the subject */
    uint16_t term;
    uint16_t term_count;
    uint16_t next; /* the index of the next step, past any subqueries, each of which ends with KIN_JOIN_END */
    uint16_t column;
    kin_join_operand subject, object;
    uint32_t filled; /* the registers that are filled before the step */
    /*
     * For a step with subqueries: whether it keeps their answers, by the one register in `inputs` if there is one. For
     * KIN_JOIN_FOLLOW_PATHS in a subquery: whether it keeps, for each entity on a path, if some end passes the rest.
     */
    bool keeps_answers;
    uint32_t inputs;
} kin_join_step;

/* What a plan starts from. */
typedef enum kin_plan_kind {
    KIN_PLAN_ROWS,     /* nothing */
    KIN_PLAN_ENTITIES, /* entities that match the outermost plain terms; it keeps those that have a row */
    KIN_PLAN_SLOTS,    /* the same, for a query that is not listed; it also fills in the variables and holders */
    KIN_PLAN_RECHECK   /* whole rows whose entities match those terms; it keeps those that match, with their holders */
} kin_plan_kind;

/* Something that a row must satisfy, which the planner turns into a step. */
typedef struct kin_join_goal {
    kin_join_step step;
    float forward, backward; /* how many rows it expands one row into; below 0 until that has been estimated */
    bool is_met;
} kin_join_goal;

enum {
    /* A term may take a step to find holders, one to test them, one for its argument and one to end a subquery. */
    KIN_MAX_JOIN_STEPS = 4 * KIN_MAX_TERMS + 4
};

typedef struct kin_join_plan {
    uint64_t serial; /* of the query; 0 for none */
    kin_plan_kind kind;
    uint32_t registers; /* all that it uses */
    uint32_t step_count;
    bool scans;      /* a scan finds the row's entity */
    bool scans_only; /* that is its first step to expand, so the rows come in the order of their entities */
    bool goes_backward;
    kin_join_step steps[KIN_MAX_JOIN_STEPS];
    kin_join_goal goals[KIN_MAX_TERMS + 1];
} kin_join_plan;

static inline bool kin_join_expands(uint32_t op) {
    return op >= KIN_JOIN_SCAN && op <= KIN_JOIN_FOLLOW_PATHS;
}

/* Makes a plan. Without `builds_indexes` it may assume a reverse index that does not exist, and must not be run. */
void kin_join_plan_make(kin_join_plan *plan, kin_paths *paths, const kin_query *query, kin_plan_kind kind,
                        bool builds_indexes);

/* Returns whether a plan that was made earlier can still run for this query. */
bool kin_join_plan_fits(const kin_join_plan *plan, const kin_query *query, kin_plan_kind kind);

#endif
