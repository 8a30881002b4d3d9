/* The second step of a load that keeps the saved ids: restoring the slots' states and attaching the staged blocks. */
#include <inttypes.h>

#include "snapshot/load.h"
#include "snapshot/neighbours.h"
#include "snapshot/sets.h"
#include "storage/blocks.h"

static uint32_t *states_of(const kin_world *world, uint32_t chunk) {
    return world->layout.states + (size_t)chunk * KIN_CHUNK_SLOTS;
}

static kin_status select_saved(kin_loader *loader) {
    if (!KIN_SCRATCH_RESERVE(loader->world, loader->arrived, loader->image.chunk_count)) return KIN_ERR_NOMEM;
    for (uint32_t i = 0; i < loader->image.chunk_count; i++) {
        const kin_image_chunk *saved = &loader->image.chunks[i];
        memcpy(kin_selection_append(loader->world, &loader->arrived, saved->number), saved->alive, KIN_MASK_SIZE);
    }
    return KIN_OK;
}

static kin_status attach_blocks(kin_loader *loader) {
    for (uint32_t i = 0; i < loader->image.type_count; i++) {
        const kin_staged_type *staged_type = &loader->staged_types[i];
        for (uint32_t block = 0; staged_type->type && block < staged_type->saved->block_count; block++) {
            uint32_t chunk = staged_type->saved->blocks[block].chunk->number;
            kin_status status = kin_block_attach(loader->world, staged_type->type, chunk, staged_type->blocks[block]);
            if (status != KIN_OK) return status;
            staged_type->blocks[block] = NULL;
        }
    }
    return KIN_OK;
}

static kin_status restore_chunk(kin_world *world, const kin_image_chunk *saved) {
    kin_group *group = NULL;
    if (saved->alive_count || saved->unloaded_count) {
        group = kin_group_for(world, saved->cluster, saved->signature);
        if (!group) return KIN_ERR_NOMEM;
    }
    kin_image_states(saved, states_of(world, saved->number));
    kin_chunk *chunk = world->slots.chunks.items[saved->number];
    chunk->unloaded = saved->unloaded_count > 0;
    chunk->unloaded_by = (uint8_t)saved->unloaded_by;
    memcpy(chunk->orphaned_while_unloaded, saved->orphaned_while_unloaded, sizeof chunk->orphaned_while_unloaded);
    return kin_chunk_restore(world, saved->number, group);
}

kin_status kin_load_place_world(kin_loader *loader) {
    kin_world *world = loader->world;
    loader->aside = kin_aside_new(world);
    if (!loader->aside) return KIN_ERR_NOMEM;
    kin_aside_swap(world, loader->aside);
    kin_status status = kin_chunks_reserve(world, loader->image.chunk_count);
    for (uint32_t i = 0; i < loader->image.chunk_count && status == KIN_OK; i++) {
        status = kin_chunk_append(world);
        if (status == KIN_OK) status = restore_chunk(world, &loader->image.chunks[i]);
    }
    kin_neighbours_start_all(world);
    if (status == KIN_OK) status = kin_snapshot_sets_restore(world, &loader->image);
    if (status == KIN_OK) status = select_saved(loader);
    return status == KIN_OK ? attach_blocks(loader) : status;
}

void kin_load_unplace_world(kin_loader *loader) {
    if (loader->aside) kin_aside_swap(loader->world, loader->aside);
}

static kin_status check_chunk_reserved(kin_world *world, const kin_image_chunk *saved) {
    uint32_t states[KIN_CHUNK_SLOTS];
    kin_image_states(saved, states);
    KIN_EACH_BIT(index, saved->alive) {
        kin_entity entity = kin_image_entity(saved, states, index);
        kin_status status = kin_status_of(world, entity);
        if (status == KIN_ERR_NOT_LOADED) continue;
        return kin_fail(world, KIN_ERR_CONFLICT,
                        "entity %" PRIu64 " of the snapshot %s; only what was unloaded can return to its ids, and "
                        "as_new loads copies",
                        entity, status == KIN_ERR_DEAD ? "has no reserved id in this world" : "is loaded already");
    }
    const uint32_t *reserved = states_of(world, saved->number);
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
        if (!(reserved[index] & KIN_STATE_UNLOADED) || kin_bit(saved->alive, index)) continue;
        return kin_fail(world, KIN_ERR_CONFLICT,
                        "the snapshot is out of date: it lacks entity %" PRIu64 ", which was unloaded with the others",
                        kin_image_entity(saved, reserved, index));
    }
    return KIN_OK;
}

