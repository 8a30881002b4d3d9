/*
 * A world's cache of translated functions. A prototype is looked up by its bytecode, so that new closures share it. A
 * prototype has a site for each shape of query. A site has a few variants: translations, each with the guards under
 * which it is valid. A variant without a program is a "refusal". Nothing here refers to a script's closures or tables.
 */
#ifndef KIN_VECTOR_CACHE_H
#define KIN_VECTOR_CACHE_H

#include "bytecode/prototype.h"
#include "lua/refs.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "queries/tier.h"
#include "vector/budget.h"

/* Where an input, which is a value from outside the function, is found. An input's `parent` is an earlier input. */
typedef enum kin_vt_source {
    KIN_VT_SOURCE_FUNCTION, /* the function itself, which is always input 0 */
    KIN_VT_SOURCE_ARGUMENT, /* the trailing argument `index` */
    KIN_VT_SOURCE_UPVALUE,
    KIN_VT_SOURCE_GLOBALS,
    KIN_VT_SOURCE_RAW_EQUAL,      /* whether the parent and the input `index` are one object */
    KIN_VT_SOURCE_TYPE_METATABLE, /* what debug.setmetatable has given all values of the Lua type `index` */
    KIN_VT_SOURCE_METHODS,        /* the methods of the refs of the type `index` */
    KIN_VT_SOURCE_TIME,           /* the world's */
    KIN_VT_SOURCE_FIELD,          /* a field whose string key is stored at KIN_VT_KEPT_KEY */
    KIN_VT_SOURCE_ELEMENT,        /* the key is `index` */
    KIN_VT_SOURCE_LENGTH,
    KIN_VT_SOURCE_KEY_COUNT,
    KIN_VT_SOURCE_METATABLE
} kin_vt_source;

typedef enum kin_vt_class {
    KIN_VT_CLASS_NIL,
    KIN_VT_CLASS_BOOLEAN,
    KIN_VT_CLASS_REAL,
    KIN_VT_CLASS_INTEGER,     /* an integer that a float holds exactly */
    KIN_VT_CLASS_BIG_INTEGER, /* any other integer */
    KIN_VT_CLASS_STRING,
    KIN_VT_CLASS_TABLE,
    KIN_VT_CLASS_INSTANCE, /* a table with a metatable */
    KIN_VT_CLASS_FUNCTION,
    KIN_VT_CLASS_C_FUNCTION,
    KIN_VT_CLASS_USERDATA,
    KIN_VT_CLASS_CDATA,
    KIN_VT_CLASS_OTHER,
    KIN_VT_CLASS_COMPUTED /* a field that an __index function would supply */
} kin_vt_class;

/* What a variant requires of an input besides its class. */
typedef enum kin_vt_pin {
    KIN_VT_PIN_NONE,
    KIN_VT_PIN_VALUE, /* the same number, boolean or string, function prototype, or C function */
    KIN_VT_PIN_LARGE, /* a number whose magnitude is at least half of what it was at translation */
    KIN_VT_PIN_SAME,  /* the same table or closure as the earlier input `value`, which is used instead */
    KIN_VT_PIN_WORLD, /* the query's world */
    KIN_VT_PIN_HANDLE,
    KIN_VT_PIN_REF /* a ref to a component of the type `pinned`; the engine is given its entity */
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
    uint32_t route; /* a hash of its chain of parents and keys, which identifies it across translations */
    /*
     * If the input was added only to compare a table's keys with a key that varies by lane, the `route` of that table.
     * Otherwise 0.
     */
    uint32_t searched;
    kin_lane_value value;
    const void *pinned; /* a prototype or a handle */
} kin_vt_input;

/*
 * Each variant has a Lua table of "kept values", which keeps alive the variant's own userdata, and each input's string
 * key and pinned value. These are the indices into that table.
 */
enum {
    KIN_VT_KEPT_VARIANT = 1
};
#define KIN_VT_KEPT_KEY(input) (2 * (input) + 2)
#define KIN_VT_KEPT_PIN(input) (2 * (input) + 3)

typedef struct kin_vt_used_type {
    kin_type type;
    uint32_t revision;
    bool is_looked_up; /* the function looks it up by entity id, so the query's terms do not cover it */
    bool is_written;   /* the function also writes it by entity id */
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
    bool is_check; /* only errors and extreme values take this exit */
} kin_vt_exit;

