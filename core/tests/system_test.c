/* The scheduler, from C alone. */
#include "kin/jobs.h"
#include "kin/unstable/platform.h"
#include "kin/unstable/system_changes.h"
#include "support/fixture.h"
#include "systems/progress.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define DECLARE(...) kin_system_declare(game->world, &(kin_system_desc){.context = game, __VA_ARGS__})
#define BEFORE(name) .before = (const char *[]){name}, .before_count = 1
#define AFTER(name) .after = (const char *[]){name}, .after_count = 1

typedef struct fixture {
    kin_test_heap heap;
    kin_world *world;
    kin_type counter;
    kin_field value;
    char log[2048];
    double time;
    int releases;
} fixture;

static void open_world(fixture *game, uint32_t threads) {
    game->world = kin_test_open_world(&game->heap, threads);
    game->counter = kin_test_declare(game->world, DESC(.name = "Counter", FIELDS(FIELD("value", KIN_F64))));
    game->value = kin_field_find(game->world, game->counter, "value");
}

static int set_up(void **state) {
    fixture *game = *state = test_calloc(1, sizeof *game);
    open_world(game, 4);
    return 0;
}

static int tear_down(void **state) {
    fixture *game = *state;
    kin_test_close_world(&game->heap, game->world);
    test_free(game);
    return 0;
}

static kin_status note(fixture *game, const char *what, const char *name) {
    size_t length = strlen(game->log);
    (void)snprintf(game->log + length, sizeof game->log - length, "%s%s%s", length ? " " : "", what, name);
    return KIN_OK;
}

static void expect(fixture *game, const char *log) {
    assert_string_equal(game->log, log);
    game->log[0] = 0;
}

static void expect_frame(fixture *game, double dt, const char *log) {
    OK(kin_update(game->world, dt));
    expect(game, log);
}

static kin_status on_run(void *game, const kin_system_call *call) {
    ((fixture *)game)->time += call->dt;
    return note(game, "", call->name);
}

static kin_status on_init(void *game, const kin_system_call *call) {
    return note(game, "init:", call->name);
}

static kin_status on_reload(void *game, const kin_system_call *call) {
    return note(game, "reload:", call->name);
}

static kin_status on_destroy(void *game, const kin_system_call *call) {
    return note(game, "destroy:", call->name);
}

static kin_status on_finish(void *game, const kin_system_call *call) {
    return note(game, "finish:", call->name);
}

static void on_release(void *game) {
    ((fixture *)game)->releases++;
}

static kin_status fails(void *game, const kin_system_call *call) {
    (void)game;
    return kin_system_fail(call, "out of bread");
}

static kin_status on_error(void *game, const char *system, const char *message) {
    (void)system;
    return note(game, "", message);
}

static void spawn_counters(fixture *game, size_t count) {
    OK(kin_spawn_many(game->world, count, &(kin_value){.type = game->counter}, 1, 0, NULL));
}

static void runs_phases_in_order(void **state) {
    fixture *game = *state;
    OK(DECLARE(.name = "late", .update = on_run, .phase = KIN_POST_UPDATE));
    OK(DECLARE(.name = "a", .update = on_run));
    OK(DECLARE(.name = "paint", .update = on_run, .phase = "draw"));
    OK(DECLARE(.name = "b", .update = on_run));
    OK(DECLARE(.name = "early", .update = on_run, .phase = KIN_PRE_UPDATE));
    expect_frame(game, 1, "early a b late");
    OK(kin_run_phase(game->world, "draw", NAN, NULL));
    expect(game, "paint");
    assert_int_equal(kin_frame(game->world), 1);
    assert_int_equal(kin_update(game->world, -1), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_update(game->world, NAN), KIN_ERR_ARGUMENT);
}

static void moves_only_the_systems_that_ask(void **state) {
    fixture *game = *state;
    OK(DECLARE(.name = "held", .update = on_run, AFTER("b")));
    OK(DECLARE(.name = "a", .update = on_run, AFTER("nobody")));
    OK(DECLARE(.name = "b", .update = on_run));
    OK(DECLARE(.name = "c", .update = on_run));
    OK(DECLARE(.name = "pulled", .update = on_run, BEFORE("a")));
    expect_frame(game, 1, "pulled a b held c");
}

