/* Reading labels in a job, and putting them in messages. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_LABELLING_H
#define KIN_UNSTABLE_LABELLING_H

#include "kin/label.h"

/* Is asked before a component's label is read, and may wait for jobs. If it returns false, there is no label. */
typedef bool (*kin_label_permit)(void *context, kin_type type, kin_entity entity);

/* Does what kin_label does, but calls `permit` instead of waiting for jobs. Safe on worker threads. */
kin_text kin_label_if(const kin_world *world, kin_entity entity, kin_label_permit permit, void *context);

/* A kin_label_permit for the world's own thread, which waits for the jobs that write. `context` is the world. */
bool kin_label_await(void *context, kin_type type, kin_entity entity);

enum {
    KIN_QUOTED_LABEL_SIZE = 64
};

/* Writes a label as messages show it: on one line, in double quotes, and cut short if it is long. */
void kin_label_quote(kin_text label, char quoted[KIN_QUOTED_LABEL_SIZE]);

/*
 * Puts the quoted label after each "entity ID", and after each id of a path "ID -> ID", in a message of `size` bytes,
 * as far as there is room. An id that already has its label after it is left alone.
 */
void kin_label_message(const kin_world *world, char *message, size_t size, kin_label_permit permit, void *context);

#endif
