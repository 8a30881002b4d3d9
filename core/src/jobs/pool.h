/* The thread pool. It runs works, each in pieces, once the works that they come after have finished. */
#ifndef KIN_JOBS_POOL_H
#define KIN_JOBS_POOL_H

#include "kin/unstable/platform.h"
#include "world/world_state.h"

#include <fenv.h>

typedef struct kin_work kin_work;

/* Says that `work` comes after another, in whose list it stands. The later one owns it. */
typedef struct kin_work_edge {
    kin_work *before; /* NULL if there is nothing to wait for; not valid after kin_pool_submit */
    kin_work *work;
    struct kin_work_edge *next;
} kin_work_edge;

struct kin_work {
    /* Runs `piece`, and then those that kin_pool_claim gives it. */
    void (*run)(kin_work *work, uint32_t thread, uint32_t piece);
    uint32_t piece_count;
    bool brief;  /* no thread is woken for it */
    bool wanted; /* the world's thread may run it while it waits */

    /* The rest is the pool's, under its lock. */
    fenv_t float_mode; /* of the world's thread, when the work was submitted */
    bool finished;
    uint32_t claimed;
    uint32_t running;
    size_t blockers;
    kin_work_edge *dependants;
    kin_work *previous_ready, *next_ready;
};

typedef struct kin_pool kin_pool;

/* Threads are started when the first work needs them. NULL if there is no memory. */
kin_pool *kin_pool_new(kin_world *world);

/* Every work must have finished. */
void kin_pool_free(kin_pool *pool);

void kin_pool_submit(kin_pool *pool, kin_work *work, kin_work_edge *edges, size_t edge_count);

/* Runs a work of one piece, which comes after nothing, on the world's thread instead of submitting it. */
void kin_pool_run_now(kin_work *work);

/* Pieces are given out in order. False if there are no more. */
bool kin_pool_claim(kin_pool *pool, kin_work *work, uint32_t *piece);

/* Gives out no more of its pieces, except the first. */
void kin_pool_cut_short(kin_pool *pool, kin_work *work);

/* Runs wanted works until this one has finished. It and all that it comes after must be wanted. */
void kin_pool_wait(kin_pool *pool, kin_work *work);

/* Whether there are threads to finish the work unaided; if so, they are woken and `*finished` says if they have. */
bool kin_pool_poll(kin_pool *pool, kin_work *work, bool *finished);

#endif
