/* The world that a test runs in. */
#include "support/fixture.h"

#include "kin/unstable/ids.h"

#include <stdio.h>
#include <string.h>

kin_world *kin_test_open_world(kin_test_heap *heap, uint32_t threads) {
    kin_world *world = NULL;
    OK(kin_world_new(&(kin_world_desc){.allocator = KIN_TEST_ALLOCATOR(heap), .threads = threads}, &world));
    return world;
}

void kin_test_close_world(kin_test_heap *heap, kin_world *world) {
    kin_test_heap_fail_at(heap, 0);
    kin_status status = kin_world_validate(world);
    if (status != KIN_OK) fail_msg("%s", kin_world_error(world, status));
    kin_world_free(world);
    assert_int_equal(heap->bytes, 0);
}

int kin_fixture_set_up(void **state) {
    kin_fixture *fixture = *state = test_calloc(1, sizeof *fixture);
    fixture->world = kin_test_open_world(&fixture->heap, 0);
    return 0;
}

int kin_fixture_tear_down(void **state) {
    kin_fixture *fixture = *state;
    kin_test_close_world(&fixture->heap, fixture->world);
    test_free(fixture);
    return 0;
}

void kin_test_assert_contains(const char *text, const char *part) {
    if (!strstr(text, part)) fail_msg("expected '%s' in: %s", part, text);
}

kin_type kin_test_declare(kin_world *world, const kin_type_desc *desc) {
    kin_type type = 0;
    kin_status status = kin_declare(world, desc, &type);
    if (status != KIN_OK) fail_msg("%s", kin_world_error(world, status));
    return type;
}

kin_entity kin_test_spawn(kin_world *world, const kin_value *values, size_t count) {
    kin_entity entity = 0;
    OK(kin_spawn(world, values, count, 0, &entity));
    return entity;
}

void kin_test_assert_targets(const kin_world *world, kin_entity entity, kin_type type, const kin_entity *targets,
                             size_t count) {
    assert_int_equal(kin_link_count(world, entity, type), count);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(kin_link_at(world, entity, type, i), targets[i]);
}

static kin_status write_log(kin_fixture *fixture, const kin_hook_call *call, char sign, const char *reason) {
    char target[16] = "";
    if (call->target) (void)snprintf(target, sizeof target, ">%u", (unsigned)kin_slot(call->target));
    size_t length = strlen(fixture->log);
    (void)snprintf(fixture->log + length, sizeof fixture->log - length, "%c%s %u%s %s%s", sign,
                   kin_type_describe(call->world, call->type)->name, (unsigned)kin_slot(call->entity), target, reason,
                   *reason ? " " : "");
    return KIN_OK;
}

static kin_status log_add(void *fixture, const kin_hook_call *call) {
    return write_log(fixture, call, '+', "");
}

static kin_status log_delete(void *fixture, const kin_hook_call *call) {
    return write_log(fixture, call, '-', kin_reason_name(call->reason));
}

kin_hooks kin_test_logging_hooks(void **state) {
    return (kin_hooks){.on_add = log_add, .on_delete = log_delete, .context = *state};
}

void kin_test_assert_log(void **state, const char *expected) {
    kin_fixture *fixture = *state;
    assert_string_equal(fixture->log, expected);
    fixture->log[0] = '\0';
}
