/*
 * The `keep` option of a whole-world load. An entity that is alive both before and after the load keeps its current
 * values of the listed types, in place of the saved ones.
 */
#include "snapshot/load.h"
#include "storage/blocks.h"
#include "types/type_registry.h"

kin_status kin_load_keep_check(const kin_loader *loader) {
    const kin_load_desc *desc = loader->desc;
    if ((desc->keep_count || desc->enabled) && loader->mode != KIN_LOAD_REPLACE) {
        return kin_fail(loader->world, KIN_ERR_ARGUMENT, "'%s' is only for a load that replaces the whole world",
                        desc->enabled ? "enabled" : "keep");
    }
    if (desc->keep_count && !desc->keep) return kin_refuse(loader->world, KIN_ERR_ARGUMENT);
    for (size_t i = 0; i < desc->keep_count; i++) {
        const kin_typedef *type = kin_typedef_of(loader->world, desc->keep[i]);
        if (!type || kin_is_link(type)) return kin_fail_type(loader->world, desc->keep[i], "a type that is no link");
    }
    return KIN_OK;
}

/* Returns the first position of the type in `desc->keep`, or `keep_count` if it is absent. */
static size_t position_of(const kin_load_desc *desc, kin_type type) {
    size_t at = 0;
    while (at < desc->keep_count && desc->keep[at] != type)
        at++;
    return at;
}

static bool is_kept_type(const kin_loader *loader, const kin_typedef *type) {
    return position_of(loader->desc, type->id) < loader->desc->keep_count;
}

void kin_load_keep_filter_leaving(const kin_loader *loader, kin_notices *leaving) {
    uint32_t states[KIN_CHUNK_SLOTS], known_chunk = KIN_NONE;
    size_t count = 0;
    for (size_t i = 0; i < leaving->calls.count; i++) {
        kin_notice notice = leaving->calls.items[i];
        uint32_t slot = kin_slot(notice.entity), index = kin_slot_index(slot);
        const kin_image_chunk *chunk =
            is_kept_type(loader, notice.type) ? kin_image_find_chunk(&loader->image, kin_slot_chunk(slot)) : NULL;
        if (chunk && chunk->number != known_chunk) {
            kin_image_states(chunk, states);
            known_chunk = chunk->number;
        }
        bool stays = chunk && kin_bit(chunk->alive, index) && kin_image_entity(chunk, states, index) == notice.entity;
        if (!stays) leaving->calls.items[count++] = notice;
    }
    leaving->calls.count = count;
}

/* Returns whether the entity that was in `slot` before the load has the type, and is also alive after the load. */
static bool keeps_value(const kin_loader *loader, const kin_typedef *type, uint32_t slot) {
    const kin_block *old = kin_aside_block(loader->aside, type->id, kin_slot_chunk(slot));
    return old && kin_bit(old->mask, kin_slot_index(slot)) &&
           kin_layout_alive(&loader->world->layout, kin_aside_entity(loader->aside, slot));
}

typedef bool (*kept_value_fn)(kin_world *world, kin_typedef *type, kin_block *old, uint32_t slot);

/* Calls `visit` for each kept value. Stops and returns false as soon as `visit` returns false. */
static bool each_kept_value(kin_loader *loader, kept_value_fn visit) {
    const kin_load_desc *desc = loader->desc;
    for (size_t i = 0; i < desc->keep_count; i++) {
        kin_typedef *type = kin_typedef_of(loader->world, desc->keep[i]);
        if (position_of(desc, type->id) < i) continue;
        for (uint32_t chunk = 0; chunk < loader->image.chunk_count; chunk++) {
            kin_block *old = kin_aside_block(loader->aside, type->id, chunk);
            if (!old) continue;
            KIN_EACH_BIT(index, old->mask) {
                uint32_t slot = chunk * KIN_CHUNK_SLOTS + index;
                if (keeps_value(loader, type, slot) && !visit(loader->world, type, old, slot)) return false;
            }
        }
    }
    return true;
}

static bool reserve_value(kin_world *world, kin_typedef *type, kin_block *old, uint32_t slot) {
    (void)old;
    return kin_block_reserve(world, type, kin_slot_chunk(slot)) != NULL;
}

kin_status kin_load_keep_prepare(kin_loader *loader, kin_notices *arriving) {
    if (!each_kept_value(loader, reserve_value)) return KIN_ERR_NOMEM;
    size_t count = 0;
    for (size_t i = 0; i < arriving->calls.count; i++) {
        kin_notice notice = arriving->calls.items[i];
        bool kept = is_kept_type(loader, notice.type) && keeps_value(loader, notice.type, kin_slot(notice.entity));
        if (!kept) arriving->calls.items[count++] = notice;
    }
    arriving->calls.count = count;
    return KIN_OK;
}

/* Moves a kept value into the world. A loaded value that it replaces is freed with the old block. */
static bool move_value(kin_world *world, kin_typedef *type, kin_block *old, uint32_t slot) {
    kin_block *block = type->store.blocks[kin_slot_chunk(slot)];
    kin_load_move_cells(type->schema, block, slot, old, kin_slot_index(slot));
    if (!kin_bit(block->mask, kin_slot_index(slot))) kin_block_mark(world, type, block, slot);
    return true;
}

void kin_load_keep_commit(kin_loader *loader) {
    each_kept_value(loader, move_value);
}