/*
 * One translation of a function. After its `input_count` inputs come `advisory_count` more, which only exiting entities
 * read. Results do not depend on those, so they are checked only occasionally, in case a new translation would have
 * fewer exits.
 */
typedef struct kin_vt_variant {
    const kin_vector_program *program; /* NULL for a refusal */
    /*
     * The program for counting exits. It equals `program`, except in a refusal, where it is NULL or a program in which
     * all entities exit.
     */
    const kin_vector_program *survey;
    const kin_vt_exit *exits;
    uint32_t exit_count, advisory_count;
    size_t refused_up_to; /* if not 0, this is a refusal only for walks of up to this many entities */
    bool is_cautious;     /* entities that need an input which kept changing exit (see variants.c) */
    size_t program_size, scratch_size;
    const kin_vt_input *inputs;
    const kin_vt_used_type *types;
    uint32_t input_count, type_count, total_count;
    uint32_t effort; /* the number of instructions that were translated */
    int extra_count;
    kin_vt_path path;
    bool draws;             /* it calls world:random */
    bool is_unfit_for_jobs; /* it depends on the order of entities, or on an `any` field */
    int32_t line;
    char reason[KIN_VT_REASON_SIZE];
} kin_vt_variant;

enum {
    KIN_VT_SITE_VARIANTS = 4
};

/* The ways in which a variant can depend on an input. */
typedef enum kin_vt_reliance {
    KIN_VT_RELIES_ON_CLASS,  /* on its kin_vt_class, or on which function or string it is */
    KIN_VT_RELIES_ON_NUMBER, /* on its numeric value */
    KIN_VT_RELIES_ON_KEYS    /* on all the entries that a search of the table found */
} kin_vt_reliance;

/*
 * Returns a "blame", which records why a variant became invalid. It is a nonzero code that combines the `route` of the
 * input that changed with the way in which the variant relied on that input.
 */
static inline uint32_t kin_vt_blame(uint32_t route, kin_vt_reliance reliance) {
    return route << 2 | (reliance + 1U);
}

enum {
    KIN_VT_SITE_BLAMES = 8
};

/* The variants and statistics of one prototype for one shape of query. */
typedef struct kin_vt_site {
    uint32_t blames[KIN_VT_SITE_BLAMES]; /* what made the latest short-lived variants invalid */
    uint32_t short_lived_count;          /* the number of short-lived variants in a row */
    uint32_t caution_backoff;            /* grows each time that a cautious variant proves slower */
    uint32_t binds;
    uint32_t walks;  /* the number of walks since the last translation */
    int64_t slow;    /* the entities that the engine did not run, in the walks since the last translation */
    size_t entities; /* the number of entities in the latest walk */
    uint32_t effort; /* the estimated instructions, if a translation went over its work limit; else 0 */
    uint32_t shape;
    uint64_t unkept; /* a copy of the prototype's `unkept` */
    int first_key;   /* the key in the prototype's user value of the first variant's table of kept values */
    const kin_vt_variant *variants[KIN_VT_SITE_VARIANTS];
    uint32_t translations;
    uint32_t latest;                  /* the index of the variant whose guards passed last */
    int64_t debt;                     /* the entities to walk before another translation is worth its cost */
    struct kin_tier_history *history; /* owned by the policy in bindings/tiers */
    void *scalar;                     /* owned by the scalar tier */
} kin_vt_site;

/*
 * The vector tier's state in each world. No Lua code runs while the engine does, so all calls can share the arrays
 * `totals` and `inputs`.
 */
typedef struct kin_vt_compiler {
    const kin_dialect *dialect;
    kin_vector_level level;
    bool ignores_budget; /* for specs */
    kin_vt_budget budget;
    uint32_t bindings; /* counts the times that `inputs` and `totals` were filled, to detect a finalizer doing so */
    uint64_t entities, exits, translations;
    void *scratch;
    size_t scratch_size;
    kin_vector_total totals[KIN_VECTOR_MAX_TOTALS];
    kin_lane_value inputs[KIN_VECTOR_MAX_INPUTS];
} kin_vt_compiler;

/* The Lua stack slots that kin_vt_find_site and kin_vt_bind need, besides those for the inputs that are pushed. */
enum {
    KIN_VT_CALL_SLOTS = 16
};

/* A function as `each` is to call it. `function`, `first_extra` and `prototype` are stack indices. */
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

