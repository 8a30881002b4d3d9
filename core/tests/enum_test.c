/* Enums in C: declaring them, converting them by name, positions that have no name, and failing allocations. */
#include "support/fixture.h"

#include <stdio.h>
#include <string.h>

#define NAMES(...) .names = (const char *[]){__VA_ARGS__}, .name_count = COUNT_OF(const char *, __VA_ARGS__)
#define MIND(...) DESC(.name = "Mind", FIELDS({.name = "state", .scalar = KIN_U8, __VA_ARGS__}))

static kin_entity spawn_at(kin_world *world, kin_type mind, uint8_t position) {
    return kin_test_spawn(world, VALUES({.type = mind, .data = &position, .size = 1}));
}

static uint8_t position_of(kin_world *world, kin_entity entity, kin_type mind) {
    uint8_t position = UINT8_MAX;
    OK(kin_get(world, entity, mind, &position, 1));
    return position;
}

static void finds_each_name_and_no_other(void **state) {
    kin_world *world = kin_test_world(state);
    char texts[KIN_MAX_ENUM_NAMES][8];
    const char *names[KIN_MAX_ENUM_NAMES];
    for (int i = 0; i < KIN_MAX_ENUM_NAMES; i++) {
        (void)snprintf(texts[i], sizeof texts[i], i % 3 ? "%d" : "\xe9%d", i * 7 % KIN_MAX_ENUM_NAMES);
        names[i] = texts[i];
    }
    kin_type mind = kin_test_declare(world, MIND(.names = names, .name_count = KIN_MAX_ENUM_NAMES));
    const kin_enum *enumeration = kin_type_describe(world, mind)->record.fields[0].enumeration;
    for (int i = 0; i < KIN_MAX_ENUM_NAMES; i++) {
        assert_int_equal(kin_enum_position(enumeration, names[i], strlen(names[i])), i);
        assert_int_equal(kin_enum_position(enumeration, names[i], strlen(names[i]) + 1), -1);
        assert_string_equal(kin_enum_name(enumeration, (uint32_t)i), names[i]);
    }
    assert_int_equal(kin_enum_position(enumeration, "77", 1), 1);
    assert_int_equal(kin_enum_position(enumeration, "", 0), -1);
    assert_null(kin_enum_name(enumeration, KIN_MAX_ENUM_NAMES));
}

static void refuses_bad_declarations(void **state) {
    kin_world *world = kin_test_world(state);
    REFUSED(world, kin_declare(world, MIND(NAMES("a", "b", "a")), NULL), KIN_ERR_ARGUMENT, "'a' twice");
    REFUSED(world, kin_declare(world, MIND(NAMES("a", NULL)), NULL), KIN_ERR_ARGUMENT, "1 to 255 bytes");
    REFUSED(world, kin_declare(world, MIND(.name_count = 1), NULL), KIN_ERR_ARGUMENT, "1 to 256 names");
    REFUSED(world, kin_declare(world, MIND(.names = (const char *[]){"a"}, .name_count = 257), NULL), KIN_ERR_LIMIT,
            "1 to 256 names");
    REFUSED(world, kin_declare(world, MIND(NAMES("a"), .length = 2), NULL), KIN_ERR_ARGUMENT, "a single u8");
    REFUSED(world, kin_declare(world, MIND(NAMES("a"), .default_value = "\1"), NULL), KIN_ERR_ARGUMENT, "the default");
}

static void keeps_its_handle_and_memory_while_its_names_stay(void **state) {
    kin_fixture *fixture = *state;
    kin_world *world = fixture->world;
    kin_type mind = kin_test_declare(world, MIND(NAMES("idle", "walk")));
    kin_field field = kin_field_find(world, mind, "state");
    size_t bytes = fixture->heap.bytes;
    kin_test_declare(world, MIND(NAMES("idle", "walk")));
    assert_int_equal(kin_field_find(world, mind, "state"), field);
    assert_int_equal(fixture->heap.bytes, bytes);
    kin_test_declare(world, MIND(NAMES("walk", "idle")));
    assert_null(kin_field_describe(world, field, NULL));
}

static void a_position_without_a_name_is_reported(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type mind = kin_test_declare(world, MIND(NAMES("idle", "walk")));
    kin_entity entity = spawn_at(world, mind, 2);
    kin_snapshot snapshot = {0};
    REFUSED(world, kin_world_validate(world), KIN_ERR_INVALID, "has no name");
    REFUSED(world, kin_save(world, NULL, &snapshot), KIN_ERR_INVALID, "Mind.state");
    REFUSED(world, kin_declare(world, MIND(NAMES("a", "b", "c")), NULL), KIN_ERR_MIGRATION, "Mind.state");
    kin_snapshot_free(world, &snapshot);
    OK(kin_destroy(world, entity));
}

/* Runs the call with each of its allocations failing in turn, and then with none failing. */
#define SWEEP(call)                                                                                                    \
    for (size_t n = 1;; n++) {                                                                                         \
        kin_test_heap_fail_at(&fixture->heap, n);                                                                      \
        kin_status status = (call);                                                                                    \
        kin_test_heap_fail_at(&fixture->heap, 0);                                                                      \
        OK(kin_world_validate(world));                                                                                 \
        if (status == KIN_OK) break;                                                                                   \
        assert_int_equal(status, KIN_ERR_NOMEM);                                                                       \
    }

static void converts_by_name_while_allocations_fail(void **state) {
    kin_fixture *fixture = *state;
    kin_world *world = fixture->world;
    kin_type mind = 0;
    kin_snapshot snapshot = {0};
    SWEEP(kin_declare(world, MIND(NAMES("idle", "walk", "flee")), &mind))
    kin_entity entity = spawn_at(world, mind, 2);
    SWEEP(kin_save(world, NULL, &snapshot))
    SWEEP(kin_declare(world, DESC(.name = "Mind", FIELDS(FIELD("state", KIN_STRING))), NULL))
    SWEEP(kin_declare(world, MIND(NAMES("hide", "flee")), NULL))
    assert_int_equal(position_of(world, entity, mind), 1);
    OK(kin_destroy(world, entity));
    SWEEP(kin_load(world, snapshot.bytes, snapshot.size, NULL))
    assert_int_equal(position_of(world, entity, mind), 1);
    kin_snapshot_free(world, &snapshot);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(finds_each_name_and_no_other),
        WORLD_TEST(refuses_bad_declarations),
        WORLD_TEST(keeps_its_handle_and_memory_while_its_names_stay),
        WORLD_TEST(a_position_without_a_name_is_reported),
        WORLD_TEST(converts_by_name_while_allocations_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
