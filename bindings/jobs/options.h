/* A job's options. A system reads them when it is declared, and q:schedule at each call. */
#ifndef KIN_JOBS_OPTIONS_H
#define KIN_JOBS_OPTIONS_H

#include "lua/world_object.h"

/* The maximum number of extra arguments that a job's function can be given. */
enum {
    KIN_LUA_MAX_JOB_ARGUMENTS = 200
};

typedef enum kin_lua_job_option {
    KIN_JOB_ARGS,
    KIN_JOB_NAME,
    KIN_JOB_PARALLEL,
    KIN_JOB_READS,
    KIN_JOB_WRITES,
    KIN_JOB_UNSAFE_WRITES,
    KIN_JOB_AFTER,
    KIN_JOB_CHUNKS,
    KIN_JOB_MIN_PER_THREAD,
    KIN_JOB_STRICT
} kin_lua_job_option;

/* The options' names, in the order of kin_lua_job_option, ending with NULL. */
extern const char *const kin_lua_job_option_keys[];

/* The options that have been read. The list options and `args` are not copied here; they stay in the Lua table. */
typedef struct kin_lua_job_options {
    unsigned given; /* a bit for each option */
    uint32_t min_per_thread;
    bool parallel;
    bool chunks;
    bool strict;
    char name[KIN_MAX_NAME_LENGTH + 1];
} kin_lua_job_options;

static inline bool kin_lua_has_job_option(const kin_lua_job_options *options, kin_lua_job_option which) {
    return options->given >> which & 1;
}

/* Reads `options` from the table or nil at stack index `table`. The name is left empty unless it is given. */
void kin_lua_read_job_options(lua_State *L, int table, kin_lua_job_options *options);

/*
 * Pushes a list option, wrapping a single value in a list, and returns its length. An absent option is pushed as nil,
 * and a boolean `unsafe_writes` as it is; both have length 0.
 */
size_t kin_lua_push_job_list(lua_State *L, int table, const kin_lua_job_options *options, kin_lua_job_option which);

/* Checks the items of `reads`, `writes`, `unsafe_writes` and `after`, and raises as scheduling the job would. */
void kin_lua_check_job_lists(lua_State *L, kin_lua_world *world, int table, const kin_lua_job_options *options);

/* Replaces the `args` table on top of the stack by its values. The table may have holes, or table.pack's `n`. */
void kin_lua_spread_job_arguments(lua_State *L);

#endif
