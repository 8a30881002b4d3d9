/* The host API, as a game would use it. The build makes one program of this for each runtime. */
#include "kin/host.h"
#include "support/test.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAVE_PATH "host on " LUA_VERSION ".kin"

#define SCRIPT(body) "local kin = require 'kin'\nreturn function(world)\n" body "\nend\n"
#define COUNTER(fields, step)                                                                                          \
    SCRIPT("world:component('Counter', { " fields " })\n"                                                              \
           "world:system('count', { query = { 'Counter' }, each = function(e, c) c.n = c.n + " step " end })\n"        \
           "world:once('start', function() world:spawn { Counter = {} } end)")

#define assert_ok(status) assert_int_equal(status, KIN_OK)
#define assert_contains(text, part)                                                                                    \
    if (!strstr(text, part)) fail_msg("'%s' is not in '%s'", part, text)
#define assert_eval(game, source)                                                                                      \
    if (kin_host_eval((game)->host, source) != KIN_OK) fail_msg("%s", kin_host_error((game)->host))

/* A host whose only file, game.lua, is a string. */
typedef struct game {
    kin_host *host;
    kin_world *world;
    const char *text;
    char error[1024];
    int errors, reloads, calls;
} game;

static bool read_text(void *context, const char *path, kin_text *text) {
    const game *g = context;
    if (strcmp(path, "game.lua") != 0) return false;
    *text = (kin_text){g->text, strlen(g->text)};
    return true;
}

static void count_error(void *context, const char *message) {
    game *g = context;
    snprintf(g->error, sizeof g->error, "%s", message);
    g->errors++;
}

static void count_reload(void *context, const char *path) {
    game *g = context;
    g->reloads += strcmp(path, "game.lua") == 0;
}

static kin_status open_game(game *g, kin_host_desc desc) {
    *g = (game){0};
    desc.read = read_text;
    desc.on_error = count_error;
    desc.on_reload = count_reload;
    desc.context = g;
    kin_status status = kin_host_new(&desc, &g->host);
    g->world = kin_host_world(g->host);
    return status;
}

static void start(game *g, kin_host_desc desc, const char *text) {
    if (open_game(g, desc) != KIN_OK) fail_msg("%s", g->error);
    g->text = text;
    if (kin_host_script(g->host, "game.lua") != KIN_OK) fail_msg("%s", g->error);
}

static kin_entity first_with(const game *g, const char *type) {
    kin_term term = {.type = kin_type_find(g->world, type)};
    kin_query query;
    assert_ok(kin_query_init(&query, g->world, &term, 1));
    return kin_query_first(&query);
}

static kin_field counter_field(const game *g) {
    return kin_field_find(g->world, kin_type_find(g->world, "Counter"), "n");
}

static int32_t counter(const game *g) {
    const int32_t *n = kin_field_read(g->world, first_with(g, "Counter"), counter_field(g));
    return n ? *n : -1;
}

static void edits_take_effect_and_typos_do_not(void **state) {
    (void)state;
    game g;
    start(&g, (kin_host_desc){.watch = true, .watch_interval = 1e-12}, COUNTER("n = 'i32'", "1"));
    kin_entity entity = first_with(&g, "Counter");
    assert_ok(kin_host_update(g.host, 0.1));
    assert_int_equal(counter(&g), 1);

    g.text = COUNTER("n = 'i32'", "10");
    assert_ok(kin_host_update(g.host, 0.1));
    assert_int_equal(counter(&g), 11);

    g.text = COUNTER("n = 'i32'", "= 100");
    assert_int_equal(kin_host_update(g.host, 0.1), KIN_ERR_SCRIPT);
    assert_ok(kin_host_update(g.host, 0.1));
    assert_contains(kin_host_error(g.host), "game.lua:4:");
    assert_int_equal(counter(&g), 31);

    g.text = COUNTER("n = 'i32'", "100");
    assert_ok(kin_host_update(g.host, 0.1));
    assert_int_equal(counter(&g), 131);
    assert_int_equal(first_with(&g, "Counter"), entity);
    assert_int_equal(g.errors, 1);
    assert_int_equal(g.reloads, 2);
    assert_ok(kin_host_free(g.host));
}

