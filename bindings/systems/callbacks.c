/* What the scheduler calls for a system that is written in Lua, and where its errors go. */
#include "commands/commands.h"
#include "jobs/worker.h"
#include "kin/unstable/tasks.h"
#include "lua/query.h"
#include "scripts/scripts.h"
#include "systems/record.h"

#include <string.h>

/* The stack of a step. ARGUMENTS is `dt`, or what world:run passes in its place. */
enum {
    RECORD = 1,
    SELF,
    OPTIONS,
    ARGUMENTS
};

/* Calls a method as Lua would, so that an overlay's version is the one that runs. */
static void push_method(lua_State *L, int object, const char *name) {
    object = lua_absindex(L, object);
    (void)lua_getfield(L, object, name);
    lua_pushvalue(L, object);
}

static int push_arguments(lua_State *L, int last) {
    luaL_checkstack(L, last + 4, "too many arguments");
    for (int i = ARGUMENTS; i <= last; i++)
        lua_pushvalue(L, i);
    return last - ARGUMENTS + 1;
}

static void call_option(lua_State *L, const char *key, int last) {
    if (lua_getfield(L, OPTIONS, key) == LUA_TNIL) return;
    lua_pushvalue(L, SELF);
    lua_call(L, 1 + push_arguments(L, last), 0);
}

/* What was loaded into `self.saved` before the first run outlasts the starting values that `init` gives it. */
static int step_init(lua_State *L) {
    lua_settop(L, OPTIONS);
    lua_newtable(L);
    int loaded = lua_gettop(L);
    if (lua_getfield(L, RECORD, "restored") != LUA_TNIL && kin_lua_raw_field(L, SELF, "saved") == LUA_TTABLE)
        kin_lua_merge(L, -1, loaded);
    call_option(L, "init", OPTIONS);
    if (kin_lua_raw_field(L, SELF, "saved") == LUA_TTABLE) kin_lua_merge(L, loaded, -1);
    return 0;
}

static int step_reload(lua_State *L) {
    call_option(L, "reload", OPTIONS);
    return 0;
}

static int step_destroy(lua_State *L) {
    call_option(L, "destroy", OPTIONS);
    return 0;
}

static void push_job_arguments(lua_State *L, const kin_lua_job_options *options, int last) {
    if (!kin_lua_has_job_option(options, KIN_JOB_ARGS)) {
        push_arguments(L, last);
        return;
    }
    int first = lua_gettop(L) + 1;
    if (lua_getfield(L, -1, "args") == LUA_TFUNCTION) {
        lua_pushvalue(L, SELF);
        lua_call(L, 1 + push_arguments(L, last), LUA_MULTRET);
    }
    if (lua_gettop(L) == first && lua_istable(L, first)) {
        luaL_checkstack(L, LUA_MINSTACK, NULL);
        kin_lua_spread_job_arguments(L);
    }
}

/* What a step may return. */
enum {
    JOB_PENDING = 1,
    ALL_DONE
};

static bool has_commands(lua_State *L) {
    kin_lua_raw_field(L, SELF, "commands");
    const kin_lua_commands *buffer = kin_lua_test(L, -1, &kin_lua_commands_class);
    return buffer && !(buffer->world->core && buffer->commands && kin_commands_idle(buffer->commands));
}

static int step_run(lua_State *L) {
    int last = lua_gettop(L);
    call_option(L, "update", last);
    lua_settop(L, last);
    int each = last + 1, query = last + 2;
    if (lua_getfield(L, OPTIONS, "each") != LUA_TNIL) {
        kin_lua_raw_field(L, SELF, "query");
        const kin_lua_query *walked = kin_lua_test(L, query, &kin_lua_query_class);
        if (!walked) return luaL_error(L, "self.query is not a query");
        (void)lua_rawgeti(L, OPTIONS, KIN_OPTION_JOB);
        const kin_lua_job_options *options = lua_touserdata(L, -1);
        if (options) {
            lua_pushvalue(L, each);
            int function = lua_gettop(L);
            (void)lua_rawgeti(L, OPTIONS, KIN_OPTION_JOB_TABLE);
            push_job_arguments(L, options, last);
            kin_lua_schedule(L, walked, function, options);
            kin_lua_set_raw_field(L, SELF, "job");
            lua_pushinteger(L, JOB_PENDING);
            return 1;
        }
        push_method(L, query, "each");
        lua_pushvalue(L, each);
        lua_call(L, 2 + push_arguments(L, last), 0);
    }
    bool pending = kin_lua_raw_field(L, SELF, "job") != LUA_TNIL;
    lua_pushinteger(L, pending ? JOB_PENDING : has_commands(L) ? 0 : ALL_DONE);
    return 1;
}

