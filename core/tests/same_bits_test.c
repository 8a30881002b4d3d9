/*
 * Every build must compute the same floats, or the players of a lockstep game drift apart. These tests compare digests
 * of many results with those of a plain x86-64 build. transform_test.c and grid_test.c check that the results are
 * right.
 */
#include "support/fixture.h"

#include "kin/grid.h"

enum {
    COUNT = 1000
};

static kin_test_heap heap;
static kin_world *world;
static kin_transform_types types;
static kin_test_random numbers;
static kin_entity ids[COUNT];
static uint64_t digest;

/* FNV-1a. */
static void add_to_digest(const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        digest = (digest ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
}

/* C leaves open the order in which it evaluates arguments and initialisers, so all numbers are drawn here. */
static void draw(float *to, size_t count) {
    for (size_t i = 0; i < count; i++)
        to[i] = (float)(4 * kin_test_random_unit(&numbers) - 2);
}

static kin_local_transform draw_local(void) {
    float f[8];
    draw(f, 8);
    return (kin_local_transform){f[0], f[1], f[2], f[3], f[4], f[5], f[6], 1 + f[7] / 8};
}

/* Opens a world with chains of five entities, of which every third is sheared. */
static int open_world(void **state) {
    (void)state;
    world = kin_test_open_world(&heap, 1);
    numbers = (kin_test_random){1}; /* not kin_test_random_new, whose seed KIN_SEED changes */
    digest = 0;
    OK(kin_transform_install(world, &types));
    for (size_t i = 0; i < COUNT; i++) {
        const kin_local_transform local = draw_local();
        const kin_entity parent = i % 5 ? ids[i - 1] : 0;
        float post[16] = {[0] = 3, [5] = 4, [10] = 5, [15] = 1};
        draw(&post[1], 2);
        draw(&post[8], 2);
        const kin_value values[] = {{.type = types.local_transform, .data = &local, .size = sizeof local},
                                    {.type = types.parent, .data = &parent, .size = sizeof parent},
                                    {.type = types.post_transform_matrix, .data = post, .size = sizeof post}};
        OK(kin_spawn(world, values, i % 3 ? 2 : 3, 0, &ids[i]));
    }
    return 0;
}

static int close_world(void **state) {
    (void)state;
    kin_test_close_world(&heap, world);
    return 0;
}

static void add_world_matrices(void) {
    OK(kin_transform_update(world));
    for (size_t i = 0; i < COUNT; i++) {
        float matrix[16];
        OK(kin_get(world, ids[i], types.local_to_world, matrix, sizeof matrix));
        add_to_digest(matrix, sizeof matrix);
    }
}

static void world_matrices(void **state) {
    (void)state;
    add_world_matrices();
    assert_int_equal(digest, UINT64_C(0xbd4cdab3c7cb6d24));
}

static void poses_and_points(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT; i++) {
        float matrix[16], points[2][3];
        draw(points[0], 3);
        OK(kin_transform_matrix(world, ids[i], matrix));
        OK(kin_transform_inverse_point(world, ids[i], points[0], points[1]));
        OK(kin_transform_point(world, ids[i], points[0], points[0]));
        const kin_pose_2d pose = kin_transform_pose_2d(matrix);
        add_to_digest(matrix, sizeof matrix);
        add_to_digest(points, sizeof points);
        add_to_digest(&pose, sizeof pose);
    }
    assert_int_equal(digest, UINT64_C(0x0baab9658024fd6d));
}

static void changes_of_parent(void **state) {
    (void)state;
    for (size_t i = 9; i < COUNT; i += 5)
        OK(kin_transform_set_parent(world, ids[i], ids[i - 7], true));
    add_world_matrices();
    assert_int_equal(digest, UINT64_C(0xc8cdd66f4f10e227));
}

static void rotations(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT; i++) {
        kin_local_transform turned = draw_local(), aimed = turned, flat = turned;
        float f[6];
        draw(f, 6);
        kin_transform_rotate_x(&turned, f[0]);
        kin_transform_rotate_y(&turned, 10 * f[1]);
        kin_transform_rotate_z(&turned, 1000 * f[2]);
        assert_true(kin_transform_look_at(&aimed, f, f + 3));
        kin_transform_set_angle(&flat, f[3]);
        add_to_digest((kin_local_transform[]){turned, aimed, flat}, 3 * sizeof turned);
    }
    assert_int_equal(digest, UINT64_C(0xe4c70249cfdfff2c));
}

static void neighbours_in_a_grid(void **state) {
    (void)state;
    static kin_grid_hit hits[COUNT];
    const kin_grid_desc desc = {.name = "grid",
                                .x = kin_field_find(world, types.local_transform, "x"),
                                .y = kin_field_find(world, types.local_transform, "y"),
                                .z = kin_field_find(world, types.local_transform, "z"),
                                .cell = 0.7};
    kin_grid *grid;
    OK(kin_grid_declare(world, &desc, &grid));
    OK(kin_grid_update(grid));
    for (int search = 0; search < 100; search++) {
        float f[3];
        size_t count;
        draw(f, 3);
        const double point[] = {f[0] / 3.0, f[1] / 3.0, f[2] / 3.0};
        OK(kin_grid_near(grid, point, 0.8, hits, COUNT - 1, &count));
        OK(kin_grid_nearest(grid, point, 2, 0, &hits[count]));
        for (size_t i = 0; i <= count; i++)
            add_to_digest(&hits[i].distance_squared, sizeof(double));
    }
    assert_int_equal(digest, UINT64_C(0x8f8d1da685a57a88));
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, open_world, close_world)

int main(void) {
    const struct CMUnitTest tests[] = {IN_WORLD(world_matrices), IN_WORLD(poses_and_points),
                                       IN_WORLD(changes_of_parent), IN_WORLD(rotations),
                                       IN_WORLD(neighbours_in_a_grid)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
