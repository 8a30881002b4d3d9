/* The callbacks that the core calls for a system written in Lua, except for `update`, which is in system_run.c. */
#include "jobs/worker.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/gateway.h"
#include "lua/parts.h"
#include "lua/world_object.h"
#include "systems/system_steps.h"

/* The arguments of the step_* functions below: the system's record (system_record.h), its `self` and its options. */
enum {
    RECORD = 1,
    SELF,
    OPTIONS
};

static void call_option(lua_State *L, const char *key) {
    (void)lua_getfield(L, OPTIONS, key);
    lua_pushvalue(L, SELF);
    lua_call(L, 1, 0);
}

/* Calls `init`. Values that a snapshot put in `self.saved` before the first run override those that `init` sets. */
static int step_init(lua_State *L) {
    lua_newtable(L);
    int loaded = lua_gettop(L);
    if (lua_getfield(L, RECORD, "restored") != LUA_TNIL && kin_lua_raw_field(L, SELF, "saved") == LUA_TTABLE)
        kin_lua_merge(L, -1, loaded);
    call_option(L, "init");
    if (kin_lua_raw_field(L, SELF, "saved") == LUA_TTABLE) kin_lua_merge(L, loaded, -1);
    return 0;
}

static int step_reload(lua_State *L) {
    call_option(L, "reload");
    return 0;
}

static int step_destroy(lua_State *L) {
    call_option(L, "destroy");
    return 0;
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
    return 0;
}

void kin_lua_play_back_top(lua_State *L) {
    (void)lua_getfield(L, -1, "playback");
    lua_insert(L, -2);
    lua_call(L, 1, 0);
}

static int step_play_back(lua_State *L) {
    kin_lua_raw_field(L, SELF, "commands");
    if (kin_lua_needs_playback(kin_lua_test(L, -1, &kin_lua_commands_class))) kin_lua_play_back_top(L);
    return 0;
}

typedef enum step {
    INIT,
    RELOAD,
    DESTROY,
    COMPLETE,
    PLAY_BACK
} step;

static const lua_CFunction STEPS[KIN_STEP_COUNT] = {step_init, step_reload, step_destroy, step_complete,
                                                    step_play_back};

typedef struct attempt {
    const kin_lua_system *system;
    const kin_system_call *call;
    step first, last; /* every step in this range runs, even if an earlier one fails */
    bool raising;
    bool failed;
} attempt;

static void run_steps(lua_State *L, void *context) {
    attempt *work = context;
    kin_lua_world *world = work->system->world;
    int table = kin_lua_push_systems_table_and_handler(L, world), options = table + 2, record = table + 3, error = 0;
    (void)lua_rawgeti(L, table, work->system->slot + 1);
    (void)lua_rawgeti(L, options, KIN_OPTION_RECORD);
    for (step next = work->first; next <= work->last; next++) {
        (void)lua_rawgeti(L, table, KIN_SLOT_FIRST_STEP + (int)next);
        lua_pushvalue(L, record);
        (void)lua_getfield(L, record, "self");
        lua_pushvalue(L, options);
        kin_lua_pin(world);
        bool succeeded = kin_lua_call_step(L, world, OPTIONS, table + 1);
        kin_lua_unpin(world);
        if (!succeeded && !error) error = lua_gettop(L);
    }
    work->failed = error != 0;
    if (error) kin_lua_fail_system(L, world, work->call, error, work->raising);
}

static kin_status call_lua(const kin_lua_system *system, const kin_system_call *call, step first, step last) {
    attempt work = {system, call, first, last, .raising = kin_lua_raises_system_errors(system->world)};
    kin_status status = kin_lua_protect(system->world, run_steps, &work, 0, 0);
    return work.failed ? KIN_ERR_HOOK : status;
}

static kin_status on_init(void *system, const kin_system_call *call) {
    return call_lua(system, call, INIT, INIT);
}

static kin_status on_finish(void *context, const kin_system_call *call) {
    kin_lua_system *system = context;
    bool done = system->state == KIN_RUN_DONE;
    system->state = KIN_RUN_UNFINISHED;
    return done ? KIN_OK : call_lua(system, call, COMPLETE, PLAY_BACK);
}

static kin_status call_and_play_back(const kin_lua_system *system, const kin_system_call *call, step only) {
    kin_status status = call_lua(system, call, only, only);
    kin_status played = call_lua(system, call, PLAY_BACK, PLAY_BACK);
    return status != KIN_OK ? status : played;
}

static kin_status on_reload(void *system, const kin_system_call *call) {
    return call_and_play_back(system, call, RELOAD);
}

static kin_status on_destroy(void *system, const kin_system_call *call) {
    return call_and_play_back(system, call, DESTROY);
}

static kin_system_fn callback_for(lua_State *L, int options, const char *key, kin_system_fn callback) {
    bool present = kin_lua_push_option(L, options, key, LUA_TFUNCTION);
    lua_pop(L, 1);
    return present ? callback : NULL;
}

void kin_lua_set_system_callbacks(lua_State *L, int options, kin_system_desc *desc) {
    desc->init = callback_for(L, options, "init", on_init);
    desc->reload = callback_for(L, options, "reload", on_reload);
    desc->destroy = callback_for(L, options, "destroy", on_destroy);
    desc->update = kin_lua_run_system;
    desc->finish = on_finish;
    desc->release = kin_lua_release_system;
}

void kin_lua_open_system_callbacks(lua_State *L, kin_lua_world *world, int options) {
    kin_lua_push_part_table(L, world, KIN_LUA_PART_systems);
    /*
     * The first indices of the systems part's table are filled with false, so that Lua keeps them in the table's array
     * part, which is quicker to read.
     */
    for (int slot = KIN_SLOT_RECORDS; slot < KIN_SLOT_FIRST_STEP; slot++) {
        lua_pushboolean(L, false);
        lua_rawseti(L, -2, slot);
    }
    lua_newtable(L);
    lua_rawseti(L, -2, KIN_SLOT_RECORDS);
    for (int i = 0; i < KIN_STEP_COUNT; i++) {
        lua_pushcfunction(L, STEPS[i]);
        lua_rawseti(L, -2, KIN_SLOT_FIRST_STEP + i);
    }
    kin_lua_open_system_errors(L, world, options);
}
