/* The records of links through the C API, and with each allocation failed in turn. */
#include "support/fixture.h"

#include <string.h>

typedef struct opinion {
    float value;
    kin_text why;
} opinion;

#define OPINION                                                                                                        \
    FIELDS({"value", KIN_F32, .default_value = &(float){1}}, {"why", KIN_STRING, .default_value = &(kin_text){"so", 2}})

enum {
    PEOPLE = 40
};

typedef struct town {
    kin_test_heap heap;
    kin_world *world;
    kin_type likes, liked_by, loves;
    kin_field value, why;
    kin_entity people[PEOPLE]; /* the odd ones lie in cluster 1 */
    kin_snapshot whole, cluster;
} town;

static void open_town(town *self) {
    memset(self, 0, sizeof *self);
    kin_world *world = self->world = kin_test_open_world(&self->heap, 2);
    self->likes = kin_test_declare(world, DESC("Likes", KIN_LINKS, OPINION, .rules.inverse = "LikedBy"));
    self->liked_by = kin_test_declare(world, DESC("LikedBy", KIN_LINKS, .version = 0));
    self->loves =
        kin_test_declare(world, DESC("Loves", KIN_LINK, OPINION, .rules.on_target_destroyed = KIN_TARGET_UNLINK));
    self->value = kin_link_field_find(world, self->liked_by, "value");
    self->why = kin_link_field_find(world, self->likes, "why");
    for (uint32_t i = 0; i < PEOPLE; i++)
        OK(kin_spawn(world, NULL, 0, i % 2, &self->people[i]));
    for (int i = 1; i < PEOPLE; i++) {
        kin_value value = {.data = &(opinion){(float)i, {"kind", 4}}, .size = sizeof(opinion)};
        OK(kin_link_relate(world, self->people[0], self->likes, self->people[i], &value, 1, NULL));
        if (i < 4) OK(kin_link_relate(world, self->people[i], self->loves, self->people[i + 1], &value, 1, NULL));
    }
}

static void close_town(town *self) {
    kin_snapshot_free(self->world, &self->whole);
    kin_snapshot_free(self->world, &self->cluster);
    kin_test_close_world(&self->heap, self->world);
}

static void reads_and_writes_by_field_and_by_record(void **state) {
    (void)state;
    town self;
    open_town(&self);
    kin_world *world = self.world;
    kin_entity a = self.people[5], b = self.people[6];
    bool is_new;
    kin_value why = {.field = self.why, .data = &(kin_text){"rich", 4}, .size = sizeof(kin_text)};
    OK(kin_link_relate(world, a, self.likes, b, &why, 1, &is_new));
    assert_true(is_new);
    *(float *)kin_link_field_write(world, b, self.liked_by, a, self.value) += 2;
    OK(kin_link_relate(world, a, self.likes, b, NULL, 0, &is_new));
    assert_false(is_new);
    opinion got;
    OK(kin_link_get(world, a, self.likes, b, &got, sizeof got));
    assert_true(got.value == 3);
    assert_string_equal(got.why.bytes, "rich");
    OK(kin_link_get(world, self.people[2], self.loves, 0, &got, sizeof got));
    assert_true(got.value == 2);

    assert_int_equal(kin_link_get(world, b, self.likes, a, &got, sizeof got), KIN_MISSING);
    assert_null(kin_link_field_write(world, a, self.likes, b, self.why));
    assert_null(kin_link_field_read(world, self.people[2], self.loves, 0, self.value));
    assert_null(kin_field_read(world, a, self.value));
    assert_int_equal(kin_field_find(world, self.likes, "value"), 0);
    REFUSED(world, kin_link_get(world, a, self.likes, b, &got, 1), KIN_ERR_ARGUMENT, "bytes");
    REFUSED(world, kin_link_relate(world, a, self.loves, b, &why, 1, NULL), KIN_ERR_FIELD, "Loves");
    REFUSED(world, kin_set(world, a, &why, 1), KIN_ERR_ARGUMENT, "no earlier value");
    why.target_index = 1;
    REFUSED(world, kin_set(world, a, VALUES(TARGETS(self.likes, b), why)), KIN_ERR_ARGUMENT, "no earlier value");
    close_town(&self);
}

static void gives_each_new_entity_its_own_value(void **state) {
    (void)state;
    town self;
    open_town(&self);
    kin_entity made[2];
    kin_value values = {self.liked_by, self.value, (float[]){7, 8}, sizeof(float), true, .target_index = 1};
    OK(kin_spawn_many(self.world, 2, VALUES(TARGETS(self.liked_by, self.people[3], self.people[4]), values), 0, made));
    assert_true(*(const float *)kin_link_field_read(self.world, self.people[3], self.likes, made[1], self.value) == 1);
    assert_true(*(const float *)kin_link_field_read(self.world, self.people[4], self.likes, made[1], self.value) == 8);
    close_town(&self);
}

