/*
 * Saves and loads entities that have a Position, a Velocity and a parent, beside a memcpy of the snapshot into fresh
 * memory. Nothing is freed between repeats, so that each of the three pays for its own pages.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kin/kin.h"
#include "kin/unstable/platform.h"

enum {
    REPEATS = 4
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

/* One tree, in which every entity but the root has a parent. */
static void populate(kin_world *world, size_t count, size_t children) {
    const float position[] = {1, 2}, velocity[] = {3, 4};
    const kin_value values[] = {{kin_type_find(world, "Position"), .data = position, sizeof position},
                                {kin_type_find(world, "Velocity"), .data = velocity, sizeof velocity}};
    kin_type parent = kin_type_find(world, "Parent");
    kin_entity *ids = malloc(count * sizeof *ids);
    must(ids && kin_spawn_many(world, count, values, 2, 0, ids) == KIN_OK);
    for (size_t i = 1; i < count; i++)
        must(kin_link_add(world, ids[i], parent, ids[(i - 1) / children], 0) == KIN_OK);
    free(ids);
}

static void keep_least(double *least, double start) {
    double seconds = kin_clock_seconds() - start;
    if (*least == 0 || seconds < *least) *least = seconds;
}

/* What the repeats of all rows have allocated. */
static struct held {
    kin_world *source, *loaded[REPEATS];
    kin_snapshot snapshots[REPEATS];
    void *copies[REPEATS];
} rows[4];

static void measure(struct held *held, size_t count, size_t children) {
    double copy = 0, save = 0, load = 0;
    held->source = new_world();
    populate(held->source, count, children);
    for (int i = 0; i < REPEATS; i++) {
        kin_snapshot *snapshot = &held->snapshots[i];
        double start = kin_clock_seconds();
        must(kin_save(held->source, NULL, snapshot) == KIN_OK);
        keep_least(&save, start);

        start = kin_clock_seconds();
        must((held->copies[i] = malloc(snapshot->size)) != NULL);
        memcpy(held->copies[i], snapshot->bytes, snapshot->size);
        keep_least(&copy, start);

        held->loaded[i] = new_world();
        start = kin_clock_seconds();
        must(kin_load(held->loaded[i], held->copies[i], snapshot->size, NULL) == KIN_OK);
        keep_least(&load, start);
    }
    must(kin_world_count(held->loaded[0]) == count && kin_world_validate(held->loaded[0]) == KIN_OK);
    double each = 1e9 / (double)count;
    printf("%9lu %9lu %7.1f %9.1f %9.1f %9.1f %7.1f %7.1f\n", (unsigned long)count, (unsigned long)children,
           (double)held->snapshots[0].size / (double)count, copy * each, save * each, load * each, save / copy,
           load / copy);
}

int main(void) {
    printf("%9s %9s %7s %9s %9s %9s %7s %7s\n", "entities", "children", "bytes", "memcpy ns", "save ns", "load ns",
           "save x", "load x");
    measure(&rows[0], 100000, 10);
    measure(&rows[1], 1000000, 10);
    measure(&rows[2], 100000, 1);
    measure(&rows[3], 1000000, 1);
    for (struct held *held = rows; held != rows + 4; held++) {
        for (int i = 0; i < REPEATS; i++) {
            kin_snapshot_free(held->source, &held->snapshots[i]);
            kin_world_free(held->loaded[i]);
            free(held->copies[i]);
        }
        kin_world_free(held->source);
    }
    return 0;
}
