/*
 * Makes a variant. The function is translated again whenever a pass finds that an input is, or cannot be, a total. The
 * result is then packed into one userdata.
 */
#include "queries/query_object.h"
#include "vector/translator.h"

#include <stdio.h>
#include <string.h>

/*
 * Most functions are small, so the builder starts small, and the translation is repeated with a larger one if it fills.
 */
enum {
    FIRST_CAPACITY = 256,
    MAX_CAPACITY = 16384,
    GROWTH = 4,
    FIRST_WORK = 500,   /* the fixed work of any translation */
    NODES_PER_WORK = 8, /* the builder's capacity that counts as one step of work */
    WORKING_SLOTS = 32
};

static kin_vt_val *push_arguments(kin_vt_translator *t, int32_t *count) {
    const kin_lua_query *query = t->call->query;
    kin_vt_val *arguments =
        kin_vt_allocate(t, (1 + query->argument_count + (size_t)t->call->extra_count) * sizeof(kin_vt_val));
    arguments[(*count)++] = kin_vt_number_value(t, kin_vt_from_integer(t, kin_vt_row_entity(t)));
    for (uint32_t i = 0; i < query->argument_count; i++)
        arguments[(*count)++] = kin_vt_argument_value(t, &query->arguments[i]);
    for (int i = 0; i < t->call->extra_count; i++)
        arguments[(*count)++] =
            kin_vt_input_value(t, kin_vt_find_input(t, KIN_VT_SOURCE_ARGUMENT, 0, i, (kin_text){0}));
    return arguments;
}

/*
 * Renumbers the totals. An input stops being a total if the function also uses it in another way, or if another input
 * is the same variable or field.
 */
static void review_totals(kin_vt_translator *t) {
    t->variant.total_count = 0;
    for (uint32_t i = 0; i < t->variant.input_count; i++) {
        kin_vt_input *input = &t->inputs[i];
        kin_vt_input_notes *notes = &t->notes[i];
        if (input->total && !notes->is_shared &&
            kin_vt_input_has_alias(t->L, t->kept, t->inputs, t->variant.input_count, i))
            notes->is_shared = t->needs_another_pass = true;
        if (input->total) input->total = notes->is_shared ? 0 : (uint8_t)++t->variant.total_count;
        /* A total changes during the walk, so no guard may depend on its value. */
        if (input->total) input->pin = KIN_VT_PIN_NONE;
    }
}

/* Translates the function once, and returns the lanes that reach its end. */
static kin_node run_pass(kin_vt_translator *t, void *memory, uint32_t capacity) {
    for (uint32_t i = 0; i < t->variant.input_count; i++) {
        t->notes[i].value = NULL;
        t->notes[i].readings = NULL;
        t->notes[i].last_write = NULL;
    }
    t->builder = kin_vector_builder_open(memory, capacity);
    t->work += capacity / NODES_PER_WORK;
    t->unreachable = KIN_NODE_FALSE;
    t->variant.exit_count = 0;
    t->needs_another_pass = false;
    t->lookups = NULL;
    t->variant.path = KIN_VT_PATH_VECTOR;
    t->variant.effort = 0;
    kin_vt_set_path(t, KIN_NODE_TRUE);

    int32_t count = 0;
    kin_vt_results results = {0};
    const kin_vt_val *arguments = push_arguments(t, &count);
    kin_vt_inline(t, 0, arguments, count, &results);
    kin_vt_guard_lookups(t);
    review_totals(t);
    return results.mask;
}

/*
 * Translates the function until no further pass is needed, with a builder for `capacity` nodes. Returns the lanes that
 * reach the function's end. The builder may be full afterwards.
 */
static kin_node run_passes(kin_vt_translator *t, uint32_t capacity) {
    void *memory = lua_newuserdatauv(t->L, kin_vector_builder_size(capacity), 0);
    lua_rawseti(t->L, t->anchors, 0);
    for (;;) {
        const kin_node finishing = run_pass(t, memory, capacity);
        if (!t->needs_another_pass || t->too_large || t->over_limit) return finishing;
        t->work = kin_vt_work_done(t);
    }
}

