/*
 * Keeps the values that assignments have overwritten. In `a[i], a[j] = a[j], a[i]` Lua takes both refs before it
 * assigns either, so the second assignment needs the record that the first has replaced. Swapping two array fields has
 * the same need.
 *
 * In these functions a "place" is the ref's buffer record if `field` is 0, and otherwise that array field of the ref.
 */
#ifndef KIN_LUA_OVERWRITTEN_H
#define KIN_LUA_OVERWRITTEN_H

#include "lua/refs.h"
#include "lua/scratch.h"
#include "lua/world_object.h"

/*
 * Pushes the metatable for refs to buffer records that have an `any` field. The metatable holds the objects of
 * overwritten records. They stay alive while such a ref exists, and otherwise until the world's structure changes.
 */
void kin_lua_push_record_metatable(lua_State *L, kin_lua_world *world);

/* Keeps the value of a place that is about to be assigned. It may raise, and may run a finalizer. */
void kin_lua_keep_overwritten(lua_State *L, const kin_lua_ref *ref, kin_field field);

/*
 * If the place has been assigned since the ref was taken, copies the value that it had to `value` and returns true. It
 * raises if that value is no longer kept. A record's strings and objects are lent by the scratch.
 */
bool kin_lua_read_overwritten(kin_lua_scratch *scratch, const kin_lua_ref *ref, kin_field field, void *value);

/* Frees all kept values. Call it only when no ref can ask for them any more. It does not call Lua. */
void kin_lua_free_overwritten(kin_lua_world *world);

#endif
