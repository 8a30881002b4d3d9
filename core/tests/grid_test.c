/* Grids from C: searches, jobs, transactions, and each allocation failing in turn. */
#include "support/fixture.h"

#include "kin/unstable/grid_declaring.h"
#include "kin/unstable/system_changes.h"

#include <math.h>

enum {
    SIDE = 40
};

static kin_test_heap heap;
static kin_world *world;
static kin_type at;
static kin_grid_desc desc;

static int open_world(void **state) {
    (void)state;
    world = kin_test_open_world(&heap, 3);
    at = kin_test_declare(world, DESC(.name = "At", FIELDS(FIELD("x", KIN_F32), FIELD("y", KIN_F32))));
    desc = (kin_grid_desc){
        .name = "space", .x = kin_field_find(world, at, "x"), .y = kin_field_find(world, at, "y"), .cell = 1.5};
    return 0;
}

static int close_world(void **state) {
    (void)state;
    kin_test_close_world(&heap, world);
    return 0;
}

static kin_entity spawn_at(float x, float y) {
    return kin_test_spawn(world, VALUES({.type = at, .data = (float[]){x, y}, .size = 2 * sizeof(float)}));
}

static void spawn_lattice(void) {
    for (int x = 0; x < SIDE; x++)
        for (int y = 0; y < SIDE; y++)
            spawn_at((float)x, (float)y);
}

static size_t count_near(const kin_grid *grid, double x, double y, double radius) {
    size_t count;
    OK(kin_grid_near(grid, (double[]){x, y}, radius, NULL, 0, &count));
    return count;
}

static void searches_count_all_and_store_what_fits(void **state) {
    (void)state;
    kin_grid *grid;
    OK(kin_grid_declare(world, &desc, &grid));
    assert_ptr_equal(kin_grid_find(world, "space"), grid);
    assert_null(kin_grid_find(world, "nothing"));
    spawn_lattice();
    const kin_entity outlier = spawn_at(-1e30F, 0);
    OK(kin_update(world, 1));

    kin_grid_hit hits[4] = {[3] = {.entity = 77}};
    size_t count;
    OK(kin_grid_near(grid, (double[]){5, 5}, 1, hits, 3, &count));
    assert_true(count == 5 && hits[2].entity && hits[2].distance_squared <= 1 && hits[3].entity == 77);
    OK(kin_grid_within(grid, (double[]){18, 3}, (double[]){14, 1}, hits, 3, &count));
    assert_int_equal(count, 15);
    OK(kin_grid_nearest(grid, (double[]){-9e29, 0}, INFINITY, 0, hits));
    assert_int_equal(hits->entity, outlier);
    OK(kin_grid_nearest(grid, (double[]){-9e29, 0}, 2e29, outlier, hits));
    assert_int_equal(hits->entity, 0);

    REFUSED(world, kin_grid_declare_scripted(world, &desc, NULL), KIN_ERR_ARGUMENT, "declared in C");
    desc.y = 999;
    REFUSED(world, kin_grid_declare(world, &desc, NULL), KIN_ERR_FIELD, "`y`");
    OK(kin_system_remove(world, "space"));
    assert_int_equal(kin_grid_update(grid), KIN_MISSING);
    assert_int_equal(kin_grid_near(grid, (double[]){5, 5}, 1, hits, 3, &count), KIN_MISSING);
    assert_int_equal(count, 0);
}

/* Moves each entity to x = the number of its neighbours. */
static kin_status count_neighbours(void *grid, kin_task *task) {
    for (kin_run run; kin_task_next_run(task, &run);) {
        float *x = kin_run_column(&run, desc.x);
        const float *y = kin_run_column(&run, desc.y);
        for (uint32_t i = 0; i < run.count; i++) {
            size_t count;
            const kin_status status = kin_grid_near(grid, (double[]){x[i], y[i]}, 1, NULL, 0, &count);
            if (status != KIN_OK) return status;
            x[i] = (float)count;
        }
    }
    return KIN_OK;
}

