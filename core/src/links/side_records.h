/* The record numbers that the sides of links hold. The types here have a pool, unless a function says otherwise. */
#ifndef KIN_LINKS_SIDE_RECORDS_H
#define KIN_LINKS_SIDE_RECORDS_H

#include "links/sides.h"
#include "storage/link_pool.h"

/* Returns the type on one side of a pool, or NULL. */
static inline kin_typedef *kin_side_type(const kin_link_pool *pool, uint32_t side) {
    return (kin_typedef *)pool->sides[side];
}

/* Returns the side on which `holder` has the record. */
static inline uint32_t kin_side_of_holder(const kin_typedef *type, kin_entity holder, uint32_t record) {
    const kin_link_pool *pool = type->store.pool;
    if (pool->sides[0] != pool->sides[1]) return type->store.pool_side;
    return kin_link_end(kin_link_block_of(pool, record), 0, record) != holder;
}

/* Returns the record numbers of a holder's targets, parallel to kin_targets_of. The holder must have a target. */
static inline uint32_t *kin_side_records_of(const kin_typedef *type, kin_entity holder) {
    uint32_t slot = kin_slot(holder);
    const kin_block *block = type->store.blocks[kin_slot_chunk(slot)];
    return type->store.kind == KIN_LINK ? kin_block_record(block, slot)
                                        : kin_list_records(*kin_block_list(block, slot));
}

/* Lets go of the record of a side that is being removed. */
static inline void kin_side_release_record(kin_world *world, const kin_typedef *type, kin_entity holder,
                                           uint32_t record) {
    kin_link_pool *pool = type->store.pool;
    uint32_t side = kin_side_of_holder(type, holder, record);
    kin_clear_bit(kin_link_block_of(pool, record)->held[side], kin_slot_index(record));
    if (!kin_link_pool_is_held(pool, record, !side)) kin_link_pool_retire(world, pool, record);
}

/*
 * Returns the address of a side's record number, or NULL if the side does not exist or has no room for a number. The
 * type may lack a pool.
 */
uint32_t *kin_side_record_cell(const kin_typedef *type, kin_entity holder, kin_entity target);

kin_status kin_side_add_block_records(kin_world *world, kin_block *block);

/* Makes room for record numbers in a slot's list or single link. The type may lack a pool. */
static inline kin_status kin_side_reserve_records(kin_world *world, const kin_typedef *type, kin_block *block,
                                                  uint32_t slot) {
    if (type->store.kind == KIN_LINK) return block->records ? KIN_OK : kin_side_add_block_records(world, block);
    kin_list **list = kin_block_list(block, slot);
    return *list && (*list)->has_records ? KIN_OK : kin_list_add_records(world, list);
}

/* Returns the record of the inverse side of a link, or KIN_NO_RECORD. */
static inline uint32_t kin_side_inverse_record(const kin_world *world, const kin_typedef *type, kin_entity holder,
                                               kin_entity target) {
    const kin_store *inverse = type->store.pool->sides[!type->store.pool_side];
    return inverse && kin_layout_alive(&world->layout, target) ? kin_link_record_of(inverse, target, holder)
                                                               : KIN_NO_RECORD;
}

static inline void kin_side_set_ends(const kin_typedef *type, uint32_t record, kin_entity holder, kin_entity target) {
    kin_link_pool_set_end(type->store.pool, record, type->store.pool_side, holder);
    kin_link_pool_set_end(type->store.pool, record, !type->store.pool_side, target);
}

/* Finds the record for a side that has none: that of its inverse side, or else a new one. */
kin_status kin_side_find_record(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target,
                                uint32_t *record);

/* Gives a record to the sides between its ends that exist and have KIN_NO_RECORD. Returns how many there were. */
uint32_t kin_sides_attach_record(const kin_world *world, kin_link_pool *pool, uint32_t record);

/* Returns whether the pool has this number as the record of that side. Any number may be passed. */
bool kin_side_holds_record(const kin_typedef *type, kin_entity holder, kin_entity target, uint32_t record);

/* Lets go of the records of all of a holder's sides, which are about to be dropped. It skips sides that have none. */
void kin_sides_release_records(kin_world *world, const kin_typedef *type, kin_entity holder);

#endif
