/* kin.array: numbers that the main thread and jobs share. */
#ifndef KIN_JOBS_ARRAY_H
#define KIN_JOBS_ARRAY_H

#include "kin/jobs.h"
#include "lua/class.h"

/* Only the main thread touches the counts. */
typedef struct kin_lua_numbers {
    size_t owners; /* its userdata and its pending jobs */
    size_t jobs;
    kin_world *world; /* of those jobs */
    size_t length;
    kin_scalar scalar;
    double cells[]; /* really of the scalar */
} kin_lua_numbers;

/* In a worker's state it owns nothing, and it is good only while `*clock` equals `stamp`. */
typedef struct kin_lua_shared_array {
    void *cells; /* this, `length` and `scalar` are for a worker's traces */
    const uint64_t *clock;
    uint64_t stamp;
    int32_t length;
    int32_t scalar;
    bool read_only;
    kin_lua_numbers *numbers;
} kin_lua_shared_array;

extern const kin_lua_class kin_lua_shared_array_class;

int kin_lua_new_shared_array(lua_State *L);
void kin_lua_numbers_release(kin_lua_numbers *numbers);

/* The 1-based index at `index` as a 0-based one; an error unless it is from 1 to `count`. */
size_t kin_lua_check_index(lua_State *L, int index, size_t count, const char *of);

#endif
