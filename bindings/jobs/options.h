/* A job's options. A system reads them when it is declared, and q:schedule at each call. */
#ifndef KIN_JOBS_OPTIONS_H
#define KIN_JOBS_OPTIONS_H

#include "lua/world_object.h"

/* The most trailing arguments of a job. */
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

/* Their names, in that order, ending with NULL. */
extern const char *const kin_lua_job_option_keys[];

/* The lists and `args` stay in the table. */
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

/* `table` is the stack index of a table or of nil. The name is empty unless it is given. */
void kin_lua_read_job_options(lua_State *L, int table, kin_lua_job_options *options);

/* Pushes an option as a list, of which one thing alone is short, and returns its length. */
size_t kin_lua_push_job_list(lua_State *L, int table, const kin_lua_job_options *options, kin_lua_job_option which);

/* Raises what scheduling would for an item of those lists. */
void kin_lua_check_job_lists(lua_State *L, kin_lua_world *world, int table, const kin_lua_job_options *options);

/* Replaces the `args` on top by its values. It may have holes, or an `n` as table.pack gives it. */
void kin_lua_spread_job_arguments(lua_State *L);

#endif
