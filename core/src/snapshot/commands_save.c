/* Saves the buffers of kin_after. Each command is written with its values as they would be played back now. */
#include "snapshot/command_entries.h"

#include "kin/events.h"
#include "kin/prefab.h"
#include "types/record_values.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct kin_saved_buffers {
    KIN_ARRAY(kin_command_buffer *) list; /* in order of playback */
} kin_saved_buffers;

typedef struct writing {
    kin_saver *saver;
    const kin_command_buffer *buffer;
    kin_entity subject;
    /*
     * For each of the buffer's placeholders: the position of its spawn among those written, from 1, or 0. Threads issue
     * placeholders in any order, so their own numbers cannot be saved.
     */
    uint32_t *spawns;
    uint32_t spawn_count;
    KIN_ARRAY(char) rows;
    KIN_ARRAY(kin_command_row) placeholders;
} writing;

static bool is_saved(const kin_world *world, kin_type type) {
    return !kin_typedef_of(world, type)->schema->info.transient;
}

/* The rows of a value, and the type that declares their fields. */
typedef struct value_rows {
    kin_field_info field;
    kin_record_info info;
    size_t count;
    const kin_typedef *owner;
} value_rows;

/* `rows->info` may point into `rows`. */
static void describe_value(const kin_world *world, const kin_value *value, value_rows *rows) {
    const kin_column *column = kin_field_column(world, value->field);
    rows->owner = kin_typedef_of(world, value->field ? column->type : value->type);
    rows->info = kin_is_link(rows->owner) ? kin_command_target_record : rows->owner->schema->info.record;
    rows->count = 1;
    if (value->field) {
        rows->field = rows->owner->schema->info.record.fields[column->index];
        rows->field.offset = 0;
        rows->info = (kin_record_info){&rows->field, 1, rows->field.size, NULL};
    } else if (kin_kind_has(rows->owner->store.kind, KIN_HAS_LIST)) {
        rows->count = rows->info.size ? value->size / rows->info.size : 0;
    }
}

static kin_object_site site_of(const kin_typedef *owner, kin_entity subject) {
    return (kin_object_site){subject, owner->id, owner->schema->info.version, NULL, NULL, NULL};
}

/* ---- The survey ---- */

static kin_status survey_rows(kin_saver *saver, const value_rows *rows, const char *data) {
    for (const kin_field_info *field = rows->info.fields; field != rows->info.fields + rows->info.field_count;
         field++) {
        for (size_t row = 0; field->scalar == KIN_ANY && row < rows->count; row++) {
            kin_object object;
            memcpy(&object, data + row * rows->info.size + field->offset, sizeof object);
            saver->site = (kin_object_site){.type = rows->owner->id, .field = field->name};
            kin_status status = object ? saver->host->survey(saver->host->context, &saver->site, object) : KIN_OK;
            if (status != KIN_OK) return status == KIN_MISSING ? KIN_OK : status;
        }
    }
    return KIN_OK;
}

static kin_status survey_values(void *context, const kin_value *values, size_t count) {
    kin_saver *saver = context;
    kin_status status = KIN_OK;
    for (const kin_value *value = values; value != values + count && status == KIN_OK; value++) {
        saver->named_by_commands[value->type] = true;
        if (!value->data || !is_saved(saver->world, value->type)) continue;
        value_rows rows;
        describe_value(saver->world, value, &rows);
        saver->named_by_commands[rows.owner->id] = true;
        if (saver->host->survey) status = survey_rows(saver, &rows, value->data);
    }
    return status;
}

/* Says that a failure to convert a value, which would otherwise show at playback, comes from a delayed command. */
static kin_status blame_delayed_command(kin_world *world, kin_status status) {
    if (status != KIN_ERR_MIGRATION) return status;
    char cause[KIN_ERROR_SIZE];
    (void)snprintf(cause, sizeof cause, "%s", kin_world_error(world, status));
    return kin_fail(world, status, "a delayed command cannot be saved: %s", cause);
}

static kin_status survey_buffer(kin_saver *saver, const kin_command_buffer *buffer) {
    kin_status status = KIN_OK;
    kin_command *command;
    for (size_t at = 0; status == KIN_OK && (command = kin_log_at(&buffer->log, at)) != NULL; at += command->size) {
        if (kin_command_has_values(command))
            status = blame_delayed_command(saver->world,
                                           kin_command_with_values(saver->world, command, survey_values, saver));
        if (command->op == KIN_COMMAND_REMOVE || kin_command_has_target(command))
            saver->named_by_commands[command->id] = true;
    }
    return status;
}

