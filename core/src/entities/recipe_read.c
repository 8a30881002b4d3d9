/* Checking values that may name nested entities, and working out which prefab wins over which. */
#include "entities/recipe_read.h"
#include "entities/value_plan.h"
#include "kin/unstable/link_records.h"
#include "types/type_registry.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static kin_status push(kin_world *world, kin_recipe *recipe, kin_recipe_item item) {
    return KIN_SCRATCH_PUSH(world, recipe->items, item) ? KIN_OK : KIN_ERR_NOMEM;
}

/* In a transaction the fields of links have no columns yet, so the field is found in its declaration. */
static kin_status read_link_field(kin_world *world, kin_recipe *recipe, kin_recipe_item item, const kin_value *value,
                                  bool bulk) {
    const kin_typedef *declarer = kin_typedef_of(world, kin_link_fields_declarer(world, item.type->id));
    for (uint32_t i = 0; declarer && i < declarer->schema->info.record.field_count; i++) {
        const kin_field_info *field = &declarer->schema->info.record.fields[i];
        if (field->handle == value->field) item.fields = field;
    }
    if (!item.fields)
        return kin_fail(world, KIN_ERR_FIELD, "field %" PRIu32 " is not one of %s", value->field,
                        kin_name_of(item.type));
    bool may_vary = bulk && !kin_scalar_is_owned(item.fields->scalar);
    if (!value->data || value->size != item.fields->size || (value->per_entity && !may_vary))
        return kin_fail(world, KIN_ERR_ARGUMENT, "that is not a value of %s.%s", kin_name_of(item.type),
                        item.fields->name);
    item.field_count = 1;
    item.count = value->target_index;
    return push(world, recipe, item);
}

/* A whole record becomes an item for each field, so that later values and redeclarations treat each by itself. */
static kin_status read_record(kin_world *world, kin_recipe *recipe, kin_recipe_item item) {
    const kin_record_info *info = &item.type->schema->info.record;
    const char *record = item.data;
    kin_status status = KIN_OK;
    for (const kin_field_info *field = info->fields; field < info->fields + info->field_count && status == KIN_OK;
         field++) {
        item.fields = field;
        item.field_count = 1;
        item.data = record + field->offset;
        item.offset = field->offset;
        item.size = field->size;
        status = push(world, recipe, item);
    }
    return status;
}

static kin_status read_value(kin_world *world, kin_recipe *recipe, const kin_value *value, size_t position, bool bulk) {
    kin_recipe_item item = {
        .type = kin_typedef_of(world, value->type ? value->type : kin_field_column(world, value->field)->type),
        .data = value->data,
        .size = value->size,
        .entity = value->nested,
        .value = (uint32_t)position,
        .per_entity = value->per_entity};
    if (value->field && item.type && kin_is_link(item.type)) return read_link_field(world, recipe, item, value, bulk);

    /* A plan of one value needs no memory, and checks the value as any other call does. */
    kin_value own = *value;
    own.nested = 0;
    kin_plan plan;
    kin_plan_init(&plan);
    kin_status status = kin_plan_add(world, &plan, &own, 1, bulk);
    if (status != KIN_OK) return status;
    item.type = plan.entries->type;
    item.count = plan.entries->count;
    const kin_record_info *info = &item.type->schema->info.record;
    if (plan.entries->field) {
        item.fields = plan.entries->field;
        item.field_count = 1;
    } else if (item.data && item.type->store.kind == KIN_BUFFER) {
        item.fields = info->fields;
        item.field_count = info->field_count;
    } else if (item.data && !kin_is_link(item.type)) {
        if (info->field_count > 0) return read_record(world, recipe, item);
        item.data = NULL;
    }
    return push(world, recipe, item);
}

static int compare_items(const void *a, const void *b) {
    const kin_recipe_item *first = a, *second = b;
    if (first->entity != second->entity) return first->entity < second->entity ? -1 : 1;
    if (first->type != second->type) return first->type->id < second->type->id ? -1 : 1;
    if (first->value != second->value) return first->value < second->value ? -1 : 1;
    return (first->offset > second->offset) - (first->offset < second->offset);
}

static kin_status check_link_fields(kin_world *world, const kin_recipe *recipe) {
    const kin_recipe_item *link = NULL;
    for (size_t i = 0; i < recipe->items.count; i++) {
        const kin_recipe_item *item = &recipe->items.items[i];
        if (!kin_is_link(item->type)) continue;
        if (!item->fields) {
            link = item;
        } else if (!link || link->type != item->type || link->entity != item->entity || item->count >= link->count) {
            return kin_fail(world, KIN_ERR_ARGUMENT, "%s.%s is given for a target that no earlier value has",
                            kin_name_of(item->type), item->fields->name);
        }
    }
    return KIN_OK;
}

