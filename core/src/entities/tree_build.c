/* Building a tree: merging each entity's values with those of its prefabs, and following the nested entities. */
#include "entities/recipe_read.h"
#include "entities/tree.h"
#include "kin/unstable/link_records.h"
#include "types/record_values.h"

#include <stdlib.h>
#include <string.h>

/* An entity of a recipe that is to become a node. */
typedef struct origin {
    const kin_recipe *recipe;
    uint32_t entity;
    uint32_t depth;
    kin_tree_node node; /* with `parent`, `link` and `target` set */
} origin;

/* An item that applies to the current node. Of two for the same thing, the one with the higher rank wins. */
typedef struct candidate {
    const kin_recipe_item *item;
    const kin_recipe *recipe;
    size_t rank;
} candidate;

typedef struct builder {
    kin_world *world;
    kin_tree *tree;
    KIN_ARRAY(origin) stack;
    KIN_ARRAY(candidate) candidates;
    KIN_ARRAY(const candidate *) winners; /* by field, for the current type */
    kin_type_array prefabs;
    origin path[KIN_MAX_NESTING + 1]; /* the current node's origin and those of its ancestors, by depth */
    uint32_t depth;
    size_t own_rank; /* the lowest rank of the current node's own items, which win over its prefabs' */
    bool links_directly;
    bool has_clash; /* a nested entity has the inverse of the link that holds it, so links cannot be stored directly */
} builder;

static kin_status status_of_allocation(bool had_memory) {
    return had_memory ? KIN_OK : KIN_ERR_NOMEM;
}

static void *take_block(builder *self, size_t size) {
    if (!KIN_SCRATCH_RESERVE(self->world, self->tree->blocks, 1)) return NULL;
    kin_tree_block block = {kin_scratch_resize(self->world, NULL, 0, size + 1), size + 1};
    if (block.data) self->tree->blocks.items[self->tree->blocks.count++] = block;
    return block.data;
}

/* Notes that the next cell or entry takes its data from the call's values, if `from` is one of those. */
static bool note_input(builder *self, const candidate *from, bool is_entry) {
    kin_tree *tree = self->tree;
    if (!from || from->recipe->name) return true;
    kin_tree_input input = {(uint32_t)(is_entry ? tree->entries.count : tree->cells.count), from->item->value,
                            from->item->offset, is_entry};
    return KIN_SCRATCH_PUSH(self->world, tree->inputs, input);
}

/* Returns whether objects are copied deeply from `from`, which is NULL for a default. */
static bool is_deep(const builder *self, const candidate *from) {
    return !from || from->recipe->name || self->tree->use == KIN_TREE_SPAWN_MANY;
}

static void note_deep_copy(builder *self, const kin_field_info *field, const void *data) {
    if (field->scalar == KIN_ANY && *(const kin_object *)data) self->tree->calls_host = true;
}

/* Returns the item's value as one of `field`, which it must fit, or NULL if there is no memory. */
static const void *value_for(builder *self, const kin_recipe_item *item, const kin_record_info *info,
                             const kin_field_info *field) {
    if (item->fields->handle == field->handle) return item->data;
    void *converted = take_block(self, field->size);
    if (converted) kin_recipe_convert(info, field, converted, item->fields, item->data);
    return converted;
}

/* Returns the field to which the item gives a value, or NULL if it gives none or the value no longer fits. */
static const kin_field_info *field_given(const builder *self, const kin_recipe_item *item,
                                         const kin_record_info *info) {
    const kin_field_info *field = item->fields ? kin_recipe_field_in(self->world, item, info) : NULL;
    return field && kin_value_fits(field, item->fields, item->data) ? field : NULL;
}

static bool add_fields(builder *self, const candidate *first, const candidate *end, kin_tree_part *part) {
    const kin_schema *schema = part->type->schema;
    const kin_record_info *info = &schema->info.record;
    if (info->field_count == 0) return true;
    if (!KIN_SCRATCH_RESERVE(self->world, self->winners, info->field_count)) return false;
    memset((void *)self->winners.items, 0, info->field_count * sizeof(void *));
    for (const candidate *next = first; next < end; next++) {
        const kin_field_info *field = field_given(self, next->item, info);
        if (field) self->winners.items[field - info->fields] = next;
    }
    for (; part->cell_count < info->field_count; part->cell_count++) {
        const kin_field_info *field = &info->fields[part->cell_count];
        const candidate *winner = self->winners.items[part->cell_count];
        kin_tree_cell cell = {.data = winner ? value_for(self, winner->item, info, field)
                                             : (const char *)info->defaults + field->offset,
                              .field = field,
                              .column = schema->columns[part->cell_count],
                              .size = field->size,
                              .per_entity = winner && winner->item->per_entity,
                              .deep = is_deep(self, winner)};
        if (!cell.data || !note_input(self, winner, false) || !KIN_SCRATCH_PUSH(self->world, self->tree->cells, cell))
            return false;
        if (cell.deep) note_deep_copy(self, field, cell.data);
        if (cell.per_entity) part->is_plain = false;
    }
    return true;
}

