/* A set of slots: the entities that are coming or going, and which of them hold a type. */
#ifndef KIN_SNAPSHOT_SELECTION_H
#define KIN_SNAPSHOT_SELECTION_H

#include "links/edges.h"
#include "snapshot/format.h"

typedef struct kin_selection {
    uint64_t *words; /* a bit for each slot that the world had when it was made */
    uint32_t slot_count;
} kin_selection;

/* It starts empty. */
kin_status kin_selection_init(kin_world *world, kin_selection *selection);
void kin_selection_free(kin_world *world, kin_selection *selection);

static inline uint64_t *kin_selection_mask(const kin_selection *selection, uint32_t chunk) {
    return selection->words + (size_t)chunk * KIN_CHUNK_WORDS;
}

/* Whether the chunk has live entities in the scope. */
bool kin_scope_holds(const kin_world *world, kin_scope scope, uint32_t number, uint32_t chunk);

/* Makes a selection of those entities. */
kin_status kin_select_scope(kin_world *world, kin_selection *selection, kin_scope scope, uint32_t number);

/* Walks the holders of a type in slot order. The world must keep its structure meanwhile. */
typedef struct kin_holders {
    const kin_layout *layout;
    const kin_typedef *type;
    const kin_selection *selection;
    uint64_t flip; /* all ones to walk those outside the selection */
    uint64_t bits; /* what is left of the word before `word` */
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

/* The current holder's, for a link type. */
static inline kin_targets kin_holders_targets(const kin_holders *holders) {
    if (holders->type->store.kind == KIN_LINKS) return kin_list_targets(*kin_block_list(holders->block, holders->slot));
    return (kin_targets){kin_block_target(holders->block, holders->slot), 1, 1};
}

/* Puts the selected entities' links into the reverse indexes, or takes out those of them that are there. */
kin_status kin_selection_index(kin_world *world, const kin_selection *selection);
void kin_selection_unindex(kin_world *world, const kin_selection *selection);

/* Frees all that a chunk's entities hold, and keeps their ids reserved. */
void kin_chunk_unload(kin_world *world, uint32_t chunk);

#endif
