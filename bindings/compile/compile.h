/* What the compiled `each` offers to other parts. */
#ifndef KIN_COMPILE_COMPILE_H
#define KIN_COMPILE_COMPILE_H

#include "kin/unstable/vector.h"
#include "lua/query.h"

/*
 * A function with the values that its upvalues and trailing arguments had when it was bound. It needs no Lua state,
 * holds no pointers, and changes nothing but cells of the query's own types. It is valid until a type is declared
 * again.
 */
typedef struct kin_lua_compiled {
    size_t size; /* of all of it: copy that many bytes, aligned to 8, to keep it */
    size_t scratch_size;
    size_t program_offset;
    kin_vector_level level;
    bool whole; /* only values that are errors, or nearly so, exit; otherwise `explain` says "mixed" */
    kin_lane_value inputs[];
} kin_lua_compiled;

/*
 * Binds the function at stack index `function`, with the `extra_count` values from `first_extra` as its trailing
 * arguments, and pushes the result as a userdata. Returns NULL and pushes nothing if the function is not compiled,
 * keeps a sum in an upvalue, reads a script's global, or looks up by id a type that `may_look_up` refuses. It may
 * raise, and run finalizers.
 */
const kin_lua_compiled *kin_lua_compile(lua_State *L, const kin_lua_query *query, int function, int first_extra,
                                        int extra_count, bool (*may_look_up)(const void *context, kin_type type),
                                        const void *context);

/*
 * For any thread: pass the result to kin_vector_start once, and to kin_vector_span for each span. Where that returns
 * an index before its `to`, run that entity in Lua and go on from the next.
 */
static inline kin_vector_run kin_lua_compiled_run(const kin_lua_compiled *compiled, const kin_world *world,
                                                  void *scratch) {
    return (kin_vector_run){
        .program = (const kin_vector_program *)(const void *)((const char *)compiled + compiled->program_offset),
        .layout = kin_layout_of(world),
        .inputs = compiled->inputs,
        .scratch = scratch,
        .level = compiled->level};
}

#endif
