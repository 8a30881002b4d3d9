/* Seeded random numbers (SplitMix64), the same on every system. */
#include "support/test.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

kin_test_random kin_test_random_new(uint64_t seed) {
    const char *chosen = getenv("KIN_SEED");
    if (chosen) seed = strtoull(chosen, NULL, 10);
    printf("KIN_SEED=%" PRIu64 "\n", seed);
    fflush(stdout);
    return (kin_test_random){seed};
}

uint64_t kin_test_random_next(kin_test_random *random) {
    uint64_t bits = random->state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

uint32_t kin_test_random_below(kin_test_random *random, uint32_t bound) {
    return (uint32_t)((kin_test_random_next(random) >> 32) * bound >> 32);
}

double kin_test_random_unit(kin_test_random *random) {
    return (double)(kin_test_random_next(random) >> 11) * 0x1p-53;
}
