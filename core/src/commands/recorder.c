/* Checking and recording commands, either on the world's thread or from a job's task into that task's own log. */
#include "commands/command_buffer.h"

#include "events/channels.h"
#include "kin/link_fields.h"
#include "kin/prefab.h"
#include "kin/unstable/link_records.h"
#include "kin/unstable/platform.h"
#include "storage/ageing.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

kin_status kin_recorder_fail(kin_recorder *recorder, kin_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(recorder->error, sizeof recorder->error, format, arguments);
    va_end(arguments);
    return recorder->error_status = status;
}

#define FAIL(commands, ...)                                                                                            \
    ((commands)->recorder ? kin_recorder_fail((commands)->recorder, __VA_ARGS__)                                       \
                          : kin_fail((commands)->world, __VA_ARGS__))

static bool size_fits(const kin_typedef *type, size_t size) {
    size_t record_size = type->schema->info.record.size;
    switch (type->store.kind) {
    case KIN_BUFFER: return record_size ? size % record_size == 0 : size == 0;
    case KIN_LINK: return size == sizeof(kin_entity);
    case KIN_LINKS: return size % sizeof(kin_entity) == 0;
    default: return size == record_size;
    }
}

static kin_status check_link_field(kin_commands *commands, const kin_value *value) {
    const kin_column *column = &commands->world->layout.columns[value->field];
    const kin_typedef *type = kin_typedef_of(commands->world, value->type ? value->type : column->type);
    if (!type || !type->store.pool || &type->store.pool->store != column->store)
        return FAIL(commands, KIN_ERR_FIELD, "field %" PRIu32 " is not one of that link type", value->field);
    if (value->per_entity) return FAIL(commands, KIN_ERR_ARGUMENT, "a command is about one entity");
    if (value->data && value->size == column->size) return KIN_OK;
    return FAIL(commands, KIN_ERR_ARGUMENT, "%zu bytes are not a value of %s", value->size, kin_name_of(type));
}

static kin_status check_value(kin_commands *commands, const kin_value *value) {
    if (kin_field_column(commands->world, value->field)->live == KIN_COLUMN_POOLED)
        return check_link_field(commands, value);
    const kin_layout *layout = &commands->world->layout;
    const kin_column *column = NULL;
    if (value->field) {
        column = value->field <= layout->column_count ? &layout->columns[value->field] : NULL;
        if (!column || column->live != KIN_COLUMN_STORED || (value->type && value->type != column->type)) {
            return FAIL(commands, KIN_ERR_FIELD, "field %" PRIu32 " is not one of a component", value->field);
        }
    }
    const kin_typedef *type = kin_typedef_of(commands->world, column ? column->type : value->type);
    if (!type) return FAIL(commands, KIN_ERR_TYPE, "there is no type %" PRIu32, value->type);
    if (value->per_entity) return FAIL(commands, KIN_ERR_ARGUMENT, "a command is about one entity");
    if (!value->data) {
        if (type->store.kind != KIN_LINK) return KIN_OK;
        return FAIL(commands, KIN_ERR_ARGUMENT, "%s needs a target", kin_name_of(type));
    }
    if (column ? value->size == column->size : size_fits(type, value->size) && value->size <= SIZE_MAX / 4) {
        return KIN_OK;
    }
    return FAIL(commands, KIN_ERR_ARGUMENT, "%zu bytes are not a value of %s", value->size, kin_name_of(type));
}

typedef struct checking {
    kin_commands *commands;
    kin_command *command;
    kin_status status;
} checking;