static void updating_and_removing_wait_for_the_jobs_that_search(void **state) {
    (void)state;
    kin_grid *grid;
    kin_job job;
    size_t count;
    spawn_lattice();
    OK(kin_grid_declare(world, &desc, &grid));
    OK(kin_grid_update(grid));
    const kin_job_desc searching = {.terms = &(kin_term){.type = at},
                                    .term_count = 1,
                                    .run = count_neighbours,
                                    .context = grid,
                                    .uses = &(kin_job_use){.shared = grid, .access = KIN_READ},
                                    .use_count = 1,
                                    .parallel = true};
    OK(kin_job_schedule(world, &searching, &job));
    OK(kin_grid_update(grid));
    OK(kin_grid_within(grid, (double[]){5, 0}, (double[]){5, SIDE}, NULL, 0, &count));
    assert_int_equal(count, (SIDE - 2) * (SIDE - 2));
    OK(kin_job_schedule(world, &searching, &job));
    OK(kin_system_remove(world, "space"));
    OK(kin_world_complete(world));
}

static void an_aborted_transaction_restores_the_options(void **state) {
    (void)state;
    kin_grid *grid, *other;
    spawn_at(7, 0);
    OK(kin_grid_declare(world, &desc, &grid));
    OK(kin_systems_begin(world));
    desc.y = desc.x;
    OK(kin_grid_declare(world, &desc, NULL));
    desc.name = "other";
    OK(kin_grid_declare(world, &desc, &other));
    kin_systems_abort(world);
    OK(kin_grid_update(grid));
    assert_int_equal(count_near(grid, 7, 0, 0), 1);
    assert_int_equal(kin_grid_update(other), KIN_MISSING);
}

static void a_call_without_memory_changes_nothing(void **state) {
    (void)state;
    kin_grid *grid = NULL;
    size_t failing = 1;
    spawn_at(-1, -1);
    for (; kin_test_heap_fail_at(&heap, failing), kin_grid_declare(world, &desc, &grid) != KIN_OK; failing++)
        assert_true(!grid && !kin_system_find(world, "space", NULL));
    assert_true(failing > 1);
    kin_test_heap_fail_at(&heap, 0);
    OK(kin_grid_update(grid));
    spawn_lattice();
    for (failing = 1; kin_test_heap_fail_at(&heap, failing), kin_grid_update(grid) != KIN_OK; failing++)
        assert_int_equal(count_near(grid, 0, 0, INFINITY), 1);
    kin_test_heap_fail_at(&heap, 0);
    assert_true(failing > 1);
    assert_int_equal(count_near(grid, 0, 0, INFINITY), SIDE * SIDE + 1);
}

static void a_load_without_memory_never_leaves_old_notes(void **state) {
    (void)state;
    kin_grid *grid;
    kin_snapshot snapshot = {0};
    size_t count, unnoted = 0;
    OK(kin_grid_declare(world, &desc, &grid));
    spawn_lattice();
    OK(kin_save(world, NULL, &snapshot));
    for (size_t failing = 1, failures = 1; failures; failing++) {
        OK(kin_system_remove(world, "space"));
        OK(kin_grid_declare(world, &desc, &grid));
        kin_test_heap_fail_at(&heap, failing);
        const kin_status loaded = kin_load(world, snapshot.bytes, snapshot.size, NULL);
        failures = heap.failures;
        kin_test_heap_fail_at(&heap, 0);
        const kin_status status = kin_grid_near(grid, (double[]){0, 0}, INFINITY, NULL, 0, &count);
        assert_int_equal(count, loaded == KIN_OK && status == KIN_OK ? SIDE * SIDE : 0);
        assert_true(status == KIN_OK || (status == KIN_ERR_NOMEM && loaded == KIN_OK));
        unnoted += status != KIN_OK;
    }
    assert_true(unnoted > 0);
    kin_snapshot_free(world, &snapshot);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_world, close_world)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(searches_count_all_and_store_what_fits), TEST(updating_and_removing_wait_for_the_jobs_that_search),
        TEST(an_aborted_transaction_restores_the_options), TEST(a_call_without_memory_changes_nothing),
        TEST(a_load_without_memory_never_leaves_old_notes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
