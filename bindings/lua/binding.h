/*
 * What all of the Lua binding shares: worlds, parts, errors, and the way from the core back into Lua.
 *
 * Two rules hold throughout. No Lua error may cross the core: core calls stand between kin_lua_enter and
 * kin_lua_leave, and call Lua through kin_lua_protect alone. And any Lua allocation may run a finalizer that uses the
 * world, or closes it unless it is busy: allocate first and look things up afterwards.
 */
#ifndef KIN_LUA_BINDING_H
#define KIN_LUA_BINDING_H

#include <inttypes.h>
#include <stdatomic.h>

#include "kin/buffer.h"
#include "kin/unstable/kinds.h"
#include "kin_parts.h"
#include "lua/compat.h"
#include "kin/unstable/ids.h"

#if defined(_WIN32)
#define KIN_LUA_EXPORT __declspec(dllexport)
#else
#define KIN_LUA_EXPORT __attribute__((visibility("default")))
#endif

/*
 * Returns the same table each time in one lua_State:
 *
 *     kin, world, query   the C functions, by name; never changed
 *     methods             { world = , query = }: the tables that calls go through, which overlays may change
 *     extensions          the parts' `extension` modules, in order
 *     hide_frames(fn)     makes errors skip the chunk of `fn` when they look for the caller's line
 */
KIN_LUA_EXPORT int luaopen_kin_native(lua_State *L);

typedef struct kin_lua_world kin_lua_world;
typedef struct kin_lua_frame kin_lua_frame;
typedef struct kin_lua_ref kin_lua_ref;
typedef struct kin_lua_walk kin_lua_walk;
typedef struct kin_lua_watchdog kin_lua_watchdog;

/* ---- Parts (module.c) ---- */

/* bindings/NAME/part.c defines `const kin_lua_part kin_lua_part_NAME`. Every member is optional. */
typedef struct kin_lua_part {
    int order; /* lower ones open first and close last; a later part's method replaces an earlier one's */
    const luaL_Reg *functions;
    const luaL_Reg *world_methods;
    const luaL_Reg *query_methods;
    const char *const *world_options; /* further keys of kin.world{}, ending with NULL */
    const char *extension; /* a Lua module that returns function(kin, native); each `require "kin"` runs it */
    size_t state_size;     /* zeroed bytes in each world, which last as long as its userdata */

    /* These may raise, and may leave values on the stack. */
    void (*open_module)(lua_State *L, int native);                           /* once in each lua_State */
    void (*open_world)(lua_State *L, kin_lua_world *world, int options);     /* `options` is always a table */
    void (*close_world)(lua_State *L, kin_lua_world *world);                 /* before the core closes; protected */
    void (*loaded)(lua_State *L, kin_lua_world *world);                      /* see kin_lua_loaded */
    void (*declaring)(lua_State *L, kin_lua_world *world, const char *name); /* before Lua declares a type */
    void (*observing)(lua_State *L, kin_lua_world *world, int remover);      /* with what world:observe will return */

    /* After scripts have run and their declarations stand. It neither raises nor allocates, and pops what it pushes. */
    void (*scripts_ran)(lua_State *L, kin_lua_world *world);

    /* Just before the core is freed; also if open_world never ran. No Lua here. */
    void (*free_world)(kin_lua_world *world);

    /* In place of all the above, for a worker's world. The second runs as its state closes, also if the first never
     * ran. */
    void (*open_guest)(lua_State *L, kin_lua_world *world);
    void (*free_guest)(kin_lua_world *world);

    /* Recognises the part's own kind of ref. It may raise, and may replace a ref or view by the ordinary one. */
    bool (*to_ref)(lua_State *L, int index, kin_lua_ref *ref);

    /*
     * Faster ways through spawn_many's arrays: from the one at `table` to cells, and from ids to the new one on top.
     * They return whether they did all of it. A finalizer may run meanwhile.
     */
    bool (*read_array)(lua_State *L, kin_lua_world *world, int table, kin_scalar scalar, void *cells, size_t count);
    bool (*fill_entities)(lua_State *L, kin_lua_world *world, const kin_entity *ids, size_t count);
} kin_lua_part;

#define KIN_LUA_DECLARE_PART(name) extern const kin_lua_part kin_lua_part_##name;
KIN_LUA_PARTS(KIN_LUA_DECLARE_PART)

#define KIN_LUA_PART_ID(name) KIN_LUA_PART_##name,
typedef enum kin_lua_part_id {
    KIN_LUA_PARTS(KIN_LUA_PART_ID) KIN_LUA_PART_COUNT
} kin_lua_part_id;

#define KIN_LUA_STATE(world, name) ((world)->part_states[KIN_LUA_PART_##name])

/* Pushes a table that is the part's own in this world, and that dies with it. */
void kin_lua_push_part_table(lua_State *L, kin_lua_world *world, kin_lua_part_id part);

/* Tells every part that a load has replaced all entities. */
void kin_lua_loaded(lua_State *L, kin_lua_world *world);

