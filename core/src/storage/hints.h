/*
 * Hints speed up finding a slot's types in a chunk that has blocks of very many types. Type ids fall into 64 ranges,
 * and each slot has a bit for each range in which it has had a type since its entity was spawned. Only the chunk's
 * types in those ranges need to be checked.
 */
#ifndef KIN_STORAGE_HINTS_H
#define KIN_STORAGE_HINTS_H

#include "storage/slots.h"

typedef struct kin_type_hints {
    uint64_t ranges[KIN_CHUNK_SLOTS];
    uint32_t shift; /* a type's range is its id shifted right by this */
} kin_type_hints;

/* Updates a chunk's hints after a block was attached. A chunk with many types gets hints here, if there is memory. */
void kin_hints_attach(kin_world *world, kin_typedef *type, uint32_t chunk);

/*
 * Records in the chunk's hints that `count` slots from `first` on have the type, or keep an empty list of it for reuse.
 * The call can be skipped unless `type->hinted` is set.
 */
void kin_hints_note(kin_world *world, const kin_typedef *type, uint32_t first, uint32_t count);

void kin_hints_free(kin_world *world, kin_chunk *chunk);

/* An iterator over the types that a slot may have, by id. The chunk must not gain or lose a block meanwhile. */
typedef struct kin_candidates {
    const kin_chunk *chunk;
    kin_typedef *const *at; /* in the chunk's `types` */
    kin_typedef *const *end;
    uint64_t ranges; /* the ranges that have not been visited yet */
} kin_candidates;

/* Returns an iterator at the first of `ranges` in which the chunk has a type, or else at the end. */
kin_candidates kin_candidates_refill(const kin_chunk *chunk, uint64_t ranges);

static inline kin_candidates kin_candidates_of(const kin_chunk *chunk, uint32_t slot) {
    if (chunk->hints) return (kin_candidates){chunk, NULL, NULL, chunk->hints->ranges[kin_slot_index(slot)]};
    kin_typedef *const *types = chunk->types.items;
    return (kin_candidates){chunk, types, types ? types + chunk->types.count : NULL, 0};
}

/* Sets `*type` to the next candidate. Returns false if there is none. */
static inline bool kin_candidates_next(kin_candidates *self, kin_typedef **type) {
    if (self->at == self->end) {
        if (!self->ranges) return false;
        const kin_candidates refilled = kin_candidates_refill(self->chunk, self->ranges);
        if (refilled.at == refilled.end) return false;
        *self = refilled;
    }
    *type = *self->at++;
    return true;
}

/* Returns an iterator over the slot's candidates whose ids are above `id`. */
kin_candidates kin_candidates_after(const kin_chunk *chunk, uint32_t slot, kin_type id);

#endif
