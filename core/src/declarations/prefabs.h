/* Declaring prefabs, and making their instances follow a new declaration. */
#ifndef KIN_DECLARATIONS_PREFABS_H
#define KIN_DECLARATIONS_PREFABS_H

#include "world/type_state.h"

/* ---- prefab_checks.c ---- */

/* Gives a new schema the recipe of `desc->prefab`, if that is set. */
kin_status kin_prefab_attach(kin_world *world, kin_schema *schema, const kin_type_desc *desc);

/*
 * Checks that no prefab contains itself or is too large once the open transaction's declarations are in force, and
 * warns of the values that no longer fit their fields.
 */
kin_status kin_prefabs_check(kin_world *world);

/* ---- prefab_follow.c ---- */

typedef struct kin_late_write {
    void *cell;
    const void *value;
    size_t size;
} kin_late_write;

/* The changes to the instances of the prefabs that a transaction has declared again. Start it zeroed. */
typedef struct kin_following {
    KIN_ARRAY(kin_late_write) writes; /* to cells that own nothing, which cannot be undone and so are made last */
    KIN_ARRAY(struct kin_instance_changes *) kinds;
    size_t note_mark;
    bool has_begun;
} kin_following;

/* Makes the changes that can be undone, inside the commit's operation. The former schemas must still exist. */
kin_status kin_following_begin(kin_world *world, kin_following *following);

/* Makes the remaining changes if `keep` is set, and otherwise undoes all. Call it even if the beginning failed. */
void kin_following_end(kin_world *world, kin_following *following, bool keep);

#endif
