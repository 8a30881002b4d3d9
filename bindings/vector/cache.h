/*
 * What a world remembers of the functions that it has been given. A prototype is known by its bytecode, so that fresh
 * closures share it. It has a site for each shape of query, and that a few variants: translations, each with the
 * conditions under which it holds. None of this refers to a script's closures or tables.
 */
#ifndef KIN_VECTOR_CACHE_H
#define KIN_VECTOR_CACHE_H

#include "bytecode/prototype.h"
#include "lua/refs.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "queries/tier.h"
#include "vector/budget.h"

/* Where a value from outside the function is found. `parent` is an earlier input. */
typedef enum kin_vt_source {
    KIN_VT_SOURCE_FUNCTION, /* itself: always input 0 */
    KIN_VT_SOURCE_ARGUMENT, /* the trailing argument `index` */
    KIN_VT_SOURCE_UPVALUE,
    KIN_VT_SOURCE_GLOBALS,
    KIN_VT_SOURCE_SAMENESS,       /* whether the parent and the input `index` are one object */
    KIN_VT_SOURCE_TYPE_METATABLE, /* what debug.setmetatable has given all values of the Lua type `index` */
    KIN_VT_SOURCE_FIELD,          /* the key is among the variant's kept values */
    KIN_VT_SOURCE_ELEMENT,        /* the key is `index` */
    KIN_VT_SOURCE_LENGTH,
    KIN_VT_SOURCE_KEY_COUNT,
    KIN_VT_SOURCE_METATABLE
} kin_vt_source;

typedef enum kin_vt_class {
    KIN_VT_CLASS_NIL,
    KIN_VT_CLASS_BOOLEAN,
    KIN_VT_CLASS_REAL,
    KIN_VT_CLASS_INTEGER,     /* that a float holds exactly */
    KIN_VT_CLASS_BIG_INTEGER, /* any other */
    KIN_VT_CLASS_STRING,
    KIN_VT_CLASS_TABLE,
    KIN_VT_CLASS_INSTANCE, /* a table with a metatable */
    KIN_VT_CLASS_FUNCTION,
    KIN_VT_CLASS_C_FUNCTION,
    KIN_VT_CLASS_USERDATA,
    KIN_VT_CLASS_CDATA,
    KIN_VT_CLASS_OTHER,
    KIN_VT_CLASS_COMPUTED /* an __index function would supply it */
} kin_vt_class;

/* What a variant relies on besides an input's class. */
typedef enum kin_vt_pin {
    KIN_VT_PIN_NONE,
    KIN_VT_PIN_VALUE, /* a number, boolean or string; a function's prototype, or a C function's identity */
    KIN_VT_PIN_LARGE, /* a number is more than half as large as it was */
    KIN_VT_PIN_SAME,  /* it is the same table or closure as the earlier input `value`, which stands for it */
    KIN_VT_PIN_WORLD, /* it is the query's */
    KIN_VT_PIN_HANDLE,
    KIN_VT_PIN_REF /* to a component of the type `handle`; the engine is given its entity */
} kin_vt_pin;

enum {
    KIN_VT_MAX_TABLE_KEYS = 64
};

typedef struct kin_vt_input {
    uint8_t source, class, pin;
    uint8_t total; /* 1 more than its index among the totals, or 0 */
    uint16_t parent;
    bool is_global; /* its parent is a function's environment */
    bool is_raw;    /* a field that is read without __index, though its table has a metatable */
    int32_t index;
    uint32_t route;    /* a hash of the way to it, by which later translations know it */
    uint32_t searched; /* the route of the table in whose search it was found, or 0 */
    kin_lane_value value;
    const void *pinned; /* a prototype or a handle */
} kin_vt_input;

/* A variant's table of kept values has the variant, and for each input its key and what it is pinned to. */
enum {
    KIN_VT_KEPT_VARIANT = 1
};
#define KIN_VT_KEPT_KEY(input) (2 * (input) + 2)
#define KIN_VT_KEPT_PIN(input) (2 * (input) + 3)

typedef struct kin_vt_used_type {
    kin_type type;
    uint32_t revision;
    bool is_looked_up; /* by id, so the query's terms do not cover it */
    bool is_written;   /* by id too */
} kin_vt_used_type;

