/* Copying, searching and freeing recipes. */
#include "types/recipe.h"
#include "types/record_values.h"
#include "world/world_state.h"

#include <string.h>

static bool is_records(const kin_recipe_item *item) {
    return item->type->store.kind == KIN_BUFFER;
}

/* Returns where a field's value lies in one of the item's rows: its records, or its one value. */
static size_t offset_of(const kin_recipe_item *item, size_t row, const kin_field_info *field) {
    return is_records(item) ? row * (item->size / item->count) + field->offset : 0;
}

static size_t row_count(const kin_recipe_item *item) {
    return is_records(item) ? item->count : 1;
}

/* Replaces the borrowed text and objects in the item's data with copies. After a failure, the rest are zeroed. */
static kin_status own_values(kin_world *world, const kin_recipe_item *item, char *data, const char *borrowed) {
    kin_status status = KIN_OK;
    for (const kin_field_info *field = item->fields; field && field < item->fields + item->field_count; field++) {
        for (size_t row = 0; kin_scalar_is_owned(field->scalar) && row < row_count(item); row++) {
            size_t at = offset_of(item, row, field);
            memset(data + at, 0, field->size);
            if (status == KIN_OK) status = kin_value_copy(world, field, data + at, borrowed + at, true);
        }
    }
    return status;
}

/* Even if this fails, free_item can free `item`. */
static kin_status copy_item(kin_world *world, kin_recipe_item *item, const kin_recipe_item *borrowed) {
    *item = *borrowed;
    item->data = NULL;
    kin_field_info *fields = borrowed->fields ? kin_alloc_zeroed(world, item->field_count * sizeof *fields) : NULL;
    item->fields = fields;
    if (borrowed->fields && !fields) return KIN_ERR_NOMEM;
    for (uint32_t i = 0; fields && i < item->field_count; i++) {
        fields[i] = borrowed->fields[i];
        fields[i].name = kin_string_copy(world, fields[i].name);
        if (!fields[i].name) return KIN_ERR_NOMEM;
    }
    if (!borrowed->data) return KIN_OK;
    /* The extra byte gives an empty list or buffer an address, which tells it from a value with no data. */
    char *data = kin_alloc(world, item->size + 1);
    if (!data) return KIN_ERR_NOMEM;
    item->data = memcpy(data, borrowed->data, item->size);
    return own_values(world, item, data, borrowed->data);
}

static void free_item(kin_world *world, const kin_recipe_item *item) {
    for (const kin_field_info *field = item->fields; field && field < item->fields + item->field_count; field++) {
        for (size_t row = 0; item->data && kin_scalar_is_owned(field->scalar) && row < row_count(item); row++)
            kin_value_release(world, field->scalar, (char *)item->data + offset_of(item, row, field));
        kin_string_free(world, field->name);
    }
    kin_free(world, item->fields, item->field_count * sizeof *item->fields);
    kin_free(world, item->data, item->size + 1);
}

kin_status kin_recipe_copy(kin_world *world, const kin_recipe *borrowed, const char *name, kin_recipe **copy) {
    kin_recipe *made = kin_alloc_zeroed(world, sizeof *made);
    kin_status status = made && KIN_RESERVE(world, made->items, borrowed->items.count) ? KIN_OK : KIN_ERR_NOMEM;
    for (size_t i = 0; i < borrowed->items.count && status == KIN_OK; i++)
        status = copy_item(world, &made->items.items[made->items.count++], &borrowed->items.items[i]);
    if (status != KIN_OK) {
        kin_recipe_free(world, made);
        return status;
    }
    made->name = name;
    *copy = made;
    return KIN_OK;
}

void kin_recipe_free(kin_world *world, kin_recipe *recipe) {
    if (!recipe) return;
    for (size_t i = 0; i < recipe->items.count; i++)
        free_item(world, &recipe->items.items[i]);
    KIN_RELEASE(world, recipe->items);
    kin_free(world, recipe, sizeof *recipe);
}

/* Returns the first item of `entity` or of a later one. */
static const kin_recipe_item *seek(const kin_recipe *recipe, uint32_t entity) {
    size_t low = 0;
    for (size_t high = recipe->items.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (recipe->items.items[middle].entity < entity)
            low = middle + 1;
        else
            high = middle;
    }
    return recipe->items.items + low;
}

kin_recipe_range kin_recipe_items_of(const kin_recipe *recipe, uint32_t entity) {
    if (recipe->items.count == 0) return (kin_recipe_range){NULL, NULL};
    return (kin_recipe_range){seek(recipe, entity), seek(recipe, entity + 1)};
}

const kin_field_info *kin_recipe_field_in(const kin_world *world, const kin_recipe_item *item,
                                          const kin_record_info *info) {
    uint32_t index = world->layout.columns[item->fields->handle].index;
    if (index < info->field_count && info->fields[index].handle == item->fields->handle) return &info->fields[index];
    return kin_record_find(info, item->fields->name);
}

bool kin_recipe_convert(const kin_record_info *info, const kin_field_info *field, void *to,
                        const kin_field_info *from_field, const void *from) {
    if (!kin_value_fits(field, from_field, from)) return false;
    memcpy(to, (const char *)info->defaults + field->offset, field->size);
    return kin_value_convert(field, to, from_field, from);
}