static void refuses_a_cycle(void **state) {
    fixture *game = *state;
    OK(DECLARE(.name = "a", .update = on_run, AFTER("c")));
    OK(DECLARE(.name = "b", .update = on_run, AFTER("a")));
    assert_int_equal(DECLARE(.name = "c", .update = on_run, .release = on_release, AFTER("b")), KIN_ERR_CYCLE);
    assert_non_null(strstr(kin_world_error(game->world, KIN_ERR_CYCLE), "'a' after 'c' after 'b' after 'a'"));
    assert_int_equal(DECLARE(.name = "a", .update = fails, BEFORE("a")), KIN_ERR_CYCLE);
    assert_int_equal(game->releases, 0);
    expect_frame(game, 1, "a b");
}

static kin_status record_turn(void *turn, const kin_system_call *call) {
    int *next = call->argument;
    *(int *)turn = ++*next;
    return KIN_OK;
}

static void keeps_every_accepted_constraint(void **state) {
    fixture *game = *state;
    enum {
        COUNT = 24
    };
    kin_test_random random = kin_test_random_new(7);
    char names[COUNT][4];
    int turns[COUNT] = {0}, before[COUNT], after[COUNT], refused = 0;
    for (int i = 0; i < COUNT; i++)
        (void)snprintf(names[i], sizeof names[i], "%c", 'a' + i);
    for (int step = 0; step < 1000; step++) {
        uint32_t i = kin_test_random_below(&random, COUNT), first = kin_test_random_below(&random, COUNT),
                 second = kin_test_random_below(&random, COUNT);
        kin_system_desc desc = {
            .name = names[i], .update = record_turn, .context = &turns[i], BEFORE(names[first]), AFTER(names[second])};
        if (kin_system_declare(game->world, &desc) == KIN_OK) {
            before[i] = (int)first;
            after[i] = (int)second;
        } else {
            refused++;
        }
        int next = 0;
        OK(kin_run_phase(game->world, KIN_UPDATE, 0, &next));
        for (int j = 0; j < COUNT; j++) {
            if (!turns[j]) continue;
            assert_true(!turns[before[j]] || turns[j] < turns[before[j]]);
            assert_true(turns[j] > turns[after[j]]);
        }
    }
    assert_in_range(refused, 1, 990);
}

static void every_does_not_drift(void **state) {
    fixture *game = *state;
    OK(DECLARE(.name = "tick", .update = on_run, .every = 0.7));
    for (int frame = 0; frame < 60 * 700; frame++)
        OK(kin_update(game->world, 1.0 / 60));
    kin_system_info info;
    assert_true(kin_system_find(game->world, "tick", &info));
    assert_int_equal(info.calls, 1000);
    assert_true(fabs(game->time - 700) < 1e-6);
    game->log[0] = 0;
    expect_frame(game, 7, "tick");
    expect_frame(game, 0.6, "");
    expect_frame(game, 1e308, "tick");
    expect_frame(game, 0.7, "tick");
}

static void fixed_drops_what_it_cannot_catch_up(void **state) {
    fixture *game = *state;
    OK(DECLARE(.name = "s", .update = on_run, .fixed = 0.25, .max_steps = 3));
    expect_frame(game, 0.125, "");
    expect_frame(game, 0.5, "s s");
    expect_frame(game, 10, "s s s");
    expect_frame(game, 0.125, "s");
    assert_true(game->time == 1.5);
    assert_int_equal(kin_run_phase(game->world, KIN_UPDATE, NAN, NULL), KIN_ERR_ARGUMENT);
}

static void fixed_neighbours_take_turns(void **state) {
    fixture *game = *state;
    OK(DECLARE(.name = "a", .update = on_run, .fixed = 0.5));
    OK(DECLARE(.name = "b", .update = on_run, .fixed = 0.5));
    OK(DECLARE(.name = "c", .update = on_run, .fixed = 0.25));
    expect_frame(game, 1, "a b a b c c c c");
}

