/* A worker's own lua_State: making it, and calling into it. */
#include "jobs/worker.h"

#include "lua/internals.h"
#include "scripts/scripts.h"

#include <lualib.h>
#include <stdlib.h>

static const char slots_key = 0;

void kin_lua_push_worker_slot(lua_State *L, kin_lua_worker_slot slot) {
    (void)lua_rawgetp(L, LUA_REGISTRYINDEX, &slots_key);
    (void)lua_rawgeti(L, -1, slot);
    lua_remove(L, -2);
}

void kin_lua_pop_into_worker_slot(lua_State *L, kin_lua_worker_slot slot) {
    (void)lua_rawgetp(L, LUA_REGISTRYINDEX, &slots_key);
    lua_insert(L, -2);
    lua_rawseti(L, -2, slot);
    lua_pop(L, 1);
}

bool kin_lua_is_worker_state(lua_State *L) {
    bool found = lua_rawgetp(L, LUA_REGISTRYINDEX, &slots_key) == LUA_TTABLE;
    lua_pop(L, 1);
    return found;
}

kin_lua_worker *kin_lua_worker_for(kin_lua_workers *workers, uint32_t thread) {
    if (!workers->workers[thread]) workers->workers[thread] = calloc(1, sizeof(kin_lua_worker));
    return workers->workers[thread];
}

void kin_lua_worker_free(kin_lua_worker *worker) {
    if (!worker) return;
    if (worker->L) lua_close(worker->L);
    free(worker->scratch);
    free(worker);
}

static void push_module(lua_State *L, const kin_lua_worker *worker, kin_lua_worker_module module) {
    const kin_lua_code *code = worker->job->workers->modules[module];
    kin_lua_load_code(L, code->bytes, code->size);
}

static void open_traced(lua_State *L, kin_lua_worker *worker) {
    kin_lua_push_job_methods(L);
    int methods = lua_gettop(L), world = methods + 1;
    lua_pushvalue(L, methods);
    kin_lua_swap_for_job_world(L, worker);
    push_module(L, worker, KIN_MODULE_TRACED);
    push_module(L, worker, KIN_MODULE_LOOKUPS);
    kin_lua_push_lookup_glue(L, worker, world);
    lua_pushvalue(L, methods);
    push_module(L, worker, KIN_MODULE_OPERATORS);
    lua_call(L, 4, 1);
    kin_lua_pop_into_worker_slot(L, KIN_WORKER_TRACED);
    kin_lua_pop_into_worker_slot(L, KIN_WORKER_TRACED_WORLD);
    lua_pop(L, 1);
}

static void open_sandbox(lua_State *L, const kin_lua_worker *worker) {
    static const luaL_Reg functions[] = {{"copy", kin_lua_job_copy}, {NULL, NULL}};
    push_module(L, worker, KIN_MODULE_SANDBOX);
    lua_newtable(L);
    kin_lua_set_functions(L, "kin.", functions);
    kin_lua_set_functions(L, "kin.", kin_lua_entity_functions);
    lua_call(L, 1, 3);
    kin_lua_pop_into_worker_slot(L, KIN_WORKER_PROXIES);
    kin_lua_pop_into_worker_slot(L, KIN_WORKER_STANDARD);
    lua_pushvalue(L, -1);
    kin_lua_pop_into_worker_slot(L, KIN_WORKER_GLOBALS);
    /* All that is loaded from now on gets these globals. */
#if KIN_LUAJIT
    lua_replace(L, LUA_GLOBALSINDEX);
#else
    lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS);
#endif
}

static int describe_error(lua_State *L) {
    if (!lua_isstring(L, 1) && (!luaL_callmeta(L, 1, "__tostring") || !lua_isstring(L, -1))) {
        lua_pushfstring(L, "it raised %s", kin_lua_describe(L, 1));
    }
    kin_lua_add_traceback(L);
    return 1;
}

