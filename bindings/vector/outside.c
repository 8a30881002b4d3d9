/* What a function reads and writes besides its entity: its inputs, and the totals among them. */
#include "vector/translator.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 32,
    HASHED_LENGTH = 64,
    INPUT_WORK = 16,
    PIN_WORK = 4,
    WORKING_SLOTS = 24
};

static void grow_inputs(kin_vt_translator *t) {
    uint32_t count = t->variant.input_count;
    t->input_capacity = count ? count * 2 : FIRST_CAPACITY;
    kin_vt_input *inputs = kin_vt_allocate(t, t->input_capacity * sizeof *inputs);
    kin_vt_input_notes *notes = kin_vt_allocate(t, t->input_capacity * sizeof *notes);
    if (count) {
        memcpy(inputs, t->inputs, count * sizeof *inputs);
        memcpy(notes, t->notes, count * sizeof *notes);
    }
    t->inputs = inputs;
    t->notes = notes;
}

/* Pops the value on top into the entry `index` of the table that keeps the variant's Lua values alive. */
static void keep(kin_vt_translator *t, uint32_t index) {
    lua_rawseti(t->L, t->kept, (int)index);
}

static kin_text name_input(kin_vt_translator *t, uint32_t index, kin_text key) {
    const kin_vt_input *input = &t->inputs[index];
    const char *name = "...";
    if (input->source == KIN_VT_SOURCE_FIELD) {
        lua_pushlstring(t->L, key.bytes, key.length);
        key.bytes = lua_tostring(t->L, -1);
        keep(t, KIN_VT_KEPT_KEY(index));
        return key;
    }
    if (input->source == KIN_VT_SOURCE_GLOBALS) name = "_G";
    if (input->source == KIN_VT_SOURCE_TIME) name = "world:time()";
    if (input->source == KIN_VT_SOURCE_TYPE_METATABLE) name = "a metatable";
    if (input->source == KIN_VT_SOURCE_METHODS) name = "methods";
    if (input->source == KIN_VT_SOURCE_RAW_EQUAL || input->source >= KIN_VT_SOURCE_ELEMENT)
        return t->notes[input->parent].name;
    if (input->source == KIN_VT_SOURCE_UPVALUE) {
        name = lua_getupvalue(t->L, kin_vt_input_slot(t, input->parent), input->index + 1);
        if (name) lua_pop(t->L, 1);
        if (!name || !*name) name = "?";
    }
    return (kin_text){name, strlen(name)};
}

static bool is_environment(const kin_vt_translator *t, uint32_t index) {
    const kin_vt_source source = (kin_vt_source)t->inputs[index].source;
    return source == KIN_VT_SOURCE_GLOBALS ||
           (source == KIN_VT_SOURCE_UPVALUE && kin_vt_is_named(t->notes[index].name, "_ENV"));
}

bool kin_vt_is_unstable(kin_vt_translator *t, uint32_t route, kin_vt_reliance reliance) {
    for (int i = 0; t->options->blames && i < KIN_VT_SITE_BLAMES; i++) {
        if (t->options->blames[i] != kin_vt_blame(route, reliance)) continue;
        t->variant.is_cautious = true;
        return true;
    }
    return false;
}

static uint32_t hash_route(uint32_t route, const kin_vt_input *input, kin_text key) {
    const uint32_t prime = 16777619;
    route = ((route ^ input->source) * prime ^ (uint32_t)input->index) * prime;
    for (size_t i = 0; i < key.length && i < HASHED_LENGTH; i++)
        route = (route ^ (uint8_t)key.bytes[i]) * prime;
    return route ? route : 1;
}

/* Returns the existing input that equals `wanted`, or 0. */
static uint32_t find_child(kin_vt_translator *t, const kin_vt_input *wanted, kin_text key) {
    uint32_t i = t->notes[wanted->parent].last_child, steps = 0;
    for (; i; i = t->notes[i].sibling, steps++) {
        const kin_vt_input *input = &t->inputs[i];
        if (input->source != wanted->source || input->index != wanted->index || input->is_raw != wanted->is_raw)
            continue;
        if (input->source != KIN_VT_SOURCE_FIELD || kin_texts_equal(t->notes[i].name, key)) break;
    }
    t->work += steps / 8;
    return i;
}

/*
 * Returns whether an input is a Lua function, an environment, a metatable or a table with an __index field. Such an
 * object is often reached through several upvalues or fields, and those rarely stop referring to the same object.
 */
