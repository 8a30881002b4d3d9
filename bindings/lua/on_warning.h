/* Warnings from the binding, and the `on_warning` that receives them. */
#ifndef KIN_LUA_ON_WARNING_H
#define KIN_LUA_ON_WARNING_H

#include "kin/unstable/give_warning.h"
#include "lua/world_object.h"

/*
 * Gives a warning that starts with the caller's file and line, unless the world has given one with the same text. The
 * format is printf's. Call it outside frames and when the work is done: `on_warning` may change the world, or raise.
 * It does nothing in a job.
 */
#if defined(__GNUC__) && !defined(_WIN32)
__attribute__((format(printf, 3, 4)))
#endif
void kin_lua_warn(lua_State *L, kin_lua_world *world, const char *format, ...);

/* Installs the option `on_warning`, if it is set, as the world's warning callback. */
void kin_lua_warnings_open(lua_State *L, kin_lua_world *world, int options);

#endif
