/* Replaying a tree. Every entity gets its values before any gets its links, and all are stored before any hook runs. */
#include "entities/tree.h"
#include "links/sides.h"
#include "operations/refusal.h"
#include "storage/blocks.h"
#include "storage/edits.h"

enum {
    FEW_IDS = 64
};

typedef struct replay {
    kin_world *world;
    const kin_tree *tree;
    size_t count; /* of roots */
    uint32_t cluster;
    kin_entity *ids; /* for each root, one for each node; 0 for a node that is left out */
    kin_entity few[FEW_IDS];
} replay;

static size_t ids_size(const replay *self) {
    return self->tree->nodes.count * self->count * sizeof *self->ids;
}

static kin_entity *ids_of(const replay *self, size_t root) {
    return self->ids + root * self->tree->nodes.count;
}

static kin_status open_replay(replay *self, kin_world *world, const kin_tree *tree, size_t count, uint32_t cluster) {
    self->world = world;
    self->tree = tree;
    self->count = count;
    self->cluster = cluster;
    self->ids = self->few;
    if ((uint64_t)tree->nodes.count * count > KIN_MAX_SLOTS)
        return kin_fail(world, KIN_ERR_LIMIT, "a world holds at most %d entities", KIN_MAX_SLOTS);
    if (ids_size(self) > sizeof self->few) self->ids = kin_scratch_resize(world, NULL, 0, ids_size(self));
    if (!self->ids) return KIN_ERR_NOMEM;
    memset(self->ids, 0, ids_size(self));
    return KIN_OK;
}

static void close_replay(replay *self) {
    if (self->ids && self->ids != self->few) kin_scratch_resize(self->world, self->ids, ids_size(self), 0);
}

/* Fills one type's cells in `count` adjacent slots. `done` is how many entities of this node come before them. */
static kin_status fill_part(kin_world *world, const kin_tree_part *part, const kin_tree_cell *cell, kin_block *block,
                            uint32_t first, uint32_t count, size_t done) {
    kin_status status = KIN_OK;
    if (part->type->store.kind == KIN_BUFFER) {
        for (uint32_t slot = first; slot < first + count && status == KIN_OK; slot++) {
            kin_cells_release(world, part->type->schema, block, slot);
            status = kin_buffer_copy(world, part->type->schema, kin_block_buffer(block, slot), cell->data, cell->size,
                                     cell->deep);
        }
        return status;
    }
    for (uint32_t i = 0; i < part->cell_count && status == KIN_OK; i++) {
        char *cells = (char *)block + cell[i].column + (size_t)kin_slot_index(first) * cell[i].size;
        if (cell[i].per_entity) {
            memcpy(cells, (const char *)cell[i].data + done * cell[i].size, (size_t)count * cell[i].size);
        } else {
            status = kin_column_fill(world, cell[i].field, cells, cell[i].data, count, cell[i].deep);
        }
    }
    return status;
}

static kin_status fill_run(const replay *self, const kin_tree_node *node, uint32_t first, uint32_t count, size_t done) {
    kin_world *world = self->world;
    size_t next_cell = node->first_cell;
    for (uint32_t i = 0; i < node->part_count; i++) {
        const kin_tree_part *part = &self->tree->parts.items[node->first_part + i];
        kin_block *block = kin_block_reserve(world, part->type, kin_slot_chunk(first));
        if (!block) return KIN_ERR_NOMEM;
        kin_block_mark_run(world, part->type, block, first, count);
        if (part->cell_count == 0) continue;
        kin_status status = fill_part(world, part, &self->tree->cells.items[next_cell], block, first, count, done);
        if (status != KIN_OK) return status;
        next_cell += part->cell_count;
    }
    return KIN_OK;
}

