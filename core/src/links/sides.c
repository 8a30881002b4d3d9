/* Adding and removing one holder's link to one target, and undoing either. */
#include "links/sides.h"
#include "kin/link.h"
#include "kin/unstable/inlining.h"
#include "links/side_records.h"
#include "links/sources.h"
#include "storage/blocks.h"
#include "world/notes.h"

/* A removed list with up to this capacity keeps its memory for reuse. */
enum {
    KEPT_CAPACITY = 16
};

bool kin_targets_append(kin_world *world, kin_targets targets, kin_entity_array *ids) {
    if (!KIN_SCRATCH_RESERVE(world, *ids, targets.count)) return false;
    for (uint32_t i = 0; i < targets.end; i++) {
        if (targets.items[i]) ids->items[ids->count++] = targets.items[i];
    }
    return true;
}

kin_entity kin_link_next_holder(const kin_world *world, const kin_typedef *type, uint32_t *slot) {
    for (uint32_t at = *slot; at < world->layout.slot_count;) {
        const kin_block *block = kin_store_block(&type->store, kin_slot_chunk(at));
        uint64_t bits = block ? block->mask[kin_slot_index(at) / 64] >> (at % 64) : 0;
        if (bits) {
            at += kin_lowest_bit(bits);
            *slot = at + 1;
            return kin_layout_entity(&world->layout, at);
        }
        at = (at | (block ? 63 : KIN_CHUNK_SLOTS - 1)) + 1;
    }
    return 0;
}

static KIN_ALWAYS_INLINE kin_status add_side(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target,
                                             unsigned flags) {
    uint32_t slot = kin_slot(holder);
    kin_block *block = kin_block_reserve(world, type, kin_slot_chunk(slot));
    if (!block || !kin_journal_reserve(world, 1)) return KIN_ERR_NOMEM;
    bool is_list = type->store.kind == KIN_LINKS;
    kin_status status = is_list ? kin_list_reserve(world, kin_block_list(block, slot), 1) : KIN_OK;
    if (status == KIN_OK && type->indexed) status = kin_sources_add(world, type, holder, target);
    if (status != KIN_OK) return status;

    if (is_list) {
        kin_list_push(*kin_block_list(block, slot), target);
    } else {
        *kin_block_target(block, slot) = target;
    }
    if (kin_bit(block->mask, kin_slot_index(slot))) {
        type->changed_at = ++*world->layout.epoch;
    } else {
        kin_block_mark(world, type, block, slot);
        flags |= KIN_NOTE_TOGGLED;
    }
    if (type->affects_reach) kin_reach_side_changed(world, type, holder, target, true);
    kin_journal_add(world, type, holder, target, flags | KIN_NOTE_STORED, KIN_REMOVED);
    return KIN_OK;
}

static KIN_NEVER_INLINE kin_status add_recorded_side(kin_world *world, kin_typedef *type, kin_entity holder,
                                                     kin_entity target, unsigned flags) {
    uint32_t slot = kin_slot(holder), record = KIN_NO_RECORD;
    bool is_list = type->store.kind == KIN_LINKS;
    kin_block *block = kin_block_reserve(world, type, kin_slot_chunk(slot));
    kin_status status = block ? kin_side_reserve_records(world, type, block, slot) : KIN_ERR_NOMEM;
    if (status == KIN_OK && is_list) status = kin_list_reserve_tightly(world, kin_block_list(block, slot));
    if (status == KIN_OK && !(flags & KIN_SIDE_UNRECORDED))
        status = kin_side_find_record(world, type, holder, target, &record);
    if (status == KIN_OK) status = add_side(world, type, holder, target, flags);
    if (status != KIN_OK) {
        if (kin_link_pool_has(type->store.pool, record)) kin_link_pool_retire(world, type->store.pool, record);
        ++*world->layout.epoch; /* the list may have moved */
        return status;
    }
    const kin_list *list = is_list ? *kin_block_list(block, slot) : NULL;
    *(list ? kin_list_records(list) + list->end - 1 : kin_block_record(block, slot)) = record;
    world->journal.notes.items[world->journal.notes.count - 1].record = record + 1;
    if (record != KIN_NO_RECORD) kin_link_pool_hold(type->store.pool, record, kin_side_of_holder(type, holder, record));
    return KIN_OK;
}

kin_status kin_side_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned flags) {
    if (type->store.pool) return add_recorded_side(world, type, holder, target, flags);
    return add_side(world, type, holder, target, flags);
}

static unsigned flags_of_dropping(const kin_list *list) {
    return KIN_NOTE_TOGGLED | (list->capacity > KEPT_CAPACITY ? KIN_NOTE_HOLDS_MEMORY : 0);
}

