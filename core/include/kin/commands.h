/* Command buffers: changes that are recorded now and made later, in order. */
#ifndef KIN_COMMANDS_H
#define KIN_COMMANDS_H

#include "kin/entity.h"
#include "kin/events.h"

typedef struct kin_commands kin_commands;

/* Creates a command buffer. Freeing the world frees its buffers, and loading a whole world empties them. */
KIN_API kin_status kin_commands_new(kin_world *world, kin_commands **commands);

/*
 * Frees the buffer and discards its commands, unless it is from kin_after. It is safe while a job or a playback uses
 * the buffer, and accepts NULL.
 */
KIN_API void kin_commands_free(kin_commands *commands);

/*
 * Returns whether the id is a placeholder, which stands for an entity that a command buffer will spawn. That buffer's
 * commands accept it in place of any entity: as the entity to change, as a link's target, and in an `entity` field. A
 * placeholder is below 2^53, and its value has no other meaning.
 */
static inline bool kin_is_placeholder(kin_entity entity) {
    return entity >> 52 == 1;
}

/*
 * These record calls of kin_spawn, kin_destroy, kin_set and kin_remove. A value with no `data` makes kin_commands_set
 * act as kin_add. Values are checked and copied at once. If a type is declared again before playback, its recorded
 * values are converted by field name.
 */
KIN_API kin_status kin_commands_spawn(kin_commands *commands, const kin_value *values, size_t value_count,
                                      uint32_t cluster, kin_entity *placeholder);
KIN_API kin_status kin_commands_destroy(kin_commands *commands, kin_entity entity);
KIN_API kin_status kin_commands_set(kin_commands *commands, kin_entity entity, const kin_value *values,
                                    size_t value_count);
KIN_API kin_status kin_commands_remove(kin_commands *commands, kin_entity entity, kin_type type);

/* These record a call of kin_link_add, and a call of kin_link_remove with KIN_LINK_TIDY. */
KIN_API kin_status kin_commands_relate(kin_commands *commands, kin_entity entity, kin_type type, kin_entity target);
KIN_API kin_status kin_commands_unrelate(kin_commands *commands, kin_entity entity, kin_type type, kin_entity target);

/* Records a call of kin_send. NULL records the event's defaults. */
KIN_API kin_status kin_commands_send(kin_commands *commands, kin_event event, const void *record, size_t size);

/* Returns the number of recorded commands. A job's commands are counted once the job has been completed. */
KIN_API size_t kin_commands_count(const kin_commands *commands);

/* Discards the recorded commands. */
KIN_API void kin_commands_clear(kin_commands *commands);

typedef struct kin_playback {
    size_t applied;
    size_t skipped; /* commands whose entity or target had died or was not loaded, or whose link was refused */
    size_t failed;
} kin_playback;

/*
 * Completes the jobs that record into the buffer, applies its commands in order, and empties it. A command that fails
 * does not stop the rest, and the first failure is returned at the end. Commands that hooks record meanwhile wait for
 * the next playback. `result` may be NULL.
 */
KIN_API kin_status kin_commands_playback(kin_commands *commands, kin_playback *result);

/*
 * Returns the entity that was spawned for a placeholder, or 0. This works until a later playback of the buffer spawns
 * other entities.
 */
KIN_API kin_entity kin_commands_resolve(const kin_commands *commands, kin_entity placeholder);

#endif
