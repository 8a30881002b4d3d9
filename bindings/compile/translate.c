/* Makes a variant: runs passes over the function until one has known all that it needed, and packs up the result. */
#include <stdio.h>

#include "compile/translator.h"

/* Most functions are small, so the builder starts so, and grows when it has run full. */
enum {
    FIRST_CAPACITY = 256,
    MAX_CAPACITY = 16384,
    GROWTH = 4,
    WORKING_SLOTS = 32
};

static kin_val *push_arguments(kin_translator *t, int32_t *count) {
    const kin_lua_query *query = t->call->query;
    kin_val *arguments =
        kin_take_memory(t, (1 + query->argument_count + (size_t)t->call->extra_count) * sizeof(kin_val));
    arguments[(*count)++] = kin_number_value(t, kin_whole(t, kin_vector_entity(t->builder)));
    for (uint32_t i = 0; i < query->argument_count; i++)
        arguments[(*count)++] = kin_argument_value(t, &query->arguments[i]);
    for (int i = 0; i < t->call->extra_count; i++)
        arguments[(*count)++] = kin_input_value(t, kin_find_input(t, KIN_SOURCE_ARGUMENT, 0, i, (kin_text){0}));
    return arguments;
}

/* Numbers the totals anew, without those that have turned out to be read as well. */
static void review_totals(kin_translator *t) {
    t->variant.total_count = 0;
    for (uint32_t i = 0; i < t->variant.input_count; i++) {
        kin_input *input = &t->inputs[i];
        kin_input_notes *notes = &t->notes[i];
        if (input->total && !notes->is_shared &&
            kin_input_has_alias(t->L, t->kept, t->inputs, t->variant.input_count, i))
            notes->is_shared = t->again = true;
        if (input->total) input->total = notes->is_shared ? 0 : (uint8_t)++t->variant.total_count;
        /* A total changes as it goes, so nothing may rest on its value. */
        if (input->total) input->pin = KIN_PIN_NONE;
        notes->value = NULL;
        notes->last_write = NULL;
    }
}

/* Returns the lanes that reach the end. */
static kin_node run_pass(kin_translator *t, void *memory, uint32_t capacity) {
    t->builder = kin_vector_builder_open(memory, capacity);
    t->again = false;
    t->lookups = NULL;
    t->variant.path = KIN_PATH_VECTOR;
    t->variant.effort = 0;
    kin_follow(t, KIN_NODE_TRUE);

    int32_t count = 0;
    kin_results results = {0};
    const kin_val *arguments = push_arguments(t, &count);
    kin_inline(t, 0, arguments, count, &results);
    kin_guard_lookups(t);
    review_totals(t);
    return results.mask;
}

/* Leaves the size of the program in the variant, or 0 and the reason. */
static void build(kin_translator *t) {
    kin_variant *variant = &t->variant;
    kin_node finishing = KIN_NODE_FALSE;
    bool fits = false;
    for (uint32_t capacity = FIRST_CAPACITY; capacity <= MAX_CAPACITY && !fits && !t->too_large; capacity *= GROWTH) {
        void *memory = lua_newuserdatauv(t->L, kin_vector_builder_size(capacity), 0);
        lua_rawseti(t->L, t->anchors, 0);
        do
            finishing = run_pass(t, memory, capacity);
        while (t->again && !t->too_large);
        variant->program_size = kin_vector_plan(t->builder);
        fits = variant->program_size > 0 && !t->too_large;
    }
    if (fits && finishing) return;
    variant->path = KIN_PATH_INTERPRETED;
    variant->program_size = 0;
    variant->line = fits ? t->last_line : ((const kin_prototype *)t->inputs[0].pinned)->code.line;
    snprintf(variant->reason, sizeof variant->reason, "%s",
             fits ? t->last_reason : "is too large with its loops unrolled");
}

static size_t padded(size_t size) {
    return (size + 7) / 8 * 8;
}

static const kin_variant *pack(kin_translator *t) {
    const size_t inputs_size = t->variant.input_count * sizeof(kin_input),
                 types_size = t->variant.type_count * sizeof(kin_used_type);
    const size_t inputs_at = padded(sizeof(kin_variant)), types_at = padded(inputs_at + inputs_size),
                 program_at = padded(types_at + types_size);
    char *memory = lua_newuserdatauv(t->L, program_at + t->variant.program_size, 0);
    lua_rawseti(t->L, t->kept, KIN_KEPT_VARIANT);
    kin_variant *variant = memcpy(memory, &t->variant, sizeof *variant);
    variant->inputs = memcpy(memory + inputs_at, t->inputs, inputs_size);
    variant->types = memcpy(memory + types_at, t->types, types_size);
    variant->is_unfit_for_jobs |= variant->total_count > 0;
    if (variant->program_size) {
        variant->program = kin_vector_emit(t->builder, memory + program_at);
        variant->scratch_size = kin_vector_scratch_size(variant->program);
    }
    return variant;
}

const kin_variant *kin_translate(const kin_call *call) {
    lua_State *L = call->L;
    luaL_checkstack(L, WORKING_SLOTS, NULL);
    lua_newtable(L);
    lua_newtable(L);
    kin_translator t = {.call = call,
                        .L = L,
                        .dialect = call->compiler->dialect,
                        .anchors = lua_gettop(L) - 1,
                        .kept = lua_gettop(L),
                        .variant.extra_count = call->extra_count};
    t.nil = kin_single(&t, (kin_case){.kind = KIN_CASE_NIL});
    t.yes = kin_single(&t, (kin_case){.kind = KIN_CASE_TRUE});
    t.no = kin_single(&t, (kin_case){.kind = KIN_CASE_FALSE});
    kin_find_input(&t, KIN_SOURCE_FUNCTION, 0, 0, (kin_text){0});
    build(&t);
    const kin_variant *variant = pack(&t);
    lua_settop(L, t.kept);
    lua_remove(L, t.anchors);
    return variant;
}
