/* Buffers, against a plain array, while allocations fail. */
#include "support/fixture.h"

#include <string.h>

enum {
    MOST = 60
};

/* A record of this type is too large to be staged on the stack. */
typedef struct waypoint {
    kin_text name;
    int32_t number;
    float path[101];
} waypoint;

typedef struct subject {
    kin_test_heap heap;
    kin_world *world;
    kin_type route;
    kin_entity entity;
    int added;
} subject;

static kin_status count_add(void *context, const kin_hook_call *call) {
    (void)call;
    ((subject *)context)->added++;
    return KIN_OK;
}

static int set_up(void **state) {
    static const kin_field_desc fields[] = {
        {.name = "name", .scalar = KIN_STRING},
        {.name = "number", .scalar = KIN_I32},
        {.name = "path", .scalar = KIN_F32, .length = 101},
    };
    subject *self = *state = test_calloc(1, sizeof *self);
    kin_type_desc route = {.name = "Route", .kind = KIN_BUFFER, .fields = fields, .field_count = 3};
    route.hooks = (kin_hooks){.on_add = count_add, .context = self};
    self->world = kin_test_open_world(&self->heap, 1);
    self->route = kin_test_declare(self->world, &route);
    self->entity = kin_test_spawn(self->world, NULL, 0);
    return 0;
}

static int tear_down(void **state) {
    subject *self = *state;
    kin_test_close_world(&self->heap, self->world);
    test_free(self);
    return 0;
}

static waypoint waypoint_of(int32_t number) {
    return (waypoint){.name = {"abcdefgh", 1 + (size_t)number % 8}, .number = number};
}

static kin_status insert(subject *self, size_t index, int32_t number) {
    waypoint record = waypoint_of(number);
    return kin_buffer_insert(self->world, self->entity, self->route, index, &record, sizeof record);
}

static void check(subject *self, const int32_t *numbers, size_t count) {
    assert_int_equal(kin_buffer_length(self->world, self->entity, self->route), count);
    assert_null(kin_buffer_read(self->world, self->entity, self->route, count));
    const waypoint *records = kin_buffer_read(self->world, self->entity, self->route, 0);
    for (size_t i = 0; i < count; i++) {
        waypoint expected = waypoint_of(numbers[i]);
        assert_int_equal(records[i].number, expected.number);
        assert_int_equal(records[i].name.length, expected.name.length);
        assert_memory_equal(records[i].name.bytes, expected.name.bytes, expected.name.length);
    }
}

static void follows_a_plain_array(void **state) {
    subject *self = *state;
    kin_test_random random = kin_test_random_new(1);
    int32_t numbers[MOST];
    uint32_t count = 0;
    for (int32_t step = 0; step < 5000; step++) {
        uint32_t choice = kin_test_random_below(&random, 100), index = kin_test_random_below(&random, count + 1);
        kin_test_heap_fail_at(&self->heap, kin_test_random_below(&random, 6));
        kin_status status = KIN_OK;
        if (choice == 0) {
            status = kin_buffer_clear(self->world, self->entity, self->route);
            count = 0;
        } else if (choice == 1) {
            status = kin_buffer_reserve(self->world, self->entity, self->route, (size_t)step / 50);
        } else if (choice < 60 && count < MOST) {
            status = insert(self, index, step);
            if (status == KIN_OK) {
                memmove(numbers + index + 1, numbers + index, (count++ - index) * sizeof *numbers);
                numbers[index] = step;
            }
        } else if (index < count && choice < 70) {
            waypoint record = waypoint_of(step);
            status = kin_buffer_set(self->world, self->entity, self->route, index, 0, &record, sizeof record);
            if (status == KIN_OK) numbers[index] = step;
        } else if (index < count) {
            bool swap = choice % 2;
            status = kin_buffer_remove(self->world, self->entity, self->route, index, swap);
            count--;
            if (swap) numbers[index] = numbers[count];
            if (!swap) memmove(numbers + index, numbers + index + 1, (count - index) * sizeof *numbers);
        }
        assert_true(status == KIN_OK || status == KIN_ERR_NOMEM);
        check(self, numbers, count);
    }
    kin_test_heap_fail_at(&self->heap, 0);
    assert_int_equal(self->added, 1);
}

