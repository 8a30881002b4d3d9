/* What has changed, terms that match a value, and kin_find. */
#include "support/fixture.h"

#include <string.h>

enum {
    COUNT = 1100
};

typedef struct game {
    kin_world *world;
    kin_type unit, likes;
    kin_field hp, name;
    kin_entity ids[COUNT];
} game;

static void open_game(game *self, kin_world *world, size_t count) {
    self->world = world;
    self->unit = kin_test_declare(world, DESC(.name = "Unit", FIELDS(FIELD("hp", KIN_I32), FIELD("name", KIN_STRING))));
    self->likes = kin_test_declare(world, DESC(.name = "Likes", .kind = KIN_LINKS, FIELDS(FIELD("why", KIN_STRING))));
    self->hp = kin_field_find(world, self->unit, "hp");
    self->name = kin_field_find(world, self->unit, "name");
    OK(kin_spawn_many(world, count, VALUES({.type = self->unit}), 0, self->ids));
}

static void rename_unit(const game *self, size_t index, const char *name) {
    OK(kin_set_field(self->world, self->ids[index], self->name, &(kin_text){name, strlen(name)}, sizeof(kin_text)));
}

static int32_t *hp_of(const game *self, size_t index) {
    return kin_field_write(self->world, self->ids[index], self->hp);
}

typedef struct visits {
    size_t count, limit;
    kin_entity last;
} visits;

static kin_status visit(void *context, kin_entity entity) {
    visits *self = context;
    self->last = entity;
    return ++self->count == self->limit ? KIN_ERR_HOOK : KIN_OK;
}

static kin_status visit_run(void *context, const kin_run *run) {
    ((visits *)context)->count += run->count;
    return KIN_OK;
}

static visits walk(const kin_query *query) {
    visits result = {0};
    OK(kin_query_each(query, visit, &result));
    return result;
}

static void a_walk_visits_what_differs_and_a_look_leaves_it_due(void **state) {
    game g;
    open_game(&g, kin_test_world(state), COUNT);
    const kin_term terms[] = {{.type = g.unit}, {.type = g.unit, .op = KIN_TERM_CHANGED, .field = g.hp}};
    kin_baseline baseline = {0};
    kin_query query;
    OK(kin_query_init(&query, g.world, terms, 2));
    query.baseline = &baseline;
    visits stopped = {.limit = 100};
    assert_int_equal(kin_query_each(&query, visit, &stopped), KIN_ERR_HOOK);
    assert_int_equal(walk(&query).count, COUNT - 100);

    *hp_of(&g, 1050) = 1;
    rename_unit(&g, 3, "unwatched");
    assert_true(kin_query_matches(&query, g.ids[1050]) && !kin_query_matches(&query, g.ids[3]));
    assert_int_equal(kin_query_count(&query), 1);
    assert_int_equal(kin_query_first(&query), g.ids[1050]);
    visits runs = {0};
    OK(kin_query_each_run(&query, visit_run, &runs));
    assert_int_equal(runs.count, 1);
    assert_int_equal(walk(&query).count, 0);

    OK(kin_destroy(g.world, g.ids[7]));
    OK(kin_remove(g.world, g.ids[5], g.unit));
    kin_entity left[2];
    size_t count;
    OK(kin_query_left(&query, left, 1, &count));
    assert_int_equal(count, 2);
    OK(kin_query_left(&query, left, 2, &count));
    assert_memory_equal(left, ((kin_entity[]){g.ids[5], g.ids[7]}), sizeof left);
    OK(kin_query_left(&query, left, 2, &count));
    assert_int_equal(count, 0);

    kin_baseline_free(&baseline);
    assert_int_equal(walk(&query).count, COUNT - 2);
}

