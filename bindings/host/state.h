/* Preparing a Lua state for kin, and entering it from C. */
#ifndef KIN_HOST_STATE_H
#define KIN_HOST_STATE_H

#include "lua/gateway.h"

/* Runs `body` protected and returns Lua's status. A failure leaves its error on the stack, but for this one: */
#define KIN_STATE_STACK_FULL (-1)
int kin_state_protect(lua_State *L, kin_lua_body body, void *context);

/* The same with a message handler, which stays on the stack. This may itself raise, for lack of memory. */
int kin_state_protect_with(lua_State *L, lua_CFunction handler, kin_lua_body body, void *context);

/* These may raise. The first is for a state that kin has made. */
void kin_state_open_libraries(lua_State *L);
void kin_state_preload(lua_State *L);

#endif