/* Returns a prefab's records in the buffer's current layout. A value that no longer fits gives way to the default. */
static const void *convert_records(builder *self, const kin_recipe_item *item) {
    const kin_record_info *info = &item->type->schema->info.record;
    kin_record_info from = {item->fields, item->field_count, item->count ? (uint32_t)(item->size / item->count) : 0,
                            NULL};
    char *records = take_block(self, item->count * info->size);
    for (size_t i = 0; records && i < item->count; i++) {
        char *record = records + i * info->size;
        kin_record_convert(info, record, &from, (const char *)item->data + i * from.size);
        for (const kin_field_info *field = info->fields; field < info->fields + info->field_count; field++)
            note_deep_copy(self, field, record + field->offset);
    }
    return records;
}

static bool add_records(builder *self, const candidate *first, const candidate *end, kin_tree_part *part) {
    const candidate *winner = NULL;
    for (const candidate *next = first; next < end; next++) {
        if (next->item->data) winner = next;
    }
    kin_tree_cell cell = {.deep = is_deep(self, winner)};
    if (winner) {
        cell.data = winner->recipe->name ? convert_records(self, winner->item) : winner->item->data;
        cell.size = (uint32_t)winner->item->count;
        if (!cell.data) return false;
    }
    part->cell_count = 1;
    return note_input(self, winner, false) && KIN_SCRATCH_PUSH(self->world, self->tree->cells, cell);
}

static bool add_part(builder *self, const candidate *first, const candidate *end) {
    kin_tree *tree = self->tree;
    kin_typedef *type = first->item->type;
    kin_tree_part part = {.type = type, .is_plain = type->schema->is_plain};
    if (!(type->store.kind == KIN_BUFFER ? add_records : add_fields)(self, first, end, &part)) return false;
    if (!KIN_SCRATCH_PUSH(self->world, tree->parts, part)) return false;
    if (!(type->store.hooked & KIN_HOOKED_ADD)) return true;
    tree->calls_host = true;
    return KIN_SCRATCH_PUSH(self->world, tree->entries, (kin_entry){.type = type});
}

static size_t count_nested(const kin_recipe_item *item) {
    size_t count = 0;
    for (size_t i = 0; !item->per_entity && i < item->count; i++)
        count += kin_is_nested(((const kin_entity *)item->data)[i]);
    return count;
}

/* Returns whether the links to `count` new entities can be stored with no check, no hook and no record. */
static bool can_link_directly(const builder *self, const kin_typedef *type, size_t count) {
    const kin_rules *rules = &type->rules;
    return self->links_directly && !type->store.hooked && !type->store.pool && !rules->waiting &&
           (!rules->max || count <= rules->max);
}

/* Puts the link's nested entities on the stack. `targets` will receive their ids, unless it is NULL. */
static bool push_nested(builder *self, const candidate *link, kin_entity *targets) {
    const kin_entity *given = link->item->data;
    for (size_t i = 0; i < link->item->count; i++) {
        if (!kin_is_nested(given[i])) continue;
        origin nested = {link->recipe,
                         (uint32_t)given[i],
                         self->depth + 1,
                         {.parent = (uint32_t)self->tree->nodes.count,
                          .link = link->item->type,
                          .target = targets ? targets + i : NULL}};
        if (!KIN_SCRATCH_PUSH(self->world, self->stack, nested)) return false;
    }
    return true;
}

static bool add_link_fields(builder *self, const candidate *link, const candidate *end) {
    const kin_link_pool *pool = link->item->type->store.pool;
    for (const candidate *next = link + 1; pool && next < end && next->item->fields; next++) {
        const kin_recipe_item *item = next->item;
        kin_entry entry = {.type = item->type,
                           .field = field_given(self, item, pool->record),
                           .count = item->count,
                           .per_entity = item->per_entity,
                           .deep = is_deep(self, next)};
        if (!entry.field) continue;
        entry.data = value_for(self, item, pool->record, entry.field);
        if (!entry.data || !note_input(self, next, true) || !KIN_SCRATCH_PUSH(self->world, self->tree->entries, entry))
            return false;
    }
    return true;
}

/* Returns the candidate that gives a link's targets, or the last one if none does. */
static const candidate *winning_link(const candidate *first, const candidate *end) {
    const candidate *winner = NULL;
    for (const candidate *next = first; next < end; next++) {
        if (next->item->data && !next->item->fields) winner = next;
    }
    return winner ? winner : end - 1;
}

