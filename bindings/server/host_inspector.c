/* The inspector's calls for hosts. They go through kin.inspector, as a script's would. */
#include "kin/inspector.h"

#include <stdio.h>

#include "host/host_object.h"
#include "server/server_module.h"

typedef struct request {
    kin_host *host;
    kin_inspector_desc desc;
    char *url;
    double seconds;
} request;

/* Pushes a function of a module, and the world as its first argument. */
static void push_function(lua_State *L, const kin_host *host, const char *module, const char *name) {
    lua_getglobal(L, "require");
    lua_pushstring(L, module);
    lua_call(L, 1, 1);
    (void)lua_getfield(L, -1, name);
    kin_host_push_world(host, L);
}

static void serve(lua_State *L, void *context) {
    const request *call = context;
    kin_server_preload(L);
    push_function(L, call->host, "kin.inspector", "serve");
    lua_createtable(L, 0, 3);
    lua_pushinteger(L, call->desc.port);
    lua_setfield(L, -2, "port");
    lua_pushstring(L, call->desc.token);
    lua_setfield(L, -2, "token");
    lua_pushboolean(L, call->desc.read_only);
    lua_setfield(L, -2, "read_only");
    lua_call(L, 2, 1);
    (void)lua_getfield(L, -1, "url");
    (void)snprintf(call->url, KIN_INSPECTOR_URL_SIZE, "%s", luaL_checkstring(L, -1));
}

static void answer_requests(lua_State *L, void *context) {
    const request *call = context;
    push_function(L, call->host, "kin.inspector.session", "poll_world");
    lua_pushnumber(L, call->seconds);
    lua_call(L, 2, 0);
}

kin_status kin_inspector_serve(kin_host *host, const kin_inspector_desc *desc, char url[KIN_INSPECTOR_URL_SIZE]) {
    if (!host || !url) return KIN_ERR_ARGUMENT;
    *url = '\0';
    return kin_host_call(host, serve,
                         &(request){.host = host, .desc = desc ? *desc : (kin_inspector_desc){0}, .url = url});
}

kin_status kin_inspector_poll(kin_host *host, double seconds) {
    if (!host || !(seconds >= 0)) return KIN_ERR_ARGUMENT;
    return kin_host_call(host, answer_requests, &(request){.host = host, .seconds = seconds});
}