/* Calls each part's `scripts_ran`. */
void kin_lua_scripts_ran(lua_State *L, kin_lua_world *world);

/* Pushes the table that luaopen_kin_native returns. */
void kin_lua_push_native(lua_State *L);

/* ---- Classes of userdata (class.c) ---- */

/* A class is known by its address. Its metatable is made on first use, and scripts cannot reach it. */
typedef struct kin_lua_class {
    const char *name;            /* "buffer view" */
    const char *prefix;          /* of its methods' names in errors: "buffer:" */
    const luaL_Reg *metamethods; /* they can trust their first argument, except for __eq and the binary operators */
    const luaL_Reg *methods;     /* the __index table, or upvalue 1 of the metamethods if __index is among them */
} kin_lua_class;

/* Pushes a zeroed userdata that keeps `world` from being collected. `world` may be NULL. */
void *kin_lua_new(lua_State *L, const kin_lua_class *of, size_t size, kin_lua_world *world);

/* NULL, or an error, unless the value is of the class. */
void *kin_lua_test(lua_State *L, int index, const kin_lua_class *of);
void *kin_lua_check(lua_State *L, int index, const kin_lua_class *of);

/* Sets functions in the table on top. Errors raised in them start with the prefix and their name. */
void kin_lua_set_functions(lua_State *L, const char *prefix, const luaL_Reg *functions);

/* The same for the function on top, which stays there. */
void kin_lua_name_function(lua_State *L, const char *name);

/* Pushes and returns the name that a function was given so; nil and NULL if it has none. */
const char *kin_lua_push_function_name(lua_State *L, int index);

/* ---- Worlds (world.c) ---- */

/* Who is using a world's data: the main thread, or a job's task. access.h has its functions. */
typedef struct kin_lua_access {
    const uint32_t *guard; /* while it points to 0, all data can be used in place; never so in a worker */
    uint8_t *permits;      /* KIN_MAY_* by type, in a job */
    uint32_t permit_count;
    uint32_t current_count;        /* of the matches that a job's function was called for */
    const uint32_t *current_first; /* where the loop keeps the slot of the first of them */
    struct kin_task *task;         /* NULL on the main thread, and between jobs */
    uint64_t clock;                /* grows when a job starts or ends, which ends what was made for it */
    uint64_t assignments;          /* above 0; grows when a buffer's record or an array field is assigned whole */
    uint64_t ended;                /* refs with a stamp up to this one were made for earlier jobs */
} kin_lua_access;

struct kin_lua_world {
    uintptr_t seal;  /* lets kin_lua_check_world skip the metatable */
    kin_world *core; /* NULL once it is closed */
    kin_lua_access access;
    uint32_t busy;     /* open frames; it cannot be closed while this is above 0 */
    uint32_t revision; /* grows when it is closed and when descriptions of records may have been freed */
    uint32_t pinned;   /* while above 0 it cannot be closed, though it is not busy */
    bool compile;      /* the option */
    bool hosted;       /* set by a host that holds `core`: world:close() is an error */
    bool guest;        /* see kin_lua_push_guest */
    bool closing;
    bool declaring;             /* between kin_lua_declare_begin and its end */
    atomic_bool overdue;        /* see kin_lua_is_overdue */
    kin_lua_watchdog *watchdog; /* NULL until it has a time limit */
    kin_lua_frame *frame;
    lua_State *vault; /* a thread that never runs; its stack holds the world's Lua values */
    lua_State *spare; /* runs callbacks when the core was called from C */
    void *part_states[KIN_LUA_PART_COUNT + 1];
};

/* The first gives NULL for anything but a world, open or closed. The second raises unless it is an open one. */
kin_lua_world *kin_lua_test_world(lua_State *L, int index);
kin_lua_world *kin_lua_check_world(lua_State *L, int index);

/* Pushes the world's userdata. It does not allocate. */
void kin_lua_push_world(lua_State *L, kin_lua_world *world);

/*
 * Pushes a Lua world that takes over one made in C, which must hold no objects yet. If this raises, the core is still
 * the caller's. `options` is the index of a table as for kin.world, or 0. Run `require "kin"` first.
 */
kin_lua_world *kin_lua_adopt_world(lua_State *L, kin_world *core, int options);

/*
 * Pushes the world as a worker's own lua_State has it, with the methods in the table at `methods`. It reaches data only
 * while kin_lua_access_begin has given it a task, refuses objects, and does not free the core.
 */
kin_lua_world *kin_lua_push_guest(lua_State *L, kin_world *core, bool compile, int methods);

/* Parts a guest from its core, which its finalizer does otherwise. */
void kin_lua_close_guest(kin_lua_world *world);

/* What world:close() does, for a hosted world too. It raises, but only a busy world stays open. */
void kin_lua_close(lua_State *L, kin_lua_world *world);