static void a_field_handle_outlasts_a_reload_or_says_that_it_is_gone(void **state) {
    (void)state;
    game g;
    size_t reloaded;
    start(&g, (kin_host_desc){0}, COUNTER("n = 'i32'", "1"));
    kin_entity entity = first_with(&g, "Counter");
    kin_field n = counter_field(&g);
    *(int32_t *)kin_field_write(g.world, entity, n) = 41;

    g.text = COUNTER("a = 'f64', n = 'i32'", "1");
    assert_ok(kin_host_update(g.host, 0.1));
    assert_int_equal(g.reloads, 0);
    assert_ok(kin_host_reload(g.host, &reloaded));
    assert_int_equal(reloaded, 1);
    assert_int_equal(*(const int32_t *)kin_field_read(g.world, entity, n), 42);

    g.text = COUNTER("n = 'f64'", "1");
    assert_ok(kin_host_reload(g.host, NULL));
    assert_null(kin_field_read(g.world, entity, n));
    assert_true(*(const double *)kin_field_read(g.world, entity, counter_field(&g)) == 42);
    assert_ok(kin_host_reload(g.host, &reloaded));
    assert_int_equal(reloaded, 0);
    assert_ok(kin_host_free(g.host));
}

static kin_status count_hook(void *context, const kin_hook_call *call) {
    (void)call;
    ++*(int *)context;
    return KIN_OK;
}

static kin_status double_counters(void *context, const kin_system_call *call, const kin_run *run) {
    (void)call;
    int32_t *n = kin_run_column(run, *(const kin_field *)context);
    for (uint32_t i = 0; i < run->count; i++)
        n[i] *= 2;
    return KIN_OK;
}

static void scripts_use_what_c_declared(void **state) {
    (void)state;
    kin_world *world;
    kin_type type, link;
    int links = 0;
    kin_field_desc field = {.name = "n", .scalar = KIN_I32};
    assert_ok(kin_world_new(NULL, &world));
    assert_ok(kin_declare(world, &(kin_type_desc){.name = "Counter", .fields = &field, .field_count = 1}, &type));
    kin_type_desc likes = {.name = "Likes", .kind = KIN_LINK, .hooks = {.on_add = count_hook, .context = &links}};
    assert_ok(kin_declare(world, &likes, &link));
    kin_field n = kin_field_find(world, type, "n");
    kin_system_desc doubling = {.name = "double",
                                .terms = &(kin_term){.type = type},
                                .term_count = 1,
                                .each_run = double_counters,
                                .context = &n};
    assert_ok(kin_system_declare(world, &doubling));

#define ADDER(order)                                                                                                   \
    SCRIPT("world:system('add', { " order " = 'double', query = { 'Counter' },\n"                                      \
           "  each = function(e, c) c.n = c.n + 1 end })\n"                                                            \
           "world:once('start', function() world:spawn { Counter = { n = 2 }, Likes = world:spawn() } end)")
    game g;
    start(&g, (kin_host_desc){.world = world}, ADDER("before"));
    assert_ptr_equal(g.world, world);
    assert_int_equal(links, 1);
    assert_ok(kin_host_update(g.host, 0.1));
    assert_int_equal(counter(&g), (2 + 1) * 2);

    g.text = ADDER("after");
    assert_ok(kin_host_reload(g.host, NULL));
    assert_ok(kin_host_update(g.host, 0.1));
    assert_int_equal(counter(&g), 6 * 2 + 1);

    assert_ok(kin_declare(world, &(kin_type_desc){.name = "Late", .kind = KIN_TAG}, &type));
    assert_eval(&g, "world:spawn { Late = true }");
    assert_int_equal(kin_type_population(world, type), 1);
    assert_ok(kin_host_free(g.host));
}

