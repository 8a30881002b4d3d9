/* The graph that `before` and `after` make of the systems of a phase. */
#ifndef KIN_SYSTEMS_SYSTEM_RULES_H
#define KIN_SYSTEMS_SYSTEM_RULES_H

#include "systems/scheduler.h"

/* Iterates over the systems that a rule puts directly before, or after, a given system. A system may be repeated. */
typedef struct kin_neighbours {
    const kin_declaration *of;
    const kin_order_rule *own, *own_end; /* the system's rules that name others */
    const kin_order_rule *mention;       /* other systems' rules that name this system */
    bool by_own_rule;                    /* the last result came from one of the system's own rules */
} kin_neighbours;

/* Starts iterating over the systems that must run before (KIN_BEFORE) or after (KIN_AFTER) `system`. */
kin_neighbours kin_neighbours_of(const kin_system *system, kin_direction side);

/* Returns the next system, or NULL at the end. */
kin_system *kin_neighbours_next(kin_neighbours *neighbours);

/* Returns whether the system's own `before` or `after` names a system of its phase. */
bool kin_system_has_rules(const kin_system *system);

#endif