static int step_complete(lua_State *L) {
    if (kin_lua_raw_field(L, SELF, "job") == LUA_TNIL) return 0;
    lua_pushnil(L);
    kin_lua_set_raw_field(L, SELF, "job");
    const kin_lua_job_handle *job = kin_lua_test(L, -1, &kin_lua_job_class);
    if (!job) return luaL_error(L, "self.job is not a job; use another key for a field of your own");
    lua_pushvalue(L, -1);
    lua_setfield(L, RECORD, "job");
    kin_lua_complete(L, job->world, job);
    lua_pushinteger(L, has_commands(L) ? 0 : ALL_DONE);
    return 1;
}

static int step_play_back(lua_State *L) {
    if (!has_commands(L)) return 0;
    push_method(L, -1, "playback");
    lua_call(L, 1, 0);
    return 0;
}

typedef enum step {
    INIT,
    RELOAD,
    DESTROY,
    RUN,
    COMPLETE,
    PLAY_BACK,
    STEP_COUNT
} step;

static const lua_CFunction STEPS[STEP_COUNT] = {step_init, step_reload,   step_destroy,
                                                step_run,  step_complete, step_play_back};

/* The message handler. It gives { the error, its text with a traceback }. */
static int trace(lua_State *L) {
    lua_createtable(L, 2, 0);
    lua_pushvalue(L, 1);
    lua_rawseti(L, 2, 1);
    if (lua_isstring(L, 1))
        lua_pushvalue(L, 1);
    else if (!luaL_callmeta(L, 1, "__tostring") || !lua_isstring(L, -1))
        lua_pushfstring(L, "it raised %s", kin_lua_describe(L, 1));
    kin_lua_add_traceback(L);
    lua_rawseti(L, 2, 2);
    lua_settop(L, 2);
    return 1;
}

typedef struct attempt {
    kin_lua_world *world;
    const kin_system_call *call;
    step first, last; /* each of these runs, whatever becomes of the others */
    bool forwarding;  /* the stack starts with world:run's arguments */
    bool raising;
    bool failed;
} attempt;

/* Takes what the failed call left at `error`. */
static void fail(lua_State *L, attempt *work, int error) {
    int value = error, text = error;
    if (lua_istable(L, error)) {
        (void)lua_rawgeti(L, error, 1);
        (void)lua_rawgeti(L, error, 2);
        value = lua_gettop(L) - 1;
        text = value + 1;
    }
    const char *cause = lua_isstring(L, text) ? lua_tostring(L, text) : "error in error handling";
    kin_lua_push_part_table(L, work->world, KIN_LUA_PART_systems);
    lua_pushfstring(L, "system '%s' failed: %s", work->call->name, cause);
    work->failed = true;
    kin_system_fail(work->call, cause);
    if (work->raising) {
        if (lua_type(L, value) != LUA_TSTRING) lua_pushvalue(L, value);
        lua_error(L);
    }
    lua_rawseti(L, -2, KIN_SLOT_FAILURE);
    kin_lua_systems_of(work->world)->failed = work->call->name;
}

static void keep_arguments(lua_State *L, int record, int count) {
    (void)lua_getfield(L, record, "argument_count");
    for (int i = (int)lua_tointeger(L, -1); i > count; i--) {
        lua_pushnil(L);
        lua_rawseti(L, record, i);
    }
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(L, i);
        lua_rawseti(L, record, i);
    }
    lua_pushinteger(L, count);
    lua_setfield(L, record, "argument_count");
}

static void run_steps(lua_State *L, void *context) {
    attempt *work = context;
    luaL_checkstack(L, lua_gettop(L) + 16, "too many arguments");
    if (!work->forwarding) lua_pushnumber(L, work->call->dt);
    int count = lua_gettop(L);
    int record = kin_lua_push_system_record(L, work->world, work->call->name);
    if (lua_isnil(L, record)) return;
    int self = record + 1, options = record + 2;
    (void)lua_getfield(L, record, "self");
    (void)lua_getfield(L, record, "options");
    if (work->forwarding && count > 0 && lua_getfield(L, options, "timed") != LUA_TNIL) {
        lua_pushnumber(L, work->call->dt);
        lua_replace(L, 1);
    }
    if (work->forwarding) keep_arguments(L, record, count);
    int tracer = kin_lua_push_systems_slot(L, work->world, KIN_SLOT_TRACER), error = 0;
    for (step next = work->first; next <= work->last; next++) {
        kin_lua_push_systems_slot(L, work->world, KIN_SLOT_FIRST_STEP + (int)next);
        lua_pushvalue(L, record);
        lua_pushvalue(L, self);
        lua_pushvalue(L, options);
        for (int i = 1; i <= count; i++)
            lua_pushvalue(L, i);
        kin_lua_pin(work->world);
        int result = lua_pcall(L, OPTIONS + count, 1, tracer);
        kin_lua_unpin(work->world);
        if (result != LUA_OK && !error) error = lua_gettop(L);
        lua_Integer state = result == LUA_OK ? lua_tointeger(L, -1) : 0;
        if (state == JOB_PENDING) kin_system_defer(work->call);
        if (next == RUN) kin_lua_systems_of(work->world)->all_done = state == ALL_DONE;
        if (state == ALL_DONE) break;
    }
    if (error) fail(L, work, error);
}

