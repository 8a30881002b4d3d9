/*
 * Metatables and metamethods, both of the tables that a function makes and of those that are its inputs. A metamethod
 * becomes an input as any other field does, so the guards notice when a metatable changes.
 */
#include "vector/translator.h"

#include <string.h>

enum {
    MAX_METAMETHOD_DEPTH = 16 /* metamethods inside each other */
};

kin_node kin_vt_table_lanes(kin_vt_translator *t, kin_vt_val value) {
    kin_node lanes = KIN_NODE_FALSE;
    value = kin_vt_cases(t, value);
    for (const kin_vt_case *c = value->cases; c < value->cases + value->count; c++)
        if (kin_vt_is_table(t, c)) lanes = kin_vector_or(t->builder, lanes, c->when);
    return lanes;
}

/* Returns the metatable of `c`, or nil. If `c` is a string, a function or a userdata, its lanes exit. */
static kin_vt_val metatable_of(kin_vt_translator *t, const kin_vt_case *c, const char *action) {
    if (c->kind == KIN_VT_CASE_TEMPORARY) return kin_vt_temporary_metatable(t, c->temporary);
    if (kin_vt_class_of(t, c) == KIN_VT_CLASS_TABLE) return t->nil;
    if (kin_vt_class_of(t, c) == KIN_VT_CLASS_INSTANCE)
        return kin_vt_input_value(t, kin_vt_find_input(t, KIN_VT_SOURCE_METATABLE, c->input, 0, (kin_text){0}));
    if (c->kind > KIN_VT_CASE_NUMBER && c->kind != KIN_VT_CASE_TOTAL) {
        kin_vt_reject(t, c, action);
        return t->nil;
    }
    const int type = c->kind == KIN_VT_CASE_NIL ? LUA_TNIL : c->kind < KIN_VT_CASE_NUMBER ? LUA_TBOOLEAN : LUA_TNUMBER;
    const uint32_t input = kin_vt_find_input(t, KIN_VT_SOURCE_TYPE_METATABLE, 0, type, (kin_text){0});
    /* The workers' Lua states would not have a metatable that was set for a basic type. */
    t->variant.is_unfit_for_jobs |= t->inputs[input].class != KIN_VT_CLASS_NIL;
    return kin_vt_input_value(t, input);
}

static kin_vt_val raw_get_case(kin_vt_translator *t, const kin_vt_case *table, const kin_vt_case *key) {
    if (table->kind == KIN_VT_CASE_TEMPORARY) return kin_vt_temporary_get(t, table->temporary, key);
    if (kin_vt_is_table(t, table)) return kin_vt_table_get(t, table->input, key, true);
    kin_vt_reject(t, table, "indexes");
    return t->nil;
}

kin_vt_val kin_vt_raw_get(kin_vt_translator *t, kin_vt_val table, kin_vt_val key) {
    return kin_vt_get_by_cases(t, table, key, raw_get_case);
}

/* Returns a field of a metatable, or nil in the lanes where the metatable is nil. */
static kin_vt_val field_of(kin_vt_translator *t, kin_vt_val metatable, const char *name) {
    const kin_vt_case key = {.kind = KIN_VT_CASE_STRING, .when = KIN_NODE_TRUE, .text = {name, strlen(name)}};
    kin_vt_results results = {.wanted = 1};
    const kin_vt_case *c;
    KIN_VT_FOR_CASES(t, c, metatable)
    kin_vt_deliver_one(t, &results, c->kind == KIN_VT_CASE_NIL ? t->nil : raw_get_case(t, c, &key));
    return kin_vt_collect(t, &results);
}

static kin_vt_val metatables_of(kin_vt_translator *t, kin_vt_val value, const char *action) {
    kin_vt_results results = {.wanted = 1};
    const kin_vt_case *c;
    KIN_VT_FOR_CASES(t, c, value) kin_vt_deliver_one(t, &results, metatable_of(t, c, action));
    return kin_vt_collect(t, &results);
}

/*
 * Returns the metamethod `name` of `value`. Lanes whose tables share a metatable get one kin_vt_case in the result, so
 * that the metamethod is inlined once for all of them.
 */
