/*
 * The translator runs a function's bytecode once, on values that stand for all lanes, and builds the engine's program
 * as it goes. Where lanes part ways it follows each way under a mask, and merges the registers where the ways meet.
 * Lanes that do something else than it can express exit, and the interpreter runs their entities from the start.
 */
#ifndef KIN_COMPILE_TRANSLATOR_H
#define KIN_COMPILE_TRANSLATOR_H

#include "compile/cache.h"

/* A number in each lane. On Lua 5.4 it is a float in some and an integer in the others; on LuaJIT always a float. */
typedef struct kin_number {
    kin_node floats;  /* the mask of the floats */
    kin_node real;    /* in all lanes, with the integers converted */
    kin_node integer; /* in the others */
} kin_number;

/* A step from a total's value when it was read to what will be written back. */
typedef struct kin_total_step {
    const struct kin_total_step *before; /* NULL for the read */
    const struct kin_total_write *seen;  /* the last write before the read */
    kin_fold fold;
    kin_number term;
} kin_total_step;

typedef struct kin_total_write {
    const struct kin_total_write *before;
    kin_node mask;
} kin_total_write;

typedef enum kin_case_kind {
    KIN_CASE_NIL,
    KIN_CASE_FALSE,
    KIN_CASE_TRUE,
    KIN_CASE_NUMBER,
    KIN_CASE_STRING, /* `text`: a constant, or an input that is pinned once it matters */
    KIN_CASE_TEXT,   /* the string in `field` of `entity` */
    KIN_CASE_REF,    /* to `type` of `entity` */
    KIN_CASE_ARRAY,  /* `field` of `entity` */
    KIN_CASE_HANDLE, /* of `field` */
    KIN_CASE_TOTAL,  /* `input`, after `step` */
    KIN_CASE_BUILTIN,
    KIN_CASE_INPUT,     /* a table, function, userdata or the like: see its class */
    KIN_CASE_TEMPORARY, /* a table that the function has made */
    KIN_CASE_UNKNOWN    /* `text` says what it is; an object is in `field` of `entity` */
} kin_case_kind;

typedef struct kin_temporary kin_temporary;

/* What a value is in the lanes of `when`. */
typedef struct kin_case {
    kin_case_kind kind;
    kin_node when;
    kin_number number;
    kin_node entity;
    kin_type type;
    kin_field field;
    uint32_t input;
    kin_builtin builtin;
    bool read_only;
    bool is_looked_up; /* a ref or an array that the query did not pass */
    kin_text text;
    const kin_total_step *step;
    kin_temporary *temporary;
} kin_case;

/* Its cases do not overlap, and cover the lanes that can see it. A merge is worked out only once it is read. */
typedef struct kin_lane_cases {
    const kin_case *cases; /* NULL for a merge that is not */
    uint32_t count;
    uint32_t depth; /* of the merges in it that are yet to be worked out */
    struct kin_lane_cases *sides[2];
    kin_node masks[2];
} * kin_val;

enum {
    KIN_MAX_RESULTS = 16,
    KIN_MAX_USED_TYPES = 128,
    KIN_MAX_EXITS = 128, /* further ones share the last one's number */
    KIN_MAX_CALL_DEPTH = 16
};

/* Collects the results that different lanes reach by different ways. */
typedef struct kin_results {
    int32_t wanted; /* or KIN_ALL_VALUES */
    int32_t count;
    kin_node mask; /* the lanes that have arrived */
    kin_val values[KIN_MAX_RESULTS];
} kin_results;

/* A read of another entity's cell. */
typedef struct kin_lookup {
    const struct kin_lookup *before;
    kin_vector_place place;
    kin_node entity, mask;
    int32_t line;
} kin_lookup;

/* Lanes that have read an input. */
typedef struct kin_reading {
    const struct kin_reading *before;
    kin_node lanes;
} kin_reading;

/* What the translator knows of an input besides. The value, readings and last write hold for one pass. */
typedef struct kin_input_notes {
    kin_text name;
    uint32_t last_child, sibling; /* the inputs that have it as their parent, as a list */
    kin_val value;
    const kin_reading *readings;
    const kin_total_write *last_write;
    bool is_shared; /* it is written, but also used in a way that rules out a total */
} kin_input_notes;