static void lists_systems_while_they_come_and_go(void **state) {
    fixture *game = *state;
    enum {
        MOST = 16
    };
    kin_test_random random = kin_test_random_new(11);
    char names[MOST][16];
    uint32_t count = 0;
    for (int step = 0; step < 3000; step++) {
        uint32_t index = kin_test_random_below(&random, MOST);
        if (index >= count) {
            (void)snprintf(names[count], sizeof *names, "%d", step);
            OK(DECLARE(.name = names[count++]));
        } else if (step % 3 == 0) {
            OK(kin_systems_begin(game->world));
            OK(kin_system_remove(game->world, names[index]));
            OK(DECLARE(.name = "undone"));
            assert_true(kin_system_at(game->world, count - 1, NULL));
            kin_systems_abort(game->world);
        } else {
            OK(kin_system_remove(game->world, names[index]));
            memmove(names + index, names + index + 1, (--count - index) * sizeof *names);
        }
        kin_system_info info;
        index = kin_test_random_below(&random, MOST);
        assert_int_equal(kin_system_at(game->world, index, &info), index < count);
        if (index < count) assert_string_equal(info.name, names[index]);
    }
}

static kin_status sleeps(void *game, const kin_system_call *call) {
    (void)call;
    double start = kin_clock_seconds();
    kin_sleep(0.002);
    ((fixture *)game)->time += kin_clock_seconds() - start;
    return KIN_OK;
}

/* Both bounds come from the system's clock, so a busy machine does not break them. */
static void counts_the_seconds_of_each_run(void **state) {
    fixture *game = *state;
    OK(DECLARE(.name = "sleeper", .update = sleeps));
    double start = kin_clock_seconds();
    for (int frame = 0; frame < 20; frame++)
        OK(kin_update(game->world, 1));
    double whole = kin_clock_seconds() - start;
    kin_system_info info;
    assert_true(kin_system_find(game->world, "sleeper", &info));
    assert_true(info.seconds > game->time * 0.95 && info.seconds < whole * 1.05);
}

static void waits_for_required_types(void **state) {
    fixture *game = *state;
    OK(DECLARE(.name = "s", .init = on_init, .update = on_run, .required = &game->counter, .required_count = 1));
    expect_frame(game, 1, "");
    spawn_counters(game, 1);
    expect_frame(game, 1, "init:s s");
    OK(kin_system_enable(game->world, "s", false));
    expect_frame(game, 1, "");
    assert_int_equal(kin_system_enable(game->world, "t", true), KIN_MISSING);
}

#define LIFE .init = on_init, .update = on_run, .reload = on_reload, .destroy = on_destroy, .release = on_release

static void has_a_life_cycle(void **state) {
    fixture *game = *state;
    OK(DECLARE(.name = "a", LIFE));
    OK(DECLARE(.name = "b", LIFE));
    OK(DECLARE(.name = "c", LIFE));
    OK(DECLARE(.name = "a", LIFE));
    expect_frame(game, 1, "init:a a init:b b init:c c");
    OK(DECLARE(.name = "a", LIFE));
    OK(kin_system_remove(game->world, "b"));
    expect_frame(game, 1, "reload:a destroy:b a c");
    OK(DECLARE(.name = "never run", LIFE));
    OK(kin_world_close(game->world));
    expect(game, "destroy:c destroy:a");
    assert_int_equal(game->releases, 6);
}

static kin_status meddles(void *context, const kin_system_call *call) {
    fixture *game = context;
    assert_int_equal(kin_update(call->world, 1), KIN_ERR_BUSY);
    assert_int_equal(kin_run_phase(call->world, KIN_UPDATE, 1, NULL), KIN_ERR_BUSY);
    assert_int_equal(kin_world_close(call->world), KIN_ERR_BUSY);
    OK(kin_system_remove(call->world, "victim"));
    OK(DECLARE(.name = "new", .update = on_run));
    OK(DECLARE(.name = "later", .update = on_run, .phase = KIN_POST_UPDATE));
    OK(kin_system_remove(call->world, call->name));
    OK(kin_run_phase(call->world, "inner", 1, NULL));
    return on_run(game, call);
}

static void can_be_changed_while_running(void **state) {
    fixture *game = *state;
    OK(DECLARE(.name = "meddler", .update = meddles));
    OK(DECLARE(.name = "victim", .update = on_run));
    OK(DECLARE(.name = "nested", .update = on_run, .phase = "inner"));
    expect_frame(game, 1, "nested meddler later");
    expect_frame(game, 1, "new later");
}