static kin_status count_run(void *context, const kin_system_call *call) {
    (void)call;
    ((game *)context)->calls++;
    return KIN_OK;
}

static void scripts_leave_the_systems_of_c_alone(void **state) {
    (void)state;
    game g;
    start(&g, (kin_host_desc){0}, SCRIPT("world:system('step', { update = error })"));
    assert_ok(kin_system_declare(g.world, &(kin_system_desc){.name = "step", .update = count_run, .context = &g}));

    assert_int_equal(kin_host_eval(g.host, "world:system('step', {})"), KIN_ERR_SCRIPT);
    assert_contains(g.error, "'step' is declared in C");
    assert_int_equal(kin_host_eval(g.host, "world:remove_system('step')"), KIN_ERR_SCRIPT);
    assert_contains(g.error, "cannot remove it");
    g.text = SCRIPT("world:system('step', {})");
    assert_int_equal(kin_host_reload(g.host, NULL), KIN_ERR_SCRIPT);
    assert_contains(g.error, "game.lua:3");
    g.text = SCRIPT("");
    assert_ok(kin_host_reload(g.host, NULL));
    assert_ok(kin_host_update(g.host, 0.1));
    assert_int_equal(g.calls, 1);
    assert_eval(&g, "assert(world:stats().systems.step.path == 'native')");

    assert_ok(kin_system_remove(g.world, "step"));
    assert_eval(&g, "world:system('step', {})");
    assert_ok(kin_host_free(g.host));
}

static void phases_that_c_runs_reach_lua_systems(void **state) {
    (void)state;
    game g;
    start(&g, (kin_host_desc){.stop_on_error = true},
          SCRIPT("world:system('s', { phase = 'own', update = function(self, dt)\n"
                 "  assert(dt < 1, 'too long') self.commands:spawn {} end })"));
    for (int i = 0; i < 100; i++) {
        assert_ok(kin_run_phase(g.world, "own", 0.5, NULL));
        assert_int_equal(kin_run_phase(g.world, "own", 2, NULL), KIN_ERR_HOOK);
        assert_contains(kin_world_error(g.world, KIN_ERR_HOOK), "too long");
    }
    assert_int_equal(kin_world_count(g.world), 100);
    assert_ok(kin_host_free(g.host));
}

static void changes_made_in_c_run_lua_hooks(void **state) {
    (void)state;
    game g;
    start(&g, (kin_host_desc){0},
          SCRIPT("world:tag('Seen')\n"
                 "world:tag('Loud', { on_add = function(e) world:add(e, 'Seen'); error('too loud') end })"));
    kin_entity entity;
    assert_ok(kin_spawn(g.world, NULL, 0, 0, &entity));
    assert_int_equal(kin_add(g.world, entity, kin_type_find(g.world, "Loud")), KIN_ERR_HOOK);
    assert_contains(kin_world_error(g.world, KIN_ERR_HOOK), "game.lua:4: too loud");
    assert_true(kin_has(g.world, entity, kin_type_find(g.world, "Seen")));
    assert_ok(kin_host_update(g.host, 0.1));
    assert_ok(kin_host_free(g.host));
}

static const char failing_system[] = SCRIPT("world:system('bad', { update = function() error('boom') end })\n"
                                            "world:system('good', { update = function() world:spawn() end })");

static void a_failing_system_pauses(void **state) {
    (void)state;
    game g;
    start(&g, (kin_host_desc){0}, failing_system);
    assert_int_equal(kin_host_update(g.host, 0.1), KIN_ERR_SCRIPT);
    assert_contains(g.error, "game.lua:3: boom");
    assert_contains(g.error, "stack traceback");
    assert_ok(kin_host_update(g.host, 0.1));
    assert_int_equal(g.errors, 1);
    assert_int_equal(kin_world_count(g.world), 2);
    assert_ok(kin_host_free(g.host));
}

