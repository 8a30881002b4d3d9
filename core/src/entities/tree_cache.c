/* Keeping the trees of recent calls, by which values were given, until a declaration or an observer changes. */
#include "entities/recipe_read.h"
#include "entities/tree.h"
#include "storage/link_list.h"

#include <string.h>

/* The cache is emptied when its trees would have more steps than this in all, which is a few megabytes. */
enum {
    MOST_STEPS = 1 << 16,
    STEPS_OF_A_TREE = 16 /* what a tree costs apart from its nodes, parts, cells and entries */
};

typedef struct kin_tree_cache {
    kin_map trees; /* by key_of */
    kin_tree *recent;
    size_t steps;
    uint64_t revision;
} tree_cache;

static bool has_nested_target(const kin_world *world, const kin_value *value) {
    if (value->field || !value->data || value->per_entity) return false;
    const kin_typedef *type = kin_typedef_of(world, value->type);
    size_t count = value->size / sizeof(kin_entity);
    /* A value of the wrong size is refused later, and its data must not be read here. */
    if (!type || !kin_is_link(type) || count > (type->store.kind == KIN_LINK ? 1 : KIN_MAX_LIST_LENGTH)) return false;
    for (size_t i = 0; i < count; i++) {
        if (kin_is_nested(((const kin_entity *)value->data)[i])) return true;
    }
    return false;
}

static bool is_nested(const kin_world *world, const kin_value *value) {
    return value->nested || has_nested_target(world, value);
}

bool kin_values_need_tree(const kin_world *world, const kin_value *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const kin_typedef *type = values[i].field ? NULL : kin_typedef_of(world, values[i].type);
        if ((type && type->schema->prefab) || is_nested(world, &values[i])) return true;
    }
    return false;
}

static void free_tree(kin_world *world, kin_tree *tree) {
    kin_tree_clear(world, tree);
    kin_scratch_resize(world, tree, sizeof *tree, 0);
}

static void empty_cache(kin_world *world, tree_cache *cache) {
    for (size_t i = 0; i < cache->trees.capacity; i++) {
        if (cache->trees.entries[i].key) free_tree(world, cache->trees.entries[i].pointer);
    }
    kin_map_free(world, &cache->trees);
    *cache = (tree_cache){.trees.scratch = true, .revision = world->types.revision};
}

void kin_tree_cache_free(kin_world *world) {
    if (!world->types.trees) return;
    empty_cache(world, world->types.trees);
    world->types.trees = kin_scratch_resize(world, world->types.trees, sizeof(tree_cache), 0);
}

/* Returns the world's cache with no outdated trees in it, or NULL if there is no memory. */
static tree_cache *cache_of(kin_world *world) {
    tree_cache *cache = world->types.trees;
    if (!cache) {
        cache = kin_scratch_resize(world, NULL, 0, sizeof *cache);
        if (!cache) return NULL;
        *cache = (tree_cache){.trees.scratch = true};
        world->types.trees = cache;
    }
    if (cache->revision != world->types.revision) empty_cache(world, cache);
    return cache;
}

static uint64_t key_of(const kin_value *values, size_t count, kin_tree_use use) {
    uint64_t key = use;
    for (const kin_value *value = values; count-- > 0; value++)
        key = kin_mix(key + ((uint64_t)value->field << 32 | value->type)) + value->size + value->per_entity;
    return key | 1;
}

static bool was_built_for(const kin_tree *tree, const kin_value *values, size_t count, kin_tree_use use) {
    if (!tree || tree->use != use || tree->given.count != count) return false;
    for (const kin_value *a = tree->given.items, *b = values; count-- > 0; a++, b++) {
        if (a->type != b->type || a->field != b->field || !a->data != !b->data || a->size != b->size ||
            a->per_entity != b->per_entity || a->target_index != b->target_index)
            return false;
    }
    return true;
}

/* Adds the tree to the cache, unless it is very large or there is no memory. */
static void keep(kin_world *world, tree_cache *cache, kin_tree *tree, const kin_value *values, size_t count) {
    size_t steps = STEPS_OF_A_TREE + tree->nodes.count + tree->parts.count + tree->cells.count + tree->entries.count;
    if (steps > MOST_STEPS || !KIN_SCRATCH_RESERVE(world, tree->given, count)) return;
    if (cache->steps + steps > MOST_STEPS) empty_cache(world, cache);
    kin_map_entry *entry = kin_map_put(world, &cache->trees, key_of(values, count, tree->use));
    if (!entry) return;
    if (entry->pointer) free_tree(world, entry->pointer);
    entry->pointer = cache->recent = tree;
    cache->steps += steps;
    memcpy(tree->given.items, values, count * sizeof *values);
    tree->given.count = count;
    tree->is_cached = true;
}

static kin_status build(kin_world *world, const kin_value *values, size_t count, kin_tree_use use, kin_tree **tree) {
    kin_tree *made = kin_scratch_resize(world, NULL, 0, sizeof *made);
    if (!made) return KIN_ERR_NOMEM;
    *made = (kin_tree){.use = use};
    kin_recipe given = {0};
    kin_status status = kin_recipe_read(world, &given, values, count, use == KIN_TREE_SPAWN_MANY, NULL);
    if (status == KIN_OK) status = kin_tree_build(world, made, &given);
    KIN_SCRATCH_RELEASE(world, given.items);
    if (status != KIN_OK) free_tree(world, made);
    *tree = status == KIN_OK ? made : NULL;
    return status;
}

static void point_at(kin_tree *tree, const kin_value *values) {
    for (size_t i = 0; i < tree->inputs.count; i++) {
        const kin_tree_input *input = &tree->inputs.items[i];
        const void *data = (const char *)values[input->value].data + input->offset;
        *(input->is_entry ? &tree->entries.items[input->position].data : &tree->cells.items[input->position].data) =
            data;
    }
}

kin_status kin_tree_get(kin_world *world, const kin_value *values, size_t count, kin_tree_use use, kin_tree **tree) {
    /* With nested entities among the values, the tree depends on their data too. */
    for (size_t i = 0; i < count; i++) {
        if (is_nested(world, &values[i])) return build(world, values, count, use, tree);
    }
    tree_cache *cache = cache_of(world);
    if (!cache) return KIN_ERR_NOMEM;
    if (!was_built_for(cache->recent, values, count, use)) {
        const kin_map_entry *entry = kin_map_find(&cache->trees, key_of(values, count, use));
        if (!entry || !was_built_for(entry->pointer, values, count, use)) {
            kin_status status = build(world, values, count, use, tree);
            if (status == KIN_OK) keep(world, cache, *tree, values, count);
            return status;
        }
        cache->recent = entry->pointer;
    }
    point_at(*tree = cache->recent, values);
    return KIN_OK;
}

void kin_tree_release(kin_world *world, kin_tree *tree) {
    if (!tree->is_cached) free_tree(world, tree);
}