/* Builds and plans the program, and sets `program_size`, to 0 on failure. Returns the lanes that do not exit. */
static kin_node build(kin_vt_translator *t) {
    kin_vt_variant *variant = &t->variant;
    kin_node finishing = KIN_NODE_FALSE, staying = KIN_NODE_FALSE;
    for (uint32_t capacity = FIRST_CAPACITY;; capacity *= GROWTH) {
        finishing = run_passes(t, capacity);
        staying = kin_vector_or(t->builder, finishing, t->unreachable);
        if (!t->too_large && !t->over_limit) variant->program_size = kin_vector_plan(t->builder);
        t->work = kin_vt_work_done(t);
        t->too_large |= !variant->program_size && !t->over_limit && capacity == MAX_CAPACITY;
        if (variant->program_size || t->too_large || t->over_limit) break;
    }
    if (variant->program_size && finishing) return staying;
    variant->path = KIN_VT_PATH_INTERPRETED;
    variant->line = t->last_line;
    const char *reason = t->last_reason;
    if (!variant->program_size) {
        variant->line = ((const kin_prototype *)t->inputs[0].pinned)->code.line;
        variant->exit_count = 0;
        variant->refused_up_to = t->too_large ? 0 : t->options->refused_up_to;
        reason =
            t->too_large ? "is too large with its loops unrolled" : "takes too long to compile for so few entities";
    }
    snprintf(variant->reason, sizeof variant->reason, "%s", reason);
    return KIN_NODE_FALSE;
}

static size_t padded(size_t size) {
    return (size + 7) / 8 * 8;
}

/* Copies the data to `*next`, advances `*next` past it, and returns the copy. */
static void *place(char **next, const void *data, size_t size) {
    void *copy = memcpy(*next, data, size);
    *next += padded(size);
    return copy;
}

/* Copies the variant and its program into one userdata, in the table of kept values on top of the stack. */
static const kin_vt_variant *pack(kin_vt_translator *t, const uint32_t *indices) {
    const size_t inputs_size = (t->variant.input_count + t->variant.advisory_count) * sizeof(kin_vt_input),
                 types_size = t->variant.type_count * sizeof(kin_vt_used_type),
                 exits_size = t->variant.exit_count * sizeof(kin_vt_exit);
    size_t size = padded(sizeof(kin_vt_variant)) + padded(inputs_size) + padded(types_size) + padded(exits_size);
    for (uint32_t i = 0; i < t->variant.exit_count; i++)
        size += padded(strlen(t->exits[i].reason) + 1);
    char *next = lua_newuserdatauv(t->L, size + t->variant.program_size, 0);
    lua_rawseti(t->L, -2, KIN_VT_KEPT_VARIANT);

    kin_vt_variant *variant = place(&next, &t->variant, sizeof *variant);
    variant->inputs = place(&next, t->inputs, inputs_size);
    variant->types = place(&next, t->types, types_size);
    for (uint32_t i = 0; i < variant->exit_count; i++)
        t->exits[i].reason = place(&next, t->exits[i].reason, strlen(t->exits[i].reason) + 1);
    variant->exits = place(&next, t->exits, exits_size);
    variant->is_unfit_for_jobs |= variant->total_count > 0;
    if (!variant->program_size) return variant;
    kin_vector_renumber_inputs(t->builder, indices);
    variant->survey = kin_vector_emit(t->builder, next);
    variant->scratch_size = kin_vector_scratch_size(variant->survey);
    if (variant->path != KIN_VT_PATH_INTERPRETED) variant->program = variant->survey;
    return variant;
}

const kin_vt_variant *kin_vt_translate(const kin_vt_call *call, kin_vt_translation *options) {
    lua_State *L = call->L;
    luaL_checkstack(L, WORKING_SLOTS, NULL);
    lua_newtable(L);
    lua_newtable(L);
    kin_vt_translator t = {.call = call,
                           .L = L,
                           .dialect = call->compiler->dialect,
                           .options = options,
                           .anchors = lua_gettop(L) - 1,
                           .kept = lua_gettop(L),
                           .work = FIRST_WORK,
                           .variant.extra_count = call->extra_count};
    t.exits = kin_vt_allocate(&t, KIN_VT_MAX_EXITS * sizeof *t.exits);
    t.nil = kin_vt_single(&t, (kin_vt_case){.kind = KIN_VT_CASE_NIL});
    t.yes = kin_vt_single(&t, (kin_vt_case){.kind = KIN_VT_CASE_TRUE});
    t.no = kin_vt_single(&t, (kin_vt_case){.kind = KIN_VT_CASE_FALSE});
    kin_vt_find_input(&t, KIN_VT_SOURCE_FUNCTION, 0, 0, (kin_text){0});
    const kin_node staying = build(&t);
    options->work = t.work;
    if (t.over_limit && !t.too_large && !options->refused_up_to) {
        options->effort = (uint32_t)(t.variant.effort * t.expected_work / t.work);
        lua_settop(L, t.anchors - 1);
        return NULL;
    }
    const kin_vt_variant *variant = pack(&t, kin_vt_choose_guards(&t, staying));
    lua_replace(L, t.anchors);
    lua_settop(L, t.anchors);
    return variant;
}