static bool is_shared_code(kin_vt_translator *t, uint32_t index) {
    const kin_vt_input *input = &t->inputs[index];
    if (input->searched || index == 0) return false;
    if (input->class == KIN_VT_CLASS_FUNCTION) return true;
    if (input->class != KIN_VT_CLASS_TABLE && input->class != KIN_VT_CLASS_INSTANCE) return false;
    if (input->source == KIN_VT_SOURCE_METATABLE || is_environment(t, index)) return true;
    lua_pushliteral(t->L, "__index");
    const bool is_class = lua_rawget(t->L, kin_vt_input_slot(t, index)) != LUA_TNIL;
    lua_pop(t->L, 1);
    return is_class;
}

/*
 * If an earlier input is the same object as the input `index`, pins `index` to stay equal to it, so that the earlier
 * one is used instead. Otherwise each use of an overloaded operator would add new guards for the same metatable.
 */
static void reuse_equal_input(kin_vt_translator *t, uint32_t index) {
    kin_vt_input *input = &t->inputs[index];
    t->work += index / 8;
    for (uint32_t i = 0; i < index; i++) {
        const kin_vt_input *other = &t->inputs[i];
        if (other->class != input->class || other->searched || other->pin == KIN_VT_PIN_SAME) continue;
        if (!lua_rawequal(t->L, kin_vt_input_slot(t, i), kin_vt_input_slot(t, index))) continue;
        /* Jobs have other rules for globals than for the fields of a table. */
        if (is_environment(t, i) != is_environment(t, index)) continue;
        input->pin = KIN_VT_PIN_SAME;
        input->value.integer = i;
        return;
    }
}

/* Adds an input and returns its index. If there is no room, it marks the translation as too large and returns 0. */
static uint32_t add_input(kin_vt_translator *t, kin_vt_input wanted, kin_text key) {
    const uint32_t index = t->variant.input_count, parent = wanted.parent;
    if (index > 0 && (index == KIN_VECTOR_MAX_INPUTS || !lua_checkstack(t->L, WORKING_SLOTS))) {
        t->too_large = true;
        kin_vt_set_path(t, KIN_NODE_FALSE);
        return 0;
    }
    if (index == t->input_capacity) grow_inputs(t);
    kin_vt_input *input = &t->inputs[index];
    *input = wanted;
    input->route = hash_route(t->inputs[parent].route, input, key);
    input->searched = t->inputs[parent].searched ? t->inputs[parent].searched : t->searched;
    t->notes[index].name = name_input(t, index, key);
    input->class = (uint8_t)kin_vt_push_input(t->call, t->kept, t->inputs, index, &input->value);
    input->is_global = input->source >= KIN_VT_SOURCE_FIELD && is_environment(t, parent);
    if (is_shared_code(t, index)) reuse_equal_input(t, index);
    t->notes[index].sibling = t->notes[parent].last_child;
    t->notes[parent].last_child = index;
    t->work += INPUT_WORK;
    return t->variant.input_count++;
}

static void note_reading(kin_vt_translator *t, kin_vt_input_notes *notes) {
    if (notes->readings && (notes->readings->lanes == t->path || notes->readings->lanes == KIN_NODE_TRUE)) return;
    kin_vt_reading *reading = kin_vt_allocate(t, sizeof *reading);
    *reading = (kin_vt_reading){notes->readings, t->path};
    notes->readings = reading;
}

static uint32_t find_input(kin_vt_translator *t, kin_vt_input wanted, kin_text key) {
    uint32_t index = t->variant.input_count ? find_child(t, &wanted, key) : 0;
    if (!index) index = add_input(t, wanted, key);
    if (!index) return 0;
    if (kin_vt_is_unstable(t, t->inputs[index].route, KIN_VT_RELIES_ON_CLASS)) {
        kin_text name = t->notes[index].name;
        kin_vt_exit_if(t, KIN_NODE_TRUE, "uses '%.*s', which keeps changing", name.length < 60 ? (int)name.length : 60,
                       name.bytes);
        return 0;
    }
    note_reading(t, &t->notes[index]);
    return index;
}

uint32_t kin_vt_find_input(kin_vt_translator *t, kin_vt_source source, uint32_t parent, int32_t index, kin_text key) {
    return find_input(t, (kin_vt_input){.source = (uint8_t)source, .parent = (uint16_t)parent, .index = index}, key);
}

uint32_t kin_vt_find_field(kin_vt_translator *t, uint32_t table, kin_vt_table_key key, bool is_raw) {
    const kin_vt_input wanted = {.source = key.text.bytes ? KIN_VT_SOURCE_FIELD : KIN_VT_SOURCE_ELEMENT,
                                 .parent = (uint16_t)table,
                                 .index = key.index,
                                 .is_raw = is_raw && t->inputs[table].class == KIN_VT_CLASS_INSTANCE};
    return find_input(t, wanted, key.text);
}

