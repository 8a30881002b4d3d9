/* What the binding needs of the buffers of kin_after. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_DELAYED_H
#define KIN_UNSTABLE_DELAYED_H

#include "kin/clock.h"

/* Returns whether the buffer is from kin_after, and a whole-world load has replaced it. */
bool kin_commands_replaced(const kin_commands *commands);

#endif
