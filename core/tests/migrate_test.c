/* How a type's data is converted when the type is declared again. */
#include "support/fixture.h"

#include <stdio.h>

#define READ(type, entity, name)                                                                                       \
    (*(const type *)kin_field_read(game->world, entity, kin_field_find(game->world, game->unit, name)))

enum {
    MAX_UNITS = 2500,
    DEEP_COPY = 1000000 /* what a deep copy adds to an object */
};

typedef struct fixture {
    kin_test_heap heap;
    kin_world *world;
    kin_type unit, path;
    kin_entity units[MAX_UNITS];
    int32_t count;
    long objects;
    int calls, failing_call;
} fixture;

typedef struct unit {
    int32_t hp;
    kin_text name;
    kin_object brain;
} unit;

static bool copy_object(void *game, kin_object source, bool deep, kin_object *copy) {
    ((fixture *)game)->objects++;
    *copy = deep ? source + DEEP_COPY : source;
    return true;
}

static void release_object(void *game, kin_object object) {
    (void)object;
    ((fixture *)game)->objects--;
}

/* Unit i has the hp i and the brain i + 1, and the first has a path of two steps. */
static void open_world(fixture *game, int32_t count) {
    game->world = kin_test_open_world(&game->heap, 1);
    kin_world_set_object_ops(game->world, &(kin_object_ops){copy_object, release_object, game});
    OK(kin_declare(
        game->world,
        DESC(.name = "Unit", FIELDS(FIELD("hp", KIN_I32), FIELD("name", KIN_STRING), FIELD("brain", KIN_ANY))),
        &game->unit));
    OK(kin_declare(game->world, DESC(.name = "Path", .kind = KIN_BUFFER, FIELDS(FIELD("x", KIN_I32))), &game->path));
    game->count = count;
    for (int32_t i = 0; i < count; i++) {
        unit record = {i, {"ada", 3}, (kin_object)i + 1};
        OK(kin_spawn(game->world, &(kin_value){.type = game->unit, .data = &record, .size = sizeof record}, 1, 0,
                     &game->units[i]));
    }
    int32_t steps[] = {7, 300};
    OK(kin_set(game->world, game->units[0], &(kin_value){.type = game->path, .data = steps, .size = sizeof steps}, 1));
}

static void close_world(fixture *game) {
    kin_test_close_world(&game->heap, game->world);
    assert_int_equal(game->objects, 0);
}

static int set_up(void **state) {
    open_world(*state = test_calloc(1, sizeof(fixture)), MAX_UNITS);
    return 0;
}

static int tear_down(void **state) {
    close_world(*state);
    test_free(*state);
    return 0;
}

static void expect_untouched(fixture *game) {
    assert_int_equal(kin_type_describe(game->world, game->unit)->record.size, sizeof(unit));
    for (int32_t i = 0; i < game->count; i++) {
        assert_int_equal(READ(int32_t, game->units[i], "hp"), i);
        assert_int_equal(READ(kin_object, game->units[i], "brain"), i + 1);
        assert_string_equal(READ(kin_text, game->units[i], "name").bytes, "ada");
    }
    assert_int_equal(*(const int32_t *)kin_buffer_read(game->world, game->units[0], game->path, 1), 300);
    OK(kin_world_validate(game->world));
}

static void refuse(fixture *game, const kin_type_desc *desc, const char *part) {
    REFUSED(game->world, kin_declare(game->world, desc, NULL), KIN_ERR_MIGRATION, part);
    expect_untouched(game);
}

static void keeps_drops_and_adds_plain_fields(void **state) {
    fixture *game = *state;
    int16_t colour[] = {1, 2, 3};
    OK(kin_remove(game->world, game->units[5], game->unit));
    OK(kin_declare(
        game->world,
        DESC(.name = "Unit", FIELDS({"colour", KIN_I16, .length = 3, .default_value = colour}, FIELD("hp", KIN_I32))),
        NULL));
    assert_int_equal(game->objects, 0);
    assert_false(kin_has(game->world, game->units[5], game->unit));
    for (int32_t i = 6; i < game->count; i++) {
        assert_int_equal(READ(int32_t, game->units[i], "hp"), i);
        assert_memory_equal(&READ(int16_t, game->units[i], "colour"), colour, sizeof colour);
    }
}

