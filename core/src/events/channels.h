/* The internal state of events and receivers. Each event has a channel, and each receiver an inbox. */
#ifndef KIN_EVENTS_CHANNELS_H
#define KIN_EVENTS_CHANNELS_H

#include "events/queue.h"
#include "world/world_state.h"

/* One declaration of an event. */
typedef struct kin_event_schema {
    kin_event_info info;
    struct kin_event_schema *next_retired;
    size_t holds;  /* by the commands in buffers that have its layout */
    bool scripted; /* a script declared it, so a script may declare it again */
} kin_event_schema;

static inline kin_event_schema *kin_event_schema_of(const kin_record_info *record) {
    return (kin_event_schema *)(void *)((char *)record - offsetof(kin_event_schema, info.record));
}

/* The state of one receiver. */
typedef struct kin_inbox {
    kin_receiver id;
    kin_event event;
    char *name;
    kin_queue queue;
    uint64_t taken; /* how many events have left the queue */
    uint64_t opened;
    kin_queue before_transaction; /* `queue` as it was before the transaction redeclared the event */
    bool opened_in_c;
    bool new_in_transaction;
    bool closed_in_transaction;
} kin_inbox;

typedef KIN_ARRAY(kin_inbox *) kin_inboxes;

typedef struct kin_channel {
    char *name;
    kin_event previous_with_hash;
    kin_event_schema *schema; /* NULL if the event was first declared in a transaction that was aborted */
    kin_event_schema *before_transaction;
    bool declared_in_transaction;
    kin_event previous_in_transaction;
    kin_inboxes inboxes;
} kin_channel;

typedef struct kin_events {
    KIN_ARRAY(kin_channel) channels;
    kin_map by_name;     /* a name's hash -> the last event with that hash */
    kin_inboxes inboxes; /* in order of id */
    kin_receiver last_receiver;
    kin_event_schema *retired; /* replaced schemas, whose records a command or a reader may still hold */
    uint32_t readers;
    bool in_transaction;
    bool inboxes_changed_in_transaction;
    kin_event last_in_transaction;
} kin_events;

static inline kin_events *kin_events_of(const kin_world *world) {
    return world->parts[KIN_PART_EVENTS].state;
}

/* Returns the event's channel, or NULL if the event is not declared. */
kin_channel *kin_event_channel_of(const kin_world *world, kin_event event);

/* Sends a record whose layout is `info`, which may belong to an earlier declaration of the event. */
kin_status kin_event_send_as(kin_world *world, kin_event event, const kin_record_info *info, const void *record);

/* Appends a copy of a record, converted from the layout `from` to that of `to`. */
kin_status kin_queue_push_as(kin_world *world, kin_queue *queue, const kin_event_info *to, const kin_record_info *from,
                             const void *record);

void kin_inbox_empty(kin_world *world, kin_inbox *inbox);
void kin_inbox_free(kin_world *world, kin_inbox *inbox);

#endif
