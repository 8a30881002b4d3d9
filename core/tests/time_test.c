/* Random numbers, delayed commands and declared phases, through the C API. */
#include "base/philox.h"
#include "kin/unstable/image.h"
#include "support/fixture.h"

#include <math.h>

/* The known answers that the generator's authors publish with their library, Random123. */
static void philox_gives_the_published_output(void **state) {
    (void)state;
    static const uint32_t answers[][10] = {
        {0, 0, 0, 0, 0, 0, 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
        {~0U, ~0U, ~0U, ~0U, ~0U, ~0U, 0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
        {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0, 0xd16cfe09, 0x94fdcceb, 0x5001e420,
         0x24126ea1}};
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++) {
        uint64_t pairs[5]; /* the counter, the key and the output */
        for (size_t pair = 0; pair < 5; pair++)
            pairs[pair] = (uint64_t)answers[i][2 * pair + 1] << 32 | answers[i][2 * pair];
        const kin_philox_block block = kin_philox(pairs[2], (kin_philox_block){pairs[0], pairs[1]});
        assert_int_equal(block.low, pairs[3]);
        assert_int_equal(block.high, pairs[4]);
        kin_stream stream = {.key = pairs[2], .id = pairs[1], .count = pairs[0]};
        assert_true(kin_stream_float(&stream) == (double)(pairs[4] >> 11) * 0x1p-53);
    }
}

static void integers_use_all_128_bits(void **state) {
    (void)state;
    const uint64_t third = UINT64_MAX / 3;
    assert_int_equal(kin_philox_to_integer((kin_philox_block){third, third}, 2), 0);
    assert_int_equal(kin_philox_to_integer((kin_philox_block){third + 1, third}, 2), 1);
    assert_int_equal(kin_philox_to_integer((kin_philox_block){UINT64_MAX, UINT64_MAX}, 5), 5);
    assert_int_equal(kin_philox_to_integer((kin_philox_block){UINT64_MAX, UINT64_MAX}, UINT64_MAX - 1), UINT64_MAX - 1);
    assert_int_equal(kin_philox_to_integer((kin_philox_block){1, 7}, UINT64_MAX), 7);
    assert_true(kin_philox_to_float((kin_philox_block){UINT64_MAX, UINT64_MAX}) < 1);
}

static kin_status roll(void *context, const kin_system_call *call, const kin_run *run) {
    double *values = kin_run_column(run, *(const kin_field *)context);
    for (uint32_t i = 0; i < run->count; i++) {
        kin_stream stream;
        kin_status status = kin_system_stream(call, kin_run_entity(run, i), &stream);
        if (status != KIN_OK) return status;
        values[i] += kin_stream_float(&stream) + (double)kin_stream_integer(&stream, -5, 5) + kin_time(call->world);
    }
    return KIN_OK;
}

static void play_rolls(kin_world *world, bool parallel, kin_snapshot *saved) {
    kin_set_seed(world, -3);
    assert_int_equal(kin_seed(world), -3);
    const kin_type type = kin_test_declare(world, DESC(.name = "Roll", FIELDS(FIELD("x", KIN_F64))));
    kin_field field = kin_field_find(world, type, "x");
    for (int i = 0; i < 3000; i++)
        kin_test_spawn(world, VALUES({.type = type}));
    OK(kin_system_declare(world, &(kin_system_desc){.name = "roll",
                                                    .terms = &(kin_term){.type = type},
                                                    .term_count = 1,
                                                    .each_run = roll,
                                                    .parallel = parallel,
                                                    .context = &field}));
    OK(kin_update(world, 1));
    OK(kin_update(world, 1));
    OK(kin_save(world, NULL, saved));
}

static void a_system_draws_the_same_on_any_threads(void **state) {
    kin_test_heap heap = {0};
    kin_world *world = kin_test_world(state), *other = kin_test_open_world(&heap, 4);
    kin_snapshot serial = {0}, parallel = {0};
    play_rolls(world, false, &serial);
    play_rolls(other, true, &parallel);
    assert_int_equal(serial.size, parallel.size);
    assert_memory_equal(serial.bytes, parallel.bytes, serial.size);
    kin_snapshot_free(world, &serial);
    kin_snapshot_free(other, &parallel);
    kin_test_close_world(&heap, other);
}

static kin_status draw_in_task(void *context, kin_task *task) {
    kin_status status = KIN_OK;
    kin_stream stream;
    for (kin_entity entity; status == KIN_OK && (entity = kin_task_next(task)) != 0;) {
        status = kin_task_stream(task, entity, &stream);
        *(double *)context = kin_task_time(task);
    }
    return status;
}

static void a_job_declares_that_it_draws(void **state) {
    kin_world *world = kin_test_world(state);
    kin_test_spawn(world, NULL, 0);
    OK(kin_update(world, 2));
    double time = 0;
    kin_job_desc desc = {.run = draw_in_task, .context = &time};
    OK(kin_job_schedule(world, &desc, NULL));
    REFUSED(world, kin_world_complete(world), KIN_ERR_ACCESS, "has not declared that it draws");
    desc.draws = true;
    OK(kin_job_schedule(world, &desc, NULL));
    OK(kin_update(world, 1));
    assert_true(time == 2);
    int64_t number;
    REFUSED(world, kin_random_integer(world, 2, 1, &number), KIN_ERR_ARGUMENT, "2..1 is empty");
}

static kin_status count_step(void *context, const kin_system_call *call) {
    *(double *)context += call->dt;
    return KIN_OK;
}

static void a_phase_is_declared_and_removed(void **state) {
    kin_world *world = kin_test_world(state);
    double simulated = 0, alpha = 0;
    OK(kin_system_declare(
        world, &(kin_system_desc){.name = "step", .phase = "sim", .update = count_step, .context = &simulated}));
    OK(kin_phase_declare(world, &(kin_phase_desc){.name = "sim", .fixed = 0.5}));
    OK(kin_update(world, 1.25));
    OK(kin_phase_alpha(world, "sim", &alpha));
    assert_true(simulated == 1 && alpha == 0.5);
    OK(kin_phase_remove(world, "sim"));
    assert_int_equal(kin_phase_remove(world, "sim"), KIN_MISSING);
    assert_int_equal(kin_phase_alpha(world, "sim", &alpha), KIN_MISSING);
    OK(kin_update(world, 1));
    assert_true(simulated == 1);
    REFUSED(world, kin_phase_declare(world, NULL), KIN_ERR_ARGUMENT, "the name of a phase");
    REFUSED(world, kin_phase_declare(world, &(kin_phase_desc){.name = "sim", .fixed = NAN}), KIN_ERR_ARGUMENT,
            "`fixed`");
}

/* ---- Failing allocations ---- */

typedef struct scene {
    kin_type name, parent;
    kin_event rang;
    kin_receiver bell;
} scene;

static scene declare_scene(kin_world *world) {
    scene made = {.name = kin_test_declare(world, DESC(.name = "Name", FIELDS(FIELD("text", KIN_STRING)))),
                  .parent = kin_test_declare(world, DESC(.name = "Parent", .kind = KIN_LINK))};
    OK(kin_event_declare(world, "Rang", (kin_field_desc[]){FIELD("who", KIN_ENTITY)}, 1, &made.rang));
    OK(kin_receiver_open(world, made.rang, "bell", &made.bell));
    return made;
}

/* Repeats a call for as long as it fails for lack of memory. */
#define RETRY(call)                                                                                                    \
    do {                                                                                                               \
        kin_status status_;                                                                                            \
        while ((status_ = (call)) == KIN_ERR_NOMEM)                                                                    \
            OK(kin_world_validate(world));                                                                             \
        OK(status_);                                                                                                   \
    } while (0)

/* Uses all the features, through a save and a load. A call that fails must have changed nothing. */
static void play_all(kin_world *world, const scene *types, kin_snapshot *saved) {
    const char *const after[] = {KIN_UPDATE, "other"};
    RETRY(kin_phase_declare(world, &(kin_phase_desc){.name = "sim", .fixed = 2, .after = after, .after_count = 2}));
    double number;
    RETRY(kin_random_float(world, &number));
    kin_commands *commands;
    kin_entity mother, child;
    RETRY(kin_after(world, 1, &commands));
    const kin_text text = {"mother", 6};
    RETRY(kin_commands_spawn(commands, VALUES({.type = types->name, .data = &text, .size = sizeof text}), 0, &mother));
    RETRY(kin_commands_spawn(commands, VALUES(TARGETS(types->parent, mother)), 0, &child));
    RETRY(kin_commands_send(commands, types->rang, &child, sizeof child));
    RETRY(kin_update(world, 0.5));
    RETRY(kin_save(world, NULL, saved));
    RETRY(kin_load(world, saved->bytes, saved->size, NULL));
    REFUSED(world, kin_commands_destroy(commands, 1), KIN_ERR_ARGUMENT, "a load has replaced it");
    kin_commands_free(commands);
    RETRY(kin_random_float(world, &number));
    RETRY(kin_save(world, NULL, saved));
}

static void every_allocation_may_fail(void **state) {
    kin_world *reference = kin_test_world(state);
    kin_snapshot expected = {0};
    const scene types = declare_scene(reference);
    play_all(reference, &types, &expected);
    for (size_t n = 1, failures = 1; failures > 0; n++) {
        kin_test_heap heap = {0};
        kin_world *world = kin_test_open_world(&heap, 1);
        kin_snapshot saved = {0};
        declare_scene(world);
        kin_test_heap_fail_at(&heap, n);
        play_all(world, &types, &saved);
        failures = heap.failures;
        kin_test_heap_fail_at(&heap, 0);
        assert_int_equal(saved.size, expected.size);
        assert_memory_equal(saved.bytes, expected.bytes, saved.size);
        OK(kin_update(world, 0.5));
        kin_receiver_info bell;
        assert_true(kin_receiver_describe(world, types.bell, &bell) && bell.unread == 1);
        assert_true(kin_has(world, *(const kin_entity *)bell.records, types.parent));
        kin_snapshot_free(world, &saved);
        kin_test_close_world(&heap, world);
    }
    kin_snapshot_free(reference, &expected);
}

/* Changes each byte of the snapshot in turn. Whatever loads must then be played back and saved safely. */
static void damaged_commands_are_refused_or_harmless(void **state) {
    kin_world *world = kin_test_world(state);
    const scene types = declare_scene(world);
    kin_snapshot saved = {0}, again = {0};
    play_all(world, &types, &saved);
    size_t refused = 0;
    for (size_t at = KIN_SNAPSHOT_HEADER_SIZE; at < saved.size; at++) {
        for (unsigned flip = 1; flip < 256; flip <<= 1) {
            saved.bytes[at] ^= (uint8_t)flip;
            kin_snapshot_finish_header(saved.bytes, saved.size);
            if (kin_load(world, saved.bytes, saved.size, &(kin_load_desc){.skip_unknown = flip > 2}) == KIN_OK) {
                OK(kin_save(world, NULL, &again));
                (void)kin_update(world, 10);
            } else {
                refused++;
            }
            OK(kin_world_validate(world));
            saved.bytes[at] ^= (uint8_t)flip;
        }
    }
    assert_true(refused > saved.size);
    kin_snapshot_free(world, &saved);
    kin_snapshot_free(world, &again);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(philox_gives_the_published_output), cmocka_unit_test(integers_use_all_128_bits),
        WORLD_TEST(a_system_draws_the_same_on_any_threads),  WORLD_TEST(a_job_declares_that_it_draws),
        WORLD_TEST(a_phase_is_declared_and_removed),         WORLD_TEST(every_allocation_may_fail),
        WORLD_TEST(damaged_commands_are_refused_or_harmless)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
