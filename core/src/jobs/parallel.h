/* A plain parallel loop on the job pool, for the core's own systems. */
#ifndef KIN_JOBS_PARALLEL_H
#define KIN_JOBS_PARALLEL_H

#include "kin/jobs.h"

/* `thread` is below kin_world_threads, and no two calls run with the same one at once. */
typedef void (*kin_range_fn)(void *context, size_t begin, size_t end, uint32_t thread);

/*
 * Covers [0, count) with ranges of at least `grain`, and returns when all have run. It cannot fail: without threads or
 * memory the caller does it all. It does not wait for jobs, so kin_await what the ranges touch first.
 */
void kin_parallel_for(kin_world *world, size_t count, size_t grain, kin_range_fn run, void *context);

#endif