/* Adds the numbers of the item's nested targets to `seen`, and checks that it may hold them. */
static kin_status note_nested(kin_world *world, const kin_recipe_item *item, kin_map *seen) {
    const kin_entity *targets = item->data;
    for (size_t i = 0; kin_is_link(item->type) && !item->fields && !item->per_entity && i < item->count; i++) {
        if (!kin_is_nested(targets[i])) continue;
        uint32_t number = (uint32_t)targets[i];
        if (number <= item->entity || number > KIN_MAX_NESTED || kin_map_find(seen, number)) {
            return kin_fail(world, KIN_ERR_ARGUMENT,
                            "nested entity %" PRIu32 " must be a target once, of an entity "
                            "with a lower number, and its own must be at most %d",
                            number, KIN_MAX_NESTED);
        }
        if (!kin_map_put(world, seen, number)) return KIN_ERR_NOMEM;
    }
    return KIN_OK;
}

static kin_status check_nesting(kin_world *world, const kin_recipe *recipe) {
    kin_map seen = {.scratch = true};
    kin_status status = KIN_OK;
    for (size_t i = 0; i < recipe->items.count && status == KIN_OK; i++) {
        const kin_recipe_item *item = &recipe->items.items[i];
        status = item->entity == 0 || kin_map_find(&seen, item->entity)
                     ? note_nested(world, item, &seen)
                     : kin_fail(world, KIN_ERR_ARGUMENT, "nested entity %" PRIu32 " is not the target of any link",
                                item->entity);
    }
    kin_map_free(world, &seen);
    return status;
}

kin_status kin_recipe_read(kin_world *world, kin_recipe *recipe, const kin_value *values, size_t count, bool bulk,
                           kin_typedef *extends) {
    if (count > 0 && !values) return kin_fail(world, KIN_ERR_ARGUMENT, "the values are missing");
    kin_status status = extends ? push(world, recipe, (kin_recipe_item){.type = extends}) : KIN_OK;
    for (size_t i = 0; i < count && status == KIN_OK; i++)
        status = read_value(world, recipe, &values[i], i, bulk);
    if (status != KIN_OK || recipe->items.count == 0) return status;
    qsort(recipe->items.items, recipe->items.count, sizeof *recipe->items.items, compare_items);
    status = check_link_fields(world, recipe);
    return status == KIN_OK ? check_nesting(world, recipe) : status;
}

/* A depth-first search that lists each prefab after those that it brings. */
typedef struct search {
    kin_world *world;
    const kin_map *former;
    kin_type_array order;
    kin_map heights; /* by type id: 0 while the search is inside the prefab, and then its longest chain of prefabs */
} search;

static kin_status refuse_chain(kin_world *world, const kin_typedef *prefab) {
    return kin_fail(world, KIN_ERR_LIMIT, "%s is in a chain of more than %d prefabs that extend one another",
                    kin_name_of(prefab), KIN_MAX_PREFAB_LEVELS);
}

static kin_status visit(search *self, kin_typedef *prefab, uint32_t depth, uint64_t *height) {
    kin_world *world = self->world;
    const kin_map_entry *known = kin_map_find(&self->heights, prefab->id);
    if (known) {
        *height = known->value;
        return *height
                   ? KIN_OK
                   : kin_fail(world, KIN_ERR_CYCLE, "the prefab %s extends or contains itself", kin_name_of(prefab));
    }
    if (depth == KIN_MAX_PREFAB_LEVELS) return refuse_chain(world, prefab);
    if (!kin_map_put(world, &self->heights, prefab->id)) return KIN_ERR_NOMEM;
    *height = 1;
    kin_recipe_range items = kin_recipe_items_of(kin_schema_in(self->former, prefab)->prefab, 0);
    for (const kin_recipe_item *item = items.begin; item != items.end; item++) {
        uint64_t below = 0;
        kin_status status =
            kin_schema_in(self->former, item->type)->prefab ? visit(self, item->type, depth + 1, &below) : KIN_OK;
        if (status != KIN_OK) return status;
        if (below >= *height) *height = below + 1;
    }
    if (*height > KIN_MAX_PREFAB_LEVELS) return refuse_chain(world, prefab);
    kin_map_find(&self->heights, prefab->id)->value = *height;
    return KIN_SCRATCH_PUSH(world, self->order, prefab) ? KIN_OK : KIN_ERR_NOMEM;
}

static kin_status search_from(kin_world *world, const kin_map *former, kin_type_array *prefabs) {
    search self = {.world = world, .former = former, .heights.scratch = true};
    kin_status status = KIN_OK;
    uint64_t height;
    for (size_t i = 0; i < prefabs->count && status == KIN_OK; i++)
        status = visit(&self, prefabs->items[i], 0, &height);
    kin_map_free(world, &self.heights);
    KIN_SCRATCH_RELEASE(world, *prefabs);
    *prefabs = self.order;
    return status;
}

/* The first search finds the prefabs. The second keeps the order of declaration, except to put one after its bases. */
kin_status kin_prefabs_complete(kin_world *world, const kin_map *former, kin_type_array *prefabs) {
    kin_status status = prefabs->count > 0 ? search_from(world, former, prefabs) : KIN_OK;
    if (status != KIN_OK || prefabs->count < 2) return status;
    kin_types_sort_distinct(prefabs);
    return search_from(world, former, prefabs);
}
