/* Declares events, singly or in transactions that can be aborted. */
#include "events/channels.h"

#include "kin/unstable/scripted.h"
#include "kin/unstable/transactions.h"
#include "storage/ageing.h"

#include <string.h>

static void schema_free(kin_world *world, kin_event_schema *schema) {
    if (!schema) return;
    kin_record_info_free(world, &schema->info.record);
    kin_free(world, schema, sizeof *schema);
}

static void retire(kin_events *events, kin_event_schema *schema) {
    if (!schema) return;
    schema->next_retired = events->retired;
    events->retired = schema;
}

static void free_retired(kin_world *world, kin_events *events) {
    for (kin_event_schema **link = &events->retired, *schema; (schema = *link) != NULL;) {
        if (schema->holds) {
            link = &schema->next_retired;
        } else {
            *link = schema->next_retired;
            schema_free(world, schema);
        }
    }
}

static void reset_part(kin_world *world, void *state) {
    kin_events *events = state;
    for (size_t i = 0; i < events->inboxes.count; i++)
        kin_inbox_empty(world, events->inboxes.items[i]);
}

static void free_part(kin_world *world, void *state) {
    kin_events *events = state;
    kin_events_commit(world);
    while (events->inboxes.count)
        kin_inbox_free(world, events->inboxes.items[events->inboxes.count - 1]);
    for (size_t i = 0; i < events->channels.count; i++) {
        kin_channel *channel = &events->channels.items[i];
        schema_free(world, channel->schema);
        kin_string_free(world, channel->name);
        KIN_RELEASE(world, channel->inboxes);
    }
    free_retired(world, events);
    KIN_RELEASE(world, events->channels);
    kin_map_free(world, &events->by_name);
    KIN_RELEASE(world, events->inboxes);
    kin_free(world, events, sizeof *events);
}

kin_status kin_events_begin(kin_world *world) {
    kin_events *events = kin_events_of(world);
    if (!events) {
        kin_await(world, 0, KIN_WRITE);
        events = kin_alloc_zeroed(world, sizeof *events);
        if (!events) return KIN_ERR_NOMEM;
        world->parts[KIN_PART_EVENTS] = (kin_part){.state = events, .reset = reset_part, .free = free_part};
    }
    if (events->in_transaction) return kin_fail(world, KIN_ERR_BUSY, "events are being declared already");
    events->in_transaction = true;
    return KIN_OK;
}

/*
 * If `keep` is set, keeps the event's new schema and its receivers' converted queues. Otherwise it restores the schema
 * and the queues from before the transaction.
 */
static void commit_or_restore_channel(kin_world *world, kin_events *events, kin_channel *channel, bool keep) {
    kin_event_schema *discarded = keep ? channel->before_transaction : channel->schema;
    for (size_t i = 0; i < channel->inboxes.count; i++) {
        kin_inbox *inbox = channel->inboxes.items[i];
        if (discarded)
            kin_queue_free(world, keep ? &inbox->before_transaction : &inbox->queue, &discarded->info.record);
        if (!keep) inbox->queue = inbox->before_transaction;
        inbox->before_transaction = (kin_queue){0};
    }
    if (!keep) channel->schema = channel->before_transaction;
    channel->before_transaction = NULL;
    channel->declared_in_transaction = false;
    retire(events, discarded);
}

static void end_transaction(kin_world *world, bool keep) {
    kin_events *events = kin_events_of(world);
    if (!events || !events->in_transaction) return;
    if (!keep) kin_await(world, 0, KIN_WRITE);
    events->in_transaction = false;
    while (events->last_in_transaction) {
        kin_channel *channel = &events->channels.items[events->last_in_transaction - 1];
        events->last_in_transaction = channel->previous_in_transaction;
        commit_or_restore_channel(world, events, channel, keep);
    }
    size_t inbox_count = events->inboxes_changed_in_transaction ? events->inboxes.count : 0;
    events->inboxes_changed_in_transaction = false;
    for (size_t i = inbox_count; i-- > 0;) {
        kin_inbox *inbox = events->inboxes.items[i];
        bool should_free =
            (inbox->closed_in_transaction && (keep || !inbox->name)) || (inbox->new_in_transaction && !keep);
        inbox->closed_in_transaction = inbox->new_in_transaction = false;
        if (should_free) kin_inbox_free(world, inbox);
    }
    if (!events->readers && !world->pending_jobs) free_retired(world, events);
}

