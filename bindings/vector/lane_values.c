/* The translator's values, which may be of different kinds in different lanes, and its exits. */
#include "vector/translator.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    CHUNK_SIZE = 16 * 1024,
    BYTES_PER_WORK = 64,
    EXIT_WORK = 8,
    MAX_MEMORY = 16 * 1024 * 1024,
    MAX_MERGE_DEPTH = 200 /* resolving a merge recurses, and an unrolled loop can nest thousands */
};

void *kin_vt_allocate(kin_vt_translator *t, size_t size) {
    size = (size + 7) / 8 * 8;
    if (size > t->room) {
        t->room = size > CHUNK_SIZE ? size : CHUNK_SIZE;
        t->memory = lua_newuserdatauv(t->L, t->room, 0);
        lua_rawseti(t->L, t->anchors, (int)lua_rawlen(t->L, t->anchors) + 1);
    }
    t->used += size;
    t->work += (uint32_t)(size / BYTES_PER_WORK);
    t->too_large |= t->used > MAX_MEMORY;
    t->room -= size;
    return memset(t->memory + t->room, 0, size);
}

void kin_vt_set_path(kin_vt_translator *t, kin_node path) {
    t->path = path;
    kin_vector_within(t->builder, path);
}

/*
 * Sets `last_reason`, and sets `last_line` to the current line of the outermost function. Inside an inlined call, the
 * called function's name and line are appended to the reason.
 */
static void note_reason(kin_vt_translator *t, const char *reason) {
    int length = snprintf(t->last_reason, sizeof t->last_reason, "%.160s", reason);
    if (t->depth > 1) {
        kin_text name = t->notes[t->callees[t->depth]].name;
        snprintf(t->last_reason + length, sizeof t->last_reason - (size_t)length, " (in '%.*s', line %d)",
                 name.length < 40 ? (int)name.length : 40, name.bytes, (int)t->lines[t->depth]);
    }
    t->last_line = t->lines[1];
}

/*
 * Returns the index in `t->exits` of the exit for `last_reason` and `last_line`, and adds it if it is new. Exits with
 * equal line and reason, as in an unrolled loop, share one index.
 */
static uint32_t number_exit(kin_vt_translator *t, bool is_check) {
    uint32_t number = t->variant.exit_count;
    while (number-- > 0)
        if (t->exits[number].line == t->last_line && strcmp(t->exits[number].reason, t->last_reason) == 0)
            return number;
    if (t->variant.exit_count == KIN_VT_MAX_EXITS) return KIN_VT_MAX_EXITS - 1;
    const size_t size = strlen(t->last_reason) + 1;
    t->exits[t->variant.exit_count] =
        (kin_vt_exit){memcpy(kin_vt_allocate(t, size), t->last_reason, size), t->last_line, is_check};
    return t->variant.exit_count++;
}

static void add_exit(kin_vt_translator *t, kin_node lanes, const char *reason, bool is_check) {
    t->work += EXIT_WORK;
    note_reason(t, reason);
    kin_vector_exit(t->builder, lanes, number_exit(t, is_check));
}

/* Makes `lanes` exit, and removes them from `t->path`. A NULL reason means that Lua would raise an error for them. */
static void exit_lanes(kin_vt_translator *t, kin_node lanes, const char *reason) {
    add_exit(t, lanes, reason ? reason : "raises an error", !reason);
    kin_vt_set_path(t, kin_vt_and(t, t->path, kin_vt_not(t, lanes)));
}

