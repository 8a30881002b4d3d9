/* Protected calls from the core into Lua, and the handling of the errors that they raise. */
#include "lua/gateway.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lua/errors.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

enum {
    MAX_REPORT = 1024
};

static int gateway(lua_State *L) {
    const kin_lua_box *box = lua_touserdata(L, lua_upvalueindex(1));
    kin_lua_call call = box->call;
    /* Each level of nesting adds 2 to `busy`: 1 for its frame, and 1 for its call. */
    if (box->world.busy > 2 * KIN_LUA_MAX_NESTING)
        kin_lua_error(L, "callbacks are nested more than %d levels deep", KIN_LUA_MAX_NESTING);
    call.body(L, call.context);
    return lua_gettop(L);
}

static int run_call(lua_State *L) {
    const kin_lua_call *call = lua_touserdata(L, -1);
    lua_pop(L, 1);
    call->body(L, call->context);
    return 1;
}

static const char run_call_key = 0;

/*
 * LuaJIT allocates when a C function is pushed, and that could raise outside a protected call. So the function values
 * for `gateway` and `run_call` are made here in advance, and stored.
 */
void kin_lua_prepare_gateway(lua_State *L, kin_lua_world *world) {
    kin_lua_push_world(L, world);
    lua_pushcclosure(L, gateway, 1);
    kin_lua_pop_into_slot(L, world, KIN_VAULT_GATEWAY);
    lua_pushcfunction(L, run_call);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &run_call_key);
}

void kin_lua_push_gateway(lua_State *L, kin_lua_world *world, kin_lua_call call) {
    kin_lua_box_of(world)->call = call;
    kin_lua_push_slot(L, world, KIN_VAULT_GATEWAY);
}

void kin_lua_name_hook(char *note, const kin_lua_world *world, kin_type type, const char *hook) {
    const kin_type_info *info = hook && world->core ? kin_type_describe(world->core, type) : NULL;
    note[0] = '\0';
    if (hook) (void)snprintf(note, KIN_LUA_NOTE_SIZE, " (in %s%s%s)", hook, info ? " of " : "", info ? info->name : "");
}

/* Makes the error on top the text of kin_world_error, for a caller in C. It does not allocate. */
static void report_to_core(lua_State *L, const kin_lua_world *world, kin_type type, const char *hook) {
    char note[KIN_LUA_NOTE_SIZE], message[MAX_REPORT];
    kin_lua_name_hook(note, world, type, hook);
    if (lua_type(L, -1) == LUA_TSTRING)
        (void)snprintf(message, sizeof message, "%s%s", lua_tostring(L, -1), note);
    else
        (void)snprintf(message, sizeof message, "a %s value was raised%s", luaL_typename(L, -1), note);
    (void)kin_hook_error(world->core, message);
}

kin_status kin_lua_invoke(kin_lua_world *world, lua_State *L, int count, kin_type type, const char *hook) {
    /*
     * `world->frame` is NULL during the call. The Lua code may call a host's C function that uses the core without
     * opening a frame, and the callbacks that this causes must not use the outer frame's stack or store their errors in
     * it.
     */
    kin_lua_frame *frame = world->frame;
    world->frame = NULL;
    world->busy++;
    int outcome = lua_pcall(L, count, 0, 0);
    world->busy--;
    world->frame = frame;
    if (outcome == LUA_OK) return KIN_OK;

    if (frame && !frame->error) {
        frame->error = lua_gettop(L);
        frame->type = type;
        frame->hook = hook;
        return KIN_ERR_HOOK;
    }
    if (!frame && !world->guest) report_to_core(L, world, type, hook);
    lua_pop(L, 1);
    return KIN_ERR_HOOK;
}

kin_status kin_lua_protect(kin_lua_world *world, kin_lua_body body, void *context, int first, int count) {
    lua_State *L = kin_lua_callback_thread(world, count + 2);
    if (!L) return KIN_ERR_HOOK;
    kin_lua_push_gateway(L, world, (kin_lua_call){body, context});
    for (int i = 0; i < count; i++)
        lua_pushvalue(L, first + i);
    return kin_lua_invoke(world, L, count, 0, NULL);
}

void kin_lua_push_noted_error(lua_State *L, int error, const char *note) {
    luaL_checkstack(L, 2, NULL);
    lua_pushvalue(L, error);
    /* An error that propagates through the same hook many times names that hook only once. */
    if (lua_type(L, -1) != LUA_TSTRING || strstr(lua_tostring(L, -1), note)) return;
    lua_pushstring(L, note);
    lua_concat(L, 2);
}

void kin_lua_push_frame_error(kin_lua_frame *frame) {
    char note[KIN_LUA_NOTE_SIZE];
    kin_lua_name_hook(note, frame->world, frame->type, frame->hook);
    kin_lua_push_noted_error(frame->L, frame->error, note);
}

void kin_lua_call_and_free(lua_State *L, kin_lua_body body, void *context, int count, void *memory) {
    kin_lua_call call = {body, context};
    (void)lua_rawgetp(L, LUA_REGISTRYINDEX, &run_call_key);
    lua_insert(L, -1 - count);
    lua_pushlightuserdata(L, &call);
    int outcome = lua_pcall(L, count + 1, 1, 0);
    free(memory);
    if (outcome != LUA_OK) lua_error(L);
}
