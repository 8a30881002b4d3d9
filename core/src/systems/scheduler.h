/* The scheduler's state, which its files share. */
#ifndef KIN_SYSTEMS_SCHEDULER_H
#define KIN_SYSTEMS_SCHEDULER_H

#include "kin/jobs.h"
#include "kin/unstable/systems.h"
#include "systems/progress.h"
#include "world/world.h"

/* A kin_system_desc and all that it points to, in one allocation. */
typedef struct kin_declaration {
    kin_system_desc desc;
    kin_query query;
    uint64_t group; /* with `serial`, its place in declaration order */
    uint64_t serial;
    size_t size;
    struct kin_declaration *next_retired;
} kin_declaration;

/* What a callback's kin_system_call really is. */
typedef struct kin_invocation {
    kin_system_call call;
    struct kin_system *system; /* NULL on worker threads */
    const kin_declaration *declaration;
    bool deferring;
} kin_invocation;

typedef struct kin_system {
    kin_declaration *declaration;
    kin_declaration *committed;      /* what an abort goes back to; NULL while the system is new */
    const kin_declaration *deferred; /* whose `finish` waits for the end of the phase */
    kin_commands *commands;
    kin_job job;         /* of a parallel `each_run` */
    kin_job last_job;    /* by the end of its run, if that is deferred */
    kin_job earlier_job; /* the last before its run began */
    kin_invocation job_invocation;
    uint64_t name_hash;
    kin_timer timer;
    uint64_t calls;
    double seconds;
    bool enabled, was_enabled;
    bool paused, was_paused;
    bool removed, was_removed;
    bool initialised; /* an `init` has succeeded */
    bool running;
    bool owes_reload;
    bool owes_destroy;
} kin_system;

typedef KIN_ARRAY(kin_system *) kin_system_array;

/* While `depth` is above 0 nothing is freed and `order` keeps its items, so callbacks may change any system. */
typedef struct kin_scheduler {
    kin_system_array systems; /* oldest first */
    kin_system_array order;
    kin_declaration *retired;
    kin_key_array once_keys; /* sorted */
    kin_system_error_fn on_error;
    void *error_context;
    uint64_t frame;
    uint64_t last_group;
    uint32_t depth;
    bool batching;
    bool changed; /* since the last sweep */
    bool sorted;  /* `order` is up to date, but for what has changed */
    bool quitting, was_quitting;
} kin_scheduler;

/* The first failure that no handler took. */
typedef struct kin_outcome {
    bool failed;
    char message[KIN_ERROR_SIZE];
} kin_outcome;

static inline kin_scheduler *kin_scheduler_of(const kin_world *world) {
    return world->parts[KIN_PART_SYSTEMS].state;
}

static inline bool kin_has_timer(const kin_system_desc *desc) {
    return desc->every > 0 || desc->fixed > 0;
}

/* Makes it on first use; NULL if there is no memory. */
kin_scheduler *kin_scheduler_need(kin_world *world);

/* NULL if there is none, or it has been removed. */
kin_system *kin_scheduler_find(const kin_world *world, const char *name);

/* Once no callback is running: frees what was removed or replaced, and drops the order. */
void kin_scheduler_sweep(kin_world *world);

kin_status kin_declaration_new(kin_world *world, const kin_system_desc *desc, kin_declaration **declaration);

/* Fills `order`, which no phase may be walking. */
kin_status kin_scheduler_sort(kin_world *world);

/* One run of a system, whose failure goes to the handler or else to `outcome`. */
void kin_system_run(kin_world *world, kin_system *system, double dt, void *argument, kin_outcome *outcome);

/* Ends a run that was deferred, if there is one. */
void kin_system_settle(kin_world *world, kin_system *system, kin_outcome *outcome);

/* Runs `destroy` or `reload`, and plays back the commands that it recorded. */
void kin_system_notify(kin_world *world, kin_system *system, kin_system_fn callback, kin_outcome *outcome);

/* Completes the jobs that belong to no system. */
void kin_scheduler_complete(kin_world *world, kin_outcome *outcome);

kin_status kin_outcome_status(kin_world *world, const kin_outcome *outcome);

#endif