/* Makes a node's entity for each root, with all its values but its links. */
static kin_status make_node(const replay *self, size_t number) {
    kin_world *world = self->world;
    const kin_tree_node *node = &self->tree->nodes.items[number];
    kin_placement placement;
    kin_status status =
        kin_placement_init(world, &world->slots, &placement, self->cluster, node->signature, self->count);
    for (size_t done = 0; done < self->count && status == KIN_OK;) {
        uint32_t first, count;
        status = kin_edit_take_slots(world, &placement, self->count - done, &first, &count);
        if (status != KIN_OK) break;
        status = fill_run(self, node, first, count, done);
        for (uint32_t slot = first; slot < first + count; slot++)
            ids_of(self, done++)[number] = kin_layout_entity(&world->layout, slot);
    }
    return status;
}

/* Copies one field of `count` nodes, whose cells are `stride` apart, to adjacent cells of a column. */
static inline void copy_cells(char *to, const kin_tree_cell *from, size_t stride, uint32_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from[i * stride].data, size);
}

/* Fills adjacent slots with the values of `count` nodes of a run. */
static kin_status fill_alike(const replay *self, const kin_tree_node *node, uint32_t first, uint32_t count) {
    kin_world *world = self->world;
    const size_t stride = node->cell_count, index = kin_slot_index(first);
    const kin_tree_part *parts = self->tree->parts.items;
    const kin_tree_cell *cells = self->tree->cells.items;
    size_t cell = node->first_cell;
    for (size_t part = node->first_part, last = part + node->part_count; part < last; part++) {
        kin_typedef *type = parts[part].type;
        kin_block *block = kin_block_reserve(world, type, kin_slot_chunk(first));
        if (!block) return KIN_ERR_NOMEM;
        if (count == 1)
            kin_block_mark(world, type, block, first);
        else
            kin_block_mark_run(world, type, block, first, count);
        for (size_t end = cell + parts[part].cell_count; cell < end; cell++) {
            size_t size = cells[cell].size;
            char *to = (char *)block + cells[cell].column + index * size;
            /* With a constant size, each copy is a single move. */
            if (size == sizeof(uint32_t))
                copy_cells(to, &cells[cell], stride, count, sizeof(uint32_t));
            else if (size == sizeof(uint64_t))
                copy_cells(to, &cells[cell], stride, count, sizeof(uint64_t));
            else
                copy_cells(to, &cells[cell], stride, count, size);
        }
    }
    return KIN_OK;
}

/* Makes the entities of the run of nodes that starts at `number`, for a single root. */
static kin_status make_run(const replay *self, size_t number) {
    kin_world *world = self->world;
    const kin_tree_node *node = &self->tree->nodes.items[number];
    kin_entity *ids = self->ids + number;
    kin_placement placement;
    kin_status status = kin_placement_init(world, &world->slots, &placement, self->cluster, node->signature, node->run);
    for (uint32_t left = node->run, first, count; left > 0 && status == KIN_OK; left -= count, node += count) {
        status = kin_edit_take_slots(world, &placement, left, &first, &count);
        if (status != KIN_OK) break;
        status = fill_alike(self, node, first, count);
        for (uint32_t slot = first; slot < first + count; slot++)
            *ids++ = kin_layout_entity(&world->layout, slot);
    }
    return status;
}

static kin_status make_nodes(const replay *self) {
    kin_status status = KIN_OK;
    for (size_t i = 0; i < self->tree->nodes.count && status == KIN_OK;) {
        uint32_t run = self->count == 1 ? self->tree->nodes.items[i].run : 0;
        status = run ? make_run(self, i) : make_node(self, i);
        i += run ? run : 1;
    }
    return status;
}

/*
 * Stores one side of the links from a new entity to `count` others. They need no notes, since undoing the spawn frees
 * both ends.
 */