/* Adds the value of each match's Loves link to that of the first person's Likes link to the match. */
static kin_status add_love_to_liking(void *context, kin_task *task) {
    const town *self = context;
    const kin_field love = kin_link_field_find(self->world, self->loves, "value");
    for (kin_entity lover; (lover = kin_task_next(task)) != 0;) {
        const void *from;
        void *to;
        kin_status status = kin_task_link_read(task, lover, self->loves, 0, love, &from);
        if (status == KIN_OK) status = kin_task_link_write(task, self->people[0], self->likes, lover, self->value, &to);
        if (status != KIN_OK) return status;
        *(float *)to += *(const float *)from;
    }
    return KIN_OK;
}

static void lets_a_job_write_only_the_records_that_it_declares(void **state) {
    (void)state;
    town self;
    open_town(&self);
    kin_world *world = self.world;
    const kin_term lovers = {.type = self.loves, .access = KIN_READ};
    kin_job_use use = {.type = self.liked_by, .access = KIN_READ};
    const kin_job_desc desc = {
        .terms = &lovers, .term_count = 1, .run = add_love_to_liking, .context = &self, .uses = &use, .use_count = 1};
    kin_job job;
    OK(kin_job_schedule(world, &desc, &job));
    assert_int_equal(kin_job_complete(world, job), KIN_ERR_ACCESS);
    use.access = KIN_WRITE;
    OK(kin_job_schedule(world, &desc, &job));
    OK(kin_job_complete(world, job));
    assert_true(*(const float *)kin_link_field_read(world, self.people[0], self.likes, self.people[3], self.value) ==
                6);
    close_town(&self);
}

static kin_status add_last_value(void *sum, const kin_hook_call *call) {
    opinion last;
    kin_status status = kin_hook_link_get(call, &last, sizeof last);
    if (status == KIN_OK) *(float *)sum += last.value;
    return status;
}

static void passes_the_last_values_to_on_delete(void **state) {
    (void)state;
    town self;
    open_town(&self);
    float sum = 0;
    kin_observer observer;
    OK(kin_observe(self.world, self.liked_by, &(kin_hooks){.on_delete = add_last_value, .context = &sum}, &observer));
    OK(kin_destroy(self.world, self.people[0]));
    assert_true(sum == PEOPLE * (PEOPLE - 1) / 2.0F);
    close_town(&self);
}

/* Each of 4,000 entities links to 8 random others. */
static void takes_at_most_48_bytes_with_one_float_and_gives_them_back(void **state) {
    enum {
        COUNT = 4000,
        LINKS = 8 * COUNT
    };
    static kin_entity ids[COUNT];
    kin_world *world = kin_test_world(state);
    kin_type likes =
        kin_test_declare(world, DESC("Likes", KIN_LINKS, FIELDS(FIELD("value", KIN_F32)), .rules.inverse = "By"));
    kin_test_declare(world, DESC("By", KIN_LINKS, .version = 0));
    OK(kin_spawn_many(world, COUNT, NULL, 0, 0, ids));
    size_t before = kin_world_bytes(world);
    kin_test_random random = kin_test_random_new(1);
    for (size_t made = 0; made < LINKS;)
        made += kin_link_add(world, ids[made / 8], likes, ids[kin_test_random_below(&random, COUNT)], 0) == KIN_OK;
    assert_in_range(kin_world_bytes(world) - before, 1, 48 * LINKS);
    for (size_t i = 0; i < COUNT; i++)
        OK(kin_remove(world, ids[i], likes));
    kin_world_trim(world);
    assert_in_range(kin_world_bytes(world) - before, 0, 2048);
}

/* ---- Failed allocations ---- */

static kin_value why_of(kin_world *world, kin_type type, uint32_t target_index) {
    static const kin_text text = {"because", 7};
    return (kin_value){type, kin_link_field_find(world, type, "why"), &text, sizeof text, .target_index = target_index};
}

static kin_status relate_new(town *self) {
    return kin_link_relate(self->world, self->people[7], self->likes, self->people[8],
                           VALUES(why_of(self->world, self->likes, 0)), NULL);
}

static kin_status relate_again(town *self) {
    kin_value value = {.field = self->value, .data = &(float){-1}, .size = sizeof(float)};
    return kin_link_relate(self->world, self->people[0], self->likes, self->people[8],
                           VALUES(value, why_of(self->world, self->likes, 0)), NULL);
}

