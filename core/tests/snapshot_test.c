/* Saving, loading and unloading through the C API, with every allocation made to fail in turn. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kin/unstable/world_layout.h"
#include "support/fixture.h"
#include "support/scene.h"

static const kin_save_desc whole = {.scope = KIN_SCOPE_WORLD}, cluster_1 = {.scope = KIN_SCOPE_CLUSTER, .number = 1};

static kin_status load(kin_scene *scene, const kin_snapshot *snapshot, kin_load_desc desc) {
    return kin_load_with(scene->world, snapshot->bytes, snapshot->size, &desc, &scene->host);
}

static void a_new_world_becomes_the_saved_one(void **state) {
    (void)state;
    kin_scene first, second;
    kin_snapshot snapshot = {0};
    kin_scene_open(&first, NULL, 0);
    kin_scene_open(&second, NULL, KIN_SCENE_HOOKED);
    kin_scene_populate(&first);
    kin_scene_save(&first, &snapshot);
    OK(load(&second, &snapshot, (kin_load_desc){0}));
    OK(kin_world_validate(second.world));
    assert_true(kin_scene_equals(&second, &snapshot));
    assert_true(second.loads > 12 && second.unloads == 0);

    kin_field y = kin_field_find(second.world, second.position, "y");
    assert_true(*(const double *)kin_field_read(second.world, first.entities[5], y) == 7.5);
    assert_int_equal(kin_link_at(second.world, first.entities[3], second.children, 1), first.entities[6]);
    assert_int_equal(kin_buffer_length(second.world, first.entities[2], second.path), 2);
    assert_int_equal(kin_once(second.world, "populate"), KIN_EXISTS);
    assert_int_equal(kin_frame(second.world), 1);
    assert_int_equal(kin_resource_find(second.world, "score")->object, 3);
    assert_int_equal(*(uint8_t *)kin_resource_find(second.world, "seed")->data, 9);
    kin_receiver_info hits;
    assert_true(kin_receiver_describe(second.world, kin_receiver_next(second.world, 0), &hits));
    assert_int_equal(hits.unread, 1);
    assert_string_equal(((const kin_text *)hits.records)->bytes, "arrow");
    kin_snapshot_free(first.world, &snapshot);
    kin_scene_close(&first);
    kin_scene_close(&second);
}

enum {
    POOL = 400
};

/* Makes one random change. Many are refused, and a loaded world must refuse the same ones as the original. */
static kin_status churn(kin_scene *scene, kin_test_random *random, kin_entity *pool) {
    const kin_type links[] = {scene->parent, scene->spouse, scene->likes, scene->owns, scene->sees, scene->knows};
    const kin_type data[] = {scene->position, scene->name, scene->tag, scene->path};
    kin_entity *entity = &pool[kin_test_random_below(random, POOL)];
    kin_entity other = pool[kin_test_random_below(random, POOL)];
    kin_type link = links[kin_test_random_below(random, 6)];
    kin_value value = {.type = data[kin_test_random_below(random, 4)]};
    uint32_t action = kin_test_random_below(random, 10), cluster = kin_test_random_below(random, 3);
    if (!kin_alive(scene->world, *entity)) return kin_spawn(scene->world, &value, 1, cluster, entity);
    if (action == 0) return kin_destroy(scene->world, *entity);
    if (action == 1) return kin_add(scene->world, *entity, value.type);
    if (action == 2)
        return kin_link_remove(scene->world, *entity, link, kin_link_at(scene->world, *entity, link, 0), 0);
    return kin_link_add(scene->world, *entity, link, other, 0);
}

static void a_loaded_world_goes_on_as_the_saved_one(void **state) {
    (void)state;
    kin_test_random random = kin_test_random_new(1);
    kin_scene first, second;
    kin_snapshot snapshot = {0};
    kin_entity pool[POOL] = {0}, copy[POOL];
    kin_scene_open(&first, NULL, 0);
    kin_scene_open(&second, NULL, 0);
    for (int round = 0; round < 12; round++) {
        kin_scene_save(&first, &snapshot);
        OK(load(&second, &snapshot, (kin_load_desc){0}));
        memcpy(copy, pool, sizeof pool);
        kin_test_random same = random;
        for (int step = 0; step < 1500; step++)
            assert_int_equal(churn(&first, &random, pool), churn(&second, &same, copy));
        assert_memory_equal(pool, copy, sizeof pool);
        kin_scene_save(&first, &snapshot);
        assert_true(kin_scene_equals(&second, &snapshot));
        OK(kin_world_validate(second.world));
    }
    kin_snapshot_free(first.world, &snapshot);
    kin_scene_close(&first);
    kin_scene_close(&second);
}

