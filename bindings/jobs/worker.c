/* A worker's own lua_State: making it, and calling into it. */
#include "jobs/worker.h"

#include <lualib.h>
#include <stdlib.h>

#include "ffi/ffi.h"
#include "jobs/array.h"
#include "jobs/key_order.h"
#include "lua/access.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/new_state.h"
#include "lua/parts.h"
#include "lua/refs.h"
#include "lua/time_limit.h"
#include "lua/traceback.h"
#include "lua/world_object.h"
#include "methods/world_methods.h"

_Static_assert(offsetof(kin_ffi_shared_array, scalar) == offsetof(kin_lua_shared_array, scalar) &&
                   offsetof(kin_ffi_shared_array, read_only) == offsetof(kin_lua_shared_array, read_only),
               "ffi/shared.h must follow kin_lua_shared_array");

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

void kin_lua_call_jit(lua_State *L, const char *name) {
    int top = lua_gettop(L);
    (void)lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    (void)lua_getfield(L, -1, "jit");
    (void)lua_getfield(L, -1, name);
    /* An error is ignored, because the call may fail in a LuaJIT that was built without its compiler. */
    (void)lua_pcall(L, 0, 0, 0);
    lua_settop(L, top);
}

/* The JIT is off until a job asks for it: some releases of LuaJIT miscompile the `pairs` loops that set a worker up. */
static void open_luajit(lua_State *L) {
    kin_lua_call_jit(L, "off");
    lua_getglobal(L, "require");
    lua_pushliteral(L, "ffi");
    lua_call(L, 1, 0);
}

static void open_sandbox(lua_State *L, const kin_lua_worker *worker, int slots) {
    push_module(L, worker, KIN_MODULE_SANDBOX);
    lua_newtable(L);
    kin_lua_set_functions(L, "kin.", kin_lua_ref_functions);
    kin_lua_set_functions(L, "kin.", kin_lua_entity_functions);
    kin_lua_push_ordered_next(L);
    lua_pushstring(L, worker->job->workers->survey);
    if (worker->borrowed) kin_lua_push_shared(L, KIN_SHARED_ORIGINALS);
    lua_call(L, worker->borrowed ? 4 : 3, 3);
    for (kin_lua_worker_slot slot = KIN_WORKER_PROXIES; slot >= KIN_WORKER_GLOBALS; slot--)
        lua_rawseti(L, slots, slot);
    if (worker->borrowed) return;
    (void)lua_rawgeti(L, slots, KIN_WORKER_GLOBALS);
    /* Every function that is loaded after this gets the sandbox's globals. */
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

static void fill_slots(lua_State *L, kin_lua_worker *worker, int slots) {
    const kin_lua_workers *workers = worker->job->workers;
    kin_lua_set_parts(L, workers->parts);
    open_sandbox(L, worker, slots);
    kin_lua_push_job_methods(L);
    worker->guest = kin_lua_push_guest(L, workers->core, workers->compile && !worker->borrowed, lua_gettop(L));
    lua_rawseti(L, slots, KIN_WORKER_WORLD);
    if (workers->overlay && !worker->borrowed) {
        kin_lua_push_metatable(L, &kin_lua_shared_array_class);
        kin_ffi_open_guest(L, worker->guest, workers->overlay, workers->overlay_size);
    }
    for (kin_lua_worker_slot slot = KIN_WORKER_STUBS; slot <= KIN_WORKER_SHAPES; slot++) {
        lua_newtable(L);
        lua_rawseti(L, slots, slot);
    }
    lua_settop(L, slots);
}

/* The values that a worker pushes on a borrowed state, as offsets from `worker->borrowed`. */
enum {
    BORROWED_SLOTS,
    BORROWED_HANDLER,
    BORROWED_CALL
};

static int fill_borrowed_slots(lua_State *L) {
    fill_slots(L, lua_touserdata(L, 1), 2);
    return 0;
}

void kin_lua_borrow_state(lua_State *L, kin_lua_worker *worker, const kin_lua_job *job) {
    luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
    lua_newtable(L);
    *worker = (kin_lua_worker){.L = L, .job = job, .jit = job->jit, .borrowed = lua_gettop(L)};
    lua_pushcfunction(L, fill_borrowed_slots);
    lua_pushlightuserdata(L, worker);
    lua_pushvalue(L, worker->borrowed + BORROWED_SLOTS);
    /*
     * fill_slots runs Lua, and so may run a finalizer. `pinned` keeps that finalizer from closing the world, which
     * would free the modules' bytecode that fill_slots loads.
     */
    kin_lua_world *world = job->workers->world;
    kin_lua_core(L, world);
    world->pinned++;
    int outcome = lua_pcall(L, 2, 0, 0);
    world->pinned--;
    if (outcome != LUA_OK) lua_error(L);
    lua_pushcfunction(L, describe_error);
    lua_pushcfunction(L, run_call);
    /*
     * The registry's entry for `slots_key` is created here, so that push_call can set it without allocating. push_call
     * runs in a callback of the core, where it must not raise.
     */
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &slots_key) == LUA_TNIL) {
        lua_pushboolean(L, false);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &slots_key);
    }
    lua_pop(L, 1);
}

