/* Queries across links, through the C API. The specs compare their rows with brute force. */
#include "query/join_run.h"
#include "support/fixture.h"

#include <string.h>

enum {
    PEOPLE = 1500,
    FRIEND = 1,
    ENEMY
};

typedef struct scene {
    kin_world *world;
    kin_type parent, knows, rare;
    kin_entity people[PEOPLE];
} scene;

/* Each person knows the next two, and has the one before as parent. The tenth is rare. */
static void populate(scene *self, kin_world *world) {
    self->world = world;
    self->parent = kin_test_declare(world, DESC(.name = "Parent", .kind = KIN_LINK));
    self->knows = kin_test_declare(world, DESC(.name = "Knows", .kind = KIN_LINKS));
    self->rare = kin_test_declare(world, DESC(.name = "Rare", .kind = KIN_TAG));
    for (int i = 0; i < PEOPLE; i++)
        self->people[i] = kin_test_spawn(world, NULL, 0);
    for (int i = 0; i < PEOPLE; i++) {
        if (i > 0) OK(kin_set(world, self->people[i], VALUES(TARGETS(self->parent, self->people[i - 1]))));
        const kin_entity first = self->people[(i + 1) % PEOPLE], second = self->people[(i + 2) % PEOPLE];
        OK(kin_set(world, self->people[i], VALUES(TARGETS(self->knows, first, second))));
    }
    OK(kin_set(world, self->people[9], VALUES({.type = self->rare})));
}

typedef struct tally {
    const scene *scene;
    atomic_size_t rows;
} tally;

static bool is_right(const scene *self, const kin_row *row) {
    return kin_link_find(self->world, kin_row_entity(row), self->knows, kin_row_variable(row, FRIEND), NULL) &&
           kin_row_holder(row, 1) == self->people[9] && !kin_row_holder(row, 0) && !kin_row_variable(row, ENEMY);
}

static kin_status count_row(void *context, const kin_row *row) {
    tally *self = context;
    self->rows += is_right(self->scene, row);
    return KIN_OK;
}

static kin_status count_task(void *context, kin_task *task) {
    while (kin_task_next(task))
        count_row(context, kin_task_row(task));
    return KIN_OK;
}

/* Those below the rare one, with each whom they know, unless they know someone who is rare. */
#define TERMS(self)                                                                                                    \
    {                                                                                                                  \
        {.op = KIN_TERM_TARGET, .type = (self).knows, .variable = FRIEND, .text = {"friend", 6}},                      \
            {.op = KIN_TERM_UP, .type = (self).rare, .link = (self).parent},                                           \
            {.op = KIN_TERM_REACHES, .type = (self).knows, .target = (self).people[0]},                                \
            {.op = KIN_TERM_UNLESS, .nested = 3}, {.op = KIN_TERM_TARGET, .type = (self).knows, .variable = ENEMY},    \
            {.op = KIN_TERM_ON, .variable = ENEMY, .nested = 1}, {.type = (self).rare},                                \
    }

enum {
    TERM_COUNT = 7,
    MATCHES = PEOPLE - 10
};

static void rows_know_their_variables_and_holders(void **state) {
    scene self;
    populate(&self, kin_test_world(state));
    const kin_term terms[TERM_COUNT] = TERMS(self);
    kin_query query;
    OK(kin_query_init(&query, self.world, terms, TERM_COUNT));
    tally walked = {&self, 0}, scheduled = {&self, 0};
    OK(kin_query_each_row(&query, count_row, &walked));
    assert_int_equal(walked.rows, 2 * MATCHES);
    assert_int_equal(kin_query_count(&query), MATCHES);
    assert_int_equal(kin_query_first(&query), self.people[10]);
    assert_true(kin_query_matches(&query, self.people[10]) && !kin_query_matches(&query, self.people[9]));
    REFUSED(self.world, kin_query_each_run(&query, NULL, NULL), KIN_ERR_ARGUMENT, "has no runs");

    kin_job job;
    const kin_job_desc desc = {
        .terms = terms, .term_count = TERM_COUNT, .run = count_task, .context = &scheduled, .parallel = true};
    OK(kin_job_schedule(self.world, &desc, &job));
    OK(kin_job_complete(self.world, job));
    assert_int_equal(scheduled.rows, 2 * MATCHES);

    char whole[1024], part[8];
    const size_t length = kin_query_plan(&query, whole, sizeof whole);
    assert_int_equal(kin_query_plan(&query, part, sizeof part), length);
    assert_true(strlen(whole) == length && strlen(part) == sizeof part - 1);
    kin_test_assert_contains(whole, "'friend'");
}

