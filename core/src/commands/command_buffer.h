/* Command buffers as the core sees them, and their stand-ins on worker threads. */
#ifndef KIN_COMMANDS_COMMAND_BUFFER_H
#define KIN_COMMANDS_COMMAND_BUFFER_H

#include "commands/log.h"

/* What a task's stand-ins share. It takes the place of the world's error message, which is not theirs to write. */
typedef struct kin_recorder {
    kin_log *log;
    uint32_t current_first; /* the slots of the current entities */
    uint32_t current_count;
    kin_status error_status;
    char error[KIN_ERROR_SIZE];
} kin_recorder;

struct kin_commands {
    kin_world *world;
    struct kin_command_buffer *buffer; /* NULL for a task's own changes */
    kin_recorder *recorder;            /* NULL unless it is a stand-in */
};

typedef struct kin_command_buffer {
    kin_commands commands;
    kin_log log;
    uint32_t batch;  /* marks the placeholders of the commands being recorded */
    uint32_t issued; /* how many those are; under the memory lock while jobs record */
    uint32_t spawned_batch;
    kin_entity_array spawned; /* what the placeholders of that batch became */
    uint32_t users;           /* pending jobs */
    uint64_t last_user;
    bool playing;
    bool freed; /* by its owner; it goes when nothing uses it */
    struct kin_command_buffer *previous, *next;
} kin_command_buffer;

enum {
    KIN_PLACEHOLDER_BITS = 26,
    KIN_PLACEHOLDER_MASK = (1 << KIN_PLACEHOLDER_BITS) - 1
};

static inline kin_entity kin_placeholder(uint32_t batch, uint32_t index) {
    return UINT64_C(1) << 52 | (uint64_t)batch << KIN_PLACEHOLDER_BITS | index;
}

static inline uint32_t kin_placeholder_batch(kin_entity placeholder) {
    return (uint32_t)(placeholder >> KIN_PLACEHOLDER_BITS) & KIN_PLACEHOLDER_MASK;
}

static inline bool kin_recorder_is_current(const kin_world *world, const kin_recorder *recorder, kin_entity entity) {
    return kin_slot(entity) - recorder->current_first < recorder->current_count &&
           kin_layout_alive(&world->layout, entity);
}

/* Keeps a message for kin_task_error, and returns `status`. */
kin_status kin_recorder_fail(kin_recorder *recorder, kin_status status, const char *format, ...) KIN_PRINTF(3);

/* Replaces a placeholder of the batch that spawned last. One that became nothing names no entity, ever. */
void kin_placeholder_replace(const kin_command_buffer *buffer, kin_cell cell);

/* Ends the placeholders that have been issued. */
void kin_command_buffer_next_batch(kin_command_buffer *buffer);

/* Frees the buffer if its owner has, and nothing else uses it. */
void kin_command_buffer_sweep(kin_command_buffer *buffer);

/* Moves a command, with what it owns, from a job's log into its buffer. */
kin_status kin_command_buffer_take(kin_command *command);

#endif