static const kin_type_desc WIDER_UNIT = {.name = "Unit",
                                         FIELDS(FIELD("brain", KIN_ANY), FIELD("hp", KIN_F64),
                                                FIELD("name", KIN_STRING), {"bag", KIN_ANY, 0, &(kin_object){9}},
                                                {"title", KIN_STRING, 0, &(kin_text){"sir", 3}})};

static const kin_type_desc WIDER_PATH = {
    .name = "Path", .kind = KIN_BUFFER, FIELDS(FIELD("x", KIN_F64), {"note", KIN_STRING, 0, &(kin_text){"go", 2}})};

static void expect_wider(fixture *game) {
    kin_entity last = game->units[game->count - 1];
    assert_true(READ(double, last, "hp") == game->count - 1);
    assert_int_equal(READ(kin_object, last, "brain"), game->count);
    assert_int_equal(READ(kin_object, last, "bag"), 9 + 2 * DEEP_COPY);
    assert_string_equal(READ(kin_text, last, "name").bytes, "ada");
    assert_string_equal(READ(kin_text, last, "title").bytes, "sir");
    const struct {
        double x;
        kin_text note;
    } *steps = kin_buffer_read(game->world, game->units[0], game->path, 0);
    assert_int_equal(kin_buffer_length(game->world, game->units[0], game->path), 2);
    assert_true(steps[0].x == 7 && steps[1].x == 300);
    assert_string_equal(steps[1].note.bytes, "go");
}

static void converts_numbers_and_copies_defaults(void **state) {
    fixture *game = *state;
    OK(kin_set(game->world, game->units[1], &(kin_value){.type = game->path}, 1));
    OK(kin_declare(game->world, &WIDER_UNIT, NULL));
    OK(kin_declare(game->world, &WIDER_PATH, NULL));
    expect_wider(game);
    assert_true(kin_has(game->world, game->units[1], game->path));
}

static void names_the_value_that_does_not_fit(void **state) {
    fixture *game = *state;
    char expected[80];
    (void)snprintf(expected, sizeof expected, "Unit.hp of entity %.0f does not fit u8", (double)game->units[256]);
    refuse(game, DESC(.name = "Unit", FIELDS(FIELD("name", KIN_STRING), FIELD("hp", KIN_U8))), expected);
    refuse(game, DESC(.name = "Unit", FIELDS({"name", KIN_F32, .length = 2})), "f32[2]");
    refuse(game, DESC(.name = "Path", .kind = KIN_BUFFER, FIELDS(FIELD("x", KIN_I8))), "Path.x");
}

static kin_status takes_the_last_digit(void *context, const kin_migration *migration) {
    fixture *game = context;
    if (++game->calls == game->failing_call) return kin_hook_error(migration->world, "no way");
    const unit *old = migration->old_record;
    assert_true(migration->old_version == 0 && migration->type == game->unit);
    assert_int_equal(READ(int32_t, migration->entity, "hp"), old->hp);
    *(uint8_t *)migration->record = (uint8_t)(old->hp % 10);
    return KIN_OK;
}

static kin_type_desc with_migrate(fixture *game, uint32_t version, kin_migrate migrate) {
    static const kin_field_desc fields[] = {FIELD("hp", KIN_U8), FIELD("name", KIN_STRING)};
    return (kin_type_desc){.name = "Unit",
                           .fields = fields,
                           .field_count = 2,
                           .version = version,
                           .migrate = migrate,
                           .hooks.context = game};
}

static void runs_migrate_when_the_version_changes(void **state) {
    fixture *game = *state;
    kin_type_desc same = with_migrate(game, 0, takes_the_last_digit),
                  next = with_migrate(game, 1, takes_the_last_digit);
    refuse(game, &same, "does not fit");
    game->failing_call = 2000;
    refuse(game, &next, "no way");
    OK(kin_declare(game->world, &next, NULL));
    OK(kin_declare(game->world, &next, NULL));
    assert_int_equal(game->calls, 2000 + MAX_UNITS);
    assert_int_equal(READ(uint8_t, game->units[1234], "hp"), 4);
    assert_string_equal(READ(kin_text, game->units[1234], "name").bytes, "ada");
}

