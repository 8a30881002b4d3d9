/* Counts the places at which a function's entities have recently left the vector tier. */
#ifndef KIN_TIERS_TALLY_H
#define KIN_TIERS_TALLY_H

#include "queries/tier.h"

enum {
    KIN_TALLY_PLACES = 3,
    KIN_TALLY_ROWS = 1 << 20
};

typedef struct kin_tally_place {
    uint64_t exits;
    int32_t line;
    char text[KIN_TIER_REASON_SIZE];
} kin_tally_place;

/* A tally starts zeroed. */
typedef struct kin_tally {
    uint64_t rows; /* the rows that the vector tier has run, including its exits */
    uint64_t exits;
    kin_tally_place places[KIN_TALLY_PLACES];
} kin_tally;

/*
 * Returns the entry for the exit with this line and reason. If there is none, the entry with the fewest exits is
 * reused. Its count is not reset, so that a frequent exit can build up a count even while rare ones replace it.
 */
kin_tally_place *kin_tally_find(kin_tally *tally, int32_t line, const char *text);

/* Halves all counts, so that old exits count less. Call it once `rows` has reached KIN_TALLY_ROWS. */
void kin_tally_halve(kin_tally *tally);

/* Returns the place with the most exits, or NULL if there have been none. */
const kin_tally_place *kin_tally_most_frequent(const kin_tally *tally);

#endif
