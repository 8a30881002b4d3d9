/* Warnings from the binding, and the `on_warning` that receives them. */
#include "lua/on_warning.h"

#include <stdarg.h>
#include <stdio.h>

#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/vault.h"
#include "lua/world_object.h"

enum {
    TEXT_SIZE = 1024,
    LOCATION_SIZE = LUA_IDSIZE + 16,
    MAX_LEVELS = 32
};

static const char LISTENER[] = "on_warning";

typedef struct warning_event {
    kin_lua_world *world;
    const char *message;
} warning_event;

static void call_listener(lua_State *L, void *context) {
    const warning_event *event = context;
    kin_lua_push_slot(L, event->world, KIN_VAULT_ANCHOR);
    (void)lua_getfield(L, -1, LISTENER);
    lua_pushstring(L, event->message);
    lua_call(L, 1, 0);
}

static void on_warning(void *world, const char *message) {
    (void)kin_lua_protect(world, call_listener, &(warning_event){world, message}, 0, 0);
}

void kin_lua_warnings_open(lua_State *L, kin_lua_world *world, int options) {
    kin_lua_push_slot(L, world, KIN_VAULT_ANCHOR);
    bool given = kin_lua_push_option(L, options, LISTENER, LUA_TFUNCTION);
    lua_setfield(L, -2, LISTENER);
    lua_pop(L, 1);
    kin_status status = given ? kin_on_warning(world->core, on_warning, world) : KIN_OK;
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
}

/* Writes the innermost location in the user's code as "file:line", and returns whether there is one. */
static bool find_location(lua_State *L, char *location) {
    lua_Debug frame;
    for (int level = 0; level < MAX_LEVELS && lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "Sl", &frame);
        if (frame.currentline <= 0 || kin_lua_is_hidden(L, frame.source)) continue;
        (void)snprintf(location, LOCATION_SIZE, "%s:%d", frame.short_src, frame.currentline);
        return true;
    }
    return false;
}

void kin_lua_warn(lua_State *L, kin_lua_world *world, const char *format, ...) {
    if (world->guest || !world->core || !kin_warnings_wanted(world->core)) return;
    char text[TEXT_SIZE], location[LOCATION_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!kin_warning_is_new(world->core, text)) return;

    luaL_checkstack(L, LUA_MINSTACK, NULL);
    bool located = find_location(L, location);
    kin_lua_frame frame;
    kin_warn(kin_lua_enter(L, world, &frame), located ? location : NULL, text);
    kin_lua_leave(&frame);
}
