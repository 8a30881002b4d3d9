/* The plan of a frame: the phases that kin_update runs, in order. A world has one once it has declared a phase. */
#ifndef KIN_SYSTEMS_FRAME_PLAN_H
#define KIN_SYSTEMS_FRAME_PLAN_H

#include "kin/phase.h"
#include "systems/scheduler.h"

/* A copy of a kin_phase_desc. */
typedef struct kin_phase_options {
    double fixed;
    uint32_t max_steps;
    bool scripted;              /* scripts may replace and remove it */
    size_t rule_count[2];       /* by kin_direction */
    kin_schedule_name *rules[]; /* the names in `before`, and then those in `after` */
} kin_phase_options;

/* A phase that is built in or declared. */
typedef struct kin_planned_phase {
    kin_schedule_name *name;
    kin_phase_options *options;   /* NULL unless it is declared */
    kin_phase_options *committed; /* what aborting a transaction restores */
    kin_timer timer;
    uint64_t group, serial; /* its place in declaration order, as for a system */
    uint32_t index;         /* in the plan's `phases` */
} kin_planned_phase;

typedef KIN_ARRAY(kin_planned_phase *) kin_planned_phases;

struct kin_frame_plan {
    kin_planned_phases phases; /* the built-in ones first; a removed one stays until no frame is running */
    kin_planned_phases order;  /* has capacity for all of them, and does not change during a frame */
    bool sorted;
    bool touched; /* the open transaction has changed a phase */
    bool in_frame;
};

static inline bool kin_phase_is_planned(const kin_planned_phase *phase) {
    return phase->options || phase->index < KIN_BUILT_IN_PHASES;
}

/* Returns the named phase, or NULL unless it is declared. */
kin_planned_phase *kin_frame_plan_find(const kin_world *world, const char *name);

/* These do the plan's share of kin_systems_check, kin_systems_commit and kin_systems_abort. */
kin_status kin_frame_plan_check(kin_world *world);
void kin_frame_plan_end_transaction(kin_world *world, bool commit);

/* Brings `order` up to date. No frame may be running. */
void kin_frame_plan_prepare(kin_world *world);

void kin_frame_plan_free(kin_world *world);

/*
 * Sorts the plan's phases into `order`, or only checks them if that is NULL. Returns KIN_ERR_CYCLE, with a message that
 * shows the cycle, if there is no order (phase_order.c).
 */
kin_status kin_frame_plan_sort(kin_world *world, const kin_frame_plan *plan, kin_planned_phases *order);

#endif
