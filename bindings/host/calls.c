/* The host's calls on its world. Each goes through the Lua method of the same name, as a script's call would. */
#include "host/host_object.h"
#include "kin/unstable/platform.h"
#include "lua/errors.h"
#include "lua/gateway.h"

#include <string.h>

typedef struct request {
    kin_host *host;
    const char *text;      /* a path, a phase or source text */
    const char *save_path; /* if it is NULL, a load takes `snapshot` */
    kin_text snapshot;
    const kin_host_load_desc *load;
    double seconds;
    size_t count;
} request;

static kin_status submit(kin_lua_body body, request *call) {
    return call->host && call->text ? kin_host_call(call->host, body, call) : KIN_ERR_ARGUMENT;
}

/* Pushes a method of the world, and the world as its first argument. */
static void push_method(lua_State *L, const kin_host *host, const char *name) {
    kin_host_push_world(host, L);
    (void)lua_getfield(L, -1, name);
    lua_insert(L, -2);
}

/*
 * Calls a function that returns a result, or nil and a message. Raises the message, or leaves the result on the stack.
 */
static void call_checked(lua_State *L, int argument_count) {
    lua_call(L, argument_count, 2);
    if (lua_isnil(L, -2)) lua_error(L);
    lua_pop(L, 1);
}

static void call_with_path(lua_State *L, const kin_host *host, const char *method, const char *path) {
    push_method(L, host, method);
    lua_pushstring(L, path);
    call_checked(L, 2);
}

static void script(lua_State *L, void *context) {
    const request *call = context;
    call_with_path(L, call->host, "script", call->text);
}

static void save_file(lua_State *L, void *context) {
    const request *call = context;
    call_with_path(L, call->host, "save_file", call->text);
}

static void save(lua_State *L, void *context) {
    request *call = context;
    push_method(L, call->host, "save");
    call_checked(L, 1);
    kin_text bytes;
    bytes.bytes = lua_tolstring(L, -1, &bytes.length);
    const int saved = luaL_ref(L, LUA_REGISTRYINDEX);
    luaL_unref(L, LUA_REGISTRYINDEX, call->host->saved);
    call->host->saved = saved;
    call->snapshot = bytes;
}

/* Pushes the method load or load_file, and its three arguments. */
static void push_load(lua_State *L, const request *call) {
    const kin_host_load_desc desc = call->load ? *call->load : (kin_host_load_desc){.keep = NULL};
    push_method(L, call->host, call->save_path ? "load_file" : "load");
    if (call->save_path)
        lua_pushstring(L, call->save_path);
    else
        lua_pushlstring(L, call->snapshot.bytes, call->snapshot.length);
    lua_createtable(L, 0, 3);
    lua_pushboolean(L, desc.skip_unknown);
    lua_setfield(L, -2, "skip_unknown");
    lua_pushboolean(L, desc.enabled);
    lua_setfield(L, -2, "enabled");
    lua_newtable(L);
    for (size_t i = 0; i < desc.keep_count; i++) {
        const kin_type_info *type = desc.keep ? kin_type_describe(kin_host_world(call->host), desc.keep[i]) : NULL;
        if (!type) kin_lua_error(L, "keep[%d] is not a type", (int)i);
        lua_pushstring(L, type->name);
        lua_rawseti(L, -2, (int)i + 1);
    }
    lua_setfield(L, -2, "keep");
}

static void load(lua_State *L, void *context) {
    push_load(L, context);
    call_checked(L, 3);
}

/* Calls the method in upvalue 1 with upvalues 2 to 4 as its arguments. */
static int call_upvalues(lua_State *L) {
    lua_settop(L, 0);
    for (int i = 1; i <= 4; i++)
        lua_pushvalue(L, lua_upvalueindex(i));
    lua_call(L, 3, LUA_MULTRET);
    return lua_gettop(L);
}

static void resume(lua_State *L, void *context) {
    const request *call = context;
    push_method(L, call->host, "script");
    lua_pushstring(L, call->text);
    lua_createtable(L, 0, 1);
    push_load(L, call);
    lua_pushcclosure(L, call_upvalues, 4);
    lua_setfield(L, -2, "before_once");
    call_checked(L, 3);
}

