/* Loads the entries: what a world has besides entities. Entries with an unknown topic are skipped. */
#include "events/queue.h"
#include "kin/system.h"
#include "kin/unstable/scripted.h"
#include "kin/unstable/transactions.h"
#include "snapshot/command_entries.h"
#include "snapshot/extras.h"
#include "snapshot/load.h"
#include "snapshot/seen_entries.h"
#include "snapshot/time_entries.h"

static const union {
    kin_timer timer;
    kin_saved_system system;
} zeroes;

static const kin_field_info frame_field = {"count", KIN_I64, .size = sizeof(int64_t)};
static const kin_field_info object_field = {"value", KIN_ANY, .size = sizeof(kin_object)};
static const kin_field_info bytes_field = {"bytes", KIN_STRING, .size = sizeof(kin_text)};
static const kin_field_info timer_fields[] = {
    {"elapsed", KIN_F64, .offset = offsetof(kin_timer, elapsed), .size = sizeof(double)},
    {"owed", KIN_F64, .offset = offsetof(kin_timer, owed), .size = sizeof(double)},
};
static const kin_field_info system_fields[] = {
    {"name", KIN_STRING, .offset = offsetof(kin_saved_system, name), .size = sizeof(kin_text)},
    {"enabled", KIN_BOOL, .offset = offsetof(kin_saved_system, enabled), .size = sizeof(bool)},
};

const kin_record_info kin_snapshot_system_record = {system_fields, 2, sizeof(kin_saved_system), &zeroes};
const kin_record_info kin_snapshot_frame_record = {&frame_field, 1, sizeof(int64_t), &zeroes};
const kin_record_info kin_snapshot_timer_record = {timer_fields, 2, sizeof(kin_timer), &zeroes};
const kin_record_info kin_snapshot_object_record = {&object_field, 1, sizeof(kin_object), &zeroes};
const kin_record_info kin_snapshot_bytes_record = {&bytes_field, 1, sizeof(kin_text), &zeroes};

typedef struct staged_queue {
    kin_receiver receiver;
    const kin_record_info *info;
    kin_queue queue;
} staged_queue;

struct kin_extras {
    kin_progress progress;
    kin_time_entries times;
    kin_seen_entries seen;
    KIN_ARRAY(staged_queue) queues;
    KIN_ARRAY(kin_saved_system) systems; /* their names point into the image */
    const kin_image_entry *entry;        /* the entry being read */
    bool had_part[KIN_PART_COUNT];
    bool in_events;
    bool in_resources;
};

static kin_status convert(kin_loader *loader, const kin_record_info *to_info, void *to, const kin_record_info *info,
                          const void *record) {
    const kin_image_entry *entry = loader->extras->entry;
    const kin_field_info *misfit = kin_record_convert(to_info, to, info, record);
    if (!misfit) return KIN_OK;
    return kin_fail(loader->world, KIN_ERR_MIGRATION, "the saved '%s' of %s '%s' does not fit that field now",
                    misfit->name, entry->topic, entry->name.bytes);
}

static kin_status take_frame(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    (void)context;
    uint64_t *frame = &loader->extras->progress.frame;
    kin_status status = convert(loader, &kin_snapshot_frame_record, frame, info, record);
    return status == KIN_OK && *frame > UINT64_C(1) << 52 ? KIN_ERR_DAMAGED : status;
}

static kin_status take_timer(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    (void)context;
    kin_text name = loader->extras->entry->name;
    kin_timer timer;
    kin_status status = convert(loader, &kin_snapshot_timer_record, &timer, info, record);
    if (status != KIN_OK) return status;
    return kin_progress_add_timer(loader->world, &loader->extras->progress, name.bytes, name.length, timer);
}

static kin_status take_system(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    (void)context;
    kin_saved_system system;
    kin_status status = convert(loader, &kin_snapshot_system_record, &system, info, record);
    if (status != KIN_OK) return status;
    if (system.name.length == 0) system.name.bytes = "";
    if (strlen(system.name.bytes) != system.name.length) return KIN_ERR_DAMAGED;
    return KIN_SCRATCH_PUSH(loader->world, loader->extras->systems, system) ? KIN_OK : KIN_ERR_NOMEM;
}

/*
 * Gives each system its saved `enabled` flag. A system whose flag is already right is skipped, because
 * kin_system_enable would also resume it if an error has paused it.
 */
static void restore_enabled(kin_world *world, const struct kin_extras *extras) {
    for (size_t i = 0; i < extras->systems.count; i++) {
        const kin_saved_system *saved = &extras->systems.items[i];
        kin_system_info now;
        if (kin_system_find(world, saved->name.bytes, &now) && !now.transient && now.enabled != saved->enabled)
            kin_system_enable(world, saved->name.bytes, saved->enabled);
    }
}

