/* The scheduler's state, which its files share. */
#ifndef KIN_SYSTEMS_SCHEDULER_H
#define KIN_SYSTEMS_SCHEDULER_H

#include "kin/changes.h"
#include "kin/jobs.h"
#include "kin/unstable/system_changes.h"
#include "systems/progress.h"
#include "systems/stopwatch.h"
#include "world/world_state.h"

typedef struct kin_system kin_system;
typedef struct kin_declaration kin_declaration;
typedef struct kin_frame_plan kin_frame_plan;
typedef KIN_ARRAY(kin_system *) kin_system_array;

/* Says whether a rule comes from a system's `before` or its `after`, or in which direction to search from a system. */
typedef enum kin_direction {
    KIN_BEFORE,
    KIN_AFTER
} kin_direction;

/* One item of a declaration's `before` or `after`. */
typedef struct kin_order_rule {
    kin_declaration *owner;
    struct kin_schedule_name *target;
    struct kin_order_rule *previous, *next; /* in the target's `mentions` */
} kin_order_rule;

/* A phase exists while some declaration names it. */
typedef struct kin_phase {
    struct kin_schedule_name *name;
    struct kin_phase *previous, *next;
    kin_declaration *first, *last; /* in order of creation, including replaced and removed declarations */
    size_t declaration_count;
    kin_system_array order;  /* has capacity for every declaration, so that a world at its memory limit can run */
    const kin_system *timed; /* the first system in `order` that has a timer */
    kin_system *first_deferred, *last_deferred;
    uint64_t checked; /* the scheduler's `mark` in the last kin_systems_check that found no cycle here */
    bool sorted;      /* `order` and `timed` are up to date */
    bool running;
} kin_phase;

/* An interned string that names a system or a phase, or occurs in a rule. */
typedef struct kin_schedule_name {
    struct kin_schedule_name *next; /* the next name with the same hash */
    size_t uses;
    kin_system *system; /* the system of this name, until its removal is committed */
    kin_phase *phase;
    kin_order_rule *mentions[2]; /* the rules that use this name, by kin_direction */
    struct kin_planned_phase *planned;
    char text[];
} kin_schedule_name;

/* A copy of a kin_system_desc and its arrays, in one allocation. */
struct kin_declaration {
    kin_system_desc desc;
    kin_query query;
    kin_baseline baseline; /* of `query`, or shared with `desc.own_query` */
    kin_system *system;
    kin_schedule_name *name;
    kin_phase *phase;
    kin_declaration *previous, *next; /* in the phase's list */
    kin_order_rule *rules[2];         /* by kin_direction */
    size_t rule_count[2];
    uint64_t group; /* declaration order sorts by `group` and then by `serial` */
    uint64_t serial;
    size_t size;
    kin_declaration *next_retired;
    bool scripted; /* scripts may replace and remove the system */
};

/* One call of a system's callback. The kin_system_call that the callback receives is its first member. */
typedef struct kin_invocation {
    kin_system_call call;
    kin_system *system; /* NULL on worker threads */
    const kin_declaration *declaration;
    bool deferring;
    bool has_key; /* the walk of `each_run` has drawn, and has taken `key` */
    uint64_t key;
    kin_task *task; /* NULL unless `each_run` runs in a job */
} kin_invocation;

struct kin_system {
    kin_declaration *declaration;
    kin_declaration *committed;      /* what aborting a transaction restores; NULL until the first commit */
    const kin_declaration *deferred; /* the declaration whose `finish` runs at the end of the phase, or NULL */
    kin_commands *commands;
    kin_drawer drawer;
    kin_job job;         /* the job that runs a parallel `each_run` */
    kin_job last_job;    /* if `deferred`: the newest job that had been scheduled when the system's run ended */
    kin_job earlier_job; /* the last job scheduled before the system's run began */
    uint64_t calls;
    double seconds;
    bool enabled, was_enabled;
    bool paused, was_paused;
    bool removed, was_removed;
    bool initialised; /* an `init` has succeeded */
    bool running;
    bool touched;         /* the open transaction has changed the system */
    bool callback_queued; /* the system is in the scheduler's `to_notify` */