/* Whether a hook, an `each` or another callback of this world is running, on any coroutine (walk.c). */
bool kin_lua_is_busy(lua_State *L, kin_lua_world *world);
void kin_lua_check_idle(lua_State *L, kin_lua_world *world);

/* ---- Errors (errors.c). Each starts with the caller's file and line and the name of the call. ---- */

/* The format is printf's. Print an entity with KIN_LUA_ID. */
#define KIN_LUA_ID "%" PRIu64
#if defined(__GNUC__) && !defined(_WIN32)
__attribute__((format(printf, 2, 3)))
#endif
_Noreturn void
kin_lua_error(lua_State *L, const char *format, ...);

/* "expected WHAT, got ...", as in kin_lua_expected(L, 2, "a function"). */
_Noreturn void kin_lua_expected(lua_State *L, int index, const char *what);

/* Raises kin_world_error. The type and the entity are named unless they are 0. */
_Noreturn void kin_lua_raise(lua_State *L, kin_lua_world *world, kin_status status, kin_type type, kin_entity entity);

/* Pushes and returns a short description of a value: `nil`, `1.5`, `"text"`, `a table`. */
const char *kin_lua_describe(lua_State *L, int index);

/* Whether a frame's `source` was given to hide_frames. */
bool kin_lua_is_hidden(lua_State *L, const char *source);

/* Finds the nearest name: start with { .name = misspelt }, offer each candidate, then print `hint` with %s. */
typedef struct kin_lua_guess {
    const char *name;
    size_t distance;
    char hint[KIN_MAX_NAME_LENGTH + 32]; /* "", or " (did you mean 'x'?)" */
} kin_lua_guess;

void kin_lua_guess_offer(kin_lua_guess *guess, const char *candidate);

/* The core of an open world. */
static inline kin_world *kin_lua_core(lua_State *L, const kin_lua_world *world) {
    if (!world->core) kin_lua_error(L, "the world is closed");
    return world->core;
}

/* ---- Arguments (arguments.c) ---- */

/* False unless it is an integer from 1 up to the limit of ids. */
static inline bool kin_lua_to_entity(lua_State *L, int index, kin_entity *entity) {
    int64_t value;
    if (!kin_lua_to_integer(L, index, &value)) return false;
    *entity = (kin_entity)value;
    return *entity - 1 < KIN_ENTITY_LIMIT - 1;
}

/* It need not be alive, and 0 passes as an id that never is. */
static inline kin_entity kin_lua_check_entity(lua_State *L, int index) {
    int64_t value;
    if (!kin_lua_to_integer(L, index, &value) || (uint64_t)value >= KIN_ENTITY_LIMIT)
        kin_lua_expected(L, index, "an entity");
    return (kin_entity)value;
}

/* Pushes nil for 0. */
static inline void kin_lua_push_entity(lua_State *L, kin_entity entity) {
    if (entity)
        kin_lua_push_integer(L, (int64_t)entity);
    else
        lua_pushnil(L);
}

/* Pushes what world:location returns, and returns how many values that is. */
int kin_lua_push_location(lua_State *L, const kin_world *core, kin_entity entity);

/* `what` names the argument in the error. A name is a string without 0 bytes, neither empty nor too long. */
int64_t kin_lua_check_integer(lua_State *L, int index, const char *what, int64_t min, int64_t max);
const char *kin_lua_check_name(lua_State *L, int index, const char *what);

/*
 * A callback is a function, or a table or userdata whose __call is one. lua_call takes either, but lua_getinfo takes
 * only a function. The second raises for anything else, and so does kin_lua_push_option for LUA_TFUNCTION.
 */
bool kin_lua_is_callable(lua_State *L, int index);
void kin_lua_check_function(lua_State *L, int index);

/* Takes none, nil, or a table with no other keys than `keys`, which end with NULL. True if it is a table. */
bool kin_lua_check_options(lua_State *L, int index, const char *const *keys);

/*
 * These read a key of such a table, raw, and take nil for the table too. The first pushes the value, or nil, and says
 * whether there is one; `type` is a LUA_T*, or LUA_TNONE for any. The others push nothing.
 */
bool kin_lua_push_option(lua_State *L, int options, const char *key, int type);
bool kin_lua_boolean_option(lua_State *L, int options, const char *key, bool fallback);
int64_t kin_lua_integer_option(lua_State *L, int options, const char *key, int64_t min, int64_t max, int64_t fallback);
int kin_lua_choice_option(lua_State *L, int options, const char *key, const char *const *choices, int fallback);

/* ---- Calling the core, and being called back (gateway.c) ---- */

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

/* Replaces the tables that deep copies have used up (objects.c). It may raise, and may run finalizers. */
void kin_lua_stock_tables(lua_State *L, kin_lua_world *world);

/*
 * Runs `body` on the `count` values on top and replaces them with its one result. `memory` is from malloc, and is freed
 * afterwards, even if `body` raises. The stack must have room for 2 more values.
 */
void kin_lua_call_and_free(lua_State *L, kin_lua_body body, void *context, int count, void *memory);

#endif
