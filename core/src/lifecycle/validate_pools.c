/* Checks that the sides of links and the records in their pools name each other. */
#include "lifecycle/validate_pools.h"

#include "links/side_records.h"
#include "types/enums.h"

#include <inttypes.h>

#define BROKEN(world, ...) (kin_fail(world, KIN_ERR_INVALID, __VA_ARGS__), false)

static bool check_side(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target) {
    const uint32_t *record = kin_side_record_cell(type, holder, target);
    if (!record || !kin_side_holds_record(type, holder, target, *record)) {
        return BROKEN(world, "the link of %s from %" PRIu64 " to %" PRIu64 " has no record, or another's",
                      kin_name_of(type), holder, target);
    }
    const kin_typedef *inverse = type->rules.inverse;
    bool mirrored = inverse && kin_layout_alive(&world->layout, target);
    const uint32_t *mirrors = mirrored ? kin_side_record_cell(inverse, target, holder) : NULL;
    return !mirrors || *mirrors == *record ||
           BROKEN(world, "the sides of the link of %s from %" PRIu64 " to %" PRIu64 " have different records",
                  kin_name_of(type), holder, target);
}

static bool check_sides(kin_world *world, const kin_typedef *type, size_t *sides) {
    uint32_t slot = 0;
    for (kin_entity holder; (holder = kin_link_next_holder(world, type, &slot));) {
        kin_targets targets = kin_targets_of(type, holder);
        for (uint32_t i = 0; i < targets.end; i++)
            if (targets.items[i] && !check_side(world, type, holder, targets.items[i])) return false;
        *sides += targets.count;
    }
    return true;
}

static bool check_columns(kin_world *world, const kin_link_pool *pool) {
    for (uint32_t i = 0; i < pool->record->field_count; i++) {
        const kin_field_info *field = &pool->record->fields[i];
        const kin_column *column = kin_field_column(world, field->handle);
        if (column->live != KIN_COLUMN_POOLED || column->store != &pool->store || column->index != i ||
            column->size != field->size || column->column != pool->schema->columns[i])
            return BROKEN(world, "the handle of %s.%s does not lead to it", pool->schema->info.name, field->name);
    }
    return true;
}

static bool check_enums(kin_world *world, const kin_link_pool *pool, uint32_t record) {
    for (uint32_t i = 0; i < pool->record->field_count; i++) {
        const kin_field_info *field = &pool->record->fields[i];
        if (field->enumeration && !kin_enum_holds(field->enumeration, kin_link_pool_cell(pool, i, record), 1))
            return BROKEN(world, "%s.%s holds a position that has no name in its enum", pool->schema->info.name,
                          field->name);
    }
    return true;
}

static bool check_pool(kin_world *world, const kin_link_pool *pool) {
    const kin_typedef *type = kin_side_type(pool, 0), *inverse = kin_side_type(pool, 1);
    if (!kin_link_pool_is_valid(pool)) return BROKEN(world, "%s miscounts its records", kin_name_of(type));
    size_t sides = 0, held = 0;
    if (!check_columns(world, pool) || !check_sides(world, type, &sides)) return false;
    if (inverse && inverse != type && !check_sides(world, inverse, &sides)) return false;
    for (uint32_t record = kin_link_pool_next(pool, 0); record != KIN_NO_RECORD;
         record = kin_link_pool_next(pool, record + 1)) {
        size_t count = (size_t)kin_link_pool_is_held(pool, record, 0) + kin_link_pool_is_held(pool, record, 1);
        if (count == 0 && world->operation_depth == 0)
            return BROKEN(world, "%s keeps the record of a link that was removed", kin_name_of(type));
        if (!check_enums(world, pool, record)) return false;
        held += count;
    }
    return held == sides || BROKEN(world, "a record of %s is held by a link that does not exist", kin_name_of(type));
}

bool kin_link_pools_check(kin_world *world) {
    /* The `migrate` of a link type runs when its new rules are in force and its new pool is not. */
    bool is_settled = !world->types.declaring && !world->types.migrating;
    for (size_t i = 0; is_settled && i < world->types.links.count; i++) {
        const kin_typedef *type = world->types.links.items[i], *inverse = type->rules.inverse;
        const kin_link_pool *pool = type->store.pool;
        bool declares = !type->withdrawn && type->schema->info.record.field_count > 0;
        bool is_right = declares ? pool && pool == type->own_pool && pool->schema == type->schema &&
                                       kin_side_type(pool, 1) == inverse && type->store.pool_side == 0
                                 : pool == (inverse ? inverse->store.pool : NULL);
        if (!is_right) return BROKEN(world, "%s has the wrong pool of records", kin_name_of(type));
        if (declares && !check_pool(world, pool)) return false;
    }
    return true;
}
