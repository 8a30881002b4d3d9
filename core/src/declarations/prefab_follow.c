/*
 * Making instances follow the prefabs that a transaction has declared again. For each set of prefabs that some entity
 * has, it works out once what that set spawned before and what it spawns now, and applies the difference.
 */
#include "declarations/prefabs.h"
#include "entities/recipe_read.h"
#include "links/sides.h"
#include "operations/journal.h"
#include "storage/blocks.h"
#include "storage/edits.h"
#include "types/type_registry.h"
#include "types/value_equality.h"
#include "world/notes.h"

#include <string.h>

/* How one component or tag differs. Both records have the current layout, and borrow their text and objects. */
typedef struct type_change {
    kin_typedef *type;
    char *records; /* the new record, and after `stride` bytes the old one */
    size_t stride;
    bool is_gained;
} type_change;

/* The differences for the instances of one set of prefabs, in declaration order. */
typedef struct kin_instance_changes {
    KIN_ARRAY(type_change) types;
} instance_changes;

typedef struct follower {
    kin_world *world;
    kin_following *following;
    kin_map former; /* by type id: the schema from before the transaction, for each type that it has declared again */
    kin_map by_set; /* by a hash of a set of prefabs: its instance_changes */
    kin_type_array old_prefabs;
    kin_type_array new_prefabs;
    kin_type_array brought;
} follower;

static bool is_or_was_prefab(const follower *self, const kin_typedef *type) {
    return type->schema->prefab || kin_schema_in(&self->former, type)->prefab;
}

/* Compares objects by their contents, since each instance has its own copy. */
static bool has_equal_contents(const kin_world *world, const kin_field_info *field, const void *a, const void *b) {
    return kin_values_equal(field, a, b, world->types.objects_equal, world->objects.context);
}

/*
 * Fills `record` with what the prefabs give a type, under the declarations of `former`. Returns whether they bring the
 * type at all.
 */
static bool resolve(const kin_world *world, const kin_map *former, const kin_type_array *prefabs,
                    const kin_typedef *type, char *record) {
    const kin_record_info *info = &kin_schema_in(former, type)->info.record;
    bool is_brought = false;
    memcpy(record, info->defaults, info->size);
    for (size_t i = 0; i < prefabs->count; i++) {
        kin_recipe_range items = kin_recipe_items_of(kin_schema_in(former, prefabs->items[i])->prefab, 0);
        for (const kin_recipe_item *item = items.begin; item != items.end; item++) {
            if (item->type != type) continue;
            is_brought = true;
            const kin_field_info *field = item->fields ? kin_recipe_field_in(world, item, info) : NULL;
            if (field) kin_recipe_convert(info, field, record + field->offset, item->fields, item->data);
        }
    }
    return is_brought;
}

/*
 * Converts the old record as the instances' data was. No instance holds a value that no longer fits, so that is
 * dropped.
 */
static void convert_old(const kin_record_info *info, const type_change *change, const kin_record_info *old_info,
                        const char *old) {
    char *converted = change->records + change->stride;
    kin_record_convert(info, converted, old_info, old);
    for (const kin_field_info *field = info->fields; field && field < info->fields + info->field_count; field++) {
        const kin_field_info *was = kin_record_find(old_info, field->name);
        if (was && !kin_value_fits(field, was, old + was->offset))
            memcpy(converted + field->offset, change->records + field->offset, field->size);
    }
}

static kin_status compare_type(follower *self, instance_changes *changes, kin_typedef *type) {
    kin_world *world = self->world;
    const kin_record_info *info = &type->schema->info.record,
                          *old_info = &kin_schema_in(&self->former, type)->info.record;
    size_t larger = info->size > old_info->size ? info->size : old_info->size;
    type_change change = {.type = type, .stride = (larger / sizeof(uint64_t) + 1) * sizeof(uint64_t)};
    if (!KIN_SCRATCH_RESERVE(world, changes->types, 1)) return KIN_ERR_NOMEM;
    change.records = kin_scratch_resize(world, NULL, 0, 3 * change.stride);
    if (!change.records) return KIN_ERR_NOMEM;
    char *old = change.records + 2 * change.stride;
    resolve(world, NULL, &self->new_prefabs, type, change.records);
    change.is_gained = !resolve(world, &self->former, &self->old_prefabs, type, old);
    convert_old(info, &change, old_info, old);
    /* A field that is the same in both records is made bit for bit the same, so that instances can skip it quickly. */
    bool differs = change.is_gained;
    for (const kin_field_info *field = info->fields; field && field < info->fields + info->field_count; field++) {
        char *new_value = change.records + field->offset, *old_value = new_value + change.stride;
        if (has_equal_contents(world, field, old_value, new_value))
            memcpy(old_value, new_value, field->size);
        else
            differs = true;
    }
    if (differs)
        changes->types.items[changes->types.count++] = change;
    else
        kin_scratch_resize(world, change.records, 3 * change.stride, 0);
    return KIN_OK;
}

