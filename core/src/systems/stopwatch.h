/*
 * The clock behind the systems' `seconds`. Reading the system's clock twice costs as much as a small system's whole
 * run, so on x86-64 the processor's own counter takes over once its rate has been measured.
 */
#ifndef KIN_SYSTEMS_STOPWATCH_H
#define KIN_SYSTEMS_STOPWATCH_H

#include <stdint.h>

/* Start it zeroed. */
typedef struct kin_stopwatch {
    double seconds_per_tick; /* 0 until it is known */
    double origin_seconds;   /* a reading of the system's clock */
    uint64_t origin_ticks;   /* the counter at that time */
    uint64_t origin_error;   /* how many ticks that reading took */
} kin_stopwatch;

/* 0 where there is no counter. */
static inline uint64_t kin_stopwatch_ticks(void) {
#if defined(__x86_64__) && defined(__GNUC__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Reads the system's clock, and sets the counter's rate as soon as it can be told precisely. */
double kin_stopwatch_calibrate(kin_stopwatch *watch);

/* Seconds from an arbitrary start. A reading may be slightly below the previous one. */
static inline double kin_stopwatch_read(kin_stopwatch *watch) {
    if (watch->seconds_per_tick == 0) return kin_stopwatch_calibrate(watch);
    int64_t ticks = (int64_t)(kin_stopwatch_ticks() - watch->origin_ticks);
    return watch->origin_seconds + (double)ticks * watch->seconds_per_tick;
}

#endif
