/* The choice of a tier, against simulated tiers with noisy times. */
#include "support/test.h"

#include "tiers/choice.h"

/* Costs are in nanoseconds. A tier whose `per_row` is 0 refuses the function. */
typedef struct costs {
    double fixed[KIN_TIER_COUNT];
    double per_row[KIN_TIER_COUNT];
    bool has_exits;
} costs;

typedef struct simulation {
    kin_test_random random;
    kin_choice choice;
    costs costs;
    size_t count;
    size_t traced_rows;
    double spent; /* without the noise */
} simulation;

enum {
    COLD_TRACE_ROWS = 2000,
    CLOCK_COST = 50
};

static const size_t COUNTS[] = {10, 100, 5000, 100000};

/* Returns the seconds that a clock shows. One time in twenty, they include a pause that is longer than the work. */
static double run_rows(simulation *self, kin_tier_id tier, size_t rows) {
    double time = self->costs.fixed[tier] + self->costs.per_row[tier] * (double)rows;
    self->choice.has_exits |= tier == KIN_TIER_VECTOR && self->costs.has_exits;
    if (tier == KIN_TIER_FFI) {
        if (self->traced_rows < COLD_TRACE_ROWS) time += 500.0 * (double)(rows < 200 ? rows : 200);
        self->traced_rows += rows;
    }
    self->spent += time;
    time *= 0.9 + 0.2 * kin_test_random_unit(&self->random);
    return 1e-9 * (kin_test_random_below(&self->random, 20 * 16) < (self->count < 16 ? 2U : 16U) ? time * 8 : time);
}

/* Returns the rows that the turn's own tier has run. */
static size_t run_turn(simulation *self, const kin_turn *turn, size_t length) {
    if (self->costs.per_row[turn->tier] == 0) {
        kin_choice_drop(&self->choice, turn->tier, self->count, KIN_DROP_REFUSES);
        return 0;
    }
    const double fraction = turn->cost_limit * 1e9 / self->costs.per_row[turn->tier];
    const size_t rows = length > 256 && fraction > 0 && fraction < 1 ? 1 + (size_t)(fraction * (double)length) : length;
    if (turn->is_timed) self->spent += CLOCK_COST;
    kin_choice_report(&self->choice, turn, self->count, rows, run_rows(self, turn->tier, rows));
    if (rows < length) run_rows(self, (kin_tier_id)self->choice.leader, length - rows);
    return length;
}

static void run_walks(simulation *self, int walks) {
    for (; walks > 0; walks--) {
        size_t left = self->count;
        if (kin_choice_rests(&self->choice, left)) {
            run_rows(self, (kin_tier_id)self->choice.leader, left);
            continue;
        }
        while (left > 0) {
            const kin_turn turn = kin_choice_next_turn(&self->choice, self->count);
            left -= run_turn(self, &turn, turn.rows < left ? turn.rows : left);
        }
    }
}

static double cost_of_walk(const simulation *self, kin_tier_id tier) {
    return self->costs.fixed[tier] + self->costs.per_row[tier] * (double)self->count;
}

static double least_cost_of_walk(const simulation *self) {
    double least = cost_of_walk(self, KIN_TIER_INTERPRETED);
    for (kin_tier_id tier = 0; tier < KIN_TIER_INTERPRETED; tier++)
        if (self->costs.per_row[tier] > 0 && cost_of_walk(self, tier) < least) least = cost_of_walk(self, tier);
    return least;
}

/* Returns how much longer the walks take than they would on the best tier. */
static double measure_overhead(simulation *self, int walks) {
    self->spent = 0;
    run_walks(self, walks);
    return self->spent / walks / least_cost_of_walk(self) - 1;
}

static const costs FUNCTIONS[] = {
    {{400, 150, 60, 100}, {0.5, 3, 10, 120}, false}, /* arithmetic */
    {{900, 150, 60, 100}, {40, 12, 30, 200}, true},  /* frequent exits, and a good trace */
    {{0, 150, 60, 100}, {0, 2000, 90, 200}, false},  /* LuaJIT cannot trace it */
    {{0, 0, 60, 100}, {0, 0, 400, 290}, false},      /* nearly all table work, on Lua 5.4 */
    {{0, 0, 0, 100}, {0, 0, 0, 100}, false},         /* every tier but one refuses it */
};

static void it_settles_on_the_fastest_tier_at_little_cost(void **state) {
    kin_test_random *random = *state;
    for (size_t f = 0; f < sizeof FUNCTIONS / sizeof *FUNCTIONS; f++) {
        for (size_t c = 0; c < sizeof COUNTS / sizeof *COUNTS; c++) {
            simulation self = {{kin_test_random_next(random)}, .costs = FUNCTIONS[f], .count = COUNTS[c]};
            run_walks(&self, 200000);
            const double overhead = measure_overhead(&self, 500000);
            if (overhead > 0.008) fail_msg("function %zu loses %.2f%% at %zu rows", f, 100 * overhead, self.count);
        }
    }
}

static void it_finds_a_much_faster_tier_within_seconds(void **state) {
    kin_test_random *random = *state;
    for (size_t c = 0; c < sizeof COUNTS / sizeof *COUNTS; c++) {
        simulation self = {{kin_test_random_next(random)}, .costs = FUNCTIONS[2], .count = COUNTS[c]};
        run_walks(&self, self.count < 100 ? 600 : 120);
        assert_int_equal(self.choice.leader, KIN_TIER_SCALAR);
    }
}

