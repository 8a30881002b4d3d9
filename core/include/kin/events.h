/* Events: records that are sent to whoever is receiving them. */
#ifndef KIN_EVENTS_H
#define KIN_EVENTS_H

#include "kin/type.h"

/* Events count from 1 in the order of their declaration, and have names apart from those of types. */
typedef uint32_t kin_event;

/* Never issued twice. 0 is no receiver. */
typedef uint64_t kin_receiver;

/* Valid until the event is declared again. */
typedef struct kin_event_info {
    const char *name;
    kin_record_info record;
} kin_event_info;

/* Declaring a name again keeps its id. Unread events follow the fields by name, or it is KIN_ERR_MIGRATION. */
KIN_API kin_status kin_event_declare(kin_world *world, const char *name, const kin_field_desc *fields,
                                     uint32_t field_count, kin_event *event);

/* 0 and NULL if there is none. */
KIN_API kin_event kin_event_find(const kin_world *world, const char *name);
KIN_API const kin_event_info *kin_event_describe(const kin_world *world, kin_event event);

/* The highest event id. */
KIN_API uint32_t kin_event_count(const kin_world *world);

/* Gives a copy of the record to each of the event's receivers, or to none. With no `record` it sends the defaults. */
KIN_API kin_status kin_send(kin_world *world, kin_event event, const void *record, size_t size);

/*
 * A receiver gets each event that is sent from now on. With a `name` (it may be NULL), it is the event's one receiver
 * of that name, made if need be, and its unread events go into snapshots.
 */
KIN_API kin_status kin_receiver_open(kin_world *world, kin_event event, const char *name, kin_receiver *receiver);

/* Drops its unread events. False if it was closed already. */
KIN_API bool kin_receiver_close(kin_world *world, kin_receiver receiver);

typedef struct kin_receiver_info {
    kin_event event;
    const char *name; /* or NULL */
    size_t unread;
    const void *records; /* the unread ones, oldest first, in place until events are sent, read or declared */
    uint64_t opened;     /* how many times kin_receiver_open has returned it */
} kin_receiver_info;

/* False if it is closed. */
KIN_API bool kin_receiver_describe(const kin_world *world, kin_receiver receiver, kin_receiver_info *info);

/* The open receivers in the order of their making: the first after `after`, which may be 0; 0 at the end. */
KIN_API kin_receiver kin_receiver_next(const kin_world *world, kin_receiver after);

/* The record lasts for the call. Anything but KIN_OK ends the reading, and is what it returns. */
typedef kin_status (*kin_event_fn)(void *context, const kin_record_info *info, const void *record);

/*
 * Passes the unread events to `read`, each once and in order; those sent meanwhile wait for the next call. `read` may
 * change anything, and may be NULL to drop them. KIN_MISSING if the receiver is closed. `count` may be NULL.
 */
KIN_API kin_status kin_receiver_read(kin_world *world, kin_receiver receiver, kin_event_fn read, void *context,
                                     size_t *count);

#endif
