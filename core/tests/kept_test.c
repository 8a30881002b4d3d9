/* Values that a redeclaration keeps aside, and the warnings about them. */
#include "kin/unstable/world_layout.h"
#include "storage/kept.h"
#include "support/fixture.h"

typedef struct purse {
    double gold;
    kin_text owner;
} purse;

static const kin_field_desc PRECISE[] = {FIELD("gold", KIN_F64), FIELD("owner", KIN_STRING)};
static const kin_field_desc MISTYPED[] = {FIELD("gold", KIN_F32), FIELD("onwer", KIN_STRING)};

static kin_status declare(kin_world *world, const kin_field_desc *fields) {
    return kin_declare(world, DESC(.name = "Purse", .fields = fields, .field_count = 2, .keep_lost_values = true),
                       NULL);
}

static kin_entity spawn_purse(kin_world *world) {
    purse record = {0.1, {"ada", 3}};
    return kin_test_spawn(world,
                          VALUES({.type = kin_type_find(world, "Purse"), .data = &record, .size = sizeof record}));
}

static void assert_whole(kin_world *world, kin_entity entity) {
    kin_type type = kin_type_find(world, "Purse");
    assert_true(*(const double *)kin_field_read(world, entity, kin_field_find(world, type, "gold")) == 0.1);
    const kin_text *owner = kin_field_read(world, entity, kin_field_find(world, type, "owner"));
    assert_string_equal(owner->bytes, "ada");
}

static void count_warning(void *count, const char *message) {
    kin_test_assert_contains(message, "Purse.");
    ++*(int *)count;
}

static void warnings_wait_for_the_commit_and_come_once(void **state) {
    kin_world *world = kin_test_world(state);
    int warnings = 0;
    OK(kin_on_warning(world, count_warning, &warnings));
    OK(declare(world, PRECISE));
    kin_entity entity = spawn_purse(world);
    for (int round = 0; round < 2; round++) {
        OK(kin_declare_begin(world));
        OK(declare(world, MISTYPED));
        assert_int_equal(warnings, 0);
        if (round == 0) kin_declare_abort(world);
    }
    OK(kin_declare_commit(world));
    assert_int_equal(warnings, 2);
    OK(declare(world, PRECISE));
    assert_whole(world, entity);
    assert_int_equal(warnings, 3);
    OK(declare(world, MISTYPED));
    assert_int_equal(warnings, 3);
}

static void memory_goes_with_the_last_holder(void **state) {
    kin_world *world = kin_test_world(state);
    size_t bytes = 0;
    for (int round = 0; round < 3; round++) {
        OK(declare(world, PRECISE));
        kin_entity entity = spawn_purse(world);
        OK(declare(world, MISTYPED));
        size_t kept = kin_world_bytes(world);
        OK(kin_destroy(world, entity));
        assert_true(kept - kin_world_bytes(world) > 1024 * sizeof(purse));
        if (round == 2) assert_int_equal(kin_world_bytes(world), bytes);
        bytes = kin_world_bytes(world);
    }
}

static void the_validator_sees_a_value_without_a_holder(void **state) {
    kin_world *world = kin_test_world(state);
    OK(declare(world, PRECISE));
    uint32_t slot = kin_slot(spawn_purse(world));
    OK(declare(world, MISTYPED));
    const kin_store *store = kin_layout_of(world)->stores[kin_type_find(world, "Purse")];
    kin_kept_column *column = *kin_block_kept(kin_store_find(store, slot));
    kin_set_bit(column->mask, kin_slot_index(slot) + 1);
    REFUSED(world, kin_world_validate(world), KIN_ERR_INVALID, "keeps values aside");
    kin_clear_bit(column->mask, kin_slot_index(slot) + 1);
}

static void no_failed_allocation_loses_a_value(void **state) {
    (void)state;
    size_t refusals = 0;
    for (size_t n = 1, failures = 1; failures; n++) {
        kin_test_heap heap = {0};
        kin_world *world = kin_test_open_world(&heap, 1);
        int warnings = 0;
        OK(kin_on_warning(world, count_warning, &warnings));
        OK(declare(world, PRECISE));
        kin_entity entities[] = {spawn_purse(world), spawn_purse(world)};
        kin_test_heap_fail_at(&heap, n);
        const kin_field_desc *steps[] = {MISTYPED, (kin_field_desc[]){FIELD("a", KIN_U8), FIELD("b", KIN_U8)}, PRECISE};
        for (size_t i = 0; i < 3; i++) {
            kin_status status = declare(world, steps[i]);
            assert_true(status == KIN_OK || status == KIN_ERR_NOMEM);
            refusals += status != KIN_OK;
            OK(kin_world_validate(world));
        }
        failures = heap.failures;
        kin_test_heap_fail_at(&heap, 0);
        OK(declare(world, PRECISE));
        assert_whole(world, entities[0]);
        assert_whole(world, entities[1]);
        kin_test_close_world(&heap, world);
    }
    assert_true(refusals > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(warnings_wait_for_the_commit_and_come_once),
        WORLD_TEST(memory_goes_with_the_last_holder),
        WORLD_TEST(the_validator_sees_a_value_without_a_holder),
        cmocka_unit_test(no_failed_allocation_loses_a_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
