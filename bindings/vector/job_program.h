/* Compiles a function to a vector program that a job can run on any thread. */
#ifndef KIN_VECTOR_JOB_PROGRAM_H
#define KIN_VECTOR_JOB_PROGRAM_H

#include "kin/unstable/vector.h"
#include "queries/query_object.h"

/*
 * A function with the values that its upvalues and trailing arguments had when it was compiled by kin_lua_compile. It
 * needs no Lua state, and changes nothing but cells of the query's own types. `program` and `inputs` are valid only
 * until Lua next allocates. Copies of them, aligned to 8, are valid until a type is declared again.
 */
typedef struct kin_lua_compiled {
    const kin_vector_program *program;
    const kin_lane_value *inputs;
    size_t program_size;
    size_t inputs_size;
    size_t scratch_size;
    kin_vector_level level;
    bool whole; /* whether only errors and extreme values exit; otherwise `explain` says "mixed" */
    bool draws;
} kin_lua_compiled;

/* One read from a table. `table`, `key` and `value` are stack indices; `key` is 0 unless the key is a string. */
typedef struct kin_lua_table_read {
    int table;
    int key;
    int value;
    bool is_global; /* the table is a function's environment */
} kin_lua_table_read;

/* The lookups and table reads that the caller allows. Neither function may allocate. */
typedef struct kin_lua_compile_rules {
    bool (*may_look_up)(const void *context, kin_type type);
    bool (*may_read)(const void *context, const kin_lua_table_read *read);
    const void *context;
} kin_lua_compile_rules;

/*
 * Binds the function at stack index `function`, with the `extra_count` values from `first_extra` as its trailing
 * arguments. Returns false if the function is not compiled, is unfit for jobs (as one that keeps a sum is), or breaks a
 * rule. It may raise, run finalizers, and push values, which must stay on the stack while the result is used.
 */
bool kin_lua_compile(lua_State *L, const kin_lua_query *query, int function, int first_extra, int extra_count,
                     const kin_lua_compile_rules *rules, kin_lua_compiled *compiled);

/*
 * Makes a run of the program, on any thread. Pass it to kin_vector_start once, and to kin_vector_span for each span. If
 * that returns an index before its `to`, run that entity in Lua and continue from the next.
 */
static inline kin_vector_run kin_lua_compiled_run(const kin_lua_compiled *compiled, const kin_world *world,
                                                  void *scratch) {
    return (kin_vector_run){.program = compiled->program,
                            .layout = kin_layout_of(world),
                            .inputs = compiled->inputs,
                            .scratch = scratch,
                            .level = compiled->level};
}

#endif