static kin_vt_val metamethod(kin_vt_translator *t, kin_vt_val value, const char *name, const char *action) {
    return field_of(t, metatables_of(t, value, action), name);
}

kin_node kin_vt_has_metamethod(kin_vt_translator *t, kin_vt_val value, const char *name) {
    return kin_vt_not(t, kin_vt_lanes_of(t, metamethod(t, value, name, "uses"), KIN_VT_CASE_NIL));
}

/* Records `value` in `results` for the lanes where it is not nil, and leaves only the other lanes in `t->path`. */
static void deliver_unless_nil(kin_vt_translator *t, kin_vt_results *results, kin_vt_val value) {
    const kin_node path = t->path, absent = kin_vt_lanes_of(t, value, KIN_VT_CASE_NIL);
    kin_vt_set_path(t, kin_vt_and(t, path, kin_vt_not(t, absent)));
    kin_vt_deliver_one(t, results, value);
    kin_vt_set_path(t, kin_vt_and(t, path, absent));
}

/* ---- Indexing ---- */

/* Increments `metamethod_depth`, which the caller must decrement. Returns whether any lanes are left. */
static bool enter_metamethod(kin_vt_translator *t) {
    if (++t->metamethod_depth > MAX_METAMETHOD_DEPTH)
        kin_vt_exit_if(t, KIN_NODE_TRUE, "nests metamethods more than %d deep", MAX_METAMETHOD_DEPTH);
    return t->path;
}

static kin_vt_val index_through(kin_vt_translator *t, const kin_vt_case *handler, kin_vt_val table,
                                const kin_vt_case *key) {
    if (handler->kind == KIN_VT_CASE_NIL) return t->nil;
    if (kin_vt_class_of(t, handler) == KIN_VT_CLASS_C_FUNCTION) {
        const kin_text name = key->kind == KIN_VT_CASE_STRING ? key->text : (kin_text){"?", 1};
        kin_vt_exit_if(t, KIN_NODE_TRUE, "reads '%.*s', which comes from an __index function",
                       name.length < 100 ? (int)name.length : 100, name.bytes);
        return t->nil;
    }
    if (!kin_vt_is_function(t, handler)) return kin_vt_get_index(t, kin_vt_single(t, *handler), kin_vt_single(t, *key));
    kin_vt_results results = {.wanted = 1};
    kin_vt_call_value(t, kin_vt_single(t, *handler), (kin_vt_val[]){table, kin_vt_single(t, *key)}, 2, &results);
    return kin_vt_collect(t, &results);
}

kin_vt_val kin_vt_inherit(kin_vt_translator *t, const kin_vt_case *table, const kin_vt_case *key, kin_vt_val own) {
    if (!kin_vt_lanes_of(t, own, KIN_VT_CASE_NIL)) return own;
    kin_vt_results results = {.wanted = 1};
    deliver_unless_nil(t, &results, own);
    if (enter_metamethod(t)) {
        kin_vt_val self = kin_vt_single(t, *table), handlers = metamethod(t, self, "__index", "indexes");
        const kin_vt_case *handler;
        KIN_VT_FOR_CASES(t, handler, handlers) kin_vt_deliver_one(t, &results, index_through(t, handler, self, key));
    }
    t->metamethod_depth--;
    return kin_vt_collect(t, &results);
}

static void assign_through(kin_vt_translator *t, const kin_vt_case *handler, const kin_vt_case *table,
                           const kin_vt_case *key, kin_vt_val value) {
    if (handler->kind == KIN_VT_CASE_NIL) {
        kin_vt_temporary_set(t, table->temporary, key, value);
    } else if (!kin_vt_is_function(t, handler)) {
        kin_vt_set_index(t, kin_vt_single(t, *handler), kin_vt_single(t, *key), value);
    } else {
        kin_vt_results results = {0};
        kin_vt_call_value(t, kin_vt_single(t, *handler),
                          (kin_vt_val[]){kin_vt_single(t, *table), kin_vt_single(t, *key), value}, 3, &results);
        kin_vt_collect(t, &results);
    }
}

