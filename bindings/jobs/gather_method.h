/* q:gather, which fills a kin.array. */
#ifndef KIN_JOBS_GATHER_METHOD_H
#define KIN_JOBS_GATHER_METHOD_H

#include "lua/forward.h"

int kin_lua_gather(lua_State *L);

#endif
