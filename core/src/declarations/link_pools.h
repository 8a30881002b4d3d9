/*
 * Giving link types their pools of records when declarations are committed. Until then a pool keeps its former schema,
 * since only the commit knows which types form pairs. New pools are built aside, so that a failure only has to free
 * them.
 */
#ifndef KIN_DECLARATIONS_LINK_POOLS_H
#define KIN_DECLARATIONS_LINK_POOLS_H

#include "kin/unstable/link_records.h"
#include "world/type_state.h"

typedef struct kin_pool_change {
    kin_typedef *type;           /* declares the fields */
    const kin_link_pool *source; /* the pool whose records it takes over, or NULL */
    kin_link_pool built;
    bool stays; /* the records and their sides are unchanged, so nothing is built */
} kin_pool_change;

typedef KIN_ARRAY(kin_pool_change) kin_pool_changes;

/* Migrates the records of these link types, whose rules have been resolved and whose links have not changed yet. */
kin_status kin_pool_changes_migrate(kin_world *world, const kin_type_array *links, kin_pool_changes *changes);

/* Gives every link a record in the new pools, once the links obey the new rules. */
kin_status kin_pool_changes_assign(kin_world *world, kin_pool_changes *changes);

/* Puts the new pools in place. `note_mark` is where the commit's notes start. It cannot fail. */
void kin_pool_changes_install(kin_world *world, const kin_type_array *links, kin_pool_changes *changes,
                              size_t note_mark);

void kin_pool_changes_free(kin_world *world, kin_pool_changes *changes);

#endif
