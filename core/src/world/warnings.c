/* Giving each warning once, and holding back those of a transaction of declarations until it commits. */
#include "kin/unstable/give_warning.h"
#include "kin/unstable/monitor.h"
#include "world/world_state.h"

#include <stdio.h>

typedef struct warning {
    uint64_t key;
    char message[KIN_ERROR_SIZE];
} warning;

/* The map and the array are scratch, so that warnings cannot make a world reach its memory limit. */
typedef struct warnings {
    kin_warning_fn listener;
    void *context;
    kin_map given; /* the warnings given so far and those in `held`, by the hash of their text */
    KIN_ARRAY(warning) held;
} warnings;

static warnings *warnings_of(const kin_world *world) {
    return world->parts[KIN_PART_WARNINGS].state;
}

static void free_warnings(kin_world *world, void *state) {
    warnings *self = state;
    kin_map_free(world, &self->given);
    KIN_SCRATCH_RELEASE(world, self->held);
    kin_free(world, self, sizeof *self);
}

bool kin_warnings_prepare(kin_world *world) {
    if (warnings_of(world)) return true;
    warnings *self = kin_alloc_zeroed(world, sizeof *self);
    if (!self) return false;
    self->given.scratch = true;
    world->parts[KIN_PART_WARNINGS] = (kin_part){.state = self, .free = free_warnings};
    return true;
}

kin_status kin_on_warning(kin_world *world, kin_warning_fn listener, void *context) {
    if (!warnings_of(world) && !listener) return KIN_OK;
    if (!kin_warnings_prepare(world)) return KIN_ERR_NOMEM;
    warnings_of(world)->listener = listener;
    warnings_of(world)->context = context;
    return KIN_OK;
}

bool kin_warnings_wanted(const kin_world *world) {
    const warnings *self = warnings_of(world);
    return self && (self->listener || world->monitor);
}

static uint64_t key_of(const char *text) {
    uint64_t hash = kin_hash_string(text);
    return hash ? hash : 1;
}

bool kin_warning_is_new(const kin_world *world, const char *text) {
    return kin_warnings_wanted(world) && !kin_map_find(&warnings_of(world)->given, key_of(text));
}

static void tell_listener(kin_world *world, const warning *given) {
    const warnings *self = warnings_of(world);
    world->layout.hook_depth++;
    if (world->monitor) world->monitor->on_warning(world->monitor->context, given->message);
    if (self->listener) self->listener(self->context, given->message);
    world->layout.hook_depth--;
}

void kin_warn(kin_world *world, const char *place, const char *text) {
    if (!kin_warning_is_new(world, text)) return;
    warnings *self = warnings_of(world);
    warning made = {.key = key_of(text)};
    (void)snprintf(made.message, sizeof made.message, "%s%s%s", place ? place : "", place ? ": " : "", text);
    if (world->types.declaring && !KIN_SCRATCH_RESERVE(world, self->held, 1)) return;
    if (!kin_map_put(world, &self->given, made.key)) return;
    if (world->types.declaring)
        self->held.items[self->held.count++] = made;
    else
        tell_listener(world, &made);
}

void kin_warnings_end_transaction(kin_world *world, bool undone) {
    warnings *self = warnings_of(world);
    if (!self || self->held.count == 0) return;
    /* The listener may declare a type, which starts another transaction, so the held warnings are moved out first. */
    warnings ended = {.held = self->held};
    self->held = (warnings){0}.held;
    for (size_t i = 0; i < ended.held.count; i++) {
        if (undone)
            kin_map_erase(&self->given, kin_map_find(&self->given, ended.held.items[i].key));
        else
            tell_listener(world, &ended.held.items[i]);
    }
    KIN_SCRATCH_RELEASE(world, ended.held);
}
