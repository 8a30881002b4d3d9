/* The message of the last failure. */
#include "world/world_state.h"

#include "kin/unstable/labelling.h"

#include <stdarg.h>
#include <stdio.h>

kin_status kin_fail(kin_world *world, kin_status status, const char *format, ...) {
    /* An argument may be the message that this one replaces. */
    char message[KIN_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)snprintf(world->error, sizeof world->error, "%s", message);
    world->error_status = status;
    return status;
}

kin_status kin_hook_error(kin_world *world, const char *message) {
    return kin_fail(world, KIN_ERR_HOOK, "%s", message ? message : kin_status_text(KIN_ERR_HOOK));
}

const char *kin_world_error(kin_world *world, kin_status status) {
    if (status == KIN_OK || world->error_status != status) return kin_status_text(status);
    /* Labels are added only now, since a failing call may be halfway through a change. A host's own text stays. */
    if (status != KIN_ERR_HOOK && status != KIN_ERR_SCRIPT)
        kin_label_message(world, world->error, sizeof world->error, kin_label_await, world);
    return world->error;
}
