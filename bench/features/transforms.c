/* Times the transform system against a plain loop over arrays in which each parent comes before its children. */
#include "kin/kin.h"
#include "kin/unstable/platform.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    NO_PARENT = -1
};

typedef struct scene {
    int count;
    kin_local_transform *locals;
    int *parents;
    float (*worlds)[16];
} scene;

typedef struct shape {
    const char *name;
    int fan_out;
    int tree_size;
    bool shuffled; /* kin gets the entities in a random order; the plain loop keeps its sorted one */
} shape;

static void *allocate(int count, size_t size) {
    void *block = calloc((size_t)count, size);
    if (!block) abort();
    return block;
}

static void check(kin_world *world, kin_status status) {
    if (status == KIN_OK) return;
    fprintf(stderr, "%s\n", world ? kin_world_error(world, status) : kin_status_text(status));
    exit(1);
}

/* One column of a matrix: `w` is 0 for an axis and 1 for the position. */
static inline void plain_column(const float *restrict above, float x, float y, float z, float w, float *restrict out) {
    if (!above) {
        out[0] = x, out[1] = y, out[2] = z, out[3] = w;
        return;
    }
    for (int row = 0; row < 4; row++) {
        float sum = above[row] * x + above[4 + row] * y + above[8 + row] * z;
        out[row] = w == 0 ? sum : sum + above[12 + row];
    }
}

static void plain_update(const scene *plain) {
    for (int i = 0; i < plain->count; i++) {
        kin_local_transform t = plain->locals[i];
        float k = 2 * t.scale / (t.qx * t.qx + t.qy * t.qy + t.qz * t.qz + t.qw * t.qw);
        float x = k * t.qx, y = k * t.qy, z = k * t.qz;
        const float *above = plain->parents[i] == NO_PARENT ? NULL : plain->worlds[plain->parents[i]];
        float *out = plain->worlds[i];
        plain_column(above, t.scale - y * t.qy - z * t.qz, x * t.qy + z * t.qw, x * t.qz - y * t.qw, 0, out);
        plain_column(above, x * t.qy - z * t.qw, t.scale - x * t.qx - z * t.qz, y * t.qz + x * t.qw, 0, out + 4);
        plain_column(above, x * t.qz + y * t.qw, y * t.qz - x * t.qw, t.scale - x * t.qx - y * t.qy, 0, out + 8);
        plain_column(above, t.x, t.y, t.z, 1, out + 12);
    }
}

static uint32_t next_random(uint32_t *state) {
    return (*state = *state * 1664525U + 1013904223U) >> 8;
}

static scene make_scene(int count, const shape *form) {
    scene plain = {count, allocate(count, sizeof *plain.locals), allocate(count, sizeof *plain.parents),
                   allocate(count, sizeof *plain.worlds)};
    uint32_t random = 1;
    for (int i = 0; i < count; i++) {
        int place = i % form->tree_size;
        plain.parents[i] = place == 0 ? NO_PARENT : i - place + (place - 1) / form->fan_out;
        plain.locals[i] = (kin_local_transform){.x = 1, .y = (float)(i % 7), .qw = 1, .scale = 1};
        kin_transform_rotate_x(&plain.locals[i], (float)(next_random(&random) % 628) / 100);
        kin_transform_rotate_y(&plain.locals[i], (float)(next_random(&random) % 628) / 100);
    }
    return plain;
}

typedef struct copy {
    kin_world *world;
    kin_transform_types types;
    kin_entity *ids;
} copy;

static copy copy_scene(const scene *plain, bool shuffled, uint32_t threads) {
    copy made = {.ids = allocate(plain->count, sizeof *made.ids)};
    check(NULL, kin_world_new(&(kin_world_desc){.threads = threads}, &made.world));
    check(made.world, kin_transform_install(made.world, &made.types));
    kin_value local = {.type = made.types.local_transform};
    check(made.world, kin_spawn_many(made.world, (size_t)plain->count, &local, 1, 0, made.ids));
    uint32_t random = 2;
    for (int i = plain->count - 1; shuffled && i > 0; i--) {
        uint32_t other = next_random(&random) % (uint32_t)(i + 1);
        kin_entity id = made.ids[i];
        made.ids[i] = made.ids[other];
        made.ids[other] = id;
    }
    for (int i = 0; i < plain->count; i++) {
        kin_entity parent = plain->parents[i] == NO_PARENT ? 0 : made.ids[plain->parents[i]];
        kin_value values[] = {{.type = local.type, .data = &plain->locals[i], .size = sizeof *plain->locals},
                              {.type = made.types.parent, .data = &parent, .size = sizeof parent}};
        check(made.world, kin_set(made.world, made.ids[i], values, 2));
    }
    return made;
}

/* Checks that kin and the plain loop computed the same, since their times are not comparable otherwise. */
static void compare(const scene *plain, const copy *made) {
    for (int i = 0; i < plain->count; i++) {
        float matrix[16];
        check(made->world, kin_get(made->world, made->ids[i], made->types.local_to_world, matrix, sizeof matrix));
        for (int j = 0; j < 16; j++) {
            if (fabsf(matrix[j] - plain->worlds[i][j]) <= 1e-2F) continue;
            fprintf(stderr, "entity %d has %g at %d, not %g\n", i, matrix[j], j, plain->worlds[i][j]);
            exit(1);
        }
    }
}

/* Returns the best time of a frame, in ns per entity: kin's on that many threads, or the plain loop's for 0. */
static double measure(const scene *plain, bool shuffled, uint32_t threads, int frames) {
    copy made = threads ? copy_scene(plain, shuffled, threads) : (copy){0};
    double least = INFINITY;
    for (int frame = 0; frame < frames; frame++) {
        double start = kin_clock_seconds();
        if (made.world) {
            check(made.world, kin_transform_update(made.world));
        } else {
            plain_update(plain);
        }
        least = fmin(least, kin_clock_seconds() - start);
    }
    if (made.world) compare(plain, &made);
    kin_world_free(made.world);
    free(made.ids);
    return least * 1e9 / plain->count;
}

int main(int argc, char **argv) {
    static const shape shapes[] = {{"roots alone", 1, 1, false},
                                   {"trees, fan-out 10", 10, 1111, false},
                                   {"the same, shuffled", 10, 1111, true},
                                   {"trees, fan-out 2", 2, 63, false},
                                   {"chains of 100", 1, 100, false}};
    int count = argc > 1 ? atoi(argv[1]) : 100000;
    /* On a busy machine it takes thousands of frames to meet one in which two cores are free. */
    int frames = argc > 2 ? atoi(argv[2]) : 300;
    if (count <= 0 || frames <= 0) {
        fprintf(stderr, "usage: transforms [ENTITIES [FRAMES]]\n");
        return 2;
    }
    printf("ns for each of %d entities, least of %d frames\n", count, frames);
    printf("%-20s %8s %8s %8s %10s\n", "", "plain C", "kin", "ratio", "2 threads");
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        scene plain = make_scene(count, &shapes[i]);
        double loop = measure(&plain, false, 0, frames);
        double one = measure(&plain, shapes[i].shuffled, 1, frames);
        double two = measure(&plain, shapes[i].shuffled, 2, frames);
        printf("%-20s %8.2f %8.2f %8.2f %10.2f\n", shapes[i].name, loop, one, one / loop, two);
        free(plain.locals);
        free(plain.parents);
        free(plain.worlds);
    }
    return 0;
}