kin_status kin_side_remove(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target, unsigned how,
                           kin_reason reason) {
    uint32_t slot = kin_slot(holder);
    kin_block *block = kin_store_find(&type->store, slot);
    if (!block) return KIN_MISSING;
    unsigned flags = KIN_NOTE_DELETE | KIN_NOTE_STORED | (how & KIN_LINK_QUIET ? KIN_NOTE_QUIET : 0);
    uint32_t index = 0, record = KIN_NO_RECORD;
    if (type->store.kind == KIN_LINK) {
        if (*kin_block_target(block, slot) != target) return KIN_MISSING;
        if (type->store.pool) record = *kin_block_record(block, slot);
        flags |= KIN_NOTE_TOGGLED;
    } else {
        kin_list *list = *kin_block_list(block, slot);
        uint32_t position = kin_list_find(list, target);
        if (position == KIN_NONE) return KIN_MISSING;
        if (type->store.pool) record = kin_list_records(list)[position];
        bool swap = (how & KIN_LINK_SWAP) || ((how & KIN_LINK_TIDY) && !type->rules.ordered);
        index = list->count == list->end ? position : kin_list_index_at(list, position);
        kin_list_remove(list, position, swap);
        /* Readers have to skip the holes, so the list is compacted once holes far outnumber targets. */
        if (list->end - list->count > list->count + KEPT_CAPACITY) kin_list_compact(list);
        if (swap) flags |= KIN_NOTE_SWAPPED;
        if ((how & KIN_LINK_TIDY) && list->count == 0) flags |= flags_of_dropping(list);
    }
    if (type->indexed) {
        kin_sources_remove(type, holder, target);
        flags |= KIN_NOTE_HOLDS_MEMORY;
    }
    if (type->affects_reach) kin_reach_side_changed(world, type, holder, target, false);
    if (flags & KIN_NOTE_TOGGLED) kin_block_unmark(world, type, block, slot);
    type->changed_at = ++*world->layout.epoch;
    if (record != KIN_NO_RECORD) kin_side_release_record(world, type, holder, record);
    kin_note *note = kin_journal_add(world, type, holder, target, flags, reason);
    note->index = index;
    note->record = record + 1;
    return KIN_OK;
}

kin_status kin_list_side_add(kin_world *world, kin_typedef *type, kin_entity holder) {
    uint32_t slot = kin_slot(holder);
    if (kin_store_find(&type->store, slot)) return KIN_OK;
    kin_block *block = kin_block_reserve(world, type, kin_slot_chunk(slot));
    if (!block || !kin_journal_reserve(world, 1)) return KIN_ERR_NOMEM;
    kin_status status = kin_list_reserve(world, kin_block_list(block, slot), 0);
    if (status != KIN_OK) return status;
    kin_block_mark(world, type, block, slot);
    kin_journal_add(world, type, holder, 0, KIN_NOTE_STORED | KIN_NOTE_TOGGLED | KIN_NOTE_SILENT, KIN_REMOVED);
    return KIN_OK;
}

void kin_list_side_drop(kin_world *world, kin_typedef *type, kin_entity holder) {
    uint32_t slot = kin_slot(holder);
    kin_block *block = kin_store_find(&type->store, slot);
    const kin_list *list = block && type->store.kind == KIN_LINKS ? *kin_block_list(block, slot) : NULL;
    if (!list || list->count > 0) return;
    kin_block_unmark(world, type, block, slot);
    unsigned flags = KIN_NOTE_DELETE | KIN_NOTE_STORED | KIN_NOTE_SILENT | flags_of_dropping(list);
    kin_journal_add(world, type, holder, 0, flags, KIN_REMOVED);
}

static void undo_removal(kin_world *world, const kin_note *note, kin_block *block) {
    uint32_t slot = kin_slot(note->holder);
    if (note->flags & KIN_NOTE_TOGGLED) kin_block_mark(world, note->type, block, slot);
    if (!note->target) return;
    if (note->type->store.kind == KIN_LINK) {
        *kin_block_target(block, slot) = note->target;
    } else {
        kin_list_restore(*kin_block_list(block, slot), note->index, note->target, note->flags & KIN_NOTE_SWAPPED);
    }
    if (note->record) {
        uint32_t record = *kin_side_record_cell(note->type, note->holder, note->target) = note->record - 1;
        kin_link_pool_hold(note->type->store.pool, record, kin_side_of_holder(note->type, note->holder, record));
    }
    /*
     * The index has not been pruned yet, so it still has room, unless a lookup in can_add has built it since the
     * removal. No rule needs such an index, so it can be dropped.
     */
    if (note->type->indexed && kin_sources_add(world, note->type, note->holder, note->target) != KIN_OK)
        kin_sources_free(world, note->type);
}

static void undo_addition(kin_world *world, const kin_note *note, kin_block *block) {
    uint32_t slot = kin_slot(note->holder);
    if (note->flags & KIN_NOTE_TOGGLED) kin_block_unmark(world, note->type, block, slot);
    if (!note->target) return;
    if (note->type->store.kind == KIN_LINKS) {
        kin_list *list = *kin_block_list(block, slot);
        kin_list_remove(list, kin_list_find(list, note->target), false);
    }
    if (note->record) kin_side_release_record(world, note->type, note->holder, note->record - 1);
    if (note->type->indexed) kin_sources_remove(note->type, note->holder, note->target);
}

void kin_side_undo(kin_world *world, const kin_note *note) {
    kin_block *block = note->type->store.blocks[kin_slot_chunk(kin_slot(note->holder))];
    (note->flags & KIN_NOTE_DELETE ? undo_removal : undo_addition)(world, note, block);
    if (note->type->affects_reach && note->target)
        kin_reach_side_changed(world, note->type, note->holder, note->target, note->flags & KIN_NOTE_DELETE);
    note->type->changed_at = ++*world->layout.epoch;
}

void kin_side_free_undo_memory(kin_world *world, const kin_note *note) {
    kin_typedef *type = note->type;
    uint32_t slot = kin_slot(note->holder);
    if (type->indexed && note->target) kin_sources_prune(world, type, note->target);
    kin_block *block = type->store.kind == KIN_LINKS ? kin_store_block(&type->store, kin_slot_chunk(slot)) : NULL;
    if (block && !kin_bit(block->mask, kin_slot_index(slot))) kin_cells_release(world, type->schema, block, slot);
}
