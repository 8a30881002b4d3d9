/* The world's methods that declare, enable and remove systems. */
#include "lua/arguments.h"
#include "lua/errors.h"
#include "lua/parts.h"
#include "lua/world_object.h"
#include "systems/system_record.h"

static int world_quit(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    kin_status status = kin_quit(world->core);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    return 0;
}

static const char *check_system(lua_State *L, kin_lua_world *world, int index) {
    const char *name = kin_lua_check_name(L, index, "a system's name");
    if (kin_system_find(world->core, name, NULL)) return name;
    kin_lua_guess guess = {.name = name};
    kin_system_info info;
    for (size_t i = 0; kin_system_at(world->core, i, &info); i++)
        kin_lua_guess_offer(&guess, info.name);
    kin_lua_error(L, "there is no system '%s'%s", name, guess.hint);
}

static int world_enable(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    const char *name = check_system(L, world, 2);
    if (!lua_isnone(L, 3) && !lua_isboolean(L, 3)) kin_lua_expected(L, 3, "true or false");
    kin_system_enable(world->core, name, lua_isnone(L, 3) || lua_toboolean(L, 3));
    return 0;
}

static int world_remove_system(lua_State *L) {
    kin_lua_world *world = kin_lua_check_world(L, 1);
    const char *name = check_system(L, world, 2);
    if (kin_system_is_native(world->core, name))
        kin_lua_error(L, "system '%s' is declared in C, so a script cannot remove it", name);
    kin_lua_session session = {0};
    kin_status status = kin_system_remove(kin_lua_session_enter(L, world, &session), name);
    kin_lua_session_finish(&session, status);
    return 0;
}

static const luaL_Reg METHODS[] = {{"system", kin_lua_world_system},
                                   {"remove_system", world_remove_system},
                                   {"enable", world_enable},
                                   {"quit", world_quit},
                                   {"grid", kin_lua_world_grid},
                                   {"phase", kin_lua_world_phase},
                                   {"alpha", kin_lua_world_alpha},
                                   {"stats", kin_lua_world_stats},
                                   {NULL, NULL}};

static const char *const OPTIONS[] = {"on_error", NULL};

const kin_lua_part kin_lua_part_systems = {.world_methods = METHODS,
                                           .world_options = OPTIONS,
                                           .state_size = sizeof(kin_lua_systems),
                                           .open_world = kin_lua_open_system_callbacks};