    kin_timer timer;
    double step_dt;
    uint32_t steps_left; /* the steps still due in this run of the phase */
    bool timer_advanced; /* the timer has advanced in this run of the phase */

    uint64_t age;
    kin_system *older, *newer;
    kin_system *next_deferred, *next_touched, *next_finished;
    uint64_t mark;           /* identifies the last cycle search that reached the system */
    kin_system *next_marked; /* the next system in that search's queue */
    size_t place;            /* the index in declaration order, while the phase is being sorted */
    kin_invocation job_invocation;
};

enum {
    KIN_BUILT_IN_PHASES = 3
};

/*
 * `depth` counts the phase runs and kin_systems_notify calls in progress. While it is above 0, no system or declaration
 * is freed, and a running phase keeps its `order`, so callbacks may change any system. `to_notify` and `by_name` have
 * capacity for every system.
 */
typedef struct kin_scheduler {
    kin_map names; /* hash -> a chain of kin_schedule_name */
    kin_phase *phases;
    kin_phase *built_in[KIN_BUILT_IN_PHASES]; /* NULL where no system uses one */
    kin_frame_plan *plan;                     /* NULL until a phase is declared */

    kin_system *oldest, *newest;
    size_t system_count; /* including removed systems that are not freed yet */
    kin_system *cursor;  /* the last result of kin_scheduler_at, or NULL */
    size_t cursor_index; /* how many systems older than `cursor` are not removed */
    kin_system_array by_name;
    bool by_name_sorted;

    kin_system *touched;
    kin_system_array to_notify; /* systems whose `destroy` or `reload` callback has yet to run */
    bool to_notify_sorted;
    kin_system *finished;     /* removed systems that kin_scheduler_sweep will free */
    kin_declaration *retired; /* declarations that kin_scheduler_sweep will free */

    kin_key_set once_keys;
    kin_stopwatch stopwatch;
    kin_system_error_fn on_error;
    void *error_context;
    uint64_t frame;
    uint64_t last_group;
    uint64_t mark;
    uint32_t depth;
    bool in_transaction;
    bool quitting, was_quitting;
} kin_scheduler;

/* The first failure of a system that no error handler dealt with. */
typedef struct kin_system_outcome {
    bool failed;
    char message[KIN_ERROR_SIZE];
} kin_system_outcome;

/* One run of a phase. */
typedef struct kin_phase_run {
    kin_world *world;
    kin_phase *phase;
    void *argument;
    kin_system_outcome *outcome;
    double now; /* the time at which the last system ended, or 0 if the clock must be read again */
} kin_phase_run;

static inline kin_scheduler *kin_scheduler_of(const kin_world *world) {
    return world->parts[KIN_PART_SYSTEMS].state;
}

static inline bool kin_has_timer(const kin_system_desc *desc) {
    return desc->every > 0 || desc->fixed > 0;
}

static inline bool kin_declaration_in_force(const kin_declaration *declaration) {
    return declaration->system->declaration == declaration && !declaration->system->removed;
}

/* Returns what the system's own query has seen, or NULL if it has none or snapshots leave it out. It accepts NULL. */
static inline struct kin_seen *kin_system_saved_seen(const kin_system *system) {
    return system && !system->removed && !system->declaration->desc.transient ? system->declaration->baseline.seen
                                                                              : NULL;
}

/* ---- Names and phases (system_names.c) ---- */

/* Returns the interned name, or NULL if no declaration uses the text. */
kin_schedule_name *kin_schedule_name_find(const kin_world *world, const char *text);

/* Finds or creates a name, and counts one more use of it. Returns NULL if there is no memory. */
kin_schedule_name *kin_schedule_name_use(kin_world *world, const char *text);
void kin_schedule_name_drop(kin_world *world, kin_schedule_name *name);

/* Adds a declaration to the named phase, which is created if needed. Returns false if there is no memory. */
bool kin_phase_join(kin_world *world, kin_declaration *declaration, const char *phase);
void kin_phase_leave(kin_world *world, kin_declaration *declaration);

/* ---- Declarations (declaration.c) ---- */

