/* Ids, placement and values, through the C API. */
#include "kin/unstable/world_layout.h"
#include "support/fixture.h"

#include <string.h>

typedef struct position {
    float x, y;
} position;

typedef struct label {
    kin_text text;
    int32_t rank;
} label;

static kin_type declare_position(kin_world *world) {
    static const float one = 1;
    return kin_test_declare(world,
                            DESC("Position", FIELDS(FIELD("x", KIN_F32), {"y", KIN_F32, .default_value = &one})));
}

static kin_type declare_label(kin_world *world) {
    return kin_test_declare(world, DESC("Label", FIELDS(FIELD("text", KIN_STRING), FIELD("rank", KIN_I32))));
}

static position position_of(kin_world *world, kin_entity entity) {
    position value;
    OK(kin_get(world, entity, kin_type_find(world, "Position"), &value, sizeof value));
    return value;
}

static void a_slot_is_reused_under_a_new_id(void **state) {
    kin_world *world = kin_test_world(state);
    kin_entity first = kin_test_spawn(world, NULL, 0);
    OK(kin_destroy(world, first));
    kin_entity second = kin_test_spawn(world, NULL, 0);
    assert_int_equal(kin_slot(second), kin_slot(first));
    assert_false(kin_alive(world, first));
    assert_int_equal(kin_destroy(world, first), KIN_ERR_DEAD);
    assert_int_equal(kin_expand(world, kin_compact(first)), 0);
    assert_int_equal(kin_expand(world, kin_compact(second)), second);
    assert_int_equal(kin_expand(world, UINT32_MAX), 0);
    for (int bit = 26; bit < 64; bit++)
        assert_false(kin_alive(world, second ^ UINT64_C(1) << bit));
}

static void a_slot_whose_versions_run_out_is_retired(void **state) {
    kin_world *world = kin_test_world(state);
    OK(kin_destroy(world, kin_test_spawn(world, NULL, 0)));
    kin_layout_of(world)->states[0] = (uint32_t)KIN_LAST_VERSION << KIN_STATE_SHIFT | KIN_STATE_FREE;
    kin_entity last = kin_test_spawn(world, NULL, 0);
    assert_int_equal(last, (kin_entity)KIN_LAST_VERSION << KIN_SLOT_BITS);
    OK(kin_destroy(world, last));
    assert_int_equal(kin_slot(kin_test_spawn(world, NULL, 0)), 1);
    assert_false(kin_alive(world, last + (UINT64_C(1) << KIN_SLOT_BITS)));
}

static uint32_t chunk_of(const kin_world *world, kin_entity entity) {
    kin_location location;
    assert_true(kin_locate(world, entity, &location));
    return location.chunk;
}

static void sets_of_types_share_chunks_until_they_are_populous(void **state) {
    kin_world *world = kin_test_world(state);
    kin_value with_position = {.type = declare_position(world)};
    kin_entity plain = kin_test_spawn(world, NULL, 0);
    for (int i = 1; i < 128; i++)
        assert_int_equal(chunk_of(world, kin_test_spawn(world, &with_position, 1)), 0);
    assert_int_equal(chunk_of(world, kin_test_spawn(world, &with_position, 1)), 1);
    assert_int_equal(chunk_of(world, plain), 0);

    kin_entity far;
    kin_location location;
    OK(kin_spawn(world, &with_position, 1, 7, &far));
    assert_true(kin_locate(world, far, &location));
    assert_int_equal(location.cluster, 7);
    assert_int_equal(location.chunk, 2);
    OK(kin_destroy(world, far));
    assert_false(kin_locate(world, far, &location));
}

