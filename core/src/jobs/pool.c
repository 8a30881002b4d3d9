/* The thread pool: one lock, and one queue of the works that are ready. */
#include "jobs/pool.h"

#include "kin/jobs.h"

#include <string.h>

typedef struct worker {
    kin_pool *pool;
    kin_thread *thread;
    uint32_t number;
    uint64_t id; /* of its thread */
    bool is_busy;
} worker;

struct kin_pool {
    kin_world *world;
    kin_mutex *lock;
    kin_condition *work_ready;
    kin_condition *work_finished;
    kin_work *first_ready, *last_ready;
    kin_fork_guard fork_guard;
    bool is_forking; /* no worker may begin a piece */
    bool stopping;
    bool started;
    uint32_t worker_count; /* how many threads were started, which may be fewer than `capacity` */
    uint32_t capacity;
    worker workers[];
};

static bool are_others_busy(const kin_pool *pool) {
    for (const worker *other = pool->workers; other != pool->workers + pool->worker_count; other++)
        if (other->is_busy && other->id != kin_thread_current()) return true;
    return false;
}

/* A fork waits until no worker is running a piece. The child starts workers of its own when it needs them. */
static void follow_fork(void *context, kin_fork_stage stage) {
    kin_pool *pool = context;
    if (stage == KIN_FORK_CHILD) {
        kin_mutex_renew(pool->lock);
        kin_condition_renew(pool->work_ready);
        kin_condition_renew(pool->work_finished);
        while (pool->worker_count > 0)
            kin_thread_forget(pool->workers[--pool->worker_count].thread);
        pool->started = pool->is_forking = false;
        return;
    }
    kin_mutex_lock(pool->lock);
    pool->is_forking = stage == KIN_FORK_BEFORE;
    while (pool->is_forking && are_others_busy(pool))
        kin_condition_wait(pool->work_finished, pool->lock);
    if (!pool->is_forking) kin_condition_broadcast(pool->work_ready);
    kin_mutex_unlock(pool->lock);
}

kin_pool *kin_pool_new(kin_world *world) {
    uint32_t capacity = kin_world_threads(world) - 1;
    kin_pool *pool = kin_alloc_zeroed(world, sizeof *pool + capacity * sizeof(worker));
    if (!pool) return NULL;
    pool->world = world;
    pool->capacity = capacity;
    pool->lock = kin_mutex_new();
    pool->work_ready = kin_condition_new();
    pool->work_finished = kin_condition_new();
    if (!pool->lock || !pool->work_ready || !pool->work_finished) {
        kin_pool_free(pool);
        return NULL;
    }
    pool->fork_guard = (kin_fork_guard){.notify = follow_fork, .context = pool};
    if (capacity > 0) kin_fork_guard_add(&pool->fork_guard);
    return pool;
}

void kin_pool_free(kin_pool *pool) {
    kin_world *world = pool->world;
    kin_fork_guard_remove(&pool->fork_guard);
    if (pool->worker_count) {
        kin_mutex_lock(pool->lock);
        pool->stopping = true;
        kin_condition_broadcast(pool->work_ready);
        kin_mutex_unlock(pool->lock);
    }
    for (uint32_t i = 0; i < pool->worker_count; i++)
        kin_thread_join(pool->workers[i].thread);
    kin_mutex_free(world->memory.lock);
    world->memory.lock = NULL;
    kin_condition_free(pool->work_finished);
    kin_condition_free(pool->work_ready);
    kin_mutex_free(pool->lock);
    kin_free(world, pool, sizeof *pool + pool->capacity * sizeof(worker));
}

static void enqueue(kin_pool *pool, kin_work *work) {
    work->previous_ready = pool->last_ready;
    work->next_ready = NULL;
    *(pool->last_ready ? &pool->last_ready->next_ready : &pool->first_ready) = work;
    pool->last_ready = work;
}

static void dequeue(kin_pool *pool, kin_work *work) {
    *(work->previous_ready ? &work->previous_ready->next_ready : &pool->first_ready) = work->next_ready;
    *(work->next_ready ? &work->next_ready->previous_ready : &pool->last_ready) = work->previous_ready;
}

static void wake_for(kin_pool *pool, const kin_work *work) {
    if (work->brief) return;
    for (uint32_t i = 0; i < work->piece_count && i < pool->worker_count; i++)
        kin_condition_signal(pool->work_ready);
}

static uint32_t take_piece(kin_pool *pool, kin_work *work) {
    if (work->claimed + 1 == work->piece_count) dequeue(pool, work);
    return work->claimed++;
}

static void finish(kin_pool *pool, kin_work *work) {
    work->finished = true;
    for (kin_work_edge *edge = work->dependants; edge; edge = edge->next) {
        if (--edge->work->blockers) continue;
        enqueue(pool, edge->work);
        wake_for(pool, edge->work);
    }
    kin_condition_broadcast(pool->work_finished);
}

