/*
 * What a world remembers of the functions that it has been given. A prototype is known by its bytecode, so that fresh
 * closures share it. It has a site for each shape of query, and that a few variants: translations, each with the
 * conditions under which it holds. None of this refers to a script's closures or tables.
 */
#ifndef KIN_COMPILE_CACHE_H
#define KIN_COMPILE_CACHE_H

#include "compile/bytecode.h"
#include "compile/dialect.h"
#include "lua/tier.h"

/* Its user value holds its dump, its sites, and their variants' kept values. */
typedef struct kin_prototype {
    kin_bytecode code;
    struct kin_site *latest; /* the site that was asked for last */
    int site_count;
    bool is_readable;
    uint64_t unkept; /* as kin_lua_walk's `reusable` */
} kin_prototype;

/* Where a value from outside the function is found. `parent` is an earlier input. */
typedef enum kin_source {
    KIN_SOURCE_FUNCTION, /* itself: always input 0 */
    KIN_SOURCE_ARGUMENT, /* the trailing argument `index` */
    KIN_SOURCE_UPVALUE,
    KIN_SOURCE_GLOBALS,
    KIN_SOURCE_FIELD,   /* the key is among the variant's kept values */
    KIN_SOURCE_ELEMENT, /* the key is `index` */
    KIN_SOURCE_LENGTH,
    KIN_SOURCE_KEY_COUNT
} kin_source;

typedef enum kin_class {
    KIN_CLASS_NIL,
    KIN_CLASS_BOOLEAN,
    KIN_CLASS_REAL,
    KIN_CLASS_INTEGER,     /* that a float holds exactly */
    KIN_CLASS_BIG_INTEGER, /* any other */
    KIN_CLASS_STRING,
    KIN_CLASS_TABLE,
    KIN_CLASS_INSTANCE, /* a table with a metatable */
    KIN_CLASS_FUNCTION,
    KIN_CLASS_C_FUNCTION,
    KIN_CLASS_USERDATA,
    KIN_CLASS_CDATA,
    KIN_CLASS_OTHER,
    KIN_CLASS_COMPUTED /* an __index function would supply it */
} kin_class;

/* What a variant relies on besides an input's class. */
typedef enum kin_pin {
    KIN_PIN_NONE,
    KIN_PIN_VALUE, /* a number, boolean or string; a function's prototype, or a C function's identity */
    KIN_PIN_WORLD, /* it is the query's */
    KIN_PIN_HANDLE,
    KIN_PIN_REF /* to a component of the type `handle`; the engine is given its entity */
} kin_pin;

enum {
    KIN_MAX_TABLE_KEYS = 64
};

typedef struct kin_input {
    uint8_t source, class, pin;
    uint8_t total; /* 1 more than its index among the totals, or 0 */
    uint16_t parent;
    bool is_global; /* its parent is a function's environment */
    int32_t index;
    kin_lane_value value;
    const void *pinned; /* a prototype or a handle */
} kin_input;

/* A variant's table of kept values has the variant, and for each input its key and what it is pinned to. */
enum {
    KIN_KEPT_VARIANT = 1
};
#define KIN_KEPT_KEY(input) (2 * (input) + 2)
#define KIN_KEPT_PIN(input) (2 * (input) + 3)

typedef struct kin_used_type {
    kin_type type;
    uint32_t revision;
    bool is_looked_up; /* by id, so the query's terms do not cover it */
    bool is_written;   /* by id too */
} kin_used_type;

typedef enum kin_path {
    KIN_PATH_INTERPRETED,
    KIN_PATH_MIXED,
    KIN_PATH_VECTOR
} kin_path;

enum {
    KIN_REASON_SIZE = 240
};

typedef struct kin_variant {
    const kin_vector_program *program; /* NULL if it is interpreted */
    size_t program_size, scratch_size;
    const kin_input *inputs;
    const kin_used_type *types;
    uint32_t input_count, type_count, total_count;
    uint32_t effort; /* the instructions that were translated */
    int extra_count;
    kin_path path;
    bool is_unfit_for_jobs; /* it depends on the order of entities, or on an `any` field */
    int32_t line;
    char reason[KIN_REASON_SIZE];
} kin_variant;

