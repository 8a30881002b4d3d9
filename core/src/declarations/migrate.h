/* Converting a type's data to a new declaration. */
#ifndef KIN_DECLARATIONS_MIGRATE_H
#define KIN_DECLARATIONS_MIGRATE_H

#include "world/type_state.h"

/* Builds the type's data anew for `change->schema`. `change->blocks` stays NULL if the data can stay as it is. */
kin_status kin_migrate_blocks(kin_world *world, kin_replaced *change);

/* Swaps the schema and blocks of `change` with the type's own, which makes the change or undoes it. */
void kin_replaced_swap(kin_world *world, kin_replaced *change);
void kin_replaced_free(kin_world *world, kin_replaced *change);

/*
 * Turns an old record into an owned one of `schema`: by name, and through the `migrate` callback if the versions
 * differ. `borrowed` is room for one record of `schema`. It fills in `migration`'s world, info and record. A callback's
 * KIN_ERR_HOOK becomes KIN_ERR_MIGRATION, since nothing is kept.
 */
kin_status kin_migrate_record(kin_world *world, const kin_schema *schema, kin_migration *migration, void *borrowed,
                              void *owned);

#endif
