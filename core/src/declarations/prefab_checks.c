/* Checking the declarations of prefabs. */
#include "declarations/prefabs.h"
#include "entities/recipe_read.h"
#include "entities/tree.h"
#include "kin/unstable/give_warning.h"
#include "kin/unstable/link_records.h"
#include "types/record_values.h"

#include <stdio.h>

kin_status kin_prefab_attach(kin_world *world, kin_schema *schema, const kin_type_desc *desc) {
    const kin_prefab_desc *prefab = desc->prefab;
    if (!prefab) return KIN_OK;
    if (desc->kind != KIN_TAG) return kin_fail(world, KIN_ERR_ARGUMENT, "%s: only a tag can be a prefab", desc->name);
    kin_typedef *base = kin_typedef_of(world, prefab->extends);
    if (prefab->extends && !(base && base->schema->prefab)) {
        return kin_fail(world, KIN_ERR_TYPE, "%s cannot extend %s, which is not a prefab", desc->name,
                        base ? kin_name_of(base) : "that id");
    }
    kin_recipe borrowed = {0};
    kin_status status = kin_recipe_read(world, &borrowed, prefab->values, prefab->value_count, false, base);
    if (status == KIN_OK) status = kin_recipe_copy(world, &borrowed, schema->info.name, &schema->prefab);
    KIN_SCRATCH_RELEASE(world, borrowed.items);
    schema->info.is_prefab = true;
    schema->info.extends = prefab->extends;
    return status;
}

static kin_status check_prefab(kin_world *world, kin_typedef *prefab) {
    kin_recipe_item tag = {.type = prefab};
    kin_tree tree = {.use = KIN_TREE_CHECK};
    kin_status status = kin_tree_build(world, &tree, &(kin_recipe){.items = {&tag, 1, 1}});
    kin_tree_clear(world, &tree);
    return status;
}

/* Returns the first of the item's fields that is still declared but cannot hold its value, or NULL. */
static const kin_field_info *find_misfit(const kin_world *world, const kin_recipe_item *item) {
    const kin_typedef *declarer =
        kin_is_link(item->type) ? kin_typedef_of(world, kin_link_fields_declarer(world, item->type->id)) : item->type;
    bool is_buffer = item->type->store.kind == KIN_BUFFER;
    for (uint32_t i = 0; declarer && i < item->field_count; i++) {
        const kin_field_info *old = &item->fields[i],
                             *field = kin_record_find(&declarer->schema->info.record, old->name);
        for (size_t row = 0; field && field->handle != old->handle && row < (is_buffer ? item->count : 1); row++) {
            size_t offset = is_buffer ? row * (item->size / item->count) + old->offset : 0;
            if (!kin_value_fits(field, old, (const char *)item->data + offset)) return field;
        }
    }
    return NULL;
}

/* A value that no longer fits only warns, since a prefab that no script declares any more could not be corrected. */
static void warn_of_misfits(kin_world *world, const kin_recipe *recipe) {
    for (size_t i = 0; i < recipe->items.count; i++) {
        const kin_field_info *field = find_misfit(world, &recipe->items.items[i]);
        if (!field) continue;
        char text[4 * KIN_MAX_NAME_LENGTH];
        (void)snprintf(text, sizeof text, "the prefab %s has a value that no longer fits %s.%s, and is left out",
                       recipe->name, kin_name_of(recipe->items.items[i].type), field->name);
        kin_warn(world, NULL, text);
    }
}

kin_status kin_prefabs_check(kin_world *world) {
    if (!(world->layout.hooked & KIN_HOOKED_PREFAB)) return KIN_OK;
    bool has_redeclared = false;
    for (size_t i = 0; i < world->types.replaced.count; i++)
        has_redeclared = has_redeclared || world->types.replaced.items[i].schema;

    /* New types cannot change what an older prefab brings, so only a redeclaration makes it necessary to check all. */
    size_t count = has_redeclared ? world->layout.type_count : world->types.replaced.count;
    kin_status status = KIN_OK;
    for (size_t i = 0; i < count && status == KIN_OK; i++) {
        kin_typedef *type =
            has_redeclared ? kin_typedef_of(world, (kin_type)i + 1) : world->types.replaced.items[i].type;
        if (!type || !type->schema->prefab) continue;
        status = check_prefab(world, type);
        if (status == KIN_OK && kin_warnings_wanted(world)) warn_of_misfits(world, type->schema->prefab);
    }
    return status;
}

void kin_world_set_object_equality(kin_world *world, bool (*equal)(void *context, kin_object a, kin_object b)) {
    if (!world->owns_object) world->types.objects_equal = equal;
}