void kin_vt_assign_to_temporary(kin_vt_translator *t, const kin_vt_case *table, const kin_vt_case *key,
                                kin_vt_val value) {
    kin_vt_results results = {0}, found = {.wanted = 1};
    const kin_node absent = kin_vt_lanes_of(t, kin_vt_temporary_get(t, table->temporary, key), KIN_VT_CASE_NIL),
                   path = t->path;
    kin_vt_set_path(t, kin_vt_and(t, path, kin_vt_not(t, absent)));
    kin_vt_deliver_one(t, &found, t->nil);
    kin_vt_set_path(t, kin_vt_and(t, path, absent));
    if (enter_metamethod(t))
        kin_vt_deliver_one(t, &found, metamethod(t, kin_vt_single(t, *table), "__newindex", "writes to"));
    kin_vt_val handlers = kin_vt_collect(t, &found);
    const kin_vt_case *handler;
    KIN_VT_FOR_CASES(t, handler, handlers) {
        assign_through(t, handler, table, key, value);
        kin_vt_deliver(t, &results, NULL, 0);
    }
    t->metamethod_depth--;
    kin_vt_collect(t, &results);
}

/* ---- Operators ---- */

static kin_vt_val call_handler(kin_vt_translator *t, kin_vt_val handler, kin_vt_val a, kin_vt_val b) {
    kin_vt_results results = {.wanted = 1};
    if (enter_metamethod(t)) kin_vt_call_value(t, handler, (kin_vt_val[]){a, b}, 2, &results);
    t->metamethod_depth--;
    return kin_vt_collect(t, &results);
}

/* Returns an operand's arithmetic metamethod, which a ref has among its methods. */
static kin_vt_val arithmetic_handler(kin_vt_translator *t, kin_vt_val operand, const char *name, const char *action) {
    const kin_node refs = kin_vt_lanes_with_methods(t, operand), path = t->path;
    if (!refs) return metamethod(t, operand, name, action);
    const kin_vt_case key = {.kind = KIN_VT_CASE_STRING, .when = KIN_NODE_TRUE, .text = {name, strlen(name)}}, *c;
    kin_vt_results results = {.wanted = 1};
    kin_vt_set_path(t, kin_vt_and(t, path, refs));
    KIN_VT_FOR_CASES(t, c, operand) {
        kin_vt_val handler = kin_vt_ref_method(t, c, &key);
        if (handler)
            kin_vt_deliver_one(t, &results, handler);
        else
            kin_vt_reject(t, c, action);
    }
    kin_vt_set_path(t, kin_vt_and(t, path, kin_vt_not(t, refs)));
    if (t->path) kin_vt_deliver_one(t, &results, metamethod(t, operand, name, action));
    return kin_vt_collect(t, &results);
}

typedef kin_vt_val (*handler_finder)(kin_vt_translator *t, kin_vt_val operand, const char *name, const char *action);

/* Returns the first operand's metamethod, or else the second's. */
static kin_vt_val either_handler(kin_vt_translator *t, handler_finder find, kin_vt_val a, kin_vt_val b,
                                 const char *name, const char *action) {
    kin_vt_results results = {.wanted = 1};
    deliver_unless_nil(t, &results, find(t, a, name, action));
    if (t->path) kin_vt_deliver_one(t, &results, find(t, b, name, action));
    return kin_vt_collect(t, &results);
}

/* Returns a value's metamethod. Lanes in which that is neither nil nor a function exit. */
static kin_vt_val function_handler(kin_vt_translator *t, kin_vt_val value, const char *name, const char *action) {
    kin_vt_val handler = kin_vt_cases(t, metamethod(t, value, name, action));
    for (const kin_vt_case *c = handler->cases; c < handler->cases + handler->count; c++)
        if (c->kind != KIN_VT_CASE_NIL && !kin_vt_is_function(t, c))
            kin_vt_exit_if(t, c->when, "has a %s that is no function", name);
    return handler;
}

/* Returns the metamethod that both values share, or nil. LuaJIT compares two tables only by a shared one. */
static kin_vt_val shared_handler(kin_vt_translator *t, kin_vt_val a, kin_vt_val b, const char *name) {
    kin_vt_val first = function_handler(t, a, name, "compares"), second = function_handler(t, b, name, "compares");
    const kin_node same = kin_vt_equal(t, first, second);
    return kin_vt_either(t, same, first, t->nil);
}