static void a_failure_ends_the_frame_or_pauses(void **state) {
    fixture *game = *state;
    OK(DECLARE(.name = "bad", .update = fails, .finish = on_finish));
    OK(DECLARE(.name = "good", .update = on_run));
    assert_int_equal(kin_update(game->world, 1), KIN_ERR_HOOK);
    assert_string_equal(kin_world_error(game->world, KIN_ERR_HOOK), "system 'bad' failed: out of bread");
    expect(game, "finish:bad");

    OK(kin_on_system_error(game->world, on_error, game));
    expect_frame(game, 1, "system 'bad' failed: out of bread finish:bad good");
    expect_frame(game, 1, "good");
    OK(kin_system_enable(game->world, "bad", true));
    expect_frame(game, 1, "system 'bad' failed: out of bread finish:bad good");
    OK(DECLARE(.name = "bad", .update = on_run));
    expect_frame(game, 1, "bad good");
}

static kin_status adds_dt(void *game, const kin_system_call *call, const kin_run *run) {
    double *values = kin_run_column(run, ((fixture *)game)->value);
    for (uint32_t i = 0; i < run->count; i++)
        values[i] += call->dt;
    return KIN_OK;
}

static kin_status records_a_spawn(void *game, const kin_system_call *call) {
    kin_entity placeholder;
    return kin_commands_spawn(kin_system_commands(call), &(kin_value){.type = ((fixture *)game)->counter}, 1, 0,
                              &placeholder);
}

static kin_status sums(void *context, const kin_run *run) {
    fixture *game = context;
    const double *values = kin_run_column(run, game->value);
    for (uint32_t i = 0; i < run->count; i++)
        game->time += values[i];
    return KIN_OK;
}

static void walks_runs_and_plays_commands_back(void **state) {
    fixture *game = *state;
    kin_term term = {.type = game->counter};
    kin_query query;
    OK(kin_query_init(&query, game->world, &term, 1));
    for (int parallel = 0; parallel < 2; parallel++) {
        OK(kin_query_destroy(&query, NULL));
        spawn_counters(game, 5000);
        OK(DECLARE(.name = "grow", .terms = &term, .term_count = 1, .update = records_a_spawn, .each_run = adds_dt,
                   .parallel = parallel, .finish = on_finish, .fixed = 0.5));
        OK(DECLARE(.name = "next", .update = on_run));
        expect_frame(game, 1, parallel ? "finish:grow next finish:grow" : "finish:grow finish:grow next");
        game->time = 0;
        OK(kin_query_each_run(&query, sums, game));
        assert_true(game->time == 5000.5);
        assert_int_equal(kin_world_count(game->world), 5002);
    }
}

static void transactions_are_all_or_nothing(void **state) {
    fixture *game = *state;
    uint64_t group = kin_systems_new_group(game->world);
    OK(kin_systems_begin(game->world));
    OK(DECLARE(.name = "a", LIFE));
    OK(DECLARE(.name = "b", LIFE));
    kin_systems_commit(game->world);
    OK(DECLARE(.name = "host", .update = on_run));
    expect_frame(game, 1, "init:a a init:b b host");

    for (int commit = 0; commit < 2; commit++) {
        OK(kin_systems_begin(game->world));
        OK(DECLARE(.name = "c", LIFE));
        OK(DECLARE(.name = "a", LIFE));
        OK(kin_system_remove(game->world, "b"));
        assert_int_equal(kin_update(game->world, 1), KIN_ERR_SEALED);
        OK(kin_systems_check(game->world));
        (commit ? kin_systems_commit : kin_systems_abort)(game->world);
        kin_system_place(game->world, "c", group, 1);
        OK(kin_systems_notify(game->world));
        expect_frame(game, 1, commit ? "destroy:b reload:a init:c c a host" : "a b host");
    }
}

