/*
 * The translator runs a function's bytecode once, on values that stand for all lanes, and builds the engine's program
 * as it goes. Where lanes part ways it follows each way under a mask, and merges the registers where the ways meet.
 * Lanes that do something else than it can express exit, and the interpreter runs their entities from the start.
 * The prefix `kin_vt_` stands for "vector translator".
 */
#ifndef KIN_VECTOR_TRANSLATOR_H
#define KIN_VECTOR_TRANSLATOR_H

#include <string.h>

#include "lua/handles.h"
#include "queries/query_object.h"
#include "vector/cache.h"

/* A number in each lane. On Lua 5.4 it is a float in some and an integer in the others; on LuaJIT always a float. */
typedef struct kin_vt_number {
    kin_node floats;  /* the mask of the floats */
    kin_node real;    /* in all lanes, with the integers converted */
    kin_node integer; /* in the others */
} kin_vt_number;

/* A step from a total's value when it was read to what will be written back. */
typedef struct kin_vt_total_step {
    const struct kin_vt_total_step *before; /* NULL for the read */
    const struct kin_vt_total_write *seen;  /* the last write before the read */
    kin_fold fold;
    kin_vt_number term;
} kin_vt_total_step;

typedef struct kin_vt_total_write {
    const struct kin_vt_total_write *before;
    kin_node mask;
} kin_vt_total_write;

typedef enum kin_vt_case_kind {
    KIN_VT_CASE_NIL,
    KIN_VT_CASE_FALSE,
    KIN_VT_CASE_TRUE,
    KIN_VT_CASE_NUMBER,
    KIN_VT_CASE_STRING, /* `text`: a constant, or an input that is pinned once it matters */
    KIN_VT_CASE_TEXT,   /* the string in `field` of `entity` */
    KIN_VT_CASE_REF,    /* to `type` of `entity` */
    KIN_VT_CASE_ARRAY,  /* `field` of `entity` */
    KIN_VT_CASE_HANDLE, /* of `field` */
    KIN_VT_CASE_TOTAL,  /* `input`, after `step` */
    KIN_VT_CASE_BUILTIN,
    KIN_VT_CASE_INPUT,     /* a table, function, userdata or the like: see its class */
    KIN_VT_CASE_TEMPORARY, /* a table that the function has made */
    KIN_VT_CASE_UNKNOWN    /* `text` says what it is; an object is in `field` of `entity` */
} kin_vt_case_kind;

typedef struct kin_vt_temporary kin_vt_temporary;

/* What a value is in the lanes of `when`. */
typedef struct kin_vt_case {
    kin_vt_case_kind kind;
    kin_node when;
    kin_vt_number number;
    kin_node entity;
    kin_type type;
    kin_field field;
    uint32_t input;
    kin_builtin builtin;
    bool read_only;
    bool is_looked_up; /* a ref or an array that the query did not pass */
    kin_text text;
    const kin_vt_total_step *step;
    kin_vt_temporary *temporary;
} kin_vt_case;

/* Its cases do not overlap, and cover the lanes that can see it. A merge is worked out only once it is read. */
typedef struct kin_vt_lane_cases {
    const kin_vt_case *cases; /* NULL for a merge that is not */
    uint32_t count;
    uint32_t depth; /* of the merges in it that are yet to be worked out */
    struct kin_vt_lane_cases *sides[2];
    kin_node masks[2];
} * kin_vt_val;

enum {
    KIN_VT_MAX_RESULTS = 16,
    KIN_VT_MAX_USED_TYPES = 128,
    KIN_VT_MAX_EXITS = 128, /* further ones share the last one's number */
    KIN_VT_MAX_CALL_DEPTH = 16
};

/* Collects the results that different lanes reach by different ways. */
typedef struct kin_vt_results {
    int32_t wanted; /* or KIN_ALL_VALUES */
    int32_t count;
    kin_node mask; /* the lanes that have arrived */
    kin_vt_val values[KIN_VT_MAX_RESULTS];
} kin_vt_results;

/* A read of another entity's cell. */
typedef struct kin_vt_lookup {
    const struct kin_vt_lookup *before;
    kin_vector_place place;
    kin_node entity, mask;
    int32_t line;
} kin_vt_lookup;

/* Lanes that have read an input. */
typedef struct kin_vt_reading {
    const struct kin_vt_reading *before;
    kin_node lanes;
} kin_vt_reading;

