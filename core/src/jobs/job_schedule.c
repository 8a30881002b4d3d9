/* Scheduling a job: taking its matches, splitting them into pieces, and handing it to the pool. */
#include "jobs/job_state.h"
#include "storage/reach.h"

#include "kin/unstable/tasks.h"
#include "query/changed.h"
#include "storage/ageing.h"

#include <string.h>

/* With more pieces than threads, a thread that starts late or gets costly entities does not delay the job. */
enum {
    PIECES_PER_THREAD = 16
};

uint32_t kin_world_threads(const kin_world *world) {
    /*
     * The number of processor cores is cached, because it can change while the process runs, and this function must
     * always return the same number for one world.
     */
    if (!world->threads) ((kin_world *)world)->threads = kin_core_count();
    return world->threads < KIN_MAX_THREADS ? world->threads : KIN_MAX_THREADS;
}

/* Opens a cursor in `jobs->spans`, whose count then covers the cursor's columns too. */
static kin_status gather_rows(kin_world *world, const kin_query *query, kin_cursor *cursor) {
    kin_jobs *jobs = kin_jobs_of(world);
    jobs->spans.count = 0;
    uint32_t needed = kin_cursor_open(cursor, query, jobs->spans.items, (uint32_t)jobs->spans.capacity);
    while (needed > jobs->spans.capacity) {
        if (!KIN_RESERVE(world, jobs->spans, needed)) return KIN_ERR_NOMEM;
        needed = kin_cursor_retry(cursor, query, jobs->spans.items, (uint32_t)jobs->spans.capacity);
    }
    kin_cursor_fill_columns(cursor);
    jobs->spans.count = cursor->columns ? needed : cursor->span_count;
    return query->traits ? kin_query_failure(world) : KIN_OK;
}

/*
 * Returns whether threads may share the job's rows. The rows of one entity lie anywhere among those of a pool, so they
 * go to different threads only if the job writes nothing but the records.
 */
static bool may_split(const kin_jobs *jobs, const kin_query *query) {
    for (size_t i = 0; (query->traits & KIN_QUERY_POOLED) && i < jobs->uses.count; i++)
        if (jobs->uses.items[i].writes_others) return false;
    return true;
}

static uint32_t most_pieces(const kin_world *world, const kin_job_desc *desc, size_t matches) {
    size_t threads = kin_world_threads(world);
    if (!desc->parallel || matches < desc->min_to_wake || threads == 1) return 1;
    size_t pieces = matches / (desc->min_per_thread ? desc->min_per_thread : 1);
    if (pieces > threads * PIECES_PER_THREAD) pieces = threads * PIECES_PER_THREAD;
    return pieces ? (uint32_t)pieces : 1;
}

/* Returns the index just past the span's `n`th match. */
static uint32_t index_after(const kin_span *span, size_t n) {
    uint32_t word = 0;
    for (; kin_count_bits(span->mask[word]) < n; word++)
        n -= kin_count_bits(span->mask[word]);
    uint64_t bits = span->mask[word];
    while (--n)
        bits &= bits - 1;
    return word * 64 + kin_lowest_bit(bits) + 1;
}

/* Splits the job's matches into at most `most` pieces, each with at least `matches / most` of them. */
static void split(kin_pending *job, size_t matches, uint32_t most, const kin_job_desc *desc) {
    size_t share = matches / most, taken = 0, passed = 0;
    /* A list is cut only between entities, whose ids are the first of its columns. */
    const bool is_list = (job->query.traits & (KIN_QUERY_LISTED | KIN_QUERY_POOLED)) == KIN_QUERY_LISTED;
    uint32_t span = 0;
    job->piece_count = 1;
    while (job->piece_count < most) {
        size_t goal = taken + (matches - taken) / (most - job->piece_count + 1);
        if (goal < taken + share) goal = taken + share;
        while (is_list && goal < matches && job->cursor.columns[goal] == job->cursor.columns[goal - 1])
            goal++;
        if (goal + share > matches) break;
        for (; passed + job->spans[span].count < goal; span++)
            passed += job->spans[span].count;
        if (desc->whole_chunks && !is_list) goal = passed + job->spans[span].count;
        uint32_t index = index_after(&job->spans[span], goal - passed);
        for (; desc->whole_runs && !is_list && index < KIN_CHUNK_SLOTS && kin_bit(job->spans[span].mask, index);
             index++)
            goal++;
        if (goal + share > matches) break;
        job->pieces[job->piece_count - 1].end_slot = job->spans[span].chunk * KIN_CHUNK_SLOTS + index;
        job->pieces[job->piece_count++].first_span = span;
        taken = goal;
    }
    job->pieces[job->piece_count - 1].end_slot = KIN_MAX_SLOTS;
    job->work.piece_count = job->piece_count;
}

/* Lays arrays out one after another in `block`. If `block` is NULL, only their sizes are added up. */
typedef struct packing {
    char *block;
    size_t size;
} packing;

static void *pack(packing *state, const void *items, size_t count, size_t item_size) {
    void *place = state->block ? state->block + state->size : NULL;
    if (place && items && count) memcpy(place, items, count * item_size);
    state->size += kin_round_to_word(count * item_size);
    return place;
}