static void later_values_win_and_the_rest_are_defaults(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type type = declare_position(world);
    kin_value x = {.field = kin_field_find(world, type, "x"), .data = &(float){5}, .size = sizeof(float)};
    kin_value whole = {.type = type, .data = &(position){2, 3}, .size = sizeof(position)};
    const struct {
        kin_value values[2];
        position expected;
    } cases[] = {{{x, {.type = type}}, {5, 1}}, {{whole, x}, {5, 3}}, {{x, whole}, {2, 3}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kin_entity bare = kin_test_spawn(world, NULL, 0);
        OK(kin_set(world, bare, cases[i].values, 2));
        position stored[] = {position_of(world, bare), position_of(world, kin_test_spawn(world, cases[i].values, 2))};
        assert_memory_equal(&stored[0], &cases[i].expected, sizeof(position));
        assert_memory_equal(&stored[1], &cases[i].expected, sizeof(position));
    }
}

static void a_bulk_spawn_fills_gaps_with_each_entitys_own_value(void **state) {
    enum {
        COUNT = 2500
    };
    kin_world *world = kin_test_world(state);
    kin_type type = declare_position(world);
    static kin_entity ids[COUNT];
    static float xs[COUNT];
    for (int i = 0; i < COUNT; i++)
        xs[i] = (float)i;
    kin_value x = {.field = kin_field_find(world, type, "x"), .data = xs, .size = sizeof(float), .per_entity = true};
    OK(kin_spawn_many(world, COUNT, &x, 1, 0, ids));
    for (int i = 0; i < COUNT; i++) {
        if (i % 200 < 70 || i % 7 == 0) OK(kin_destroy(world, ids[i]));
    }
    size_t survivors = kin_world_count(world);
    OK(kin_spawn_many(world, COUNT, &x, 1, 0, ids));
    assert_int_equal(kin_world_count(world), survivors + COUNT);
    assert_int_equal(kin_slot(ids[0]), 0);
    for (int i = 0; i < COUNT; i++)
        assert_true(position_of(world, ids[i]).x == xs[i] && position_of(world, ids[i]).y == 1);
}

/* kin_spawn has a short cut for numbers and tags, which kin_spawn_many lacks. */
static void single_and_bulk_spawns_give_the_same_world(void **state) {
    kin_world *worlds[2] = {kin_test_world(state)};
    kin_snapshot saves[2] = {0};
    OK(kin_world_new(NULL, &worlds[1]));
    for (int bulk = 0; bulk < 2; bulk++) {
        kin_world *world = worlds[bulk];
        kin_test_random random = kin_test_random_new(1);
        kin_type type = declare_position(world);
        position numbers = {0};
        const kin_value choices[] = {
            {.type = type},
            {.type = type, .data = &numbers, .size = sizeof numbers},
            {.field = kin_field_find(world, type, "x"), .data = &numbers.y, .size = sizeof(float)},
            {.field = kin_field_find(world, type, "y"), .data = &numbers.x, .size = sizeof(float)},
            {.field = kin_field_find(world, type, "y")},
            {.type = kin_test_declare(world, DESC("Tag", KIN_TAG))},
            {.type = declare_label(world)},
        };
        for (int i = 0; i < 8000; i++) {
            kin_value values[4];
            size_t count = kin_test_random_below(&random, 5);
            for (size_t at = 0; at < count; at++)
                values[at] = choices[kin_test_random_below(&random, 7)];
            numbers = (position){(float)i, (float)-i};
            kin_entity entity;
            OK(bulk ? kin_spawn_many(world, 1, values, count, i % 2, &entity)
                    : kin_spawn(world, values, count, i % 2, &entity));
            if (i % 3 == 0) OK(kin_destroy(world, entity));
        }
        OK(kin_save(world, NULL, &saves[bulk]));
    }
    assert_int_equal(saves[0].size, saves[1].size);
    assert_memory_equal(saves[0].bytes, saves[1].bytes, saves[0].size);
    for (int i = 0; i < 2; i++)
        kin_snapshot_free(worlds[i], &saves[i]);
    kin_world_free(worlds[1]);
}

static void many_values_in_any_order_run_hooks_in_declaration_order(void **state) {
    enum {
        COUNT = 20
    };
    kin_world *world = kin_test_world(state);
    kin_value values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const char name[] = {(char)('a' + i), '\0'};
        kin_hooks hooks = i % 6 == 0 ? kin_test_logging_hooks(state) : (kin_hooks){0};
        values[i * 7 % COUNT] = (kin_value){.type = kin_test_declare(world, DESC(name, KIN_TAG, .hooks = hooks))};
    }
    kin_test_spawn(world, values, COUNT);
    kin_test_assert_log(state, "+a 0 +g 0 +m 0 +s 0 ");
}

