/* Counted memory, arrays, maps, bitsets and status texts. */
#include "support/test.h"
#include "world/world_state.h"

/* The containers under test use only the world's memory accounting. */
typedef struct subject {
    kin_test_heap heap;
    kin_world world;
} subject;

static int set_up(void **state) {
    subject *self = *state = test_calloc(1, sizeof *self);
    self->world.memory.allocator = KIN_TEST_ALLOCATOR(&self->heap);
    return 0;
}

static int tear_down(void **state) {
    subject *self = *state;
    bool leaked = self->heap.blocks > 0 || self->world.memory.bytes > 0;
    test_free(self);
    return leaked ? -1 : 0;
}

static void the_limit_stops_growth_but_not_scratch(void **state) {
    kin_world *world = &((subject *)*state)->world;
    world->memory.limit = 100;
    void *block = kin_alloc_zeroed(world, 100);
    assert_non_null(block);
    assert_false(kin_memory_has_room(world, 1));
    assert_null(kin_resize(world, block, 100, 101));
    assert_null(kin_string_copy(world, ""));

    void *scratch = kin_scratch_resize(world, NULL, 0, 1000);
    assert_non_null(scratch);
    assert_int_equal(world->memory.bytes, 100);
    kin_scratch_resize(world, scratch, 1000, 0);

    block = kin_resize(world, block, 100, 60);
    assert_true(kin_memory_has_room(world, 40));
    char *copy = kin_string_copy(world, "name");
    assert_string_equal(copy, "name");
    kin_string_free(world, copy);
    kin_free(world, block, 60);
}

static void absurd_sizes_never_reach_the_allocator(void **state) {
    subject *self = *state;
    kin_entity_array array = {0};
    assert_null(kin_alloc(&self->world, SIZE_MAX));
    assert_null(kin_scratch_resize(&self->world, NULL, 0, SIZE_MAX / 2));
    assert_false(KIN_RESERVE(&self->world, array, SIZE_MAX / 8 + 2));
    assert_true(KIN_RESERVE(&self->world, array, 1));
    array.count = 1;
    assert_false(KIN_RESERVE(&self->world, array, SIZE_MAX));
    assert_int_equal(self->heap.calls, 1);
    KIN_RELEASE(&self->world, array);
}

static void an_array_that_cannot_grow_keeps_its_items(void **state) {
    subject *self = *state;
    kin_entity_array array = {0};
    for (kin_entity id = 0; id < 1000; id++) {
        kin_test_heap_fail_at(&self->heap, 1);
        if (!KIN_SCRATCH_PUSH(&self->world, array, id)) assert_true(KIN_SCRATCH_PUSH(&self->world, array, id));
    }
    for (kin_entity id = 0; id < 1000; id++)
        assert_int_equal(array.items[id], id);
    KIN_SCRATCH_RELEASE(&self->world, array);
}

static void a_map_follows_a_plain_array(void **state) {
    enum {
        KEYS = 400
    };
    subject *self = *state;
    kin_test_random random = kin_test_random_new(1);
    uint64_t values[KEYS] = {0};
    kin_map map = {0};
    size_t count = 0;
    for (uint64_t step = 1; step < 50000; step++) {
        uint32_t at = kin_test_random_below(&random, KEYS);
        uint64_t key = (uint64_t)(at + 1) << 20;
        kin_map_entry *entry = kin_map_find(&map, key);
        assert_int_equal(entry ? entry->value : 0, values[at]);
        if (entry && kin_test_random_below(&random, 2)) {
            kin_map_erase(&map, entry);
            values[at] = 0;
            count--;
        } else {
            kin_test_heap_fail_at(&self->heap, kin_test_random_below(&random, 2));
            entry = kin_map_put(&self->world, &map, key);
            if (!entry) continue;
            assert_int_equal(entry->value, values[at]);
            count += values[at] == 0;
            values[at] = entry->value = step;
        }
        assert_int_equal(map.count, count);
    }
    assert_true(count > KEYS / 2);
    kin_map_free(&self->world, &map);
}

static void a_bitset_gives_its_members_in_order(void **state) {
    subject *self = *state;
    static const uint32_t members[] = {0, 63, 64, 1000, 65535};
    kin_bitset set = {0};
    uint32_t from = 0;
    for (size_t i = 0; i < sizeof members / sizeof *members; i++) {
        assert_int_equal(kin_bitset_next(&set, from), KIN_NONE);
        assert_true(kin_bitset_reserve(&self->world, &set, members[i]));
        kin_set_bit(set.words, members[i]);
        assert_int_equal(kin_bitset_next(&set, from), members[i]);
        from = members[i] + 1;
    }
    kin_test_heap_fail_at(&self->heap, 1);
    assert_false(kin_bitset_reserve(&self->world, &set, 1 << 20));
    assert_int_equal(kin_bitset_next(&set, 65), 1000);
    assert_int_equal(kin_bitset_next(&set, KIN_NONE), KIN_NONE);
    kin_bitset_free(&self->world, &set);
}

/* Entity ids depend on the string hash, so the hash must never change. */
static void strings_hash_as_fnv_1a(void **state) {
    (void)state;
    assert_int_equal(kin_hash_string("foobar"), UINT64_C(0xa2aa05ed9085aaf9));
}

static void every_status_has_a_text(void **state) {
    (void)state;
    assert_string_equal(kin_status_text(KIN_ERR_NOMEM), "out of memory");
    assert_string_equal(kin_status_text((kin_status)1000), "unknown status");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_limit_stops_growth_but_not_scratch),
        TEST(absurd_sizes_never_reach_the_allocator),
        TEST(an_array_that_cannot_grow_keeps_its_items),
        TEST(a_map_follows_a_plain_array),
        TEST(a_bitset_gives_its_members_in_order),
        TEST(strings_hash_as_fnv_1a),
        TEST(every_status_has_a_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
