/* Transforms, checked against a computation in doubles that shares nothing with them. */
#include "support/fixture.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define QUARTER_TURN 1.57079632679F

/* The sanitizers learn as much from a smaller number, and would take many seconds over a million. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MILLION 20000
#else
#define MILLION 1000000
#endif

static kin_test_heap heap;
static kin_world *world;
static kin_transform_types types;

static int open_world(void **state) {
    (void)state;
    world = kin_test_open_world(&heap, 1);
    return kin_transform_install(world, &types);
}

static int close_world(void **state) {
    (void)state;
    kin_test_close_world(&heap, world);
    return 0;
}

static void set_local(kin_entity entity, kin_local_transform local) {
    OK(kin_set(world, entity, &(kin_value){.type = types.local_transform, .data = &local, .size = sizeof local}, 1));
}

static void set_post(kin_entity entity, const float matrix[16]) {
    OK(kin_set(world, entity, &(kin_value){.type = types.post_transform_matrix, .data = matrix, .size = 64}, 1));
}

static kin_entity spawn_at(float x, kin_entity parent) {
    kin_entity entity;
    OK(kin_spawn(world, &(kin_value){.type = types.parent, .data = &parent, .size = sizeof parent}, 1, 0, &entity));
    set_local(entity, (kin_local_transform){.x = x, .qw = 1, .scale = 1});
    return entity;
}

static const float *matrix_of(kin_entity entity) {
    const float *matrix = kin_field_read(world, entity, kin_field_find(world, types.local_to_world, "m"));
    assert_non_null(matrix);
    return matrix;
}

static void assert_near(double actual, double expected, double tolerance) {
    if (!(fabs(actual - expected) <= tolerance)) fail_msg("%.9g is not %.9g", actual, expected);
}

static void assert_vector(const float *actual, double x, double y, double z) {
    assert_near(actual[0], x, 1e-5);
    assert_near(actual[1], y, 1e-5);
    assert_near(actual[2], z, 1e-5);
}

/* Takes a point through each ancestor in turn, rotating it by Rodrigues' formula. */
static void model_point(kin_entity entity, double p[3]) {
    kin_local_transform t;
    for (; kin_get(world, entity, types.local_transform, &t, sizeof t) == KIN_OK;
         entity = kin_link_at(world, entity, types.parent, 0)) {
        float m[16];
        double v[3] = {p[0], p[1], p[2]};
        if (kin_get(world, entity, types.post_transform_matrix, m, sizeof m) == KIN_OK) {
            for (int i = 0; i < 3; i++)
                v[i] = m[i] * p[0] + m[4 + i] * p[1] + m[8 + i] * p[2] + m[12 + i];
        }
        double sine = sqrt((double)t.qx * t.qx + (double)t.qy * t.qy + (double)t.qz * t.qz);
        double angle = 2 * atan2(sine, t.qw), origin[3] = {t.x, t.y, t.z};
        double axis[3] = {sine ? t.qx / sine : 0, sine ? t.qy / sine : 0, sine ? t.qz / sine : 0};
        double along = axis[0] * v[0] + axis[1] * v[1] + axis[2] * v[2];
        for (int i = 0; i < 3; i++) {
            double across = axis[(i + 1) % 3] * v[(i + 2) % 3] - axis[(i + 2) % 3] * v[(i + 1) % 3];
            p[i] = origin[i] + t.scale * (v[i] * cos(angle) + across * sin(angle) + axis[i] * along * (1 - cos(angle)));
        }
    }
}

static void assert_matches_model(kin_entity entity, const float *matrix, double tolerance) {
    for (int column = 0; column < 4; column++) {
        double p[3] = {column == 0, column == 1, column == 2};
        model_point(entity, p);
        double size = 1 + fabs(p[0]) + fabs(p[1]) + fabs(p[2]);
        for (int i = 0; i < 3; i++) {
            assert_near(matrix[12 + i] + (column < 3 ? matrix[4 * column + i] : 0), p[i], tolerance * size);
        }
        assert_near(matrix[4 * column + 3], column == 3, tolerance);
    }
}

static float between(kin_test_random *random, double low, double high) {
    return (float)(low + (high - low) * kin_test_random_unit(random));
}