static kin_vt_val order(kin_vt_translator *t, const char *name, kin_vt_val a, kin_vt_val b) {
    if (KIN_LUAJIT)
        kin_vt_exit_if(t, kin_vt_not(t, kin_vt_and(t, kin_vt_table_lanes(t, a), kin_vt_table_lanes(t, b))),
                       "orders a table and something else");
    kin_vt_val handler =
        KIN_LUAJIT ? shared_handler(t, a, b, name) : either_handler(t, metamethod, a, b, name, "orders");
    /* What happens without a metamethod depends on how the runtime was built. */
    kin_vt_exit_if(t, kin_vt_lanes_of(t, handler, KIN_VT_CASE_NIL), "orders tables that have no %s in common", name);
    return call_handler(t, handler, a, b);
}

kin_vt_val kin_vt_apply_metamethod(kin_vt_translator *t, kin_opcode opcode, kin_vt_val a, kin_vt_val b) {
    static const char *const names[] = {
        [KIN_CODE_ADD] = "__add",           [KIN_CODE_SUBTRACT] = "__sub",   [KIN_CODE_MULTIPLY] = "__mul",
        [KIN_CODE_MODULO] = "__mod",        [KIN_CODE_POWER] = "__pow",      [KIN_CODE_DIVIDE] = "__div",
        [KIN_CODE_FLOOR_DIVIDE] = "__idiv", [KIN_CODE_BIT_AND] = "__band",   [KIN_CODE_BIT_OR] = "__bor",
        [KIN_CODE_BIT_XOR] = "__bxor",      [KIN_CODE_SHIFT_LEFT] = "__shl", [KIN_CODE_SHIFT_RIGHT] = "__shr",
        [KIN_CODE_NEGATE] = "__unm",        [KIN_CODE_BIT_NOT] = "__bnot"};
    if (opcode > KIN_CODE_BIT_NOT) return order(t, opcode == KIN_CODE_LESS ? "__lt" : "__le", a, b);
    if (KIN_LUAJIT && opcode > KIN_CODE_DIVIDE && opcode != KIN_CODE_NEGATE) {
        kin_vt_exit_if(t, KIN_NODE_TRUE, "applies a bit operator to a table");
        return t->nil;
    }
    const handler_finder find = kin_code_is_arithmetic(opcode) ? arithmetic_handler : metamethod;
    return call_handler(t, either_handler(t, find, a, b, names[opcode], "does arithmetic on"), a, b);
}

static bool are_one_object(kin_vt_translator *t, const kin_vt_case *a, const kin_vt_case *b) {
    if (a->kind == KIN_VT_CASE_TEMPORARY || b->kind == KIN_VT_CASE_TEMPORARY) return a->temporary == b->temporary;
    if (a->input == b->input) return true;
    const uint32_t input = kin_vt_find_input(t, KIN_VT_SOURCE_RAW_EQUAL, a->input, (int32_t)b->input, (kin_text){0});
    if (input) t->inputs[input].pin = KIN_VT_PIN_VALUE;
    return t->inputs[input].value.integer;
}

kin_node kin_vt_objects_equal(kin_vt_translator *t, const kin_vt_case *a, const kin_vt_case *b) {
    if (kin_vt_is_table(t, a) != kin_vt_is_table(t, b)) return KIN_NODE_FALSE;
    if (are_one_object(t, a, b)) return KIN_NODE_TRUE;
    if (!kin_vt_is_table(t, a)) return KIN_NODE_FALSE;
    kin_vt_val left = kin_vt_single(t, *a), right = kin_vt_single(t, *b);
    kin_vt_val handler = KIN_LUAJIT ? shared_handler(t, left, right, "__eq")
                                    : either_handler(t, metamethod, left, right, "__eq", "compares");
    kin_vt_results results = {.wanted = 1};
    const kin_node path = t->path, absent = kin_vt_lanes_of(t, handler, KIN_VT_CASE_NIL);
    kin_vt_set_path(t, kin_vt_and(t, path, absent));
    kin_vt_deliver_one(t, &results, t->no);
    kin_vt_set_path(t, kin_vt_and(t, path, kin_vt_not(t, absent)));
    kin_vt_deliver_one(t, &results, call_handler(t, handler, left, right));
    return kin_vt_truth(t, kin_vt_collect(t, &results));
}

