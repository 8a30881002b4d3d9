/* Applies one command. It is skipped if its entity or target is gone, and converted if its types have changed. */
#include "commands/log.h"

#include "events/channels.h"
#include "kin/link.h"
#include "kin/link_fields.h"
#include "kin/prefab.h"

#include <stdio.h>

void kin_command_outcome_note(kin_world *world, kin_outcome *outcome, kin_status status, const char *what) {
    if (status == KIN_OK || outcome->status != KIN_OK) return;
    outcome->status = status;
    snprintf(outcome->message, sizeof outcome->message, "%s%s", what, kin_world_error(world, status));
}

kin_status kin_command_outcome_end(kin_world *world, const kin_outcome *outcome) {
    return outcome->status == KIN_OK ? KIN_OK : kin_fail(world, outcome->status, "%s", outcome->message);
}

kin_status kin_commands_allowed(kin_world *world) {
    if (world->layout.hook_depth >= KIN_MAX_HOOK_DEPTH) return kin_refuse(world, KIN_ERR_TOO_DEEP);
    if (world->layout.frozen) return kin_refuse(world, KIN_ERR_FROZEN);
    return world->layout.guard & KIN_GUARD_SEALED ? kin_refuse(world, KIN_ERR_SEALED) : KIN_OK;
}

typedef struct scratch_block {
    void *data;
    size_t size;
} scratch_block;

typedef KIN_ARRAY(scratch_block) scratch_blocks;

static void scratch_release(kin_world *world, scratch_blocks *blocks) {
    for (size_t i = 0; i < blocks->count; i++)
        kin_scratch_resize(world, blocks->items[i].data, blocks->items[i].size, 0);
    if (blocks->items) KIN_SCRATCH_RELEASE(world, *blocks);
}

static void *scratch_take(kin_world *world, scratch_blocks *blocks, size_t size) {
    if (!KIN_SCRATCH_RESERVE(world, *blocks, 1)) return NULL;
    scratch_block block = {kin_scratch_resize(world, NULL, 0, size + 1), size + 1};
    if (block.data) blocks->items[blocks->count++] = block;
    return block.data;
}

static kin_field_info recorded_field(const kin_world *world, kin_payload_field field) {
    const kin_column *column = &world->layout.columns[field.handle];
    const kin_typedef *type = (const kin_typedef *)world->layout.stores[column->type];
    size_t i = 0;
    while (type->fields.items[i] != field.handle)
        i++;
    return (kin_field_info){
        type->field_names.items[i], column->scalar, column->length, field.offset, column->size, field.handle,
        column->enumeration};
}

/*
 * Converts a value that was recorded with the fields `recorded` to its type's current layout, and points `value` at the
 * result, which is scratch memory. A field that no longer exists is left out.
 */
static kin_status convert_to_current_layout(kin_world *world, kin_value *value, const kin_payload_field *recorded,
                                            size_t field_count, uint32_t record_size, scratch_blocks *blocks) {
    const kin_typedef *type = kin_typedef_of(world, value->type);
    kin_field_info *fields = scratch_take(world, blocks, field_count * sizeof *fields);
    if (!fields) return KIN_ERR_NOMEM;
    for (size_t i = 0; i < field_count; i++)
        fields[i] = recorded_field(world, recorded[i]);
    kin_record_info from = {fields, (uint32_t)field_count, record_size, NULL};
    const kin_record_info *of_links = kin_link_record_info(world, type->id);
    kin_record_info to = of_links ? *of_links : type->schema->info.record;

    kin_field_info single;
    if (value->field) {
        const kin_field_info *field = kin_record_find(&to, fields[0].name);
        if (!field) {
            *value = (kin_value){.type = type->id, .nested = value->nested};
            return KIN_OK;
        }
        single = *field;
        single.offset = 0;
        to = (kin_record_info){&single, 1, field->size, (const char *)to.defaults + field->offset};
        value->field = field->handle;
    }
    size_t count = type->store.kind == KIN_BUFFER ? value->size / (from.size ? from.size : 1) : 1;
    char *data = scratch_take(world, blocks, count * to.size);
    if (!data) return KIN_ERR_NOMEM;
    for (size_t i = 0; i < count; i++) {
        const char *record = (const char *)value->data + i * from.size;
        const kin_field_info *misfit = kin_record_convert(&to, data + i * to.size, &from, record);
        if (misfit) {
            return kin_fail(world, KIN_ERR_MIGRATION, "the recorded value no longer fits %s.%s", kin_name_of(type),
                            misfit->name);
        }
    }
    value->data = data;
    value->size = count * to.size;
    return KIN_OK;
}

