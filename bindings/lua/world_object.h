/* The Lua userdata of a world, and the functions that open and close it. */
#ifndef KIN_LUA_WORLD_OBJECT_H
#define KIN_LUA_WORLD_OBJECT_H

#include <stdatomic.h>

#include "lua/class.h"
#include "lua/errors.h"
#include "lua/parts.h"

#define KIN_LUA_STATE(world, name) ((world)->part_states[KIN_LUA_PART_##name])

/* A walk, and the stack slot that holds its address in the frame of the C function that runs it. */
typedef struct kin_lua_open_walk {
    struct kin_lua_walk *walk;
    int slot;
} kin_lua_open_walk;

/* Records whether the main thread or a job's task is using a world's data. access.h has its functions. */
typedef struct kin_lua_access {
    const uint32_t *guard; /* if it points to 0, all data can be used without checks; never 0 in a worker */
    uint8_t *permits;      /* in a job, the KIN_MAY_* bits of each type (permits.h) */
    uint32_t permit_count;
    uint32_t current_count;        /* the number of matches that the job's function was called for */
    const uint32_t *current_first; /* where the loop keeps the slot of the first such match */
    struct kin_task *task;         /* NULL on the main thread, and between jobs */
    uint64_t clock;                /* grows when a job starts or ends, so that values made for it expire */
    uint64_t assignments;          /* above 0; grows when a buffer's record or an array field is assigned whole */
    uint64_t ended;                /* refs with a stamp up to this one were made for earlier jobs */
    kin_lua_open_walk latest;      /* the walk opened last; an error may have abandoned it (kin_lua_innermost_walk) */
} kin_lua_access;

struct kin_lua_world {
    uintptr_t seal;  /* a hash of the world's address while it is open; see kin_lua_self */
    kin_world *core; /* NULL once it is closed */
    kin_lua_access access;
    uint32_t busy;     /* open frames; the world cannot be closed while this is above 0 */
    uint32_t revision; /* grows when the world closes and when descriptions of records may have been freed */
    uint32_t pinned;   /* above 0 while systems or jobs forbid closing without making the world busy */
    bool compile;      /* the `compile` option of kin.world{} */
    bool hosted;       /* set by a host that holds `core`: world:close() is an error */
    bool guest;        /* see kin_lua_push_guest */
    bool closing;
    bool has_methods;           /* some type has had the option `methods` */
    bool declaring;             /* set during a transaction (kin_lua_declare_begin) */
    atomic_bool overdue;        /* see kin_lua_is_overdue */
    kin_lua_watchdog *watchdog; /* NULL until the world has a time limit */
    kin_lua_frame *frame;
    lua_State *vault; /* a thread that never runs; its stack holds the world's Lua values */
    lua_State *spare; /* runs callbacks when the core was called from C */
    void *part_states[KIN_LUA_PART_COUNT + 1];
};

/* Returns the world at `index`, open or closed, or NULL for any other value. */
kin_lua_world *kin_lua_test_world(lua_State *L, int index);

/* Returns the world at `index`, or raises unless the value is an open world. */
kin_lua_world *kin_lua_check_world(lua_State *L, int index);

/* Pushes the world's userdata. It does not allocate. */
void kin_lua_push_world(lua_State *L, kin_lua_world *world);

/*
 * Pushes a Lua world that takes over one made in C, which must hold no objects yet. If this raises, the core is still
 * the caller's. `options` is the index of a table as for kin.world, or 0. Run `require "kin"` first.
 */
kin_lua_world *kin_lua_adopt_world(lua_State *L, kin_world *core, int options);

/*
 * Pushes a guest, which stands for the world in a worker's own lua_State, with the methods in the table at `methods`. A
 * guest reaches data only while kin_lua_access_begin has given it a task, refuses objects, and never frees the core.
 */
kin_lua_world *kin_lua_push_guest(lua_State *L, kin_world *core, bool compile, int methods);

/* Detaches a guest from its core. If this is not called, the guest's finalizer does it. */
void kin_lua_close_guest(kin_lua_world *world);

/*
 * Closes the world as world:close() does, even if `hosted` is set. If the world is in use, this raises and leaves it
 * open. Any other error, such as a hook's, is raised after the world has been closed.
 */
void kin_lua_close(lua_State *L, kin_lua_world *world);

/* Returns the world's core, or raises if the world is closed. */
static inline kin_world *kin_lua_core(lua_State *L, const kin_lua_world *world) {
    if (!world->core) kin_lua_error(L, "the world is closed");
    return world->core;
}

extern const kin_lua_class kin_lua_world_class;

/* Creates the state's list of worlds unless it exists. Closing the state frees every world on that list. */
void kin_lua_open_world_list(lua_State *L);

/* Raises if the world has been closed, or a type declared again, since `revision` was read from the world. */
static inline void kin_lua_check_revision(lua_State *L, const kin_lua_world *world, uint32_t revision) {
    if (world->revision == revision) return;
    kin_lua_core(L, world);
    kin_lua_error(L, "a finalizer or an __index declared a type again during this call");
}

extern const luaL_Reg kin_lua_world_functions[], kin_lua_world_methods[];

#endif
