/* Events: records that are sent to every open receiver. */
#ifndef KIN_EVENTS_H
#define KIN_EVENTS_H

#include "kin/type.h"

/* An event's id. Ids count from 1 in declaration order. An event may have the same name as a type. */
typedef uint32_t kin_event;

/* A receiver's id, which is never issued twice. 0 is no receiver. */
typedef uint64_t kin_receiver;

/* The description of an event, which is valid until the event is declared again. */
typedef struct kin_event_info {
    const char *name;
    kin_record_info record;
} kin_event_info;

/*
 * Declares an event. Declaring a name again keeps its id and converts the unread events by field name. Returns
 * KIN_ERR_MIGRATION if they do not fit the new fields.
 */
KIN_API kin_status kin_event_declare(kin_world *world, const char *name, const kin_field_desc *fields,
                                     uint32_t field_count, kin_event *event);

/* Returns the event with this name, or 0. */
KIN_API kin_event kin_event_find(const kin_world *world, const char *name);

/* Returns the event's description, or NULL if there is no such event. */
KIN_API const kin_event_info *kin_event_describe(const kin_world *world, kin_event event);

/* Returns the highest event id. */
KIN_API uint32_t kin_event_count(const kin_world *world);

/* Sends a copy of the record to all of the event's receivers, or to none if it fails. NULL sends the defaults. */
KIN_API kin_status kin_send(kin_world *world, kin_event event, const void *record, size_t size);

/*
 * Opens a receiver, which gets each event that is sent from now on. `name` may be NULL. With a name, the call returns
 * the event's receiver of that name, creating it if necessary, and snapshots include its unread events.
 */
KIN_API kin_status kin_receiver_open(kin_world *world, kin_event event, const char *name, kin_receiver *receiver);

/* Closes the receiver and discards its unread events. Returns false if it was closed already. */
KIN_API bool kin_receiver_close(kin_world *world, kin_receiver receiver);

typedef struct kin_receiver_info {
    kin_event event;
    const char *name; /* NULL if it has no name */
    size_t unread;
    const void *records; /* the unread events, oldest first; valid until events are sent, read or declared */
    uint64_t opened;     /* how many times kin_receiver_open has returned it */
} kin_receiver_info;

/* Fills `info` with the receiver's state. Returns false if the receiver is closed. */
KIN_API bool kin_receiver_describe(const kin_world *world, kin_receiver receiver, kin_receiver_info *info);

/* Returns the first open receiver that was created after `after`, or 0 at the end. Pass 0 to start. */
KIN_API kin_receiver kin_receiver_next(const kin_world *world, kin_receiver after);

/* Receives one event. `record` is valid during the call. Any status but KIN_OK makes kin_receiver_read return it. */
typedef kin_status (*kin_event_fn)(void *context, const kin_record_info *info, const void *record);

/*
 * Passes the unread events to `read`, each once and in order. Events sent meanwhile wait for the next call. `read` may
 * change anything, and may be NULL to discard the events. Returns KIN_MISSING if the receiver is closed. `count` may be
 * NULL.
 */
KIN_API kin_status kin_receiver_read(kin_world *world, kin_receiver receiver, kin_event_fn read, void *context,
                                     size_t *count);

#endif
