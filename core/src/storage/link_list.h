/*
 * Lists of distinct ids. A short one is a plain array. A long one adds a hash index, and an ordered removal leaves a
 * hole that a Fenwick tree counts, so no operation is linear. Reading never changes a list, and takes NULL as empty.
 */
#ifndef KIN_STORAGE_LINK_LIST_H
#define KIN_STORAGE_LINK_LIST_H

#include "base/bitset.h"
#include "kin/unstable/stores.h"

#define KIN_MAX_LIST_LENGTH (UINT32_C(1) << 28)

static inline uint32_t kin_list_count(const kin_list *list) {
    return list ? list->count : 0;
}

/* Sets the capacity, never below the count; the list is made if it is NULL. */
kin_status kin_list_resize(kin_world *world, kin_list **list, size_t capacity);
kin_status kin_list_grow(kin_world *world, kin_list **list, size_t extra);

/* Makes room to push `extra` more. */
static inline kin_status kin_list_reserve(kin_world *world, kin_list **list, size_t extra) {
    return *list && (*list)->capacity - (*list)->end >= extra ? KIN_OK : kin_list_grow(world, list, extra);
}

/* Gives back most of a long list's room if under a quarter is in use. Returns whether its items may have moved. */
bool kin_list_shrink(kin_world *world, kin_list **list);

void kin_list_free(kin_world *world, kin_list *list);

/* The size of its allocation. */
size_t kin_list_bytes(const kin_list *list);

/* The id's position in `items`, or KIN_NONE. Positions differ from indices while there are holes. */
uint32_t kin_list_find(const kin_list *list, kin_entity id);
uint32_t kin_list_index_at(const kin_list *list, uint32_t position);
uint32_t kin_list_position_of(const kin_list *list, uint32_t index);

/* There must be room, and the id must be new and not 0. */
void kin_list_push(kin_list *list, kin_entity id);
void kin_list_remove(kin_list *list, uint32_t position, bool swap);

/* Undoes the removal of the id at `index`. The capacity must not have shrunk since. */
void kin_list_restore(kin_list *list, uint32_t index, kin_entity id, bool swap);

/* Closes the holes, so that `items` is a plain array. */
void kin_list_compact(kin_list *list);

/* Call it after permuting the `items` of a compact list. */
void kin_list_reindex(kin_list *list);

/* Moves those of `ids` that it holds to the front, in that order; the others keep theirs. */
void kin_list_lead_with(kin_list *list, const kin_entity *ids, size_t count);

bool kin_list_is_valid(const kin_list *list);

#endif
