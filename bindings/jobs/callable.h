/* A table with __call as a job's function. */
#ifndef KIN_JOBS_CALLABLE_H
#define KIN_JOBS_CALLABLE_H

#include "lua/compat.h"

/*
 * Raises unless the value at `index` is a Lua function, or a table whose __call is one. Such a table is replaced by a
 * function that can be sent to a worker, and that calls __call with a plain copy of the table.
 */
void kin_lua_check_job_function(lua_State *L, int index);

#endif
