/* The Lua API of jobs, and the creation and freeing of a world's workers. */
#include "commands/command_methods.h"
#include "ffi/ffi.h"
#include "jobs/gather_method.h"
#include "jobs/worker.h"
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/parts.h"
#include "lua/push.h"
#include "lua/world_object.h"
#include "queries/query_object.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char shared_key = 0;

void kin_lua_push_shared(lua_State *L, kin_lua_shared_slot slot) {
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &shared_key) != LUA_TTABLE) kin_lua_error(L, "jobs need `require \"kin\"`");
    (void)lua_rawgeti(L, -1, slot);
    lua_remove(L, -2);
}

/*
 * native.prepare_workers(...), which kin.jobs calls once, stores the values that kin_lua_push_shared pushes. The
 * arguments are in the order of kin_lua_shared_slot.
 */
static int prepare_workers(lua_State *L) {
    luaL_checktype(L, KIN_SHARED_NAMES, LUA_TTABLE);
    lua_settop(L, KIN_SHARED_JIT_STATUS);
    for (int slot = KIN_SHARED_MODULES; slot < KIN_SHARED_JIT_STATUS; slot++) {
        luaL_checktype(L, slot, LUA_TFUNCTION);
        kin_lua_push_code(L, slot);
        lua_replace(L, slot);
    }
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);

    lua_createtable(L, KIN_SHARED_CODE, 0);
    lua_insert(L, 1);
    for (int slot = KIN_SHARED_CODE; slot > 0; slot--)
        lua_rawseti(L, 1, slot);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &shared_key);
    return 0;
}

/*
 * native.count_worker_states(world) returns how many Lua states the world's workers have made. It is for kin's specs.
 */
static int count_worker_states(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    const kin_lua_workers *workers = kin_lua_workers_of(L, world);
    kin_await(world->core, 0, KIN_WRITE);
    int count = 0;
    for (uint32_t i = 0; i < workers->count; i++)
        count += workers->workers[i] && workers->workers[i]->L;
    lua_pushinteger(L, count);
    return 1;
}

static int is_c_function(lua_State *L) {
    lua_pushboolean(L, lua_iscfunction(L, 1));
    return 1;
}

static void open_module(lua_State *L, int native) {
    lua_pushcfunction(L, is_c_function);
    lua_setfield(L, native, "is_c_function");
    lua_pushcfunction(L, count_worker_states);
    lua_setfield(L, native, "count_worker_states");
    lua_pushcfunction(L, prepare_workers);
    lua_setfield(L, native, "prepare_workers");
}

static bool copy_code(lua_State *L, kin_lua_shared_slot slot, kin_lua_code **copy) {
    kin_lua_push_shared(L, slot);
    size_t size = lua_rawlen(L, -1);
    if (!*copy && (*copy = malloc(size)) != NULL) memcpy(*copy, lua_touserdata(L, -1), size);
    lua_pop(L, 1);
    return *copy != NULL;
}

static bool copy_overlay(lua_State *L, const kin_lua_world *world, kin_lua_workers *workers) {
    if (workers->overlay || !kin_ffi_world_of(world)->anchor || !kin_ffi_push_modules(L)) return true;
    const char *text = lua_tolstring(L, -1, &workers->overlay_size);
    /*
     * kin_ffi_push_modules may have run a finalizer. That may have closed the world, in which case kin_lua_core raises,
     * or scheduled a job, which has then set `workers->overlay` already.
     */
    kin_lua_core(L, world);
    if (!workers->overlay && (workers->overlay = malloc(workers->overlay_size)) != NULL)
        memcpy(workers->overlay, text, workers->overlay_size);
    lua_pop(L, 1);
    return workers->overlay != NULL;
}

kin_lua_workers *kin_lua_workers_of(lua_State *L, kin_lua_world *world) {
    kin_lua_workers *workers = KIN_LUA_STATE(world, jobs);
    if (workers->workers) return workers;
    bool copied = copy_overlay(L, world, workers);
    if (workers->workers) return workers;
    kin_world *core = kin_lua_core(L, world);
    for (int i = 0; i < KIN_MODULE_COUNT; i++)
        copied &= copy_code(L, KIN_SHARED_MODULES + i, &workers->modules[i]);
    workers->count = kin_world_threads(core);
    if (copied) workers->workers = calloc(workers->count, sizeof(kin_lua_worker *));
    if (!workers->workers) kin_lua_raise(L, world, KIN_ERR_NOMEM, 0, 0);
    workers->world = world;
    workers->core = core;
    workers->parts = kin_lua_parts_of(L);
    workers->compile = world->compile;
    return workers;
}

void kin_lua_survey_libraries(lua_State *L, kin_lua_workers *workers) {
    kin_lua_push_shared(L, KIN_SHARED_SURVEY);
    lua_call(L, 0, 1);
    kin_world *core = kin_lua_core(L, workers->world);
    size_t length;
    const char *survey = lua_tolstring(L, -1, &length);
    if (!workers->survey || strcmp(workers->survey, survey) != 0) {
        char *copy = malloc(length + 1);
        if (!copy) kin_lua_raise(L, workers->world, KIN_ERR_NOMEM, 0, 0);
        kin_await(core, 0, KIN_WRITE);
        for (uint32_t i = 0; i < workers->count; i++) {
            kin_lua_worker_free(workers->workers[i]);
            workers->workers[i] = NULL;
        }
        free(workers->survey);
        workers->survey = memcpy(copy, survey, length + 1);
    }
    lua_pop(L, 1);
}

