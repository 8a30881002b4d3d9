/* A world's whole userdata: the kin_lua_world, followed by the binding's working state. */
#ifndef KIN_LUA_WORLD_BOX_H
#define KIN_LUA_WORLD_BOX_H

#include "kin/link.h"
#include "lua/draw_state.h"
#include "lua/gateway.h"
#include "lua/handle_cache.h"
#include "lua/parts.h"
#include "lua/world_object.h"

typedef struct kin_lua_overwritten kin_lua_overwritten;

typedef struct kin_lua_box {
    kin_lua_world world;
    kin_lua_cache cache;
    kin_lua_call call;                /* what the gateway is about to run */
    kin_entities found;               /* the result of a link search, kept here so that an error cannot leak it */
    lua_State *main_thread;           /* Lua's main thread, once it is in KIN_VAULT_WALKERS; else NULL */
    kin_lua_overwritten *overwritten; /* NULL until a value has been overwritten */
    uint32_t shared_refs;             /* the number of refs that were cached, or found the cache full */
    uint32_t refs_after_pruning;      /* the number that the last pruning of that cache left */
    uint64_t pruning_epoch;           /* the core's epoch at that time */
    size_t memory_limit;
    int free_object;
    int object_capacity;
    int spare_tables;
    int table_stock_size;
    uint32_t last_loan;
    uint32_t last_shape;
    uint32_t walk_depth; /* open walks; an error leaves it too high */
    int walk_level;      /* of Lua's call stack, where the innermost walk was last found */
    uint64_t walk_serial;
    kin_lua_traced_draws traced;
    const kin_lua_part *parts[KIN_LUA_PART_COUNT + 1]; /* sorted by `order` */
} kin_lua_box;

static inline kin_lua_box *kin_lua_box_of(const kin_lua_world *world) {
    return (kin_lua_box *)world;
}

static inline uintptr_t kin_lua_seal_for(const void *address) {
    return ((uintptr_t)address ^ (uintptr_t)&kin_lua_world_class) * (uintptr_t)UINT64_C(0x9e3779b97f4a7c15);
}

/*
 * Returns the open world that a method was called on, or raises. An open world's `seal` is a hash of its address, and
 * checking that is faster than checking the metatable. Closing a world clears its `seal`, so another userdata that
 * reuses the memory cannot pass for a world.
 */
static inline kin_lua_world *kin_lua_self(lua_State *L) {
    kin_lua_world *world = lua_touserdata(L, 1);
    if (world && lua_rawlen(L, 1) >= sizeof(kin_lua_box) && world->seal == kin_lua_seal_for(world)) return world;
    return kin_lua_check_world(L, 1);
}

/* Loops over the parts of a world, in order. */
#define KIN_LUA_EACH_PART(world, part)                                                                                 \
    for (const kin_lua_part *part, *const *part##_at = kin_lua_box_of(world)->parts; (part = *part##_at); part##_at++)

#endif
