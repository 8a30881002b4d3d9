/*
 * Calling the core, and being called back.
 *
 * Two rules hold throughout. No Lua error may cross the core: core calls stand between kin_lua_enter and
 * kin_lua_leave, and call Lua through kin_lua_protect alone. And any Lua allocation may run a finalizer that uses the
 * world, or closes it unless it is busy: allocate first and look things up afterwards.
 */
#ifndef KIN_LUA_GATEWAY_H
#define KIN_LUA_GATEWAY_H

#include "lua/errors.h"
#include "lua/world_object.h"

/* One call into the core. Its callbacks run on `L`, and the first error among them waits on that stack. */
struct kin_lua_frame {
    lua_State *L;
    kin_lua_world *world;
    kin_lua_frame *outer;
    int error;        /* its stack index, or 0 */
    kin_type type;    /* with `hook`, what raised it */
    const char *hook; /* NULL if no name is to be added */
};

/*
 * Raises if the world is closed. From here to kin_lua_leave nothing may raise, nor allocate in Lua. The stack must have
 * room for 6 more values, and for those that kin_lua_protect is to copy.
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

/* For a frame that has ended with an error: pushes it, a string with its hook's name added. */
void kin_lua_push_frame_error(kin_lua_frame *frame);

/* Ends the frame, and raises the first error of its callbacks. */
static inline void kin_lua_leave(kin_lua_frame *frame) {
    if (!kin_lua_leave_quietly(frame)) return;
    kin_lua_push_frame_error(frame);
    lua_error(frame->L);
}

/* kin_lua_leave, and then kin_lua_raise for any status but KIN_OK, KIN_EXISTS, KIN_MISSING and KIN_ERR_DYING. */
static inline kin_status kin_lua_finish(kin_lua_frame *frame, kin_status status, kin_type type, kin_entity entity) {
    kin_lua_leave(frame);
    if (status > KIN_MISSING && status != KIN_ERR_DYING) kin_lua_raise(frame->L, frame->world, status, type, entity);
    return status;
}

typedef void (*kin_lua_body)(lua_State *L, void *context);

/*
 * The gateway from a core callback into Lua. It runs `body` protected, on the frame's thread, or on the spare one if
 * the core was called from C, and returns KIN_OK or KIN_ERR_HOOK. The body's stack starts with copies of the `count`
 * values from index `first` of the function that opened the frame. With no frame, the text of an error goes to
 * kin_world_error.
 */
kin_status kin_lua_protect(kin_lua_world *world, kin_lua_body body, void *context, int first, int count);

/*
 * Runs `body` on the `count` values on top and replaces them with its one result. `memory` is from malloc, and is freed
 * afterwards, even if `body` raises. The stack must have room for 2 more values.
 */
void kin_lua_call_and_free(lua_State *L, kin_lua_body body, void *context, int count, void *memory);

/* Of `each`, and of callbacks. LuaJIT sets no limit of its own, and would run out of C stack. */
enum {
    KIN_LUA_MAX_NESTING = 100
};

typedef struct kin_lua_call {
    kin_lua_body body;
    void *context;
} kin_lua_call;

/* kin_lua_finish for calls that answer an entity or target that is gone with a result, not an error. */
static inline kin_status kin_lua_finish_trying(kin_lua_frame *frame, kin_status status, kin_type type,
                                               kin_entity entity) {
    bool gone = status >= KIN_ERR_DEAD && status <= KIN_ERR_TARGET_NOT_LOADED;
    kin_lua_finish(frame, gone ? KIN_OK : status, type, entity);
    return status;
}

void kin_lua_prepare_gateway(lua_State *L, kin_lua_world *world);

/*
 * The thread that a callback runs on, with room for `count` more values; NULL if there is no room.
 *
 * Lua 5.4 may run a finalizer when a call has to grow the stack, so there the gateway's own room is made too. LuaJIT
 * does not, but before September 2023 it raises where it should return 0: there a frame must have the room already.
 */
static inline lua_State *kin_lua_callback_thread(const kin_lua_world *world, int count) {
    lua_State *L = world->frame ? world->frame->L : world->spare;
    return lua_checkstack(L, KIN_LUAJIT ? count : count + LUA_MINSTACK + 1) ? L : NULL;
}

/* Returns whether it was running. Inside a finalizer it is not. */
static inline bool kin_lua_stop_collector(lua_State *L) {
    if (lua_gc(L, LUA_GCISRUNNING, 0) != 1) return false;
    lua_gc(L, LUA_GCSTOP, 0);
    return true;
}

/* Pushes a function that runs `body` and returns all that it leaves. Call it before any finalizer can run. */
void kin_lua_push_gateway(lua_State *L, kin_lua_world *world, kin_lua_call call);

/* Calls the function below `count` arguments on a callback's thread, and keeps its error. `hook` may be NULL. */
kin_status kin_lua_invoke(kin_lua_world *world, lua_State *L, int count, kin_type type, const char *hook);

/* The halves of kin_lua_push_frame_error, for a world that is freed between them. */
enum {
    KIN_LUA_NOTE_SIZE = KIN_MAX_NAME_LENGTH + 64
};
void kin_lua_name_hook(char *note, const kin_lua_world *world, kin_type type, const char *hook);
void kin_lua_push_noted_error(lua_State *L, int error, const char *note);

#endif
