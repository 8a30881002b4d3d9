/* Links, their rules and their hooks, through the C API. */
#include "support/fixture.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct family {
    kin_type parent;
    kin_type children;
} family;

static family declare_family(kin_world *world, kin_hooks hooks) {
    kin_link_rules rules = {"Children", KIN_TARGET_DESTROY, .acyclic = true};
    kin_type parent = kin_test_declare(world, DESC("Parent", KIN_LINK, .rules = rules, .hooks = hooks));
    return (family){parent, kin_test_declare(world, DESC("Children", KIN_LINKS, .hooks = hooks))};
}

static void spawn_bare(kin_world *world, kin_entity *ids, size_t count) {
    OK(kin_spawn_many(world, count, NULL, 0, 0, ids));
}

static void both_sides_are_stored_before_their_hooks_run(void **state) {
    kin_world *world = kin_test_world(state);
    family types = declare_family(world, kin_test_logging_hooks(state));
    kin_entity e[3];
    spawn_bare(world, e, 3);
    OK(kin_link_add(world, e[2], types.parent, e[0], 0));
    kin_test_assert_log(state, "+Parent 2>0 +Children 0>2 ");
    assert_int_equal(kin_link_add(world, e[0], types.children, e[2], 0), KIN_EXISTS);
    OK(kin_link_add(world, e[1], types.children, e[2], 0));
    kin_test_assert_log(state, "-Parent 2>0 replaced -Children 0>2 removed +Children 1>2 +Parent 2>1 ");
    assert_false(kin_has(world, e[0], types.children));
    OK(kin_destroy(world, e[1]));
    kin_test_assert_log(state, "-Parent 2>1 destroyed -Children 1>2 target_destroyed ");
    assert_int_equal(kin_world_count(world), 1);
}

static void a_dependant_dies_before_all_that_it_depends_on(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type mark = kin_test_declare(world, DESC("Mark", KIN_TAG, .hooks = kin_test_logging_hooks(state)));
    kin_type owns = kin_test_declare(world, DESC("Owns", KIN_LINKS, .rules.owns = true));
    kin_entity e[4];
    OK(kin_spawn_many(world, 4, VALUES({.type = mark}), 0, e));
    kin_test_assert_log(state, "+Mark 0 +Mark 1 +Mark 2 +Mark 3 ");
    OK(kin_link_add_all(world, e[0], owns, IDS(e[1], e[2], e[3]), 0));
    OK(kin_link_add_all(world, e[1], owns, IDS(e[3], e[0]), 0));
    OK(kin_destroy(world, e[0]));
    kin_test_assert_log(state, "-Mark 3 destroyed -Mark 1 destroyed -Mark 2 destroyed -Mark 0 destroyed ");
}

static kin_status destroy_target(void *context, const kin_hook_call *call) {
    (void)context;
    kin_destroy(call->world, call->target);
    return KIN_OK;
}

static void long_chains_use_no_stack(void **state) {
    enum {
        LENGTH = 100000
    };
    kin_world *world = kin_test_world(state);
    family types = declare_family(world, (kin_hooks){0});
    kin_type next = kin_test_declare(world, DESC("Next", KIN_LINK, .hooks.on_delete = destroy_target));
    static kin_entity e[LENGTH];
    spawn_bare(world, e, LENGTH);
    for (int i = 1; i < LENGTH; i++)
        OK(kin_link_add(world, e[i], types.parent, e[i - 1], 0));
    REFUSED(world, kin_link_add(world, e[0], types.parent, e[LENGTH - 1], 0), KIN_ERR_CYCLE, " -> ... -> ");
    kin_entities reached = {0};
    OK(kin_link_walk(world, e[0], types.children, &reached));
    assert_int_equal(reached.count, LENGTH - 1);
    kin_entities_free(world, &reached);
    OK(kin_destroy(world, e[0]));
    assert_int_equal(kin_world_count(world), 0);

    spawn_bare(world, e, LENGTH);
    for (int i = 1; i < LENGTH; i++)
        OK(kin_link_add(world, e[i - 1], next, e[i], 0));
    OK(kin_destroy(world, e[0]));
    assert_int_equal(kin_world_count(world), 0);
}

static void a_cycle_is_refused_with_its_path(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type needs = kin_test_declare(world, DESC("Needs", KIN_LINKS, .rules.acyclic = true));
    kin_entity e[4];
    spawn_bare(world, e, 4);
    OK(kin_link_add_all(world, e[0], needs, IDS(e[3], e[1]), 0));
    OK(kin_link_add_all(world, e[1], needs, IDS(e[3], e[2]), 0));
    char path[128];
    (void)snprintf(path, sizeof path, ": %" PRIu64 " -> %" PRIu64 " -> %" PRIu64 " -> %" PRIu64, e[2], e[0], e[1],
                   e[2]);
    REFUSED(world, kin_link_add_all(world, e[2], needs, IDS(e[3], e[0]), 0), KIN_ERR_CYCLE, path);
    assert_false(kin_has(world, e[2], needs));
    OK(kin_link_add(world, e[2], needs, e[3], 0));
}

