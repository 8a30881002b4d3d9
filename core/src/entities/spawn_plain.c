/* The fast path for spawning one entity of numbers and tags into existing blocks, which needs no operation. */
#include "entities/value_plan.h"
#include "storage/blocks.h"

enum {
    MOST_TYPES = 8
};

typedef struct plain_type {
    kin_typedef *type;
    kin_block *block;
    uint64_t given; /* a bit for each of the first 64 fields that has a value */
} plain_type;

typedef struct plain_types {
    plain_type items[MOST_TYPES];
    size_t count;
    uint64_t signature;
} plain_types;

static plain_type *include_type(plain_types *types, kin_typedef *type) {
    for (size_t i = types->count; i-- > 0;) {
        if (types->items[i].type == type) return &types->items[i];
    }
    if (types->count == MOST_TYPES || !kin_is_plain(type)) return NULL;
    types->signature += type->schema->identity;
    types->items[types->count] = (plain_type){.type = type};
    return &types->items[types->count++];
}

static bool include_value(const kin_world *world, plain_types *types, const kin_value *value) {
    if (value->per_entity || value->nested || value->field > world->layout.column_count) return false;
    if (!value->field) {
        kin_typedef *type = kin_typedef_of(world, value->type);
        return type && (!value->data || value->size == type->schema->info.record.size) && include_type(types, type);
    }
    const kin_column *column = &world->layout.columns[value->field];
    if (column->live != KIN_COLUMN_STORED || (value->type && value->type != column->type)) return false;
    plain_type *found =
        value->data && value->size == column->size ? include_type(types, (kin_typedef *)column->store) : NULL;
    if (found && column->index < 64) found->given |= UINT64_C(1) << column->index;
    return found != NULL;
}

static void add_type(kin_world *world, const plain_type *added, uint32_t slot) {
    const kin_schema *schema = added->type->schema;
    bool lacks_fields =
        schema->info.record.field_count >= 64 || added->given + 1 != UINT64_C(1) << schema->info.record.field_count;
    if (lacks_fields) kin_block_scatter(schema, added->block, slot, schema->info.record.defaults);
    kin_block_mark(world, added->type, added->block, slot);
}

static void write_value(const kin_world *world, const kin_value *value, uint32_t slot) {
    if (value->field) {
        const kin_column *column = &world->layout.columns[value->field];
        kin_copy_cell(kin_block_cell(column->store->blocks[kin_slot_chunk(slot)], column, slot), value->data,
                      value->size);
    } else if (value->data) {
        const kin_typedef *type = kin_typedef_of(world, value->type);
        kin_block_scatter(type->schema, type->store.blocks[kin_slot_chunk(slot)], slot, value->data);
    }
}

kin_entity kin_spawn_plain(kin_world *world, const kin_value *values, size_t value_count, uint32_t cluster) {
    plain_types types;
    types.count = 0;
    types.signature = 0;
    if (!kin_can_change_now(world)) return 0;
    for (size_t i = 0; i < value_count; i++) {
        if (!include_value(world, &types, &values[i])) return 0;
    }
    kin_placement placement;
    if (kin_placement_init(world, &world->slots, &placement, cluster, types.signature, 1) != KIN_OK) return 0;
    uint32_t chunk = placement.group->first_open;
    if (chunk == KIN_NONE) return 0;
    for (size_t i = 0; i < types.count; i++) {
        types.items[i].block = kin_store_block(&types.items[i].type->store, chunk);
        if (!types.items[i].block) return 0;
    }
    uint32_t slot, count;
    if (kin_slots_take(world, &placement, 1, &slot, &count) != KIN_OK) return 0;
    for (size_t i = 0; i < types.count; i++)
        add_type(world, &types.items[i], slot);
    for (size_t i = 0; i < value_count; i++)
        write_value(world, &values[i], slot);
    return kin_layout_entity(&world->layout, slot);
}
