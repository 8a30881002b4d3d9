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

typedef enum kin_delay_state {
    KIN_DELAY_NONE,   /* the buffer is not from kin_after */
    KIN_DELAY_STAGED, /* a load is filling it */
    KIN_DELAY_WAITING,
    KIN_DELAY_DUE,
    KIN_DELAY_PLAYED, /* from here on it takes no commands */
    KIN_DELAY_REPLACED
} kin_delay_state;

typedef struct kin_delay_times {
    double due;   /* orders the buffers */
    double ready; /* the time from which it counts as due, which allows for rounding */
} kin_delay_times;

/* When a buffer of kin_after is played back; see delays.h. */
typedef struct kin_delay {
    kin_delay_times times;
    uint64_t serial;
    size_t position; /* in its heap */
    kin_delay_state state;
} kin_delay;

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
    kin_delay delay;
    struct kin_command_buffer *previous, *next;
} kin_command_buffer;

typedef KIN_ARRAY(kin_command_buffer *) kin_delay_heap;

/* Both heaps have capacity for all the buffers that are counted in `count`, so a frame needs no memory for them. */
typedef struct kin_delays {
    kin_delay_heap waiting; /* the first to be ready is on top */
    kin_delay_heap due;     /* the first to be played back is on top */
    size_t count;           /* of the buffers that are waiting, due or staged */
    uint64_t last_serial;
} kin_delays;

/* All of a world's buffers. */
typedef struct kin_command_buffers {
    kin_command_buffer *first;
    uint32_t last_generation;
    kin_delays delays;
} kin_command_buffers;

static inline kin_command_buffers *kin_command_buffers_of(const kin_world *world) {
    return world->parts[KIN_PART_COMMANDS].state;
}

static inline bool kin_delay_is_pending(const kin_command_buffer *buffer) {
    return buffer->delay.state == KIN_DELAY_WAITING || buffer->delay.state == KIN_DELAY_DUE;
}

static inline bool kin_delay_has_ended(const kin_command_buffer *buffer) {
    return buffer->delay.state >= KIN_DELAY_PLAYED;
}

/* This id has version 0, and the versions of real entities start at 1. */
#define KIN_NEVER_ALIVE ((kin_entity)1)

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

/* Reserves the memory that playing back the buffer's present commands needs for their placeholders. */
kin_status kin_commands_prepare_playback(kin_command_buffer *buffer);

/* Starts a new generation of placeholders. */
void kin_command_buffer_next_generation(kin_command_buffer *buffer);

/* Returns the first of the world's buffers, which `next` chains, or NULL. */
kin_command_buffer *kin_command_buffer_first(const kin_world *world);

/* Returns KIN_ERR_ARGUMENT, with the reason, for a buffer of kin_after that takes no more commands. */
kin_status kin_command_buffer_check_open(const kin_command_buffer *buffer);

/* Releases the buffer's memory if its owner has freed it, no job or playback uses it, and no command waits in it. */
void kin_command_buffer_sweep(kin_command_buffer *buffer);

/* Moves a command, with the values that it owns, from a job's log into the buffer that it was recorded for. */
kin_status kin_command_buffer_take(kin_command *command);

#endif
