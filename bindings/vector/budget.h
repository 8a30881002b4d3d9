/*
 * Limits the time that a world spends on compiling. Work is counted in steps of the translator, each of which takes
 * about as long as a few instructions of interpreted Lua.
 *
 * Each frame adds KIN_VT_FRAME_WORK to the budget, which never holds more than that. Each entity that a walk visits
 * also adds one step, a small part of what interpreting it takes, so a program that never calls `update` has a budget
 * too. A translation may exceed the budget, and the excess is then taken from the following frames.
 */
#ifndef KIN_VECTOR_BUDGET_H
#define KIN_VECTOR_BUDGET_H

#include "kin/system.h"

enum {
    KIN_VT_FRAME_WORK = 25000,
    KIN_VT_MAX_TRANSLATION_WORK = 12 * KIN_VT_FRAME_WORK
};

/* A zeroed budget is full. */
typedef struct kin_vt_budget {
    int64_t used;   /* the work that frames and entities have not yet made up for */
    uint64_t frame; /* the last frame that has been added */
    uint64_t total; /* all the work ever spent */
} kin_vt_budget;

static inline void kin_vt_budget_credit(kin_vt_budget *budget, uint64_t work) {
    budget->used = work < (uint64_t)budget->used ? budget->used - (int64_t)work : 0;
}

/* Adds the frames since the last call to the budget. Returns whether a translation may start now. */
static inline bool kin_vt_budget_allows(kin_vt_budget *budget, const kin_world *world) {
    const uint64_t frame = kin_frame(world);
    if (frame > budget->frame) kin_vt_budget_credit(budget, (frame - budget->frame) * KIN_VT_FRAME_WORK);
    budget->frame = frame;
    return budget->used < KIN_VT_FRAME_WORK;
}

static inline void kin_vt_budget_spend(kin_vt_budget *budget, uint32_t work) {
    budget->used += work;
    budget->total += work;
}

#endif
