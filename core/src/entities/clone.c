/* Copying an entity, with all that its "deep" links reach. */
#include "entities/link_fields.h"
#include "entities/value_plan.h"
#include "links/side_records.h"
#include "operations/journal.h"
#include "storage/blocks.h"
#include "storage/edits.h"

typedef struct cloning {
    kin_world *world;
    const kin_plan *overrides; /* values to set on the copy of originals[0], the entity being cloned */
    kin_entity onto;           /* an existing entity to copy the first original onto, or 0 */
    kin_entity_array originals;
    kin_map copies; /* maps each original to its copy */
    kin_entity_array targets;
    bool is_deep; /* a "deep" link was followed, so ids of originals are replaced by those of their copies */
    bool has_copy_hooks;
} cloning;

static bool is_overridden(const cloning *self, size_t original, const kin_typedef *type) {
    for (size_t i = 0; original == 0 && i < self->overrides->count; i++) {
        if (self->overrides->entries[i].type == type && self->overrides->entries[i].data) return true;
    }
    return false;
}

/*
 * Returns whether the type is a link that an override sets. Such a link is not copied at all, so that no hook runs for
 * targets that the override would remove.
 */
static bool is_replaced(const cloning *self, size_t original, const kin_typedef *type) {
    return kin_is_link(type) && is_overridden(self, original, type);
}

static bool shares_targets(const kin_typedef *type) {
    kin_clone_rule rule = type->schema->info.rules.clone;
    if (rule != KIN_CLONE_DEFAULT) return rule == KIN_CLONE_SHARE;
    return type->rules.inverse ? type->rules.inverse->store.kind != KIN_LINK : !type->schema->hooks.on_add;
}

static bool is_copied(const cloning *self, size_t original, const kin_typedef *type) {
    kin_clone_rule rule = type->schema->info.rules.clone;
    if (type->schema->hooks.copy_to || rule == KIN_CLONE_DROP || is_replaced(self, original, type)) return false;
    /*
     * In a deep clone, even a link whose targets are not shared with the copy is kept for those targets that are
     * themselves being copied.
     */
    return !kin_is_link(type) || rule == KIN_CLONE_DEEP || self->is_deep || shares_targets(type);
}

static kin_entity copy_of(const cloning *self, size_t original) {
    return kin_map_find(&self->copies, self->originals.items[original])->value;
}

/* Returns a pointer to the id of the copy of `id`, or NULL if `id` is not to be replaced. */
static const kin_entity *redirection(const cloning *self, kin_entity id) {
    const kin_map_entry *entry = self->is_deep && id ? kin_map_find(&self->copies, id) : NULL;
    return entry ? &entry->value : NULL;
}

static bool add_original(cloning *self, kin_entity entity) {
    return kin_map_find(&self->copies, entity) ||
           (kin_map_put(self->world, &self->copies, entity) && KIN_SCRATCH_PUSH(self->world, self->originals, entity));
}

static bool follow_deep_links(cloning *self, size_t original) {
    kin_entity entity = self->originals.items[original];
    for (kin_typedef *type = NULL; (type = kin_slot_next_type(self->world, kin_slot(entity), type));) {
        self->has_copy_hooks |= type->schema->hooks.copy_to != NULL;
        if (type->schema->info.rules.clone != KIN_CLONE_DEEP || !is_copied(self, original, type)) continue;
        kin_targets targets = kin_targets_of(type, entity);
        for (uint32_t i = 0; i < targets.end; i++) {
            if (kin_status_of(self->world, targets.items[i]) != KIN_OK) continue;
            if (!add_original(self, targets.items[i])) return false;
            self->is_deep = true;
        }
    }
    return true;
}

/* Takes a slot for an original's copy, in the group that a spawn with all of the original's types would use. */
static kin_status make_copy(cloning *self, size_t original) {
    kin_world *world = self->world;
    uint32_t slot = kin_slot(self->originals.items[original]);
    uint64_t signature = 0;
    for (kin_typedef *type = NULL; (type = kin_slot_next_type(world, slot, type));)
        signature += type->schema->identity;
    kin_placement placement;
    uint32_t count;
    uint32_t cluster = kin_chunk_of(world, slot)->group->cluster;
    kin_status status = kin_placement_init(world, &world->slots, &placement, cluster, signature, 1);
    if (status == KIN_OK) status = kin_edit_take_slots(world, &placement, 1, &slot, &count);
    if (status != KIN_OK) return status;
    kin_map_find(&self->copies, self->originals.items[original])->value = kin_layout_entity(&world->layout, slot);
    return KIN_OK;
}