static kin_status check_entity(const checking *state, kin_cell cell) {
    kin_entity entity = *(kin_entity *)cell.data;
    const kin_command_buffer *buffer = state->commands->buffer;
    if (entity < KIN_ENTITY_LIMIT) return KIN_OK;
    if (kin_is_nested(entity) && cell.is_target && state->command->op == KIN_COMMAND_SPAWN) return KIN_OK;
    if (!kin_is_placeholder(entity)) {
        return FAIL(state->commands, KIN_ERR_ARGUMENT, "%" PRIu64 " is not an entity", entity);
    }
    uint32_t generation = kin_placeholder_generation(entity);
    if (buffer && generation == buffer->generation) {
        state->command->has_placeholders = true;
    } else if (buffer && generation == buffer->spawned_generation) {
        kin_placeholder_replace(buffer, cell);
    } else {
        return FAIL(state->commands, KIN_ERR_ARGUMENT,
                    "the placeholder is from another command buffer, or from commands that are gone");
    }
    return KIN_OK;
}

static void check_cell(void *context, kin_cell cell) {
    checking *state = context;
    if (state->status != KIN_OK) return;
    if (cell.scalar == KIN_ENTITY) {
        state->status = check_entity(state, cell);
    } else if (cell.scalar == KIN_ANY && state->commands->recorder && *(kin_object *)cell.data) {
        state->status = FAIL(state->commands, KIN_ERR_ACCESS, "objects and `any` values stay on the main thread");
    } else {
        state->command->owns_values = true;
    }
}

/* A sealed world refuses commands, because aborting its declarations would not undo a recorded command. */
static bool is_sealed(const kin_commands *commands) {
    return !commands->recorder && commands->world->layout.guard & KIN_GUARD_SEALED;
}

static kin_status check_subject(kin_commands *commands, const kin_command *head) {
    if (is_sealed(commands)) return kin_refuse(commands->world, KIN_ERR_SEALED);
    if (!commands->recorder) return kin_command_buffer_check_open(commands->buffer);
    if (commands->buffer || head->op == KIN_COMMAND_SEND) return KIN_OK;
    if (head->op == KIN_COMMAND_SPAWN) return FAIL(commands, KIN_ERR_ACCESS, "a job spawns through a command buffer");
    if (kin_recorder_is_current(commands->world, commands->recorder, head->entity)) return KIN_OK;
    return FAIL(commands, KIN_ERR_ACCESS,
                "entity %" PRIu64 " is not the current one; change other entities through commands or events",
                head->entity);
}

/*
 * Returns a new placeholder, or 0 at the limit. The order in which workers call this does not affect the ids of the
 * spawned entities, which depend only on the order of playback.
 */
static kin_entity issue_placeholder(kin_world *world, kin_command_buffer *buffer) {
    if (world->memory.lock) kin_mutex_lock(world->memory.lock);
    kin_entity placeholder =
        buffer->issued < KIN_PLACEHOLDER_MASK ? kin_placeholder(buffer->generation, buffer->issued++) : 0;
    if (world->memory.lock) kin_mutex_unlock(world->memory.lock);
    return placeholder;
}

/* For a spawn, `head->entity` receives the placeholder. */
static kin_status try_recording(kin_commands *commands, kin_command *head, const kin_value *values, size_t count) {
    kin_world *world = commands->world;
    if (count > UINT32_MAX / 4096) return FAIL(commands, KIN_ERR_LIMIT, "a command has too many values");
    checking state = {commands, NULL, check_subject(commands, head)};
    for (size_t i = 0; i < count && state.status == KIN_OK; i++)
        state.status = check_value(commands, &values[i]);
    if (state.status != KIN_OK) return state.status;

    kin_log *log = commands->recorder ? commands->recorder->log : &commands->buffer->log;
    head->size = kin_command_size(world, values, count);
    head->value_count = (uint32_t)count;
    head->buffer = commands->buffer;
    kin_command *command = state.command = kin_log_reserve(world, log, head->size);
    if (!command) return KIN_ERR_NOMEM;
    *command = *head;
    check_cell(&state, (kin_cell){&command->entity, KIN_ENTITY, true});
    if (kin_command_has_target(command)) check_cell(&state, (kin_cell){&command->target, KIN_ENTITY, true});
    if (count) {
        kin_command_fill(world, command, values);
        kin_command_visit(world, command, check_cell, &state);
        if (state.status == KIN_OK) state.status = kin_command_own(world, command);
    }
    if (state.status != KIN_OK) return state.status;

    if (head->op == KIN_COMMAND_SPAWN) {
        command->entity = head->entity = issue_placeholder(world, commands->buffer);
        if (!head->entity) {
            kin_command_release(world, command);
            return FAIL(commands, KIN_ERR_LIMIT, "the buffer holds more spawns than a world has slots");
        }
    }
    kin_log_commit(log, command);
    return KIN_OK;
}

