/* The reverse index of a link type that has no inverse. */
#include "links/sources.h"
#include "links/sides.h"

#include <stdlib.h>

kin_list *kin_sources_of(const kin_typedef *type, kin_entity target) {
    const kin_map_entry *entry = target ? kin_map_find(&type->sources, target) : NULL;
    return entry ? entry->pointer : NULL;
}

static void mark_targeted(kin_world *world, kin_entity target) {
    uint32_t slot = kin_slot(target);
    if (kin_status_of(world, target) != KIN_ERR_DEAD) {
        kin_set_bit(kin_chunk_of(world, slot)->targeted, kin_slot_index(slot));
    } else if (kin_is_future_id(world, target)) {
        world->slots.has_future_targets = true;
    }
}

kin_status kin_sources_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target) {
    mark_targeted(world, target);
    kin_map_entry *entry = kin_map_find(&type->sources, target);
    if (!entry) entry = kin_map_put(world, &type->sources, target);
    if (!entry) return KIN_ERR_NOMEM;
    kin_list *holders = entry->pointer;
    kin_status status =
        type->store.pool ? kin_list_reserve_tightly(world, &holders) : kin_list_reserve(world, &holders, 1);
    if (status == KIN_OK) kin_list_push(holders, holder);
    entry->pointer = holders;
    if (!holders) kin_map_erase(&type->sources, entry);
    return status;
}

void kin_sources_remove(kin_typedef *type, kin_entity holder, kin_entity target) {
    kin_list *holders = kin_sources_of(type, target);
    kin_list_remove(holders, kin_list_find(holders, holder), true);
}

void kin_sources_prune(kin_world *world, kin_typedef *type, kin_entity target) {
    kin_map_entry *entry = kin_map_find(&type->sources, target);
    if (!entry) return;
    kin_list *holders = entry->pointer;
    if (kin_list_count(holders) > 0) {
        if (kin_list_shrink(world, &holders)) entry->pointer = holders;
        return;
    }
    kin_list_free(world, holders);
    kin_map_erase(&type->sources, entry);
    kin_map_shrink(world, &type->sources);
}

void kin_sources_free(kin_world *world, kin_typedef *type) {
    for (size_t i = 0; i < type->sources.capacity; i++) {
        if (type->sources.entries[i].key) kin_list_free(world, type->sources.entries[i].pointer);
    }
    kin_map_free(world, &type->sources);
    type->indexed = false;
}

kin_status kin_sources_build(kin_world *world, kin_typedef *type) {
    if (type->indexed) return KIN_OK;
    kin_status status = KIN_OK;
    uint32_t slot = 0;
    for (kin_entity holder; status == KIN_OK && (holder = kin_link_next_holder(world, type, &slot));) {
        kin_targets targets = kin_targets_of(type, holder);
        for (uint32_t i = 0; i < targets.end && status == KIN_OK; i++) {
            if (targets.items[i]) status = kin_sources_add(world, type, holder, targets.items[i]);
        }
    }
    type->indexed = true;
    if (status != KIN_OK) kin_sources_free(world, type);
    return status;
}

static int compare_slots(const void *a, const void *b) {
    return (int)kin_slot(*(const kin_entity *)a) - (int)kin_slot(*(const kin_entity *)b);
}

static int compare_slots_downwards(const void *a, const void *b) {
    return -compare_slots(a, b);
}

void kin_link_sort_by_slot(kin_entity *ids, size_t count) {
    size_t sorted = 1;
    while (sorted < count && kin_slot(ids[sorted - 1]) < kin_slot(ids[sorted]))
        sorted++;
    if (sorted < count) qsort(ids, count, sizeof *ids, compare_slots);
}

void kin_sources_put_lowest_last(kin_list *holders) {
    qsort(holders->items, holders->count, sizeof *holders->items, compare_slots_downwards);
    kin_list_reindex(holders);
}