static void a_list_keeps_the_order_that_it_is_given(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type likes = kin_test_declare(world, DESC("Likes", KIN_LINKS, .hooks = kin_test_logging_hooks(state)));
    kin_entity e[5];
    spawn_bare(world, e, 5);
    OK(kin_link_add_all(world, e[0], likes, IDS(e[1], e[2], e[1], e[3]), 0));
    kin_test_assert_log(state, "+Likes 0>1 +Likes 0>2 +Likes 0>3 ");
    REFUSED(world, kin_link_add_all(world, e[0], likes, IDS(e[4], e[1]), KIN_LINK_STRICT), KIN_ERR_DUPLICATE, "twice");
    OK(kin_set(world, e[0], VALUES(TARGETS(likes, e[4], e[3], e[1]))));
    kin_test_assert_log(state, "-Likes 0>2 removed +Likes 0>4 ");
    kin_test_assert_targets(world, e[0], likes, IDS(e[4], e[3], e[1]));
    REFUSED(world, kin_link_reorder(world, e[0], likes, IDS(e[1], e[1], e[3])), KIN_ERR_ARGUMENT, "each target once");
    REFUSED(world, kin_link_reorder(world, e[0], likes, IDS(e[1], e[2], e[3])), KIN_ERR_ARGUMENT, "each target once");
    OK(kin_link_reorder(world, e[0], likes, IDS(e[1], e[3], e[4])));
    OK(kin_link_remove(world, e[0], likes, e[1], KIN_LINK_SWAP | KIN_LINK_QUIET));
    kin_test_assert_targets(world, e[0], likes, IDS(e[4], e[3]));
    OK(kin_link_clear(world, e[0], likes));
    kin_test_assert_log(state, "-Likes 0>4 removed -Likes 0>3 removed ");
    assert_true(kin_has(world, e[0], likes));
    assert_int_equal(kin_link_remove(world, e[0], likes, e[1], KIN_LINK_TIDY), KIN_MISSING);
    assert_false(kin_has(world, e[0], likes));
}

static void calls_check_the_kind_of_their_type(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type tag = kin_test_declare(world, DESC("Tag", KIN_TAG));
    kin_type link = kin_test_declare(world, DESC("Link", KIN_LINK, .rules.inverse = "Later"));
    kin_entity e = kin_test_spawn(world, VALUES({.type = tag}));
    kin_entities ids = {0};
    REFUSED(world, kin_link_add(world, e, tag, e, 0), KIN_ERR_TYPE, "Tag is of the kind \"tag\"");
    REFUSED(world, kin_link_remove(world, e, tag, e, 0), KIN_ERR_TYPE, "a link type");
    REFUSED(world, kin_link_sources(world, e, tag, &ids), KIN_ERR_TYPE, "a link type");
    REFUSED(world, kin_link_walk(world, e, 0, &ids), KIN_ERR_TYPE, "no type");
    REFUSED(world, kin_deep_destroy(world, e, tag), KIN_ERR_TYPE, "a link type");
    REFUSED(world, kin_link_clear(world, e, link), KIN_ERR_TYPE, "a list");
    REFUSED(world, kin_link_add(world, e, link, e, 0), KIN_ERR_RULE, "until its inverse Later is declared");
    assert_int_equal(kin_link_count(world, e, tag), 0);
    assert_int_equal(kin_link_capacity(world, e, link), 0);
    assert_false(kin_link_find(world, e, tag, e, NULL));
}

static void a_refusal_does_not_repeat_an_earlier_message(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type path = kin_test_declare(world, DESC("Path", KIN_BUFFER, FIELDS(FIELD("x", KIN_F32))));
    kin_type link = kin_test_declare(world, DESC("Link", KIN_LINK));
    kin_entity e = kin_test_spawn(world, NULL, 0);
    REFUSED(world, kin_add(world, e, link), KIN_ERR_ARGUMENT, "Link needs a target");
    REFUSED(world, kin_buffer_insert(world, e, path, 0, NULL, 0), KIN_ERR_ARGUMENT, "invalid argument");
    REFUSED(world, kin_link_clear(world, e, path), KIN_ERR_TYPE, "a list");
    REFUSED(world, kin_buffer_clear(world, e, link), KIN_ERR_TYPE, "a buffer");
    REFUSED(world, kin_observe(world, 0, &(kin_hooks){0}, NULL), KIN_ERR_TYPE, "no type");
}

