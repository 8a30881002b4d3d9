/* Finds the sequence of the running system, draws from it, and hands out its keys to walks and jobs. */
#include "random/sequences.h"

#include "base/philox.h"
#include "storage/ageing.h"

#include <inttypes.h>
#include <string.h>

/* Sorted by name. */
typedef KIN_ARRAY(kin_sequence *) sequences;

static sequences *sequences_of(const kin_world *world) {
    return world->parts[KIN_PART_RANDOM].state;
}

/* Key 0 serves the draws outside walks, and key n + 1 the walk with the number n. */
static uint64_t derive_key(const kin_world *world, const kin_sequence *sequence, uint64_t index) {
    return kin_philox((uint64_t)world->seed, (kin_philox_block){index, sequence->name_hash}).low;
}

static size_t size_of(const char *name) {
    return sizeof(kin_sequence) + strlen(name) + 1;
}

static void free_part(kin_world *world, void *state) {
    sequences *all = state;
    for (size_t i = 0; i < all->count; i++)
        kin_free(world, all->items[i], size_of(all->items[i]->name));
    KIN_RELEASE(world, *all);
    kin_free(world, all, sizeof *all);
}

/* Returns the position of the first sequence whose name is not below `name`. */
static size_t lower_bound(const sequences *all, const char *name) {
    size_t low = 0, high = all->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(all->items[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns NULL if there is no memory. A sequence that has to be created gets the flag `staged`. */
static kin_sequence *find_or_create(kin_world *world, const char *name, bool staged) {
    sequences *all = sequences_of(world);
    if (!all) {
        all = kin_alloc_zeroed(world, sizeof *all);
        if (!all) return NULL;
        world->parts[KIN_PART_RANDOM] = (kin_part){.state = all, .free = free_part};
    }
    size_t at = lower_bound(all, name);
    if (at < all->count && strcmp(all->items[at]->name, name) == 0) return all->items[at];
    kin_sequence *sequence = KIN_RESERVE(world, *all, 1) ? kin_alloc_zeroed(world, size_of(name)) : NULL;
    if (!sequence) return NULL;
    memcpy(sequence->name, name, strlen(name) + 1);
    sequence->name_hash = kin_hash_string(name);
    sequence->key = derive_key(world, sequence, 0);
    sequence->staged = staged;
    memmove(all->items + at + 1, all->items + at, (all->count++ - at) * sizeof(kin_sequence *));
    return all->items[at] = sequence;
}

static kin_status attach_sequence(kin_world *world, kin_drawer *drawer) {
    drawer->sequence = find_or_create(world, drawer->name, false);
    if (!drawer->sequence && kin_storage_reclaim(world)) drawer->sequence = find_or_create(world, drawer->name, false);
    return drawer->sequence ? KIN_OK : KIN_ERR_NOMEM;
}

/* Makes sure that the world's drawer has its sequence. A draw in a sealed world could not be undone. */
static inline kin_status begin_drawing(kin_world *world) {
    if (world->layout.guard & KIN_GUARD_SEALED) return kin_refuse(world, KIN_ERR_SEALED);
    return world->layout.drawer->sequence ? KIN_OK : attach_sequence(world, world->layout.drawer);
}

void kin_set_seed(kin_world *world, int64_t seed) {
    world->seed = seed;
    const sequences *all = sequences_of(world);
    for (size_t i = 0; all && i < all->count; i++) {
        all->items[i]->position = (kin_sequence_position){0};
        all->items[i]->key = derive_key(world, all->items[i], 0);
    }
}

int64_t kin_seed(const kin_world *world) {
    return world->seed;
}

double kin_stream_float(kin_stream *stream) {
    return kin_philox_to_float(kin_philox(stream->key, (kin_philox_block){stream->count++, stream->id}));
}

int64_t kin_stream_integer(kin_stream *stream, int64_t low, int64_t high) {
    const kin_philox_block bits = kin_philox(stream->key, (kin_philox_block){stream->count++, stream->id});
    return (int64_t)((uint64_t)low + kin_philox_to_integer(bits, (uint64_t)high - (uint64_t)low));
}

/* Returns a stream that is at the sequence's next number, and moves the sequence past that number. */
static kin_stream take_draw(kin_sequence *sequence) {
    return (kin_stream){sequence->key, 0, sequence->position.draws++};
}

kin_status kin_random_float(kin_world *world, double *number) {
    kin_status status = begin_drawing(world);
    if (status != KIN_OK) return status;
    kin_stream stream = take_draw(world->layout.drawer->sequence);
    *number = kin_stream_float(&stream);
    return KIN_OK;
}

kin_status kin_random_integer(kin_world *world, int64_t low, int64_t high, int64_t *number) {
    if (low > high) return kin_fail(world, KIN_ERR_ARGUMENT, "the range %" PRId64 "..%" PRId64 " is empty", low, high);
    kin_status status = begin_drawing(world);
    if (status != KIN_OK) return status;
    kin_stream stream = take_draw(world->layout.drawer->sequence);
    *number = kin_stream_integer(&stream, low, high);
    return KIN_OK;
}

static uint64_t next_walk_number(const kin_sequence *sequence) {
    return sequence->reserved > sequence->position.walks ? sequence->reserved : sequence->position.walks;
}

kin_status kin_random_peek_key(kin_world *world, uint64_t *key) {
    kin_status status = begin_drawing(world);
    if (status != KIN_OK) return status;
    const kin_sequence *sequence = world->layout.drawer->sequence;
    *key = derive_key(world, sequence, next_walk_number(sequence) + 1);
    return KIN_OK;
}

void kin_random_take_key(kin_world *world) {
    kin_sequence *sequence = world->layout.drawer->sequence;
    sequence->position.walks = next_walk_number(sequence) + 1;
}

kin_status kin_random_reserve_key(kin_world *world, kin_key_reservation *reservation) {
    kin_status status = kin_random_peek_key(world, &reservation->key);
    if (status != KIN_OK) return status;
    kin_sequence *sequence = reservation->sequence = world->layout.drawer->sequence;
    reservation->number = next_walk_number(sequence);
    sequence->reserved = reservation->number + 1;
    sequence->job_count++;
    return KIN_OK;
}

void kin_random_release_key(const kin_key_reservation *reservation, bool used) {
    kin_sequence *sequence = reservation->sequence;
    if (used && sequence->position.walks <= reservation->number) sequence->position.walks = reservation->number + 1;
    if (!used && sequence->reserved == reservation->number + 1) sequence->reserved--;
    if (--sequence->job_count == 0) sequence->reserved = 0;
}

const kin_sequence *kin_random_sequence_at(const kin_world *world, size_t index) {
    const sequences *all = sequences_of(world);
    return all && index < all->count ? all->items[index] : NULL;
}

kin_status kin_random_stage(kin_world *world, kin_staged_random *staged, const char *name,
                            kin_sequence_position position) {
    kin_staged_position item = {find_or_create(world, name, true), position};
    return item.sequence && KIN_SCRATCH_PUSH(world, staged->positions, item) ? KIN_OK : KIN_ERR_NOMEM;
}

/* Keeps or frees the sequences that a load has created. */
static void settle_staged(kin_world *world, sequences *all, bool keep) {
    size_t kept = 0;
    for (size_t i = 0; i < all->count; i++) {
        kin_sequence *sequence = all->items[i];
        if (sequence->staged && !keep) {
            kin_free(world, sequence, size_of(sequence->name));
        } else {
            sequence->staged = false;
            all->items[kept++] = sequence;
        }
    }
    all->count = kept;
    if (kept > 0) return;
    free_part(world, all);
    world->parts[KIN_PART_RANDOM] = (kin_part){0};
}

void kin_random_finish_load(kin_world *world, kin_staged_random *staged, bool commit) {
    if (commit) kin_set_seed(world, staged->seed);
    for (size_t i = 0; commit && i < staged->positions.count; i++)
        staged->positions.items[i].sequence->position = staged->positions.items[i].position;
    KIN_SCRATCH_RELEASE(world, staged->positions);
    if (sequences_of(world)) settle_staged(world, sequences_of(world), commit);
}
