/* A world's types: making their schemas, filing and finding them, and keeping their hook bits. */
#ifndef KIN_TYPES_TYPE_REGISTRY_H
#define KIN_TYPES_TYPE_REGISTRY_H

#include "base/bitset.h"
#include "base/map.h"
#include "kin/unstable/kinds.h"
#include "types/record_values.h"
#include "world/type_state.h"

kin_status kin_schema_new(kin_world *world, const kin_type_desc *desc, kin_schema **schema);
void kin_schema_free(kin_world *world, kin_schema *schema);

/* For a zeroed world. Whatever it returns, kin_types_free undoes it. */
kin_status kin_types_init(kin_world *world);

/* Appends a withdrawn type that has no fields registered yet; it takes the schema only if it succeeds. */
kin_status kin_types_append(kin_world *world, kin_schema *schema, kin_typedef **type);

/* A walk over the types that were ever filed under a name, and perhaps others. The caller checks each one. */
typedef struct kin_types_search {
    const kin_map *map;
    uint64_t key;
} kin_types_search;

kin_types_search kin_types_search_for(const kin_map *map, const char *name);
kin_typedef *kin_types_search_next(kin_types_search *search);

/* Files the type under the guid and the inverse that `schema` names. */
kin_status kin_types_file(kin_world *world, kin_typedef *type, const kin_schema *schema);

/* The next link type of a search of `by_inverse` that is waiting for an inverse of this name, or NULL. */
kin_typedef *kin_types_next_waiting(kin_types_search *search, const char *name);

/* The declared type of this name, or else a withdrawn one of this name and kind. */
kin_typedef *kin_types_lookup(const kin_world *world, const char *name, kin_kind withdrawn_kind);

/* Gives each of the schema's fields its handle, issuing those that are new. */
kin_status kin_types_issue_fields(kin_world *world, kin_typedef *type, kin_schema *schema);

/* Makes `schema` the type's own, and its field handles the live ones. */
void kin_types_install(kin_world *world, kin_typedef *type, kin_schema *schema);

/* Takes back a type's first declaration. It keeps its id and schema. */
void kin_types_withdraw(kin_world *world, kin_typedef *type);
void kin_types_free(kin_world *world);

/* Brings `hooked` up to date after a type's hooks, observers or inverse changed. */
void kin_hooks_refresh(kin_world *world, kin_typedef *type);
void kin_observers_sweep(kin_world *world);
void kin_observers_drop(kin_world *world, kin_typedef *type);

/* Closes the gaps that removed observers have left in the type's array. */
void kin_observers_compact(kin_typedef *type);

/* KIN_ERR_TYPE, with a message that says what the call takes. */
kin_status kin_fail_type(kin_world *world, kin_type type, const char *expected);

#endif