static inline kin_status store_sides(kin_world *world, kin_typedef *type, kin_entity holder, const kin_entity *targets,
                                     size_t count) {
    kin_status status = KIN_OK;
    if (type->indexed) {
        for (size_t i = 0; i < count && status == KIN_OK; i++)
            status = kin_side_add(world, type, holder, targets[i], KIN_NOTE_SILENT);
        return status;
    }
    uint32_t slot = kin_slot(holder);
    kin_block *block = kin_block_reserve(world, type, kin_slot_chunk(slot));
    if (!block) return KIN_ERR_NOMEM;
    if (type->store.kind == KIN_LINK) {
        *kin_block_target(block, slot) = *targets;
        kin_block_mark(world, type, block, slot);
        return KIN_OK;
    }
    kin_list **list = kin_block_list(block, slot);
    for (size_t i = 0; i < count; i++) {
        status = kin_list_reserve(world, list, 1);
        if (status != KIN_OK) return status;
        kin_list_push(*list, targets[i]);
        if (i == 0 && !kin_bit(block->mask, kin_slot_index(slot))) kin_block_mark(world, type, block, slot);
    }
    return KIN_OK;
}

/* Links the nested entities of one root to their holders, or gives their ids to the plans that will. */
static kin_status connect_nodes(const replay *self, size_t root) {
    kin_world *world = self->world;
    const kin_entity *ids = ids_of(self, root);
    kin_status status = KIN_OK;
    for (size_t i = 1, count; i < self->tree->nodes.count && status == KIN_OK; i += count) {
        const kin_tree_node *node = &self->tree->nodes.items[i];
        count = node->run && !node->target ? node->run : 1;
        if (node->target) {
            *node->target = ids[i];
            continue;
        }
        kin_typedef *inverse = node->link->rules.inverse;
        status = store_sides(world, node->link, ids[node->parent], ids + i, count);
        for (size_t j = i; inverse && j < i + count && status == KIN_OK; j++)
            status = store_sides(world, inverse, ids[j], ids + node->parent, 1);
    }
    return status;
}

/* Stores the remaining links of one root's nodes from `first` on, and writes the notes for their hooks. */
static kin_status run_plans(const replay *self, size_t root, size_t first) {
    kin_status status = KIN_OK;
    for (size_t i = first; self->tree->entries.count > 0 && i < self->tree->nodes.count && status == KIN_OK; i++) {
        const kin_tree_node *node = &self->tree->nodes.items[i];
        kin_entity entity = ids_of(self, root)[i];
        if (node->entry_count == 0 || !entity) continue;
        kin_plan plan;
        plan.entries = self->tree->entries.items + node->first_entry;
        plan.count = node->entry_count;
        status = kin_plan_link_new(self->world, &plan, entity, root);
    }
    return status;
}

static kin_status store_all(kin_world *world, const kin_tree *tree, size_t count, uint32_t cluster,
                            kin_entity *entities) {
    size_t mark = world->journal.notes.count;
    replay self;
    kin_status status = open_replay(&self, world, tree, count, cluster);
    if (status == KIN_OK) status = make_nodes(&self);
    for (size_t root = 0; root < count && status == KIN_OK; root++) {
        status = connect_nodes(&self, root);
        if (status == KIN_OK) status = run_plans(&self, root, 0);
    }
    status = kin_refusal_check_lists(world, mark, status);
    for (size_t root = 0; entities && status == KIN_OK && root < count; root++)
        entities[root] = *ids_of(&self, root);
    close_replay(&self);
    return status;
}

kin_status kin_tree_spawn(kin_world *world, const kin_value *values, size_t value_count, kin_tree_use use, size_t count,
                          uint32_t cluster, kin_entity *entities, bool may_call_host) {
    kin_status status;
    bool is_retry = false;
    do {
        kin_operation operation;
        status = kin_operation_begin(world, &operation);
        if (status != KIN_OK) break;
        size_t chunk_count = world->slots.chunks.count;
        kin_tree *tree;
        status = kin_tree_get(world, values, value_count, use, &tree);
        if (status == KIN_OK) {
            if (tree->calls_host && !may_call_host) status = KIN_ERR_HOOK;
            if (status == KIN_OK && count > 0) status = store_all(world, tree, count, cluster, entities);
            kin_tree_release(world, tree);
        }
        kin_plan_keep_or_undo(world, &operation, chunk_count, status);
        status = kin_operation_end(world, &operation, status);
        is_retry = !is_retry;
    } while (status == KIN_ERR_NOMEM && is_retry && kin_storage_reclaim(world));
    return status;
}