static void it_notices_when_the_leader_becomes_slow(void **state) {
    kin_test_random *random = *state;
    for (size_t c = 1; c < sizeof COUNTS / sizeof *COUNTS; c++) {
        simulation self = {{kin_test_random_next(random)}, .costs = FUNCTIONS[1], .count = COUNTS[c]};
        run_walks(&self, 20000);
        assert_int_equal(self.choice.leader, KIN_TIER_FFI);
        self.costs.per_row[KIN_TIER_FFI] = 600;
        run_walks(&self, 400);
        assert_int_not_equal(self.choice.leader, KIN_TIER_FFI);
    }
}

static void it_notices_when_another_tier_becomes_fast(void **state) {
    kin_test_random *random = *state;
    for (size_t c = 1; c < sizeof COUNTS / sizeof *COUNTS; c++) {
        simulation self = {{kin_test_random_next(random)}, .costs = FUNCTIONS[3], .count = COUNTS[c]};
        run_walks(&self, 20000);
        assert_int_equal(self.choice.leader, KIN_TIER_INTERPRETED);
        self.costs.per_row[KIN_TIER_SCALAR] = 100;
        run_walks(&self, 16000);
        assert_int_equal(self.choice.leader, KIN_TIER_SCALAR);
        self.costs.per_row[KIN_TIER_VECTOR] = 2;
        run_walks(&self, 100);
        assert_int_equal(self.choice.leader, KIN_TIER_VECTOR);
    }
}

static void it_tries_nothing_against_cheap_vector_code_for_many_rows(void **state) {
    simulation self = {*(kin_test_random *)*state, .costs = FUNCTIONS[0], .count = 5000};
    self.costs.per_row[KIN_TIER_VECTOR] = 8;
    run_walks(&self, 1000);
    assert_int_equal(self.traced_rows, 0);
    self.costs.per_row[KIN_TIER_VECTOR] = 300;
    run_walks(&self, 400);
    assert_int_equal(self.choice.leader, KIN_TIER_FFI);
}

static void a_turn_that_a_nested_walk_has_overtaken_is_ignored(void **state) {
    simulation self = {*(kin_test_random *)*state, .costs = FUNCTIONS[0], .count = 100};
    const kin_turn outer = kin_choice_next_turn(&self.choice, self.count);
    run_walks(&self, 8);
    const int64_t left = self.choice.left;
    kin_choice_report(&self.choice, &outer, self.count, self.count, 1);
    assert_int_equal(self.choice.left, left);
}

/* Returns the rows that a challenger runs of a turn, if a row costs it `cost` and the limit is 1.5. */
static size_t run_steps(size_t length, double cost, int *steps) {
    const kin_turn turn = {.is_timed = true, .cost_limit = 1.5};
    size_t done = 0;
    for (*steps = 0;; ++*steps) {
        const size_t goal = kin_turn_next_goal(&turn, length, done, cost * (double)done);
        if (goal == done) return done;
        assert_in_range(goal, done + 1, length);
        done = goal;
    }
}

static void a_slow_challenger_stops_soon_after_its_limit(void **state) {
    (void)state;
    for (size_t length = 257; length <= 8192; length += 529) {
        for (int tenths = 1; tenths <= 200; tenths++) {
            const double cost = tenths / 10.0;
            int steps;
            const size_t rows = run_steps(length, cost, &steps);
            assert_true(rows == length || cost * (double)rows > 1.5 * (double)length);
            assert_true(cost * (double)rows <= (1.5 + cost / 16) * (double)length);
            assert_in_range(steps, 1, 6);
        }
    }
}

static void a_slow_challenger_holds_up_only_those_of_other_functions(void **state) {
    (void)state;
    const kin_choice first = {.least_cost = 1}, second = {.least_cost = 1};
    kin_spacing spacing = {0};
    kin_spacing_record(&spacing, &first, 100, 100, 90, 1000);
    assert_true(kin_spacing_allows(&spacing, &second, 1000));

    kin_spacing_record(&spacing, &first, 100, 100, 110, 2000);
    assert_true(kin_spacing_allows(&spacing, &first, 2000));
    assert_false(kin_spacing_allows(&spacing, &second, 2079));
    assert_true(kin_spacing_allows(&spacing, &second, 2080));

    kin_spacing_record(&spacing, &second, 100, 10, 1e6, 3000); /* a long pause */
    assert_false(kin_spacing_allows(&spacing, &first, 3799));
    assert_true(kin_spacing_allows(&spacing, &first, 3800));
}

static int set_up(void **state) {
    static kin_test_random random;
    random = kin_test_random_new(1);
    *state = &random;
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_settles_on_the_fastest_tier_at_little_cost),
        cmocka_unit_test(it_finds_a_much_faster_tier_within_seconds),
        cmocka_unit_test(it_notices_when_the_leader_becomes_slow),
        cmocka_unit_test(it_notices_when_another_tier_becomes_fast),
        cmocka_unit_test(it_tries_nothing_against_cheap_vector_code_for_many_rows),
        cmocka_unit_test(a_turn_that_a_nested_walk_has_overtaken_is_ignored),
        cmocka_unit_test(a_slow_challenger_stops_soon_after_its_limit),
        cmocka_unit_test(a_slow_challenger_holds_up_only_those_of_other_functions),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
