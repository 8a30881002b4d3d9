/*
 * A recipe holds the values of an entity and of the entities nested in it. A prefab's recipe outlives declarations of
 * the types that it names, so each item describes the layout that its data has.
 */
#ifndef KIN_TYPES_RECIPE_H
#define KIN_TYPES_RECIPE_H

#include "world/type_state.h"

/* One field, a buffer's records, a link's targets, or with no `data` just the presence of a type. */
typedef struct kin_recipe_item {
    kin_typedef *type;
    const kin_field_info *fields; /* the one field, or those of a buffer's records; NULL for anything else */
    const void *data;
    size_t size;
    size_t count; /* of records or targets; for a field of a link, the position of its target */
    uint32_t field_count;
    uint32_t entity; /* the `nested` number of the entity that it belongs to */
    uint32_t value;  /* the position of the kin_value that it came from */
    uint32_t offset; /* of `data` within that value's data */
    bool per_entity;
} kin_recipe_item;

typedef struct kin_recipe {
    KIN_ARRAY(kin_recipe_item) items; /* by entity, then by type, then as they were given */
    const char *name;                 /* of the prefab; NULL for the values of a call, which it only borrows */
} kin_recipe;

/* Makes a prefab's recipe, which owns copies of all that `borrowed` refers to. `name` must outlive it. */
kin_status kin_recipe_copy(kin_world *world, const kin_recipe *borrowed, const char *name, kin_recipe **copy);

/* Frees a result of kin_recipe_copy, or NULL. */
void kin_recipe_free(kin_world *world, kin_recipe *recipe);

typedef struct kin_recipe_range {
    const kin_recipe_item *begin;
    const kin_recipe_item *end;
} kin_recipe_range;

/* Returns the items of one entity, which is 0 for the root. */
kin_recipe_range kin_recipe_items_of(const kin_recipe *recipe, uint32_t entity);

/* Returns the field of `info` that an item's one field has become, or NULL if it has been dropped. */
const kin_field_info *kin_recipe_field_in(const kin_world *world, const kin_recipe_item *item,
                                          const kin_record_info *info);

/*
 * Converts a value to `field`, which is one of `info`'s. The elements that a longer array has gained get their
 * defaults. Text and objects are borrowed. Returns false if the value does not fit.
 */
bool kin_recipe_convert(const kin_record_info *info, const kin_field_info *field, void *to,
                        const kin_field_info *from_field, const void *from);

#endif
