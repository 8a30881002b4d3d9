/* Converts between an enum's cells, which hold positions, and its names in Lua. */
#ifndef KIN_LUA_ENUM_VALUES_H
#define KIN_LUA_ENUM_VALUES_H

#include "kin/type.h"
#include "lua/forward.h"

/* Stands for an enum where a fast path switches on a field's kin_scalar, so that it is not taken for a KIN_U8. */
enum {
    KIN_LUA_ENUM = KIN_ANY + 1
};

/* Pushes the name for a cell. Raises if C or a raw pointer has stored a position that is out of range. */
void kin_lua_push_enum(lua_State *L, const kin_enum *enumeration, const void *cell);

/* Writes the position of the name at `index` to the cell. For any other value it only returns false. */
bool kin_lua_to_enum(lua_State *L, int index, const kin_enum *enumeration, void *cell);

/* Raises for a value that is none of the field's names, and suggests the nearest. `entity` may be 0. */
_Noreturn void kin_lua_bad_enum(lua_State *L, int index, const char *owner, const char *field,
                                const kin_enum *enumeration, kin_entity entity);

#endif
