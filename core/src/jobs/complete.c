/* The end of a job: delivering what it recorded, reporting its failure, and freeing it. */
#include "jobs/job_state.h"

#include "query/changed.h"

#include <stdio.h>
#include <string.h>

/* Makes the rows due again that come after a job's failure, whether or not another thread has run them. */
static void leave_due(const kin_pending *job, const kin_piece *failed) {
    const uint32_t start = failed == job->pieces ? 0 : failed[-1].end_slot;
    uint32_t reached = failed->reached > start ? failed->reached : start;
    if (reached > failed->end_slot) reached = failed->end_slot;
    for (const kin_span *span = job->spans; span != job->spans + job->span_count; span++) {
        if (span->chunk < kin_slot_chunk(reached)) continue;
        const uint32_t from = span->chunk == kin_slot_chunk(reached) ? kin_slot_index(reached) : 0;
        kin_changed_unreach_rows(job->seen, &job->cursor, span, from);
    }
}

/*
 * Settles a finished job: records its failure, if any, and sets how many of its pieces will be delivered. Threads claim
 * pieces in order, so every piece before the first that failed has run, whatever the timing. Those pieces and the
 * failed one are delivered, unless the only failures are `failed_at_end`, in which case none is.
 */
static void settle(kin_jobs *jobs, kin_pending *job) {
    kin_piece *failed = NULL;
    for (kin_piece *piece = job->pieces + job->piece_count; piece-- != job->pieces;)
        if (piece->status != KIN_OK && (!failed || failed->failed_at_end || !piece->failed_at_end)) failed = piece;
    job->delivered_pieces = !failed                 ? job->piece_count
                            : failed->failed_at_end ? 0
                                                    : (uint32_t)(failed - job->pieces) + 1;
    if (!failed) return;
    if (job->seen && !failed->failed_at_end) leave_due(job, failed);
    job->has_drawn = true; /* it may have, depending on how far its other threads got */
    jobs->failures.items[jobs->failures.count++] =
        (kin_failure){job->id, failed->status, job->failure_held, failed->message};
    failed->message = NULL;
}

static void settle_up_to(kin_world *world, kin_jobs *jobs, kin_job last) {
    kin_jobs_wait(world, jobs->settled + 1, last);
    while (jobs->settled < last)
        settle(jobs, kin_pending_of(jobs, ++jobs->settled));
}

static void retire_oldest(kin_world *world, kin_jobs *jobs) {
    kin_pending *job = jobs->pending.items[jobs->head++];
    world->pending_jobs--;
    jobs->delivered++;
    if (jobs->head * 2 >= jobs->pending.count) {
        jobs->pending.count -= jobs->head;
        memmove(jobs->pending.items, jobs->pending.items + jobs->head, jobs->pending.count * sizeof job);
        jobs->head = 0;
    }
    kin_job_uses_unchain(jobs, job);
    if (job->reservation.sequence) kin_random_release_key(&job->reservation, job->has_drawn);
    for (uint32_t i = 0; i < job->piece_count; i++) {
        kin_log_free(world, &job->pieces[i].log);
        kin_job_message_free(world, job->pieces[i].message);
    }
    for (uint32_t i = 0; i < job->buffer_count; i++) {
        job->buffers[i]->users--;
        kin_command_buffer_sweep(job->buffers[i]);
    }
    kin_seen_release(job->seen);
    if (job->release) job->release(job->context);
    kin_free(world, job, job->size);
}

/* While the world's structure may not change, a job can still be delivered if it recorded no structural change. */
static kin_status check_deliverable(kin_world *world, const kin_pending *job) {
    kin_status status = kin_commands_allowed(world);
    for (uint32_t i = 0; status != KIN_OK && i < job->delivered_pieces; i++) {
        const kin_command *command;
        for (size_t at = 0; (command = kin_log_at(&job->pieces[i].log, at)) != NULL; at += command->size)
            if (!command->buffer && (command->op != KIN_COMMAND_SEND || status == KIN_ERR_SEALED)) return status;
    }
    return KIN_OK;
}

