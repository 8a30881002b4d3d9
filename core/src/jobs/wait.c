/* Waiting for jobs on the world's thread, which meanwhile runs pieces of those jobs and of no others. */
#include "jobs/job_state.h"

/*
 * The jobs that one call waits for, linked through `next_marked`. Each gets its `work.wanted` flag set, which is never
 * cleared, so between waits every job with that flag has finished.
 */
typedef struct wanted {
    kin_pending *first;
    kin_pending **end;
} wanted;

static void want(const kin_jobs *jobs, wanted *list, kin_job id) {
    kin_pending *job = kin_pending_of(jobs, id);
    if (!job || job->work.wanted) return;
    job->work.wanted = true;
    *list->end = job;
    list->end = &job->next_marked;
}

static void wait_for(kin_world *world, wanted *list) {
    kin_jobs *jobs = kin_jobs_of(world);
    for (const kin_pending *job = list->first; job; job = job->next_marked)
        for (size_t i = 0; i < job->after_count; i++)
            want(jobs, list, job->after[i]);
    for (kin_pending *job = list->first; job; job = job->next_marked) {
        kin_pool_wait(jobs->pool, &job->work);
        jobs->unawaited--;
    }
    if (jobs->unawaited == 0) world->layout.guard &= ~(uint32_t)KIN_GUARD_JOBS;
}

void kin_jobs_wait(kin_world *world, kin_job first, kin_job last) {
    wanted list = {NULL, &list.first};
    for (kin_job id = first; id <= last; id++)
        want(kin_jobs_of(world), &list, id);
    wait_for(world, &list);
}

static void await_key(kin_world *world, uint64_t key, kin_access access) {
    kin_jobs *jobs = kin_jobs_of(world);
    const kin_map_entry *entry = access == KIN_NO_ACCESS ? NULL : kin_map_find(&jobs->last_use, key);
    if (!entry) return;
    kin_use *use = entry->pointer;
    wanted list = {NULL, &list.first};
    want(jobs, &list, use->writer);
    for (; access == KIN_WRITE && !use->writes && !use->drained; use = use->previous) {
        use->drained = true;
        want(jobs, &list, use->job);
        if (use->previous_job <= jobs->delivered) break;
    }
    if (list.first) wait_for(world, &list);
}

void kin_jobs_await(kin_world *world, kin_type type, kin_access access) {
    const kin_jobs *jobs = kin_jobs_of(world);
    if (type) {
        const kin_typedef *found = kin_typedef_of(world, type);
        await_key(world, found && found->store.pool ? (uintptr_t)found->store.pool : type, access);
        return;
    }
    /* The jobs not yet waited for are usually the newest, so searching backwards is quick however many are pending. */
    kin_job last = jobs->delivered + world->pending_jobs, first = last + 1;
    for (size_t left = jobs->unawaited; left;)
        left -= !kin_pending_of(jobs, --first)->work.wanted;
    kin_jobs_wait(world, first, last);
}

void kin_await_shared(kin_world *world, const void *shared, kin_access access) {
    if (shared && world->layout.guard & KIN_GUARD_JOBS) await_key(world, (uintptr_t)shared, access);
}

bool kin_job_done(kin_world *world, kin_job job) {
    kin_jobs *jobs = kin_jobs_of(world);
    kin_pending *pending = jobs ? kin_pending_of(jobs, job) : NULL;
    bool finished = false;
    if (!pending) return true;
    if (kin_pool_poll(jobs->pool, &pending->work, &finished) && !finished) return false;
    kin_jobs_wait(world, job, job);
    return true;
}