/* Adds the fields of one of an original's links to the plan, with its ids of originals replaced as in a component. */
static bool plan_record(const cloning *self, kin_plan *plan, kin_typedef *type, uint32_t record, size_t target_index) {
    const kin_link_pool *pool = type->store.pool;
    for (uint32_t i = 0; i < pool->record->field_count; i++) {
        kin_entry *entry = kin_plan_push(self->world, plan, type);
        if (!entry) return false;
        entry->field = &pool->record->fields[i];
        entry->data = kin_link_pool_cell(pool, i, record);
        entry->count = target_index;
        entry->deep = true;
        const kin_entity *copy =
            entry->field->scalar == KIN_ENTITY ? redirection(self, *(const kin_entity *)entry->data) : NULL;
        if (copy) entry->data = copy;
    }
    return true;
}

/* Adds one link type of an original to the plan. `self->targets` must have room for its targets. */
static bool plan_link(cloning *self, kin_plan *plan, kin_typedef *type, size_t original) {
    kin_targets held = kin_targets_of(type, self->originals.items[original]);
    bool shares = shares_targets(type);
    /*
     * If an override sets this type's inverse on the copy of originals[0], no copy may link to that copy: the inverse
     * side of the link would change the overridden value.
     */
    kin_entity excluded = is_overridden(self, 0, type->rules.inverse) ? self->originals.items[0] : 0;
    kin_entity *targets = self->targets.items + self->targets.count;
    size_t count = 0, position = plan->count;
    if (!kin_plan_push(self->world, plan, type)) return false;
    for (uint32_t i = 0; i < held.end; i++) {
        kin_entity target = held.items[i];
        const kin_entity *copy = redirection(self, target);
        if (!target || (copy && target == excluded)) continue;
        bool is_linkable = !type->rules.inverse || kin_layout_alive(&self->world->layout, target);
        if (!copy && !(shares && is_linkable)) continue;
        if (type->store.pool &&
            !plan_record(self, plan, type, kin_side_records_of(type, self->originals.items[original])[i], count))
            return false;
        targets[count++] = copy ? *copy : target;
    }
    bool is_dropped = !shares && type->schema->info.rules.clone != KIN_CLONE_DEEP;
    if (count == 0 && (is_dropped || type->store.kind == KIN_LINK)) {
        plan->count = position;
        return true;
    }
    kin_entry *entry = &plan->entries[position];
    entry->data = targets;
    entry->count = count;
    bool is_new = original > 0 || !self->onto;
    entry->how = (is_dropped || is_new ? KIN_EDGE_KEEP_OTHERS : 0) | (is_new ? KIN_LINK_SKIP_REFUSED : 0);
    self->targets.count += count;
    return true;
}

static bool plan_value(const cloning *self, kin_plan *plan, kin_typedef *type, uint32_t slot) {
    const kin_schema *schema = type->schema;
    const kin_block *block = kin_store_find(&type->store, slot);
    kin_entry *entry = kin_plan_push(self->world, plan, type);
    if (entry && type->store.kind == KIN_BUFFER) {
        const kin_buffer *buffer = *kin_block_buffer(block, slot);
        entry->data = buffer->records;
        entry->count = buffer->count;
        entry->deep = true;
        return true;
    }
    for (uint32_t i = 0; entry && i < schema->info.record.field_count; i++) {
        entry = kin_plan_push(self->world, plan, type);
        if (!entry) break;
        entry->field = &schema->info.record.fields[i];
        entry->data = kin_schema_cell(schema, block, i, slot);
        entry->deep = true;
        const kin_entity *copy =
            entry->field->scalar == KIN_ENTITY ? redirection(self, *(const kin_entity *)entry->data) : NULL;
        if (copy) entry->data = copy;
    }
    return entry != NULL;
}

/* Returns whether an override must be stored after the type's copy_to hook, which would otherwise overwrite it. */
static bool is_late_override(const cloning *self, const kin_entry *entry) {
    return entry->type->schema->hooks.copy_to && !kin_is_link(entry->type) &&
           kin_has(self->world, self->originals.items[0], entry->type->id);
}

static bool plan_overrides(const cloning *self, kin_plan *plan, bool late) {
    for (size_t i = 0; i < self->overrides->count; i++) {
        kin_entry override = self->overrides->entries[i];
        if (is_late_override(self, &override) != late) continue;
        kin_entry *entry = kin_plan_push(self->world, plan, override.type);
        if (!entry) return false;
        override.order = entry->order;
        override.how = KIN_LINK_SKIP_REFUSED;
        *entry = override;
    }
    return true;
}

