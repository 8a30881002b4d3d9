/* world:find, which looks an entity up by the value of a field or by its label. */
#include "kin/label.h"
#include "lua/access.h"
#include "lua/cached_access.h"
#include "lua/searched_value.h"
#include "methods/world_methods.h"

static kin_entity find_label(lua_State *L, const kin_lua_world *world) {
    kin_text text;
    text.bytes = lua_tolstring(L, 2, &text.length);
    if (!world->guest) return kin_label_find(world->core, text);
    kin_task *task = kin_lua_check_task(L, world);
    kin_entity entity;
    const kin_status status = kin_task_label_find(task, text, &entity);
    if (status != KIN_MISSING) kin_lua_check_task_status(L, task, status);
    return entity;
}

static int world_find(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    const kin_lua_handle *field = kin_lua_cached_handle(L, world, 2, 0);
    if (!field || !kin_column_is_searchable(kin_lua_column(field))) {
        if (lua_isnoneornil(L, 3) && lua_type(L, 2) == LUA_TSTRING) {
            kin_lua_push_entity(L, find_label(L, world));
            return 1;
        }
        field = kin_lua_check_searchable(L, world, 2);
    }
    kin_lua_searched value;
    kin_lua_check_searched(L, field, 3, &value);
    const bool among_jobs = *world->access.guard != 0;
    if (among_jobs) kin_lua_check_lookup(L, field);
    kin_lua_push_entity(L, kin_field_search(world->core, field->field, &value, 0, among_jobs));
    return 1;
}

const luaL_Reg kin_lua_find_methods[] = {{"find", world_find}, {NULL, NULL}};
