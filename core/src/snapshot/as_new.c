/* The second step of a load under fresh ids: taking slots, redirecting ids, and moving the staged cells in. */
#include "links/sources.h"
#include "snapshot/load.h"
#include "storage/link_pool.h"

/* Returns the id of a saved entity's copy, or 0. `old_ids` is in slot order, and `new_ids` is parallel to it. */
static kin_entity fresh_id(const kin_loader *loader, kin_entity saved) {
    const kin_entity *ids = loader->old_ids.items;
    size_t low = 0, high = loader->old_ids.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (kin_slot(ids[middle]) < kin_slot(saved)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < loader->old_ids.count && ids[low] == saved ? loader->new_ids.items[low] : 0;
}

/* Takes slots for the copies of a chunk's entities, with the cluster and set of types of the originals. */
static kin_status take_slots(kin_loader *loader, const kin_image_chunk *saved) {
    kin_world *world = loader->world;
    uint32_t states[KIN_CHUNK_SLOTS];
    kin_image_states(saved, states);
    KIN_EACH_BIT(index, saved->alive) {
        loader->old_ids.items[loader->old_ids.count++] = kin_image_entity(saved, states, index);
    }
    kin_placement placement;
    if (kin_placement_init(world, &world->slots, &placement, saved->cluster, saved->signature, saved->alive_count) !=
        KIN_OK)
        return KIN_ERR_NOMEM;
    while (loader->new_ids.count < loader->old_ids.count) {
        uint32_t first, count;
        kin_status status =
            kin_slots_take(world, &placement, loader->old_ids.count - loader->new_ids.count, &first, &count);
        if (status != KIN_OK) return status;
        for (uint32_t slot = first; slot < first + count; slot++) {
            loader->new_ids.items[loader->new_ids.count++] = kin_layout_entity(&world->layout, slot);
        }
    }
    return KIN_OK;
}

/*
 * Returns whether `id` names one of the entities that this load has just created. A saved reference to an entity
 * outside the snapshot may equal such an id by chance.
 */
static bool names_a_copy(const kin_loader *loader, kin_entity id) {
    return kin_layout_alive(&loader->world->layout, id) && kin_selection_has(&loader->arrived, kin_slot(id));
}

/* Returns whether an id from outside the snapshot names an entity that this world has, loaded or not. */
static bool names_an_outsider(const kin_loader *loader, kin_entity id) {
    return kin_status_of(loader->world, id) != KIN_ERR_DEAD && !names_a_copy(loader, id) &&
           !kin_image_was_dead(&loader->image, id);
}

/*
 * If the id in `cell` names an entity of the snapshot, replaces it with the id of that entity's copy. Any other id is
 * kept if names_an_outsider accepts it, or if it is dead and can never be issued again. Otherwise it becomes 0.
 */
static void redirect_field(const kin_loader *loader, kin_entity *cell) {
    kin_entity fresh = fresh_id(loader, *cell);
    bool is_dead_for_good =
        kin_status_of(loader->world, *cell) == KIN_ERR_DEAD && !kin_is_future_id(loader->world, *cell);
    if (fresh || !(is_dead_for_good || names_an_outsider(loader, *cell))) *cell = fresh;
}

/*
 * Returns the target that a copy's link should have, or 0 to drop the link. A target in the snapshot becomes that
 * target's copy. An existing target outside the snapshot is kept, where a clone of the holder would keep it too.
 */
static kin_entity redirect_link(const kin_loader *loader, const kin_typedef *type, kin_entity target) {
    kin_entity fresh = fresh_id(loader, target);
    if (fresh) return fresh;
    kin_clone_rule rule = type->schema->info.rules.clone;
    bool kept_by_hooks = rule == KIN_CLONE_DEFAULT && !type->rules.inverse && type->schema->hooks.on_add;
    if (rule == KIN_CLONE_DROP || kept_by_hooks || !names_an_outsider(loader, target)) return 0;
    kin_status status = kin_status_of(loader->world, target);
    return status == KIN_OK || (status == KIN_ERR_NOT_LOADED && !type->rules.inverse) ? target : 0;
}

static bool redirect_list(const kin_loader *loader, const kin_typedef *type, kin_list *list) {
    uint32_t count = list->count;
    list->count = 0;
    for (uint32_t i = 0; i < count; i++) {
        kin_entity target = redirect_link(loader, type, list->items[i]);
        if (target) list->items[list->count++] = target;
    }
    list->end = list->count;
    kin_list_reindex(list);
    return list->count > 0 || count == 0;
}

/*
 * Calls redirect_field on an entity field's cell, unless the snapshot lacks the field and the cell holds the field's
 * default. That default is already an id of this world, and not a saved one.
 */
static void redirect_cell(const kin_loader *loader, const kin_schema *schema, const kin_record_info *saved,
                          const kin_field_info *field, kin_entity *cell) {
    const char *defaults = schema->info.record.defaults;
    bool is_default = memcmp(cell, defaults + field->offset, sizeof *cell) == 0;
    if (*cell && (!is_default || kin_record_find(saved, field->name))) redirect_field(loader, cell);
}

/* Redirects the ids in one holder's value. Returns false if the holder loses all its links, and so the type. */
static bool redirect_cells(const kin_loader *loader, const kin_staged_type *staged_type, kin_block *block,
                           uint32_t index) {
    const kin_typedef *type = staged_type->type;
    const kin_schema *schema = type->schema;
    if (type->store.kind == KIN_LINKS) return redirect_list(loader, type, *kin_block_list(block, index));
    if (type->store.kind == KIN_LINK) {
        kin_entity *target = kin_block_target(block, index);
        *target = redirect_link(loader, type, *target);
        return *target != 0;
    }
    const kin_buffer *buffer = type->store.kind == KIN_BUFFER ? *kin_block_buffer(block, index) : NULL;
    for (uint32_t i = 0; i < schema->info.record.field_count; i++) {
        const kin_field_info *field = &schema->info.record.fields[i];
        if (field->scalar != KIN_ENTITY) continue;
        if (!buffer)
            redirect_cell(loader, schema, &staged_type->saved->record, field, kin_schema_cell(schema, block, i, index));
        for (uint32_t row = 0; buffer && row < buffer->count; row++) {
            redirect_cell(loader, schema, &staged_type->saved->record, field,
                          (void *)((char *)kin_buffer_record(schema, buffer, row) + field->offset));
        }
    }
    return true;
}

void kin_load_redirect_link_records(const kin_loader *loader, const kin_staged_type *staged_type) {
    kin_link_pool *pool = staged_type->records;
    for (uint32_t record = kin_link_pool_next(pool, 0); record != KIN_NO_RECORD;
         record = kin_link_pool_next(pool, record + 1)) {
        for (uint32_t side = 0; side < 2; side++) {
            kin_entity end = kin_link_end(kin_link_block_of(pool, record), side, record), fresh = fresh_id(loader, end);
            kin_link_pool_set_end(pool, record, side, fresh || names_a_copy(loader, end) ? fresh : end);
        }
        for (uint32_t i = 0; i < pool->record->field_count; i++) {
            const kin_field_info *field = &pool->record->fields[i];
            if (field->scalar != KIN_ENTITY) continue;
            redirect_cell(loader, pool->schema, &staged_type->saved->links.record, field,
                          kin_link_pool_cell(pool, i, record));
        }
    }
}

static void swap_bytes(void *a, void *b, size_t size) {
    unsigned char held[16];
    memcpy(held, a, size);
    memcpy(a, b, size);
    memcpy(b, held, size);
}

void kin_load_move_cells(const kin_schema *schema, kin_block *to, uint32_t slot, kin_block *from, uint32_t index) {
    _Static_assert(sizeof(kin_text) <= 16, "swap_bytes has room for any owned value");
    switch (schema->info.kind) {
    case KIN_LINK: *kin_block_target(to, slot) = *kin_block_target(from, index); return;
    case KIN_LINKS: swap_bytes(kin_block_list(to, slot), kin_block_list(from, index), sizeof(void *)); return;
    case KIN_BUFFER: swap_bytes(kin_block_buffer(to, slot), kin_block_buffer(from, index), sizeof(void *)); return;
    default: break;
    }
    for (uint32_t i = 0; i < schema->info.record.field_count; i++) {
        const kin_field_info *field = &schema->info.record.fields[i];
        void *cell = kin_schema_cell(schema, to, i, slot), *staged = kin_schema_cell(schema, from, i, index);
        if (kin_scalar_is_owned(field->scalar)) {
            swap_bytes(cell, staged, field->size);
        } else {
            memcpy(cell, staged, field->size);
        }
    }
}

static kin_status move_block(kin_loader *loader, const kin_staged_type *staged_type, const kin_image_block *saved,
                             kin_block *staged) {
    kin_typedef *type = staged_type->type;
    uint32_t states[KIN_CHUNK_SLOTS];
    kin_image_states(saved->chunk, states);
    KIN_EACH_BIT(index, saved->mask) {
        if (!redirect_cells(loader, staged_type, staged, index)) continue;
        uint32_t slot = kin_slot(fresh_id(loader, kin_image_entity(saved->chunk, states, index)));
        kin_block *block = kin_block_reserve(loader->world, type, kin_slot_chunk(slot));
        if (!block) return KIN_ERR_NOMEM;
        kin_load_move_cells(type->schema, block, slot, staged, index);
        kin_block_mark(loader->world, type, block, slot);
    }
    return KIN_OK;
}

static kin_status move_type(kin_loader *loader, const kin_staged_type *staged_type) {
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < staged_type->saved->block_count && status == KIN_OK; i++) {
        status = move_block(loader, staged_type, &staged_type->saved->blocks[i], staged_type->blocks[i]);
        kin_block_free(loader->world, staged_type->type->schema, staged_type->blocks[i]);
        staged_type->blocks[i] = NULL;
    }
    return status;
}