typedef enum kin_vt_path {
    KIN_VT_PATH_INTERPRETED,
    KIN_VT_PATH_MIXED,
    KIN_VT_PATH_VECTOR
} kin_vt_path;

enum {
    KIN_VT_REASON_SIZE = 240
};

/* A place where entities leave the engine. The program's exits are numbered by their index among these. */
typedef struct kin_vt_exit {
    const char *reason;
    int32_t line;  /* 0 if the function was stripped */
    bool is_check; /* only errors and freak values lead there */
} kin_vt_exit;

/*
 * Behind a variant's `input_count` inputs lie `advisory_count` more, which only entities that exit have read. Results
 * do not depend on those, so they are looked at only now and then, in case a new translation would have fewer exits.
 */
typedef struct kin_vt_variant {
    const kin_vector_program *program; /* NULL if it is interpreted */
    const kin_vector_program *survey;  /* the same, or else one in which every entity exits, or NULL */
    const kin_vt_exit *exits;
    uint32_t exit_count, advisory_count;
    size_t too_few;   /* if not 0, it is a refusal that holds only for walks of up to this many entities */
    bool is_cautious; /* it avoids relying on something that kept changing */
    size_t program_size, scratch_size;
    const kin_vt_input *inputs;
    const kin_vt_used_type *types;
    uint32_t input_count, type_count, total_count;
    uint32_t effort; /* the instructions that were translated */
    int extra_count;
    kin_vt_path path;
    bool is_unfit_for_jobs; /* it depends on the order of entities, or on an `any` field */
    int32_t line;
    char reason[KIN_VT_REASON_SIZE];
} kin_vt_variant;

enum {
    KIN_VT_SITE_VARIANTS = 4
};

/* The ways in which a variant can rely on an input too much. */
typedef enum kin_vt_reliance {
    KIN_VT_RELIES_ON_CLASS,  /* or on which function or string it is */
    KIN_VT_RELIES_ON_NUMBER, /* on its value */
    KIN_VT_RELIES_ON_KEYS    /* on all that a search of the table has found */
} kin_vt_reliance;

/* Never 0. */
static inline uint32_t kin_vt_blame(uint32_t route, kin_vt_reliance reliance) {
    return route << 2 | (reliance + 1U);
}

enum {
    KIN_VT_SITE_BLAMES = 8
};

/* The counts are of entities. */
typedef struct kin_vt_site {
    uint32_t blames[KIN_VT_SITE_BLAMES]; /* what has ended the latest short-lived variants */
    uint32_t strikes;                    /* how many those are */
    uint32_t patience;                   /* grows each time that caution has not paid */
    uint32_t binds;
    uint32_t walks;  /* since the last translation */
    int64_t slow;    /* walked since then, less those that the engine has run */
    size_t entities; /* in the latest walk */
    uint32_t effort; /* what the function seemed to come to when a frame's work was not enough for it, or 0 */
    uint32_t shape;
    uint64_t unkept; /* the prototype's */
    int first_key;   /* of the variants' kept values */
    const kin_vt_variant *variants[KIN_VT_SITE_VARIANTS];
    uint32_t translations;
    uint32_t latest;                  /* the variant that held last */
    int64_t debt;                     /* to interpret before another translation is worth its cost */
    struct kin_tier_history *history; /* the policy's */
    void *scalar;                     /* the scalar tier's */
} kin_vt_site;

/* The part's state in each world. The engine runs no Lua, so all calls can share the arrays. */
typedef struct kin_vt_compiler {
    const kin_dialect *dialect;
    kin_vector_level level;
    bool ignores_budget; /* for specs */
    kin_vt_budget budget;
    uint32_t bindings; /* grows with each use of the arrays */
    uint64_t entities, exits, translations;
    void *scratch;
    size_t scratch_size;
    kin_vector_total totals[KIN_VECTOR_MAX_TOTALS];
    kin_lane_value inputs[KIN_VECTOR_MAX_INPUTS];
} kin_vt_compiler;

/* The stack slots that finding a site and binding need, besides those for the inputs. */
enum {
    KIN_VT_CALL_SLOTS = 16
};