typedef struct kin_translator {
    const kin_call *call;
    lua_State *L;
    const kin_dialect *dialect;
    int anchors; /* the stack index of a table that holds the memory */
    int kept;
    char *memory;
    size_t room, used;

    kin_vector_builder *builder;
    kin_node path; /* the lanes that are being followed */
    kin_val nil, yes, no;
    const kin_lookup *lookups;
    bool again; /* it has learnt something that the pass should have known from the start */
    bool too_large;
    bool over_limit;      /* it would take more work than it may for now */
    double expected_work; /* if so, at least this much */
    kin_translation *terms;
    uint32_t work;         /* without the present builder's */
    kin_node unreachable;  /* the lanes that the pins rule out */
    uint32_t alternatives; /* how many different objects the lanes are indexing */
    uint32_t searched;     /* the route of the table that is being searched, or 0 */

    int depth;
    int hops;                                 /* how many metamethods are being followed */
    int32_t lines[KIN_MAX_CALL_DEPTH + 1];    /* by depth */
    uint32_t callees[KIN_MAX_CALL_DEPTH + 1]; /* their inputs */

    kin_variant variant;
    char last_reason[KIN_REASON_SIZE];
    int32_t last_line;
    kin_exit *exits;
    kin_input *inputs;
    kin_input_notes *notes;
    uint32_t input_capacity;
    kin_used_type types[KIN_MAX_USED_TYPES];
} kin_translator;

static inline bool kin_same_texts(kin_text a, kin_text b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.bytes, b.bytes, a.length) == 0);
}

static inline bool kin_is_named(kin_text text, const char *name) {
    return kin_same_texts(text, (kin_text){name, strlen(name)});
}

/* KIN_CLASS_OTHER unless it is an input. */
static inline kin_class kin_class_of(const kin_translator *t, const kin_case *c) {
    return c->kind == KIN_CASE_INPUT ? t->inputs[c->input].class : KIN_CLASS_OTHER;
}

static inline bool kin_is_table(const kin_translator *t, const kin_case *c) {
    const kin_class class = kin_class_of(t, c);
    return c->kind == KIN_CASE_TEMPORARY || class == KIN_CLASS_TABLE || class == KIN_CLASS_INSTANCE;
}

/* Whether not even its type is known. */
static inline bool kin_is_opaque(const kin_translator *t, const kin_case *c) {
    return c->kind == KIN_CASE_UNKNOWN || kin_class_of(t, c) == KIN_CLASS_COMPUTED;
}

/* ---- Lanes and values (values.c) ---- */

/* Zeroed, and gone with the translation. */
void *kin_take_memory(kin_translator *t, size_t size);

void kin_follow(kin_translator *t, kin_node path);

static inline uint32_t kin_work_done(const kin_translator *t) {
    return t->work + kin_vector_work(t->builder);
}

/* Ends the translation if it will come to more work than it may. */
static inline void kin_expect_work(kin_translator *t, double work) {
    t->too_large |= work > KIN_MAX_TRANSLATION_WORK;
    t->over_limit |= work > t->terms->work_limit;
    if (work > t->expected_work) t->expected_work = work;
}

static inline bool kin_has_stopped(kin_translator *t) {
    kin_expect_work(t, kin_work_done(t));
    return t->again || t->too_large || t->over_limit || kin_vector_is_full(t->builder);
}

/* The lanes of the path that are in `mask` leave it, for a reason that `explain` gives. */
#if defined(__GNUC__) && !defined(_WIN32)
__attribute__((format(printf, 3, 4)))
#endif
void kin_leave(kin_translator *t, kin_node mask, const char *format, ...);

/* The same for lanes that raise an error, or meet a freak value. The function still counts as compiled whole. */
void kin_check(kin_translator *t, kin_node failing);

/* All lanes in which the value is this case leave: `action` ("indexes") does not compile for it. */
void kin_reject(kin_translator *t, const kin_case *c, const char *action);

/* The cases of a value that are possible on the path. */
kin_val kin_cases(kin_translator *t, kin_val value);

