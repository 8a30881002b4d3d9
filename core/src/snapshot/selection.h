/* Selections: sets of entities that are being saved, loaded or unloaded, and iteration over those with a type. */
#ifndef KIN_SNAPSHOT_SELECTION_H
#define KIN_SNAPSHOT_SELECTION_H

#include "links/sides.h"
#include "snapshot/format.h"

typedef struct kin_selected_chunk {
    uint64_t mask[KIN_CHUNK_WORDS];
    uint32_t chunk;
} kin_selected_chunk;

/* A set of slots, as masks in ascending order of chunk. Initialise it to zero. */
typedef KIN_ARRAY(kin_selected_chunk) kin_selection;

void kin_selection_free(kin_world *world, kin_selection *selection);

/* Appends an empty mask for `chunk`, which must be above all earlier ones. Returns the mask, or NULL without memory. */
uint64_t *kin_selection_append(kin_world *world, kin_selection *selection, uint32_t chunk);

/* Appends a chunk's live entities, if it has any. Returns false if there is no memory. */
bool kin_snapshot_select_chunk(kin_world *world, kin_selection *selection, uint32_t chunk);

/* Makes a selection of the live entities in a scope. The caller must free the selection even after a failure. */
kin_status kin_snapshot_select_scope(kin_world *world, kin_selection *selection, kin_scope scope, uint32_t number);

/* Returns the position of the selection's first chunk whose number is at least `chunk`. */
size_t kin_selection_seek(const kin_selection *selection, uint32_t chunk);

/*
 * Returns the selection's mask for a chunk, or NULL if the chunk is not selected. When a whole world is selected, a
 * chunk's position usually equals its number, so that position is tried before the binary search.
 */
static inline const uint64_t *kin_selection_find(const kin_selection *selection, uint32_t chunk) {
    if (chunk < selection->count && selection->items[chunk].chunk == chunk) return selection->items[chunk].mask;
    size_t at = kin_selection_seek(selection, chunk);
    return at < selection->count && selection->items[at].chunk == chunk ? selection->items[at].mask : NULL;
}

static inline bool kin_selection_has(const kin_selection *selection, uint32_t slot) {
    const uint64_t *mask = kin_selection_find(selection, kin_slot_chunk(slot));
    return mask && kin_bit(mask, kin_slot_index(slot));
}

/* Returns the first selected chunk at or after `chunk` in which some entity has the type, or NULL. */
const kin_selected_chunk *kin_selection_next_with(const kin_selection *selection, const kin_typedef *type,
                                                  uint32_t chunk);

/* Iterates over the selected entities that have a type, in slot order. The world's structure must not change. */
typedef struct kin_holders {
    const kin_layout *layout;
    const kin_typedef *type;
    const kin_selection *selection;
    const uint64_t *mask; /* the selection's mask for the current chunk */
    uint64_t bits;        /* the unvisited bits of mask word `word - 1` */
    uint32_t word;
    uint32_t slot;
    const kin_block *block;
    kin_entity entity;
} kin_holders;

static inline kin_holders kin_holders_in(const kin_world *world, const kin_typedef *type,
                                         const kin_selection *selection) {
    return (kin_holders){.layout = &world->layout, .type = type, .selection = selection};
}

bool kin_holders_refill(kin_holders *holders);

static inline bool kin_holders_next(kin_holders *holders) {
    if (!holders->bits && !kin_holders_refill(holders)) return false;
    holders->slot = (holders->word - 1) * 64 + kin_lowest_bit(holders->bits);
    holders->entity = kin_layout_entity(holders->layout, holders->slot);
    holders->bits &= holders->bits - 1;
    return true;
}

/* Returns the link targets of the current holder. The type must be a link type. */
static inline kin_targets kin_holders_targets(const kin_holders *holders) {
    if (holders->type->store.kind == KIN_LINKS) return kin_list_targets(*kin_block_list(holders->block, holders->slot));
    return (kin_targets){kin_block_target(holders->block, holders->slot), 1, 1};
}

/* Adds the selected entities' links to the reverse indexes. */
kin_status kin_selection_index(kin_world *world, const kin_selection *selection);
/*
 * Removes the selected entities' links from the reverse indexes, and lets go of their records. It skips links that are
 * not indexed or have no record.
 */
void kin_selection_unindex(kin_world *world, const kin_selection *selection);

/* Frees the values of a chunk's entities, and keeps their ids reserved. */
void kin_chunk_unload(kin_world *world, uint32_t chunk);

#endif
