/* The vector tier: binds a function, and runs the engine over a walk's batches up to the first entity that exits. */
#include <stdio.h>

#include "compile/cache.h"

/* Work beyond an exit is lost, so after one the engine takes only this many rows, and then twice as many. */
enum {
    ROWS_AFTER_EXIT = 64
};

static kin_call call_of(const kin_lua_walk *walk) {
    kin_call call = kin_call_of(walk->L, walk->query, walk->function, walk->function + 1, walk->extra_count);
    call.prototype = walk->prototype;
    return call;
}

static void await_jobs(const kin_lua_query *query, const kin_variant *variant) {
    kin_query_await(&query->query);
    for (uint32_t i = 0; i < variant->type_count; i++)
        if (variant->types[i].is_looked_up)
            kin_await(query->query.world, variant->types[i].type, variant->types[i].is_written ? KIN_WRITE : KIN_READ);
}

/* Leaves the rows at an entity that exits, and returns whether there is one. */
static bool run_to_exit(const kin_vector_run *run, kin_lua_walk *walk) {
    kin_rows *rows = &walk->rows;
    size_t limit = walk->has_exited ? ROWS_AFTER_EXIT : KIN_CHUNK_SLOTS;
    kin_batch batch;
    for (; kin_rows_peek_mask(rows, limit, &batch); limit = limit < KIN_CHUNK_SLOTS ? limit * 2 : limit) {
        const uint32_t end = kin_vector_span(run, batch.span, batch.from, batch.to);
        kin_rows_take_mask(rows, &batch, end);
        if (end < batch.to) return true;
    }
    return false;
}

/* A walk binds the function each time that it runs, so only `explain` has anything to do here. */
static bool open_vector(kin_lua_walk *walk, kin_tier_reason *reason) {
    walk->has_exited = false;
    /* Only the scheduler knows whether vector code would keep to what a job has declared. */
    if (!reason) return walk->program || !walk->query->world->guest;
    const kin_call call = call_of(walk);
    const kin_variant *variant = kin_bind(&call, walk->site, true);
    if (variant && variant->path == KIN_PATH_VECTOR) return true;
    reason->line = variant ? variant->line : 0;
    (void)snprintf(reason->text, sizeof reason->text, "%s",
                   variant ? variant->reason : "what it reads changed while it was being compiled");
    return variant && variant->program;
}

static kin_tier_stop run_vector(kin_lua_walk *walk, int kept) {
    (void)kept;
    if (walk->program) {
        walk->has_exited = run_to_exit(walk->program, walk);
        return walk->has_exited ? KIN_TIER_EXITED : KIN_TIER_DONE;
    }
    const kin_call call = call_of(walk);
    kin_compiler *compiler = call.compiler;
    const int top = lua_gettop(call.L);
    const kin_variant *variant = kin_bind(&call, walk->site, false);
    if (!variant || !variant->program) {
        lua_settop(call.L, top);
        return variant ? KIN_TIER_REFUSED : KIN_TIER_WAITING;
    }
    kin_vector_run run = kin_compile_run(&call, variant);
    run.holders = walk->rows.holders;
    if (run.layout->guard) await_jobs(walk->query, variant);
    const size_t budget = walk->rows.budget;
    kin_vector_start(&run);
    walk->has_exited = run_to_exit(&run, walk);
    const size_t done = budget - walk->rows.budget;
    if (variant->total_count && done) kin_write_totals(&call, top + 2, variant);
    lua_settop(call.L, top);
    walk->site->slow -= (int64_t)done;
    compiler->entities += done;
    compiler->exits += walk->has_exited;
    return walk->has_exited ? KIN_TIER_EXITED : KIN_TIER_DONE;
}

const kin_tier kin_vector_tier = {open_vector, run_vector};
