/* Checking plain arguments and tables of options. */
#ifndef KIN_LUA_ARGUMENTS_H
#define KIN_LUA_ARGUMENTS_H

#include "lua/errors.h"
#include "lua/handles.h"

/* Reads the value at `index` as an entity. Returns false unless it is an integer from 1 to KIN_ENTITY_LIMIT - 1. */
static inline bool kin_lua_to_entity(lua_State *L, int index, kin_entity *entity) {
    int64_t value;
    if (!kin_lua_to_integer(L, index, &value)) return false;
    *entity = (kin_entity)value;
    return *entity - 1 < KIN_ENTITY_LIMIT - 1;
}

/* Returns the entity at `index`, or raises. The entity need not be alive, and 0 is accepted as an id that never is. */
static inline kin_entity kin_lua_check_entity(lua_State *L, int index) {
    int64_t value;
    if (!kin_lua_to_integer(L, index, &value) || (uint64_t)value >= KIN_ENTITY_LIMIT)
        kin_lua_expected(L, index, "an entity");
    return (kin_entity)value;
}

/* Pushes the entity's id, or nil for 0. */
static inline void kin_lua_push_entity(lua_State *L, kin_entity entity) {
    if (entity)
        kin_lua_push_integer(L, (int64_t)entity);
    else
        lua_pushnil(L);
}

/* Pushes what world:location returns, and returns how many values that is. */
int kin_lua_push_location(lua_State *L, const kin_world *core, kin_entity entity);

/* Returns the integer at `index`, or raises unless it is from `min` to `max`. `what` names the argument in errors. */
int64_t kin_lua_check_integer(lua_State *L, int index, const char *what, int64_t min, int64_t max);

/* Returns the string at `index`, or raises if it is empty, is too long for a name, or contains a 0 byte. */
const char *kin_lua_check_name(lua_State *L, int index, const char *what);

/*
 * Tells whether the value is a function, or a table or userdata whose __call is a function. lua_call accepts all of
 * these, but lua_getinfo accepts only a function.
 */
bool kin_lua_is_callable(lua_State *L, int index);

/* Raises unless the value is callable. kin_lua_push_option makes the same check for LUA_TFUNCTION. */
void kin_lua_check_function(lua_State *L, int index);

/*
 * Raises unless the value is absent, nil, or a table whose keys are all in the NULL-terminated `keys`. Returns whether
 * it is a table.
 */
bool kin_lua_check_options(lua_State *L, int index, const char *const *keys);

/*
 * Pushes option `key` of the table at `options`, or nil, and returns whether the option is set. `options` may be nil.
 * Raises unless the value has `type`, which is a LUA_T* constant, or LUA_TNONE for any type.
 */
bool kin_lua_push_option(lua_State *L, int options, const char *key, int type);

/*
 * These functions return an option's value, or `fallback` if it is not set. They push nothing. kin_lua_choice_option
 * returns the index of the option's string in the NULL-terminated `choices`.
 */
bool kin_lua_boolean_option(lua_State *L, int options, const char *key, bool fallback);
int64_t kin_lua_integer_option(lua_State *L, int options, const char *key, int64_t min, int64_t max, int64_t fallback);
int kin_lua_choice_option(lua_State *L, int options, const char *key, const char *const *choices, int fallback);

/* Works like kin_lua_check_options, but also accepts each key `more(L, i)`, from i = 0 until that returns NULL. */
bool kin_lua_check_more_options(lua_State *L, int index, const char *const *keys,
                                const char *(*more)(lua_State *, size_t));

/* Returns the length of a table that has the keys 1..n and no others, and SIZE_MAX for any other value. */
size_t kin_lua_array_length(lua_State *L, int index);

_Noreturn void kin_lua_bad_position(lua_State *L, int index, size_t count, const kin_lua_handle *of, kin_entity entity);

/*
 * Checks that the value at `index` is from 1 to `count`, and returns it as a 0-based position. `of` and `entity` are
 * named in the error, and may be NULL and 0.
 */
static inline size_t kin_lua_check_position(lua_State *L, int index, size_t count, const kin_lua_handle *of,
                                            kin_entity entity) {
    int64_t position;
    if (kin_lua_to_integer(L, index, &position) && (uint64_t)position - 1 < count) return (size_t)position - 1;
    kin_lua_bad_position(L, index, count, of, entity);
}

#endif
