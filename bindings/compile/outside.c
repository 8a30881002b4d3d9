/* What a function reads and writes besides its entity: upvalues, globals and the fields of tables. */
#include "compile/translator.h"

enum {
    FIRST_CAPACITY = 32,
    WORKING_SLOTS = 24
};

static void grow_inputs(kin_translator *t) {
    uint32_t count = t->variant.input_count;
    t->input_capacity = count ? count * 2 : FIRST_CAPACITY;
    kin_input *inputs = kin_take_memory(t, t->input_capacity * sizeof *inputs);
    kin_input_notes *notes = kin_take_memory(t, t->input_capacity * sizeof *notes);
    if (count) {
        memcpy(inputs, t->inputs, count * sizeof *inputs);
        memcpy(notes, t->notes, count * sizeof *notes);
    }
    t->inputs = inputs;
    t->notes = notes;
}

/* Keeps the value on top for as long as the variant, and pops it. */
static void keep(kin_translator *t, uint32_t index) {
    lua_rawseti(t->L, t->kept, (int)index);
}

static kin_text name_input(kin_translator *t, uint32_t index, kin_text key) {
    const kin_input *input = &t->inputs[index];
    const char *name = "...";
    if (input->source == KIN_SOURCE_FIELD) {
        lua_pushlstring(t->L, key.bytes, key.length);
        key.bytes = lua_tostring(t->L, -1);
        keep(t, KIN_KEPT_KEY(index));
        return key;
    }
    if (input->source == KIN_SOURCE_GLOBALS) name = "_G";
    if (input->source == KIN_SOURCE_ELEMENT) return t->notes[input->parent].name;
    if (input->source == KIN_SOURCE_UPVALUE) {
        name = lua_getupvalue(t->L, kin_input_slot(t, input->parent), input->index + 1);
        if (name) lua_pop(t->L, 1);
        if (!name || !*name) name = "?";
    }
    return (kin_text){name, strlen(name)};
}

/* Workers have the standard library, but none of a script's own globals. */
static bool is_scripts_global(const kin_translator *t, uint32_t parent, kin_text name) {
    static const char *const standard[] = {"math",   "bit",   "string", "table",  "type",     "assert",  "error",
                                           "ipairs", "pairs", "print",  "select", "tonumber", "tostring"};
    if (t->inputs[parent].source != KIN_SOURCE_GLOBALS && !kin_is_named(t->notes[parent].name, "_ENV")) return false;
    for (size_t i = 0; i < sizeof standard / sizeof *standard; i++)
        if (kin_is_named(name, standard[i])) return false;
    return true;
}

uint32_t kin_find_input(kin_translator *t, kin_source source, uint32_t parent, int32_t index, kin_text key) {
    uint32_t count = t->variant.input_count;
    for (uint32_t i = parent; i < count; i++) {
        const kin_input *input = &t->inputs[i];
        if (input->source != source || input->parent != parent || input->index != index) continue;
        if (source != KIN_SOURCE_FIELD || kin_same_texts(t->notes[i].name, key)) return i;
    }
    if (count > 0 && (count == KIN_VECTOR_MAX_INPUTS || !lua_checkstack(t->L, WORKING_SLOTS))) {
        t->too_large = true;
        kin_follow(t, KIN_NODE_FALSE);
        return 0;
    }
    if (count == t->input_capacity) grow_inputs(t);
    kin_input *input = &t->inputs[count];
    *input = (kin_input){.source = (uint8_t)source, .parent = (uint16_t)parent, .index = index};
    t->notes[count].name = name_input(t, count, key);
    input->class = (uint8_t)kin_push_input(t->call, t->kept, t->inputs, count, &input->value);
    t->variant.is_unfit_for_jobs |= source == KIN_SOURCE_FIELD && is_scripts_global(t, parent, key);
    return t->variant.input_count++;
}

