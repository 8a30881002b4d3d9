/* Giving the sides of links their records, and releasing them. */
#include "links/side_records.h"

#include "types/type_registry.h"

uint32_t *kin_side_record_cell(const kin_typedef *type, kin_entity holder, kin_entity target) {
    uint32_t slot = kin_slot(holder);
    const kin_block *block = kin_store_find(&type->store, slot);
    if (!block) return NULL;
    if (type->store.kind == KIN_LINK)
        return block->records && *kin_block_target(block, slot) == target ? kin_block_record(block, slot) : NULL;
    const kin_list *list = *kin_block_list(block, slot);
    uint32_t position = list->has_records && target ? kin_list_find(list, target) : KIN_NONE;
    return position == KIN_NONE ? NULL : kin_list_records(list) + position;
}

kin_status kin_side_add_block_records(kin_world *world, kin_block *block) {
    block->records = kin_alloc(world, KIN_BLOCK_RECORDS_SIZE);
    if (!block->records) return KIN_ERR_NOMEM;
    memset(block->records, 0xff, KIN_BLOCK_RECORDS_SIZE);
    return KIN_OK;
}

kin_status kin_side_find_record(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target,
                                uint32_t *record) {
    *record = kin_side_inverse_record(world, type, holder, target);
    if (*record != KIN_NO_RECORD) return KIN_OK;
    kin_status status = kin_link_pool_take(world, type->store.pool, record);
    if (status == KIN_OK) kin_side_set_ends(type, *record, holder, target);
    return status;
}

uint32_t kin_sides_attach_record(const kin_world *world, kin_link_pool *pool, uint32_t record) {
    const kin_link_block *block = kin_link_block_of(pool, record);
    uint32_t count = 0;
    for (uint32_t side = 0; side < 2 && pool->sides[side]; side++) {
        kin_entity holder = kin_link_end(block, side, record), target = kin_link_end(block, !side, record);
        if (!kin_layout_alive(&world->layout, holder)) continue;
        uint32_t *cell = kin_side_record_cell(kin_side_type(pool, side), holder, target);
        if (!cell || *cell != KIN_NO_RECORD) continue;
        *cell = record;
        kin_link_pool_hold(pool, record, side);
        count++;
    }
    return count;
}

bool kin_side_holds_record(const kin_typedef *type, kin_entity holder, kin_entity target, uint32_t record) {
    const kin_link_pool *pool = type->store.pool;
    if (!kin_link_pool_has(pool, record)) return false;
    const kin_link_block *block = kin_link_block_of(pool, record);
    uint32_t side = kin_side_of_holder(type, holder, record);
    return kin_link_pool_is_held(pool, record, side) && kin_link_end(block, side, record) == holder &&
           kin_link_end(block, !side, record) == target;
}

void kin_sides_release_records(kin_world *world, const kin_typedef *type, kin_entity holder) {
    kin_targets targets = kin_targets_of(type, holder);
    if (targets.count == 0 || !kin_side_record_cell(type, holder, targets.items[targets.end - 1])) return;
    const uint32_t *records = kin_side_records_of(type, holder);
    for (uint32_t i = 0; i < targets.end; i++) {
        if (targets.items[i] && kin_side_holds_record(type, holder, targets.items[i], records[i]))
            kin_side_release_record(world, type, holder, records[i]);
    }
}

static bool declares_fields(const kin_typedef *type) {
    return type && !type->withdrawn && kin_is_link(type) && type->schema->info.record.field_count > 0;
}

kin_type kin_link_fields_declarer(const kin_world *world, kin_type type) {
    const kin_typedef *link = kin_link_type(world, type);
    if (!link) return 0;
    if (!world->types.declaring) return link->store.pool ? link->store.pool->type : 0;
    if (declares_fields(link)) return type;
    const kin_typedef *named = kin_typedef_of(world, kin_type_find(world, link->schema->info.rules.inverse));
    if (declares_fields(named)) return named->id;
    kin_types_search search = kin_types_search_for(&world->types.by_inverse, kin_name_of(link));
    for (const kin_typedef *other; (other = kin_types_search_next(&search)) != NULL;) {
        const char *inverse = other->schema->info.rules.inverse;
        if (declares_fields(other) && inverse && strcmp(inverse, kin_name_of(link)) == 0) return other->id;
    }
    return 0;
}