static void clusters_come_and_go_amid_changes(void **state) {
    (void)state;
    kin_test_random random = kin_test_random_new(2);
    kin_scene scene;
    kin_snapshot away[3] = {{0}}, snapshot = {0};
    kin_entity pool[POOL] = {0};
    kin_scene_open(&scene, NULL, 0);
    for (int round = 0; round < 60; round++) {
        for (int step = 0; step < 150; step++)
            churn(&scene, &random, pool);
        kin_save_desc desc = {.scope = KIN_SCOPE_CLUSTER, .number = kin_test_random_below(&random, 3)};
        kin_snapshot *held = &away[desc.number];
        if (held->size) {
            OK(load(&scene, held, (kin_load_desc){0}));
            held->size = 0;
        } else {
            OK(kin_unload_with(scene.world, &desc, &scene.host, held));
        }
        OK(kin_world_validate(scene.world));
        kin_scene_save(&scene, &snapshot);
        if (round % 5 == 0) OK(load(&scene, &snapshot, (kin_load_desc){0}));
        assert_true(kin_scene_equals(&scene, &snapshot));
    }
    for (int i = 0; i < 3; i++)
        kin_snapshot_free(scene.world, &away[i]);
    kin_snapshot_free(scene.world, &snapshot);
    kin_scene_close(&scene);
}

static void a_cluster_that_returns_at_once_changes_nothing(void **state) {
    (void)state;
    kin_test_random random = kin_test_random_new(3);
    kin_scene scene;
    kin_snapshot before = {0}, cluster = {0};
    kin_entity pool[POOL] = {0};
    kin_scene_open(&scene, NULL, 0);
    for (uint32_t round = 0; round < 30; round++) {
        for (int step = 0; step < 300; step++)
            churn(&scene, &random, pool);
        kin_save_desc desc = {.scope = round % 2 ? KIN_SCOPE_CLUSTER : KIN_SCOPE_CHUNK, .number = round % 3};
        kin_scene_save(&scene, &before);
        OK(kin_unload_with(scene.world, &desc, &scene.host, &cluster));
        OK(load(&scene, &cluster, (kin_load_desc){0}));
        assert_true(kin_scene_equals(&scene, &before));

        kin_entities copies = {0};
        size_t count = kin_world_count(scene.world);
        OK(load(&scene, &cluster, (kin_load_desc){.as_new = true, .new_ids = &copies}));
        OK(kin_world_validate(scene.world));
        assert_int_equal(kin_world_count(scene.world), count + copies.count);
        kin_entities_free(scene.world, &copies);
        OK(load(&scene, &before, (kin_load_desc){0}));
    }
    kin_snapshot_free(scene.world, &before);
    kin_snapshot_free(scene.world, &cluster);
    kin_scene_close(&scene);
}

static void retired_slots_stay_retired(void **state) {
    (void)state;
    kin_scene scene;
    kin_snapshot snapshot = {0};
    kin_entity entity;
    kin_scene_open(&scene, NULL, 0);
    OK(kin_spawn(scene.world, NULL, 0, 0, &entity));
    kin_layout *layout = kin_layout_of(scene.world);
    layout->states[0] = (uint32_t)KIN_LAST_VERSION << KIN_STATE_SHIFT;
    OK(kin_destroy(scene.world, kin_layout_entity(layout, 0)));
    kin_scene_save(&scene, &snapshot);
    OK(load(&scene, &snapshot, (kin_load_desc){0}));
    OK(kin_spawn(scene.world, NULL, 0, 0, &entity));
    assert_int_equal(kin_slot(entity), 1);
    OK(kin_world_validate(scene.world));
    kin_snapshot_free(scene.world, &snapshot);
    kin_scene_close(&scene);
}

