/* Builds and iterates over selections, and updates the reverse indexes and chunks of selected entities. */
#include "snapshot/selection.h"

#include "links/side_records.h"
#include "links/sides.h"
#include "links/sources.h"
#include "storage/blocks.h"

void kin_selection_free(kin_world *world, kin_selection *selection) {
    KIN_SCRATCH_RELEASE(world, *selection);
}

uint64_t *kin_selection_append(kin_world *world, kin_selection *selection, uint32_t chunk) {
    if (!KIN_SCRATCH_PUSH(world, *selection, ((kin_selected_chunk){.chunk = chunk}))) return NULL;
    return selection->items[selection->count - 1].mask;
}

bool kin_snapshot_select_chunk(kin_world *world, kin_selection *selection, uint32_t chunk) {
    const kin_chunk *held = world->slots.chunks.items[chunk];
    if (held->alive_count == 0) return true;
    uint64_t *mask = kin_selection_append(world, selection, chunk);
    if (mask) memcpy(mask, held->alive, KIN_MASK_SIZE);
    return mask != NULL;
}

kin_status kin_snapshot_select_scope(kin_world *world, kin_selection *selection, kin_scope scope, uint32_t number) {
    *selection = (kin_selection){0};
    if (scope == KIN_SCOPE_CHUNK) return kin_snapshot_select_chunk(world, selection, number) ? KIN_OK : KIN_ERR_NOMEM;
    const kin_chunk_numbers *cluster = scope == KIN_SCOPE_CLUSTER ? kin_cluster_chunks(world, number) : NULL;
    size_t count = cluster ? cluster->count : world->slots.chunks.count;
    for (uint32_t i = 0; i < count; i++) {
        if (!kin_snapshot_select_chunk(world, selection, cluster ? cluster->items[i] : i)) return KIN_ERR_NOMEM;
    }
    return KIN_OK;
}

size_t kin_selection_seek(const kin_selection *selection, uint32_t chunk) {
    size_t low = 0;
    for (size_t high = selection->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (selection->items[middle].chunk < chunk) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const kin_selected_chunk *kin_selection_next_with(const kin_selection *selection, const kin_typedef *type,
                                                  uint32_t chunk) {
    for (size_t at; chunk != KIN_NONE && (at = kin_selection_seek(selection, chunk)) < selection->count;) {
        const kin_selected_chunk *selected = &selection->items[at];
        const kin_block *block = kin_store_block(&type->store, selected->chunk);
        if (block && block->count > 0) return selected;
        chunk = at + 1 < selection->count ? kin_bitset_next(&type->occupied, selected[1].chunk) : KIN_NONE;
    }
    return NULL;
}

bool kin_holders_refill(kin_holders *holders) {
    while (!holders->bits) {
        if (holders->word % KIN_CHUNK_WORDS == 0) {
            const kin_selected_chunk *selected =
                kin_selection_next_with(holders->selection, holders->type, holders->word / KIN_CHUNK_WORDS);
            if (!selected) return false;
            holders->word = selected->chunk * KIN_CHUNK_WORDS;
            holders->mask = selected->mask;
            holders->block = holders->type->store.blocks[selected->chunk];
        }
        uint32_t word = holders->word++ % KIN_CHUNK_WORDS;
        holders->bits = holders->block->mask[word] & holders->mask[word];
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
    for (size_t i = 0; i < world->types.links.count; i++) {
        const kin_typedef *type = world->types.links.items[i];
        if (!type->store.pool) continue;
        for (kin_holders holders = kin_holders_in(world, type, selection); kin_holders_next(&holders);)
            kin_sides_release_records(world, type, holders.entity);
    }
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