static void reload(lua_State *L, void *context) {
    request *call = context;
    const kin_host_desc *desc = &call->host->desc;
    push_method(L, call->host, "reload");
    call_checked(L, 1);
    for (; lua_rawgeti(L, -1, (int)call->count + 1) == LUA_TSTRING; call->count++) {
        if (desc->on_reload) desc->on_reload(desc->context, lua_tostring(L, -1));
        lua_pop(L, 1);
    }
}

/*
 * Returns whether it is time to check the scripts' files for changes. The host keeps this timer in C, so that a frame
 * between two checks makes no extra call into Lua.
 */
static bool is_poll_due(kin_host *host) {
    double now = kin_clock_seconds();
    if (now < host->next_poll) return false;
    host->next_poll = now + host->desc.watch_interval;
    return true;
}

static void update(lua_State *L, void *context) {
    const request *call = context;
    kin_host *host = call->host;
    if (host->desc.watch && is_poll_due(host)) host->status = kin_host_reload(host, NULL);
    push_method(L, host, "update");
    lua_pushnumber(L, call->seconds);
    lua_call(L, 2, 0);
}

static void run(lua_State *L, void *context) {
    const request *call = context;
    push_method(L, call->host, "run");
    lua_pushstring(L, call->text);
    lua_pushnumber(L, call->seconds);
    lua_call(L, 3, 0);
}

static void eval(lua_State *L, void *context) {
    const request *call = context;
    const char *source = lua_pushfstring(L, "local world = ...; %s", call->text);
    if (luaL_loadbuffer(L, source, strlen(source), "=eval") != LUA_OK) lua_error(L);
    kin_host_push_world(call->host, L);
    lua_call(L, 1, 0);
}

kin_status kin_host_script(kin_host *host, const char *path) {
    return submit(script, &(request){.host = host, .text = path});
}

kin_status kin_host_resume(kin_host *host, const char *path, const char *save_path) {
    return kin_host_resume_with(host, path, save_path, NULL);
}

kin_status kin_host_resume_with(kin_host *host, const char *path, const char *save_path,
                                const kin_host_load_desc *desc) {
    return save_path ? submit(resume, &(request){.host = host, .text = path, .save_path = save_path, .load = desc})
                     : KIN_ERR_ARGUMENT;
}

kin_status kin_host_update(kin_host *host, double dt) {
    return host ? kin_host_call(host, update, &(request){.host = host, .seconds = dt}) : KIN_ERR_ARGUMENT;
}

kin_status kin_host_run(kin_host *host, const char *phase, double dt) {
    return submit(run, &(request){.host = host, .text = phase, .seconds = dt});
}

kin_status kin_host_reload(kin_host *host, size_t *count) {
    request call = {.host = host};
    kin_status status = host ? kin_host_call(host, reload, &call) : KIN_ERR_ARGUMENT;
    if (count) *count = call.count;
    return status;
}

kin_status kin_host_save_file(kin_host *host, const char *path) {
    return submit(save_file, &(request){.host = host, .text = path});
}

kin_status kin_host_load_file(kin_host *host, const char *path) {
    return kin_host_load_file_with(host, path, NULL);
}

kin_status kin_host_load_file_with(kin_host *host, const char *path, const kin_host_load_desc *desc) {
    return submit(load, &(request){.host = host, .text = path, .save_path = path, .load = desc});
}

kin_status kin_host_save(kin_host *host, const void **bytes, size_t *size) {
    request call = {.host = host};
    if (!host || !bytes || !size) return KIN_ERR_ARGUMENT;
    const kin_status status = kin_host_call(host, save, &call);
    *bytes = call.snapshot.bytes;
    *size = call.snapshot.length;
    return status;
}

kin_status kin_host_load(kin_host *host, const void *bytes, size_t size, const kin_host_load_desc *desc) {
    request call = {.host = host, .snapshot = {bytes, size}, .load = desc};
    return host && bytes ? kin_host_call(host, load, &call) : KIN_ERR_ARGUMENT;
}

kin_status kin_host_resume_from(kin_host *host, const char *path, const void *bytes, size_t size,
                                const kin_host_load_desc *desc) {
    return bytes ? submit(resume, &(request){.host = host, .text = path, .snapshot = {bytes, size}, .load = desc})
                 : KIN_ERR_ARGUMENT;
}

kin_status kin_host_eval(kin_host *host, const char *source) {
    return submit(eval, &(request){.host = host, .text = source});
}

bool kin_host_running(const kin_host *host) {
    const kin_world *core = kin_host_world(host);
    return core && !kin_quitting(core);
}
