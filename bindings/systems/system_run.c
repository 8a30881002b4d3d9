/*
 * One run of a system that is written in Lua: its `update`, its `each` or its job, and its commands. A small system
 * spends most of its time here, so a run is one protected call of a closure that holds all that it needs.
 */
#include "jobs/worker.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/gateway.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "systems/system_steps.h"
#include "tiers/tiers.h"

#include <string.h>

/*
 * The upvalues of a system's runner, which is a closure of `run` below. It is called with `dt`, or with the arguments
 * of world:run.
 */
enum {
    SYSTEM = 1,
    RECORD,
    SELF,
    OPTIONS,
    UPDATE,
    EACH,
    QUERY_KEY,
    JOB_KEY,
    COMMANDS_KEY,
    QUERY, /* keeps the system's `query` alive */
    COMMANDS,
    MEMO, /* for kin_tiers_each */
    UPVALUE_COUNT = MEMO
};

#define UP lua_upvalueindex

static void push_arguments(lua_State *L, int count) {
    for (int i = 1; i <= count; i++)
        lua_pushvalue(L, i);
}

/* Pushes a field of `self`, raw. */
static inline void push_field(lua_State *L, int key) {
    lua_pushvalue(L, UP(key));
    (lua_rawget)(L, UP(SELF));
}

/*
 * Returns the userdata on top of the stack if it is of class `of`, or NULL. It also copies the value to the runner's
 * upvalue `upvalue`, which keeps it alive so that the caller can cache the pointer.
 */
static const void *test_and_keep(lua_State *L, const kin_lua_class *of, int upvalue) {
    const void *found = kin_lua_test(L, -1, of);
    lua_copy(L, -1, UP(upvalue));
    return found;
}

/* Stores the run's arguments in the record, because world:stats needs them to explain the tier of `each`. */
static void keep_arguments(lua_State *L, kin_lua_system *system, int count) {
    if (count != system->kept_arguments) {
        (void)lua_getfield(L, UP(RECORD), "argument_count");
        for (int i = (int)lua_tointeger(L, -1); i > count; i--) {
            lua_pushnil(L);
            lua_rawseti(L, UP(RECORD), i);
        }
        lua_pop(L, 1);
        lua_pushinteger(L, count);
        lua_setfield(L, UP(RECORD), "argument_count");
        system->kept_arguments = count;
    }
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(L, i);
        lua_rawseti(L, UP(RECORD), i);
    }
}

/* Pushes the job's extra arguments. The table of the job's options must be on top of the stack. */
static void push_job_arguments(lua_State *L, const kin_lua_job_options *options, int count) {
    if (!kin_lua_has_job_option(options, KIN_JOB_ARGS)) {
        push_arguments(L, count);
        return;
    }
    int first = lua_gettop(L) + 1;
    (void)lua_getfield(L, -1, "args");
    if (kin_lua_is_callable(L, -1)) {
        lua_pushvalue(L, UP(SELF));
        push_arguments(L, count);
        lua_call(L, 1 + count, LUA_MULTRET);
    }
    if (lua_gettop(L) == first && lua_istable(L, first)) {
        luaL_checkstack(L, LUA_MINSTACK, NULL);
        kin_lua_spread_job_arguments(L);
    }
}

static void schedule(lua_State *L, const kin_lua_system *system, int count) {
    luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
    lua_pushvalue(L, UP(EACH));
    int function = lua_gettop(L);
    (void)lua_rawgeti(L, UP(OPTIONS), KIN_OPTION_JOB_TABLE);
    push_job_arguments(L, system->job, count);
    kin_lua_schedule(L, system->query, function, system->job);
    kin_lua_set_raw_field(L, UP(SELF), "job");
}

static int run(lua_State *L) {
    kin_lua_system *system = lua_touserdata(L, UP(SYSTEM));
    int count = 1;
    if (system->forwarding) {
        count = lua_gettop(L);
        if (count > 1) luaL_checkstack(L, count + LUA_MINSTACK, "too many arguments");
        keep_arguments(L, system, count);
    }
    if (system->has_update) {
        lua_pushvalue(L, UP(UPDATE));
        lua_pushvalue(L, UP(SELF));
        push_arguments(L, count);
        lua_call(L, 1 + count, 0);
    }
    if (system->has_each) {
        push_field(L, QUERY_KEY);
        if (lua_touserdata(L, -1) != system->query) system->query = test_and_keep(L, &kin_lua_query_class, QUERY);
        if (!system->query) return luaL_error(L, "self.query is not a query");
        if (system->job) {
            schedule(L, system, count);
            system->state = KIN_RUN_JOB_PENDING;
            return 0;
        }
        lua_pushvalue(L, UP(EACH));
        push_arguments(L, count);
        kin_tiers_each(L, system->query, count + 2, UP(MEMO));
    }
    push_field(L, JOB_KEY);
    system->state = lua_isnil(L, -1) ? KIN_RUN_DONE : KIN_RUN_JOB_PENDING;
    if (system->state == KIN_RUN_JOB_PENDING) return 0;
    push_field(L, COMMANDS_KEY);
    if (lua_touserdata(L, -1) != system->commands)
        system->commands = test_and_keep(L, &kin_lua_commands_class, COMMANDS);
    if (kin_lua_needs_playback(system->commands)) kin_lua_play_back_top(L);
    return 0;
}

