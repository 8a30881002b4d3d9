/* Shared objects, `keep` and `enabled`, through the public C API. */
#include <string.h>

#include "support/fixture.h"
#include "support/scene.h"

enum {
    ENTITY_COUNT = 1500
};

/* A codec whose every decoding makes another object. */
typedef struct factory {
    kin_scene *scene; /* counts the objects, if not NULL */
    kin_object last;
} factory;

static kin_status encode(void *context, const kin_object_site *site, kin_object object, kin_text *bytes) {
    (void)context, (void)site, (void)object;
    *bytes = (kin_text){"object", 6};
    return KIN_OK;
}

static kin_status decode(void *context, const kin_object_site *site, kin_text bytes, kin_object *object) {
    (void)site;
    factory *self = context;
    assert_string_equal(bytes.bytes, "object");
    if (self->scene) self->scene->objects++;
    *object = ++self->last;
    return KIN_OK;
}

static kin_status save_and_load(kin_world *world, factory *maker) {
    kin_snapshot snapshot = {0};
    kin_object_codec codec = {encode, decode, maker};
    kin_status status = kin_save(world, &(kin_save_desc){.codec = codec}, &snapshot);
    if (status == KIN_OK) status = kin_load(world, snapshot.bytes, snapshot.size, &(kin_load_desc){.codec = codec});
    kin_snapshot_free(world, &snapshot);
    return status;
}

static kin_object object_of(kin_world *world, kin_entity entity, kin_type type, const char *field) {
    return *(const kin_object *)kin_field_read(world, entity, kin_field_find(world, type, field));
}

static void one_handle_is_decoded_once_even_if_memory_runs_out(void **state) {
    (void)state;
    kin_test_heap heap = {0};
    kin_scene scene;
    kin_scene_open(&scene, &(kin_world_desc){.allocator = KIN_TEST_ALLOCATOR(&heap)}, 0);
    kin_world *world = scene.world;
    kin_entity entities[3];
    const kin_object handles[] = {1000, 1000, 2000};
    for (size_t i = 0; i < 3; i++)
        OK(kin_spawn(world, &(kin_value){scene.thing, .data = &handles[i], sizeof *handles}, 1, 0, &entities[i]));
    OK(kin_set_field(world, entities[2], kin_field_find(world, scene.name, "data"), handles, sizeof *handles));
    OK(kin_resource_set(world, &(kin_resource){.name = "shared", .object = handles[0], .save = true}));

    factory maker = {&scene, 0};
    size_t failing = 0;
    do {
        kin_test_heap_fail_at(&heap, ++failing);
        kin_status status = save_and_load(world, &maker);
        assert_true(status == KIN_OK || status == KIN_ERR_NOMEM);
        kin_object shared = object_of(world, entities[0], scene.thing, "value");
        assert_int_equal(object_of(world, entities[1], scene.thing, "value"), shared);
        assert_int_equal(object_of(world, entities[2], scene.name, "data"), shared);
        assert_int_equal(kin_resource_find(world, "shared")->object, shared);
        assert_int_not_equal(object_of(world, entities[2], scene.thing, "value"), shared);
    } while (heap.failures > 0);
    assert_in_range(object_of(world, entities[0], scene.thing, "value"), maker.last - 1, maker.last);
    kin_scene_close(&scene);
    assert_int_equal(heap.bytes, 0);
}

static void without_ops_equal_numbers_are_shared_only_within_a_field(void **state) {
    (void)state;
    kin_world *world;
    kin_type type;
    static kin_entity ids[ENTITY_COUNT];
    const kin_field_desc fields[] = {{.name = "texture", .scalar = KIN_ANY}, {.name = "sound", .scalar = KIN_ANY}};
    const kin_object handles[] = {7, 7};
    OK(kin_world_new(NULL, &world));
    OK(kin_declare(world, &(kin_type_desc){"Assets", KIN_COMPONENT, fields, 2, .version = 0}, &type));
    OK(kin_spawn_many(world, ENTITY_COUNT, &(kin_value){type, .data = handles, sizeof handles}, 1, 0, ids));
    factory maker = {NULL, 0};
    OK(save_and_load(world, &maker));
    assert_int_equal(maker.last, 2);
    assert_int_equal(object_of(world, ids[ENTITY_COUNT - 1], type, "texture"), 1);
    assert_int_equal(object_of(world, ids[ENTITY_COUNT - 1], type, "sound"), 2);
    kin_world_free(world);
}

static void a_load_keeps_types_and_enables_systems(void **state) {
    (void)state;
    kin_scene scene;
    kin_snapshot snapshot = {0};
    kin_scene_open(&scene, NULL, 0);
    kin_scene_populate(&scene);
    kin_scene_save(&scene, &snapshot);
    kin_world *world = scene.world;
    kin_entity entity = scene.entities[0];
    OK(kin_set(world, entity, &(kin_value){scene.thing, .data = &(kin_object){99}, sizeof(kin_object)}, 1));
    OK(kin_system_enable(world, "tick", false));

    const struct {
        kin_load_desc desc;
        kin_status status;
    } attempts[] = {
        {{.keep = &scene.parent, .keep_count = 1}, KIN_ERR_TYPE},
        {{.keep = &(kin_type){999}, .keep_count = 1}, KIN_ERR_TYPE},
        {{.keep_count = 1}, KIN_ERR_ARGUMENT},
        {{.as_new = true, .enabled = true}, KIN_ERR_ARGUMENT},
        {{.enabled = true, .keep = &scene.thing, .keep_count = 1}, KIN_OK},
    };
    for (size_t i = 0; i < sizeof attempts / sizeof *attempts; i++) {
        kin_system_info tick;
        kin_status status = kin_load_with(world, snapshot.bytes, snapshot.size, &attempts[i].desc, &scene.host);
        assert_int_equal(status, attempts[i].status);
        assert_true(kin_system_find(world, "tick", &tick) && tick.enabled == (status == KIN_OK));
        assert_int_equal(object_of(world, entity, scene.thing, "value"), 99);
    }
    kin_snapshot_free(world, &snapshot);
    kin_scene_close(&scene);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_handle_is_decoded_once_even_if_memory_runs_out),
        cmocka_unit_test(without_ops_equal_numbers_are_shared_only_within_a_field),
        cmocka_unit_test(a_load_keeps_types_and_enables_systems),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
