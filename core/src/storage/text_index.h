/*
 * The indexes that find an entity by the text of a string field. A write only notes its slot, and the next search
 * brings the index up to date. Removals are not noted: a search drops the slots that it finds to have lost the type.
 * kin_field_search (kin/unstable/field_search.h) makes and uses them.
 */
#ifndef KIN_STORAGE_TEXT_INDEX_H
#define KIN_STORAGE_TEXT_INDEX_H

#include "world/world_state.h"

/* Notes that `count` adjacent slots have gained a type whose `has_text_index` is set. No job may be running. */
void kin_text_index_note_slots(kin_world *world, const kin_typedef *type, uint32_t first, uint32_t count);

void kin_text_index_note_address(kin_world *world, const void *cell);

/* Notes that a string has been written to the cell, which need not belong to a component. Safe on worker threads. */
static inline void kin_text_index_note_cell(kin_world *world, const void *cell) {
    if (world->text_indexes) kin_text_index_note_address(world, cell);
}

/* Frees all indexes, which later searches make again. No job may be running. */
void kin_text_indexes_free(kin_world *world);

/* Returns whether each index has the right hash for every slot that holds its field and has not been noted. */
bool kin_text_indexes_are_valid(const kin_world *world);

#endif
