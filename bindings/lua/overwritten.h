/*
 * What assignments have overwritten. In `a[i], a[j] = a[j], a[i]` Lua takes both refs before it assigns either, so the
 * second assignment needs the record that the first has replaced. The same goes for two array fields.
 *
 * A place is a record of a buffer if `field` is 0, and otherwise that array field of the ref.
 */
#ifndef KIN_LUA_OVERWRITTEN_H
#define KIN_LUA_OVERWRITTEN_H

#include "lua/refs.h"
#include "lua/scratch.h"
#include "lua/world_object.h"

/*
 * Pushes the metatable for a ref to a buffer's record that has an `any` field. The objects of overwritten records hang
 * from it, and so they last while there is such a ref, and otherwise until the world's structure has changed.
 */
void kin_lua_push_record_metatable(lua_State *L, kin_lua_world *world);

/* Keeps the value of a place that is about to be assigned. It may raise, and may run a finalizer. */
void kin_lua_keep_overwritten(lua_State *L, const kin_lua_ref *ref, kin_field field);

/*
 * If the place has been assigned since the ref was taken, copies the value that it had to `value` and returns true. It
 * raises if that value is no longer kept. A record's strings and objects are lent by the scratch.
 */
bool kin_lua_read_overwritten(kin_lua_scratch *scratch, const kin_lua_ref *ref, kin_field field, void *value);

/* Frees all that is kept, once no ref can ask for it. It does not touch Lua. */
void kin_lua_free_overwritten(kin_lua_world *world);

#endif
