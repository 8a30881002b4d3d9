/* Values that pass between C and Lua on one world, and the options of a host's loads. */
#include "kin/host.h"
#include "support/test.h"

#include <lua.h>
#include <stdio.h>
#include <string.h>

#define SAVE_PATH "host-values on " LUA_VERSION ".kin"

#define assert_ok(status) assert_int_equal(status, KIN_OK)
#define assert_eval(host, source)                                                                                      \
    if (kin_host_eval(host, source) != KIN_OK) fail_msg("%s", kin_host_error(host))

static int open_host(void **state) {
    kin_host *host;
    assert_ok(kin_host_new(NULL, &host));
    assert_eval(host, "world:object('Thing'); world:component('Box', { item = 'any' })\n"
                      "world:buffer('Bag', { item = 'any' }); world:event('Sent', { item = 'any' })\n"
                      "world:receiver('Sent', 'sent'); world:component('Asset', { hash = 'i64' })\n"
                      "e = world:spawn { Thing = 'a value of Lua', Box = {}, Bag = {}, Asset = {} }");
    *state = host;
    return 0;
}

static int close_host(void **state) {
    return kin_host_free(*state) != KIN_OK;
}

static kin_entity first_entity(kin_world *world) {
    kin_query query;
    assert_ok(kin_query_init(&query, world, NULL, 0));
    return kin_query_first(&query);
}

/* Stores the handle in every way that there is, and expects the same status from each. */
static void store_everywhere(kin_world *world, kin_object handle, kin_status expected) {
    kin_entity entity = first_entity(world), made;
    kin_commands *commands;
    assert_ok(kin_commands_new(world, &commands));
    const char *const names[] = {"Thing", "Box"};
    for (size_t i = 0; i < 2; i++) {
        kin_value value = {.type = kin_type_find(world, names[i]), .data = &handle, .size = sizeof handle};
        assert_int_equal(kin_spawn(world, &value, 1, 0, &made), expected);
        assert_int_equal(kin_spawn_many(world, 3, &value, 1, 0, NULL), expected);
        assert_int_equal(kin_clone(world, entity, &value, 1, &made), expected);
        assert_int_equal(kin_commands_spawn(commands, &value, 1, 0, &made), expected);
        assert_int_equal(kin_commands_set(commands, entity, &value, 1), expected);
    }
    kin_field item = kin_field_find(world, kin_type_find(world, "Box"), "item");
    kin_type type;
    assert_int_equal(kin_set_field(world, entity, item, &handle, sizeof handle), expected);
    assert_int_equal(kin_buffer_insert(world, entity, kin_type_find(world, "Bag"), 0, &handle, sizeof handle),
                     expected);
    assert_int_equal(kin_send(world, kin_event_find(world, "Sent"), &handle, sizeof handle), expected);
    assert_int_equal(kin_resource_set(world, &(kin_resource){.name = "held", .object = handle}), expected);
    assert_int_equal(kin_declare(world, &(kin_type_desc){"Own", KIN_OBJECT, .default_object = handle}, &type),
                     expected);
    kin_commands_free(commands);
}

static void handles_of_c_are_refused(void **state) {
    kin_world *world = kin_host_world(*state);
    kin_object of_lua;
    assert_ok(kin_get(world, first_entity(world), kin_type_find(world, "Thing"), &of_lua, sizeof of_lua));
    kin_world_set_object_ops(world, NULL);
    const kin_object handles[] = {
        1, 777, (uintptr_t)world, UINT64_C(1) << 63 | 1, UINT64_MAX, of_lua + 100000, of_lua + (UINT64_C(99) << 32)};
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++) {
        store_everywhere(world, handles[i], KIN_ERR_ARGUMENT);
        assert_non_null(strstr(kin_world_error(world, KIN_ERR_ARGUMENT), "Lua values"));
    }
    assert_eval(*state, "assert(world:validate() and world:count() == 1 and world:resource('held') == nil)\n"
                        "assert(world:get(e, 'Thing') == 'a value of Lua' and world:get(e, 'Box').item == nil)");
}

