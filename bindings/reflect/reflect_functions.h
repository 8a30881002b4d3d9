/* What lua/kin/reflect/ needs from C. It finds these functions in `native.reflect`. Positions count from 1. */
#ifndef KIN_REFLECT_REFLECT_FUNCTIONS_H
#define KIN_REFLECT_REFLECT_FUNCTIONS_H

#include "lua/world_object.h"

extern const luaL_Reg kin_lua_reflect_compare_functions[], kin_lua_reflect_text_functions[],
    kin_lua_reflect_survey_functions[], kin_lua_reflect_methods[];

#endif
