/*
 * A tree is a call's values merged with those of its prefabs, and flattened into the steps that make the root and the
 * entities nested in it. It depends only on the declarations and on which values are given, so it is kept and replayed.
 */
#ifndef KIN_ENTITIES_TREE_H
#define KIN_ENTITIES_TREE_H

#include "entities/value_plan.h"
#include "kin/prefab.h"
#include "types/recipe.h"

/* The value of one field, or all the records of a buffer. */
typedef struct kin_tree_cell {
    const void *data;
    const kin_field_info *field; /* NULL for a buffer */
    uint32_t column;             /* the offset of the field's column in a block */
    uint32_t size;               /* of the field, or the number of a buffer's records */
    bool per_entity;
    bool deep;
} kin_tree_cell;

/* One type of a node, other than a link. It has the next `cell_count` of the node's cells. */
typedef struct kin_tree_part {
    kin_typedef *type;
    uint32_t cell_count;
    bool is_plain; /* its cells are filled by copying bytes */
} kin_tree_part;

/* One entity. The nodes are in depth-first order, and the first is the root. */
typedef struct kin_tree_node {
    uint64_t signature;
    uint32_t first_part;
    uint32_t part_count;
    uint32_t first_cell;
    uint32_t first_entry; /* the plan of its links and of the notes for its hooks, for kin_plan_link_new */
    uint32_t entry_count;
    /*
     * How many nodes from this one on can be made together, in adjacent slots: they have the same parent, link and
     * parts, and all those parts are plain. It is 0 if this node has a part that is not.
     */
    uint32_t run;
    uint32_t cell_count;
    uint32_t parent;
    kin_typedef *link; /* by which the parent holds it */
    /*
     * Where the parent's plan expects the node's id. It is NULL if no hook, rule or record is involved, and the two
     * sides of the link are simply stored.
     */
    kin_entity *target;
} kin_tree_node;

/* A cell or an entry whose data is part of one of the call's values. */
typedef struct kin_tree_input {
    uint32_t position;
    uint32_t value;
    uint32_t offset;
    bool is_entry;
} kin_tree_input;

typedef struct kin_tree_block {
    void *data;
    size_t size;
} kin_tree_block;

typedef enum kin_tree_use {
    KIN_TREE_SPAWN,
    KIN_TREE_SPAWN_MANY,
    KIN_TREE_ONTO, /* the root is an existing entity */
    KIN_TREE_CHECK /* only the nodes are made, to check their number and depth */
} kin_tree_use;

/* All of a tree is scratch memory. */
typedef struct kin_tree {
    KIN_ARRAY(kin_tree_node) nodes;
    KIN_ARRAY(kin_tree_part) parts;
    KIN_ARRAY(kin_tree_cell) cells;
    KIN_ARRAY(kin_entry) entries;
    KIN_ARRAY(kin_tree_input) inputs;
    KIN_ARRAY(kin_tree_block) blocks; /* converted values, and targets that name nodes */
    KIN_ARRAY(kin_value) given; /* a cached tree's key: the values, whose `data` only tells whether there is any */
    kin_tree_use use;
    bool calls_host; /* replaying it may run a hook or copy an object deeply */
    bool is_cached;
} kin_tree;

/* ---- tree_build.c ---- */

/* Fills a zeroed tree, whose `use` is set. Free it with kin_tree_clear, even if this fails. */
kin_status kin_tree_build(kin_world *world, kin_tree *tree, const kin_recipe *given);
void kin_tree_clear(kin_world *world, kin_tree *tree);

/* ---- tree_cache.c ---- */

/* Returns whether the values name a prefab or a nested entity. */
bool kin_values_need_tree(const kin_world *world, const kin_value *values, size_t count);

/*
 * Finds or builds the tree for these values, and points it at their data. It stays valid until a hook runs or this is
 * called again. The world must not be sealed. Pass it to kin_tree_release before it becomes invalid.
 */
kin_status kin_tree_get(kin_world *world, const kin_value *values, size_t count, kin_tree_use use, kin_tree **tree);
void kin_tree_release(kin_world *world, kin_tree *tree);

void kin_tree_cache_free(kin_world *world);

/* ---- tree_spawn.c ---- */

/*
 * Spawns `count` roots with their nested entities. Unless `may_call_host` is set, it changes nothing and returns
 * KIN_ERR_HOOK if that would run a hook or copy an object deeply.
 */
kin_status kin_tree_spawn(kin_world *world, const kin_value *values, size_t value_count, kin_tree_use use, size_t count,
                          uint32_t cluster, kin_entity *entities, bool may_call_host);

/*
 * Gives an entity the prefabs in the plan that it lacks, with those of their values whose types it lacks. All of that
 * can be undone. The plan itself must be stored next, and then kin_refusal_check_lists called.
 */
kin_status kin_tree_apply_prefabs(kin_world *world, const kin_plan *plan, kin_entity entity);

#endif