static kin_status select_copies(kin_loader *loader) {
    kin_world *world = loader->world;
    size_t count = loader->new_ids.count;
    kin_entity *ids;
    if (!KIN_SCRATCH_NEW(world, ids, count)) return KIN_ERR_NOMEM;
    if (count > 0) memcpy(ids, loader->new_ids.items, count * sizeof *ids);
    kin_link_sort_by_slot(ids, count);
    uint64_t *mask = NULL;
    for (size_t i = 0; i < count; i++) {
        uint32_t chunk = kin_slot_chunk(kin_slot(ids[i]));
        if (i == 0 || chunk != kin_slot_chunk(kin_slot(ids[i - 1])))
            mask = kin_selection_append(world, &loader->arrived, chunk);
        if (!mask) break;
        kin_set_bit(mask, kin_slot_index(kin_slot(ids[i])));
    }
    KIN_SCRATCH_FREE(world, ids, count);
    return mask || count == 0 ? KIN_OK : KIN_ERR_NOMEM;
}

kin_status kin_load_place_new(kin_loader *loader) {
    kin_world *world = loader->world;
    const kin_image *image = &loader->image;
    if (!KIN_SCRATCH_RESERVE(world, loader->old_ids, image->entity_count)) return KIN_ERR_NOMEM;
    if (!KIN_SCRATCH_RESERVE(world, loader->new_ids, image->entity_count)) return KIN_ERR_NOMEM;
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < image->chunk_count && status == KIN_OK; i++) {
        if (image->chunks[i].alive_count) status = take_slots(loader, &image->chunks[i]);
    }
    if (status == KIN_OK) status = select_copies(loader);
    for (uint32_t i = 0; i < image->type_count && status == KIN_OK; i++) {
        if (loader->staged_types[i].type) status = move_type(loader, &loader->staged_types[i]);
    }
    return status;
}

void kin_load_unplace_new(kin_loader *loader) {
    kin_world *world = loader->world;
    kin_selection_unindex(world, &loader->arrived);
    while (loader->new_ids.count > 0) {
        uint32_t slot = kin_slot(loader->new_ids.items[--loader->new_ids.count]);
        kin_slot_strip(world, slot);
        kin_slot_release(world, slot, false);
    }
}
