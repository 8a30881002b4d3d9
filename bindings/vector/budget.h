/*
 * What a world may spend on compiling. Work is counted in steps of the translator, each of which takes about as long as
 * a few instructions of interpreted Lua.
 *
 * Each frame brings KIN_VT_FRAME_WORK, and no more than that can be saved up. Each entity that a walk visits also
 * brings one step, a small part of what interpreting it takes, so a program that never calls `update` has a budget too.
 * What one translation overdraws, the next frames pay back.
 */
#ifndef KIN_VECTOR_BUDGET_H
#define KIN_VECTOR_BUDGET_H

#include "kin/system.h"

enum {
    KIN_VT_FRAME_WORK = 25000,
    KIN_VT_MAX_TRANSLATION_WORK = 12 * KIN_VT_FRAME_WORK
};

/* It starts zeroed. */
typedef struct kin_vt_budget {
    int64_t used;   /* and not yet paid back */
    uint64_t frame; /* the last one that has paid */
    uint64_t total; /* ever spent */
} kin_vt_budget;

static inline void kin_vt_budget_earn(kin_vt_budget *budget, uint64_t work) {
    budget->used = work < (uint64_t)budget->used ? budget->used - (int64_t)work : 0;
}

/* Returns whether a translation may start now. */
static inline bool kin_vt_budget_allows(kin_vt_budget *budget, const kin_world *world) {
    const uint64_t frame = kin_frame(world);
    if (frame > budget->frame) kin_vt_budget_earn(budget, (frame - budget->frame) * KIN_VT_FRAME_WORK);
    budget->frame = frame;
    return budget->used < KIN_VT_FRAME_WORK;
}

static inline void kin_vt_budget_spend(kin_vt_budget *budget, uint32_t work) {
    budget->used += work;
    budget->total += work;
}

#endif
