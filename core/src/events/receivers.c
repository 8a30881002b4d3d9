/* Sending events, and the receivers that keep them until they are read. */
#include "events/channels.h"
#include "kin/unstable/scripted.h"
#include "storage/ageing.h"

#include <inttypes.h>
#include <string.h>

static kin_status fail_in_transaction(kin_world *world) {
    return kin_fail(world, KIN_ERR_SEALED, "events cannot be sent or read while they are being declared");
}

static kin_status fail_unknown(kin_world *world, kin_event event) {
    return kin_fail(world, KIN_ERR_TYPE, "there is no event %" PRIu32, event);
}

kin_status kin_queue_push_as(kin_world *world, kin_queue *queue, const kin_event_info *to, const kin_record_info *from,
                             const void *record) {
    if (from == &to->record || to->record.size == 0) return kin_queue_push(world, queue, &to->record, record);
    void *fitted = kin_scratch_resize(world, NULL, 0, to->record.size);
    if (!fitted) return KIN_ERR_NOMEM;
    const kin_field_info *misfit = kin_record_convert(&to->record, fitted, from, record);
    kin_status status =
        misfit ? kin_fail(world, KIN_ERR_MIGRATION, "an unread event does not fit %s.%s", to->name, misfit->name)
               : kin_queue_push(world, queue, &to->record, fitted);
    kin_scratch_resize(world, fitted, to->record.size, 0);
    return status;
}

static kin_status queue_for_all(kin_world *world, kin_event event, const kin_record_info *info, const void *record) {
    kin_channel *channel = kin_event_channel_of(world, event);
    if (!channel) return fail_unknown(world, event);
    if (kin_check_not_migrating(world) != KIN_OK) return KIN_ERR_BUSY;
    if (kin_events_of(world)->in_transaction) return fail_in_transaction(world);
    const kin_event_info *now = &channel->schema->info;
    for (size_t i = 0; i < channel->inboxes.count; i++) {
        kin_status status = kin_queue_push_as(world, &channel->inboxes.items[i]->queue, now, info, record);
        if (status == KIN_OK) continue;
        while (i-- > 0)
            kin_queue_undo_push(world, &channel->inboxes.items[i]->queue, &now->record);
        return status;
    }
    return KIN_OK;
}

kin_status kin_event_send_as(kin_world *world, kin_event event, const kin_record_info *info, const void *record) {
    kin_status status = queue_for_all(world, event, info, record);
    return status == KIN_ERR_NOMEM && kin_storage_reclaim(world) ? queue_for_all(world, event, info, record) : status;
}

kin_status kin_send(kin_world *world, kin_event event, const void *record, size_t size) {
    const kin_event_info *info = kin_event_describe(world, event);
    if (!info) return fail_unknown(world, event);
    if (record && size != info->record.size) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "%zu bytes are not a record of %s", size, info->name);
    }
    return kin_event_send_as(world, event, &info->record, record ? record : info->record.defaults);
}

/* Returns the position of the first receiver whose id is at least `id`. */
static size_t lower_bound(const kin_inboxes *inboxes, kin_receiver id) {
    size_t low = 0, high = inboxes->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (inboxes->items[middle]->id < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static kin_inbox *inbox_of(const kin_world *world, kin_receiver id) {
    const kin_events *events = kin_events_of(world);
    size_t at = events ? lower_bound(&events->inboxes, id) : 0;
    if (!events || at == events->inboxes.count) return NULL;
    kin_inbox *inbox = events->inboxes.items[at];
    return inbox->id == id && !inbox->closed_in_transaction ? inbox : NULL;
}

static kin_inbox *inbox_named(const kin_channel *channel, const char *name) {
    for (size_t i = 0; name && i < channel->inboxes.count; i++) {
        kin_inbox *inbox = channel->inboxes.items[i];
        if (inbox->name && !inbox->closed_in_transaction && strcmp(inbox->name, name) == 0) return inbox;
    }
    return NULL;
}

static kin_inbox *inbox_new(kin_world *world, kin_event event, const char *name) {
    kin_events *events = kin_events_of(world);
    kin_channel *channel = kin_event_channel_of(world, event);
    if (!KIN_RESERVE(world, events->inboxes, 1) || !KIN_RESERVE(world, channel->inboxes, 1)) return NULL;
    char *copy = name ? kin_string_copy(world, name) : NULL;
    kin_inbox *inbox = !name || copy ? kin_alloc(world, sizeof *inbox) : NULL;
    if (!inbox) {
        if (copy) kin_string_free(world, copy);
        return NULL;
    }
    *inbox = (kin_inbox){
        .id = ++events->last_receiver, .event = event, .name = copy, .new_in_transaction = events->in_transaction};
    events->inboxes_changed_in_transaction |= events->in_transaction;
    events->inboxes.items[events->inboxes.count++] = inbox;
    channel->inboxes.items[channel->inboxes.count++] = inbox;
    return inbox;
}

kin_status kin_scripted_receiver_open(kin_world *world, kin_event event, const char *name, kin_receiver *receiver) {
    *receiver = 0;
    const kin_channel *channel = kin_event_channel_of(world, event);
    if (!channel) return fail_unknown(world, event);
    if (name && (!*name || strlen(name) > KIN_MAX_NAME_LENGTH)) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "a receiver's name has 1 to %d bytes", KIN_MAX_NAME_LENGTH);
    }
    kin_inbox *inbox = inbox_named(channel, name);
    if (!inbox && name && kin_check_not_migrating(world) != KIN_OK) return KIN_ERR_BUSY;
    if (!inbox) inbox = inbox_new(world, event, name);
    if (!inbox && kin_storage_reclaim(world)) inbox = inbox_new(world, event, name);
    if (!inbox) return KIN_ERR_NOMEM;
    inbox->opened++;
    *receiver = inbox->id;
    return KIN_OK;
}

