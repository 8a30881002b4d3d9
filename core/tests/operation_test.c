/*
 * Random operations on every kind of type. With each allocation failed in turn, a refused one must change nothing. With
 * hooks that make random changes themselves, observers must run exactly once for each addition and removal.
 */
#include "base/map.h"
#include "support/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LABEL = 1,
    MARK,
    THING,
    NOTES,
    FIRST_LINK,
    TYPE_COUNT = 16,
    MOST_ENTITIES = 60
};

typedef struct label {
    kin_text text;
    kin_entity about;
} label;

typedef struct game {
    kin_world *world;
    kin_test_heap *heap;
    kin_test_random random;
    kin_entity known[MOST_ENTITIES]; /* alive or not */
    int hook_budget;                 /* how many more changes the hooks may make */
    long objects;                    /* how many objects the world holds */
    kin_map present;
    kin_world *bookkeeper; /* allocates for `present`, and never fails */
} game;

static const struct link_type {
    const char *name;
    kin_kind kind;
    kin_link_rules rules;
} link_types[TYPE_COUNT - FIRST_LINK + 1] = {
    {"Follows", KIN_LINK, {0}},
    {"Likes", KIN_LINKS, {.clone = KIN_CLONE_SHARE}},
    {"Spouse", KIN_LINK, {.inverse = "Spouse"}},
    {"Parent", KIN_LINK, {"Children", KIN_TARGET_DESTROY, .acyclic = true}},
    {"Children", KIN_LINKS, {.ordered = true, .clone = KIN_CLONE_DEEP}},
    {"Friends", KIN_LINKS, {.inverse = "Friends", .max = 3}},
    {"Mount", KIN_LINK, {"Rider", KIN_TARGET_KEEP, KIN_CLONE_SHARE, .acyclic = true}},
    {"Rider", KIN_LINK, {.no_replace = true}},
    {"Watches", KIN_LINKS, {NULL, KIN_TARGET_UNLINK, .acyclic = true}},
    {"Serves", KIN_LINK, {.on_target_destroyed = KIN_TARGET_DESTROY}},
    {"Holds", KIN_LINK, {.owns = true, .clone = KIN_CLONE_DEEP}},
    {"Shifty", KIN_LINKS, {0}},
};

static uint32_t below(game *self, uint32_t bound) {
    return kin_test_random_below(&self->random, bound);
}

static kin_entity any_entity(game *self) {
    kin_entity entity = self->known[below(self, MOST_ENTITIES)];
    return kin_alive(self->world, entity) ? entity : self->known[below(self, MOST_ENTITIES)];
}

static kin_type any_link(game *self) {
    return FIRST_LINK + below(self, TYPE_COUNT - FIRST_LINK + 1);
}

typedef struct random_values {
    kin_value values[4];
    size_t count;
    label labels[4][2];
    kin_entity targets[4][MOST_ENTITIES];
} random_values;

static size_t pick_targets(game *self, kin_entity *targets) {
    size_t count = 0;
    bool many = below(self, 12) == 0;
    for (uint32_t i = below(self, MOST_ENTITIES), left = MOST_ENTITIES; left-- > 0; i = (i + 7) % MOST_ENTITIES) {
        if (kin_alive(self->world, self->known[i]) && (many || below(self, 16) == 0)) targets[count++] = self->known[i];
    }
    return count;
}

static void pick_values(game *self, random_values *picked) {
    picked->count = below(self, 5);
    for (size_t i = 0; i < picked->count; i++) {
        kin_type type = below(self, 2) ? any_link(self) : 1 + below(self, NOTES);
        label *labels = picked->labels[i];
        kin_entity *targets = picked->targets[i];
        labels[0] = labels[1] = (label){{"some text", below(self, 10)}, any_entity(self)};
        targets[0] = below(self, 8) ? any_entity(self) : 0;
        kin_value *value = &picked->values[i];
        switch (kin_type_describe(self->world, type)->kind) {
        case KIN_COMPONENT: *value = (kin_value){type, .data = labels, .size = sizeof(label)}; break;
        case KIN_BUFFER: *value = (kin_value){type, .data = labels, .size = below(self, 3) * sizeof(label)}; break;
        case KIN_LINKS:
            *value = (kin_value){type, .data = targets, .size = pick_targets(self, targets) * sizeof *targets};
            break;
        case KIN_TAG: *value = (kin_value){.type = type}; break;
        default: *value = (kin_value){type, .data = targets, .size = sizeof *targets}; break;
        }
    }
}

