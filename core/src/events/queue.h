/* A receiver's unread events. A load builds queues aside, and hands them over once nothing can fail. */
#ifndef KIN_EVENTS_QUEUE_H
#define KIN_EVENTS_QUEUE_H

#include "kin/events.h"
#include "types/record_values.h"

/* Owned records of one layout. Start it zeroed. */
typedef struct kin_queue {
    char *records;
    size_t first; /* those before it have been read */
    size_t end;
    size_t capacity;
} kin_queue;

static inline size_t kin_queue_count(const kin_queue *queue) {
    return queue->end - queue->first;
}

static inline void *kin_queue_at(const kin_queue *queue, const kin_record_info *info, size_t index) {
    return queue->records ? queue->records + (queue->first + index) * info->size : NULL;
}

/* Appends a copy of the borrowed record. */
kin_status kin_queue_push(kin_world *world, kin_queue *queue, const kin_record_info *info, const void *record);

/* Takes back the last push. */
void kin_queue_unpush(kin_world *world, kin_queue *queue, const kin_record_info *info);

/* Moves the oldest record, with what it owns, into `record`. */
void kin_queue_pop(kin_world *world, kin_queue *queue, const kin_record_info *info, void *record);

void kin_queue_free(kin_world *world, kin_queue *queue, const kin_record_info *info);

/* Makes `queue`, which it leaves empty, an open receiver's unread events. */
void kin_receiver_adopt(kin_world *world, kin_receiver receiver, kin_queue *queue);

#endif
