/* Events, receivers and resources, also in transactions and with each allocation failing in turn. */
#include "support/fixture.h"

#include "kin/unstable/transactions.h"

typedef struct hit {
    int32_t damage;
    kin_text weapon;
} hit;

static const kin_field_desc hit_fields[] = {{.name = "damage", .scalar = KIN_I32},
                                            {.name = "weapon", .scalar = KIN_STRING}};
static const kin_field_desc narrow_fields[] = {{.name = "damage", .scalar = KIN_U8}};

static kin_test_heap heap;
static kin_world *world;
static kin_event event;

static int open_world(void **state) {
    (void)state;
    world = kin_test_open_world(&heap, 1);
    OK(kin_event_declare(world, "Hit", hit_fields, 2, &event));
    return 0;
}

static int close_world(void **state) {
    (void)state;
    kin_test_close_world(&heap, world);
    return 0;
}

static kin_status send(int32_t damage) {
    return kin_send(world, event, &(hit){damage, {"axe", 3}}, sizeof(hit));
}

static kin_receiver open_receiver(const char *name) {
    kin_receiver receiver;
    OK(kin_receiver_open(world, event, name, &receiver));
    return receiver;
}

static kin_receiver_info describe(kin_receiver receiver) {
    kin_receiver_info info;
    assert_true(kin_receiver_describe(world, receiver, &info));
    return info;
}

/* Appends the damage to a decimal number, and answers each event with another. */
static kin_status echo(void *digits, const kin_record_info *info, const void *record) {
    const hit *received = record;
    assert_int_equal(info->size, sizeof *received);
    assert_string_equal(received->weapon.bytes, "axe");
    *(int *)digits = *(int *)digits * 10 + received->damage;
    return send(received->damage + 1);
}

static void each_receiver_gets_each_later_event_once(void **state) {
    (void)state;
    kin_receiver early = open_receiver(NULL);
    OK(send(1));
    kin_receiver late = open_receiver("late");
    OK(send(5));
    int digits = 0;
    size_t count;
    OK(kin_receiver_read(world, early, echo, &digits, &count));
    assert_int_equal(count, 2);
    OK(kin_receiver_read(world, open_receiver("late"), echo, &digits, NULL));
    assert_int_equal(digits, 15526);
    assert_int_equal(describe(late).opened, 2);
    assert_true(kin_receiver_close(world, early));
    assert_false(kin_receiver_close(world, early));
    assert_int_equal(kin_receiver_read(world, early, NULL, NULL, NULL), KIN_MISSING);
    assert_int_equal(kin_receiver_next(world, 0), late);
}

static void events_that_nobody_awaits_take_no_memory(void **state) {
    (void)state;
    size_t before = kin_world_bytes(world);
    OK(send(1));
    assert_int_equal(kin_world_bytes(world), before);
    kin_receiver receiver = open_receiver(NULL);
    before = kin_world_bytes(world);
    for (int i = 0; i < 1000; i++)
        OK(send(i));
    OK(kin_receiver_read(world, receiver, NULL, NULL, NULL));
    assert_int_equal(kin_world_bytes(world), before);
}

static void unread_events_follow_a_redeclaration_or_stop_it(void **state) {
    (void)state;
    kin_receiver receiver = open_receiver(NULL);
    OK(send(300));
    assert_int_equal(kin_event_declare(world, "Hit", narrow_fields, 1, NULL), KIN_ERR_MIGRATION);
    assert_int_equal(((const hit *)describe(receiver).records)->damage, 300);
    OK(kin_receiver_read(world, receiver, NULL, NULL, NULL));
    OK(send(200));
    OK(kin_event_declare(world, "Hit", narrow_fields, 1, NULL));
    assert_int_equal(*(const uint8_t *)describe(receiver).records, 200);
}

