/* Checking plain arguments and tables of options. */
#ifndef KIN_LUA_ARGUMENTS_H
#define KIN_LUA_ARGUMENTS_H

#include "lua/errors.h"
#include "lua/handles.h"

/* False unless it is an integer from 1 up to the limit of ids. */
static inline bool kin_lua_to_entity(lua_State *L, int index, kin_entity *entity) {
    int64_t value;
    if (!kin_lua_to_integer(L, index, &value)) return false;
    *entity = (kin_entity)value;
    return *entity - 1 < KIN_ENTITY_LIMIT - 1;
}

/* It need not be alive, and 0 passes as an id that never is. */
static inline kin_entity kin_lua_check_entity(lua_State *L, int index) {
    int64_t value;
    if (!kin_lua_to_integer(L, index, &value) || (uint64_t)value >= KIN_ENTITY_LIMIT)
        kin_lua_expected(L, index, "an entity");
    return (kin_entity)value;
}

/* Pushes nil for 0. */
static inline void kin_lua_push_entity(lua_State *L, kin_entity entity) {
    if (entity)
        kin_lua_push_integer(L, (int64_t)entity);
    else
        lua_pushnil(L);
}

/* Pushes what world:location returns, and returns how many values that is. */
int kin_lua_push_location(lua_State *L, const kin_world *core, kin_entity entity);

/* `what` names the argument in the error. A name is a string without 0 bytes, neither empty nor too long. */
int64_t kin_lua_check_integer(lua_State *L, int index, const char *what, int64_t min, int64_t max);
const char *kin_lua_check_name(lua_State *L, int index, const char *what);

/*
 * A callback is a function, or a table or userdata whose __call is one. lua_call takes either, but lua_getinfo takes
 * only a function. The second raises for anything else, and so does kin_lua_push_option for LUA_TFUNCTION.
 */
bool kin_lua_is_callable(lua_State *L, int index);
void kin_lua_check_function(lua_State *L, int index);

/* Takes none, nil, or a table with no other keys than `keys`, which end with NULL. True if it is a table. */
bool kin_lua_check_options(lua_State *L, int index, const char *const *keys);

/*
 * These read a key of such a table, raw, and take nil for the table too. The first pushes the value, or nil, and says
 * whether there is one; `type` is a LUA_T*, or LUA_TNONE for any. The others push nothing.
 */
bool kin_lua_push_option(lua_State *L, int options, const char *key, int type);
bool kin_lua_boolean_option(lua_State *L, int options, const char *key, bool fallback);
int64_t kin_lua_integer_option(lua_State *L, int options, const char *key, int64_t min, int64_t max, int64_t fallback);
int kin_lua_choice_option(lua_State *L, int options, const char *key, const char *const *choices, int fallback);

/* kin_lua_check_options with a test for further keys; `more(L, i)` is the i-th of them, or NULL. */
bool kin_lua_check_more_options(lua_State *L, int index, const char *const *keys,
                                const char *(*more)(lua_State *, size_t));

/* The length of a table that has the keys 1..n and no others; otherwise SIZE_MAX. */
size_t kin_lua_array_length(lua_State *L, int index);

_Noreturn void kin_lua_bad_position(lua_State *L, int index, size_t count, const kin_lua_handle *of, kin_entity entity);

/* A 1-based index up to `count` as a 0-based one. `of` may be NULL, and `entity` 0. */
static inline size_t kin_lua_check_position(lua_State *L, int index, size_t count, const kin_lua_handle *of,
                                            kin_entity entity) {
    int64_t position;
    if (kin_lua_to_integer(L, index, &position) && (uint64_t)position - 1 < count) return (size_t)position - 1;
    kin_lua_bad_position(L, index, count, of, entity);
}

#endif
