/* Source locations and tracebacks that show only the user's stack frames. */
#ifndef KIN_LUA_TRACEBACK_H
#define KIN_LUA_TRACEBACK_H

#include "lua/compat.h"

/* Adds a traceback without kin's own frames to the text on top, unless it has one. */
void kin_lua_add_traceback(lua_State *L);

/* Implements caller(), which returns the innermost location in the user's code as "file:line", or nothing. */
int kin_lua_caller(lua_State *L);

/* Implements traceback(text), which returns the text after kin_lua_add_traceback. */
int kin_lua_with_traceback(lua_State *L);

#endif