/* Lists the components and tags that the new prefabs bring, in declaration order. */
static bool list_brought(follower *self) {
    self->brought.count = 0;
    for (size_t i = 0; i < self->new_prefabs.count; i++) {
        kin_recipe_range items = kin_recipe_items_of(self->new_prefabs.items[i]->schema->prefab, 0);
        for (const kin_recipe_item *item = items.begin; item != items.end; item++) {
            bool follows = item->type->store.kind == KIN_COMPONENT || item->type->store.kind == KIN_TAG;
            if (follows && !KIN_SCRATCH_PUSH(self->world, self->brought, item->type)) return false;
        }
    }
    kin_types_sort_distinct(&self->brought);
    return true;
}

static bool has_redeclared(const follower *self, const kin_type_array *prefabs) {
    for (size_t i = 0; i < prefabs->count; i++) {
        if (kin_map_find(&self->former, prefabs->items[i]->id)) return true;
    }
    return false;
}

/* Works out the changes for the set of prefabs that a slot has. */
static kin_status compare_prefabs(follower *self, uint32_t slot, instance_changes *changes) {
    kin_world *world = self->world;
    self->old_prefabs.count = self->new_prefabs.count = 0;
    for (kin_typedef *type = NULL; (type = kin_slot_next_type(world, slot, type));) {
        if (kin_schema_in(&self->former, type)->prefab && !KIN_SCRATCH_PUSH(world, self->old_prefabs, type))
            return KIN_ERR_NOMEM;
        if (type->schema->prefab && !KIN_SCRATCH_PUSH(world, self->new_prefabs, type)) return KIN_ERR_NOMEM;
    }
    kin_status status = kin_prefabs_complete(world, &self->former, &self->old_prefabs);
    if (status == KIN_OK) status = kin_prefabs_complete(world, NULL, &self->new_prefabs);
    if (status != KIN_OK || !(has_redeclared(self, &self->old_prefabs) || has_redeclared(self, &self->new_prefabs)))
        return status;
    if (!list_brought(self)) return KIN_ERR_NOMEM;
    for (size_t i = 0; i < self->brought.count && status == KIN_OK; i++)
        status = compare_type(self, changes, self->brought.items[i]);
    return status;
}

static kin_status changes_for(follower *self, uint32_t slot, uint64_t set, const instance_changes **found) {
    kin_world *world = self->world;
    kin_map_entry *entry = kin_map_put(world, &self->by_set, set);
    if (!entry) return KIN_ERR_NOMEM;
    *found = entry->pointer;
    if (*found) return KIN_OK;
    if (!KIN_SCRATCH_RESERVE(world, self->following->kinds, 1)) return KIN_ERR_NOMEM;
    instance_changes *changes = kin_scratch_resize(world, NULL, 0, sizeof *changes);
    if (!changes) return KIN_ERR_NOMEM;
    *changes = (instance_changes){0};
    *found = entry->pointer = self->following->kinds.items[self->following->kinds.count++] = changes;
    return compare_prefabs(self, slot, changes);
}

static kin_status write_cell(follower *self, const kin_field_info *field, void *cell, const void *value) {
    if (kin_scalar_is_owned(field->scalar)) return kin_edit_value(self->world, field, cell, value, true);
    kin_late_write write = {cell, value, field->size};
    return KIN_SCRATCH_PUSH(self->world, self->following->writes, write) ? KIN_OK : KIN_ERR_NOMEM;
}

static kin_status apply_change(follower *self, const type_change *change, kin_entity entity) {
    kin_world *world = self->world;
    kin_typedef *type = change->type;
    uint32_t slot = kin_slot(entity);
    if (change->is_gained == (kin_store_find(&type->store, slot) != NULL)) return KIN_OK;
    kin_status status = KIN_OK;
    if (change->is_gained) {
        status = kin_journal_reserve(world, 1) ? kin_edit_add_type(world, type, slot) : KIN_ERR_NOMEM;
        if (status == KIN_OK && kin_has_hooks(type, false))
            kin_journal_add(world, type, entity, 0, KIN_NOTE_TOGGLED, KIN_REMOVED);
    }
    const kin_record_info *info = &type->schema->info.record;
    for (uint32_t i = 0; i < info->field_count && status == KIN_OK; i++) {
        const kin_field_info *field = &info->fields[i];
        const char *new_value = change->records + field->offset, *old_value = new_value + change->stride;
        void *cell = kin_schema_cell(type->schema, kin_store_find(&type->store, slot), i, slot);
        bool follows = change->is_gained || (memcmp(old_value, new_value, field->size) != 0 &&
                                             has_equal_contents(world, field, cell, old_value));
        if (follows) status = write_cell(self, field, cell, new_value);
    }
    return status;
}

