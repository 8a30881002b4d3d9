/* Command buffers: changes that are recorded now and made later, in order. */
#ifndef KIN_COMMANDS_H
#define KIN_COMMANDS_H

#include "kin/entity.h"

typedef struct kin_commands kin_commands;

/* Freeing the world frees its buffers. A load of the whole world empties them. */
KIN_API kin_status kin_commands_new(kin_world *world, kin_commands **commands);

/* Drops what is recorded. Safe while a job or a playback uses the buffer. NULL is fine. */
KIN_API void kin_commands_free(kin_commands *commands);

/*
 * A placeholder stands for an entity that a buffer will spawn. That buffer takes it wherever an entity goes: as the
 * subject, as a target, and in an `entity` field. It is below 2^53, and its value means nothing.
 */
static inline bool kin_is_placeholder(kin_entity entity) {
    return entity >> 52 == 1;
}

/*
 * Each records the call of the same name; kin_commands_set with a value that has no `data` is kin_add. Values are
 * checked and copied now. If a type is declared again before playback, they follow its fields by name.
 */
KIN_API kin_status kin_commands_spawn(kin_commands *commands, const kin_value *values, size_t value_count,
                                      uint32_t cluster, kin_entity *placeholder);
KIN_API kin_status kin_commands_destroy(kin_commands *commands, kin_entity entity);
KIN_API kin_status kin_commands_set(kin_commands *commands, kin_entity entity, const kin_value *values,
                                    size_t value_count);
KIN_API kin_status kin_commands_remove(kin_commands *commands, kin_entity entity, kin_type type);

/* kin_link_add, and kin_link_remove with KIN_LINK_TIDY. */
KIN_API kin_status kin_commands_relate(kin_commands *commands, kin_entity entity, kin_type type, kin_entity target);
KIN_API kin_status kin_commands_unrelate(kin_commands *commands, kin_entity entity, kin_type type, kin_entity target);

/* A job's commands count once it has been completed. */
KIN_API size_t kin_commands_count(const kin_commands *commands);
KIN_API void kin_commands_clear(kin_commands *commands);

typedef struct kin_playback {
    size_t applied;
    size_t skipped; /* their entity or a target had died, or was not loaded */
    size_t failed;
} kin_playback;

/*
 * Completes the jobs that record into the buffer, applies its commands in order, and empties it. One that fails does
 * not stop the rest; the first failure is returned at the end. What hooks record meanwhile waits for the next playback.
 * `result` may be NULL.
 */
KIN_API kin_status kin_commands_playback(kin_commands *commands, kin_playback *result);

/* The entity that a placeholder became, until a later playback spawns others; 0 if there is none. */
KIN_API kin_entity kin_commands_resolve(const kin_commands *commands, kin_entity placeholder);

#endif
