/* The thread pool. A kin_work is a job or a parallel loop, which runs in pieces after its dependencies finish. */
#ifndef KIN_JOBS_POOL_H
#define KIN_JOBS_POOL_H

#include "kin/unstable/platform.h"
#include "world/world_state.h"

#include <fenv.h>

typedef struct kin_work kin_work;

/* A dependency of `work` on `before`. The edge belongs to `work`, and is linked into the `dependants` of `before`. */
typedef struct kin_work_edge {
    kin_work *before; /* NULL if there is nothing to wait for; not valid after kin_pool_submit */
    kin_work *work;
    struct kin_work_edge *next;
} kin_work_edge;

struct kin_work {
    /* Runs `piece`, and then each further piece that kin_pool_claim returns. */
    void (*run)(kin_work *work, uint32_t thread, uint32_t piece);
    uint32_t piece_count;
    bool brief;  /* the work is too small to wake a thread for */
    bool wanted; /* the world's thread is waiting for this work, and may run it meanwhile */

    /* The remaining members belong to the pool, and are guarded by its lock. */
    fenv_t float_mode; /* the floating-point mode of the world's thread when the work was submitted */
    bool finished;
    uint32_t claimed;
    uint32_t running;
    size_t blockers;
    kin_work_edge *dependants;
    kin_work *previous_ready, *next_ready;
};

typedef struct kin_pool kin_pool;

/* Creates a pool, whose threads start when a work first needs them. Returns NULL if there is no memory. */
kin_pool *kin_pool_new(kin_world *world);

/* Stops the threads and frees the pool. Every work must have finished. */
void kin_pool_free(kin_pool *pool);

void kin_pool_submit(kin_pool *pool, kin_work *work, kin_work_edge *edges, size_t edge_count);

/* Runs a work on the world's thread instead of submitting it. The work must have one piece and no dependencies. */
void kin_pool_run_now(kin_work *work);

/* Takes the work's next piece, in order. Returns false if none is left. */
bool kin_pool_claim(kin_pool *pool, kin_work *work, uint32_t *piece);

/* Cancels the work's unclaimed pieces. The first piece always runs. */
void kin_pool_cancel_pieces(kin_pool *pool, kin_work *work);

/*
 * Waits until `work` has finished, and meanwhile runs pieces of any ready work whose `wanted` flag is set. That flag
 * must be set on `work` and on all its dependencies.
 */
void kin_pool_wait(kin_pool *pool, kin_work *work);

/*
 * Sets `*finished` to whether the work has finished, and wakes the worker threads if it has not. Returns false if the
 * work is unfinished and there is no worker thread to run it.
 */
bool kin_pool_poll(kin_pool *pool, kin_work *work, bool *finished);

#endif
