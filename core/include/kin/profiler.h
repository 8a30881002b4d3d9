/* Tells a profiler, such as Tracy, when each piece of work begins and ends. */
#ifndef KIN_PROFILER_H
#define KIN_PROFILER_H

#include "kin/world.h"

/* Later releases may add kinds. */
typedef enum kin_zone_kind {
    KIN_ZONE_SYSTEM, /* one run of a system. The completion of its job, later in the phase, is another zone */
    KIN_ZONE_JOB,    /* one thread's share of a job */
    KIN_ZONE_RELOAD, /* loading or reloading scripts; the name is the path of the first */
    KIN_ZONE_COMPILE /* compiling a Lua function on the world's thread; the name is its file and line */
} kin_zone_kind;

typedef struct kin_zone {
    kin_zone_kind kind;
    const char *name; /* valid only during the call */
    uint32_t thread;  /* as kin_task_thread numbers it; the world's own thread is 0 */
} kin_zone;

/*
 * Each `begin` has one `end` on the same thread, which gets what `begin` returned, and a thread's zones nest. Worker
 * threads call both at the same time as the world's thread. Neither may call kin.
 */
typedef struct kin_profiler {
    uint64_t (*begin)(void *context, const kin_zone *zone);
    void (*end)(void *context, uint64_t token, uint32_t thread);
    void *context;
} kin_profiler;

/* Sets the world's profiler, or removes it if `profiler` is NULL. Inside a zone it returns KIN_ERR_BUSY. */
KIN_API kin_status kin_world_set_profiler(kin_world *world, const kin_profiler *profiler);

#endif
