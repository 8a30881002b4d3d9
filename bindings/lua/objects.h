/* The Lua values that the core holds as objects. */
#ifndef KIN_LUA_OBJECTS_H
#define KIN_LUA_OBJECTS_H

#include "kin/unstable/stores.h"
#include "lua/scratch.h"
#include "lua/world_object.h"

/* Replaces the tables that deep copies have used up (objects.c). It may raise, and may run finalizers. */
void kin_lua_stock_tables(lua_State *L, kin_lua_world *world);

/* An object that the core can borrow while the scratch lasts; 0 for nil. */
kin_object kin_lua_lend(kin_lua_scratch *scratch, int index);

/* Pushes a stored or lent object; nil for 0. It does not allocate. */
void kin_lua_push_object(lua_State *L, kin_lua_world *world, kin_object object);

/* Replaces the value on top by its deep copy, in which tables that have a metatable are shared. */
void kin_lua_deep_copy(lua_State *L);

void kin_lua_set_object_ops(kin_lua_world *world);

/* An object that the core can borrow during a frame of the calling function. The value must not be nil. */
kin_object kin_lua_lend_argument(int index);

/* An object type's one column lies where a single link's does. */
static inline kin_object *kin_lua_object_cell(const kin_block *block, uint32_t slot) {
    return kin_block_target(block, slot);
}

#endif
