/* Freeing unused storage, chunks with very many types, and the cost of unloading and loading one cluster. */
#include "support/fixture.h"

#include "storage/blocks.h"
#include "world/world_state.h"

#include <stdio.h>

enum {
    MANY = 640
};

static kin_type declare_numbered(kin_world *world, kin_type_desc desc, int number) {
    char name[16];
    (void)snprintf(name, sizeof name, "T%d", number);
    desc.name = name;
    return kin_test_declare(world, &desc);
}

static size_t count_candidates(const kin_world *world, kin_entity entity) {
    kin_candidates candidates = kin_candidates_of(kin_chunk_of(world, kin_slot(entity)), kin_slot(entity));
    size_t count = 0;
    for (kin_typedef *type; kin_candidates_next(&candidates, &type);)
        count++;
    return count;
}

static kin_status count_call(void *count, const kin_hook_call *call) {
    (void)call;
    ++*(size_t *)count;
    return KIN_OK;
}

static void an_entity_among_many_types_is_searched_for_few(void **state) {
    kin_world *world = kin_test_world(state);
    kin_entity hoarder = kin_test_spawn(world, NULL, 0);
    for (int i = 0; i < MANY; i++)
        OK(kin_add(world, hoarder, declare_numbered(world, (kin_type_desc){.kind = KIN_TAG}, i)));
    kin_entity plain = kin_test_spawn(world, VALUES({.type = 100}));
    assert_int_equal(count_candidates(world, hoarder), MANY);
    assert_in_range(count_candidates(world, plain), 1, MANY / 32);
    OK(kin_destroy(world, hoarder));
    assert_int_equal(count_candidates(world, kin_test_spawn(world, NULL, 0)), 0);
}

/* The test declares types between its changes, so that the ranges are laid out again. */
static void a_crowded_chunk_finds_every_type(void **state) {
    enum {
        ENTITIES = 8
    };
    kin_world *world = kin_test_world(state);
    kin_test_random random = kin_test_random_new(5);
    kin_entity entities[ENTITIES];
    size_t deleted = 0;
    OK(kin_spawn_many(world, ENTITIES, NULL, 0, 0, entities));
    for (int declared = 1; declared <= MANY; declared++) {
        kin_type_desc desc = {.kind = declared % 5 ? KIN_TAG : KIN_LINKS};
        if (desc.kind == KIN_TAG) desc.hooks = (kin_hooks){.on_delete = count_call, .context = &deleted};
        declare_numbered(world, desc, declared);
        for (int i = 0; i < 3; i++) {
            kin_entity entity = entities[kin_test_random_below(&random, ENTITIES)];
            OK(kin_add(world, entity, 1 + kin_test_random_below(&random, (uint32_t)declared)));
        }
        kin_entity original = entities[kin_test_random_below(&random, ENTITIES)], copy;
        OK(kin_clone(world, original, NULL, 0, &copy));
        size_t tags = 0;
        for (kin_type type = 1; type <= (kin_type)declared; type++) {
            assert_int_equal(kin_has(world, copy, type), kin_has(world, original, type));
            tags += type % 5 && kin_has(world, copy, type);
        }
        deleted = 0;
        OK(kin_destroy(world, copy));
        assert_int_equal(deleted, tags);
        if (declared % 40 == 0) OK(kin_world_validate(world));
        if (declared % 100 == 0) kin_world_trim(world);
    }
}

/* The link is made, and indexed, before its target exists and before it has a rule. */
static void a_target_that_was_linked_before_its_spawn_is_unlinked(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type_desc desc = {.name = "Waits", .kind = KIN_LINK, .rules.acyclic = true};
    kin_type waits = kin_test_declare(world, &desc);
    kin_entity holder = kin_test_spawn(world, NULL, 0);
    OK(kin_link_add(world, holder, waits, holder + 1, 0));
    assert_int_equal(kin_test_spawn(world, NULL, 0), holder + 1);
    desc.rules.on_target_destroyed = KIN_TARGET_UNLINK;
    kin_test_declare(world, &desc);
    OK(kin_destroy(world, holder + 1));
    assert_false(kin_has(world, holder, waits));
}

