/* world:grid: reads and checks the options, and declares the grid and its system to the core. */
#include "claims/claims.h"
#include "grids/grid_object.h"
#include "kin/unstable/grid_declaring.h"
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "systems/system_record.h"

/* The stack layout of world:grid. OPTIONS is a copy of the caller's table, GIVEN. */
enum {
    WORLD = 1,
    NAME,
    GIVEN,
    OPTIONS
};

static const char *const KEYS[] = {"x", "y", "z", "cell", "query", "phase", "before", "after", NULL};

static kin_field read_field(lua_State *L, kin_lua_world *world, const char *key, bool is_required) {
    if (!kin_lua_push_option(L, OPTIONS, key, LUA_TNONE) && !is_required) return 0;
    const int index = lua_gettop(L);
    const kin_lua_handle *handle = kin_lua_test_handle(L, index);
    if (!handle || !handle->field)
        kin_lua_error(L, "'%s' must be a field, such as Position.%s, not %s", key, key, kin_lua_describe(L, index));
    return kin_lua_check_handle(L, world, index)->field;
}

static void read_desc(lua_State *L, kin_lua_world *world, kin_grid_desc *desc) {
    desc->x = read_field(L, world, "x", true);
    desc->y = read_field(L, world, "y", true);
    desc->z = read_field(L, world, "z", false);
    if (!kin_lua_push_option(L, OPTIONS, "cell", LUA_TNUMBER))
        kin_lua_error(L, "'cell' is required: give about the radius of the usual search");
    desc->cell = lua_tonumber(L, -1);
    const kin_lua_query *query = kin_lua_push_query_option(L, world, OPTIONS);
    desc->terms = query ? query->query.terms : NULL;
    desc->term_count = query ? query->query.term_count : 0;
    if (kin_lua_push_option(L, OPTIONS, "phase", LUA_TSTRING)) desc->phase = kin_lua_check_name(L, -1, "a phase");
    desc->before = kin_lua_read_system_names(L, OPTIONS, "before", &desc->before_count);
    desc->after = kin_lua_read_system_names(L, OPTIONS, "after", &desc->after_count);
}

int kin_lua_world_grid(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, WORLD);
    lua_settop(L, GIVEN);
    kin_grid_desc desc = {.name = kin_lua_check_name(L, NAME, "a grid's name")};
    kin_grid *grid = lua_isnil(L, GIVEN) ? kin_grid_find(world->core, desc.name) : NULL;
    if (grid) {
        kin_lua_push_grid(L, world, grid);
        return 1;
    }
    if (!kin_lua_check_options(L, GIVEN, KEYS))
        kin_lua_error(L, "there is no grid '%s'; to declare it, pass a table with x, y and cell", desc.name);
    lua_newtable(L);
    kin_lua_copy_options(L, GIVEN, OPTIONS, KEYS);
    read_desc(L, world, &desc);
    kin_lua_script_claim(L, world, "system", desc.name);

    luaL_checkstack(L, LUA_MINSTACK, NULL);
    const bool has_new_phase = desc.phase && !kin_phase_is_known(kin_lua_core(L, world), desc.phase);
    kin_lua_session session = {0};
    kin_lua_session_finish(&session,
                           kin_grid_declare_scripted(kin_lua_session_enter(L, world, &session), &desc, &grid));
    kin_lua_push_grid(L, world, grid);
    const int result = lua_gettop(L);
    if (has_new_phase) kin_lua_warn_of_similar_phase(L, world, desc.phase);
    lua_settop(L, result);
    return 1;
}