static bool has_dead_target(const kin_world *world, const kin_value *value) {
    const kin_entity *targets = value->data;
    for (size_t i = 0; i < value->size / sizeof *targets; i++)
        if (targets[i] && !kin_is_nested(targets[i]) && kin_status_of(world, targets[i]) == KIN_ERR_DEAD) return true;
    return false;
}

/* Removes the fields of links that are no longer declared, which convert_to_current_layout has left without data. */
static size_t drop_lost_link_fields(const kin_world *world, kin_command *command, kin_value *values) {
    const kin_value *stored = kin_command_values(command);
    size_t count = 0;
    for (uint32_t i = 0; i < command->value_count; i++) {
        if (values[i].data || !stored[i].data || !kin_is_link(kin_typedef_of(world, stored[i].type)))
            values[count++] = values[i];
    }
    return count;
}

/* Fills `values` for kin_set or kin_spawn. The command's own values stay unchanged, since releasing it reads them. */
static kin_status prepare(kin_world *world, kin_command *command, kin_value *values, scratch_blocks *blocks) {
    const kin_value *stored = kin_command_values(command);
    kin_payload *payload = kin_payload_first(command);
    for (uint32_t i = 0; i < command->value_count; i++) {
        values[i] = stored[i];
        if (!stored[i].data) continue;
        const kin_typedef *type = kin_typedef_of(world, stored[i].type);
        if (!type) return kin_refuse(world, KIN_ERR_TYPE);
        values[i].data = kin_payload_data(payload);
        if ((!kin_is_link(type) || values[i].field) && payload->revision != type->store.revision) {
            kin_status status = convert_to_current_layout(world, &values[i], payload->fields, payload->field_count,
                                                          payload->record_size, blocks);
            if (status != KIN_OK) return status;
        }
        payload = kin_payload_next(payload, &stored[i]);
    }
    return KIN_OK;
}

static inline kin_status with_recorded_values(kin_world *world, kin_command *command, kin_values_fn use,
                                              void *context) {
    kin_value few[16];
    scratch_blocks blocks = {0};
    size_t count = command->value_count;
    kin_value *values = count <= sizeof few / sizeof *few ? few : scratch_take(world, &blocks, count * sizeof *few);
    kin_status status = values ? prepare(world, command, values, &blocks) : KIN_ERR_NOMEM;
    if (status == KIN_OK && blocks.count > 0) count = drop_lost_link_fields(world, command, values);
    if (status == KIN_OK) status = use(context, values, count);
    scratch_release(world, &blocks);
    return status;
}

static kin_status with_stored_scalar(kin_world *world, const kin_command *command, kin_values_fn use, void *context) {
    const kin_column *column = &world->layout.columns[command->id];
    if (!kin_typedef_of(world, column->type)) return kin_refuse(world, KIN_ERR_TYPE);

    kin_value value = {column->type, command->id, &command->cell, .size = column->size};
    scratch_blocks blocks = {0};
    kin_status status =
        convert_to_current_layout(world, &value, &(kin_payload_field){command->id, 0}, 1, column->size, &blocks);
    if (status == KIN_OK) status = use(context, &value, 1);
    scratch_release(world, &blocks);
    return status;
}