static kin_val first_value(kin_translator *t, uint32_t index) {
    const kin_input *input = &t->inputs[index];
    kin_case c = {.kind = KIN_CASE_INPUT, .input = index};
    switch (input->class) {
    case KIN_CLASS_NIL: return t->nil;
    case KIN_CLASS_BOOLEAN: {
        kin_node truth = kin_vector_input(t->builder, index, KIN_LANE_MASK, input->value, false);
        return kin_merge(t, t->yes, truth, t->no, kin_unless(t, truth));
    }
    case KIN_CLASS_REAL:
        return kin_number_value(t, kin_float(kin_vector_input(t->builder, index, KIN_LANE_F64, input->value, false)));
    case KIN_CLASS_INTEGER:
    case KIN_CLASS_BIG_INTEGER: {
        bool exact = input->class == KIN_CLASS_INTEGER;
        return kin_number_value(t,
                                kin_whole(t, kin_vector_input(t->builder, index, KIN_LANE_I64, input->value, exact)));
    }
    case KIN_CLASS_STRING:
        c.kind = KIN_CASE_STRING;
        c.text.bytes = lua_tolstring(t->L, kin_input_slot(t, index), &c.text.length);
        return kin_single(t, c);
    default: return kin_single(t, c);
    }
}

kin_val kin_input_value(kin_translator *t, uint32_t index) {
    if (t->inputs[index].total) {
        kin_total_step *read = kin_take_memory(t, sizeof *read);
        read->seen = t->notes[index].last_write;
        return kin_single(t, (kin_case){.kind = KIN_CASE_TOTAL, .input = index, .step = read});
    }
    /* An __index function runs even if its result is never used. */
    if (t->inputs[index].class == KIN_CLASS_COMPUTED) kin_reject(t, first_value(t, index)->cases, "reads");
    if (!t->notes[index].value) t->notes[index].value = first_value(t, index);
    return t->notes[index].value;
}

static kin_node pin_node(kin_translator *t, kin_node node) {
    kin_node_info info = kin_vector_describe(t->builder, node);
    if (info.constant) return node;
    bool used[KIN_VECTOR_MAX_INPUTS] = {false};
    kin_vector_find_inputs(t->builder, node, used);
    for (uint32_t i = 0; i < t->variant.input_count; i++)
        if (used[i]) t->inputs[i].pin = KIN_PIN_VALUE;
    if (info.type == KIN_LANE_MASK) return info.sample.integer ? KIN_NODE_TRUE : KIN_NODE_FALSE;
    return info.type == KIN_LANE_I64 ? kin_vector_integer(t->builder, info.sample.integer)
                                     : kin_vector_real(t->builder, info.sample.real);
}

static bool is_uniform(kin_translator *t, kin_number number) {
    return kin_vector_describe(t->builder, number.floats).uniform &&
           kin_vector_describe(t->builder, number.real).uniform &&
           (number.floats == KIN_NODE_TRUE || kin_vector_describe(t->builder, number.integer).uniform);
}

kin_number kin_pin_number(kin_translator *t, kin_number number) {
    if (!is_uniform(t, number)) return number;
    return pin_node(t, number.floats) ? kin_float(pin_node(t, number.real)) : kin_whole(t, pin_node(t, number.integer));
}

kin_text kin_pin_string(kin_translator *t, const kin_case *string) {
    if (string->input) {
        t->inputs[string->input].pin = KIN_PIN_VALUE;
        lua_pushvalue(t->L, kin_input_slot(t, string->input));
        keep(t, KIN_KEPT_PIN(string->input));
    }
    return string->text;
}

/* ---- Totals ---- */

kin_val kin_step_total(kin_translator *t, kin_val total, kin_fold fold, kin_val term) {
    total = kin_cases(t, total);
    bool is_total = total->count > 0;
    for (uint32_t i = 0; i < total->count; i++)
        is_total &= total->cases[i].kind == KIN_CASE_TOTAL;
    if (!is_total) return NULL;

    kin_number number = kin_to_number(t, term, "does arithmetic on");
    kin_results results = {.wanted = 1};
    const kin_case *c;
    KIN_FOR_CASES(t, c, total) {
        kin_total_step *step = kin_take_memory(t, sizeof *step);
        *step = (kin_total_step){c->step, c->step->seen, fold, number};
        kin_val stepped = kin_single(t, (kin_case){.kind = KIN_CASE_TOTAL, .input = c->input, .step = step});
        kin_deliver(t, &results, &stepped, 1);
    }
    return kin_collect(t, &results);
}

