/* Queues of event records. An empty queue holds no memory. */
#include "events/queue.h"

#include <string.h>

static bool make_room(kin_world *world, kin_queue *queue, size_t size) {
    if (size == 0 || queue->end < queue->capacity) return true;
    if (queue->first > queue->end / 2) {
        memmove(queue->records, queue->records + queue->first * size, kin_queue_count(queue) * size);
        queue->end -= queue->first;
        queue->first = 0;
        return true;
    }
    return kin_array_grow(world, &queue->records, &queue->capacity, queue->end + 1, size, false);
}

static void shrink_if_empty(kin_world *world, kin_queue *queue, const kin_record_info *info) {
    if (queue->first != queue->end) return;
    kin_free(world, queue->records, queue->capacity * info->size);
    *queue = (kin_queue){0};
}

kin_status kin_queue_push(kin_world *world, kin_queue *queue, const kin_record_info *info, const void *record) {
    if (!make_room(world, queue, info->size)) return KIN_ERR_NOMEM;
    void *copy = kin_queue_at(queue, info, kin_queue_count(queue));
    kin_status status = copy ? kin_record_copy(world, info, copy, record, false) : KIN_OK;
    if (status == KIN_OK) queue->end++;
    shrink_if_empty(world, queue, info);
    return status;
}

void kin_queue_undo_push(kin_world *world, kin_queue *queue, const kin_record_info *info) {
    queue->end--;
    if (queue->records) kin_record_release(world, info, kin_queue_at(queue, info, kin_queue_count(queue)));
    shrink_if_empty(world, queue, info);
}

void kin_queue_pop(kin_world *world, kin_queue *queue, const kin_record_info *info, void *record) {
    if (queue->records) memcpy(record, kin_queue_at(queue, info, 0), info->size);
    queue->first++;
    shrink_if_empty(world, queue, info);
}

void kin_queue_free(kin_world *world, kin_queue *queue, const kin_record_info *info) {
    if (kin_record_owns_values(info)) {
        for (size_t i = 0; i < kin_queue_count(queue); i++)
            kin_record_release(world, info, kin_queue_at(queue, info, i));
    }
    queue->first = queue->end;
    shrink_if_empty(world, queue, info);
}
