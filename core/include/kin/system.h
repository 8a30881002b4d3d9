/* Systems: named pieces of work that run in order, phase by phase, once a frame or on a timer. */
#ifndef KIN_SYSTEM_H
#define KIN_SYSTEM_H

#include "kin/commands.h"
#include "kin/query.h"

/* The phases that kin_update runs, in this order. kin_run_phase runs any other, and kin/phase.h adds to these. */
#define KIN_PRE_UPDATE "pre_update"
#define KIN_UPDATE "update"
#define KIN_POST_UPDATE "post_update"

#define KIN_DEFAULT_MAX_STEPS 8

/* The arguments of a system's callback, which are valid until the callback returns. */
typedef struct kin_system_call {
    kin_world *world;
    const char *name;
    const char *phase;
    kin_query query; /* made from the system's terms */
    double dt;       /* 0 for `destroy`, `reload` and `finish` */
    void *argument;  /* what kin_run_phase was given; NULL otherwise */
} kin_system_call;

/* A system's callbacks. Any status but KIN_OK means that the system failed; see kin_on_system_error. */
typedef kin_status (*kin_system_fn)(void *context, const kin_system_call *call);
typedef kin_status (*kin_system_run_fn)(void *context, const kin_system_call *call, const kin_run *run);

/* Describes a system. Every member but `name` is optional. */
typedef struct kin_system_desc {
    const char *name;
    const char *phase; /* default: KIN_UPDATE */

    const kin_term *terms;
    size_t term_count;
    const kin_type *required; /* unless some entity has each of these, the system is skipped and its timer stops */
    size_t required_count;

    /* The systems that this one runs before and after. Unknown names and systems of other phases are ignored. */
    const char *const *before;
    size_t before_count;
    const char *const *after;
    size_t after_count;

    double every;       /* an interval: runs when due, at most once a frame; `dt` is the time since the last run */
    double fixed;       /* a fixed step: runs as many times as are due, with this `dt` */
    uint32_t max_steps; /* the most `fixed` steps in one frame; extra time is dropped. Default: KIN_DEFAULT_MAX_STEPS */

    kin_system_fn init;         /* before its first run */
    kin_system_fn update;       /* at each run */
    kin_system_run_fn each_run; /* after `update`, as kin_query_each_run would call it */
    bool parallel;              /* `each_run` is a parallel job, complete by the end of the phase */
    kin_system_fn finish;       /* after each run, even a failed one; see kin_system_defer */
    kin_system_fn reload;       /* after this declaration has replaced another, unless `init` has yet to run */
    kin_system_fn destroy;      /* on removal or kin_world_close, unless `init` has yet to run */

    void *context;
    /* Called when kin no longer needs `context`, unless kin_system_declare refused the system. It may not call kin. */
    void (*release)(void *context);

    bool transient; /* snapshots hold nothing of the system, and a load leaves its state alone */

    /*
     * A query with KIN_TERM_CHANGED and a baseline, which the callbacks walk in place of `terms`. The system shares
     * that baseline's memory as its own, so that it is saved with the system and stays when that is declared again.
     */
    const kin_query *own_query;
} kin_system_desc;

/*
 * Declares a system, copying all that `desc` points to. Declaring a name again replaces the declaration, resumes a
 * system that a failure has paused, and keeps the system's place in the order, its timer and its statistics. A system
 * declared during a phase first runs in a later one. Returns KIN_ERR_CYCLE if no order satisfies `before` and `after`.
 */
KIN_API kin_status kin_system_declare(kin_world *world, const kin_system_desc *desc);

/* Removes the system. Returns KIN_MISSING if there is no such system. */
KIN_API kin_status kin_system_remove(kin_world *world, const char *name);

/*
 * Enables or disables the system. Enabling also resumes a system that a failure has paused (see kin_system_error_fn).
 * Returns KIN_MISSING if there is no such system.
 */
KIN_API kin_status kin_system_enable(kin_world *world, const char *name, bool enabled);

/* Records a message for the system's failure, and returns the status that the callback should return. */
KIN_API kin_status kin_system_fail(const kin_system_call *call, const char *message);

/*
 * Delays the system's `finish` and the playback of its commands to the end of the phase. Call it from a system that
 * returns before a job that it scheduled has been completed.
 */
KIN_API void kin_system_defer(const kin_system_call *call);

/*
 * Returns the system's own command buffer, which is played back after `finish`. Returns NULL in a parallel `each_run`,
 * or if there is no memory.
 */
KIN_API kin_commands *kin_system_commands(const kin_system_call *call);

/*
 * Runs one frame: advances the world's time, plays back the buffers of kin_after that are due, and runs the built-in
 * and declared phases. Each phase ends by completing all jobs. It may not be called from a hook or a system.
 */
KIN_API kin_status kin_update(kin_world *world, double dt);

/* Runs one phase. A system may run a phase other than its own. `dt` may be NaN if no system in it has a timer. */
KIN_API kin_status kin_run_phase(kin_world *world, const char *phase, double dt, void *argument);

/*
 * Handles a system's failure. Without a handler, a failure ends the frame or phase, which returns KIN_ERR_HOOK. With
 * one, the failed system pauses and the others continue, unless the handler itself returns a failure. `system` is NULL
 * for the failure of a job that belongs to no system, or of a buffer of kin_after.
 */
typedef kin_status (*kin_system_error_fn)(void *context, const char *system, const char *message);

/* Sets the handler for the failures of systems. */
KIN_API kin_status kin_on_system_error(kin_world *world, kin_system_error_fn handler, void *context);

/* Asks the owner of the main loop to end it. */
KIN_API kin_status kin_quit(kin_world *world);

/* Returns whether kin_quit has been called. */
KIN_API bool kin_quitting(const kin_world *world);

/* Returns the number of frames that have begun. */
KIN_API uint64_t kin_frame(const kin_world *world);

/* A system's state. The strings are valid until the system is declared again or removed. */
typedef struct kin_system_info {
    const char *name;
    const char *phase;
    uint64_t calls;
    double seconds; /* the total time of its calls, on the calling thread */
    bool enabled;
    bool paused;
    bool transient;
} kin_system_info;

/* Fills `info` for the system with this name. Returns false if there is none. */
KIN_API bool kin_system_find(const kin_world *world, const char *name, kin_system_info *info);

/* Fills `info` for the system at `index`, counting from 0, oldest first. Returns false past the end. */
KIN_API bool kin_system_at(const kin_world *world, size_t index, kin_system_info *info);

/* Records a key in the world. Returns KIN_OK the first time, and KIN_EXISTS afterwards. Snapshots include the keys. */
KIN_API kin_status kin_once(kin_world *world, const char *key);

#endif
