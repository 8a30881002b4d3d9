/*
 * Chooses the inputs that a variant must check. An entity that exits is run again from the start, so its result is
 * correct whatever it has read. Only what the other entities read needs a guard. A refusal is correct without guards,
 * and has them only so that a change can lead to a new translation.
 */
#include "vector/translator.h"

#include <string.h>

typedef enum need {
    UNNEEDED,
    ADVISORY,
    ESSENTIAL
} need;

static bool is_number(const kin_vt_input *input) {
    return input->class >= KIN_VT_CLASS_REAL && input->class <= KIN_VT_CLASS_BIG_INTEGER;
}

static bool is_read_by(kin_vt_translator *t, uint32_t index, kin_node lanes) {
    for (const kin_vt_reading *reading = t->notes[index].readings; reading; reading = reading->before)
        if (kin_vector_overlap(t->builder, reading->lanes, lanes)) return true;
    return false;
}

static need need_of_program(kin_vt_translator *t, uint32_t index, kin_node staying) {
    const kin_vt_input *input = &t->inputs[index];
    if (is_read_by(t, index, staying)) return ESSENTIAL;
    if (!t->notes[index].readings || input->searched) return UNNEEDED;
    return is_number(input) && input->pin == KIN_VT_PIN_NONE ? UNNEEDED : ADVISORY;
}

/*
 * Returns whether a refusal needs a guard on the input `index`, and may weaken that input's pin. A refusal guards every
 * input that may have caused it. If the previous variant was refused for the same reason (`is_repeated`), it guards
 * only the arguments, the functions that are called, and that no pinned number, such as a loop's limit, falls below
 * half.
 */
static need need_of_refusal(kin_vt_translator *t, uint32_t index, bool is_repeated) {
    kin_vt_input *input = &t->inputs[index];
    if (input->searched) return UNNEEDED;
    const bool is_pinned = input->pin == KIN_VT_PIN_VALUE;
    if (is_pinned && is_number(input) && (is_repeated || !t->variant.program_size)) input->pin = KIN_VT_PIN_LARGE;
    if (!is_repeated) return ESSENTIAL;
    if (is_pinned && input->class == KIN_VT_CLASS_STRING) input->pin = KIN_VT_PIN_NONE;
    const bool is_helper =
        is_pinned && (input->class == KIN_VT_CLASS_FUNCTION || input->class == KIN_VT_CLASS_C_FUNCTION);
    return is_helper || input->pin == KIN_VT_PIN_LARGE || input->source == KIN_VT_SOURCE_ARGUMENT ? ESSENTIAL
                                                                                                  : UNNEEDED;
}

static void raise_to(uint8_t *needs, uint32_t index, uint8_t least) {
    if (needs[index] < least) needs[index] = least;
}

static uint8_t *find_needs(kin_vt_translator *t, kin_node staying) {
    const kin_vt_variant *variant = &t->variant;
    uint8_t *needs = kin_vt_allocate(t, variant->input_count);
    const bool is_repeated = variant->line == t->options->refused_line && t->options->refused_for[0] &&
                             strcmp(variant->reason, t->options->refused_for) == 0;
    /* The program also computes which exit an entity takes, so it needs every input that its steps read. */
    bool *is_used = kin_vt_allocate(t, variant->input_count * sizeof *is_used);
    if (variant->program_size && !is_repeated) kin_vector_find_planned_inputs(t->builder, is_used);
    needs[0] = ESSENTIAL;
    for (uint32_t i = variant->input_count - 1; i > 0; i--) {
        const kin_vt_input *input = &t->inputs[i];
        raise_to(needs, i,
                 variant->path == KIN_VT_PATH_INTERPRETED ? need_of_refusal(t, i, is_repeated)
                                                          : need_of_program(t, i, staying));
        if (is_used[i] && !input->searched) needs[i] = ESSENTIAL;
        raise_to(needs, input->parent, needs[i]);
        if (input->pin == KIN_VT_PIN_SAME) raise_to(needs, (uint32_t)input->value.integer, needs[i]);
        if (input->source == KIN_VT_SOURCE_RAW_EQUAL) raise_to(needs, (uint32_t)input->index, needs[i]);
    }
    return needs;
}

/* Copies the entry `from` of the table at `t->kept` to the entry `to` of the table on top of the stack. */
static void copy_kept(kin_vt_translator *t, uint32_t from, uint32_t to) {
    if (lua_rawgeti(t->L, t->kept, (int)from) == LUA_TNIL)
        lua_pop(t->L, 1);
    else
        lua_rawseti(t->L, -2, (int)to);
}

const uint32_t *kin_vt_choose_guards(kin_vt_translator *t, kin_node staying) {
    const uint32_t count = t->variant.input_count;
    const uint8_t *needs = find_needs(t, staying);
    uint32_t *indices = kin_vt_allocate(t, count * sizeof *indices), next = 0;
    kin_vt_input *chosen = kin_vt_allocate(t, count * sizeof *chosen);
    for (uint32_t i = 0; i < count; i++)
        next += needs[i] != UNNEEDED;
    lua_createtable(t->L, (int)KIN_VT_KEPT_KEY(next), 0);

    next = 0;
    for (int wanted = ESSENTIAL; wanted >= ADVISORY; wanted--) {
        for (uint32_t i = 0; i < count; i++) {
            if (needs[i] != wanted) continue;
            kin_vt_input *input = memcpy(&chosen[next], &t->inputs[i], sizeof *input);
            indices[i] = next++;
            input->parent = (uint16_t)indices[input->parent];
            if (input->pin == KIN_VT_PIN_SAME) input->value.integer = indices[input->value.integer];
            if (input->source == KIN_VT_SOURCE_RAW_EQUAL) input->index = (int32_t)indices[input->index];
            copy_kept(t, KIN_VT_KEPT_KEY(i), KIN_VT_KEPT_KEY(indices[i]));
            copy_kept(t, KIN_VT_KEPT_PIN(i), KIN_VT_KEPT_PIN(indices[i]));
        }
        if (wanted == ESSENTIAL) t->variant.input_count = next;
    }
    t->variant.advisory_count = next - t->variant.input_count;
    t->inputs = chosen;
    for (uint32_t i = 0; i < count; i++)
        if (needs[i] != ESSENTIAL) indices[i] = KIN_VECTOR_DROPPED;
    return indices;
}
