/* Finds a world's compiler, and a function's site for a query. */
#include "vector/cache.h"

#include "lua/time_limit.h"
#include "lua/world_object.h"
#include "queries/query_object.h"

kin_vt_compiler *kin_vt_compiler_of(lua_State *L, kin_lua_world *world) {
    kin_vt_compiler *compiler = KIN_LUA_STATE(world, vector);
    if (compiler->dialect) return compiler;
    compiler->dialect = kin_dialect_of(L);
    compiler->level = compiler->dialect->best_level;
    return compiler;
}

kin_vt_call kin_vt_call_of(lua_State *L, const kin_lua_query *query, int function, int first_extra, int extra_count) {
    luaL_checkstack(L, KIN_VT_CALL_SLOTS, NULL);
    return (kin_vt_call){L, query, kin_vt_compiler_of(L, query->world), function, first_extra, extra_count, 0};
}

const char *kin_vt_find_obstacle(lua_State *L, const kin_lua_query *query, int function) {
    if (lua_type(L, function) != LUA_TFUNCTION || lua_iscfunction(L, function)) return "it is not a Lua function";
    if (kin_lua_user_hook_is_set(L)) return "a debug hook is set";
    if (!query->world->guest && kin_layout_of(kin_lua_core(L, query->world))->guard & KIN_GUARD_SEALED)
        return "types are being declared";
    return NULL;
}

/*
 * Sites are stored in the prototype's user value under their negated shape. The keys from 1 on hold each variant's
 * table of kept values (see KIN_VT_KEPT_VARIANT).
 */
kin_vt_site *kin_vt_find_site(kin_vt_call *call) {
    lua_State *L = call->L;
    const uint32_t shape = call->query->shape;
    kin_prototype *prototype = kin_prototype_push(L, call->query->world, call->function);
    call->prototype = lua_gettop(L);
    if (prototype->latest && prototype->latest->shape == shape) {
        prototype->latest->walks++;
        return prototype->latest;
    }

    lua_getiuservalue(L, -1, 1);
    if (lua_rawgeti(L, -1, -(int)shape) == LUA_TNIL) {
        kin_vt_site *site = lua_newuserdatauv(L, sizeof *site, 0);
        *site = (kin_vt_site){.shape = shape,
                              .unkept = prototype->unkept,
                              .first_key = 1 + KIN_VT_SITE_VARIANTS * prototype->site_count++};
        /* This may replace a site that a finalizer made meanwhile, which is no longer in use. */
        lua_pushvalue(L, -1);
        lua_rawseti(L, call->prototype + 1, -(int)shape);
    }
    prototype->latest = lua_touserdata(L, -1);
    prototype->latest->walks++;
    lua_settop(L, call->prototype);
    return prototype->latest;
}
