/* The module `kin.server`, which is apart from `kin.native` so that a shipped game need hold no server. */
#ifndef KIN_SERVER_SERVER_MODULE_H
#define KIN_SERVER_SERVER_MODULE_H

#include "module/module.h"

/* Returns the function listen(port, token). lua/kin/inspector/session.lua describes what that returns. */
KIN_LUA_EXPORT int luaopen_kin_server(lua_State *L);

/* Makes `require "kin.server"` work in a state that has the standard libraries, with no file. It may raise. */
void kin_server_preload(lua_State *L);

#endif
