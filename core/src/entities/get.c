/* Reading an entity's state and accessing its cells. */
#include "kin/unstable/entity_types.h"
#include "storage/blocks.h"
#include "types/type_registry.h"
#include "world/world_state.h"

bool kin_alive(const kin_world *world, kin_entity entity) {
    return kin_layout_alive(&world->layout, entity);
}

kin_status kin_entity_status(const kin_world *world, kin_entity entity) {
    return kin_status_of(world, entity);
}

bool kin_has(const kin_world *world, kin_entity entity, kin_type type) {
    const kin_typedef *found = kin_typedef_of(world, type);
    return found && kin_layout_alive(&world->layout, entity) && kin_store_find(&found->store, kin_slot(entity));
}

kin_status kin_get(kin_world *world, kin_entity entity, kin_type type, void *record, size_t size) {
    const kin_typedef *found = kin_typedef_of(world, type);
    if (!found || (found->store.kind != KIN_COMPONENT && found->store.kind != KIN_OBJECT)) {
        return kin_fail_type(world, type, "a component or an object");
    }
    if (size != found->schema->info.record.size) {
        return kin_fail(world, KIN_ERR_ARGUMENT, "a record of %s has %u bytes, not %lu", kin_name_of(found),
                        (unsigned)found->schema->info.record.size, (unsigned long)size);
    }
    kin_status status = kin_check_alive(world, entity);
    if (status != KIN_OK) return status;
    const kin_block *block = kin_store_find(&found->store, kin_slot(entity));
    if (!block) return KIN_MISSING;
    kin_await(world, type, KIN_READ);
    kin_block_gather(found->schema, block, kin_slot(entity), record);
    return KIN_OK;
}

const void *kin_field_read(kin_world *world, kin_entity entity, kin_field field) {
    const kin_column *column = kin_field_column(world, field);
    const void *cell = kin_layout_cell(&world->layout, entity, column);
    if (cell && world->layout.guard) kin_await(world, column->type, KIN_READ);
    return cell;
}

void *kin_field_write(kin_world *world, kin_entity entity, kin_field field) {
    const kin_column *column = kin_field_column(world, field);
    void *cell = kin_scalar_is_owned(column->scalar) ? NULL : kin_layout_cell(&world->layout, entity, column);
    return cell && kin_begin_write(world, column->type) == KIN_OK ? cell : NULL;
}

kin_type kin_entity_next_type(const kin_world *world, kin_entity entity, kin_type after) {
    if (!kin_layout_alive(&world->layout, entity)) return 0;
    const kin_typedef *next =
        kin_slot_next_type(world, kin_slot(entity), after ? (kin_typedef *)world->layout.stores[after] : NULL);
    return next ? next->id : 0;
}

bool kin_locate(const kin_world *world, kin_entity entity, kin_location *location) {
    if (!kin_layout_alive(&world->layout, entity)) return false;
    uint32_t slot = kin_slot(entity);
    *location = (kin_location){kin_slot_chunk(slot), kin_slot_index(slot), kin_chunk_of(world, slot)->group->cluster};
    return true;
}

uint32_t kin_compact(kin_entity entity) {
    return (uint32_t)entity;
}

kin_entity kin_expand(const kin_world *world, uint32_t compact) {
    if (kin_slot(compact) >= world->layout.slot_count) return 0;
    kin_entity entity = kin_layout_entity(&world->layout, kin_slot(compact));
    return kin_compact(entity) == compact && kin_layout_alive(&world->layout, entity) ? entity : 0;
}
