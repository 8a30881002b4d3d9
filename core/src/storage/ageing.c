/* Freeing storage that has gone unused. */
#include "storage/ageing.h"

#include "storage/blocks.h"
#include "storage/link_list.h"
#include "storage/link_pool.h"
#include "world/world_state.h"

enum {
    STEPS_BETWEEN_ROUNDS = 128,
    STEP_WORK = 256, /* counted in blocks and lists visited; a step always finishes the chunk that it has begun */
    FREEING_WORK = 16,
    CHANGES_BETWEEN_ROUNDS = 1 << 20
};

/* Shrinks the block's lists. Returns whether the program set the capacity of any, so that the block must be kept. */
static bool age_lists(kin_world *world, const kin_block *block) {
    bool has_sized = false;
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
        kin_list **list = kin_block_list(block, index);
        if (!*list) continue;
        if ((*list)->sized) {
            has_sized = true;
        } else if (kin_list_shrink(world, list)) {
            ++*world->layout.epoch;
        }
    }
    return has_sized;
}

/* Ages one chunk, and returns the amount of work done. */
static size_t age_chunk(kin_world *world, uint32_t number) {
    kin_type_array *types = &world->slots.chunks.items[number]->types;
    size_t work = 1 + types->count;
    for (size_t i = types->count; i-- > 0;) {
        const kin_typedef *type = types->items[i];
        kin_block *block = type->store.blocks[number];
        bool is_needed = block->count > 0;
        if (type->store.kind == KIN_LINKS) {
            is_needed |= age_lists(world, block);
            work += STEP_WORK;
        }
        if (!is_needed && block->idle) {
            kin_chunk_drop_block(world, number, i);
            work += FREEING_WORK;
        } else {
            block->idle = !is_needed;
        }
    }
    return work;
}

static bool may_age(const kin_world *world) {
    return !world->layout.guard && !world->layout.frozen && !world->layout.hook_depth;
}

static void continue_round(kin_world *world, size_t budget) {
    kin_ageing *ageing = &world->slots.ageing;
    for (size_t work = 0; work < budget && ageing->next_chunk < world->slots.chunks.count;)
        work += age_chunk(world, ageing->next_chunk++);
    if (ageing->next_chunk < world->slots.chunks.count) return;
    ageing->next_chunk = 0;
    ageing->rest = STEPS_BETWEEN_ROUNDS;
}

void kin_ageing_step(kin_world *world) {
    kin_ageing *ageing = &world->slots.ageing;
    if (!may_age(world) || world->operation_depth > 0) return;
    if (ageing->rest > 0) {
        ageing->rest--;
    } else {
        continue_round(world, STEP_WORK);
    }
    ageing->epoch = *world->layout.epoch;
}

void kin_ageing_catch_up(kin_world *world) {
    kin_ageing *ageing = &world->slots.ageing;
    /*
     * A round takes longer in a larger world, so the number of changes between rounds grows with the number of
     * entities. That keeps the average cost of ageing for each change constant.
     */
    uint64_t period = CHANGES_BETWEEN_ROUNDS + (uint64_t)world->slots.alive_count * 16;
    if (*world->layout.epoch - ageing->epoch < period || !may_age(world)) return;
    if (ageing->epoch > 0) continue_round(world, SIZE_MAX);
    ageing->epoch = *world->layout.epoch;
}

static void free_kept_lists(kin_world *world, const kin_typedef *type, kin_block *block) {
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++) {
        if (!kin_bit(block->mask, index)) kin_cells_release(world, type->schema, block, index);
    }
}

void kin_storage_trim(kin_world *world) {
    kin_text_indexes_free(world);
    kin_slots_drop_spares(world);
    for (uint32_t number = 0; number < world->slots.chunks.count; number++) {
        const kin_type_array *types = &world->slots.chunks.items[number]->types;
        for (size_t i = types->count; i-- > 0;) {
            const kin_typedef *type = types->items[i];
            kin_block *block = type->store.blocks[number];
            if (block->count == 0) {
                kin_chunk_drop_block(world, number, i);
            } else if (type->store.kind == KIN_LINKS) {
                free_kept_lists(world, type, block);
            }
        }
    }
    for (size_t i = 0; i < world->types.links.count; i++) {
        if (world->types.links.items[i]->own_pool) kin_link_pool_trim(world, world->types.links.items[i]->own_pool);
    }
    kin_groups_sweep(world);
}

/*
 * Undoing an operation needs the blocks and lists that it has emptied, so they must not be freed while it may still be
 * undone. Freeing is safe outside operations. It is also safe directly inside a hook, because an operation that has
 * called a hook never undoes what it did before the call.
 */
bool kin_storage_reclaim(kin_world *world) {
    if (world->operation_depth != world->journal.hook_caller || kin_begin_change(world) != KIN_OK) return false;
    size_t before = world->memory.bytes;
    kin_storage_trim(world);
    return world->memory.bytes < before;
}

void kin_world_trim(kin_world *world) {
    kin_storage_reclaim(world);
}