static int open_state(lua_State *L) {
    kin_lua_worker *worker = lua_touserdata(L, 1);
    luaL_openlibs(L);
    if (KIN_LUAJIT) open_luajit(L);
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &slots_key);
    fill_slots(L, worker, lua_gettop(L));
    lua_pushcfunction(L, describe_error);
    lua_rawsetp(L, LUA_REGISTRYINDEX, worker);
    lua_pushcfunction(L, run_call);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &worker->job);
    return 0;
}

static bool make_state(kin_lua_worker *worker) {
    lua_State *L = kin_lua_new_state(worker->job->workers->core, &worker->allocator);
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

/*
 * Pushes the message handler and run_call. On a borrowed state it first pushes the registry's current table of
 * kin_lua_worker_slot values, for the caller to restore, and puts this worker's table in its place.
 */
static void push_call(lua_State *L, const kin_lua_worker *worker) {
    if (!worker->borrowed) {
        (void)lua_rawgetp(L, LUA_REGISTRYINDEX, worker);
        (void)lua_rawgetp(L, LUA_REGISTRYINDEX, &worker->job);
        return;
    }
    (void)lua_rawgetp(L, LUA_REGISTRYINDEX, &slots_key);
    lua_pushvalue(L, worker->borrowed + BORROWED_SLOTS);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &slots_key);
    lua_pushvalue(L, worker->borrowed + BORROWED_HANDLER);
    lua_pushvalue(L, worker->borrowed + BORROWED_CALL);
}

kin_status kin_lua_worker_call(kin_lua_worker *worker, kin_task *task, const kin_lua_job *job, kin_lua_body body,
                               void *context) {
    worker->job = job;
    if (!worker->L && !make_state(worker)) {
        return kin_task_fail(task, KIN_ERR_NOMEM, "a worker's Lua state could not be made");
    }
    if (!kin_lua_access_begin(worker->guest, task)) return KIN_ERR_NOMEM;
    kin_ffi_change_task(worker->guest, job->jit);
    lua_State *L = worker->L;
    int top = lua_gettop(L);
    push_call(L, worker);
    lua_pushlightuserdata(L, &(call){body, context});
    kin_lua_timed_run timed;
    kin_lua_timed_run_begin(&timed, job->watchdog, L, worker->guest);
    int outcome = lua_pcall(L, 1, 0, -3);
    kin_lua_timed_run_end(&timed);
    kin_status status = KIN_OK;
    if (outcome != LUA_OK) {
        status =
            kin_task_fail(task, KIN_ERR_SCRIPT, lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "it failed");
        kin_lua_clear_proxies(L);
    }
    worker->pass.count = 0;
    kin_lua_access_end(worker->guest);
    kin_ffi_change_task(worker->guest, false);
    if (worker->borrowed) {
        lua_pushvalue(L, top + 1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &slots_key);
    }
    lua_settop(L, top);
    return status;
}
