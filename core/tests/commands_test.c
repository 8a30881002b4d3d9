/* Command buffers: placeholders, skipping, failures, redeclared types, and every allocation failing. */
#include "support/fixture.h"

#include <string.h>

typedef struct note {
    kin_entity about;
    kin_text text;
} note;

typedef struct scene {
    kin_test_heap heap;
    kin_world *world;
    kin_commands *commands;
    kin_type health, notes, parent, children;
    kin_field value;
} scene;

static int open_scene(void **state) {
    static const kin_field_desc health[] = {{.name = "value", .scalar = KIN_I32}};
    static const kin_field_desc notes[] = {{.name = "about", .scalar = KIN_ENTITY},
                                           {.name = "text", .scalar = KIN_STRING}};
    scene *self = *state = test_calloc(1, sizeof *self);
    self->world = kin_test_open_world(&self->heap, 1);
    self->health = kin_test_declare(self->world, DESC(.name = "Health", .fields = health, .field_count = 1));
    self->notes =
        kin_test_declare(self->world, DESC(.name = "Notes", .kind = KIN_BUFFER, .fields = notes, .field_count = 2));
    self->parent = kin_test_declare(
        self->world, DESC(.name = "Parent", .kind = KIN_LINK, .rules = {.inverse = "Children", .acyclic = true}));
    self->children = kin_test_declare(self->world, DESC(.name = "Children", .kind = KIN_LINKS));
    self->value = kin_field_find(self->world, self->health, "value");
    OK(kin_commands_new(self->world, &self->commands));
    return 0;
}

static int close_scene(void **state) {
    scene *self = *state;
    kin_test_close_world(&self->heap, self->world);
    test_free(self);
    return 0;
}

static kin_entity spawn(const scene *self) {
    return kin_test_spawn(self->world, NULL, 0);
}

static kin_status record_health(const scene *self, kin_entity entity, int32_t value) {
    return kin_commands_set(self->commands, entity,
                            &(kin_value){.field = self->value, .data = &value, .size = sizeof value}, 1);
}

static void assert_playback(const scene *self, kin_status status, size_t applied, size_t skipped, size_t failed) {
    kin_playback result;
    assert_int_equal(kin_commands_playback(self->commands, &result), status);
    assert_int_equal(result.applied, applied);
    assert_int_equal(result.skipped, skipped);
    assert_int_equal(result.failed, failed);
    assert_int_equal(kin_commands_count(self->commands), 0);
}

static void placeholders_stand_wherever_an_entity_goes(void **state) {
    const scene *self = *state;
    kin_entity parent, child;
    OK(kin_commands_spawn(self->commands, NULL, 0, 0, &parent));
    char text[] = "first";
    note notes[] = {{parent, {text, 5}}};
    kin_value values[] = {{.type = self->parent, .data = &parent, .size = sizeof parent},
                          {.type = self->notes, .data = notes, .size = sizeof notes}};
    OK(kin_commands_spawn(self->commands, values, 2, 0, &child));
    OK(record_health(self, child, 7));
    text[0] = 'X';
    assert_true(kin_is_placeholder(child));
    assert_int_equal(kin_commands_resolve(self->commands, child), 0);
    assert_int_equal(kin_world_count(self->world), 0);

    assert_playback(self, KIN_OK, 3, 0, 0);
    kin_entity real_parent = kin_commands_resolve(self->commands, parent);
    kin_entity real_child = kin_commands_resolve(self->commands, child);
    const note *stored = kin_buffer_read(self->world, real_child, self->notes, 0);
    assert_int_equal(kin_link_at(self->world, real_parent, self->children, 0), real_child);
    assert_int_equal(stored->about, real_parent);
    assert_string_equal(stored->text.bytes, "first");
    assert_int_equal(*(const int32_t *)kin_field_read(self->world, real_child, self->value), 7);

    OK(kin_commands_destroy(self->commands, child));
    assert_playback(self, KIN_OK, 1, 0, 0);
    assert_false(kin_alive(self->world, real_child));
}

static void other_placeholders_and_bad_values_are_refused(void **state) {
    const scene *self = *state;
    kin_commands *other;
    kin_entity foreign, cleared, entity = spawn(self);
    OK(kin_commands_new(self->world, &other));
    OK(kin_commands_spawn(other, NULL, 0, 0, &foreign));
    OK(kin_commands_spawn(self->commands, NULL, 0, 0, &cleared));
    kin_commands_clear(self->commands);

    assert_int_equal(kin_commands_destroy(self->commands, foreign), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_commands_relate(self->commands, entity, self->parent, cleared), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_commands_relate(self->commands, entity, self->health, entity), KIN_ERR_TYPE);
    assert_int_equal(kin_commands_remove(self->commands, entity, 99), KIN_ERR_TYPE);
    assert_int_equal(kin_commands_set(self->commands, entity, &(kin_value){.field = 99}, 1), KIN_ERR_FIELD);
    assert_int_equal(kin_commands_set(self->commands, entity, &(kin_value){.type = self->parent}, 1), KIN_ERR_ARGUMENT);
    kin_value too_short = {.type = self->health, .data = "x", .size = 1};
    assert_int_equal(kin_commands_set(self->commands, entity, &too_short, 1), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_commands_count(self->commands), 0);
    kin_commands_free(other);
}

