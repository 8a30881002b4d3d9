/*
 * A queue of a receiver's unread events. Loading a snapshot builds new queues aside, and gives them to the receivers
 * with kin_receiver_adopt once nothing can fail.
 */
#ifndef KIN_EVENTS_QUEUE_H
#define KIN_EVENTS_QUEUE_H

#include "kin/events.h"
#include "types/record_values.h"

/* A queue of records of one layout, which owns their strings and objects. Initialise it to zero. */
typedef struct kin_queue {
    char *records;
    size_t first; /* the records before this index have been read */
    size_t end;
    size_t capacity;
} kin_queue;

static inline size_t kin_queue_count(const kin_queue *queue) {
    return queue->end - queue->first;
}

static inline void *kin_queue_at(const kin_queue *queue, const kin_record_info *info, size_t index) {
    return queue->records ? queue->records + (queue->first + index) * info->size : NULL;
}

/* Appends a copy of the record, with its own copies of the record's strings and objects. */
kin_status kin_queue_push(kin_world *world, kin_queue *queue, const kin_record_info *info, const void *record);

/* Removes the record that was pushed last. */
void kin_queue_undo_push(kin_world *world, kin_queue *queue, const kin_record_info *info);

/* Moves the oldest record into `record`. The caller then owns its strings and objects. */
void kin_queue_pop(kin_world *world, kin_queue *queue, const kin_record_info *info, void *record);

void kin_queue_free(kin_world *world, kin_queue *queue, const kin_record_info *info);

/* Replaces an open receiver's unread events with those in `queue`, and leaves `queue` empty. */
void kin_receiver_adopt(kin_world *world, kin_receiver receiver, kin_queue *queue);

#endif