/* The quaternion is of any length, and some transforms are mirrored, stretched or sheared. */
static void randomise(kin_test_random *random, kin_entity entity) {
    float v[8];
    for (int i = 0; i < 7; i++)
        v[i] = between(random, -2, 2);
    v[7] = between(random, 0.8, 1.25) * (kin_test_random_below(random, 10) ? 1.0F : -1.0F);
    set_local(entity, (kin_local_transform){v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]});
    if (kin_test_random_below(random, 5)) return;
    float post[16] = {[15] = 1};
    for (int i = 0; i < 15; i++)
        post[i] = i % 4 == 3 ? 0 : between(random, -0.25, 0.25) + (float)(i % 5 == 0);
    set_post(entity, post);
}

static void grow_forest(kin_test_random *random, kin_entity *ids, uint32_t count) {
    OK(kin_spawn_many(world, count, NULL, 0, 0, ids));
    for (uint32_t i = 0; i < count; i++) {
        if (kin_test_random_below(random, 20)) randomise(random, ids[i]);
    }
    for (uint32_t i = 0; i < count * 3 / 4; i++) {
        kin_entity child = ids[kin_test_random_below(random, count)];
        kin_status status = kin_transform_set_parent(world, child, ids[kin_test_random_below(random, count)], false);
        assert_true(status == KIN_OK || status == KIN_ERR_CYCLE);
    }
}

static void disturb(kin_test_random *random, kin_entity *entity, kin_entity other) {
    switch (kin_test_random_below(random, 6)) {
    case 0:
        OK(kin_destroy(world, *entity));
        *entity = spawn_at(1, 0);
        break;
    case 1: kin_remove(world, *entity, types.local_transform); break;
    case 2: kin_remove(world, *entity, types.parent); break;
    case 3: randomise(random, *entity); break;
    default: kin_link_add(world, *entity, types.parent, other, 0);
    }
}

static void check_changing_forest(uint64_t seed) {
    enum {
        COUNT = 2500
    };
    static kin_entity ids[COUNT];
    kin_test_random random = kin_test_random_new(seed);
    grow_forest(&random, ids, COUNT);
    for (int frame = 0; frame < 12; frame++) {
        OK(kin_update(world, 0));
        for (int i = 0; i < COUNT; i++) {
            float matrix[16];
            bool placed = kin_has(world, ids[i], types.local_transform);
            assert_int_equal(kin_has(world, ids[i], types.local_to_world), placed);
            assert_int_equal(kin_transform_matrix(world, ids[i], matrix), placed ? KIN_OK : KIN_MISSING);
            if (!placed) continue;
            assert_matches_model(ids[i], matrix_of(ids[i]), 1e-4);
            assert_matches_model(ids[i], matrix, 1e-4);
        }
        for (int i = 0; i < COUNT / 4; i++) {
            kin_entity other = ids[kin_test_random_below(&random, COUNT)];
            disturb(&random, &ids[kin_test_random_below(&random, COUNT)], other);
        }
    }
}

static void random_forests_match_the_model(void **state) {
    (void)state;
    check_changing_forest(1);
}

static void forests_match_the_model_with_stale_parents(void **state) {
    (void)state;
    world = kin_test_open_world(&heap, 1);
    kin_type parent;
    kin_type_desc desc = {.name = "Parent", .kind = KIN_LINK, .rules = {.acyclic = true}};
    OK(kin_declare(world, &desc, &parent));
    OK(kin_transform_install(world, &types));
    assert_int_equal(types.parent, parent);
    assert_int_equal(types.children, 0);
    check_changing_forest(2);
}

/* Spawned depth first, as a model is loaded: most parents are done in slot order, and some lie in an earlier chunk. */
static void skeletons_match_the_model(void **state) {
    (void)state;
    enum {
        COUNT = 3000
    };
    static kin_entity ids[COUNT];
    kin_test_random random = kin_test_random_new(5);
    OK(kin_spawn_many(world, COUNT, NULL, 0, 0, ids));
    for (uint32_t i = 0; i < COUNT; i++) {
        randomise(&random, ids[i]);
        if (i % 30)
            OK(kin_link_add(world, ids[i], types.parent, ids[i - 1 - kin_test_random_below(&random, i % 30)], 0));
    }
    OK(kin_transform_update(world));
    for (int i = 0; i < COUNT; i++)
        assert_matches_model(ids[i], matrix_of(ids[i]), 1e-4);
}

