/* Jobs: splitting, ordering, waits, delivery, failures, and the same results on any number of threads. */
#include "support/fixture.h"

#include "base/map.h"
#include "jobs/parallel.h"
#include "kin/unstable/platform.h"
#include "kin/unstable/tasks.h"

#include <fenv.h>
#include <string.h>

enum {
    TYPES = 4,
    ENTITIES = 3000
};

/* Each type is a component of one number. `history` hashes all that hooks and receivers have seen, in order. */
typedef struct scene {
    kin_test_heap heap;
    kin_world *world;
    kin_type types[TYPES], mark;
    kin_field fields[TYPES];
    kin_event event;
    kin_receiver receiver;
    kin_commands *commands;
    kin_entity entities[ENTITIES];
    uint64_t history;
} scene;

static kin_status note_hook(void *context, const kin_hook_call *call) {
    scene *self = context;
    self->history = kin_mix(self->history + call->entity);
    return KIN_OK;
}

static kin_status note_event(void *context, const kin_record_info *info, const void *record) {
    (void)info;
    return note_hook(context, &(kin_hook_call){.entity = *(const uint32_t *)record});
}

static scene *open_scene(uint32_t threads) {
    static const char *const names[TYPES] = {"A", "B", "C", "D"};
    static const kin_field_desc field = {.name = "n", .scalar = KIN_U32};
    scene *self = test_calloc(1, sizeof *self);
    self->world = kin_test_open_world(&self->heap, threads);
    kin_value values[TYPES];
    for (int i = 0; i < TYPES; i++) {
        kin_type_desc desc = {.name = names[i], .fields = &field, .field_count = 1};
        OK(kin_declare(self->world, &desc, &self->types[i]));
        self->fields[i] = kin_field_find(self->world, self->types[i], "n");
        values[i] = (kin_value){.type = self->types[i]};
    }
    kin_type_desc mark = {.name = "Mark", .kind = KIN_TAG, .hooks = {note_hook, note_hook, .context = self}};
    OK(kin_declare(self->world, &mark, &self->mark));
    OK(kin_event_declare(self->world, "Seen", &field, 1, &self->event));
    OK(kin_receiver_open(self->world, self->event, NULL, &self->receiver));
    OK(kin_commands_new(self->world, &self->commands));
    OK(kin_spawn_many(self->world, ENTITIES, values, TYPES, 0, self->entities));
    return self;
}

static void close_scene(scene *self) {
    kin_world_free(self->world);
    assert_int_equal(self->heap.bytes, 0);
    test_free(self);
}

static size_t unread(const scene *self) {
    kin_receiver_info info;
    assert_true(kin_receiver_describe(self->world, self->receiver, &info));
    return info.unread;
}

/* A job that mixes one type, looked up on some entity, into another; now and then it records something. */
typedef struct mixer {
    const scene *scene;
    int from, to;
    uint32_t salt;
    kin_entity failing;
    atomic_int releases;
} mixer;

static kin_status record_something(const mixer *self, kin_task *task, kin_entity entity, uint32_t n) {
    kin_value mark = {.type = self->scene->mark};
    switch (n % 512) {
    case 0: return kin_commands_destroy(kin_task_changes(task), entity);
    case 1: return kin_commands_spawn(kin_task_commands(task, 0), &mark, 1, 0, NULL);
    case 2:
    case 3: return kin_commands_set(kin_task_changes(task), entity, &mark, 1);
    case 4:
    case 5: return kin_task_send(task, self->scene->event, &n, sizeof n);
    default: return KIN_OK;
    }
}

static kin_status mix(void *context, kin_task *task) {
    const mixer *self = context;
    kin_status status = KIN_OK;
    for (kin_entity entity; status == KIN_OK && (entity = kin_task_next(task)) != 0;) {
        if (entity == self->failing) return kin_task_fail(task, KIN_ERR_HOOK, "on purpose");
        const void *from;
        void *to;
        kin_entity other = self->scene->entities[(entity + self->salt) % ENTITIES];
        kin_task_read(task, other, self->scene->fields[self->from], 0, &from);
        status = kin_task_write(task, entity, self->scene->fields[self->to], 0, &to);
        if (status != KIN_OK) break;
        uint32_t *n = to;
        *n = (uint32_t)(kin_mix(*n + entity + self->salt + (from ? *(const uint32_t *)from : 0)) >> 32);
        status = record_something(self, task, entity, *n);
    }
    return status;
}