void kin_vt_exit_if(kin_vt_translator *t, kin_node mask, const char *format, ...) {
    kin_node lanes = kin_vt_and(t, t->path, mask);
    if (!lanes) return;
    char reason[KIN_VT_REASON_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    exit_lanes(t, lanes, reason);
    if (t->variant.path != KIN_VT_PATH_VECTOR) return;
    t->variant.path = KIN_VT_PATH_MIXED;
    t->variant.line = t->last_line;
    memcpy(t->variant.reason, t->last_reason, sizeof t->last_reason);
}

/*
 * The failing lanes exit, but stay in `t->path` unless all its lanes fail. That keeps later masks simple. It is safe
 * because the engine stores nothing for a lane that exits.
 */
void kin_vt_check(kin_vt_translator *t, kin_node failing) {
    kin_node lanes = kin_vt_and(t, t->path, failing);
    if (lanes && lanes == t->path)
        exit_lanes(t, lanes, NULL);
    else if (lanes)
        add_exit(t, lanes, "raises an error, or meets an extreme value", true);
}

static const char *class_name(kin_vt_class class) {
    switch (class) {
    case KIN_VT_CLASS_TABLE: return "a table";
    case KIN_VT_CLASS_INSTANCE: return "a table with a metatable";
    case KIN_VT_CLASS_FUNCTION: return "a function";
    case KIN_VT_CLASS_C_FUNCTION: return "a C function";
    case KIN_VT_CLASS_USERDATA: return "a userdata";
    case KIN_VT_CLASS_CDATA: return "a cdata";
    case KIN_VT_CLASS_COMPUTED: return "which comes from an __index function";
    default: return "a thread or a pointer";
    }
}

void kin_vt_reject(kin_vt_translator *t, const kin_vt_case *c, const char *action) {
    kin_text name = c->kind == KIN_VT_CASE_INPUT ? t->notes[c->input].name : c->text;
    int length = name.length < 100 ? (int)name.length : 100;
    switch (c->kind) {
    case KIN_VT_CASE_NIL:
    case KIN_VT_CASE_FALSE:
    case KIN_VT_CASE_TRUE:
    case KIN_VT_CASE_NUMBER:
        if (kin_vt_and(t, t->path, c->when)) exit_lanes(t, kin_vt_and(t, t->path, c->when), NULL);
        break;
    case KIN_VT_CASE_TOTAL:
        t->notes[c->input].is_shared = t->needs_another_pass = true;
        kin_vt_set_path(t, KIN_NODE_FALSE);
        break;
    case KIN_VT_CASE_STRING:
    case KIN_VT_CASE_TEXT: kin_vt_exit_if(t, c->when, "%s a string", action); break;
    case KIN_VT_CASE_INPUT:
        kin_vt_exit_if(t, c->when, "%s '%.*s', %s", action, length, name.bytes, class_name(t->inputs[c->input].class));
        break;
    case KIN_VT_CASE_TEMPORARY: kin_vt_exit_if(t, c->when, "%s a table that it has made", action); break;
    case KIN_VT_CASE_UNKNOWN: kin_vt_exit_if(t, c->when, "%s %.*s", action, length, name.bytes); break;
    default: kin_vt_exit_if(t, c->when, "%s a ref, a handle or a function", action); break;
    }
}

static kin_vt_val new_value(kin_vt_translator *t, uint32_t capacity, kin_vt_case **cases) {
    kin_vt_val value = kin_vt_allocate(t, sizeof *value);
    value->cases = *cases = kin_vt_allocate(t, capacity * sizeof(kin_vt_case));
    return value;
}

kin_vt_val kin_vt_single(kin_vt_translator *t, kin_vt_case c) {
    kin_vt_case *cases;
    kin_vt_val value = new_value(t, 1, &cases);
    c.when = KIN_NODE_TRUE;
    cases[value->count++] = c;
    return value;
}

kin_vt_val kin_vt_unknown(kin_vt_translator *t, const char *what) {
    return kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_UNKNOWN, .text = {what, strlen(what)}});
}

static bool can_join(const kin_vt_case *a, const kin_vt_case *b) {
    return a->kind == b->kind && a->entity == b->entity && a->type == b->type && a->field == b->field &&
           a->input == b->input && a->builtin == b->builtin && a->read_only == b->read_only &&
           a->is_looked_up == b->is_looked_up && a->step == b->step && a->temporary == b->temporary &&
           kin_texts_equal(a->text, b->text);
}