static void text_is_copied_even_from_the_cell_that_it_replaces(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type type = declare_label(world);
    char name[] = "miller";
    kin_entity entity = kin_test_spawn(world, VALUES({type, .data = &(label){{name, 6}, 3}, .size = sizeof(label)}));
    name[0] = 'k';
    label value;
    OK(kin_get(world, entity, type, &value, sizeof value));
    value.text.length = 4;
    OK(kin_set(world, entity, VALUES({type, .data = &value, .size = sizeof value})));
    kin_field text = kin_field_find(world, type, "text");
    assert_string_equal(((const kin_text *)kin_field_read(world, entity, text))->bytes, "mill");
    assert_null(kin_field_write(world, entity, text));
    OK(kin_set_field(world, entity, text, &(kin_text){"smith", 5}, sizeof(kin_text)));
    assert_string_equal(((const kin_text *)kin_field_read(world, entity, text))->bytes, "smith");
    OK(kin_remove(world, entity, type));
    assert_null(kin_field_read(world, entity, text));
    assert_int_equal(kin_remove(world, entity, type), KIN_MISSING);
    assert_int_equal(kin_get(world, entity, type, &value, sizeof value), KIN_MISSING);
}

static void bad_values_are_refused_and_change_nothing(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type type = declare_position(world);
    kin_type other = declare_label(world);
    kin_type link = kin_test_declare(world, DESC("Follows", KIN_LINK));
    kin_type list = kin_test_declare(world, DESC("Likes", KIN_LINKS));
    kin_field x = kin_field_find(world, type, "x");
    kin_entity entity = kin_test_spawn(world, NULL, 0);
    const double junk[2] = {0};
    const struct {
        kin_value value;
        kin_status status;
        const char *message;
    } cases[] = {
        {{.type = 99}, KIN_ERR_TYPE, "no type with the id 99"},
        {{.field = 99}, KIN_ERR_FIELD, "field 99"},
        {{.type = other, .field = x}, KIN_ERR_FIELD, "not one of that component"},
        {{.field = x, .data = junk, .size = 8}, KIN_ERR_ARGUMENT, "Position.x has 4 bytes, but 8"},
        {{.type = type, .data = junk, .size = 4}, KIN_ERR_ARGUMENT, "Position has 8 bytes"},
        {{.field = x, .data = junk, .size = 4, .per_entity = true}, KIN_ERR_ARGUMENT, "only kin_spawn_many"},
        {{.type = link}, KIN_ERR_ARGUMENT, "Follows needs a target"},
        {TARGETS(link, entity, entity), KIN_ERR_ARGUMENT, "8 bytes"},
        {TARGETS(link, UINT64_MAX), KIN_ERR_ARGUMENT, "no entity id"},
        {TARGETS(list, entity, 0), KIN_ERR_ARGUMENT, "no entity id"},
        {TARGETS(list, entity, entity), KIN_ERR_DUPLICATE, "twice"},
        {{.type = list, .data = junk, .size = 9}, KIN_ERR_ARGUMENT, "8 bytes"},
        {{.type = list, .data = junk, .size = SIZE_MAX - 7}, KIN_ERR_LIMIT, "at most"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        kin_value values[] = {{.type = type}, cases[i].value};
        REFUSED(world, kin_set(world, entity, values, 2), cases[i].status, cases[i].message);
        REFUSED(world, kin_spawn(world, values, 2, 0, NULL), cases[i].status, cases[i].message);
        REFUSED(world, kin_clone(world, entity, values, 2, NULL), cases[i].status, cases[i].message);
    }
    position value;
    REFUSED(world, kin_get(world, entity, link, &value, sizeof value), KIN_ERR_TYPE, "a component or an object");
    REFUSED(world, kin_get(world, entity, type, &value, 1), KIN_ERR_ARGUMENT, "8 bytes");
    REFUSED(world, kin_set_field(world, entity, 0, junk, 4), KIN_ERR_FIELD, "no field");
    REFUSED(world, kin_remove(world, entity, 99), KIN_ERR_TYPE, "99");
    REFUSED(world, kin_spawn_many(world, (size_t)1 << 31, NULL, 0, 0, NULL), KIN_ERR_LIMIT, "67108864 entities");
    assert_int_equal(kin_type_population(world, type), 0);
    assert_int_equal(kin_slot(kin_test_spawn(world, NULL, 0)), 1);
}

static kin_status try_changes(void *context, const kin_run *run) {
    kin_world *world = run->world;
    kin_entity entity = kin_run_entity(run, 0);
    kin_type type = *(const kin_type *)context;
    OK(kin_set(world, entity, VALUES({type, .data = &(position){8, 9}, .size = sizeof(position)})));
    assert_int_equal(kin_add(world, entity, kin_type_find(world, "Label")), KIN_ERR_FROZEN);
    assert_int_equal(kin_remove(world, entity, type), KIN_ERR_FROZEN);
    assert_int_equal(kin_destroy(world, entity), KIN_ERR_FROZEN);
    assert_int_equal(kin_spawn(world, NULL, 0, 0, NULL), KIN_ERR_FROZEN);
    assert_int_equal(kin_world_close(world), KIN_ERR_BUSY);
    return KIN_OK;
}

static void only_values_may_change_while_columns_are_walked(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type type = declare_position(world);
    declare_label(world);
    kin_entity entity = kin_test_spawn(world, VALUES({.type = type}));
    kin_query query;
    OK(kin_query_init(&query, world, NULL, 0));
    OK(kin_query_each_run(&query, try_changes, &type));
    assert_true(position_of(world, entity).x == 8);
}

static void the_memory_limit_holds_and_a_full_world_can_be_emptied(void **state) {
    enum {
        LIMIT = 300000
    };
    (void)state;
    kin_world *world;
    assert_int_equal(kin_world_new(&(kin_world_desc){.memory_limit = 10}, &world), KIN_ERR_NOMEM);
    OK(kin_world_new(&(kin_world_desc){.memory_limit = LIMIT}, &world));
    kin_type type = declare_position(world);
    kin_type parent = kin_test_declare(world, DESC("Parent", KIN_LINK, .rules = {"Children", KIN_TARGET_DESTROY}));
    kin_test_declare(world, DESC("Children", KIN_LINKS));
    kin_entity root = kin_test_spawn(world, NULL, 0);
    size_t before = kin_world_bytes(world);
    assert_int_equal(kin_spawn_many(world, 1000000, VALUES({.type = type}), 0, NULL), KIN_ERR_NOMEM);
    assert_in_range(kin_world_bytes(world), 0, before + 1000);

    for (kin_entity last = root; kin_spawn(world, VALUES({.type = type}, TARGETS(parent, last)), 0, &last) == KIN_OK;) {
        assert_in_range(kin_world_bytes(world), 0, LIMIT);
    }
    assert_true(kin_world_count(world) > 1000);
    OK(kin_destroy(world, root));
    assert_int_equal(kin_world_count(world), 0);
    OK(kin_spawn_many(world, 10000, VALUES({.type = type}), 0, NULL));
    OK(kin_world_validate(world));
    kin_world_free(world);
}

static void trimming_frees_the_blocks_of_types_that_have_gone(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type type = declare_position(world);
    kin_entity entity = kin_test_spawn(world, VALUES({.type = type}));
    OK(kin_remove(world, entity, type));
    size_t before = kin_world_bytes(world);
    kin_world_trim(world);
    assert_true(kin_world_bytes(world) <= before - KIN_CHUNK_SLOTS * sizeof(position));
    OK(kin_add(world, entity, type));
    assert_true(position_of(world, entity).y == 1);
}

static void an_entitys_text_is_cut_to_fit(void **state) {
    kin_world *world = kin_test_world(state);
    kin_entity entity = kin_test_spawn(world, VALUES({.type = declare_position(world)}));
    const char expected[] = "entity 67108864\n  Position = { x = 0, y = 1 }";
    char text[sizeof expected];
    assert_int_equal(kin_inspect(world, entity, NULL, 0), strlen(expected));
    assert_int_equal(kin_inspect(world, entity, text, sizeof text), strlen(expected));
    assert_string_equal(text, expected);
    assert_int_equal(kin_inspect(world, entity, text, 4), strlen(expected));
    assert_string_equal(text, "ent");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_slot_is_reused_under_a_new_id),
        WORLD_TEST(a_slot_whose_versions_run_out_is_retired),
        WORLD_TEST(sets_of_types_share_chunks_until_they_are_populous),
        WORLD_TEST(later_values_win_and_the_rest_are_defaults),
        WORLD_TEST(a_bulk_spawn_fills_gaps_with_each_entitys_own_value),
        WORLD_TEST(single_and_bulk_spawns_give_the_same_world),
        WORLD_TEST(many_values_in_any_order_run_hooks_in_declaration_order),
        WORLD_TEST(text_is_copied_even_from_the_cell_that_it_replaces),
        WORLD_TEST(bad_values_are_refused_and_change_nothing),
        WORLD_TEST(only_values_may_change_while_columns_are_walked),
        cmocka_unit_test(the_memory_limit_holds_and_a_full_world_can_be_emptied),
        WORLD_TEST(trimming_frees_the_blocks_of_types_that_have_gone),
        WORLD_TEST(an_entitys_text_is_cut_to_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
