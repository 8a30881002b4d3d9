/* What an engine needs of a host: saves in memory, pure functions, its allocator, a profiler, and forking. */
#include "kin/host.h"
#include "kin/inspector.h"
#include "support/test.h"

#include <math.h>
#include <string.h>

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#define assert_ok(call) assert_int_equal((call), KIN_OK)

static void assert_eval(kin_host *host, const char *source) {
    if (kin_host_eval(host, source) != KIN_OK) fail_msg("%s", kin_host_error(host));
}

static bool read_game(void *context, const char *path, kin_text *text) {
    (void)context;
    static const char game[] = "return function(world)\n"
                               "  local Count = world:component('Count', { n = 'i32' }); world:object('Thing')\n"
                               "  world:system('count', { parallel = true, query = { Count }, each = function(_, c)\n"
                               "    c.n = c.n + #tostring(c.n) end })\n"
                               "  world:once('start', function() world:spawn_many(5000, { Count = {} }) end)\n"
                               "end";
    *text = (kin_text){game, sizeof game - 1};
    return strcmp(path, "game.lua") == 0;
}

static kin_host *open_game(kin_world_desc world) {
    kin_host *host;
    assert_ok(kin_host_new(&(kin_host_desc){.world_desc = world, .read = read_game, .stop_on_error = true}, &host));
    assert_ok(kin_host_script(host, "game.lua"));
    return host;
}

static void a_world_is_saved_in_memory_with_its_lua_values(void **state) {
    (void)state;
    kin_host *host = open_game((kin_world_desc){.threads = 1}), *other;
    assert_eval(host, "e = world:spawn { Thing = { name = 'sword' } }");
    const void *bytes;
    size_t size;
    assert_ok(kin_host_save(host, &bytes, &size));
    assert_eval(host, "world:set(e, 'Thing', print); collectgarbage()");
    const void *refused;
    assert_int_equal(kin_host_save(host, &refused, &(size_t){0}), KIN_ERR_SCRIPT);
    assert_int_equal(kin_host_load(host, bytes, size - 1, NULL), KIN_ERR_SCRIPT);
    assert_ok(kin_host_load(host, bytes, size, NULL));
    assert_eval(host, "assert(world:get(e, 'Thing').name == 'sword')");

    assert_ok(kin_host_new(&(kin_host_desc){.read = read_game}, &other));
    assert_ok(kin_host_resume_from(other, "game.lua", bytes, size, NULL));
    assert_int_equal(kin_world_count(kin_host_world(other)), 5001);
    assert_ok(kin_host_free(other));
    assert_ok(kin_host_free(host));
}

static double height(void *scale, const double *at) {
    return *(const double *)scale * sqrt(at[0]) + at[1];
}

static double sum_of_six(void *context, const double *a) {
    (void)context;
    return a[0] + 2 * a[1] + 3 * a[2] + 4 * a[3] + 5 * a[4] + 6 * a[5];
}

