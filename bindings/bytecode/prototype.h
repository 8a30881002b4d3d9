/* A function's decoded bytecode. It is looked up by its dump, so that new closures of the same code share it. */
#ifndef KIN_BYTECODE_PROTOTYPE_H
#define KIN_BYTECODE_PROTOTYPE_H

#include "bytecode/dialect.h"
#include "lua/world_object.h"

/* A userdata whose user value is a table with the dump at key 0. The tiers keep their data under other keys. */
typedef struct kin_prototype {
    kin_bytecode code;
    struct kin_vt_site *latest; /* the vector tier's site that kin_vt_find_site returned last */
    int site_count;
    bool is_readable;
    uint64_t unkept; /* the result of kin_code_find_unkept_parameters, or 0 if the code is not readable */
} kin_prototype;

/*
 * Pushes the prototype of the Lua function at the absolute stack index `function`. The world may be a worker's. It
 * needs 8 free stack slots, and may raise and run finalizers.
 */
kin_prototype *kin_prototype_push(lua_State *L, kin_lua_world *world, int function);

#endif
