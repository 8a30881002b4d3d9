/* Converting a type's data to a new declaration. */
#ifndef KIN_DECLARATIONS_MIGRATE_H
#define KIN_DECLARATIONS_MIGRATE_H

#include "world/type_state.h"

/*
 * Builds new blocks with the type's data for `change->schema`. `change->blocks` stays NULL if no data needs to change.
 */
kin_status kin_migrate_blocks(kin_world *world, kin_replaced *change);

/* Returns whether the records of one schema are also those of the other, with no `migrate` to call. */
bool kin_migrate_changes_nothing(const kin_schema *from, const kin_schema *to);

/* Swaps the schema and blocks of `change` with the type's own, which makes the change or undoes it. */
void kin_replaced_swap(kin_world *world, kin_replaced *change);
void kin_replaced_free(kin_world *world, kin_replaced *change);

/*
 * Converts `migration->old_record` to a record of `schema` in `owned`, which gets its own copies of strings and
 * objects. Fields are matched by name, and the `migrate` callback runs if the versions differ. `borrowed` is working
 * space for one record of `schema`. The function sets the `world`, `info` and `record` of `migration`. A callback's
 * KIN_ERR_HOOK becomes KIN_ERR_MIGRATION, since KIN_ERR_HOOK would tell the caller that the change was made.
 */
kin_status kin_migrate_record(kin_world *world, const kin_schema *schema, kin_migration *migration, void *borrowed,
                              void *owned);

#endif
