/* Breaks each invariant of a valid world in turn, and checks that the validator names it. */
#include "links/sources.h"
#include "storage/blocks.h"
#include "support/scene.h"
#include "support/test.h"
#include "world/world_state.h"

#include <stdio.h>
#include <string.h>

static kin_scene scene;
static kin_world *world;

/* What the current breakage has overwritten. */
static struct change {
    void *at;
    size_t size;
    unsigned char was[sizeof(kin_text)];
} changes[8];
static size_t change_count;

/* NOLINTBEGIN(clang-analyzer-core.*): it does not see that assert_reported undoes each breakage. */

static void remember(void *at, size_t size) {
    changes[change_count] = (struct change){at, size, {0}};
    memcpy(changes[change_count++].was, at, size);
}

/* NOLINTNEXTLINE(bugprone-sizeof-expression): the place may be a pointer. */
#define SET(place, value) (remember(&(place), sizeof(place)), (place) = (value))

/* Asserts that the validator reports `words`, and then undoes the breakage, so that the next check starts clean. */
static void assert_reported(const char *words) {
    kin_status status = kin_world_validate(world);
    char message[KIN_ERROR_SIZE];
    (void)snprintf(message, sizeof message, "%s", kin_world_error(world, status));
    for (; change_count > 0; change_count--) {
        const struct change *change = &changes[change_count - 1];
        memcpy(change->at, change->was, change->size);
    }
    if (status != KIN_ERR_INVALID || !strstr(message, words)) fail_msg("expected '%s', got '%s'", words, message);
    assert_int_equal(kin_world_validate(world), KIN_OK);
}

static uint32_t slot_of(int entity) {
    return kin_slot(scene.entities[entity]);
}
static uint32_t *state_of(int entity) {
    return &world->layout.states[slot_of(entity)];
}
static kin_chunk *chunk_of(int entity) {
    return kin_chunk_of(world, slot_of(entity));
}
static kin_typedef *type_of(kin_type type) {
    return kin_typedef_of(world, type);
}

static kin_block *block_of(kin_type type, int entity) {
    return kin_store_block(&type_of(type)->store, kin_slot_chunk(slot_of(entity)));
}

static kin_entity *target_of(kin_type type, int entity) {
    return kin_block_target(block_of(type, entity), slot_of(entity));
}

static kin_list **list_of(kin_type type, int entity) {
    return kin_block_list(block_of(type, entity), slot_of(entity));
}

static int open_scene(void **state) {
    (void)state;
    kin_scene_open(&scene, NULL, 0);
    kin_scene_populate(&scene);
    world = scene.world;
    return kin_world_validate(world) != KIN_OK;
}

static int close_scene(void **state) {
    (void)state;
    kin_scene_close(&scene);
    return 0;
}

static void slots_are_checked(void **state) {
    (void)state;
    SET(*state_of(0), 0);
    assert_reported("impossible state");
    SET(*state_of(0), (KIN_LAST_VERSION + 1U) << KIN_STATE_SHIFT);
    assert_reported("impossible state");
    SET(*state_of(0), *state_of(0) | KIN_STATE_FREE | KIN_STATE_DYING);
    assert_reported("impossible state");
    SET(*state_of(0), *state_of(0) | KIN_STATE_FREE);
    assert_reported("whether it is alive");
    SET(*state_of(0), *state_of(0) | KIN_STATE_DYING);
    assert_reported("dying outside any operation");
    SET(chunk_of(0)->taken[3], 1);
    assert_reported("whether it is taken");
    SET(chunk_of(0)->first_free_word, 1);
    assert_reported("where its chunk looks for free slots");
    SET(chunk_of(0)->unloaded, true);
    assert_reported("whether it is loaded");
    SET(chunk_of(0)->orphaned_while_unloaded[0], 1);
    assert_reported("to die on its return");
    SET(world->layout.slot_count, KIN_CHUNK_SLOTS);
    assert_reported("number of slots");

    static uint64_t births[KIN_CHUNK_SLOTS] = {UINT64_MAX};
    SET(chunk_of(0)->births, births);
    assert_reported("birth stamp");
}