static bool add_link(builder *self, const candidate *first, const candidate *end) {
    kin_tree *tree = self->tree;
    const candidate *link = winning_link(first, end);
    const kin_recipe_item *item = link->item;
    const kin_typedef *holding = self->path[self->depth].node.link;
    if (holding && holding->rules.inverse == item->type) {
        /* The holder in which an entity is nested wins over a holder that its prefab names. */
        if (item->type->store.kind == KIN_LINK && link->rank < self->own_rank) return true;
        self->has_clash = true;
    }
    size_t nested_count = count_nested(item);
    bool is_direct =
        nested_count > 0 && nested_count == item->count && can_link_directly(self, item->type, item->count);
    if (is_direct || tree->use == KIN_TREE_CHECK) return nested_count == 0 || push_nested(self, link, NULL);

    /* A link that a holder or a nested entity has made to this entity stays. */
    kin_entry entry = {.type = item->type,
                       .data = item->data,
                       .count = item->count,
                       .per_entity = item->per_entity,
                       .how = KIN_EDGE_KEEP_OTHERS};
    if (nested_count > 0) {
        kin_entity *targets = take_block(self, item->size);
        if (!targets || !push_nested(self, link, targets)) return false;
        entry.data = memcpy(targets, item->data, item->size);
    } else if (item->data && !note_input(self, link, true)) {
        return false;
    }
    const kin_link_pool *pool = item->type->store.pool;
    if (item->type->store.hooked || (pool && pool->schema->pool_owns_values)) tree->calls_host = true;
    return KIN_SCRATCH_PUSH(self->world, tree->entries, entry) && add_link_fields(self, link, end);
}

static bool add_candidates(builder *self, const kin_recipe *recipe, uint32_t entity) {
    kin_recipe_range items = kin_recipe_items_of(recipe, entity);
    for (const kin_recipe_item *item = items.begin; item != items.end; item++) {
        candidate next = {item, recipe, self->candidates.count};
        if (!KIN_SCRATCH_PUSH(self->world, self->candidates, next)) return false;
    }
    return true;
}

static int compare_candidates(const void *a, const void *b) {
    const candidate *first = a, *second = b;
    if (first->item->type != second->item->type) return first->item->type->id < second->item->type->id ? -1 : 1;
    return first->rank < second->rank ? -1 : 1;
}

/* Lists the items of an entity and of its prefabs, by type and then by rank. */
static kin_status gather_candidates(builder *self, const origin *from) {
    kin_world *world = self->world;
    self->candidates.count = self->prefabs.count = 0;
    kin_recipe_range own = kin_recipe_items_of(from->recipe, from->entity);
    for (const kin_recipe_item *item = own.begin; item != own.end; item++) {
        if (item->type->schema->prefab && !KIN_SCRATCH_PUSH(world, self->prefabs, item->type)) return KIN_ERR_NOMEM;
    }
    kin_status status = kin_prefabs_complete(world, NULL, &self->prefabs);
    for (size_t i = 0; i < self->prefabs.count && status == KIN_OK; i++)
        status = status_of_allocation(add_candidates(self, self->prefabs.items[i]->schema->prefab, 0));
    self->own_rank = self->candidates.count;
    if (status == KIN_OK) status = status_of_allocation(add_candidates(self, from->recipe, from->entity));
    if (status == KIN_OK && self->prefabs.count > 0)
        qsort(self->candidates.items, self->candidates.count, sizeof(candidate), compare_candidates);
    return status;
}

/* Returns the name of the outermost prefab that has brought the current node, or a word for the call's values. */
static const char *outermost_name(const builder *self) {
    for (uint32_t depth = 0; depth <= self->depth; depth++) {
        const kin_recipe *recipe = self->path[depth].recipe;
        if (recipe && recipe->name) return recipe->name;
    }
    return "the values";
}

static kin_status check_limits(const builder *self, const origin *next) {
    for (uint32_t depth = 0; depth < next->depth; depth++) {
        if (self->path[depth].recipe == next->recipe && self->path[depth].entity == next->entity)
            return kin_fail(self->world, KIN_ERR_CYCLE, "the prefab %s contains itself", next->recipe->name);
    }
    if (next->depth > KIN_MAX_NESTING) {
        return kin_fail(self->world, KIN_ERR_LIMIT, "entities are nested more than %d levels deep in %s",
                        KIN_MAX_NESTING, outermost_name(self));
    }
    if (self->tree->nodes.count + self->stack.count <= KIN_MAX_NESTED) return KIN_OK;
    return kin_fail(self->world, KIN_ERR_LIMIT, "more than %d entities are nested in %s", KIN_MAX_NESTED,
                    outermost_name(self));
}