static kin_vt_val raw_length(kin_vt_translator *t, const kin_vt_case *table) {
    if (table->kind == KIN_VT_CASE_TEMPORARY) return kin_vt_temporary_length(t, table->temporary);
    return kin_vt_input_value(t, kin_vt_find_input(t, KIN_VT_SOURCE_LENGTH, table->input, 0, (kin_text){0}));
}

kin_vt_val kin_vt_table_length(kin_vt_translator *t, const kin_vt_case *table) {
    if (!t->dialect->table_len) return raw_length(t, table);
    kin_vt_results results = {.wanted = 1};
    kin_vt_val self = kin_vt_single(t, *table), handlers = metamethod(t, self, "__len", "takes the length of");
    const kin_vt_case *c;
    KIN_VT_FOR_CASES(t, c, handlers) {
        kin_vt_deliver_one(t, &results,
                           c->kind == KIN_VT_CASE_NIL ? raw_length(t, table)
                                                      : call_handler(t, kin_vt_single(t, *c), self, self));
    }
    return kin_vt_collect(t, &results);
}

void kin_vt_call_table(kin_vt_translator *t, const kin_vt_case *table, const kin_vt_val *arguments, int32_t count,
                       kin_vt_results *results) {
    kin_vt_val *all = kin_vt_allocate(t, ((size_t)count + 1) * sizeof(kin_vt_val));
    all[0] = kin_vt_single(t, *table);
    memcpy(all + 1, arguments, (size_t)count * sizeof(kin_vt_val));
    kin_vt_call_value(t, function_handler(t, all[0], "__call", "calls"), all, count + 1, results);
}

/* ---- The library's functions ---- */

kin_vt_val kin_vt_get_metatable(kin_vt_translator *t, kin_vt_val value) {
    kin_vt_results results = {.wanted = 1};
    kin_vt_val metatable = metatables_of(t, value, "asks for the metatable of");
    deliver_unless_nil(t, &results, field_of(t, metatable, "__metatable"));
    kin_vt_deliver_one(t, &results, metatable);
    return kin_vt_collect(t, &results);
}

void kin_vt_set_metatable(kin_vt_translator *t, kin_vt_val table, kin_vt_val metatable) {
    kin_vt_results results = {0};
    metatable = kin_vt_cases(t, metatable);
    for (const kin_vt_case *c = metatable->cases; c < metatable->cases + metatable->count; c++)
        if (c->kind != KIN_VT_CASE_NIL && !kin_vt_is_table(t, c)) kin_vt_reject(t, c, "makes a metatable of");
    if (!KIN_LUAJIT)
        kin_vt_exit_if(t, kin_vt_not(t, kin_vt_lanes_of(t, field_of(t, metatable, "__gc"), KIN_VT_CASE_NIL)),
                       "makes a table with a finalizer");
    const kin_vt_case *c;
    KIN_VT_FOR_CASES(t, c, table) {
        if (c->kind != KIN_VT_CASE_TEMPORARY) {
            kin_vt_reject(t, c, "sets the metatable of");
            continue;
        }
        kin_vt_check(t, kin_vt_has_metamethod(t, kin_vt_single(t, *c), "__metatable"));
        kin_vt_temporary_set_metatable(t, c->temporary, metatable);
        kin_vt_deliver(t, &results, NULL, 0);
    }
    kin_vt_collect(t, &results);
}

void kin_vt_raw_set(kin_vt_translator *t, kin_vt_val table, kin_vt_val key, kin_vt_val value) {
    kin_vt_results results = {0};
    const kin_vt_case *o, *k;
    KIN_VT_FOR_CASES(t, o, table) {
        KIN_VT_FOR_CASES(t, k, key) {
            if (o->kind == KIN_VT_CASE_TEMPORARY)
                kin_vt_temporary_set(t, o->temporary, k, value);
            else
                kin_vt_reject(t, o, "calls rawset on");
            kin_vt_deliver(t, &results, NULL, 0);
        }
    }
    kin_vt_collect(t, &results);
}
