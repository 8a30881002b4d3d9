/* `position += velocity * dt` over bare float arrays: the limit for any ECS. Usage: native_move [ENTITIES] */
#include "kin/unstable/platform.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SAMPLES = 50,
    UPDATES_PER_SAMPLE = 10000000
};

static void move(size_t count, float *restrict x, float *restrict y, const float *restrict velocity_x,
                 const float *restrict velocity_y, float dt) {
    for (size_t i = 0; i < count; i++) {
        x[i] += velocity_x[i] * dt;
        y[i] += velocity_y[i] * dt;
    }
}

int main(int argc, char **argv) {
    size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) : 100000;
    float *columns = count > 0 ? calloc(count, 4 * sizeof *columns) : NULL;
    if (!columns) return fputs("usage: native_move [ENTITIES]\n", stderr), 2;
    for (size_t i = 0; i < 4 * count; i++)
        columns[i] = (float)(i % 7);

    /* Called through a volatile pointer, so that the compiler cannot merge the passes. */
    void (*volatile pass)(size_t, float *, float *, const float *, const float *, float) = move;
    size_t passes = UPDATES_PER_SAMPLE / count + 1;
    double best = 1e9;
    for (int sample = 0; sample < SAMPLES; sample++) {
        double start = kin_clock_seconds();
        for (size_t i = 0; i < passes; i++)
            pass(count, columns, columns + count, columns + 2 * count, columns + 3 * count, 0.5F);
        double seconds = kin_clock_seconds() - start;
        if (seconds < best) best = seconds;
    }
    printf("%.2f ns/entity\n", best * 1e9 / (double)(passes * count));
    free(columns);
    return 0;
}
