/* Creates, clears and frees command buffers, and resolves their placeholders. */
#include "commands/command_buffer.h"

#include "commands/delays.h"
#include "events/channels.h"
#include "kin/unstable/tasks.h"
#include "storage/ageing.h"

#include <string.h>

kin_command_buffer *kin_command_buffer_first(const kin_world *world) {
    return kin_command_buffers_of(world) ? kin_command_buffers_of(world)->first : NULL;
}

kin_status kin_command_buffer_check_open(const kin_command_buffer *buffer) {
    if (!kin_delay_has_ended(buffer)) return KIN_OK;
    return kin_fail(buffer->commands.world, KIN_ERR_ARGUMENT, "the delayed buffer takes no more commands: %s",
                    buffer->delay.state == KIN_DELAY_PLAYED ? "its time has passed" : "a load has replaced it");
}

void kin_command_buffer_next_generation(kin_command_buffer *buffer) {
    kin_command_buffers *all = kin_command_buffers_of(buffer->commands.world);
    all->last_generation = all->last_generation % KIN_PLACEHOLDER_MASK + 1;
    buffer->generation = all->last_generation;
    buffer->issued = 0;
}

static void empty(kin_world *world, kin_command_buffer *buffer) {
    kin_log_free(world, &buffer->log);
    KIN_RELEASE(world, buffer->spawned);
    buffer->spawned_generation = 0;
}

static void discard(kin_world *world, kin_command_buffer *buffer) {
    *(buffer->previous ? &buffer->previous->next : &kin_command_buffers_of(world)->first) = buffer->next;
    if (buffer->next) buffer->next->previous = buffer->previous;
    empty(world, buffer);
    kin_free(world, buffer, sizeof *buffer);
}

static void reset_part(kin_world *world, void *state) {
    for (kin_command_buffer *buffer = ((kin_command_buffers *)state)->first; buffer; buffer = buffer->next) {
        if (buffer->delay.state == KIN_DELAY_STAGED) continue;
        empty(world, buffer);
        kin_command_buffer_next_generation(buffer);
    }
}

static void free_part(kin_world *world, void *state) {
    for (kin_command_buffer *buffer = ((kin_command_buffers *)state)->first, *next; buffer; buffer = next) {
        next = buffer->next;
        empty(world, buffer);
        kin_free(world, buffer, sizeof *buffer);
    }
    kin_command_buffers *all = state;
    KIN_RELEASE(world, all->delays.waiting);
    KIN_RELEASE(world, all->delays.due);
    kin_free(world, all, sizeof *all);
}

static kin_status make_buffer(kin_world *world, kin_commands **commands) {
    *commands = NULL;
    kin_command_buffers *all = kin_command_buffers_of(world);
    if (!all) {
        all = kin_alloc_zeroed(world, sizeof *all);
        if (!all) return KIN_ERR_NOMEM;
        world->parts[KIN_PART_COMMANDS] = (kin_part){.state = all, .reset = reset_part, .free = free_part};
    }
    kin_command_buffer *buffer = kin_alloc_zeroed(world, sizeof *buffer);
    if (!buffer) return KIN_ERR_NOMEM;
    buffer->commands = (kin_commands){world, buffer, NULL};
    kin_command_buffer_next_generation(buffer);
    buffer->next = all->first;
    if (all->first) all->first->previous = buffer;
    all->first = buffer;
    *commands = &buffer->commands;
    return KIN_OK;
}

kin_status kin_commands_new(kin_world *world, kin_commands **commands) {
    kin_status status = make_buffer(world, commands);
    return status == KIN_ERR_NOMEM && kin_storage_reclaim(world) ? make_buffer(world, commands) : status;
}

kin_status kin_commands_prepare_playback(kin_command_buffer *buffer) {
    kin_world *world = buffer->commands.world;
    const size_t more = buffer->issued > buffer->spawned.count ? buffer->issued - buffer->spawned.count : 0;
    if (KIN_RESERVE(world, buffer->spawned, more)) return KIN_OK;
    return kin_storage_reclaim(world) && KIN_RESERVE(world, buffer->spawned, more) ? KIN_OK : KIN_ERR_NOMEM;
}

void kin_command_buffer_sweep(kin_command_buffer *buffer) {
    if (!buffer->freed || buffer->users || buffer->playing) return;
    if (kin_delay_is_pending(buffer) && buffer->log.count > 0) return;
    if (kin_delay_is_pending(buffer)) kin_delays_remove(buffer);
    discard(buffer->commands.world, buffer);
}

void kin_commands_free(kin_commands *commands) {
    if (!commands || commands->recorder) return;
    commands->buffer->freed = true;
    kin_command_buffer_sweep(commands->buffer);
}

size_t kin_commands_count(const kin_commands *commands) {
    return commands->recorder ? 0 : commands->buffer->log.count;
}

bool kin_commands_idle(const kin_commands *commands) {
    return commands->buffer->log.count == 0 && !commands->buffer->users;
}

void kin_commands_clear(kin_commands *commands) {
    if (commands->recorder) return;
    kin_log_free(commands->world, &commands->buffer->log);
    if (!commands->buffer->users) kin_command_buffer_next_generation(commands->buffer);
}

kin_entity kin_commands_resolve(const kin_commands *commands, kin_entity placeholder) {
    const kin_command_buffer *buffer = commands->buffer;
    if (!buffer || !kin_is_placeholder(placeholder)) return 0;
    size_t index = placeholder & KIN_PLACEHOLDER_MASK;
    bool known = kin_placeholder_generation(placeholder) == buffer->spawned_generation && index < buffer->spawned.count;
    return known ? buffer->spawned.items[index] : 0;
}

void kin_placeholder_replace(const kin_command_buffer *buffer, kin_cell cell) {
    kin_entity *entity = cell.data;
    if (cell.scalar != KIN_ENTITY || !kin_is_placeholder(*entity)) return;
    *entity = kin_commands_resolve(&buffer->commands, *entity);
    if (!*entity && cell.is_target) *entity = KIN_NEVER_ALIVE;
}

kin_status kin_command_buffer_take(kin_command *command) {
    kin_command *copy = kin_log_reserve(command->buffer->commands.world, &command->buffer->log, command->size);
    if (!copy) return KIN_ERR_NOMEM;
    memcpy(copy, command, command->size);
    copy->holds_layout = command->op == KIN_COMMAND_SEND;
    if (copy->holds_layout) kin_event_schema_of(copy->event_record)->holds++;
    kin_log_commit(&command->buffer->log, copy);
    command->owns_values = false;
    return KIN_OK;
}