static void a_returning_cluster_follows_changes_made_meanwhile(void **state) {
    (void)state;
    kin_scene scene;
    kin_snapshot cluster = {0};
    kin_scene_open(&scene, NULL, 0);
    kin_scene_populate(&scene);
    kin_scene_stream_out(&scene, &cluster);
    kin_world *world = scene.world;
    const kin_entity *e = scene.entities;
    assert_int_equal(kin_entity_status(world, e[1]), KIN_ERR_NOT_LOADED);
    OK(load(&scene, &cluster, (kin_load_desc){0}));
    OK(kin_world_validate(world));
    assert_false(kin_alive(world, e[7]));                            /* its parent died */
    assert_false(kin_alive(world, e[10]));                           /* its owner died */
    assert_false(kin_has(world, e[1], scene.spouse));                /* its spouse married another */
    assert_false(kin_has(world, e[1], scene.parent));                /* its parent became its grandchild */
    assert_int_equal(kin_link_at(world, e[1], scene.sees, 0), e[3]); /* no rule, so the id goes stale */
    assert_int_equal(kin_link_count(world, e[4], scene.owns), 1);
    assert_int_equal(load(&scene, &cluster, (kin_load_desc){0}), KIN_ERR_CONFLICT);
    kin_snapshot_free(world, &cluster);
    kin_scene_close(&scene);
}

typedef enum trial {
    SAVE,
    UNLOAD,
    REPLACE,
    KEEP,
    RETURN,
    ADD,
    TRIAL_COUNT
} trial;

static kin_status run_trial(kin_scene *scene, trial which, const kin_snapshot *input) {
    kin_snapshot output = {0};
    kin_entities ids = {0};
    kin_status status;
    if (which == SAVE) {
        status = kin_save_with(scene->world, &whole, &scene->host, &output);
    } else if (which == UNLOAD) {
        status = kin_unload_with(scene->world, &cluster_1, &scene->host, &output);
    } else if (which == KEEP) {
        const kin_type keep[] = {scene->thing, scene->path, scene->tag};
        status = load(scene, input, (kin_load_desc){.enabled = true, .keep = keep, .keep_count = 3});
    } else {
        status = load(scene, input, (kin_load_desc){.as_new = which == ADD, .new_ids = &ids});
    }
    kin_snapshot_free(scene->world, &output);
    kin_entities_free(scene->world, &ids);
    return status;
}

/*
 * Fails the n-th allocation, and returns whether it was reached. A run that still succeeds must give the usual result.
 */
static bool fail_once(trial which, unsigned flags, size_t n, kin_snapshot *expected) {
    kin_test_heap heap = {0};
    kin_scene scene;
    kin_snapshot input = {0}, before = {0};
    kin_scene_open(&scene, &(kin_world_desc){.allocator = KIN_TEST_ALLOCATOR(&heap)}, flags);
    kin_scene_populate(&scene);
    kin_scene_save(&scene, &input);
    if (which == KEEP) OK(kin_add(scene.world, scene.entities[5], scene.path));
    if (which != UNLOAD) kin_scene_stream_out(&scene, which == RETURN ? &input : &before);
    kin_scene_save(&scene, &before);
    long balance = scene.loads - scene.unloads;

    kin_test_heap_fail_at(&heap, n);
    kin_status status = run_trial(&scene, which, &input);
    bool reached = heap.failures > 0;
    kin_test_heap_fail_at(&heap, 0);
    OK(kin_world_validate(scene.world));
    if (status != KIN_OK) {
        assert_int_equal(status, KIN_ERR_NOMEM);
        assert_true(kin_scene_equals(&scene, &before));
        assert_int_equal(scene.loads - scene.unloads, balance);
        OK(run_trial(&scene, which, &input));
    }
    kin_scene_save(&scene, &before);
    if (n == 0) *expected = (kin_snapshot){memcpy(test_malloc(before.size), before.bytes, before.size), before.size, 0};
    assert_true(kin_scene_equals(&scene, expected));
    kin_snapshot_free(scene.world, &input);
    kin_snapshot_free(scene.world, &before);
    kin_scene_close(&scene);
    assert_int_equal(heap.bytes, 0);
    return reached;
}

static void a_failed_allocation_changes_nothing(void **state) {
    (void)state;
    const char *sweep = getenv("KIN_SWEEP");
    for (trial which = SAVE; which < TRIAL_COUNT; which++) {
        for (unsigned flags = 0; flags <= KIN_SCENE_HOOKED; flags++) {
            kin_snapshot expected = {0};
            /* The scene with hooks makes most of the same allocations, so the one without is only sampled. */
            size_t n = 1, step = flags == KIN_SCENE_HOOKED || (sweep && strcmp(sweep, "full") == 0) ? 1 : 7;
            fail_once(which, flags, 0, &expected);
            while (fail_once(which, flags, n, &expected))
                n += n < 4 ? 1 : step;
            assert_true(n > 3);
            test_free(expected.bytes);
        }
    }
}

