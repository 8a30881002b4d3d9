/* Converts between an enum's cells, which hold positions, and its names in Lua. */
#include "lua/enum_values.h"

#include <stdio.h>
#include <string.h>

#include "lua/errors.h"
#include "lua/push.h"

enum {
    MAX_LISTED_BYTES = 120
};

void kin_lua_push_enum(lua_State *L, const kin_enum *enumeration, const void *cell) {
    unsigned position = *(const uint8_t *)cell;
    const char *name = kin_enum_name(enumeration, position);
    if (!name)
        kin_lua_error(L, "an enum of %" PRIu32 " names holds the position %u, which has none", enumeration->count,
                      position);
#if KIN_LUAJIT
    kin_lua_push_text(L, (kin_text){name, strlen(name)});
#else
    lua_pushstring(L, name); /* which finds a recent string by its address, without hashing it */
#endif
}

bool kin_lua_to_enum(lua_State *L, int index, const kin_enum *enumeration, void *cell) {
    if (lua_type(L, index) != LUA_TSTRING) return false;
    size_t length;
    const char *name = lua_tolstring(L, index, &length);
    int position = kin_enum_position(enumeration, name, length);
    if (position >= 0) *(uint8_t *)cell = (uint8_t)position;
    return position >= 0;
}

void kin_lua_bad_enum(lua_State *L, int index, const char *owner, const char *field, const kin_enum *enumeration,
                      kin_entity entity) {
    /* All is read from the enum before Lua allocates, since a finalizer could close its world. */
    char subject[KIN_LUA_SUBJECT_SIZE], names[MAX_LISTED_BYTES + KIN_MAX_NAME_LENGTH + 16] = "";
    kin_lua_name_subject(subject, owner, field, entity);
    kin_lua_guess guess = {.name = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : NULL};
    for (uint32_t i = 0; guess.name && i < enumeration->count; i++)
        kin_lua_guess_offer(&guess, enumeration->names[i]);
    uint32_t listed = 0;
    for (size_t used = 0; listed < enumeration->count && used < MAX_LISTED_BYTES; listed++)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s\"%s\"", listed ? ", " : "",
                                 enumeration->names[listed]);
    const char *rest = listed < enumeration->count ? " and others" : "";
    kin_lua_error(L, "%s takes one of %s%s, got %s%s", subject, names, rest, kin_lua_describe(L, index), guess.hint);
}
