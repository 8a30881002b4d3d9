/* A tier is one way to run a function for a walk's rows. All give the same results; bindings/tiers picks one. */
#ifndef KIN_QUERIES_TIER_H
#define KIN_QUERIES_TIER_H

#include "queries/walk.h"

enum {
    KIN_TIER_REASON_SIZE = 240
};

/* Why a tier does not take a function, or why entities leave it. */
typedef struct kin_tier_reason {
    int32_t line;                    /* 0 if there is none */
    char text[KIN_TIER_REASON_SIZE]; /* such as "calls world:destroy"; empty if the tier gives no reason */
    double share;                    /* the fraction of the rows that would exit the tier */
} kin_tier_reason;

typedef enum kin_tier_stop {
    KIN_TIER_DONE,    /* no rows are left, or the tier has run the number of rows in `rows.budget` */
    KIN_TIER_EXITED,  /* another tier must run the next row, and then this one can continue */
    KIN_TIER_REFUSED, /* other tiers must run all the remaining rows; this one may have run none */
    KIN_TIER_WAITING  /* as KIN_TIER_REFUSED, but only because the tier may not compile the function yet */
} kin_tier_stop;

/*
 * Every tier but the interpreted one is used only for a Lua function, with no debug hook set and no transaction open.
 * Both callbacks may raise, and must make room on the stack for what they push.
 */
typedef struct kin_tier {
    /*
     * Prepares for a walk, or returns false to refuse it. It is called at most once in a walk, and the values that it
     * pushes stay until the walk closes. `reason` is NULL unless the caller is `explain`, which runs nothing
     * afterwards. In that case the tier must decide at once, whatever that costs, and may write why it refuses.
     */
    bool (*open)(kin_lua_walk *walk, kin_tier_reason *reason);

    /*
     * Takes rows from `walk->rows` and runs them, and leaves the stack as it was. `kept` is the stack index of the
     * first value that `open` pushed. Between two calls, other tiers may have run rows that changed anything.
     */
    kin_tier_stop (*run)(kin_lua_walk *walk, int kept);
} kin_tier;

/* The interpreted tier calls the Lua function for each row, and never refuses a walk (walk.c). */
extern const kin_tier kin_interpreted_tier;

#endif