static void new_rules_are_applied_to_old_links_or_refused(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type parent = kin_test_declare(world, DESC("Parent", KIN_LINK));
    kin_type heir = kin_test_declare(world, DESC("Heir", KIN_LINK));
    kin_entity e[6];
    spawn_bare(world, e, 6);
    const int parents[] = {1, 0, 0, 5, 3};
    for (int i = 0; i < 5; i++)
        OK(kin_link_add(world, e[i], parent, e[parents[i]], 0));
    OK(kin_destroy(world, e[5]));
    kin_type same;
    REFUSED(world, kin_declare(world, DESC("Parent", KIN_LINK, .rules.inverse = "Heir"), &same), KIN_ERR_RULE,
            "whose single Heir");
    REFUSED(world,
            kin_declare(world, DESC("Parent", KIN_LINK, .rules = {NULL, KIN_TARGET_DESTROY, .acyclic = true}), &same),
            KIN_ERR_CYCLE, "Parent is acyclic");
    assert_int_equal(kin_type_population(world, heir), 0);
    kin_test_assert_targets(world, e[3], parent, IDS(e[5]));

    OK(kin_remove(world, e[0], parent));
    family types = declare_family(world, (kin_hooks){0});
    kin_test_assert_targets(world, e[0], types.children, IDS(e[1], e[2]));
    assert_int_equal(kin_world_count(world), 3);
    REFUSED(world, kin_declare(world, DESC("Heir", KIN_LINK, .rules.inverse = "Children"), &same), KIN_ERR_RULE,
            "both Parent and Heir");
    REFUSED(world, kin_declare(world, DESC("Heir", KIN_LINK, .rules = {"Heir", .acyclic = true}), &same), KIN_ERR_RULE,
            "its own inverse");
}

static kin_status complain(void *context, const kin_hook_call *call) {
    ++*(int *)context;
    kin_link_add(call->world, call->entity, 0, 0, 0); /* leaves a message of its own */
    return kin_hook_error(call->world, *(int *)context == 1 ? "first" : "later");
}

static void the_first_failure_of_a_hook_is_reported_after_all_have_run(void **state) {
    kin_world *world = kin_test_world(state);
    int calls = 0;
    kin_type likes =
        kin_test_declare(world, DESC("Likes", KIN_LINKS, .hooks = {.on_add = complain, .context = &calls}));
    kin_entity e[3];
    spawn_bare(world, e, 3);
    REFUSED(world, kin_link_add_all(world, e[0], likes, e, 3, 0), KIN_ERR_HOOK, "first");
    assert_int_equal(calls, 3);
    kin_test_assert_targets(world, e[0], likes, e, 3);
    REFUSED(world, kin_link_add(world, e[1], likes, e[0], 0), KIN_ERR_HOOK, "later");
}

static kin_status link_another(void *context, const kin_hook_call *call) {
    (void)context;
    kin_entity other;
    kin_status status = kin_spawn(call->world, NULL, 0, 0, &other);
    return status == KIN_OK ? kin_link_add(call->world, call->entity, call->type, other, 0) : status;
}

static void hooks_that_never_stop_are_stopped(void **state) {
    kin_world *world = kin_test_world(state);
    kin_type grows = kin_test_declare(world, DESC("Grows", KIN_LINKS, .hooks.on_add = link_another));
    kin_type clings = kin_test_declare(world, DESC("Clings", KIN_LINK, .hooks.on_delete = link_another));
    kin_entity e[2];
    spawn_bare(world, e, 2);
    REFUSED(world, kin_link_add(world, e[0], grows, e[1], 0), KIN_ERR_HOOK, "64 levels");
    assert_int_equal(kin_link_count(world, e[0], grows), KIN_MAX_HOOK_DEPTH);
    OK(kin_link_add(world, e[0], clings, e[0], 0));
    assert_int_equal(kin_link_add(world, e[0], clings, e[1], 0), KIN_ERR_TOO_DEEP);
}

static void closing_runs_every_hook(void **state) {
    kin_world *world = kin_test_world(state);
    family types = declare_family(world, kin_test_logging_hooks(state));
    kin_entity root = kin_test_spawn(world, NULL, 0);
    kin_test_spawn(world, VALUES(TARGETS(types.parent, root)));
    OK(kin_world_close(world));
    kin_test_assert_log(state, "+Parent 1>0 +Children 0>1 -Parent 1>0 closed -Children 0>1 closed ");
    assert_int_equal(kin_world_count(world), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(both_sides_are_stored_before_their_hooks_run),
        WORLD_TEST(a_dependant_dies_before_all_that_it_depends_on),
        WORLD_TEST(long_chains_use_no_stack),
        WORLD_TEST(a_cycle_is_refused_with_its_path),
        WORLD_TEST(a_list_keeps_the_order_that_it_is_given),
        WORLD_TEST(calls_check_the_kind_of_their_type),
        WORLD_TEST(a_refusal_does_not_repeat_an_earlier_message),
        WORLD_TEST(new_rules_are_applied_to_old_links_or_refused),
        WORLD_TEST(the_first_failure_of_a_hook_is_reported_after_all_have_run),
        WORLD_TEST(hooks_that_never_stop_are_stopped),
        WORLD_TEST(closing_runs_every_hook),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
