/* Converts cells and records to Lua values. It is safe for a finalizer to change the source meanwhile. */
#ifndef KIN_LUA_PUSH_H
#define KIN_LUA_PUSH_H

#include "lua/handles.h"
#include "lua/objects.h"
#include "lua/values.h"
#include "lua/world_object.h"

void kin_lua_push_text(lua_State *L, kin_text text);

/* Pushes the value of a cell. A fixed array becomes a plain table. */
void kin_lua_push_cell(lua_State *L, kin_lua_world *world, const kin_field_info *field, const void *cell);

/*
 * Pushes a record as a plain table. A finalizer may free `info` meanwhile, which this function detects by a change in
 * the world's `revision`. So any code that frees a kin_record_info of its own must increment `revision`.
 */
void kin_lua_push_record(lua_State *L, kin_lua_world *world, const kin_record_info *info, const void *record);

/* Pushes an array of ids. `ids` must not point into the core's memory, which a finalizer could change. */
void kin_lua_push_entities(lua_State *L, const kin_entity *ids, size_t count);

/* Pushes an array of the names of one of the world's enums. */
void kin_lua_push_enum_names(lua_State *L, kin_lua_world *world, const kin_enum *enumeration);

/* Pushes the declaration of a record's fields, such as `{ x = "f32", m = "f32[16]" }`. */
void kin_lua_push_fields(lua_State *L, kin_lua_world *world, const kin_record_info *info);

/* Pushes the value of a field that is not an array. `scalar` is what kin_lua_scalar_of gives. */
static inline void kin_lua_push_scalar(lua_State *L, const kin_lua_handle *field, kin_scalar scalar, const void *cell) {
    if (scalar <= KIN_ENTITY)
        kin_lua_push_plain(L, scalar, cell);
    else if (scalar == KIN_STRING)
        kin_lua_push_text(L, *(const kin_text *)cell);
    else if (scalar == KIN_ANY)
        kin_lua_push_object(L, field->world, *(const kin_object *)cell);
    else
        kin_lua_push_enum(L, field->enumeration, cell);
}

/* Stores the ids at keys 1 to `count` of the table on top. It may raise, but runs no finalizer. */
void kin_lua_fill_entities(lua_State *L, const kin_entity *ids, size_t count);

#endif
