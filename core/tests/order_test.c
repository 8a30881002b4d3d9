/* Labels, hiding tags, ordered queries and gathering, from C. */
#include <string.h>

#include "support/fixture.h"

enum {
    COUNT = 1500
};

typedef struct scene {
    kin_type unit, next, paused;
    kin_field y, name;
    kin_entity units[COUNT];
} scene;

static const kin_type_desc paused_desc = {
    .name = "Paused", .kind = KIN_TAG, .hides_through = (const char *[]){"Next"}, .hides_through_count = 1};

/* Makes a chain of units, in which `y` and the names descend. */
static void fill(kin_world *world, scene *self) {
    self->unit = kin_test_declare(
        world, DESC(.name = "Unit", FIELDS(FIELD("y", KIN_I32), FIELD("name", KIN_STRING)), .label = "name"));
    self->next = kin_test_declare(world, DESC(.name = "Next", .kind = KIN_LINK, .rules = {.acyclic = true}));
    self->y = kin_field_find(world, self->unit, "y");
    self->name = kin_field_find(world, self->unit, "name");
    for (int32_t i = 0; i < COUNT; i++) {
        const int32_t y = COUNT - i;
        const char letters[] = {(char)('A' + y / 50), (char)('A' + y % 50)};
        const kin_text name = {letters, sizeof letters};
        self->units[i] = kin_test_spawn(world, VALUES({.field = self->y, .data = &y, .size = sizeof y},
                                                      {.field = self->name, .data = &name, .size = sizeof name}));
        if (i > 0) OK(kin_link_add(world, self->units[i - 1], self->next, self->units[i], 0));
    }
}

static size_t count_visible(kin_world *world) {
    kin_query query;
    OK(kin_query_init(&query, world, NULL, 0));
    return kin_query_count(&query);
}

static void a_label_names_its_entity(void **state) {
    kin_world *world = kin_test_world(state);
    static scene self;
    fill(world, &self);
    const kin_entity last = self.units[COUNT - 1];
    assert_string_equal(kin_label(world, last).bytes, "AB");
    assert_int_equal(kin_label(world, 0).length, 0);
    assert_int_equal(kin_label_find(world, (kin_text){"AB", 2}), last);
    assert_int_equal(kin_label_find(world, (kin_text){NULL, 0}), 0);
    REFUSED(world, kin_link_add(world, last, self.next, last, 0), KIN_ERR_CYCLE, " \"AB\" -> ");
    assert_null(strstr(kin_world_error(world, KIN_ERR_CYCLE), "\"AB\" \"AB\""));
    REFUSED(world, kin_declare(world, DESC(.name = "Bad", .kind = KIN_TAG, .label = "name"), NULL), KIN_ERR_ARGUMENT,
            "only a component");
    REFUSED(world, kin_declare(world, DESC(.name = "Bad", .hides = true), NULL), KIN_ERR_ARGUMENT, "only a tag");
}

static void hiding_takes_its_memory_ahead_and_reads_without_any(void **state) {
    kin_world *world = kin_test_world(state);
    kin_test_heap *heap = &((kin_fixture *)*state)->heap;
    static scene self;
    fill(world, &self);
    size_t failing = 1;
    for (; kin_test_heap_fail_at(heap, failing), kin_declare(world, &paused_desc, &self.paused) != KIN_OK; failing++)
        assert_int_equal(kin_type_find(world, "Paused"), 0);
    assert_true(failing > 3);
    kin_entity holder;
    const kin_value values[] = {{.type = self.paused}, TARGETS(self.next, self.units[100])};
    for (failing = 1; kin_test_heap_fail_at(heap, failing), kin_spawn(world, values, 2, 7, &holder) != KIN_OK;
         failing++)
        assert_int_equal(count_visible(world), COUNT);
    kin_test_heap_fail_at(heap, 0);
    OK(kin_link_remove(world, self.units[199], self.next, self.units[200], 0));
    const size_t calls = heap->calls;
    assert_int_equal(count_visible(world), COUNT - 100);
    assert_true(kin_hidden(world, holder) && kin_hidden(world, self.units[199]) && !kin_hidden(world, self.units[200]));
    assert_int_equal(heap->calls, calls);

    OK(kin_declare_begin(world));
    kin_test_declare(world, DESC(.name = "Paused", .kind = KIN_TAG));
    assert_int_equal(count_visible(world), COUNT + 1);
    kin_declare_abort(world);
    assert_int_equal(count_visible(world), COUNT - 100);
}

static void an_ordered_gather_writes_all_or_nothing(void **state) {
    kin_world *world = kin_test_world(state);
    kin_test_heap *heap = &((kin_fixture *)*state)->heap;
    static scene self;
    fill(world, &self);
    const kin_term keys[] = {{.op = KIN_TERM_ORDER, .type = self.unit, .field = self.y},
                             {.op = KIN_TERM_ORDER, .type = self.unit, .field = self.name},
                             {.op = KIN_TERM_ORDER, .link = self.next}};
    for (size_t key = 0; key < sizeof keys / sizeof *keys; key++) {
        uint16_t numbers[COUNT] = {0};
        kin_gather_desc desc = {&self.y, 1, KIN_U16, numbers, COUNT};
        kin_query query;
        size_t count, failing = 1;
        OK(kin_query_init(&query, world, &keys[key], 1));
        for (kin_status status;
             kin_test_heap_fail_at(heap, failing), (status = kin_query_gather(&query, &desc, &count));) {
            assert_true(status == KIN_ERR_NOMEM && numbers[0] == 0 && count == 0);
            failing++;
        }
        kin_test_heap_fail_at(heap, 0);
        assert_true(failing > 1 && count == COUNT);
        for (size_t i = 0; i < COUNT; i++)
            assert_int_equal(numbers[i], i + 1);
        assert_int_equal(kin_query_first(&query), self.units[COUNT - 1]);
        desc.scalar = KIN_U8;
        REFUSED(world, kin_query_gather(&query, &desc, &count), KIN_ERR_RANGE, "does not fit an array of u8");
    }
    kin_query query;
    REFUSED(world,
            kin_query_init(&query, world, &(kin_term){.op = KIN_TERM_ORDER, .type = self.next, .field = self.y}, 1),
            KIN_ERR_ARGUMENT, "component that has its field");
}

int main(void) {
    const struct CMUnitTest tests[] = {WORLD_TEST(a_label_names_its_entity),
                                       WORLD_TEST(hiding_takes_its_memory_ahead_and_reads_without_any),
                                       WORLD_TEST(an_ordered_gather_writes_all_or_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
