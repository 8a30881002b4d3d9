/* A parcel is a function with its arguments and all that they reach, in a form that belongs to no lua_State. */
#ifndef KIN_JOBS_PARCEL_H
#define KIN_JOBS_PARCEL_H

#include "jobs/array.h"
#include "lua/world_object.h"
#include "vector/job_program.h"

typedef enum kin_lua_item_tag {
    KIN_ITEM_NIL,
    KIN_ITEM_BOOLEAN,
    KIN_ITEM_INTEGER,
    KIN_ITEM_FLOAT,
    KIN_ITEM_STRING,
    KIN_ITEM_STANDARD, /* a value of the standard library, by its name */
    KIN_ITEM_STAND_IN, /* for one of kin's C functions, by its name; calling it is an error */
    KIN_ITEM_GLOBALS,
    KIN_ITEM_WORLD,
    KIN_ITEM_TYPE,
    KIN_ITEM_FIELD,
    KIN_ITEM_EVENT,
    KIN_ITEM_NODE,
    KIN_ITEM_JOINED /* an upvalue that is also upvalue `as.integer` of the `id`th function */
} kin_lua_item_tag;

/* One value. */
typedef struct kin_lua_item {
    kin_lua_item_tag tag;
    uint32_t id; /* of a type, field, event or node; the length of a string; a boolean */
    union {
        int64_t integer;
        double number;
        size_t offset; /* among the bytes */
    } as;
} kin_lua_item;

typedef enum kin_lua_node_kind {
    KIN_NODE_TABLE,
    KIN_NODE_FUNCTION,
    KIN_NODE_COMMANDS,
    KIN_NODE_ARRAY
} kin_lua_node_kind;

/* How a value was reached: as an upvalue of the node `function`, or as an argument if that is 0. */
typedef struct kin_lua_origin {
    uint32_t function;
    uint32_t index;
} kin_lua_origin;

/* A value that has an identity. Nodes count from 1, and the first is the job's function. */
typedef struct kin_lua_node {
    kin_lua_node_kind kind;
    kin_lua_origin origin;
    size_t first_item; /* a table's keys and values in turn, or a function's upvalues */
    size_t item_count;
    union {
        size_t array_length; /* of a table */
        struct {
            size_t offset;
            size_t size;
        } code;
        uint32_t commands; /* its index among the job's buffers */
        struct {
            kin_lua_numbers *numbers;
            bool writable;
            bool unsafe;
        } array;
    } as;
} kin_lua_node;

/* The first items are the arguments. */
typedef struct kin_lua_parcel {
    const kin_lua_node *nodes;
    const kin_lua_item *items;
    const char *bytes;
    uint32_t node_count;
    uint32_t argument_count;
    uint64_t shape; /* a hash of its functions' code and of the upvalues that they share */
} kin_lua_parcel;

static inline uint64_t kin_lua_hash_more(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* ---- Code (code.c) ---- */

typedef struct kin_lua_code {
    uint64_t hash;
    size_t size;
    char bytes[];
} kin_lua_code;

/* Pushes the bytecode of the Lua function at `index`, as a userdata. */
const kin_lua_code *kin_lua_push_code(lua_State *L, int index);

/* Pushes a function whose upvalues are yet to be set. */
void kin_lua_load_code(lua_State *L, const char *bytes, size_t size);

/* ---- What a lua_State that schedules jobs keeps (job_methods.c) ---- */

/* The modules of kin.jobs that run in each worker's state. */
typedef enum kin_lua_worker_module {
    KIN_MODULE_SANDBOX,
    KIN_MODULE_COUNT
} kin_lua_worker_module;

typedef enum kin_lua_shared_slot {
    KIN_SHARED_NAMES = 1, /* standard value -> its name */
    KIN_SHARED_SURVEY,    /* the function that lists what is left of the standard library */
    KIN_SHARED_ORIGINALS, /* name -> standard value */
    KIN_SHARED_MODULES,   /* the code of each, in order */
    KIN_SHARED_JIT_STATUS = KIN_SHARED_MODULES + KIN_MODULE_COUNT,
    KIN_SHARED_CODE /* function -> its code, weakly */
} kin_lua_shared_slot;

void kin_lua_push_shared(lua_State *L, kin_lua_shared_slot slot);

/* ---- Packing, on the main thread (pack.c) ---- */

/* Memory that starts on the C stack, and moves into a userdata at `slot` if it has to grow. */
typedef struct kin_lua_growing {
    char *bytes;
    size_t size;
    size_t capacity;
    int slot;
    uint64_t first[256];
} kin_lua_growing;

typedef struct kin_lua_packer {
    lua_State *L;
    kin_lua_world *world;
    const char *job;
    int function; /* this and the next three are stack indices */
    int seen;     /* node -> value, value -> node, and upvalue id -> its first holder; nil while there is one node */
    int names;
    int codes;
    kin_lua_origin origin; /* of what is being packed */
    uint64_t shape;
    kin_lua_growing nodes, items, bytes;
} kin_lua_packer;

/* Packs the function and the `count` values from `first`. It pushes values that must stay while the packer is used. */
void kin_lua_pack(kin_lua_packer *packer, int function, int first, int count);

/* The node of the shared array at `index`, which is added if the function does not reach it. */
kin_lua_node *kin_lua_pack_array(kin_lua_packer *packer, int index);

/* Whether a worker's Lua would read the same value: the table is copied, or it and the value are standard. */
bool kin_lua_workers_see(const kin_lua_packer *packer, const kin_lua_table_read *read);

static inline uint32_t kin_lua_node_count(const kin_lua_packer *packer) {
    return (uint32_t)(packer->nodes.size / sizeof(kin_lua_node));
}

static inline kin_lua_node *kin_lua_node_at(const kin_lua_packer *packer, uint32_t id) {
    return (kin_lua_node *)(void *)packer->nodes.bytes + (id - 1);
}

/* Pushes "the upvalue 'x'" or "argument 2". `nodes` is the stack index of a table of the nodes' values. */
const char *kin_lua_push_origin(lua_State *L, int nodes, kin_lua_origin origin);

#endif
