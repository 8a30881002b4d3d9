/* world:find, which looks an entity up by the value of a field. */
#include "lua/access.h"
#include "lua/cached_access.h"
#include "lua/searched_value.h"
#include "methods/world_methods.h"

static int world_find(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_lua_handle *field = kin_lua_cached_handle(L, world, 2, 0);
    if (!field || !kin_column_is_searchable(kin_lua_column(field))) field = kin_lua_check_searchable(L, world, 2);
    kin_lua_searched value;
    kin_lua_check_searched(L, field, 3, &value);
    const bool among_jobs = *world->access.guard != 0;
    if (among_jobs) kin_lua_check_lookup(L, field);
    kin_lua_push_entity(L, kin_field_search(world->core, field->field, &value, 0, among_jobs));
    return 1;
}

const luaL_Reg kin_lua_find_methods[] = {{"find", world_find}, {NULL, NULL}};
