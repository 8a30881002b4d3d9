/* A log is commands one after another, each with copies of its values. Buffers and jobs both keep them. */
#ifndef KIN_COMMANDS_LOG_H
#define KIN_COMMANDS_LOG_H

#include "kin/commands.h"
#include "world/world_state.h"

#include <string.h>

typedef enum kin_command_op {
    KIN_COMMAND_SPAWN,
    KIN_COMMAND_DESTROY,
    KIN_COMMAND_SET,
    KIN_COMMAND_ADD,   /* these two are the usual cases of a set, with no values to follow */
    KIN_COMMAND_STORE, /* of one number or boolean */
    KIN_COMMAND_REMOVE,
    KIN_COMMAND_RELATE,
    KIN_COMMAND_UNRELATE,
    KIN_COMMAND_SEND /* in jobs only */
} kin_command_op;

/* It is followed by its values and then by a payload for each one that has data; a send, by its record. */
typedef struct kin_command {
    size_t size; /* with all that follows */
    kin_entity entity;
    union {
        kin_entity target;
        uint64_t cell; /* what a store stores, in its first bytes */
        const kin_record_info *event_record;
    };
    struct kin_command_buffer *buffer; /* in a job's log: where it goes; NULL for what is done on delivery */
    uint32_t id;                       /* a type, a field, an event or a cluster */
    uint32_t value_count;
    uint8_t op;
    bool owns_values;
    bool has_placeholders; /* among its values */
} kin_command;

typedef struct kin_payload_field {
    kin_field handle;
    uint32_t offset;
} kin_payload_field;

/* A value's data, behind the layout that it was recorded in, since its type may be declared again. Links have none. */
typedef struct kin_payload {
    uint32_t revision;
    uint32_t record_size;
    uint64_t field_count;
    kin_payload_field fields[];
} kin_payload;

/* Start it zeroed. */
typedef struct kin_log {
    KIN_ARRAY(char) bytes;
    size_t count;
} kin_log;

static inline size_t kin_round_to_word(size_t size) {
    return (size + 7) & ~(size_t)7;
}

/* NULL at the end. */
static inline kin_command *kin_log_at(const kin_log *log, size_t offset) {
    return offset < log->bytes.count ? (kin_command *)(void *)(log->bytes.items + offset) : NULL;
}

static inline bool kin_command_has_target(const kin_command *command) {
    return command->op == KIN_COMMAND_RELATE || command->op == KIN_COMMAND_UNRELATE;
}

static inline kin_value *kin_command_values(kin_command *command) {
    return (kin_value *)(void *)(command + 1);
}

static inline kin_payload *kin_payload_first(kin_command *command) {
    return (kin_payload *)(void *)((char *)(command + 1) + kin_round_to_word(command->value_count * sizeof(kin_value)));
}

static inline char *kin_payload_data(kin_payload *payload) {
    return (char *)(payload->fields + payload->field_count);
}

static inline kin_payload *kin_payload_next(kin_payload *payload, const kin_value *value) {
    return (kin_payload *)(void *)(kin_payload_data(payload) + kin_round_to_word(value->size));
}

/* Room for a command at the end, which counts only after kin_log_commit. NULL if there is no memory. */
static inline kin_command *kin_log_reserve(kin_world *world, kin_log *log, size_t size) {
    if (!KIN_RESERVE(world, log->bytes, size)) return NULL;
    return (kin_command *)(void *)(log->bytes.items + log->bytes.count);
}

static inline void kin_log_commit(kin_log *log, const kin_command *command) {
    log->bytes.count += command->size;
    log->count++;
}

/* Releases every command, and the log's memory. */
void kin_log_free(kin_world *world, kin_log *log);

/* The size of a command with these values, which have been checked, and the copying of their bytes into one. */
size_t kin_command_size(const kin_world *world, const kin_value *values, size_t count);
void kin_command_fill(const kin_world *world, kin_command *command, const kin_value *values);

typedef struct kin_cell {
    void *data;
    kin_scalar scalar;
    bool is_target; /* of a link */
} kin_cell;

/* Visits each entity, string and object among a command's values. */
void kin_command_visit(const kin_world *world, kin_command *command, void (*visit)(void *context, kin_cell cell),
                       void *context);

/* Replaces borrowed strings and objects by copies. On failure the command owns nothing. */
kin_status kin_command_own(kin_world *world, kin_command *command);
void kin_command_release(kin_world *world, kin_command *command);

/* What a run of commands came to. Start it zeroed. */
typedef struct kin_outcome {
    kin_playback counts;
    kin_status status; /* of the first that failed */
    char message[KIN_ERROR_SIZE];
} kin_outcome;

/* Keeps the failure that the world has just returned, if it is the first. `what` goes before its message. */
void kin_command_outcome_note(kin_world *world, kin_outcome *outcome, kin_status status, const char *what);

/* Returns the first failure, and makes it the world's error again. */
kin_status kin_command_outcome_end(kin_world *world, const kin_outcome *outcome);

/* Whether structure may change at all now; it does not wait for jobs. */
kin_status kin_commands_allowed(kin_world *world);

/* A copy of a size that is known only at run time would be a call. */
static inline void kin_copy_scalar(void *to, const void *from, size_t size) {
    switch (size) {
    case 4: memcpy(to, from, 4); break;
    case 8: memcpy(to, from, 8); break;
    case 2: memcpy(to, from, 2); break;
    default: memcpy(to, from, 1);
    }
}

/* Applies and counts a store into a component that is there, if no job is running. False for any other command. */
static inline bool kin_command_store_in_place(kin_world *world, const kin_command *command, kin_outcome *outcome) {
    if (command->op != KIN_COMMAND_STORE || world->layout.guard) return false;
    const kin_column *column = &world->layout.columns[command->id];
    void *cell = kin_layout_cell(&world->layout, command->entity, column);
    if (!cell) return false;
    kin_copy_scalar(cell, &command->cell, column->size);
    outcome->counts.applied++;
    return true;
}

/* Applies a command whose placeholders have been replaced, counts it, and releases it. Returns what it spawned. */
kin_entity kin_command_apply(kin_world *world, kin_command *command, kin_outcome *outcome, const char *what);

#endif
