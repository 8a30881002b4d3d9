/* Schedules the contests between tiers and the rests between contests, and scores the samples. */
#include "tiers/choice.h"

/*
 * Lengths in rows. A sample is the rows over which a tier is timed once. The rows of one query may differ in cost, so a
 * sample consists of whole walks, unless a walk is longer than LONGEST_SAMPLE.
 */
enum {
    SHORTEST_SAMPLE = 128,
    LONGEST_SAMPLE = 8192,
    FIRST_TRACE_WARM_UP = 3072, /* LuaJIT compiles a loop's branches one by one, as each gets hot */
    TRACE_WARM_UP = 256         /* before later contests, since LuaJIT may have flushed the traces meanwhile */
};

enum {
    WALKS_PER_SAMPLE = 8, /* the most walks in a sample, however few their rows */
    SAMPLES_BEFORE_CONTEST = 4,
    SAMPLES_BETWEEN_CHECKS = 32,
    DRIFTS_BEFORE_CONTEST = 3,
    WINNING_SCORE = 5,
    LOSING_SCORE = -3,
    MAX_PAIRS = 9,
    MAX_WAITS = 16
};

/*
 * The rest between two contests lasts FIRST_REST_FACTOR times as long as the time that the earlier contest wasted. The
 * factor doubles after each contest that the leader survives, up to MAX_DOUBLINGS times.
 */
enum {
    FIRST_REST_FACTOR = 64,
    MAX_DOUBLINGS = 3
};

/*
 * A challenger's turn of more than UNDIVIDED_TURN rows is run in steps, so that a slow challenger can be stopped early.
 * The shortest step is the turn's rows divided by STEP_DIVISOR.
 */
enum {
    UNDIVIDED_TURN = 256,
    STEP_DIVISOR = 16
};

/* After a challenger's turn, those of other functions wait for this many times as long as it has wasted. */
static const double SPACING_FACTOR = 8;

/*
 * Ratios of two costs per row. Costs within TIE of each other count as equal. A ratio beyond CLEAR_DIFFERENCE scores
 * double in a contest, and counts as a change in the leader's cost in a check.
 */
static const double TIE = 1.04, CLEAR_DIFFERENCE = 1.5;

/* What a timed turn costs beyond its rows, in seconds. */
static const double TURN_OVERHEAD = 2e-7;

/* The least time between two checks. A check times the leader during a rest, to see whether its cost has changed. */
static const double SECONDS_BETWEEN_CHECKS = 3e-4;

/*
 * The lowest cost that each tier can reach, in seconds per row. A tier does not challenge a leader whose cost is
 * already this low.
 */
static const double LEAST_COSTS[KIN_TIER_COUNT] = {
    [KIN_TIER_FFI] = 2e-9, [KIN_TIER_SCALAR] = 4e-9, [KIN_TIER_INTERPRETED] = 30e-9};

/*
 * The vector tier is not challenged if a walk has at least MANY_ROWS rows, none exits, and a row takes less than
 * COSTLY_VECTOR_ROW seconds. No other tier would win then, and timing them would only use up LuaJIT's room for traces,
 * and make garbage.
 */
