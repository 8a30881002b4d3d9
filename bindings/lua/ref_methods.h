/*
 * The option `methods` of a component. KIN_VAULT_METHODS maps the type's id to the user's own table, so a function that
 * is added to that later is a method too. A method is any function that indexing the table gives, unless a field has
 * the same name. In a job that could not be sent the table, a message that says why stands in its place.
 */
#ifndef KIN_LUA_REF_METHODS_H
#define KIN_LUA_REF_METHODS_H

#include "lua/handles.h"

/* Raises if the table at `methods` has a function under the name of one of the fields. nil has none. */
void kin_lua_check_methods(lua_State *L, int methods, const kin_type_desc *desc);

/* Gives the type's refs the methods at `index`, or none if that is nil. It may raise, and may run finalizers. */
void kin_lua_set_methods(lua_State *L, kin_lua_world *world, kin_type type, int index);

/* Gives each type the methods that it had before the transaction that is being undone. It does not allocate. */
void kin_lua_restore_methods(const kin_lua_world *world);

/* Pushes the type's entry in KIN_VAULT_METHODS, and returns whether that is a table. It does not allocate. */
bool kin_lua_push_methods(lua_State *L, const kin_lua_world *world, kin_type type);

/*
 * Pushes the ref's method that the string at `key` names, and returns true. Returns false, and pushes nothing, if the
 * key names a field or the type has no methods. Raises for any other name.
 */
bool kin_lua_push_method(lua_State *L, const kin_lua_ref *ref, int key);

#endif