static void a_failed_allocation_loses_no_change(void **state) {
    (void)state;
    for (size_t failing = 1;; failing++) {
        kin_test_heap heap = {0};
        game g;
        open_game(&g, kin_test_open_world(&heap, 1), 8);
        const kin_term terms[] = {
            {.type = g.unit}, {.type = g.unit, .op = KIN_TERM_CHANGED}, {.type = g.likes, .op = KIN_TERM_CHANGED}};
        kin_baseline baseline = {0};
        kin_query query;
        OK(kin_query_init(&query, g.world, terms, 3));
        query.baseline = &baseline;
        walk(&query);
        rename_unit(&g, 1, "one");
        const kin_value why = {.field = kin_link_field_find(g.world, g.likes, "why"),
                               .data = &(kin_text){"kind", 4},
                               .size = sizeof(kin_text)};
        OK(kin_link_relate(g.world, g.ids[2], g.likes, g.ids[1], &why, 1, NULL));
        OK(kin_spawn(g.world, VALUES({.type = g.unit}), 1, &g.ids[8]));
        OK(kin_destroy(g.world, g.ids[4]));
        kin_test_declare(g.world, DESC(.name = "Unit", FIELDS(FIELD("hp", KIN_I64), FIELD("name", KIN_STRING))));

        visits seen = {0};
        kin_test_heap_fail_at(&heap, failing);
        const kin_status status = kin_query_each(&query, visit, &seen);
        const bool has_failed = heap.failures > 0;
        kin_test_heap_fail_at(&heap, 0);
        assert_true(status == KIN_OK || (status == KIN_ERR_NOMEM && seen.count == 0));
        OK(kin_world_validate(g.world));
        assert_int_equal(status == KIN_OK ? seen.count : walk(&query).count, 3);
        kin_entity left;
        size_t count;
        OK(kin_query_left(&query, &left, 1, &count));
        assert_true(count == 1 && left == g.ids[4]);
        assert_int_equal(walk(&query).count, 0);
        kin_test_close_world(&heap, g.world);
        if (has_failed) continue;
        assert_true(failing > 8);
        return;
    }
}

static kin_status count_run(void *context, const kin_system_call *call, const kin_run *run) {
    (void)call;
    *(atomic_size_t *)context += run->count;
    return KIN_OK;
}

static void a_system_keeps_its_baseline_over_declarations_and_loads(void **state) {
    game g;
    open_game(&g, kin_test_world(state), COUNT);
    atomic_size_t count = 0;
    const kin_term terms[] = {{.type = g.unit}, {.type = g.unit, .op = KIN_TERM_CHANGED}};
    kin_system_desc desc = {.name = "watch", .terms = terms, .term_count = 2, .each_run = count_run, .context = &count};
    OK(kin_system_declare(g.world, &desc));
    OK(kin_update(g.world, 1));
    assert_int_equal(count, COUNT);
    rename_unit(&g, 9, "nine");
    kin_snapshot saved = {0};
    OK(kin_save(g.world, &(kin_save_desc){0}, &saved));
    desc.parallel = true;
    OK(kin_system_declare(g.world, &desc));
    OK(kin_update(g.world, 1));
    OK(kin_update(g.world, 1));
    assert_int_equal(count, COUNT + 1);
    OK(kin_load(g.world, saved.bytes, saved.size, &(kin_load_desc){0}));
    OK(kin_update(g.world, 1));
    assert_int_equal(count, COUNT + 2);
    kin_snapshot_free(g.world, &saved);
}

static kin_status fail_at_fiftieth(void *context, kin_task *task) {
    for (kin_entity entity; (entity = kin_task_next(task));)
        if (entity == ((const game *)context)->ids[49]) return KIN_ERR_HOOK;
    return KIN_OK;
}

static void a_failed_job_leaves_the_rest_due(void **state) {
    game g;
    open_game(&g, kin_test_world(state), COUNT);
    const kin_term terms[] = {{.type = g.unit}, {.op = KIN_TERM_CHANGED}};
    kin_baseline baseline = {0};
    kin_job job;
    OK(kin_job_schedule(g.world,
                        &(kin_job_desc){.terms = terms,
                                        .term_count = 2,
                                        .run = fail_at_fiftieth,
                                        .context = &g,
                                        .parallel = true,
                                        .baseline = &baseline},
                        &job));
    assert_int_equal(kin_job_complete(g.world, job), KIN_ERR_HOOK);
    kin_query query;
    OK(kin_query_init(&query, g.world, terms, 2));
    query.baseline = &baseline;
    assert_int_equal(kin_query_first(&query), g.ids[50]);
    assert_int_equal(walk(&query).count, COUNT - 50);
}

