/* A fresh world for each test, which must be valid afterwards and leak nothing, and shorthands for filling it. */
#ifndef KIN_TESTS_SUPPORT_FIXTURE_H
#define KIN_TESTS_SUPPORT_FIXTURE_H

#include "kin/kin.h"
#include "support/test.h"

#define OK(call) assert_int_equal((call), KIN_OK)
#define COUNT_OF(T, ...) (sizeof(T[]){__VA_ARGS__} / sizeof(T))
#define DESC(...) (&(kin_type_desc){__VA_ARGS__})
#define FIELDS(...) .fields = (kin_field_desc[]){__VA_ARGS__}, .field_count = COUNT_OF(kin_field_desc, __VA_ARGS__)
#define FIELD(text, type)                                                                                              \
    { .name = (text), .scalar = (type) }

/* VALUES and IDS each expand to two arguments: a pointer and a count. */
#define VALUES(...) (kin_value[]){__VA_ARGS__}, COUNT_OF(kin_value, __VA_ARGS__)
#define IDS(...) (kin_entity[]){__VA_ARGS__}, COUNT_OF(kin_entity, __VA_ARGS__)

/* A kin_value for a link type. */
#define TARGETS(link, ...)                                                                                             \
    {                                                                                                                  \
        .type = (link), .data = (kin_entity[]){__VA_ARGS__}, .size = sizeof(kin_entity[]) {                            \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }

/* Asserts that the call fails with this status, and that its message contains this text. */
#define REFUSED(world, call, status, part)                                                                             \
    do {                                                                                                               \
        assert_int_equal((call), (status));                                                                            \
        kin_test_assert_contains(kin_world_error((world), (status)), (part));                                          \
    } while (0)

/*
 * Opens a world that allocates from `heap`, with one thread per core if the count is 0. Closing the world checks that
 * it is valid and has leaked nothing.
 */
kin_world *kin_test_open_world(kin_test_heap *heap, uint32_t threads);
void kin_test_close_world(kin_test_heap *heap, kin_world *world);

typedef struct kin_fixture {
    kin_test_heap heap;
    kin_world *world;
    char log[1024];
} kin_fixture;

int kin_fixture_set_up(void **state);
int kin_fixture_tear_down(void **state);
#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, kin_fixture_set_up, kin_fixture_tear_down)

static inline kin_world *kin_test_world(void **state) {
    return ((kin_fixture *)*state)->world;
}

void kin_test_assert_contains(const char *text, const char *part);
kin_type kin_test_declare(kin_world *world, const kin_type_desc *desc);
kin_entity kin_test_spawn(kin_world *world, const kin_value *values, size_t count);
void kin_test_assert_targets(const kin_world *world, kin_entity entity, kin_type type, const kin_entity *targets,
                             size_t count);

/* Hooks that write "+Type 0>1 " or "-Type 0>1 reason " to the fixture's log, with slots for ids. */
kin_hooks kin_test_logging_hooks(void **state);

/* Compares the log, and empties it. */
void kin_test_assert_log(void **state, const char *expected);

#endif
