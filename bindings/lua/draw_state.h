/* What a world and its walks keep for world:random. bindings/time has the functions. */
#ifndef KIN_LUA_DRAW_STATE_H
#define KIN_LUA_DRAW_STATE_H

#include "kin/random.h"
#include "lua/compat.h"

/* The random numbers of one walk. */
typedef struct kin_lua_draws {
    kin_stream stream; /* of the row that has drawn last */
    /* A draw belongs to the walk only while these are as when it was opened: not in a hook, nor in another system. */
    const struct kin_drawer *drawer;
    uint32_t hook_depth;
    bool has_key;
    uint16_t position; /* where LuaJIT's generated loop writes the position of its row in its batch */
} kin_lua_draws;

enum {
    KIN_LUA_TRACED_ROWS = KIN_LUAJIT ? 256 : 1
};

/*
 * What a draw from one of LuaJIT's traces needs of the outermost walk. A trace cannot search the Lua stack to see
 * whether an error has abandoned that walk, so nothing here points into it.
 */
typedef struct kin_lua_traced_draws {
    kin_lua_draws draws;
    bool is_used;                      /* some trace has drawn in a walk of this world */
    const void *walk;                  /* NULL unless the members below are valid; it is only compared */
    uintptr_t frame;                   /* of the C function that runs the generated loop */
    uint64_t ids[KIN_LUA_TRACED_ROWS]; /* of the streams of the batch's rows */
} kin_lua_traced_draws;

#endif
