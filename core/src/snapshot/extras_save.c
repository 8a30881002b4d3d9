/* Saving what a world has besides entities, as entries in the order of their topics and names. */
#include <stdio.h>
#include <stdlib.h>

#include "kin/events.h"
#include "kin/resources.h"
#include "snapshot/extras.h"
#include "snapshot/save.h"
#include "snapshot/seen_entries.h"
#include "snapshot/time_entries.h"

void kin_save_entry_at(kin_saver *saver, kin_object_site site, const kin_record_info *info, const void *records,
                       size_t count) {
    if (count > UINT32_MAX) saver->out.status = KIN_ERR_LIMIT;
    saver->site = site;
    saver->entry_count++;
    kin_writer_put_text(&saver->out, kin_text_of(site.topic));
    kin_writer_put_text(&saver->out, kin_text_of(site.name));
    kin_save_fields(saver, info);
    kin_writer_put32(&saver->out, (uint32_t)count);
    for (size_t row = 0; info->field_count == 0 && row < count; row++)
        kin_writer_put8(&saver->out, 0);
    for (uint32_t i = 0; count && records && i < info->field_count; i++) {
        kin_save_cells(saver, &info->fields[i], (const char *)records + info->fields[i].offset, info->size, count);
    }
}

void kin_save_entry(kin_saver *saver, const char *topic, const char *name, const kin_record_info *info,
                    const void *records, size_t count) {
    kin_save_entry_at(saver, (kin_object_site){.topic = topic, .name = name}, info, records, count);
}

typedef struct named_receiver {
    const kin_event_info *event;
    kin_receiver_info info;
} named_receiver;

static int compare_receivers(const void *left, const void *right) {
    const named_receiver *a = left, *b = right;
    int order = strcmp(a->event->name, b->event->name);
    return order ? order : strcmp(a->info.name, b->info.name);
}

static void save_receivers(kin_saver *saver) {
    kin_world *world = saver->world;
    KIN_ARRAY(named_receiver) named = {0};
    for (kin_receiver id = kin_receiver_next(world, 0); id; id = kin_receiver_next(world, id)) {
        named_receiver receiver;
        if (!kin_receiver_describe(world, id, &receiver.info) || !receiver.info.name) continue;
        receiver.event = kin_event_describe(world, receiver.info.event);
        if (!KIN_SCRATCH_PUSH(world, named, receiver)) saver->out.status = KIN_ERR_NOMEM;
    }
    if (named.count) qsort(named.items, named.count, sizeof *named.items, compare_receivers);
    for (size_t i = 0; i < named.count; i++) {
        const named_receiver *receiver = &named.items[i];
        char topic[sizeof KIN_TOPIC_EVENT + KIN_MAX_NAME_LENGTH];
        snprintf(topic, sizeof topic, KIN_TOPIC_EVENT "%s", receiver->event->name);
        kin_save_entry(saver, topic, receiver->info.name, &receiver->event->record, receiver->info.records,
                       receiver->info.unread);
    }
    KIN_SCRATCH_RELEASE(world, named);
}

/* The resources are listed before any is written, because a codec may add or remove unsaved resources. */
static void save_resources(kin_saver *saver) {
    KIN_ARRAY(const kin_resource *) saved = {0};
    const kin_resource *resource;
    for (size_t i = 0; (resource = kin_resource_at(saver->world, i)) != NULL; i++) {
        if (resource->save && !KIN_SCRATCH_PUSH(saver->world, saved, resource)) saver->out.status = KIN_ERR_NOMEM;
    }
    for (size_t i = 0; i < saved.count; i++) {
        resource = saved.items[i];
        kin_text bytes = {resource->data, resource->size};
        if (resource->object) {
            kin_save_entry(saver, KIN_TOPIC_RESOURCE, resource->name, &kin_snapshot_object_record, &resource->object,
                           1);
        } else {
            kin_save_entry(saver, KIN_TOPIC_RESOURCE, resource->name, &kin_snapshot_bytes_record, &bytes, 1);
        }
    }
    KIN_SCRATCH_RELEASE(saver->world, saved);
}

static int compare_systems(const void *left, const void *right) {
    return kin_text_compare(((const kin_saved_system *)left)->name, ((const kin_saved_system *)right)->name);
}

static void save_systems(kin_saver *saver) {
    KIN_ARRAY(kin_saved_system) systems = {0};
    kin_system_info info;
    for (size_t i = 0; kin_system_at(saver->world, i, &info); i++) {
        kin_saved_system system = {kin_text_of(info.name), info.enabled};
        if (!info.transient && !KIN_SCRATCH_PUSH(saver->world, systems, system)) saver->out.status = KIN_ERR_NOMEM;
    }
    if (systems.count > 0) {
        qsort(systems.items, systems.count, sizeof *systems.items, compare_systems);
        kin_save_entry(saver, KIN_TOPIC_SYSTEMS, "", &kin_snapshot_system_record, systems.items, systems.count);
    }
    KIN_SCRATCH_RELEASE(saver->world, systems);
}

void kin_save_extras(kin_saver *saver) {
    static const kin_record_info no_fields = {.field_count = 0};
    kin_world *world = saver->world;
    save_receivers(saver);
    uint64_t frame = kin_frame(world);
    kin_save_entry(saver, KIN_TOPIC_FRAME, "", &kin_snapshot_frame_record, &frame, 1);
    const char *name;
    for (size_t i = 0; (name = kin_progress_once_key(world, i)) != NULL; i++) {
        kin_save_entry(saver, KIN_TOPIC_ONCE, name, &no_fields, NULL, 0);
    }
    kin_save_phase_timers(saver);
    kin_save_sequences(saver);
    save_resources(saver);
    if (saver->host->state)
        kin_save_entry(saver, KIN_TOPIC_STATE, "", &kin_snapshot_object_record, &saver->host->state, 1);
    kin_save_seed(saver);
    kin_save_seen(saver);
    save_systems(saver);
    kin_save_time(saver);
    kin_timer timer;
    for (name = kin_progress_next_timer(world, NULL, &timer); name;
         name = kin_progress_next_timer(world, name, &timer)) {
        kin_save_entry(saver, KIN_TOPIC_TIMER, name, &kin_snapshot_timer_record, &timer, 1);
    }
}
