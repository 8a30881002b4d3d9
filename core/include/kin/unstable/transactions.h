/* Changing events and resources all or nothing, as a load does. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_TRANSACTIONS_H
#define KIN_UNSTABLE_TRANSACTIONS_H

#include "kin/events.h"
#include "kin/resources.h"

/*
 * Covers the declaring of events, the opening of receivers and the closing of named ones. Meanwhile sending and reading
 * are KIN_ERR_SEALED.
 */
kin_status kin_events_begin(kin_world *world);
void kin_events_commit(kin_world *world);
void kin_events_abort(kin_world *world);

/* Covers setting and removing. They may be nested. */
kin_status kin_resources_begin(kin_world *world);
void kin_resources_commit(kin_world *world);
void kin_resources_abort(kin_world *world);

#endif