static kin_status record(kin_commands *commands, kin_command *head, const kin_value *values, size_t count) {
    kin_status status = try_recording(commands, head, values, count);
    bool has_reclaimed = status == KIN_ERR_NOMEM && !commands->recorder && kin_storage_reclaim(commands->world);
    return has_reclaimed ? try_recording(commands, head, values, count) : status;
}

/*
 * Records a command that has no values. The caller has checked `id`, which is the command's type or field. `operand` is
 * the value to store for KIN_COMMAND_STORE, and otherwise a link's target or 0.
 */
static inline kin_status record_bare(kin_commands *commands, kin_command_op op, kin_entity entity, uint32_t id,
                                     uint64_t operand) {
    bool needs_checks = commands->recorder || is_sealed(commands) || kin_delay_has_ended(commands->buffer) ||
                        entity >= KIN_ENTITY_LIMIT || (op != KIN_COMMAND_STORE && operand >= KIN_ENTITY_LIMIT);
    if (needs_checks) {
        return record(commands, &(kin_command){.op = (uint8_t)op, .entity = entity, .id = id, .cell = operand}, NULL,
                      0);
    }
    kin_log *log = &commands->buffer->log;
    kin_command *command = kin_log_reserve(commands->world, log, sizeof *command);
    if (!command && kin_storage_reclaim(commands->world))
        command = kin_log_reserve(commands->world, log, sizeof *command);
    if (!command) return KIN_ERR_NOMEM;
    *command = (kin_command){.size = sizeof *command, .op = (uint8_t)op, .entity = entity, .id = id, .cell = operand};
    kin_log_commit(log, command);
    return KIN_OK;
}

kin_status kin_commands_spawn(kin_commands *commands, const kin_value *values, size_t value_count, uint32_t cluster,
                              kin_entity *placeholder) {
    kin_command head = {.op = KIN_COMMAND_SPAWN, .id = cluster};
    kin_status status = record(commands, &head, values, value_count);
    if (placeholder) *placeholder = head.entity;
    return status;
}

kin_status kin_commands_destroy(kin_commands *commands, kin_entity entity) {
    return record_bare(commands, KIN_COMMAND_DESTROY, entity, 0, 0);
}

static bool is_scalar_store(const kin_layout *layout, const kin_value *value) {
    if (!value->data || value->field > layout->column_count) return false;
    const kin_column *column = &layout->columns[value->field];
    return column->live == KIN_COLUMN_STORED && column->scalar < KIN_ENTITY && !column->length &&
           value->size == column->size && (!value->type || value->type == column->type);
}

kin_status kin_commands_set(kin_commands *commands, kin_entity entity, const kin_value *values, size_t value_count) {
    bool single = value_count == 1 && !values->per_entity && !values->nested;
    if (single && is_scalar_store(&commands->world->layout, values)) {
        uint64_t cell = 0;
        kin_copy_scalar(&cell, values->data, values->size);
        return record_bare(commands, KIN_COMMAND_STORE, entity, values->field, cell);
    }
    const kin_typedef *type = single && !values->field ? kin_typedef_of(commands->world, values->type) : NULL;
    if (type && !values->data && type->store.kind != KIN_LINK)
        return record_bare(commands, KIN_COMMAND_ADD, entity, values->type, 0);
    return record(commands, &(kin_command){.op = KIN_COMMAND_SET, .entity = entity}, values, value_count);
}