/*
 * Refuses a cluster's snapshot that lacks a chunk that was unloaded with the cluster, and so is out of date. Loading it
 * would leave that chunk unloaded, and the current snapshot would then be refused as partly loaded already.
 */
static kin_status check_cluster_is_whole(kin_world *world, const kin_image *image) {
    const kin_chunk_numbers *chunks = kin_cluster_chunks(world, image->number);
    for (size_t i = 0; i < chunks->count; i++) {
        const kin_chunk *chunk = world->slots.chunks.items[chunks->items[i]];
        if (!chunk->unloaded || chunk->unloaded_by != KIN_SCOPE_CLUSTER) continue;
        if (kin_image_find_chunk(image, chunks->items[i])) continue;
        return kin_fail(world, KIN_ERR_CONFLICT,
                        "the snapshot is out of date: it lacks entities that were unloaded with cluster %" PRIu32,
                        image->number);
    }
    return KIN_OK;
}

kin_status kin_load_check_reserved(kin_loader *loader) {
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < loader->image.chunk_count && status == KIN_OK; i++) {
        status = check_chunk_reserved(loader->world, &loader->image.chunks[i]);
    }
    bool is_cluster = loader->image.scope == KIN_SCOPE_CLUSTER && loader->image.chunk_count > 0;
    return status == KIN_OK && is_cluster ? check_cluster_is_whole(loader->world, &loader->image) : status;
}

/*
 * Returns unloaded entities to their reserved slots. Those that were marked as dying while unloaded go first in
 * `to_destroy`, so that kin_load_unplace_returning can restore the marks that are cleared here.
 */
kin_status kin_load_place_returning(kin_loader *loader) {
    kin_world *world = loader->world;
    for (uint32_t i = 0; i < loader->image.chunk_count; i++) {
        const kin_image_chunk *saved = &loader->image.chunks[i];
        const uint32_t *states = states_of(world, saved->number);
        KIN_EACH_BIT(index, saved->alive) {
            if (!(states[index] & KIN_STATE_DYING)) continue;
            if (!kin_load_list_orphan(loader, kin_image_entity(saved, states, index))) return KIN_ERR_NOMEM;
        }
    }
    loader->dying_count = loader->to_destroy.count;
    kin_status status = select_saved(loader);
    for (uint32_t i = 0; i < loader->image.chunk_count && status == KIN_OK; i++) {
        const kin_image_chunk *saved = &loader->image.chunks[i];
        kin_chunk *chunk = world->slots.chunks.items[saved->number];
        uint32_t *states = states_of(world, saved->number);
        KIN_EACH_BIT(index, saved->alive) states[index] &= ~(uint32_t)(KIN_STATE_UNLOADED | KIN_STATE_DYING);
        chunk->unloaded = false;
        status = kin_chunk_restore(world, saved->number, chunk->group);
    }
    return status == KIN_OK ? attach_blocks(loader) : status;
}

void kin_load_unplace_returning(kin_loader *loader) {
    kin_world *world = loader->world;
    if (loader->arrived.count == 0) return;
    kin_selection_unindex(world, &loader->arrived);
    for (uint32_t i = 0; i < loader->image.chunk_count; i++)
        kin_chunk_unload(world, loader->image.chunks[i].number);
    for (size_t i = 0; i < loader->dying_count; i++) {
        world->layout.states[kin_slot(loader->to_destroy.items[i].entity)] |= KIN_STATE_DYING;
    }
}
