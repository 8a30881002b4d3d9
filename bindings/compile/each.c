/* The compiled `each`: runs the engine over the matches, and hands single entities or the rest to a slower loop. */
#include "compile/cache.h"
#include "ffi/ffi.h"
#include "kin/unstable/platform.h"

/* Once exits have cost more than the engine has saved, it rests. The unit is the time to interpret an entity. */
enum {
    EXIT_COST = 2,
    EXITS_FORGIVEN = 8,
    MAX_SETBACKS = 8,
    UNCOMPILED_REST = 256 /* before the inputs of a function that is not compiled are looked at again */
};

/* How many inputs are read, or bytes of a program gone through, in the least time that interpreting an entity takes. */
enum {
    INPUTS_PER_ENTITY = 6,
    PROGRAM_BYTES_PER_ENTITY = 1024,
    TOLLS_PER_REST = 32
};

/* Work beyond an exit is lost, so after one the engine takes only this many slots, and then twice as many. */
enum {
    SHORTEST_STRIDE = 64
};

typedef enum outcome {
    FINISHED,
    PAUSED,  /* with the cursor at the next entity */
    DECLINED /* the same, and the engine is not to go on */
} outcome;

static void await_jobs(const kin_lua_query *query, const kin_variant *variant) {
    kin_query_await(&query->query);
    for (uint32_t i = 0; i < variant->type_count; i++)
        if (variant->types[i].is_looked_up)
            kin_await(query->query.world, variant->types[i].type, variant->types[i].is_written ? KIN_WRITE : KIN_READ);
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

/* Runs the engine up to the end, or pauses at an exit. */
static outcome run_engine(kin_lua_walk *walk, const kin_call *call, kin_site *site, uint32_t stride) {
    kin_compiler *compiler = call->compiler;
    const int top = lua_gettop(call->L);
    const kin_variant *variant = kin_bind(call, site, false);
    if (variant && !compiler->ignores_tolls) {
        site->call_toll = variant->input_count / INPUTS_PER_ENTITY;
        site->span_toll = (uint32_t)(variant->program_size / PROGRAM_BYTES_PER_ENTITY);
    }
    if (!variant || !variant->program) {
        lua_settop(call->L, top);
        site->rest = (variant ? UNCOMPILED_REST : 0) + TOLLS_PER_REST * site->call_toll;
        site->debt -= (int64_t)walk->cursor.count + site->rest;
        return DECLINED;
    }
    const kin_layout *layout = kin_layout_of(walk->query->query.world);
    if (layout->guard) await_jobs(walk->query, variant);
    const kin_vector_run run = {variant->program,  layout,         compiler->inputs, compiler->totals,
                                compiler->scratch, compiler->level};
    int64_t done = 0;
    kin_vector_start(&run);
    bool exited = run_to_exit(&run, &walk->cursor, stride, &done);
    if (variant->total_count && done) kin_write_totals(call, top + 2, variant);
    lua_settop(call->L, top);
    site->credit += done;
    site->debt -= done;
    site->contest.compiled += done;
    compiler->entities += (uint64_t)done;
    compiler->exits += exited;
    return exited ? PAUSED : FINISHED;
}

/* Sets the site's rest if exits have become too frequent. */
static void book_exit(kin_site *site) {
    const int64_t cost = EXIT_COST + site->call_toll + site->span_toll, allowance = EXITS_FORGIVEN * cost;
    if (site->credit > allowance) {
        site->credit = allowance;
        site->setbacks = 0;
    }
    site->credit -= cost;
    if (site->credit >= (site->setbacks ? 0 : -allowance)) return;
    site->credit = 0;
    site->rest = allowance << site->setbacks;
    site->setbacks += site->setbacks < MAX_SETBACKS;
}

/* For after the function has run in Lua, where it may have done anything. */
static bool may_go_on(kin_lua_walk *walk) {
    luaL_checkstack(walk->L, KIN_CALL_SLOTS, NULL);
    return !kin_find_obstacle(walk->L, walk->query, walk->function);
}

/* Runs the engine and its exits. It pauses when the contest, if there is one, is due. */
static outcome run_mixed(kin_lua_walk *walk, const kin_call *call, kin_site *site, kin_contest *contest) {
    for (uint32_t stride = KIN_CHUNK_SLOTS;; stride = SHORTEST_STRIDE) {
        outcome result = run_engine(walk, call, site, stride);
        if (result != PAUSED) return result;
        book_exit(site);
        const int64_t interpreted = 1 + site->rest, most = (int64_t)walk->cursor.count;
        const bool is_due = contest && kin_contest_book_exits(contest, interpreted < most ? interpreted : most);
        if (!kin_lua_walk_run(walk, (size_t)interpreted)) return FINISHED;
        site->rest = 0;
        if (!may_go_on(walk)) return DECLINED;
        if (is_due) return PAUSED;
    }
}

static void run_traced(kin_lua_walk *walk) {
    /* The interpreted loop's own values must lie below the traced loop's, which are popped. */
    kin_lua_walk_run(walk, 0);
    const int top = lua_gettop(walk->L);
    if (!kin_ffi_walk(walk)) kin_lua_walk_run(walk, SIZE_MAX);
    lua_settop(walk->L, top);
}

/* Runs as many spans as the contest's stage has left, by hiding the others from the cursor. */
static outcome run_stage(kin_lua_walk *walk, const kin_call *call, kin_site *site) {
    kin_contest *contest = &site->contest;
    kin_cursor *cursor = &walk->cursor;
    const kin_contest_stage stage = contest->stage;
    const uint32_t span_count = cursor->span_count;
    int64_t entities = count_between(&cursor->spans[cursor->span], cursor->index, KIN_CHUNK_SLOTS);
    cursor->span_count = cursor->span + 1;
    while (cursor->span_count < span_count && entities < contest->left)
        entities += cursor->spans[cursor->span_count++].count;

    const bool is_timed = stage == KIN_TIMING_ENGINE || stage == KIN_TIMING_TRACES;
    const double start = is_timed ? kin_clock_seconds() : 0;
    const uint32_t end = cursor->span_count;
    outcome result = FINISHED;
    if (stage == KIN_TIMING_ENGINE)
        result = run_mixed(walk, call, site, NULL);
    else
        run_traced(walk);
    cursor->span_count = span_count;
    /* A nested walk may have ended the stage. */
    if (contest->stage == stage) kin_contest_advance(contest, entities, is_timed ? kin_clock_seconds() - start : 0);
    if (result == DECLINED) return DECLINED;
    cursor->span = end;
    cursor->index = 0;
    return end == span_count ? FINISHED : may_go_on(walk) ? PAUSED : DECLINED;
}

bool kin_walk_compiled(kin_lua_walk *walk) {
    if (kin_find_obstacle(walk->L, walk->query, walk->function)) return false;
    kin_call call = kin_call_of(walk->L, walk->query, walk->function, walk->function + 1, walk->extra_count);
    kin_site *site = kin_find_site(&call);
    kin_contest *contest = KIN_LUAJIT && kin_lua_ffi_is_on(walk) ? &site->contest : NULL;
    const int64_t count = (int64_t)walk->cursor.count;
    walk->reusable = site->unkept;
    if (site->rest >= count) {
        site->rest -= count;
        return false;
    }
    site->rest = 0;
    if (count < site->call_toll + (int64_t)site->span_toll * walk->cursor.span_count) return false;
    if (contest && contest->stage == KIN_TRACES_LEAD && contest->left > count) {
        contest->left -= count;
        return false;
    }

    outcome result = PAUSED;
    while (result == PAUSED) {
        bool engine_leads = !contest || contest->stage == KIN_ENGINE_LEADS;
        result = engine_leads ? run_mixed(walk, &call, site, contest) : run_stage(walk, &call, site);
    }
    return result == FINISHED;
}
