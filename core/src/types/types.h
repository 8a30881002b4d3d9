/* What the core knows about each type. */
#ifndef KIN_TYPES_TYPES_H
#define KIN_TYPES_TYPES_H

#include "base/bitset.h"
#include "base/map.h"
#include "kin/unstable/kinds.h"
#include "types/record.h"

/* One declaration of a type; declaring it again makes another. */
typedef struct kin_schema {
    kin_type_info info;
    kin_hooks hooks;
    kin_migrate migrate;
    uint64_t identity; /* a hash of the guid or name; sets of types are placed by it */
    size_t block_size;
    uint32_t *columns; /* by field: the offset of its column in a block */
    bool owns_memory;  /* as `owns_values`, or its cells point to lists or buffers */
    bool is_plain;     /* it holds no links and owns no memory */
    bool owns_values;  /* some field is a string or an object */
    bool keeps_lost_values;
    bool scripted; /* a script declared it, so a script may declare it again */
} kin_schema;

typedef struct kin_observer_entry {
    kin_observer id;
    kin_hook on_add; /* all are NULL once it is taken off, until no hook is running */
    kin_hook on_delete;
    kin_hook on_load;
    kin_hook on_unload;
    void *context;
} kin_observer_entry;

/* The link rules in force, with defaults resolved. */
typedef struct kin_rules {
    struct kin_typedef *inverse;
    kin_target_rule on_target_destroyed;
    bool acyclic; /* declared on either side */
    bool owns;
    bool ordered;
    bool waiting; /* for an inverse that is not declared yet */
} kin_rules;

typedef struct kin_typedef {
    kin_store store; /* first, so that layout.stores leads here */
    kin_type id;
    bool withdrawn; /* first declared in a batch that was undone */
    bool indexed;   /* `sources` is being kept */
    bool hinted;    /* it has had a block in a chunk with hints */
    kin_schema *schema;
    kin_rules rules;
    kin_bitset occupied; /* the chunks in which some entity has the type */
    kin_map sources;     /* links without an inverse: target -> kin_list of its loaded holders, in no order */
    KIN_ARRAY(kin_observer_entry) observers;
    KIN_ARRAY(kin_field) fields; /* every handle that it has issued */
    KIN_ARRAY(char *) field_names;
} kin_typedef;

/* Sorted by id. */
typedef KIN_ARRAY(kin_typedef *) kin_type_array;

/* What a batch of declarations replaced, so that it can be undone. */
typedef struct kin_replaced {
    kin_typedef *type;
    kin_schema *schema; /* NULL if the type was new */
    kin_block **blocks; /* by chunk; NULL unless the data migrated */
    uint32_t block_count;
} kin_replaced;

typedef struct kin_types {
    size_t store_capacity;
    size_t column_capacity;
    kin_map by_name; /* these three are for kin_types_search */
    kin_map by_guid;
    kin_map by_inverse;
    kin_type_array links;    /* every link type */
    kin_type_array watchers; /* those with a target rule and no inverse */
    KIN_ARRAY(kin_replaced) replaced;
    void (*settled)(void *context);
    void *settled_context;
    uint64_t last_observer;
    uint32_t hooked_counts[2]; /* how many types have KIN_HOOKED_ADD, and KIN_HOOKED_DELETE */
    bool declaring;
    bool migrating;
    bool observers_removed;
} kin_types;

static inline bool kin_is_link(const kin_typedef *type) {
    return kin_kind_has(type->store.kind, KIN_HAS_TARGETS);
}
static inline const char *kin_name_of(const kin_typedef *type) {
    return type->schema->info.name;
}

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

/* KIN_OK if a script's `desc`, which is of the type's kind, only repeats what C has declared. */
kin_status kin_types_check_repeats_host(kin_world *world, const kin_typedef *type, const kin_type_desc *desc);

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

/* Builds the type's data anew for `change->schema`. `change->blocks` stays NULL if the data can stay as it is. */
kin_status kin_migrate_blocks(kin_world *world, kin_replaced *change);

/* Swaps the schema and blocks of `change` with the type's own, which makes the change or undoes it. */
void kin_replaced_swap(kin_world *world, kin_replaced *change);
void kin_replaced_free(kin_world *world, kin_replaced *change);

/*
 * Turns an old record into an owned one of `schema`: by name, and through the `migrate` callback if the versions
 * differ. `borrowed` is room for one record of `schema`. It fills in `migration`'s world, info and record. A callback's
 * KIN_ERR_HOOK becomes KIN_ERR_MIGRATION, since nothing is kept.
 */
kin_status kin_migrate_record(kin_world *world, const kin_schema *schema, kin_migration *migration, void *borrowed,
                              void *owned);

#endif
