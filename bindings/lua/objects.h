/* The Lua values that the core holds as objects. */
#ifndef KIN_LUA_OBJECTS_H
#define KIN_LUA_OBJECTS_H

#include <string.h>

#include "kin/unstable/stores.h"
#include "lua/scratch.h"
#include "lua/world_object.h"

/* Refills the stock of empty tables for deep copies (see objects.c). It may raise, and may run finalizers. */
void kin_lua_stock_tables(lua_State *L, kin_lua_world *world);

/* Returns an object for the value at `index`, which the core can borrow while the scratch lasts, or 0 for nil. */
kin_object kin_lua_lend(kin_lua_scratch *scratch, int index);

/* Pushes the value of a stored or lent object, or nil for 0. It does not allocate. */
void kin_lua_push_object(lua_State *L, kin_lua_world *world, kin_object object);

/* Returns the name under which world:class has declared the metatable of the table at `index`, or NULL. */
const char *kin_lua_class_of(lua_State *L, const kin_lua_world *world, int index);

/* Tells whether the value is a table that is plain data: it has no metatable, or that of a declared class. */
bool kin_lua_is_plain_table(lua_State *L, const kin_lua_world *world, int index);

/* Replaces the value on top by its deep copy, in which tables that are not plain data are shared. */
void kin_lua_deep_copy(lua_State *L, const kin_lua_world *world);

/* Gives the core the callbacks that copy, release and recognise this world's objects. */
void kin_lua_set_object_ops(kin_lua_world *world);

/* Returns an object for the non-nil value at `index`, which the core can borrow during the calling function's frame. */
kin_object kin_lua_lend_argument(int index);

/* Returns an object type's cell, which lies at the same offset in a block as a single link's target. */
static inline kin_object *kin_lua_object_cell(const kin_block *block, uint32_t slot) {
    return kin_block_target(block, slot);
}

/* Tests whether a record's defaults include a Lua object. Copying such a default may run Lua. */
static inline bool kin_lua_defaults_hold_objects(const kin_record_info *record) {
    for (uint32_t i = 0; i < record->field_count; i++) {
        const kin_field_info *field = &record->fields[i];
        kin_object object = 0;
        if (field->scalar == KIN_ANY) memcpy(&object, (const char *)record->defaults + field->offset, sizeof object);
        if (object) return true;
    }
    return false;
}

#endif
