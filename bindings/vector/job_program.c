/* Compiles functions for jobs, and defines the `vector` part with the functions that kin's own specs use. */
#include "vector/job_program.h"

#include "lua/class.h"
#include "lua/parts.h"
#include "lua/world_object.h"
#include "queries/query_object.h"
#include "vector/cache.h"

static bool may_read(lua_State *L, const kin_lua_compile_rules *rules, int kept, const kin_vt_input *input,
                     uint32_t index) {
    if (input->source < KIN_VT_SOURCE_FIELD) return true;
    (void)lua_rawgeti(L, kept, (int)KIN_VT_KEPT_KEY(index));
    const kin_lua_table_read read = {.table = kept + 1 + input->parent,
                                     .key = input->source == KIN_VT_SOURCE_FIELD ? lua_gettop(L) : 0,
                                     .value = kept + 1 + (int)index,
                                     .is_global = input->is_global};
    const bool allowed = rules->may_read(rules->context, &read);
    lua_pop(L, 1);
    return allowed;
}

bool kin_lua_compile(lua_State *L, const kin_lua_query *query, int function, int first_extra, int extra_count,
                     const kin_lua_compile_rules *rules, kin_lua_compiled *compiled) {
    if (!query->world->compile || kin_vt_find_obstacle(L, query, function)) return false;
    kin_vt_call call = kin_vt_call_of(L, query, lua_absindex(L, function), lua_absindex(L, first_extra), extra_count);
    kin_vt_site *site = kin_vt_find_site(&call);
    /* Counting the entities takes time, so they are credited only while a translation may be waiting for them. */
    if (site->debt > 0 || site->effort || call.compiler->budget.used >= KIN_VT_FRAME_WORK)
        kin_vt_credit_entities(call.compiler, site, kin_query_count(&query->query));
    const kin_vt_variant *variant = kin_vt_bind(&call, site, false);
    if (!variant || !variant->program || variant->is_unfit_for_jobs) return false;
    for (uint32_t i = 0; i < variant->type_count; i++)
        if (variant->types[i].is_looked_up && !rules->may_look_up(rules->context, variant->types[i].type)) return false;
    for (uint32_t i = 0; i < variant->input_count; i++)
        if (!may_read(L, rules, call.prototype + 2, &variant->inputs[i], i)) return false;
    *compiled = (kin_lua_compiled){.program = variant->program,
                                   .inputs = call.compiler->inputs,
                                   .program_size = variant->program_size,
                                   .inputs_size = variant->input_count * sizeof(kin_lane_value),
                                   .scratch_size = variant->scratch_size,
                                   .level = call.compiler->level,
                                   .draws = variant->draws,
                                   .whole = variant->path == KIN_VT_PATH_VECTOR};
    return true;
}

static const char *const level_names[] = {"portable", "avx2", "avx512", NULL};

/*
 * native.vector.use_level(world, name), for specs, selects the kernels of the named instruction set, and returns false
 * if they cannot run here. Either way, it turns off the limit on translation work per frame (budget.h).
 */
static int use_level(lua_State *L) {
    kin_vt_compiler *compiler = kin_vt_compiler_of(L, kin_lua_check_world(L, 1));
    kin_vector_level level = (kin_vector_level)luaL_checkoption(L, 2, NULL, level_names);
    if (level <= compiler->dialect->best_level) compiler->level = level;
    compiler->ignores_budget = true;
    lua_pushboolean(L, compiler->level == level);
    return 1;
}

/* native.vector.counts(world) returns the numbers of entities that `each` ran in the engine, exits and translations. */
static int counts(lua_State *L) {
    const kin_vt_compiler *compiler = kin_vt_compiler_of(L, kin_lua_check_world(L, 1));
    kin_lua_push_integer(L, (int64_t)compiler->entities);
    kin_lua_push_integer(L, (int64_t)compiler->exits);
    kin_lua_push_integer(L, (int64_t)compiler->translations);
    return 3;
}

/* native.vector.work(world) returns the work spent so far, the budget of a frame, and the limit for a translation. */
static int work(lua_State *L) {
    kin_lua_push_integer(L, (int64_t)kin_vt_compiler_of(L, kin_lua_check_world(L, 1))->budget.total);
    lua_pushinteger(L, KIN_VT_FRAME_WORK);
    lua_pushinteger(L, KIN_VT_MAX_TRANSLATION_WORK);
    return 3;
}

/* native.vector.recognises(dump) returns whether the dump can be read as this runtime's bytecode. */
static int recognises(lua_State *L) {
    kin_text dump;
    dump.bytes = luaL_checklstring(L, 1, &dump.length);
    lua_pushboolean(L, kin_bytecode_read(dump, &(kin_bytecode){0}));
    return 1;
}

/* Adds native.vector, which is for kin's own specs and benchmarks. */
static void open_module(lua_State *L, int native) {
    static const luaL_Reg functions[] = {
        {"use_level", use_level}, {"counts", counts}, {"work", work}, {"recognises", recognises}, {NULL, NULL}};
    lua_newtable(L);
    kin_lua_set_functions(L, "vector.", functions);
    lua_setfield(L, native, "vector");
}

const kin_lua_part kin_lua_part_vector = {
    .order = 10, .state_size = sizeof(kin_vt_compiler), .open_module = open_module};