static void restores_its_progress(void **state) {
    fixture *game = *state;
    OK(kin_once(game->world, "m"));
    OK(kin_once(game->world, "a"));
    assert_int_equal(kin_once(game->world, "m"), KIN_EXISTS);
    assert_string_equal(kin_progress_once_key(game->world, 0), "a");
    OK(DECLARE(.name = "y", .update = on_run, .every = 1));
    OK(DECLARE(.name = "x", .update = on_run, .every = 1));
    expect_frame(game, 0.75, "");
    kin_timer timer;
    assert_string_equal(kin_progress_next_timer(game->world, NULL, &timer), "x");
    assert_true(timer.owed == 0.75);

    kin_progress progress = {.frame = 40};
    OK(kin_progress_add_key(game->world, &progress, "z", 1));
    assert_int_equal(kin_progress_add_key(game->world, &progress, "b", 1), KIN_ERR_DAMAGED);
    assert_int_equal(kin_progress_add_key(game->world, &progress, "z\0z", 3), KIN_ERR_DAMAGED);
    assert_int_equal(kin_progress_add_timer(game->world, &progress, "x", 1, (kin_timer){NAN, 0}), KIN_ERR_DAMAGED);
    OK(kin_progress_add_timer(game->world, &progress, "x", 1, (kin_timer){0.5, 0.5}));
    OK(kin_progress_prepare(game->world));
    kin_progress_apply(game->world, &progress);
    kin_progress_free(game->world, &progress);
    expect_frame(game, 0.5, "x");
    assert_int_equal(kin_frame(game->world), 41);
    OK(kin_once(game->world, "m"));
    assert_int_equal(kin_once(game->world, "z"), KIN_EXISTS);
}

static void refuses_bad_descriptors(void **state) {
    fixture *game = *state;
    const kin_system_desc bad[] = {{.name = NULL},
                                   {.name = ""},
                                   {.name = "s", .phase = ""},
                                   {.name = "s", .every = -1},
                                   {.name = "s", .fixed = NAN},
                                   {.name = "s", .every = 1, .fixed = 1},
                                   {.name = "s", .max_steps = 2},
                                   {.name = "s", .parallel = true},
                                   {.name = "s", .after_count = 1},
                                   {.name = "s", .required = (kin_type[]){99}, .required_count = 1}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(kin_system_declare(game->world, &bad[i]), KIN_ERR_ARGUMENT);
    assert_false(kin_system_at(game->world, 0, NULL));
}

/* Each call that runs out of memory has changed nothing, so trying it again gives the usual outcome. */
#define AGAIN(call) OK((call) == KIN_ERR_NOMEM ? (call) : KIN_OK)

static void survives_each_failed_allocation(void **state) {
    fixture *game = *state;
    for (size_t n = 1;; n++) {
        kin_test_heap_fail_at(&game->heap, n);
        AGAIN(kin_once(game->world, "key"));
        AGAIN(DECLARE(.name = "a", .update = on_run, AFTER("b")));
        AGAIN(DECLARE(.name = "b", .update = on_run));
        AGAIN(DECLARE(.name = "a", .update = on_run, .reload = on_reload, AFTER("b")));
        AGAIN(kin_run_phase(game->world, KIN_UPDATE, 1, NULL));
        expect(game, "reload:a b a");
        assert_int_equal(kin_once(game->world, "key"), KIN_EXISTS);
        bool failed = game->heap.failures > 0;
        kin_test_heap_fail_at(&game->heap, 0);
        if (!failed) break;
        kin_test_close_world(&game->heap, game->world);
        open_world(game, 1);
    }
}

static void a_steady_frame_allocates_nothing(void **state) {
    fixture *game = *state;
    spawn_counters(game, 10);
    OK(DECLARE(.name = "s", .terms = &(kin_term){.type = game->counter}, .term_count = 1, .each_run = adds_dt));
    OK(kin_update(game->world, 1));
    size_t calls = game->heap.calls;
    OK(kin_update(game->world, 1));
    assert_int_equal(game->heap.calls, calls);
    assert_false(kin_quitting(game->world));
    OK(kin_quit(game->world));
    assert_true(kin_quitting(game->world));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(runs_phases_in_order),
        TEST(moves_only_the_systems_that_ask),
        TEST(refuses_a_cycle),
        TEST(keeps_every_accepted_constraint),
        TEST(every_does_not_drift),
        TEST(fixed_drops_what_it_cannot_catch_up),
        TEST(fixed_neighbours_take_turns),
        TEST(lists_systems_while_they_come_and_go),
        TEST(counts_the_seconds_of_each_run),
        TEST(waits_for_required_types),
        TEST(has_a_life_cycle),
        TEST(can_be_changed_while_running),
        TEST(a_failure_ends_the_frame_or_pauses),
        TEST(walks_runs_and_plays_commands_back),
        TEST(transactions_are_all_or_nothing),
        TEST(restores_its_progress),
        TEST(refuses_bad_descriptors),
        TEST(survives_each_failed_allocation),
        TEST(a_steady_frame_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
