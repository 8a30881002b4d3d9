/* Link lists, against a plain array. */
#include "storage/link_list.h"
#include "support/test.h"
#include "world/world_state.h"

#include <string.h>

enum {
    MOST = 600,
    MANY = 100000
};

/* A list needs nothing of a world but its memory. */
typedef struct subject {
    kin_test_heap heap;
    kin_world world;
    kin_list *list;
    kin_test_random random;
    kin_entity ids[MOST];
    uint32_t count;
    kin_entity last_id;
} subject;

static int set_up(void **state) {
    subject *self = *state = test_calloc(1, sizeof *self);
    self->world.memory.allocator = KIN_TEST_ALLOCATOR(&self->heap);
    self->random = kin_test_random_new(1);
    return 0;
}

static int tear_down(void **state) {
    subject *self = *state;
    kin_list_free(&self->world, self->list);
    bool leaked = self->heap.blocks > 0 || self->world.memory.bytes > 0;
    test_free(self);
    return leaked ? -1 : 0;
}

static uint32_t below(subject *self, uint32_t bound) {
    return kin_test_random_below(&self->random, bound);
}

static void check(const subject *self) {
    assert_true(kin_list_is_valid(self->list));
    assert_int_equal(kin_list_count(self->list), self->count);
    for (uint32_t index = 0; index < self->count; index++) {
        uint32_t position = kin_list_position_of(self->list, index);
        assert_int_equal(self->list->items[position], self->ids[index]);
        assert_int_equal(kin_list_find(self->list, self->ids[index]), position);
        assert_int_equal(kin_list_index_at(self->list, position), index);
    }
    assert_int_equal(kin_list_find(self->list, self->last_id + 1), KIN_NONE);
    assert_int_equal(kin_list_find(self->list, 0), KIN_NONE);
}

static void empty(subject *self) {
    while (kin_list_count(self->list) > 0)
        kin_list_remove(self->list, self->list->end - 1, false);
    self->count = 0;
}

static void push(subject *self) {
    if (self->count == MOST) return;
    assert_int_equal(kin_list_reserve(&self->world, &self->list, 1), KIN_OK);
    self->last_id += 1 + below(self, 100000);
    kin_list_push(self->list, self->ids[self->count++] = self->last_id);
}

typedef struct removal {
    kin_entity id;
    uint32_t index;
    bool swap;
} removal;

static removal take(subject *self, uint32_t index, bool swap) {
    kin_entity id = self->ids[index];
    kin_list_remove(self->list, kin_list_find(self->list, id), swap);
    assert_int_equal(kin_list_find(self->list, id), KIN_NONE);
    self->count--;
    if (swap) {
        self->ids[index] = self->ids[self->count];
    } else {
        memmove(self->ids + index, self->ids + index + 1, (self->count - index) * sizeof id);
    }
    return (removal){id, index, swap};
}

static removal take_any(subject *self) {
    return take(self, below(self, 3) ? below(self, self->count) : 0, below(self, 4) == 0);
}

static void remove_and_undo(subject *self) {
    kin_entity before[MOST];
    removal removals[MOST];
    uint32_t count = self->count, removed = below(self, count + 1);
    memcpy(before, self->ids, sizeof before);
    for (uint32_t i = 0; i < removed; i++) {
        removals[i] = take_any(self);
        if (below(self, 40) == 0) kin_list_compact(self->list);
    }
    while (removed-- > 0) {
        kin_list_restore(self->list, removals[removed].index, removals[removed].id, removals[removed].swap);
    }
    memcpy(self->ids, before, sizeof before);
    self->count = count;
}

/* Moves random ids to the front of the list. Some of them are repeated or are not in the list. */
static void lead(subject *self) {
    kin_entity leaders[MOST], expected[MOST];
    bool leads[MOST] = {false};
    uint32_t leader_count = below(self, self->count + 1), count = 0;
    for (uint32_t i = 0; i < leader_count; i++) {
        uint32_t index = below(self, self->count + 1);
        leaders[i] = index < self->count ? self->ids[index] : self->last_id + 1;
        if (index == self->count || leads[index]) continue;
        leads[index] = true;
        expected[count++] = leaders[i];
    }
    for (uint32_t index = 0; index < self->count; index++) {
        if (!leads[index]) expected[count++] = self->ids[index];
    }
    kin_list_move_to_front(self->list, leaders, leader_count);
    memcpy(self->ids, expected, count * sizeof *expected);
}

