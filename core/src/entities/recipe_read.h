/* Reading the values of a call or a prefab into a recipe, and finding the prefabs that a recipe brings. */
#ifndef KIN_ENTITIES_RECIPE_READ_H
#define KIN_ENTITIES_RECIPE_READ_H

#include "kin/prefab.h"
#include "types/recipe.h"

/*
 * Checks the values and appends them to a recipe in scratch memory, which borrows their data. `extends` is added as a
 * tag of the root unless it is NULL. Release `recipe->items` afterwards, even if this fails.
 */
kin_status kin_recipe_read(kin_world *world, kin_recipe *recipe, const kin_value *values, size_t count, bool bulk,
                           kin_typedef *extends);

/* Returns the type's schema, or the one that `former` has under the type's id. `former` may be NULL. */
static inline const kin_schema *kin_schema_in(const kin_map *former, const kin_typedef *type) {
    const kin_map_entry *entry = former ? kin_map_find(former, type->id) : NULL;
    return entry ? entry->pointer : type->schema;
}

/*
 * Completes a scratch array of distinct prefabs with all those that they bring, and sorts it so that each wins over
 * those before it. Returns KIN_ERR_CYCLE if a prefab brings itself. `former` is as for kin_schema_in.
 */
kin_status kin_prefabs_complete(kin_world *world, const kin_map *former, kin_type_array *prefabs);

#endif