static void count_release(void *context) {
    ((mixer *)context)->releases++;
}

static kin_status schedule_mixer(mixer *self, kin_job_desc desc, kin_job *job) {
    desc.terms = &(kin_term){.type = self->scene->types[self->to]};
    desc.uses = &(kin_job_use){.type = self->scene->types[self->from], .access = KIN_READ};
    desc.commands = &self->scene->commands;
    desc.term_count = desc.use_count = desc.commands_count = 1;
    desc.run = mix;
    desc.release = count_release;
    desc.context = self;
    return kin_job_schedule(self->scene->world, &desc, job);
}

static kin_status note_numbers(void *context, kin_entity entity) {
    scene *self = context;
    for (int i = 0; i < TYPES; i++) {
        const uint32_t *n = kin_field_read(self->world, entity, self->fields[i]);
        self->history = kin_mix(self->history + entity + (n ? *n : 0));
    }
    return KIN_OK;
}

static void interfere(scene *self, kin_test_random *random, kin_job job) {
    kin_entity entity = self->entities[kin_test_random_below(random, ENTITIES)];
    kin_field field = self->fields[kin_test_random_below(random, TYPES)];
    uint32_t *n;
    switch (kin_test_random_below(random, 10)) {
    case 0: note_numbers(self, entity); break;
    case 1:
        n = kin_field_write(self->world, entity, field);
        if (n) *n += 1;
        break;
    case 2: kin_destroy(self->world, entity); break;
    case 3: kin_job_done(self->world, job); break;
    case 4: kin_job_complete(self->world, job - kin_test_random_below(random, 2)); break;
    case 5: OK(kin_commands_playback(self->commands, NULL)); break;
    default: break;
    }
}

static uint64_t run_random_schedule(kin_test_random random, uint32_t threads) {
    enum {
        JOBS = 24
    };
    scene *self = open_scene(threads);
    mixer mixers[JOBS];
    for (int i = 0; i < JOBS; i++) {
        int to = (int)kin_test_random_below(&random, TYPES);
        int from = (to + 1 + (int)kin_test_random_below(&random, TYPES - 1)) % TYPES;
        uint32_t salt = kin_test_random_below(&random, 8 * ENTITIES);
        mixers[i] = (mixer){self, from, to, salt, salt < ENTITIES ? self->entities[salt] : 0, 0};
        kin_job_desc desc = {.parallel = salt % 4 != 0, .min_to_wake = salt % 5 ? 0 : UINT32_MAX};
        kin_job job;
        OK(schedule_mixer(&mixers[i], desc, &job));
        /* What a failed job has written is unspecified, so the field is reset. */
        kin_term term = {.type = self->types[to]};
        kin_value reset = {.field = self->fields[to], .data = &salt, .size = sizeof salt};
        if (mixers[i].failing) OK(kin_query_set(&(kin_query){self->world, &term, .term_count = 1}, &reset, 1, NULL));
        interfere(self, &random, job);
    }
    kin_world_complete(self->world);
    OK(kin_commands_playback(self->commands, NULL));
    assert_true(unread(self) > 0);
    OK(kin_receiver_read(self->world, self->receiver, note_event, self, NULL));
    OK(kin_query_each(&(kin_query){self->world, NULL, .term_count = 0}, note_numbers, self));
    OK(kin_world_validate(self->world));
    for (int i = 0; i < JOBS; i++)
        assert_int_equal(mixers[i].releases, 1);
    uint64_t history = self->history;
    close_scene(self);
    return history;
}

static void results_do_not_depend_on_the_threads(void **state) {
    (void)state;
    kin_test_random random = kin_test_random_new(4);
    for (int round = 0; round < 8; round++) {
        kin_test_random start = {kin_test_random_next(&random)};
        uint64_t alone = run_random_schedule(start, 1);
        assert_int_equal(run_random_schedule(start, 2), alone);
        assert_int_equal(run_random_schedule(start, 8), alone);
    }
}

