/*
 * The translator runs a function's bytecode once, on symbolic values that stand for all lanes, and builds the engine's
 * program as it goes. At a branch it follows each side under a mask, and it merges the registers where the sides meet.
 * The "path" is the mask of the lanes that it is following. Lanes that do something that it cannot express exit, and
 * another tier runs their entities from the start. The prefix `kin_vt_` stands for "vector translator".
 */
#ifndef KIN_VECTOR_TRANSLATOR_H
#define KIN_VECTOR_TRANSLATOR_H

#include <string.h>

#include "kin/unstable/text.h"
#include "lua/handles.h"
#include "queries/query_object.h"
#include "vector/cache.h"

/* A number in each lane. On Lua 5.4 it is a float in some and an integer in the others; on LuaJIT always a float. */
typedef struct kin_vt_number {
    kin_node floats;  /* the mask of the lanes that hold a float */
    kin_node real;    /* the value in all lanes, with the integers converted */
    kin_node integer; /* the value in the lanes outside `floats` */
} kin_vt_number;

/* One operation in the chain from reading a total to writing it back. */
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
    KIN_VT_CASE_STRING, /* `text`: a constant, or an input that is pinned when its contents are used */
    KIN_VT_CASE_TEXT,   /* the string in `field` of `entity`, or the value of an enum (enum_fields.c) */
    KIN_VT_CASE_REF,    /* a ref to `type` of `entity`; for a link type, `entity` numbers the record */
    KIN_VT_CASE_ARRAY,  /* the array in `field` of `entity` */
    KIN_VT_CASE_HANDLE, /* the handle of `field` */
    KIN_VT_CASE_TOTAL,  /* the total `input`, after `step` */
    KIN_VT_CASE_BUILTIN,
    KIN_VT_CASE_INPUT,     /* a table, function, userdata or the like: see its class */
    KIN_VT_CASE_TEMPORARY, /* a table that the function has made */
    /*
     * A value that cannot be used, which `text` describes. If it is the value of an object type, it is stored in
     * `field` of `entity`.
     */
    KIN_VT_CASE_UNKNOWN
} kin_vt_case_kind;

typedef struct kin_vt_temporary kin_vt_temporary;

/* A symbolic value may be of different kinds in different lanes. A "case" is what it is in the lanes of `when`. */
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

/*
 * A symbolic value: a set of disjoint cases that cover all the lanes that can read it. A merge of two values holds only
 * their `sides` and `masks` until it is first read.
 */
typedef struct kin_vt_lane_cases {
    const kin_vt_case *cases; /* NULL for a merge that has not been resolved */
    uint32_t count;
    uint32_t depth; /* how deeply unresolved merges are nested in it */
    struct kin_vt_lane_cases *sides[2];
    kin_node masks[2];
} * kin_vt_val;

enum {
    KIN_VT_MAX_RESULTS = 16,
    KIN_VT_MAX_USED_TYPES = 128,
    KIN_VT_MAX_EXITS = 128, /* further exits share the last exit's number */
    KIN_VT_MAX_CALL_DEPTH = 16
};