/* Returns the world's compiler, which is set up on first use. */
kin_vt_compiler *kin_vt_compiler_of(lua_State *L, kin_lua_world *world);

/* Pushes the prototype of the call's function, sets `call->prototype`, and returns its site for the query. */
kin_vt_site *kin_vt_find_site(kin_vt_call *call);

/* Returns why the function cannot be compiled now, or NULL if it can. */
const char *kin_vt_find_obstacle(lua_State *L, const kin_lua_query *query, int function);

/* Describes a call, and reserves KIN_VT_CALL_SLOTS on the stack. kin_vt_find_site sets its `prototype`. */
kin_vt_call kin_vt_call_of(lua_State *L, const kin_lua_query *query, int function, int first_extra, int extra_count);

/* ---- Variants (variants.c) ---- */

/*
 * Finds or makes a variant whose guards pass. Pushes the prototype's user value, the variant's table of kept values and
 * then its inputs, and also copies the inputs to the compiler's `inputs` and `totals`. Returns the variant, or NULL,
 * with nothing pushed, if translating must wait (see budget.h). `is_unlimited` translates without waiting. It may
 * raise.
 */
const kin_vt_variant *kin_vt_bind(const kin_vt_call *call, kin_vt_site *site, bool is_unlimited);

/*
 * Records that a walk visits `entities` entities, on whichever tiers. That adds to the world's budget for translating,
 * and reduces the site's `debt`, the entities to walk before it may translate again.
 */
static inline void kin_vt_credit_entities(kin_vt_compiler *compiler, kin_vt_site *site, size_t entities) {
    kin_vt_budget_credit(&compiler->budget, entities);
    site->entities = entities;
    site->debt -= (int64_t)entities;
    site->slow += (int64_t)entities;
}

/*
 * Returns the engine's arguments for running the variant that kin_vt_bind has just returned, whose `survey` must not be
 * NULL. The result holds a pointer to `call`.
 */
kin_vector_run kin_vt_run_of(const kin_vt_call *call, const kin_vt_variant *variant);

/* ---- Inputs (inputs.c). `kept` is the stack index of the kept values, and the inputs lie above it. ---- */

/* Pushes an input's current value without running Lua code. Sets `*value` for the engine, and returns the class. */
kin_vt_class kin_vt_push_input(const kin_vt_call *call, int kept, const kin_vt_input *inputs, uint32_t index,
                               kin_lane_value *value);

/* Returns whether another of the inputs is the same variable or field as the input `index`. */
bool kin_vt_input_has_alias(lua_State *L, int kept, const kin_vt_input *inputs, uint32_t count, uint32_t index);

/*
 * Reads the value at `index` into `*ref`. Returns whether it is a component ref of this world, made since the last
 * load.
 */
bool kin_vt_to_component_ref(const kin_vt_call *call, int index, kin_lua_ref *ref);

/*
 * Pushes the first `count` inputs above the kept values, which must be on top, and checks the variant's guards. Returns
 * whether they pass. If an input has changed, `*failed` is set to it.
 */
bool kin_vt_check_guards(const kin_vt_call *call, int kept, const kin_vt_variant *variant, uint32_t count,
                         const kin_vt_input **failed);

/* Writes the compiler's totals to their variables and fields. */
void kin_vt_write_totals(const kin_vt_call *call, int kept, const kin_vt_variant *variant);

/* Runs the engine over a walk's rows (vector_tier.c). */
extern const kin_tier kin_vector_tier;

/* The options of a translation, and what it reports back. */
typedef struct kin_vt_translation {
    uint32_t work_limit;
    size_t refused_up_to;   /* if not 0, going over the limit gives a refusal for walks of up to this many entities */
    uint32_t work;          /* set to the work that the translation took */
    uint32_t effort;        /* set to the estimated number of instructions, if it went over the limit */
    const uint32_t *blames; /* KIN_VT_SITE_BLAMES codes from kin_vt_blame, for what not to rely on; or NULL */
    char refused_for[KIN_VT_REASON_SIZE]; /* the reason of the last variant, if that was a refusal */
    int32_t refused_line;
} kin_vt_translation;

/*
 * Makes a variant and pushes its table of kept values (translate.c). Returns the variant, or NULL, with nothing pushed,
 * if the translation went over the work limit.
 */
const kin_vt_variant *kin_vt_translate(const kin_vt_call *call, kin_vt_translation *options);

#endif