void kin_lua_push_system_runner(lua_State *L, kin_lua_system *system, int options, int record) {
    luaL_checkstack(L, UPVALUE_COUNT + LUA_MINSTACK, NULL);
    (void)lua_rawgeti(L, options, KIN_OPTION_JOB);
    system->job = lua_touserdata(L, -1);
    system->kept_arguments = -1;
    lua_pop(L, 1);

    lua_pushlightuserdata(L, system);
    lua_pushvalue(L, record);
    (void)lua_getfield(L, record, "self");
    lua_pushvalue(L, options);
    system->has_update = kin_lua_push_option(L, options, "update", LUA_TFUNCTION);
    system->has_each = kin_lua_push_option(L, options, "each", LUA_TFUNCTION);
    lua_pushliteral(L, "query");
    lua_pushliteral(L, "job");
    lua_pushliteral(L, "commands");
    lua_pushnil(L);
    lua_pushnil(L);
    lua_pushnil(L);
    lua_pushcclosure(L, run, UPVALUE_COUNT);
}

typedef struct failure {
    kin_lua_world *world;
    const kin_system_call *call;
    bool raising;
} failure;

static void report_failure(lua_State *L, void *context) {
    const failure *failed = context;
    kin_lua_fail_system(L, failed->world, failed->call, 1, failed->raising);
}

/*
 * Reports a system's failure, given the message handler's result on top of the stack. Returns true if the current
 * kin_lua_frame now keeps an error to raise later, which lies on the stack above that result. Otherwise it pops the
 * result and returns false.
 */
static bool fail(lua_State *L, kin_lua_world *world, const kin_system_call *call) {
    int top = lua_gettop(L);
    failure failed = {world, call, kin_lua_raises_system_errors(world)};
    (void)kin_lua_protect(world, report_failure, &failed, top, 1);
    if (lua_gettop(L) > top) return true;
    lua_pop(L, 1);
    return false;
}

/* Pushes the arguments of world:run. For a system with `every` or `fixed`, the timer's `dt` replaces the first. */
static void push_forwarded(lua_State *L, const kin_lua_system *system, const kin_lua_session *session, double dt) {
    for (int i = 0; i < session->count; i++) {
        if (i == 0 && system->timed)
            lua_pushnumber(L, dt);
        else
            lua_pushvalue(L, session->first + i);
    }
}

kin_status kin_lua_run_system(void *context, const kin_system_call *call) {
    kin_lua_system *system = context;
    kin_lua_world *world = system->world;
    kin_lua_frame *frame = world->frame;
    /* C code may run a phase too. Then there is either no session, or one that belongs to an outer call. */
    const kin_lua_session *session = kin_lua_systems_of(world)->session;
    if (session && frame != &session->frame) session = NULL;
    system->forwarding = session && session->phase && strcmp(session->phase, call->phase) == 0;
    system->state = KIN_RUN_UNFINISHED;
    int count = system->forwarding ? session->count : 1;
    lua_State *L = kin_lua_callback_thread(world, count + 4);
    if (!L) return KIN_ERR_HOOK;

    int table = session ? session->table : kin_lua_push_systems_table_and_handler(L, world);
    (lua_rawgeti)(L, table, system->slot);
    if (system->forwarding)
        push_forwarded(L, system, session, call->dt);
    else
        lua_pushnumber(L, call->dt);
    /*
     * As in kin_lua_protect, `world->frame` is cleared while Lua runs. If the system calls a host's C function that
     * uses the core, the callbacks of that call must not run on this frame's stack or leave their errors in it.
     */
    world->frame = NULL;
    world->pinned++;
    bool succeeded = kin_lua_call_step(L, world, count, table + 1);
    world->pinned--;
    world->frame = frame;

    bool keeps_error = !succeeded && fail(L, world, call);
    if (!session && !keeps_error) lua_pop(L, 2);
    if (system->state == KIN_RUN_JOB_PENDING) kin_system_defer(call);
    return succeeded ? KIN_OK : KIN_ERR_HOOK;
}