static void any_number_of_threads_gives_the_same_bits(void **state) {
    enum {
        COUNT = 50000
    };
    static kin_entity ids[COUNT];
    static float expected[COUNT][16];
    for (uint32_t threads = 1; threads <= 4; threads += 3) {
        world = kin_test_open_world(&heap, threads);
        OK(kin_transform_install(world, &types));
        kin_test_random random = kin_test_random_new(3);
        grow_forest(&random, ids, COUNT);
        OK(kin_transform_update(world));
        for (int i = 0; i < COUNT; i++) {
            if (!kin_has(world, ids[i], types.local_transform)) continue;
            if (threads == 1) memcpy(expected[i], matrix_of(ids[i]), sizeof *expected);
            assert_memory_equal(matrix_of(ids[i]), expected[i], sizeof *expected);
        }
        assert_int_equal(close_world(state), 0);
    }
}

static void a_stretched_parent_carries_its_child(void **state) {
    (void)state;
    kin_entity parent = spawn_at(0, 0), child = spawn_at(1, parent);
    set_post(parent, (float[16]){[0] = 2, [5] = 1, [10] = 1, [15] = 1});
    OK(kin_transform_update(world));
    assert_vector(matrix_of(child) + 12, 2, 0, 0);
}

static void detached_and_orphaned_children_are_roots_at_once(void **state) {
    (void)state;
    kin_entity parent = spawn_at(10, 0), detached = spawn_at(1, parent), orphan = spawn_at(2, parent);
    OK(kin_transform_update(world));
    assert_vector(matrix_of(detached) + 12, 11, 0, 0);
    OK(kin_transform_set_parent(world, detached, 0, false));
    OK(kin_transform_update(world));
    assert_vector(matrix_of(detached) + 12, 1, 0, 0);
    assert_vector(matrix_of(orphan) + 12, 12, 0, 0);
    OK(kin_destroy(world, parent));
    OK(kin_transform_update(world));
    assert_vector(matrix_of(orphan) + 12, 2, 0, 0);
}

static void keep_world_keeps_the_pose_and_points_come_back(void **state) {
    (void)state;
    enum {
        COUNT = 600
    };
    kin_entity ids[COUNT];
    kin_test_random random = kin_test_random_new(4);
    grow_forest(&random, ids, COUNT);
    for (int i = 0; i < COUNT; i++) {
        float before[16], point[3] = {1, 2, 3};
        if (kin_transform_matrix(world, ids[i], before) != KIN_OK) continue;
        kin_entity parent = i % 3 ? ids[kin_test_random_below(&random, COUNT)] : 0;
        kin_status status = kin_transform_set_parent(world, ids[i], parent, true);
        assert_true(status == KIN_OK || status == KIN_ERR_CYCLE);
        if (status == KIN_OK) assert_int_equal(kin_link_at(world, ids[i], types.parent, 0), parent);
        assert_matches_model(ids[i], before, 1e-3);
        OK(kin_transform_point(world, ids[i], point, point));
        OK(kin_transform_inverse_point(world, ids[i], point, point));
        for (int j = 0; j < 3; j++)
            assert_near(point[j], j + 1, 1e-3);
    }
}

static void keep_world_adds_a_post_transform_only_for_a_stretch(void **state) {
    (void)state;
    kin_entity parent = spawn_at(0, 0), child = spawn_at(4, 0);
    kin_local_transform local = {.y = 5, .qw = 1, .scale = 2};
    kin_transform_set_angle(&local, QUARTER_TURN);
    set_local(parent, local);
    OK(kin_transform_set_parent(world, child, parent, true));
    assert_false(kin_has(world, child, types.post_transform_matrix));
    OK(kin_get(world, child, types.local_transform, &local, sizeof local));
    assert_vector((float[]){local.x, local.y, local.scale}, -2.5, -2, 0.5);

    OK(kin_transform_set_parent(world, child, 0, true));
    set_post(parent, (float[16]){[0] = 3, [4] = 1, [5] = 1, [10] = 1, [15] = 1});
    OK(kin_transform_set_parent(world, child, parent, true));
    assert_true(kin_has(world, child, types.post_transform_matrix));
    OK(kin_transform_set_parent(world, child, 0, true));
    OK(kin_get(world, child, types.local_transform, &local, sizeof local));
    assert_vector((float[]){local.x, local.qz, local.scale}, 4, 0, 1);
}