static kin_status meddles(void *context, const kin_migration *migration) {
    fixture *game = context;
    kin_world *world = migration->world;
    if (game->calls++) return KIN_OK;
    assert_int_equal(kin_destroy(world, migration->entity), KIN_ERR_SEALED);
    assert_int_equal(kin_declare(world, DESC(.name = "New"), NULL), KIN_ERR_BUSY);
    assert_int_equal(kin_declare_commit(world), KIN_ERR_BUSY);
    assert_int_not_equal(kin_world_close(world), KIN_OK);
    kin_declare_abort(world);
    kin_world_trim(world);
    return KIN_OK;
}

static void migrate_cannot_change_the_world(void **state) {
    fixture *game = *state;
    kin_type_desc desc = with_migrate(game, 1, meddles);
    OK(kin_declare(game->world, &desc, NULL));
    assert_int_equal(kin_type_population(game->world, game->unit), MAX_UNITS);
    assert_int_equal(game->calls, MAX_UNITS);
}

static void an_abort_undoes_each_migration(void **state) {
    fixture *game = *state;
    for (; game->count > 100; game->count--)
        OK(kin_remove(game->world, game->units[game->count - 1], game->unit));
    const void *cell = &READ(int32_t, game->units[0], "hp");
    OK(kin_declare_begin(game->world));
    OK(kin_declare(game->world, &WIDER_UNIT, NULL));
    OK(kin_declare(game->world, &WIDER_PATH, NULL));
    expect_wider(game);
    kin_world_trim(game->world);
    OK(kin_declare(game->world, DESC(.name = "Unit"), NULL));
    kin_declare_abort(game->world);
    expect_untouched(game);
    assert_ptr_equal(&READ(int32_t, game->units[0], "hp"), cell);
}

static void memory_stays_flat(void **state) {
    fixture *game = *state;
    size_t bytes = 0;
    for (int round = 0; round < 20; round++) {
        if (round == 4) bytes = kin_world_bytes(game->world);
        OK(kin_declare_begin(game->world));
        OK(kin_declare(game->world, DESC(.name = "Unit", FIELDS(FIELD("hp", round % 2 ? KIN_F32 : KIN_I16))), NULL));
        OK(kin_declare_commit(game->world));
        OK(kin_declare_begin(game->world));
        OK(kin_declare(game->world, DESC(.name = "Undone", FIELDS(FIELD("x", KIN_F32))), NULL));
        kin_declare_abort(game->world);
    }
    assert_int_equal(kin_world_bytes(game->world), bytes);
}

static kin_status declare_all(kin_world *world) {
    const kin_type_desc *descs[] = {&WIDER_UNIT, &WIDER_PATH, &WIDER_UNIT,
                                    DESC(.name = "New", .guid = "n", FIELDS(FIELD("x", KIN_I8))),
                                    DESC(.name = "Pair", .kind = KIN_LINK, .rules.inverse = "Pair")};
    kin_status status = kin_declare_begin(world);
    for (size_t i = 0; i < sizeof descs / sizeof *descs && status == KIN_OK; i++)
        status = kin_declare(world, descs[i], NULL);
    if (status == KIN_OK) status = kin_observe(world, kin_type_find(world, "New"), &(kin_hooks){0}, NULL);
    if (status == KIN_OK) return kin_declare_commit(world);
    kin_declare_abort(world);
    return status;
}

static void survives_each_failed_allocation(void **state) {
    fixture *game = *state;
    size_t refusals = 0;
    for (size_t n = 1, failures = 1; failures; n++) {
        close_world(game);
        open_world(game, 3);
        kin_test_heap_fail_at(&game->heap, n);
        kin_status status = declare_all(game->world);
        failures = game->heap.failures;
        kin_test_heap_fail_at(&game->heap, 0);
        if (status != KIN_OK) {
            refusals++;
            assert_int_equal(status, KIN_ERR_NOMEM);
            assert_int_equal(kin_type_find(game->world, "New") | kin_type_find(game->world, "Pair"), 0);
            expect_untouched(game);
            OK(declare_all(game->world));
        }
        expect_wider(game);
    }
    assert_true(refusals > 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(keeps_drops_and_adds_plain_fields),
        TEST(converts_numbers_and_copies_defaults),
        TEST(names_the_value_that_does_not_fit),
        TEST(runs_migrate_when_the_version_changes),
        TEST(migrate_cannot_change_the_world),
        TEST(an_abort_undoes_each_migration),
        TEST(memory_stays_flat),
        TEST(survives_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