static void an_aborted_transaction_leaves_everything_as_it_was(void **state) {
    (void)state;
    kin_receiver kept = open_receiver("kept");
    kin_event fresh;
    OK(send(9));
    OK(kin_events_begin(world));
    OK(kin_event_declare(world, "Hit", narrow_fields, 1, NULL));
    OK(kin_event_declare(world, "Hit", NULL, 0, NULL));
    OK(kin_event_declare(world, "Fresh", NULL, 0, &fresh));
    kin_receiver added = open_receiver("added");
    assert_true(kin_receiver_close(world, kept));
    assert_int_equal(kin_send(world, event, NULL, 0), KIN_ERR_SEALED);
    kin_events_abort(world);

    assert_int_equal(kin_event_find(world, "Fresh"), 0);
    assert_int_equal(kin_send(world, fresh, NULL, 0), KIN_ERR_TYPE);
    assert_false(kin_receiver_close(world, added));
    assert_int_equal(describe(kept).unread, 1);
    assert_string_equal(((const hit *)describe(kept).records)->weapon.bytes, "axe");
}

static void a_send_reaches_all_receivers_or_none(void **state) {
    (void)state;
    kin_receiver first = open_receiver(NULL), second = open_receiver(NULL);
    size_t failing = 1;
    for (; kin_test_heap_fail_at(&heap, failing), send(1) != KIN_OK; failing++)
        assert_int_equal(describe(first).unread + describe(second).unread, 0);
    assert_true(failing > 4);
    for (failing = 1;
         kin_test_heap_fail_at(&heap, failing), kin_event_declare(world, "Hit", hit_fields, 2, NULL) != KIN_OK;
         failing++)
        assert_string_equal(((const hit *)describe(second).records)->weapon.bytes, "axe");
    assert_int_equal(describe(first).unread + describe(second).unread, 2);
}

static kin_status set(const char *name, int value) {
    return kin_resource_set(world, &(kin_resource){.name = name, .data = &value, .size = sizeof value});
}

static int get(const char *name) {
    const kin_resource *resource = kin_resource_find(world, name);
    return resource ? *(int *)resource->data : -1;
}

static void resources_are_kept_by_name_in_order(void **state) {
    (void)state;
    for (size_t failing = 1; kin_test_heap_fail_at(&heap, failing), set("b", 2) != KIN_OK; failing++)
        assert_int_equal(get("b"), -1);
    kin_test_heap_fail_at(&heap, 0);
    OK(set("c", 3));
    OK(set("a", 1));
    OK(set("c", 4));
    assert_int_equal(set("", 4), KIN_ERR_ARGUMENT);
    OK(kin_resource_remove(world, "b"));
    assert_int_equal(kin_resource_remove(world, "b"), KIN_MISSING);
    assert_string_equal(kin_resource_at(world, 0)->name, "a");
    assert_string_equal(kin_resource_at(world, 1)->name, "c");
    assert_null(kin_resource_at(world, 2));
    assert_int_equal(get("c"), 4);
}

static void resource_transactions_nest(void **state) {
    (void)state;
    OK(set("a", 1));
    OK(kin_resources_begin(world));
    OK(set("a", 2));
    OK(kin_resources_begin(world));
    OK(kin_resource_remove(world, "a"));
    kin_resources_abort(world);
    assert_int_equal(get("a"), 2);
    OK(kin_resources_begin(world));
    OK(set("b", 3));
    kin_resources_commit(world);
    kin_resources_abort(world);
    assert_int_equal(get("a"), 1);
    assert_int_equal(get("b"), -1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_world, close_world)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_receiver_gets_each_later_event_once),
        TEST(events_that_nobody_awaits_take_no_memory),
        TEST(unread_events_follow_a_redeclaration_or_stop_it),
        TEST(an_aborted_transaction_leaves_everything_as_it_was),
        TEST(a_send_reaches_all_receivers_or_none),
        TEST(resources_are_kept_by_name_in_order),
        TEST(resource_transactions_nest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