static int lua_kilobytes(lua_State *L) {
    assert_int_equal(luaL_dostring(L, "if jit then jit.flush() end"), 0); /* traces count as Lua's memory */
    lua_gc(L, LUA_GCCOLLECT, 0);
    lua_gc(L, LUA_GCCOLLECT, 0);
    return lua_gc(L, LUA_GCCOUNT, 0);
}

static void failing_frames_leave_memory_and_the_stack_flat(void **state) {
    (void)state;
    game g;
    start(&g, (kin_host_desc){.stop_on_error = true}, failing_system);
    lua_State *L = kin_host_lua(g.host);
    int kilobytes = 0;
    for (int frame = 0; frame < 100000; frame++) {
        if (frame == 1000) kilobytes = lua_kilobytes(L);
        assert_int_equal(kin_host_update(g.host, 0.1), KIN_ERR_SCRIPT);
    }
    assert_int_equal(g.errors, 100000);
    assert_int_equal(kin_world_count(g.world), 0);
    assert_int_equal(lua_gettop(L), 0);
    assert_in_range(lua_kilobytes(L), 0, kilobytes + 32);
    assert_ok(kin_host_free(g.host));
}

static void reloads_leave_memory_and_the_stack_flat(void **state) {
    (void)state;
    static const char *const texts[] = {COUNTER("n = 'i32'", "1"), COUNTER("n = 'i32'", "= 1"),
                                        COUNTER("n = 'i32', m = 'f64'", "2"), SCRIPT("error('boom')")};
    game g;
    start(&g, (kin_host_desc){0}, texts[2]);
    lua_State *L = kin_host_lua(g.host);
    int kilobytes = 0;
    for (int round = 0; round < 5000; round++) {
        if (round == 1000) kilobytes = lua_kilobytes(L);
        g.text = texts[round % 4];
        assert_int_equal(kin_host_reload(g.host, NULL), round % 2 ? KIN_ERR_SCRIPT : KIN_OK);
        assert_ok(kin_host_update(g.host, 0.1));
    }
    assert_int_equal(counter(&g), 5000 / 4 * (1 + 1 + 2 + 2));
    assert_int_equal(lua_gettop(L), 0);
    assert_in_range(lua_kilobytes(L), 0, kilobytes + 32);
    assert_ok(kin_host_free(g.host));
}

static void phases_run_and_scripts_quit(void **state) {
    (void)state;
    game g;
    start(
        &g, (kin_host_desc){0},
        SCRIPT("world:system('draw', { phase = 'draw', update = function(_, dt) assert(dt == 2); world:quit() end })"));
    assert_ok(kin_host_update(g.host, 0.1));
    assert_true(kin_host_running(g.host));
    assert_ok(kin_host_run(g.host, "draw", 2));
    assert_false(kin_host_running(g.host));
    assert_ok(kin_host_free(g.host));
}

static void any_error_value_becomes_a_message(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"error({})", "a table value"},
        {"error()", LUA_VERSION_NUM == 505 ? "no error object" : "a nil value"},
        {"error(12.5, 0)", "12.5"},
        {"error(setmetatable({}, { __tostring = function() return 'mine' end }))", "mine"},
        {"not lua", "eval:1:"},
        {"local function f() return 1 + f() end f()", "stack overflow"},
        {"coroutine.yield()", "yield"},
        {"world:close()", "host"},
    };
    kin_host *host;
    assert_ok(kin_host_new(NULL, &host));
    assert_string_equal(kin_host_error(host), "");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(kin_host_eval(host, cases[i][0]), KIN_ERR_SCRIPT);
        assert_contains(kin_host_error(host), cases[i][1]);
    }
    assert_int_equal(kin_host_script(host, "no/such.lua"), KIN_ERR_SCRIPT);
    assert_contains(kin_host_error(host), "no/such.lua");
    assert_ok(kin_host_update(host, 0.1));
    assert_ok(kin_host_free(host));
}