static void resolve(kin_vt_translator *t, kin_vt_val merge) {
    if (merge->cases) return;
    resolve(t, merge->sides[0]);
    resolve(t, merge->sides[1]);
    kin_vt_case *cases = kin_vt_allocate(t, (merge->sides[0]->count + merge->sides[1]->count) * sizeof *cases);
    for (int side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < merge->sides[side]->count; i++) {
            const kin_vt_case *c = &merge->sides[side]->cases[i];
            kin_node lanes = kin_vt_and(t, c->when, merge->masks[side]);
            if (!lanes) continue;
            kin_vt_case *joined = cases;
            while (joined < cases + merge->count && !can_join(joined, c))
                joined++;
            if (joined == cases + merge->count) {
                cases[merge->count++] = *c;
                joined->when = lanes;
                continue;
            }
            joined->when = kin_vector_or(t->builder, joined->when, lanes);
            kin_vector_within(t->builder, joined->when);
            if (c->kind == KIN_VT_CASE_NUMBER)
                joined->number = kin_vt_select_number(t, lanes, c->number, joined->number);
            else if (kin_vt_enum_of(t, c))
                joined->number.integer =
                    kin_vector_select(t->builder, lanes, c->number.integer, joined->number.integer);
        }
    }
    kin_node all = kin_vector_or(t->builder, merge->masks[0], merge->masks[1]);
    for (uint32_t i = 0; i < merge->count; i++)
        cases[i].when = kin_vector_simplify(t->builder, cases[i].when, all);
    merge->cases = cases;
    merge->depth = 0;
    kin_vector_within(t->builder, t->path);
}

kin_vt_val kin_vt_merge(kin_vt_translator *t, kin_vt_val a, kin_node a_mask, kin_vt_val b, kin_node b_mask) {
    if (a == b || !b_mask) return a;
    if (!a_mask) return b;
    kin_vt_val merge = kin_vt_allocate(t, sizeof *merge);
    uint32_t depth = 1 + (a->depth > b->depth ? a->depth : b->depth);
    *merge = (struct kin_vt_lane_cases){.depth = depth, .sides = {a, b}, .masks = {a_mask, b_mask}};
    if (depth > MAX_MERGE_DEPTH) resolve(t, merge);
    return merge;
}

kin_vt_val kin_vt_either(kin_vt_translator *t, kin_node mask, kin_vt_val a, kin_vt_val b) {
    return kin_vt_merge(t, a, kin_vt_and(t, t->path, mask), b, kin_vt_and(t, t->path, kin_vt_not(t, mask)));
}

kin_vt_val kin_vt_cases(kin_vt_translator *t, kin_vt_val value) {
    resolve(t, value);
    if (value->count == 1) return value;
    kin_vt_case *cases;
    kin_vt_val possible = new_value(t, value->count, &cases);
    for (uint32_t i = 0; i < value->count; i++) {
        if (!kin_vt_and(t, t->path, value->cases[i].when)) continue;
        cases[possible->count] = value->cases[i];
        cases[possible->count++].when = kin_vector_simplify(t->builder, value->cases[i].when, t->path);
    }
    return possible;
}

bool kin_vt_next_case(kin_vt_translator *t, kin_vt_case_iterator *iterator, const kin_vt_case **c) {
    while (iterator->next < iterator->value->count && !kin_vt_has_stopped(t)) {
        *c = &iterator->value->cases[iterator->next++];
        kin_vt_set_path(t, kin_vt_and(t, iterator->path, (*c)->when));
        if (t->path) return true;
    }
    return false;
}

kin_node kin_vt_lanes_of(kin_vt_translator *t, kin_vt_val value, kin_vt_case_kind kind) {
    value = kin_vt_cases(t, value);
    for (const kin_vt_case *c = value->cases; c < value->cases + value->count; c++)
        if (c->kind == kind) return c->when;
    return KIN_NODE_FALSE;
}

kin_node kin_vt_truth(kin_vt_translator *t, kin_vt_val value) {
    kin_node truth = KIN_NODE_FALSE;
    value = kin_vt_cases(t, value);
    for (const kin_vt_case *c = value->cases; c < value->cases + value->count; c++) {
        if (c->kind == KIN_VT_CASE_UNKNOWN && c->field)
            truth = kin_vector_or(t->builder, truth, kin_vt_and(t, c->when, kin_vt_object_is_true(t, c)));
        else if (kin_vt_is_opaque(t, c))
            kin_vt_reject(t, c, "tests");
        else if (c->kind != KIN_VT_CASE_NIL && c->kind != KIN_VT_CASE_FALSE)
            truth = kin_vector_or(t->builder, truth, c->when);
    }
    return truth;
}