static kin_status call_lua(kin_lua_world *world, const kin_system_call *call, step first, step last) {
    const kin_lua_systems *systems = kin_lua_systems_of(world);
    const kin_lua_session *session = systems->session;
    attempt work = {world, call, first, last, .raising = world->frame && !systems->has_handler};
    work.forwarding = first == RUN && session && world->frame == &session->frame && session->phase &&
                      strcmp(session->phase, call->phase) == 0;
    kin_status status = work.forwarding ? kin_lua_protect(world, run_steps, &work, session->first, session->count)
                                        : kin_lua_protect(world, run_steps, &work, 0, 0);
    return work.failed ? KIN_ERR_HOOK : status;
}

static kin_status on_init(void *world, const kin_system_call *call) {
    return call_lua(world, call, INIT, INIT);
}

static kin_status on_update(void *world, const kin_system_call *call) {
    return call_lua(world, call, RUN, RUN);
}

static kin_status on_finish(void *world, const kin_system_call *call) {
    kin_lua_systems *systems = kin_lua_systems_of(world);
    if (!systems->all_done) return call_lua(world, call, COMPLETE, PLAY_BACK);
    systems->all_done = false;
    return KIN_OK;
}

static kin_status call_and_play_back(kin_lua_world *world, const kin_system_call *call, step only) {
    kin_status status = call_lua(world, call, only, only);
    kin_status played = call_lua(world, call, PLAY_BACK, PLAY_BACK);
    return status != KIN_OK ? status : played;
}

static kin_status on_reload(void *world, const kin_system_call *call) {
    return call_and_play_back(world, call, RELOAD);
}

static kin_status on_destroy(void *world, const kin_system_call *call) {
    return call_and_play_back(world, call, DESTROY);
}

static kin_system_fn callback_for(lua_State *L, int options, const char *key, kin_system_fn callback) {
    bool present = kin_lua_push_option(L, options, key, LUA_TFUNCTION);
    lua_pop(L, 1);
    return present ? callback : NULL;
}

void kin_lua_set_system_callbacks(lua_State *L, kin_lua_world *world, int options, kin_system_desc *desc) {
    desc->context = world;
    desc->init = callback_for(L, options, "init", on_init);
    desc->reload = callback_for(L, options, "reload", on_reload);
    desc->destroy = callback_for(L, options, "destroy", on_destroy);
    desc->update = on_update;
    desc->finish = on_finish;
}

typedef struct report {
    kin_lua_world *world;
    const char *message; /* NULL if it is in KIN_SLOT_FAILURE */
} report;

/* The stack may start with the error of a Lua hook that C code ran into. */
static void run_handler(lua_State *L, void *context) {
    const report *failure = context;
    bool has_cause = lua_isstring(L, 1);
    kin_lua_push_on_error(L, failure->world);
    if (!failure->message)
        kin_lua_push_systems_slot(L, failure->world, KIN_SLOT_FAILURE);
    else if (has_cause)
        lua_pushfstring(L, "%s: %s", failure->message, lua_tostring(L, 1));
    else
        lua_pushstring(L, failure->message);
    lua_call(L, 1, 0);
}

static kin_status on_failure(void *context, const char *system, const char *message) {
    kin_lua_world *world = context;
    kin_lua_systems *systems = kin_lua_systems_of(world);
    const char *whole = system ? NULL : kin_job_failure(world->core);
    report failure = {world, system && system == systems->failed ? NULL : whole ? whole : message};
    systems->failed = NULL;

    kin_lua_session *session = systems->session;
    int cause = 0;
    if (session && world->frame == &session->frame && !session->handler_failed) {
        cause = session->frame.error;
        session->frame.error = 0;
    }
    kin_status status = kin_lua_protect(world, run_handler, &failure, cause, cause ? 1 : 0);
    if (session && status != KIN_OK) session->handler_failed = true;
    return status;
}

void kin_lua_open_system_callbacks(lua_State *L, kin_lua_world *world, int options) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_systems);
    lua_newtable(L);
    lua_rawseti(L, -2, KIN_SLOT_RECORDS);
    lua_pushcfunction(L, trace);
    lua_rawseti(L, -2, KIN_SLOT_TRACER);
    for (int i = 0; i < STEP_COUNT; i++) {
        lua_pushcfunction(L, STEPS[i]);
        lua_rawseti(L, -2, KIN_SLOT_FIRST_STEP + i);
    }
    if (!kin_lua_push_option(L, options, "on_error", LUA_TFUNCTION)) return;
    lua_rawseti(L, -2, KIN_SLOT_ON_ERROR);
    kin_status status = kin_on_system_error(kin_lua_core(L, world), on_failure, world);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    kin_lua_systems_of(world)->has_handler = true;
}