typedef struct call {
    kin_lua_body body;
    void *context;
} call;

static int run_call(lua_State *L) {
    const call *wanted = lua_touserdata(L, 1);
    lua_settop(L, 0);
    wanted->body(L, wanted->context);
    return 0;
}

static int open_state(lua_State *L) {
    kin_lua_worker *worker = lua_touserdata(L, 1);
    const kin_lua_workers *workers = worker->job->workers;
    luaL_openlibs(L);
    lua_newtable(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &slots_key);
    if (KIN_LUAJIT) open_traced(L, worker);
    open_sandbox(L, worker);

    worker->guest = kin_lua_push_guest(L, workers->core);
    KIN_LUA_STATE(worker->guest, jobs) = worker;
    worker->guest->push_guest_view = kin_lua_push_job_view_copy;
    kin_lua_pop_into_worker_slot(L, KIN_WORKER_GUEST);
    kin_lua_push_job_methods(L);
    kin_lua_swap_for_job_world(L, worker);
    kin_lua_pop_into_worker_slot(L, KIN_WORKER_WORLD);
    for (kin_lua_worker_slot slot = KIN_WORKER_STAND_INS; slot <= KIN_WORKER_SHAPES; slot++) {
        lua_newtable(L);
        kin_lua_pop_into_worker_slot(L, slot);
    }

    lua_pushcfunction(L, describe_error);
    lua_rawsetp(L, LUA_REGISTRYINDEX, worker);
    lua_pushcfunction(L, run_call);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &worker->task);
    return 0;
}

static bool make_state(kin_lua_worker *worker) {
    lua_State *L = luaL_newstate();
    if (!L) return false;
#if KIN_LUAJIT
    int outcome = lua_cpcall(L, open_state, worker);
#else
    lua_pushcfunction(L, open_state);
    lua_pushlightuserdata(L, worker);
    int outcome = lua_pcall(L, 1, 0, 0);
#endif
    if (outcome != LUA_OK) lua_close(L);
    worker->L = outcome == LUA_OK ? L : NULL;
    return worker->L != NULL;
}

kin_status kin_lua_worker_call(kin_lua_worker *worker, kin_task *task, const kin_lua_job *job, kin_lua_body body,
                               void *context) {
    worker->job = job;
    if (!worker->L && !make_state(worker)) {
        return kin_task_fail(task, KIN_ERR_NOMEM, "a worker's Lua state could not be made");
    }
    lua_State *L = worker->L;
    (void)lua_rawgetp(L, LUA_REGISTRYINDEX, worker);
    (void)lua_rawgetp(L, LUA_REGISTRYINDEX, &worker->task);
    lua_pushlightuserdata(L, &(call){body, context});
    worker->task = task;
    worker->clock++;
    kin_status status = KIN_OK;
    if (lua_pcall(L, 1, 0, 1) != LUA_OK) {
        status =
            kin_task_fail(task, KIN_ERR_SCRIPT, lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "it failed");
        kin_lua_empty_proxies(L);
    }
    worker->clock++;
    worker->task = NULL;
    lua_settop(L, 0);
    return status;
}

kin_task *kin_lua_aim_task(kin_lua_worker *worker) {
    if (worker->job->chunks || worker->run.count == 0) {
        kin_task_set_current(worker->task, worker->run.first_slot, worker->run.count);
    } else {
        kin_task_set_current(worker->task, worker->run.first_slot + (uint32_t)worker->index, 1);
    }
    return worker->task;
}

kin_task *kin_lua_worker_task(lua_State *L, kin_lua_worker *worker) {
    if (!worker->task) kin_lua_error(L, "the job has ended");
    return kin_lua_aim_task(worker);
}

kin_status kin_lua_check_task_status(lua_State *L, const kin_task *task, kin_status status) {
    if (status != KIN_OK && status != KIN_MISSING) kin_lua_error(L, "%s", kin_task_error(task, status));
    return status;
}
