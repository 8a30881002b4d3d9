/* Converts the fields of links to kin_values. */
#include "lua/parse_links.h"

#include "lua/edge_refs.h"
#include "lua/inherit.h"
#include "lua/on_warning.h"

const kin_record_info *kin_lua_link_record(const kin_lua_handle *type) {
    if (!type->world->declaring) return type->store->pool ? type->store->pool->record : NULL;
    const kin_world *core = type->world->core;
    const kin_type_info *declarer = kin_type_describe(core, kin_link_fields_declarer(core, type->type));
    return declarer ? &declarer->record : NULL;
}

bool kin_lua_has_link_fields(lua_State *L, int index) {
    if (!lua_istable(L, index)) return false;
    index = lua_absindex(L, index);
    bool has_target = lua_rawgeti(L, index, 1) != LUA_TNIL;
    lua_pop(L, 1);
    for (lua_pushnil(L); has_target && lua_next(L, index); lua_pop(L, 1)) {
        if (lua_type(L, -2) != LUA_TSTRING) continue;
        lua_pop(L, 2);
        return true;
    }
    if (!has_target) lua_pop(L, 1);
    return false;
}

static void append_field(kin_lua_scratch *scratch, kin_lua_values *values, const kin_lua_handle *type,
                         const kin_field_info *field, const void *data, uint32_t target_index) {
    *kin_lua_append_value(scratch, values) = (kin_value){
        .type = type->type, .field = field->handle, .data = data, .size = field->size, .target_index = target_index};
}

static void add_table(kin_lua_scratch *scratch, kin_lua_values *values, const kin_lua_handle *type, int index,
                      uint32_t target_index, bool has_target) {
    static const kin_record_info no_fields;
    lua_State *L = scratch->L;
    const kin_record_info *info = kin_lua_link_record(type);
    if (!info) info = &no_fields;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    int table = kin_lua_inherits(L, index) ? kin_lua_flatten_record(scratch, index, info) : index;
    kin_lua_check_revision(L, scratch->world, scratch->revision);
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        if (has_target && lua_type(L, -2) == LUA_TNUMBER && lua_tonumber(L, -2) == 1) continue;
        const kin_field_info *field = kin_lua_field_at(scratch, -2, type->name, info);
        void *cell = kin_lua_scratch_take(scratch, 1, field->size);
        kin_lua_to_cell(scratch, -1, type->name, field, cell);
        append_field(scratch, values, type, field, cell, target_index);
    }
    if (table != index) lua_pop(L, 1);
}

void kin_lua_add_target_fields(kin_lua_scratch *scratch, kin_lua_values *values, const kin_lua_handle *type, int index,
                               uint32_t target_index) {
    add_table(scratch, values, type, lua_absindex(scratch->L, index), target_index, true);
}

void kin_lua_add_link_fields(kin_lua_scratch *scratch, kin_lua_values *values, const kin_lua_handle *type, int index) {
    index = lua_absindex(scratch->L, index);
    size_t first = values->count;
    if (lua_istable(scratch->L, index)) {
        add_table(scratch, values, type, index, 0, false);
        kin_lua_sort_values(scratch, values, first);
        return;
    }
    const kin_record_info *info = kin_lua_link_record(type);
    char *record = kin_lua_scratch_take(scratch, 1, info->size);
    kin_lua_to_record(scratch, index, type->name, info, record);
    for (uint32_t i = 0; i < info->field_count; i++)
        append_field(scratch, values, type, &info->fields[i], record + info->fields[i].offset, 0);
}

void kin_lua_warn_of_ignored_fields(lua_State *L, const kin_lua_handle *type, int index) {
    if (lua_istable(L, index) && type->world->core)
        kin_lua_warn(L, type->world, "%s has no fields, so relate ignores its values", type->name);
}
