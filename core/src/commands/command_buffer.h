/*
 * The internal state of command buffers. A stand-in is a kin_commands through which a task records into its own log, on
 * behalf of a buffer. A buffer starts a new generation of placeholders when it is played back or cleared.
 */
#ifndef KIN_COMMANDS_COMMAND_BUFFER_H
#define KIN_COMMANDS_COMMAND_BUFFER_H

#include "commands/log.h"

/*
 * State shared by all the kin_commands through which one task records (its stand-ins). `error` takes the place of the
 * world's error message, which workers may not write.
 */
typedef struct kin_recorder {
    kin_log *log;
    uint32_t current_first; /* the first slot of the entities that the task is visiting */
    uint32_t current_count;
    kin_status error_status;
    char error[KIN_ERROR_SIZE];
} kin_recorder;

struct kin_commands {
    kin_world *world;
    struct kin_command_buffer *buffer; /* NULL if it records a task's changes to the entities that it is visiting */
    kin_recorder *recorder;            /* NULL unless a task records through this kin_commands */
};

typedef struct kin_command_buffer {
    kin_commands commands;
    kin_log log;
    uint32_t generation; /* the generation of the placeholders being issued */
    uint32_t issued;     /* how many placeholders that generation has; guarded by the memory lock while jobs record */
    uint32_t spawned_generation;
    kin_entity_array spawned; /* the entity that each placeholder of `spawned_generation` became */
    uint32_t users;           /* how many pending jobs record into the buffer */
    uint64_t last_user;
    bool playing;
    bool freed; /* the owner has freed the buffer, whose memory is released once nothing uses it */
    struct kin_command_buffer *previous, *next;
} kin_command_buffer;

enum {
    KIN_PLACEHOLDER_BITS = 26,
    KIN_PLACEHOLDER_MASK = (1 << KIN_PLACEHOLDER_BITS) - 1
};

static inline kin_entity kin_placeholder(uint32_t generation, uint32_t index) {
    return UINT64_C(1) << 52 | (uint64_t)generation << KIN_PLACEHOLDER_BITS | index;
}

static inline uint32_t kin_placeholder_generation(kin_entity placeholder) {
    return (uint32_t)(placeholder >> KIN_PLACEHOLDER_BITS) & KIN_PLACEHOLDER_MASK;
}

static inline bool kin_recorder_is_current(const kin_world *world, const kin_recorder *recorder, kin_entity entity) {
    return kin_slot(entity) - recorder->current_first < recorder->current_count &&
           kin_layout_alive(&world->layout, entity);
}

/* Stores a message for kin_task_error, and returns `status`. */
kin_status kin_recorder_fail(kin_recorder *recorder, kin_status status, const char *format, ...) KIN_PRINTF(3);

/*
 * Replaces a placeholder in `cell` with the entity that the last playback spawned for it. If there is no such entity, a
 * field becomes 0, and a link's target becomes an id that is never alive.
 */
void kin_placeholder_replace(const kin_command_buffer *buffer, kin_cell cell);

/* Starts a new generation of placeholders. */
void kin_command_buffer_next_generation(kin_command_buffer *buffer);

/* Releases the buffer's memory if its owner has freed it and no job or playback uses it. */
void kin_command_buffer_sweep(kin_command_buffer *buffer);

/* Moves a command, with the values that it owns, from a job's log into the buffer that it was recorded for. */
kin_status kin_command_buffer_take(kin_command *command);

#endif
