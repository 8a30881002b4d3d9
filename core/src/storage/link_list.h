/*
 * Lists of distinct ids. A short list is a plain array. A long list adds a hash index, and an ordered removal leaves a
 * hole that a Fenwick tree counts, so no operation is linear. Functions that read a list never change it, and treat
 * NULL as empty.
 */
#ifndef KIN_STORAGE_LINK_LIST_H
#define KIN_STORAGE_LINK_LIST_H

#include "base/bitset.h"
#include "kin/unstable/link_records.h"

#define KIN_MAX_LIST_LENGTH (UINT32_C(1) << 28)

static inline uint32_t kin_list_count(const kin_list *list) {
    return list ? list->count : 0;
}

/* Sets the capacity, never below the count. It creates the list if `*list` is NULL. */
kin_status kin_list_resize(kin_world *world, kin_list **list, size_t capacity);
kin_status kin_list_grow(kin_world *world, kin_list **list, size_t extra);

/* Makes room to push `extra` more ids. */
static inline kin_status kin_list_reserve(kin_world *world, kin_list **list, size_t extra) {
    return *list && (*list)->capacity - (*list)->end >= extra ? KIN_OK : kin_list_grow(world, list, extra);
}

/* Makes room to push one id. A short list grows in smaller steps, for types whose links are large. */
kin_status kin_list_reserve_tightly(kin_world *world, kin_list **list);

/*
 * Gives the list a record number for each item, KIN_NO_RECORD at first, unless it has them. From then on the numbers
 * move with their items. It creates the list if `*list` is NULL.
 */
kin_status kin_list_add_records(kin_world *world, kin_list **list);

/* Creates an empty list that has record numbers, in `*list`, which is NULL. */
kin_status kin_list_new_with_records(kin_world *world, kin_list **list, size_t capacity);

/* Shrinks a long list if less than a quarter of it is in use. Returns whether its items may have moved. */
bool kin_list_shrink(kin_world *world, kin_list **list);

void kin_list_free(kin_world *world, kin_list *list);

/* Returns the size of the list's allocation. */
size_t kin_list_bytes(const kin_list *list);

/*
 * A position is an offset in `items`, which counts holes. An index counts only ids. These convert a position to an
 * index, and an index to a position. kin_list_find, in kin/unstable/link_records.h, gives an id's position.
 */
uint32_t kin_list_index_at(const kin_list *list, uint32_t position);
uint32_t kin_list_position_of(const kin_list *list, uint32_t index);

/* Appends an id that is not 0 and is not in the list. The caller must have reserved room. */
void kin_list_push(kin_list *list, kin_entity id);
void kin_list_remove(kin_list *list, uint32_t position, bool swap);

/* Undoes the removal of the id at `index`, except for its record number. The capacity must not have shrunk since. */
void kin_list_restore(kin_list *list, uint32_t index, kin_entity id, bool swap);

/* Closes the holes, so that `items` is a plain array. */
void kin_list_compact(kin_list *list);

/* Rebuilds the hash index. Call it after permuting the `items` of a list without holes. */
void kin_list_reindex(kin_list *list);

/* Moves the `ids` that are in the list to its front, in the given order. The other items keep their order. */
void kin_list_move_to_front(kin_list *list, const kin_entity *ids, size_t count);

bool kin_list_is_valid(const kin_list *list);

#endif
