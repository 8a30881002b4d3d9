/* Declaring types, alone and in transactions, and observing them. */
#include "kin/unstable/declaring.h"
#include "kin/unstable/world_layout.h"
#include "support/fixture.h"

#include <stdio.h>
#include <string.h>

static kin_observer chosen;

static void refuse(kin_world *world, const kin_type_desc *desc, kin_status status, const char *part) {
    kin_type type = 1;
    REFUSED(world, kin_declare(world, desc, &type), status, part);
    assert_int_equal(type, 0);
}

static kin_entity spawn_with(kin_world *world, kin_type type) {
    return kin_test_spawn(world, &(kin_value){.type = type}, type != 0);
}

static kin_status note(kin_fixture *game, char letter) {
    game->log[strlen(game->log)] = letter;
    return KIN_OK;
}

static void expect(kin_fixture *game, const char *log) {
    assert_string_equal(game->log, log);
    memset(game->log, 0, sizeof game->log);
}

static kin_status note_a(void *game, const kin_hook_call *call) {
    (void)call;
    return note(game, 'a');
}

static kin_status note_b(void *game, const kin_hook_call *call) {
    (void)call;
    return note(game, 'b');
}

static void note_settled(void *game) {
    note(game, 's');
}

static void copies_and_describes_a_declaration(void **state) {
    kin_world *world = kin_test_world(state);
    char name[] = "Body", guid[] = "id", field[] = "mass";
    double mass = 2.5;
    kin_type body =
        kin_test_declare(world, DESC(.name = name, .guid = guid, .version = 3, .transient = true,
                                     FIELDS(FIELD("flag", KIN_BOOL), {field, KIN_F64, .default_value = &mass})));
    name[0] = guid[0] = field[0] = '?';
    mass = 0;
    const kin_type_info *info = kin_type_describe(world, body);
    assert_string_equal(info->name, "Body");
    assert_string_equal(info->guid, "id");
    assert_true(body == 1 && info->version == 3 && info->transient && info->record.size == 16);
    assert_int_equal(kin_type_find(world, "Body"), body);

    kin_type owner = 0;
    kin_field handle = kin_field_find(world, body, "mass");
    assert_ptr_equal(kin_field_describe(world, handle, &owner), &info->record.fields[1]);
    assert_int_equal(owner, body);
    assert_true(*(const double *)kin_field_read(world, spawn_with(world, body), handle) == 2.5);
    assert_int_equal(kin_type_population(world, body), 1);

    kin_type brain = kin_test_declare(world, DESC(.name = "Brain", .kind = KIN_OBJECT, .default_object = 7));
    kin_field value = kin_field_find(world, brain, "value");
    assert_int_equal(*(const kin_object *)kin_field_read(world, spawn_with(world, brain), value), 7);
}

static void finds_nothing_for_unknown_names_and_ids(void **state) {
    kin_world *world = kin_test_world(state);
    assert_null(kin_field_describe(world, 1, NULL));
    kin_type tag = kin_test_declare(world, DESC(.name = "Tag", .kind = KIN_TAG));
    assert_int_equal(kin_type_find(world, "tag") | kin_type_find(world, NULL), 0);
    assert_int_equal(kin_field_find(world, tag, "x") | kin_field_find(world, tag, NULL) | kin_field_find(world, 9, "x"),
                     0);
    assert_true(!kin_type_describe(world, 0) && !kin_type_describe(world, tag + 1));
    assert_true(!kin_field_describe(world, 0, &tag) && !kin_field_describe(world, UINT32_MAX, NULL) && tag == 0);
    assert_int_equal(kin_type_population(world, UINT32_MAX), 0);
}

