/* The part that describes a world for world:inspect, the assertions and the inspector. */
#include "lua/parts.h"
#include "reflect/reflect_functions.h"

static void open_module(lua_State *L, int native) {
    lua_newtable(L);
    luaL_setfuncs(L, kin_lua_reflect_text_functions, 0);
    luaL_setfuncs(L, kin_lua_reflect_survey_functions, 0);
    luaL_setfuncs(L, kin_lua_reflect_compare_functions, 0);
    lua_setfield(L, native, "reflect");
}

const kin_lua_part kin_lua_part_reflect = {
    .world_methods = kin_lua_reflect_methods, .extension = "kin.reflect", .open_module = open_module};