static kin_work_edge *pack_job(packing *state, kin_pending *job, const kin_job_desc *desc, const char *name) {
    kin_world *world = job->query.world;
    const kin_jobs *jobs = kin_jobs_of(world);
    pack(state, NULL, 1, sizeof *job);
    job->name = pack(state, name, strlen(name) + 1, 1);
    job->drawer.name = pack(state, world->layout.drawer->name, strlen(world->layout.drawer->name) + 1, 1);
    void *terms = pack(state, NULL, kin_terms_size(desc->terms, desc->term_count), 1);
    if (terms) job->query.terms = kin_terms_copy(terms, desc->terms, desc->term_count);
    job->uses = pack(state, jobs->uses.items, job->use_count, sizeof(kin_use));
    job->after = pack(state, jobs->after.items, job->after_count, sizeof(kin_job));
    job->spans = pack(state, jobs->spans.items, jobs->spans.count, sizeof(kin_span));
    job->pieces = pack(state, NULL, job->piece_count, sizeof(kin_piece));
    job->buffers = pack(state, NULL, job->buffer_count, sizeof(kin_command_buffer *));
    job->stand_ins = pack(state, NULL, (size_t)job->buffer_count * kin_world_threads(world), sizeof(kin_commands));
    return pack(state, NULL, job->after_count, sizeof(kin_work_edge));
}

static kin_pending *pending_new(kin_world *world, const kin_job_desc *desc, const char *name, const kin_cursor *cursor,
                                kin_work_edge **edges) {
    const size_t matches = cursor->count;
    const kin_jobs *jobs = kin_jobs_of(world);
    kin_pending draft = {.work = {.run = kin_task_run, .brief = matches < desc->min_to_wake || matches == 0},
                         .id = jobs->delivered + world->pending_jobs + 1,
                         .query = cursor->query,
                         .run = desc->run,
                         .release = desc->release,
                         .context = desc->context,
                         .parallel = desc->parallel,
                         .time = world->layout.time,
                         .drawer = *world->layout.drawer,
                         .after_count = jobs->after.count,
                         .use_count = (uint32_t)jobs->uses.count,
                         .span_count = cursor->span_count,
                         .piece_count = may_split(jobs, &cursor->query) ? most_pieces(world, desc, matches) : 1,
                         .buffer_count = desc->commands_count};
    packing state = {0};
    pack_job(&state, &draft, desc, name);
    draft.size = state.size;
    kin_pending *job = kin_alloc_zeroed(world, draft.size);
    if (!job) return NULL;
    *job = draft;
    state = (packing){(char *)job, 0};
    *edges = pack_job(&state, job, desc, name);
    for (size_t i = 0; i < job->after_count; i++)
        (*edges)[i].before = &kin_pending_of(jobs, job->after[i])->work;
    /* A task hands out the spans itself, so the job's cursor has none. */
    job->cursor = *cursor;
    job->cursor.query = job->query;
    job->cursor.span_count = 0;
    if (cursor->columns)
        job->cursor.columns =
            (kin_entity *)(void *)(job->spans + ((kin_span *)(void *)cursor->columns - cursor->spans));
    split(job, matches, job->piece_count, desc);
    return job;
}

static kin_status check(kin_world *world, const kin_job_desc *desc, const char *name, kin_query *query) {
    if (!desc->run) return kin_fail(world, KIN_ERR_ARGUMENT, "the job '%s' has no function", name);
    if (world->layout.guard & KIN_GUARD_SEALED) return kin_refuse(world, KIN_ERR_SEALED);
    if (kin_jobs_of(world) && kin_jobs_of(world)->running_now)
        return kin_fail(world, KIN_ERR_BUSY, "job '%s' cannot be scheduled inside another job", name);
    for (uint32_t i = 0; i < desc->commands_count; i++) {
        const kin_commands *commands = desc->commands[i];
        if (!commands || commands->world != world || commands->recorder)
            return kin_fail(world, KIN_ERR_ARGUMENT, "job '%s': a command buffer is not one of this world's", name);
        if (kin_command_buffer_check_open(commands->buffer) != KIN_OK) return KIN_ERR_ARGUMENT;
    }
    kin_status status = kin_query_init(query, world, desc->terms, desc->term_count);
    if (status != KIN_OK) return status;
    if (desc->parallel && (query->traits & KIN_QUERY_ORDERED))
        return kin_fail(world, KIN_ERR_ARGUMENT, "job '%s' cannot be parallel, since its query has an order", name);
    kin_reach_settle(world);
    query->baseline = desc->baseline;
    if (!kin_jobs_get_or_create(world)) return KIN_ERR_NOMEM;
    status = kin_job_uses_gather(world, desc, name);
    return status == KIN_OK ? kin_job_order_gather(world, desc, name) : status;
}

