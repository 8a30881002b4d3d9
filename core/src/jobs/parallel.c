/* A parallel loop, which is a kin_work with no dependencies that its caller waits for at once. */
#include "jobs/parallel.h"

#include "jobs/job_state.h"

typedef struct loop {
    kin_work work;
    kin_pool *pool;
    size_t count;
    uint32_t ranges;
    kin_range_fn run;
    void *context;
} loop;

static size_t range_start(const loop *self, uint32_t range) {
    size_t longer = self->count % self->ranges;
    return self->count / self->ranges * range + (range < longer ? range : longer);
}

static void run_ranges(kin_work *work, uint32_t thread, uint32_t range) {
    loop *self = (loop *)work;
    do {
        self->run(self->context, range_start(self, range), range_start(self, range + 1), thread);
    } while (kin_pool_claim(self->pool, work, &range));
}

void kin_parallel_for(kin_world *world, size_t count, size_t grain, kin_range_fn run, void *context) {
    size_t ranges = count / (grain ? grain : 1);
    size_t threads = ranges > 1 ? kin_world_threads(world) : 1;
    const kin_jobs *jobs = threads > 1 ? kin_jobs_get_or_create(world) : NULL;
    if (!jobs) {
        if (count) run(context, 0, count, 0);
        return;
    }
    if (ranges > threads * 8) ranges = threads * 8;
    loop self = {{.run = run_ranges, .piece_count = (uint32_t)ranges, .wanted = true},
                 jobs->pool,
                 count,
                 (uint32_t)ranges,
                 run,
                 context};
    kin_pool_submit(jobs->pool, &self.work, NULL, 0);
    kin_pool_wait(jobs->pool, &self.work);
}
