/* A task is one thread's share of a job. This file hands it matches, and records its events and its failure. */
#include "jobs/job_state.h"

#include "events/channels.h"
#include "kin/clock.h"
#include "kin/unstable/zones.h"
#include "query/scan.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static kin_pool *pool_of(const kin_task *task) {
    return kin_jobs_of(task->job->query.world)->pool;
}

static void enter_piece(kin_task *task, uint32_t piece) {
    task->piece = &task->job->pieces[piece];
    task->next_span = task->piece->first_span;
    task->recorder.log = &task->piece->log;
}

/* Returns the bits whose slots are below `slot`, for the mask word that starts at `word_slot`. */
static uint64_t bits_below(uint32_t word_slot, uint32_t slot) {
    if (slot <= word_slot) return 0;
    return slot - word_slot >= 64 ? UINT64_MAX : (UINT64_C(1) << (slot - word_slot)) - 1;
}

static void clip(kin_span *span, uint32_t first_slot, uint32_t end_slot) {
    uint32_t slot = span->chunk * KIN_CHUNK_SLOTS;
    if (first_slot <= slot && slot + KIN_CHUNK_SLOTS <= end_slot) return;
    span->count = 0;
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++, slot += 64) {
        span->mask[word] &= bits_below(slot, end_slot) & ~bits_below(slot, first_slot);
        span->count += kin_count_bits(span->mask[word]);
    }
}

static bool advance(kin_task *task) {
    kin_pending *job = task->job;
    task->recorder.current_count = task->rest.count = 0;
    task->index = KIN_CHUNK_SLOTS;
    while (!task->exhausted) {
        const kin_piece *piece = task->piece;
        if (task->next_span < job->span_count &&
            job->spans[task->next_span].chunk * KIN_CHUNK_SLOTS < piece->end_slot) {
            task->span = job->spans[task->next_span++];
            clip(&task->span, piece == job->pieces ? 0 : piece[-1].end_slot, piece->end_slot);
            if (task->span.count) return true;
            continue;
        }
        uint32_t next = 0;
        task->exhausted = job->piece_count == 1 || !kin_pool_claim(pool_of(task), &job->work, &next);
        if (!task->exhausted) enter_piece(task, next);
    }
    return false;
}

static const kin_span *supply_span(void *source) {
    kin_task *task = source;
    return advance(task) ? &task->span : NULL;
}

void kin_task_start_rows(kin_task *task, kin_rows *rows, kin_block **blocks, const kin_entity **holders) {
    const kin_pending *job = task->job;
    rows->cursor = job->cursor;
    rows->cursor.reached = &task->reached;
    kin_rows_start(rows, blocks, holders);
    /*
     * Make the rows watch the cursor's own copy of the epoch, which stays constant. No structural change happens during
     * a job, but the world's epoch still grows whenever another job is scheduled.
     */
    rows->epoch = &rows->cursor.epoch;
    rows->next_span = supply_span;
    rows->source = task;
}

void kin_task_set_current(kin_task *task, uint32_t first_slot, uint32_t count) {
    task->recorder.current_first = first_slot;
    task->recorder.current_count = count;
}

static bool next_run_in_span(kin_task *task) {
    const kin_cursor *cursor = &task->job->cursor;
    if (!(cursor->query.traits & KIN_QUERY_LISTED) && !cursor->values_may_differ)
        return kin_span_next_run(&cursor->query, &task->span, &task->index, &task->rest);
    while ((task->index = kin_mask_find(task->span.mask, task->index, true)) < KIN_CHUNK_SLOTS &&
           cursor->values_may_differ &&
           !kin_cursor_recheck(cursor, &task->span, task->index / 64, UINT64_C(1) << task->index % 64))
        task->index++;
    if (task->index == KIN_CHUNK_SLOTS) return false;
    task->rest = (kin_run){cursor->query.world, kin_slot(kin_cursor_entity(cursor, &task->span, task->index++)), 1};
    return true;
}

static bool fetch_run(kin_task *task) {
    while (task->rest.count == 0) {
        if (task->index < KIN_CHUNK_SLOTS && next_run_in_span(task)) break;
        if (!advance(task)) return false;
        task->index = 0;
    }
    return true;
}

bool kin_task_next_run(kin_task *task, kin_run *run) {
    if (!fetch_run(task)) return false;
    *run = task->rest;
    task->rest.count = 0;
    task->reached = task->span.chunk * KIN_CHUNK_SLOTS + task->index;
    kin_task_set_current(task, run->first_slot, run->count);
    return true;
}

kin_entity kin_task_next(kin_task *task) {
    if (!fetch_run(task)) return 0;
    kin_task_set_current(task, task->rest.first_slot, 1);
    task->rest.count--;
    task->reached = task->span.chunk * KIN_CHUNK_SLOTS + task->index - task->rest.count;
    return kin_layout_entity(&task->rest.world->layout, task->rest.first_slot++);
}