kin_status kin_receiver_open(kin_world *world, kin_event event, const char *name, kin_receiver *receiver) {
    kin_status status = kin_scripted_receiver_open(world, event, name, receiver);
    kin_inbox *inbox = inbox_of(world, *receiver);
    if (inbox) inbox->opened_in_c = true;
    return status;
}

void kin_inbox_empty(kin_world *world, kin_inbox *inbox) {
    const kin_event_info *info = kin_event_describe(world, inbox->event);
    inbox->taken += kin_queue_count(&inbox->queue);
    if (info) kin_queue_free(world, &inbox->queue, &info->record);
}

static void unlist(kin_inboxes *inboxes, const kin_inbox *inbox) {
    size_t at = lower_bound(inboxes, inbox->id);
    memmove(inboxes->items + at, inboxes->items + at + 1, (--inboxes->count - at) * sizeof *inboxes->items);
}

void kin_inbox_free(kin_world *world, kin_inbox *inbox) {
    kin_events *events = kin_events_of(world);
    kin_inbox_empty(world, inbox);
    unlist(&events->inboxes, inbox);
    unlist(&events->channels.items[inbox->event - 1].inboxes, inbox);
    if (inbox->name) kin_string_free(world, inbox->name);
    kin_free(world, inbox, sizeof *inbox);
}

bool kin_receiver_close(kin_world *world, kin_receiver receiver) {
    kin_inbox *inbox = inbox_of(world, receiver);
    if (!inbox || (inbox->name && world->types.migrating)) return false;
    if (kin_events_of(world)->in_transaction) {
        inbox->closed_in_transaction = kin_events_of(world)->inboxes_changed_in_transaction = true;
    } else {
        kin_inbox_free(world, inbox);
    }
    return true;
}

void kin_scripted_receiver_close(kin_world *world, kin_receiver receiver) {
    const kin_inbox *inbox = inbox_of(world, receiver);
    if (inbox && !inbox->opened_in_c) kin_receiver_close(world, receiver);
}

void kin_receiver_adopt(kin_world *world, kin_receiver receiver, kin_queue *queue) {
    kin_inbox *inbox = inbox_of(world, receiver);
    kin_inbox_empty(world, inbox);
    inbox->queue = *queue;
    *queue = (kin_queue){0};
}

bool kin_receiver_describe(const kin_world *world, kin_receiver receiver, kin_receiver_info *info) {
    const kin_inbox *inbox = inbox_of(world, receiver);
    if (!inbox) return false;
    const void *records = kin_queue_at(&inbox->queue, &kin_event_describe(world, inbox->event)->record, 0);
    *info = (kin_receiver_info){inbox->event, inbox->name, kin_queue_count(&inbox->queue), records, inbox->opened};
    return true;
}

kin_receiver kin_receiver_next(const kin_world *world, kin_receiver after) {
    const kin_events *events = kin_events_of(world);
    if (!events || after == UINT64_MAX) return 0;
    for (size_t i = lower_bound(&events->inboxes, after + 1); i < events->inboxes.count; i++)
        if (!events->inboxes.items[i]->closed_in_transaction) return events->inboxes.items[i]->id;
    return 0;
}

/*
 * Passes the oldest event to `read`. The event is removed from the queue first, since `read` may send or read events,
 * declare the event again, or close the receiver.
 */
static kin_status read_one(kin_world *world, kin_inbox *inbox, kin_event_fn read, void *context, size_t *count) {
    const kin_record_info *info = &kin_event_describe(world, inbox->event)->record;
    uint64_t small[32];
    void *record = info->size <= sizeof small ? small : kin_scratch_resize(world, NULL, 0, info->size);
    if (!record) return KIN_ERR_NOMEM;
    kin_queue_pop(world, &inbox->queue, info, record);
    inbox->taken++;
    ++*count;
    kin_status status = read ? read(context, info, record) : KIN_OK;
    kin_record_release(world, info, record);
    if (record != small) kin_scratch_resize(world, record, info->size, 0);
    return status;
}

kin_status kin_receiver_read(kin_world *world, kin_receiver receiver, kin_event_fn read, void *context, size_t *count) {
    size_t ignored;
    if (!count) count = &ignored;
    *count = 0;
    kin_inbox *inbox = inbox_of(world, receiver);
    if (!inbox) return KIN_MISSING;
    kin_events *events = kin_events_of(world);
    if (kin_check_not_migrating(world) != KIN_OK) return KIN_ERR_BUSY;
    if (events->in_transaction) return fail_in_transaction(world);

    uint64_t end = inbox->taken + kin_queue_count(&inbox->queue);
    kin_status status = KIN_OK;
    events->readers++;
    for (; inbox && inbox->taken < end && status == KIN_OK; inbox = inbox_of(world, receiver))
        status = read_one(world, inbox, read, context, count);
    events->readers--;
    return status;
}
