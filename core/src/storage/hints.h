/*
 * Finding a slot's types in a chunk that has very many. Type ids fall into 64 ranges, and each slot has a bit for each
 * range in which it has had a type since its entity was spawned. Only the chunk's types in those ranges are looked at.
 */
#ifndef KIN_STORAGE_HINTS_H
#define KIN_STORAGE_HINTS_H

#include "storage/slots.h"

typedef struct kin_type_hints {
    uint64_t ranges[KIN_CHUNK_SLOTS];
    uint32_t shift; /* a type's range is its id shifted right by this */
} kin_type_hints;

/* Call it once a block has been attached. It gives a crowded chunk its hints, unless there is no memory for them. */
void kin_hints_attach(kin_world *world, kin_typedef *type, uint32_t chunk);

/* Records that `count` adjacent slots have the type, or keep a list of it. Needed only if the type is `hinted`. */
void kin_hints_note(kin_world *world, const kin_typedef *type, uint32_t first, uint32_t count);

void kin_hints_free(kin_world *world, kin_chunk *chunk);

/* Goes through the types that a slot may have, in order. No block may be added to its chunk or freed meanwhile. */
typedef struct kin_candidates {
    const kin_chunk *chunk;
    kin_typedef *const *at; /* in the chunk's `types` */
    kin_typedef *const *end;
    uint64_t ranges; /* those that are still to come */
} kin_candidates;

/* Moves on to the next range in which the chunk has a type, or else to the end. */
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

/* The candidates whose ids are above `id`. */
kin_candidates kin_candidates_after(const kin_chunk *chunk, uint32_t slot, kin_type id);

#endif