void kin_save_survey_commands(kin_saver *saver) {
    kin_world *world = saver->world;
    if (!kin_delays_of(world) || saver->out.status != KIN_OK) return;
    kin_saved_buffers *saved = KIN_SCRATCH_NEW(world, saver->buffers, 1);
    bool has_room = saved && KIN_SCRATCH_NEW(world, saver->named_by_commands, world->layout.type_count + 1);
    for (kin_command_buffer *buffer = kin_command_buffer_first(world); buffer && has_room; buffer = buffer->next)
        if (kin_delay_is_pending(buffer) && buffer->log.count) has_room = KIN_SCRATCH_PUSH(world, saved->list, buffer);
    if (!has_room) {
        saver->out.status = KIN_ERR_NOMEM;
        return;
    }
    if (saved->list.count)
        qsort((void *)saved->list.items, saved->list.count, sizeof(kin_command_buffer *), kin_delays_compare);
    for (size_t i = 0; i < saved->list.count && saver->out.status == KIN_OK; i++)
        saver->out.status = survey_buffer(saver, saved->list.items[i]);
}

/* ---- Writing ---- */

/*
 * Clears each placeholder and nested entity in `self->rows`, and lists where it was. A placeholder whose spawn is not
 * in the buffer becomes what it would at playback: no entity in a field of a record, and otherwise an id that is never
 * alive.
 */
static bool extract_placeholders(writing *self, const kin_record_info *info, size_t count, bool is_record) {
    self->placeholders.count = 0;
    uint32_t cell = 0;
    for (size_t row = 0; row < count; row++) {
        for (const kin_field_info *field = info->fields; field != info->fields + info->field_count; field++) {
            if (field->scalar != KIN_ENTITY) continue;
            kin_entity *entity = (kin_entity *)(void *)(self->rows.items + row * info->size + field->offset);
            kin_command_row found = {.cell = cell++};
            if (*entity < KIN_ENTITY_LIMIT) continue;
            const size_t index = *entity & KIN_PLACEHOLDER_MASK;
            if (kin_is_nested(*entity))
                found.nested = (uint32_t)*entity;
            else if (index < self->buffer->issued)
                found.spawn = self->spawns[index];
            const bool is_known = found.nested || found.spawn;
            *entity = is_known || is_record ? 0 : KIN_NEVER_ALIVE;
            if (is_known && !KIN_SCRATCH_PUSH(self->saver->world, self->placeholders, found)) return false;
        }
    }
    return true;
}

/* Writes an entry, after one that lists its placeholders if it has any. `site` says where its objects are held. */
static void write_entry(writing *self, kin_command_topic topic, kin_object_site site, const kin_record_info *info,
                        const void *rows, size_t count) {
    kin_saver *saver = self->saver;
    const bool has_room = KIN_SCRATCH_RESERVE(saver->world, self->rows, count * info->size + 1);
    if (has_room && count * info->size > 0) memcpy(self->rows.items, rows, count * info->size);
    const bool is_record =
        info != &kin_command_layouts[topic].record && info->fields != kin_command_target_record.fields;
    if (!has_room || !extract_placeholders(self, info, count, is_record)) {
        saver->out.status = KIN_ERR_NOMEM;
        return;
    }
    const kin_command_layout *places = &kin_command_layouts[KIN_ENTRY_PLACEHOLDERS];
    if (self->placeholders.count)
        kin_save_entry(saver, places->topic, "", &places->record, self->placeholders.items, self->placeholders.count);
    site.topic = kin_command_layouts[topic].topic;
    kin_save_entry_at(saver, site, info, self->rows.items, count);
}

static void write_row(writing *self, kin_command_topic topic, kin_type type, kin_command_row row) {
    const char *name = type ? kin_name_of(kin_typedef_of(self->saver->world, type)) : "";
    write_entry(self, topic, (kin_object_site){.name = name}, &kin_command_layouts[topic].record, &row,
                topic != KIN_ENTRY_ADD);
}

static void write_value(writing *self, const kin_value *value) {
    if (value->target_index || value->nested)
        write_row(self, KIN_ENTRY_OWNER, 0,
                  (kin_command_row){.position = value->target_index, .nested = value->nested});
    if (!value->data) {
        write_row(self, KIN_ENTRY_ADD, value->type, (kin_command_row){.entity = 0});
        return;
    }
    const kin_world *world = self->saver->world;
    value_rows rows;
    describe_value(world, value, &rows);
    kin_object_site site = site_of(rows.owner, self->subject);
    site.name = kin_name_of(kin_typedef_of(world, value->type));
    write_entry(self, value->field ? KIN_ENTRY_FIELD : KIN_ENTRY_VALUE, site, &rows.info, value->data, rows.count);
}