static void null_arguments_are_refused(void **state) {
    (void)state;
    kin_host *host;
    assert_int_equal(kin_host_new(NULL, NULL), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_host_update(NULL, 0.1), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_host_reload(NULL, NULL), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_host_script(NULL, "game.lua"), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_host_preload(NULL), KIN_ERR_ARGUMENT);
    assert_false(kin_host_running(NULL));
    assert_ok(kin_host_free(NULL));
    assert_ok(kin_host_new(NULL, &host));
    assert_int_equal(kin_host_script(host, NULL), KIN_ERR_ARGUMENT);
    assert_int_equal(kin_host_resume(host, "game.lua", NULL), KIN_ERR_ARGUMENT);
    assert_ok(kin_host_free(host));
}

static kin_status free_from_hook(void *context, const kin_hook_call *call) {
    (void)call;
    game *g = context;
    g->calls += kin_host_free(g->host) == KIN_ERR_BUSY;
    return KIN_OK;
}

static void a_callback_cannot_free_its_host(void **state) {
    (void)state;
    game g;
    kin_type tag;
    kin_entity entity;
    start(&g, (kin_host_desc){0}, SCRIPT(""));
    kin_hooks hooks = {.on_add = free_from_hook, .on_delete = free_from_hook, .context = &g};
    assert_ok(kin_declare(g.world, &(kin_type_desc){.name = "Trap", .kind = KIN_TAG, .hooks = hooks}, &tag));
    assert_eval(&g, "world:spawn { Trap = true }");
    assert_ok(kin_spawn(g.world, &(kin_value){.type = tag}, 1, 0, &entity));
    assert_int_equal(g.calls, 2);
    assert_ok(kin_host_free(g.host));
    assert_int_equal(g.calls, 4);
}

static void freeing_reports_a_hook_that_fails(void **state) {
    (void)state;
    game g;
    start(&g, (kin_host_desc){0}, SCRIPT("world:tag('T', { on_delete = function(e, _, why) error(why) end })"));
    assert_eval(&g, "world:spawn { T = true }");
    assert_int_equal(kin_host_free(g.host), KIN_ERR_SCRIPT);
    assert_contains(g.error, "game.lua:3: closed");
}

static void hosts_share_a_state_that_outlasts_them(void **state) {
    (void)state;
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    assert_ok(kin_host_preload(L));
    assert_int_equal(luaL_dostring(L, "package.path, package.cpath = '', ''; require('kin').world():close()"), 0);
    lua_pushinteger(L, 7);

    game first, second;
    start(&first, (kin_host_desc){.lua = L}, COUNTER("n = 'i32'", "1"));
    start(&second, (kin_host_desc){.lua = L}, COUNTER("n = 'i32'", "2"));
    kin_host_push_world(first.host, L);
    lua_setglobal(L, "kept");
    assert_int_equal(luaL_dostring(L, "kept:update(0.1)"), 0);
    assert_int_equal(counter(&first), 1);
    assert_ok(kin_host_free(first.host));

    assert_ok(kin_host_update(second.host, 0.1));
    assert_int_equal(counter(&second), 2);
    assert_ok(kin_host_free(second.host));
    assert_int_equal(lua_gettop(L), 1);
    assert_int_not_equal(luaL_dostring(L, "kept:update(0.1)"), 0);
    assert_contains(lua_tostring(L, -1), "closed");
    lua_close(L);
}

static void a_state_that_cannot_hold_kin_is_refused(void **state) {
    (void)state;
    game g;
    kin_test_heap heap = {0};
    kin_world *world;
    lua_State *L = luaL_newstate();
    assert_ok(kin_world_new(&(kin_world_desc){.allocator = KIN_TEST_ALLOCATOR(&heap)}, &world));
    assert_int_equal(open_game(&g, (kin_host_desc){.lua = L, .world = world}), KIN_ERR_SCRIPT);
    assert_null(g.host);
    assert_contains(g.error, "luaL_openlibs");
    assert_int_equal(heap.blocks, 0);

    luaL_openlibs(L);
    assert_int_equal(luaL_dostring(L, "package.loaded['kin.native'] = {}"), 0);
    assert_int_equal(open_game(&g, (kin_host_desc){.lua = L}), KIN_ERR_SCRIPT);
    assert_contains(g.error, "another copy");
    lua_close(L);
}

