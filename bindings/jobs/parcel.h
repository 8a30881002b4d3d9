/* A parcel is a function with its arguments and all that they reach, in a form that belongs to no lua_State. */
#ifndef KIN_JOBS_PARCEL_H
#define KIN_JOBS_PARCEL_H

#include "jobs/array.h"
#include "kin/grid.h"
#include "lua/world_object.h"
#include "vector/job_program.h"

typedef enum kin_lua_item_tag {
    KIN_ITEM_NIL,
    KIN_ITEM_BOOLEAN,
    KIN_ITEM_INTEGER,
    KIN_ITEM_FLOAT,
    KIN_ITEM_STRING,
    KIN_ITEM_STANDARD, /* a value of the standard library, by its name */
    KIN_ITEM_STUB,     /* the name of `require` or a C function of kin; the job's version raises */
    KIN_ITEM_PURE,     /* a host's pure function */
    KIN_ITEM_GLOBALS,
    KIN_ITEM_WORLD,
    KIN_ITEM_TYPE,
    KIN_ITEM_FIELD,
    KIN_ITEM_EVENT,
    KIN_ITEM_NODE,
    KIN_ITEM_JOINED /* an upvalue that is also upvalue `as.integer` of the `id`th function */
} kin_lua_item_tag;

/* One packed value. */
typedef struct kin_lua_item {
    kin_lua_item_tag tag;
    uint32_t id; /* the id of a type, field, event or node; or a string's length; or a boolean */
    union {
        int64_t integer;
        double number;
        const struct kin_pure_function *pure;
        size_t offset; /* of a string in the parcel's `bytes` */
    } as;
} kin_lua_item;

typedef enum kin_lua_node_kind {
    KIN_NODE_TABLE,
    KIN_NODE_FUNCTION,
    KIN_NODE_COMMANDS,
    KIN_NODE_ARRAY,
    KIN_NODE_GRID
} kin_lua_node_kind;

/*
 * Where a value was found, for error messages: upvalue `index` of the node `function`, or argument `index` if
 * `function` is 0. Both are 0 for the methods of the job's types.
 */
typedef struct kin_lua_origin {
    uint32_t function;
    uint32_t index;
} kin_lua_origin;

/* A value that has an identity. Nodes count from 1, and the first is the job's function. */
typedef struct kin_lua_node {
    kin_lua_node_kind kind;
    kin_lua_origin origin;
    size_t first_item; /* the items are a table's alternating keys and values, or a function's upvalues */
    size_t item_count;
    union {
        size_t array_length; /* of a table */
        struct {
            size_t offset;
            size_t size;
        } code;
        kin_grid *grid;
        uint32_t commands; /* the index among the job's command buffers */
        struct {
            kin_lua_numbers *numbers;
            bool writable;
            bool unsafe;
        } array;
    } as;
} kin_lua_node;

/* A packed parcel. The first `argument_count` items are the arguments. */
typedef struct kin_lua_parcel {
    const kin_lua_node *nodes;
    const kin_lua_item *items;
    const char *bytes;
    uint32_t node_count;
    uint32_t argument_count;
    uint32_t methods; /* 0, or the node of a table that maps the names of types to their entries in KIN_VAULT_METHODS */
    uint64_t shape;   /* a hash of its functions' code and of the upvalues that they share */
} kin_lua_parcel;

static inline uint64_t kin_lua_hash_combine(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* ---- Code (code.c) ---- */

typedef struct kin_lua_code {
    uint64_t hash;
    size_t size;
    char bytes[];
} kin_lua_code;

/* Pushes a userdata with the bytecode of the Lua function at `index`, and returns it. */
const kin_lua_code *kin_lua_push_code(lua_State *L, int index);

/* Loads bytecode and pushes the function. The caller sets its upvalues. */
void kin_lua_load_code(lua_State *L, const char *bytes, size_t size);

/* ---- Values that the main state keeps for all its jobs (job_methods.c) ---- */

/* The modules of kin.jobs that run in each worker's state. */
typedef enum kin_lua_worker_module {
    KIN_MODULE_SANDBOX,
    KIN_MODULE_COUNT
} kin_lua_worker_module;

typedef enum kin_lua_shared_slot {
    KIN_SHARED_NAMES = 1, /* standard value -> its name */
    KIN_SHARED_SURVEY,    /* the function that lists which standard names the program still has */
    KIN_SHARED_ORIGINALS, /* name -> standard value */
    KIN_SHARED_MODULES,   /* the bytecode of each kin_lua_worker_module, in order */
    KIN_SHARED_JIT_STATUS = KIN_SHARED_MODULES + KIN_MODULE_COUNT,
    KIN_SHARED_CODE /* function -> its bytecode, with weak keys */
} kin_lua_shared_slot;

/* Pushes the value of a slot. Raises if kin.jobs has not been loaded. */
void kin_lua_push_shared(lua_State *L, kin_lua_shared_slot slot);

/* ---- Packing, on the main thread (pack.c) ---- */

/*
 * A byte buffer that starts on the C stack, and moves into a userdata at stack index `slot` when it outgrows `first`.
 */
typedef struct kin_lua_pack_buffer {
    char *bytes;
    size_t size;
    size_t capacity;
    int slot;
    uint64_t first[256];
} kin_lua_pack_buffer;

typedef struct kin_lua_packer {
    lua_State *L;
    kin_lua_world *world;
    const char *job; /* the job's name */
    int function;    /* `function`, `seen`, `names` and `codes` are stack indices */
    int seen;        /* node -> value, value -> node, and upvalue id -> its first holder; nil while there is one node */
    int names;
    int codes;
    kin_lua_origin origin;   /* of the value that is being packed */
    uint32_t function_count; /* the functions that have been packed */
    uint64_t shape;
    kin_lua_pack_buffer nodes, items, bytes;
} kin_lua_packer;

/*
 * Packs the function and the `count` arguments that start at stack index `first`. It pushes values that must stay on
 * the stack while the packer is in use.
 */
void kin_lua_pack(kin_lua_packer *packer, int function, int first, int count);

/* Packs the table at `index` and all that it reaches, after kin_lua_pack. Returns the table's node. */
uint32_t kin_lua_pack_table(kin_lua_packer *packer, int index);

/* Creates `packer->seen` unless it exists. */
void kin_lua_pack_ensure_seen(const kin_lua_packer *packer);

/*
 * Packs the methods of the types whose names are the keys of the table on top, and returns the parcel's `methods`. If
 * they cannot be sent, it packs the reason instead, which the job raises only if it asks for one (pack_methods.c).
 */
uint32_t kin_lua_pack_methods(kin_lua_packer *packer);

/* Returns the node of the kin.array at `index`, adding one if packing the job has not met that array. */
kin_lua_node *kin_lua_pack_array(kin_lua_packer *packer, int index);

/*
 * Returns whether a table read would give the same value in a worker's state. It does if the table is copied into the
 * parcel, or if both the table and the value belong to the standard library.
 */
bool kin_lua_workers_read_same_value(const kin_lua_packer *packer, const kin_lua_table_read *read);

static inline uint32_t kin_lua_node_count(const kin_lua_packer *packer) {
    return (uint32_t)(packer->nodes.size / sizeof(kin_lua_node));
}

static inline kin_lua_node *kin_lua_node_at(const kin_lua_packer *packer, uint32_t id) {
    return (kin_lua_node *)(void *)packer->nodes.bytes + (id - 1);
}

/* Pushes "the upvalue 'x'" or "argument 2". `nodes` is the stack index of a table of the nodes' values. */
const char *kin_lua_push_origin(lua_State *L, int nodes, kin_lua_origin origin);

#endif