static void c_may_copy_the_handles_of_lua(void **state) {
    kin_world *world = kin_host_world(*state);
    kin_object handle;
    assert_ok(kin_get(world, first_entity(world), kin_type_find(world, "Thing"), &handle, sizeof handle));
    store_everywhere(world, handle, KIN_OK);
    assert_eval(*state, "assert(world:resource('held') == 'a value of Lua')\n"
                        "assert(world:get(e, 'Box').item == 'a value of Lua')");
}

static kin_status encode(void *calls, const kin_object_site *site, kin_object object, kin_text *bytes) {
    (void)site, (void)object;
    ++*(int *)calls;
    *bytes = (kin_text){"c", 1};
    return KIN_OK;
}

static kin_status decode(void *calls, const kin_object_site *site, kin_text bytes, kin_object *object) {
    (void)site, (void)bytes;
    ++*(int *)calls;
    *object = 1;
    return KIN_OK;
}

static void a_codec_of_c_never_meets_the_values_of_lua(void **state) {
    kin_world *world = kin_host_world(*state);
    int calls = 0;
    kin_object_codec codec = {encode, decode, &calls};
    assert_int_equal(kin_save_file(world, &(kin_save_desc){.codec = codec}, SAVE_PATH), KIN_ERR_ARGUMENT);
    assert_ok(kin_host_save_file(*state, SAVE_PATH));
    assert_int_equal(kin_load_file(world, SAVE_PATH, &(kin_load_desc){.codec = codec}), KIN_ERR_ARGUMENT);
    assert_non_null(strstr(kin_world_error(world, KIN_ERR_ARGUMENT), "kin_host_load_file"));
    assert_int_equal(calls, 0);
    assert_int_equal(remove(SAVE_PATH), 0);
}

static void an_i64_of_c_survives_a_save(void **state) {
    kin_world *world = kin_host_world(*state);
    kin_field hash = kin_field_find(world, kin_type_find(world, "Asset"), "hash");
    const int64_t wide = INT64_MIN + 1;
    assert_ok(kin_set_field(world, first_entity(world), hash, &wide, sizeof wide));
    assert_eval(*state, "assert(world:validate() and world:load(world:save()))\n"
                        "local ok, dump = pcall(world.dump, world, e)\n"
                        "assert(jit and not ok or dump.Asset.hash == math.mininteger + 1)");
    assert_memory_equal(kin_field_read(world, first_entity(world), hash), &wide, sizeof wide);
}

static void a_load_takes_options(void **state) {
    kin_host *host;
    assert_eval(*state, "world:system('s', { update = function() end }); world:enable('s', false)");
    assert_ok(kin_host_save_file(*state, SAVE_PATH));
    assert_ok(kin_host_new(NULL, &host));
    assert_eval(host, "world:object('Thing'); world:system('s', { update = function() error('enabled') end })");
    assert_int_equal(kin_host_load_file_with(host, SAVE_PATH, NULL), KIN_ERR_SCRIPT);
    assert_ok(kin_host_load_file_with(host, SAVE_PATH, &(kin_host_load_desc){.skip_unknown = true}));
    assert_eval(host, "e = world:singleton('Thing'); world:set(e, 'Thing', 'kept')");

    kin_type keep = 99;
    kin_host_load_desc desc = {.skip_unknown = true, .enabled = true, .keep = &keep, .keep_count = 1};
    assert_int_equal(kin_host_load_file_with(host, SAVE_PATH, &desc), KIN_ERR_SCRIPT);
    keep = kin_type_find(kin_host_world(host), "Thing");
    assert_ok(kin_host_load_file_with(host, SAVE_PATH, &desc));
    assert_eval(host, "assert(world:get(e, 'Thing') == 'kept')");
    assert_ok(kin_host_update(host, 1));
    assert_ok(kin_host_free(host));
    assert_int_equal(remove(SAVE_PATH), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(handles_of_c_are_refused, open_host, close_host),
        cmocka_unit_test_setup_teardown(c_may_copy_the_handles_of_lua, open_host, close_host),
        cmocka_unit_test_setup_teardown(a_codec_of_c_never_meets_the_values_of_lua, open_host, close_host),
        cmocka_unit_test_setup_teardown(an_i64_of_c_survives_a_save, open_host, close_host),
        cmocka_unit_test_setup_teardown(a_load_takes_options, open_host, close_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