/*
 * Runs the work in the floating-point mode in which it was submitted. The host may change rounding or flush-to-zero at
 * any time, and a work's results must not depend on when, or on which thread, it runs.
 */
static void run_in_float_mode(kin_work *work, uint32_t thread, uint32_t piece) {
    fenv_t own = {0};
    (void)fegetenv(&own);
    /* Padding may make equal modes differ, which costs only time. */
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
    bool differs = memcmp(&own, &work->float_mode, sizeof own) != 0;
    if (differs) (void)fesetenv(&work->float_mode);
    work->run(work, thread, piece);
    if (differs) (void)fesetenv(&own);
}

/* Runs pieces of a work. The caller holds the lock, which is released while the pieces run. */
static void run_pieces(kin_pool *pool, kin_work *work, uint32_t thread) {
    uint32_t piece = take_piece(pool, work);
    work->running++;
    kin_mutex_unlock(pool->lock);
    run_in_float_mode(work, thread, piece);
    kin_mutex_lock(pool->lock);
    if (--work->running == 0 && work->claimed == work->piece_count) finish(pool, work);
}

static void worker_main(void *context) {
    worker *self = context;
    kin_pool *pool = self->pool;
    const kin_world_desc *desc = &pool->world->desc;
    if (desc->on_worker_start) desc->on_worker_start(desc->worker_context, self->number);
    kin_mutex_lock(pool->lock);
    self->id = kin_thread_current();
    while (!pool->stopping) {
        if (pool->first_ready && !pool->is_forking) {
            self->is_busy = true;
            run_pieces(pool, pool->first_ready, self->number);
            self->is_busy = false;
            if (pool->is_forking) kin_condition_broadcast(pool->work_finished);
        } else {
            kin_condition_wait(pool->work_ready, pool->lock);
        }
    }
    kin_mutex_unlock(pool->lock);
    if (desc->on_worker_end) desc->on_worker_end(desc->worker_context, self->number);
}

/* Starts the worker threads once. If none can be started, the world's thread does all the work. */
static void start(kin_pool *pool) {
    if (pool->started || pool->capacity == 0) return;
    pool->started = true;
    if (!pool->world->memory.lock) pool->world->memory.lock = kin_mutex_new();
    while (pool->world->memory.lock && pool->worker_count < pool->capacity) {
        worker *next = &pool->workers[pool->worker_count];
        *next = (worker){.pool = pool, .number = pool->worker_count + 1};
        next->thread = kin_thread_start(worker_main, next);
        if (!next->thread) break;
        pool->worker_count++;
    }
}

void kin_pool_submit(kin_pool *pool, kin_work *work, kin_work_edge *edges, size_t edge_count) {
    (void)fegetenv(&work->float_mode);
    kin_mutex_lock(pool->lock);
    if (!work->brief) start(pool);
    for (size_t i = 0; i < edge_count; i++) {
        kin_work *before = edges[i].before;
        if (!before || before->finished) continue;
        edges[i].work = work;
        edges[i].next = before->dependants;
        before->dependants = &edges[i];
        work->blockers++;
    }
    if (!work->blockers) enqueue(pool, work);
    /*
     * Wake threads even if this work is blocked: it may depend on a queued work that is marked `brief`, for which no
     * thread was woken.
     */
    if (pool->first_ready) wake_for(pool, work);
    kin_mutex_unlock(pool->lock);
}

void kin_pool_run_now(kin_work *work) {
    work->wanted = true;
    work->claimed = 1;
    work->run(work, 0, 0);
    work->finished = true;
}

bool kin_pool_claim(kin_pool *pool, kin_work *work, uint32_t *piece) {
    kin_mutex_lock(pool->lock);
    bool more = work->claimed < work->piece_count;
    if (more) *piece = take_piece(pool, work);
    kin_mutex_unlock(pool->lock);
    return more;
}

void kin_pool_cancel_pieces(kin_pool *pool, kin_work *work) {
    kin_mutex_lock(pool->lock);
    if (work->claimed && work->claimed < work->piece_count) dequeue(pool, work);
    work->piece_count = work->claimed ? work->claimed : 1;
    kin_mutex_unlock(pool->lock);
}

void kin_pool_wait(kin_pool *pool, kin_work *work) {
    kin_mutex_lock(pool->lock);
    while (!work->finished) {
        kin_work *ready = pool->first_ready;
        while (ready && !ready->wanted)
            ready = ready->next_ready;
        if (ready) {
            run_pieces(pool, ready, 0);
        } else {
            kin_condition_wait(pool->work_finished, pool->lock);
        }
    }
    kin_mutex_unlock(pool->lock);
}

bool kin_pool_poll(kin_pool *pool, kin_work *work, bool *finished) {
    kin_mutex_lock(pool->lock);
    *finished = work->finished;
    if (!*finished) start(pool);
    if (!*finished && pool->first_ready) kin_condition_broadcast(pool->work_ready);
    kin_mutex_unlock(pool->lock);
    return *finished || pool->worker_count;
}