const kin_row *kin_task_row(kin_task *task) {
    const kin_cursor *cursor = &task->job->cursor;
    const bool is_listed = cursor->query.traits & KIN_QUERY_LISTED;
    task->row =
        (kin_row){cursor, &task->span, is_listed ? task->index - 1 : kin_slot_index(task->recorder.current_first)};
    return task->recorder.current_count ? &task->row : NULL;
}

const kin_world *kin_task_world(const kin_task *task) {
    return task->job->query.world;
}

uint32_t kin_task_thread(const kin_task *task) {
    return task->thread;
}

double kin_task_time(const kin_task *task) {
    return task->job->time;
}

bool kin_task_peek_key(const kin_task *task, uint64_t *key) {
    *key = task->job->reservation.key;
    return task->job->reservation.sequence != NULL;
}

void kin_task_take_key(kin_task *task) {
    atomic_bool *has_drawn = &task->job->has_drawn;
    if (!atomic_load_explicit(has_drawn, memory_order_relaxed))
        atomic_store_explicit(has_drawn, true, memory_order_relaxed);
}

kin_status kin_task_stream(kin_task *task, kin_entity entity, kin_stream *stream) {
    *stream = (kin_stream){.id = kin_slot(entity)};
    if (!kin_task_peek_key(task, &stream->key))
        return kin_recorder_fail(&task->recorder, KIN_ERR_ACCESS, "the job has not declared that it draws");
    kin_task_take_key(task);
    return KIN_OK;
}

void kin_job_message_free(kin_world *world, char *message) {
    if (message) kin_scratch_resize(world, message, strlen(message) + 1, 0);
}

kin_status kin_task_fail(kin_task *task, kin_status status, const char *message) {
    kin_world *world = task->job->query.world;
    size_t size = strlen("job '': ") + strlen(task->job->name) + strlen(message) + 1;
    char *whole = kin_scratch_resize(world, NULL, 0, size);
    if (whole) snprintf(whole, size, "job '%s': %s", task->job->name, message);
    kin_job_message_free(world, task->message);
    task->message = whole;
    return status;
}

const char *kin_task_error(const kin_task *task, kin_status status) {
    return status != KIN_OK && status == task->recorder.error_status ? task->recorder.error : kin_status_text(status);
}

kin_commands *kin_task_changes(kin_task *task) {
    return &task->changes;
}

kin_commands *kin_task_commands(kin_task *task, uint32_t index) {
    const kin_pending *job = task->job;
    if (index >= job->buffer_count) return NULL;
    kin_commands *stand_in = &job->stand_ins[(size_t)task->thread * job->buffer_count + index];
    *stand_in = (kin_commands){job->query.world, job->buffers[index], &task->recorder};
    return stand_in;
}

kin_status kin_task_check_record(kin_task *task, const char *owner, const kin_record_info *info, const void *record,
                                 size_t size) {
    if (size != info->size) {
        return kin_recorder_fail(&task->recorder, KIN_ERR_ARGUMENT, "%zu bytes are not a record of %s", size, owner);
    }
    for (const kin_field_info *field = info->fields; field != info->fields + info->field_count; field++) {
        kin_object object = 0;
        if (field->scalar == KIN_ANY) memcpy(&object, (const char *)record + field->offset, sizeof object);
        if (object) return kin_task_refuse_object(task, owner, field->name);
    }
    return KIN_OK;
}

kin_status kin_task_send(kin_task *task, kin_event event, const void *record, size_t size) {
    kin_world *world = task->job->query.world;
    const kin_event_info *info = kin_event_describe(world, event);
    if (!info) return kin_recorder_fail(&task->recorder, KIN_ERR_TYPE, "there is no event %" PRIu32, event);
    if (!record) {
        record = info->record.defaults;
        size = info->record.size;
    }
    kin_status status = kin_task_check_record(task, info->name, &info->record, record, size);
    return status == KIN_OK ? kin_commands_send(&task->changes, event, record, size) : status;
}

void kin_task_run(kin_work *work, uint32_t thread, uint32_t piece) {
    kin_pending *job = (kin_pending *)work;
    if (job->span_count == 0) return;
    kin_task task = {.job = job, .thread = thread, .index = KIN_CHUNK_SLOTS};
    task.changes = (kin_commands){job->query.world, NULL, &task.recorder};
    enter_piece(&task, piece);

    kin_world *world = job->query.world;
    const bool is_profiled = world->zones.profiler.begin != NULL;
    const uint64_t zone = is_profiled ? kin_zone_begin(world, KIN_ZONE_JOB, job->name, thread) : 0;
    kin_status status = job->run(job->context, &task);
    if (is_profiled) kin_zone_end(world, zone, thread);
    if (status == KIN_OK && !task.exhausted) {
        status = kin_task_fail(&task, KIN_ERR_ARGUMENT, "its function returned before it had taken all its matches");
    }
    if (status == KIN_OK) {
        kin_job_message_free(job->query.world, task.message);
        return;
    }
    if (!task.message) kin_task_fail(&task, status, kin_task_error(&task, status));
    task.piece->status = status;
    task.piece->reached = task.reached;
    task.piece->failed_at_end = task.exhausted;
    task.piece->message = task.message;
    kin_pool_cancel_pieces(pool_of(&task), work);
}
