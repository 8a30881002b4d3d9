/* The compiled `each`: runs the engine over the matches, and hands single entities or the rest to the interpreter. */
#include "compile/cache.h"
#include "compile/compile.h"

/*
 * What an exit costs, in entities that the other path does in that time. Once exits have cost more than the engine has
 * saved, it rests: for a number of entities if the interpreter takes over, and of whole calls if a traced loop does.
 */
enum {
    INTERPRETED_EXIT_COST = 2,
    TRACED_EXIT_COST = 40,
    EXITS_FORGIVEN = 8,
    FIRST_REST = 16,
    MAX_SETBACKS = 8
};

/* For a function that is not compiled, the entities to interpret before its inputs are looked at again. */
enum {
    UNCOMPILED_REST = 256
};

/* Work beyond an exit is lost, so after one the engine takes only this many slots, and then twice as many. */
enum {
    SHORTEST_STRIDE = 64
};

enum {
    WORKING_SLOTS = 16
};

static kin_call call_of(lua_State *L, const kin_lua_query *query, int function, int first_extra, int extra_count) {
    luaL_checkstack(L, WORKING_SLOTS, NULL);
    return (kin_call){L, query, kin_compiler_of(L, query->world), function, first_extra, extra_count};
}

static kin_call call_of_walk(const kin_lua_walk *walk) {
    return call_of(walk->L, walk->query, walk->function, walk->function + 1, walk->extra_count);
}

/* NULL if the function may be compiled now, and otherwise why not. */
static const char *obstacle(lua_State *L, const kin_lua_query *query, int function) {
    if (lua_type(L, function) != LUA_TFUNCTION || lua_iscfunction(L, function)) return "it is not a Lua function";
    if (lua_gethook(L)) return "a debug hook is set";
    if (kin_layout_of(kin_lua_core(L, query->world))->guard & KIN_GUARD_SEALED) return "types are being declared";
    return NULL;
}

static bool falls_back_to_traces(kin_lua_walk *walk) {
    (void)walk;
    return false;
}

static void await_jobs(const kin_lua_query *query, const kin_variant *variant) {
    kin_query_await(&query->query);
    for (uint32_t i = 0; i < variant->type_count; i++)
        if (variant->types[i].is_looked_up) kin_await(query->query.world, variant->types[i].type, KIN_READ);
}

static uint32_t count_between(const kin_span *span, uint32_t from, uint32_t to) {
    if (to - from == KIN_CHUNK_SLOTS) return span->count;
    uint32_t count = 0;
    for (uint32_t index = from; index < to; index = (index | 63) + 1) {
        uint64_t word = span->mask[index / 64] >> index % 64;
        count += kin_count_bits(to - index < 64 ? word & ((UINT64_C(1) << (to - index)) - 1) : word);
    }
    return count;
}