static kin_world *world_of_numbers(size_t memory_limit, kin_scalar scalar, kin_type *type) {
    kin_world *world;
    kin_field_desc field = {.name = "n", .scalar = scalar};
    OK(kin_world_new(&(kin_world_desc){.memory_limit = memory_limit}, &world));
    OK(kin_declare(world, &(kin_type_desc){"Number", KIN_COMPONENT, &field, 1, .version = 0}, type));
    return world;
}

static void memory_limit_bounds_a_load_but_lets_a_full_world_roll_back(void **state) {
    (void)state;
    kin_type type;
    kin_snapshot snapshot = {0};
    kin_world *full = world_of_numbers(1 << 20, KIN_F64, &type), *small = world_of_numbers(1 << 18, KIN_F64, &type);
    while (kin_spawn_many(full, 1000, &(kin_value){.type = type}, 1, 0, NULL) == KIN_OK)
        continue;
    OK(kin_save(full, NULL, &snapshot));
    OK(kin_load(full, snapshot.bytes, snapshot.size, NULL));
    assert_in_range(kin_world_bytes(full), 3 << 18, 1 << 20);
    assert_int_equal(kin_load(small, snapshot.bytes, snapshot.size, NULL), KIN_ERR_NOMEM);
    assert_non_null(strstr(kin_world_error(small, KIN_ERR_NOMEM), "needs at least"));
    kin_snapshot_free(full, &snapshot);
    kin_world_free(full);
    kin_world_free(small);
}

static void a_load_that_runs_out_of_memory_keeps_none(void **state) {
    (void)state;
    kin_type type;
    kin_snapshot snapshot = {0};
    kin_world *source = world_of_numbers(0, KIN_F64, &type);
    size_t empty = kin_world_bytes(source);
    OK(kin_spawn_many(source, 10, &(kin_value){.type = type}, 1, 0, NULL));
    OK(kin_resource_set(source, &(kin_resource){.name = "score", .object = 1, .save = true}));
    OK(kin_once(source, "populate"));
    OK(kin_save(source, NULL, &snapshot));
    kin_status status = KIN_ERR_NOMEM;
    for (size_t room = 2048; status == KIN_ERR_NOMEM; room += 16) {
        kin_world *world = world_of_numbers(empty + room, KIN_F64, &type);
        status = kin_load(world, snapshot.bytes, snapshot.size, NULL);
        assert_in_range(kin_world_bytes(world), empty, status == KIN_OK ? empty + room : empty);
        kin_world_free(world);
    }
    OK(status);
    kin_snapshot_free(source, &snapshot);
    kin_world_free(source);
}

static void every_nan_is_saved_and_loaded_as_one(void **state) {
    (void)state;
    kin_type type;
    kin_entity entity;
    kin_snapshot snapshot = {0};
    kin_image image;
    kin_world *world = world_of_numbers(0, KIN_F64, &type);
    kin_field field = kin_field_find(world, type, "n");
    OK(kin_spawn(world, &(kin_value){.type = type}, 1, 0, &entity));
    memset(kin_field_write(world, entity, field), 0xff, sizeof(double));
    OK(kin_save(world, NULL, &snapshot));
    OK(kin_image_open(world, snapshot.bytes, snapshot.size, &image));
    uint8_t *saved = snapshot.bytes + (image.types[0].blocks[0].data - snapshot.bytes);
    kin_image_close(world, &image);
    assert_memory_equal(saved, "\0\0\0\0\0\0\xf8\x7f", 8);

    memset(saved, 0xff, 8);
    kin_snapshot_finish_header(snapshot.bytes, snapshot.size);
    OK(kin_load(world, snapshot.bytes, snapshot.size, NULL));
    assert_memory_equal(kin_field_read(world, entity, field), &(uint64_t){UINT64_C(0x7ff8) << 48}, 8);
    kin_snapshot_free(world, &snapshot);
    kin_world_free(world);
}

static void what_could_not_be_loaded_is_not_saved(void **state) {
    (void)state;
    const kin_scalar scalars[] = {KIN_BOOL, KIN_ENTITY};
    for (size_t i = 0; i < 2; i++) {
        kin_type type;
        kin_entity entity;
        kin_snapshot snapshot = {0};
        kin_world *world = world_of_numbers(0, scalars[i], &type);
        OK(kin_spawn(world, &(kin_value){.type = type}, 1, 0, &entity));
        memset(kin_field_write(world, entity, kin_field_find(world, type, "n")), 0x7f, scalars[i] == KIN_BOOL ? 1 : 8);
        assert_int_equal(kin_save(world, NULL, &snapshot), KIN_ERR_INVALID);
        assert_non_null(strstr(kin_world_error(world, KIN_ERR_INVALID), "Number.n"));
        kin_snapshot_free(world, &snapshot);
        kin_world_free(world);
    }
}