static void keep_world_detaches_from_a_flat_parent(void **state) {
    (void)state;
    for (int scale = 1; scale >= 0; scale--) {
        kin_entity parent = spawn_at(0, 0), child = spawn_at(0, parent);
        set_local(parent, (kin_local_transform){1, 2, 3, 0.1F, 0.2F, 0.3F, 1, (float)scale});
        set_post(parent, (float[16]){[0] = 2, [5] = 1, [15] = 1});
        set_local(child, (kin_local_transform){1, 1, 1, 0.5F, 0, 0.2F, 1, 2});
        float before[16];
        OK(kin_transform_matrix(world, child, before));
        OK(kin_transform_set_parent(world, child, 0, true));
        assert_int_equal(kin_has(world, child, types.post_transform_matrix), scale);
        assert_matches_model(child, before, 1e-5);
    }
}

static void a_cycle_is_refused_and_nothing_moves(void **state) {
    (void)state;
    kin_entity top = spawn_at(1, 0), bottom = spawn_at(1, spawn_at(1, top));
    assert_int_equal(kin_transform_set_parent(world, top, bottom, true), KIN_ERR_CYCLE);
    OK(kin_transform_update(world));
    assert_vector(matrix_of(bottom) + 12, 3, 0, 0);
}

static void a_cycle_of_the_users_own_parent_is_reported(void **state) {
    (void)state;
    OK(kin_declare(world, &(kin_type_desc){.name = "Parent", .kind = KIN_LINK}, &types.parent));
    kin_entity a = spawn_at(1, 0), b = spawn_at(1, a), hanger_on = spawn_at(1, b), apart = spawn_at(5, spawn_at(2, 0));
    OK(kin_transform_set_parent(world, a, b, false));
    assert_int_equal(kin_transform_update(world), KIN_ERR_CYCLE);
    char path[80];
    snprintf(path, sizeof path, "%" PRIu64 " -> %" PRIu64 " -> %" PRIu64, b, a, b);
    assert_non_null(strstr(kin_world_error(world, KIN_ERR_CYCLE), path));
    assert_vector(matrix_of(apart) + 12, 7, 0, 0);
    float matrix[16];
    assert_int_equal(kin_transform_matrix(world, hanger_on, matrix), KIN_ERR_CYCLE);

    kin_entity last = a;
    for (int i = 0; i < 100; i++)
        last = spawn_at(1, last);
    OK(kin_transform_set_parent(world, a, last, false));
    assert_int_equal(kin_transform_update(world), KIN_ERR_CYCLE);
    assert_non_null(strstr(kin_world_error(world, KIN_ERR_CYCLE), "..."));
    OK(kin_transform_set_parent(world, a, a, false));
    assert_int_equal(kin_transform_update(world), KIN_ERR_CYCLE);
}

static void a_chain_a_million_deep_works(void **state) {
    (void)state;
    enum {
        DEPTH = MILLION
    };
    kin_entity *ids = malloc(DEPTH * sizeof *ids);
    assert_non_null(ids);
    kin_local_transform step = {.x = 1, .qw = 1, .scale = 1};
    kin_value value = {.type = types.local_transform, .data = &step, .size = sizeof step};
    OK(kin_spawn_many(world, DEPTH, &value, 1, 0, ids));
    /* The deepest entity comes first in storage, so all its ancestors must be computed out of storage order. */
    for (int i = DEPTH - 2; i >= 0; i--)
        OK(kin_link_add(world, ids[i], types.parent, ids[i + 1], 0));
    OK(kin_transform_update(world));
    assert_vector(matrix_of(ids[0]) + 12, DEPTH, 0, 0);
    float point[3] = {0};
    OK(kin_transform_inverse_point(world, ids[0], point, point));
    assert_vector(point, -DEPTH, 0, 0);
    free(ids);
}

static void bad_numbers_harm_only_their_subtree(void **state) {
    (void)state;
    kin_entity root = spawn_at(1, 0), before = spawn_at(1, root), bad = spawn_at(1, root), after = spawn_at(2, root);
    kin_entity below = spawn_at(1, bad);
    static const struct {
        kin_local_transform local;
        float x_below;
        kin_status inverse;
    } cases[] = {{{.x = 1, .qw = 1, .scale = 0}, 2, KIN_MISSING},
                 {{.x = 1, .qw = 0, .scale = 1}, 3, KIN_OK},
                 {{.x = NAN, .qw = 1, .scale = 1}, NAN, KIN_MISSING},
                 {{.x = 1, .qy = NAN, .scale = 1}, NAN, KIN_MISSING}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        set_local(bad, cases[i].local);
        OK(kin_transform_update(world));
        assert_vector(matrix_of(root) + 12, 1, 0, 0);
        assert_vector(matrix_of(before) + 12, 2, 0, 0);
        assert_vector(matrix_of(after) + 12, 3, 0, 0);
        assert_true(isnan(cases[i].x_below) ? isnan(matrix_of(below)[12]) : matrix_of(below)[12] == cases[i].x_below);
        float point[3] = {0};
        assert_int_equal(kin_transform_inverse_point(world, below, point, point), cases[i].inverse);
        if (cases[i].inverse == KIN_OK) continue;
        assert_int_equal(kin_transform_set_parent(world, after, below, true), KIN_MISSING);
        assert_int_equal(kin_link_at(world, after, types.parent, 0), root);
    }
}