static bool plan_copy(cloning *self, kin_plan *plan, size_t original) {
    kin_entity entity = self->originals.items[original];
    size_t target_count = 1;
    for (kin_typedef *type = NULL; (type = kin_slot_next_type(self->world, kin_slot(entity), type));) {
        if (kin_is_link(type) && is_copied(self, original, type)) target_count += kin_targets_of(type, entity).count;
    }
    self->targets.count = plan->count = 0;
    if (!KIN_SCRATCH_RESERVE(self->world, self->targets, target_count)) return false;
    for (kin_typedef *type = NULL; (type = kin_slot_next_type(self->world, kin_slot(entity), type));) {
        if (!is_copied(self, original, type)) continue;
        bool planned =
            kin_is_link(type) ? plan_link(self, plan, type, original) : plan_value(self, plan, type, kin_slot(entity));
        if (!planned) return false;
    }
    return original > 0 || plan_overrides(self, plan, false);
}

static void redirect_buffer(const cloning *self, const kin_typedef *type, kin_entity holder) {
    const kin_record_info *info = &type->schema->info.record;
    const kin_buffer *buffer = *kin_block_buffer(kin_store_find(&type->store, kin_slot(holder)), kin_slot(holder));
    for (uint32_t i = 0; i < info->field_count; i++) {
        for (uint32_t row = 0; info->fields[i].scalar == KIN_ENTITY && row < buffer->count; row++) {
            void *cell = (char *)kin_buffer_record(type->schema, buffer, row) + info->fields[i].offset;
            const kin_entity *copy = redirection(self, *(kin_entity *)cell);
            if (copy) *(kin_entity *)cell = *copy;
        }
    }
}

static kin_status plan_sorted_copy(cloning *self, kin_plan *plan, size_t original) {
    return plan_copy(self, plan, original) ? kin_plan_add(self->world, plan, NULL, 0, false) : KIN_ERR_NOMEM;
}

static void drop_link_entries(kin_plan *plan) {
    size_t kept = 0;
    for (size_t i = 0; i < plan->count; i++) {
        if (!kin_is_link(plan->entries[i].type)) plan->entries[kept++] = plan->entries[i];
    }
    plan->count = kept;
}

static kin_status store_copy(cloning *self, kin_plan *plan, size_t original, bool with_links) {
    kin_status status = plan_sorted_copy(self, plan, original);
    if (!with_links) drop_link_entries(plan);
    if (status == KIN_OK) status = kin_plan_store(self->world, plan, copy_of(self, original));
    for (size_t i = 0; i < plan->count && status == KIN_OK && self->is_deep; i++) {
        const kin_typedef *type = plan->entries[i].type;
        bool is_first = i == 0 || plan->entries[i - 1].type != type;
        if (type->store.kind == KIN_BUFFER && is_first && !is_overridden(self, original, type)) {
            redirect_buffer(self, type, copy_of(self, original));
        }
    }
    return status;
}

/*
 * Stores the new copies from `first` on. can_add may read the values of any copy, so in a world that has such a hook
 * they all get their values before any gets its links. The notes are written in the second round, in the usual order.
 */
static kin_status store_new_copies(cloning *self, kin_plan *plan, size_t first) {
    kin_world *world = self->world;
    bool links_last = world->layout.hooked & KIN_HOOKED_CAN_ADD;
    size_t mark = world->journal.notes.count;
    kin_status status = KIN_OK;
    for (size_t i = first; i < self->originals.count && status == KIN_OK; i++)
        status = store_copy(self, plan, i, !links_last);
    if (!links_last) return status;
    kin_journal_drop(world, mark);
    for (size_t i = first; i < self->originals.count && status == KIN_OK; i++) {
        status = plan_sorted_copy(self, plan, i);
        if (status == KIN_OK) status = kin_plan_link_new(world, plan, copy_of(self, i), 0);
    }
    return status;
}

static kin_status store_copies(cloning *self, kin_plan *plan, kin_entity entity) {
    if (!add_original(self, entity)) return KIN_ERR_NOMEM;
    for (size_t i = 0; i < self->originals.count; i++) {
        if (!follow_deep_links(self, i)) return KIN_ERR_NOMEM;
    }
    size_t first_new = self->onto ? 1 : 0;
    kin_map_find(&self->copies, entity)->value = self->onto;
    kin_status status = KIN_OK;
    for (size_t i = first_new; i < self->originals.count && status == KIN_OK; i++)
        status = make_copy(self, i);
    if (status == KIN_OK) status = store_new_copies(self, plan, first_new);
    /* The copy onto the existing entity `onto` is stored last, because overwriting its values cannot be undone. */
    if (status == KIN_OK && self->onto) status = store_copy(self, plan, 0, true);
    return status;
}

