/* The enums of a world. It keeps one copy of each list of names until it is freed, so equal lists have one address. */
#ifndef KIN_TYPES_ENUMS_H
#define KIN_TYPES_ENUMS_H

#include "kin/unstable/enum_init.h"

/* Checks the names of a field that has some. `owner` is for messages. */
kin_status kin_enum_check(kin_world *world, const char *owner, const kin_field_desc *field);

/* Returns the world's copy of a checked field's names. Returns NULL if there is no memory. */
const kin_enum *kin_enum_intern(kin_world *world, const kin_field_desc *field);

void kin_enums_free(kin_world *world);

/* Returns whether `enumeration`, which is NULL for a field that is no enum, has exactly these names in this order. */
bool kin_enum_has_names(const kin_enum *enumeration, const char *const *names, uint32_t count);

/* Returns whether two enums have the same names in the same order, or both are NULL. */
static inline bool kin_enum_equal(const kin_enum *a, const kin_enum *b) {
    return a == b || (b && kin_enum_has_names(a, b->names, b->count));
}

/* Returns whether each of `count` adjacent cells holds a position in the enum. */
bool kin_enum_holds(const kin_enum *enumeration, const void *cells, size_t count);

#endif