static void a_saved_game_resumes(void **state) {
    (void)state;
    game g;
    start(&g, (kin_host_desc){0}, COUNTER("n = 'i32'", "1"));
    assert_ok(kin_host_update(g.host, 0.1));
    assert_ok(kin_host_save_file(g.host, SAVE_PATH));
    assert_ok(kin_host_update(g.host, 0.1));
    assert_ok(kin_host_load_file(g.host, SAVE_PATH));
    assert_int_equal(counter(&g), 1);
    assert_int_equal(kin_host_load_file(g.host, "no/such.kin"), KIN_ERR_SCRIPT);
    assert_int_equal(kin_host_save_file(g.host, "no/such.kin"), KIN_ERR_SCRIPT);
    assert_ok(kin_host_free(g.host));

    assert_ok(open_game(&g, (kin_host_desc){0}));
    g.text = COUNTER("n = 'i32'", "1");
    assert_ok(kin_host_resume(g.host, "game.lua", SAVE_PATH));
    assert_int_equal(kin_world_count(g.world), 1);
    assert_int_equal(counter(&g), 1);
    assert_ok(kin_host_free(g.host));
}

/* Runs a short game, and returns whether every call succeeded. */
static bool play_briefly(game *g, kin_host_desc desc) {
    if (open_game(g, desc) != KIN_OK) return false;
    g->text = COUNTER("n = 'i32'", "1");
    return kin_host_script(g->host, "game.lua") == KIN_OK && kin_host_update(g->host, 0.1) == KIN_OK;
}

static void every_allocation_of_the_core_may_fail(void **state) {
    (void)state;
    kin_test_heap heap = {0};
    size_t call = 0;
    do {
        game g;
        kin_test_heap_fail_at(&heap, ++call);
        bool played = play_briefly(&g, (kin_host_desc){.world_desc.allocator = KIN_TEST_ALLOCATOR(&heap)});
        assert_true(played ? counter(&g) == 1 : heap.failures > 0 && g.errors > 0);
        kin_host_free(g.host);
        assert_int_equal(heap.blocks, 0);
    } while (heap.failures > 0);
    assert_true(call > 10);
}

/* Lua retries a failed allocation after collecting, so once the budget is spent every request is refused. */
static void *spend_budget(void *context, void *block, size_t old_size, size_t new_size) {
    long *budget = context;
    if (new_size == 0) {
        free(block);
        return NULL;
    }
    return (!block || new_size > old_size) && --*budget < 0 ? NULL : realloc(block, new_size);
}

static void lua_may_run_out_of_memory_at_any_point(void **state) {
    (void)state;
    const long plenty = 1000000000;
    kin_test_random random = kin_test_random_new(1);
    bool played = false;
    for (long allowed = 0; !played; allowed += 1 + kin_test_random_below(&random, 60)) {
        kin_test_heap heap = {0};
        long budget = plenty;
#if LUA_VERSION_NUM == 505
        lua_State *L = lua_newstate(spend_budget, &budget, 0);
#else
        lua_State *L = lua_newstate(spend_budget, &budget);
#endif
        if (!L) skip(); /* LuaJIT without GC64 takes no allocator */
        luaL_openlibs(L);
        /* LuaJIT itself leaks if memory runs out while its FFI opens. */
        assert_int_equal(luaL_dostring(L, "if jit then require 'ffi' end"), 0);
        game g;
        budget = allowed;
        played = play_briefly(&g, (kin_host_desc){.lua = L, .world_desc.allocator = KIN_TEST_ALLOCATOR(&heap)});
        assert_true(played || (budget < 0 && g.errors > 0));
        assert_int_equal(lua_gettop(L), 0);
        budget = plenty;
        if (g.host) assert_ok(kin_world_validate(g.world));
        assert_ok(kin_host_free(g.host));
        lua_close(L);
        assert_int_equal(heap.blocks, 0);
    }
}

