/* Events and receivers as the core sees them. */
#ifndef KIN_EVENTS_CHANNELS_H
#define KIN_EVENTS_CHANNELS_H

#include "events/queue.h"
#include "world/world_state.h"

/* One declaration of an event. */
typedef struct kin_event_schema {
    kin_event_info info;
    struct kin_event_schema *next_retired;
    bool scripted; /* a script declared it, so a script may declare it again */
} kin_event_schema;

/* A receiver. */
typedef struct kin_inbox {
    kin_receiver id;
    kin_event event;
    char *name;
    kin_queue queue;
    uint64_t taken; /* how many events have left the queue */
    uint64_t opened;
    kin_queue before_batch; /* in the layout of the event's `before_batch` */
    bool opened_in_c;
    bool new_in_batch;
    bool closed_in_batch;
} kin_inbox;

typedef KIN_ARRAY(kin_inbox *) kin_inboxes;

typedef struct kin_channel {
    char *name;
    kin_event previous_with_hash;
    kin_event_schema *schema; /* NULL if it was first declared in a batch that was undone */
    kin_event_schema *before_batch;
    bool declared_in_batch;
    kin_event previous_in_batch;
    kin_inboxes inboxes;
} kin_channel;

typedef struct kin_events {
    KIN_ARRAY(kin_channel) channels;
    kin_map by_name;     /* a hash -> the last event that has it */
    kin_inboxes inboxes; /* by id */
    kin_receiver last_receiver;
    kin_event_schema *retired; /* replaced, but a job's log or a reader may still have records of it */
    uint32_t readers;
    bool batching;
    bool inboxes_changed_in_batch;
    kin_event last_in_batch;
} kin_events;

static inline kin_events *kin_events_of(const kin_world *world) {
    return world->parts[KIN_PART_EVENTS].state;
}

/* NULL unless it is a declared event. */
kin_channel *kin_event_channel_of(const kin_world *world, kin_event event);

/* Sends a record that was made for an earlier declaration of the event, or for this one. */
kin_status kin_event_send_as(kin_world *world, kin_event event, const kin_record_info *info, const void *record);

/* Appends a copy of a record of the layout `from`, fitted to `to`. */
kin_status kin_queue_push_as(kin_world *world, kin_queue *queue, const kin_event_info *to, const kin_record_info *from,
                             const void *record);

void kin_inbox_empty(kin_world *world, kin_inbox *inbox);
void kin_inbox_free(kin_world *world, kin_inbox *inbox);

#endif
