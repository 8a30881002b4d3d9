/* The vector tier: binds a function, and runs the engine over a walk's batches up to the first entity that exits. */
#include "queries/query_object.h"
#include "queries/tier.h"
#include "queries/walk.h"
#include "time/time_methods.h"
#include "vector/translator.h"

#include <stdio.h>

/*
 * When an entity exits, the work done for the rows after it is discarded. So after an exit the engine takes a batch of
 * only this many rows, and doubles the size for each further batch.
 */
enum {
    ROWS_AFTER_EXIT = 64
};

static kin_vt_call call_of(const kin_lua_walk *walk) {
    kin_vt_call call = kin_vt_call_of(walk->L, walk->query, walk->function, walk->function + 1, walk->extra_count);
    call.prototype = walk->prototype;
    return call;
}

static void await_jobs(const kin_lua_query *query, const kin_vt_variant *variant) {
    kin_query_await(&query->query);
    for (uint32_t i = 0; i < variant->type_count; i++)
        if (variant->types[i].is_looked_up)
            kin_await(query->query.world, variant->types[i].type, variant->types[i].is_written ? KIN_WRITE : KIN_READ);
}

/* Lists the ids of the random streams of a batch of listed rows, where the program expects them. */
static void list_stream_ids(kin_lua_walk *walk, const kin_batch *batch, uint64_t *ids) {
    kin_cursor_fill_columns(&walk->rows.cursor);
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
        const bool is_run = index >= batch->from && index < batch->to && kin_bit(batch->span->mask, index);
        ids[index] = is_run ? kin_rows_stream_id(&walk->rows, index) : 0;
    }
    uint32_t count = 0;
    for (kin_argument argument = {0}; kin_query_next_argument(&walk->rows.cursor.query, &argument);)
        count++;
    walk->holders[count + 1] = ids;
}

static bool needs_stream_ids(const kin_vector_run *run, const kin_lua_walk *walk) {
    return run->has_drawn && (walk->rows.cursor.query.traits & KIN_QUERY_LISTED);
}

/* A program for pooled rows works on the records in place. After a change, a row's number may be another link's. */
static bool has_left_pool(const kin_rows *rows) {
    return (rows->cursor.query.traits & KIN_QUERY_POOLED) && !kin_rows_lie_in_pool(rows);
}

static kin_vector_run run_of(const kin_vt_call *call, const kin_vt_variant *variant, const kin_rows *rows) {
    kin_vector_run run = kin_vt_run_of(call, variant);
    run.holders = rows->holders;
    run.stride = rows->cursor.stride;
    return run;
}

/* Runs rows until an entity exits, and returns whether one did. That entity is then the next row. */
static bool run_to_exit(const kin_vector_run *run, kin_lua_walk *walk) {
    kin_rows *rows = &walk->rows;
    size_t limit = walk->has_exited ? ROWS_AFTER_EXIT : KIN_CHUNK_SLOTS;
    kin_batch batch;
    if (rows->cursor.lacks_columns && kin_vector_reads_holders(run->program)) kin_cursor_fill_columns(&rows->cursor);
    const bool goes_one_by_one =
        (rows->cursor.query.traits & KIN_QUERY_VALUES) && kin_vector_changes_matches(run->program, &rows->cursor.query);
    rows->cursor.values_may_differ |= goes_one_by_one;
    for (; kin_rows_peek_mask(rows, goes_one_by_one ? 1 : limit, &batch);
         limit = limit < KIN_CHUNK_SLOTS ? limit * 2 : limit) {
        uint64_t ids[KIN_CHUNK_SLOTS];
        if (needs_stream_ids(run, walk)) list_stream_ids(walk, &batch, ids);
        const uint32_t end = kin_vector_span(run, batch.span, batch.from, batch.to);
        kin_rows_take_mask(rows, &batch, end);
        if (end == batch.to) continue;
        /* Lua runs next and may change the world, so the rows that are left must be noted now. */
        kin_cursor_fill_columns(&rows->cursor);
        return true;
    }
    return false;
}

/*
 * Consumes the walk's rows without storing anything. Returns the exit that most would take, or NULL, and sets `*share`
 * to the fraction that would take any.
 */
