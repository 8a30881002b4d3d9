/* Reporting zones to a world's profiler. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_ZONES_H
#define KIN_UNSTABLE_ZONES_H

#include "kin/profiler.h"

bool kin_zones_wanted(const kin_world *world);

/* Call these two only if zones are wanted, which cannot change in between. */
uint64_t kin_zone_begin(kin_world *world, kin_zone_kind kind, const char *name, uint32_t thread);
void kin_zone_end(kin_world *world, uint64_t token, uint32_t thread);

/*
 * A leaf is a zone of the world's thread that has none inside it. It also ends when another zone begins or ends, so an
 * error may skip the call that would end it.
 */
void kin_zone_begin_leaf(kin_world *world, kin_zone_kind kind, const char *name);
void kin_zone_end_leaf(kin_world *world);

#endif
