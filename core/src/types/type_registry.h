/* A world's types: creating their schemas, indexing and finding them, and maintaining their `hooked` bits. */
#ifndef KIN_TYPES_TYPE_REGISTRY_H
#define KIN_TYPES_TYPE_REGISTRY_H

#include "base/bitset.h"
#include "base/map.h"
#include "kin/unstable/kinds.h"
#include "types/record_values.h"
#include "world/type_state.h"

kin_status kin_schema_new(kin_world *world, const kin_type_desc *desc, kin_schema **schema);
void kin_schema_free(kin_world *world, kin_schema *schema);

/* Initialises the types of a zeroed world. Call kin_types_free afterwards even if this fails. */
kin_status kin_types_init(kin_world *world);

/*
 * Appends a new type, which has no field handles yet and counts as withdrawn until kin_types_install is called. It
 * takes ownership of the schema only on success.
 */
kin_status kin_types_append(kin_world *world, kin_schema *schema, kin_typedef **type);

/* An iterator over the types that were ever indexed under a name. It may give others too, so check each one. */
typedef struct kin_types_search {
    const kin_map *map;
    uint64_t key;
} kin_types_search;

kin_types_search kin_types_search_for(const kin_map *map, const char *name);
kin_typedef *kin_types_search_next(kin_types_search *search);

/* Indexes the type under the guid and the inverse that `schema` names. */
kin_status kin_types_index(kin_world *world, kin_typedef *type, const kin_schema *schema);

/* Returns the next link type in a search of `by_inverse` that is waiting for an inverse of this name, or NULL. */
kin_typedef *kin_types_next_waiting(kin_types_search *search, const char *name);

/* Returns the declared type of this name, or else a withdrawn one of this name and kind, or else NULL. */
kin_typedef *kin_types_lookup(const kin_world *world, const char *name, kin_kind withdrawn_kind);

/* Returns the name of a field handle, also of one that is no longer declared. It lasts as long as the world. */
const char *kin_types_field_name(const kin_world *world, kin_field field);

/* Sorts the types by id, and removes repeats. */
void kin_types_sort_distinct(kin_type_array *types);

/* Gives each of the schema's fields its handle, issuing those that are new. */
kin_status kin_types_issue_fields(kin_world *world, kin_typedef *type, kin_schema *schema);

/*
 * Makes `schema` the type's current schema, and marks the handles of its fields as live and the type's other field
 * handles as gone.
 */
void kin_types_install(kin_world *world, kin_typedef *type, kin_schema *schema);

/* Undoes a type's first declaration. The type keeps its id and schema. */
void kin_types_withdraw(kin_world *world, kin_typedef *type);
void kin_types_free(kin_world *world);

/* Brings `hooked` up to date after a type's hooks, observers or inverse changed. */
void kin_hooks_refresh(kin_world *world, kin_typedef *type);
void kin_observers_sweep(kin_world *world);
void kin_observers_drop(kin_world *world, kin_typedef *type);

/* Closes the gaps that removed observers have left in the type's array. */
void kin_observers_compact(kin_typedef *type);

/* Returns KIN_ERR_TYPE, with a message that says which kind of type the call expected. */
kin_status kin_fail_type(kin_world *world, kin_type type, const char *expected);

#endif