static void deliver_log(kin_world *world, const kin_pending *job, const kin_log *log, kin_outcome *outcome) {
    if (log->count == 0) return;
    char what[KIN_MAX_NAME_LENGTH + 16];
    snprintf(what, sizeof what, "job '%.*s': ", KIN_MAX_NAME_LENGTH, job->name);
    kin_command *command;
    for (size_t at = 0; (command = kin_log_at(log, at)) != NULL; at += command->size) {
        if (command->buffer) {
            kin_command_outcome_note(world, outcome, kin_command_buffer_take(command), what);
        } else {
            kin_command_apply(world, command, outcome, what);
        }
    }
}

bool kin_jobs_deliver(kin_world *world, kin_job last, kin_outcome *outcome) {
    kin_jobs *jobs = kin_jobs_of(world);
    if (last <= jobs->delivered) return true;
    if (jobs->running_now) return false;
    settle_up_to(world, jobs, last);
    if (jobs->due < last) jobs->due = last;
    /*
     * This call comes from a hook that runs during an earlier job's delivery. That outer delivery goes on up to `due`,
     * which now includes `last`, so the jobs are still delivered in order.
     */
    if (jobs->delivering) return false;

    kin_status status = KIN_OK;
    jobs->delivering = true;
    while (jobs->delivered < jobs->due) {
        kin_pending *job = jobs->pending.items[jobs->head];
        status = check_deliverable(world, job);
        if (status != KIN_OK) break;
        kin_drawer *outer = kin_drawer_enter(world, &job->drawer);
        for (uint32_t i = 0; i < job->delivered_pieces; i++)
            deliver_log(world, job, &job->pieces[i].log, outcome);
        world->layout.drawer = outer;
        retire_oldest(world, jobs);
    }
    jobs->delivering = false;
    jobs->due = 0;
    kin_command_outcome_note(world, outcome, status, "the job's changes cannot be made here: ");
    return status == KIN_OK;
}

static void forget_failures(kin_world *world, kin_jobs *jobs, bool held_too) {
    size_t kept = 0;
    for (size_t i = 0; i < jobs->failures.count; i++) {
        kin_failure failure = jobs->failures.items[i];
        if (failure.held && !held_too) {
            jobs->failures.items[kept++] = failure;
        } else {
            kin_job_message_free(world, failure.message);
        }
    }
    jobs->failures.count = kept;
}

void kin_jobs_hold_failures(kin_world *world, kin_job first, kin_job last, bool held) {
    kin_jobs *jobs = kin_jobs_of(world);
    if (!jobs) return;
    for (kin_job id = first > jobs->settled ? first : jobs->settled + 1; id <= last; id++)
        kin_pending_of(jobs, id)->failure_held = held;
    for (size_t i = 0; i < jobs->failures.count; i++) {
        kin_failure *failure = &jobs->failures.items[i];
        if (failure->job >= first && failure->job <= last) failure->held = held;
    }
}

static void set_reported(kin_world *world, kin_jobs *jobs, char *message) {
    kin_job_message_free(world, jobs->reported);
    jobs->reported = message;
}

/*
 * Delivers the jobs up to `last`, and returns the failure of job `wanted`. If `wanted` is 0, it returns the first
 * failure that kin_jobs_hold_failures has not held back. Without such a failure, it returns the delivery's own status.
 */
static kin_status complete(kin_world *world, kin_jobs *jobs, kin_job last, kin_job wanted) {
    kin_outcome outcome;
    outcome.status = KIN_OK;
    outcome.counts = (kin_playback){0};
    kin_jobs_deliver(world, last, &outcome);
    set_reported(world, jobs, NULL);
    for (size_t i = 0; i < jobs->failures.count; i++) {
        kin_failure *slot = &jobs->failures.items[i], failure = *slot;
        if (wanted ? failure.job != wanted : failure.held) continue;
        memmove(slot, slot + 1, (--jobs->failures.count - i) * sizeof *slot);
        set_reported(world, jobs, failure.message);
        return kin_fail(world, failure.status, "%s",
                        failure.message ? failure.message : kin_status_text(failure.status));
    }
    return kin_command_outcome_end(world, &outcome);
}

