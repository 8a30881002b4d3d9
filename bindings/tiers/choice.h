/*
 * Chooses the tier that runs one function for queries of about one size. It needs neither Lua nor a clock: the caller
 * asks what to run next, and reports how long that took.
 *
 * The tier in use is the "leader". Occasionally a "contest" times each other tier (the "challenger") against it, in
 * pairs of consecutive samples, so that no single pause of the collector or the system decides anything. In the "rest"
 * between contests the leader is timed only rarely. The more time a contest has wasted, the later the next one comes.
 * It comes sooner if the leader's time changes.
 */
#ifndef KIN_TIERS_CHOICE_H
#define KIN_TIERS_CHOICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Until times are known, the leader is the first tier in this order that accepts the function. */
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

/* The state of the choice, which starts zeroed. Costs are in seconds per row. */
typedef struct kin_choice {
    int64_t left; /* rows until the stage ends */
    uint8_t stage, leader, challenger;
    uint8_t refused; /* a bit for each tier that refused the function when it was last asked */
    uint8_t warmed;  /* a bit for each tier that has had its first warm-up */
    uint8_t waiting; /* a bit for each tier that has yet to take part in this contest */
    uint8_t pairs;
    int8_t score;         /* the challenger's score over the pairs of samples so far, which `pairs` counts */
    uint8_t contests;     /* the number of contests since the leader changed */
    uint8_t drifts;       /* checks in a row that have found the leader's cost changed */
    uint8_t waits;        /* how often the leader has waited to compile since it was last checked */
    bool has_exits;       /* the caller sets it when an entity leaves the vector tier; a contest clears it */
    uint32_t serial;      /* grows with each stage */
    int64_t rested;       /* rows since the last contest */
    int64_t rest;         /* rows from the last contest to the next */
    double rows, seconds; /* the totals of the current sample */
    double cost;          /* the leader's cost in its latest sample */
    double least_cost;    /* the leader's lowest cost in the latest contest */
    double lost_seconds;  /* the time that the latest contest wasted */
    double challenger_rows;
    double challenger_cost; /* the challenger's lowest cost */
} kin_choice;

/* A turn: the tier that is to run the next rows, and how. */
typedef struct kin_turn {
    kin_tier_id tier;
    size_t rows; /* the most rows to run */
    bool is_timed;
    double cost_limit; /* if not 0, stop once the turn has taken as long as all its rows would at this cost */
    uint32_t serial;
} kin_turn;

/*
 * If the leader is resting, and will still be after `count` more rows, counts those rows towards the rest and returns
 * true. The caller then runs the whole walk on the leader, with no turns and no timing.
 */
static inline bool kin_choice_rests(kin_choice *choice, size_t count) {
    if (choice->stage != KIN_CHOICE_RESTING || choice->left <= (int64_t)count) return false;
    choice->left -= (int64_t)count;
    return true;
}

/* Returns the next turn. Here and below, `count` is the number of rows in the whole walk. */
kin_turn kin_choice_next_turn(kin_choice *choice, size_t count);

/*
 * Returns how many of a timed turn's `length` rows should have run when its time is next read, given that `done` of
 * them took `seconds`. It returns `done` if the turn is over.
 */
size_t kin_turn_next_goal(const kin_turn *turn, size_t length, size_t done, double seconds);

/*
 * Keeps the slow challengers of one world's functions apart in time, so that they do not add up in one frame. It starts
 * zeroed.
 */
typedef struct kin_spacing {
    uintptr_t choice; /* the address of the choice whose challenger ran last; it may have been freed */
    double until;     /* the time before which no other choice's challenger may run */
} kin_spacing;

static inline bool kin_spacing_allows(const kin_spacing *spacing, const kin_choice *choice, double now) {
    return spacing->choice == (uintptr_t)choice || now >= spacing->until;
}

/* Records that a challenger has run `rows` of a turn of `length` rows in the `seconds` before `now`. */
void kin_spacing_record(kin_spacing *spacing, const kin_choice *choice, size_t length, size_t rows, double seconds,
                        double now);

/* Reports the rows that a turn has run. The report is ignored if a nested walk has ended the turn's stage. */
void kin_choice_report(kin_choice *choice, const kin_turn *turn, size_t count, size_t rows, double seconds);

typedef enum kin_drop_cause {
    KIN_DROP_REFUSES,
    KIN_DROP_WAITS, /* the tier waits for the budget to compile; a leader may do so for a few walks */
    KIN_DROP_IS_SLOW
} kin_drop_cause;

/* Reports that a tier has not run its turn. The next tier replaces it as the leader or the challenger. */
void kin_choice_drop(kin_choice *choice, kin_tier_id tier, size_t count, kin_drop_cause cause);

#endif