static const kin_vt_exit *survey(const kin_vt_call *call, const kin_vt_variant *variant, kin_lua_walk *walk,
                                 double *share) {
    uint64_t counts[KIN_VT_MAX_EXITS] = {0}, rows = 0, exits = 0;
    kin_vector_run run = run_of(call, variant, &walk->rows);
    bool has_drawn = false;
    if (variant->draws) run.has_drawn = &has_drawn;
    kin_cursor_fill_columns(&walk->rows.cursor);
    if (run.layout->guard) await_jobs(walk->query, variant);
    kin_vector_start(&run);
    for (kin_batch batch; kin_rows_peek_mask(&walk->rows, SIZE_MAX, &batch);) {
        uint64_t ids[KIN_CHUNK_SLOTS];
        if (needs_stream_ids(&run, walk)) list_stream_ids(walk, &batch, ids);
        kin_vector_survey(&run, batch.span, counts);
        rows += kin_rows_take_mask(&walk->rows, &batch, batch.to);
    }
    uint32_t most = 0;
    for (uint32_t i = 0; i < variant->exit_count; i++) {
        exits += counts[i];
        if (counts[i] > counts[most]) most = i;
    }
    if (!exits) return NULL;
    *share = (double)exits / (double)rows;
    return &variant->exits[most];
}

static bool explain(kin_lua_walk *walk, kin_tier_reason *reason) {
    const kin_vt_call call = call_of(walk);
    const kin_vt_variant *variant = kin_vt_bind(&call, walk->site, true);
    if (variant && variant->path == KIN_VT_PATH_VECTOR) return true;
    kin_vt_exit cause = {.reason = "what it reads changed while it was being compiled"};
    if (variant) cause = (kin_vt_exit){.reason = variant->reason, .line = variant->line};
    const kin_vt_exit *taken =
        variant && variant->survey && !has_left_pool(&walk->rows) ? survey(&call, variant, walk, &reason->share) : NULL;
    if (taken) cause = *taken;
    reason->line = cause.line;
    (void)snprintf(reason->text, sizeof reason->text, "%s", cause.reason);
    return variant && variant->program;
}

/*
 * Prepares a walk, and returns whether this tier may run it. The variant is found later, by each run_vector call. If
 * `reason` is given, the function is translated now, and `reason` says why it is not fully compiled, if it is not.
 */
static bool open_vector(kin_lua_walk *walk, kin_tier_reason *reason) {
    walk->has_exited = false;
    walk->exit = NULL;
    if (reason) return explain(walk, reason);
    /*
     * On a worker, only a program that was compiled when the job was scheduled (`walk->program`) has been checked
     * against the job's declared access.
     */
    return walk->program || !walk->query->world->guest;
}

/* Finds the key that the walk has, or will get if it draws. Returns false if it cannot draw now. */
static bool find_key(const kin_lua_walk *walk, uint64_t *key) {
    const kin_lua_world *world = walk->query->world;
    *key = walk->draws->stream.key;
    return kin_lua_draws_apply(world, walk->draws) &&
           (walk->draws->has_key || kin_random_peek_key(world->core, key) == KIN_OK);
}

static kin_tier_stop run_vector(kin_lua_walk *walk, int kept) {
    (void)kept;
    if (walk->program) {
        walk->has_exited = run_to_exit(walk->program, walk);
        return walk->has_exited ? KIN_TIER_EXITED : KIN_TIER_DONE;
    }
    const kin_vt_call call = call_of(walk);
    kin_vt_compiler *compiler = call.compiler;
    const int top = lua_gettop(call.L);
    const kin_vt_variant *variant = kin_vt_bind(&call, walk->site, false);
    uint64_t key = 0;
    if (!variant || !variant->program || has_left_pool(&walk->rows) || (variant->draws && !find_key(walk, &key))) {
        lua_settop(call.L, top);
        return variant ? KIN_TIER_REFUSED : KIN_TIER_WAITING;
    }
    kin_vector_run run = run_of(&call, variant, &walk->rows);
    bool has_drawn = false;
    run.key = key;
    run.has_drawn = variant->draws ? &has_drawn : NULL;
    if (run.layout->guard) await_jobs(walk->query, variant);
    const size_t budget = walk->rows.budget;
    kin_vector_start(&run);
    walk->has_exited = run_to_exit(&run, walk);
    if (has_drawn && !walk->draws->has_key) (void)kin_lua_take_key(walk->query->world, walk->draws);
    if (walk->has_exited) walk->exit = &variant->exits[kin_vector_last_exit(&run)];
    const size_t done = budget - walk->rows.budget;
    if (variant->total_count && done) kin_vt_write_totals(&call, top + 2, variant);
    lua_settop(call.L, top);
    walk->site->slow -= (int64_t)done;
    compiler->entities += done;
    compiler->exits += walk->has_exited;
    return walk->has_exited ? KIN_TIER_EXITED : KIN_TIER_DONE;
}

const kin_tier kin_vector_tier = {open_vector, run_vector};
