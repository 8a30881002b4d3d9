/* Transactions on events and resources, which a script's load uses. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_TRANSACTIONS_H
#define KIN_UNSTABLE_TRANSACTIONS_H

#include "kin/events.h"
#include "kin/resources.h"

/*
 * These begin, commit and abort a transaction that covers declaring events, opening receivers and closing named
 * receivers. While it is open, sending and reading return KIN_ERR_SEALED.
 */
kin_status kin_events_begin(kin_world *world);
void kin_events_commit(kin_world *world);
void kin_events_abort(kin_world *world);

/* These begin, commit and abort a transaction that covers setting and removing resources. Transactions may nest. */
kin_status kin_resources_begin(kin_world *world);
void kin_resources_commit(kin_world *world);
void kin_resources_abort(kin_world *world);

#endif
