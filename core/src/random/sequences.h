/* A world's random sequences: one for each name of a system that has drawn, and one for all other code. */
#ifndef KIN_RANDOM_SEQUENCES_H
#define KIN_RANDOM_SEQUENCES_H

#include "kin/unstable/draws.h"
#include "world/world_state.h"

/* How far a sequence has got. This and the seed are all that a snapshot needs. */
typedef struct kin_sequence_position {
    uint64_t draws; /* outside walks */
    uint64_t walks; /* the number of keys that walks and jobs have used up */
} kin_sequence_position;

/* A sequence outlives its system, so that a system that is removed and declared again does not repeat its numbers. */
typedef struct kin_sequence {
    kin_sequence_position position;
    uint64_t name_hash;
    uint64_t key;      /* of the draws outside walks */
    uint64_t reserved; /* the keys below this number may be in use by pending jobs */
    size_t job_count;  /* of pending jobs that have reserved a key */
    bool staged;       /* only a load in progress knows of it */
    char name[];       /* "" for the sequence of the code outside systems */
} kin_sequence;

/* The key that a job has been given. Whether the job draws is known only when it has run. */
typedef struct kin_key_reservation {
    kin_sequence *sequence;
    uint64_t number;
    uint64_t key;
} kin_key_reservation;

/* Reserves the next key of the running system's sequence. */
kin_status kin_random_reserve_key(kin_world *world, kin_key_reservation *reservation);

/* Ends a reservation. Unless the key is `used`, a later walk may get it. */
void kin_random_release_key(const kin_key_reservation *reservation, bool used);

/* Returns the sequence at an index in strcmp order, or NULL past the last. */
const kin_sequence *kin_random_sequence_at(const kin_world *world, size_t index);

typedef struct kin_staged_position {
    kin_sequence *sequence;
    kin_sequence_position position;
} kin_staged_position;

/* The seed and the positions that a load has read but not yet applied. Initialise it to zero. */
typedef struct kin_staged_random {
    int64_t seed;
    KIN_ARRAY(kin_staged_position) positions;
} kin_staged_random;

kin_status kin_random_stage(kin_world *world, kin_staged_random *staged, const char *name,
                            kin_sequence_position position);

/* Frees `staged`. With `commit` it first sets the seed and the positions, and starts all other sequences again. */
void kin_random_finish_load(kin_world *world, kin_staged_random *staged, bool commit);

#endif