static kin_status call_copy_hook(cloning *self, size_t original, const kin_typedef *type) {
    kin_world *world = self->world;
    const kin_hooks *hooks = &type->schema->hooks;
    kin_hook_call call = {world, type->id, .entity = self->originals.items[original], .other = copy_of(self, original)};
    self->targets.count = 0;
    if (!kin_is_link(type)) {
        kin_journal_call_hook(world, hooks->copy_to, hooks->context, &call);
    } else if (!kin_targets_append(world, kin_targets_of(type, call.entity), &self->targets)) {
        return kin_fail(world, KIN_ERR_HOOK, "out of memory for the copy_to hook of %s", kin_name_of(type));
    }
    for (size_t i = 0; i < self->targets.count; i++) {
        call.target = self->targets.items[i];
        kin_journal_call_hook(world, hooks->copy_to, hooks->context, &call);
    }
    return KIN_OK;
}

/*
 * Runs the copy_to hooks, and then stores `late`, the overrides that those hooks would have overwritten. The copies can
 * no longer be undone, so any failure is reported as a hook's failure.
 */
static void run_copy_hooks(cloning *self, kin_plan *late, const kin_operation *operation) {
    kin_world *world = self->world;
    for (size_t i = 0; i < self->originals.count; i++) {
        uint32_t slot = kin_slot(self->originals.items[i]);
        for (kin_typedef *type = NULL; (type = kin_slot_next_type(world, slot, type));) {
            if (!type->schema->hooks.copy_to || is_replaced(self, i, type)) continue;
            kin_status status = call_copy_hook(self, i, type);
            if (status != KIN_OK) kin_journal_note_hook_failure(world, status);
        }
    }
    kin_status status = kin_plan_store(world, late, copy_of(self, 0));
    kin_plan_keep_or_undo(world, operation, world->slots.chunks.count, status);
    if (status != KIN_OK && status != KIN_ERR_DYING) kin_journal_note_hook_failure(world, status);
}

static kin_status attempt(kin_world *world, kin_entity entity, const kin_plan *overrides, kin_entity *copy) {
    kin_operation operation;
    kin_status status = kin_operation_begin(world, &operation);
    if (status != KIN_OK) return status;
    cloning self = {world, overrides, *copy, .copies.scratch = true};
    size_t chunk_count = world->slots.chunks.count;
    kin_plan plan;
    kin_plan_init(&plan);
    status = store_copies(&self, &plan, entity);
    plan.count = 0;
    if (status == KIN_OK && !plan_overrides(&self, &plan, true)) status = KIN_ERR_NOMEM;
    kin_plan_keep_or_undo(world, &operation, chunk_count, status);
    if (status == KIN_OK) *copy = copy_of(&self, 0);
    if (status == KIN_OK && self.has_copy_hooks) {
        kin_journal_deliver(world, operation.mark);
        run_copy_hooks(&self, &plan, &operation);
    }
    kin_plan_free(world, &plan);
    KIN_SCRATCH_RELEASE(world, self.originals);
    KIN_SCRATCH_RELEASE(world, self.targets);
    kin_map_free(world, &self.copies);
    return kin_operation_end(world, &operation, status);
}

/* `*copy` is the entity to copy onto, or 0 for a new one. */
static kin_status copy_entity(kin_world *world, kin_entity entity, const kin_value *values, size_t count,
                              kin_entity *copy) {
    kin_plan overrides;
    kin_plan_init(&overrides);
    kin_status status = kin_plan_add(world, &overrides, values, count, false);
    if (status == KIN_OK) status = kin_check_alive(world, entity);
    if (status == KIN_OK) status = attempt(world, entity, &overrides, copy);
    if (status == KIN_ERR_NOMEM && kin_storage_reclaim(world)) status = attempt(world, entity, &overrides, copy);
    kin_plan_free(world, &overrides);
    return status;
}

kin_status kin_clone(kin_world *world, kin_entity entity, const kin_value *overrides, size_t override_count,
                     kin_entity *clone) {
    kin_entity copy = 0;
    kin_status status = copy_entity(world, entity, overrides, override_count, &copy);
    if (clone) *clone = copy;
    return status;
}

kin_status kin_copy_to(kin_world *world, kin_entity entity, kin_entity other) {
    kin_status status = kin_status_of(world, other);
    return status != KIN_OK || entity == other ? status : copy_entity(world, entity, NULL, 0, &other);
}
