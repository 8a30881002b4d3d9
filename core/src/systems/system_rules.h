/* The graph that `before` and `after` make of the systems of a phase. */
#ifndef KIN_SYSTEMS_SYSTEM_RULES_H
#define KIN_SYSTEMS_SYSTEM_RULES_H

#include "systems/scheduler.h"

/* Goes through the systems that one rule puts before, or after, a given one. A system may come up more than once. */
typedef struct kin_neighbours {
    const kin_declaration *of;
    const kin_order_rule *own, *own_end; /* the system's rules that name others */
    const kin_order_rule *mention;       /* others' rules that name the system */
    bool by_own_rule;                    /* of the neighbour that was returned last */
} kin_neighbours;

/* With KIN_BEFORE, those that must run before the system; with KIN_AFTER, those that must run after it. */
kin_neighbours kin_neighbours_of(const kin_system *system, kin_direction side);

/* NULL at the end. */
kin_system *kin_neighbours_next(kin_neighbours *neighbours);

/* Whether the system's own `before` or `after` names a system of its phase. */
bool kin_system_has_rules(const kin_system *system);

#endif
