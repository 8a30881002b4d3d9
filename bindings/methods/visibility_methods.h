/* Labels and hiding: their options, and the world's methods for them. */
#ifndef KIN_METHODS_VISIBILITY_METHODS_H
#define KIN_METHODS_VISIBILITY_METHODS_H

#include "lua/handles.h"
#include "lua/scratch.h"

/* Reads `label` and `hides` from the table or nil at `options` into `desc`, whose names the scratch keeps alive. */
void kin_lua_read_visibility_options(kin_lua_scratch *scratch, int options, kin_type_desc *desc);

/* Sets `label` and `hides` in the description on top, if the type has them. */
void kin_lua_describe_visibility(lua_State *L, const kin_lua_handle *type);

/* These methods are available in jobs too. */
extern const luaL_Reg kin_lua_visibility_methods[];

#endif