static size_t largest_request;

static void *resize_and_measure(void *heap, void *block, size_t old_size, size_t new_size) {
    if (new_size > largest_request) largest_request = new_size;
    return kin_test_heap_resize(heap, block, old_size, new_size);
}

/* Code that visited all chunks or slots here would show as an allocation that grows with the number of clusters. */
static size_t stream_one_of(uint32_t clusters) {
    kin_test_heap heap = {0};
    kin_world *world;
    OK(kin_world_new(&(kin_world_desc){.allocator = {resize_and_measure, &heap}}, &world));
    kin_type parent =
        kin_test_declare(world, DESC("Parent", KIN_LINK, .rules = {.inverse = "Children", .acyclic = true}));
    kin_test_declare(world, DESC("Children", KIN_LINKS, .version = 0));
    kin_entity previous = kin_test_spawn(world, NULL, 0);
    for (uint32_t cluster = 1; cluster <= clusters; cluster++)
        OK(kin_spawn(world, VALUES(TARGETS(parent, previous)), cluster, &previous));
    kin_snapshot snapshot = {0};
    largest_request = 0;
    OK(kin_unload(world, &(kin_save_desc){.scope = KIN_SCOPE_CLUSTER, .number = 3}, &snapshot));
    assert_int_equal(world->slots.chunks.items[3]->neighbours.count, 2);
    OK(kin_load(world, snapshot.bytes, snapshot.size, NULL));
    size_t largest = largest_request;
    kin_snapshot_free(world, &snapshot);
    kin_test_close_world(&heap, world);
    return largest;
}

static void one_cluster_comes_and_goes_at_the_same_cost_among_many(void **state) {
    (void)state;
    assert_int_equal(stream_one_of(600), stream_one_of(6));
}

/* Shrinking allocates a smaller block, and must cope if that allocation fails. */
static void shrinking_survives_a_failed_allocation(void **state) {
    enum {
        COUNT = 600
    };
    kin_fixture *fixture = *state;
    kin_world *world = fixture->world;
    kin_type sees = kin_test_declare(world, DESC("Sees", KIN_LINKS, .rules.on_target_destroyed = KIN_TARGET_UNLINK));
    kin_type log = kin_test_declare(world, DESC("Log", KIN_BUFFER, FIELDS(FIELD("who", KIN_ENTITY))));
    kin_entity ids[COUNT];
    size_t failing = 0;
    do {
        OK(kin_spawn_many(world, COUNT, NULL, 0, 0, ids));
        OK(kin_set(world, ids[0], VALUES({sees, 0, ids, sizeof ids, false}, {log, 0, ids, sizeof ids, false})));
        kin_test_heap_fail_at(&fixture->heap, ++failing);
        while (kin_link_count(world, ids[0], sees) > 1) {
            size_t last = kin_link_count(world, ids[0], sees) - 1;
            kin_status status = kin_destroy(world, ids[last]);
            if (status != KIN_ERR_NOMEM) OK(kin_buffer_remove(world, ids[0], log, last, false));
        }
        for (int frame = 0; frame < 140; frame++)
            kin_ageing_step(world);
        OK(kin_world_validate(world));
        kin_test_assert_targets(world, ids[0], sees, ids, 1);
        assert_int_equal(*(const kin_entity *)kin_buffer_read(world, ids[0], log, 0), ids[0]);
        if (fixture->heap.failures > 0) OK(kin_destroy(world, ids[0]));
    } while (fixture->heap.failures > 0);
    kin_test_heap_fail_at(&fixture->heap, 0);
    assert_true(failing > 4);
    assert_int_equal(kin_link_capacity(world, ids[0], sees), 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(an_entity_among_many_types_is_searched_for_few),
        WORLD_TEST(a_crowded_chunk_finds_every_type),
        WORLD_TEST(a_target_that_was_linked_before_its_spawn_is_unlinked),
        cmocka_unit_test(one_cluster_comes_and_goes_at_the_same_cost_among_many),
        WORLD_TEST(shrinking_survives_a_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
