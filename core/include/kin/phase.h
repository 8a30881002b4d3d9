/* Phases that kin_update runs besides the three built-in ones, and phases with a fixed step. */
#ifndef KIN_PHASE_H
#define KIN_PHASE_H

#include "kin/system.h"

/* The most phases in a frame, counting the built-in ones. */
#define KIN_MAX_PHASES 256

/* Describes a phase. Every member but `name` is optional. */
typedef struct kin_phase_desc {
    const char *name;

    /*
     * The phases that this one runs before and after. Names that are neither built in nor declared are ignored. Where
     * these allow it, the phase runs just before the first built-in phase in `before`, or else just before KIN_UPDATE.
     */
    const char *const *before;
    size_t before_count;
    const char *const *after;
    size_t after_count;

    double fixed;       /* a fixed step: the phase runs once for each step that is due, with this `dt` */
    uint32_t max_steps; /* the most steps in one frame; extra time is dropped. Default: KIN_DEFAULT_MAX_STEPS */
} kin_phase_desc;

/*
 * Declares a phase that kin_update runs, copying all that `desc` points to. Declaring a name again replaces the options
 * and keeps the timer. A built-in phase may be declared too. A new order holds from the next frame on. Returns
 * KIN_ERR_CYCLE if no order satisfies `before` and `after`.
 */
KIN_API kin_status kin_phase_declare(kin_world *world, const kin_phase_desc *desc);

/* Undoes kin_phase_declare. The phase's systems stay. Returns KIN_MISSING if the phase is not declared. */
KIN_API kin_status kin_phase_remove(kin_world *world, const char *name);

/*
 * Sets `*alpha` to the fraction of a step, in [0, 1), that is left over after the phase's last step. Returns
 * KIN_MISSING unless the phase is declared with a fixed step.
 */
KIN_API kin_status kin_phase_alpha(const kin_world *world, const char *name, double *alpha);

#endif