static void takes_its_own_records(void **state) {
    subject *self = *state;
    OK(insert(self, 0, 7));
    kin_field name = kin_field_find(self->world, self->route, "name");
    for (size_t count = 1; count < 6; count++) {
        const waypoint *first = kin_buffer_read(self->world, self->entity, self->route, 0);
        OK(kin_buffer_insert(self->world, self->entity, self->route, 0, first, sizeof *first));
        waypoint *again = kin_buffer_write(self->world, self->entity, self->route, 0);
        OK(kin_buffer_set(self->world, self->entity, self->route, 0, name, again, sizeof(kin_text)));
    }
    check(self, (int32_t[]){7, 7, 7, 7, 7, 7}, 6);
}

static void refuses_misuse(void **state) {
    subject *self = *state;
    kin_world *world = self->world;
    kin_entity entity = self->entity;
    kin_type route = self->route;
    int32_t number = 1;
    OK(kin_buffer_reserve(world, entity, route, 10));
    assert_int_equal(insert(self, 1, 1), KIN_ERR_RANGE);
    assert_false(kin_has(world, entity, route));

    OK(insert(self, 0, 5));
    assert_int_equal(kin_buffer_insert(world, entity, route, 0, &number, sizeof number), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_buffer_set(world, entity, route, 0, 0, &number, sizeof number), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_buffer_set(world, entity, route, 0, 999, &number, sizeof number), KIN_ERR_FIELD);
    assert_int_equal(kin_buffer_remove(world, entity, route, 1, false), KIN_ERR_RANGE);
    assert_int_equal(kin_buffer_reserve(world, entity, route, SIZE_MAX), KIN_ERR_LIMIT);
    assert_int_equal(kin_buffer_clear(world, entity, route + 1), KIN_ERR_TYPE);
    assert_int_equal(kin_buffer_clear(world, entity + 1, route), KIN_ERR_DEAD);
    kin_type bare;
    assert_int_equal(kin_declare(world, &(kin_type_desc){.name = "Bare", .kind = KIN_BUFFER}, &bare), KIN_ERR_ARGUMENT);
    OK(kin_declare_begin(world));
    assert_int_equal(kin_buffer_clear(world, entity, route), KIN_ERR_SEALED);
    kin_declare_abort(world);
    check(self, (int32_t[]){5}, 1);
}

static bool has_lower_tens(void *context, const void *a, const void *b) {
    ++*(int *)context;
    return ((const waypoint *)a)->number / 10 < ((const waypoint *)b)->number / 10;
}

static void swaps_and_sorts(void **state) {
    subject *self = *state;
    kin_world *world = self->world;
    int comparisons = 0;
    OK(kin_buffer_sort(world, self->entity, self->route, has_lower_tens, &comparisons));
    const int32_t numbers[] = {31, 12, 20, 11, 30};
    for (size_t i = 0; i < 5; i++)
        OK(insert(self, i, numbers[i]));
    OK(kin_buffer_swap(world, self->entity, self->route, 0, 4));
    assert_int_equal(kin_buffer_swap(world, self->entity, self->route, 0, 5), KIN_ERR_RANGE);
    assert_int_equal(kin_buffer_sort(world, self->entity, self->route, NULL, NULL), KIN_ERR_ARGUMENT);
    kin_test_heap_fail_at(&self->heap, 1);
    assert_int_equal(kin_buffer_sort(world, self->entity, self->route, has_lower_tens, &comparisons), KIN_ERR_NOMEM);
    assert_int_equal(comparisons, 0);
    check(self, (int32_t[]){30, 12, 20, 11, 31}, 5);
    OK(kin_buffer_sort(world, self->entity, self->route, has_lower_tens, &comparisons));
    check(self, (int32_t[]){12, 11, 20, 30, 31}, 5);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(follows_a_plain_array), TEST(takes_its_own_records), TEST(refuses_misuse),
                                       TEST(swaps_and_sorts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