static void free_world(kin_lua_world *world) {
    kin_lua_workers *workers = KIN_LUA_STATE(world, jobs);
    if (workers->workers) kin_jobs_abandon(workers->core);
    for (uint32_t i = 0; workers->workers && i < workers->count; i++)
        kin_lua_worker_free(workers->workers[i]);
    free(workers->workers);
    free(workers->survey);
    free(workers->overlay);
    for (int i = 0; i < KIN_MODULE_COUNT; i++)
        free(workers->modules[i]);
    /*
     * `workers->world` stays set, because a finalizer may close the world in the middle of a function that reads the
     * field afterwards, such as kin_lua_survey_libraries.
     */
    *workers = (kin_lua_workers){.world = world};
}

void kin_lua_complete(lua_State *L, kin_lua_world *world, const kin_lua_job_handle *job) {
    kin_lua_frame frame;
    kin_world *core = kin_lua_enter(L, world, &frame);
    kin_status status = job ? kin_job_complete(core, job->id) : kin_world_complete(core);
    const char *failure = status == KIN_OK ? NULL : kin_job_failure(core);
    if (!failure) {
        kin_lua_finish_changes(&frame, status);
        return;
    }
    kin_lua_leave_quietly(&frame);
    kin_lua_push_text(L, (kin_text){failure, strlen(failure)});
    lua_error(L);
}

static int world_complete(lua_State *L) {
    kin_lua_complete(L, kin_lua_check_world(L, 1), NULL);
    return 0;
}

static int job_complete(lua_State *L) {
    const kin_lua_job_handle *job = kin_lua_check(L, 1, &kin_lua_job_class);
    kin_lua_complete(L, job->world, job);
    return 0;
}

static int job_done(lua_State *L) {
    const kin_lua_job_handle *job = kin_lua_check(L, 1, &kin_lua_job_class);
    lua_pushboolean(L, kin_job_done(kin_lua_core(L, job->world), job->id));
    return 1;
}

static int job_path(lua_State *L) {
    lua_pushstring(L, kin_lua_job_path(kin_lua_check(L, 1, &kin_lua_job_class)));
    return 1;
}

static const luaL_Reg job_methods[] = {
    {"complete", job_complete}, {"done", job_done}, {"path", job_path}, {NULL, NULL}};
const kin_lua_class kin_lua_job_class = {.name = "job", .prefix = "job:", .methods = job_methods};

/* The stack layout of q:schedule and q:each_parallel. */
enum {
    QUERY = 1,
    FUNCTION,
    OPTIONS
};

static const kin_lua_job_handle *schedule(lua_State *L, bool parallel) {
    const kin_lua_query *query = kin_lua_check_query(L, QUERY);
    kin_lua_check_job_function(L, FUNCTION);
    kin_lua_job_options options;
    kin_lua_read_job_options(L, OPTIONS, &options);
    options.parallel |= parallel;
    if (!kin_lua_has_job_option(&options, KIN_JOB_NAME)) {
        lua_Debug where;
        lua_pushvalue(L, FUNCTION);
        lua_getinfo(L, ">S", &where);
        (void)snprintf(options.name, sizeof options.name, "%s:%d", where.short_src, where.linedefined);
    }
    if (kin_lua_has_job_option(&options, KIN_JOB_ARGS)) {
        kin_lua_push_option(L, OPTIONS, "args", LUA_TTABLE);
        kin_lua_spread_job_arguments(L);
    }
    return kin_lua_schedule(L, query, FUNCTION, &options);
}

static int query_schedule(lua_State *L) {
    lua_settop(L, OPTIONS);
    schedule(L, false);
    return 1;
}

static int query_each_parallel(lua_State *L) {
    kin_lua_check_query(L, QUERY);
    kin_lua_check_function(L, FUNCTION);
    lua_pushnil(L);
    lua_insert(L, OPTIONS);
    const kin_lua_job_handle *job = schedule(L, true);
    kin_lua_complete(L, job->world, job);
    return 0;
}

static const luaL_Reg functions[] = {{"array", kin_lua_new_shared_array}, {NULL, NULL}};
static const luaL_Reg world_methods[] = {{"complete", world_complete}, {NULL, NULL}};
static const luaL_Reg query_methods[] = {
    {"gather", kin_lua_gather}, {"schedule", query_schedule}, {"each_parallel", query_each_parallel}, {NULL, NULL}};

const kin_lua_part kin_lua_part_jobs = {.functions = functions,
                                        .world_methods = world_methods,
                                        .query_methods = query_methods,
                                        .extension = "kin.jobs",
                                        .state_size = sizeof(kin_lua_workers),
                                        .open_module = open_module,
                                        .free_world = free_world};
