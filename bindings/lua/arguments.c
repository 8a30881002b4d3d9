/* Checking plain arguments and tables of options. */
#include "lua/arguments.h"

#include <stdio.h>
#include <string.h>

#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/inherit.h"

int64_t kin_lua_check_integer(lua_State *L, int index, const char *what, int64_t min, int64_t max) {
    int64_t value;
    if (kin_lua_to_integer(L, index, &value) && value >= min && value <= max) return value;
    kin_lua_error(L, "%s must be an integer from %" PRId64 " to %" PRId64 ", got %s", what, min, max,
                  kin_lua_describe(L, index));
}

const char *kin_lua_check_name(lua_State *L, int index, const char *what) {
    if (lua_type(L, index) != LUA_TSTRING)
        kin_lua_error(L, "%s must be a string, got %s", what, kin_lua_describe(L, index));
    size_t length;
    const char *name = lua_tolstring(L, index, &length);
    if (length == 0 || length > KIN_MAX_NAME_LENGTH || strlen(name) != length)
        kin_lua_error(L, "%s must have 1 to %d bytes, none of them 0, got %s", what, KIN_MAX_NAME_LENGTH,
                      kin_lua_describe(L, index));
    return name;
}

bool kin_lua_is_callable(lua_State *L, int index) {
    int type = lua_type(L, index);
    if (type != LUA_TTABLE && type != LUA_TUSERDATA) return type == LUA_TFUNCTION;
    int top = lua_gettop(L);
    if (!lua_getmetatable(L, index)) return false;
    /* The keys are scanned because pushing "__call" could run a finalizer, which callers do not expect. */
    bool callable = false;
    for (lua_pushnil(L); !callable && lua_next(L, top + 1); lua_pop(L, 1)) {
        callable = lua_isfunction(L, -1) && lua_type(L, -2) == LUA_TSTRING && lua_rawlen(L, -2) == strlen("__call") &&
                   strcmp(lua_tostring(L, -2), "__call") == 0;
    }
    lua_settop(L, top);
    return callable;
}

void kin_lua_check_function(lua_State *L, int index) {
    if (!kin_lua_is_callable(L, index)) kin_lua_expected(L, index, "a function");
}

void kin_lua_bad_position(lua_State *L, int index, size_t count, const kin_lua_handle *of, kin_entity entity) {
    char subject[KIN_LUA_SUBJECT_SIZE];
    kin_lua_name_subject(subject, of ? of->owner->name : "ids", of && of->field ? of->name : NULL, entity);
    kin_lua_error(L, "index %s is out of range 1..%" PRIu64 " (%s)", kin_lua_describe(L, index), (uint64_t)count,
                  subject);
}

size_t kin_lua_array_length(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TTABLE) return SIZE_MAX;
    index = lua_absindex(L, index);
    size_t length = lua_rawlen(L, index), count = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        int64_t key;
        if (!kin_lua_to_integer(L, -2, &key) || (uint64_t)key - 1 >= length) {
            lua_pop(L, 2);
            return SIZE_MAX;
        }
        count++;
    }
    return count == length ? length : SIZE_MAX;
}

/* Raises unless the key below the top of the stack is a known one. */
static void check_key(lua_State *L, const char *const *keys, const char *(*more)(lua_State *, size_t)) {
    if (lua_type(L, -2) != LUA_TSTRING) kin_lua_error(L, "unknown option %s", kin_lua_describe(L, -2));
    size_t length;
    const char *name = lua_tolstring(L, -2, &length);
    if (strlen(name) == length) {
        for (const char *const *key = keys; *key; key++)
            if (strcmp(name, *key) == 0) return;
        for (size_t i = 0; more && more(L, i); i++)
            if (strcmp(name, more(L, i)) == 0) return;
    }
    kin_lua_guess guess = {.name = name};
    for (; *keys; keys++)
        kin_lua_guess_offer(&guess, *keys);
    for (size_t i = 0; more && more(L, i); i++)
        kin_lua_guess_offer(&guess, more(L, i));
    kin_lua_error(L, "unknown option '%s'%s", name, guess.hint);
}

bool kin_lua_check_more_options(lua_State *L, int index, const char *const *keys,
                                const char *(*more)(lua_State *, size_t)) {
    if (lua_isnoneornil(L, index)) return false;
    if (!lua_istable(L, index)) kin_lua_expected(L, index, "a table of options");
    index = lua_absindex(L, index);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        check_key(L, keys, more);
    return true;
}

bool kin_lua_check_options(lua_State *L, int index, const char *const *keys) {
    return kin_lua_check_more_options(L, index, keys, NULL);
}

bool kin_lua_push_option(lua_State *L, int options, const char *key, int type) {
    if (!lua_istable(L, options)) {
        lua_pushnil(L);
        return false;
    }
    options = lua_absindex(L, options);
    lua_pushstring(L, key);
    int found = kin_lua_inherits(L, options) ? kin_lua_get_inherited(L, options) : lua_rawget(L, options);
    bool fits = type == LUA_TNONE || found == type || (type == LUA_TFUNCTION && kin_lua_is_callable(L, -1));
    if (found != LUA_TNIL && !fits)
        kin_lua_error(L, "option '%s' must be a %s, got %s", key, lua_typename(L, type), kin_lua_describe(L, -1));
    return found != LUA_TNIL;
}

bool kin_lua_boolean_option(lua_State *L, int options, const char *key, bool fallback) {
    bool value = kin_lua_push_option(L, options, key, LUA_TBOOLEAN) ? lua_toboolean(L, -1) : fallback;
    lua_pop(L, 1);
    return value;
}

int64_t kin_lua_integer_option(lua_State *L, int options, const char *key, int64_t min, int64_t max, int64_t fallback) {
    int64_t value = fallback;
    if (kin_lua_push_option(L, options, key, LUA_TNONE)) {
        char what[64];
        (void)snprintf(what, sizeof what, "option '%s'", key);
        value = kin_lua_check_integer(L, -1, what, min, max);
    }
    lua_pop(L, 1);
    return value;
}

int kin_lua_choice_option(lua_State *L, int options, const char *key, const char *const *choices, int fallback) {
    if (!kin_lua_push_option(L, options, key, LUA_TSTRING)) {
        lua_pop(L, 1);
        return fallback;
    }
    kin_lua_guess guess = {.name = lua_tostring(L, -1)};
    char list[256] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcmp(guess.name, choices[i]) == 0 && strlen(guess.name) == lua_rawlen(L, -1)) {
            lua_pop(L, 1);
            return i;
        }
        kin_lua_guess_offer(&guess, choices[i]);
        const char *separator = choices[i + 1] ? ", " : " or ";
        size_t used = strlen(list);
        (void)snprintf(list + used, sizeof list - used, "%s\"%s\"", i ? separator : "", choices[i]);
    }
    kin_lua_error(L, "option '%s' must be %s, got %s%s", key, list, kin_lua_describe(L, -1), guess.hint);
}