static void resize(subject *self) {
    uint32_t capacity = below(self, 2 * self->count + 40);
    kin_test_heap_fail_at(&self->heap, below(self, 2));
    kin_status status = kin_list_resize(&self->world, &self->list, capacity);
    kin_test_heap_fail_at(&self->heap, 0);
    if (status == KIN_ERR_NOMEM) return;
    assert_int_equal(status, KIN_OK);
    assert_int_equal(self->list->capacity, capacity > self->count ? capacity : self->count);
}

static void follows_a_plain_array(void **state) {
    subject *self = *state;
    uint32_t goal = 0;
    for (int step = 0; step < 20000; step++) {
        if (step % 1000 == 0) goal = below(self, step % 2000 ? MOST : 50);
        uint32_t choice = below(self, 100);
        if (choice < 3) {
            remove_and_undo(self);
        } else if (choice == 3) {
            lead(self);
        } else if (choice == 4) {
            resize(self);
        } else if (step % 1000 == 999) {
            empty(self);
        } else if (self->count == 0 || choice < (self->count < goal ? 80U : 35U)) {
            push(self);
        } else {
            take_any(self);
        }
        check(self);
    }
}

static void fill(subject *self, uint32_t count) {
    assert_int_equal(kin_list_resize(&self->world, &self->list, count), KIN_OK);
    for (kin_entity id = 1; id <= count; id++)
        kin_list_push(self->list, id);
}

static void undoes_emptying_a_long_list_from_the_front(void **state) {
    subject *self = *state;
    fill(self, MANY);
    for (uint32_t i = 0; i < MANY; i++)
        kin_list_remove(self->list, kin_list_position_of(self->list, 0), false);
    assert_int_equal(self->list->end, 0);
    for (kin_entity id = MANY; id > 0; id--)
        kin_list_restore(self->list, 0, id, false);
    assert_true(kin_list_is_valid(self->list));
    for (uint32_t i = 0; i < MANY; i++)
        assert_int_equal(self->list->items[i], i + 1);
}

static void a_queue_stops_growing(void **state) {
    subject *self = *state;
    fill(self, 1000);
    for (kin_entity id = 1001; id < MANY; id++) {
        kin_list_remove(self->list, kin_list_position_of(self->list, 0), false);
        assert_int_equal(kin_list_reserve(&self->world, &self->list, 1), KIN_OK);
        kin_list_push(self->list, id);
    }
    assert_int_equal(self->list->capacity, 2000);
    assert_true(kin_list_is_valid(self->list));
}

static void reuses_holes_when_there_is_no_memory(void **state) {
    subject *self = *state;
    fill(self, 100);
    self->world.memory.limit = self->world.memory.bytes;
    assert_int_equal(kin_list_reserve(&self->world, &self->list, 1), KIN_ERR_NOMEM);
    kin_list_remove(self->list, 0, false);
    assert_int_equal(kin_list_reserve(&self->world, &self->list, 1), KIN_OK);
    assert_int_equal(self->list->end, 99);
    assert_true(kin_list_is_valid(self->list));
}

static void refuses_absurd_lengths(void **state) {
    subject *self = *state;
    fill(self, 1);
    assert_int_equal(kin_list_reserve(&self->world, &self->list, SIZE_MAX), KIN_ERR_LIMIT);
    assert_int_equal(kin_list_reserve(&self->world, &self->list, KIN_MAX_LIST_LENGTH), KIN_ERR_LIMIT);
    assert_int_equal(kin_list_resize(&self->world, &self->list, (size_t)KIN_MAX_LIST_LENGTH + 1), KIN_ERR_LIMIT);
}

static void notices_damage(void **state) {
    subject *self = *state;
    for (uint32_t count = 10; count <= 100; count *= 10) {
        empty(self);
        fill(self, count);
        const kin_entity wrong[] = {0, 2};
        for (size_t i = 0; i < 2; i++) {
            self->list->items[4] = wrong[i];
            assert_false(kin_list_is_valid(self->list));
        }
        self->list->items[4] = 5;
        self->list->count--;
        assert_false(kin_list_is_valid(self->list));
        self->list->count++;
        assert_true(kin_list_is_valid(self->list));
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(follows_a_plain_array),  TEST(undoes_emptying_a_long_list_from_the_front),
        TEST(a_queue_stops_growing),  TEST(reuses_holes_when_there_is_no_memory),
        TEST(refuses_absurd_lengths), TEST(notices_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
