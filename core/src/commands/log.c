/* The layout of commands and their values in a log. Everything but copying objects is safe on worker threads. */
#include "commands/log.h"

#include "events/channels.h"
#include "types/record_values.h"

#include <string.h>

void kin_log_free(kin_world *world, kin_log *log) {
    kin_command *command;
    for (size_t at = 0; (command = kin_log_at(log, at)) != NULL; at += command->size)
        kin_command_release(world, command);
    KIN_RELEASE(world, log->bytes);
    log->count = 0;
}

static const kin_typedef *type_of_value(const kin_world *world, const kin_value *value) {
    /* The field of a link may be given for either type of a pair. */
    if (value->type) return kin_typedef_of(world, value->type);
    return kin_typedef_of(world, world->layout.columns[value->field].type);
}

/* Returns the number of fields in a value's payload. The value of a link type as a whole holds only targets. */
static uint32_t count_fields(const kin_typedef *type, const kin_value *value) {
    if (value->field) return 1;
    return kin_is_link(type) ? 0 : type->schema->info.record.field_count;
}

size_t kin_command_size(const kin_world *world, const kin_value *values, size_t count) {
    size_t size = sizeof(kin_command) + kin_round_to_word(count * sizeof *values);
    for (const kin_value *value = values; count--; value++) {
        if (!value->data) continue;
        size_t fields = count_fields(type_of_value(world, value), value);
        size += sizeof(kin_payload) + fields * sizeof(kin_payload_field) + kin_round_to_word(value->size);
    }
    return size;
}

static void describe_payload(kin_payload *payload, const kin_typedef *type, const kin_value *value) {
    const kin_record_info *record = &type->schema->info.record;
    payload->revision = type->store.revision;
    if (value->field) {
        payload->record_size = (uint32_t)value->size;
        payload->field_count = 1;
        payload->fields[0] = (kin_payload_field){value->field, 0};
        return;
    }
    payload->record_size = record->size;
    payload->field_count = count_fields(type, value);
    for (uint32_t i = 0; i < payload->field_count; i++)
        payload->fields[i] = (kin_payload_field){record->fields[i].handle, record->fields[i].offset};
}

void kin_command_fill(const kin_world *world, kin_command *command, const kin_value *values) {
    kin_value *stored = kin_command_values(command);
    kin_payload *payload = kin_payload_first(command);
    for (uint32_t i = 0; i < command->value_count; i++) {
        const kin_typedef *type = type_of_value(world, &values[i]);
        /*
         * The log's memory moves as it grows, so the stored `data` cannot point at the payload. It is "" if the value
         * has a payload, and NULL otherwise.
         */
        stored[i] = (kin_value){type->id,        values[i].field, values[i].data ? "" : NULL,
                                values[i].size,  false,           values[i].target_index,
                                values[i].nested};
        if (!values[i].data) continue;
        describe_payload(payload, type, &values[i]);
        memcpy(kin_payload_data(payload), values[i].data, values[i].size);
        payload = kin_payload_next(payload, &values[i]);
    }
}

static void visit_event(kin_command *command, void (*visit)(void *context, kin_cell cell), void *context) {
    const kin_record_info *info = command->event_record;
    for (const kin_field_info *field = info->fields; field != info->fields + info->field_count; field++)
        if (field->scalar >= KIN_ENTITY)
            visit(context, (kin_cell){(char *)(command + 1) + field->offset, field->scalar, false});
}

void kin_command_visit(const kin_world *world, kin_command *command, void (*visit)(void *context, kin_cell cell),
                       void *context) {
    if (command->op == KIN_COMMAND_SEND) visit_event(command, visit, context);
    const kin_value *value = kin_command_values(command);
    kin_payload *payload = kin_payload_first(command);
    for (uint32_t i = 0; i < command->value_count; i++, value++) {
        if (!value->data) continue;
        char *data = kin_payload_data(payload);
        if (!value->field && kin_kind_has(world->layout.stores[value->type]->kind, KIN_HAS_TARGETS)) {
            for (size_t at = 0; at < value->size; at += sizeof(kin_entity))
                visit(context, (kin_cell){data + at, KIN_ENTITY, true});
        }
        for (size_t f = 0; f < payload->field_count; f++) {
            kin_scalar scalar = world->layout.columns[payload->fields[f].handle].scalar;
            if (scalar < KIN_ENTITY) continue;
            for (size_t at = payload->fields[f].offset; at < value->size; at += payload->record_size)
                visit(context, (kin_cell){data + at, scalar, false});
        }
        payload = kin_payload_next(payload, value);
    }
}

typedef struct owning {
    kin_world *world;
    kin_status status;
} owning;

static void own_cell(void *context, kin_cell cell) {
    owning *state = context;
    if (!kin_scalar_is_owned(cell.scalar)) return;
    kin_field_info field = {.name = "", .scalar = cell.scalar, .size = (uint32_t)kin_scalar_size(cell.scalar)};
    union {
        kin_text text;
        kin_object object;
    } borrowed;
    memcpy(&borrowed, cell.data, field.size);
    if (state->status == KIN_OK) state->status = kin_value_copy(state->world, &field, cell.data, &borrowed, false);
    if (state->status != KIN_OK) memset(cell.data, 0, field.size);
}

kin_status kin_command_own(kin_world *world, kin_command *command) {
    owning state = {world, KIN_OK};
    if (command->owns_values) kin_command_visit(world, command, own_cell, &state);
    if (state.status != KIN_OK) kin_command_release(world, command);
    return state.status;
}

static void release_cell(void *world, kin_cell cell) {
    if (kin_scalar_is_owned(cell.scalar)) kin_value_release(world, cell.scalar, cell.data);
}

void kin_command_release(kin_world *world, kin_command *command) {
    if (!command->owns_values) return;
    command->owns_values = false;
    kin_command_visit(world, command, release_cell, world);
    if (command->holds_layout) kin_event_schema_of(command->event_record)->holds--;
}
