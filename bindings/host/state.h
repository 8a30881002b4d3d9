/* Preparing a Lua state for kin, and entering it from C. */
#ifndef KIN_HOST_STATE_H
#define KIN_HOST_STATE_H

#include "lua/gateway.h"

#define KIN_STATE_STACK_FULL (-1)

/*
 * Runs `body` protected. Returns Lua's status, with any error left on the stack, or KIN_STATE_STACK_FULL, with nothing
 * pushed, if the stack cannot grow.
 */
int kin_state_protect(lua_State *L, kin_lua_body body, void *context);

/*
 * Runs `body` protected with a message handler, which stays on the stack. Returns Lua's status. It may itself raise for
 * lack of memory.
 */
int kin_state_protect_with(lua_State *L, lua_CFunction handler, kin_lua_body body, void *context);

/* Opens the standard libraries in a state that kin has made, and raises LuaJIT's trace limits. It may raise. */
void kin_state_open_libraries(lua_State *L);
/* Puts kin.native and the embedded modules in package.preload. It may raise. */
void kin_state_preload(lua_State *L);

/* Pushes `package[name]`, or raises if that is not a table. */
void kin_state_push_package_table(lua_State *L, const char *name);

#endif