enum {
    KIN_SITE_VARIANTS = 4
};

/* The counts are of entities. */
typedef struct kin_site {
    uint32_t shape;
    uint64_t unkept; /* the prototype's */
    int first_key;   /* of the variants' kept values */
    const kin_variant *variants[KIN_SITE_VARIANTS];
    uint32_t translations;
    uint32_t latest;                  /* the variant that held last */
    int64_t debt;                     /* to interpret before another translation is worth its cost */
    struct kin_tier_history *history; /* the policy's */
    void *scalar;                     /* the scalar tier's */
} kin_site;

/* The part's state in each world. The engine runs no Lua, so all calls can share the arrays. */
typedef struct kin_compiler {
    const kin_dialect *dialect;
    kin_vector_level level;
    uint32_t prototype_count;
    uint32_t bindings; /* grows with each use of the arrays */
    uint64_t entities, exits, translations;
    void *scratch;
    size_t scratch_size;
    kin_vector_total totals[KIN_VECTOR_MAX_TOTALS];
    kin_lane_value inputs[KIN_VECTOR_MAX_INPUTS];
} kin_compiler;

/* The stack slots that finding a site and binding need, besides those for the inputs. */
enum {
    KIN_CALL_SLOTS = 16
};

/* A function as `each` is to call it. The numbers are stack indices. */
typedef struct kin_call {
    lua_State *L;
    const kin_lua_query *query;
    kin_compiler *compiler;
    int function;
    int first_extra;
    int extra_count;
    int prototype;
} kin_call;

/* ---- The cache (cache.c). All of these may raise. ---- */

kin_compiler *kin_compiler_of(lua_State *L, kin_lua_world *world);

/* Pushes the prototype of a Lua function. */
kin_prototype *kin_push_prototype(const kin_call *call, int function);

/* Pushes the prototype of the call's function, sets `call->prototype`, and returns its site for the query. */
kin_site *kin_find_site(kin_call *call);

/*
 * Finds or makes the variant that holds now. It pushes a value of its own, the kept values and then the inputs, which
 * it also leaves in the compiler's arrays. NULL, with nothing pushed, if none is worth making just now.
 */
const kin_variant *kin_bind(const kin_call *call, kin_site *site, bool at_any_cost);

/* NULL if the function may be compiled now, and otherwise why not. */
const char *kin_find_obstacle(lua_State *L, const kin_lua_query *query, int function);

kin_call kin_call_of(lua_State *L, const kin_lua_query *query, int function, int first_extra, int extra_count);

/* ---- Inputs (inputs.c). `kept` is the stack index of the kept values, and the inputs lie above it. ---- */

/* Pushes an input as it is now, running no Lua code, and returns its class and any value for the engine. */
kin_class kin_push_input(const kin_call *call, int kept, const kin_input *inputs, uint32_t index,
                         kin_lane_value *value);

/* Whether another of the inputs is the same variable or field. */
bool kin_input_has_alias(lua_State *L, int kept, const kin_input *inputs, uint32_t count, uint32_t index);

/* Whether the value is a ref to a component of this world, made since the last load. */
bool kin_to_component_ref(const kin_call *call, int index, kin_lua_ref *ref);

/* With the kept values on top: pushes inputs for as long as they are what the variant was made for. */
bool kin_check_guards(const kin_call *call, int kept, const kin_variant *variant);

/* Writes the compiler's totals to their variables and fields. */
void kin_write_totals(const kin_call *call, int kept, const kin_variant *variant);

/* Runs the engine over a walk's rows (each.c). */
extern const kin_tier kin_vector_tier;

/* Pushes the kept values of a new variant (translate.c). */
const kin_variant *kin_translate(const kin_call *call);

#endif