static const size_t MANY_ROWS = 256;
static const double COSTLY_VECTOR_ROW = 100e-9;

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t larger(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Returns the fewest rows in a sample, for walks of `count` rows. A sample ends with the turn that reaches them. */
static int64_t sample_minimum(size_t count) {
    return smaller(SHORTEST_SAMPLE, WALKS_PER_SAMPLE * (int64_t)count);
}

static int64_t sample_length(size_t count) {
    return larger(sample_minimum(count), smaller((int64_t)count, LONGEST_SAMPLE));
}

static void enter(kin_choice *choice, kin_choice_stage stage, int64_t rows) {
    choice->stage = (uint8_t)stage;
    choice->left = rows;
    choice->rows = choice->seconds = 0;
    choice->serial++;
}

/* Returns how many rows the leader runs in `seconds`, or 0 if it has not been timed. */
static int64_t rows_in(const kin_choice *choice, double seconds) {
    const double rows = choice->least_cost > 0 ? seconds / choice->least_cost : 0;
    return rows < 1e15 ? (int64_t)rows : (int64_t)1e15;
}

static void rest(kin_choice *choice, size_t count) {
    const int64_t usual =
        larger(SAMPLES_BETWEEN_CHECKS * sample_length(count), rows_in(choice, SECONDS_BETWEEN_CHECKS));
    const bool is_unsure = choice->drifts > 0 && choice->drifts < DRIFTS_BEFORE_CONTEST;
    const int64_t rows = smaller(choice->rest - choice->rested, is_unsure ? usual / 4 : usual);
    choice->rested += rows;
    enter(choice, KIN_CHOICE_RESTING, rows);
}

static int64_t warm_up(kin_choice *choice, kin_tier_id tier) {
    const bool is_first = !(choice->warmed >> tier & 1);
    choice->warmed |= (uint8_t)(1U << tier);
    return tier != KIN_TIER_FFI ? is_first : is_first ? FIRST_TRACE_WARM_UP : TRACE_WARM_UP;
}

/* Gives the lead to a tier that has not been timed. */
static void lead_untimed(kin_choice *choice, kin_tier_id tier, size_t count) {
    choice->leader = (uint8_t)tier;
    choice->contests = choice->drifts = choice->waits = 0;
    choice->least_cost = choice->lost_seconds = 0;
    choice->rested = 0;
    choice->rest = larger(SAMPLES_BEFORE_CONTEST * sample_length(count), warm_up(choice, tier));
    rest(choice, count);
}

static void end_contest(kin_choice *choice, size_t count) {
    const int64_t shortest = (SAMPLES_BEFORE_CONTEST * sample_length(count)) << 3 * choice->contests;
    choice->rest = larger(shortest, rows_in(choice, (FIRST_REST_FACTOR << choice->contests) * choice->lost_seconds));
    choice->rested = 0;
    choice->has_exits = false;
    choice->contests += choice->contests < MAX_DOUBLINGS;
    rest(choice, count);
}

static void start_next_challenger(kin_choice *choice, size_t count) {
    choice->challenger_rows = 0;
    if (choice->leader == KIN_TIER_VECTOR && !choice->has_exits && count >= MANY_ROWS &&
        choice->least_cost < COSTLY_VECTOR_ROW)
        choice->waiting = 0;
    for (kin_tier_id tier = 0; tier < KIN_TIER_COUNT; tier++) {
        if (!(choice->waiting >> tier & 1)) continue;
        choice->waiting &= (uint8_t) ~(1U << tier);
        if (choice->least_cost <= LEAST_COSTS[tier]) continue;
        choice->challenger = (uint8_t)tier;
        choice->score = 0;
        choice->pairs = 0;
        const int64_t rows = warm_up(choice, tier);
        enter(choice, rows ? KIN_CHOICE_WARMING : KIN_CHOICE_TIMING_CHALLENGER, rows ? rows : sample_minimum(count));
        return;
    }
    if (choice->rested < choice->rest)
        rest(choice, count);
    else
        end_contest(choice, count);
}

static void finish_check(kin_choice *choice, size_t count) {
    const double usual = choice->least_cost;
    const bool has_drifted = choice->cost > usual * CLEAR_DIFFERENCE || choice->cost * CLEAR_DIFFERENCE < usual;
    choice->drifts = has_drifted ? choice->drifts + (choice->drifts < DRIFTS_BEFORE_CONTEST) : 0;
    /*
     * A changed cost ends the rest early only once the rest has lasted far longer than the last contest wasted.
     * Otherwise a cost that keeps changing would cause one contest after another.
     */
    const bool is_affordable = (double)choice->rested * choice->cost > FIRST_REST_FACTOR * choice->lost_seconds;
    if (choice->drifts == DRIFTS_BEFORE_CONTEST && is_affordable) choice->rested = choice->rest;
    if (choice->rested < choice->rest) {
        /*
         * No contest is due, but the tiers before the leader in kin_tier_id that refused the function are asked again.
         * Asking is cheap, and the function's inputs may have changed.
         */
        choice->waiting = (uint8_t)(choice->refused & ((1U << choice->leader) - 1));
    } else {
        choice->waiting = (uint8_t)(((1U << KIN_TIER_COUNT) - 1) & ~(1U << choice->leader));
        choice->drifts = 0;
        choice->least_cost = choice->cost;
        choice->lost_seconds = TURN_OVERHEAD;
    }
    start_next_challenger(choice, count);
}

/*
 * Scores the challenger's sample, whose cost per row is `cost`, against the leader's sample just before it. A tie
 * counts for the tier that comes first in kin_tier_id.
 */
static void finish_pair(kin_choice *choice, size_t count, double cost) {
    const double ratio = cost / choice->cost;
    const bool wins = choice->challenger < choice->leader ? ratio < 1 : ratio * TIE < 1;
    const int points = ratio > CLEAR_DIFFERENCE || ratio * CLEAR_DIFFERENCE < 1 ? 2 : 1;
    choice->score = (int8_t)(choice->score + (wins ? points : -points));
    /*
     * Pauses in the leader's samples can inflate the score. A pause only ever adds time, so the challenger wins only if
     * its fastest sample also beats the leader's fastest.
     */
    if (choice->score >= WINNING_SCORE && choice->challenger_cost < choice->least_cost) {
        choice->leader = choice->challenger;
        choice->cost = choice->least_cost = choice->challenger_cost;
        choice->contests = 0;
        choice->rested = choice->rest;
    } else if (choice->score > LOSING_SCORE && ++choice->pairs < MAX_PAIRS) {
        enter(choice, KIN_CHOICE_TIMING_LEADER, sample_minimum(count));
        return;
    }
    /*
     * The time lost by running the challenger sets the length of the rest after this contest. It is computed from the
     * challenger's fastest sample, so that a sample slowed by a pause, such as a collection, cannot lengthen the rest.
     */
    const double excess =
        choice->challenger_cost > choice->least_cost ? choice->challenger_cost - choice->least_cost : 0;
    choice->lost_seconds += choice->challenger_rows * excess;
    start_next_challenger(choice, count);
}

static bool is_challengers_turn(const kin_choice *choice) {
    return choice->stage == KIN_CHOICE_WARMING || choice->stage == KIN_CHOICE_TIMING_CHALLENGER;
}

kin_turn kin_choice_next_turn(kin_choice *choice, size_t count) {
    if (choice->stage == KIN_CHOICE_NEW) lead_untimed(choice, KIN_TIER_VECTOR, count);
    kin_turn turn = {.tier = choice->leader, .rows = LONGEST_SAMPLE, .is_timed = true, .serial = choice->serial};
    if (choice->stage == KIN_CHOICE_RESTING) {
        turn.is_timed = false;
        turn.rows = (size_t)larger(choice->left, LONGEST_SAMPLE);
    } else if (is_challengers_turn(choice)) {
        turn.tier = choice->challenger;
        turn.cost_limit = choice->cost * CLEAR_DIFFERENCE;
    }
    return turn;
}

size_t kin_turn_next_goal(const kin_turn *turn, size_t length, size_t done, double seconds) {
    if (turn->cost_limit == 0 || length <= UNDIVIDED_TURN) return length;
    const double limit = turn->cost_limit * (double)length;
    if (seconds > limit) return done;
    /* Steps double, since each has a cost of its own. But none goes far past the row at which the limit is due. */
    const size_t shortest = done + length / STEP_DIVISOR;
    size_t goal = 4 * done > length ? length : 2 * done;
    if (seconds * (double)goal > limit * (double)done) goal = (size_t)(limit / seconds * (double)done) + 1;
    if (goal < shortest) goal = shortest;
    return goal < length ? goal : length;
}

void kin_spacing_record(kin_spacing *spacing, const kin_choice *choice, size_t length, size_t rows, double seconds,
                        double now) {
    /* No more than the leader's time for the turn counts, so that a pause cannot hold up the other contests. */
    const double wasted = seconds - choice->least_cost * (double)rows, most = choice->least_cost * (double)length;
    const double until = now + SPACING_FACTOR * (wasted < most ? wasted : most);
    if (until > spacing->until) *spacing = (kin_spacing){(uintptr_t)choice, until};
}

void kin_choice_report(kin_choice *choice, const kin_turn *turn, size_t count, size_t rows, double seconds) {
    if (turn->serial != choice->serial || rows == 0) return;
    choice->refused &= (uint8_t) ~(1U << turn->tier);
    choice->rows += (double)rows;
    choice->seconds += seconds;
    choice->left -= (int64_t)rows;
    if (choice->stage > KIN_CHOICE_CHECKING) choice->lost_seconds += TURN_OVERHEAD;
    if (choice->left > 0) return;

    /* A coarse clock may report 0 seconds, so a nanosecond is added to keep the cost above 0. */
    const double cost = (choice->seconds + 1e-9) / choice->rows;
    if (is_challengers_turn(choice)) {
        if (choice->challenger_rows == 0 || cost < choice->challenger_cost) choice->challenger_cost = cost;
        choice->challenger_rows += choice->rows;
    }
    switch (choice->stage) {
    case KIN_CHOICE_RESTING: enter(choice, KIN_CHOICE_CHECKING, sample_minimum(count)); break;
    case KIN_CHOICE_CHECKING:
        choice->cost = cost;
        choice->waits = 0;
        finish_check(choice, count);
        break;
    case KIN_CHOICE_WARMING: enter(choice, KIN_CHOICE_TIMING_LEADER, sample_minimum(count)); break;
    case KIN_CHOICE_TIMING_LEADER:
        choice->cost = cost;
        if (cost < choice->least_cost) choice->least_cost = cost;
        enter(choice, KIN_CHOICE_TIMING_CHALLENGER, sample_minimum(count));
        break;
    default: finish_pair(choice, count, cost); break;
    }
}

void kin_choice_drop(kin_choice *choice, kin_tier_id tier, size_t count, kin_drop_cause cause) {
    if (cause == KIN_DROP_WAITS && tier == choice->leader && ++choice->waits < MAX_WAITS) return;
    const bool has_refused = cause != KIN_DROP_IS_SLOW;
    if (has_refused) choice->refused |= (uint8_t)(1U << tier);
    if (tier == choice->leader) {
        lead_untimed(choice, tier + 1, count);
    } else if (tier == choice->challenger && is_challengers_turn(choice)) {
        if (choice->stage == KIN_CHOICE_WARMING && has_refused) choice->warmed &= (uint8_t) ~(1U << tier);
        start_next_challenger(choice, count);
    }
}