/* What the translator knows of an input besides. The value, readings and last write hold for one pass. */
typedef struct kin_vt_input_notes {
    kin_text name;
    uint32_t last_child, sibling; /* the inputs that have it as their parent, as a list */
    kin_vt_val value;
    const kin_vt_reading *readings;
    const kin_vt_total_write *last_write;
    bool is_shared; /* it is written, but also used in a way that rules out a total */
} kin_vt_input_notes;

typedef struct kin_vt_translator {
    const kin_vt_call *call;
    lua_State *L;
    const kin_dialect *dialect;
    int anchors; /* the stack index of a table that holds the memory */
    int kept;
    char *memory;
    size_t room, used;

    kin_vector_builder *builder;
    kin_node path; /* the lanes that are being followed */
    kin_vt_val nil, yes, no;
    const kin_vt_lookup *lookups;
    bool again; /* it has learnt something that the pass should have known from the start */
    bool too_large;
    bool over_limit;      /* it would take more work than it may for now */
    double expected_work; /* if so, at least this much */
    kin_vt_translation *terms;
    uint32_t work;         /* without the present builder's */
    kin_node unreachable;  /* the lanes that the pins rule out */
    uint32_t alternatives; /* how many different objects the lanes are indexing */
    uint32_t searched;     /* the route of the table that is being searched, or 0 */

    int depth;
    int hops;                                    /* how many metamethods are being followed */
    int32_t lines[KIN_VT_MAX_CALL_DEPTH + 1];    /* by depth */
    uint32_t callees[KIN_VT_MAX_CALL_DEPTH + 1]; /* their inputs */

    kin_vt_variant variant;
    char last_reason[KIN_VT_REASON_SIZE];
    int32_t last_line;
    kin_vt_exit *exits;
    kin_vt_input *inputs;
    kin_vt_input_notes *notes;
    uint32_t input_capacity;
    kin_vt_used_type types[KIN_VT_MAX_USED_TYPES];
} kin_vt_translator;

static inline bool kin_vt_same_texts(kin_text a, kin_text b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.bytes, b.bytes, a.length) == 0);
}

static inline bool kin_vt_is_named(kin_text text, const char *name) {
    return kin_vt_same_texts(text, (kin_text){name, strlen(name)});
}

/* KIN_VT_CLASS_OTHER unless it is an input. */
static inline kin_vt_class kin_vt_class_of(const kin_vt_translator *t, const kin_vt_case *c) {
    return c->kind == KIN_VT_CASE_INPUT ? t->inputs[c->input].class : KIN_VT_CLASS_OTHER;
}

static inline bool kin_vt_is_table(const kin_vt_translator *t, const kin_vt_case *c) {
    const kin_vt_class class = kin_vt_class_of(t, c);
    return c->kind == KIN_VT_CASE_TEMPORARY || class == KIN_VT_CLASS_TABLE || class == KIN_VT_CLASS_INSTANCE;
}

/* Whether not even its type is known. */
static inline bool kin_vt_is_opaque(const kin_vt_translator *t, const kin_vt_case *c) {
    return c->kind == KIN_VT_CASE_UNKNOWN || kin_vt_class_of(t, c) == KIN_VT_CLASS_COMPUTED;
}

/* ---- Lanes and values (lane_values.c) ---- */

/* Zeroed, and gone with the translation. */
void *kin_vt_take_memory(kin_vt_translator *t, size_t size);

void kin_vt_follow(kin_vt_translator *t, kin_node path);

static inline uint32_t kin_vt_work_done(const kin_vt_translator *t) {
    return t->work + kin_vector_work(t->builder);
}

/* Ends the translation if it will come to more work than it may. */
static inline void kin_vt_expect_work(kin_vt_translator *t, double work) {
    t->too_large |= work > KIN_VT_MAX_TRANSLATION_WORK;
    t->over_limit |= work > t->terms->work_limit;
    if (work > t->expected_work) t->expected_work = work;
}

static inline bool kin_vt_has_stopped(kin_vt_translator *t) {
    kin_vt_expect_work(t, kin_vt_work_done(t));
    return t->again || t->too_large || t->over_limit || kin_vector_is_full(t->builder);
}

/* The lanes of the path that are in `mask` leave it, for a reason that `explain` gives. */
#if defined(__GNUC__) && !defined(_WIN32)
__attribute__((format(printf, 3, 4)))
#endif
void kin_vt_leave(kin_vt_translator *t, kin_node mask, const char *format, ...);