/* A function as `each` is to call it. The numbers are stack indices. */
typedef struct kin_vt_call {
    lua_State *L;
    const kin_lua_query *query;
    kin_vt_compiler *compiler;
    int function;
    int first_extra;
    int extra_count;
    int prototype;
} kin_vt_call;

/* ---- The cache (cache.c). All of these may raise. ---- */

kin_vt_compiler *kin_vt_compiler_of(lua_State *L, kin_lua_world *world);

/* Pushes the prototype of the call's function, sets `call->prototype`, and returns its site for the query. */
kin_vt_site *kin_vt_find_site(kin_vt_call *call);

/* NULL if the function may be compiled now, and otherwise why not. */
const char *kin_vt_find_obstacle(lua_State *L, const kin_lua_query *query, int function);

kin_vt_call kin_vt_call_of(lua_State *L, const kin_lua_query *query, int function, int first_extra, int extra_count);

/* ---- Variants (variants.c) ---- */

/*
 * Finds or makes the variant that holds now. It pushes a value of its own, the kept values and then the inputs, which
 * it also leaves in the compiler's arrays. Returns NULL, with nothing pushed, if the function must wait for the budget.
 * It may raise.
 */
const kin_vt_variant *kin_vt_bind(const kin_vt_call *call, kin_vt_site *site, bool at_any_cost);

/* Books the entities of a walk, whichever tiers run them. They pay for its translations. */
static inline void kin_vt_earn(kin_vt_compiler *compiler, kin_vt_site *site, size_t entities) {
    kin_vt_budget_earn(&compiler->budget, entities);
    site->entities = entities;
    site->debt -= (int64_t)entities;
    site->slow += (int64_t)entities;
}

/* Returns the run for the variant that was just bound, if it has a `survey`. It lasts as long as `call`. */
kin_vector_run kin_vt_run_of(const kin_vt_call *call, const kin_vt_variant *variant);

/* ---- Inputs (inputs.c). `kept` is the stack index of the kept values, and the inputs lie above it. ---- */

/* Pushes an input as it is now, running no Lua code, and returns its class and any value for the engine. */
kin_vt_class kin_vt_push_input(const kin_vt_call *call, int kept, const kin_vt_input *inputs, uint32_t index,
                               kin_lane_value *value);

/* Whether another of the inputs is the same variable or field. */
bool kin_vt_input_has_alias(lua_State *L, int kept, const kin_vt_input *inputs, uint32_t count, uint32_t index);

/* Whether the value is a ref to a component of this world, made since the last load. */
bool kin_vt_to_component_ref(const kin_vt_call *call, int index, kin_lua_ref *ref);

/*
 * With the kept values on top: pushes the first `count` inputs, and returns whether the variant holds. If it is an
 * input that is no longer what the variant was made for, `*failed` is set to that.
 */
bool kin_vt_check_guards(const kin_vt_call *call, int kept, const kin_vt_variant *variant, uint32_t count,
                         const kin_vt_input **failed);

/* Writes the compiler's totals to their variables and fields. */
void kin_vt_write_totals(const kin_vt_call *call, int kept, const kin_vt_variant *variant);

/* Runs the engine over a walk's rows (vector_tier.c). */
extern const kin_tier kin_vector_tier;

/* What a translation is to heed. */
typedef struct kin_vt_translation {
    uint32_t work_limit;
    size_t too_few;         /* if not 0, going over the limit gives a refusal for walks of up to this many entities */
    uint32_t work;          /* it sets this to what it took */
    uint32_t effort;        /* and this to the instructions that it expected, if it went over the limit */
    const uint32_t *blames; /* KIN_VT_SITE_BLAMES things not to rely on, or NULL */
    char refused_for[KIN_VT_REASON_SIZE]; /* the reason of the last variant, if that was a refusal */
    int32_t refused_line;
} kin_vt_translation;

/* Pushes the kept values of a new variant (translate.c). NULL, with nothing pushed, if it went over the limit. */
const kin_vt_variant *kin_vt_translate(const kin_vt_call *call, kin_vt_translation *terms);

#endif