/* Returns a hash of the slot's set of prefabs, or 0 if it has none. */
static uint64_t set_of(const follower *self, uint32_t slot) {
    uint64_t set = 0;
    kin_candidates candidates = kin_candidates_of(kin_chunk_of(self->world, slot), slot);
    for (kin_typedef *type; kin_candidates_next(&candidates, &type);) {
        if (type->store.kind == KIN_TAG && kin_store_find(&type->store, slot) && is_or_was_prefab(self, type))
            set = kin_mix(set + type->id) | 1;
    }
    return set;
}

static kin_status follow_in_chunk(follower *self, uint32_t number) {
    kin_world *world = self->world;
    const kin_chunk *chunk = world->slots.chunks.items[number];
    bool has_prefabs = false;
    for (size_t i = 0; i < chunk->types.count && !has_prefabs; i++)
        has_prefabs = is_or_was_prefab(self, chunk->types.items[i]);
    kin_status status = KIN_OK;
    for (uint32_t index = 0; has_prefabs && index < KIN_CHUNK_SLOTS && status == KIN_OK; index++) {
        uint32_t slot = number * KIN_CHUNK_SLOTS + index;
        uint64_t set = kin_bit(chunk->alive, index) ? set_of(self, slot) : 0;
        if (!set) continue;
        const instance_changes *changes = NULL;
        status = changes_for(self, slot, set, &changes);
        for (size_t i = 0; status == KIN_OK && i < changes->types.count; i++)
            status = apply_change(self, &changes->types.items[i], kin_layout_entity(&world->layout, slot));
    }
    return status;
}

/* Fills `former`. Of several declarations of one type, the first replaced the schema that the entities have had. */
static bool find_former(follower *self) {
    const kin_types *types = &self->world->types;
    for (size_t i = 0; i < types->replaced.count; i++) {
        const kin_replaced *change = &types->replaced.items[i];
        if (!change->schema) continue;
        kin_map_entry *entry = kin_map_put(self->world, &self->former, change->type->id);
        if (!entry) return false;
        if (!entry->pointer) entry->pointer = change->schema;
    }
    return true;
}

kin_status kin_following_begin(kin_world *world, kin_following *following) {
    for (size_t i = 0; i < world->types.replaced.count; i++) {
        const kin_replaced *change = &world->types.replaced.items[i];
        if (change->schema && (change->schema->prefab || change->type->schema->prefab)) following->has_begun = true;
    }
    if (!following->has_begun) return KIN_OK;
    following->note_mark = world->journal.notes.count;
    follower self = {.world = world, .following = following, .former.scratch = true, .by_set.scratch = true};
    kin_status status = find_former(&self) ? KIN_OK : KIN_ERR_NOMEM;
    for (uint32_t chunk = 0; chunk < world->slots.chunks.count && status == KIN_OK; chunk++)
        status = follow_in_chunk(&self, chunk);
    kin_map_free(world, &self.former);
    kin_map_free(world, &self.by_set);
    KIN_SCRATCH_RELEASE(world, self.old_prefabs);
    KIN_SCRATCH_RELEASE(world, self.new_prefabs);
    KIN_SCRATCH_RELEASE(world, self.brought);
    return status;
}

void kin_following_end(kin_world *world, kin_following *following, bool keep) {
    if (!following->has_begun) return;
    for (size_t i = 0; keep && i < following->writes.count; i++) {
        const kin_late_write *write = &following->writes.items[i];
        memcpy(write->cell, write->value, write->size);
    }
    if (!keep) kin_journal_drop(world, following->note_mark);
    (keep ? kin_edits_keep : kin_edits_undo)(world);
    for (size_t i = 0; i < following->kinds.count; i++) {
        instance_changes *changes = following->kinds.items[i];
        for (size_t j = 0; j < changes->types.count; j++)
            kin_scratch_resize(world, changes->types.items[j].records, 3 * changes->types.items[j].stride, 0);
        KIN_SCRATCH_RELEASE(world, changes->types);
        kin_scratch_resize(world, changes, sizeof *changes, 0);
    }
    KIN_SCRATCH_RELEASE(world, following->kinds);
    KIN_SCRATCH_RELEASE(world, following->writes);
}