/* The same for lanes that raise an error, or meet a freak value. The function still counts as compiled whole. */
void kin_vt_check(kin_vt_translator *t, kin_node failing);

/* All lanes in which the value is this case leave: `action` ("indexes") does not compile for it. */
void kin_vt_reject(kin_vt_translator *t, const kin_vt_case *c, const char *action);

/* The cases of a value that are possible on the path. */
kin_vt_val kin_vt_cases(kin_vt_translator *t, kin_vt_val value);

/* Runs its body for each of them, on the path narrowed to it. Afterwards the path is to be set anew. */
#define KIN_VT_FOR_CASES(t, c, value)                                                                                  \
    for (kin_vt_case_walk c##_walk = {kin_vt_cases(t, value), (t)->path, 0}; kin_vt_next_case(t, &c##_walk, &(c));)

typedef struct kin_vt_case_walk {
    kin_vt_val value;
    kin_node path;
    uint32_t next;
} kin_vt_case_walk;

bool kin_vt_next_case(kin_vt_translator *t, kin_vt_case_walk *walk, const kin_vt_case **c);

kin_vt_val kin_vt_single(kin_vt_translator *t, kin_vt_case c);
kin_vt_val kin_vt_unknown(kin_vt_translator *t, const char *what);
kin_vt_val kin_vt_merge(kin_vt_translator *t, kin_vt_val a, kin_node a_mask, kin_vt_val b, kin_node b_mask);

/* `a` in the lanes of the mask, and `b` in the rest of the path. */
kin_vt_val kin_vt_either(kin_vt_translator *t, kin_node mask, kin_vt_val a, kin_vt_val b);

/* The lanes in which a value is of one kind, such as nil, that takes a single case. */
kin_node kin_vt_lanes_of(kin_vt_translator *t, kin_vt_val value, kin_vt_case_kind kind);

/* The mask of the lanes in which it is neither nil nor false. */
kin_node kin_vt_truth(kin_vt_translator *t, kin_vt_val value);

kin_node kin_vt_equal(kin_vt_translator *t, kin_vt_val a, kin_vt_val b);

/* The lanes of the path arrive with these results. */
void kin_vt_deliver(kin_vt_translator *t, kin_vt_results *results, const kin_vt_val *values, int32_t count);

static inline void kin_vt_deliver_one(kin_vt_translator *t, kin_vt_results *results, kin_vt_val value) {
    kin_vt_deliver(t, results, &value, 1);
}

/* Follows the lanes that have arrived, and returns their first result. */
kin_vt_val kin_vt_collect(kin_vt_translator *t, const kin_vt_results *results);

static inline kin_node kin_vt_apply(kin_vt_translator *t, kin_vector_op op, kin_node a, kin_node b) {
    return kin_vector_apply(t->builder, op, a, b);
}

static inline kin_node kin_vt_both(kin_vt_translator *t, kin_node a, kin_node b) {
    return kin_vector_and(t->builder, a, b);
}

static inline kin_node kin_vt_unless(kin_vt_translator *t, kin_node mask) {
    return kin_vector_not(t->builder, mask);
}

/* ---- Numbers (numbers.c) ---- */

kin_vt_number kin_vt_float(kin_node real);

/* An I64 node as the runtime would have it. */
kin_vt_number kin_vt_whole(kin_vt_translator *t, kin_node integer);

kin_vt_val kin_vt_number_value(kin_vt_translator *t, kin_vt_number number);
kin_vt_val kin_vt_integer_value(kin_vt_translator *t, int64_t value);
kin_vt_number kin_vt_select_number(kin_vt_translator *t, kin_node mask, kin_vt_number a, kin_vt_number b);

/* Lanes in which it is something else leave. */
kin_vt_number kin_vt_to_number(kin_vt_translator *t, kin_vt_val value, const char *action);

/* Lanes in which it is no whole number from `min` to `max` fail a check. */
kin_node kin_vt_to_integer(kin_vt_translator *t, kin_vt_number number, int64_t min, int64_t max);

/* `opcode` is one from KIN_CODE_ADD to KIN_CODE_BIT_NOT; and for kin_vt_compare, EQUAL, LESS or LESS_EQUAL. */
kin_vt_number kin_vt_calculate(kin_vt_translator *t, kin_opcode opcode, kin_vt_number a, kin_vt_number b);
kin_node kin_vt_compare(kin_vt_translator *t, kin_opcode opcode, kin_vt_number a, kin_vt_number b);

/* ---- Operators (operators.c). Lanes in which an operand is of another kind leave. ---- */

kin_vt_val kin_vt_arithmetic(kin_vt_translator *t, kin_opcode opcode, kin_vt_val b, kin_vt_val c);
kin_node kin_vt_order(kin_vt_translator *t, kin_opcode opcode, kin_vt_val b, kin_vt_val c);
kin_vt_val kin_vt_concatenate(kin_vt_translator *t, const kin_vt_val *values, int32_t count);

/* ---- Upvalues, globals and totals (outside.c) ---- */

/* Finds or adds an input. `key` is a field's. */
uint32_t kin_vt_find_input(kin_vt_translator *t, kin_vt_source source, uint32_t parent, int32_t index, kin_text key);
kin_vt_val kin_vt_input_value(kin_vt_translator *t, uint32_t index);

/* A string or an index. */
typedef struct kin_vt_table_key {
    kin_text text; /* NULL for an index */
    int32_t index;
} kin_vt_table_key;

/* Finds or adds the input for a table's field. */
uint32_t kin_vt_find_field(kin_vt_translator *t, uint32_t table, kin_vt_table_key key, bool is_raw);

static inline int kin_vt_input_slot(const kin_vt_translator *t, uint32_t input) {
    return t->kept + 1 + (int)input;
}

/* Whether the variant is not to rely on an input in this way, since that has kept changing. */
bool kin_vt_is_unstable(kin_vt_translator *t, uint32_t route, kin_vt_reliance reliance);

/*
 * These make the variant depend on what is uniform, and return what it is now. A number or a node stays as it is if it
 * is not uniform, or is unstable.
 */
kin_node kin_vt_pin_node(kin_vt_translator *t, kin_node node);
kin_vt_number kin_vt_pin_number(kin_vt_translator *t, kin_vt_number number);
kin_text kin_vt_pin_string(kin_vt_translator *t, const kin_vt_case *string);

/* Assigns to an upvalue or to a table's field. */
void kin_vt_write_input(kin_vt_translator *t, uint32_t index, kin_vt_val value);

/* A total after one more step, or NULL if `total` is not one. */
kin_vt_val kin_vt_step_total(kin_vt_translator *t, kin_vt_val total, kin_fold fold, kin_vt_val term);

/* ---- Guards (guards.c) ---- */

/*
 * Keeps only the inputs that must be checked, in their final order, and pushes their table of kept values. `staying`
 * are the lanes that do not exit. Returns each input's new index, for kin_vector_renumber_inputs.
 */
const uint32_t *kin_vt_choose_guards(kin_vt_translator *t, kin_node staying);

/* ---- Tables outside the function (tables.c) ---- */

bool kin_vt_to_table_index(double real, int32_t *index);

/* The lanes in which `key`, which is no constant string, is the known one. */
kin_node kin_vt_key_matches(kin_vt_translator *t, const kin_vt_case *key, kin_vt_table_key known);

kin_vt_val kin_vt_table_get(kin_vt_translator *t, uint32_t table, const kin_vt_case *key, bool is_raw);
void kin_vt_table_set(kin_vt_translator *t, uint32_t table, const kin_vt_case *key, kin_vt_val value);

/* ---- The tables that the function makes (temporaries.c). None of these heeds a metatable. ---- */

kin_vt_val kin_vt_temporary_new(kin_vt_translator *t);
kin_vt_val kin_vt_temporary_get(kin_vt_translator *t, kin_vt_temporary *table, const kin_vt_case *key);
void kin_vt_temporary_set(kin_vt_translator *t, kin_vt_temporary *table, const kin_vt_case *key, kin_vt_val value);
kin_vt_val kin_vt_temporary_length(kin_vt_translator *t, kin_vt_temporary *table);
kin_vt_val kin_vt_temporary_metatable(kin_vt_translator *t, kin_vt_temporary *table);
void kin_vt_temporary_set_metatable(kin_vt_translator *t, kin_vt_temporary *table, kin_vt_val metatable);

/* ---- Metatables (metatables.c) ---- */

/* These return the lanes in which a value is a table, and in which its metatable has the field. */
kin_node kin_vt_table_lanes(kin_vt_translator *t, kin_vt_val value);
kin_node kin_vt_has_metamethod(kin_vt_translator *t, kin_vt_val value, const char *name);

/* Returns a table's `own` value for a key, and where that is nil what __index gives. */
kin_vt_val kin_vt_inherit(kin_vt_translator *t, const kin_vt_case *table, const kin_vt_case *key, kin_vt_val own);

void kin_vt_assign_to_temporary(kin_vt_translator *t, const kin_vt_case *table, const kin_vt_case *key,
                                kin_vt_val value);

/* Does arithmetic, LESS or LESS_EQUAL where an operand is a table. */
kin_vt_val kin_vt_apply_metamethod(kin_vt_translator *t, kin_opcode opcode, kin_vt_val a, kin_vt_val b);

/* Compares tables and functions. */
kin_node kin_vt_objects_equal(kin_vt_translator *t, const kin_vt_case *a, const kin_vt_case *b);

kin_vt_val kin_vt_table_length(kin_vt_translator *t, const kin_vt_case *table);
void kin_vt_call_table(kin_vt_translator *t, const kin_vt_case *table, const kin_vt_val *arguments, int32_t count,
                       kin_vt_results *results);

/* The library's functions of the same names. */
kin_vt_val kin_vt_get_metatable(kin_vt_translator *t, kin_vt_val value);
void kin_vt_set_metatable(kin_vt_translator *t, kin_vt_val table, kin_vt_val metatable);
kin_vt_val kin_vt_raw_get(kin_vt_translator *t, kin_vt_val table, kin_vt_val key);
void kin_vt_raw_set(kin_vt_translator *t, kin_vt_val table, kin_vt_val key, kin_vt_val value);

/* ---- Fields and indexing (field_access.c) ---- */

/* Ask each time, since a finalizer may have closed the world or moved its arrays. */
kin_world *kin_vt_core_of(kin_vt_translator *t);
kin_column kin_vt_column_of(kin_vt_translator *t, kin_field field);

/* Makes the variant depend on how the type is declared. */
kin_vt_used_type *kin_vt_use_type(kin_vt_translator *t, kin_type type, bool is_looked_up);

/* 0 if there is none. */
kin_field kin_vt_field_named(kin_vt_translator *t, kin_type type, kin_text name);

kin_vt_val kin_vt_read_field(kin_vt_translator *t, const kin_vt_case *ref, kin_field field);
void kin_vt_write_field(kin_vt_translator *t, const kin_vt_case *ref, kin_field field, kin_vt_val value);

/* What world:get gives for a type that the ref's entity has. */
kin_vt_val kin_vt_type_value(kin_vt_translator *t, const kin_lua_handle *type, const kin_vt_case *ref);
bool kin_vt_has_view(const kin_lua_handle *type);

kin_vt_val kin_vt_get_case(kin_vt_translator *t, const kin_vt_case *object, const kin_vt_case *key);
kin_vt_val kin_vt_get_index(kin_vt_translator *t, kin_vt_val object, kin_vt_val key);
void kin_vt_set_index(kin_vt_translator *t, kin_vt_val object, kin_vt_val key, kin_vt_val value);
kin_vt_val kin_vt_length(kin_vt_translator *t, kin_vt_val object);

/* What the query passes. */
kin_vt_val kin_vt_argument_value(kin_vt_translator *t, const kin_lua_argument *argument);

/* Whether a string field holds the text. */
kin_node kin_vt_text_is(kin_vt_translator *t, const kin_vt_case *field, kin_text text);

/* Whether an object is neither nil nor false. */
kin_node kin_vt_object_is_true(kin_vt_translator *t, const kin_vt_case *object);

/* Makes lanes exit that read a cell while a store to it is pending. */
void kin_vt_guard_lookups(kin_vt_translator *t);

/* ---- The world, handles and kept refs (lookups.c) ---- */

kin_vt_val kin_vt_index_userdata(kin_vt_translator *t, const kin_vt_case *object, const kin_vt_case *key);
kin_vt_val kin_vt_call_world(kin_vt_translator *t, kin_builtin method, const kin_vt_val *arguments, int32_t count);

/* ---- Calls (library.c, flow.c) ---- */

void kin_vt_call_builtin(kin_vt_translator *t, kin_builtin builtin, const kin_vt_val *values, int32_t count,
                         kin_vt_results *results);

void kin_vt_call_value(kin_vt_translator *t, kin_vt_val function, const kin_vt_val *arguments, int32_t count,
                       kin_vt_results *results);

/* Inlines the Lua function that is an input. */
void kin_vt_inline(kin_vt_translator *t, uint32_t function, const kin_vt_val *arguments, int32_t count,
                   kin_vt_results *results);

#endif
