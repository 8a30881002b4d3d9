/* Measures the rate of the processor's counter against the operating system's clock. */
#include "systems/stopwatch.h"

#include "kin/unstable/platform.h"

/* The rate is measured over an interval this many times as long as the two clock readings at its ends took. */
enum {
    PRECISION = 10000
};

double kin_stopwatch_calibrate(kin_stopwatch *watch) {
    uint64_t ticks = kin_stopwatch_ticks();
    double seconds = kin_clock_seconds();
    uint64_t error = kin_stopwatch_ticks() - ticks;
    bool has_origin = watch->origin_ticks != 0 && ticks > watch->origin_ticks;
    bool is_precise =
        has_origin && (double)(ticks - watch->origin_ticks) > PRECISION * ((double)error + (double)watch->origin_error);
    if (is_precise) watch->seconds_per_tick = (seconds - watch->origin_seconds) / (double)(ticks - watch->origin_ticks);
    /*
     * The origin is the clock reading from which the rate is measured. A reading that took long, as when the thread was
     * interrupted, is imprecise, so one that took under a quarter of the time replaces it.
     */
    if (is_precise || !has_origin || error < watch->origin_error / 4) {
        watch->origin_seconds = seconds;
        watch->origin_ticks = ticks;
        watch->origin_error = error;
    }
    return seconds;
}
