/* Whether a value is the same as its copy in a shadow. */
#ifndef KIN_CHANGES_SAME_VALUE_H
#define KIN_CHANGES_SAME_VALUE_H

#include "storage/field_match.h"
#include "world/world_state.h"

/* Works like kin_values_equal, and compares objects by their identity (kin_world_set_object_identity). */
bool kin_same_value(const kin_world *world, const kin_field_info *field, const void *a, const void *b);

/* Returns whether kin_word_differences takes the field, which it does for a single number, boolean or entity. */
static inline bool kin_is_word_comparable(const kin_field_info *field) {
    return field->length == 0 && field->scalar < KIN_STRING;
}

/* Compares 64 adjacent cells with 64 others, and returns a bit for each that differs. */
uint64_t kin_word_differences(const kin_field_info *field, const void *a, const void *b);

#endif