static void reverse_stack_from(builder *self, size_t first) {
    for (size_t last = self->stack.count; first + 1 < last; first++) {
        origin swapped = self->stack.items[--last];
        self->stack.items[last] = self->stack.items[first];
        self->stack.items[first] = swapped;
    }
}

static kin_status add_node(builder *self, origin from) {
    kin_tree *tree = self->tree;
    kin_status status = check_limits(self, &from);
    if (status == KIN_OK) status = gather_candidates(self, &from);
    if (status != KIN_OK) return status;
    self->path[self->depth = from.depth] = from;
    kin_tree_node node = from.node;
    node.first_part = (uint32_t)tree->parts.count;
    node.first_cell = (uint32_t)tree->cells.count;
    node.first_entry = (uint32_t)tree->entries.count;
    size_t first_nested = self->stack.count;
    for (size_t at = 0, next = 0; at < self->candidates.count; at = next) {
        const candidate *all = self->candidates.items;
        const kin_typedef *type = all[at].item->type;
        while (next < self->candidates.count && all[next].item->type == type)
            next++;
        node.signature += type->schema->identity;
        if (!kin_is_link(type) && tree->use == KIN_TREE_CHECK) continue;
        if (!(kin_is_link(type) ? add_link : add_part)(self, all + at, all + next)) return KIN_ERR_NOMEM;
    }
    reverse_stack_from(self, first_nested);
    node.part_count = (uint32_t)tree->parts.count - node.first_part;
    node.entry_count = (uint32_t)tree->entries.count - node.first_entry;
    node.cell_count = (uint32_t)tree->cells.count - node.first_cell;
    bool fits = tree->cells.count < UINT32_MAX && tree->parts.count < UINT32_MAX && tree->entries.count < UINT32_MAX;
    return status_of_allocation(fits && KIN_SCRATCH_PUSH(self->world, tree->nodes, node));
}

static kin_status add_nodes(builder *self, const kin_recipe *given) {
    kin_status status = add_node(self, (origin){.recipe = given});
    while (status == KIN_OK && self->stack.count > 0)
        status = add_node(self, self->stack.items[--self->stack.count]);
    return status;
}

static bool are_alike(const kin_tree *tree, const kin_tree_node *a, const kin_tree_node *b) {
    if (a->parent != b->parent || a->link != b->link || a->signature != b->signature || a->part_count != b->part_count)
        return false;
    for (uint32_t i = 0; i < a->part_count; i++) {
        if (tree->parts.items[a->first_part + i].type != tree->parts.items[b->first_part + i].type) return false;
    }
    return true;
}

static void find_runs(const kin_tree *tree) {
    for (size_t i = tree->nodes.count; i-- > 0;) {
        kin_tree_node *node = &tree->nodes.items[i];
        node->run = 1;
        for (uint32_t part = 0; part < node->part_count; part++) {
            if (!tree->parts.items[node->first_part + part].is_plain) node->run = 0;
        }
        if (node->run && i + 1 < tree->nodes.count && are_alike(tree, node, node + 1)) node->run += node[1].run;
    }
}

kin_status kin_tree_build(kin_world *world, kin_tree *tree, const kin_recipe *given) {
    bool is_new = tree->use == KIN_TREE_SPAWN || tree->use == KIN_TREE_SPAWN_MANY;
    builder self = {.world = world, .tree = tree, .links_directly = is_new};
    kin_status status = add_nodes(&self, given);
    if (status == KIN_OK && self.links_directly && self.has_clash) {
        kin_tree_clear(world, tree);
        self.links_directly = false;
        status = add_nodes(&self, given);
    }
    if (status == KIN_OK) find_runs(tree);
    KIN_SCRATCH_RELEASE(world, self.stack);
    KIN_SCRATCH_RELEASE(world, self.candidates);
    KIN_SCRATCH_RELEASE(world, self.winners);
    KIN_SCRATCH_RELEASE(world, self.prefabs);
    return status;
}

void kin_tree_clear(kin_world *world, kin_tree *tree) {
    for (size_t i = 0; i < tree->blocks.count; i++)
        kin_scratch_resize(world, tree->blocks.items[i].data, tree->blocks.items[i].size, 0);
    KIN_SCRATCH_RELEASE(world, tree->nodes);
    KIN_SCRATCH_RELEASE(world, tree->parts);
    KIN_SCRATCH_RELEASE(world, tree->cells);
    KIN_SCRATCH_RELEASE(world, tree->entries);
    KIN_SCRATCH_RELEASE(world, tree->inputs);
    KIN_SCRATCH_RELEASE(world, tree->blocks);
    KIN_SCRATCH_RELEASE(world, tree->given);
}
