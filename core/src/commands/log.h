/* A log stores commands one after another, each with copies of its values. Command buffers and jobs use logs. */
#ifndef KIN_COMMANDS_LOG_H
#define KIN_COMMANDS_LOG_H

#include "kin/commands.h"
#include "world/world_state.h"

#include <string.h>

typedef enum kin_command_op {
    KIN_COMMAND_SPAWN,
    KIN_COMMAND_DESTROY,
    KIN_COMMAND_SET,
    KIN_COMMAND_ADD,   /* a set that only adds the type `id`; no values follow the header */
    KIN_COMMAND_STORE, /* sets the field `id` to the number or boolean in `cell`; no values follow the header */
    KIN_COMMAND_REMOVE,
    KIN_COMMAND_RELATE, /* its values are fields of the link */
    KIN_COMMAND_UNRELATE,
    KIN_COMMAND_SEND
} kin_command_op;

/*
 * A command's header. In the log it is followed by `value_count` kin_values, and then by a kin_payload for each of
 * those that has data. The header of a KIN_COMMAND_SEND is followed by the event's record instead.
 */
typedef struct kin_command {
    size_t size; /* of the header and all that follows it */
    kin_entity entity;
    union {
        kin_entity target;
        uint64_t cell; /* KIN_COMMAND_STORE: the value, in the first bytes */
        const kin_record_info *event_record;
    };
    struct kin_command_buffer *buffer; /* in a job's log: the buffer to move it to, or NULL to apply it on delivery */
    uint32_t id;                       /* a type, a field, an event or a cluster */
    uint32_t value_count;
    uint8_t op;
    bool owns_values;
    bool holds_layout;     /* a KIN_COMMAND_SEND in a buffer keeps its `event_record` from being freed */
    bool has_placeholders; /* the entity, the target or a value holds a placeholder */
} kin_command;

typedef struct kin_payload_field {
    kin_field handle;
    uint32_t offset;
} kin_payload_field;

/*
 * The layout in which a value was recorded, followed by the value's data. The layout is kept because the type may be
 * declared again before playback. A link's payload lists no fields.
 */
typedef struct kin_payload {
    uint32_t revision;
    uint32_t record_size;
    uint64_t field_count;
    kin_payload_field fields[];
} kin_payload;

/* A sequence of commands. Initialise it to zero. */
typedef struct kin_log {
    KIN_ARRAY(char) bytes;
    size_t count;
} kin_log;

static inline size_t kin_round_to_word(size_t size) {
    return (size + 7) & ~(size_t)7;
}

/* Returns the command at a byte offset, or NULL at the end of the log. */
static inline kin_command *kin_log_at(const kin_log *log, size_t offset) {
    return offset < log->bytes.count ? (kin_command *)(void *)(log->bytes.items + offset) : NULL;
}

static inline bool kin_command_has_target(const kin_command *command) {
    return command->op == KIN_COMMAND_RELATE || command->op == KIN_COMMAND_UNRELATE;
}

static inline bool kin_command_has_values(const kin_command *command) {
    return command->value_count > 0 || command->op == KIN_COMMAND_ADD || command->op == KIN_COMMAND_STORE;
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

/* Reserves space for a command, which kin_log_commit then appends. Returns NULL if there is no memory. */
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

/* Returns the size of a command with these values, which must have been checked. */
size_t kin_command_size(const kin_world *world, const kin_value *values, size_t count);
/* Copies the values and their data into a command of that size. Strings and objects stay borrowed. */
void kin_command_fill(const kin_world *world, kin_command *command, const kin_value *values);

typedef struct kin_cell {
    void *data;
    kin_scalar scalar;
    bool is_target; /* the cell holds a link's target */
} kin_cell;

/* Visits each entity, string and object among a command's values. */
void kin_command_visit(const kin_world *world, kin_command *command, void (*visit)(void *context, kin_cell cell),
                       void *context);

/* Replaces borrowed strings and objects by copies. On failure the command owns nothing. */
kin_status kin_command_own(kin_world *world, kin_command *command);
void kin_command_release(kin_world *world, kin_command *command);

/* The counts and the first failure of applying a sequence of commands. Initialise it to zero. */
typedef struct kin_outcome {
    kin_playback counts;
    kin_status status; /* of the first command that failed */
    char message[KIN_ERROR_SIZE];
} kin_outcome;

/* Records `status` and the world's error message if this is the first failure. `what` is a prefix for the message. */
void kin_command_outcome_note(kin_world *world, kin_outcome *outcome, kin_status status, const char *what);

/* Returns the first failure, and makes it the world's error again. */
kin_status kin_command_outcome_end(kin_world *world, const kin_outcome *outcome);

/* Checks that the world's structure may change now. It does not wait for jobs. */
kin_status kin_commands_allowed(kin_world *world);

/* Copies 1, 2, 4 or 8 bytes. The constant sizes let the compiler inline memcpy. */
static inline void kin_copy_scalar(void *to, const void *from, size_t size) {
    switch (size) {
    case 4: memcpy(to, from, 4); break;
    case 8: memcpy(to, from, 8); break;
    case 2: memcpy(to, from, 2); break;
    default: memcpy(to, from, 1);
    }
}

/*
 * The fast path of KIN_COMMAND_STORE: writes the value straight into its cell, if the entity has the component, no job
 * is running and the world is not sealed. Returns whether it did.
 */
static inline bool kin_command_store_in_place(kin_world *world, const kin_command *command, kin_outcome *outcome) {
    if (command->op != KIN_COMMAND_STORE || world->layout.guard) return false;
    const kin_column *column = &world->layout.columns[command->id];
    void *cell = kin_layout_cell(&world->layout, command->entity, column);
    if (!cell) return false;
    kin_copy_scalar(cell, &command->cell, column->size);
    outcome->counts.applied++;
    return true;
}

/*
 * Applies a command, counts its result in `outcome`, and releases its strings and objects. Its placeholders must have
 * been replaced already. `what` is a prefix for an error message. Returns the spawned entity, or 0.
 */
kin_entity kin_command_apply(kin_world *world, kin_command *command, kin_outcome *outcome, const char *what);

typedef kin_status (*kin_values_fn)(void *context, const kin_value *values, size_t count);

/*
 * Calls `use` with the values of a command that has any, converted to the current layouts of their types. They are
 * valid during the call.
 */
kin_status kin_command_with_values(kin_world *world, kin_command *command, kin_values_fn use, void *context);

#endif