kin_status kin_command_with_values(kin_world *world, kin_command *command, kin_values_fn use, void *context) {
    if (command->op == KIN_COMMAND_ADD) return use(context, &(kin_value){.type = command->id}, 1);
    if (command->op == KIN_COMMAND_STORE) return with_stored_scalar(world, command, use, context);
    return with_recorded_values(world, command, use, context);
}

typedef struct storing {
    kin_world *world;
    const kin_command *command;
    kin_entity *spawned;
} storing;

static kin_status store_values(void *context, const kin_value *values, size_t count) {
    const storing *self = context;
    kin_world *world = self->world;
    for (const kin_value *value = values; value != values + count; value++) {
        const bool has_targets = value->data && !value->field && kin_is_link(kin_typedef_of(world, value->type));
        if (has_targets && has_dead_target(world, value)) return KIN_ERR_TARGET_DEAD;
    }
    const kin_command *command = self->command;
    if (command->op == KIN_COMMAND_SPAWN) return kin_spawn(world, values, count, command->id, self->spawned);
    if (command->op == KIN_COMMAND_RELATE)
        return kin_link_relate(world, command->entity, command->id, command->target, values, count, NULL);
    return kin_set(world, command->entity, values, count);
}

static kin_status store(kin_world *world, kin_command *command, kin_entity *spawned) {
    return with_recorded_values(world, command, store_values, &(storing){world, command, spawned});
}

static kin_status store_scalar(kin_world *world, const kin_command *command) {
    const kin_column *column = &world->layout.columns[command->id];
    if (column->live) return kin_set_field(world, command->entity, command->id, &command->cell, column->size);
    return with_stored_scalar(world, command, store_values, &(storing){world, command, NULL});
}

static kin_status perform(kin_world *world, kin_command *command, kin_entity *spawned) {
    if (command->op == KIN_COMMAND_SEND)
        return kin_event_send_as(world, command->id, command->event_record, command + 1);
    if (command->op == KIN_COMMAND_SPAWN) return store(world, command, spawned);
    kin_status status = kin_check_alive(world, command->entity);
    if (status != KIN_OK) return status;
    switch (command->op) {
    case KIN_COMMAND_DESTROY: return kin_destroy(world, command->entity);
    case KIN_COMMAND_ADD: return kin_add(world, command->entity, command->id);
    case KIN_COMMAND_STORE: return store_scalar(world, command);
    case KIN_COMMAND_REMOVE: return kin_remove(world, command->entity, command->id);
    case KIN_COMMAND_RELATE:
        if (kin_status_of(world, command->target) == KIN_ERR_DEAD) return KIN_ERR_TARGET_DEAD;
        if (command->value_count > 0) return store(world, command, spawned);
        return kin_link_add(world, command->entity, command->id, command->target, 0);
    case KIN_COMMAND_UNRELATE:
        /* A link to a dead target can still be removed. */
        status = kin_link_remove(world, command->entity, command->id, command->target, KIN_LINK_TIDY);
        return status == KIN_MISSING && kin_status_of(world, command->target) == KIN_ERR_DEAD ? KIN_ERR_TARGET_DEAD
                                                                                              : status;
    default: return store(world, command, spawned);
    }
}

kin_entity kin_command_apply(kin_world *world, kin_command *command, kin_outcome *outcome, const char *what) {
    kin_entity spawned = 0;
    kin_status status = perform(world, command, &spawned);
    switch (status) {
    case KIN_OK:
    case KIN_EXISTS:
    case KIN_MISSING: outcome->counts.applied++; break;
    case KIN_ERR_DEAD:
    case KIN_ERR_NOT_LOADED:
    case KIN_ERR_DYING:
    case KIN_ERR_REFUSED:
    case KIN_ERR_TARGET_DEAD:
    case KIN_ERR_TARGET_NOT_LOADED: outcome->counts.skipped++; break;
    default:
        ++*(status == KIN_ERR_HOOK ? &outcome->counts.applied : &outcome->counts.failed);
        kin_command_outcome_note(world, outcome, status, what);
    }
    if (command->owns_values) kin_command_release(world, command);
    return spawned;
}