static void pure_functions_give_the_same_on_every_tier_and_in_jobs(void **state) {
    (void)state;
    kin_host *host = open_game((kin_world_desc){.threads = 2});
    double scale = 2, other_scale = 7;
    assert_ok(kin_host_declare_pure(host, &(kin_pure_desc){"engine", "height", height, &scale, 2}));
    assert_ok(kin_host_declare_pure(host, &(kin_pure_desc){"engine", "depth", height, &other_scale, 2}));
    assert_ok(kin_host_declare_pure(host, &(kin_pure_desc){"engine", "six", sum_of_six, NULL, 6}));
    assert_int_equal(kin_host_declare_pure(host, &(kin_pure_desc){"engine", "seven", height, NULL, 7}),
                     KIN_ERR_ARGUMENT);
    assert_eval(host, "local engine, tiers = require 'engine', require('kin.native').tiers\n"
                      "local P = world:component('P', { x = 'f32', y = 'f64' })\n"
                      "for i = 0, 2999 do world:spawn { P = { x = i - 1 } } end\n"
                      "local query, height = world:query(P), engine.height\n"
                      "local function lift(_, p) p.y = height(p.x, 3) end\n"
                      "local function mix(_, p) p.y = engine.six(p.x, 1, 1, 1, 1, engine.height(p.x, 3)) end\n"
                      "local function check(run, fn, expected)\n"
                      "  query:add(P.y, 0); run(fn)\n"
                      "  for _, p in query:iter() do assert(p.x < 0 and p.y ~= p.y or p.y == expected(p.x), p.x) end\n"
                      "end\n"
                      "function check_all(scale)\n"
                      "  for _, way in ipairs { 'vector', 'ffi', 'scalar', 'interpreted' } do\n"
                      "    tiers.force(world, way)\n"
                      "    for _, run in ipairs { function(fn) query:each(fn) end,\n"
                      "        function(fn) query:schedule(fn, { parallel = true }):complete() end } do\n"
                      "      height = engine.height\n"
                      "      check(run, lift, function(x) return scale * math.sqrt(x) + 3 end)\n"
                      "      check(run, mix, function(x) return x + 14 + 6 * (scale * math.sqrt(x) + 3) end)\n"
                      "      height = engine.depth\n"
                      "      check(run, lift, function(x) return 7 * math.sqrt(x) + 3 end)\n"
                      "      assert(not pcall(run, function(_, p) p.y = engine.height(p.x, '1') end))\n"
                      "    end\n"
                      "  end\n"
                      "end\n"
                      "assert(query:explain(lift) == 'vector')\n"
                      "assert(select(3, query:explain(mix)):find('more than 3 arguments'))\n"
                      "check_all(2)");
    scale = 5;
    assert_eval(host, "check_all(5)");
    assert_int_equal(kin_host_eval(host, "require('engine').height(1)"), KIN_ERR_SCRIPT);
    assert_non_null(strstr(kin_host_error(host), "eval:1: height: argument 2 must be a number, not nil"));
    assert_ok(kin_host_free(host));
}

enum {
    THREADS = 3
};

typedef struct watcher {
    atomic_int started[THREADS], ended[THREADS], zones[KIN_ZONE_COMPILE + 1], faults;
    uint64_t depths[THREADS];
} watcher;

static void note_start(void *context, uint32_t thread) {
    ((watcher *)context)->started[thread]++;
}

static void note_end(void *context, uint32_t thread) {
    ((watcher *)context)->ended[thread]++;
}

static size_t bytes_after_a_frame(bool is_thread_safe) {
    kin_test_heap heap = {0};
    watcher workers = {0};
    kin_host *host = open_game((kin_world_desc){.allocator = KIN_TEST_ALLOCATOR(&heap),
                                                .threads = THREADS,
                                                .allocator_is_thread_safe = is_thread_safe,
                                                .on_worker_start = note_start,
                                                .on_worker_end = note_end,
                                                .worker_context = &workers});
    const size_t before = heap.bytes - kin_world_bytes(kin_host_world(host));
    assert_ok(kin_host_update(host, 1));
    const size_t added = heap.bytes - kin_world_bytes(kin_host_world(host)) - before;
    assert_ok(kin_host_free(host));
    assert_int_equal(heap.blocks, 0);
    for (int i = 0; i < THREADS; i++)
        assert_true(workers.started[i] == (i > 0) && workers.ended[i] == (i > 0));
    return added;
}

static void workers_use_a_thread_safe_allocator_and_report_their_start_and_end(void **state) {
    (void)state;
    const size_t least_state_size = 20000;
    assert_true(bytes_after_a_frame(false) < least_state_size && bytes_after_a_frame(true) > least_state_size);
}

static uint64_t begin_zone(void *context, const kin_zone *zone) {
    static const char *const names[] = {"count", "count", "game.lua", "game.lua:3"};
    watcher *self = context;
    self->zones[zone->kind] += strstr(zone->name, names[zone->kind]) != NULL;
    return ++self->depths[zone->thread];
}

static void end_zone(void *context, uint64_t token, uint32_t thread) {
    watcher *self = context;
    self->faults += token != self->depths[thread]--;
}

