/* A small world with every kind of type and link rule, for the snapshot tests and the fuzzer. */
#ifndef KIN_TESTS_SUPPORT_SCENE_H
#define KIN_TESTS_SUPPORT_SCENE_H

#include "kin/kin.h"
#include "kin/unstable/snapshot_host.h"

/* How the types are declared. */
enum {
    KIN_SCENE_HOOKED = 1, /* with on_load and on_unload */
    KIN_SCENE_REVISED = 2 /* as a later version of the game would: other fields, a migration, stricter rules */
};

typedef struct kin_scene {
    kin_world *world;
    kin_type position, name, tag, thing, path, parent, children, spouse, likes, liked_by, owns, sees, knows;
    kin_entity entities[12]; /* entity i lies in cluster i % 3 */
    long objects;            /* how many the world holds */
    long loads, unloads;     /* calls of the hooks */
    uint32_t tables;         /* how many tables the current save has written */
    uint32_t instances;      /* how many instances the current save has written */
    kin_snapshot_host host;  /* saves odd objects as tables, and loads any datum */
} kin_scene;

/* The functions that set up and save a scene abort if a call to kin fails. */
void kin_scene_open(kin_scene *scene, const kin_world_desc *desc, unsigned flags);
void kin_scene_populate(kin_scene *scene);

/* Unloads cluster 1, and then destroys and relinks some of what its entities are linked with. */
void kin_scene_stream_out(kin_scene *scene, kin_snapshot *cluster);

void kin_scene_save(kin_scene *scene, kin_snapshot *snapshot);

/* Returns whether saving the world gives exactly `snapshot`. */
bool kin_scene_equals(kin_scene *scene, const kin_snapshot *snapshot);

/* Frees the world, and aborts if an object was not released. */
void kin_scene_close(kin_scene *scene);

/* Calls `take` with each snapshot that fuzzing starts from. */
void kin_scene_seeds(void (*take)(void *context, const uint8_t *bytes, size_t size), void *context);

/*
 * Gives arbitrary bytes a valid header, loads them into a scene, and returns the load's status. The header's reserved
 * word picks the options. Aborts if an accepted load leaves an invalid world, or a refused load changes the world.
 */
kin_status kin_scene_try(const uint8_t *bytes, size_t size);

#define KIN_SCENE_OPTIONS_AT 12

#endif
