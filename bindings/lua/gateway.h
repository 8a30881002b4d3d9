/*
 * Calls from Lua into the core, and callbacks from the core into Lua. Two rules hold throughout the binding.
 *
 * No Lua error may unwind through the core. So core calls stand between kin_lua_enter and kin_lua_leave, and the core's
 * callbacks call Lua only in protected mode, as kin_lua_protect does.
 *
 * Any Lua allocation may run a finalizer that uses the world, or that closes it if it is not busy. So allocate first,
 * and look things up afterwards.
 */
#ifndef KIN_LUA_GATEWAY_H
#define KIN_LUA_GATEWAY_H

#include "lua/errors.h"
#include "lua/world_object.h"

/* A frame is one call into the core. Its callbacks run on `L`, and their first error is kept on that stack. */
struct kin_lua_frame {
    lua_State *L;
    kin_lua_world *world;
    kin_lua_frame *outer;
    int error;        /* the stack index of the first error, or 0 */
    kin_type type;    /* the type whose hook raised the error */
    const char *hook; /* the name of that hook; NULL if the message is to name none */
};

/*
 * Opens a frame and returns the core, or raises if the world is closed. Until kin_lua_leave the caller must neither
 * raise nor allocate in Lua. The stack must have room for 6 more values, and for those that kin_lua_protect will copy.
 */
static inline kin_world *kin_lua_enter(lua_State *L, kin_lua_world *world, kin_lua_frame *frame) {
    kin_world *core = kin_lua_core(L, world);
    frame->L = L;
    frame->world = world;
    frame->outer = world->frame;
    frame->error = 0;
    world->frame = frame;
    world->busy++;
    return core;
}

/* Ends the frame and raises nothing. Returns whether a callback failed. */
static inline bool kin_lua_leave_quietly(kin_lua_frame *frame) {
    frame->world->frame = frame->outer;
    frame->world->busy--;
    return frame->error != 0;
}

/* Pushes the error of a frame that has ended with one. If the error is a string, the hook's name is appended. */
void kin_lua_push_frame_error(kin_lua_frame *frame);

/* Ends the frame, and raises the first error of its callbacks. */
static inline void kin_lua_leave(kin_lua_frame *frame) {
    if (!kin_lua_leave_quietly(frame)) return;
    kin_lua_push_frame_error(frame);
    lua_error(frame->L);
}

/* Ends the frame, and raises for any status but KIN_OK, KIN_EXISTS, KIN_MISSING and KIN_ERR_DYING. */
static inline kin_status kin_lua_finish(kin_lua_frame *frame, kin_status status, kin_type type, kin_entity entity) {
    kin_lua_leave(frame);
    if (status > KIN_MISSING && status != KIN_ERR_DYING) kin_lua_raise(frame->L, frame->world, status, type, entity);
    return status;
}

typedef void (*kin_lua_body)(lua_State *L, void *context);

/*
 * Runs `body` in protected mode from a core callback, on the frame's Lua thread, or on `world->spare` if the core was
 * called from C without a frame. The body's stack starts with copies of the `count` values from index `first` of the
 * function that opened the frame. Returns KIN_OK or KIN_ERR_HOOK. If there is no frame, an error's text goes to
 * kin_world_error.
 */
kin_status kin_lua_protect(kin_lua_world *world, kin_lua_body body, void *context, int first, int count);

/*
 * Runs `body` on the `count` values on top and replaces them with its one result. `memory` is from malloc, and is freed
 * afterwards, even if `body` raises. The stack must have room for 2 more values.
 */
void kin_lua_call_and_free(lua_State *L, kin_lua_body body, void *context, int count, void *memory);

/* The deepest nesting of `each`, and of callbacks. LuaJIT sets no limit of its own, and would run out of C stack. */
enum {
    KIN_LUA_MAX_NESTING = 100
};

typedef struct kin_lua_call {
    kin_lua_body body;
    void *context;
} kin_lua_call;

/* Works like kin_lua_finish, but returns the status instead of raising if an entity or target is dead or unloaded. */
static inline kin_status kin_lua_finish_lenient(kin_lua_frame *frame, kin_status status, kin_type type,
                                                kin_entity entity) {
    bool gone = status >= KIN_ERR_DEAD && status <= KIN_ERR_TARGET_NOT_LOADED;
    kin_lua_finish(frame, gone ? KIN_OK : status, type, entity);
    return status;
}

/* Creates the C functions that protected calls go through. It is called once for each new world. */
void kin_lua_prepare_gateway(lua_State *L, kin_lua_world *world);

/*
 * Returns the Lua thread that a callback runs on, with room for `count` more values, or NULL if its stack cannot grow.
 *
 * Lua 5.4 may run a finalizer when a call has to grow the stack, so room for the gateway's call is reserved too. LuaJIT
 * runs no finalizer at that point. But in LuaJIT builds before September 2023 lua_checkstack raises instead of
 * returning 0, so on LuaJIT the code that opened the frame must already have made the room.
 */
static inline lua_State *kin_lua_callback_thread(const kin_lua_world *world, int count) {
    lua_State *L = world->frame ? world->frame->L : world->spare;
    return lua_checkstack(L, KIN_LUAJIT ? count : count + LUA_MINSTACK + 1) ? L : NULL;
}

/* Stops Lua's collector, and returns whether it was running. Inside a finalizer it is not running. */
static inline bool kin_lua_stop_collector(lua_State *L) {
    if (lua_gc(L, LUA_GCISRUNNING, 0) != 1) return false;
    lua_gc(L, LUA_GCSTOP, 0);
    return true;
}

/*
 * Pushes a function that runs `call.body` and returns all values that the body leaves. The world stores only one
 * `call`, so the function must be called before any finalizer can run.
 */
void kin_lua_push_gateway(lua_State *L, kin_lua_world *world, kin_lua_call call);

/*
 * Calls the function below `count` arguments in protected mode, on a callback's thread. Keeps an error in the frame,
 * and returns KIN_ERR_HOOK for it. `type` and `hook` are named in the error, and `hook` may be NULL.
 */
kin_status kin_lua_invoke(kin_lua_world *world, lua_State *L, int count, kin_type type, const char *hook);

/*
 * The two steps of kin_lua_push_frame_error, for a caller that frees the world between them. kin_lua_name_hook writes a
 * suffix such as " (in on_add of Parent)" to `note`, which must have KIN_LUA_NOTE_SIZE bytes. kin_lua_push_noted_error
 * pushes the error at stack index `error`, with `note` appended if the error is a string.
 */
enum {
    KIN_LUA_NOTE_SIZE = KIN_MAX_NAME_LENGTH + 64
};
void kin_lua_name_hook(char *note, const kin_lua_world *world, kin_type type, const char *hook);
void kin_lua_push_noted_error(lua_State *L, int error, const char *note);

#endif
