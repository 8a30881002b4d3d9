/* kin.array: numbers that the main thread and jobs share. */
#ifndef KIN_JOBS_ARRAY_H
#define KIN_JOBS_ARRAY_H

#include "kin/jobs.h"
#include "lua/class.h"

/* The reference-counted storage of a kin.array. Only the main thread touches `owners` and `jobs`. */
typedef struct kin_lua_numbers {
    size_t owners;    /* the reference count: one for the userdata and one for each pending job */
    size_t jobs;      /* how many pending jobs use the array */
    kin_world *world; /* the world of the pending jobs */
    size_t length;
    kin_scalar scalar;
    double cells[]; /* elements of type `scalar`; declared as double for alignment */
} kin_lua_numbers;

/*
 * The userdata of a kin.array. The one that a job gets does not own `numbers`, and is valid only while `*clock` equals
 * `stamp`. `clock` points to a counter of the worker that grows when the job's task ends; in the owner it is NULL.
 */
typedef struct kin_lua_shared_array {
    void *cells; /* `cells`, `length` and `scalar` are copies for a worker's LuaJIT traces to read */
    const uint64_t *clock;
    uint64_t stamp;
    int32_t length;
    int32_t scalar;
    bool read_only;
    kin_lua_numbers *numbers;
} kin_lua_shared_array;

extern const kin_lua_class kin_lua_shared_array_class;

/* Implements kin.array(scalar, length). */
int kin_lua_new_shared_array(lua_State *L);
/* Returns the array's storage, after waiting for the jobs that conflict. Raises if the access is not allowed. */
kin_lua_numbers *kin_lua_array_numbers(lua_State *L, const kin_lua_shared_array *array, kin_access access);
/* Drops one reference, and frees the storage with the last. */
void kin_lua_numbers_release(kin_lua_numbers *numbers);

/*
 * Returns the Lua integer at stack index `index` minus 1. Raises unless that integer is from 1 to `count`. `of` names
 * the indexed thing in the error message.
 */
size_t kin_lua_check_index(lua_State *L, int index, size_t count, const char *of);

#endif