/* Returns whether a prefab's value of this type is left out: the entity has the type, or the call gives its targets. */
static bool is_left_out(const kin_plan *given, kin_entity entity, const kin_typedef *type) {
    for (size_t i = 0; kin_is_link(type) && i < given->count; i++) {
        if (given->entries[i].type == type && given->entries[i].data) return true;
    }
    return kin_store_find(&type->store, kin_slot(entity)) != NULL;
}

static kin_status plan_root(const replay *self, const kin_plan *given, kin_plan *plan) {
    for (uint32_t i = 0; i < self->tree->nodes.items->entry_count; i++) {
        const kin_entry *entry = &self->tree->entries.items[i];
        if (is_left_out(given, self->ids[0], entry->type)) continue;
        kin_entry *copy = kin_plan_push(self->world, plan, entry->type);
        if (!copy) return KIN_ERR_NOMEM;
        *copy = *entry;
    }
    return KIN_OK;
}

/* Undoing the addition of a type frees what its cells hold, so they are filled without further edits. */
static kin_status add_root_parts(const replay *self) {
    const kin_tree *tree = self->tree;
    uint32_t slot = kin_slot(self->ids[0]);
    kin_status status = KIN_OK;
    for (size_t i = 0, cell = 0; i < tree->nodes.items->part_count && status == KIN_OK;
         cell += tree->parts.items[i++].cell_count) {
        const kin_tree_part *part = &tree->parts.items[i];
        if (kin_store_find(&part->type->store, slot)) continue;
        status = kin_edit_add_type(self->world, part->type, slot);
        if (status != KIN_OK || part->cell_count == 0) continue;
        status = fill_part(self->world, part, &tree->cells.items[cell], kin_store_find(&part->type->store, slot), slot,
                           1, 0);
    }
    return status;
}

static kin_status store_onto(kin_world *world, const kin_tree *tree, const kin_plan *given, kin_entity entity) {
    replay self;
    kin_plan root_plan;
    kin_plan_init(&root_plan);
    kin_status status = open_replay(&self, world, tree, 1, kin_chunk_of(world, kin_slot(entity))->group->cluster);
    if (status == KIN_OK) self.ids[0] = entity;
    if (status == KIN_OK) status = plan_root(&self, given, &root_plan);
    if (status == KIN_OK) status = add_root_parts(&self);
    for (size_t i = 1; i < tree->nodes.count && status == KIN_OK; i++) {
        const kin_tree_node *node = &tree->nodes.items[i];
        bool is_wanted = node->parent == 0 ? !is_left_out(given, entity, node->link) : self.ids[node->parent] != 0;
        if (is_wanted) status = make_node(&self, i);
    }
    if (status == KIN_OK) status = connect_nodes(&self, 0);
    if (status == KIN_OK) status = kin_plan_link_new(world, &root_plan, entity, 0);
    if (status == KIN_OK) status = run_plans(&self, 0, 1);
    close_replay(&self);
    kin_plan_free(world, &root_plan);
    return status;
}

kin_status kin_tree_apply_prefabs(kin_world *world, const kin_plan *plan, kin_entity entity) {
    KIN_ARRAY(kin_value) tags = {0};
    kin_status status = KIN_OK;
    for (size_t i = 0; i < plan->count && status == KIN_OK; i++) {
        const kin_typedef *type = plan->entries[i].type;
        if (!type->schema->prefab || kin_store_find(&type->store, kin_slot(entity))) continue;
        if (!KIN_SCRATCH_PUSH(world, tags, (kin_value){.type = type->id})) status = KIN_ERR_NOMEM;
    }
    if (tags.count == 0) return status;
    kin_tree *tree = NULL;
    if (status == KIN_OK) status = kin_status_of(world, entity);
    if (status == KIN_OK) status = kin_tree_get(world, tags.items, tags.count, KIN_TREE_ONTO, &tree);
    if (status == KIN_OK) status = store_onto(world, tree, plan, entity);
    if (tree) kin_tree_release(world, tree);
    KIN_SCRATCH_RELEASE(world, tags);
    return status;
}