/* Runs the engine from the cursor's position, which it leaves at an entity that exits. False if none does. */
static bool run_to_exit(const kin_vector_run *run, kin_cursor *cursor, uint32_t stride, int64_t *done) {
    const bool is_stale = *run->layout->epoch != cursor->epoch;
    for (; cursor->span < cursor->span_count; cursor->span++, cursor->index = 0) {
        const kin_span *span = &cursor->spans[cursor->span];
        kin_span current;
        while (cursor->index < KIN_CHUNK_SLOTS) {
            uint32_t from = cursor->index, to = from - from % 64 + stride;
            if (to > KIN_CHUNK_SLOTS) to = KIN_CHUNK_SLOTS;
            if (stride < KIN_CHUNK_SLOTS) stride *= 2;
            if (is_stale) {
                current = (kin_span){.chunk = cursor->spans[cursor->span].chunk};
                for (uint32_t word = from / 64; word < to / 64; word++) {
                    current.mask[word] = kin_cursor_word(cursor, cursor->span, word);
                    current.count += kin_count_bits(current.mask[word]);
                }
                span = &current;
            }
            cursor->index = kin_vector_span(run, span, from, to);
            *done += count_between(span, from, cursor->index);
            if (cursor->index < to) return true;
        }
    }
    return false;
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Books an exit, and sets the site's rest if they have become too frequent. True if a traced loop is to take over. */
static bool book_exit(kin_lua_walk *walk, kin_site *site) {
    const bool traced = falls_back_to_traces(walk);
    const int64_t cost = traced ? TRACED_EXIT_COST : INTERPRETED_EXIT_COST, count = (int64_t)walk->cursor.count;
    const int64_t allowance = cost * EXITS_FORGIVEN + (traced ? count / 16 : 0);
    if (site->credit > allowance) site->setbacks = 0;
    site->credit = smaller(site->credit, allowance) - cost;
    if (site->credit >= (site->setbacks ? 0 : -allowance)) return false;
    site->credit = 0;
    site->rest = (traced ? count + FIRST_REST : FIRST_REST) << site->setbacks;
    site->setbacks += site->setbacks < (traced ? MAX_SETBACKS - 2 : MAX_SETBACKS);
    return traced;
}

typedef enum outcome {
    FINISHED,
    EXITED,
    DECLINED
} outcome;

static outcome run_engine(kin_lua_walk *walk, const kin_call *call, int site_index, kin_site *site, uint32_t stride) {
    kin_compiler *compiler = call->compiler;
    const int top = lua_gettop(call->L);
    const kin_variant *variant = kin_bind(call, site_index, false);
    if (!variant || !variant->program) {
        lua_settop(call->L, top);
        site->debt -= (int64_t)walk->cursor.count + (variant ? UNCOMPILED_REST : 0);
        site->rest = variant ? UNCOMPILED_REST : 0;
        return DECLINED;
    }
    const kin_layout *layout = kin_layout_of(walk->query->query.world);
    if (layout->guard) await_jobs(walk->query, variant);
    const kin_vector_run run = {variant->program,  layout,         compiler->inputs, compiler->totals,
                                compiler->scratch, compiler->level};
    int64_t done = 0;
    kin_vector_start(&run);
    bool exited = run_to_exit(&run, &walk->cursor, stride, &done);
    if (variant->total_count && done) kin_write_totals(call, top + 1, variant);
    lua_settop(call->L, top);
    site->credit += done;
    site->debt -= done;
    compiler->entities += (uint64_t)done;
    compiler->exits += exited;
    return exited ? EXITED : FINISHED;
}

static bool walk_compiled(kin_lua_walk *walk) {
    lua_State *L = walk->L;
    const int64_t count = (int64_t)walk->cursor.count;
    if (count == 0 || obstacle(L, walk->query, walk->function)) return false;
    const kin_call call = call_of_walk(walk);
    walk->reusable = kin_push_prototype(&call, walk->function)->unkept;
    kin_site *site = kin_swap_for_site(&call);
    const int site_index = lua_gettop(L);
    if (site->rest >= count) {
        site->rest -= count;
        return false;
    }
    site->rest = 0;

    for (uint32_t stride = KIN_CHUNK_SLOTS;; stride = SHORTEST_STRIDE) {
        outcome result = run_engine(walk, &call, site_index, site, stride);
        if (result != EXITED) return result == FINISHED;
        if (book_exit(walk, site)) return false;
        if (!kin_lua_walk_run(walk, 1 + (size_t)site->rest)) return true;
        site->rest = 0;
        /* The function may have done anything. */
        if (obstacle(L, walk->query, walk->function)) return false;
        luaL_checkstack(L, WORKING_SLOTS, NULL);
    }
}

/* Leaves the site, the kept values and the inputs on the stack. */
static const kin_variant *bind_afresh(const kin_call *call, bool at_any_cost) {
    kin_push_prototype(call, call->function);
    kin_swap_for_site(call);
    return kin_bind(call, lua_gettop(call->L), at_any_cost);
}

static int explain(kin_lua_walk *walk) {
    static const char *const paths[] = {"interpreted", "mixed", "vector"};
    lua_State *L = walk->L;
    const char *reason = obstacle(L, walk->query, walk->function);
    const kin_variant *variant = NULL;
    if (!reason) {
        const kin_call call = call_of_walk(walk);
        variant = bind_afresh(&call, true);
        reason = variant ? variant->reason : "what it reads changed while it was being compiled";
    }
    lua_pushstring(L, paths[variant ? variant->path : KIN_PATH_INTERPRETED]);
    if (variant && variant->path == KIN_PATH_VECTOR) return 1;
    if (variant && variant->line)
        lua_pushinteger(L, variant->line);
    else
        lua_pushnil(L);
    lua_pushstring(L, reason);
    return 3;
}

const kin_lua_compiled *kin_lua_compile(lua_State *L, const kin_lua_query *query, int function, int first_extra,
                                        int extra_count, bool (*may_look_up)(const void *context, kin_type type),
                                        const void *context) {
    const int top = lua_gettop(L);
    if (!query->world->compile || obstacle(L, query, function)) return NULL;
    const kin_call call = call_of(L, query, lua_absindex(L, function), lua_absindex(L, first_extra), extra_count);
    const kin_variant *variant = bind_afresh(&call, true);
    bool is_fit = variant && variant->program && !variant->is_unfit_for_jobs;
    for (uint32_t i = 0; is_fit && i < variant->type_count; i++)
        is_fit = !variant->types[i].is_looked_up || may_look_up(context, variant->types[i].type);
    if (!is_fit) {
        lua_settop(L, top);
        return NULL;
    }
    const size_t offset = sizeof(kin_lua_compiled) + variant->input_count * sizeof(kin_lane_value);
    kin_lua_compiled *compiled = lua_newuserdatauv(L, offset + variant->program_size, 0);
    /* That may have run a finalizer, so the inputs are read again. */
    lua_pushvalue(L, top + 2);
    if (!kin_check_guards(&call, variant)) {
        lua_settop(L, top);
        return NULL;
    }
    *compiled = (kin_lua_compiled){.size = offset + variant->program_size,
                                   .scratch_size = variant->scratch_size,
                                   .program_offset = offset,
                                   .level = call.compiler->level,
                                   .whole = variant->path == KIN_PATH_VECTOR};
    memcpy(compiled->inputs, call.compiler->inputs, variant->input_count * sizeof(kin_lane_value));
    memcpy((char *)compiled + offset, variant->program, variant->program_size);
    lua_settop(L, top + 3 + (int)variant->input_count);
    lua_replace(L, top + 1);
    lua_settop(L, top + 1);
    return compiled;
}

static const char *const level_names[] = {"portable", "avx2", "avx512", NULL};

/* native.vector.use_level(world, name): makes the world use those kernels; false if the processor cannot. */
static int use_level(lua_State *L) {
    kin_compiler *compiler = kin_compiler_of(L, kin_lua_check_world(L, 1));
    kin_vector_level level = (kin_vector_level)luaL_checkoption(L, 2, NULL, level_names);
    if (level <= compiler->dialect->best_level) compiler->level = level;
    lua_pushboolean(L, compiler->level == level);
    return 1;
}

/* native.vector.counts(world): the entities that `each` has run in the engine, its exits, and the translations. */
static int counts(lua_State *L) {
    const kin_compiler *compiler = kin_compiler_of(L, kin_lua_check_world(L, 1));
    kin_lua_push_integer(L, (int64_t)compiler->entities);
    kin_lua_push_integer(L, (int64_t)compiler->exits);
    kin_lua_push_integer(L, (int64_t)compiler->translations);
    return 3;
}

/* native.vector.recognises(dump): whether the reader takes it for this runtime's bytecode. */
static int recognises(lua_State *L) {
    kin_text dump;
    dump.bytes = luaL_checklstring(L, 1, &dump.length);
    lua_pushboolean(L, kin_read_bytecode(dump, &(kin_bytecode){0}));
    return 1;
}

/* For kin's own specs and benchmarks. */
static void open_module(lua_State *L, int native) {
    static const luaL_Reg functions[] = {
        {"use_level", use_level}, {"counts", counts}, {"recognises", recognises}, {NULL, NULL}};
    lua_newtable(L);
    kin_lua_set_functions(L, "vector.", functions);
    lua_setfield(L, native, "vector");
}

const kin_lua_part kin_lua_part_compile = {.order = 10,
                                           .state_size = sizeof(kin_compiler),
                                           .open_module = open_module,
                                           .walk = walk_compiled,
                                           .explain = explain};