static kin_status redeclare(game *self) {
    kin_type_desc desc = {"Shifty", KIN_LINKS, .rules.acyclic = below(self, 4) == 0};
    desc.rules.inverse = (const char *[]){NULL, NULL, "Shifty", "Likes", "Follows"}[below(self, 5)];
    desc.rules.on_target_destroyed = below(self, 3);
    kin_type type;
    return kin_declare(self->world, &desc, &type);
}

static kin_status create(game *self, kin_entity entity, const random_values *picked) {
    kin_entity made[3] = {0};
    uint32_t at = below(self, MOST_ENTITIES);
    if (kin_alive(self->world, self->known[at])) return KIN_EXISTS;
    kin_status status = below(self, 4) == 0 ? kin_clone(self->world, entity, picked->values, picked->count, made)
                                            : kin_spawn_many(self->world, 1 + below(self, 3), picked->values,
                                                             picked->count, below(self, 2), made);
    if (status == KIN_OK || status == KIN_ERR_HOOK) self->known[at] = made[0];
    return status;
}

static kin_status operate(game *self) {
    kin_world *world = self->world;
    kin_entity entity = any_entity(self);
    kin_type link = any_link(self);
    kin_entity target = below(self, 2) ? kin_link_at(world, entity, link, below(self, 2)) : any_entity(self);
    random_values picked;
    pick_values(self, &picked);
    kin_entity *targets = picked.targets[0];
    switch (below(self, 24)) {
    case 0: return kin_destroy(world, entity);
    case 1: return kin_remove(world, entity, 1 + below(self, TYPE_COUNT));
    case 2: return kin_add(world, entity, 1 + below(self, NOTES));
    case 3:
        return kin_link_add_all(world, entity, link, targets, pick_targets(self, targets),
                                below(self, 2) * KIN_LINK_STRICT);
    case 4: return kin_link_clear(world, entity, link);
    case 5: return below(self, 4) ? kin_link_resize(world, entity, link, below(self, 80)) : redeclare(self);
    case 6: return below(self, 4) ? KIN_EXISTS : kin_copy_to(world, entity, any_entity(self));
    case 7:
    case 8:
    case 9: return kin_link_remove(world, entity, link, target, below(self, 8));
    case 10:
    case 11:
    case 12: return kin_set(world, entity, picked.values, picked.count);
    case 13:
    case 14:
    case 15:
    case 16: return kin_link_add(world, entity, link, any_entity(self), below(self, 2));
    default: return create(self, entity, &picked);
    }
}

static uint64_t subject(kin_type type, kin_entity entity, kin_entity target) {
    return kin_mix(kin_mix(kin_mix(type) + entity) + target) | 1;
}

static kin_status observe_add(void *context, const kin_hook_call *call) {
    game *self = context;
    kin_map_entry *entry =
        kin_map_put(self->bookkeeper, &self->present, subject(call->type, call->entity, call->target));
    assert_int_equal(entry->value++, 0);
    assert_true(call->target || kin_has(call->world, call->entity, call->type));
    return KIN_OK;
}

static kin_status observe_delete(void *context, const kin_hook_call *call) {
    game *self = context;
    kin_map_entry *entry = kin_map_find(&self->present, subject(call->type, call->entity, call->target));
    assert_non_null(entry);
    kin_map_erase(&self->present, entry);
    assert_true(call->target || kin_has(call->world, call->entity, call->type));
    return KIN_OK;
}

/* A hook that makes random changes, often to the very value or link that it was called for. */
static kin_status change_randomly(void *context, const kin_hook_call *call) {
    game *self = context;
    kin_world *world = call->world;
    while (self->hook_budget > 0 && below(self, 2)) {
        self->hook_budget--;
        if (below(self, 4) == 0) kin_world_trim(world);
        switch (below(self, 8)) {
        case 0: kin_remove(world, call->entity, call->type); break;
        case 1: kin_link_remove(world, call->entity, call->type, call->target, below(self, 8)); break;
        case 2:
            call->target ? kin_link_add(world, call->entity, call->type, call->target, 0)
                         : kin_add(world, call->entity, call->type);
            break;
        case 3:
            below(self, 8) ? kin_link_clear(world, call->entity, call->type)
                           : kin_deep_destroy(world, call->entity, any_link(self));
            break;
        default: operate(self); break;
        }
    }
    return self->hook_budget > 0 && below(self, 50) == 0 ? KIN_ERR_SCRIPT : KIN_OK;
}