static void fold_steps(kin_translator *t, uint32_t total, const kin_total_step *last) {
    size_t count = 0;
    for (const kin_total_step *step = last; step->before; step = step->before)
        count++;
    const kin_total_step **steps = kin_take_memory(t, count * sizeof *steps);
    for (size_t i = count; i > 0; i--, last = last->before)
        steps[i - 1] = last;
    for (size_t i = 0; i < count; i++) {
        kin_number term = steps[i]->term;
        kin_vector_fold(t->builder, total, steps[i]->fold, term.real, kin_both(t, t->path, term.floats));
        kin_vector_fold(t->builder, total, steps[i]->fold, term.integer,
                        kin_both(t, t->path, kin_unless(t, term.floats)));
    }
}

/* Whether the total has not been written, on the path, since this value of it was read. */
static bool is_current(kin_translator *t, uint32_t index, const kin_case *c) {
    if (c->kind != KIN_CASE_TOTAL || c->input != index) return false;
    for (const kin_total_write *write = t->notes[index].last_write; write != c->step->seen; write = write->before)
        if (kin_both(t, t->path, write->mask)) return false;
    return true;
}

static void leave_for_write(kin_translator *t, kin_node mask, uint32_t index) {
    kin_text name = t->notes[index].name;
    kin_leave(t, mask, "assigns to '%.*s', which is not a plain sum, minimum or maximum",
              name.length < 60 ? (int)name.length : 60, name.bytes);
}

static void write_total(kin_translator *t, uint32_t index, kin_val value) {
    kin_node written = KIN_NODE_FALSE;
    const kin_case *c;
    KIN_FOR_CASES(t, c, value) {
        if (is_current(t, index, c))
            fold_steps(t, t->inputs[index].total - 1U, c->step);
        else
            leave_for_write(t, KIN_NODE_TRUE, index);
        written = kin_vector_or(t->builder, written, t->path);
    }
    kin_total_write *write = kin_take_memory(t, sizeof *write);
    *write = (kin_total_write){t->notes[index].last_write, written};
    t->notes[index].last_write = write;
    kin_follow(t, written);
}

/* Whether a plain assignment would replace the input, rather than run a __newindex or shadow what is inherited. */
static bool is_own(kin_translator *t, uint32_t index) {
    kin_input *input = &t->inputs[index];
    kin_lane_value value;
    input->total = 1;
    bool own = kin_push_input(t->call, t->kept, t->inputs, index, &value) == input->class;
    input->total = 0;
    lua_pop(t->L, 1);
    return own;
}

void kin_write_input(kin_translator *t, uint32_t index, kin_val value) {
    kin_input *input = &t->inputs[index];
    bool is_number = input->class >= KIN_CLASS_REAL && input->class <= KIN_CLASS_BIG_INTEGER;
    if (!t->path) return;
    if (input->total) {
        write_total(t, index, value);
    } else if (is_number && !t->notes[index].is_shared && t->variant.total_count < KIN_VECTOR_MAX_TOTALS &&
               is_own(t, index)) {
        input->total = (uint8_t)++t->variant.total_count;
        t->again = true;
        kin_follow(t, KIN_NODE_FALSE);
    } else if (input->class == KIN_CLASS_BOOLEAN && t->inputs[input->parent].class != KIN_CLASS_INSTANCE) {
        /* A flag that is raised for many entities changes only for the first. */
        leave_for_write(t, kin_unless(t, kin_equal(t, kin_input_value(t, index), value)), index);
    } else {
        leave_for_write(t, KIN_NODE_TRUE, index);
    }
}

/* ---- Tables ---- */

static bool to_index(double real, int32_t *index) {
    if (!(real >= INT32_MIN && real <= INT32_MAX)) return false;
    *index = (int32_t)real;
    return *index == real;
}

/* The input for a key that is, or can be pinned as, a constant; otherwise 0. */
static uint32_t find_field(kin_translator *t, uint32_t table, const kin_case *key) {
    if (key->kind == KIN_CASE_STRING) return kin_find_input(t, KIN_SOURCE_FIELD, table, 0, kin_pin_string(t, key));
    if (key->kind != KIN_CASE_NUMBER) return 0;
    kin_node_info info = kin_vector_describe(t->builder, kin_pin_number(t, key->number).real);
    int32_t index;
    if (!info.constant || !to_index(info.sample.real, &index)) return 0;
    return kin_find_input(t, KIN_SOURCE_ELEMENT, table, index, (kin_text){0});
}