static void a_walk_without_memory_fails_or_is_whole(void **state) {
    (void)state;
    for (size_t call = 1, failures = 1; failures > 0; call++) {
        kin_test_heap heap = {0};
        scene self;
        populate(&self, kin_test_open_world(&heap, 1));
        const kin_term terms[TERM_COUNT] = TERMS(self);
        kin_query query;
        OK(kin_query_init(&query, self.world, terms, TERM_COUNT));
        tally walked = {&self, 0};
        kin_test_heap_fail_at(&heap, call);
        const kin_status status = kin_query_each_row(&query, count_row, &walked);
        failures = heap.failures;
        kin_test_heap_fail_at(&heap, 0);
        assert_true(status == KIN_OK ? walked.rows == 2 * MATCHES : status == KIN_ERR_NOMEM && walked.rows == 0);
        size_t count;
        OK(kin_query_count_rows(&query, &count));
        assert_int_equal(count, 2 * MATCHES);
        kin_test_close_world(&heap, self.world);
    }
}

static void terms_that_form_no_tree_are_refused(void **state) {
    kin_world *world = kin_test_world(state);
    const kin_type link = kin_test_declare(world, DESC(.name = "Link", .kind = KIN_LINK));
    const struct {
        kin_term terms[2];
        const char *message;
    } cases[] = {
        {{{.op = KIN_TERM_GROUP, .nested = 2}, {.type = link}}, "more nested terms"},
        {{{.type = link, .nested = 1}, {.type = link}}, "takes no nested terms"},
        {{{.type = link}, {.op = KIN_TERM_STEP, .link = link}}, "out of place"},
        {{{.op = KIN_TERM_VIA, .type = link, .link = link, .nested = 1}, {.type = link}}, "out of place"},
        {{{.type = link}, {.type = link, .variable = 1}}, "takes no variable"},
        {{{.type = link}, {.op = KIN_TERM_VARIABLE}}, "names no variable"},
        {{{.type = link}, {.op = KIN_TERM_IS, .variable = KIN_MAX_VARIABLES + 1}}, "past the limit"},
        {{{.type = link}, {.type = link, .optional = true}}, "cannot be optional"},
        {{{.type = link}, {.op = KIN_TERM_VARIABLE, .variable = 3}}, "variable 3 is not tied"},
    };
    kin_query query;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        REFUSED(world, kin_query_init(&query, world, cases[i].terms, 2), KIN_ERR_ARGUMENT, cases[i].message);
}

/* ---- Costs ---- */

/* A chain by `parent` that ends in an unloaded entity, and a hub that is friends with all. Strangers are `odd`. */
typedef struct network {
    kin_world *world;
    kin_type parent, friends, odd, mark, styles[12];
    kin_entity hub, leaf;
} network;

static void build_network(network *self, size_t size) {
    kin_world *world = self->world;
    self->parent = kin_test_declare(world, DESC(.name = "Parent", .kind = KIN_LINK));
    self->friends = kin_test_declare(world, DESC(.name = "Friends", .kind = KIN_LINKS, .rules.inverse = "Friends"));
    self->odd = kin_test_declare(world, DESC(.name = "Odd", .kind = KIN_TAG));
    self->mark = kin_test_declare(world, DESC(.name = "Mark", .kind = KIN_TAG));
    OK(kin_spawn(world, NULL, 0, 1, &self->leaf));
    self->leaf = self->hub = kin_test_spawn(world, VALUES(TARGETS(self->parent, self->leaf)));
    for (size_t i = 0; i < sizeof self->styles / sizeof *self->styles; i++) {
        self->styles[i] = kin_test_declare(world, DESC(.name = (char[]){(char)('A' + i), 0}, .kind = KIN_TAG));
        OK(kin_set(world, self->hub, VALUES({.type = self->styles[i]})));
    }
    for (size_t i = 0; i < size; i++) {
        const kin_entity parent = self->leaf;
        self->leaf = kin_test_spawn(world, VALUES(TARGETS(self->parent, parent), TARGETS(self->friends, self->hub)));
        kin_test_spawn(world, VALUES({.type = self->odd}));
    }
    OK(kin_set(world, self->leaf, VALUES(TARGETS(self->friends, self->hub, self->leaf))));
    kin_snapshot snapshot = {0};
    OK(kin_unload(world, &(kin_save_desc){.scope = KIN_SCOPE_CLUSTER, .number = 1}, &snapshot));
    kin_snapshot_free(world, &snapshot);
}