void kin_events_commit(kin_world *world) {
    end_transaction(world, true);
}

void kin_events_abort(kin_world *world) {
    end_transaction(world, false);
}

/* Returns the name's key in `by_name`. The lowest bit is set because a kin_map cannot have the key 0. */
static uint64_t key_of(const char *name) {
    return kin_hash_string(name) | 1;
}

static kin_channel *channel_named(const kin_events *events, const char *name) {
    const kin_map_entry *entry = events ? kin_map_find(&events->by_name, key_of(name)) : NULL;
    for (kin_event event = entry ? (kin_event)entry->value : 0; event;) {
        kin_channel *channel = &events->channels.items[event - 1];
        if (strcmp(channel->name, name) == 0) return channel;
        event = channel->previous_with_hash;
    }
    return NULL;
}

static kin_channel *channel_append(kin_world *world, kin_events *events, const char *name) {
    if (!KIN_RESERVE(world, events->channels, 1)) return NULL;
    kin_map_entry *entry = kin_map_put(world, &events->by_name, key_of(name));
    char *copy = entry ? kin_string_copy(world, name) : NULL;
    if (!copy) return NULL;
    events->channels.items[events->channels.count] =
        (kin_channel){.name = copy, .previous_with_hash = (kin_event)entry->value};
    entry->value = events->channels.count + 1;
    return &events->channels.items[events->channels.count++];
}

static kin_status convert_queue(kin_world *world, kin_queue *to, const kin_event_info *info, const kin_queue *from,
                                const kin_record_info *old) {
    kin_status status = KIN_OK;
    for (size_t i = 0; i < kin_queue_count(from) && status == KIN_OK; i++)
        status = kin_queue_push_as(world, to, info, old, kin_queue_at(from, old, i));
    return status;
}

/* Converts every receiver's queue to the new layout. After a failure, no queue has changed. */
static kin_status convert_queues(kin_world *world, kin_channel *channel, const kin_event_info *info) {
    size_t count = channel->inboxes.count;
    KIN_ARRAY(kin_queue) queues = {0};
    if (count == 0) return KIN_OK;
    if (!KIN_SCRATCH_RESERVE(world, queues, count)) return KIN_ERR_NOMEM;
    memset(queues.items, 0, count * sizeof *queues.items);
    const kin_record_info *old = &channel->schema->info.record;
    kin_status status = KIN_OK;
    for (size_t i = 0; i < count && status == KIN_OK; i++)
        status = convert_queue(world, &queues.items[i], info, &channel->inboxes.items[i]->queue, old);
    for (size_t i = 0; i < count; i++) {
        kin_inbox *inbox = channel->inboxes.items[i];
        if (status != KIN_OK) {
            kin_queue_free(world, &queues.items[i], &info->record);
            continue;
        }
        if (channel->declared_in_transaction) {
            kin_queue_free(world, &inbox->queue, old);
        } else {
            inbox->before_transaction = inbox->queue;
        }
        inbox->queue = queues.items[i];
    }
    KIN_SCRATCH_RELEASE(world, queues);
    return status;
}

