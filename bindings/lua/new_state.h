/* Making a Lua state that allocates as its world does. */
#ifndef KIN_LUA_NEW_STATE_H
#define KIN_LUA_NEW_STATE_H

#include "kin/unstable/allocation.h"
#include "lua/compat.h"

/* When there is no block, Lua passes the kind of the new object as its old size. */
static inline void *kin_lua_allocate_with(void *context, void *block, size_t old_size, size_t new_size) {
    const kin_allocator *allocator = context;
    if (!block && new_size == 0) return NULL;
    void *resized = allocator->resize(allocator->context, block, block ? old_size : 0, new_size);
    return new_size > 0 ? resized : NULL;
}

/*
 * Makes a state that uses the world's allocator if that is thread-safe, and otherwise Lua's own. It keeps a copy of the
 * allocator in `kept`, which must outlast the state.
 */
static inline lua_State *kin_lua_new_state(const kin_world *world, kin_allocator *kept) {
    if (!kin_thread_safe_allocator(world, kept)) return luaL_newstate();
#if LUA_VERSION_NUM >= 505
    return lua_newstate(kin_lua_allocate_with, kept, luaL_makeseed(NULL));
#else
    return lua_newstate(kin_lua_allocate_with, kept);
#endif
}

#endif
