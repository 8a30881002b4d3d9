/* The reverse index: which holders link to a target, for a type with no inverse. */
#ifndef KIN_LINKS_SOURCES_H
#define KIN_LINKS_SOURCES_H

#include "storage/slots.h"
#include "world/world_state.h"

/* Builds the index from the loaded holders, unless it exists. Its lists have no particular order. */
kin_status kin_sources_build(kin_world *world, kin_typedef *type);

/* Returns false if it is certain that no link of a type in `types.watchers` points at the entity, which must exist. */
static inline bool kin_may_be_watched(const kin_world *world, kin_entity entity) {
    uint32_t slot = kin_slot(entity);
    return world->types.watchers.count > 0 &&
           (world->slots.has_future_targets || kin_bit(kin_chunk_of(world, slot)->targeted, kin_slot_index(slot)));
}

kin_status kin_sources_add(kin_world *world, kin_typedef *type, kin_entity holder, kin_entity target);
void kin_sources_remove(kin_typedef *type, kin_entity holder, kin_entity target);
void kin_sources_prune(kin_world *world, kin_typedef *type, kin_entity target);
void kin_sources_free(kin_world *world, kin_typedef *type);

/* Returns the list of holders that link to `target`, or NULL. */
kin_list *kin_sources_of(const kin_typedef *type, kin_entity target);
void kin_sources_put_lowest_last(kin_list *holders);
void kin_link_sort_by_slot(kin_entity *ids, size_t count);

#endif