static void names_scalars_kinds_and_reasons(void **state) {
    (void)state;
    assert_string_equal(kin_scalar_name(KIN_U8), "u8");
    assert_string_equal(kin_scalar_name(KIN_ANY), "any");
    assert_string_equal(kin_kind_name(KIN_LINKS), "links");
    assert_string_equal(kin_reason_name(KIN_CLOSED), "closed");
    assert_true(!kin_scalar_name(KIN_ANY + 1) && !kin_kind_name(KIN_LINKS + 1) && !kin_reason_name(KIN_CLOSED + 1));
}

static void refuses_bad_descriptions(void **state) {
    kin_world *world = kin_test_world(state);
    char long_name[KIN_MAX_NAME_LENGTH + 2] = {0};
    memset(long_name, 'n', KIN_MAX_NAME_LENGTH + 1);
    const struct {
        const kin_type_desc *desc;
        const char *part;
    } cases[] = {
        {NULL, "name"},
        {DESC(.name = NULL), "name"},
        {DESC(.name = ""), "name"},
        {DESC(.name = long_name), "name"},
        {DESC(.name = "T", .guid = long_name), "guid"},
        {DESC(.name = "T", .kind = KIN_LINKS + 1), "kind"},
        {DESC(.name = "T", .field_count = 1), "missing"},
        {DESC(.name = "T", FIELDS(FIELD("x", KIN_I8), FIELD("x", KIN_I8))), "two fields"},
        {DESC(.name = "T", .kind = KIN_TAG, FIELDS(FIELD("x", KIN_I8))), "fields"},
        {DESC(.name = "T", .default_object = 1), "object"},
        {DESC(.name = "T", .rules.owns = true), "link"},
        {DESC(.name = "T", .kind = KIN_LINK, .rules.inverse = ""), "inverse"},
        {DESC(.name = "T", .kind = KIN_LINK, .rules.ordered = true), "ordered"},
        {DESC(.name = "T", .kind = KIN_LINK, .rules.clone = KIN_CLONE_DEEP + 1), "clone"},
        {DESC(.name = "T", .kind = KIN_LINK, .rules.on_target_destroyed = KIN_TARGET_DESTROY + 1), "on_target"},
        {DESC(.name = "T", .kind = KIN_LINKS, .rules.on_target_destroyed = KIN_TARGET_DESTROY), "single"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        refuse(world, cases[i].desc, KIN_ERR_ARGUMENT, cases[i].part);
    assert_int_equal(kin_type_count(world), 0);
    kin_test_declare(world, DESC(.name = long_name + 1));
}

static void keeps_kinds_and_guids_apart(void **state) {
    kin_world *world = kin_test_world(state);
    kin_test_declare(world, DESC(.name = "A", .guid = "B"));
    kin_test_declare(world, DESC(.name = "A", .guid = "B"));
    kin_test_declare(world, DESC(.name = "B"));
    refuse(world, DESC(.name = "A", .kind = KIN_TAG), KIN_ERR_TYPE, "component");
    refuse(world, DESC(.name = "B", .guid = "B"), KIN_ERR_ARGUMENT, "belongs to A");
    refuse(world, DESC(.name = "C", .guid = "B"), KIN_ERR_ARGUMENT, "belongs to A");
}

static void stops_at_the_most_types(void **state) {
    kin_world *world = kin_test_world(state);
    char name[16];
    for (unsigned i = 1; i <= KIN_MAX_TYPES; i++) {
        (void)snprintf(name, sizeof name, "T%u", i);
        assert_int_equal(kin_test_declare(world, DESC(.name = name, .kind = KIN_TAG)), i);
    }
    refuse(world, DESC(.name = "More"), KIN_ERR_LIMIT, "65535");
    assert_int_equal(kin_test_declare(world, DESC(.name = "T40000", .kind = KIN_TAG)), 40000);
    kin_observer observer = 0;
    OK(kin_observe(world, KIN_MAX_TYPES, &(kin_hooks){.on_add = note_a, .context = *state}, &observer));
    spawn_with(world, KIN_MAX_TYPES);
    expect(*state, "a");
    assert_true(kin_unobserve(world, observer));
}

static void field_handles_follow_name_and_shape(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type type = kin_test_declare(world, DESC(.name = "T", FIELDS(FIELD("x", KIN_F32), FIELD("y", KIN_F32))));
    kin_field x = kin_field_find(world, type, "x"), y = kin_field_find(world, type, "y");
    kin_entity entity = spawn_with(world, type);
    const void *cell = kin_field_read(world, entity, y);

    kin_test_declare(world, DESC(.name = "T", FIELDS(FIELD("y", KIN_F32), FIELD("x", KIN_F32))));
    assert_int_equal(kin_field_describe(world, x, NULL)->offset, 0);
    assert_ptr_equal(kin_field_read(world, entity, y), cell);
    refuse(world, DESC(.name = "T", FIELDS(FIELD("y", KIN_F32), FIELD("y", KIN_F32))), KIN_ERR_ARGUMENT, "two");

    kin_test_declare(world, DESC(.name = "T", FIELDS(FIELD("y", KIN_F32), FIELD("x", KIN_F64))));
    assert_int_equal(kin_field_find(world, type, "y"), y);
    assert_true(!kin_field_describe(world, x, NULL) && !kin_field_read(world, entity, x));
    kin_test_declare(world, DESC(.name = "T", FIELDS(FIELD("x", KIN_F32))));
    assert_int_equal(kin_field_find(world, type, "x"), x);
}

static void a_transaction_seals_entities_until_it_ends(void **state) {
    kin_world *world = kin_test_world(state);
    assert_int_equal(kin_declare_commit(world), KIN_ERR_ARGUMENT);
    kin_declare_abort(world);
    OK(kin_declare_begin(world));
    assert_int_equal(kin_declare_begin(world), KIN_ERR_BUSY);
    kin_type tag = kin_test_declare(world, DESC(.name = "Tag", .kind = KIN_TAG));
    refuse(world, DESC(.name = "Tag"), KIN_ERR_TYPE, "tag");
    kin_entity entity = 0;
    assert_int_equal(kin_spawn(world, NULL, 0, 0, &entity), KIN_ERR_SEALED);
    kin_declare_on_commit(world, note_settled, *state);
    OK(kin_declare_commit(world));
    spawn_with(world, tag);
    kin_test_declare(world, DESC(.name = "Other"));
    expect(*state, "s");
}

static void an_undone_type_is_harmless_and_comes_back(void **state) {
    kin_world *world = kin_test_world(state);
    kin_hooks hooks = {.on_add = note_a, .context = *state};
    kin_entity entity = spawn_with(world, 0);
    OK(kin_declare_begin(world));
    kin_type type = kin_test_declare(world, DESC(.name = "T", .hooks = hooks, FIELDS(FIELD("x", KIN_I8))));
    kin_test_declare(world, DESC(.name = "T", .hooks = hooks, FIELDS(FIELD("x", KIN_I8), FIELD("y", KIN_I8))));
    kin_field x = kin_field_find(world, type, "x");
    OK(kin_observe(world, type, &hooks, NULL));
    kin_declare_on_commit(world, note_settled, *state);
    kin_declare_abort(world);
    assert_true(!kin_type_find(world, "T") && !kin_type_describe(world, type) && !kin_field_describe(world, x, NULL));
    assert_int_equal(kin_add(world, entity, type), KIN_ERR_TYPE);
    assert_int_equal(kin_layout_of(world)->hooked, 0);

    OK(kin_declare_begin(world));
    assert_int_not_equal(kin_test_declare(world, DESC(.name = "T", .kind = KIN_TAG)), type);
    kin_declare_abort(world);
    assert_int_equal(kin_test_declare(world, DESC(.name = "T", FIELDS(FIELD("x", KIN_I8)))), type);
    OK(kin_set_field(world, entity, x, &(int8_t){1}, 1));
    expect(*state, "");
}

static void a_broken_rule_undoes_the_transaction(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type boss = kin_test_declare(world, DESC(.name = "Boss", .kind = KIN_LINK));
    kin_entity ada = spawn_with(world, 0), bob = spawn_with(world, 0);
    OK(kin_link_add(world, ada, boss, bob, 0));
    OK(kin_link_add(world, bob, boss, ada, 0));
    const kin_type_desc *ruled = DESC(.name = "Boss", .kind = KIN_LINK, .rules = {.inverse = "Staff", .acyclic = true});
    OK(kin_declare_begin(world));
    kin_test_declare(world, ruled);
    kin_test_declare(world, DESC(.name = "Staff", .kind = KIN_LINKS));
    kin_declare_on_commit(world, note_settled, *state);
    assert_int_equal(kin_declare_commit(world), KIN_ERR_CYCLE);
    assert_true(!kin_type_find(world, "Staff") && !kin_type_describe(world, boss)->rules.acyclic);
    OK(kin_world_validate(world));

    OK(kin_link_remove(world, ada, boss, bob, 0));
    kin_type staff = kin_test_declare(world, DESC(.name = "Staff", .kind = KIN_LINKS));
    kin_test_declare(world, ruled);
    assert_int_equal(kin_link_at(world, ada, staff, 0), bob);
    assert_int_equal(kin_type_describe(world, staff)->inverse, boss);
    expect(*state, "");
}

static kin_status declares_in_a_hook(void *game, const kin_hook_call *call) {
    kin_world *world = call->world;
    OK(kin_add(world, call->entity, kin_test_declare(world, DESC(.name = "New", FIELDS(FIELD("x", KIN_I8))))));
    refuse(world, DESC(.name = "New"), KIN_ERR_BUSY, "new types");
    refuse(world, DESC(.name = "Fans", .kind = KIN_LINKS, .rules.inverse = "Likes"), KIN_ERR_BUSY, "Likes");
    assert_int_equal(kin_declare_begin(world), KIN_ERR_BUSY);
    return note(game, 'h');
}

static void a_hook_declares_only_new_types(void **state) {
    kin_world *world = kin_test_world(state);
    kin_entity entity = spawn_with(world, 0);
    kin_hooks hooks = {.on_add = declares_in_a_hook, .context = *state};
    OK(kin_link_add(world, entity, kin_test_declare(world, DESC(.name = "Likes", .kind = KIN_LINK, .hooks = hooks)),
                    entity, 0));
    expect(*state, "h");
    assert_true(kin_has(world, entity, kin_type_find(world, "New")));
}

static kin_status declares_in_a_walk(void *context, const kin_run *run) {
    kin_fixture *game = context;
    (void)run;
    kin_test_declare(game->world, DESC(.name = "New"));
    refuse(game->world, DESC(.name = "New"), KIN_ERR_FROZEN, "walked");
    assert_int_equal(kin_declare_begin(game->world), KIN_ERR_FROZEN);
    return note(game, 'w');
}

static void a_walk_declares_only_new_types(void **state) {
    kin_world *world = kin_test_world(state);
    spawn_with(world, 0);
    kin_query query;
    OK(kin_query_init(&query, world, NULL, 0));
    OK(kin_query_each_run(&query, declares_in_a_walk, *state));
    expect(*state, "w");
}

static void observers_follow_the_hook_and_outlast_it(void **state) {
    kin_fixture *game = *state;
    kin_world *world = game->world;
    kin_type tag =
        kin_test_declare(world, DESC(.name = "T", .kind = KIN_TAG, .hooks = {.on_add = note_a, .context = game}));
    OK(kin_observe(world, tag, &(kin_hooks){.on_add = note_b, .on_delete = note_b, .context = game}, &chosen));
    OK(kin_destroy(world, spawn_with(world, tag)));
    expect(game, "abb");
    kin_test_declare(world, DESC(.name = "T", .kind = KIN_TAG));
    spawn_with(world, tag);
    assert_true(kin_unobserve(world, chosen));
    assert_false(kin_unobserve(world, chosen) || kin_unobserve(world, 0));
    spawn_with(world, tag);
    expect(game, "b");
    assert_int_equal(kin_layout_of(world)->hooked, 0);
    assert_int_equal(kin_observe(world, tag + 1, &(kin_hooks){0}, NULL), KIN_ERR_TYPE);
    assert_int_equal(kin_observe(world, tag, NULL, NULL), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_observe(world, tag, &(kin_hooks){.copy_to = note_a}, NULL), KIN_ERR_ARGUMENT);
}

static kin_status takes_one_off(void *context, const kin_hook_call *call) {
    kin_fixture *game = context;
    return note(game, kin_unobserve(call->world, chosen) ? '+' : '-');
}

static void an_observer_taken_off_in_a_hook_is_not_called(void **state) {
    kin_fixture *game = *state;
    kin_world *world = game->world;
    kin_type tag = kin_test_declare(world, DESC(.name = "T", .kind = KIN_TAG));
    OK(kin_observe(world, tag, &(kin_hooks){.on_add = takes_one_off, .context = game}, NULL));
    OK(kin_observe(world, tag, &(kin_hooks){.on_add = note_a, .context = game}, &chosen));
    OK(kin_observe(world, tag, &(kin_hooks){.on_add = note_b, .context = game}, NULL));
    spawn_with(world, tag);
    spawn_with(world, tag);
    expect(game, "+b-b");
}

static void an_observer_runs_for_the_inverse_side(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type parent = kin_test_declare(world, DESC(.name = "Parent", .kind = KIN_LINK, .rules.inverse = "Children"));
    kin_type children = kin_test_declare(world, DESC(.name = "Children", .kind = KIN_LINKS));
    OK(kin_observe(world, children, &(kin_hooks){.on_add = note_a, .context = *state}, NULL));
    OK(kin_link_add(world, spawn_with(world, 0), parent, spawn_with(world, 0), 0));
    expect(*state, "a");
    kin_test_declare(world, DESC(.name = "Parent", .kind = KIN_LINK));
    assert_int_equal(kin_layout_of(world)->stores[parent]->hooked, 0);
}

static void a_world_can_be_freed_during_a_transaction(void **state) {
    kin_fixture *game = *state;
    spawn_with(game->world, kin_test_declare(game->world, DESC(.name = "T", FIELDS(FIELD("x", KIN_I8)))));
    OK(kin_declare_begin(game->world));
    kin_test_declare(game->world, DESC(.name = "T", FIELDS(FIELD("x", KIN_I16))));
    kin_world_free(game->world);
    assert_int_equal(game->heap.bytes, 0);
    OK(kin_world_new(NULL, &game->world));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(copies_and_describes_a_declaration),
        WORLD_TEST(finds_nothing_for_unknown_names_and_ids),
        WORLD_TEST(names_scalars_kinds_and_reasons),
        WORLD_TEST(refuses_bad_descriptions),
        WORLD_TEST(keeps_kinds_and_guids_apart),
        WORLD_TEST(stops_at_the_most_types),
        WORLD_TEST(field_handles_follow_name_and_shape),
        WORLD_TEST(a_transaction_seals_entities_until_it_ends),
        WORLD_TEST(an_undone_type_is_harmless_and_comes_back),
        WORLD_TEST(a_broken_rule_undoes_the_transaction),
        WORLD_TEST(a_hook_declares_only_new_types),
        WORLD_TEST(a_walk_declares_only_new_types),
        WORLD_TEST(observers_follow_the_hook_and_outlast_it),
        WORLD_TEST(an_observer_taken_off_in_a_hook_is_not_called),
        WORLD_TEST(an_observer_runs_for_the_inverse_side),
        WORLD_TEST(a_world_can_be_freed_during_a_transaction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