static void a_profiler_gets_nested_zones(void **state) {
    (void)state;
    watcher profile = {0};
    kin_host *host = open_game((kin_world_desc){.threads = THREADS});
    assert_ok(kin_world_set_profiler(kin_host_world(host), &(kin_profiler){begin_zone, end_zone, &profile}));
    assert_ok(kin_host_script(host, "game.lua"));
    assert_int_equal(kin_host_script(host, "missing.lua"), KIN_ERR_SCRIPT);
    assert_eval(host, "require('kin.native').tiers.force(world, 'vector')");
    assert_ok(kin_host_update(host, 1));
    assert_eval(host, "world:system('broken', { update = error })");
    assert_int_equal(kin_host_update(host, 1), KIN_ERR_SCRIPT);
    assert_ok(kin_host_free(host));
    for (int kind = 0; kind <= KIN_ZONE_COMPILE; kind++)
        assert_true(profile.zones[kind] > 0);
    assert_true(!profile.faults && !profile.depths[0] && !profile.depths[1] && !profile.depths[2]);
}

#ifndef _WIN32
static pid_t fork_child(void) {
    const pid_t child = fork();
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(KIN_TEST_IS_EMULATED)
    /* Only the parent goes on here. The address sanitizer's malloc may stay locked in the child, by a thread of the
     * parent. The thread sanitizer and qemu-user cannot start threads in the child. */
    if (child == 0) _exit(0);
#endif
    if (child == 0) alarm(60);
    return child;
}

static void a_forked_child_finishes_its_jobs_and_closes(void **state) {
    (void)state;
    kin_host *host = open_game((kin_world_desc){.threads = THREADS});
    assert_ok(kin_host_set_time_limit(host, 60));
    assert_ok(kin_host_update(host, 1));
    assert_eval(host,
                "world:query('Count'):schedule(function(_, c) c.n = c.n + #tostring(c.n) end, { parallel = true })");
    const pid_t child = fork_child();
    const bool works =
        kin_host_update(host, 1) == KIN_OK &&
        kin_host_eval(host, "for _, c in world:query('Count'):iter() do assert(c.n == 3) end") == KIN_OK &&
        kin_host_free(host) == KIN_OK;
    if (child == 0) _exit(!works);
    int status;
    assert_true(works && waitpid(child, &status, 0) == child && status == 0);
}
#endif

#if defined(KIN_HAS_SERVER) && !defined(_WIN32)
static void a_forked_child_leaves_the_inspector_and_its_pause_to_the_parent(void **state) {
    (void)state;
    kin_host *host = open_game((kin_world_desc){.threads = 1});
    char url[KIN_INSPECTOR_URL_SIZE];
    assert_ok(kin_inspector_serve(host, NULL, url));
    assert_eval(host, "require('kin.native').monitor.get(world).session.timeline:pause(true)");
    assert_ok(kin_host_update(host, 1));
    const pid_t child = fork_child();
    const bool works =
        kin_host_update(host, 1) == KIN_OK &&
        kin_host_eval(host, child == 0 ? "for _, c in world:query('Count'):iter() do assert(c.n == 1) end"
                                       : "for _, c in world:query('Count'):iter() do assert(c.n == 0) end") == KIN_OK &&
        kin_inspector_poll(host, 0) == KIN_OK && kin_host_free(host) == KIN_OK;
    if (child == 0) _exit(!works);
    int status;
    assert_true(works && waitpid(child, &status, 0) == child && status == 0);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_world_is_saved_in_memory_with_its_lua_values),
        cmocka_unit_test(pure_functions_give_the_same_on_every_tier_and_in_jobs),
        cmocka_unit_test(workers_use_a_thread_safe_allocator_and_report_their_start_and_end),
        cmocka_unit_test(a_profiler_gets_nested_zones),
#ifndef _WIN32
        cmocka_unit_test(a_forked_child_finishes_its_jobs_and_closes),
#endif
#if defined(KIN_HAS_SERVER) && !defined(_WIN32)
        cmocka_unit_test(a_forked_child_leaves_the_inspector_and_its_pause_to_the_parent),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