/* Collects the results of a call or operation, which different lanes deliver separately. */
typedef struct kin_vt_results {
    int32_t wanted; /* the number of results, or KIN_ALL_VALUES */
    int32_t count;
    kin_node mask; /* the lanes that have delivered their results */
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

/* What the translator knows of an input beyond kin_vt_input. Each pass resets `value`, `readings` and `last_write`. */
typedef struct kin_vt_input_notes {
    kin_text name;
    uint32_t last_child, sibling; /* a linked list of the inputs that have this one as their parent */
    kin_vt_val value;
    const kin_vt_reading *readings;
    const kin_vt_total_write *last_write;
    bool is_shared; /* the input is written, but also used in a way that rules out a total */
} kin_vt_input_notes;

typedef struct kin_vt_translator {
    const kin_vt_call *call;
    lua_State *L;
    const kin_dialect *dialect;
    int anchors; /* the stack index of a table that keeps the translator's memory alive */
    int kept;
    char *memory;
    size_t room, used;

    kin_vector_builder *builder;
    kin_node path; /* the lanes that are being followed */
    kin_vt_val nil, yes, no;
    const kin_vt_lookup *lookups;
    bool needs_another_pass; /* another pass is needed, because this one has found or ruled out a total */
    bool too_large;
    bool over_limit;      /* the translation would exceed its work limit */
    double expected_work; /* the highest estimate of the work that it needs */
    kin_vt_translation *options;
    uint32_t work;         /* the work so far, without that of the current builder */
    kin_node unreachable;  /* lanes of a loop that cannot occur while the pinned inputs keep their values */
    uint32_t alternatives; /* how many different objects the lanes are indexing */
    uint32_t searched;     /* the `route` of the table whose keys are being compared with a varying key, or 0 */

    int depth;
    int metamethod_depth;                        /* how deeply metamethods are nested */
    int32_t lines[KIN_VT_MAX_CALL_DEPTH + 1];    /* the current line at each call depth */
    uint32_t callees[KIN_VT_MAX_CALL_DEPTH + 1]; /* the input of the function at each call depth */

    kin_vt_variant variant;
    char last_reason[KIN_VT_REASON_SIZE];
    int32_t last_line;
    kin_vt_exit *exits;
    kin_vt_input *inputs;
    kin_vt_input_notes *notes;
    uint32_t input_capacity;
    kin_vt_used_type types[KIN_VT_MAX_USED_TYPES];
} kin_vt_translator;

static inline bool kin_vt_is_named(kin_text text, const char *name) {
    return kin_texts_equal(text, (kin_text){name, strlen(name)});
}

/* Returns the class of a case that is an input, and KIN_VT_CLASS_OTHER for any other. */
static inline kin_vt_class kin_vt_class_of(const kin_vt_translator *t, const kin_vt_case *c) {
    return c->kind == KIN_VT_CASE_INPUT ? t->inputs[c->input].class : KIN_VT_CLASS_OTHER;
}

static inline bool kin_vt_is_table(const kin_vt_translator *t, const kin_vt_case *c) {
    const kin_vt_class class = kin_vt_class_of(t, c);
    return c->kind == KIN_VT_CASE_TEMPORARY || class == KIN_VT_CLASS_TABLE || class == KIN_VT_CLASS_INSTANCE;
}

static inline bool kin_vt_is_function(const kin_vt_translator *t, const kin_vt_case *c) {
    const kin_vt_class class = kin_vt_class_of(t, c);
    return c->kind == KIN_VT_CASE_BUILTIN || class == KIN_VT_CLASS_FUNCTION || class == KIN_VT_CLASS_C_FUNCTION;
}

/* Returns whether the translator knows nothing of the case, not even its Lua type. */
static inline bool kin_vt_is_opaque(const kin_vt_translator *t, const kin_vt_case *c) {
    return c->kind == KIN_VT_CASE_UNKNOWN || kin_vt_class_of(t, c) == KIN_VT_CLASS_COMPUTED;
}

/* ---- Lanes and values (lane_values.c) ---- */

/* Allocates zeroed memory that lasts until the translation ends. */
void *kin_vt_allocate(kin_vt_translator *t, size_t size);

/* Sets `t->path`, the lanes that are being translated, and tells the builder that new nodes are needed in them. */
void kin_vt_set_path(kin_vt_translator *t, kin_node path);

static inline uint32_t kin_vt_work_done(const kin_vt_translator *t) {
    return t->work + kin_vector_work(t->builder);
}

/* Records an estimate of the total work, which stops the translation if it exceeds a limit. */
static inline void kin_vt_expect_work(kin_vt_translator *t, double work) {
    t->too_large |= work > KIN_VT_MAX_TRANSLATION_WORK;
    t->over_limit |= work > t->options->work_limit;
    if (work > t->expected_work) t->expected_work = work;
}

static inline bool kin_vt_has_stopped(kin_vt_translator *t) {
    kin_vt_expect_work(t, kin_vt_work_done(t));
    return t->needs_another_pass || t->too_large || t->over_limit || kin_vector_is_full(t->builder);
}

/* Makes the lanes of the path that are in `mask` exit, with a reason for `explain`, and takes them off the path. */
#if defined(__GNUC__) && !defined(_WIN32)
__attribute__((format(printf, 3, 4)))
#endif
void kin_vt_exit_if(kin_vt_translator *t, kin_node mask, const char *format, ...);

/* Makes the `failing` lanes exit for an error or an extreme value. The function still counts as fully compiled. */
void kin_vt_check(kin_vt_translator *t, kin_node failing);

/* Makes the lanes of this case exit, because `action` (such as "indexes") does not compile for it. */
void kin_vt_reject(kin_vt_translator *t, const kin_vt_case *c, const char *action);

/* Returns `value` with its merges resolved, and with only the cases that can occur in the lanes of `t->path`. */
kin_vt_val kin_vt_cases(kin_vt_translator *t, kin_vt_val value);

/*
 * Runs its body with `c` pointing at each case of `value` that can occur, and with `t->path` narrowed to that case's
 * lanes. `t->path` is not restored, so the caller must set it afterwards.
 */
#define KIN_VT_FOR_CASES(t, c, value)                                                                                  \
    for (kin_vt_case_iterator c##_iterator = {kin_vt_cases(t, value), (t)->path, 0};                                   \
         kin_vt_next_case(t, &c##_iterator, &(c));)

typedef struct kin_vt_case_iterator {
    kin_vt_val value;
    kin_node path;
    uint32_t next;
} kin_vt_case_iterator;

bool kin_vt_next_case(kin_vt_translator *t, kin_vt_case_iterator *iterator, const kin_vt_case **c);

/* Returns a value that is this case in all lanes. */
kin_vt_val kin_vt_single(kin_vt_translator *t, kin_vt_case c);
kin_vt_val kin_vt_unknown(kin_vt_translator *t, const char *what);
/* Returns a value that is `a` in the lanes of `a_mask`, and `b` in those of `b_mask`. */
kin_vt_val kin_vt_merge(kin_vt_translator *t, kin_vt_val a, kin_node a_mask, kin_vt_val b, kin_node b_mask);

/* Returns a value that is `a` in the lanes of the mask, and `b` in the rest of the path. */
kin_vt_val kin_vt_either(kin_vt_translator *t, kin_node mask, kin_vt_val a, kin_vt_val b);

/*
 * Returns the lanes in which `value` is of this kind. Only the first case of the kind is found, so it must be a kind of
 * which a value has at most one case, such as nil.
 */
kin_node kin_vt_lanes_of(kin_vt_translator *t, kin_vt_val value, kin_vt_case_kind kind);

/* Returns the lanes in which the value is neither nil nor false. */
kin_node kin_vt_truth(kin_vt_translator *t, kin_vt_val value);

/* Returns the lanes in which `a == b`. */
kin_node kin_vt_equal(kin_vt_translator *t, kin_vt_val a, kin_vt_val b);

/* Records `values` in `results`, as the results of the lanes in `t->path`. */
void kin_vt_deliver(kin_vt_translator *t, kin_vt_results *results, const kin_vt_val *values, int32_t count);

static inline void kin_vt_deliver_one(kin_vt_translator *t, kin_vt_results *results, kin_vt_val value) {
    kin_vt_deliver(t, results, &value, 1);
}

/* Sets `t->path` to all the lanes for which kin_vt_deliver has recorded results, and returns their first result. */
kin_vt_val kin_vt_collect(kin_vt_translator *t, const kin_vt_results *results);

static inline kin_node kin_vt_apply(kin_vt_translator *t, kin_vector_op op, kin_node a, kin_node b) {
    return kin_vector_apply(t->builder, op, a, b);
}

static inline kin_node kin_vt_and(kin_vt_translator *t, kin_node a, kin_node b) {
    return kin_vector_and(t->builder, a, b);
}

static inline kin_node kin_vt_not(kin_vt_translator *t, kin_node mask) {
    return kin_vector_not(t->builder, mask);
}

/* ---- Numbers (numbers.c) ---- */

kin_vt_number kin_vt_float(kin_node real);

/* Returns an I64 node as a Lua number: an integer on Lua 5.4, and a float on LuaJIT. */
kin_vt_number kin_vt_from_integer(kin_vt_translator *t, kin_node integer);

kin_vt_val kin_vt_number_value(kin_vt_translator *t, kin_vt_number number);
kin_vt_val kin_vt_integer_value(kin_vt_translator *t, int64_t value);
kin_vt_number kin_vt_select_number(kin_vt_translator *t, kin_node mask, kin_vt_number a, kin_vt_number b);

/* Returns the value as a number. Lanes in which it is not one exit. */
kin_vt_number kin_vt_to_number(kin_vt_translator *t, kin_vt_val value, const char *action);

/* Returns the number as an I64 node. Lanes in which it is not a whole number from `min` to `max` exit. */
kin_node kin_vt_to_integer(kin_vt_translator *t, kin_vt_number number, int64_t min, int64_t max);

/* Returns `a OP b`, for an `opcode` from KIN_CODE_ADD to KIN_CODE_BIT_NOT. */
kin_vt_number kin_vt_calculate(kin_vt_translator *t, kin_opcode opcode, kin_vt_number a, kin_vt_number b);
/* Returns the lanes in which `a OP b` holds, for KIN_CODE_EQUAL, KIN_CODE_LESS or KIN_CODE_LESS_EQUAL. */
kin_node kin_vt_compare(kin_vt_translator *t, kin_opcode opcode, kin_vt_number a, kin_vt_number b);

/* ---- Operators (operators.c). Lanes in which an operand is of an unsupported kind exit. ---- */

kin_vt_val kin_vt_arithmetic(kin_vt_translator *t, kin_opcode opcode, kin_vt_val b, kin_vt_val c);
kin_node kin_vt_order(kin_vt_translator *t, kin_opcode opcode, kin_vt_val b, kin_vt_val c);
kin_vt_val kin_vt_concatenate(kin_vt_translator *t, const kin_vt_val *values, int32_t count);

/* ---- Upvalues, globals and totals (outside.c) ---- */

/* Finds or adds an input, and returns its index. `key` is used only for a field. */
uint32_t kin_vt_find_input(kin_vt_translator *t, kin_vt_source source, uint32_t parent, int32_t index, kin_text key);
kin_vt_val kin_vt_input_value(kin_vt_translator *t, uint32_t index);

/* A table key that is a string or an integer index. */
typedef struct kin_vt_table_key {
    kin_text text; /* NULL for an index */
    int32_t index;
} kin_vt_table_key;

/* Finds or adds the input for a table's field. */
uint32_t kin_vt_find_field(kin_vt_translator *t, uint32_t table, kin_vt_table_key key, bool is_raw);

static inline int kin_vt_input_slot(const kin_vt_translator *t, uint32_t input) {
    return t->kept + 1 + (int)input;
}

/* Returns whether the variant must not depend on the input in this way, because the input has kept changing. */
bool kin_vt_is_unstable(kin_vt_translator *t, uint32_t route, kin_vt_reliance reliance);

/*
 * These pin the inputs from which a uniform value is computed, and return its current value as a constant. A number or
 * node is returned unchanged if it is not uniform, or if one of those inputs has kept changing (kin_vt_is_unstable).
 */
kin_node kin_vt_pin_node(kin_vt_translator *t, kin_node node);
kin_vt_number kin_vt_pin_number(kin_vt_translator *t, kin_vt_number number);
kin_text kin_vt_pin_string(kin_vt_translator *t, const kin_vt_case *string);

/* Assigns to an upvalue or to a table's field. */
void kin_vt_write_input(kin_vt_translator *t, uint32_t index, kin_vt_val value);

/* Returns `total` after accumulating `term` into it by the operation `fold`, or NULL if `total` is not a total. */
kin_vt_val kin_vt_step_total(kin_vt_translator *t, kin_vt_val total, kin_fold fold, kin_vt_val term);

/* ---- Guards (guards.c) ---- */

/*
 * Keeps only the inputs that must be checked, in their final order, and pushes their table of kept values. `staying`
 * are the lanes that do not exit. Returns each input's new index, for kin_vector_renumber_inputs.
 */
const uint32_t *kin_vt_choose_guards(kin_vt_translator *t, kin_node staying);

/* ---- Tables outside the function (tables.c) ---- */

/* Converts a number to an index. Returns false unless it is a whole number that fits in 32 bits. */
bool kin_vt_to_table_index(double real, int32_t *index);

/* Returns the lanes in which `key`, which is not a constant string, equals `known`. */
kin_node kin_vt_key_matches(kin_vt_translator *t, const kin_vt_case *key, kin_vt_table_key known);

kin_vt_val kin_vt_table_get(kin_vt_translator *t, uint32_t table, const kin_vt_case *key, bool is_raw);
void kin_vt_table_set(kin_vt_translator *t, uint32_t table, const kin_vt_case *key, kin_vt_val value);

/* ---- The tables that the function makes (temporaries.c). These functions run no metamethods. ---- */

kin_vt_val kin_vt_temporary_new(kin_vt_translator *t);
kin_vt_val kin_vt_temporary_get(kin_vt_translator *t, kin_vt_temporary *table, const kin_vt_case *key);
void kin_vt_temporary_set(kin_vt_translator *t, kin_vt_temporary *table, const kin_vt_case *key, kin_vt_val value);
kin_vt_val kin_vt_temporary_length(kin_vt_translator *t, kin_vt_temporary *table);
kin_vt_val kin_vt_temporary_metatable(kin_vt_translator *t, kin_vt_temporary *table);
void kin_vt_temporary_set_metatable(kin_vt_translator *t, kin_vt_temporary *table, kin_vt_val metatable);

/* ---- Metatables (metatables.c) ---- */

/* Returns the lanes in which a value is a table. */
kin_node kin_vt_table_lanes(kin_vt_translator *t, kin_vt_val value);
/* Returns the lanes in which a value's metatable has the field `name`. */
kin_node kin_vt_has_metamethod(kin_vt_translator *t, kin_vt_val value, const char *name);

/*
 * Returns `table[key]`, given the raw value `own`: that is `own`, or what __index gives in the lanes where it is nil.
 */
kin_vt_val kin_vt_inherit(kin_vt_translator *t, const kin_vt_case *table, const kin_vt_case *key, kin_vt_val own);

void kin_vt_assign_to_temporary(kin_vt_translator *t, const kin_vt_case *table, const kin_vt_case *key,
                                kin_vt_val value);

/* Does arithmetic, LESS or LESS_EQUAL where an operand is a table, or arithmetic on a ref with methods. */
kin_vt_val kin_vt_apply_metamethod(kin_vt_translator *t, kin_opcode opcode, kin_vt_val a, kin_vt_val b);

/* Returns the lanes in which two cases are equal. `a` is a table or a function. */
kin_node kin_vt_objects_equal(kin_vt_translator *t, const kin_vt_case *a, const kin_vt_case *b);

kin_vt_val kin_vt_table_length(kin_vt_translator *t, const kin_vt_case *table);
void kin_vt_call_table(kin_vt_translator *t, const kin_vt_case *table, const kin_vt_val *arguments, int32_t count,
                       kin_vt_results *results);

/* These translate getmetatable, setmetatable, rawget and rawset. */
kin_vt_val kin_vt_get_metatable(kin_vt_translator *t, kin_vt_val value);
void kin_vt_set_metatable(kin_vt_translator *t, kin_vt_val table, kin_vt_val metatable);
kin_vt_val kin_vt_raw_get(kin_vt_translator *t, kin_vt_val table, kin_vt_val key);
void kin_vt_raw_set(kin_vt_translator *t, kin_vt_val table, kin_vt_val key, kin_vt_val value);

/* ---- Fields and indexing (field_access.c) ---- */

/* Returns the core world. Do not keep the result, since a finalizer may close the world or move its arrays. */
kin_world *kin_vt_core_of(kin_vt_translator *t);
kin_column kin_vt_column_of(kin_vt_translator *t, kin_field field);

/* Makes the variant depend on how the type is declared. */
kin_vt_used_type *kin_vt_use_type(kin_vt_translator *t, kin_type type, bool is_looked_up);

/* Does the same for a link type and the type that declares its fields. Returns false if it has no fields. */
bool kin_vt_use_pool(kin_vt_translator *t, const kin_lua_handle *link, bool is_looked_up);

/* Returns the field of this name that a type or its links have, or 0. */
kin_field kin_vt_field_named(kin_vt_translator *t, kin_type type, kin_text name);

kin_vt_val kin_vt_read_field(kin_vt_translator *t, const kin_vt_case *ref, kin_field field);
void kin_vt_write_field(kin_vt_translator *t, const kin_vt_case *ref, kin_field field, kin_vt_val value);

/* Returns what world:get gives for a type that the ref's entity has. */
kin_vt_val kin_vt_type_value(kin_vt_translator *t, const kin_lua_handle *type, const kin_vt_case *ref);
bool kin_vt_has_view(const kin_lua_handle *type);

typedef kin_vt_val (*kin_vt_case_getter)(kin_vt_translator *t, const kin_vt_case *object, const kin_vt_case *key);

/* Calls `get` for each pair of a case of the object and a case of the key, and returns the merged results. */
kin_vt_val kin_vt_get_by_cases(kin_vt_translator *t, kin_vt_val object, kin_vt_val key, kin_vt_case_getter get);

/* These translate `object[key]` for single cases and for values, `object[key] = value`, and `#object`. */
kin_vt_val kin_vt_get_case(kin_vt_translator *t, const kin_vt_case *object, const kin_vt_case *key);
kin_vt_val kin_vt_get_index(kin_vt_translator *t, kin_vt_val object, kin_vt_val key);
void kin_vt_set_index(kin_vt_translator *t, kin_vt_val object, kin_vt_val key, kin_vt_val value);
kin_vt_val kin_vt_length(kin_vt_translator *t, kin_vt_val object);

/* Returns the value that the query passes as this argument. */
kin_vt_val kin_vt_argument_value(kin_vt_translator *t, const kin_lua_argument *argument);

/* Returns whether the rows are listed. A lane then is no entity's slot, and only a record can be KIN_NODE_SELF. */
bool kin_vt_is_listed(const kin_vt_translator *t);

/* Builds the node for the id of the row's entity. */
kin_node kin_vt_row_entity(kin_vt_translator *t);

/* Returns the lanes in which a string field holds the text. */
kin_node kin_vt_text_is(kin_vt_translator *t, const kin_vt_case *field, kin_text text);

/* Returns the lanes in which an object is neither nil nor false. */
kin_node kin_vt_object_is_true(kin_vt_translator *t, const kin_vt_case *object);

/*
 * Makes a lane exit if it reads, by entity id, a field that the program also writes, and that entity is in this or an
 * earlier lane. The program does all its stores at the end, so the lane would read the value from before the write.
 */
void kin_vt_guard_lookups(kin_vt_translator *t);

/* ---- Enums (enum_fields.c) ---- */

/* Returns the enum of which the case is a value, or NULL. */
const kin_enum *kin_vt_enum_of(kin_vt_translator *t, const kin_vt_case *c);

/* Returns the value of an enum field whose cell has been loaded. */
kin_vt_val kin_vt_enum_value(kin_vt_translator *t, kin_field field, kin_node position);

/* These return the lanes in which an enum's value equals a string, or the value of any other enum. */
kin_node kin_vt_enum_is(kin_vt_translator *t, const kin_vt_case *value, kin_text name);
kin_node kin_vt_enums_equal(kin_vt_translator *t, const kin_vt_case *a, const kin_vt_case *b);

/* Returns the node to store in an enum's cell. Lanes in which the value is none of its names exit. */
kin_node kin_vt_to_enum(kin_vt_translator *t, kin_field field, kin_vt_val value);

/* ---- The methods of refs (ref_method_calls.c) ---- */

/* Returns the function that a ref's methods have under `name`, or nil. Returns NULL unless it is a ref with methods. */
kin_vt_val kin_vt_ref_method(kin_vt_translator *t, const kin_vt_case *ref, const kin_vt_case *name);

/* Returns the lanes in which the value is a ref whose type has methods. */
kin_node kin_vt_lanes_with_methods(kin_vt_translator *t, kin_vt_val value);

/* ---- The world, handles and kept refs (lookups.c) ---- */

/*
 * If the input `c` is a component ref, such as one in an upvalue, pins its type and sets `*ref` to a read-only ref
 * whose entity is an input of the program. Returns false for any other value.
 */
bool kin_vt_pin_ref(kin_vt_translator *t, const kin_vt_case *c, kin_vt_case *ref);

kin_vt_val kin_vt_index_userdata(kin_vt_translator *t, const kin_vt_case *object, const kin_vt_case *key);
kin_vt_val kin_vt_call_world(kin_vt_translator *t, kin_builtin method, const kin_vt_val *arguments, int32_t count);

/* ---- world:time and world:random (time_values.c) ---- */

kin_vt_val kin_vt_time(kin_vt_translator *t);
kin_vt_val kin_vt_random(kin_vt_translator *t, const kin_vt_val *limits, int32_t count);

/* ---- Calls (library.c, flow.c) ---- */

void kin_vt_call_builtin(kin_vt_translator *t, kin_builtin builtin, const kin_vt_val *values, int32_t count,
                         kin_vt_results *results);

void kin_vt_call_value(kin_vt_translator *t, kin_vt_val function, const kin_vt_val *arguments, int32_t count,
                       kin_vt_results *results);

/* Inlines the Lua function that is an input. */
void kin_vt_inline(kin_vt_translator *t, uint32_t function, const kin_vt_val *arguments, int32_t count,
                   kin_vt_results *results);

#endif