static kin_status count_add(void *g, const kin_hook_call *call) {
    (void)call;
    ((game *)g)->calls++;
    return KIN_OK;
}

static void scripts_may_repeat_what_c_declared_but_not_change_it(void **state) {
    (void)state;
    static const char *const refused[] = {"world:component('Size', { w = 'f32' })",
                                          "world:component('Size', { w = 'f32', h = 'f64' })",
                                          "world:component('Size', { w = 'f32', h = 'f32' }, { on_add = print })",
                                          "world:component('Size', { w = 'f32', h = 'f32' }, { defaults = { w = 1 } })",
                                          "world:component('Size', { w = 'f32', h = 'f32' }, { save = false })",
                                          "world:component('Size', { w = 'f32', h = 'f32' }, { version = 2 })",
                                          "world:link('Parent', { on_target_destroyed = 'destroy' })",
                                          "world:event('Resized', { w = 'f32' })",
                                          "world:event('Resized', { { 'h', 'f32' }, { 'w', 'f32' } })",
                                          "world:component('Size', { { 'h', 'f32' }, { 'w', 'f32' } })",
                                          "world:set_resource('screen', nil)"};
    game g;
    assert_ok(open_game(&g, (kin_host_desc){0}));
    kin_field_desc fields[] = {{.name = "w", .scalar = KIN_F32}, {.name = "h", .scalar = KIN_F32}};
    kin_type_desc desc = {.name = "Size", .fields = fields, .field_count = 2, .hooks = {count_add, .context = &g}};
    kin_event resized;
    kin_receiver receiver;
    assert_ok(kin_declare(g.world, &desc, NULL));
    assert_ok(kin_transform_install(g.world, NULL));
    assert_ok(kin_event_declare(g.world, "Resized", fields, 2, &resized));
    assert_ok(kin_receiver_open(g.world, resized, "window", &receiver));
    assert_ok(kin_resource_set(g.world, &(kin_resource){.name = "screen", .data = &(int){1}, .size = sizeof(int)}));

    g.text = SCRIPT("world:component('Size', { h = 'f32', w = 'f32' })\n"
                    "world:link('Parent', { inverse = 'Children' })\n"
                    "world:receiver(world:event('Resized', { h = 'f32', w = 'f32' }), 'window')");
    assert_ok(kin_host_script(g.host, "game.lua"));
    g.text = SCRIPT("");
    assert_ok(kin_host_reload(g.host, NULL));
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        assert_int_equal(kin_host_eval(g.host, refused[i]), KIN_ERR_SCRIPT);
        assert_contains(g.error, " C");
    }

    assert_eval(&g, "world:receiver('Resized', 'window'):close()\n"
                    "world:spawn { Size = {} } world:send('Resized', { w = 4, h = 3 })");
    assert_int_equal(g.calls, 1);
    kin_receiver_info info;
    assert_true(kin_receiver_describe(g.world, receiver, &info));
    assert_memory_equal(info.records, ((float[]){4, 3}), 2 * sizeof(float));
    assert_ok(kin_host_free(g.host));
}

static void c_takes_over_a_type_in_its_own_order(void **state) {
    (void)state;
    game g;
    start(&g, (kin_host_desc){0}, SCRIPT("world:component('Size', { w = 'f32', h = 'f32' })"));
    assert_eval(&g, "world:spawn { Size = { w = 16, h = 9 } }");
    kin_field_desc fields[] = {{.name = "w", .scalar = KIN_F32}, {.name = "h", .scalar = KIN_F32}};
    kin_type type;
    kin_entity entity;
    assert_ok(kin_declare(g.world, &(kin_type_desc){.name = "Size", .fields = fields, .field_count = 2}, &type));
    assert_ok(kin_host_script(g.host, "game.lua"));
    assert_ok(kin_spawn(g.world, &(kin_value){.type = type, .data = (float[]){16, 9}, .size = 8}, 1, 0, &entity));
    assert_eval(&g, "assert(world:count('Size') == 2)\n"
                    "world:query('Size'):each(function(_, size) assert(size.w == 16 and size.h == 9) end)");
    assert_ok(kin_host_free(g.host));
}