typedef struct table_key {
    kin_text text; /* NULL for an index */
    int32_t index;
} table_key;

/* Lists the keys of a small, plain table whose keys are all strings or indices. Returns -1 for any other. */
static int list_keys(kin_translator *t, uint32_t table, table_key *keys) {
    lua_State *L = t->L;
    int count = 0;
    if (t->inputs[table].class != KIN_CLASS_TABLE) return -1;
    for (lua_pushnil(L); lua_next(L, kin_input_slot(t, table)); count++) {
        table_key key = {0};
        lua_pop(L, 1);
        if (lua_type(L, -1) == LUA_TSTRING) key.text.bytes = lua_tolstring(L, -1, &key.text.length);
        bool is_index = lua_type(L, -1) == LUA_TNUMBER && to_index(lua_tonumber(L, -1), &key.index);
        if (count == KIN_MAX_TABLE_KEYS || !(is_index || key.text.bytes)) {
            lua_pop(L, 1);
            return -1;
        }
        keys[count] = key;
        /* A finalizer could take the key out of the table. */
        lua_pushvalue(L, -1);
        lua_rawseti(L, t->anchors, (int)lua_rawlen(L, t->anchors) + 1);
    }
    return count;
}

/* Compares the key with each of the table's. Their count is pinned, so the lanes that match none can get nil. */
static kin_val search_table(kin_translator *t, uint32_t table, const kin_case *key, const table_key *keys, int count) {
    uint32_t key_count = kin_find_input(t, KIN_SOURCE_KEY_COUNT, table, 0, (kin_text){0});
    if (key_count) t->inputs[key_count].pin = KIN_PIN_VALUE;
    kin_val result = t->nil;
    for (int i = 0; i < count && t->path; i++) {
        bool is_text = keys[i].text.bytes != NULL;
        uint32_t field =
            kin_find_input(t, is_text ? KIN_SOURCE_FIELD : KIN_SOURCE_ELEMENT, table, keys[i].index, keys[i].text);
        if (is_text != (key->kind == KIN_CASE_TEXT)) continue;
        kin_node matches =
            is_text ? kin_text_is(t, key, keys[i].text)
                    : kin_apply(t, KIN_OP_EQUAL, key->number.real, kin_vector_real(t->builder, keys[i].index));
        result = kin_either(t, matches, kin_input_value(t, field), result);
    }
    return result;
}

kin_val kin_table_get(kin_translator *t, uint32_t table, const kin_case *key) {
    if (key->kind == KIN_CASE_NIL && t->inputs[table].class == KIN_CLASS_TABLE) return t->nil;
    bool is_number = key->kind == KIN_CASE_NUMBER;
    if (key->kind == KIN_CASE_TEXT || (is_number && !kin_vector_describe(t->builder, key->number.real).constant)) {
        table_key keys[KIN_MAX_TABLE_KEYS];
        int count = list_keys(t, table, keys);
        if (count >= 0) return search_table(t, table, key, keys, count);
    }
    uint32_t field = find_field(t, table, key);
    if (field) return kin_input_value(t, field);
    if (key->kind > KIN_CASE_TEXT) kin_reject(t, key, "indexes a table with");
    kin_text name = t->notes[table].name;
    kin_leave(t, KIN_NODE_TRUE,
              "indexes '%.*s' with a key that varies, and it is not a plain table of up to %d strings and indices",
              name.length < 40 ? (int)name.length : 40, name.bytes, KIN_MAX_TABLE_KEYS);
    return t->nil;
}

void kin_table_set(kin_translator *t, uint32_t table, const kin_case *key, kin_val value) {
    bool is_constant = key->kind == KIN_CASE_STRING ||
                       (key->kind == KIN_CASE_NUMBER && kin_vector_describe(t->builder, key->number.real).constant);
    uint32_t field = is_constant ? find_field(t, table, key) : 0;
    kin_text name = t->notes[table].name;
    if (field)
        kin_write_input(t, field, value);
    else
        kin_leave(t, KIN_NODE_TRUE, "writes to the table '%.*s'", name.length < 60 ? (int)name.length : 60, name.bytes);
}
