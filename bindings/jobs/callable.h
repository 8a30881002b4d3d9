/* A table with __call as a job's function. */
#ifndef KIN_JOBS_CALLABLE_H
#define KIN_JOBS_CALLABLE_H

#include "lua/compat.h"

/*
 * Raises unless the value is a Lua function, or a table whose __call is one. It replaces such a table by a function
 * that passes a plain copy of it to its __call, which a job can take with it.
 */
void kin_lua_check_job_function(lua_State *L, int index);

#endif