static kin_status set_both(town *self) {
    const kin_entity *people = self->people;
    return kin_set(self->world, people[0],
                   VALUES(TARGETS(self->likes, people[9], people[0], people[2]), why_of(self->world, self->likes, 0),
                          why_of(self->world, self->likes, 1), TARGETS(self->loves, people[5]),
                          why_of(self->world, self->loves, 0)));
}

static kin_status replace_single(town *self) {
    return kin_set(self->world, self->people[1],
                   VALUES(TARGETS(self->loves, self->people[9]), why_of(self->world, self->loves, 0)));
}

static kin_status spawn_three(town *self) {
    return kin_spawn_many(self->world, 3,
                          VALUES(TARGETS(self->liked_by, self->people[0]), why_of(self->world, self->liked_by, 0)), 0,
                          NULL);
}

static kin_status clone_first(town *self) {
    return kin_clone(self->world, self->people[0], NULL, 0, NULL);
}

static kin_status destroy_first(town *self) {
    return kin_destroy(self->world, self->people[0]);
}

static kin_status change_fields(town *self) {
    kin_type_desc desc = {"Likes", KIN_LINKS, FIELDS(FIELD("why", KIN_STRING), FIELD("value", KIN_F64)),
                          .rules.inverse = "Likes"};
    return kin_declare(self->world, &desc, NULL);
}

static kin_status add_inverse(town *self) {
    return kin_declare(self->world, DESC("LovedBy", KIN_LINKS, .rules.inverse = "Loves"), NULL);
}

static kin_status load_whole(town *self) {
    return kin_load(self->world, self->whole.bytes, self->whole.size, &(kin_load_desc){.as_new = false});
}

static kin_status load_copies(town *self) {
    return kin_load(self->world, self->cluster.bytes, self->cluster.size, &(kin_load_desc){.as_new = true});
}

static kin_status load_cluster(town *self) {
    return kin_load(self->world, self->cluster.bytes, self->cluster.size, &(kin_load_desc){.as_new = false});
}

static kin_status unload_cluster(town *self) {
    kin_snapshot_free(self->world, &self->cluster);
    return kin_unload(self->world, &(kin_save_desc){.scope = KIN_SCOPE_CLUSTER, .number = 1}, &self->cluster);
}

static bool saves_as(town *self, const kin_snapshot *expected) {
    kin_snapshot now = {0};
    OK(kin_save(self->world, &(kin_save_desc){.scope = KIN_SCOPE_WORLD}, &now));
    bool is_same = now.size == expected->size && memcmp(now.bytes, expected->bytes, now.size) == 0;
    kin_snapshot_free(self->world, &now);
    return is_same;
}

static void sweep(kin_status (*call)(town *self)) {
    for (size_t n = 1, failures = 1; failures; n++) {
        town self;
        open_town(&self);
        OK(kin_save(self.world, &(kin_save_desc){.scope = KIN_SCOPE_CLUSTER, .number = 1}, &self.cluster));
        if (call == load_cluster) OK(unload_cluster(&self));
        OK(kin_save(self.world, &(kin_save_desc){.scope = KIN_SCOPE_WORLD}, &self.whole));
        kin_test_heap_fail_at(&self.heap, n);
        kin_status status = call(&self);
        failures = self.heap.failures;
        kin_test_heap_fail_at(&self.heap, 0);
        assert_true(n > 1 || failures > 0);
        OK(kin_world_validate(self.world));
        if (status != KIN_OK) {
            assert_int_equal(status, KIN_ERR_NOMEM);
            assert_true(saves_as(&self, &self.whole));
            OK(call(&self));
        }
        assert_int_equal(saves_as(&self, &self.whole), call == load_whole);
        close_town(&self);
    }
}

static void survives_each_failed_allocation(void **state) {
    (void)state;
    kin_status (*const calls[])(town * self) = {relate_new,  relate_again,  set_both,      replace_single, spawn_three,
                                                clone_first, destroy_first, change_fields, add_inverse,    load_whole,
                                                load_copies, load_cluster,  unload_cluster};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        sweep(calls[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_and_writes_by_field_and_by_record),
        cmocka_unit_test(gives_each_new_entity_its_own_value),
        cmocka_unit_test(lets_a_job_write_only_the_records_that_it_declares),
        cmocka_unit_test(passes_the_last_values_to_on_delete),
        WORLD_TEST(takes_at_most_48_bytes_with_one_float_and_gives_them_back),
        cmocka_unit_test(survives_each_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
