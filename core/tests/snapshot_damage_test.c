/* Snapshots as untrusted input: each kind of damage, and a short seeded run of what the fuzzer does. */
#include <stdlib.h>
#include <string.h>

#include "support/scene.h"
#include "support/test.h"

enum {
    FORMAT_AT = 8,
    SPARE = 64
};

typedef struct sample {
    uint8_t bytes[16384];
    size_t size;
} sample;

static sample seeds[3];

static void keep_seed(void *count, const uint8_t *bytes, size_t size) {
    sample *seed = &seeds[(*(size_t *)count)++];
    assert_true(size + SPARE <= sizeof seed->bytes);
    memcpy(seed->bytes, bytes, size);
    seed->size = size;
}

static int make_seeds(void **state) {
    (void)state;
    size_t count = 0;
    kin_scene_seeds(keep_seed, &count);
    return 0;
}

static kin_status load(kin_scene *scene, const sample *file) {
    return kin_load_with(scene->world, file->bytes, file->size, &(kin_load_desc){0}, &scene->host);
}

static void assert_refused(kin_scene *scene, const sample *file, kin_status status, const char *words) {
    assert_int_equal(load(scene, file), status);
    assert_non_null(strstr(kin_world_error(scene->world, status), words));
    assert_int_equal(kin_world_count(scene->world), 0);
}

static void every_truncation_is_named(void **state) {
    (void)state;
    kin_scene scene;
    kin_scene_open(&scene, NULL, 0);
    for (sample file = seeds[0]; file.size-- > 0;)
        assert_refused(&scene, &file, KIN_ERR_TRUNCATED, "cut short");
    kin_scene_close(&scene);
}

static void every_changed_byte_is_noticed(void **state) {
    (void)state;
    kin_scene scene;
    kin_scene_open(&scene, NULL, 0);
    sample file = seeds[0];
    for (size_t at = 0; at < file.size; at++) {
        file.bytes[at] ^= 0x10;
        if (at < FORMAT_AT) {
            assert_refused(&scene, &file, KIN_ERR_NOT_SNAPSHOT, "not a kin snapshot");
        } else if (at < FORMAT_AT + 4) {
            assert_refused(&scene, &file, KIN_ERR_NEWER, "newer kin");
        } else {
            assert_refused(&scene, &file, KIN_ERR_DAMAGED, "damaged");
        }
        file.bytes[at] ^= 0x10;
    }
    file.size++;
    assert_refused(&scene, &file, KIN_ERR_DAMAGED, "damaged");
    kin_scene_close(&scene);
}

static sample with_section(const char *tag) {
    sample file = seeds[0];
    memcpy(file.bytes + file.size, tag, 4);
    memcpy(file.bytes + file.size + 4, "\2\0\0\0\0\0\0\0hi", 10);
    file.size += 14;
    kin_snapshot_finish_header(file.bytes, file.size);
    return file;
}

static void a_later_release_may_add_sections(void **state) {
    (void)state;
    kin_scene scene;
    kin_scene_open(&scene, NULL, 0);
    sample file = with_section("N\033EW");
    assert_refused(&scene, &file, KIN_ERR_NEWER, "'N?EW'");
    file = with_section("SCOP");
    assert_refused(&scene, &file, KIN_ERR_DAMAGED, "twice");
    file = with_section("note");
    assert_int_equal(load(&scene, &file), KIN_OK);
    assert_true(kin_scene_equals(&scene, &(kin_snapshot){seeds[0].bytes, seeds[0].size, 0}));
    kin_scene_close(&scene);
}

/* The n-th target of a link type's first block. */
static uint8_t *saved_target(kin_scene *scene, sample *file, const char *name, size_t n) {
    kin_image image;
    const uint8_t *at = NULL;
    assert_int_equal(kin_image_open(scene->world, file->bytes, file->size, &image), KIN_OK);
    for (uint32_t i = 0; i < image.type_count; i++) {
        if (strcmp(image.types[i].name, name) == 0) at = image.types[i].blocks[0].data + 8 * n;
    }
    kin_image_close(scene->world, &image);
    assert_non_null(at);
    return file->bytes + (at - file->bytes);
}

