/* The Lua side of the server: takes requests as tables, and turns tables into answers. */
#include "server/server_module.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kin/unstable/snapshot_host.h"
#include "server/http_server.h"

static const char CLASS[] = "kin.server";

enum {
    MAX_DEPTH = 16
};

typedef struct listener {
    kin_http_server server;
    json_t *request; /* the one that is being converted, kept here so that an error cannot leak it */
} listener;

_Static_assert(offsetof(listener, server.queue.untaken) == 0, "monitor/frame_monitor.c reads the count there");

static listener *check_open(lua_State *L) {
    listener *self = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, self->server.context, 1, "the server is closed");
    return self;
}

/* Pushes an object, string, number or boolean, or nil for anything else. */
static void push_json(lua_State *L, json_t *value) {
    if (json_is_object(value)) {
        lua_newtable(L);
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
            push_json(L, json_object_iter_value(at));
            lua_setfield(L, -2, json_object_iter_key(at));
        }
    } else if (json_is_string(value)) {
        lua_pushlstring(L, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value)) {
        kin_lua_push_integer(L, json_integer_value(value));
    } else if (json_is_real(value)) {
        lua_pushnumber(L, json_real_value(value));
    } else if (json_is_boolean(value)) {
        lua_pushboolean(L, json_is_true(value));
    } else {
        lua_pushnil(L);
    }
}

/* JSON holds only UTF-8, so any other byte is written as the four characters \xNN. */
static json_t *to_json_string(kin_text text) {
    json_t *valid = json_stringn(text.bytes, text.length);
    char *escaped = valid ? NULL : malloc(4 * text.length + 1);
    if (!escaped) return valid;
    size_t size = 0;
    for (size_t length; text.length; text.bytes += length, text.length -= length) {
        uint32_t code;
        length = kin_decode_utf8(text, &code);
        memcpy(escaped + size, text.bytes, length);
        size += length ? length : (size_t)snprintf(escaped + size, 5, "\\x%02x", (unsigned char)*text.bytes);
        length += length == 0;
    }
    json_t *result = json_stringn(escaped, size);
    free(escaped);
    return result;
}

static json_t *to_json(lua_State *L, int depth);

/* A table is an array if it is empty or has an item at 1. Otherwise its string keys make an object. */
static json_t *table_to_json(lua_State *L, int depth) {
    const size_t length = lua_rawlen(L, -1);
    lua_pushnil(L);
    const bool is_empty = !lua_next(L, -2);
    lua_pop(L, is_empty ? 0 : 2);
    json_t *result = is_empty || length ? json_array() : json_object();
    bool failed = false;
    for (size_t i = 1; i <= length; i++, lua_pop(L, 1)) {
        (void)lua_rawgeti(L, -1, (int)i);
        failed |= json_array_append_new(result, to_json(L, depth + 1)) != 0;
    }
    if (json_is_object(result)) {
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
            if (lua_type(L, -2) == LUA_TSTRING)
                failed |= json_object_set_new(result, lua_tostring(L, -2), to_json(L, depth + 1)) != 0;
    }
    if (!failed) return result;
    json_decref(result);
    return NULL;
}

/* Converts the value on top, or returns NULL if there is no memory. It neither raises nor runs Lua code. */
static json_t *to_json(lua_State *L, int depth) {
    int64_t integer;
    kin_text text;
    switch (lua_type(L, -1)) {
    case LUA_TBOOLEAN: return json_boolean(lua_toboolean(L, -1));
    case LUA_TTABLE: return depth < MAX_DEPTH ? table_to_json(L, depth) : json_null();
    case LUA_TNUMBER:
        if (kin_lua_to_integer(L, -1, &integer)) return json_integer(integer);
        return isfinite(lua_tonumber(L, -1)) ? json_real(lua_tonumber(L, -1)) : json_null();
    case LUA_TSTRING: text.bytes = lua_tolstring(L, -1, &text.length); return to_json_string(text);
    default: return json_null();
    }
}

static int listener_is_open(lua_State *L) {
    lua_pushboolean(L, ((listener *)luaL_checkudata(L, 1, CLASS))->server.context != NULL);
    return 1;
}

static int listener_take(lua_State *L) {
    listener *self = check_open(L);
    uint32_t ticket;
    json_decref(self->request);
    self->request = NULL;
    self->request = kin_request_queue_take(&self->server.queue, lua_tonumber(L, 2), &ticket);
    if (!self->request) return 0;
    push_json(L, self->request);
    kin_lua_push_integer(L, ticket);
    return 2;
}

static int listener_is_waiting(lua_State *L) {
    lua_pushboolean(L, kin_request_queue_is_waiting(&check_open(L)->server.queue, (uint32_t)luaL_checkinteger(L, 2)));
    return 1;
}

static int listener_answer(lua_State *L) {
    luaL_checkstack(L, 3 * MAX_DEPTH, NULL);
    listener *self = check_open(L);
    const uint32_t ticket = (uint32_t)luaL_checkinteger(L, 2);
    kin_answer answer = {.status = (int)luaL_checkinteger(L, 3), .seconds = luaL_checknumber(L, 5)};
    const double start = kin_clock_seconds();
    lua_settop(L, 4);
    answer.body = to_json(L, 0);
    answer.seconds += kin_clock_seconds() - start;
    kin_request_queue_answer(&self->server.queue, ticket, answer);
    return 0;
}

static int listener_close(lua_State *L) {
    kin_http_server_stop(&((listener *)luaL_checkudata(L, 1, CLASS))->server);
    return 0;
}

static int listener_free(lua_State *L) {
    listener *self = luaL_checkudata(L, 1, CLASS);
    json_decref(self->request);
    self->request = NULL;
    return listener_close(L);
}

static int listen_for_requests(lua_State *L) {
    const int port = (int)luaL_checkinteger(L, 1);
    const char *token = luaL_optstring(L, 2, NULL);
    listener *self = memset(lua_newuserdatauv(L, sizeof *self, 0), 0, sizeof *self);
    luaL_setmetatable(L, CLASS);
    char error[KIN_HTTP_ERROR_SIZE];
    if (kin_http_server_start(&self->server, port, token, error)) {
        lua_pushfstring(L, "http://127.0.0.1:%d/%s/", self->server.port, self->server.token);
    } else {
        lua_pushnil(L);
        lua_pushstring(L, error);
    }
    return 2;
}

int luaopen_kin_server(lua_State *L) {
    static const luaL_Reg methods[] = {{"is_open", listener_is_open},       {"take", listener_take},
                                       {"is_waiting", listener_is_waiting}, {"answer", listener_answer},
                                       {"close", listener_close},           {NULL, NULL}};
    /* Jansson would seed its hashing on first use, which several threads might reach at once. */
    json_object_seed(0);
    luaL_newmetatable(L, CLASS);
    lua_pushcfunction(L, listener_free);
    lua_setfield(L, -2, "__gc");
    lua_newtable(L);
    luaL_setfuncs(L, methods, 0);
    lua_setfield(L, -2, "__index");
    lua_pushcfunction(L, listen_for_requests);
    return 1;
}

void kin_server_preload(lua_State *L) {
    lua_getglobal(L, "package");
    (void)lua_getfield(L, -1, "preload");
    lua_pushcfunction(L, luaopen_kin_server);
    lua_setfield(L, -2, "kin.server");
    lua_pop(L, 2);
}
