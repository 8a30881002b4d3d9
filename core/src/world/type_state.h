/* What a world holds for each type. */
#ifndef KIN_WORLD_TYPE_STATE_H
#define KIN_WORLD_TYPE_STATE_H

#include "base/bitset.h"
#include "base/map.h"
#include "kin/unstable/kinds.h"
#include "kin/unstable/stores.h"

/* One declaration of a type; declaring it again makes another. */
typedef struct kin_schema {
    kin_type_info info;
    kin_hooks hooks;
    kin_migrate migrate;
    uint64_t identity; /* a hash of the guid or name; a set of types is identified by the sum of these */
    size_t block_size;
    uint32_t *columns;    /* by field: the offset of its column in a block */
    bool owns_memory;     /* `owns_values` is set, or its cells point to lists or buffers */
    bool is_plain;        /* it holds no links and owns no memory */
    bool owns_values;     /* some field is a string or an object */
    uint32_t label_index; /* among the fields, if `info.label` is set */
    /* A link type's fields lie in its pool, so `columns` refers to the pool's blocks, and `owns_values` is false. */
    bool pool_owns_values;
    size_t pool_block_size;
    bool keeps_lost_values;
    bool scripted;             /* a script declared it, so a script may declare it again */
    struct kin_recipe *prefab; /* the values that a prefab brings; NULL for any other type */
} kin_schema;

typedef struct kin_observer_entry {
    kin_observer id;
    kin_hook on_add; /* all members are zero from the observer's removal until the operation ends */
    kin_hook on_delete;
    kin_hook on_load;
    kin_hook on_unload;
    kin_hook before_destroy;
    void *context;
} kin_observer_entry;

/* The link rules in force, with defaults resolved. */
typedef struct kin_rules {
    struct kin_typedef *inverse;
    kin_target_rule on_target_destroyed;
    bool acyclic; /* declared on this type or on its inverse */
    bool owns;
    bool ordered;
    bool waiting; /* its inverse is not declared yet */
    bool no_replace;
    bool may_refuse; /* this type or its inverse has `max`, `no_replace` or can_add */
    uint32_t max;
} kin_rules;

typedef struct kin_typedef {
    kin_store store; /* first, so that a pointer in layout.stores also points to the kin_typedef */
    kin_type id;
    bool withdrawn;          /* first declared in a transaction that was undone */
    bool indexed;            /* `sources` is maintained */
    bool hinted;             /* it has had a block in a chunk with hints (storage/hints.h) */
    bool has_before_destroy; /* as its own hook or an observer's */
    /* The epoch at which an entity last gained or lost the type, or one of its links was made or removed. */
    uint64_t changed_at;
    bool has_text_index;     /* see storage/text_index.h */
    bool affects_reach;      /* its changes must be reported to storage/reach.h */
    struct kin_reach *reach; /* of a tag that hides through links, or did in an earlier declaration */
    kin_schema *schema;
    kin_rules rules;
    kin_bitset occupied; /* the chunks in which some entity has the type */
    /*
     * The reverse index of a link type without an inverse: maps a target to an unordered kin_list of its loaded
     * holders.
     */
    kin_map sources;
    struct kin_link_pool *own_pool; /* NULL until it declares fields as a link type; in use if it is `store.pool` */
    KIN_ARRAY(kin_observer_entry) observers;
    KIN_ARRAY(kin_field) fields; /* every field handle that any of its declarations has had */
    KIN_ARRAY(char *) field_names;
} kin_typedef;

/* An array of types, sorted by id. */
typedef KIN_ARRAY(kin_typedef *) kin_type_array;

/* What one declaration of a transaction replaced, which is kept so that it can be undone. */
typedef struct kin_replaced {
    kin_typedef *type;
    kin_schema *schema; /* NULL if the type was new */
    kin_block **blocks; /* by chunk; NULL unless the data migrated */
    uint32_t block_count;
} kin_replaced;

typedef enum kin_reach_state {
    KIN_REACH_SETTLED,
    KIN_REACH_NOTED, /* some entities wait to be examined */
    KIN_REACH_STALE  /* everything must be found again, as after a load or a declaration */
} kin_reach_state;

typedef struct kin_types {
    size_t store_capacity;
    size_t column_capacity;
    kin_map by_name; /* these three maps are read with kin_types_search */
    kin_map by_guid;
    kin_map by_inverse;
    kin_map enums;           /* by a hash of their names (types/enums.c) */
    kin_type_array links;    /* every link type */
    kin_type_array watchers; /* the link types without an inverse that must act when a target dies */
    kin_type_array labelled; /* the types that have a label, or had one in an earlier declaration */
    kin_type_array hiding;   /* the tags that hide, or did in an earlier declaration */
    struct kin_reach *reach; /* NULL until a tag hides through links; see storage/reach.h */
    kin_reach_state reach_state;
    struct kin_link_pool *retiring; /* the first of the pools that have records to free */
    KIN_ARRAY(kin_replaced) replaced;
    void (*on_commit)(void *context);
    void *on_commit_context;
    struct kin_tree_cache *trees; /* NULL until a prefab is used; see entities/tree_cache.c */
    bool (*objects_equal)(void *context, kin_object a, kin_object b); /* for prefabs; may be NULL */
    uint64_t last_observer;
    uint64_t revision;             /* grows whenever a declaration or an observer is added, changed or undone */
    uint32_t hooked_counts[4];     /* how many types have each KIN_HOOKED_* bit */
    uint32_t before_destroy_count; /* how many types have `has_before_destroy` */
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

#endif