static void links_that_no_world_can_hold_are_refused(void **state) {
    (void)state;
    kin_scene scene;
    kin_scene_open(&scene, NULL, 0);
    sample file = seeds[0];
    memcpy(saved_target(&scene, &file, "Knows", 0), saved_target(&scene, &file, "Knows", 1), 8);
    kin_snapshot_finish_header(file.bytes, file.size);
    assert_refused(&scene, &file, KIN_ERR_DAMAGED, "twice");

    for (int fill = 0; fill <= 0xff; fill += 0xff) {
        file = seeds[0];
        memset(saved_target(&scene, &file, "Sees", 0), fill, 8);
        kin_snapshot_finish_header(file.bytes, file.size);
        assert_refused(&scene, &file, KIN_ERR_DAMAGED, "out of range");
    }

    /* The second parent's first child becomes a child of the first parent too. */
    file = seeds[0];
    memcpy(saved_target(&scene, &file, "Children", 0), saved_target(&scene, &file, "Children", 2), 8);
    kin_snapshot_finish_header(file.bytes, file.size);
    assert_refused(&scene, &file, KIN_ERR_RULE, "both claim");
    kin_scene_close(&scene);
}

static void a_huge_count_allocates_nothing(void **state) {
    (void)state;
    kin_test_heap heap = {0};
    kin_scene scene;
    kin_scene_open(&scene, &(kin_world_desc){.allocator = KIN_TEST_ALLOCATOR(&heap)}, 0);
    size_t before = heap.bytes;
    sample file = seeds[0];
    for (size_t at = KIN_SNAPSHOT_HEADER_SIZE; at + 4 <= file.size; at++) {
        kin_image image;
        memcpy(file.bytes + at, "\xff\xff\xff\x0f", 4);
        kin_snapshot_finish_header(file.bytes, file.size);
        kin_image_open(scene.world, file.bytes, file.size, &image);
        assert_true(heap.bytes - before < 16 * file.size);
        kin_image_close(scene.world, &image);
        memcpy(file.bytes + at, seeds[0].bytes + at, 4);
    }
    kin_scene_close(&scene);
}

static void mutate(kin_test_random *random, sample *file) {
    uint32_t body = (uint32_t)file->size - KIN_SNAPSHOT_HEADER_SIZE - 8;
    uint8_t *at = file->bytes + KIN_SNAPSHOT_HEADER_SIZE + kin_test_random_below(random, body);
    /* Most bytes are the zeroes of masks, and changing those is soon refused. */
    while (*at == 0 && at > file->bytes + KIN_SNAPSHOT_HEADER_SIZE && kin_test_random_below(random, 64))
        at--;
    switch (kin_test_random_below(random, 4)) {
    case 0: *at ^= (uint8_t)(1 << kin_test_random_below(random, 8)); break;
    case 1: *at = (uint8_t)(*at + kin_test_random_below(random, 5) - 2); break;
    case 2: *at = (uint8_t)kin_test_random_below(random, 256); break;
    default: memmove(at, file->bytes + KIN_SNAPSHOT_HEADER_SIZE + kin_test_random_below(random, body), 8); break;
    }
}

static void mutated_snapshots_load_validly_or_not_at_all(void **state) {
    (void)state;
    enum {
        ROUNDS = 1500
    };
    kin_test_random random = kin_test_random_new(5);
    int accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        sample file = seeds[round % 3];
        file.bytes[KIN_SCENE_OPTIONS_AT] = (uint8_t)kin_test_random_below(&random, 64);
        for (uint32_t count = kin_test_random_below(&random, 2) + 1; count > 0; count--)
            mutate(&random, &file);
        accepted += kin_scene_try(file.bytes, file.size) == KIN_OK;
    }
    assert_in_range(accepted, ROUNDS / 20, ROUNDS - ROUNDS / 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_truncation_is_named),
        cmocka_unit_test(every_changed_byte_is_noticed),
        cmocka_unit_test(a_later_release_may_add_sections),
        cmocka_unit_test(links_that_no_world_can_hold_are_refused),
        cmocka_unit_test(a_huge_count_allocates_nothing),
        cmocka_unit_test(mutated_snapshots_load_validly_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, make_seeds, NULL);
}
