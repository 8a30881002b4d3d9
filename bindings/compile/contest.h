/*
 * Chooses between the engine and LuaJIT's traced loop for a function that exits. An exit takes hundreds of times as
 * long as a good trace does for an entity, but some functions trace badly, and nothing tells which. So once exits are
 * not rare, both are timed now and then. A verdict lasts twice as long each time that it is confirmed.
 */
#ifndef KIN_COMPILE_CONTEST_H
#define KIN_COMPILE_CONTEST_H

#include <stdbool.h>
#include <stdint.h>

typedef enum kin_contest_stage {
    KIN_ENGINE_LEADS,
    KIN_TIMING_ENGINE,
    KIN_WARMING_TRACES,
    KIN_TIMING_TRACES,
    KIN_TRACES_LEAD
} kin_contest_stage;

/* It starts zeroed. The counts are of entities. */
typedef struct kin_contest {
    kin_contest_stage stage;
    int64_t compiled, interpreted; /* since the engine took the lead */
    int64_t left, timed;           /* in any other stage */
    double seconds;
    double engine_seconds; /* for each entity */
    uint32_t confirmations;
    bool traces_won;
    bool is_warm;
} kin_contest;

/* While the engine leads, notes entities that it hands to the interpreter. True if that has started a trial. */
bool kin_contest_book_exits(kin_contest *contest, int64_t entities);

/* In any other stage, notes entities that have run. */
void kin_contest_advance(kin_contest *contest, int64_t entities, double seconds);

#endif