static kin_status wound_the_next_run(void *context, const kin_run *run) {
    const game *g = context;
    assert_true(run->first_slot == 0 ? run->count == 2 : run->first_slot == 4 && run->count == 1);
    *hp_of(g, 2) = 0;
    *hp_of(g, 3) = *hp_of(g, 5) = 1;
    return KIN_OK;
}

static void a_run_has_only_the_rows_that_still_have_the_value(void **state) {
    game g;
    open_game(&g, kin_test_world(state), 6);
    *hp_of(&g, 2) = -1;
    kin_term where = {.type = g.unit, .op = KIN_TERM_WHERE, .field = g.hp, .value = -1};
    kin_query query;
    OK(kin_query_init(&query, g.world, &where, 1));
    assert_int_equal(kin_query_first(&query), g.ids[2]);
    where.value = 0;
    OK(kin_query_each_run(&query, wound_the_next_run, &g));
    assert_int_equal(kin_query_count(&query), 4);

    where.value = INT64_C(1) << 31;
    REFUSED(g.world, kin_query_init(&query, g.world, &where, 1), KIN_ERR_ARGUMENT, "cannot hold");
    where.type = g.likes;
    REFUSED(g.world, kin_query_init(&query, g.world, &where, 1), KIN_ERR_FIELD, "no field of its type");
}

static void find_is_right_whichever_allocation_fails(void **state) {
    kin_fixture *fixture = *state;
    game g;
    open_game(&g, fixture->world, COUNT);
    for (size_t i = 0; i < 40; i++)
        rename_unit(&g, i * 27, (char[]){'a', (char)('0' + i), 0});
    kin_entity found;
    size_t failing = 0;
    do {
        kin_world_trim(g.world);
        kin_test_heap_fail_at(&fixture->heap, ++failing);
        OK(kin_find(g.world, g.name, &(kin_text){"aW", 2}, sizeof(kin_text), &found));
        assert_int_equal(found, g.ids[39 * 27]);
    } while (fixture->heap.failures > 0);
    kin_test_heap_fail_at(&fixture->heap, 0);
    assert_true(failing > 6);
    assert_int_equal(kin_find(g.world, g.hp, &(int32_t){1}, sizeof(int32_t), &found), KIN_MISSING);
    REFUSED(g.world, kin_find(g.world, g.hp, &(int8_t){1}, 1, &found), KIN_ERR_ARGUMENT, "size");
}

static kin_status find_and_rename(void *context, kin_task *task) {
    const game *g = context;
    const kin_text old = {NULL, 0}, new = {"done", 4};
    for (kin_entity entity, found; (entity = kin_task_next(task));) {
        kin_status status = kin_task_find(task, g->name, &old, sizeof old, &found);
        if (status == KIN_OK) status = kin_task_set_field(task, entity, g->name, 0, &new, sizeof new);
        if (status != KIN_OK || found != entity) return KIN_ERR_INVALID;
    }
    return KIN_OK;
}

static void a_job_finds_by_what_it_has_written(void **state) {
    game g;
    open_game(&g, kin_test_world(state), COUNT);
    kin_job job;
    OK(kin_job_schedule(
        g.world,
        &(kin_job_desc){.terms = &(kin_term){.type = g.unit}, .term_count = 1, .run = find_and_rename, .context = &g},
        &job));
    kin_entity found;
    assert_int_equal(kin_find(g.world, g.name, &(kin_text){NULL, 0}, sizeof(kin_text), &found), KIN_MISSING);
    OK(kin_job_complete(g.world, job));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_walk_visits_what_differs_and_a_look_leaves_it_due),
        cmocka_unit_test(a_failed_allocation_loses_no_change),
        WORLD_TEST(a_system_keeps_its_baseline_over_declarations_and_loads),
        WORLD_TEST(a_failed_job_leaves_the_rest_due),
        WORLD_TEST(a_run_has_only_the_rows_that_still_have_the_value),
        WORLD_TEST(find_is_right_whichever_allocation_fails),
        WORLD_TEST(a_job_finds_by_what_it_has_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