static void flat_has_no_inverse_but_tiny_has(void **state) {
    (void)state;
    kin_entity parent = spawn_at(0, 0), child = spawn_at(0, parent);
    set_local(child, (kin_local_transform){0, 0, 0, 0.3F, 0.5F, 0.7F, 0.4F, 1});
    set_post(parent, (float[16]){0.1F, 0.2F, 0.3F, 0, 0.4F, 0.5F, 0.6F, 0, 0.7F, 0.8F, 0.9F, 0, 0, 0, 0, 1});
    float point[3] = {1e-15F, 0, 0};
    assert_int_equal(kin_transform_inverse_point(world, child, point, point), KIN_MISSING);
    OK(kin_remove(world, parent, types.post_transform_matrix));
    set_local(parent, (kin_local_transform){.qw = 1, .scale = 1e-15F});
    OK(kin_transform_inverse_point(world, parent, point, point));
    assert_vector(point, 1, 0, 0);
}

static void a_million_small_rotations_leave_a_unit_quaternion(void **state) {
    (void)state;
    void (*const rotate[])(kin_local_transform *, float) = {kin_transform_rotate_x, kin_transform_rotate_y,
                                                            kin_transform_rotate_z};
    kin_local_transform t = KIN_LOCAL_TRANSFORM_IDENTITY;
    for (int i = 0; i < MILLION; i++)
        rotate[i % 3](&t, 0.001F);
    assert_near(t.qx * t.qx + t.qy * t.qy + t.qz * t.qz + t.qw * t.qw, 1, 1e-6);
}

static const float *matrix_for(kin_local_transform local) {
    kin_entity entity = spawn_at(0, 0);
    set_local(entity, local);
    OK(kin_transform_update(world));
    return matrix_of(entity);
}

static void rotations_are_about_the_transforms_own_axes(void **state) {
    (void)state;
    kin_local_transform local = KIN_LOCAL_TRANSFORM_IDENTITY;
    kin_transform_rotate_z(&local, QUARTER_TURN);
    kin_transform_rotate_x(&local, QUARTER_TURN);
    kin_transform_translate(&local, 1, 2, 3);
    const float *matrix = matrix_for(local);
    assert_vector(matrix, 0, 1, 0);
    assert_vector(matrix + 4, 0, 0, 1);
    assert_vector(matrix + 12, 1, 2, 3);

    local.scale = 3;
    kin_transform_set_angle(&local, 2);
    kin_pose_2d pose = kin_transform_pose_2d(matrix_for(local));
    assert_vector((float[]){pose.x, pose.y, pose.angle}, 1, 2, 2);
    assert_vector((float[]){pose.scale_x, pose.scale_y, 0}, 3, 3, 0);
    assert_near(kin_transform_pose_2d((float[16]){[0] = 1, [5] = -2}).scale_y, -2, 0);
}

static void look_at_points_z_at_the_target(void **state) {
    (void)state;
    kin_local_transform local = {.x = 1, .qw = 1, .scale = 1};
    assert_false(kin_transform_look_at(&local, (float[]){1, 0, 0}, NULL));
    assert_false(kin_transform_look_at(&local, (float[]){NAN, 0, 0}, NULL));
    assert_true(kin_transform_look_at(&local, (float[]){4, 0, 4}, NULL));
    assert_vector(matrix_for(local) + 8, 0.6, 0, 0.8);
    assert_vector(matrix_for(local) + 4, 0, 1, 0);
    assert_true(kin_transform_look_at(&local, (float[]){2, 0, 0}, (float[]){0, 0, 5}));
    assert_vector(matrix_for(local) + 4, 0, 0, 1);
    assert_true(kin_transform_look_at(&local, (float[]){1, -7, 0}, NULL));
    assert_vector(matrix_for(local) + 8, 0, -1, 0);
}

