/* Defines q:each and q:explain, and the `tiers` part with the functions that kin's own specs use. */
#include "lua/arguments.h"
#include "lua/class.h"
#include "lua/parts.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "tiers/tiers.h"

static int query_each(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    kin_lua_check_function(L, 2);
    kin_tiers_each(L, query, 2, 0);
    return 0;
}

static int query_explain(lua_State *L) {
    const kin_lua_query *query = kin_lua_check_query(L, 1);
    kin_lua_check_function(L, 2);
    const kin_tier_explanation result = kin_tiers_explain(L, query, 2, false);
    lua_pushstring(L, result.path);
    if (!*result.reason.text) return 1;
    if (result.reason.line)
        lua_pushinteger(L, result.reason.line);
    else
        lua_pushnil(L);
    lua_pushstring(L, result.reason.text);
    lua_pushnumber(L, result.reason.share);
    return 4;
}

/*
 * native.tiers.force(world, name) makes the named tier run every function that it accepts. The tiers after it in
 * kin_tier_id run the others. A nil name restores the choice by timing.
 */
static int force(lua_State *L) {
    kin_tiers *tiers = KIN_LUA_STATE(kin_lua_check_world(L, 1), tiers);
    tiers->forced = (kin_tier_id)luaL_checkoption(L, 2, kin_tier_names[0], kin_tier_names);
    tiers->is_forced = !lua_isnoneornil(L, 2);
    return 0;
}

/* native.tiers.counts(world) returns the rows that each tier has run, by name. A job's rows count once it ends. */
static int counts(lua_State *L) {
    const kin_tiers *tiers = KIN_LUA_STATE(kin_lua_check_world(L, 1), tiers);
    lua_createtable(L, 0, KIN_TIER_COUNT);
    for (int id = 0; id < KIN_TIER_COUNT; id++) {
        kin_lua_push_integer(L, (int64_t)tiers->rows[id]);
        lua_setfield(L, -2, kin_tier_names[id]);
    }
    return 1;
}

static void open_module(lua_State *L, int native) {
    static const luaL_Reg functions[] = {{"force", force}, {"counts", counts}, {NULL, NULL}};
    lua_newtable(L);
    kin_lua_set_functions(L, "tiers.", functions);
    lua_setfield(L, native, "tiers");
}

static const luaL_Reg query_methods[] = {{"each", query_each}, {"explain", query_explain}, {NULL, NULL}};

const kin_lua_part kin_lua_part_tiers = {
    .query_methods = query_methods, .state_size = sizeof(kin_tiers), .open_module = open_module};
