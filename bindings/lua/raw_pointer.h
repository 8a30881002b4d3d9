/* Giving LuaJIT's FFI a pointer to cells. */
#ifndef KIN_LUA_RAW_POINTER_H
#define KIN_LUA_RAW_POINTER_H

#include "kin/type.h"
#include "lua/forward.h"

/* Pushes a cdata that points to numbers, booleans or entities, and may leave other values below it. Only for LuaJIT. */
void kin_lua_push_raw_pointer(lua_State *L, kin_scalar scalar, void *cells, bool read_only);

#endif