static kin_status take_resource(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    (void)context;
    kin_resource resource = {.name = loader->extras->entry->name.bytes, .save = true};
    kin_text bytes;
    kin_status status = convert(loader, &kin_snapshot_object_record, &resource.object, info, record);
    if (status == KIN_OK) status = convert(loader, &kin_snapshot_bytes_record, &bytes, info, record);
    if (status != KIN_OK) return status;
    resource.data = (void *)bytes.bytes;
    resource.size = bytes.length;
    return kin_resource_set(loader->world, &resource);
}

/* `context` is room for one of the event's records. */
static kin_status take_event(kin_loader *loader, void *context, const kin_record_info *info, const void *record) {
    staged_queue *staged = &loader->extras->queues.items[loader->extras->queues.count - 1];
    kin_status status = convert(loader, staged->info, context, info, record);
    return status == KIN_OK ? kin_queue_push(loader->world, &staged->queue, staged->info, context) : status;
}

kin_status kin_load_entry_rows(kin_loader *loader, const kin_image_entry *entry, kin_row_fn take, void *context) {
    kin_object_site site = {.topic = entry->topic, .name = entry->name.bytes};
    kin_image_rows rows = kin_load_rows(loader, &entry->record, entry->data, entry->rows);
    kin_status status = KIN_OK;
    for (size_t row = 0; row < entry->rows && status == KIN_OK; row++) {
        status = kin_load_row(loader, &rows, &site, take, context);
    }
    return status;
}

/* A receiver that a system makes in its `init` does not exist yet in a new process, so it is opened here. */
static kin_status read_receiver(kin_loader *loader, const char *event_name) {
    kin_world *world = loader->world;
    const kin_image_entry *entry = loader->extras->entry;
    kin_event event = kin_event_find(world, event_name);
    if (!event) {
        if (entry->rows == 0 || loader->desc->skip_unknown) return KIN_OK;
        return kin_fail(world, KIN_ERR_TYPE,
                        "the snapshot has the unknown event '%s'; declare it first, or load with skip_unknown",
                        event_name);
    }
    staged_queue staged = {.info = &kin_event_describe(world, event)->record};
    kin_status status = kin_scripted_receiver_open(world, event, entry->name.bytes, &staged.receiver);
    if (status != KIN_OK) return status;
    char *record;
    if (!KIN_SCRATCH_PUSH(world, loader->extras->queues, staged)) return KIN_ERR_NOMEM;
    if (!KIN_SCRATCH_NEW(world, record, staged.info->size)) return KIN_ERR_NOMEM;
    status = kin_load_entry_rows(loader, entry, take_event, record);
    KIN_SCRATCH_FREE(world, record, staged.info->size);
    return status;
}

static kin_status read_entry(kin_loader *loader, const kin_image_entry *entry) {
    static const struct {
        const char *topic;
        kin_row_fn take;
    } single_records[] = {
        {KIN_TOPIC_FRAME, take_frame}, {KIN_TOPIC_RESOURCE, take_resource}, {KIN_TOPIC_TIMER, take_timer}};

    loader->extras->entry = entry;
    if (strncmp(entry->topic, KIN_TOPIC_EVENT, sizeof KIN_TOPIC_EVENT - 1) == 0) {
        return read_receiver(loader, entry->topic + sizeof KIN_TOPIC_EVENT - 1);
    }
    if (strncmp(entry->topic, KIN_TOPIC_SEEN, sizeof KIN_TOPIC_SEEN - 1) == 0)
        return kin_seen_entries_read(loader, &loader->extras->seen, entry);
    if (strcmp(entry->topic, KIN_TOPIC_SYSTEMS) == 0 && loader->desc->enabled)
        return kin_load_entry_rows(loader, entry, take_system, NULL);
    if (strcmp(entry->topic, KIN_TOPIC_ONCE) == 0) {
        return kin_progress_add_key(loader->world, &loader->extras->progress, entry->name.bytes, entry->name.length);
    }
    for (size_t i = 0; i < sizeof single_records / sizeof *single_records; i++) {
        if (strcmp(entry->topic, single_records[i].topic) != 0) continue;
        return entry->rows == 1 ? kin_load_entry_rows(loader, entry, single_records[i].take, NULL) : KIN_ERR_DAMAGED;
    }
    return kin_time_entries_read(loader, &loader->extras->times, entry);
}