/* Refuses some links. The lookup builds a reverse index in the middle of the operation. */
static kin_status allow_most(void *context, const kin_hook_call *call) {
    (void)context;
    kin_entities sources = {0};
    kin_status status = kin_link_sources(call->world, call->entity, call->type, &sources);
    kin_entities_free(call->world, &sources);
    assert_true(status == KIN_OK || status == KIN_ERR_NOMEM);
    assert_int_equal(kin_spawn(call->world, NULL, 0, 0, NULL), KIN_ERR_SEALED);
    return (call->entity + call->target) % 7 ? KIN_OK : KIN_ERR_REFUSED;
}

/* The test allocator stands in for the host's, so that copying an object can fail. */
static bool copy_object(void *context, kin_object source, bool deep, kin_object *copy) {
    game *self = context;
    (void)deep;
    void *block = kin_test_heap_resize(self->heap, NULL, 0, 1);
    if (!block) return false;
    kin_test_heap_resize(self->heap, block, 1, 0);
    self->objects++;
    *copy = source;
    return true;
}

static void release_object(void *context, kin_object object) {
    (void)object;
    ((game *)context)->objects--;
}

static void start(game *self, void **state, uint64_t seed, bool hooked) {
    kin_world *world = kin_test_world(state);
    *self = (game){world, &((kin_fixture *)*state)->heap, kin_test_random_new(seed)};
    OK(kin_world_new(NULL, &self->bookkeeper));
    kin_world_set_object_ops(world, &(kin_object_ops){copy_object, release_object, self});
    kin_hooks hooks = hooked ? (kin_hooks){change_randomly, change_randomly, .context = self} : (kin_hooks){0};
    const kin_field_desc fields[] = {{"text", KIN_STRING, 0, &(kin_text){"none", 4}}, FIELD("about", KIN_ENTITY)};
    kin_test_declare(world, DESC("Label", KIN_COMPONENT, fields, 2, .hooks = hooks));
    kin_test_declare(world, DESC("Mark", KIN_TAG, .hooks = hooks));
    kin_test_declare(world, DESC("Thing", KIN_OBJECT, .hooks = hooks));
    kin_test_declare(world, DESC("Notes", KIN_BUFFER, fields, 2, .hooks = hooks));
    for (const struct link_type *link = link_types; link <= link_types + TYPE_COUNT - FIRST_LINK; link++) {
        hooks.can_add = link->rules.clone == KIN_CLONE_SHARE ? allow_most : NULL;
        hooks.before_destroy = hooked && link->kind == KIN_LINKS ? change_randomly : NULL;
        kin_test_declare(world, DESC(link->name, link->kind, .rules = link->rules, .hooks = hooks));
    }
    for (kin_type type = 1; hooked && type <= TYPE_COUNT; type++) {
        kin_observer observer;
        OK(kin_observe(world, type, &(kin_hooks){observe_add, observe_delete, .context = self}, &observer));
    }
    OK(kin_spawn_many(world, MOST_ENTITIES, NULL, 0, 0, self->known));
}

static void finish(game *self) {
    kin_status status = kin_world_close(self->world);
    assert_true(status == KIN_OK || status == KIN_ERR_HOOK);
    assert_int_equal(self->objects, 0);
    kin_world_set_object_ops(self->world, NULL);
    kin_map_free(self->bookkeeper, &self->present);
    kin_world_free(self->bookkeeper);
}

/* Hashes all that the world holds, and counts its values and link targets. */
typedef struct survey {
    game *game;
    uint64_t hash;
    size_t subjects;
    size_t unheard;
} survey;

static void survey_label(survey *self, const label *value) {
    self->hash = kin_mix(self->hash + value->about) + (value->text.length ? kin_hash_string(value->text.bytes) : 0);
}

static void survey_subject(survey *self, kin_type type, kin_entity entity, kin_entity target) {
    self->hash = kin_mix(self->hash) + subject(type, entity, target);
    self->subjects++;
    self->unheard += !kin_map_find(&self->game->present, subject(type, entity, target));
}