static kin_vt_val first_value(kin_vt_translator *t, uint32_t index) {
    const kin_vt_input *input = &t->inputs[index];
    kin_vt_case c = {.kind = KIN_VT_CASE_INPUT,
                     .input = input->pin == KIN_VT_PIN_SAME ? (uint32_t)input->value.integer : index};
    switch (input->class) {
    case KIN_VT_CLASS_NIL: return t->nil;
    case KIN_VT_CLASS_BOOLEAN: {
        kin_node truth = kin_vector_input(t->builder, index, KIN_LANE_MASK, input->value, false);
        return kin_vt_merge(t, t->yes, truth, t->no, kin_vt_not(t, truth));
    }
    case KIN_VT_CLASS_REAL:
        return kin_vt_number_value(
            t, kin_vt_float(kin_vector_input(t->builder, index, KIN_LANE_F64, input->value, false)));
    case KIN_VT_CLASS_INTEGER:
    case KIN_VT_CLASS_BIG_INTEGER: {
        bool exact = input->class == KIN_VT_CLASS_INTEGER;
        return kin_vt_number_value(
            t, kin_vt_from_integer(t, kin_vector_input(t->builder, index, KIN_LANE_I64, input->value, exact)));
    }
    case KIN_VT_CLASS_STRING:
        c.kind = KIN_VT_CASE_STRING;
        c.text.bytes = lua_tolstring(t->L, kin_vt_input_slot(t, index), &c.text.length);
        return kin_vt_single(t, c);
    default: return kin_vt_single(t, c);
    }
}

kin_vt_val kin_vt_input_value(kin_vt_translator *t, uint32_t index) {
    if (t->inputs[index].total) {
        kin_vt_total_step *read = kin_vt_allocate(t, sizeof *read);
        read->seen = t->notes[index].last_write;
        return kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_TOTAL, .input = index, .step = read});
    }
    if (!t->notes[index].value) t->notes[index].value = first_value(t, index);
    return t->notes[index].value;
}

kin_node kin_vt_pin_node(kin_vt_translator *t, kin_node node) {
    kin_node_info info = kin_vector_describe(t->builder, node);
    if (info.constant || !info.uniform) return node;
    bool used[KIN_VECTOR_MAX_INPUTS] = {false};
    kin_vector_find_inputs(t->builder, node, used);
    t->work += PIN_WORK + t->variant.input_count / 8;
    for (uint32_t i = 0; i < t->variant.input_count; i++)
        if (used[i] && kin_vt_is_unstable(t, t->inputs[i].route, KIN_VT_RELIES_ON_NUMBER)) return node;
    for (uint32_t i = 0; i < t->variant.input_count; i++)
        if (used[i]) t->inputs[i].pin = KIN_VT_PIN_VALUE;
    if (info.type == KIN_LANE_MASK) return info.sample.integer ? KIN_NODE_TRUE : KIN_NODE_FALSE;
    return info.type == KIN_LANE_I64 ? kin_vector_integer(t->builder, info.sample.integer)
                                     : kin_vector_real(t->builder, info.sample.real);
}

static bool is_uniform(kin_vt_translator *t, kin_vt_number number) {
    return kin_vector_describe(t->builder, number.floats).uniform &&
           kin_vector_describe(t->builder, number.real).uniform &&
           (number.floats == KIN_NODE_TRUE || kin_vector_describe(t->builder, number.integer).uniform);
}

kin_vt_number kin_vt_pin_number(kin_vt_translator *t, kin_vt_number number) {
    if (!is_uniform(t, number)) return number;
    const kin_node floats = kin_vt_pin_node(t, number.floats);
    if (floats == KIN_NODE_TRUE) return kin_vt_float(kin_vt_pin_node(t, number.real));
    return floats ? number : kin_vt_from_integer(t, kin_vt_pin_node(t, number.integer));
}

kin_text kin_vt_pin_string(kin_vt_translator *t, const kin_vt_case *string) {
    if (string->input) {
        t->inputs[string->input].pin = KIN_VT_PIN_VALUE;
        lua_pushvalue(t->L, kin_vt_input_slot(t, string->input));
        keep(t, KIN_VT_KEPT_PIN(string->input));
    }
    return string->text;
}

/* ---- Totals ---- */

