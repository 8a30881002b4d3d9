/*
 * Random numbers that are the same on every platform and with any number of threads, and that snapshots restore.
 *
 * Each system draws from its own sequence, which depends on the world's seed and the system's name. Code outside
 * systems shares one more sequence. Code that visits many entities can instead take a stream for each of them, whose
 * numbers do not depend on the order of the visits. The generator is Philox4x32-10. It is not meant for secrets.
 */
#ifndef KIN_RANDOM_H
#define KIN_RANDOM_H

#include "kin/jobs.h"
#include "kin/system.h"

/* Sets the seed, which is 0 in a new world, and starts every sequence again. */
KIN_API void kin_set_seed(kin_world *world, int64_t seed);

/* Returns the seed. */
KIN_API int64_t kin_seed(const kin_world *world);

/*
 * These draw the next number of the running system's sequence, or of the shared one: a float in [0, 1), or an integer
 * from `low` to `high`. They return KIN_ERR_ARGUMENT if `low` is above `high`, and KIN_ERR_SEALED inside a transaction
 * of declarations, a save or a load.
 */
KIN_API kin_status kin_random_float(kin_world *world, double *number);
KIN_API kin_status kin_random_integer(kin_world *world, int64_t low, int64_t high, int64_t *number);

/* A stream of numbers. It is a plain value that any thread may use, and a copy repeats the original's numbers. */
typedef struct kin_stream {
    uint64_t key;
    uint64_t id;
    uint64_t count; /* of the numbers drawn */
} kin_stream;

/* Draws a float in [0, 1). */
KIN_API double kin_stream_float(kin_stream *stream);

/* Draws an integer from `low` to `high`. `low` must not be above `high`. */
KIN_API int64_t kin_stream_integer(kin_stream *stream, int64_t low, int64_t high);

/*
 * Starts the entity's stream for this run of a system. Call it from `each_run`, parallel or not, once for each entity
 * that needs numbers. They are those that a script's `each` would draw.
 */
KIN_API kin_status kin_system_stream(const kin_system_call *call, kin_entity entity, kin_stream *stream);

/* Starts the entity's stream in a job. Returns KIN_ERR_ACCESS unless the job was scheduled with `draws`. */
KIN_API kin_status kin_task_stream(kin_task *task, kin_entity entity, kin_stream *stream);

#endif