kin_job kin_jobs_last(const kin_world *world) {
    return kin_jobs_of(world) ? kin_jobs_of(world)->delivered + world->pending_jobs : 0;
}

kin_status kin_jobs_complete_quietly(kin_world *world, kin_job last) {
    kin_jobs *jobs = kin_jobs_of(world);
    return jobs && last > jobs->delivered ? complete(world, jobs, last, UINT64_MAX) : KIN_OK;
}

kin_status kin_job_complete(kin_world *world, kin_job job) {
    kin_jobs *jobs = kin_jobs_of(world);
    if (job > kin_jobs_last(world)) return kin_fail(world, KIN_ERR_ARGUMENT, "there is no such job");
    if (jobs && !job) set_reported(world, jobs, NULL);
    return jobs && job ? complete(world, jobs, job, job) : KIN_OK;
}

kin_status kin_world_complete(kin_world *world) {
    kin_jobs *jobs = kin_jobs_of(world);
    if (!jobs) return KIN_OK;
    kin_status status = complete(world, jobs, jobs->delivered + world->pending_jobs, 0);
    forget_failures(world, jobs, false);
    return status;
}

const char *kin_job_failure(const kin_world *world) {
    return kin_jobs_of(world) ? kin_jobs_of(world)->reported : NULL;
}

/* Delivers the pending jobs. A job's failure that was never asked for does not stop the world from closing. */
static kin_status close_part(kin_world *world, void *state) {
    kin_jobs *jobs = state;
    kin_outcome outcome = {0};
    kin_jobs_deliver(world, jobs->delivered + world->pending_jobs, &outcome);
    forget_failures(world, jobs, true);
    return outcome.status == KIN_ERR_HOOK ? kin_command_outcome_end(world, &outcome) : KIN_OK;
}

static void drop_pending(kin_world *world, void *state) {
    kin_jobs *jobs = state;
    for (size_t i = jobs->head; i < jobs->pending.count; i++)
        kin_pool_cancel_pieces(jobs->pool, &jobs->pending.items[i]->work);
    settle_up_to(world, jobs, jobs->delivered + world->pending_jobs);
    while (world->pending_jobs)
        retire_oldest(world, jobs);
    forget_failures(world, jobs, true);
}

void kin_jobs_abandon(kin_world *world) {
    if (kin_jobs_of(world)) drop_pending(world, kin_jobs_of(world));
}

static void free_part(kin_world *world, void *state) {
    kin_jobs *jobs = state;
    drop_pending(world, jobs);
    set_reported(world, jobs, NULL);
    kin_pool_free(jobs->pool);
    kin_map_free(world, &jobs->last_use);
    KIN_RELEASE(world, jobs->pending);
    world->pending_jobs = 0;
    KIN_RELEASE(world, jobs->failures);
    KIN_RELEASE(world, jobs->spans);
    KIN_RELEASE(world, jobs->uses);
    KIN_RELEASE(world, jobs->after);
    kin_free(world, jobs, sizeof *jobs);
    world->parts[KIN_PART_JOBS].state = NULL;
}

kin_jobs *kin_jobs_get_or_create(kin_world *world) {
    kin_jobs *jobs = kin_jobs_of(world);
    if (jobs) return jobs;
    jobs = kin_alloc_zeroed(world, sizeof *jobs);
    if (jobs) jobs->pool = kin_pool_new(world);
    if (!jobs || !jobs->pool) {
        kin_free(world, jobs, sizeof *jobs);
        return NULL;
    }
    world->await = kin_jobs_await;
    world->parts[KIN_PART_JOBS] = (kin_part){jobs, close_part, drop_pending, free_part};
    return jobs;
}
