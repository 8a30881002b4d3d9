/*
 * Saves and loads entities that have a Position, a Velocity and a parent, beside a memcpy of the snapshot into fresh
 * memory. Each row has a process of its own and frees nothing between repeats, so that all three pay for their pages.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "kin/kin.h"

enum {
    REPEATS = 4,
    SMALL = 100000,
    LARGE = 1000000
};

static void must(bool succeeded) {
    if (succeeded) return;
    fputs("the benchmark failed\n", stderr);
    exit(1);
}

static kin_world *new_world(void) {
    static const kin_field_desc xy[] = {{.name = "x", .scalar = KIN_F32}, {.name = "y", .scalar = KIN_F32}};
    static const kin_type_desc types[] = {
        {.name = "Position", .fields = xy, .field_count = 2},
        {.name = "Velocity", .fields = xy, .field_count = 2},
        {.name = "Parent", .kind = KIN_LINK, .rules = {"Children", KIN_TARGET_DESTROY, .acyclic = true}},
        {.name = "Children", .kind = KIN_LINKS},
    };
    kin_world *world;
    kin_type type;
    must(kin_world_new(NULL, &world) == KIN_OK);
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        must(kin_declare(world, &types[i], &type) == KIN_OK);
    return world;
}

/* The shape of the tree: ten children to each parent, one to each (which makes the most lists), or random parents. */
typedef enum shape {
    WIDE,
    CHAIN,
    RANDOM,
    SHAPE_COUNT
} shape;
static const char *const shape_names[] = {"wide", "chain", "random"};

static size_t parent_of(size_t child, shape tree) {
    if (tree == RANDOM) return (size_t)((child * UINT64_C(0x9e3779b97f4a7c15) >> 32) % child);
    return (child - 1) / (tree == WIDE ? 10 : 1);
}

/* One tree, in which every entity but the root has a parent. */
static void populate(kin_world *world, size_t count, shape tree) {
    static kin_entity ids[LARGE];
    const float position[] = {1, 2}, velocity[] = {3, 4};
    const kin_value values[] = {{kin_type_find(world, "Position"), .data = position, sizeof position},
                                {kin_type_find(world, "Velocity"), .data = velocity, sizeof velocity}};
    kin_type parent = kin_type_find(world, "Parent");
    must(kin_spawn_many(world, count, values, 2, 0, ids) == KIN_OK);
    for (size_t i = 1; i < count; i++)
        must(kin_link_add(world, ids[i], parent, ids[parent_of(i, tree)], 0) == KIN_OK);
}

static double cpu_seconds(void) {
    return (double)clock() / CLOCKS_PER_SEC;
}

static void keep_least(double *least, double start) {
    double seconds = cpu_seconds() - start;
    if (*least == 0 || seconds < *least) *least = seconds;
}

static void measure(size_t count, shape tree) {
    kin_world *source = new_world(), *loaded[REPEATS];
    kin_snapshot snapshots[REPEATS] = {{0}};
    void *copies[REPEATS];
    double copy = 0, save = 0, load = 0;
    populate(source, count, tree);
    for (int i = 0; i < REPEATS; i++) {
        double start = cpu_seconds();
        must(kin_save(source, NULL, &snapshots[i]) == KIN_OK);
        keep_least(&save, start);

        start = cpu_seconds();
        must((copies[i] = malloc(snapshots[i].size)) != NULL);
        memcpy(copies[i], snapshots[i].bytes, snapshots[i].size);
        keep_least(&copy, start);

        loaded[i] = new_world();
        start = cpu_seconds();
        must(kin_load(loaded[i], copies[i], snapshots[i].size, NULL) == KIN_OK);
        keep_least(&load, start);
    }
    must(kin_world_count(loaded[0]) == count && kin_world_validate(loaded[0]) == KIN_OK);
    double each = 1e9 / (double)count;
    printf("%9lu %7s %7.1f %9.1f %9.1f %9.1f %7.1f %7.1f\n", (unsigned long)count, shape_names[tree],
           (double)snapshots[0].size / (double)count, copy * each, save * each, load * each, save / copy, load / copy);
    for (int i = 0; i < REPEATS; i++) {
        kin_snapshot_free(source, &snapshots[i]);
        kin_world_free(loaded[i]);
        free(copies[i]);
    }
    kin_world_free(source);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--row") == 0) {
        unsigned long row = strtoul(argv[2], NULL, 10);
        measure(row % 2 ? LARGE : SMALL, (shape)(row / 2 % SHAPE_COUNT));
        return 0;
    }
    printf("%9s %7s %7s %9s %9s %9s %7s %7s\n", "entities", "tree", "bytes", "memcpy ns", "save ns", "load ns",
           "save x", "load x");
    for (int row = 0; row < 2 * SHAPE_COUNT; row++) {
        char command[4096];
        (void)snprintf(command, sizeof command, "\"%s\" --row %d", argv[0], row);
        must(fflush(stdout) == 0 && system(command) == 0);
    }
    return 0;
}
