/* Plays back a command buffer, after delivering the jobs that record into it. */
#include "commands/command_buffer.h"

#include "jobs/job_state.h"

#include <string.h>

static void replace_cell(void *buffer, kin_cell cell) {
    kin_placeholder_replace(buffer, cell);
}

/*
 * Clears `buffer->spawned`, which will map each placeholder issued so far to its entity. Placeholders issued from now
 * on get a new generation number, which tells them apart from these.
 */
static void begin_spawning(kin_world *world, kin_command_buffer *buffer) {
    if (buffer->issued == 0) return;
    buffer->spawned.count = buffer->issued;
    memset(buffer->spawned.items, 0, buffer->spawned.count * sizeof *buffer->spawned.items);
    KIN_SHRINK(world, buffer->spawned);
    buffer->spawned_generation = buffer->generation;
    kin_command_buffer_next_generation(buffer);
}

static void play_one(kin_world *world, kin_command_buffer *buffer, kin_command *command, kin_outcome *outcome) {
    if (kin_command_store_in_place(world, command, outcome)) return;
    if (command->has_placeholders) {
        if (command->op != KIN_COMMAND_SPAWN) replace_cell(buffer, (kin_cell){&command->entity, KIN_ENTITY, true});
        if (kin_command_has_target(command)) replace_cell(buffer, (kin_cell){&command->target, KIN_ENTITY, true});
        kin_command_visit(world, command, replace_cell, buffer);
    }
    kin_entity spawned = kin_command_apply(world, command, outcome, "");
    if (command->op == KIN_COMMAND_SPAWN) buffer->spawned.items[command->entity & KIN_PLACEHOLDER_MASK] = spawned;
}

/* The log is detached from the buffer first, so that hooks can record new commands. */
static void play(kin_world *world, kin_command_buffer *buffer, kin_outcome *outcome) {
    kin_log log = buffer->log;
    buffer->log = (kin_log){0};
    kin_command *command;
    for (size_t at = 0; (command = kin_log_at(&log, at)) != NULL; at += command->size)
        play_one(world, buffer, command, outcome);

    /*
     * The next frame probably records as many commands, so give the log's memory back to the buffer, unless most of it
     * was unused or hooks have started a new log.
     */
    bool keep =
        !kin_delay_has_ended(buffer) && !buffer->log.bytes.items && log.bytes.capacity / 4 <= log.bytes.count + 1024;
    log.count = log.bytes.count = 0;
    if (keep) {
        buffer->log = log;
    } else {
        kin_log_free(world, &log);
    }
}

static kin_status finish_jobs_and_play(kin_world *world, kin_command_buffer *buffer, kin_outcome *outcome) {
    while (buffer->users) {
        if (!kin_jobs_deliver(world, buffer->last_user, outcome)) {
            return kin_fail(world, KIN_ERR_BUSY, "a job that records into the buffer cannot be completed here");
        }
    }
    outcome->counts = (kin_playback){0};
    if (buffer->log.count == 0) return KIN_OK;
    kin_status status = kin_commands_allowed(world);
    if (status == KIN_OK) status = kin_commands_prepare_playback(buffer);
    if (status != KIN_OK) return status;
    begin_spawning(world, buffer);
    play(world, buffer, outcome);
    return KIN_OK;
}

kin_status kin_commands_playback(kin_commands *commands, kin_playback *result) {
    if (result) *result = (kin_playback){0};
    if (commands->recorder) {
        return kin_recorder_fail(commands->recorder, KIN_ERR_ACCESS, "commands are played back on the main thread");
    }
    kin_world *world = commands->world;
    kin_command_buffer *buffer = commands->buffer;
    if (buffer->playing) return kin_fail(world, KIN_ERR_BUSY, "the buffer is being played back already");
    if (!buffer->users && buffer->log.count == 0) return KIN_OK;

    kin_outcome outcome = {0};
    buffer->playing = true;
    kin_command_outcome_note(world, &outcome, finish_jobs_and_play(world, buffer, &outcome), "");
    buffer->playing = false;
    kin_command_buffer_sweep(buffer);
    if (result) *result = outcome.counts;
    return kin_command_outcome_end(world, &outcome);
}
