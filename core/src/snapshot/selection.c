/* A set of slots: the entities that are coming or going. */
#include "snapshot/selection.h"

#include "links/edges.h"
#include "storage/blocks.h"

kin_status kin_selection_init(kin_world *world, kin_selection *selection) {
    selection->slot_count = world->layout.slot_count;
    return KIN_SCRATCH_NEW(world, selection->words, selection->slot_count / 64) ? KIN_OK : KIN_ERR_NOMEM;
}

void kin_selection_free(kin_world *world, kin_selection *selection) {
    KIN_SCRATCH_FREE(world, selection->words, selection->slot_count / 64);
    *selection = (kin_selection){0};
}

bool kin_scope_holds(const kin_world *world, kin_scope scope, uint32_t number, uint32_t chunk) {
    const kin_chunk *held = world->slots.chunks.items[chunk];
    if (held->alive_count == 0) return false;
    return scope == KIN_SCOPE_WORLD || number == (scope == KIN_SCOPE_CHUNK ? chunk : held->group->cluster);
}

kin_status kin_select_scope(kin_world *world, kin_selection *selection, kin_scope scope, uint32_t number) {
    kin_status status = kin_selection_init(world, selection);
    for (uint32_t chunk = 0; status == KIN_OK && chunk < world->slots.chunks.count; chunk++) {
        if (!kin_scope_holds(world, scope, number, chunk)) continue;
        memcpy(kin_selection_mask(selection, chunk), world->slots.chunks.items[chunk]->alive, KIN_MASK_SIZE);
    }
    return status;
}

bool kin_holders_refill(kin_holders *holders) {
    while (!holders->bits) {
        if (holders->word % KIN_CHUNK_WORDS == 0) {
            uint32_t chunk = kin_bitset_next(&holders->type->occupied, holders->word / KIN_CHUNK_WORDS);
            if (chunk == KIN_NONE) return false;
            holders->word = chunk * KIN_CHUNK_WORDS;
            holders->block = holders->type->store.blocks[chunk];
        }
        uint64_t selected = holders->selection->words[holders->word] ^ holders->flip;
        holders->bits = holders->block->mask[holders->word++ % KIN_CHUNK_WORDS] & selected;
    }
    return true;
}

typedef kin_status (*side_fn)(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target);

static kin_status each_indexed_side(kin_world *world, const kin_selection *selection, side_fn visit) {
    for (size_t i = 0; i < world->types.links.count; i++) {
        kin_typedef *type = world->types.links.items[i];
        if (!type->indexed) continue;
        for (kin_holders holders = kin_holders_in(world, type, selection); kin_holders_next(&holders);) {
            kin_targets targets = kin_holders_targets(&holders);
            for (uint32_t at = 0; at < targets.end; at++) {
                kin_status status = targets.items[at] ? visit(world, type, holders.entity, targets.items[at]) : KIN_OK;
                if (status != KIN_OK) return status;
            }
        }
    }
    return KIN_OK;
}

kin_status kin_selection_index(kin_world *world, const kin_selection *selection) {
    return each_indexed_side(world, selection, kin_sources_add);
}

static kin_status unindex_side(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target) {
    if (kin_list_find(kin_sources_of(type, target), holder) == KIN_NONE) return KIN_OK;
    kin_sources_remove(type, holder, target);
    kin_sources_prune(world, type, target);
    return KIN_OK;
}

void kin_selection_unindex(kin_world *world, const kin_selection *selection) {
    each_indexed_side(world, selection, unindex_side);
}

void kin_chunk_unload(kin_world *world, uint32_t chunk) {
    kin_chunk *held = world->slots.chunks.items[chunk];
    uint32_t *states = world->layout.states + (size_t)chunk * KIN_CHUNK_SLOTS;
    kin_chunk_drop_blocks(world, chunk);
    KIN_EACH_BIT(index, held->alive) states[index] |= KIN_STATE_UNLOADED;
    held->unloaded = true;
    kin_chunk_restore(world, chunk, held->group);
    ++*world->layout.epoch;
}