static void chunks_and_groups_are_checked(void **state) {
    (void)state;
    kin_chunk *chunk = chunk_of(0);
    SET(chunk->alive_count, 1);
    assert_reported("chunk 0 miscounts its live entities");
    SET(chunk->taken_count, 1);
    assert_reported("taken slots");
    SET(chunk->group, NULL);
    assert_reported("no group");
    SET(world->slots.alive_count, 1);
    assert_reported("the world miscounts");
    world->slots.spares[world->slots.spare_count] = 9;
    SET(world->slots.spare_count, world->slots.spare_count + 1);
    assert_reported("spare chunk");
    SET(world->slots.vacant.words[0], 1);
    assert_reported("set of vacant chunks");
    SET(world->slots.vacant.words[0], 1 << 9);
    assert_reported("vacant chunk does not exist");
    SET(chunk->unloaded_count, 1);
    assert_reported("its unloaded entities");
    SET(chunk->group->open.count, 0);
    assert_reported("chunks with room");
    SET(chunk->group->open.items[0], 1);
    assert_reported("chunks with room");
    SET(chunk->group->chunk_count, 2);
    assert_reported("miscounts its chunks");
    SET(chunk->group->cluster_chunks.count, 0);
    assert_reported("list of its chunks");
    SET(chunk->group->first_open, 1);
    assert_reported("first open chunk");
    SET(chunk->group->population, 1);
    assert_reported("miscounts its entities");

    kin_entity passing;
    assert_int_equal(kin_spawn(world, &(kin_value){.type = scene.tag}, 1, 7, &passing), KIN_OK);
    SET(kin_chunk_of(world, kin_slot(passing))->origins.items[0], NULL);
    assert_reported("miscounts its entities");
    SET(kin_chunk_of(world, kin_slot(passing))->origins.items[0], chunk->group);
    assert_reported("impossible origin");
    assert_int_equal(kin_destroy(world, passing), KIN_OK);
    SET(kin_chunk_of(world, kin_slot(passing))->group, chunk->group);
    assert_reported("was not vacated");
    SET(world->slots.spare_count, 0);
    assert_reported("keeps its blocks");
}

static kin_status do_nothing(void *context, const kin_hook_call *call) {
    (void)context, (void)call;
    return KIN_OK;
}

static void types_are_checked(void **state) {
    (void)state;
    kin_typedef *position = type_of(scene.position);
    SET(position->id, 2);
    assert_reported("takes itself for type 2");
    SET(position->withdrawn, true);
    assert_reported("withdrawn but in use");
    SET(position->store.kind, KIN_TAG);
    assert_reported("Position is stored as another kind");
    SET(position->schema->info.name, "Tag");
    assert_reported("not found by its name");
    SET(position->schema->hooks.on_add, do_nothing);
    assert_reported("hooks that would be skipped");
    SET(world->layout.columns[kin_field_find(world, scene.position, "y")].column, 0);
    assert_reported("the handle of Position.y");
}

static void blocks_are_checked(void **state) {
    (void)state;
    kin_typedef *tag = type_of(scene.tag);
    SET(block_of(scene.tag, 0)->mask[2], 1);
    assert_reported("slot 128 has Tag but is not alive");
    SET(block_of(scene.tag, 0)->count, 9);
    assert_reported("Tag miscounts its holders in chunk 0");
    SET(tag->store.population, 9);
    assert_reported("Tag miscounts its holders");
    SET(tag->occupied.words[0], 0);
    assert_reported("whether it occupies chunk 0");
    SET(tag->occupied.words[0], tag->occupied.words[0] | 1 << 9);
    assert_reported("claims a chunk");
    SET(tag->occupied.word_count, 0);
    assert_reported("which it does not know");
    SET(chunk_of(0)->types.items[1], chunk_of(0)->types.items[0]);
    assert_reported("lists its types wrongly");
    SET(chunk_of(0)->types.count, 1);
    assert_reported("does not list all the types");
}

