/* Prefabs and nested entities from C, also with each allocation failed in turn, and the C form of the link rules. */
#include "support/fixture.h"

#include <string.h>

typedef struct stats {
    int32_t hp;
    kin_text name;
} stats;

typedef struct scene {
    kin_world *world;
    kin_type stats, path, in, contents, holds, club, goblin;
    kin_field hp, name, slot;
    kin_entity instance, stranger;
} scene;

static kin_status declare_goblin(scene *self, int32_t hp, const char *name, kin_type gained) {
    const kin_value values[] = {
        {.type = self->stats, .data = &(stats){hp, {name, strlen(name)}}, .size = sizeof(stats)},
        {.type = self->path, .data = (kin_text[]){{"inn", 3}}, .size = sizeof(kin_text)},
        TARGETS(self->contents, kin_nested(1), kin_nested(2)),
        TARGETS(self->holds, kin_nested(3)),
        {.type = self->holds, .field = self->slot, .data = &(kin_text){"hand", 4}, .size = sizeof(kin_text)},
        {.type = gained ? gained : self->path},
        {.type = self->club, .nested = 1},
        {.type = self->club, .nested = 2},
    };
    const kin_prefab_desc prefab = {.values = values, .value_count = sizeof values / sizeof *values};
    return kin_declare(self->world, DESC(.name = "Goblin", .kind = KIN_TAG, .prefab = &prefab), &self->goblin);
}

static scene open_scene(kin_world *world) {
    scene self = {.world = world};
    self.stats =
        kin_test_declare(world, DESC(.name = "Stats", FIELDS(FIELD("hp", KIN_I32), FIELD("name", KIN_STRING))));
    self.path = kin_test_declare(world, DESC(.name = "Path", .kind = KIN_BUFFER, FIELDS(FIELD("stop", KIN_STRING))));
    self.in = kin_test_declare(world, DESC(.name = "In", .kind = KIN_LINK, .rules.inverse = "Contents"));
    self.contents = kin_test_declare(world, DESC(.name = "Contents", .kind = KIN_LINKS, .rules.owns = true));
    self.holds = kin_test_declare(world, DESC(.name = "Holds", .kind = KIN_LINKS, FIELDS(FIELD("slot", KIN_STRING))));
    self.club = kin_test_declare(world, DESC(.name = "Club", .kind = KIN_TAG, .prefab = &(kin_prefab_desc){0}));
    self.hp = kin_field_find(world, self.stats, "hp");
    self.name = kin_field_find(world, self.stats, "name");
    self.slot = kin_link_field_find(world, self.holds, "slot");
    OK(declare_goblin(&self, 10, "old", 0));
    self.instance = kin_test_spawn(world, VALUES({.type = self.goblin}));
    self.stranger = kin_test_spawn(world, NULL, 0);
    return self;
}

static int32_t hp_of(const scene *self, kin_entity entity) {
    return *(const int32_t *)kin_field_read(self->world, entity, self->hp);
}

static void an_instance_gets_the_values_and_the_nested_entities(void **state) {
    scene self = open_scene(kin_test_world(state));
    kin_world *world = self.world;
    for (int32_t hp = 1; hp < 4; hp++) {
        kin_entity e =
            kin_test_spawn(world, VALUES({.type = self.goblin}, {.field = self.hp, .data = &hp, .size = sizeof hp}));
        assert_int_equal(hp_of(&self, e), hp);
        assert_string_equal(((const kin_text *)kin_field_read(world, e, self.name))->bytes, "old");
        assert_int_equal(kin_buffer_length(world, e, self.path), 1);
        assert_true(kin_has(world, kin_link_at(world, e, self.contents, 1), self.club));
        const kin_text *slot =
            kin_link_field_read(world, e, self.holds, kin_link_at(world, e, self.holds, 0), self.slot);
        assert_string_equal(slot->bytes, "hand");
    }
    assert_true(kin_type_describe(world, self.goblin)->is_prefab);

    size_t count = kin_world_count(world);
    OK(kin_set(world, self.stranger,
               VALUES({.type = self.goblin}, {.field = self.hp, .data = &(int32_t){5}, .size = 4},
                      TARGETS(self.contents, self.instance))));
    assert_int_equal(hp_of(&self, self.stranger), 5);
    kin_test_assert_targets(world, self.stranger, self.contents, IDS(self.instance));
    assert_int_equal(kin_world_count(world), count + 1);
}