static kin_status record_typed(kin_commands *commands, kin_command_op op, kin_entity entity, kin_type id,
                               kin_entity target) {
    const kin_typedef *type = kin_typedef_of(commands->world, id);
    if (!type) return FAIL(commands, KIN_ERR_TYPE, "there is no type %" PRIu32, id);
    if (op != KIN_COMMAND_REMOVE && !kin_is_link(type)) {
        return FAIL(commands, KIN_ERR_TYPE, "%s is not a link type", kin_name_of(type));
    }
    return record_bare(commands, op, entity, id, target);
}

kin_status kin_commands_remove(kin_commands *commands, kin_entity entity, kin_type type) {
    return record_typed(commands, KIN_COMMAND_REMOVE, entity, type, 0);
}

kin_status kin_commands_relate(kin_commands *commands, kin_entity entity, kin_type type, kin_entity target) {
    return record_typed(commands, KIN_COMMAND_RELATE, entity, type, target);
}

kin_status kin_commands_relate_with(kin_commands *commands, kin_entity entity, kin_type type, kin_entity target,
                                    const kin_value *values, size_t value_count) {
    if (value_count == 0) return kin_commands_relate(commands, entity, type, target);
    const kin_typedef *link = kin_typedef_of(commands->world, type);
    if (!link || !link->store.pool)
        return FAIL(commands, KIN_ERR_TYPE, "type %" PRIu32 " has no links with fields", type);
    for (size_t i = 0; i < value_count; i++) {
        if (kin_field_column(commands->world, values[i].field)->store != &link->store.pool->store)
            return FAIL(commands, KIN_ERR_FIELD, "field %" PRIu32 " is not one of %s", values[i].field,
                        kin_name_of(link));
    }
    kin_command head = {.op = KIN_COMMAND_RELATE, .entity = entity, .id = type, .target = target};
    return record(commands, &head, values, value_count);
}

kin_status kin_commands_unrelate(kin_commands *commands, kin_entity entity, kin_type type, kin_entity target) {
    return record_typed(commands, KIN_COMMAND_UNRELATE, entity, type, target);
}

static kin_status try_sending(kin_commands *commands, kin_event event, const kin_record_info *info,
                              const void *record) {
    kin_world *world = commands->world;
    const kin_command head = {.size = sizeof head + kin_round_to_word(info->size),
                              .event_record = info,
                              .buffer = commands->buffer,
                              .id = event,
                              .op = KIN_COMMAND_SEND,
                              .owns_values = true};
    checking state = {commands, NULL, check_subject(commands, &head)};
    if (state.status != KIN_OK) return state.status;
    kin_log *log = commands->recorder ? commands->recorder->log : &commands->buffer->log;
    kin_command *command = state.command = kin_log_reserve(world, log, head.size);
    if (!command) return KIN_ERR_NOMEM;
    *command = head;
    if (info->size) memcpy(command + 1, record, info->size);
    kin_command_visit(world, command, check_cell, &state);
    if (state.status == KIN_OK) state.status = kin_command_own(world, command);
    if (state.status != KIN_OK) return state.status;
    /* A job's log needs no hold, since no layout is freed while a job is pending. */
    command->holds_layout = !commands->recorder;
    if (command->holds_layout) kin_event_schema_of(info)->holds++;
    kin_log_commit(log, command);
    return KIN_OK;
}

kin_status kin_commands_send(kin_commands *commands, kin_event event, const void *record, size_t size) {
    const kin_event_info *info = kin_event_describe(commands->world, event);
    if (!info) return FAIL(commands, KIN_ERR_TYPE, "there is no event %" PRIu32, event);
    if (record && size != info->record.size)
        return FAIL(commands, KIN_ERR_ARGUMENT, "%zu bytes are not a record of %s", size, info->name);
    if (!record) record = info->record.defaults;
    kin_status status = try_sending(commands, event, &info->record, record);
    bool has_reclaimed = status == KIN_ERR_NOMEM && !commands->recorder && kin_storage_reclaim(commands->world);
    return has_reclaimed ? try_sending(commands, event, &info->record, record) : status;
}