static void cells_are_checked(void **state) {
    (void)state;
    const kin_schema *name = type_of(scene.name)->schema, *path = type_of(scene.path)->schema;
    SET(((kin_text *)kin_schema_cell(name, block_of(scene.name, 0), 0, slot_of(0)))->length, 2);
    assert_reported("Name of slot 0 holds malformed text");
    SET(*(kin_object *)kin_schema_cell(name, block_of(scene.name, 9), 1, slot_of(9)), 5);
    assert_reported("absent but owns a value");

    kin_buffer **buffer = kin_block_buffer(block_of(scene.path, 1), slot_of(1));
    SET(*kin_block_buffer(block_of(scene.path, 10), slot_of(10)), *buffer);
    assert_reported("absent but owns a buffer");
    SET(*buffer, NULL);
    assert_reported("lost its buffer");
    SET((*buffer)->capacity, 0);
    assert_reported("more records than it has room for");
    SET(((kin_text *)kin_buffer_record(path, *buffer, 0))->bytes, NULL);
    assert_reported("malformed text");

    kin_list **list = list_of(scene.knows, 4);
    SET(*list_of(scene.knows, 7), *list);
    assert_reported("absent but has targets");
    SET(*list, NULL);
    assert_reported("lost its list");
    SET((*list)->items[1], (*list)->items[0]);
    assert_reported("malformed list");
    SET(*target_of(scene.sees, 1), 0);
    assert_reported("has no target");
}

static void links_are_checked(void **state) {
    (void)state;
    kin_typedef *owns = type_of(scene.owns);
    SET(*target_of(scene.spouse, 1), scene.entities[2]);
    assert_reported("whose Spouse does not link back");
    SET(*target_of(scene.parent, 2), scene.entities[1] + KIN_MAX_SLOTS);
    assert_reported("which is dead");
    SET(type_of(scene.children)->rules.inverse, type_of(scene.likes));
    assert_reported("Parent is not the inverse of its inverse");
    SET(world->types.links.count, 1);
    assert_reported("missing from the link types");
    SET(world->types.watchers.count, 0);
    assert_reported("Owns has a target rule but does not watch");
    SET(owns->rules.on_target_destroyed, KIN_TARGET_KEEP);
    SET(world->types.watchers.items[0], type_of(scene.tag));
    assert_reported("by mistake");
    SET((*list_of(scene.knows, 4))->items[0], scene.entities[4]);
    SET(type_of(scene.knows)->rules.acyclic, true);
    assert_reported("the acyclic Knows has a cycle");
    SET(world->journal.notes.count, 1);
    assert_reported("work undone");
}

static void reverse_indexes_are_checked(void **state) {
    (void)state;
    kin_entities sources = {0};
    assert_int_equal(kin_link_sources(world, scene.entities[1], scene.knows, &sources), KIN_OK);
    kin_entities_free(world, &sources);
    kin_list *list = *list_of(scene.knows, 4), *holders = kin_sources_of(type_of(scene.knows), scene.entities[1]);
    SET(list->items[0], scene.entities[0]);
    assert_reported("the reverse index of Knows lacks the link");
    SET(list->count, 1);
    SET(list->end, 1);
    assert_reported("holds a link that does not exist");
    SET(holders->count, 0);
    SET(holders->end, 0);
    assert_reported("malformed or empty list");
}

/* NOLINTEND(clang-analyzer-core.*) */

static kin_status validate_in_hook(void *calls, const kin_hook_call *call) {
    ++*(int *)calls;
    return kin_world_validate(call->world);
}

static void a_world_is_valid_inside_hooks(void **state) {
    (void)state;
    int calls = 0;
    kin_observer observer;
    kin_hooks hooks = {.on_add = validate_in_hook, .on_delete = validate_in_hook, .context = &calls};
    for (kin_type type = 1; type <= kin_type_count(world); type++)
        assert_int_equal(kin_observe(world, type, &hooks, &observer), KIN_OK);
    assert_int_equal(kin_link_add(world, scene.entities[5], scene.spouse, scene.entities[4], 0), KIN_OK);
    assert_int_equal(kin_destroy(world, scene.entities[0]), KIN_OK);
    assert_int_equal(kin_world_close(world), KIN_OK);
    assert_true(calls > 50);
}

#define WITH_SCENE(test) cmocka_unit_test_setup_teardown(test, open_scene, close_scene)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SCENE(slots_are_checked),           WITH_SCENE(chunks_and_groups_are_checked),
        WITH_SCENE(types_are_checked),           WITH_SCENE(blocks_are_checked),
        WITH_SCENE(cells_are_checked),           WITH_SCENE(links_are_checked),
        WITH_SCENE(reverse_indexes_are_checked), WITH_SCENE(a_world_is_valid_inside_hooks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
