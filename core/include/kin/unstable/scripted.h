/*
 * Declaring on a script's behalf. A script cannot change what C has declared through the public calls. It may repeat
 * such a declaration, which has no effect, but a different one is KIN_ERR_TYPE. Not installed, and free to change.
 */
#ifndef KIN_UNSTABLE_SCRIPTED_H
#define KIN_UNSTABLE_SCRIPTED_H

#include "kin/events.h"
#include "kin/transform.h"

kin_status kin_scripted_declare(kin_world *world, const kin_type_desc *desc, kin_type *type);

kin_status kin_scripted_event_declare(kin_world *world, const char *name, const kin_field_desc *fields,
                                      uint32_t field_count, kin_event *event);
kin_status kin_scripted_transform_install(kin_world *world, kin_transform_types *types);

/*
 * These act as kin_receiver_open and kin_receiver_close, but a receiver that C has opened stays open until C closes it.
 */
kin_status kin_scripted_receiver_open(kin_world *world, kin_event event, const char *name, kin_receiver *receiver);
void kin_scripted_receiver_close(kin_world *world, kin_receiver receiver);

#endif