static void a_script_gives_fields_their_order_in_c(void **state) {
    (void)state;
    game g;
    start(&g, (kin_host_desc){0}, SCRIPT("world:component('Size', { { 'w', 'f32' }, { 'h', 'f32' } })"));
    kin_type type = kin_type_find(g.world, "Size");
    kin_entity entity;
    assert_ok(kin_spawn(g.world, &(kin_value){.type = type, .data = (float[]){16, 9}, .size = 8}, 1, 0, &entity));
    assert_eval(&g, "assert(select(2, world:singleton('Size')).w == 16)");
    g.text = SCRIPT("world:component('Size', { { 'h', 'f32' }, { 'w', 'f32' } })");
    assert_ok(kin_host_reload(g.host, NULL));
    float size[2];
    assert_ok(kin_get(g.world, entity, type, size, sizeof size));
    assert_memory_equal(size, ((float[]){9, 16}), sizeof size);
    assert_ok(kin_host_free(g.host));
}

static void the_time_limit_can_start_at_the_first_reload(void **state) {
    (void)state;
    game g;
    start(&g, (kin_host_desc){.reload_time_limit = 0.01},
          SCRIPT("local due = os.clock() + 0.05 repeat until os.clock() > due"));
    g.text = SCRIPT("while true do end");
    assert_int_equal(kin_host_reload(g.host, NULL), KIN_ERR_SCRIPT);
    assert_contains(g.error, "the time limit was reached");
    assert_int_equal(kin_host_set_time_limit(g.host, -1), KIN_ERR_ARGUMENT);
    assert_ok(kin_host_set_time_limit(g.host, 0));
    g.text = SCRIPT("local due = os.clock() + 0.06 repeat until os.clock() > due");
    assert_ok(kin_host_reload(g.host, NULL));
    assert_ok(kin_host_free(g.host));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(edits_take_effect_and_typos_do_not),
        cmocka_unit_test(a_field_handle_outlasts_a_reload_or_says_that_it_is_gone),
        cmocka_unit_test(scripts_use_what_c_declared),
        cmocka_unit_test(scripts_leave_the_systems_of_c_alone),
        cmocka_unit_test(scripts_may_repeat_what_c_declared_but_not_change_it),
        cmocka_unit_test(c_takes_over_a_type_in_its_own_order),
        cmocka_unit_test(a_script_gives_fields_their_order_in_c),
        cmocka_unit_test(the_time_limit_can_start_at_the_first_reload),
        cmocka_unit_test(phases_that_c_runs_reach_lua_systems),
        cmocka_unit_test(changes_made_in_c_run_lua_hooks),
        cmocka_unit_test(a_failing_system_pauses),
        cmocka_unit_test(failing_frames_leave_memory_and_the_stack_flat),
        cmocka_unit_test(reloads_leave_memory_and_the_stack_flat),
        cmocka_unit_test(phases_run_and_scripts_quit),
        cmocka_unit_test(any_error_value_becomes_a_message),
        cmocka_unit_test(null_arguments_are_refused),
        cmocka_unit_test(a_callback_cannot_free_its_host),
        cmocka_unit_test(freeing_reports_a_hook_that_fails),
        cmocka_unit_test(hosts_share_a_state_that_outlasts_them),
        cmocka_unit_test(a_state_that_cannot_hold_kin_is_refused),
        cmocka_unit_test(a_saved_game_resumes),
        cmocka_unit_test(every_allocation_of_the_core_may_fail),
        cmocka_unit_test(lua_may_run_out_of_memory_at_any_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