static void malformed_nesting_is_refused(void **state) {
    scene self = open_scene(kin_test_world(state));
    kin_world *world = self.world;
    kin_value stray = {.type = self.club, .nested = 1}, own_holder = TARGETS(self.in, kin_nested(1));
    own_holder.nested = 1;
    size_t count = kin_world_count(world);
    REFUSED(world, kin_spawn(world, &stray, 1, 0, NULL), KIN_ERR_ARGUMENT, "not the target of any link");
    REFUSED(world, kin_spawn(world, VALUES(TARGETS(self.holds, kin_nested(1), kin_nested(1))), 0, NULL),
            KIN_ERR_ARGUMENT, "once");
    REFUSED(world, kin_spawn(world, VALUES(TARGETS(self.holds, kin_nested(0))), 0, NULL), KIN_ERR_ARGUMENT, "lower");
    REFUSED(world, kin_spawn(world, VALUES(TARGETS(self.holds, kin_nested(1)), own_holder), 0, NULL), KIN_ERR_ARGUMENT,
            "lower");
    REFUSED(world, kin_set(world, self.stranger, &stray, 1), KIN_ERR_ARGUMENT, "only a spawn");
    REFUSED(world, kin_link_add(world, self.stranger, self.in, kin_nested(1), 0), KIN_ERR_ARGUMENT, "no entity id");
    REFUSED(world, kin_declare(world, DESC(.name = "X", .prefab = &(kin_prefab_desc){0}), NULL), KIN_ERR_ARGUMENT,
            "only a tag");
    assert_int_equal(kin_world_count(world), count);
}

static kin_status change(scene *self, int step, kin_type gained) {
    kin_value goblin = {.type = self->goblin};
    switch (step) {
    case 0: return kin_spawn(self->world, &goblin, 1, 1, NULL);
    case 1: return kin_spawn_many(self->world, 40, &goblin, 1, 2, NULL);
    case 2:
        return kin_spawn(self->world, VALUES(TARGETS(self->in, kin_nested(1)), {.type = self->goblin, .nested = 1}), 3,
                         NULL);
    case 3: return kin_add(self->world, self->stranger, self->goblin);
    default: return declare_goblin(self, 20, "new", gained);
    }
}

static void save(kin_world *world, kin_snapshot *snapshot) {
    OK(kin_world_validate(world));
    OK(kin_save(world, NULL, snapshot));
}

static void a_failed_allocation_changes_nothing(void **state) {
    scene self = open_scene(kin_test_world(state));
    kin_test_heap *heap = &((kin_fixture *)*state)->heap;
    kin_type gained = kin_test_declare(self.world, DESC(.name = "Angry", .kind = KIN_TAG));
    for (int step = 0; step < 5; step++) {
        kin_snapshot before = {0}, after = {0};
        save(self.world, &before);
        size_t failing = 1;
        for (;; failing++) {
            /* Trimming leaves nothing to reclaim, so the call does not retry after the failed allocation. */
            kin_world_trim(self.world);
            kin_test_heap_fail_at(heap, failing);
            kin_status status = change(&self, step, gained);
            kin_test_heap_fail_at(heap, 0);
            if (status == KIN_OK) break;
            assert_int_equal(status, KIN_ERR_NOMEM);
            save(self.world, &after);
            assert_int_equal(after.size, before.size);
            assert_memory_equal(after.bytes, before.bytes, before.size);
        }
        assert_true(failing > 5);
        kin_snapshot_free(self.world, &before);
        kin_snapshot_free(self.world, &after);
    }
    assert_int_equal(hp_of(&self, self.stranger), 20);
    assert_true(kin_has(self.world, self.instance, gained));
}

static kin_status refuse_or_fail(void *fails, const kin_hook_call *call) {
    return *(bool *)fails ? kin_hook_error(call->world, "no way") : KIN_ERR_REFUSED;
}

static void can_add_refuses_or_fails(void **state) {
    kin_world *world = kin_test_world(state);
    kin_entity e = kin_test_spawn(world, NULL, 0);
    bool fails = false;
    kin_type likes = kin_test_declare(
        world, DESC(.name = "Likes", .kind = KIN_LINKS, .hooks = {.can_add = refuse_or_fail, .context = &fails}));
    REFUSED(world, kin_link_add(world, e, likes, e, 0), KIN_ERR_REFUSED, "can_add of Likes");
    assert_int_equal(kin_link_add_all(world, e, likes, &e, 1, KIN_LINK_SKIP_REFUSED), KIN_EXISTS);
    fails = true;
    REFUSED(world, kin_link_add(world, e, likes, e, 0), KIN_ERR_RULE, "no way");
    REFUSED(world, kin_link_add_all(world, e, likes, &e, 1, KIN_LINK_SKIP_REFUSED), KIN_ERR_HOOK, "no way");
    assert_false(kin_has(world, e, likes));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(an_instance_gets_the_values_and_the_nested_entities),
        WORLD_TEST(malformed_nesting_is_refused),
        WORLD_TEST(a_failed_allocation_changes_nothing),
        WORLD_TEST(can_add_refuses_or_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
