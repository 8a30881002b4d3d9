/* A plain parallel loop on the job pool, for the core's own systems. */
#ifndef KIN_JOBS_PARALLEL_H
#define KIN_JOBS_PARALLEL_H

#include "kin/jobs.h"

/* Processes one range. `thread` is below kin_world_threads, and is different for calls that run at the same time. */
typedef void (*kin_range_fn)(void *context, size_t begin, size_t end, uint32_t thread);

/*
 * Calls `run` on ranges of at least `grain` that cover [0, count), and returns when all have run. This cannot fail:
 * without threads or memory, the calling thread does everything. It does not wait for jobs, so first call kin_await for
 * the types that `run` accesses.
 */
void kin_parallel_for(kin_world *world, size_t count, size_t grain, kin_range_fn run, void *context);

#endif