static kin_status spawn_a_mark(void *context, const kin_row *row) {
    const network *self = context;
    (void)row;
    return kin_spawn(self->world, VALUES({.type = self->mark}), 0, NULL);
}

/* Returns the work of walking the query. If `disturbs`, each row makes a change that has nothing to do with it. */
static uint64_t work_of(network *self, bool disturbs, const kin_term *terms, size_t term_count) {
    kin_query query;
    size_t count;
    const uint64_t before = kin_joins_of(self->world)->paths.work;
    OK(kin_query_init(&query, self->world, terms, term_count));
    OK(kin_query_count_rows(&query, &count));
    assert_true(count > 0);
    if (disturbs) OK(kin_query_each_row(&query, spawn_a_mark, self));
    return kin_joins_of(self->world)->paths.work - before;
}

#define WORK_OF(self, disturbs, ...) work_of(self, disturbs, (kin_term[]){__VA_ARGS__}, COUNT_OF(kin_term, __VA_ARGS__))

enum {
    SHAPES = 7
};

static void count_work(size_t size, uint64_t *work) {
    kin_test_heap heap = {0};
    network self = {.world = kin_test_open_world(&heap, 1)};
    build_network(&self, size);
    const kin_term friend = {.op = KIN_TERM_TARGET, .type = self.friends, .variable = FRIEND},
                   enemy = {.op = KIN_TERM_TARGET, .type = self.friends, .variable = ENEMY},
                   on_enemy = {.op = KIN_TERM_ON, .variable = ENEMY, .nested = 1}, odd = {.type = self.odd};
    /* Mutual friends. */
    work[0] = WORK_OF(&self, false, friend, enemy, {.op = KIN_TERM_ON, .variable = FRIEND, .nested = 1}, enemy);
    /* Friends who have no odd friend, and the same of a given entity. */
    work[1] = WORK_OF(&self, false, friend, {.op = KIN_TERM_UNLESS, .nested = 4},
                      {.op = KIN_TERM_ON, .variable = FRIEND, .nested = 3}, enemy, on_enemy, odd);
    work[2] = WORK_OF(&self, false, {.op = KIN_TERM_UNLESS, .nested = 4},
                      {.op = KIN_TERM_ON, .target = self.hub, .nested = 3}, enemy, on_enemy, odd);
    /* The ancestors of the leaf, as the rows' entities and as a variable. */
    work[3] = WORK_OF(&self, true, {.op = KIN_TERM_ON, .target = self.leaf, .nested = 1},
                      {.op = KIN_TERM_REACHES, .type = self.parent, .variable = KIN_THIS});
    work[4] = WORK_OF(&self, true, {.op = KIN_TERM_IS, .target = self.leaf},
                      {.op = KIN_TERM_REACHES, .type = self.parent, .variable = FRIEND});
    kin_term ups[sizeof self.styles / sizeof *self.styles];
    for (size_t i = 0; i < sizeof ups / sizeof *ups; i++)
        ups[i] = (kin_term){.op = KIN_TERM_UP, .type = self.styles[i], .link = self.parent};
    work[5] = work_of(&self, true, ups, sizeof ups / sizeof *ups);
    /* Those with no odd ancestor. */
    work[6] = WORK_OF(&self, false, {.op = KIN_TERM_UNLESS, .nested = 3},
                      {.op = KIN_TERM_REACHES, .type = self.parent, .variable = ENEMY}, on_enemy, odd);
    kin_test_close_world(&heap, self.world);
}

static void work_grows_as_the_links_do(void **state) {
    (void)state;
    uint64_t small[SHAPES], large[SHAPES];
    count_work(200, small);
    count_work(2000, large);
    for (size_t i = 0; i < SHAPES; i++)
        assert_in_range(large[i], 2000, 15 * small[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(rows_know_their_variables_and_holders),
        cmocka_unit_test(a_walk_without_memory_fails_or_is_whole),
        WORLD_TEST(terms_that_form_no_tree_are_refused),
        cmocka_unit_test(work_grows_as_the_links_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
