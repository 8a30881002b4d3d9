/*
 * The clock that measures the systems' `seconds`. Reading the operating system's clock twice costs as much as running a
 * small system, so on x86-64 the processor's counter is used once its rate has been measured.
 */
#ifndef KIN_SYSTEMS_STOPWATCH_H
#define KIN_SYSTEMS_STOPWATCH_H

#include <stdint.h>

/* Initialise a stopwatch to zero. */
typedef struct kin_stopwatch {
    double seconds_per_tick; /* 0 until the rate has been measured */
    double origin_seconds;   /* a reading of the operating system's clock */
    uint64_t origin_ticks;   /* the counter at that time */
    uint64_t origin_error;   /* how many ticks that reading took */
} kin_stopwatch;

/* Returns the processor's counter, or 0 on a platform without one. */
static inline uint64_t kin_stopwatch_ticks(void) {
#if defined(__x86_64__) && defined(__GNUC__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Returns the operating system's time, and sets the counter's rate once enough time has passed to measure it. */
double kin_stopwatch_calibrate(kin_stopwatch *watch);

/* Returns the seconds since an arbitrary start. A reading may be slightly below the previous one. */
static inline double kin_stopwatch_read(kin_stopwatch *watch) {
    if (watch->seconds_per_tick == 0) return kin_stopwatch_calibrate(watch);
    int64_t ticks = (int64_t)(kin_stopwatch_ticks() - watch->origin_ticks);
    return watch->origin_seconds + (double)ticks * watch->seconds_per_tick;
}

#endif