typedef struct tally {
    const scene *scene;
    atomic_size_t runs;
} tally;

static kin_status add_one(void *context, kin_task *task) {
    tally *self = context;
    for (kin_run run; kin_task_next_run(task, &run); self->runs++) {
        uint32_t *column = kin_run_column(&run, self->scene->fields[0]);
        for (uint32_t i = 0; i < run.count; i++)
            column[i]++;
    }
    return KIN_OK;
}

static kin_status count_run(void *count, const kin_run *run) {
    (void)run;
    ++*(size_t *)count;
    return KIN_OK;
}

static void every_split_covers_each_match_once(void **state) {
    (void)state;
    scene *self = open_scene(8);
    kin_test_random random = kin_test_random_new(5);
    kin_term terms[] = {{.type = self->types[0]}, {.type = self->types[1], .op = KIN_TERM_OPTIONAL}};
    for (uint32_t round = 1; round <= 48; round++) {
        for (int i = 0; i < 60; i++)
            kin_remove(self->world, self->entities[kin_test_random_below(&random, ENTITIES)], self->types[i % 2]);
        tally counted = {self, 0};
        kin_job_desc desc = {.terms = terms,
                             .term_count = 2,
                             .run = add_one,
                             .context = &counted,
                             .parallel = true,
                             .whole_runs = round % 3 == 1,
                             .whole_chunks = round % 3 == 2,
                             .min_per_thread = kin_test_random_below(&random, 1u << round % 12)};
        OK(kin_job_schedule(self->world, &desc, NULL));
        for (int i = 0; i < ENTITIES; i++) {
            const uint32_t *n = kin_field_read(self->world, self->entities[i], self->fields[0]);
            if (n) assert_int_equal(*n, round);
        }
        size_t runs = 0;
        OK(kin_query_each_run(&(kin_query){self->world, terms, .term_count = 2}, count_run, &runs));
        if (round % 3) assert_int_equal(counted.runs, runs);
        OK(kin_world_complete(self->world));
    }
    close_scene(self);
}

/* Each of two parties waits for the other, so this ends only if they run together. */
static bool meet(atomic_int *arrived) {
    double deadline = kin_clock_seconds() + 60;
    for (++*arrived; *arrived < 2 && kin_clock_seconds() < deadline;)
        kin_thread_yield();
    return *arrived == 2;
}

static kin_status meet_in_job(void *arrived, kin_task *task) {
    while (kin_task_next(task))
        continue;
    return meet(arrived) ? KIN_OK : KIN_ERR_LIMIT;
}

static void readers_run_together_and_beside_the_main_thread(void **state) {
    (void)state;
    scene *self = open_scene(2);
    atomic_int arrived = 0;
    kin_term term = {.type = self->types[0], .access = KIN_READ};
    kin_job_desc desc = {.terms = &term, .term_count = 1, .run = meet_in_job, .context = &arrived, .strict = true};
    OK(kin_job_schedule(self->world, &desc, NULL));
    OK(kin_job_schedule(self->world, &desc, NULL));
    OK(kin_world_complete(self->world));

    kin_job job;
    arrived = 0;
    OK(kin_job_schedule(self->world, &desc, &job));
    assert_non_null(kin_field_read(self->world, self->entities[0], self->fields[0]));
    assert_non_null(kin_field_write(self->world, self->entities[0], self->fields[1]));
    assert_false(kin_job_done(self->world, job));
    assert_true(meet(&arrived));
    OK(kin_job_complete(self->world, job));
    close_scene(self);
}