static kin_status install(kin_world *world, const char *name, kin_event_schema *schema, kin_event *event) {
    kin_events *events = kin_events_of(world);
    kin_channel *channel = channel_named(events, name);
    if (!channel && events->channels.count == KIN_MAX_TYPES) {
        return kin_fail(world, KIN_ERR_LIMIT, "a world has at most %d events", KIN_MAX_TYPES);
    }
    if (!channel) channel = channel_append(world, events, name);
    if (!channel) return KIN_ERR_NOMEM;
    schema->info.name = channel->name;
    kin_status status = convert_queues(world, channel, &schema->info);
    if (status != KIN_OK) return status;
    if (channel->declared_in_transaction) {
        retire(events, channel->schema);
    } else {
        channel->before_transaction = channel->schema;
        channel->previous_in_transaction = events->last_in_transaction;
        events->last_in_transaction = (kin_event)(channel - events->channels.items) + 1;
    }
    channel->declared_in_transaction = true;
    channel->schema = schema;
    if (event) *event = (kin_event)(channel - events->channels.items) + 1;
    return KIN_OK;
}

static kin_status try_declaring(kin_world *world, const char *name, const kin_field_desc *fields, uint32_t field_count,
                                bool scripted, kin_event *event) {
    if (!name || !*name || strlen(name) > KIN_MAX_NAME_LENGTH) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "an event needs a name of 1 to %d bytes", KIN_MAX_NAME_LENGTH);
    }
    if (kin_check_not_migrating(world) != KIN_OK) return KIN_ERR_BUSY;
    kin_await(world, 0, KIN_WRITE);
    kin_event_schema *schema = kin_alloc_zeroed(world, sizeof *schema);
    if (!schema) return KIN_ERR_NOMEM;
    kin_status status = kin_record_info_init(world, &schema->info.record, name, fields, field_count);
    if (status != KIN_OK) {
        kin_free(world, schema, sizeof *schema);
        return status;
    }
    schema->scripted = scripted;
    bool alone = !kin_events_of(world) || !kin_events_of(world)->in_transaction;
    if (alone) status = kin_events_begin(world);
    if (status == KIN_OK) status = install(world, name, schema, event);
    if (status != KIN_OK) schema_free(world, schema);
    if (alone) kin_events_commit(world);
    return status;
}

static kin_status declare(kin_world *world, const char *name, const kin_field_desc *fields, uint32_t field_count,
                          bool scripted, kin_event *event) {
    kin_status status = try_declaring(world, name, fields, field_count, scripted, event);
    if (status != KIN_ERR_NOMEM || !kin_storage_reclaim(world)) return status;
    return try_declaring(world, name, fields, field_count, scripted, event);
}

kin_status kin_event_declare(kin_world *world, const char *name, const kin_field_desc *fields, uint32_t field_count,
                             kin_event *event) {
    return declare(world, name, fields, field_count, false, event);
}

kin_status kin_scripted_event_declare(kin_world *world, const char *name, const kin_field_desc *fields,
                                      uint32_t field_count, kin_event *event) {
    kin_event existing = kin_event_find(world, name);
    const kin_channel *channel = kin_event_channel_of(world, existing);
    if (!channel || channel->schema->scripted) return declare(world, name, fields, field_count, true, event);
    if (!kin_record_has_fields(&channel->schema->info.record, fields, field_count)) {
        return kin_fail(world, KIN_ERR_TYPE, "the event %s is declared in C, so a script cannot give it other fields",
                        name);
    }
    *event = existing;
    return KIN_OK;
}

kin_channel *kin_event_channel_of(const kin_world *world, kin_event event) {
    if (event == 0 || event > kin_event_count(world)) return NULL;
    kin_channel *channel = &kin_events_of(world)->channels.items[event - 1];
    return channel->schema ? channel : NULL;
}

kin_event kin_event_find(const kin_world *world, const char *name) {
    const kin_channel *channel = channel_named(kin_events_of(world), name);
    return channel && channel->schema ? (kin_event)(channel - kin_events_of(world)->channels.items) + 1 : 0;
}

const kin_event_info *kin_event_describe(const kin_world *world, kin_event event) {
    const kin_channel *channel = kin_event_channel_of(world, event);
    return channel ? &channel->schema->info : NULL;
}

uint32_t kin_event_count(const kin_world *world) {
    return kin_events_of(world) ? (uint32_t)kin_events_of(world)->channels.count : 0;
}
