/* Turns Lua errors into a host's statuses and messages. */
#include "host/host_object.h"
#include "lua/gateway.h"

#include <stdlib.h>
#include <string.h>

void kin_host_report(kin_host *host, kin_status status, const char *message) {
    if (host->status == KIN_OK) {
        size_t size = strlen(message) + 1;
        char *copy = malloc(size);
        free(host->error);
        host->error = copy ? memcpy(copy, message, size) : NULL;
        host->error_lost = !copy;
        host->status = status;
    }
    if (host->desc.on_error) host->desc.on_error(host->desc.context, message);
}

void kin_host_report_value(kin_host *host, lua_State *L, kin_status status, int index) {
    if (lua_type(L, index) == LUA_TSTRING) {
        kin_host_report(host, status, lua_tostring(L, index));
        return;
    }
    char message[64];
    snprintf(message, sizeof message, "an error was raised that is a %s value", luaL_typename(L, index));
    kin_host_report(host, status, message);
}

/* A message handler that gives text for any error value, as the stand-alone interpreter does. */
static int to_message(lua_State *L) {
    if (lua_isstring(L, 1))
        lua_tostring(L, 1);
    else
        luaL_callmeta(L, 1, "__tostring");
    return 1;
}

typedef struct host_call {
    kin_host *host;
    kin_lua_body body;
    void *context;
} host_call;

static kin_status status_of(int lua_status) {
    return lua_status == LUA_ERRMEM ? KIN_ERR_NOMEM : KIN_ERR_SCRIPT;
}

static void run_with_handler(lua_State *L, void *context) {
    const host_call *call = context;
    int result = kin_state_protect_with(L, to_message, call->body, call->context);
    if (result != LUA_OK) kin_host_report_value(call->host, L, status_of(result), -1);
}

kin_status kin_host_call(kin_host *host, kin_lua_body body, void *context) {
    kin_status outer = host->status;
    int top = lua_gettop(host->L);
    host->status = KIN_OK;
    host->depth++;
    int result = kin_state_protect(host->L, run_with_handler, &(host_call){host, body, context});
    if (result == KIN_STATE_STACK_FULL)
        kin_host_report(host, KIN_ERR_NOMEM, "the Lua stack cannot grow");
    else if (result != LUA_OK)
        kin_host_report_value(host, host->L, status_of(result), -1);
    host->depth--;
    lua_settop(host->L, top);
    kin_status status = host->status;
    host->status = outer;
    return status;
}

const char *kin_host_error(const kin_host *host) {
    if (host && host->error_lost) return kin_status_text(KIN_ERR_NOMEM);
    return host && host->error ? host->error : "";
}
