/* Reading the field and the value that world:find and kin.where compare. */
#include "lua/searched_value.h"

#include "kin/unstable/tasks.h"
#include "lua/access.h"
#include "lua/enum_values.h"

const kin_lua_handle *kin_lua_check_searchable(lua_State *L, kin_lua_world *world, int index) {
    const kin_lua_handle *given = kin_lua_test_handle(L, index);
    if (!given || !given->field) kin_lua_expected(L, index, "a field such as Name.text");
    const kin_lua_handle *field = kin_lua_check_handle(L, world, index);
    kin_lua_check_unbuffered(L, field);
    if (!kin_column_is_searchable(kin_lua_column(field)))
        kin_lua_error(L, "%s.%s cannot be searched: only an integer, boolean, entity, string or enum can",
                      field->owner->name, field->name);
    return field;
}

void kin_lua_check_searched(lua_State *L, const kin_lua_handle *field, int index, kin_lua_searched *value) {
    const kin_scalar scalar = kin_lua_column(field)->scalar;
    const kin_enum *enumeration = kin_lua_column(field)->enumeration;
    if (enumeration) {
        if (!kin_lua_to_enum(L, index, enumeration, value))
            kin_lua_bad_enum(L, index, field->owner->name, field->name, enumeration, 0);
    } else if (scalar == KIN_STRING && lua_type(L, index) == LUA_TSTRING) {
        value->text.bytes = lua_tolstring(L, index, &value->text.length);
    } else if (scalar == KIN_STRING || !kin_lua_to_plain(L, index, scalar, value)) {
        kin_lua_bad_value(L, index, field->owner->name, field->name, scalar, 0);
    }
}

void kin_lua_check_lookup(lua_State *L, const kin_lua_handle *field) {
    kin_lua_world *world = field->world;
    if (world->guest) {
        kin_task *task = kin_lua_check_task(L, world);
        kin_lua_check_task_status(L, task, kin_task_check(task, 0, field->type, KIN_READ));
    } else {
        kin_await(world->core, field->type, KIN_READ);
    }
}