/* Runs its body for each of them, on the path narrowed to it. Afterwards the path is to be set anew. */
#define KIN_FOR_CASES(t, c, value)                                                                                     \
    for (kin_case_walk c##_walk = {kin_cases(t, value), (t)->path, 0}; kin_next_case(t, &c##_walk, &(c));)

typedef struct kin_case_walk {
    kin_val value;
    kin_node path;
    uint32_t next;
} kin_case_walk;

bool kin_next_case(kin_translator *t, kin_case_walk *walk, const kin_case **c);

kin_val kin_single(kin_translator *t, kin_case c);
kin_val kin_unknown(kin_translator *t, const char *what);
kin_val kin_merge(kin_translator *t, kin_val a, kin_node a_mask, kin_val b, kin_node b_mask);

/* `a` in the lanes of the mask, and `b` in the rest of the path. */
kin_val kin_either(kin_translator *t, kin_node mask, kin_val a, kin_val b);

/* The lanes in which a value is of one kind, such as nil, that takes a single case. */
kin_node kin_lanes_of(kin_translator *t, kin_val value, kin_case_kind kind);

/* The mask of the lanes in which it is neither nil nor false. */
kin_node kin_truth(kin_translator *t, kin_val value);

kin_node kin_equal(kin_translator *t, kin_val a, kin_val b);

/* The lanes of the path arrive with these results. */
void kin_deliver(kin_translator *t, kin_results *results, const kin_val *values, int32_t count);

static inline void kin_deliver_one(kin_translator *t, kin_results *results, kin_val value) {
    kin_deliver(t, results, &value, 1);
}

/* Follows the lanes that have arrived, and returns their first result. */
kin_val kin_collect(kin_translator *t, const kin_results *results);

static inline kin_node kin_apply(kin_translator *t, kin_vector_op op, kin_node a, kin_node b) {
    return kin_vector_apply(t->builder, op, a, b);
}

static inline kin_node kin_both(kin_translator *t, kin_node a, kin_node b) {
    return kin_vector_and(t->builder, a, b);
}

static inline kin_node kin_unless(kin_translator *t, kin_node mask) {
    return kin_vector_not(t->builder, mask);
}

/* ---- Numbers (numbers.c) ---- */

kin_number kin_float(kin_node real);

/* An I64 node as the runtime would have it. */
kin_number kin_whole(kin_translator *t, kin_node integer);

kin_val kin_number_value(kin_translator *t, kin_number number);
kin_val kin_integer_value(kin_translator *t, int64_t value);
kin_number kin_select_number(kin_translator *t, kin_node mask, kin_number a, kin_number b);

/* Lanes in which it is something else leave. */
kin_number kin_to_number(kin_translator *t, kin_val value, const char *action);

/* Lanes in which it is no whole number from `min` to `max` fail a check. */
kin_node kin_to_integer(kin_translator *t, kin_number number, int64_t min, int64_t max);

/* `opcode` is one from KIN_CODE_ADD to KIN_CODE_BIT_NOT; and for kin_compare, EQUAL, LESS or LESS_EQUAL. */
kin_number kin_calculate(kin_translator *t, kin_opcode opcode, kin_number a, kin_number b);
kin_node kin_compare(kin_translator *t, kin_opcode opcode, kin_number a, kin_number b);

/* ---- Operators (operators.c). Lanes in which an operand is of another kind leave. ---- */

kin_val kin_arithmetic(kin_translator *t, kin_opcode opcode, kin_val b, kin_val c);
kin_node kin_order(kin_translator *t, kin_opcode opcode, kin_val b, kin_val c);
kin_val kin_concatenate(kin_translator *t, const kin_val *values, int32_t count);

/* ---- Upvalues, globals and totals (outside.c) ---- */

/* Finds or adds an input. `key` is a field's. */
uint32_t kin_find_input(kin_translator *t, kin_source source, uint32_t parent, int32_t index, kin_text key);
kin_val kin_input_value(kin_translator *t, uint32_t index);

/* A string or an index. */
typedef struct kin_table_key {
    kin_text text; /* NULL for an index */
    int32_t index;
} kin_table_key;

/* Finds or adds the input for a table's field. */
uint32_t kin_find_field(kin_translator *t, uint32_t table, kin_table_key key, bool is_raw);

static inline int kin_input_slot(const kin_translator *t, uint32_t input) {
    return t->kept + 1 + (int)input;
}

/* Whether the variant is not to rely on an input in this way, since that has kept changing. */
bool kin_is_unstable(kin_translator *t, uint32_t route, kin_reliance reliance);

/*
 * These make the variant depend on what is uniform, and return what it is now. A number or a node stays as it is if it
 * is not uniform, or is unstable.
 */
kin_node kin_pin_node(kin_translator *t, kin_node node);
kin_number kin_pin_number(kin_translator *t, kin_number number);
kin_text kin_pin_string(kin_translator *t, const kin_case *string);

/* Assigns to an upvalue or to a table's field. */
void kin_write_input(kin_translator *t, uint32_t index, kin_val value);

/* A total after one more step, or NULL if `total` is not one. */
kin_val kin_step_total(kin_translator *t, kin_val total, kin_fold fold, kin_val term);

/* ---- Guards (guards.c) ---- */

/*
 * Keeps only the inputs that must be checked, in their final order, and pushes their table of kept values. `staying`
 * are the lanes that do not exit. Returns each input's new index, for kin_vector_renumber_inputs.
 */
const uint32_t *kin_choose_guards(kin_translator *t, kin_node staying);

/* ---- Tables outside the function (tables.c) ---- */

bool kin_to_table_index(double real, int32_t *index);

/* The lanes in which `key`, which is no constant string, is the known one. */
kin_node kin_key_matches(kin_translator *t, const kin_case *key, kin_table_key known);

kin_val kin_table_get(kin_translator *t, uint32_t table, const kin_case *key, bool is_raw);
void kin_table_set(kin_translator *t, uint32_t table, const kin_case *key, kin_val value);

/* ---- The tables that the function makes (temporaries.c). None of these heeds a metatable. ---- */

kin_val kin_temporary_new(kin_translator *t);
kin_val kin_temporary_get(kin_translator *t, kin_temporary *table, const kin_case *key);
void kin_temporary_set(kin_translator *t, kin_temporary *table, const kin_case *key, kin_val value);
kin_val kin_temporary_length(kin_translator *t, kin_temporary *table);
kin_val kin_temporary_metatable(kin_translator *t, kin_temporary *table);
void kin_temporary_set_metatable(kin_translator *t, kin_temporary *table, kin_val metatable);

/* ---- Metatables (metatables.c) ---- */

/* These return the lanes in which a value is a table, and in which its metatable has the field. */
kin_node kin_table_lanes(kin_translator *t, kin_val value);
kin_node kin_has_metamethod(kin_translator *t, kin_val value, const char *name);

/* Returns a table's `own` value for a key, and where that is nil what __index gives. */
kin_val kin_inherit(kin_translator *t, const kin_case *table, const kin_case *key, kin_val own);

void kin_assign_to_temporary(kin_translator *t, const kin_case *table, const kin_case *key, kin_val value);

/* Does arithmetic, LESS or LESS_EQUAL where an operand is a table. */
kin_val kin_apply_metamethod(kin_translator *t, kin_opcode opcode, kin_val a, kin_val b);

/* Compares tables and functions. */
kin_node kin_objects_equal(kin_translator *t, const kin_case *a, const kin_case *b);

kin_val kin_table_length(kin_translator *t, const kin_case *table);
void kin_call_table(kin_translator *t, const kin_case *table, const kin_val *arguments, int32_t count,
                    kin_results *results);

/* The library's functions of the same names. */
kin_val kin_get_metatable(kin_translator *t, kin_val value);
void kin_set_metatable(kin_translator *t, kin_val table, kin_val metatable);
kin_val kin_raw_get(kin_translator *t, kin_val table, kin_val key);
void kin_raw_set(kin_translator *t, kin_val table, kin_val key, kin_val value);

/* ---- Fields and indexing (access.c) ---- */

/* Ask each time, since a finalizer may have closed the world or moved its arrays. */
kin_world *kin_core_of(kin_translator *t);
kin_column kin_column_of(kin_translator *t, kin_field field);

/* Makes the variant depend on how the type is declared. */
kin_used_type *kin_use_type(kin_translator *t, kin_type type, bool is_looked_up);

/* 0 if there is none. */
kin_field kin_field_named(kin_translator *t, kin_type type, kin_text name);

kin_val kin_read_field(kin_translator *t, const kin_case *ref, kin_field field);
void kin_write_field(kin_translator *t, const kin_case *ref, kin_field field, kin_val value);

/* What world:get gives for a type that the ref's entity has. */
kin_val kin_type_value(kin_translator *t, const kin_lua_handle *type, const kin_case *ref);
bool kin_has_view(const kin_lua_handle *type);

kin_val kin_get_case(kin_translator *t, const kin_case *object, const kin_case *key);
kin_val kin_get_index(kin_translator *t, kin_val object, kin_val key);
void kin_set_index(kin_translator *t, kin_val object, kin_val key, kin_val value);
kin_val kin_length(kin_translator *t, kin_val object);

/* What the query passes. */
kin_val kin_argument_value(kin_translator *t, const kin_lua_argument *argument);

/* Whether a string field holds the text. */
kin_node kin_text_is(kin_translator *t, const kin_case *field, kin_text text);

/* Whether an object is neither nil nor false. */
kin_node kin_object_is_true(kin_translator *t, const kin_case *object);

/* Makes lanes exit that read a cell while a store to it is pending. */
void kin_guard_lookups(kin_translator *t);

/* ---- The world, handles and kept refs (lookups.c) ---- */

kin_val kin_index_userdata(kin_translator *t, const kin_case *object, const kin_case *key);
kin_val kin_call_world(kin_translator *t, kin_builtin method, const kin_val *arguments, int32_t count);

/* ---- Calls (library.c, flow.c) ---- */

void kin_call_builtin(kin_translator *t, kin_builtin builtin, const kin_val *values, int32_t count,
                      kin_results *results);

void kin_call_value(kin_translator *t, kin_val function, const kin_val *arguments, int32_t count, kin_results *results);

/* Inlines the Lua function that is an input. */
void kin_inline(kin_translator *t, uint32_t function, const kin_val *arguments, int32_t count, kin_results *results);

#endif
