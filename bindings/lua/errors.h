/* Raising errors. Each starts with the caller's file and line and the name of the call. */
#ifndef KIN_LUA_ERRORS_H
#define KIN_LUA_ERRORS_H

#include <inttypes.h>

#include "kin/type.h"
#include "lua/forward.h"

/* kin_lua_error raises an error with a printf format. KIN_LUA_ID is the conversion for an entity. */
#define KIN_LUA_ID "%" PRIu64
#if defined(__GNUC__) && !defined(_WIN32)
__attribute__((format(printf, 2, 3)))
#endif
_Noreturn void
kin_lua_error(lua_State *L, const char *format, ...);

/* Raises "expected WHAT, got ..." for the value at `index`, as in kin_lua_expected(L, 2, "a function"). */
_Noreturn void kin_lua_expected(lua_State *L, int index, const char *what);

/* Raises the core's message for `status`, and names the type and the entity unless they are 0. */
_Noreturn void kin_lua_raise(lua_State *L, kin_lua_world *world, kin_status status, kin_type type, kin_entity entity);

/* Pushes and returns a short description of a value: `nil`, `1.5`, `"text"`, `a table`. */
const char *kin_lua_describe(lua_State *L, int index);

/* Tells whether `source`, from lua_getinfo, names a Lua chunk that was hidden with kin_lua_hide_frames. */
bool kin_lua_is_hidden(lua_State *L, const char *source);

/*
 * Finds the name that is closest to a misspelt one. Start with { .name = misspelt }, pass each candidate to
 * kin_lua_guess_offer, and then print `hint` with %s.
 */
typedef struct kin_lua_guess {
    const char *name;
    size_t distance;
    char hint[KIN_MAX_NAME_LENGTH + 32]; /* "", or " (did you mean 'x'?)" */
} kin_lua_guess;

void kin_lua_guess_offer(kin_lua_guess *guess, const char *candidate);

/*
 * Implements native.hide_frames(fn). Errors, warnings and tracebacks then skip all functions of the Lua chunk that
 * defines `fn`, so that they give a location in the user's code.
 */
int kin_lua_hide_frames(lua_State *L);

/*
 * kin_lua_name_subject writes "OWNER.FIELD of entity N" to `subject`, which must have KIN_LUA_SUBJECT_SIZE bytes. It
 * leaves out the field if `field` is NULL, and the entity if `entity` is 0.
 */
enum {
    KIN_LUA_SUBJECT_SIZE = 2 * KIN_MAX_NAME_LENGTH + 64
};
void kin_lua_name_subject(char *subject, const char *owner, const char *field, kin_entity entity);

/* Raises "OWNER.FIELD of entity N takes WHAT, got ...". */
_Noreturn void kin_lua_raise_takes(lua_State *L, int index, const char *owner, const char *field, kin_entity entity,
                                   const char *what);

#endif