kin_vt_val kin_vt_step_total(kin_vt_translator *t, kin_vt_val total, kin_fold fold, kin_vt_val term) {
    total = kin_vt_cases(t, total);
    bool has_total = false;
    for (uint32_t i = 0; i < total->count; i++)
        has_total |= total->cases[i].kind == KIN_VT_CASE_TOTAL;
    if (!has_total) return NULL;

    kin_vt_number number = kin_vt_to_number(t, term, "does arithmetic on");
    kin_vt_results results = {.wanted = 1};
    const kin_vt_case *c;
    KIN_VT_FOR_CASES(t, c, total) {
        if (c->kind != KIN_VT_CASE_TOTAL) {
            kin_vt_exit_if(t, c->kind == KIN_VT_CASE_NUMBER, "starts a new total");
            kin_vt_reject(t, c, "does arithmetic on");
            continue;
        }
        kin_vt_total_step *step = kin_vt_allocate(t, sizeof *step);
        *step = (kin_vt_total_step){c->step, c->step->seen, fold, number};
        kin_vt_val stepped =
            kin_vt_single(t, (kin_vt_case){.kind = KIN_VT_CASE_TOTAL, .input = c->input, .step = step});
        kin_vt_deliver(t, &results, &stepped, 1);
    }
    return kin_vt_collect(t, &results);
}

static void fold_steps(kin_vt_translator *t, uint32_t total, const kin_vt_total_step *last) {
    size_t count = 0;
    for (const kin_vt_total_step *step = last; step->before; step = step->before)
        count++;
    const kin_vt_total_step **steps = kin_vt_allocate(t, count * sizeof *steps);
    for (size_t i = count; i > 0; i--, last = last->before)
        steps[i - 1] = last;
    for (size_t i = 0; i < count; i++) {
        kin_vt_number term = steps[i]->term;
        kin_vector_fold(t->builder, total, steps[i]->fold, term.real, kin_vt_and(t, t->path, term.floats));
        kin_vector_fold(t->builder, total, steps[i]->fold, term.integer,
                        kin_vt_and(t, t->path, kin_vt_not(t, term.floats)));
    }
}

/*
 * Returns whether `c` derives from a read of the total that is the input `index`, and no lane of `t->path` has written
 * that total since the read.
 */
static bool is_current(kin_vt_translator *t, uint32_t index, const kin_vt_case *c) {
    if (c->kind != KIN_VT_CASE_TOTAL || c->input != index) return false;
    for (const kin_vt_total_write *write = t->notes[index].last_write; write != c->step->seen; write = write->before)
        if (kin_vt_and(t, t->path, write->mask)) return false;
    return true;
}

static void exit_for_write(kin_vt_translator *t, kin_node mask, uint32_t index) {
    kin_text name = t->notes[index].name;
    kin_vt_exit_if(t, mask, "assigns to %s'%.*s', which is not a plain sum, minimum or maximum",
                   t->inputs[index].source == KIN_VT_SOURCE_ELEMENT ? "an element of " : "",
                   name.length < 60 ? (int)name.length : 60, name.bytes);
}

static void write_total(kin_vt_translator *t, uint32_t index, kin_vt_val value) {
    kin_node written = KIN_NODE_FALSE;
    const kin_vt_case *c;
    KIN_VT_FOR_CASES(t, c, value) {
        if (is_current(t, index, c))
            fold_steps(t, t->inputs[index].total - 1U, c->step);
        else
            exit_for_write(t, KIN_NODE_TRUE, index);
        written = kin_vector_or(t->builder, written, t->path);
    }
    kin_vt_total_write *write = kin_vt_allocate(t, sizeof *write);
    *write = (kin_vt_total_write){t->notes[index].last_write, written};
    t->notes[index].last_write = write;
    kin_vt_set_path(t, written);
}

/* Whether a plain assignment would replace the input, rather than run a __newindex or shadow what is inherited. */
static bool is_own(kin_vt_translator *t, uint32_t index) {
    kin_vt_input *input = &t->inputs[index];
    kin_lane_value value;
    input->total = 1;
    bool own = kin_vt_push_input(t->call, t->kept, t->inputs, index, &value) == input->class;
    input->total = 0;
    lua_pop(t->L, 1);
    return own;
}

void kin_vt_write_input(kin_vt_translator *t, uint32_t index, kin_vt_val value) {
    kin_vt_input *input = &t->inputs[index];
    bool is_number = input->class >= KIN_VT_CLASS_REAL && input->class <= KIN_VT_CLASS_BIG_INTEGER;
    if (!t->path) return;
    if (input->total) {
        write_total(t, index, value);
    } else if (is_number && !t->notes[index].is_shared && t->variant.total_count < KIN_VECTOR_MAX_TOTALS &&
               is_own(t, index)) {
        input->total = (uint8_t)++t->variant.total_count;
        t->needs_another_pass = true;
        kin_vt_set_path(t, KIN_NODE_FALSE);
    } else if (input->class == KIN_VT_CLASS_BOOLEAN && t->inputs[input->parent].class != KIN_VT_CLASS_INSTANCE) {
        /* A flag that many entities set changes only for the first, so only lanes that would change it exit. */
        exit_for_write(t, kin_vt_not(t, kin_vt_equal(t, kin_vt_input_value(t, index), value)), index);
    } else {
        exit_for_write(t, KIN_NODE_TRUE, index);
    }
}