static void hand_to_pool(kin_world *world, kin_pending *pending, kin_work_edge *edges) {
    kin_jobs *jobs = kin_jobs_of(world);
    jobs->unawaited++;
    world->layout.guard |= KIN_GUARD_JOBS;
    ++*world->layout.epoch;
    kin_pool_submit(jobs->pool, &pending->work, edges, pending->after_count);

    /*
     * If a hook or a walk's function schedules the job, the code that called that function goes on using the world
     * afterwards without waiting for jobs. So the job must finish before this call returns.
     */
    if (world->operation_depth || world->layout.hook_depth || world->layout.frozen) {
        kin_jobs_wait(world, pending->id, pending->id);
    }
}

static void run_now(kin_world *world, kin_pending *pending) {
    kin_jobs_of(world)->running_now = true;
    world->layout.frozen++;
    kin_pool_run_now(&pending->work);
    world->layout.frozen--;
    kin_jobs_of(world)->running_now = false;
    ++*world->layout.epoch;
}

/* Returns whether a row of the job may write a value that a later row matches by. */
static bool may_change_matches(const kin_pending *job) {
    for (const kin_term *term = job->query.terms; term != job->query.terms + job->query.term_count; term++) {
        for (const kin_use *use = job->uses; term->op == KIN_TERM_WHERE && use != job->uses + job->use_count; use++) {
            if (use->type == term->type && use->writes && !(job->parallel && use->unsafe) &&
                (use->writes_others || kin_query_rows_may_share(&job->query, term->field)))
                return true;
        }
    }
    return false;
}

/*
 * Prepares the job's cursor for its tasks. All rows count as reached until the job turns out to have failed, so that
 * a walk meanwhile does not repeat them. Returns whether testing the rows again needs the world's own thread.
 */
static bool prepare_for_tasks(kin_pending *job) {
    kin_cursor *cursor = &job->cursor;
    job->seen = job->query.traits & KIN_QUERY_CHANGES ? kin_query_seen(&job->query) : NULL;
    for (uint32_t i = 0; job->seen && i < job->span_count; i++)
        kin_changed_reach_rows(cursor, &job->spans[i], 0, KIN_CHUNK_SLOTS);
    if (job->seen) job->seen->users++;
    job->query.baseline = cursor->query.baseline = NULL;
    cursor->is_in_task = true;
    if (!(job->query.traits & KIN_QUERY_VALUES)) return false;
    cursor->values_may_differ = may_change_matches(job);
    if (!cursor->values_may_differ) cursor->query.traits &= ~(uint32_t)KIN_QUERY_VALUES;
    if (!cursor->values_may_differ || job->parallel) cursor->query.traits &= ~(uint32_t)KIN_QUERY_JOINED_VALUES;
    return cursor->query.traits & KIN_QUERY_JOINED_VALUES;
}

static kin_status try_scheduling(kin_world *world, const kin_job_desc *desc, kin_job *job, bool now) {
    if (job) *job = 0;
    const char *name = desc->name ? desc->name : "unnamed";
    kin_query query;
    kin_status status = check(world, desc, name, &query);
    if (status != KIN_OK) return status;

    kin_jobs *jobs = kin_jobs_of(world);
    kin_cursor cursor;
    kin_work_edge *edges;
    status = gather_rows(world, &query, &cursor);
    if (status != KIN_OK) return status;
    if (!KIN_RESERVE(world, jobs->pending, 1) || !KIN_RESERVE(world, jobs->failures, world->pending_jobs + 1)) {
        return KIN_ERR_NOMEM;
    }
    kin_pending *pending = pending_new(world, desc, name, &cursor, &edges);
    if (!pending) return KIN_ERR_NOMEM;
    if (desc->draws) status = kin_random_reserve_key(world, &pending->reservation);
    if (status != KIN_OK || !kin_job_uses_chain(world, pending)) {
        if (pending->reservation.sequence) kin_random_release_key(&pending->reservation, false);
        kin_free(world, pending, pending->size);
        return KIN_ERR_NOMEM;
    }
    for (uint32_t i = 0; i < desc->commands_count; i++) {
        pending->buffers[i] = desc->commands[i]->buffer;
        pending->buffers[i]->users++;
        pending->buffers[i]->last_user = pending->id;
    }
    if (prepare_for_tasks(pending)) {
        kin_await(world, 0, KIN_WRITE);
        now = true;
    }
    jobs->pending.items[jobs->pending.count++] = pending;
    world->pending_jobs++;
    if (now) {
        run_now(world, pending);
    } else {
        hand_to_pool(world, pending, edges);
    }
    if (job) *job = pending->id;
    return KIN_OK;
}

static kin_status schedule(kin_world *world, const kin_job_desc *desc, kin_job *job, bool now) {
    kin_status status = try_scheduling(world, desc, job, now);
    return status == KIN_ERR_NOMEM && kin_storage_reclaim(world) ? try_scheduling(world, desc, job, now) : status;
}

kin_status kin_job_schedule(kin_world *world, const kin_job_desc *desc, kin_job *job) {
    return schedule(world, desc, job, false);
}

kin_status kin_job_run_now(kin_world *world, const kin_job_desc *desc, kin_job *job) {
    kin_job_desc in_one_piece = *desc;
    in_one_piece.min_to_wake = UINT32_MAX;
    kin_await(world, 0, KIN_WRITE);
    return schedule(world, &in_one_piece, job, true);
}