static kin_status survey_entity(void *context, kin_entity entity) {
    survey *self = context;
    kin_world *world = self->game->world;
    for (kin_type type = 1; type <= TYPE_COUNT; type++) {
        self->hash = kin_mix(self->hash + entity) + kin_has(world, entity, type);
        if (type < FIRST_LINK && kin_has(world, entity, type)) survey_subject(self, type, entity, 0);
        for (size_t i = 0; i < kin_link_count(world, entity, type); i++) {
            survey_subject(self, type, entity, kin_link_at(world, entity, type, i));
        }
    }
    label value;
    kin_object object;
    if (kin_get(world, entity, LABEL, &value, sizeof value) == KIN_OK) survey_label(self, &value);
    if (kin_get(world, entity, THING, &object, sizeof object) == KIN_OK) self->hash += object;
    for (size_t i = 0; i < kin_buffer_length(world, entity, NOTES); i++) {
        survey_label(self, kin_buffer_read(world, entity, NOTES, i));
    }
    return KIN_OK;
}

static survey look_over(game *self) {
    kin_status status = kin_world_validate(self->world);
    if (status != KIN_OK) fail_msg("%s", kin_world_error(self->world, status));
    survey result = {.game = self};
    kin_query all;
    OK(kin_query_init(&all, self->world, NULL, 0));
    OK(kin_query_each(&all, survey_entity, &result));
    return result;
}

/* Limits the number of entities, since those that have dropped out of `known` would pile up. */
static void thin_out(game *self) {
    kin_query all;
    OK(kin_query_init(&all, self->world, NULL, 0));
    while (kin_world_count(self->world) > MOST_ENTITIES * 2)
        kin_destroy(self->world, kin_query_first(&all));
}

static int step_count(int usual) {
    const char *steps = getenv("KIN_STEPS");
    return steps ? (int)strtol(steps, NULL, 10) : usual;
}

static void a_refused_operation_changes_nothing(void **state) {
    game self;
    start(&self, state, 1, false);
    size_t refusals = 0;
    for (int step = step_count(600); step > 0; step--) {
        thin_out(&self);
        const kin_test_random random = self.random;
        const uint64_t before = look_over(&self).hash;
        for (size_t failing = 1;; failing++) {
            self.random = random;
            /* Trimming leaves nothing to reclaim, so the operation does not retry after the failed allocation. */
            kin_world_trim(self.world);
            kin_test_heap_fail_at(self.heap, failing);
            kin_status status = operate(&self);
            kin_test_heap_fail_at(self.heap, 0);
            if (status == KIN_OK || status == KIN_MISSING) break;
            assert_int_equal(look_over(&self).hash, before);
            if (status != KIN_ERR_NOMEM) break;
            refusals++;
        }
    }
    assert_true(refusals > 100);
    finish(&self);
}

static void observers_run_once_for_each_change_whatever_the_hooks_do(void **state) {
    game self;
    start(&self, state, 2, true);
    for (int step = step_count(2000); step > 0; step--) {
        thin_out(&self);
        self.hook_budget = (int)below(&self, 12);
        kin_test_heap_fail_at(self.heap, below(&self, 4) ? 0 : 1 + below(&self, 12));
        below(&self, 100) ? operate(&self) : kin_deep_destroy(self.world, any_entity(&self), any_link(&self));
        kin_test_heap_fail_at(self.heap, 0);
        survey found = look_over(&self);
        assert_int_equal(found.unheard, 0);
        assert_int_equal(found.subjects, self.present.count);
    }
    self.hook_budget = 100;
    finish(&self);
}

static kin_status do_nothing(void *context, const kin_hook_call *call) {
    (void)context;
    (void)call;
    return KIN_OK;
}

/* Where no hook could run, deaths, removals and spawns take short cuts. */
static void hooks_that_do_nothing_make_no_difference(void **state) {
    void *states[2] = {*state};
    game games[2];
    kin_fixture_set_up(&states[1]);
    for (int i = 0; i < 2; i++)
        start(&games[i], &states[i], 3, false);
    for (kin_type type = 1; type <= TYPE_COUNT; type++) {
        kin_observer observer;
        OK(kin_observe(games[1].world, type, &(kin_hooks){do_nothing, do_nothing}, &observer));
    }
    for (int step = step_count(1500); step > 0; step--) {
        for (int i = 0; i < 2; i++)
            thin_out(&games[i]);
        assert_int_equal(operate(&games[0]), operate(&games[1]));
        assert_int_equal(look_over(&games[0]).hash, look_over(&games[1]).hash);
    }
    for (int i = 0; i < 2; i++)
        finish(&games[i]);
    kin_fixture_tear_down(&states[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_refused_operation_changes_nothing),
        WORLD_TEST(hooks_that_do_nothing_make_no_difference),
        WORLD_TEST(observers_run_once_for_each_change_whatever_the_hooks_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