static bool is_table_or_function(const kin_vt_translator *t, const kin_vt_case *c) {
    const kin_vt_class class = kin_vt_class_of(t, c);
    return kin_vt_is_table(t, c) || class == KIN_VT_CLASS_FUNCTION || class == KIN_VT_CLASS_C_FUNCTION;
}

/* Returns whether `==` cannot be translated. Userdata may have an __eq, and a cdata can equal nil or a number. */
static bool is_incomparable(kin_vt_translator *t, const kin_vt_case *c, const kin_vt_case *other) {
    if (kin_vt_is_opaque(t, c)) return true;
    if (c->kind == KIN_VT_CASE_INPUT && t->inputs[c->input].class == KIN_VT_CLASS_CDATA) return true;
    if (c->kind == KIN_VT_CASE_TOTAL) return other->kind == KIN_VT_CASE_NUMBER || other->kind == KIN_VT_CASE_TOTAL;
    if (c->kind == KIN_VT_CASE_TEXT)
        return other->kind == KIN_VT_CASE_TEXT && !(kin_vt_enum_of(t, c) && kin_vt_enum_of(t, other));
    return c->kind >= KIN_VT_CASE_REF && other->kind >= KIN_VT_CASE_REF && !is_table_or_function(t, c);
}

static kin_node cases_equal(kin_vt_translator *t, const kin_vt_case *a, const kin_vt_case *b) {
    if (a->kind > b->kind) return cases_equal(t, b, a);
    if (b->kind == KIN_VT_CASE_NUMBER && a->kind == b->kind)
        return kin_vt_compare(t, KIN_CODE_EQUAL, a->number, b->number);
    if (a->kind == KIN_VT_CASE_STRING && b->kind == KIN_VT_CASE_STRING)
        return kin_texts_equal(kin_vt_pin_string(t, a), kin_vt_pin_string(t, b));
    if (a->kind == KIN_VT_CASE_STRING && b->kind == KIN_VT_CASE_TEXT)
        return kin_vt_text_is(t, b, kin_vt_pin_string(t, a));
    if (a->kind == KIN_VT_CASE_TEXT && b->kind == a->kind) return kin_vt_enums_equal(t, a, b);
    if (is_table_or_function(t, a)) return kin_vt_objects_equal(t, a, b);
    return a->kind == b->kind;
}

kin_node kin_vt_equal(kin_vt_translator *t, kin_vt_val a, kin_vt_val b) {
    kin_node equal = KIN_NODE_FALSE, remaining = KIN_NODE_FALSE;
    const kin_vt_case *left, *right;
    KIN_VT_FOR_CASES(t, left, a) {
        KIN_VT_FOR_CASES(t, right, b) {
            kin_node holds = KIN_NODE_FALSE;
            if (is_incomparable(t, left, right))
                kin_vt_reject(t, left, "compares");
            else if (is_incomparable(t, right, left))
                kin_vt_reject(t, right, "compares");
            else
                holds = cases_equal(t, left, right);
            equal = kin_vector_or(t->builder, equal, kin_vt_and(t, holds, t->path));
            remaining = kin_vector_or(t->builder, remaining, t->path);
        }
    }
    kin_vt_set_path(t, remaining);
    return kin_vector_simplify(t->builder, equal, remaining);
}

void kin_vt_deliver(kin_vt_translator *t, kin_vt_results *results, const kin_vt_val *values, int32_t count) {
    int32_t wanted = results->wanted == KIN_ALL_VALUES ? count : results->wanted;
    if (wanted > KIN_VT_MAX_RESULTS)
        kin_vt_exit_if(t, KIN_NODE_TRUE, "takes more than %d results from a call", KIN_VT_MAX_RESULTS);
    if (results->mask && wanted != results->count)
        kin_vt_exit_if(t, KIN_NODE_TRUE, "returns a varying number of results");
    if (!t->path) return;
    for (int32_t i = 0; i < wanted; i++)
        results->values[i] =
            kin_vt_merge(t, results->values[i], results->mask, i < count ? values[i] : t->nil, t->path);
    results->count = wanted;
    results->mask = kin_vector_or(t->builder, results->mask, t->path);
}

kin_vt_val kin_vt_collect(kin_vt_translator *t, const kin_vt_results *results) {
    kin_vt_set_path(t, results->mask);
    return results->count > 0 ? results->values[0] : t->nil;
}