/* Returns whether these are valid names of systems or phases, and not too many. */
bool kin_schedule_are_names(const char *const *names, size_t count);

/* Checks and copies a descriptor. The caller must then set the declaration's `system`, or free the declaration. */
kin_status kin_declaration_new(kin_world *world, const kin_system_desc *desc, kin_declaration **declaration);

/* Frees a declaration without calling its `release`. */
void kin_declaration_free(kin_world *world, kin_declaration *declaration);

/* ---- The set of systems (system_registry.c, system_lifetime.c) ---- */

/* Returns the scheduler, and creates it on first use. Returns NULL if there is no memory. */
kin_scheduler *kin_scheduler_get_or_create(kin_world *world);

/* Returns the named system, or NULL if it does not exist or has been removed. */
kin_system *kin_scheduler_find(const kin_world *world, const char *name);

/* Returns the system at an index, counting from the oldest and skipping removed ones, or NULL past the last. */
kin_system *kin_scheduler_at(const kin_world *world, size_t index);

/* Returns the system whose name follows `previous` (NULL for the first) in strcmp order, or NULL. */
kin_system *kin_scheduler_next_by_name(const kin_world *world, const char *previous);

/* Adds a system that has no declaration yet. Returns NULL if there is no memory. */
kin_system *kin_system_new(kin_world *world);

/* Sets `removed`. Aborting the transaction can still undo this. */
void kin_system_set_removed(kin_scheduler *scheduler, kin_system *system, bool removed);

/* Removes a system permanently. If `notifies` is set, its `destroy` callback runs before it is freed. */
void kin_system_end(kin_scheduler *scheduler, kin_system *system, bool notifies);

/* Queues the system's `reload`, or its `destroy` if it is removed, for kin_systems_notify. */
void kin_system_queue_callback(kin_scheduler *scheduler, kin_system *system);

/* Queues a declaration for kin_scheduler_sweep to free. */
void kin_declaration_retire(kin_scheduler *scheduler, kin_declaration *declaration);

void kin_scheduler_free_garbage(kin_world *world);

/* Frees the systems and declarations that were removed or replaced, unless a callback or transaction is active. */
static inline void kin_scheduler_sweep(kin_world *world) {
    const kin_scheduler *scheduler = kin_scheduler_of(world);
    if ((scheduler->retired || scheduler->finished) && !scheduler->depth && !scheduler->in_transaction)
        kin_scheduler_free_garbage(world);
}

/* ---- Order (system_order.c) ---- */

/* Fills the `order` of a phase that is not running. */
kin_status kin_phase_sort(kin_world *world, kin_phase *phase);

/* Returns KIN_ERR_CYCLE, with a message that shows the cycle, if the phase cannot be sorted. */
kin_status kin_phase_check(kin_world *world, const kin_phase *phase);

/* ---- Running (invoke.c) ---- */

/* Runs a system once. A failure goes to the error handler, or to the run's outcome if it is not handled. */
void kin_system_run(kin_phase_run *run, kin_system *system, double dt);

/*
 * Finishes, in order, the systems that deferred their `finish` to the end of the phase: completes each system's job,
 * calls its `finish`, and plays back its commands.
 */
void kin_phase_finish_deferred(kin_phase_run *run);

/* Runs `destroy` or `reload`, and plays back the commands that it recorded. */
void kin_system_notify(kin_world *world, kin_system *system, kin_system_fn callback, kin_system_outcome *outcome);

/* Reports the failure of a buffer of kin_after, without a system's name. */
void kin_scheduler_report_delayed(kin_world *world, kin_status status, kin_system_outcome *outcome);

/* Completes all pending jobs. A failure is reported without a system's name. */
void kin_scheduler_complete(kin_world *world, kin_system_outcome *outcome);

static inline bool kin_scheduler_has_jobs(const kin_world *world) {
    return world->parts[KIN_PART_JOBS].state != NULL;
}

static inline kin_status kin_outcome_status(kin_world *world, const kin_system_outcome *outcome) {
    return outcome->failed ? kin_fail(world, KIN_ERR_HOOK, "%s", outcome->message) : KIN_OK;
}

#endif