static void commands_that_come_too_late_are_skipped(void **state) {
    const scene *self = *state;
    kin_entity gone = spawn(self), kept = spawn(self), orphan;
    kin_value link = {.type = self->parent, .data = &gone, .size = sizeof gone};
    OK(record_health(self, gone, 1));
    OK(kin_commands_relate(self->commands, kept, self->parent, gone));
    OK(kin_commands_spawn(self->commands, &link, 1, 0, &orphan));
    OK(record_health(self, orphan, 2));
    OK(record_health(self, kept, 3));
    OK(kin_destroy(self->world, gone));
    kin_entity successor = spawn(self);

    assert_playback(self, KIN_OK, 1, 4, 0);
    assert_false(kin_has(self->world, successor, self->health));
    assert_true(kin_has(self->world, kept, self->health));
    assert_int_equal(kin_world_count(self->world), 2);
}

static void a_failure_does_not_stop_the_rest(void **state) {
    const scene *self = *state;
    kin_entity a = spawn(self), b = spawn(self);
    OK(kin_commands_relate(self->commands, a, self->parent, b));
    OK(kin_commands_relate(self->commands, b, self->parent, a));
    OK(record_health(self, b, 3));
    assert_playback(self, KIN_ERR_CYCLE, 2, 0, 1);
    assert_non_null(strstr(kin_world_error(self->world, KIN_ERR_CYCLE), "Parent"));
    assert_true(kin_has(self->world, b, self->health));
}

static void values_follow_redeclared_fields_by_name(void **state) {
    static const kin_field_desc health[] = {{.name = "armour", .scalar = KIN_U8}, {.name = "value", .scalar = KIN_F64}};
    static const kin_field_desc notes[] = {{.name = "text", .scalar = KIN_STRING}};
    const scene *self = *state;
    kin_entity entity = spawn(self);
    note two[] = {{entity, {"a", 1}}, {entity, {"b", 1}}};
    OK(record_health(self, entity, 12));
    OK(kin_commands_set(self->commands, entity, &(kin_value){self->notes, 0, two, .size = sizeof two}, 1));
    kin_test_declare(self->world, DESC(.name = "Health", .fields = health, .field_count = 2));
    kin_test_declare(self->world, DESC(.name = "Notes", .kind = KIN_BUFFER, .fields = notes, .field_count = 1));

    assert_playback(self, KIN_OK, 2, 0, 0);
    kin_field value = kin_field_find(self->world, self->health, "value");
    assert_true(*(const double *)kin_field_read(self->world, entity, value) == 12);
    assert_string_equal(((const kin_text *)kin_buffer_read(self->world, entity, self->notes, 1))->bytes, "b");
}

static kin_status record_and_free(void *context, const kin_hook_call *call) {
    const scene *self = context;
    assert_int_equal(kin_commands_playback(self->commands, NULL), KIN_ERR_BUSY);
    OK(kin_commands_destroy(self->commands, call->entity));
    kin_commands_free(self->commands);
    return KIN_OK;
}

static void a_hook_may_record_into_the_buffer_and_free_it(void **state) {
    scene *self = *state;
    kin_observer observer;
    kin_entity entity = spawn(self);
    kin_hooks hooks = {.on_add = record_and_free, .context = self};
    OK(kin_observe(self->world, self->health, &hooks, &observer));
    OK(record_health(self, entity, 1));
    OK(record_health(self, entity, 2));
    OK(kin_commands_playback(self->commands, NULL));
    assert_int_equal(*(const int32_t *)kin_field_read(self->world, entity, self->value), 2);
}

static void every_allocation_may_fail(void **state) {
    scene *self = *state;
    note notes[] = {{0, {"one", 3}}, {0, {"two", 3}}};
    kin_value value = {.type = self->notes, .data = notes, .size = sizeof notes};
    size_t failing = 0;
    do {
        kin_entity placeholder;
        kin_commands_clear(self->commands);
        size_t before = kin_world_count(self->world);
        kin_test_heap_fail_at(&self->heap, ++failing);
        kin_status status = kin_commands_spawn(self->commands, &value, 1, 0, &placeholder);
        assert_int_equal(kin_commands_count(self->commands), status == KIN_OK);
        if (status == KIN_OK) status = kin_commands_playback(self->commands, NULL);
        assert_true(status == KIN_OK || status == KIN_ERR_NOMEM);
        assert_int_equal(kin_world_count(self->world), before + (status == KIN_OK));
    } while (self->heap.failures);
    kin_test_heap_fail_at(&self->heap, 0);
    assert_true(failing > 4);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_scene, close_scene)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(placeholders_stand_wherever_an_entity_goes),
        TEST(other_placeholders_and_bad_values_are_refused),
        TEST(commands_that_come_too_late_are_skipped),
        TEST(a_failure_does_not_stop_the_rest),
        TEST(values_follow_redeclared_fields_by_name),
        TEST(a_hook_may_record_into_the_buffer_and_free_it),
        TEST(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