static void broken_rules_are_refused(void **state) {
    (void)state;
    scene *self = open_scene(2);
    mixer writer = {self, 1, 0, 0, 0, 0}, reader = {self, 0, 2, 0, 0, 0}, unrelated = {self, 1, 3, 0, 0, 0};
    mixer both = {self, 0, 0, 0, 0, 0};
    kin_job first, second;
    assert_int_equal(schedule_mixer(&both, (kin_job_desc){.parallel = true}, NULL), KIN_ERR_ACCESS);
    OK(schedule_mixer(&writer, (kin_job_desc){.name = "writer"}, &first));
    assert_int_equal(schedule_mixer(&reader, (kin_job_desc){.name = "reader", .strict = true}, NULL), KIN_ERR_CONFLICT);
    assert_non_null(
        strstr(kin_world_error(self->world, KIN_ERR_CONFLICT), "'reader' reads A, which the pending job 'writer'"));
    OK(schedule_mixer(&unrelated, (kin_job_desc){.after = &first, .after_count = 1}, &second));
    OK(schedule_mixer(&reader, (kin_job_desc){.after = &second, .after_count = 1, .strict = true}, NULL));

    kin_term read_only = {.type = self->types[3], .access = KIN_READ};
    kin_job_desc desc = {.terms = &read_only, .term_count = 1, .run = mix, .context = &unrelated};
    OK(kin_job_schedule(self->world, &desc, NULL));
    assert_int_equal(kin_world_complete(self->world), KIN_ERR_ACCESS);
    assert_non_null(strstr(kin_job_failure(self->world), "D is read-only"));
    assert_int_equal(both.releases, 0);
    close_scene(self);
}

typedef struct measurer {
    kin_type buffer;
    kin_field result;
} measurer;

static kin_status store_length(void *context, kin_task *task) {
    const measurer *self = context;
    kin_status status = KIN_OK;
    for (kin_entity entity; status == KIN_OK && (entity = kin_task_next(task)) != 0;) {
        size_t length = SIZE_MAX;
        status = kin_task_buffer_length(task, entity, self->buffer, &length);
        const uint32_t n = (uint32_t)length;
        if (status == KIN_OK) status = kin_task_set_field(task, entity, self->result, 0, &n, sizeof n);
    }
    return status;
}

static void a_task_reads_the_length_of_a_buffer(void **state) {
    (void)state;
    scene *self = open_scene(2);
    const kin_field_desc field = {.name = "n", .scalar = KIN_U32};
    const kin_type_desc path = {.name = "Path", .kind = KIN_BUFFER, .fields = &field, .field_count = 1};
    measurer measure = {.result = self->fields[0]};
    OK(kin_declare(self->world, &path, &measure.buffer));
    /* Every third entity has no buffer. */
    for (uint32_t i = 0; i < ENTITIES; i++) {
        for (uint32_t k = 0; k < i % 3; k++)
            OK(kin_buffer_insert(self->world, self->entities[i], measure.buffer, k, &k, sizeof k));
    }
    kin_term terms[] = {{.type = self->types[0]}, {.type = measure.buffer, .op = KIN_TERM_OPTIONAL}};
    kin_job_desc desc = {.terms = terms, .term_count = 2, .run = store_length, .context = &measure, .parallel = true};
    OK(kin_job_schedule(self->world, &desc, NULL));
    OK(kin_world_complete(self->world));
    for (uint32_t i = 0; i < ENTITIES; i++)
        assert_int_equal(*(const uint32_t *)kin_field_read(self->world, self->entities[i], measure.result), i % 3);

    measure.buffer = self->types[0];
    OK(kin_job_schedule(self->world, &desc, NULL));
    assert_int_equal(kin_world_complete(self->world), KIN_ERR_TYPE);
    assert_non_null(strstr(kin_job_failure(self->world), "A is not a buffer"));
    close_scene(self);
}

static void only_completing_delivers(void **state) {
    (void)state;
    scene *self = open_scene(2);
    mixer failing = {self, 1, 0, 0, self->entities[ENTITIES - 1], 0}, sound = {self, 3, 2, 0, 0, 0};
    kin_job first, second;
    OK(schedule_mixer(&failing, (kin_job_desc){.name = "failing", .parallel = true}, &first));
    OK(schedule_mixer(&sound, (kin_job_desc){.parallel = true}, &second));
    OK(kin_spawn(self->world, NULL, 0, 0, &(kin_entity){0}));
    assert_true(kin_job_done(self->world, second));
    assert_int_equal(unread(self) + kin_commands_count(self->commands) + self->history, 0);

    OK(kin_job_complete(self->world, second));
    assert_true(unread(self) && kin_commands_count(self->commands) && self->history);
    assert_int_equal(kin_job_complete(self->world, first), KIN_ERR_HOOK);
    assert_string_equal(kin_job_failure(self->world), "job 'failing': on purpose");
    OK(kin_job_complete(self->world, first));
    close_scene(self);
}