static kin_status remove_saved_resources(kin_world *world) {
    size_t count = 0;
    while (kin_resource_at(world, count))
        count++;
    kin_status status = KIN_OK;
    while (status == KIN_OK && count--) {
        const kin_resource *resource = kin_resource_at(world, count);
        if (resource->save) status = kin_resource_remove(world, resource->name);
    }
    return status;
}

kin_status kin_extras_prepare(kin_loader *loader) {
    kin_world *world = loader->world;
    if (!KIN_SCRATCH_NEW(world, loader->extras, 1)) return KIN_ERR_NOMEM;
    for (size_t i = 0; i < KIN_PART_COUNT; i++)
        loader->extras->had_part[i] = world->parts[i].state != NULL;
    kin_status status = kin_events_begin(world);
    loader->extras->in_events = status == KIN_OK;
    if (status == KIN_OK) status = kin_resources_begin(world);
    loader->extras->in_resources = status == KIN_OK;
    if (status == KIN_OK) status = remove_saved_resources(world);
    if (status == KIN_OK) status = kin_progress_prepare(world);
    for (uint32_t i = 0; i < loader->image.first_command && status == KIN_OK; i++) {
        const kin_image_entry *entry = &loader->image.entries[i];
        status = read_entry(loader, entry);
        if (status != KIN_ERR_DAMAGED && status != KIN_ERR_ARGUMENT) continue;
        status = kin_fail(world, KIN_ERR_DAMAGED, "the snapshot is damaged: %s '%s' is not valid", entry->topic,
                          entry->name.bytes);
    }
    if (status == KIN_OK) status = kin_load_commands(loader);
    return status == KIN_OK ? kin_time_entries_keep_transient(world, &loader->extras->times) : status;
}

/*
 * Frees the world's event, resource and scheduler state if a failed load created it, since it was allocated while the
 * load had raised the memory limit. Undoing the load has emptied that state, except that a codec may have declared a
 * system, used a `once` key or quit. In that case the scheduler is kept.
 */
static void free_new_parts(kin_world *world, const struct kin_extras *extras) {
    static const kin_part_id made[] = {KIN_PART_EVENTS, KIN_PART_RESOURCES, KIN_PART_SYSTEMS};
    kin_system_info first;
    bool scheduling = kin_system_at(world, 0, &first) || kin_progress_once_key(world, 0) || kin_quitting(world);
    for (size_t i = 0; i < sizeof made / sizeof *made; i++) {
        kin_part *part = &world->parts[made[i]];
        if (!part->state || extras->had_part[made[i]] || (made[i] == KIN_PART_SYSTEMS && scheduling)) continue;
        part->free(world, part->state);
        *part = (kin_part){0};
    }
}

void kin_extras_finish(kin_loader *loader, bool commit) {
    kin_world *world = loader->world;
    struct kin_extras *extras = loader->extras;
    if (!extras) return;
    if (extras->in_resources) (commit ? kin_resources_commit : kin_resources_abort)(world);
    if (extras->in_events) (commit ? kin_events_commit : kin_events_abort)(world);
    for (size_t i = 0; commit && i < KIN_PART_COUNT; i++) {
        if (world->parts[i].state && world->parts[i].reset) world->parts[i].reset(world, world->parts[i].state);
    }
    kin_delays_finish_load(world, commit);
    if (commit) kin_progress_apply(world, &extras->progress);
    if (commit) restore_enabled(world, extras);
    kin_time_entries_finish(world, &extras->times, commit);
    kin_seen_entries_finish(world, &extras->seen, commit);
    kin_progress_free(world, &extras->progress);
    for (size_t i = 0; i < extras->queues.count; i++) {
        staged_queue *staged = &extras->queues.items[i];
        if (commit) kin_receiver_adopt(world, staged->receiver, &staged->queue);
        kin_queue_free(world, &staged->queue, staged->info);
    }
    if (!commit) free_new_parts(world, extras);
    KIN_SCRATCH_RELEASE(world, extras->queues);
    KIN_SCRATCH_RELEASE(world, extras->systems);
    KIN_SCRATCH_FREE(world, extras, 1);
    loader->extras = NULL;
}

kin_datum kin_image_host_state(const kin_image *image) {
    for (uint32_t i = 0; i < image->first_command; i++) {
        const kin_image_entry *entry = &image->entries[i];
        const uint8_t *at = entry->data;
        if (strcmp(entry->topic, KIN_TOPIC_STATE) != 0 || entry->rows != 1 || entry->record.field_count == 0) continue;
        if (entry->record.fields[0].scalar == KIN_ANY) return kin_datum_read(&at);
    }
    return (kin_datum){.kind = KIN_DATUM_NIL};
}
