/* Systems: named pieces of work that run in order, phase by phase, once a frame or on a timer. */
#ifndef KIN_SYSTEM_H
#define KIN_SYSTEM_H

#include "kin/commands.h"
#include "kin/query.h"

/* The phases that kin_update runs, in this order. Any other name makes a phase for kin_run_phase. */
#define KIN_PRE_UPDATE "pre_update"
#define KIN_UPDATE "update"
#define KIN_POST_UPDATE "post_update"

#define KIN_DEFAULT_MAX_STEPS 8

/* Valid during the callback that receives it. */
typedef struct kin_system_call {
    kin_world *world;
    const char *name;
    const char *phase;
    kin_query query; /* of the system's terms */
    double dt;       /* 0 for `destroy`, `reload` and `finish` */
    void *argument;  /* what kin_run_phase was given; NULL otherwise */
} kin_system_call;

/* Anything but KIN_OK is the system's failure; see kin_on_system_error. */
typedef kin_status (*kin_system_fn)(void *context, const kin_system_call *call);
typedef kin_status (*kin_system_run_fn)(void *context, const kin_system_call *call, const kin_run *run);

/* Everything but the name is optional. */
typedef struct kin_system_desc {
    const char *name;
    const char *phase; /* default: KIN_UPDATE */

    const kin_term *terms;
    size_t term_count;
    const kin_type *required; /* it is skipped, and its timer stands still, unless each is on some entity */
    size_t required_count;

    /* Names of systems. Those that do not exist, or are in another phase, have no effect. */
    const char *const *before;
    size_t before_count;
    const char *const *after;
    size_t after_count;

    double every;       /* runs when due, at most once a frame; `dt` is the time since its last run */
    double fixed;       /* runs as often as is due, with this `dt` */
    uint32_t max_steps; /* of `fixed` in one frame; time beyond them is dropped. Default: KIN_DEFAULT_MAX_STEPS */

    kin_system_fn init;         /* before its first run */
    kin_system_fn update;       /* at each run */
    kin_system_run_fn each_run; /* after `update`, as kin_query_each_run would call it */
    bool parallel;              /* `each_run` is a parallel job, complete by the end of the phase */
    kin_system_fn finish;       /* after each run, even a failed one; see kin_system_defer */
    kin_system_fn reload;       /* after this declaration has replaced another, unless `init` is still to come */
    kin_system_fn destroy;      /* on removal or kin_world_close, unless `init` is still to come */

    void *context;
    void (*release)(void *context); /* once kin is done with a declaration that it accepted; it may not call kin */
} kin_system_desc;

/*
 * Declares a system, copying all that `desc` points to. Declaring a name again replaces the declaration, ends a pause,
 * and keeps the system's place, timer and counts. A system declared during a phase first runs in a later one.
 * KIN_ERR_CYCLE if `before` and `after` cannot be kept.
 */
KIN_API kin_status kin_system_declare(kin_world *world, const kin_system_desc *desc);

/* These return KIN_MISSING if there is no such system. Enabling also ends a pause. */
KIN_API kin_status kin_system_remove(kin_world *world, const char *name);
KIN_API kin_status kin_system_enable(kin_world *world, const char *name, bool enabled);

/* For a callback to return: a failure with a message of its own. */
KIN_API kin_status kin_system_fail(const kin_system_call *call, const char *message);

/* For a run that leaves a job pending: `finish` and the playback of its commands wait for the end of the phase. */
KIN_API void kin_system_defer(const kin_system_call *call);

/* The system's own command buffer, played back after `finish`. NULL in a parallel `each_run`, or without memory. */
KIN_API kin_commands *kin_system_commands(const kin_system_call *call);

/* One frame: the three built-in phases. Each phase ends by completing all jobs. Not inside a hook or a system. */
KIN_API kin_status kin_update(kin_world *world, double dt);

/* One phase. A system may run a phase other than its own. `dt` may be NaN if no system there has a timer. */
KIN_API kin_status kin_run_phase(kin_world *world, const char *phase, double dt, void *argument);

/*
 * Without a handler, a system's failure ends the frame or phase, which returns KIN_ERR_HOOK. With one, that system
 * pauses and the others go on, unless the handler itself returns a failure. `system` is NULL when the failure is that
 * of a job that belongs to none.
 */
typedef kin_status (*kin_system_error_fn)(void *context, const char *system, const char *message);
KIN_API kin_status kin_on_system_error(kin_world *world, kin_system_error_fn handler, void *context);

/* Asks whoever owns the loop to end it. */
KIN_API kin_status kin_quit(kin_world *world);
KIN_API bool kin_quitting(const kin_world *world);

/* How many frames have begun. */
KIN_API uint64_t kin_frame(const kin_world *world);

/* Its strings are valid until the system is declared again or removed. */
typedef struct kin_system_info {
    const char *name;
    const char *phase;
    uint64_t calls;
    double seconds; /* of all its calls, on the calling thread */
    bool enabled;
    bool paused;
} kin_system_info;

/* False if there is no such system. Indices count from 0, oldest system first. */
KIN_API bool kin_system_find(const kin_world *world, const char *name, kin_system_info *info);
KIN_API bool kin_system_at(const kin_world *world, size_t index, kin_system_info *info);

/* KIN_OK the first time that a world is given this key, and KIN_EXISTS ever after. Snapshots keep the keys. */
KIN_API kin_status kin_once(kin_world *world, const char *key);

#endif
