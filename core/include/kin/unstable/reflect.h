/*
 * Reading a world for tools. These calls change nothing, build no index, and see hidden entities. Those that go through
 * many entities take one chunk at a time, so that a tool can spread its work over frames. Not installed, and free to
 * change.
 */
#ifndef KIN_UNSTABLE_REFLECT_H
#define KIN_UNSTABLE_REFLECT_H

#include "kin/type.h"

/* Returns how many rows the entity has of a type: the length of a list or buffer, and otherwise 1 or 0. */
size_t kin_reflect_row_count(kin_world *world, kin_entity entity, kin_type type);

/* Returns the fields of each of the type's rows. A tag has none, and a link's target is not among them. */
const kin_record_info *kin_reflect_record(const kin_world *world, kin_type type);

/* Returns the cell of one of those fields in a row, or NULL if there is none. Both count from 0. */
const void *kin_reflect_cell(kin_world *world, kin_entity entity, kin_type type, size_t row, uint32_t field);

uint32_t kin_reflect_chunk_count(const kin_world *world);

/*
 * Writes the ids of a chunk's live entities that have `type`, or of all of them for type 0, and returns how many there
 * are. `entities` must have room for KIN_CHUNK_SLOTS.
 */
uint32_t kin_reflect_entities(const kin_world *world, uint32_t chunk, kin_type type, kin_entity *entities);

/* What to do with each link whose target's id lies from `lowest` to `highest`. `visit` may not call kin. */
typedef struct kin_link_visitor {
    void (*visit)(void *context, kin_entity holder, kin_entity target);
    void *context;
    kin_entity lowest, highest; /* `lowest` is at least 1 */
} kin_link_visitor;

/* Visits the links of a type whose holders lie in the chunk. Returns how many links it has looked at. */
size_t kin_reflect_links(const kin_world *world, uint32_t chunk, kin_type type, kin_link_visitor visitor);

/*
 * Returns the bytes of a type's columns, lists, buffers and strings in the chunk. The records of links all count
 * towards chunk 0 of the type that declares their fields.
 */
size_t kin_reflect_bytes(kin_world *world, uint32_t chunk, kin_type type);

#endif