static kin_status spawn_a_child(void *remaining, const kin_hook_call *call) {
    assert_int_equal(kin_transform_update(world), KIN_ERR_BUSY);
    if (--*(int *)remaining >= 0) spawn_at(1, call->entity);
    return *(int *)remaining == 1 ? KIN_ERR_SCRIPT : KIN_OK;
}

static void hooks_of_local_to_world_may_change_the_hierarchy(void **state) {
    (void)state;
    int remaining = 3;
    kin_observer observer;
    OK(kin_observe(world, types.local_to_world, &(kin_hooks){.on_add = spawn_a_child, .context = &remaining},
                   &observer));
    kin_entity entity = spawn_at(1, 0);
    assert_int_equal(kin_transform_update(world), KIN_ERR_HOOK);
    for (int i = 0; i < 3; i++)
        entity = kin_link_at(world, entity, types.children, 0);
    assert_vector(matrix_of(entity) + 12, 4, 0, 0);

    remaining = 1000;
    spawn_at(1, 0);
    assert_int_equal(kin_transform_update(world), KIN_ERR_TOO_DEEP);
}

static void types_that_do_not_fit_are_named(void **state) {
    (void)state;
    world = kin_test_open_world(&heap, 1);
    assert_int_equal(kin_transform_update(world), KIN_ERR_TYPE);
    kin_type type;
    kin_field_desc field = {.name = "x", .scalar = KIN_F32};
    OK(kin_declare(world, &(kin_type_desc){.name = "LocalTransform", .fields = &field, .field_count = 1}, &type));
    assert_int_equal(kin_transform_install(world, NULL), KIN_ERR_FIELD);
    assert_non_null(strstr(kin_world_error(world, KIN_ERR_FIELD), "y = \"f32\""));
    assert_int_equal(kin_type_find(world, "Parent"), 0);
}

static void failed_allocations_change_nothing(void **state) {
    for (size_t n = 1;; n++) {
        world = kin_test_open_world(&heap, 1);
        kin_test_heap_fail_at(&heap, n);
        kin_status status = kin_transform_install(world, &types);
        size_t failures = heap.failures;
        kin_test_heap_fail_at(&heap, 0);
        if (status != KIN_OK) {
            assert_int_equal(status, KIN_ERR_NOMEM);
            assert_int_equal(kin_type_find(world, "LocalTransform"), 0);
            OK(kin_transform_install(world, &types));
        }
        kin_entity leaf = spawn_at(1, spawn_at(1, spawn_at(1, 0)));
        kin_test_heap_fail_at(&heap, n);
        status = kin_transform_update(world);
        failures += heap.failures;
        kin_test_heap_fail_at(&heap, 0);
        assert_true(status == KIN_OK || status == KIN_ERR_NOMEM);
        OK(kin_update(world, 0));
        assert_vector(matrix_of(leaf) + 12, 3, 0, 0);
        assert_int_equal(close_world(state), 0);
        if (failures == 0) break;
    }
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, open_world, close_world)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_WORLD(random_forests_match_the_model),
        cmocka_unit_test_teardown(forests_match_the_model_with_stale_parents, close_world),
        IN_WORLD(skeletons_match_the_model),
        cmocka_unit_test(any_number_of_threads_gives_the_same_bits),
        IN_WORLD(a_stretched_parent_carries_its_child),
        IN_WORLD(detached_and_orphaned_children_are_roots_at_once),
        IN_WORLD(keep_world_keeps_the_pose_and_points_come_back),
        IN_WORLD(keep_world_adds_a_post_transform_only_for_a_stretch),
        IN_WORLD(keep_world_detaches_from_a_flat_parent),
        IN_WORLD(a_cycle_is_refused_and_nothing_moves),
        IN_WORLD(a_cycle_of_the_users_own_parent_is_reported),
        IN_WORLD(a_chain_a_million_deep_works),
        IN_WORLD(bad_numbers_harm_only_their_subtree),
        IN_WORLD(flat_has_no_inverse_but_tiny_has),
        cmocka_unit_test(a_million_small_rotations_leave_a_unit_quaternion),
        IN_WORLD(rotations_are_about_the_transforms_own_axes),
        IN_WORLD(look_at_points_z_at_the_target),
        IN_WORLD(hooks_of_local_to_world_may_change_the_hierarchy),
        cmocka_unit_test_teardown(types_that_do_not_fit_are_named, close_world),
        cmocka_unit_test(failed_allocations_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