static kin_status encode_digits(void *context, const kin_object_site *site, kin_object object, kin_text *bytes) {
    static char digits[24];
    *bytes = (kin_text){digits, (size_t)snprintf(digits, sizeof digits, "%u", (unsigned)object)};
    kin_world *world = ((kin_scene *)context)->world;
    return site->type && kin_destroy(world, site->entity) == KIN_OK ? KIN_ERR_INVALID : KIN_OK;
}

static kin_status decode_digits(void *context, const kin_object_site *site, kin_text bytes, kin_object *object) {
    (void)site;
    ((kin_scene *)context)->objects++;
    *object = strtoul(bytes.bytes, NULL, 10);
    return KIN_OK;
}

static void a_codec_takes_objects_through_a_file(void **state) {
    (void)state;
    const char *path = "snapshot_test.kin";
    kin_scene scene;
    kin_snapshot before = {0};
    kin_scene_open(&scene, NULL, 0);
    kin_scene_populate(&scene);
    kin_scene_save(&scene, &before);
    kin_world *world = scene.world;
    kin_object_codec codec = {encode_digits, decode_digits, &scene};
    assert_int_equal(kin_save_file(world, NULL, path), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_save_file(world, &(kin_save_desc){.codec = codec}, "no/such/folder"), KIN_ERR_IO);
    OK(kin_save_file(world, &(kin_save_desc){.codec = codec}, path));
    OK(kin_destroy(world, scene.entities[0]));
    assert_int_equal(kin_load_file(world, path, NULL), KIN_ERR_MIGRATION);
    OK(kin_load_file(world, path, &(kin_load_desc){.codec = codec}));
    assert_true(kin_scene_equals(&scene, &before));
    assert_int_equal(remove(path), 0);
    assert_int_equal(kin_load_file(world, path, NULL), KIN_ERR_IO);
    kin_snapshot_free(world, &before);
    kin_scene_close(&scene);
}

static void objects_without_ops_are_numbers(void **state) {
    (void)state;
    kin_type type;
    kin_entity entity;
    kin_object object = UINT64_MAX;
    kin_snapshot snapshot = {0};
    kin_entities old_ids = {0}, new_ids = {0};
    kin_world *world = world_of_numbers(0, KIN_ANY, &type);
    OK(kin_spawn(world, &(kin_value){type, .data = &object, sizeof object}, 1, 1, &entity));
    OK(kin_unload(world, &cluster_1, &snapshot));
    kin_load_desc copies = {.as_new = true, .old_ids = &old_ids, .new_ids = &new_ids};
    OK(kin_load(world, snapshot.bytes, snapshot.size, &copies));
    assert_true(old_ids.count == 1 && new_ids.count == 1 && old_ids.ids[0] == entity);
    assert_memory_equal(kin_field_read(world, new_ids.ids[0], kin_field_find(world, type, "n")), &object, 8);
    kin_entities_free(world, &old_ids);
    kin_entities_free(world, &new_ids);
    kin_snapshot_free(world, &snapshot);
    kin_world_free(world);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_world_becomes_the_saved_one),
        cmocka_unit_test(a_loaded_world_goes_on_as_the_saved_one),
        cmocka_unit_test(clusters_come_and_go_amid_changes),
        cmocka_unit_test(a_cluster_that_returns_at_once_changes_nothing),
        cmocka_unit_test(retired_slots_stay_retired),
        cmocka_unit_test(a_returning_cluster_follows_changes_made_meanwhile),
        cmocka_unit_test(a_failed_allocation_changes_nothing),
        cmocka_unit_test(memory_limit_bounds_a_load_but_lets_a_full_world_roll_back),
        cmocka_unit_test(a_load_that_runs_out_of_memory_keeps_none),
        cmocka_unit_test(every_nan_is_saved_and_loaded_as_one),
        cmocka_unit_test(what_could_not_be_loaded_is_not_saved),
        cmocka_unit_test(a_codec_takes_objects_through_a_file),
        cmocka_unit_test(objects_without_ops_are_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
