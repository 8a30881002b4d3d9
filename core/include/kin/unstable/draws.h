/*
 * The random numbers of walks. Each row has a stream whose `key` is the walk's and whose `id` is the row's, so neither
 * the tier nor the thread that runs a row can change its numbers. A walk takes its key from the running system's
 * sequence when it first draws. Not installed, and free to change.
 */
#ifndef KIN_UNSTABLE_DRAWS_H
#define KIN_UNSTABLE_DRAWS_H

#include "kin/random.h"
#include "kin/unstable/rows.h"

/*
 * Returns the `id` of the stream of the row at this index in the latest batch's span. It is the slot of the row's
 * entity, plus a hash of the row's variables if the rows are listed (core/src/query/row_stream.c).
 */
uint64_t kin_rows_stream_id(const kin_rows *rows, uint32_t index);

/* Sets `*key` to the key of the next walk that draws. It fails as kin_random_float does. */
kin_status kin_random_peek_key(kin_world *world, uint64_t *key);

/* Uses up the key that kin_random_peek_key has just given. */
void kin_random_take_key(kin_world *world);

/* Sets `*key` to the key of the task's job, without using it up. Returns false unless the job has `draws`. */
bool kin_task_peek_key(const kin_task *task, uint64_t *key);

/* Records that the task has drawn, so that its job's key is used up. */
void kin_task_take_key(kin_task *task);

#endif
