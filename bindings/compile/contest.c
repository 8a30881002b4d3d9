/* Timing the engine against the traced loop, and keeping the verdict. */
#include "compile/contest.h"

/* In entities. */
enum {
    RARE = 400, /* for each exit: no trace beats the engine then */
    SAMPLE = 1000,
    WARM_UP = 4096,        /* the traced loop needs this to settle */
    ENGINE_TERM = 256,     /* counting only those that it leaves to the interpreter */
    TRACES_TERM = 1 << 15, /* counting all */
    MAX_CONFIRMATIONS = 8
};

static void enter(kin_contest *contest, kin_contest_stage stage, int64_t length) {
    contest->stage = stage;
    contest->left = length;
    contest->compiled = contest->interpreted = contest->timed = 0;
    contest->seconds = 0;
}

bool kin_contest_book_exits(kin_contest *contest, int64_t entities) {
    if (contest->stage != KIN_ENGINE_LEADS) return true;
    contest->interpreted += entities;
    if (contest->interpreted < ENGINE_TERM << contest->confirmations) return false;
    const bool are_rare = contest->interpreted * RARE < contest->compiled;
    enter(contest, are_rare ? KIN_ENGINE_LEADS : KIN_TIMING_ENGINE, SAMPLE);
    return !are_rare;
}

static void settle(kin_contest *contest, bool traces_won) {
    if (traces_won != contest->traces_won)
        contest->confirmations = 0;
    else if (contest->confirmations < MAX_CONFIRMATIONS)
        contest->confirmations++;
    contest->traces_won = traces_won;
    enter(contest, traces_won ? KIN_TRACES_LEAD : KIN_ENGINE_LEADS, (int64_t)TRACES_TERM << contest->confirmations);
}

void kin_contest_advance(kin_contest *contest, int64_t entities, double seconds) {
    contest->timed += entities;
    contest->seconds += seconds;
    contest->left -= entities;
    if (contest->left > 0) return;
    const double each = contest->seconds / (double)contest->timed;
    switch (contest->stage) {
    case KIN_TIMING_ENGINE:
        contest->engine_seconds = each;
        /* Even a warm loop has left the processor's caches. */
        enter(contest, KIN_WARMING_TRACES, contest->is_warm ? 1 : WARM_UP);
        contest->is_warm = true;
        break;
    case KIN_WARMING_TRACES: enter(contest, KIN_TIMING_TRACES, SAMPLE); break;
    case KIN_TIMING_TRACES: settle(contest, each < contest->engine_seconds); break;
    default: enter(contest, KIN_TIMING_ENGINE, SAMPLE); break;
    }
}