static kin_status write_values(void *context, const kin_value *values, size_t count) {
    writing *self = context;
    for (size_t i = 0; i < count; i++)
        if (is_saved(self->saver->world, values[i].type)) write_value(self, &values[i]);
    return self->saver->out.status;
}

static kin_status write_send(writing *self, const kin_command *command) {
    kin_world *world = self->saver->world;
    const kin_event_info *event = kin_event_describe(world, command->id);
    char *record;
    if (!KIN_SCRATCH_NEW(world, record, event->record.size)) return KIN_ERR_NOMEM;
    const kin_field_info *misfit = kin_record_convert(&event->record, record, command->event_record, command + 1);
    if (!misfit) write_entry(self, KIN_ENTRY_SEND, (kin_object_site){.name = event->name}, &event->record, record, 1);
    KIN_SCRATCH_FREE(world, record, event->record.size);
    if (!misfit) return self->saver->out.status;
    return kin_fail(world, KIN_ERR_MIGRATION,
                    "a delayed command cannot be saved: the recorded value no longer fits %s.%s", event->name,
                    misfit->name);
}

static kin_status write_command(writing *self, kin_command *command) {
    kin_world *world = self->saver->world;
    kin_command_row row = {.entity = command->entity, .cluster = command->id};
    self->subject = kin_is_placeholder(command->entity) ? 0 : command->entity;
    kin_command_topic topic = command->op == KIN_COMMAND_SPAWN ? KIN_ENTRY_SPAWN : KIN_ENTRY_SET;
    switch (command->op) {
    case KIN_COMMAND_SEND: return write_send(self, command);
    case KIN_COMMAND_DESTROY: write_row(self, KIN_ENTRY_DESTROY, 0, row); return self->saver->out.status;
    case KIN_COMMAND_REMOVE: topic = KIN_ENTRY_REMOVE; break;
    case KIN_COMMAND_RELATE: topic = KIN_ENTRY_RELATE; break;
    case KIN_COMMAND_UNRELATE: topic = KIN_ENTRY_UNRELATE; break;
    default: break;
    }
    const kin_type type = topic == KIN_ENTRY_SPAWN || topic == KIN_ENTRY_SET ? 0 : command->id;
    if (type && !is_saved(world, type)) return KIN_OK;
    if (kin_command_has_target(command)) row.target = command->target;
    write_row(self, topic, type, row);
    kin_status status = self->saver->out.status;
    if (status == KIN_OK && kin_command_has_values(command))
        status = kin_command_with_values(world, command, write_values, self);
    if (topic == KIN_ENTRY_SPAWN) self->spawns[command->entity & KIN_PLACEHOLDER_MASK] = ++self->spawn_count;
    return status;
}

static kin_status write_buffer(writing *self, const kin_command_buffer *buffer) {
    kin_world *world = self->saver->world;
    self->buffer = buffer;
    self->spawn_count = 0;
    if (!KIN_SCRATCH_NEW(world, self->spawns, buffer->issued)) return KIN_ERR_NOMEM;
    write_row(self, KIN_ENTRY_AFTER, 0, (kin_command_row){.times = buffer->delay.times});
    kin_status status = self->saver->out.status;
    kin_command *command;
    for (size_t at = 0; status == KIN_OK && (command = kin_log_at(&buffer->log, at)) != NULL; at += command->size)
        status = write_command(self, command);
    KIN_SCRATCH_FREE(world, self->spawns, buffer->issued);
    return status;
}

static void write_section(kin_saver *saver, const kin_saved_buffers *saved) {
    kin_writer *out = &saver->out;
    writing self = {.saver = saver};
    const size_t section = kin_section_open(out, KIN_SECTION_COMMANDS);
    kin_writer_put32(out, 0);
    saver->entry_count = 0;
    for (size_t i = 0; i < saved->list.count && out->status == KIN_OK; i++)
        out->status = write_buffer(&self, saved->list.items[i]);
    if (out->status == KIN_OK) kin_store32(out->bytes.bytes + section, saver->entry_count);
    kin_section_close(out, section);
    KIN_SCRATCH_RELEASE(saver->world, self.rows);
    KIN_SCRATCH_RELEASE(saver->world, self.placeholders);
}

void kin_save_commands(kin_saver *saver) {
    kin_world *world = saver->world;
    if (!saver->buffers) return;
    if (saver->buffers->list.count > 0) write_section(saver, saver->buffers);
    KIN_SCRATCH_RELEASE(world, saver->buffers->list);
    KIN_SCRATCH_FREE(world, saver->buffers, 1);
    KIN_SCRATCH_FREE(world, saver->named_by_commands, world->layout.type_count + 1);
}
