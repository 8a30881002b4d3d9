/*
 * Which tier runs one function for queries of about one size. It needs neither Lua nor a clock: the caller asks what
 * to run next, and reports how long that took.
 *
 * One tier leads. Now and then a contest times each other tier against it, in pairs of samples that follow each other,
 * so that no single pause of the collector or the system decides anything. Between contests the leader is timed only
 * rarely. The more time a contest has lost, the later the next one comes; it comes sooner if the leader's time changes.
 */
#ifndef KIN_TIERS_CHOICE_H
#define KIN_TIERS_CHOICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Until times are known, the first that takes a function leads. */
typedef enum kin_tier_id {
    KIN_TIER_VECTOR,
    KIN_TIER_FFI,
    KIN_TIER_SCALAR,
    KIN_TIER_INTERPRETED,
    KIN_TIER_COUNT
} kin_tier_id;

typedef enum kin_choice_stage {
    KIN_CHOICE_NEW,
    KIN_CHOICE_RESTING,  /* the leader runs, untimed */
    KIN_CHOICE_CHECKING, /* the leader is timed, to see whether a contest is due */
    KIN_CHOICE_WARMING,  /* the challenger runs, but its time does not count yet */
    KIN_CHOICE_TIMING_CHALLENGER,
    KIN_CHOICE_TIMING_LEADER
} kin_choice_stage;

/* It starts zeroed. A cost is in seconds for each row. */
typedef struct kin_choice {
    int64_t left; /* rows until the stage ends */
    uint8_t stage, leader, challenger;
    uint8_t refused; /* a bit for each tier that refused the function when it was last asked */
    uint8_t warmed;  /* a bit for each tier that has had its first warm-up */
    uint8_t waiting; /* a bit for each tier that has yet to take part in this contest */
    uint8_t pairs;
    int8_t score;         /* the challenger's, over those pairs */
    uint8_t contests;     /* since the leader changed */
    uint8_t drifts;       /* checks in a row that have found the leader's cost changed */
    uint8_t waits;        /* of the leader, since it was last checked */
    bool has_exits;       /* the caller sets it when an entity leaves the vector tier; a contest clears it */
    uint32_t serial;      /* grows with each stage */
    int64_t rested;       /* rows since the last contest */
    int64_t rest;         /* rows from there to the next */
    double rows, seconds; /* of the sample that is being taken */
    double cost;          /* the leader's, in its latest sample */
    double least_cost;    /* the leader's, in the latest contest */
    double lost_seconds;  /* by the challengers of that contest */
    double challenger_rows;
    double challenger_cost; /* its least */
} kin_choice;

/* What to run next. */
typedef struct kin_turn {
    kin_tier_id tier;
    size_t rows; /* the most */
    bool is_timed;
    double cost_limit; /* if not 0, stop early once the rows would have been over at this cost */
    uint32_t serial;
} kin_turn;

/* The usual case: books a whole walk of `count` rows for the leader and returns true, unless something is due. */
static inline bool kin_choice_rests(kin_choice *choice, size_t count) {
    if (choice->stage != KIN_CHOICE_RESTING || choice->left <= (int64_t)count) return false;
    choice->left -= (int64_t)count;
    return true;
}

/* `count` is the number of rows of the whole walk, in all of these. */
kin_turn kin_choice_next_turn(kin_choice *choice, size_t count);

/* Reports the rows that a turn has run. If a nested walk has ended the turn's stage meanwhile, it is ignored. */
void kin_choice_report(kin_choice *choice, const kin_turn *turn, size_t count, size_t rows, double seconds);

typedef enum kin_drop_cause {
    KIN_DROP_REFUSES,
    KIN_DROP_WAITS, /* for its turn to compile the function; a leader may do that for a few walks */
    KIN_DROP_IS_SLOW
} kin_drop_cause;

/* Reports a tier that has not run its turn. The lead or the trial passes to the next. */
void kin_choice_drop(kin_choice *choice, kin_tier_id tier, size_t count, kin_drop_cause cause);

#endif