static void freeing_with_jobs_pending_releases_them(void **state) {
    (void)state;
    for (uint32_t threads = 1; threads <= 4; threads++) {
        scene *self = open_scene(threads);
        mixer job = {self, 1, 0, 0, 0, 0};
        for (int i = 0; i < 5; i++)
            OK(schedule_mixer(&job, (kin_job_desc){.parallel = true}, NULL));
        kin_commands_free(self->commands);
        close_scene(self);
        assert_int_equal(job.releases, 5);
    }
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    size_t failing = 0;
    for (bool failed = true; failed;) {
        scene *self = open_scene(2);
        mixer job = {self, 1, 0, 0, 0, 0};
        kin_test_heap_fail_at(&self->heap, ++failing);
        kin_status scheduled = schedule_mixer(&job, (kin_job_desc){.parallel = true, .min_per_thread = 1000}, NULL);
        kin_status completed = kin_world_complete(self->world);
        failed = self->heap.failures;
        kin_test_heap_fail_at(&self->heap, 0);
        assert_true(scheduled == KIN_OK || (failed && scheduled == KIN_ERR_NOMEM));
        assert_true(completed == KIN_OK || (failed && completed == KIN_ERR_NOMEM));
        assert_int_equal(job.releases, scheduled == KIN_OK);
        OK(kin_world_validate(self->world));
        close_scene(self);
    }
    assert_true(failing > 10);
}

static void mark_range(void *context, size_t begin, size_t end, uint32_t thread) {
    for (size_t i = begin; i < end; i++)
        ((unsigned char *)context)[i] += thread < 3 && end - begin >= 7;
}

static void a_parallel_loop_covers_its_range_once(void **state) {
    (void)state;
    scene *self = open_scene(3);
    for (size_t count = 7; count < 1000; count += 53) {
        unsigned char marks[1000] = {0};
        kin_parallel_for(self->world, count, 7, mark_range, marks);
        for (size_t i = 0; i < sizeof marks; i++)
            assert_int_equal(marks[i], i < count);
    }
    close_scene(self);
}

static kin_status note_rounding(void *mode, kin_task *task) {
    while (kin_task_next(task))
        *(int *)mode = fegetround();
    return KIN_OK;
}

/* The first job starts the workers. The main thread switches to another mode right after it schedules each job. */
static void a_job_has_the_floating_point_mode_that_it_was_scheduled_in(void **state) {
    (void)state;
    static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO};
    for (uint32_t threads = 1; threads <= 2; threads++) {
        scene *self = open_scene(threads);
        for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
            int seen = -1;
            kin_job job;
            fesetround(modes[i]);
            kin_status status =
                kin_job_schedule(self->world, &(kin_job_desc){.run = note_rounding, .context = &seen}, &job);
            fesetround(FE_DOWNWARD);
            while (status == KIN_OK && !kin_job_done(self->world, job))
                kin_thread_yield();
            int afterwards = fegetround();
            fesetround(FE_TONEAREST);
            OK(status);
            OK(kin_job_complete(self->world, job));
            assert_int_equal(seen, modes[i]);
            assert_int_equal(afterwards, FE_DOWNWARD);
        }
        close_scene(self);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_do_not_depend_on_the_threads),
        cmocka_unit_test(every_split_covers_each_match_once),
        cmocka_unit_test(readers_run_together_and_beside_the_main_thread),
        cmocka_unit_test(broken_rules_are_refused),
        cmocka_unit_test(a_task_reads_the_length_of_a_buffer),
        cmocka_unit_test(only_completing_delivers),
        cmocka_unit_test(freeing_with_jobs_pending_releases_them),
        cmocka_unit_test(every_allocation_may_fail),
        cmocka_unit_test(a_parallel_loop_covers_its_range_once),
        cmocka_unit_test(a_job_has_the_floating_point_mode_that_it_was_scheduled_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
