/* Storing the same values on many entities in one operation, so that a refused link leaves all of them unchanged. */
#include "entities/set_together.h"
#include "entities/tree.h"
#include "operations/refusal.h"
#include "storage/ageing.h"

bool kin_values_may_be_refused(const kin_world *world, const kin_value *values, size_t value_count) {
    for (size_t i = 0; values && i < value_count; i++) {
        const kin_typedef *type = kin_typedef_of(world, values[i].type);
        if (type && (type->rules.may_refuse || type->schema->prefab)) return true;
    }
    return false;
}

static kin_status attempt(kin_world *world, const kin_plan *plan, const kin_entity *entities, size_t count) {
    kin_operation operation;
    kin_status status = kin_operation_begin(world, &operation);
    if (status != KIN_OK) return status;
    size_t chunk_count = world->slots.chunks.count;
    for (size_t i = 0; i < count && status == KIN_OK; i++) {
        status = kin_tree_apply_prefabs(world, plan, entities[i]);
        if (status == KIN_OK) status = kin_plan_store_undoable(world, plan, entities[i]);
    }
    status = kin_refusal_check_lists(world, operation.mark, status);
    for (size_t i = 0; i < count && status == KIN_OK; i++)
        kin_plan_store_rest(world, plan, entities[i]);
    kin_plan_keep_or_undo(world, &operation, chunk_count, status);
    return kin_operation_end(world, &operation, status);
}

kin_status kin_set_together(kin_world *world, const kin_entity *entities, size_t count, const kin_value *values,
                            size_t value_count) {
    kin_plan plan;
    kin_plan_init(&plan);
    kin_status status = kin_plan_add(world, &plan, values, value_count, false);
    if (status == KIN_OK) status = attempt(world, &plan, entities, count);
    if (status == KIN_ERR_NOMEM && kin_storage_reclaim(world)) status = attempt(world, &plan, entities, count);
    kin_plan_free(world, &plan);
    return status;
}
